"""The facts that a valid certificate establishes, and their English. Nothing is decided here."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from .errors import decimal

CONSTANT = "The specification is constant over these letters"
QUESTIONS = {
    "env": "stands for the environment",
    "require": "stands for the requirement",
    "assume": "asks only of words that meet the assumption",
}


class Source(NamedTuple):
    """A file that a certificate says its model was read from."""

    path: str
    sha256: str


@dataclass(frozen=True)
class Theorem:
    """What a valid certificate establishes. It is true as a Boolean only for a proof."""

    verdict: Literal["proved", "refuted"]
    states: int | None = None
    boxes: int | None = None
    cascade_states: int | None = None
    margin: Fraction | None = None
    noise: Fraction = Fraction(0)  # This and the next three are the certificate's.
    float32: bool = False
    ignore_empty: bool = False
    identity: str | None = None
    assumptions: tuple[str, ...] = ()
    outputs: tuple[str | None, ...] = ()  # The network's, on each witness word. None is a tie.
    expected: str | None = None  # The label in `allowed`, if it has just one.
    labelled: Literal["all", "some", "none"] = "all"  # The words of which the automaton asks.
    noise_used: Fraction = Fraction(0)  # The most that a witness word moves a coordinate by.
    same_letters: bool = False  # The two witness words are two runs on one word.
    allowed: tuple[str, ...] | None = None  # The labels that a single witness word may have.
    # For a proof: those that the specification, or without one the automaton, allows somewhere.
    labels: tuple[str, ...] = ()
    asks_nothing: bool = False  # Likewise: it asks nothing of any word that the proof covers.
    bitwise: bool = False  # The model's output is `bits`.
    max_length: int | None = None  # A proof covers words of at most so many letters; None is all.
    images: int | None = None  # The leaves of a proof's step trees that have one.
    depth: int | None = None  # The most letters that it reads without landing in a box.
    # With a circuit in place of the automaton, `states` and `boxes` are None, and these are not.
    latches: int | None = None
    rules: int | None = None  # The circuit's outputs.
    period: int = 1  # The cascade's states are the fixpoints of so many identity steps.
    label_sets: bool = False  # Some state of its automaton allows several labels.
    machine: bool = False  # The certificate has a machine in place of the automaton.
    question: dict[str, str] = field(default_factory=dict, hash=False)  # Its key of this name.
    sources: tuple[Source, ...] = ()

    def __repr__(self) -> str:
        length = "" if self.max_length is None else f" up to length {self.max_length}"
        return f"<Theorem {self.verdict}{length}>"

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def sentences(self) -> list[str]:
        if self.verdict == "refuted":
            return [refutation(self)]
        if self.labelled == "none":
            nothing = "so nothing is claimed about any output"
            return [f"The {kind(self)} has only null outputs, {nothing}."]
        said = [proof(self)]
        if len(self.labels) == 1 and not self.machine:
            said.append(f"{CONSTANT}: its only label is {self.labels[0]!r}.")
        elif self.bitwise and not self.machine:
            said += constant_bits(self.labels)
        said += [
            f"The certificate says that the {kind(self)} {meaning} {self.question[key]!r}."
            for key, meaning in QUESTIONS.items()
            if key in self.question
        ]
        if self.cascade_states is not None:
            said.append(cascade(self.cascade_states, self.identity, self.period))
        return said

    def statement(self) -> str:
        return " ".join(self.sentences())


def kind(theorem: Theorem) -> str:
    if theorem.rules is not None:
        return "circuit"
    return "machine" if theorem.machine else "automaton"


def proof(theorem: Theorem) -> str:
    words = "non-empty word" if theorem.ignore_empty else "word"
    longer = ""
    if theorem.max_length is not None:
        words += f" of at most {counted(theorem.max_length, 'letter', 'letters')}"
        longer = " Nothing is claimed about longer words."
    arithmetic = "exact and float32 arithmetic" if theorem.float32 else "exact arithmetic"
    if theorem.machine:
        words += " that the machine offers"
        gives = f"only labels that {specification(theorem)} allows"
    elif theorem.label_sets:
        gives = f"a label that {specification(theorem)} allows"
    else:
        exception = ", except where that is null" if theorem.labelled == "some" else ""
        gives = f"the label of {specification(theorem)}{exception}"
    setting = f"On every {words}, in {arithmetic}{with_noise(theorem.noise)}"
    return f"{setting}, the network gives {gives}.{longer}"


def specification(theorem: Theorem) -> str:
    if theorem.rules is None or theorem.latches is None:
        return f"the {theorem.states}-state {kind(theorem)}"
    rules = counted(theorem.rules, "rule", "rules")
    return f"the circuit of {rules} and {counted(theorem.latches, 'latch', 'latches')}"


def counted(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def constant_bits(labels: tuple[str, ...]) -> list[str]:
    """A bit may stand for a rule of its own."""
    columns = list(zip(*labels, strict=False))
    return [
        f"{CONSTANT} in bit {i} of {len(columns)}: that is always {column[0]!r}."
        for i, column in enumerate(columns, 1)
        if len(set(column)) == 1 and column[0] != "?"
    ]


def cascade(states: int, identity: str | None, period: int) -> str:
    steps = repr(identity) if period == 1 else f"two steps of {identity!r}"
    return (
        f"The exact network's fixpoints under {steps} form {article(states)} "
        f"{states}-state cascade that maps onto the automaton."
    )


def refutation(theorem: Theorem) -> str:
    outputs = " and ".join("no output" if x is None else repr(x) for x in theorem.outputs)
    gives = f"In exact arithmetic{with_noise(theorem.noise_used)}, the network can give {outputs}"
    if theorem.expected is not None:
        return f"{gives} on a word that the {kind(theorem)} labels {theorem.expected!r}."
    if theorem.allowed is not None:
        labels = " or ".join(map(repr, theorem.allowed))
        allowed = f"only {labels}" if labels else "no label"
        return f"{gives} on a word where the {kind(theorem)} allows {allowed}."
    if theorem.same_letters:
        return f"{gives} on one and the same word, so it follows no automaton."
    # The runs may differ in their inputs and noise too, so the letter itself may not be at fault.
    words = f"two words that differ only in {theorem.identity!r}"
    return f"{gives} on {words}, so it follows no automaton in which that is an identity."


def with_noise(size: Fraction) -> str:
    return f" with noise up to {decimal(size)}" if size else ""


def article(number: int) -> str:
    """By how the number is spoken: eight…, eleven and eighteen begin with a vowel."""
    leading = f"{number:,}".split(",")[0]
    return "an" if leading.startswith("8") or leading in ("11", "18") else "a"
