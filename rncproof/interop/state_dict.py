"""Reading bare weights as one chain of layers, once the user or a probe has said that they are.

The order of the keys is no evidence of that of the layers: it is that of `__init__`, or
alphabetical.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from typing import Any, Literal, cast

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop import decompositions as ops
from rncproof.interop.checkpoints import (
    CELL_START,
    HIDDEN_START,
    Checkpoint,
    array_of,
    is_of_training,
    is_start,
    listed,
    pruned,
    setting_of,
)
from rncproof.interop.network import (
    Array,
    ImportedNetwork,
    backward,
    exact,
    require_few_weights,
    roundoff,
)
from rncproof.interop.options import ImportOptions, flag, given, names, numbers
from rncproof.interop.probes import Forward, Probe, without_weights
from rncproof.interop.recurrent import Dense, Gru, Lstm, Relus, Rnn, chain
from rncproof.interop.tensor_files import quantised
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Vector

Kind = Literal["embedding", "linear", "RNN", "GRU", "LSTM", "Cascade"]
Arrays = dict[str, Array]

# As `torch.nn` has them by default.
_ACTIVATIONS = {
    name: getattr(ops, name)
    for name in ("tanh", "relu", "sigmoid", "linear", "gelu", "silu", "elu", "leaky_relu")
}
_ASK_FOR_MODULE = "give --module FILE.py:NAME"
_EMBEDDING = re.compile(r"(?:^|[._])(?:emb|wte|lookup)", re.IGNORECASE)
_MAX_PARTS, _MAX_READINGS, _SHOWN = 8, 400, 6


@dataclass(frozen=True)
class Part:
    """A module, such as an `nn.GRU` with all its layers, a cell or an `nn.Linear`."""

    name: str
    kind: Kind
    layers: tuple[Any, ...]
    # The names of its tensors.
    tensors: tuple[str, ...]

    @property
    def is_recurrent(self) -> bool:
        return self.kind not in ("embedding", "linear")

    @property
    def sizes(self) -> tuple[int, int]:
        return self.layers[0].weight.shape[1], self.layers[-1].size

    @property
    def description(self) -> str:
        """It shows what a part of a state dict, such as a shard, may have lost."""
        if self.kind == "linear" and self.layers[0].bias is None:
            return "linear, no bias"
        return self.kind if len(self.layers) == 1 else f"{self.kind}, {len(self.layers)} layers"

    def as_embedding(self) -> "Part | None":
        """An embedding's table is the transpose of the linear layer that does the same."""
        if self.kind != "linear" or self.layers[0].bias is not None:
            return None
        return replace(self, kind="embedding", layers=(Dense(self.name, self.layers[0].weight.T),))

    def feeds(self, other: "Part") -> bool:
        return self.sizes[1] == other.sizes[0]


Order = tuple[Part, ...]


@dataclass(frozen=True, eq=False)
class Reading:
    """One forward pass that the tensors allow. `activations` has the value of each option."""

    parts: Order
    activations: Mapping[str, str]
    start_tensors: Mapping[str, Array]
    start: Vector | None

    @property
    def options(self) -> ImportOptions:
        """Those that say it, with no probe."""
        first, *rest = self.parts
        kind = "" if first.is_recurrent else f":{first.kind}"
        layers = [first.name + kind, *(part.name for part in rest)]
        settled = {"forward": "plain", "probe": None, "layers": layers, **self.activations}
        return cast(ImportOptions, settled)

    @property
    def embedding(self) -> Array | None:
        first = self.parts[0]
        return first.layers[0].weight.T if first.kind == "embedding" else None

    def layers(self) -> list[Any]:
        """Those after the embedding, with their activations."""
        return [
            layer if name is None else replace(layer, activation=_ACTIVATIONS[name])
            for part, name in self._activated()
            if part.kind != "embedding"
            for layer in part.layers
        ]

    def network(self) -> ImportedNetwork:
        return chain(self.layers(), self.start, self.embedding)

    def variants(self, options: ImportOptions) -> Iterator[tuple[str, Forward]]:
        """None where the user has stated the forward pass."""
        if not options.get("forward"):
            yield from without_weights(self.layers(), self.start, self.embedding, options)

    def __str__(self) -> str:
        return " → ".join(
            f"{part.name} ({part.description}{'' if name in (None, 'linear') else f', {name}'})"
            for part, name in self._activated()
        )

    def _activated(self) -> Iterator[tuple[Part, str | None]]:
        for part, option in zip(self.parts, _activation_options(self.parts), strict=True):
            yield part, self.activations.get(option or "")


def read_state_dict(checkpoint: Checkpoint, options: ImportOptions) -> ImportedNetwork:
    reading = choose_reading(checkpoint, options)
    used = [*reading.start_tensors, *(x for part in reading.parts for x in part.tensors)]
    source = "As stated" if options.get("forward") else "As far as the probe shows"
    notes = [
        *checkpoint.assumptions,
        f"{source}, the forward pass is {reading}, read after the last letter.",
        f"The start state is {_start_in_words(reading)}.",
    ]
    stems = {name: name.removesuffix("_orig").removesuffix("_mask") for name in checkpoint.tensors}
    unused = [name for name, stem in stems.items() if name not in used and stem not in used]
    if unused := [*names(options, "ignore_tensors"), *unused]:
        notes.append(f"The output does not depend on {listed(unused)}.")
    types = [x.dtype for name, x in checkpoint.tensors.items() if name not in unused]
    error = roundoff([*types, *_stated_types(checkpoint.settings)])
    return replace(reading.network(), roundoff=error, assumptions=tuple(notes))


def other_heads(
    checkpoint: Checkpoint, reading: Reading, options: ImportOptions
) -> Iterator[tuple[str, ImportOptions]]:
    """The unread linear layers that fit the last recurrent one, such as a critic.

    Each comes with the options that import it in place of the head.
    """
    end = 1 + max(i for i, part in enumerate(reading.parts) if part.is_recurrent)
    settled, read = reading.options, {part.name for part in reading.parts}
    covering = {x.rsplit(".", i)[0] for x in checkpoint.ignored for i in range(1 + x.count("."))}
    for name, tensor in {**checkpoint.tensors, **checkpoint.ignored}.items():
        owner, _, last = name.rpartition(".")
        fits = tuple(tensor.shape[1:]) == reading.parts[end - 1].sizes[1:]
        if last == "weight" and fits and owner not in read:
            ignored = [x for x in checkpoint.ignored if x.rpartition(".")[0] != owner]
            ignored += [x for x in names(options, "ignore_tensors") if x not in covering]
            layers = [*names(settled, "layers")[:end], owner]
            changed = {"layers": layers, "ignore_tensors": ignored, "head_activation": None}
            yield owner, cast(ImportOptions, settled | changed)


def all_readings(
    checkpoint: Checkpoint, options: ImportOptions
) -> tuple[list[Order], list[Reading]]:
    left = _arrays(checkpoint.tensors)
    starts = _take_start(left, options)
    orders = _orders(_take_parts(left), names(options, "layers"))
    every = (reading for order in orders for reading in _readings(order, starts, options))
    return orders, [*islice(every, _MAX_READINGS + 1)]


def choose_reading(checkpoint: Checkpoint, options: ImportOptions) -> Reading:
    forward = options.get("forward")
    for option in {"output_name", "example"}.intersection(given(options)):
        raise InputError(f"{flag(option)} needs --module; of bare weights, choose with --layers")
    orders, readings = all_readings(checkpoint, options)
    if options.get("probe") is not None and len(readings) <= _MAX_READINGS:
        networks = {reading: reading.network() for reading in readings}
        return Probe(options).choose(networks, lambda x: x.variants(options))
    if len(orders) > 1:
        choices = " or ".join(f'--layers "{_written(x, orders)}"' for x in orders[:_SHOWN])
        raise InputError(
            "holds weights but no forward pass, and its layers fit together in several ways: "
            f"{_ASK_FOR_MODULE}, or --forward plain with {choices}"
        )
    if forward is None or len(readings) > 1:
        raise _unknown_forward(readings[0], options)
    _require_agreement(checkpoint.settings, readings[0], options)
    return readings[0]


def _unknown_forward(reading: Reading, options: ImportOptions) -> InputError:
    missing = [option for option in reading.activations if options.get(option) is None]
    stated = {key: name for key, name in reading.activations.items() if key not in missing}
    flags = " ".join(["--forward plain", *(f"{flag(option)} NAME" for option in missing)])
    hint = f" (NAME is one of {', '.join(_ACTIVATIONS)})" if missing else ""
    start = "" if reading.start is None else f" starting from {_start_in_words(reading)},"
    return InputError(
        f"holds weights but no forward pass. If that is {replace(reading, activations=stated)},"
        f"{start} read after the last letter with nothing in between, give {flags}{hint}; "
        f"otherwise {_ASK_FOR_MODULE} or --probe FILE"
    )


def _require_agreement(
    settings: Mapping[str, object], reading: Reading, options: ImportOptions
) -> None:
    """Saved hyperparameters have the user's own names: none is obeyed, but one may object."""
    used = {name.replace("_", "") for name in reading.activations.values()}
    if any(part.kind in ("GRU", "LSTM", "Cascade") for part in reading.parts):
        used |= {"tanh", "sigmoid"}
    for path, saved in settings.items():
        name, value = setting_of(path), getattr(saved, "__name__", saved)
        key, text = _words(name), str(value).lower().replace("_", "")
        curves = set(re.findall("tanh|sigmoid|leakyrelu|[rgs]?elu|silu", text))
        # A last sigmoid changes no label, unless thresholds cut it.
        is_last = key & {"out", "output", "final"}
        allowed = {"sigmoid"} if is_last and options.get("thresholds") is None else set()
        objects = [
            key & {"activation", "act", "nonlinearity"} and curves - (allowed if is_last else used),
            key & {"pool", "pooling", "aggregation", "readout"}
            and (value is True or re.search("mean|max|avg|average|sum|att", text)),
            key & {"residual", "reverse", "reversed", "stateful"} and value is True,
        ]
        if any(objects):
            raise InputError(
                f"says that {quoted(name)} is {quoted(str(value))}, which the chain {reading} "
                f"is not; {_ASK_FOR_MODULE}, or if that setting has no effect on the output, name "
                "it in --ignore-tensors"
            )


def _stated_types(settings: Mapping[str, object]) -> Iterator[str]:
    """The types below float32 in which the network is said to run."""
    for name, value in settings.items():
        key, text = _words(setting_of(name)), str(value).lower()
        is_about_types = key & {"precision", "dtype", "amp", "autocast", "half", "fp16", "bf16"}
        if is_about_types and (value is True or re.search(r"(^|float|bf|fp)16|half", text)):
            yield "bfloat16" if "bf" in text or "bf16" in key else "float16"


def _words(key: str) -> set[str]:
    return set(key.rpartition(".")[2].lower().split("_"))


def _arrays(tensors: Mapping[str, Any]) -> Arrays:
    """With pruning applied."""
    require_few_weights(sum(math.prod(x.shape) for x in tensors.values() if len(x.shape) > 1))
    layers = {name.rpartition(".")[0] for name, x in tensors.items() if len(x.shape) > 1}
    arrays = {
        name: array_of(name, tensor)
        for name, tensor in pruned(tensors).items()
        if not is_of_training(name) or name.rpartition(".")[0] in layers - {""}
    }
    for name, array in arrays.items():
        if array.dtype in (np.int8, np.uint8) and "weight" in name:
            raise quantised()
        if array.dtype.kind not in "fiub":
            raise InputError(f"has {quoted(name)}, of the type {array.dtype}; {_ASK_FOR_MODULE}")
    return {name: x if x.dtype.kind == "f" else x.astype(float) for name, x in arrays.items()}


def _take_parts(left: Arrays) -> list[Part]:
    """Removes the tensors from `left`, all of which must belong to some layer."""
    for name in left:
        if re.search(r"_l\d+_reverse$", name):
            raise backward("bidirectional", _place(name.rpartition(".")[0]))
    parts = []
    for name in sorted(left):
        owner, _, last = name.rpartition(".")
        if last in ("weight_hh", "weight_hh_l0"):
            parts.append(_take_recurrent(left, owner))
        elif last == "state_weight" and name in left and left[name].ndim == 3:
            parts.append(_take_cascade(left, owner))
    if not parts:
        raise InputError(
            "has no nn.RNN, nn.GRU, nn.LSTM or cell of theirs with a plain tensor weight_hh, "
            f"so its weights do not tell the recurrence; {_ASK_FOR_MODULE}"
        )
    for name in sorted(left):
        owner, _, last = name.rpartition(".")
        if last == "weight" and owner:
            parts.append(_take_linear(left, owner))
    if left:
        raise InputError(
            f"has tensors whose use its weights do not tell: {listed(left)}. Either "
            f"{_ASK_FOR_MODULE}, or name the start state with --start and those that the output "
            "does not depend on with --ignore-tensors"
        )
    return parts


def _take_linear(left: Arrays, owner: str) -> Part:
    tensors = tuple(name for name in (f"{owner}.weight", f"{owner}.bias") if name in left)
    weight, bias = left.pop(f"{owner}.weight"), left.pop(f"{owner}.bias", None)
    if weight.ndim != 2:
        kind = "a convolution" if weight.ndim > 2 else "a normalisation or PReLU"
        raise InputError(
            f"{_place(owner)} looks like {kind}, whose settings its weights do not tell; "
            + _ASK_FOR_MODULE
        )
    return Part(owner, "linear", (Dense(owner, weight, bias),), tensors)


def _take_recurrent(left: Arrays, owner: str) -> Part:
    prefix, name, before = owner + "." if owner else "", owner or "rnn", [*left]
    layers: list[Any] = []
    suffix = "" if prefix + "weight_hh" in left else "_l0"
    while f"{prefix}weight_hh{suffix}" in left:
        weight, recurrent, input_bias, recurrent_bias, projection = (
            left.pop(prefix + role + suffix, None)
            for role in ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
        )
        if weight is None or recurrent is None or (input_bias is None) != (recurrent_bias is None):
            missing = "weight_ih" if weight is None else "one of bias_ih and bias_hh"
            raise InputError(f"{_place(owner)} lacks {missing}, or stores it in another form")
        shared: dict[str, Any] = {"name": name, "weight": weight, "recurrent": recurrent}
        shared |= {"input_bias": input_bias, "recurrent_bias": recurrent_bias}
        blocks = (
            len(recurrent) / recurrent.shape[1] if recurrent.ndim == 2 and recurrent.size else 0
        )
        if blocks == 4 or projection is not None:
            layers.append(Lstm(order="ifgo", projection=projection, **shared))
        else:
            layers.append(Gru(order="rzg", **shared) if blocks == 3 else Rnn(**shared))
        suffix = f"_l{len(layers)}"
    kind, *others = {cast(Kind, type(layer).__name__.upper()) for layer in layers}
    if others:
        raise InputError(f"the tensors of {_place(owner)} do not fit together")
    return Part(name, kind, tuple(layers), tuple(key for key in before if key not in left))


def _take_cascade(left: Arrays, owner: str) -> Part:
    """The layer `rncproof.torch.Cascade`."""
    prefix, name, before = owner + "." if owner else "", owner or "cascade", [*left]
    n, count = left[prefix + "state_weight"].shape[:2]

    def take(key: str, *shape: int) -> Array:
        tensor = left.pop(prefix + key, None)
        if tensor is None or tensor.shape != shape:
            raise InputError(f"the Cascade {quoted(name)} lacks {key}, or has it in another shape")
        return tensor

    width = left.get(prefix + "input_weight", np.empty(0)).size // max(n, 1)
    weight, bias = take("input_weight", n, width), take("bias", n)
    recurrent, relus = np.diag(abs(take("recurrent", n))), None
    earlier = np.where(np.tri(n, k=-1, dtype=bool)[:, None], take("state_weight", n, count, n), 0)
    if count == 1 and not any(key.startswith(prefix + "relu_") for key in left):
        recurrent = recurrent + earlier[:, 0]
    else:
        relus = Relus(
            take("relu_input_weight", n, count, width),
            earlier,
            take("relu_bias", n, count),
            take("relu_output_weight", n, count),
        )
    layer = Rnn(name=name, weight=weight, recurrent=recurrent, input_bias=bias, relus=relus)
    return Part(name, "Cascade", (layer,), tuple(key for key in before if key not in left))


def _place(name: str) -> str:
    return f"the layer {quoted(name)}" if name else "the layer"


def _orders(parts: Sequence[Part], wanted: Sequence[str]) -> list[Order]:
    orders = _as_wanted(parts, wanted) if wanted else _by_shapes(parts)
    if not orders:
        shapes = ", ".join(f"{quoted(x.name)} ({x.sizes[0]} to {x.sizes[1]})" for x in parts)
        raise InputError(
            f"its layers {shapes} do not form one chain{' in that order' if wanted else ''}; "
            f"{_ASK_FOR_MODULE}, or --forward plain and those that lead to the output in --layers"
        )
    return orders


def _as_wanted(parts: Sequence[Part], wanted: Sequence[str]) -> list[Order]:
    by_name = {part.name: part for part in parts}
    for i, text in enumerate(wanted):
        name, _, kind = text.partition(":")
        if name not in by_name or kind not in ("", "linear", "linear" if i else "embedding"):
            hint = did_you_mean(name, by_name) or f"; there are {listed(by_name)}"
            raise InputError(f"--layers: {quoted(text)} is not one of its layers{hint}")
    first, *rest = (by_name[text.partition(":")[0]] for text in wanted)
    if not any(part.is_recurrent for part in (first, *rest)):
        raise InputError("--layers: names no recurrent layer")
    orders = [(part, *rest) for part in _as_first(first, wanted[0].partition(":")[2])]
    return [order for order in orders if all(map(Part.feeds, order, order[1:]))]


def _by_shapes(parts: Sequence[Part]) -> list[Order]:
    if len(parts) > _MAX_PARTS:
        raise InputError(f"has more than {_MAX_PARTS} layers; give their order with --layers")

    def completed(begun: Order, rest: Sequence[Part]) -> Iterator[Order]:
        if not rest:
            yield begun
        for part in rest:
            if begun[-1].feeds(part) and not _is_named_embedding(part):
                yield from completed((*begun, part), [x for x in rest if x is not part])

    orders = [
        order
        for part in parts
        for first in _as_first(part, "")
        for order in completed((first,), [other for other in parts if other is not part])
        if _numbers_ascend(order)
    ]
    # A classifier has a head, if any order gives it one.
    return [order for order in orders if not order[-1].is_recurrent] or orders


def _as_first(part: Part, kind: str) -> list[Part]:
    """What a first layer may be. The next layer's size decides, unless it is square."""
    embedding, (inputs, outputs) = part.as_embedding(), part.sizes
    if kind == "embedding" or (not kind and inputs == outputs and _is_named_embedding(part)):
        return [] if embedding is None else [embedding]
    return [part] if embedding is None or kind else [embedding, part]


def _is_named_embedding(part: Part) -> bool:
    return bool(_EMBEDDING.search(part.name)) and part.as_embedding() is not None


def _numbers_ascend(order: Order) -> bool:
    """`head.0` comes before `head.2`, and `fc1` before `fc2`."""
    keys = [
        (re.sub(r"[0-9]+", "#", part.name), [*map(int, re.findall(r"[0-9]{1,9}", part.name))])
        for part in order
    ]
    return not any(a[0] == b[0] and a[1] > b[1] for a, b in combinations(keys, 2))


def _written(order: Order, orders: Sequence[Order]) -> str:
    """The first layer has its kind, if it could be of either."""
    first, *rest = order
    kinds = {other[0].kind for other in orders if other[0].name == first.name}
    return " ".join([first.name + f":{first.kind}" * (len(kinds) > 1), *(x.name for x in rest)])


def _activation_options(order: Order) -> Iterator[str | None]:
    """For each part, the option that names its activation, if it has a choice."""
    last = max(i for i, part in enumerate(order) if part.is_recurrent)
    for i, part in enumerate(order):
        if part.kind == "linear" and i < len(order) - 1:
            yield "input_activation" if i < last else "head_activation"
        else:
            yield "activation" if part.kind == "RNN" else None


def _readings(order: Order, starts: Arrays, options: ImportOptions) -> Iterator[Reading]:
    needed = {*_activation_options(order)}
    choices: dict[str, Sequence[str]] = {}
    for option in ("input_activation", "activation", "head_activation"):
        name = None if options.get(option) is None else str(options.get(option)).lower()
        if name is not None and name not in _ACTIVATIONS:
            known = ", ".join(_ACTIVATIONS)
            raise InputError(f"{flag(option)}: {quoted(name)} is not one of {known}")
        if option in needed:
            choices[option] = [*_ACTIVATIONS] if name is None else [name]
        elif option == "activation" and name not in (None, "tanh"):
            raise InputError(f"--activation is {quoted(str(name))}, but it has tanh there")
        elif option != "activation" and name is not None:
            raise InputError(f"{flag(option)} does not apply, as it has no hidden layer there")
    start = _start_values(starts, options, order)
    for chosen in product(*choices.values()):
        yield Reading(order, dict(zip(choices, chosen, strict=True)), starts, start)


def _take_start(left: Arrays, options: ImportOptions) -> Arrays:
    """Removes from `left` the tensors that hold the start state."""
    wanted, found = options.get("start"), []
    if wanted is None:
        found = [name for name in left if is_start(name, left[name].shape)]
        cells = [name for name in found if CELL_START.fullmatch(name)]
        others = [name for name in found if name not in cells]
        found = others + cells if len(others) <= 1 and len(cells) <= 1 else []
    elif isinstance(wanted, str) and not re.match(r"\s*[-+.0-9]", wanted):
        found = wanted.split()
    starts = {}
    for name in found:
        if name not in left:
            hint = " for a second time" if name in starts else did_you_mean(name, left)
            raise InputError(f"--start: there is no tensor {quoted(name)}{hint}")
        starts[name] = left.pop(name).ravel()
    return starts


def _start_values(tensors: Arrays, options: ImportOptions, order: Order) -> Vector | None:
    """First layer first, and an LSTM's h before its c. One tensor has the h of all layers."""
    wanted = options.get("start")
    if not tensors:
        return None if wanted is None else numbers(wanted, "start")
    layers = [layer for part in order if part.is_recurrent for layer in part.layers]
    parts = [(i == 1, n) for layer in layers for i, n in enumerate(layer.state_sizes)]
    is_cell = np.array([of_cell for of_cell, size in parts for _ in range(size)])
    of_cells = [bool(CELL_START.fullmatch(name)) for name in tensors]
    is_told = len(set(of_cells)) == len(tensors) and all(
        HIDDEN_START.fullmatch(name) or CELL_START.fullmatch(name) for name in tensors
    )
    sizes = [array.size for array in tensors.values()]
    if not (is_cell.any() and is_told):
        if wanted is None and (
            is_cell.any() or any(of_cells) or not (is_told or sizes == [len(is_cell)])
        ):
            raise InputError(
                f"has {listed(tensors)}, which may or may not be the start state; say so with "
                "--start (an LSTM's h, then its c), or pass over it with --ignore-tensors"
            )
        if sizes != [(~is_cell).sum(), is_cell.sum()]:
            return tuple(exact(x) for array in tensors.values() for x in array.tolist())
        of_cells = [False, True]
    values = np.zeros(len(is_cell))
    for (name, array), of_cell in zip(tensors.items(), of_cells, strict=True):
        places = is_cell == of_cell
        if array.size not in (1, places.sum()):
            raise InputError(
                f"the start state {quoted(name)} has {array.size} values, "
                f"for {places.sum()} neurons"
            )
        values[places] = array
    return tuple(map(exact, values.tolist()))


def _start_in_words(reading: Reading) -> str:
    if reading.start_tensors:
        return f"the tensor {listed(reading.start_tensors)}"
    return "zero" if reading.start is None else "as given"
