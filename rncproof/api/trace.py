"""Where a word takes the network's state, and where a repeated letter takes it from there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack, overload

from rncproof.api.models import ModelSource, load_with_options
from rncproof.api.rnc_plus import rnc_plus_and_letter
from rncproof.api.run import WordSource, word_for
from rncproof.api.sources import Number, exact_number, require_import_options
from rncproof.errors import InputError
from rncproof.exact import quoted, shortened
from rncproof.interop.options import ImportOptions
from rncproof.network.arrays import to_float
from rncproof.network.evaluate.enclosure import run_prefixes, state_after
from rncproof.network.model import Interval, Model
from rncproof.neuron import Enclosure
from rncproof.prover.cascade.limit import PRECISION, limit_of
from rncproof.report.layout import count
from rncproof.words import length, steps

# Prefixes times neurons. Each takes about 300 bytes.
MAX_ENCLOSURES = 2_000_000

StateSource = Mapping[str, Number | tuple[Number, Number]]


@dataclass(frozen=True, repr=False)
class TraceEntry:
    """The network after a prefix, which ends in `letter`. A `label` of None is a tie."""

    letter: str | None
    state: Mapping[str, Enclosure]
    label: str | None

    def __repr__(self) -> str:
        return f"<TraceEntry: label {self.label!r}, {_state_text(self.state)}>"


@dataclass(frozen=True, repr=False)
class Trace(Sequence[TraceEntry]):
    """One entry for each prefix of a word, the empty one first."""

    model: Model
    entries: tuple[TraceEntry, ...]

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> TraceEntry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[TraceEntry]: ...
    def __getitem__(self, index: int | slice) -> TraceEntry | Sequence[TraceEntry]:
        return self.entries[index]

    def __repr__(self) -> str:
        return f"<Trace of {count(len(self) - 1, 'letter')}, ending in label {self[-1].label!r}>"

    def _repr_svg_(self) -> str:
        from rncproof.report.notebook import trace_svg

        letters = [entry.letter for entry in self if entry.letter is not None]
        values = [[to_float(x.low) for x in entry.state.values()] for entry in self]
        return trace_svg(self.model, letters, values, [entry.label for entry in self])


@dataclass(frozen=True, repr=False)
class Limit:
    """A fixpoint under a letter, and its κ digits. Both have the neurons in cascade order."""

    state: Mapping[str, Enclosure]
    digits: tuple[int, ...]

    def __repr__(self) -> str:
        digits = shortened("".join(map(str, self.digits)))
        return f"<Limit: digits {digits}, {_state_text(self.state)}>"


def trace(model: ModelSource, word: WordSource, **import_options: Unpack[ImportOptions]) -> Trace:
    """Enclosures of the exact network's state, and its label, after each prefix of the word.

    The arguments are those of `run`, which gives the last of these labels.
    """
    require_import_options("trace", import_options)
    network = load_with_options(model, import_options).model
    spelt = word_for(network, word)
    if length(spelt) > (longest := MAX_ENCLOSURES // len(network.state)):
        raise InputError(
            f"a trace of {count(len(network.state), 'neuron')} takes at most {longest:,} letters, "
            f"not {length(spelt):,}; `run` gives the last label of a longer word"
        )
    letters = [None, *(step.letter for step in steps(spelt))]
    entries = (
        TraceEntry(letter, {name: Enclosure(*ends) for name, ends in state.items()}, label)
        for letter, (state, label) in zip(letters, run_prefixes(network, spelt), strict=True)
    )
    return Trace(network, tuple(entries))


def limit(
    model: ModelSource,
    state: WordSource | StateSource | TraceEntry,
    identity: str,
    **import_options: Unpack[ImportOptions],
) -> Limit:
    """Where a state of an RNC₊ tends when the letter `identity` repeats for ever.

    `state` is a word that leads to it, an entry of a trace, or a value for each neuron. Any letter
    will do for `identity`. Raises `UndecidedError` if the enclosures cannot decide a digit.
    """
    require_import_options("limit", import_options)
    network, shape, letter = rnc_plus_and_letter(model, identity, import_options)
    if isinstance(state, TraceEntry):
        box = _box(network, state.state)
    elif isinstance(state, Mapping):
        box = _box(network, state)
    else:
        box = state_after(network, word_for(network, state), PRECISION)
    points = limit_of(network, shape, box, letter)
    return Limit(
        {name: Enclosure(point.low, point.high) for name, point in points.items()},
        tuple(point.digit for point in points.values()),
    )


def _box(model: Model, state: StateSource) -> dict[str, Interval]:
    for name in state:
        if name not in model.state:
            raise InputError(f"state: the model has no neuron {quoted(str(name))}")
    box = {}
    for name in model.coordinates:
        if name not in state:
            raise InputError(f"state: the neuron {quoted(name)} needs a value")
        value = state[name]
        ends = value if isinstance(value, tuple) and len(value) == 2 else (value, value)
        low, high = (exact_number(end, f"state[{quoted(name)}]") for end in ends)
        if low > high:
            raise InputError(f"state[{quoted(name)}]: the low end is above the high end")
        box[name] = low, high
    return box


def _state_text(state: Mapping[str, Enclosure]) -> str:
    shown = [f"{shortened(name)} in {ends}" for name, ends in list(state.items())[:3]]
    return ", ".join(shown if len(shown) == len(state) else [*shown, "…"])
