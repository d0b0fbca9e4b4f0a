"""Measure real float32 code against the bounds of docs/certificate.md, sections 5 and 10.

Usage: python benchmarks/float32_error.py [--quick]. Prints each library's largest error as a share
of what the checker allows, and exits with 1 if one is above 1. Without --quick, tanh and sigmoid
are tried on every float32 with 1/16 ≤ |x| < 32, and on every 257th of the others.
"""

import sys
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.float32_gates import gate_shares
from tests.checker.builders import HALVER, Network, edit, unit

CURVES = {"tanh": np.tanh, "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
ACTIVATIONS = CURVES | {"relu": lambda x: np.maximum(x, 0), "linear": lambda x: x}
PRECISION = 256  # Enough that the checker's own rounding does not show, even among subnormals.


# Each library computes activation(u·Wᵀ + b + x·Rᵀ + c) for a batch of inputs u and states x.
def numpy_step(activation, w, r, b, c, u, x):
    with np.errstate(over="ignore"):
        return ACTIVATIONS[activation](u @ w.T + b + x @ r.T + c)


def torch_step(activation, *arrays, recurrent=False):
    import torch

    w, r, b, c, u, x = map(torch.from_numpy, arrays)
    if not recurrent:
        total = torch.nn.functional.linear(u, w, b) + torch.nn.functional.linear(x, r, c)
        return (total if activation == "linear" else getattr(torch, activation)(total)).numpy()
    layer = torch.nn.RNN(w.shape[1], len(w), nonlinearity=activation).requires_grad_(False)
    names = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
    layer.load_state_dict(dict(zip(names, (w, r, b, c), strict=True)))
    return layer(u[None], x[None])[1][0].numpy()


def onnx_step(activation, w, r, b, c, u, x, recurrent=False):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    operator = "Identity" if activation == "linear" else activation.capitalize()
    if recurrent:
        fixed = {"w": w[None], "r": r[None], "b": np.concatenate([b, c])[None]}
        fed, names = {"u": u[None], "x": x[None]}, ["u", "w", "r", "b", "", "x"]
        nodes = [helper.make_node("RNN", names, ["y"], hidden_size=len(w), activations=[operator])]
    else:
        fixed, fed = {"w": w, "r": r, "b": b, "c": c}, {"u": u, "x": x}
        nodes = [
            helper.make_node("Gemm", ["u", "w", "b"], ["first"], transB=1),
            helper.make_node("Gemm", ["x", "r", "c"], ["second"], transB=1),
            helper.make_node("Add", ["first", "second"], ["sum"]),
            helper.make_node(operator, ["sum"], ["y"]),
        ]
    *inputs, output = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in "uxy")
    constants = [numpy_helper.from_array(array, name) for name, array in fixed.items()]
    graph = helper.make_graph(nodes, "step", inputs, [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, fed)[0].reshape(x.shape)


LIBRARIES = {
    "NumPy": (numpy_step, [*ACTIVATIONS]),
    "PyTorch, linear": (torch_step, [*ACTIVATIONS]),
    "PyTorch, nn.RNN": (partial(torch_step, recurrent=True), ["tanh", "relu"]),
    "ONNX Runtime, Gemm": (onnx_step, [*ACTIVATIONS]),
    "ONNX Runtime, RNN": (partial(onnx_step, recurrent=True), ["tanh", "sigmoid", "relu"]),
}


def arguments(dense_stride, sparse_stride):
    """Blocks of float32 numbers of both signs below 2¹²⁶, closer together where curves bend."""
    first, last, end = np.float32([1 / 16, 32, 2.0**126]).view(np.uint32).tolist()
    for low, high, stride in [(0, end, sparse_stride), (first, last, dense_stride)]:
        for start in range(low, high, stride << 19):
            bits = np.arange(start, min(start + (stride << 19), high), stride, dtype=np.uint32)
            yield np.concatenate([bits.view(np.float32), -bits.view(np.float32)])


def curve_share(step, activation, blocks):
    """The largest error as a share of 2⁻²⁰. With identity weights, the sums are exact."""
    one, zero, worst = np.eye(16, dtype=np.float32), np.zeros(16, np.float32), 0.0
    for block in blocks:
        u = np.resize(block, (len(block) // 16 + 1, 16))
        with np.errstate(over="ignore"):
            true = CURVES[activation](u.astype(np.float64))
        found = step(activation, one, 0 * one, zero, zero, u, np.zeros_like(u))
        worst = np.maximum(worst, np.abs(found - true).max())  # This keeps a NaN; `max` may not.
    return float(worst) * 2**20


def layers(rng, batch):
    """Each kind of layer as w, r, b, c, u and x in float64, so that all must still be rounded."""

    def layer(inputs, states):
        shapes = (states, inputs), (states, states), states, states
        points = (rng.uniform(-1, 1, (batch, width)) for width in (inputs, states))
        return *(rng.normal(size=shape) for shape in shapes), *points

    yield "one neuron", layer(1, 1)
    w, r, b, c, u, x = layer(4, 8)
    yield "8 neurons", (w, r, b, c, u, x)
    yield "biases ±1000", (w, r, b + 1000, c - 1000, u, x)
    yield "weights ±1000", (w + np.array([1000, -1000] * 2), r, b, c, u[:, [0, 0, 1, 1]], x)
    yield "subnormals", (w * 1e-20, r * 1e3, b * 1e-40, c * 1e-40, u * 1e-20, x * 1e-43)
    yield "200 terms > 0", tuple(np.abs(array) / 8 for array in layer(196, 2))


def enclosures(activation, w, r, b, c, u, x):
    """For each point and unit: the low end of the checker's enclosure, the truth, the high end."""
    inputs, states = [f"u{i}" for i in range(w.shape[1])], [f"x{i}" for i in range(len(w))]
    rows = zip(states, np.hstack([w, r]).tolist(), b.tolist(), c.tolist(), strict=True)
    changes = {
        "model.inputs": inputs,
        "model.alphabet.a": [0] * len(inputs),
        "model.state": dict.fromkeys(states, 0),
        "model.step": [
            unit(f"{name}'", dict(zip(inputs + states, row, strict=True)), activation, bias)
            for name, row, *bias in rows
        ],
        "model.output.value": "x0",
        "coordinates": states,
        "precision": PRECISION,
        "invariant.boxes.0.bounds": [[0, 0]] * len(states),
    }
    exact, wide = (Network(edit(HALVER, changes | {"options.float32": f})) for f in (False, True))
    for points in zip(x.tolist(), u.tolist(), strict=True):
        boxes = [exact.box([Fraction(v) for v in point for _ in range(2)]) for point in points]
        ends, true = wide.image(*boxes), exact.image(*boxes)
        for triple in zip(ends[::2], true[::2], ends[1::2], strict=True):
            yield [Fraction(end, exact.scale) for end in triple]


def step_share(step, activation, arrays, bounds, batch):
    """The largest error as a share of the enclosure's reach, which relu cuts short below."""
    *weights, u, x = (array.astype(np.float32) for array in arrays)
    found = step(activation, *weights, u[:batch], x[:batch]).ravel().tolist()
    shares = [0]
    for value, (low, true, high) in zip(map(Fraction, found), bounds, strict=False):
        reach = high - true if value > true or low == 0 else true - low
        shares.append(abs(value - true) / reach if value != true else 0)
    return float(max(shares))


def step_shares(libraries, rounds, batch):
    """The largest share for each library and kind of layer."""
    worst, rng = {name: {} for name in libraries}, np.random.default_rng(0)
    for kind, arrays in (pair for _ in range(rounds) for pair in layers(rng, batch)):
        for activation in ACTIVATIONS:
            bounds = list(enclosures(activation, *arrays))
            for name, (step, activations) in libraries.items():
                # A batch of one takes another path through most libraries.
                for size in (1, batch) if activation in activations else ():
                    share = step_share(step, activation, arrays, bounds, size)
                    worst[name][kind] = max(worst[name].get(kind, 0), share)
    return worst


def main(quick):
    table = step_shares(LIBRARIES, 2 if quick else 20, 32)
    for name, (step, activations) in LIBRARIES.items():
        for curve in CURVES.keys() & activations:
            table[name][curve] = curve_share(step, curve, arguments(101 if quick else 1, 257))
    print(f"{'':<14}", *(f"{name:>19}" for name in table))
    for kind in dict.fromkeys([*CURVES, *table["NumPy"]]):
        cells = (f"{row[kind]:19.3f}" if kind in row else " " * 19 for row in table.values())
        print(f"{kind:<14}", *cells)
    gates = gate_shares("", 2 if quick else 20, 32)
    print(f"\n{'':<32}{'boxes':>8}{'forms':>8}")
    for name, (of_enclosure, of_form) in gates.items():
        print(f"{name:<32}{of_enclosure:8.3f}{of_form:8.3f}")
    rows = [*(row.values() for row in table.values()), *gates.values()]
    return int(not all(share <= 1 for row in rows for share in row))


if __name__ == "__main__":
    sys.exit(main("--quick" in sys.argv[1:]))
