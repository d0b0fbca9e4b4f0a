"""The tensors of `rncproof.torch.Cascade` in a state dict, read without PyTorch."""

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.layers import Relus, StackedLayer
from rncproof.interop.network import Array

MARK = "state_weight"


def cascade_owners(tensors: dict[str, Array]) -> list[str]:
    names = (name.rpartition(".") for name in sorted(tensors) if tensors[name].ndim == 3)
    return [owner for owner, _, last in names if last == MARK]


def take_cascade(left: dict[str, Array], owner: str) -> StackedLayer:
    """Removes the layer's tensors from `left`."""
    name, prefix = owner or "cascade", owner + "." if owner else ""
    n, relus = left[prefix + MARK].shape[:2]

    def take(key: str, *shape: int | None) -> Array:
        tensor = left.pop(prefix + key, None)
        if tensor is None or not _fits(tensor, shape):
            raise InputError(f"the Cascade {quoted(name)} lacks {key}, or has it in another shape")
        return tensor

    weight, biases = take("input_weight", n, None), (take("bias", n),)
    own = np.diag(abs(take("recurrent", n)))
    earlier = np.where(np.tri(n, k=-1, dtype=bool)[:, None], take(MARK, n, relus, n), 0)
    if relus == 1 and not any(key.startswith(prefix + "relu_") for key in left):
        return StackedLayer(name, weight, biases, "tanh", own + earlier[:, 0])
    hidden = Relus(
        take("relu_input_weight", n, relus, weight.shape[1]),
        earlier,
        take("relu_bias", n, relus),
        take("relu_output_weight", n, relus),
    )
    return StackedLayer(name, weight, biases, "tanh", own, hidden)


def _fits(tensor: Array, shape: tuple[int | None, ...]) -> bool:
    sizes = zip(shape, tensor.shape, strict=False)
    return tensor.ndim == len(shape) and all(wanted in (None, size) for wanted, size in sizes)
