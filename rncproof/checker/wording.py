"""A theorem in English. No rule uses this module, and no verdict depends on it."""

from fractions import Fraction

from .numerals import decimal
from .theorem import Theorem


def sentences(theorem: Theorem) -> list[str]:
    if theorem.verdict == "refuted":
        return [refutation(theorem)]
    if theorem.labelled == "none":
        return ["The automaton has only null outputs, so nothing is claimed about any output."]
    said = [proof(theorem)]
    if theorem.only_label is not None:
        said.append(constant(theorem.only_label))
    elif theorem.bitwise:
        said += constant_bits(theorem.labels)
    if theorem.cascade_states is not None:
        said.append(cascade(theorem.cascade_states, theorem.identity))
    return said


def proof(theorem: Theorem) -> str:
    words = "non-empty word" if theorem.ignore_empty else "word"
    longer = ""
    if theorem.max_length is not None:
        words += f" of at most {counted(theorem.max_length, 'letter', 'letters')}"
        longer = " Nothing is claimed about longer words."
    arithmetic = "exact and float32 arithmetic" if theorem.float32 else "exact arithmetic"
    exception = ", except where that is null" if theorem.labelled == "some" else ""
    return (
        f"On every {words}, in {arithmetic}{with_noise(theorem.noise)}, "
        f"the network gives the label of {specification(theorem)}{exception}.{longer}"
    )


def specification(theorem: Theorem) -> str:
    if theorem.rules is None or theorem.latches is None:
        return f"the {theorem.states}-state automaton"
    rules = counted(theorem.rules, "rule", "rules")
    return f"the circuit of {rules} and {counted(theorem.latches, 'latch', 'latches')}"


def counted(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def constant(label: str) -> str:
    return f"The specification is constant over these letters: its only label is {label!r}."


def constant_bits(labels: tuple[str, ...]) -> list[str]:
    """A bit may stand for a rule of its own."""
    columns = list(zip(*labels, strict=False))
    return [
        f"The specification is constant over these letters in bit {i} of {len(columns)}: "
        f"that is always {column[0]!r}."
        for i, column in enumerate(columns, 1)
        if len(set(column)) == 1
    ]


def cascade(states: int, identity: str | None) -> str:
    return (
        f"The exact network's fixpoints under {identity!r} form {article(states)} "
        f"{states}-state cascade that maps onto the automaton."
    )


def refutation(theorem: Theorem) -> str:
    outputs = " and ".join("no output" if x is None else repr(x) for x in theorem.outputs)
    gives = f"In exact arithmetic{with_noise(theorem.noise_used)}, the network can give {outputs}"
    if theorem.expected is not None:
        kind = "automaton" if theorem.rules is None else "circuit"
        return f"{gives} on a word that the {kind} labels {theorem.expected!r}."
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
