"""Running an ONNX graph, with its branches and loops, on a word of unknown letters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import Array, unsupported
from rncproof.interop.onnx.constants import Constants
from rncproof.interop.onnx.graph import MEASURES, Graph, Operation, padded
from rncproof.interop.onnx.known import COMPARISONS, SEQUENCES
from rncproof.interop.onnx.lengths import LengthRecord, Seen
from rncproof.interop.onnx.moves import MOVES, moved_inputs
from rncproof.interop.onnx.operators import ARITHMETIC, CURVES, trace_layer, trace_operator
from rncproof.interop.onnx.recurrent import RECURRENT
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import Traced, Value

# A loop over a traced word, or over layers, ends long before this.
_MAX_ROUNDS = 10_000


@dataclass(frozen=True)
class _Untraceable:
    """A result that is refused, unless it only meets a choice that makes it irrelevant."""

    shape: tuple[int, ...]
    refusal: InputError


class Tracer:
    """A value is a fixed array, a traced tensor, or a list of either for an ONNX sequence."""

    def __init__(self, circuit: TracedGraph, constants: Constants, record: LengthRecord) -> None:
        self._circuit, self._constants, self._record = circuit, constants, record

    def run(self, graph: Graph, given: Mapping[str, Any], scope: Mapping[str, Any]) -> list[Any]:
        """`scope` holds the values of the graphs around this one."""
        values = {**scope, **graph.constants, **given, "": None}
        for node in graph.nodes:
            inputs = [values[name] for name in node.inputs]
            try:
                results = self._node(node, [*inputs], values)
            except (ValueError, IndexError) as error:
                if isinstance(error, InputError) or node.bodies:
                    raise
                raise ValueError(f"in {node.place}, {error}") from None
            self._record.visit(node, [*map(_seen, inputs)], [*map(_seen, results)])
            values.update(pair for pair in zip(node.outputs, results, strict=False) if pair[0])
        return _require_traceable([values[name] for name in graph.outputs])

    def _node(self, node: Operation, inputs: list[Any], scope: Mapping[str, Any]) -> list[Any]:
        kind = node.kind
        if kind == "Where":
            return [self._where(node, *inputs)]
        if (result := self._by_neutral_integers(kind, inputs)) is not None:
            return [result]
        _require_traceable(inputs)
        if kind in RECURRENT:
            return trace_layer(self._circuit, node, inputs)
        if kind == "Scan":
            return self._scan(node, inputs, scope)
        if kind == "Loop":
            return self._loop(node, inputs, scope)
        if kind == "If":
            branch = "then_branch" if _decided(node, inputs[0]) else "else_branch"
            return self.run(node.attributes[branch], {}, scope)
        if kind in ("Identity", "Dropout"):
            if len(inputs) > 2 and inputs[2] is not None and _decided(node, inputs[2]):
                raise unsupported(f"dropout in training mode, in {node.place},")
            # Dropout's second result is its mask.
            return [inputs[0], np.ones(_shape(inputs[0]), bool)][: len(node.outputs)]
        if kind in MEASURES:
            shape = np.array(_shape(inputs[0]), np.int64)
            part = slice(node.attributes.get("start"), node.attributes.get("end"))
            return [shape[part] if kind == "Shape" else np.asarray(shape.prod())]
        if kind in SEQUENCES:
            return [self._sequence(node, *inputs)]
        if kind == "CastLike" and isinstance(inputs[1], Traced):
            return [self._cast_like(node, *inputs)]
        if kind in MOVES and _only_moves(kind, inputs):
            settings = dict(node.attributes)
            if kind == "Split":
                settings["num_outputs"] = len(node.outputs)
            return self._move(kind, inputs, settings)
        if kind in (*ARITHMETIC, *CURVES):
            inputs = self._circuit.with_start(kind, inputs)
        if not any(map(_is_traced, inputs)):
            return [self._constants.evaluate(node, inputs)]
        try:
            return [trace_operator(self._circuit, node, inputs, self._constants.opset)]
        except InputError as refusal:
            if kind not in (*COMPARISONS, "Add"):
                raise
            return [_Untraceable(np.broadcast_shapes(*map(_shape, inputs)), refusal)]

    def _move(self, kind: str, inputs: Sequence[Any], settings: Mapping[str, Any]) -> list[Any]:
        inputs, moved = [*inputs], moved_inputs(kind)
        traced = any(map(_is_traced, inputs[moved]))
        if traced:
            inputs[moved] = map(self._circuit.lift, inputs[moved])
        results = MOVES[kind](*inputs, **settings)
        arrays = [*map(np.asarray, results if isinstance(results, tuple) else [results])]
        return [*map(Traced, arrays)] if traced else arrays

    def _where(self, node: Operation, condition: Any, yes: Any, no: Any) -> Any:
        shape = np.broadcast_shapes(*map(_shape, (condition, yes, no)))
        # PyTorch writes `lerp` as a choice between two spellings of one function.
        whole = all(_is_traced(x) and x.nodes.shape == shape for x in (yes, no))
        if isinstance(condition, _Untraceable) and whole and self._circuit.same(yes, no):
            return yes
        _require_traceable([condition])
        if _is_traced(condition):
            raise unsupported(f"a Where whose condition depends on the word, in {node.place},")
        if condition.all() or not condition.any():
            chosen = _require_traceable([yes if condition.all() else no])
            return self._move("Expand", [*chosen, np.array(shape, np.int64)], {})[0]
        return self._move("Where", [condition, *_require_traceable([yes, no])], {})[0]

    def _by_neutral_integers(self, kind: str, inputs: Sequence[Any]) -> Any:
        """tf2onnx writes a choice between indices as 1·a + 0·b. None if it is no part of one."""
        for factor, other in permutations(inputs) if kind in ("Add", "Mul") else ():
            is_whole = isinstance(factor, np.ndarray) and factor.dtype.kind == "i"
            if is_whole and not isinstance(other, np.ndarray):
                shape = np.broadcast_shapes(factor.shape, _shape(other))
                if kind == "Mul" and not factor.any():
                    return np.zeros(shape, factor.dtype)
                if _is_traced(other) and np.all(factor == {"Add": 0, "Mul": 1}[kind]):
                    return Traced(np.broadcast_to(other.nodes, shape))
        return None

    def _cast_like(self, node: Operation, value: Any, like: Traced) -> Any:
        """A traced tensor has no type. Unless it may hold integers, it is one of reals."""
        if self._circuit.is_whole(like) or (not _is_traced(value) and value.dtype == np.float64):
            raise unsupported(f"the CastLike in {node.place}, whose target's type is not known,")
        return value if _is_traced(value) else value.astype(np.float32)

    def _sequence(self, node: Operation, *inputs: Any) -> Any:
        first, second, third, *_ = padded(inputs, 3)
        axis = node.attributes.get("axis", 0)
        position = {"SequenceAt": second, "SplitToSequence": second, "SequenceInsert": third}
        if _is_traced(position.get(node.kind)):
            raise unsupported(f"a position that depends on the word, in {node.place},")
        match node.kind:
            case "SequenceEmpty" | "SequenceConstruct":
                return [*inputs]
            case "SequenceLength":
                return np.array(len(first), np.int64)
            case "SequenceAt":
                return first[second.item()]
            case "SequenceInsert":
                at = len(first) if third is None else third.item()
                return [*first[:at], second, *first[at:]]
            case "ConcatFromSequence":
                if node.attributes.get("new_axis"):
                    return self._stack(first, axis)
                return self._move("Concat", first, {"axis": axis})[0]
            case _:
                size, sizes = _shape(first)[axis], np.array(1) if second is None else second
                if sizes.ndim == 0:
                    sizes = np.diff([*range(0, size, sizes.item()), size])
                if second is None and not node.attributes.get("keepdims", 1):
                    return self._unstack(first, axis)
                return self._move("Split", [first, sizes], {"axis": axis, "num_outputs": 0})

    def _scan(self, node: Operation, inputs: list[Any], scope: Mapping[str, Any]) -> list[Any]:
        settings, (body,) = node.attributes, node.bodies
        if any(any(settings.get(f"scan_{end}_directions", ())) for end in ("input", "output")):
            raise unsupported(f"a Scan in reverse, in {node.place},")
        count = len(inputs) - settings["num_scan_inputs"]
        axes = settings.get("scan_input_axes") or [0] * settings["num_scan_inputs"]
        steps = zip(*map(self._unstack, inputs[count:], axes), strict=True)
        rounds = [self._carried(body, body.inputs, inputs, scope)[:count]]
        rows = []
        for step in steps:
            results = self.run(
                body, dict(zip(body.inputs, (*rounds[-1], *step), strict=True)), scope
            )
            rounds.append(results[:count])
            rows.append(results[count:])
        self._record.loop(node, 0, _counters(rounds))
        axes = settings.get("scan_output_axes") or [0] * (len(body.outputs) - count)
        return [*rounds[-1], *map(self._stack, zip(*rows, strict=True), axes)]

    def _loop(self, node: Operation, inputs: list[Any], scope: Mapping[str, Any]) -> list[Any]:
        (body,), (limit, condition, *state) = node.bodies, inputs
        if _is_traced(limit):
            raise unsupported(
                f"a Loop whose number of rounds depends on the word, in {node.place},"
            )
        most = np.iinfo(np.int64).max if limit is None else limit.item()
        rounds = [self._carried(body, body.inputs[2:], state, scope, 1)]
        rows: list[list[Any]] = []
        going = condition is None or _decided(node, condition)
        while going and len(rows) < most:
            if len(rows) == _MAX_ROUNDS:
                raise unsupported(f"{node.place}, a Loop of over {_MAX_ROUNDS:,} rounds,")
            given = (np.array(len(rows), np.int64), np.array(True), *rounds[-1])
            again, *results = self.run(body, dict(zip(body.inputs, given, strict=True)), scope)
            going = _decided(node, again)
            if condition is None and not going and len(rows) + 1 < most:
                # The specification then ignores the body's condition, and runtimes obey it.
                raise unsupported(f"{node.place}, a Loop that stops with no condition as input,")
            rounds.append(results[: len(state)])
            rows.append(results[len(state) :])
        self._record.loop(node, most - len(rows), _counters(rounds))
        return [*rounds[-1], *(self._stack(row, 0) for row in zip(*rows, strict=True))]

    def _carried(
        self,
        body: Graph,
        names: Sequence[str],
        inputs: Sequence[Any],
        scope: Mapping[str, Any],
        first_output: int = 0,
    ) -> list[Any]:
        """Traces the start of each real value that the word will reach in some round."""
        given = dict(zip(names, inputs, strict=True))
        known = {name: scope[name] for name in body.free} | given
        reached = {name for name, value in known.items() if _holds_traced(value)}
        updates = dict(zip(names, body.outputs[first_output:], strict=False))
        while more := {x for x, y in updates.items() if y in body.fed_by(reached)} - reached:
            reached |= more
        return [
            Traced(self._circuit.lift(value))
            if name in reached and isinstance(value, np.ndarray) and value.dtype.kind not in "iub"
            else value
            for name, value in given.items()
        ]

    def _stack(self, parts: Sequence[Value], axis: int) -> Any:
        raised = [self._move("Unsqueeze", [part, np.array([axis])], {})[0] for part in parts]
        return self._move("Concat", raised, {"axis": axis})[0]

    def _unstack(self, value: Value, axis: int) -> list[Any]:
        positions = map(np.array, range(_shape(value)[axis]))
        return [self._move("Gather", [value, i], {"axis": axis})[0] for i in positions]


def _is_traced(value: Any) -> bool:
    return isinstance(value, Traced)


def _only_moves(kind: str, inputs: Sequence[Any]) -> bool:
    """Whether the places that the values go to are the same for every word."""
    return sum(map(_is_traced, inputs)) == sum(map(_is_traced, inputs[moved_inputs(kind)]))


def _holds_traced(value: Any) -> bool:
    return any(map(_is_traced, value)) if isinstance(value, list) else _is_traced(value)


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, list):
        return (len(value),)
    return tuple((value.nodes if isinstance(value, Traced) else value).shape)


def _seen(value: Any) -> Seen | None:
    return (
        None
        if value is None
        else Seen(_shape(value), value if isinstance(value, np.ndarray) else None)
    )


def _counters(rounds: Sequence[Sequence[Any]]) -> list[Sequence[Array]]:
    """Each carried value that never depends on the word, in every round."""
    return [row for row in zip(*rounds, strict=True) if all(isinstance(x, np.ndarray) for x in row)]


def _decided(node: Operation, condition: Any) -> bool:
    if not isinstance(condition, np.ndarray):
        raise unsupported(f"{node.place}, whose {node.kind} decides by the word's letters,")
    return bool(condition.item())


def _require_traceable(values: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, _Untraceable):
            raise value.refusal
    return values
