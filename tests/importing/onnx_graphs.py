"""ONNX graphs that are written node by node, and ONNX Runtime's values for them."""

from itertools import count

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.importing.reference import logits

END = 2**63 - 1
FLOAT, INTEGER, TRUTH = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
_NUMBERS = count()


def tensor(name, shape=None, kind=FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


class Builder:
    """`g.Add(a, 1.0)` appends a node and returns the name of its result.

    The word is "x", with the axes (time, batch, 3). The weights are drawn from the seed.
    """

    def __init__(self, seed=0, opset=17, dtype=np.float32):
        self.random, self.opset, self.dtype = np.random.default_rng(seed), opset, dtype
        self.nodes, self.constants = [], []

    def __getattr__(self, kind):
        def add(*inputs, results=1, **attributes):
            names = [f"t{next(_NUMBERS)}" for _ in range(results)]
            self.nodes.append(
                helper.make_node(kind, [*map(self.name, inputs)], names, **attributes)
            )
            return names[0] if results == 1 else names

        return add

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"t{next(_NUMBERS)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        """They are small enough for rounding errors to die away."""
        return self.name(self.random.uniform(-0.45, 0.45, shape))

    def length(self, word="x"):
        return self.Gather(self.Shape(word), 0)

    def layer(self, kind, word="x", *more, width=3, **attributes):
        """Every output and the last state, of two neurons. `more` follows the bias."""
        rows = 2 * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
        weights = self.weights(1, rows, width), self.weights(1, rows, 2), self.weights(1, 2 * rows)
        return getattr(self, kind)(word, *weights, *more, hidden_size=2, results=2, **attributes)

    def head(self, state):
        return self.Gemm(self.Reshape(state, [-1, 2]), self.weights(2, 2), self.weights(2))

    def body(self, inputs, compute):
        """`inputs` has the type of each. `compute` returns pairs of a result and its type."""
        names = [f"t{next(_NUMBERS)}" for _ in inputs]
        outer, self.nodes = self.nodes, []
        results = [tensor(self.Identity(name), None, kind) for name, kind in compute(*names)]
        nodes, self.nodes = self.nodes, outer
        given = [
            tensor(x, None if kind == FLOAT else (), kind)
            for x, kind in zip(names, inputs, strict=True)
        ]
        return helper.make_graph(nodes, "body", given, results)

    def start(self):
        batch = self.Slice(self.Shape("x"), [1], [2])
        return self.Expand(self.weights(1, 2), self.Concat(batch, [2], axis=0))

    def loop(self, cell, word="x", rounds=None):
        """`cell` takes the state, the letter and its position."""

        def step(position, going, state):
            return (going, TRUTH), (cell(state, self.Gather(word, position), position), FLOAT)

        body = self.body((INTEGER, TRUTH, FLOAT), step)
        return self.Loop(rounds or self.length(word), True, self.start(), body=body)

    def scan(self, cell, word="x", **attributes):
        body = self.body((FLOAT, FLOAT), lambda state, letter: [(cell(state, letter), FLOAT)])
        return self.Scan(self.start(), word, body=body, num_scan_inputs=1, **attributes)

    def unrolled(self, cell, length):
        state = self.start()
        for position in range(length):
            state = cell(state, self.Gather("x", position))
        return state

    def dense(self, curve):
        """A function of the state and the letter."""
        recurrent, weight, bias = self.weights(2, 2), self.weights(3, 2), self.weights(2)

        def apply(state, letter, *_):
            total = self.Add(self.MatMul(state, recurrent), self.Gemm(letter, weight, bias))
            return getattr(self, curve)(total)

        return apply

    def save(self, folder, result, shape=("t", 1, 3), inputs=(), outputs=()):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        ends = [tensor("x", shape, kind), *inputs], [tensor(result, (None, 2), kind), *outputs]
        graph = helper.make_graph(self.nodes, "net", *ends, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), folder / "net.onnx")
        return folder / "net.onnx"


def session(path):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, settings)


def assert_agrees(model, path, words=([0], [2, 1], [1, 0, 0, 2, 1, 1, 0, 2, 2]), **beside):
    runtime = session(path)
    for word in words:
        theirs = runtime.run(None, {"x": np.eye(3, dtype=np.float32)[word, None], **beside})[0]
        assert logits(model, word) == pytest.approx(theirs.ravel().tolist(), abs=1e-4, rel=1e-4)
