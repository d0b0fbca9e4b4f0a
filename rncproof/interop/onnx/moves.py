"""The operators that only move values, as the ONNX specification defines them.

They run on numbers and on the nodes of a trace alike. `onnx.reference` is not used for them, as it
departs from the specification: on negative axes before opset 13, for one.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rncproof.exact import quoted
from rncproof.interop.network import Array, unsupported


def _reshape(data: Array, shape: Array, allowzero: int = 0) -> Array:
    sizes = [size if size or allowzero else data.shape[i] for i, size in enumerate(shape.tolist())]
    return data.reshape(sizes)


def flatten(data: Array, axis: int = 1) -> Array:
    return data.reshape(math.prod(data.shape[:axis]), math.prod(data.shape[axis:]))


def _squeeze(data: Array, axes: Array | None = None) -> Array:
    return data.squeeze(None if axes is None or not axes.size else tuple(axes.ravel().tolist()))


def _slice(
    data: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    cuts = [slice(None)] * data.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        step = 1 if steps is None else int(steps[i])
        # Backwards from before the first entry, Python takes nothing and ONNX that entry.
        cuts[axis] = slice(max(int(starts[i]), -data.shape[axis]), int(ends[i]), step)
    return data[tuple(cuts)]


def _split(data: Array, split: Array | None = None, *, axis: int = 0, num_outputs: int) -> Any:
    size = data.shape[axis]
    if split is None:
        return tuple(np.split(data, np.arange(1, num_outputs) * -(-size // num_outputs), axis))
    if split.sum() != size or split.min() < 0:
        raise ValueError(f"cannot split {size} entries into {split.tolist()}")
    return tuple(np.split(data, np.cumsum(split)[:-1], axis))


def _expand(data: Array, shape: Array) -> Array:
    return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(shape.tolist())))


def _pad(
    data: Array, pads: Array, value: Array, axes: Array | None = None, mode: str = "constant"
) -> Array:
    if mode != "constant":
        raise unsupported(f"padding in the mode {quoted(mode)}")
    widths = np.zeros((data.ndim, 2), np.int64)
    widths[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    padded = np.pad(data, np.maximum(widths, 0), constant_values=value.item())
    return padded[tuple(slice(-min(first, 0), min(last, 0) or None) for first, last in widths)]


def _elements(indices: Array, axis: int) -> tuple[Array, ...]:
    positions: list[Array] = list(np.indices(indices.shape))
    positions[axis] = indices
    return tuple(positions)


def _scatter(data: Array, places: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    if reduction != "none":
        raise unsupported(f"scattering with the reduction {quoted(reduction)}")
    result, written = data.copy(), np.zeros(data.shape, bool)
    result[places], written[places] = updates, True
    if written.sum() < updates.size:
        raise unsupported("scattering twice to one place, which has no defined result,")
    return result


def _scatter_elements(
    data: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none"
) -> Array:
    return _scatter(data, _elements(indices, axis), updates, reduction)


def _scatter_nd(data: Array, indices: Array, updates: Array, reduction: str = "none") -> Array:
    return _scatter(data, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)


def _gather_nd(data: Array, indices: Array, batch_dims: int = 0) -> Array:
    batch = np.indices(indices.shape[:-1])[:batch_dims]
    return np.asarray(data[(*batch, *np.moveaxis(indices, -1, 0))])


# Each takes the node's inputs in order and its attributes by name. Several results are a tuple.
MOVES: dict[str, Callable[..., Any]] = {
    "Reshape": _reshape,
    "Flatten": flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda data, axes: np.expand_dims(data, tuple(axes.ravel().tolist())),
    "Transpose": lambda data, perm=None: data.transpose(perm),
    "Slice": _slice,
    "Split": _split,
    "Expand": _expand,
    "Tile": np.tile,
    "Pad": _pad,
    "Gather": lambda data, indices, axis=0: np.take(data, indices, axis),
    "GatherElements": lambda data, indices, axis=0: data[_elements(indices, axis)],
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Where": np.where,
}


def moved_inputs(kind: str) -> slice:
    """The inputs that hold the values. The others say where those go."""
    if kind in ("ScatterElements", "ScatterND", "Pad"):
        return slice(0, 3, 2)
    return {"Concat": slice(None), "Where": slice(1, 3)}.get(kind, slice(0, 1))
