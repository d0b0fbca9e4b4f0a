"""The paper's objects as values: a cascade's tables, the limit of a state, and one neuron."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

from rncproof.api.check import CertificateSource
from rncproof.api.models import ModelSource, convert
from rncproof.api.report import checked_contents
from rncproof.api.run import TraceEntry, WordSource, state_text, word_for
from rncproof.api.sources import Number, exact_number, integer, name_of, typed
from rncproof.api.specifications import identity_letter
from rncproof.automata.letters import spelling
from rncproof.automata.moore import Moore
from rncproof.certificate import evidence as written
from rncproof.certificate.evidence import interval_of
from rncproof.certificate.file import Certificate
from rncproof.errors import InputError
from rncproof.exact import format_number, quoted, shortened
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Interval, Model
from rncproof.network.runs import state_after
from rncproof.network.structure import Structure, structure
from rncproof.neuron import Enclosure, Fixpoint, fixpoints, pivot, tipping_point
from rncproof.prover.cascade.evidence import unproved_cascade
from rncproof.prover.cascade.limit import PRECISION, limit_of
from rncproof.report.cascade import cascade_sections, standing
from rncproof.report.layout import count, printable
from rncproof.report.neuron import neuron_svg, neuron_text
from rncproof.time_limit import TimeLimit
from rncproof.words import steps

if TYPE_CHECKING:
    import networkx

MAX_DIGITS = 1000

Digits = tuple[int, ...]
StateSource = Mapping[str, Number | tuple[Number, Number]]


@dataclass(frozen=True, repr=False)
class CascadeState:
    """A fixpoint under the identity, named by its κ `digits`, which are in cascade order.

    `next` gives the index of a cascade state for each letter, and `maps_to` is the image under ψ′.
    """

    digits: Digits
    fixpoint: Mapping[str, Enclosure]
    next: Mapping[str, int]
    maps_to: int

    def __repr__(self) -> str:
        return f"<CascadeState {shortened(''.join(map(str, self.digits)))} ↦ q{self.maps_to}>"


@dataclass(frozen=True, repr=False)
class Cascade:
    """One semiautomaton of up to three states for each neuron, and ψ′ onto `automaton`.

    Unless it is `proved`, it describes the network only when `identity` repeats for ever after
    each letter, and `automaton` is the cascade minimised. `str` gives all of its tables.
    """

    model: Model
    automaton: Moore
    proved: bool
    _tables: written.Cascade
    _coordinates: tuple[str, ...]

    @property
    def identity(self) -> str:
        return self._tables.identity

    @property
    def order(self) -> tuple[str, ...]:
        """The neurons. Each depends only on itself and on those before it."""
        return self._tables.order

    @property
    def period(self) -> int:
        """The states are the fixpoints of so many identity steps: 2 with a negative weight."""
        return self._tables.period

    @property
    def letters(self) -> tuple[str, ...]:
        return self.automaton.letters

    @cached_property
    def weights(self) -> Mapping[str, Fraction]:
        """The recurrent weight w of each neuron."""
        weights = structure(self.model).weights
        return {name: weights[name] for name in self.order}

    @cached_property
    def pivots(self) -> Mapping[str, Enclosure | None]:
        """p₊ = −p₋ of each neuron, or None for |w| ≤ 1. A sigmoid's are those of 2x − 1."""
        ends = self._tables.pivots
        return {
            x: None if (own := ends[x]) is None else Enclosure(*interval_of(own))
            for x in self.order
        }

    @cached_property
    def states(self) -> tuple[CascadeState, ...]:
        """The reachable states, the start first."""
        columns = {name: self._coordinates.index(name) for name in self.order}
        return tuple(
            CascadeState(
                digits=tuple(state.digits[i] for i in columns.values()),
                fixpoint={
                    x: Enclosure(*interval_of(state.fixpoint[i])) for x, i in columns.items()
                },
                next={letter: state.next[letter] for letter in self.letters},
                maps_to=state.maps_to,
            )
            for state in self._tables.states
        )

    def step(self, state: CascadeState, letter: str) -> CascadeState:
        if not isinstance(state, CascadeState):
            raise InputError(f"state: expected one of the cascade's `states`, not {state!r}")
        spelt = letter if letter in state.next else spelling(str(letter), self.letters)
        if spelt is None:
            raise InputError(f"{quoted(str(letter))} is not a letter of the cascade")
        return self.states[state.next[spelt]]

    def state_after(self, word: WordSource) -> CascadeState:
        state = self.states[0]
        for power in steps(word_for(self.model, word)):
            state = self.step(state, power.letter)
        return state

    def semiautomaton(self, neuron: str) -> dict[tuple[Digits, int, str], int]:
        """The neuron's next digit for each (earlier digits, own digit, letter) that can occur."""
        if neuron not in self.order:
            raise InputError(f"{quoted(str(neuron))} is not a neuron of the cascade")
        i = self.order.index(neuron)
        return {
            (state.digits[:i], state.digits[i], letter): self.states[target].digits[i]
            for state in sorted(self.states, key=lambda state: state.digits)
            for letter, target in state.next.items()
        }

    def to_networkx(self) -> networkx.MultiDiGraph[int]:
        """Node i is `states[i]`, with its `digits` and `maps_to`. An edge's key is its `letter`."""
        import networkx

        graph: networkx.MultiDiGraph[int] = networkx.MultiDiGraph(proved=self.proved)
        for i, state in enumerate(self.states):
            graph.add_node(i, digits=state.digits, maps_to=state.maps_to)
        for i, state in enumerate(self.states):
            for letter, target in state.next.items():
                graph.add_edge(i, target, key=letter, letter=letter)
        return graph

    def __repr__(self) -> str:
        return (
            f"<Cascade, {self._status}: {count(len(self.order), 'neuron')}, "
            f"{count(len(self.states), 'state')} onto {self.automaton.size:,}>"
        )

    def __str__(self) -> str:
        head = printable(f"{self._status.capitalize()}. {standing(self._tables, self.proved)}")
        tables = cascade_sections(
            self._tables, self._coordinates, structure(self.model), self.letters
        )
        return "\n\n".join([head, *tables])

    def _repr_html_(self) -> str:
        from rncproof.report.notebook import cascade_html

        return cascade_html(self._tables, self._coordinates, self.automaton, self.proved)

    @property
    def _status(self) -> str:
        return "proved" if self.proved else "unproved"


def cascade_in(certificate: Certificate) -> Cascade | None:
    """The cascade of a certificate that the checker has accepted."""
    tables, automaton = certificate.cascade, certificate.automaton
    if tables is None or not isinstance(automaton, Moore):
        return None
    return Cascade(certificate.model, automaton, True, tables, certificate.coordinates)


def load_cascade(certificate: CertificateSource) -> Cascade:
    """Check a certificate, and give its cascade. One without a cascade is an `InputError`."""
    contents, _ = checked_contents(certificate)
    if (cascade := cascade_in(contents)) is None:
        raise InputError(
            f"{name_of(certificate, 'certificate')}: it has no cascade, which takes a proof for "
            "all lengths about a cascade with an identity letter"
        )
    return cascade


@typed
def extract_cascade(
    model: ModelSource, identity: str, *, timeout: float = 60.0, **options: Unpack[ImportOptions]
) -> Cascade:
    """The tables of a cascade's fixpoints under any letter, **unproved**.

    Nothing shows that the letter is an identity, or that the network follows the cascade:
    `certify(model, identity=…)` decides that. Raises `UndecidedError` if a state does not settle.
    """
    limit = TimeLimit(timeout)
    network, shape, letter = limit.run(_cascade_and_letter, model, identity, options)
    tables, automaton = limit.run(unproved_cascade, network, shape, letter)
    return Cascade(network, automaton, False, tables, network.coordinates)


def _cascade_and_letter(
    source: ModelSource, identity: str, options: ImportOptions
) -> tuple[Model, Structure, str]:
    """The letter comes back as the model spells it."""
    model = convert(source, **options)
    name, shape = name_of(source, "model"), structure(model)
    if shape.order is None:
        raise InputError(f"{name}: the network is no cascade, since {shape.reason}")
    if not isinstance(identity, str):
        raise InputError(f"identity: expected one letter, not {identity!r}")
    return model, shape, identity_letter(model, identity, name)


@dataclass(frozen=True, repr=False)
class Limit:
    """A fixpoint under a letter, and its κ digits. Both have the neurons in cascade order."""

    state: Mapping[str, Enclosure]
    digits: tuple[int, ...]

    def __repr__(self) -> str:
        digits = shortened("".join(map(str, self.digits)))
        return f"<Limit: digits {digits}, {state_text(self.state)}>"


def limit(
    model: ModelSource,
    state: WordSource | StateSource | TraceEntry,
    identity: str,
    **options: Unpack[ImportOptions],
) -> Limit:
    """Where a state of a cascade tends when the letter `identity` repeats for ever.

    With a negative weight, it is the limit of every other step.

    `state` is a word that leads to it, an entry of a trace, or a value for each neuron. Any letter
    will do for `identity`. Raises `UndecidedError` if the enclosures cannot decide a digit.
    """
    network, shape, letter = _cascade_and_letter(model, identity, options)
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


@dataclass(frozen=True)
class Neuron:
    """x ↦ activation(wx + v). `str` gives what the command prints.

    `pivot` encloses p₊ = −p₋ and `tipping_point` encloses v₋ = −v₊; both are None for |w| ≤ 1.
    A sigmoid's are those of 2x − 1. `fixpoints` increase, and there are none without `v`.
    """

    w: Fraction
    v: Fraction | None
    pivot: Enclosure | None
    tipping_point: Enclosure | None
    fixpoints: tuple[Fixpoint, ...]
    activation: str = "tanh"

    def __str__(self) -> str:
        return neuron_text(**vars(self))

    def __repr__(self) -> str:
        head = f"Neuron w = {shortened(format_number(self.w))}"
        if self.v is None:
            return f"<{head}>"
        found = count(len(self.fixpoints), "fixpoint")
        return f"<{head}, v = {shortened(format_number(self.v))}: {found}>"

    def _repr_svg_(self) -> str | None:
        if self.w < 0:
            return None
        drawn = self if self.activation == "tanh" else describe_neuron(*_as_tanh(self.w, self.v))
        return neuron_svg(**vars(replace(drawn, activation=self.activation)))


def describe_neuron(
    w: Number, v: Number | None = None, *, digits: int = 20, activation: str = "tanh"
) -> Neuron:
    """Rigorous enclosures, none wider than 10^-digits, for the weight w and the input v."""
    if (digits := integer(digits, "digits", least=0)) > MAX_DIGITS:
        raise InputError(f"digits: expected an integer from 0 to {MAX_DIGITS:,}, not {digits}")
    if activation not in ("tanh", "sigmoid"):
        raise InputError(f'activation: expected "tanh" or "sigmoid", not {quoted(str(activation))}')
    weight, drive = exact_number(w, "w"), None if v is None else exact_number(v, "v")
    if activation == "tanh":
        points = () if drive is None else fixpoints(weight, drive, digits)
        return Neuron(weight, drive, pivot(weight, digits), tipping_point(weight, digits), points)
    rescaled = describe_neuron(*_as_tanh(weight, drive), digits=digits)
    points = tuple(Fixpoint((x.low + 1) / 2, (x.high + 1) / 2, x.digit) for x in rescaled.fixpoints)
    return Neuron(weight, drive, rescaled.pivot, rescaled.tipping_point, points, activation)


def _as_tanh(w: Fraction, v: Fraction | None) -> tuple[Fraction, Fraction | None]:
    """2σ(wx + v) − 1 = tanh((w/4)(2x − 1) + w/4 + v/2)."""
    return w / 4, None if v is None else w / 4 + v / 2
