"""What the user asks."""

from dataclasses import dataclass
from fractions import Fraction

from ..errors import Rejected, Unreadable
from ..formats.automaton import Automaton
from ..formats.document import load
from ..formats.model import Model


@dataclass(frozen=True)
class Question:
    """What the user asks. `model` and `specification` are JSON text; None is not compared."""

    model: str | bytes | None = None
    specification: str | bytes | None = None
    identity: str | None = None
    noise: Fraction | None = None
    float32: bool = False
    ignore_empty: bool = False
    require_cascade: bool = False


class Supplied:
    """The model and the specification of a question, read."""

    def __init__(self, question: Question) -> None:
        self.model: Model | None = None
        self.specification: Automaton | None = None
        try:
            if question.model is not None:
                self.model = Model(load(question.model, "model"))
            if question.specification is not None:
                self.specification = Automaton(load(question.specification, "specification"))
        except Rejected as error:  # The user's own files are at fault, not the certificate.
            raise Unreadable("unreadable", error.message) from None
