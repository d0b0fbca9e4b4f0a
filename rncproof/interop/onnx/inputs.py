"""The part that each input of a graph plays: the word, its length, a mask or a start state."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import GraphProto, ValueInfoProto, helper

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.onnx.graph import MEASURES, Graph, Operation
from rncproof.interop.onnx.recurrent import RECURRENT
from rncproof.interop.tracing.program import Feed

REPEATING = (*RECURRENT, "Scan", "Loop")
# A padding mask is left out, as it may be true on the padding.
_MASKS = ("mask", "attention_mask")
# What tells a state from its next value in their names, as in `h_in` and `h_out`.
_AFFIXES = re.compile(
    r"^(next|new|out|prev|old|in|init|initial)_|_(next|new|out|prev|old|in)$|_?[0n]$"
)


@dataclass(frozen=True)
class Port:
    """An input or output. A size is None if it is free."""

    name: str
    sizes: tuple[int | None, ...]
    dtype: np.dtype[Any]

    def shape(self, batch: int = 1) -> tuple[int, ...]:
        return tuple(size or batch for size in self.sizes)


@dataclass(frozen=True)
class Roles:
    word: Port
    lengths: Sequence[Port] = ()
    starts: Sequence[Port] = ()
    masks: Sequence[Port] = ()
    # If the graph takes one letter at a time: the output that holds each state's next value.
    carried: Mapping[str, str] = field(default_factory=dict)

    def feeds(self) -> list[Feed]:
        found = list(self._letter_feeds() if self.carried else self._word_feeds())
        if not found:
            raise InputError(
                f"its input {quoted(self.word.name)} must hold indices with 1 or 2 axes, "
                "or vectors of a fixed width with 2 or 3"
            )
        return found

    def _word_feeds(self) -> Iterator[Feed]:
        sizes, real = self.word.sizes, self.word.dtype.kind not in "iu"
        layouts = {1: ["t"], 2: ["bt", "tb"], 3: ["btf", "tbf"]}.get(len(sizes), [])
        ways: list[tuple[str, int | None]] = []
        if real and len(sizes) > 1 and sizes[-1]:
            ways += [(axes, sizes[-1]) for axes in (layouts if len(sizes) == 3 else ["tf"])]
        if len(sizes) < 3:
            # Converters from Keras pass indices as floats.
            ways += [(axes, width) for width in ([None, 1] if real else [None]) for axes in layouts]
        for axes, width in ways:
            size = dict(zip(axes, sizes, strict=True))
            yield Feed(axes, width, size.get("b") or 1, size["t"])

    def _letter_feeds(self) -> Iterator[Feed]:
        sizes = self.word.shape()
        if self.word.dtype.kind in "iu":
            yield Feed("tb", None, max(sizes, default=1))
        elif sizes and self.word.sizes[-1]:
            yield Feed("tbf", sizes[-1], max(sizes[:-1], default=1))


def find_roles(source: GraphProto, graph: Graph) -> Roles:
    stored = {tensor.name for tensor in source.initializer}
    inputs = [_port(value) for value in source.input if value.name not in stored]
    if len(inputs) == 1:
        return Roles(inputs[0])
    layers = [node for node in graph.nodes if node.kind in REPEATING]
    to_start = _reaching(graph, [name for node in layers for name in start_inputs(node)])
    to_lengths = _reaching(graph, [name for node in layers for name in _length_inputs(node)])
    to_letters = _reaching(graph, [name for node in layers for name in _letter_inputs(node)])
    others = [x for x in inputs if x.name not in to_letters]
    lengths = [x for x in others if x.name in to_lengths or _is_named_length(x)]
    masks = [x for x in inputs if x.name in _MASKS]
    starts = [x for x in others if x.name in to_start - to_lengths and x.dtype.kind not in "iub"]
    words = [x for x in inputs if x not in (*lengths, *starts, *masks)]
    if len(words) == 1:
        # Inside a layer, a longer word would miss what the graph does to its state between calls.
        if starts and not lengths and not masks and _holds_one_letter(words[0], starts[0]):
            stepping = _one_step([*words, *starts], source)
            if stepping is not None and stepping.word == words[0]:
                return stepping
        return Roles(words[0], lengths, starts, masks)
    if not layers and (stepping := _one_step(inputs, source)):
        return stepping
    raise InputError(
        f"has the inputs {', '.join(quoted(x.name) for x in inputs) or 'none'}, but beside the "
        "word only a recurrent node's start state, lengths and a mask can be inputs, or, for one "
        'letter, states such as "h" whose next values are outputs such as "next_h"'
    )


def _holds_one_letter(word: Port, start: Port) -> bool:
    """Whether its only axis is the batch, which the start state has too, beside that of inputs."""
    sizes = word.sizes if word.dtype.kind in "iu" else word.sizes[:-1]
    return tuple(size for size in sizes if size != 1) in ((), start.sizes[-2:-1])


def _is_named_length(port: Port) -> bool:
    is_list = port.dtype.kind == "i" and len(port.sizes) <= 1
    return is_list and re.fullmatch(r"(\w+_)?len(gth)?s?", port.name) is not None


def start_inputs(node: Operation) -> tuple[str, ...]:
    if node.kind == "Scan":
        return node.inputs[: -node.attributes["num_scan_inputs"]]
    return node.inputs[2:] if node.kind == "Loop" else node.inputs[5:7] * (node.kind in RECURRENT)


def _length_inputs(node: Operation) -> tuple[str, ...]:
    return node.inputs[:1] if node.kind == "Loop" else node.inputs[4:5] * (node.kind in RECURRENT)


def _letter_inputs(node: Operation) -> set[str]:
    if node.kind == "Loop":
        return node.bodies[0].free
    return {node.inputs[0]} if node.kind in RECURRENT else {*node.inputs} - {*start_inputs(node)}


def _reaching(graph: Graph, names: Sequence[str]) -> set[str]:
    """The tensors whose values, and not just shapes, reach these, by no way through a layer."""
    found = set(names)
    for node in reversed(graph.nodes):
        if node.kind not in (*MEASURES, *REPEATING) and found.intersection(node.outputs):
            found |= node.reads
    return found - {""}


def _one_step(inputs: Sequence[Port], source: GraphProto) -> Roles | None:
    """Names pair a state with its next value. Failing that, the letter comes first, and states
    of one shape come back in the order in which they went in."""
    outputs = [*map(_port, source.output)]
    by_stem: dict[str, list[str]] = {}
    for output in outputs:
        by_stem.setdefault(_AFFIXES.sub("", output.name), []).append(output.name)
    named = {x.name: by_stem.get(_AFFIXES.sub("", x.name), []) for x in inputs}
    carried = {name: found[0] for name, found in named.items() if len(found) == 1}
    if len({*carried.values()}) != len(inputs) - 1 or len(carried) == len(inputs):
        carried = {}
        for shape in {x.shape() for x in inputs[1:]}:
            before = [x.name for x in inputs[1:] if x.shape() == shape]
            after = [x.name for x in outputs if x.shape() == shape]
            if len(before) != len(after) or len(outputs) < len(inputs):
                return None
            carried.update(zip(before, after, strict=True))
    states = [x for x in inputs if x.name in carried]
    if not states or any(x.dtype.kind in "iub" for x in states):
        return None
    (letter,) = (x for x in inputs if x not in states)
    return Roles(letter, starts=states, carried=carried)


def _port(value: ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    if not tensor.elem_type:
        raise InputError(f"its input or output {quoted(value.name)} is not a tensor")
    sizes = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    return Port(value.name, sizes, np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)))
