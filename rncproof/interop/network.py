"""A network as a framework has it: with indices where a model has letters and labels."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from numpy.typing import NDArray

from rncproof.errors import InputError
from rncproof.interop.options import ImportOptions
from rncproof.network.model import MAX_WEIGHTS, AnyLayer, Interval
from rncproof.network.program import Program, compile_layers

Array = NDArray[Any]
Weight = float | Fraction
# A last operation that is no unit, and keeps the largest output the largest.
Final = Literal["softmax", "log_softmax", "argmax"]

_ROUNDOFF = {
    "float4": 2.0**-2,
    "float8": 2.0**-3,
    "bfloat16": 2.0**-8,
    "float16": 2.0**-11,
    "tfloat32": 2.0**-10,
    # Our own erf is no finer than this.
    "float64": 2.0**-40,
}
FLOAT32_ROUNDOFF = 2.0**-24


@dataclass(frozen=True)
class Runtime:
    """The source's own forward pass."""

    name: str
    # From words of indices or vectors, on the axes (word, time), to the last output of each.
    forward: Callable[[Array], Array]
    # The only length that the source takes, if it is fixed.
    length: int | None = None
    # Takes back, at its end, whatever the runs within it have changed in a live source.
    restoring: Callable[[], AbstractContextManager[None]] = nullcontext


@dataclass(frozen=True)
class ImportedNetwork:
    inputs: tuple[str, ...]
    state: Mapping[str, Fraction]
    step: tuple[AnyLayer, ...]
    readout: tuple[AnyLayer, ...]
    outputs: tuple[str, ...]
    final: Final | None = None
    # One row of inputs for each index, if the source reads indices and not vectors.
    embedding: Array | None = None
    # Keras passes over this index, or over a vector whose entries all lie in this range.
    masked_index: int | None = None
    masked_range: Interval | None = None
    roundoff: float = FLOAT32_ROUNDOFF
    runtime: Runtime | None = None
    # A step's parallel form, once for each way in which it may take a batch.
    parallel_forms: tuple[Runtime, ...] = ()
    # The source's other outputs, each with the options that import it instead.
    other_outputs: Mapping[str, ImportOptions] = field(default_factory=dict)
    # Whether the source has been seen to give the readout of the start state on no letters.
    empty_word: bool = False
    assumptions: tuple[str, ...] = ()

    def programs(self) -> tuple[Program, Program]:
        """The step, and the readout."""
        state = tuple(self.state)
        step = compile_layers(state, self.inputs, self.step, [name + "'" for name in state])
        return step, compile_layers(state, (), self.readout, self.outputs)


def roundoff(types: Iterable[object]) -> float:
    """The relative rounding error of the coarsest of these floating-point types."""
    names = {str(kind).removeprefix("torch.").removeprefix("mixed_") for kind in types}
    stems = (name.partition("_")[0] for name in names if "float" in name)
    return max((_ROUNDOFF.get(stem, FLOAT32_ROUNDOFF) for stem in stems), default=FLOAT32_ROUNDOFF)


def narrow_type(error: float) -> str | None:
    """The type with this rounding error, if it is less precise than float32."""
    if error <= FLOAT32_ROUNDOFF:
        return None
    return min(_ROUNDOFF, key=lambda name: abs(math.log(_ROUNDOFF[name] / error)))


def finite(number: Weight) -> Weight:
    if not math.isfinite(number):
        raise InputError(f"has a weight that is {number}, and not a finite number")
    return number


def exact(number: Weight) -> Fraction:
    return Fraction(finite(number))


def require_few_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise InputError(f"has {count:,} weights or more, and the limit is {MAX_WEIGHTS:,}")


def input_names(count: int) -> tuple[str, ...]:
    return tuple(f"u{i + 1}" for i in range(count))


def unsupported(what: str) -> InputError:
    return InputError(f"{what} is not supported")


def backward(kind: str, place: str) -> InputError:
    return InputError(f"{place} is {kind}, and only layers that read forward are supported")
