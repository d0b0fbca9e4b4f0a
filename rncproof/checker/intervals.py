"""Interval arithmetic (section 5): the enclosures of units, and the images of boxes."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from math import frexp
from operator import add
from typing import TYPE_CHECKING, Any

from . import float32
from .arrays import Matrix, ceil_shift
from .boxes import MAX_BITS, Bounds, Box, ceil_div, common, floor_at, outward, rescaled
from .errors import limit
from .formats.certificate import Header
from .outputs import Reading
from .program import INPUTS, Activation, Affine, Operation, Program, Row, picked, programs_of

if TYPE_CHECKING:
    from .numpy_matrices import LongMatrix

FLOAT32_DIGITS = 24
MIN_NUMPY_WEIGHTS, MAX_NUMPY_WIDTH = 1 << 12, 1 << 16


class Intervals:
    """The enclosures of one block, over its own scale."""

    def __init__(self, box: Box, scale: int) -> None:
        self.box, self.scale = box, scale
        # All letters share the work on a state, and all states the work on a letter.
        self.products: dict[Weights, tuple[list[int], list[int]]] = {}

    @cached_property
    def sizes(self) -> list[int]:
        return [max(-low, high) for low, high in self.box]

    @cached_property
    def sums_and_widths(self) -> tuple[list[int], list[int]]:
        return [low + high for low, high in self.box], [high - low for low, high in self.box]

    def over(self, scale: int) -> Box:
        return rescaled(self.box, self.scale, scale)

    def widened(self, errors: Sequence[int]) -> "Intervals":
        pairs = zip(self.box, errors, strict=True)
        return Intervals(tuple([(low - e, high + e) for (low, high), e in pairs]), self.scale)


Blocks = Mapping[int, Intervals]


def integer_matrix(rows: list[Row], use_numpy: bool) -> tuple["Matrix | LongMatrix", int]:
    """The weights as integers, and their common denominator."""
    floats = [x for _, x in rows if isinstance(x, array) and x.typecode == "f"]
    count = sum(len(weights) for _, weights in rows)
    if sum(map(len, floats)) < count:
        ratios = [(at, [w.as_integer_ratio() for w in weights]) for at, weights in rows]
        denominator = common(d for _, row in ratios for _, d in row)
        integers = [(at, [n * (denominator // d) for n, d in row]) for at, row in ratios]
        return Matrix(integers), denominator

    # Each float32 is a multiple of the last place of the least. Scaling by 2ᵏ is exact in float64.
    _, exponent = frexp(min(min(map(abs, weights)) for weights in floats))
    denominator = 1 << max(FLOAT32_DIGITS - exponent, 0)
    if use_numpy and count >= MIN_NUMPY_WEIGHTS:
        width = max(max(at) for at in {at for at, _ in rows} if at) + 1
        if width <= MAX_NUMPY_WIDTH and len(rows) * width <= 8 * count:  # It is not too sparse.
            from .numpy_matrices import LongMatrix

            return LongMatrix(rows, width, denominator), denominator
    scaled: Callable[[Any], Any] = float(denominator).__mul__
    return Matrix([(at, list(map(int, map(scaled, x)))) for at, x in rows]), denominator


class Weights:
    """Those of an affine operation on one block, as integers over `denominator`."""

    def __init__(self, rows: list[Row], use_numpy: bool) -> None:
        self.signed, self.denominator = integer_matrix(rows, use_numpy)
        self.absolute = self.signed.absolute()
        self.norms = cache(lambda width: self.absolute.product([1] * width))  # Σ |w|.

    def times(self, x: Intervals) -> tuple[list[int], list[int]]:
        """Σ w·(low + high) and Σ |w|·(high − low): twice each sum's middle and radius."""
        if self not in x.products:
            sums, widths = x.sums_and_widths
            x.products[self] = self.signed.product(sums), self.absolute.product(widths)
        return x.products[self]


class ExactSums:
    """An affine operation in integers, over a scale at which it is exact."""

    def __init__(self, operation: Affine, blocks: Blocks, grid: int, use_numpy: bool) -> None:
        self.operation = operation
        self.weights = {i: Weights(rows, use_numpy) for i, rows in operation.matrices.items()}
        scales = {i: weights.denominator * blocks[i].scale for i, weights in self.weights.items()}
        biases = [unit.bias for unit in operation.units]
        of_biases = (summand.denominator for bias in biases for summand in bias)
        self.scale = common([grid, *scales.values(), *of_biases])
        self.factors = {i: self.scale // scale for i, scale in scales.items()}
        self.summands = [[floor_at(summand, self.scale) for summand in bias] for bias in biases]
        self.twice_bias = [2 * sum(summands) for summands in self.summands]

    def enclose(self, blocks: Blocks) -> Intervals:
        centres, radii = self.twice_bias, [0] * len(self.twice_bias)
        for i, weights in self.weights.items():
            own_centres, own_radii = weights.times(blocks[i])
            centres = plus(centres, self.factors[i], own_centres)
            radii = plus(radii, self.factors[i], own_radii)
        ends = [(c - r >> 1, c + r >> 1) for c, r in zip(centres, radii, strict=True)]
        return Intervals(tuple(ends), self.scale)

    def float32_errors(self, blocks: Blocks) -> list[int]:
        """S·k/(2²⁴ − k) + 2⁻¹²⁴·Σ (|w| + |s| + 2) with S = Σ |w|·|s|, rounded up."""
        sizes = [sum(map(abs, bias)) for bias in self.summands]
        # A summand has the source 1, and so adds 3. A weight adds 2, and its own part below.
        terms = (3 * len(unit.bias) + 2 * len(unit.weights) for unit in self.operation.units)
        flushes = plus(sizes, self.scale, list(terms))
        for i, weights in self.weights.items():
            x, rows = blocks[i], self.operation.matrices[i]
            sizes = plus(sizes, self.factors[i], weights.absolute.product(x.sizes))
            flushes = plus(flushes, self.scale // weights.denominator, weights.norms(len(x.box)))
            sources = [sum(picked(x.sizes, columns)) for columns, _ in rows]
            flushes = plus(flushes, self.scale // x.scale, sources)
        check_overflow(self.operation, sizes, self.scale)
        counts = map(float32.roundings, self.operation.units)
        return [
            ceil_div(size * k, (1 << float32.ROUNDING_BITS) - k)
            + ceil_shift(flush, float32.FLUSHING_BITS)
            for size, k, flush in zip(sizes, counts, flushes, strict=True)
        ]


def plus(totals: Sequence[int], factor: int, terms: Sequence[int]) -> list[int]:
    return list(map(add, totals, terms if factor == 1 else map(factor.__mul__, terms)))


def check_overflow(operation: Operation, sizes: list[int], scale: int) -> None:
    if (size := max(sizes)) >= scale << float32.OVERFLOW_BITS:
        float32.check_overflow(size, scale, f"unit {operation.names[sizes.index(size)]!r}")


def limited(x: Intervals, operation: Operation) -> Intervals:
    """Applies the limit on the integer part of an enclosure."""
    bits = (max(x.sizes) // x.scale).bit_length()
    if bits > MAX_BITS:
        limit(bits, MAX_BITS, f"the size of unit {operation.names[x.sizes.index(max(x.sizes))]!r}")
    return x


def extremes(corners: Sequence[Sequence[int]], scale: int) -> Intervals:
    """A gate is affine in each operand, so it is least and greatest at corners."""
    return Intervals(tuple([(min(own), max(own)) for own in corners]), scale)


class Exact:
    """The domain whose enclosures hold the exact run."""

    def __init__(self, precision: int, use_numpy: bool) -> None:
        self.precision, self.grid, self.use_numpy = precision, 1 << precision, use_numpy
        self.prepared: dict[Affine, ExactSums] = {}

    def source(self, x: Intervals) -> Intervals:
        """Inputs or states."""
        return x

    def sums(self, operation: Affine, blocks: Blocks) -> ExactSums:
        if operation not in self.prepared:  # A block always has the same scale.
            self.prepared[operation] = ExactSums(operation, blocks, self.grid, self.use_numpy)
        return self.prepared[operation]

    def affine(self, operation: Affine, blocks: Blocks) -> Intervals:
        return limited(self.sums(operation, blocks).enclose(blocks), operation)

    def curve(self, operation: Activation, x: Intervals) -> Intervals:
        curve = operation.curve
        if not curve.is_total:
            for name, (low, high) in zip(operation.names, x.box, strict=True):
                curve.check_domain(name, low, high, x.scale)
        return limited(Intervals(*curve.enclose(x.box, x.scale, self.precision)), operation)

    def product(self, operation: Operation, a: Intervals, b: Intervals) -> Intervals:
        corners = [
            (a0 * b0, a0 * b1, a1 * b0, a1 * b1)
            for (a0, a1), (b0, b1) in zip(a.box, b.box, strict=True)
        ]
        return self.gate(operation, extremes(corners, a.scale * b.scale), a, b)

    def mix(self, operation: Operation, z: Intervals, a: Intervals, b: Intervals) -> Intervals:
        one, scale = z.scale, common([a.scale, b.scale])
        corners = [
            [y * one + t * (x - y) for t in z_ends for x in a_ends for y in b_ends]
            for z_ends, a_ends, b_ends in zip(z.box, a.over(scale), b.over(scale), strict=True)
        ]
        return self.gate(operation, extremes(corners, one * scale), z, a, b)

    def gate(self, operation: Operation, exact: Intervals, *operands: Intervals) -> Intervals:
        return limited(Intervals(exact.over(self.grid), self.grid), operation)

    def pick(self, x: Intervals, columns: Sequence[int]) -> Intervals:
        return Intervals(tuple(picked(x.box, columns)), x.scale)

    def join(self, parts: Sequence[Intervals]) -> Intervals:
        scale = common(x.scale for x in parts)
        return Intervals(tuple([side for x in parts for side in x.over(scale)]), scale)


class Float32(Exact):
    """The domain whose wider enclosures also hold every float32 run."""

    def source(self, x: Intervals) -> Intervals:
        float32.check_overflow(max(x.sizes, default=0), x.scale, "an input or a state")
        return x

    def affine(self, operation: Affine, blocks: Blocks) -> Intervals:
        total = super().affine(operation, blocks)
        for computed in operation.computed_as():
            sums = self.sums(computed, blocks)
            errors = sums.float32_errors(blocks)
            total = total.widened([ceil_div(error * total.scale, sums.scale) for error in errors])
        return total

    def curve(self, operation: Activation, x: Intervals) -> Intervals:
        y, growth = super().curve(operation, x), operation.curve.growth
        if growth is None:
            return y
        check_overflow(operation, y.sizes, y.scale)
        return y.widened([ceil_shift(y.scale + growth * v, float32.CURVE_BITS) for _, v in y.box])

    def gate(self, operation: Operation, exact: Intervals, *operands: Intervals) -> Intervals:
        one = common(x.scale for x in operands)
        sizes = list(zip(*(Intervals(x.over(one), one).sizes for x in operands), strict=True))
        if len(operands) == 2:  # A product.
            bits, flushing_bits = float32.PRODUCT_BITS, float32.FLUSHING_BITS
            terms = largest = [a * b for a, b in sizes]
        else:
            bits, flushing_bits = float32.MIX_BITS, float32.MIX_FLUSHING_BITS
            terms = [(one + z) * (a + b) for z, a, b in sizes]
            largest = [(one + z) * (one + a + b) for z, a, b in sizes]
        check_overflow(operation, largest, one * one)
        errors = [
            ceil_shift(term, bits) + ceil_shift((sum(own) + 2 * one) * one, flushing_bits)
            for term, own in zip(terms, sizes, strict=True)
        ]
        return super().gate(operation, Intervals(exact.over(one * one), one * one).widened(errors))


class IntervalArithmetic:
    """A model on boxes of states and of inputs over `scale`, which is a multiple of 2ᵖ."""

    def __init__(
        self, header: Header, scale: int, *, use_numpy: bool = False, options: bool = True
    ) -> None:
        """Without `options`, it is the exact network without noise."""
        self.header, self.scale = header, scale
        self.float32 = header.float32 and options
        self.noise = floor_at(header.noise, scale) if options else 0
        if self.float32:
            float32.check_constants(header.model)
        self.domain = (Float32 if self.float32 else Exact)(header.precision, use_numpy)
        self.step, self.readout = programs_of(header)
        self.of_letter = lru_cache(1024)(self._of_letter)

    def _of_letter(self, inputs: Box) -> dict[int, Intervals]:
        return {INPUTS: self.domain.source(Intervals(inputs, self.scale))}

    def capacity(self, depth: int) -> tuple[int, int]:
        return 1, 1024

    def start(self) -> Intervals:
        """X₀, which encloses the state after `prefix`."""
        values = self.header.start()
        values = float32.stored(values) if self.float32 else values
        state = Intervals(outward(values, self.scale), self.scale)
        return self.after(state, self.header.model.prefix)

    def enter(self, boxes: Sequence[Box]) -> list[Intervals]:
        return [Intervals(box, self.scale) for box in boxes]

    def box(self, state: Intervals) -> Box:
        return state.box

    def image(self, state: Intervals, inputs: Box) -> Intervals:
        known, state = self.of_letter(inputs), self.domain.source(state)
        blocks = self.step.interpret(self.domain, state, known)
        return self.next_state(self.step.results(self.domain, blocks))

    def next_state(self, primed: Intervals) -> Intervals:
        """The enclosures of units x′, rounded outward to 2⁻ᵖ and widened by the noise."""
        grid = self.domain.grid
        image = Intervals(rescaled(primed.over(grid), grid, self.scale), self.scale)
        return image.widened([self.noise] * len(image.box)) if self.noise else image

    def images(self, states: Sequence[Intervals], inputs: Sequence[Box]) -> list[Intervals]:
        known = {box: [self.image(state, box) for state in states] for box in dict.fromkeys(inputs)}
        return [image for box in inputs for image in known[box]]

    def after(self, state: Intervals, vectors: Sequence[Bounds]) -> Intervals:
        for vector in vectors:
            state = self.image(state, outward(vector, self.scale))
        return state

    def read(self, states: Sequence[Intervals]) -> list[Reading]:
        suffix = self.header.model.suffix
        return [self.reading(self.readout, self.after(state, suffix)) for state in states]

    def read_roughly(self, states: Sequence[Intervals]) -> None:
        """Intervals have no quicker way."""

    def evaluate(self, program: Program, state: Intervals) -> dict[int, Intervals]:
        """The blocks of a program without inputs."""
        known = {INPUTS: Intervals((), self.scale)}
        return program.interpret(self.domain, self.domain.source(state), known)

    def reading(self, program: Program, state: Intervals) -> Reading:
        blocks = self.evaluate(program, state)
        values = program.results(self.domain, blocks)

        @cache
        def leads(first: int) -> dict[int, int]:
            found: dict[int, int] = {}
            for others, operation in program.differences_from(first):
                box = self.domain.affine(operation, blocks).over(values.scale)
                found.update((b, low) for b, (low, _) in zip(others, box, strict=True))
            return found

        return Reading(values.scale, values.box, leads)
