"""Measures real float32 code against the allowances of docs/certificate.md, sections 5 and 10.

Prints each library's largest error as a share of what the checker allows, and exits with 1 if one
is above 1. Without --quick, each curve is tried on every float32 with 1/16 ≤ |x| < 32, and on every
257th of the others.
"""

import argparse
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rncproof import convert
from rncproof.checker import Rejected
from rncproof.checker import curves as checked
from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import outward
from rncproof.checker.forms import FormArithmetic
from rncproof.network.curves import CURVES
from rncproof.network.model import GateUnit, units
from tests.checker.builders import HALVER, Network, edit, flat, header_of, paired, unit
from tests.checker.cells import gate

NUMPY, PYTORCH, ONNX = LIBRARIES = "NumPy", "PyTorch", "ONNX Runtime"
# Enough that the checker's own rounding does not show, even among subnormals.
PRECISION = 256
WIDTH = 16


# The libraries. Each function takes and gives float32 arrays.


def in_torch(function, *arrays):
    import torch

    with torch.no_grad():
        return function(torch, *map(torch.from_numpy, arrays)).numpy()


def session_of(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def in_onnx(nodes, fixed, fed, outputs="y", opset=17):
    """Each node is (operator, inputs, outputs, attributes). The outputs come side by side."""
    from onnx import TensorProto, helper, numpy_helper

    nodes = [helper.make_node(*node, **attributes) for *node, attributes in nodes]
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (fed, outputs)
    )
    constants = [numpy_helper.from_array(array, name) for name, array in fixed.items()]
    graph = helper.make_graph(nodes, "step", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    return np.concatenate(session_of(model.SerializeToString()).run(None, fed), axis=-1)


def numpy_dense(activation, w, r, b, c, u, x):
    """activation(u·Wᵀ + b + x·Rᵀ + c), as the next four are too."""
    return NUMPY_CURVES[activation](u @ w.T + b + x @ r.T + c)


def torch_dense(activation, *arrays):
    def step(torch, w, r, b, c, u, x):
        total = torch.nn.functional.linear(u, w, b) + torch.nn.functional.linear(x, r, c)
        return total if activation == "linear" else getattr(torch, activation)(total)

    return in_torch(step, *arrays)


def onnx_dense(activation, w, r, b, c, u, x):
    nodes = [
        ("Gemm", "uwb", ["first"], {"transB": 1}),
        ("Gemm", "xrc", ["second"], {"transB": 1}),
        ("Add", ["first", "second"], ["sum"], {}),
        ("Identity" if activation == "linear" else activation.capitalize(), ["sum"], "y", {}),
    ]
    return in_onnx(nodes, {"w": w, "r": r, "b": b, "c": c}, {"u": u, "x": x})


def torch_cell(kind, *arrays):
    """`kind` is GRU, LSTM, or the activation of an RNN. An LSTM's x holds h and then c."""

    def step(torch, w, r, b, c, u, x):
        rnn = partial(torch.nn.RNN, nonlinearity=kind)
        layer = (getattr(torch.nn, kind) if kind.isupper() else rnn)(w.shape[1], r.shape[1])
        layer.load_state_dict(dict(zip(layer.state_dict(), (w, r, b, c), strict=True)))
        if kind != "LSTM":
            return layer(u[None], x[None])[1][0]
        state = tuple(half.contiguous() for half in x[None].chunk(2, -1))
        return torch.cat(layer(u[None], state)[1], -1)[0]

    return in_torch(step, *arrays)


def onnx_cell(kind, w, r, b, c, u, x, gates="Sigmoid"):
    size, order = r.shape[1], {"GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}.get(kind, [0])
    w, r, b, c = (a.reshape(-1, size, *a.shape[1:])[order].reshape(a.shape) for a in (w, r, b, c))
    fixed = {"w": w[None], "r": r[None], "b": np.concatenate([b, c])[None]}
    states, results = ("hc", "yz") if kind == "LSTM" else ("h", "y")
    halves = map(np.ascontiguousarray, np.split(x[None], len(states), -1))
    fed = {"u": u[None]} | dict(zip(states, halves, strict=True))
    operator, settings = {
        "GRU": ("GRU", {"activations": [gates, "Tanh"], "linear_before_reset": 1}),
        "LSTM": ("LSTM", {"activations": [gates, "Tanh", "Tanh"]}),
    }.get(kind, ("RNN", {"activations": [kind.capitalize()]}))
    node = operator, [*"uwrb", "", *states], ["", *results], settings | {"hidden_size": size}
    return in_onnx([node], fixed, fed, results)[0]


# Curves alone.

NUMPY_CURVES = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "exp": np.exp,
    "softplus": lambda x: np.logaddexp(x, np.float32(0)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "square": np.square,
}
# The rules `domain` and `float32` reject other arguments.
DOMAINS = dict.fromkeys(["tanh", "sigmoid", "erf", "softplus"], (-np.inf, np.inf)) | {
    "exp": (-np.inf, 20),
    "rsqrt": (2.0**-126, np.inf),
    "square": (-(2.0**63), 2.0**63),
}


def torch_curve(name, x):
    return in_torch(lambda torch, x: getattr(torch, name, torch.nn.functional.softplus)(x), x)


def onnx_curve(name, x):
    if name == "square":
        return in_onnx([("Pow", ["x", "two"], "y", {})], {"two": np.array(2, "f")}, {"x": x})
    if name == "rsqrt":
        return in_onnx([("Sqrt", "x", "s", {}), ("Reciprocal", "s", "y", {})], {}, {"x": x})
    return in_onnx([(name.capitalize(), "x", "y", {})], {}, {"x": x})


def within_cell(cell, kind, curve, x):
    """A recurrent layer has curves of its own. These weights make all its other work exact.

    A sigmoid is read off the gate that keeps a state of 1, and a tanh off the new value.
    """
    gates = {"GRU": 3, "LSTM": 4}.get(kind, 1)
    w, b = np.zeros((gates, WIDTH, WIDTH), np.float32), np.zeros((gates, WIDTH), np.float32)
    w[0 if gates == 1 else 1 if curve == "sigmoid" else 2] = np.eye(WIDTH)
    if gates > 1 and curve == "tanh":
        b[0], b[1] = 200, -200
        if cell is onnx_cell:  # Its sigmoid may never reach 0 and 1.
            b[0], cell = 1, partial(onnx_cell, gates="Relu")
    w, b = w.reshape(-1, WIDTH), b.ravel()
    state = np.full((len(x), WIDTH * (1 + (kind == "LSTM"))), curve == "sigmoid", np.float32)
    return cell(kind, w, 0 * w, b, 0 * b, x, state)[:, -WIDTH:]


def ways_to_compute(curve):
    """For each row of the table, pairs of a library and its function."""
    ways = [(PYTORCH, partial(torch_curve, curve)), (ONNX, partial(onnx_curve, curve))]
    rows = {curve: ways + ([(NUMPY, NUMPY_CURVES[curve])] if curve in NUMPY_CURVES else [])}
    for kind in (curve, "GRU", "LSTM") if curve in ("tanh", "sigmoid") else ():
        cells = [(ONNX, onnx_cell)] + [(PYTORCH, torch_cell)] * (kind != "sigmoid")
        ways = [(library, partial(within_cell, cell, kind, curve)) for library, cell in cells]
        rows[f"{curve} in {kind if kind.isupper() else 'RNN'}"] = ways
    return rows


def arguments(dense_stride, sparse_stride):
    """Blocks of float32 numbers of both signs below 2¹²⁶, closer together where curves bend."""
    first, last, end = np.float32([1 / 16, 32, 2.0**126]).view(np.uint32).tolist()
    for low, high, stride in [(0, end, sparse_stride), (first, last, dense_stride)]:
        for start in range(low, high, stride << 19):
            bits = np.arange(start, min(start + (stride << 19), high), stride, dtype=np.uint32)
            yield np.concatenate([bits.view(np.float32), -bits.view(np.float32)])


def curve_shares(curve, ways, blocks):
    """Each library's largest error, as a share of 2⁻²⁰·(1 + v) or of 2⁻²⁰."""
    worst, (low, high) = defaultdict(float), DOMAINS[curve]
    for block in blocks:
        if not len(inside := block[(low < block) & (block < high)]):
            continue
        x = np.resize(inside, (len(inside) // WIDTH + 1, WIDTH))
        true = NUMPY_CURVES.get(curve, CURVES[curve].value)(x.astype(np.float64))
        allowance = 2.0**-20 * (1 + checked.CURVES[curve].growth * true)
        for library, compute in ways:
            # This keeps a NaN, which `max` may not.
            worst[library] = np.max(np.abs(compute(x) - true) / allowance, initial=worst[library])
    return worst


# Whole steps, against the checker's own enclosures and forms.


class Trial(NamedTuple):
    """A step, points (inputs, then states), and the ways in which libraries compute it on those."""

    inputs: list[str]
    states: list[str]
    step: list[dict]
    points: np.ndarray
    ways: list[tuple[str, Callable]]


def reaches(trial):
    """For each point and state: the truth, and the checker's narrowest reach below and above it."""
    changes = {
        "format": "rncproof-certificate/3",
        "model.format": "rncproof-model/3",
        "model.inputs": trial.inputs,
        "model.alphabet.a": [0] * len(trial.inputs),
        "model.state": dict.fromkeys(trial.states, 0),
        "model.step": trial.step,
        "model.output.value": trial.states[0],
        "coordinates": trial.states,
        "precision": PRECISION,
        "invariant.boxes.0.bounds": [[0, 0]] * len(trial.states),
    }
    document = edit(HALVER, changes | {"options.float32": True})
    exact, boxes = Network(edit(HALVER, changes)), Network(document)
    forms = FormArithmetic(header_of(document), PLAIN)
    for point in trial.points.tolist():
        ends = [Fraction(x) for x in point for _ in range(2)]
        pair = ends[2 * len(trial.inputs) :], ends[: 2 * len(trial.inputs)]
        state, letter = (outward(paired(own), U) for own in pair)
        true, box = (
            [Fraction(end, exact.scale) for end in network.image(*map(exact.box, pair))]
            for network in (exact, boxes)
        )
        try:
            (form,) = forms.images(forms.enter([state]), [letter], renew=False)
            hull = [Fraction(end, U) for end in flat(forms.box(form))]
        except Rejected:  # Out of the forms' range, only plain boxes can claim anything.
            hull = box
        for i in range(0, len(true), 2):
            low, high = max(box[i], hull[i]), min(box[i + 1], hull[i + 1])
            # A relu cuts the reach short below.
            yield true[i], high - true[i] if low == 0 else true[i] - low, high - true[i]


def trial_shares(trial, libraries=LIBRARIES):
    """Each library's largest error, as a share of the reach on that side."""
    worst, bounds = defaultdict(float), list(reaches(trial))
    for library, compute in trial.ways:
        # A batch of one takes another path through most libraries.
        for size in (1, len(trial.points)) if library in libraries else ():
            found = compute(np.float32(trial.points[:size])).ravel().tolist()
            for value, (true, below, above) in zip(map(Fraction, found), bounds, strict=False):
                share = value != true and abs(value - true) / (above if value > true else below)
                worst[library] = max(worst[library], float(share))
    return worst


def names(stem, count):
    return [f"{stem}{i}" for i in range(count)]


def on_points(function, kind, weights, points):
    u, x = map(np.ascontiguousarray, np.split(points, [weights[0].shape[1]], axis=1))
    return function(kind, *map(np.float32, weights), u, x)


def dense_layers(rng, batch):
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


def dense_trial(activation, w, r, b, c, u, x):
    inputs, states = names("u", w.shape[1]), names("x", len(w))
    rows = zip(states, np.hstack([w, r]).tolist(), b.tolist(), c.tolist(), strict=True)
    step = [
        unit(f"{name}'", dict(zip(inputs + states, row, strict=True)), activation, bias)
        for name, row, *bias in rows
    ]
    ways = [(NUMPY, numpy_dense), (PYTORCH, torch_dense), (ONNX, onnx_dense)]
    ways += [(PYTORCH, torch_cell)] * (activation in ("tanh", "relu"))
    ways += [(ONNX, onnx_cell)] * (activation != "linear")
    ways = [(library, partial(on_points, way, activation, (w, r, b, c))) for library, way in ways]
    return Trial(inputs, states, step, np.hstack([u, x]), ways)


SPELLINGS = {
    "a·b": lambda z, a, b: a * b,
    "z·a + (1 − z)·b": lambda z, a, b: z * a + (1 - z) * b,
    "z·a + b − z·b": lambda z, a, b: z * a + b - z * b,
    "b + z·(a − b)": lambda z, a, b: b + z * (a - b),
    "a − (1 − z)·(a − b)": lambda z, a, b: a - (1 - z) * (a - b),
    # The product is exact in float64.
    "z·a + (1 − z)·b, fused": lambda z, a, b: np.float32(np.float64(z) * a + (1 - z) * b),
    "lerp": lambda z, a, b: in_torch(lambda torch, *arrays: torch.lerp(*arrays), b, a, z),
}


def gate_trial(name, rng, batch):
    """Gates in and out of [0, 1], near 1, and between values of very different sizes."""
    z = rng.choice([0, 1], batch) + rng.uniform(-1, 1, batch) * 10.0 ** rng.integers(-7, 2, batch)
    a, b = rng.uniform(-1, 1, (2, batch)) * 10.0 ** rng.choice([-22, -3, 0, 0, 4], (2, batch))
    step = [gate("b'", "a", "b") if name == "a·b" else gate("b'", "z", "a", "b")]
    way = PYTORCH if name == "lerp" else NUMPY, lambda points: SPELLINGS[name](*points.T.copy())
    return Trial(["z", "a"], ["b"], step, np.stack([z, a, b], axis=1), [way])


def cell_units(kind, inputs, hidden, w, r, b, c):
    """The rows are those of PyTorch: r, z, n for a GRU, and i, f, g, o for an LSTM."""
    for i, h in enumerate(hidden):
        own = slice(i, None, len(hidden))
        of_inputs = [dict(zip(inputs, row, strict=True)) for row in w[own].tolist()]
        of_states = [dict(zip(hidden, row, strict=True)) for row in r[own].tolist()]
        biases = np.stack([b, c], axis=1)[own].tolist()
        for k, name in enumerate("rz" if kind == "GRU" else "ifgo"):
            curve = "tanh" if name == "g" else "sigmoid"
            yield unit(f"{name}{i}", of_inputs[k] | of_states[k], curve, biases[k])
        if kind == "GRU":
            yield unit(f"s{i}", of_states[2], bias=biases[2][1])
            yield gate(f"t{i}", f"r{i}", f"s{i}")
            yield unit(f"n{i}", of_inputs[2] | {f"t{i}": 1}, "tanh", biases[2][0])
            yield gate(f"{h}'", f"z{i}", h, f"n{i}")
        else:
            yield gate(f"p{i}", f"f{i}", f"c{i}")
            yield gate(f"q{i}", f"i{i}", f"g{i}")
            yield unit(f"c{i}'", {f"p{i}": 1, f"q{i}": 1})
            yield unit(f"t{i}", {f"c{i}'": 1}, "tanh")
            yield gate(f"{h}'", f"o{i}", f"t{i}")


def cell_trial(kind, rng, batch):
    """Four units, with gates from open to saturated, and cell states up to 1,000."""
    inputs, hidden, cells = names("u", 3), names("h", 4), names("c", 4 * (kind == "LSTM"))
    rows, gain = 16 if cells else 12, rng.choice([0.1, 1, 5])
    weights = [gain * rng.normal(size=shape) for shape in ((rows, 3), (rows, 4), rows, rows)]
    points = rng.uniform(-1, 1, (batch, 7 + len(cells)))
    points[:, 7:] *= 10.0 ** rng.integers(0, 4, (batch, 1))
    ways = [(PYTORCH, torch_cell), (ONNX, onnx_cell)]
    ways = [(library, partial(on_points, way, kind, weights)) for library, way in ways]
    step = list(cell_units(kind, inputs, hidden, *weights))
    return Trial(inputs, hidden + cells, step, points, ways)


# Layers that a library computes at once, and that the importers take apart.

FUSED = {
    "GELU": lambda nn: nn.GELU(),
    "GELU, by tanh": lambda nn: nn.GELU("tanh"),
    "SiLU": lambda nn: nn.SiLU(),
    "Mish": lambda nn: nn.Mish(),
    "ELU": lambda nn: nn.ELU(),
    "Softsign": lambda nn: nn.Softsign(),
    "Softplus, threshold 20": lambda nn: nn.Softplus(),
    "Softplus, β 3, threshold 15": lambda nn: nn.Softplus(3, 15),
    "RMSNorm": lambda nn: nn.RMSNorm(WIDTH, 1e-5),
    "LayerNorm": lambda nn: nn.LayerNorm(WIDTH),
    "GroupNorm": lambda nn: nn.GroupNorm(2, WIDTH),
}


def export(module, example, path, opset):
    import torch

    axes = {"input_names": ["x"], "dynamic_axes": {"x": list(range(example.ndim - 1))}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), path, opset_version=opset, dynamo=False, **axes)
    return path


def imported_step(layer, by_way_of_onnx):
    """The states and units of a step that applies the layer, as an importer takes it apart."""
    import torch

    class Headed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = torch.nn.RNN(2, WIDTH), layer

        def forward(self, word):
            return self.head(self.rnn(word)[0][-1])

    source = Headed().eval()
    with tempfile.TemporaryDirectory() as folder:
        if by_way_of_onnx:
            source = export(source, torch.zeros(3, 1, 2), Path(folder, "network.onnx"), 20)
        model = convert(source)
    results = zip(model.output.sources, model.coordinates, strict=True)
    renamed, step = {result: f"{state}'" for result, state in results}, []
    for old in units(model.readout):
        name = renamed.get(old.name, old.name)
        if isinstance(old, GateUnit):
            step.append(gate(name, *old.operands))
        else:
            step.append(unit(name, dict(old.weights), old.activation, list(old.biases) or 0))
    return list(model.coordinates), step


def exported(layer, opset):
    import torch

    with tempfile.TemporaryDirectory() as folder:
        path = export(layer, torch.zeros(2, WIDTH), Path(folder, "layer.onnx"), opset)
        session = session_of(path.read_bytes())
    return lambda x: session.run(None, {"x": x})[0]


def onnx_rms_norm(weight, epsilon, x):
    """PyTorch's quick exporter has no such operator."""
    node = "RMSNormalization", "xw", "y", {"epsilon": epsilon}
    return in_onnx([node], {"w": weight}, {"x": x}, opset=23)


@cache
def fused_layer(name, library):
    import torch

    layer = FUSED[name](torch.nn).eval().requires_grad_(False)
    for seed, parameter in enumerate(layer.parameters()):
        parameter.normal_(generator=torch.Generator().manual_seed(seed))
    if library == PYTORCH:
        ways = [(PYTORCH, partial(in_torch, lambda _, x: layer(x)))]
    elif name == "RMSNorm":
        ways = [(ONNX, partial(onnx_rms_norm, layer.weight.numpy(), layer.eps))]
    else:
        # The runtime fuses much of what the older opset spells out.
        ways = [(ONNX, exported(layer, opset)) for opset in (14, 20)]
    return *imported_step(layer, library == ONNX and name != "RMSNorm"), ways


def worst_arguments(name, ways, rng, batch):
    """The checker is slow, so it gets only the thousandth of a sample that errs the most."""
    size = 1000 * batch, WIDTH
    x = np.float32(rng.choice([-1, 1], size) * 10 ** rng.uniform(-2, 2, size))
    true = in_torch(lambda torch, x: FUSED[name](torch.nn)(x), np.float64(x))
    errors = np.max([np.abs(way(x) - true) for _, way in ways], axis=0) / (1 + np.abs(x))
    return x.ravel()[np.argsort(errors, axis=None)[-batch * WIDTH :]].reshape(batch, WIDTH)


def fused_trial(name, library, rng, batch):
    """Values from 0.01 to 100. A norm also gets means of up to 1,000 standard deviations."""
    states, step, ways = fused_layer(name, library)
    if name.endswith("Norm"):
        means = rng.choice([0, 0, 1, -10, 100, -1000], (batch, 1))
        points = (means + rng.normal(size=(batch, WIDTH))) * 10 ** rng.uniform(-2, 2, (batch, 1))
    else:
        points = worst_arguments(name, ways, rng, batch)
    # The step reads no input, but a model has one.
    points = np.hstack([np.zeros((batch, 1)), np.float32(points)])
    ways = [(library, lambda x, way=way: way(x[:, 1:].copy())) for library, way in ways]
    return Trial(["unread"], states, step, points, ways)


def trials(libraries, fused, rng, batch):
    for name, arrays in dense_layers(rng, batch):
        for activation in ("tanh", "sigmoid", "relu", "linear"):
            yield name, dense_trial(activation, *arrays)
    for name in SPELLINGS:
        yield name, gate_trial(name, rng, batch)
    for kind in ("GRU", "LSTM"):
        yield kind, cell_trial(kind, rng, batch)
    for name, library in product(fused, libraries):
        if library != NUMPY:
            yield name, fused_trial(name, library, rng, batch)


@np.errstate(over="ignore")
def measured(libraries, rounds, batch, strides, fused=FUSED):
    """For each curve and kind of step, each library's largest share."""
    table, rng = defaultdict(dict), np.random.default_rng(0)
    for curve in DOMAINS:
        for name, ways in ways_to_compute(curve).items():
            if ways := [way for way in ways if way[0] in libraries]:
                table[name] = curve_shares(curve, ways, arguments(*strides))
    for _ in range(rounds):
        for name, trial in trials(libraries, fused, rng, batch):
            for library, share in trial_shares(trial, libraries).items():
                table[name][library] = max(table[name].get(library, 0), share)
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds, strides = (2, (101, 257)) if parser.parse_args().quick else (20, (1, 257))
    table = measured(LIBRARIES, rounds, 32, strides)
    print(f"{'':<28}", *(f"{library:>13}" for library in LIBRARIES))
    for name, row in table.items():
        print(f"{name:<28}", *(f"{row[x]:13.3f}" if x in row else " " * 13 for x in LIBRARIES))
    return int(not all(share <= 1 for row in table.values() for share in row.values()))


if __name__ == "__main__":
    sys.exit(main())
