"""What the user asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..errors import Rejected, Unreadable
from ..formats.automaton import Automaton
from ..formats.document import FORMATS, load
from ..formats.model import Model
from ..signals.circuit import Circuit

Specification = Automaton | Circuit


@dataclass(frozen=True)
class Question:
    """What the user asks. `model` and `specification` (an automaton or a circuit) are JSON text.

    What is None is not compared, except that with a model or a specification no `noise` means 0,
    and no `max_length` means words of every length.
    """

    model: str | bytes | None = None
    specification: str | bytes | None = None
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


class Supplied:
    """The model and the specification of a question, read."""

    def __init__(self, question: Question) -> None:
        self.model: Model | None = None
        self.specification: Specification | None = None
        try:
            if question.model is not None:
                self.model = Model(load(question.model, "model"))
            if question.specification is not None:
                self.specification = read_specification(question.specification)
        except Rejected as error:  # The user's own files are at fault, not the certificate.
            raise Unreadable("unreadable", error.message) from None


def read_specification(text: str | bytes) -> Specification:
    node = load(text, "specification")
    return Circuit(node) if node.get("format").value in FORMATS["circuit"] else Automaton(node)
