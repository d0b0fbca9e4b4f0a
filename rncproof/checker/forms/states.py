"""State forms and their images. `Plain` is the arithmetic that `batched/` must agree with."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from ..boxes import Box, box_of, sides
from .form import Form, form_of, renewed
from .program import Layer, Program
from .units import unit_form

State = TypeVar("State")  # A state form.


class Arithmetic(ABC, Generic[State]):
    """The states in one call have the same number of symbols."""

    @abstractmethod
    def capacity(self, symbols: int) -> int:
        """How many images are best computed in one call."""

    @abstractmethod
    def enter(self, box: Box) -> State:
        """A box as a state form without symbols."""

    @abstractmethod
    def intervals(self, state: State) -> Box: ...

    @abstractmethod
    def images(self, states: Sequence[State], inputs: Sequence[Box], renew: bool) -> list[State]:
        """Of the first state under each input box, then of the second, and so on."""

    @abstractmethod
    def read(self, states: Sequence[State], readout: Layer) -> list[Box]:
        """For each state, the intervals of the layer's results."""

    def read_roughly(self, states: Sequence[State], readout: Layer) -> list[Box] | None:
        """Boxes that contain those of `read`, if they come cheaply and it would stay in range."""
        return None


class Plain(Arithmetic[list[Form]]):
    def __init__(self, program: Program) -> None:
        self.program = program

    def capacity(self, symbols: int) -> int:
        return 1

    def enter(self, box: Box) -> list[Form]:
        return [form_of(low, high, 0).in_range("a state") for low, high in sides(box)]

    def intervals(self, state: list[Form]) -> Box:
        return box_of((form.low, form.high) for form in state)

    def images(
        self, states: Sequence[list[Form]], inputs: Sequence[Box], renew: bool
    ) -> list[list[Form]]:
        sources = map(renewed, states) if renew else states
        return [self.image(state, box) for state in sources for box in inputs]

    def image(self, state: list[Form], inputs: Box) -> list[Form]:
        forms = results(self.program.step, inputs, state)
        return [form.widened(self.program.noise).in_range("a state") for form in forms]

    def read(self, states: Sequence[list[Form]], readout: Layer) -> list[Box]:
        return [self.intervals(results(readout, (), state)) for state in states]


def results(layer: Layer, inputs: Box, state: list[Form]) -> list[Form]:
    m = len(state[0].generators)
    forms = [form_of(low, high, m).in_range("an input") for low, high in sides(inputs)] + state
    for unit in layer.units:
        forms.append(unit_form(unit, forms, m))
    return [forms[slot] for slot in layer.results]
