"""The rule `binding`: a valid certificate answers the question that the user asks (section 7)."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING

from .errors import Rejected, Unreadable, decimal, first_few
from .formats.circuit import Circuit
from .formats.document import FORMATS, load
from .formats.machine import Machine, implies, is_single, output_text, reachable
from .formats.model import Gate, Model, Unit, primed
from .theorem import Theorem

if TYPE_CHECKING:
    from .refutation import Run

Specification = Machine | Circuit


@dataclass(frozen=True)
class Question:
    """What the user asks. `model` and `specification` are JSON text.

    What is None is not compared, except that with a model or a specification no `noise` means 0,
    and no `max_length` means words of every length.
    """

    model: str | bytes | None = None
    specification: str | bytes | None = None  # An automaton, a machine or a circuit.
    identity: str | Sequence[str] | None = None  # One letter, or several.
    noise: Fraction | None = None
    float32: bool = False
    ignore_empty: bool = False
    require_cascade: bool = False
    max_length: int | None = None

    @property
    def identities(self) -> tuple[str, ...]:
        return (self.identity,) if isinstance(self.identity, str) else tuple(self.identity or ())

    @property
    def noise_asked(self) -> Fraction | None:
        if self.noise is None and (self.model is not None or self.specification is not None):
            return Fraction(0)
        return self.noise


def read_supplied(question: Question) -> tuple[Model | None, Specification | None]:
    try:
        model = None if question.model is None else Model(load(question.model, "model"))
        if question.specification is None:
            return model, None
        node = load(question.specification, "specification")
        is_circuit = node.get("format").value in FORMATS["circuit"]
        return model, Circuit(node) if is_circuit else Machine(node)
    except Rejected as error:  # The user's own files are at fault, not the certificate.
        raise Unreadable("unreadable", error.message) from None


def require(condition: bool, message: str) -> None:
    if not condition:
        raise Rejected("binding", message)


@dataclass(frozen=True)
class Claim:
    """A true statement about the certificate's own model, which may not be what the user asks."""

    model: Model
    theorem: Theorem
    specification: Specification | None  # The certificate's own.
    runs: "Sequence[Run]" = ()  # Those of a refutation.

    @property
    def letters(self) -> tuple[str, ...]:
        """The model's letters, which a specification must spell in the same way."""
        return tuple(self.model.alphabet)

    @property
    def signals(self) -> tuple[str, ...] | None:
        """The model's, if it has any. With many of them, `letters` is past a limit."""
        return self.model.signals

    @property
    def output_names(self) -> tuple[str, ...]:
        """The states and readout units that the model's output reads."""
        return tuple(self.model.output.names)

    @property
    def labels(self) -> tuple[str, ...] | None:
        """The model's distinct labels. None if its output is `bits`."""
        return None if self.theorem.bitwise else tuple(dict.fromkeys(self.model.output.labels))

    @property
    def has_circuit(self) -> bool:
        return isinstance(self.specification, Circuit)


def answer(
    claim: Claim, question: Question, model: Model | None, specification: Specification | None
) -> Theorem:
    """The table of section 7, given the question's model and specification."""
    theorem = claim.theorem
    if model is not None:
        check_same_model(claim.model, model, theorem.float32)
        # That ignores assumptions, so a certificate must not be able to hide the user's.
        theorem = replace(theorem, assumptions=(*theorem.assumptions, *model.assumptions))
    theorem = replace(theorem, assumptions=tuple(dict.fromkeys(theorem.assumptions)))
    if not (claim.model if model is None else model).empty_word:
        question = replace(question, ignore_empty=True)
    if specification is not None:
        check_letters(claim.model, specification)
    if theorem.verdict == "refuted":
        bind_refutation(claim, question, specification)
        return theorem
    bind_proof(claim, question, specification)
    if isinstance(specification, Machine):
        return with_labels(theorem, specification, question.ignore_empty)
    return theorem


def with_labels(theorem: Theorem, machine: Machine, ignore_empty: bool) -> Theorem:
    labels = {label for q in machine.arrivals(ignore_empty) for label in machine.output[q] or ()}
    covered = machine.arrivals(ignore_empty, theorem.max_length)
    asks_nothing = all(machine.output[q] is None for q in covered)
    return replace(theorem, labels=tuple(sorted(labels)), asks_nothing=asks_nothing)


def check_letters(model: Model, specification: Specification) -> None:
    if isinstance(specification, Circuit):
        require(model.signals is not None, "the specification has signals, and the model none")
        odd = sorted(set(specification.signals).difference(model.signals or ()))
        require(not odd, f"the model lacks the specification's signals {odd}")
        return
    ours, theirs = model.alphabet, dict.fromkeys(specification.letters)
    for letters, others in (ours, theirs), (theirs, ours):
        if any(letter not in others for letter in letters):
            some = first_few(letter for letter in letters if letter not in others)
            found = f"the specification and the model do not share the letters {some}"
            raise Rejected("binding", found)


def bind_refutation(claim: Claim, question: Question, asked: Specification | None) -> None:
    theorem, lengths = claim.theorem, [len(run.word.letters) for run in claim.runs]
    if question.noise_asked is not None:
        used = theorem.noise_used
        require(used <= question.noise_asked, f"the refutation uses noise {decimal(used)}")
    if question.max_length is not None:
        found = f"a word has length {max(lengths)}, which is above {question.max_length}"
        require(max(lengths) <= question.max_length, found)
    if question.ignore_empty:
        require(0 not in lengths, "a word is empty")
    if asked is None:
        letters = " or ".join(map(repr, question.identities))
        has_identity = not question.identities or theorem.identity in question.identities
        require(has_identity, f"no two words differ only in {letters}")
    elif len(claim.runs) == 1:
        claim.runs[0].broken(asked, question.ignore_empty, "binding")
    else:
        require(isinstance(asked, Circuit) or not asked.has_then, "your machine has cases")
        (first,), (second,) = (run.asked(asked, question.ignore_empty) for run in claim.runs)
        found = f"the specification gives {output_text(first)} and {output_text(second)}"
        require(first == second and is_single(first, theorem.bitwise), f"{found}: no conflict")


def bind_proof(claim: Claim, question: Question, asked: Specification | None) -> None:
    proved, own = claim.theorem, claim.specification
    if proved.max_length is not None:
        covers = f"the proof covers only the words of length {proved.max_length} or less"
        length = question.max_length
        require(length is not None and length <= proved.max_length, covers)
    if not question.ignore_empty:
        require(not proved.ignore_empty, "the proof leaves out the empty word")
    if question.noise is not None:
        found = f"the proof has noise {decimal(proved.noise)}, not {decimal(question.noise)}"
        require(proved.noise >= question.noise, found)
    if question.float32:
        require(proved.float32, "the proof does not cover float32")
    if question.require_cascade:
        require(proved.cascade_states is not None, "the proof has no cascade")
    assert own is not None
    if asked is None:
        assumed = proved.question.get("assume")
        require(assumed is None, f"the proof covers only the words that it assumes: {assumed!r}")
        if question.identities:
            check_identities(own, question.identities, proved.bitwise)
    elif isinstance(own, Circuit) or isinstance(asked, Circuit):
        from .signals import compare  # Here, so that other checks need not load it.

        compare(own, asked, claim.signals or (), question.ignore_empty, proved.bitwise)
    elif own.has_then or asked.has_then:
        same = table_of(own) == table_of(asked)
        require(same, "the certificate's machine differs from that of your specification")
        if question.ignore_empty and asked.reads_answers(asked.initial):
            require(proved.ignore_empty, "the proof goes by the network's label on the empty word")
    else:
        check_product(own, asked, question.ignore_empty, proved.bitwise)


def check_identities(own: Specification, identities: Sequence[str], bits: bool) -> None:
    if isinstance(own, Circuit) or not own.is_automaton:
        kind = "circuit" if isinstance(own, Circuit) else "machine"
        raise Rejected("binding", f"a proof with a {kind} says nothing about identity letters")
    single = all(is_single(allowed, bits) for allowed in own.output)
    require(single, "the automaton has null outputs, or some that allow several labels")
    for letter in identities:
        require(not own.moved_by(letter), f"{letter!r} does not fix every state")


def table_of(machine: Machine) -> object:
    return machine.initial, machine.next, machine.output, machine.then


def check_product(own: Machine, asked: Machine, ignore_empty: bool, bits: bool) -> None:
    """On each word that `asked` offers, `own` asks no less. None is a word it does not offer."""

    def successors(pair: tuple[int | None, int]) -> list[tuple[int | None, int]]:
        q, s = pair
        row = {} if q is None else own.next[q]
        return [(row.get(letter), t) for letter, t in asked.next[s].items()]

    start = own.initial, asked.initial
    for q, s in reachable(successors(start) if ignore_empty else [start], successors):
        found, wanted = None if q is None else own.output[q], asked.output[s]
        if not implies(found, wanted, bits):
            word = f"a word that the specification labels {output_text(wanted)}"
            state = f"state {q} of the automaton, which gives {output_text(found)}"
            raise Rejected("binding", f"{word} reaches {'no state' if q is None else state}")


def check_same_model(certified: Model, supplied: Model, float32: bool) -> None:
    """The two have the same graph, with the states paired by their order or else by their names."""
    if written(certified) == written(supplied):
        return
    numbers: dict[Hashable, int] = {}
    ours = graph(certified, states_in_order(certified), numbers, float32)
    theirs = graph(supplied, states_in_order(supplied), numbers, float32)
    by_name = ours != theirs and certified.state.keys() == supplied.state.keys()
    if by_name and ours == graph(supplied, states_in_order(certified), numbers, float32):
        return
    for part, value in ours.items():
        require(theirs.get(part) == value, f"the certificate's model differs from yours in {part}")


def written(model: Model) -> object:
    units = model.inputs, model.state, model.step, model.readout, model.output
    return units, model.alphabet, model.prefix, model.suffix


def states_in_order(model: Model) -> list[str]:
    states = {primed(x): x for x in model.state}
    return [states[unit.name] for unit in model.step if unit.name in states]


def graph(
    model: Model, states: list[str], numbers: dict[Hashable, int], float32: bool
) -> dict[str, object]:
    """The model with descriptions for names. `numbers` numbers the descriptions of both models."""
    number: dict[str, int] = {}
    seen = Counter[int]()

    def describe(name: str, *description: Hashable) -> int:
        alike = numbers.setdefault(description, len(numbers))
        seen[alike] += 1
        number[name] = numbers.setdefault((alike, seen[alike]), len(numbers))
        return number[name]

    @cache  # The units of a dense layer have the same sources.
    def in_order(sources: tuple[str, ...]) -> tuple[tuple[int, ...], list[int]]:
        order = sorted(range(len(sources)), key=lambda i: number[sources[i]])
        return tuple([number[sources[i]] for i in order]), order

    def description(unit: Unit) -> Hashable:
        if isinstance(unit, Gate):
            operands = [number[name] for name in unit.sources]
            return unit.kind, *(sorted(operands) if unit.kind == "product" else operands)
        # In float32 each summand is rounded on its own, so their sum does not say enough.
        bias = tuple(sorted(unit.bias)) if float32 else sum(unit.bias)
        sources, order = in_order(unit.sources)
        return unit.activation, bias, sources, tuple(map(unit.weights.__getitem__, order))

    for kind, names in ("input", model.inputs), ("state", states):
        for i, name in enumerate(names):
            describe(name, kind, i)
    step = {describe(unit.name, "step", description(unit)) for unit in model.step}
    readout = {describe(unit.name, "readout", description(unit)) for unit in model.readout}
    return {
        "size": (len(model.inputs), len(states), len(step), len(readout)),
        "alphabet" if model.signals is None else "signals": model.alphabet,
        "its step": (step, [number[primed(x)] for x in states]),
        "its readout": readout,
        "state": [model.state[x] for x in states],
        "output": (replace(model.output, names=[]), [number[x] for x in model.output.names]),
        "prefix or suffix": (model.prefix, model.suffix),
    }
