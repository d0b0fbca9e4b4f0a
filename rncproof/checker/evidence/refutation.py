"""The kinds of refutation, and the rule `witness`."""

from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, reduce
from operator import add

from ..arithmetic.network import Network
from ..binding.claims import RefutedByPair, RefutedByWord
from ..boxes import Box, axis_outside, side
from ..errors import Rejected
from ..formats.automaton import Automaton
from ..formats.header import Header
from ..formats.node import Node
from ..means import Means
from ..numerals import decimal, interval
from ..signals.cone import run
from ..signals.ties import read_own_circuit
from ..theorem import Theorem
from .base import Evidence
from .words import Step, Word


class WrongLabel(Evidence):
    """One word, on which the network does not give the automaton's label."""

    parts = "automaton", "words"

    def __init__(self, certificate: Node, header: Header) -> None:
        self.automaton = Automaton(certificate.get("automaton"), header.model.alphabet)
        self.runs = Runs(certificate.get("words"), header)

    def check(self, means: Means) -> RefutedByWord:
        (output,) = outputs = self.runs.check()
        (word,) = words = self.runs.letters()
        expected = self.automaton.label(word)
        check_conflict(output, expected, "automaton")
        theorem = self.runs.theorem(outputs, states=len(self.automaton.output), expected=expected)
        return RefutedByWord(self.runs.header.model, theorem, words)


class WrongLabelForCircuit(Evidence):
    """One word, on which the network does not give the circuit's label."""

    parts = "circuit", "words"

    def __init__(self, certificate: Node, header: Header) -> None:
        self.circuit = read_own_circuit(certificate, header)
        self.runs = Runs(certificate.get("words"), header)

    def check(self, means: Means) -> RefutedByWord:
        (output,) = outputs = self.runs.check()
        (word,) = words = self.runs.letters()
        expected = run(self.circuit, word)
        check_conflict(output, expected, "circuit")
        theorem = self.runs.theorem(outputs, expected=expected)
        theorem = replace(theorem, latches=len(self.circuit.new), rules=len(self.circuit.outputs))
        return RefutedByWord(self.runs.header.model, theorem, words)


def check_conflict(output: str | None, expected: str | None, specification: str) -> None:
    if expected is None:
        raise Rejected("witness", f"on word 0 the {specification} allows any output")
    if expected == output:
        both = f"the {specification} and the network both give {output!r}"
        raise Rejected("witness", f"on word 0 {both}")


class NoIdentity(Evidence):
    """Two words that differ only in `identity`, on which the network's outputs differ."""

    parts = "identity", "words"

    def __init__(self, certificate: Node, header: Header) -> None:
        self.identity = certificate.get("identity").among(header.model.alphabet, "a letter")
        self.runs = Runs(certificate.get("words"), header)

    def check(self, means: Means) -> RefutedByPair:
        outputs, words = self.runs.check(), self.runs.letters()
        first, second = ([letter for letter in word if letter != self.identity] for word in words)
        if first != second:
            raise Rejected("witness", f"the words differ in more than {self.identity!r}")
        if outputs[0] == outputs[1]:
            raise Rejected("witness", f"the network gives {outputs[0]!r} on both words")
        theorem = self.runs.theorem(outputs, identity=self.identity)
        theorem = replace(theorem, same_letters=words[0] == words[1])
        return RefutedByPair(self.runs.header.model, theorem, words)


class Runs:
    """The runs that a refutation states. They are exact, whatever `float32` says."""

    def __init__(self, node: Node, header: Header) -> None:
        self.header = header
        self.words = [Word(item, header) for item in node.items()]
        self.items = [step for word in self.words for step in word.items]
        self.scale = header.scale_with(x for step in self.items for x in step.numbers)

    def letters(self) -> list[list[str]]:
        return [word.letters() for word in self.words]

    def check(self) -> tuple[str | None, ...]:
        """The runs are allowed, and their enclosures decide these outputs."""
        for i, step in enumerate(self.items):
            self.check_allowed(step, f"letter item {i} ({step.letter!r})")
        network = Network(self.header, self.scale)
        inputs = {step: network.box(step.input) for step in self.items}
        noise = {step: network.box(step.noise) for step in self.items}

        @lru_cache(256)  # A long power soon repeats its boxes.
        def advance(box: Box, step: Step) -> Box:
            return tuple(map(add, network.image(box, inputs[step]), noise[step]))

        outputs = []
        for i, word in enumerate(self.words):
            if self.header.ignore_empty and not word.steps:
                raise Rejected("witness", f"word {i} is empty, and the empty word is ignored")
            last = reduce(advance, word.steps, network.start())
            output, _ = network.decide(last, "witness", f"word {i}")
            outputs.append(output)
        return tuple(outputs)

    def check_allowed(self, step: Step, place: str) -> None:
        box = self.header.model.alphabet[step.letter]
        axis = axis_outside(step.input, box)
        if axis is not None:
            found = f"input {decimal(step.input[2 * axis])} leaves {interval(*side(box, axis))}"
            raise Rejected("witness", f"{place}: {found}")
        if step.noise_size() > self.header.noise:
            found = f"noise {decimal(step.noise_size())} > {decimal(self.header.noise)}"
            raise Rejected("witness", f"{place}: {found}")

    def theorem(
        self,
        outputs: tuple[str | None, ...],
        *,
        states: int | None = None,
        expected: str | None = None,
        identity: str | None = None,
    ) -> Theorem:
        return Theorem(
            verdict="refuted",
            states=states,
            boxes=None,
            cascade_states=None,
            margin=None,
            noise=self.header.noise,
            float32=self.header.float32,
            ignore_empty=self.header.ignore_empty,
            identity=identity,
            assumptions=tuple(self.header.model.assumptions),
            outputs=outputs,
            expected=expected,
            noise_used=max(map(Step.noise_size, self.items), default=Fraction(0)),
        )
