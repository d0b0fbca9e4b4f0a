"""The start state of a state dict: zero, given, or learned and saved among its tensors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.layers import Layer
from rncproof.interop.network import Array, exact
from rncproof.interop.options import Numbers, numbers
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Vector

_FIRST = "(?:init|initial|start)"
_HIDDEN, _CELL = (
    re.compile(rf"(?:.*\.)?(?:{stem}_?0|{stem}_init|{_FIRST}_?{stem}(?:_state)?)")
    for stem in ("(?:h|hidden)", "(?:c|cell)")
)
# These do not say which part of an LSTM's state they are, and a scalar may well count epochs.
_VAGUE = re.compile(rf"(?:.*\.)?{_FIRST}(?:_?state)?")


def is_start(name: str, shape: Sequence[int]) -> bool:
    """Whether a tensor has one of the usual names of a learned start state."""
    named = _HIDDEN.fullmatch(name) or _CELL.fullmatch(name)
    return bool(named or (shape and _VAGUE.fullmatch(name)))


@dataclass(frozen=True)
class StartTensors:
    """The tensors that hold the start state, in order, and whether the user named them."""

    arrays: Mapping[str, Array]
    named: bool


def take_start(left: dict[str, Array], wanted: Numbers | None) -> StartTensors:
    """Removes the tensors from `left`."""
    if wanted is None:
        found = [name for name in left if is_start(name, left[name].shape)]
        cells = [name for name in found if _CELL.fullmatch(name)]
        others = [name for name in found if name not in cells]
        found = others + cells if len(others) <= 1 and len(cells) <= 1 else []
    elif isinstance(wanted, str) and not re.match(r"\s*[-+.0-9]", wanted):
        found = wanted.split()
    else:
        found = []
    for name in found:
        if name not in left:
            raise InputError(
                f"--start: there is no tensor {quoted(name)}{did_you_mean(name, left)}"
            )
    arrays = {name: left[name] for name in found}
    if len(arrays) < len(found):
        raise InputError("--start: names a tensor twice")
    for name in found:
        del left[name]
    return StartTensors(arrays, named=wanted is not None)


def start_state(
    tensors: StartTensors, wanted: Numbers | None, layers: Sequence[Layer]
) -> tuple[Vector | None, str]:
    """The values in the order that `stack` takes, and a sentence that says where they come from."""
    if not tensors.arrays:
        if wanted is None:
            return None, "The start state is zero."
        return numbers(wanted, "start"), "The start state is as given."
    stems = [stem for layer in layers for stem, n in layer.state_sizes.items() for _ in range(n)]
    is_cell = np.array(stems) == "c"
    listed = ", ".join(map(quoted, tensors.arrays))
    parts = _by_part(tensors, is_cell)
    if parts is None:
        values = np.concatenate([array.ravel() for array in tensors.arrays.values()])
        return tuple(map(exact, values.tolist())), f"The start state is the tensor {listed}."
    values, phrases = np.zeros(len(stems)), []
    for part, places in (("h", ~is_cell), ("c", is_cell)):
        name = parts.get(part)
        phrases.append(f"{'zero' if name is None else f'the tensor {quoted(name)}'} for {part}")
        if name is not None:
            array = tensors.arrays[name].ravel()
            if array.size not in (1, places.sum()):
                raise InputError(
                    f"the start state {quoted(name)} has {array.size} values, "
                    f"for {places.sum()} neurons"
                )
            values[places] = array
    return tuple(map(exact, values.tolist())), f"The start state is {', and '.join(phrases)}."


def _by_part(tensors: StartTensors, is_cell: Array) -> dict[str, str] | None:
    """The tensors for the h and the c of all LSTM layers. None if they simply follow each other."""
    names, sizes = [*tensors.arrays], [array.size for array in tensors.arrays.values()]
    parts = {"c" if _CELL.fullmatch(name) else "h": name for name in names}
    told = len(parts) == len(names) and all(
        _HIDDEN.fullmatch(name) or _CELL.fullmatch(name) for name in names
    )
    if is_cell.any() and told:
        return parts
    if tensors.named:
        is_pair = is_cell.any() and sizes == [(~is_cell).sum(), is_cell.sum()]
        return dict(zip("hc", names, strict=True)) if is_pair else None
    if is_cell.any() or "c" in parts or (not told and sizes != [len(is_cell)]):
        raise InputError(
            f"has {', '.join(map(quoted, names))}, which may or may not be the start state; "
            "say so with --start (an LSTM's h, then its c), or pass over it with --ignore-tensors"
        )
    return None
