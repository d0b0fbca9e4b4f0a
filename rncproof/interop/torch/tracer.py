"""Tracing a module while it really runs. An operator on the word that has no rule is refused.

Each storage that depends on the word gets an array of nodes, one for each of its numbers. A view of
the storage is the same view of that array, so views and writes in place need no rules.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from rncproof.errors import InputError
from rncproof.interop.network import Array, unsupported
from rncproof.interop.torch.operators import Complex, compute, compute_complex, unequal
from rncproof.interop.tracing.graph import Graph, Traced, Value

Handler = Callable[[Any, Any, dict[str, Any]], Any]

# Operators that only move values, with the positions of the arguments that hold those values.
_MOVES = {
    **dict.fromkeys(("clone", "cat", "stack", "repeat", "flip", "roll"), (0,)),
    **dict.fromkeys(("index", "index_select", "gather", "_pack_padded_sequence"), (0,)),
    **dict.fromkeys(("masked_fill", "index_put", "constant_pad_nd"), (0, 2)),
    **dict.fromkeys(("select_scatter", "slice_scatter"), (0, 1)),
    "where": (1, 2),
}
# These share the storage of their argument, although they are not declared as views.
_RESHAPES = (
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"),
    *("t", "transpose", "squeeze", "unsqueeze", "detach"),
)
# These read only the shape of their first argument.
BLANKS = (
    *("zeros_like", "ones_like", "empty_like", "full_like", "fill", "zero"),
    *("new_zeros", "new_ones", "new_empty", "new_full", "new_empty_strided"),
)
# The position of the argument that each of these copies.
_COPIES = {"_to_copy": 0, "copy": 1, "fill": 1}
_INDICES = (torch.int32, torch.int64)
# These give whole numbers or truth values by rules of their own.
_DISCRETE = ("argmax", "eq", "ne", "gt", "ge", "lt", "le", "embedding", "scatter")
# A weight that comes out of one of these is not the exact value of its formula.
_IRRATIONAL = (
    *("exp", "expm1", "log", "softplus", "sigmoid", "tanh", "sin", "cos", "polar", "pow"),
    *("sqrt", "rsqrt", "linalg_vector_norm", "_weight_norm_interface", "_softmax"),
)
_MATRIX_PRODUCTS = ("mm", "bmm", "mv", "addmm", "addmv", "baddbmm", "convolution")

# The only calls on a traced tensor that may return something other than tensors.
_HARMLESS = {
    *("__get__", "__set__", "__setitem__", "__len__", "__iter__", "__hash__"),
    *("__repr__", "__format__", "size", "dim", "ndimension", "numel", "nelement", "stride"),
    *("storage_offset", "element_size", "type", "result_type", "get_device", "has_names"),
    *("is_contiguous", "is_floating_point", "is_complex", "is_inference", "is_same_size"),
    *("register_hook", "retain_grad", "_assert_tensor_metadata.default", "sym_size.int"),
}
# These hand each number to a Python function.
_CALLBACKS = ("apply_", "map_", "map2_")
# These read the tensors in a list as plain numbers.
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor", "new")


def as_array(tensor: Tensor) -> Array:
    """Exactly: float32 holds every narrower float."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_narrow else tensor).numpy()


def storages(values: Iterable[object]) -> Iterator[int]:
    """The address of each tensor among the arguments of a call, and in the lists in them."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from storages(value)
        elif isinstance(value, Tensor) and value.layout == torch.strided and value.numel() > 0:
            yield value.untyped_storage().data_ptr()


def operator_name(func: Any) -> str:
    """The same for the variant that works in place. Only PyTorch's own have a bare name."""
    name: str = func.overloadpacket.__name__.removesuffix("_")
    return name if func.namespace == "aten" else f"{func.namespace}::{name}"


class OnOperators(TorchDispatchMode):
    """Within it, `handler(operator, args, kwargs)` runs in place of each operator."""

    def __init__(self, handler: Handler) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handler = handler

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handler(func, args, kwargs or {})


class OnFunctions(TorchFunctionMode):
    """Likewise for each function of PyTorch that Python calls."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handler(func, args, kwargs or {})


class Tracer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._is_paused = False
        # The types in which the word's values were held or multiplied.
        self.types: set[object] = set()
        # The storages that any operator read, and the operators that computed weights.
        self.storages_read: set[int] = set()
        self.weight_operators: set[str] = set()
        # A tensor is kept with each array of nodes, so that its address is not used again.
        self._storages: dict[int, tuple[Tensor, Array]] = {}

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with OnFunctions(self._on_function), OnOperators(self._on_operator):
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What the tracer itself does with tensors is not traced."""
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    def follows(self, *values: object) -> bool:
        with self.paused():
            return not self._storages.keys().isdisjoint(storages(values))

    def read(self, tensor: Tensor) -> Any:
        """A `Value`, or a `Complex` of two."""
        with self.paused():
            if tensor.is_complex():
                return Complex(self.read(tensor.real), self.read(tensor.imag))
            if not self.follows(tensor):
                return as_array(tensor)
            value = Traced(self.graph, self._nodes(tensor).copy())
            self.graph.watch(value)
            return -value if tensor.is_neg() else value

    def write(self, tensor: Tensor, value: Value | Complex) -> None:
        with self.paused():
            if tensor.is_complex():
                self.write(tensor.real, value)
                self.write(tensor.imag, _imaginary(value))
            elif isinstance(value, Complex):
                self.write(tensor, value.real)
            elif tensor.numel() and (isinstance(value, Traced) or self.follows(tensor)):
                self._follow(tensor)
                stored = -value if tensor.is_neg() else value
                self._nodes(tensor)[...] = self.graph.lift(stored).nodes
                self.graph.watch(Traced(self.graph, self._nodes(tensor)))
                self.types.add(tensor.dtype)

    def _follow(self, tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._storages:
            size = storage.nbytes() // tensor.element_size()
            if size == tensor.numel() and tensor.is_contiguous():
                nodes = np.zeros(size, dtype=np.int64)
            else:
                nodes = self.graph.lift(as_array(tensor.new_empty(0).set_(storage))).nodes
            self._storages[storage.data_ptr()] = tensor.detach(), nodes

    def _nodes(self, tensor: Tensor) -> Array:
        owner, nodes = self._storages[tensor.untyped_storage().data_ptr()]
        strides = [stride * nodes.itemsize for stride in tensor.stride()]
        offset = int(tensor.storage_offset())
        last = offset + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
        if owner.dtype != tensor.dtype or last >= len(nodes):
            raise unsupported("resizing a tensor in place, or viewing its bits as another type,")
        return as_strided(nodes[offset:], tuple(tensor.shape), strides)

    def _on_function(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The calls that take a value out of its tensor, or that no operator shows whole."""
        name = getattr(func, "__name__", "")
        if self._is_paused or not self.follows(*args, *kwargs.values()):
            return func(*args, **kwargs)
        if name in ("one_hot", "one_hot.default"):
            return self._one_hot(func, *args, **kwargs)
        if name in _CALLBACKS or self.follows(_read_as_numbers(name, args, kwargs)):
            raise _escape(name)
        result = func(*args, **kwargs)
        if name not in _HARMLESS and not all(isinstance(x, Tensor) for x in tree_leaves(result)):
            raise _escape(name)
        return result

    def _one_hot(self, func: Callable[..., Tensor], input: Tensor, num_classes: int = -1) -> Tensor:
        if num_classes < 0:
            raise unsupported("one_hot without num_classes, whose width depends on the word,")
        with self.paused():
            result = func(input, num_classes)
        self.write(result, self.graph.lookup(np.eye(num_classes), self.read(input)))
        return result

    def _on_operator(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_paused:
            return func(*args, **kwargs)
        if torch.is_inference_mode_enabled():
            # In this mode PyTorch passes on operators that it otherwise breaks into parts.
            with OnOperators(self._on_operator):
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        with self.paused():
            self.storages_read.update(storages(args))
            return self._trace(func, args, kwargs)

    def _trace(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = operator_name(func)
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise unsupported(f"randomness in evaluation mode (the operator {name})")
        if (func.is_view and func.namespace == "aten") or name in _RESHAPES or "_assert" in name:
            return func(*args, **kwargs)
        is_followed = self.follows(*args, *kwargs.values())
        if is_followed and name == "_local_scalar_dense":
            raise _escape("item")
        values: list[Any] = []
        if is_followed or self.graph.may_read_start(name):
            values = tree_map(lambda x: self.read(x) if isinstance(x, Tensor) else x, list(args))
            if func._schema.is_mutable and isinstance(values[0], np.ndarray):
                values[0] = values[0].copy()
            if not any(name in group for group in (BLANKS, _MOVES, _COPIES)):
                values = self.graph.with_start(name, values)
        result = func(*args, **kwargs)
        if is_followed or _any_traced(values):
            self._write_results(name, result, self._value(func, args, values, kwargs, result))
            if "batch_norm" in name:
                self.weight_operators.add("batch_norm")
        elif name in _IRRATIONAL and any(isinstance(x, Tensor) and x.any() for x in args):
            self.weight_operators.add(name.strip("_"))
        return result

    def _write_results(self, name: str, result: Any, value: Any) -> None:
        results = result if isinstance(result, tuple) else [result]
        values = value if isinstance(value, tuple) else [value]
        if name == "_pack_padded_sequence":
            results = results[:1]
        for tensor, own in zip(results, [*values, None, None], strict=False):
            # A result that no rule gives, such as a normalisation's mean, must not be read.
            self.write(tensor, self.graph.unreadable() if own is None else own)
        if name in _MATRIX_PRODUCTS and result.dtype == torch.float32:
            self.types.update(_matrix_product_types())

    def _value(
        self, func: Any, args: Sequence[Any], values: list[Any], kwargs: Any, result: Any
    ) -> Any:
        name, first = operator_name(func), tree_leaves(result)[0]
        if name in BLANKS and not _any_traced(values[1:]):
            parts = (first.real, first.imag) if first.is_complex() else ()
            return Complex(*map(as_array, parts)) if parts else as_array(first)
        if name in _COPIES:
            return self._converted(values[_COPIES[name]], first.dtype)
        mask = {"where": 0, "masked_fill": 1}.get(name)
        if name in _MOVES and (mask is None or not isinstance(values[mask], Traced)):
            return self._moved(func, args, values, kwargs, first.is_complex())
        if first.is_complex() or isinstance(values[0], Complex):
            return compute_complex(self.graph, name, values, **kwargs)
        if name == "gelu":
            kwargs = {**kwargs, "real": np.float64 if first.dtype == torch.float64 else np.float32}
        value = compute(self.graph, name, values, kwargs)
        if name not in _DISCRETE and not first.is_floating_point():
            reads_reals = any(isinstance(x, Tensor) and x.is_floating_point() for x in args)
            if reads_reals or first.dtype not in _INDICES:
                raise unsupported(f"computing with the word in {first.dtype}")
        return value

    def _moved(
        self, func: Any, args: Sequence[Any], values: list[Any], kwargs: Any, is_complex: bool
    ) -> Traced | Complex:
        name, graph = operator_name(func), self.graph
        data = _MOVES[name]
        if name in ("index", "index_select") and _any_traced(values[1:]) and not is_complex:
            *passed, tokens = values[1] if name == "index" else [values[2]]
            if all(index is None for index in passed):
                return graph.lookup(values[0], tokens, len(passed) if name == "index" else args[1])
        if _any_traced([x for i, x in enumerate(values) if i not in data]):
            raise unsupported(f"the operator {name} with a choice that depends on the word")
        if name == "index_put" and any(args[3:]):
            raise unsupported("the operator index_put with accumulate")
        if name == "constant_pad_nd":
            # It may cut off the whole word as it pads, and leave no letter to watch.
            pads, args, values = args[1], [*args, 0][:3], [*values, 0][:3]
            for axis, before in enumerate(pads[::2] if not is_complex else (), 1):
                graph.note_delay(values[0], -axis, before)

        def moved(part: Callable[[Any], Any]) -> Traced:
            def nodes(x: Any) -> Any:
                lifted = graph.lift(part(x)).nodes
                return lifted.item() if isinstance(x, int | float) else torch.from_numpy(lifted)

            given = [tree_map(nodes, values[i]) if i in data else x for i, x in enumerate(args)]
            settings = {key: value for key, value in kwargs.items() if key != "out"}
            return Traced(graph, tree_leaves(func.overloadpacket(*given, **settings))[0].numpy())

        real = moved(lambda x: x.real if isinstance(x, Complex) else x)
        return Complex(real, moved(_imaginary)) if is_complex else real

    def _converted(self, value: Any, dtype: torch.dtype) -> Any:
        if isinstance(value, Complex):
            return Complex(*(self._converted(x, dtype.to_real()) for x in (value.real, value.imag)))
        if not isinstance(value, Traced):
            return as_array(torch.tensor(value).to(dtype.to_real()))
        if dtype == torch.bool and self.graph.kinds(value) == {"token"}:
            return unequal(value, 0)
        if dtype.is_floating_point or dtype.is_complex:
            # A narrow float cannot hold every index.
            fits = dtype.itemsize >= 4 or "token" not in self.graph.kinds(value)
        else:
            fits = dtype in _INDICES and self.graph.is_whole(value)
        if not fits:
            raise unsupported(f"converting a value that depends on the word to {dtype}")
        return value


def _read_as_numbers(name: str, args: Any, kwargs: Any) -> list[Any]:
    if name in _CONSTRUCTORS:
        given = [*args, *kwargs.values()]
    elif name in ("__getitem__", "__setitem__"):
        given = [*args[1]] if isinstance(args[1], tuple) else [args[1]]
    else:
        return []
    return [items for items in given if isinstance(items, list | tuple)]


def _escape(name: str) -> InputError:
    return unsupported(f"taking a value that depends on the word out of its tensor ({name})")


def _matrix_product_types() -> set[str]:
    """The narrower types to which PyTorch has been allowed to round a product in float32."""
    backends = torch.backends
    settings = (
        backends.cuda.matmul,
        *(getattr(backends.mkldnn, x) for x in ("matmul", "conv", "rnn")),
    )
    names = {"bf16": "bfloat16", "tf32": "tfloat32"}
    return {names[x.fp32_precision] for x in settings if x.fp32_precision in names}


def _imaginary(x: Any) -> Any:
    return x.imag if isinstance(x, Complex) else np.zeros(getattr(x, "shape", ()))


def _any_traced(values: Sequence[Any]) -> bool:
    parts = (x.real if isinstance(x, Complex) else x for x in tree_leaves(values))
    return any(isinstance(part, Traced) for part in parts)
