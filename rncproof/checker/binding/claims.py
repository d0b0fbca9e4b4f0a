"""What valid evidence establishes, and which questions that answers: the table of section 7."""

from abc import ABC, abstractmethod
from dataclasses import replace

from ..errors import Rejected
from ..formats.automaton import Automaton
from ..formats.model import Model
from ..numerals import decimal, first_few
from ..signals.circuit import Circuit
from ..signals.comparison import compare_circuits, compare_whole, label_given
from ..theorem import Theorem
from .models import check_same_model
from .question import Question, Specification, Supplied


def require(condition: bool, message: str) -> None:
    if not condition:
        raise Rejected("binding", message)


class Claim(ABC):
    """A true statement about the certificate's own model, which may not be what the user asks."""

    def __init__(self, model: Model, theorem: Theorem) -> None:
        self.model, self.theorem = model, theorem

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
    def has_circuit(self) -> bool:
        return self.theorem.rules is not None

    def answer(self, question: Question, supplied: Supplied) -> Theorem:
        assumptions = self.theorem.assumptions
        if supplied.model is not None:
            check_same_model(self.model, supplied.model, self.theorem.float32)
            # That ignores assumptions, so a certificate must not be able to hide the user's.
            assumptions += tuple(supplied.model.assumptions)
        specification = supplied.specification
        if specification is not None:
            self.bind_letters(specification)
        self.bind_options(question)
        if specification is not None:
            self.bind_specification(specification, question)
        elif question.identities:
            self.bind_identities(question.identities)
        return replace(self.theorem, assumptions=tuple(dict.fromkeys(assumptions)))

    def bind_letters(self, specification: Specification) -> None:
        if isinstance(specification, Circuit):
            require(self.signals is not None, "the specification has signals, and the model none")
            odd = sorted(set(specification.signals).difference(self.signals or ()))
            require(not odd, f"the model lacks the specification's signals {odd}")
        else:
            ours, theirs = self.model.alphabet, dict.fromkeys(specification.letters)
            for letters, others in (ours, theirs), (theirs, ours):
                if any(letter not in others for letter in letters):
                    some = first_few(letter for letter in letters if letter not in others)
                    found = f"the specification and the model do not share the letters {some}"
                    raise Rejected("binding", found)

    @abstractmethod
    def bind_options(self, question: Question) -> None: ...

    @abstractmethod
    def bind_specification(self, specification: Specification, question: Question) -> None: ...

    @abstractmethod
    def bind_identities(self, identities: tuple[str, ...]) -> None:
        """Applies when the user names identity letters and no specification."""


class Proved(Claim):
    """The network follows the certificate's own specification."""

    def answer(self, question: Question, supplied: Supplied) -> Theorem:
        theorem, specification = super().answer(question, supplied), supplied.specification
        if not isinstance(specification, Automaton):
            return theorem
        return replace(theorem, labels=specification.named_labels(question.ignore_empty))

    def bind_options(self, question: Question) -> None:
        proved = self.theorem
        if proved.max_length is not None:
            covers = f"the proof covers only the words of length {proved.max_length} or less"
            asked = question.max_length
            require(asked is not None and asked <= proved.max_length, covers)
        if not question.ignore_empty:
            require(not proved.ignore_empty, "the proof leaves out the empty word")
        if question.noise is not None:
            found = f"the proof has noise {decimal(proved.noise)}, not {decimal(question.noise)}"
            require(proved.noise >= question.noise, found)
        if question.float32:
            require(proved.float32, "the proof does not cover float32")
        if question.require_cascade:
            require(proved.cascade_states is not None, "the proof has no cascade")


class ProvedByAutomaton(Proved):
    def __init__(self, model: Model, theorem: Theorem, automaton: Automaton) -> None:
        super().__init__(model, theorem)
        self.automaton = automaton

    def bind_specification(self, specification: Specification, question: Question) -> None:
        if isinstance(specification, Circuit):
            compare_whole(self.automaton, specification, self.signals or (), question.ignore_empty)
            return
        for q, s in self.automaton.product(specification, question.ignore_empty):
            label, wanted = self.automaton.output[q], specification.output[s]
            if wanted is not None and label != wanted:
                word = f"a word that the specification labels {wanted!r}"
                found = f"state {q} of the automaton, which gives {label!r}"
                raise Rejected("binding", f"{word} reaches {found}")

    def bind_identities(self, identities: tuple[str, ...]) -> None:
        require(None not in self.automaton.output, "the automaton has null outputs")
        for letter in identities:
            require(not self.automaton.moved_by(letter), f"{letter!r} does not fix every state")


class ProvedByCircuit(Proved):
    def __init__(self, model: Model, theorem: Theorem, circuit: Circuit) -> None:
        super().__init__(model, theorem)
        self.circuit = circuit

    def bind_specification(self, specification: Specification, question: Question) -> None:
        if isinstance(specification, Circuit):
            compare_circuits(self.circuit, specification, question.ignore_empty)
        else:
            compare_whole(self.circuit, specification, self.circuit.signals, question.ignore_empty)

    def bind_identities(self, identities: tuple[str, ...]) -> None:
        raise Rejected("binding", "a proof with a circuit says nothing about identity letters")


class Refuted(Claim):
    """The network can give the theorem's `outputs` on these words."""

    def __init__(self, model: Model, theorem: Theorem, words: list[list[str]]) -> None:
        super().__init__(model, theorem)
        self.words = words

    def bind_options(self, question: Question) -> None:
        if question.noise_asked is not None:
            used = self.theorem.noise_used
            require(used <= question.noise_asked, f"the refutation uses noise {decimal(used)}")
        if question.max_length is not None:
            longest = max(map(len, self.words))
            found = f"a word has length {longest}, which is above {question.max_length}"
            require(longest <= question.max_length, found)
        if question.ignore_empty:
            require([] not in self.words, "a word is empty")

    def bind_specification(self, specification: Specification, question: Question) -> None:
        labels = [label_given(specification, word) for word in self.words]
        refuted = None not in labels and self.contradicts(labels)
        require(refuted, f"the specification gives {labels}: no conflict")

    def bind_identities(self, identities: tuple[str, ...]) -> None:
        letters = " or ".join(map(repr, identities))
        require(self.theorem.identity in identities, f"no two words differ only in {letters}")

    @abstractmethod
    def contradicts(self, labels: list[str | None]) -> bool:
        """Whether the outputs contradict a specification that gives the words these labels."""


class RefutedByWord(Refuted):
    def contradicts(self, labels: list[str | None]) -> bool:
        (label,), (output,) = labels, self.theorem.outputs
        return label != output


class RefutedByPair(Refuted):
    def contradicts(self, labels: list[str | None]) -> bool:
        first, second = labels
        return first == second  # The two outputs differ.
