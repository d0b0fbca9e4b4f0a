"""The arithmetic of carried steps (section 10): affine forms in fixed point, a block at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial, reduce
from itertools import groupby
from typing import Any, NamedTuple

from . import float32
from .arrays import Array, Backend, Shape, U, ceil_shift, maximum, minimum, times, times_up
from .boxes import Bounds, Box, ceil_at, floor_at, outward
from .curves import Line
from .errors import Rejected, decimal
from .formats.certificate import Header
from .formats.document import Number
from .formats.model import Model, Sum
from .outputs import Hulls, Reading
from .program import INPUTS, Activation, Affine, Mix, Product, indices, programs_of

RANGE = 1 << 30
BATCH_GENERATORS = 1 << 23  # In all the blocks that a batch holds at one time.
MAX_BATCH = 1024
MIN_LETTERS = 16  # At least so many share the work on a state, however large it is.


class Forms(NamedTuple):
    """Each holds v when low ≤ v·U ≤ high and |v·U − centre − Σ generatorᵢ·εᵢ| ≤ error."""

    low: Array
    high: Array
    centre: Array
    error: Array
    generators: Array | None  # None if they are all 0.
    unbounded: Array | None = None  # See `unbounded.py`. None if they are all bounded.

    def numbers(self) -> tuple[Array, Array, Array, Array]:
        return self.low, self.high, self.centre, self.error

    def size(self) -> Array:
        return maximum(-self.low, self.high)

    def radius(self) -> Array:
        """e + Σ |gᵢ|."""
        return self.error if self.generators is None else self.error + self.generators.spread()

    def mid_rad(self) -> tuple[Array, Array]:
        return mid_rad(self.low, self.high)

    def widened(self, by: Array | int) -> "Forms":
        return self._replace(low=self.low - by, high=self.high + by, error=self.error + by)

    def tightened(self) -> "Forms":
        radius = self.radius()
        low = maximum(self.low, self.centre - radius)
        return self._replace(low=low, high=minimum(self.high, self.centre + radius))

    def renewed(self) -> "Forms":
        """Each coordinate's error becomes the generator of a symbol of its own."""
        return self._replace(error=self.error * 0, generators=self.error.renewed(self.generators))


def mid_rad(low: Array, high: Array) -> tuple[Array, Array]:
    mid = low + high >> 1
    return mid, high - mid


def check_constants(model: Model) -> None:
    """The rule `range`, for weights and biases."""
    for unit in model.step + model.readout:
        if isinstance(unit, Sum) and max([unit.largest_weight(), *map(abs, unit.bias)]) >= RANGE:
            raise Rejected("range", f"unit {unit.name!r} has a weight or bias that reaches 2^30")


def rounded(weights: Iterable[Number]) -> tuple[list[int], list[int]]:
    """W = ⌊w·U + ½⌋ for each weight, and 1 where that is not w·U."""
    ratios = [weight.as_integer_ratio() for weight in weights]
    return [(2 * n * U + d) // (2 * d) for n, d in ratios], [int(n * U % d > 0) for n, d in ratios]


Matrices = dict[int, Any]  # A stack for each block that is multiplied.


class RoundedSums:
    """An affine operation in fixed point, or several that differ only in their weights."""

    def __init__(self, operations: Sequence[Affine], backend: Backend) -> None:
        first = operations[0]
        self.backend, self.units = backend, first.units
        self.patterns = {i: [row.columns for row in rows] for i, rows in first.matrices.items()}
        self.weights: dict[int, Array] = {}
        inexact: dict[int, Array] = {}
        for i in self.patterns:
            found = rounded(w for own in operations for row in own.matrices[i] for w in row.weights)
            self.weights[i], inexact[i] = (backend.arrays.of([entries]) for entries in found)
        self.signed = self.matrices(self.weights, lambda w: w)
        self.positive = self.matrices(self.weights, lambda w: maximum(w, 0))
        self.negative = self.matrices(self.weights, lambda w: minimum(w, 0))
        self.absolute = self.matrices(self.weights, abs)
        self.inexact = self.matrices(inexact, lambda w: w)
        self.bias_low = self.vector(lambda unit: floor_at(sum(unit.bias, Fraction(0)), U))
        self.bias_high = self.vector(lambda unit: ceil_at(sum(unit.bias, Fraction(0)), U))
        self.zeros = self.vector(lambda _: 0)

    def vector(self, entry: Callable[[Sum], int]) -> Array:
        return self.backend.arrays.of([list(map(entry, self.units))])

    def matrices(self, weights: dict[int, Array], entry: Callable[[Array], Array]) -> Matrices:
        """Those that are not 0."""
        found = {i: entry(w) for i, w in weights.items()}
        stack = self.backend.stack
        return {i: stack(self.patterns[i], w) for i, w in found.items() if any(w.rows()[0])}

    def floor(self, which: Sequence[int], *terms: tuple[Matrices, Callable[[int], Array]]) -> Array:
        """⌊Σ W·x / U⌋, given the x of each block. A ceiling is taken as ⌈y⌉ = −⌊−y⌋."""
        products = [(matrix, x(i)) for matrices, x in terms for i, matrix in matrices.items()]
        return self.backend.weighted(products, which) if products else self.zeros

    def forms(self, x: Mapping[int, Forms], m: int, which: Sequence[int] = ()) -> Forms:
        """If there are several operations, `which` has the index of one for each state."""
        plus, minus, floor = self.positive, self.negative, partial(self.floor, which)
        least = floor((plus, lambda i: x[i].low), (minus, lambda i: x[i].high))
        most = -floor((plus, lambda i: -x[i].high), (minus, lambda i: -x[i].low))
        centre = floor((self.signed, lambda i: x[i].centre))
        error = -floor((self.absolute, lambda i: -x[i].error)) + (m + 2)
        terms = [(w, g) for i, w in self.signed.items() if (g := x[i].generators) is not None]
        generators = self.backend.weighted(terms, which) if terms else None
        low, high = self.bias_low + least, self.bias_high + most
        total = Forms(low, high, self.bias_low + centre, error, generators)
        if not self.inexact:
            return total
        return total.widened(ceil_shift(-floor((self.inexact, lambda i: -x[i].size())), 1))

    @cached_property
    def for_float32(self) -> tuple[Matrices, Array, Array]:
        """|W| + 1, ⌈U·Σ |bias summand|⌉ and k."""
        bias = self.vector(lambda unit: ceil_at(sum(map(abs, unit.bias), Fraction(0)), U))
        weights = self.matrices(self.weights, lambda w: abs(w) + 1)
        return weights, bias, self.vector(float32.roundings)

    def float32_error(self, x: Mapping[int, Forms]) -> Array:
        """⌈S·k/(2²⁴ − k)⌉ + 1."""
        weights, bias, k = self.for_float32
        size = bias - self.floor((), (weights, lambda i: -x[i].size()))
        return -(size * k // (k - (1 << float32.ROUNDING_BITS))) + 1


class FormDomain:
    """The four operations on a batch of forms with m symbols."""

    def __init__(self, arithmetic: "FormArithmetic", letters: int, states: int, m: int) -> None:
        self.arrays, self.sums = arithmetic.arrays, arithmetic.sums
        self.float32 = arithmetic.float32
        self.letters, self.states, self.m = letters, states, m

    def in_range(self, x: Forms, names: Sequence[str]) -> Forms:
        """The rule `range`. Nearly always, the arrays' bounds settle it."""
        spread = 0 if x.generators is None else self.m * x.generators.bound
        if max(x.low.bound, x.high.bound, x.centre.bound + x.error.bound + spread) >= RANGE * U:
            reaches = maximum(x.size(), abs(x.centre) + x.radius()).largest()
            for name, reach in zip(names, reaches, strict=True):
                if reach >= RANGE * U:
                    found = f"the form of {name!r} reaches {decimal(reach, U)}"
                    raise Rejected("range", f"{found} ≥ 2^30")
        return x

    def scaled(self, *terms: tuple[Array, Forms]) -> Array | None:
        """Σ factor ⊗ gᵢ."""
        products = [(factor, x.generators) for factor, x in terms if x.generators is not None]
        return self.arrays.scaled(products) if products else None

    def affine(self, operation: Affine, blocks: Mapping[int, Forms]) -> Forms:
        total = self.sums(operation).forms(blocks, self.m)
        for computed in operation.computed_as() if self.float32 else ():
            total = total.widened(self.sums(computed).float32_error(blocks))
        if operation.stands_for is not None:  # Differences are not tested.
            return total.tightened()
        return self.in_range(total.tightened(), operation.names)

    def line(self, operation: Activation, x: Forms) -> Line:
        curve = operation.curve
        if not curve.is_total:
            ends = zip(operation.names, (-x.low).largest(), x.high.largest(), strict=True)
            for name, minus_least, greatest in ends:
                curve.check_domain(name, -minus_least, greatest, U)
        return curve.line(x.low, x.high)

    def curve(self, operation: Activation, x: Forms) -> Forms:
        curve = operation.curve
        slope, below, above, low, high = self.line(operation, x)
        offset, radius = mid_rad(below, above)
        centre = times(slope, x.centre) + offset
        error = times_up(abs(slope), x.error) + radius + (self.m + 1)
        y = Forms(low, high, centre, error, self.scaled((slope, x)))
        if self.float32 and curve.growth is not None:
            y = y.widened(ceil_shift(high * curve.growth + U, float32.CURVE_BITS))
        return self.in_range(y, operation.names)

    def product(self, operation: Product, a: Forms, b: Forms) -> Forms:
        """a·b = a₀·b + b₀·(a − a₀) + (a − a₀)·(b − b₀)."""
        (a0, a_radius), (b0, b_radius) = a.mid_rad(), b.mid_rad()
        corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        low = reduce(minimum, [times(x, y) for x, y in corners])
        high = reduce(maximum, [times_up(x, y) for x, y in corners])
        centre = times(a0, b.centre) + times(b0, a.centre - a0)
        error = times_up(abs(a0), b.error) + times_up(abs(b0), a.error)
        error = error + times_up(a_radius, b_radius) + 2 * (self.m + 1)
        y = Forms(low, high, centre, error, self.scaled((a0, b), (b0, a)))
        if self.float32:
            y = y.widened(ceil_shift(times_up(a.size(), b.size()), float32.PRODUCT_BITS) + 1)
        return self.in_range(y.tightened(), operation.names)

    def mix(self, operation: Mix, z: Forms, a: Forms, b: Forms) -> Forms:
        """z·a + (1 − z)·b = z₀·a + (1 − z₀)·b + d·(z − z₀) + (z − z₀)·((a − a₀) − (b − b₀))."""
        (z0, z_radius), (a0, a_radius), (b0, b_radius) = z.mid_rad(), a.mid_rad(), b.mid_rad()
        rest, d = -z0 + U, a0 - b0
        gaps = [(x - y, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        corners = [(t, gap, y) for t in (z.low, z.high) for gap, y in gaps]
        low = reduce(minimum, [y + times(t, gap) for t, gap, y in corners])
        high = reduce(maximum, [y + times_up(t, gap) for t, gap, y in corners])
        centre = times(z0, a.centre) + times(rest, b.centre) + times(d, z.centre - z0)
        error = times_up(abs(z0), a.error) + times_up(abs(rest), b.error)
        error = error + times_up(abs(d), z.error)
        error = error + times_up(z_radius, a_radius + b_radius) + 3 * (self.m + 1)
        y = Forms(low, high, centre, error, self.scaled((z0, a), (rest, b), (d, z)))
        if self.float32:
            size = times_up(z.size() + U, a.size() + b.size())
            y = y.widened(ceil_shift(size, float32.MIX_BITS) + 1)
        return self.in_range(y.tightened(), operation.names)

    def pick(self, x: Forms, columns: Sequence[int]) -> Forms:
        low, high, centre, error = (numbers.pick(columns) for numbers in x.numbers())
        return Forms(low, high, centre, error, x.generators and x.generators.pick(columns))

    def join(self, parts: Sequence[Forms]) -> Forms:
        """The result has arrays for every image of the batch."""
        shape, join = Shape(self.letters, self.states, 1), self.arrays.join
        low, high, centre, error = (join([x.numbers()[i] for x in parts], shape) for i in range(4))
        if self.m == 0:
            return Forms(low, high, centre, error, None)
        generators = [x.generators or x.error * 0 for x in parts]
        return Forms(low, high, centre, error, join(generators, shape._replace(rows=self.m)))


class StateBatch:
    """State forms with m symbols that were computed together."""

    def __init__(self, forms: Forms, m: int, is_renewed: bool = False) -> None:
        self.forms, self.m = forms, m
        self.is_renewed = is_renewed  # So that the next letter does not renew them.

    @cached_property
    def ends(self) -> tuple[list[list[int]], list[list[int]]]:
        return self.forms.low.rows(), self.forms.high.rows()

    @cached_property
    def unbounded(self) -> list[list[int]] | None:
        return None if self.forms.unbounded is None else self.forms.unbounded.rows()

    @cached_property
    def without_symbols(self) -> "StateBatch":
        return StateBatch(self.forms._replace(error=self.forms.radius(), generators=None), 0)

    def box(self, position: int) -> Box:
        lows, highs = self.ends
        return tuple(zip(lows[position], highs[position], strict=True))


class State(NamedTuple):
    batch: StateBatch
    position: int


class FormArithmetic:
    """A model on state forms. The states in one call have the same number of symbols."""

    def __init__(self, header: Header, backend: Backend) -> None:
        self.header, self.arrays, self.float32 = header, backend.arrays, header.float32
        check_constants(header.model)
        if self.float32:
            float32.check_constants(header.model)
        self.backend, self.noise = backend, ceil_at(header.noise, U)
        self.step, self.readout = programs_of(header)
        self.sums = cache(lambda operation: RoundedSums([operation], backend))
        self.of_letters = lru_cache(256)(self._of_letters)

    def capacity(self, depth: int) -> tuple[int, int]:
        """How many images are best computed at once, and under how many letters at most."""
        if not self.arrays.batches:
            return 1, 1
        widest = max(self.step.widest, self.readout.widest)
        generators = depth * len(self.header.coordinates) * widest
        images = min(MAX_BATCH, BATCH_GENERATORS // generators + 1)
        return images, max(images, MIN_LETTERS)

    def as_forms(self, boxes: Sequence[Box], names: Sequence[str], letters: bool) -> Forms:
        low = self.arrays.of([[low for low, _ in box] for box in boxes], letters)
        high = self.arrays.of([[high for _, high in box] for box in boxes], letters)
        forms = Forms(low, high, *mid_rad(low, high), None)
        return FormDomain(self, 1, 1, 0).in_range(forms, names)

    def _of_letters(self, inputs: tuple[Box, ...], m: int) -> dict[int, Forms]:
        """What depends on the letters alone is kept here. Its errors depend on m."""
        return {INPUTS: self.as_forms(inputs, self.header.model.inputs, letters=True)}

    def enter(self, boxes: Sequence[Box]) -> list[State]:
        batch = StateBatch(self.as_forms(boxes, self.header.coordinates, letters=False), 0)
        return [State(batch, i) for i in range(len(boxes))]

    def start(self) -> State:
        values = self.header.start()
        states = self.enter([outward(float32.stored(values) if self.float32 else values, U)])
        return self.after(states, self.header.model.prefix)[0]

    def box(self, state: State) -> Box:
        return state.batch.box(state.position)

    def gather(self, states: Sequence[State]) -> Forms:
        runs = [
            (batch.forms, indices([state.position for state in run]))
            for batch, run in groupby(states, key=lambda state: state.batch)
        ]
        gather, numbers = self.arrays.gather, [(x.numbers(), at) for x, at in runs]
        low, high, centre, error = (gather([(x[i], at) for x, at in numbers]) for i in range(4))
        generators = [(x.generators, at) for x, at in runs if x.generators is not None]
        return Forms(low, high, centre, error, gather(generators) if generators else None)

    def step_domain(self, letters: int, states: int, m: int) -> FormDomain:
        return FormDomain(self, letters, states, m)

    def images(
        self, states: Sequence[State], inputs: Sequence[Box], renew: bool = True
    ) -> list[State]:
        forms, m = self.gather(states), states[0].batch.m
        if renew and not states[0].batch.is_renewed:
            forms, m = forms.renewed(), m + len(self.header.coordinates)
        domain = self.step_domain(len(inputs), len(states), m)
        blocks = self.step.interpret(domain, forms, self.of_letters(tuple(inputs), m))
        image = self.step.results(domain, blocks).widened(self.noise)
        batch = StateBatch(domain.in_range(image, self.header.coordinates), m)
        return [State(batch, i) for i in range(len(inputs) * len(states))]

    def after(self, states: Sequence[State], vectors: Sequence[Bounds]) -> Sequence[State]:
        for vector in vectors:
            states = self.images(states, [outward(vector, U)], renew=False)
        return states

    def read(self, states: Sequence[State]) -> list[Reading]:
        forms = self.gather(self.after(states, self.header.model.suffix))
        hull = self.hulls(forms, len(states), states[0].batch.m)
        return [hull(i, i + 1) for i in range(len(states))]

    def read_roughly(self, states: Sequence[State]) -> Hulls | None:
        """Where the readout is affine, this saves time by moving each Σ |gᵢ| into the error.

        Each sum then has the same centre, and an interval that contains that of `read`. For its e
        is at least the true e + Σ |gᵢ|, as m + 1 more symbols pay for m floors and a ceiling.
        """
        if not self.arrays.batches:
            return None
        states, m = self.after(states, self.header.model.suffix), states[0].batch.m
        if not all(isinstance(operation, Affine) for operation in self.readout.operations):
            return self.hulls(self.gather(states), len(states), m)
        forms = self.gather([State(batch.without_symbols, i) for batch, i in states])
        try:
            return self.hulls(forms, len(states), 2 * m + 1)
        except Rejected:  # They are out of range, which the true ones need not be.
            return None

    def hulls(self, forms: Forms, count: int, m: int) -> Hulls:
        """The readout of so many states."""
        domain = FormDomain(self, 1, count, m)
        blocks = self.readout.interpret(domain, forms, {INPUTS: forms})  # It reads no input.

        def columns(x: Array) -> list[tuple[int, ...]]:
            return list(zip(*self.arrays.join([x], Shape(1, count, 1)).rows(), strict=True))

        @cache
        def leads(first: int) -> dict[int, tuple[int, ...]]:
            found: dict[int, tuple[int, ...]] = {}
            for others, operation in self.readout.differences_from(first):
                lows = columns(domain.affine(operation, blocks).low)
                found.update(zip(others, lows, strict=True))
            return found

        values = self.readout.results(FormDomain(self, 1, count, 0), blocks)  # Without generators.
        ends = list(zip(columns(values.low), columns(values.high), strict=True))

        def hull(start: int, stop: int) -> Reading:
            box = tuple([(min(lows[start:stop]), max(highs[start:stop])) for lows, highs in ends])
            return Reading(U, box, lambda a: {b: min(x[start:stop]) for b, x in leads(a).items()})

        return hull
