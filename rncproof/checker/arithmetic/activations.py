"""The activations. Each is non-decreasing, so it is enough to apply it to an interval's ends."""

from abc import ABC, abstractmethod

from ..boxes import Interval
from .tanh import sigmoid, tanh


class Activation(ABC):
    """Takes an interval over `sum_scale` to one over `scale`."""

    scale: int

    @abstractmethod
    def __init__(self, sum_scale: int, precision: int) -> None: ...

    @abstractmethod
    def enclose(self, low: int, high: int) -> Interval: ...


class Exact(Activation):
    """One that needs no rounding."""

    def __init__(self, sum_scale: int, precision: int) -> None:
        self.scale = sum_scale


class Linear(Exact):
    def enclose(self, low: int, high: int) -> Interval:
        return low, high


class Relu(Exact):
    def enclose(self, low: int, high: int) -> Interval:
        return (low if low > 0 else 0), (high if high > 0 else 0)  # Much quicker than `max`.


class Curve(Activation):
    """One that is rounded outward to multiples of 2⁻ᵖ."""

    def __init__(self, sum_scale: int, precision: int) -> None:
        self.sum_scale, self.precision = sum_scale, precision
        self.scale = 1 << precision


class Tanh(Curve):
    def enclose(self, low: int, high: int) -> Interval:
        d, p = self.sum_scale, self.precision
        return tanh(low, d, p)[0], tanh(high, d, p)[1]


class Sigmoid(Curve):
    def enclose(self, low: int, high: int) -> Interval:
        d, p = self.sum_scale, self.precision
        return sigmoid(low, d, p)[0], sigmoid(high, d, p)[1]


ACTIVATIONS: dict[str, type[Activation]] = {
    "linear": Linear,
    "relu": Relu,
    "tanh": Tanh,
    "sigmoid": Sigmoid,
}
