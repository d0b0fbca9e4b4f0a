"""Rigorous runs of a network, by interval arithmetic at a precision that rises as needed."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain
from operator import add

from flint import fmpz

from rncproof.errors import InputError, UndecidedError
from rncproof.exact import format_number, quoted
from rncproof.network.evaluate.intervals import Ends, Stepper, common_denominator
from rncproof.network.faults import counted, did_you_mean
from rncproof.network.model import Argmax, Bits, Interval, Model, Thresholds, Unit, Vector
from rncproof.network.operators import ACTIVATIONS
from rncproof.network.operators.tanh import working_precision
from rncproof.network.signals import SignalAlphabet
from rncproof.words import Group, Power, Word, steps

FIRST_PRECISION = 64
MAX_PRECISION = 8192
# Steps that are actually computed at one precision. Repeats that are skipped do not count.
MAX_STEPS = 10_000_000

_ZERO = Fraction(0)
_NARROW = Fraction(1, 10**15)
_WHY_UNDECIDED = "the run ends on or too near a tie, or magnifies rounding errors too much"


@dataclass(frozen=True)
class Run:
    """The output, or None for an exact tie, and the bits that decided it."""

    label: str | None
    precision: int


def enclose_unit(unit: Unit, values: Mapping[str, Interval], precision: int) -> Interval:
    """An interval that holds the unit's value whenever its sources lie in `values`."""
    low = high = unit.bias
    for source, weight in unit.weights.items():
        if weight:
            least, greatest = values[source] if weight > 0 else values[source][::-1]
            low, high = low + weight * least, high + weight * greatest
    operator, denominator = ACTIVATIONS[unit.activation], fmpz(low.denominator * high.denominator)
    numerators = fmpz(low.numerator * high.denominator), fmpz(high.numerator * low.denominator)
    with working_precision(precision):
        floor, ceiling = operator.enclose(*numerators, denominator, precision)
    scale = int(operator.scale(denominator, precision))
    return Fraction(int(floor), scale), Fraction(int(ceiling), scale)


def run(model: Model, word: Word, max_precision: int = MAX_PRECISION) -> Run:
    """The network's output on the word, doubling the precision until the enclosures decide it.

    Raises `UndecidedError` if `max_precision` bits do not, as with a tie between irrationals.
    """
    if max_precision < 1:
        raise InputError(f"the precision must be at least 1 bit, not {max_precision}")
    denominator = _denominator(model, word)
    first = precision = min(FIRST_PRECISION, max_precision)
    while True:
        # A wide enclosure can narrow again, after a reset, or belong to a neuron that does not
        # matter. So the cheapest attempt and the last one both go on to the end of the word.
        persist = precision in (first, max_precision)
        try:
            with working_precision(precision):
                attempt = _Attempt(model, precision, denominator, persist)
                values = attempt.read_out(attempt.read(word, attempt.start()))
            return Run(_label(model, values), precision)
        except _TooWideError:
            if precision == max_precision:
                raise UndecidedError(
                    f"{precision} bits do not decide the output: {_WHY_UNDECIDED}"
                ) from None
        precision = min(2 * precision, max_precision)


def run_prefixes(model: Model, word: Word) -> list[tuple[dict[str, Interval], str | None]]:
    """The state and the output after each prefix, the empty one first.

    The precision doubles until each output is decided and, below `MAX_PRECISION`, each
    enclosure is narrow.
    """
    denominator, precision = _denominator(model, word), FIRST_PRECISION
    while True:
        found: list[tuple[dict[str, Interval], str | None]] = []
        try:
            with working_precision(precision):
                attempt = _Attempt(model, precision, denominator, persist=True)
                for state in attempt.along(word):
                    box = attempt.stepper.intervals(state)
                    if precision < MAX_PRECISION and any(b - a > _NARROW for a, b in box.values()):
                        raise _TooWideError
                    found.append((box, _label(model, attempt.read_out(state))))
            return found
        except _TooWideError:
            if precision == MAX_PRECISION:
                raise UndecidedError(
                    f"{precision} bits do not decide the output after "
                    f"{counted(len(found), 'letter')}: {_WHY_UNDECIDED}"
                ) from None
        precision *= 2


def state_after(model: Model, word: Word, precision: int) -> dict[str, Interval]:
    """Encloses the state after the word, before any suffix."""
    with working_precision(precision):
        attempt = _Attempt(model, precision, _denominator(model, word), persist=True)
        return attempt.stepper.intervals(attempt.read(word, attempt.start()))


def _denominator(model: Model, word: Word) -> int:
    return common_denominator(
        chain(model.state.values(), *model.prefix, *model.suffix, _checked_numbers(model, word))
    )


class _TooWideError(Exception):
    """This precision does not decide the output."""


def _powers(word: Word) -> Iterator[Power]:
    for item in word:
        if item.count < 0:
            raise InputError(f"a power cannot be negative, as {item.count} is")
        if isinstance(item, Group):
            yield from _powers(item.word)
        else:
            yield item


def _checked_numbers(model: Model, word: Word) -> Iterator[Fraction]:
    """All inputs and noise of the word, which is validated on the way."""
    seen = set()
    for power in _powers(word):
        if power.letter not in seen:
            if power.letter not in model.alphabet:
                raise InputError(_unknown_letter(model, power.letter))
            seen.add(power.letter)
            yield from model.midpoint(power.letter)
        if power.input is not None:
            _check_input(model, power.letter, power.input)
            yield from power.input
        if power.noise is not None:
            if len(power.noise) != len(model.state):
                raise InputError(
                    f"the noise on {quoted(power.letter)} has {counted(len(power.noise), 'value')}"
                    f", but the model has {counted(len(model.state), 'state')}"
                )
            yield from power.noise


def _unknown_letter(model: Model, letter: str) -> str:
    if isinstance(model.alphabet, SignalAlphabet):
        return model.alphabet.why_unknown(letter)
    listed = ", ".join(map(quoted, model.letters[:12])) + (", …" if model.letters[12:] else "")
    hint = did_you_mean(letter, model.letters)
    return f"{quoted(letter)} is not a letter of the model, which has {listed}{hint}"


def _check_input(model: Model, letter: str, vector: Vector) -> None:
    if len(vector) != len(model.inputs):
        raise InputError(
            f"the input for {quoted(letter)} has {counted(len(vector), 'value')}, "
            f"but the model has {counted(len(model.inputs), 'input')}"
        )
    for name, value, (low, high) in zip(model.inputs, vector, model.alphabet[letter], strict=True):
        if not low <= value <= high:
            raise InputError(
                f"the input {name} = {format_number(value)} is outside "
                f"[{format_number(low)}, {format_number(high)}], the box of {quoted(letter)}"
            )


class _Attempt:
    """One pass over a word at one precision."""

    def __init__(self, model: Model, precision: int, denominator: int, persist: bool) -> None:
        self._model = model
        self.stepper = Stepper(model, precision, denominator)
        self._one = fmpz(self.stepper.scale)
        self._persist = persist
        self._midpoints: dict[str, Ends] = {}
        self._steps = 0

    def start(self) -> Ends:
        model, stepper = self._model, self.stepper
        state = stepper.points(model.state[name] for name in model.coordinates)
        for vector in model.prefix:
            state = stepper.step(state, stepper.points(vector))
        return state

    def along(self, word: Word) -> Iterator[Ends]:
        """The state after each prefix."""
        yield (state := self.start())
        for step in steps(word):
            yield (state := self.read((step,), state))

    def read_out(self, state: Ends) -> dict[str, Interval]:
        stepper = self.stepper
        for vector in self._model.suffix:
            state = stepper.step(state, stepper.points(vector))
        return stepper.read_out(state)

    def read(self, word: Word, state: Ends) -> Ends:
        for item in word:
            if isinstance(item, Group):
                advance = partial(self.read, item.word)
            else:
                noise = None if item.noise is None else self.stepper.points(item.noise)
                advance = partial(self._step, self._inputs(item), noise)
            state = advance(state) if item.count == 1 else _repeat(advance, state, item.count)
        return state

    def _inputs(self, power: Power) -> Ends:
        if power.input is not None:
            return self.stepper.points(power.input)
        if power.letter not in self._midpoints:
            self._midpoints[power.letter] = self.stepper.points(self._model.midpoint(power.letter))
        return self._midpoints[power.letter]

    def _step(self, inputs: Ends, noise: Ends | None, state: Ends) -> Ends:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise UndecidedError(f"the run has not settled within the limit of {MAX_STEPS:,} steps")
        state = self.stepper.step(state, inputs)
        if not self._persist and self._has_blown_up(state):
            raise _TooWideError
        return state if noise is None else list(map(add, state, noise))

    def _has_blown_up(self, state: Ends) -> bool:
        """Fewer than 8 bits of some coordinate are still known."""
        return any(
            (high - low) << 8 > max(self._one, abs(low))
            for low, high in zip(state[::2], state[1::2], strict=True)
        )


def _repeat(advance: Callable[[Ends], Ends], state: Ends, count: int) -> Ends:
    """advance^count, skipping whole periods once the enclosure recurs (Brent's cycle finding)."""
    mark, since_mark, span = state, 0, 1
    while count:
        before, state = state, advance(state)
        count, since_mark = count - 1, since_mark + 1
        if state == before:
            break
        if state == mark:
            count %= since_mark
        elif since_mark == span:
            mark, since_mark, span = state, 0, 2 * span
    return state


def _label(model: Model, values: Mapping[str, Interval]) -> str | None:
    if isinstance(model.output, Thresholds):
        return _threshold_label(model.output, values)
    if isinstance(model.output, Bits):
        return _bits_label(model.output, values)
    linear = {unit.name: unit for unit in model.weighted_readout if unit.activation == "linear"}
    return _argmax_label(model.output, values, linear)


def _threshold_label(output: Thresholds, values: Mapping[str, Interval]) -> str | None:
    low, high = values[output.value]
    below = bisect_left(output.thresholds, low)
    if below == len(output.thresholds) or high < output.thresholds[below]:
        return output.labels[below]
    if low == high:
        return None
    raise _TooWideError


def _bits_label(output: Bits, values: Mapping[str, Interval]) -> str | None:
    intervals = [values[name] for name in output.units]
    if (_ZERO, _ZERO) in intervals:
        return None
    if any(low <= 0 <= high for low, high in intervals):
        raise _TooWideError
    return "".join("1" if low > 0 else "0" for low, _ in intervals)


def _argmax_label(
    output: Argmax, values: Mapping[str, Interval], linear: Mapping[str, Unit]
) -> str | None:
    # With the likely winner first, every loser is dismissed by its first rival.
    ranked = sorted(output.units.items(), key=lambda entry: values[entry[1]], reverse=True)
    for label, name in ranked:
        leads = []
        for other, rival in ranked:
            if other != label:
                leads.append(_difference(name, rival, values, linear))
                if leads[-1][0] < 0:
                    break
        else:
            if all(low > 0 for low, _ in leads):
                return label
            if (_ZERO, _ZERO) in leads:
                return None
    raise _TooWideError


def _difference(
    first: str, second: str, values: Mapping[str, Interval], linear: Mapping[str, Unit]
) -> Interval:
    if first == second:
        return _ZERO, _ZERO
    if first not in linear or second not in linear:
        return values[first][0] - values[second][1], values[first][1] - values[second][0]
    # Subtracting the weights first cancels what the two units share.
    a, b = linear[first], linear[second]
    weights = {
        source: a.weights.get(source, _ZERO) - b.weights.get(source, _ZERO)
        for source in {*a.weights, *b.weights}
    }
    return enclose_unit(Unit("difference", "linear", (a.bias - b.bias,), weights), values, 1)
