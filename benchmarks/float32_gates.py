"""Real float32 gates against the checker's bounds, for `float32_error.py`."""

from fractions import Fraction
from functools import partial

import numpy as np

from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import outward
from rncproof.checker.forms import FormArithmetic
from tests.checker.builders import HALVER, VERSION_2, Network, edit, flat, header_of, paired, unit
from tests.checker.cells import gate

SIZE, INPUTS = 4, 3


def shares(inputs, states, step, points, found):
    """The largest error as a share of an enclosure's reach, and of a form's."""
    changes = {
        "model.inputs": inputs,
        "model.alphabet.a": [0] * len(inputs),
        "model.state": dict.fromkeys(states, 0),
        "model.step": step,
        "model.output.value": states[0],
        "coordinates": states,
        "precision": 256,
        "invariant.boxes.0.bounds": [[0, 0]] * len(states),
    }
    exact = edit(HALVER, VERSION_2 | changes)
    wide = edit(exact, {"options.float32": True})
    exact, boxes, forms = Network(exact), Network(wide), FormArithmetic(header_of(wide), PLAIN)
    worst = [0, 0]
    for point, values in zip(points.tolist(), found.tolist(), strict=True):
        ends = [Fraction(x) for x in point for _ in range(2)]
        pair = ends[2 * len(inputs) :], ends[: 2 * len(inputs)]
        true = [Fraction(x, exact.scale) for x in exact.image(*map(exact.box, pair))[::2]]
        state, letter = (outward(paired(own), U) for own in pair)
        (form,) = forms.images(forms.enter([state]), [letter], renew=False)
        images = (boxes.image(*map(exact.box, pair)), exact.scale), (flat(forms.box(form)), U)
        for kind, (image, scale) in enumerate(images):
            for i, value in enumerate(map(Fraction, values)):
                reach = Fraction(image[2 * i + (value > true[i])], scale) - true[i]
                worst[kind] = max(worst[kind], (value - true[i]) / reach)
    return tuple(map(float, worst))


def with_torch(name, *arrays):
    import torch

    return getattr(torch, name)(*map(torch.from_numpy, arrays)).numpy()


def fused(a, b, c):
    """a·b + c with one rounding to float32, since the product is exact in float64."""
    return np.float32(np.float64(a) * b + c)


SPELLINGS = {
    "NumPy": {
        "a·b": lambda z, a, b: a * b,
        "z·a + (1 − z)·b": lambda z, a, b: z * a + (1 - z) * b,
        "z·a + b − z·b": lambda z, a, b: z * a + b - z * b,
        "b + z·(a − b)": lambda z, a, b: b + z * (a - b),
        "a − (1 − z)·(a − b)": lambda z, a, b: a - (1 - z) * (a - b),
        "z·a + (1 − z)·b, fused": lambda z, a, b: fused(z, a, (1 - z) * b),
    },
    "PyTorch": {"lerp": lambda z, a, b: with_torch("lerp", b, a, z)},
}


def spelling_shares(name, rng, batch):
    """Gates in and out of [0, 1], near 1, and between values of very different sizes."""
    z = rng.choice([0, 1], batch) + rng.uniform(-1, 1, batch) * 10.0 ** rng.integers(-7, 2, batch)
    a, b = rng.uniform(-1, 1, (2, batch)) * 10.0 ** rng.choice([-22, -3, 0, 0, 4], (2, batch))
    compute = (SPELLINGS["NumPy"] | SPELLINGS["PyTorch"])[name]
    found = compute(*np.float32([z, a, b]))[:, None]
    step = [gate("b'", "a", "b") if name == "a·b" else gate("b'", "z", "a", "b")]
    return shares(["z", "a"], ["b"], step, np.stack([z, a, b], axis=1), found)


def cell_units(kind, w, r, b, c):
    """The rows are those of PyTorch: r, z, n for a GRU, and i, f, g, o for an LSTM."""
    inputs, hidden = [f"u{i}" for i in range(INPUTS)], [f"h{i}" for i in range(SIZE)]
    step = []
    for i, h in enumerate(hidden):
        of_inputs = [dict(zip(inputs, row, strict=True)) for row in w[i::SIZE].tolist()]
        of_states = [dict(zip(hidden, row, strict=True)) for row in r[i::SIZE].tolist()]
        biases = np.stack([b, c], axis=1)[i::SIZE].tolist()
        for k, name in enumerate("rz" if kind == "GRU" else "ifgo"):
            curve = "tanh" if name == "g" else "sigmoid"
            step.append(unit(f"{name}{i}", of_inputs[k] | of_states[k], curve, biases[k]))
        if kind == "GRU":
            step += [
                unit(f"s{i}", of_states[2], bias=biases[2][1]),
                gate(f"t{i}", f"r{i}", f"s{i}"),
            ]
            step += [unit(f"n{i}", of_inputs[2] | {f"t{i}": 1}, "tanh", biases[2][0])]
            step += [gate(f"{h}'", f"z{i}", h, f"n{i}")]
        else:
            step += [gate(f"p{i}", f"f{i}", f"c{i}"), gate(f"q{i}", f"i{i}", f"g{i}")]
            step += [unit(f"c{i}'", {f"p{i}": 1, f"q{i}": 1}), unit(f"t{i}", {f"c{i}'": 1}, "tanh")]
            step += [gate(f"{h}'", f"o{i}", f"t{i}")]
    return inputs, hidden + [f"c{i}" for i in range(SIZE) if kind == "LSTM"], step


def torch_cell(kind, *arrays):
    import torch

    *weights, u, x = map(torch.from_numpy, arrays)
    layer = getattr(torch.nn, kind)(INPUTS, SIZE).requires_grad_(False)
    layer.load_state_dict(dict(zip(layer.state_dict(), weights, strict=True)))
    if kind == "GRU":
        return layer(u[None], x[None])[1][0].numpy()
    state = tuple(half.contiguous() for half in x[None].chunk(2, -1))
    return torch.cat(layer(u[None], state)[1], -1)[0].numpy()


def onnx_cell(kind, w, r, b, c, u, x):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    order = [1, 0, 2] if kind == "GRU" else [0, 3, 1, 2]
    w, r, b, c = (a.reshape(-1, SIZE, *a.shape[1:])[order].reshape(a.shape) for a in (w, r, b, c))
    fixed = {"w": w[None], "r": r[None], "b": np.concatenate([b, c])[None]}
    states = ["h"] if kind == "GRU" else ["h", "c"]
    halves = map(np.ascontiguousarray, np.split(x[None], len(states), -1))
    fed, results = {"u": u[None]} | dict(zip(states, halves, strict=True)), [2 * s for s in states]
    settings = {"hidden_size": SIZE} | ({"linear_before_reset": 1} if kind == "GRU" else {})
    node = helper.make_node(kind, ["u", *fixed, "", *states], ["", *results], **settings)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (fed, results)
    )
    constants = [numpy_helper.from_array(array, name) for name, array in fixed.items()]
    graph = helper.make_graph([node], "step", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.concatenate(session.run(None, fed), -1)[0]


def cell_shares(kind, compute, rng, batch):
    """Gates from open to saturated, and cell states up to 1,000."""
    rows, gain = SIZE * (3 if kind == "GRU" else 4), rng.choice([0.1, 1, 5])
    weights = [
        gain * rng.normal(size=shape) for shape in ((rows, INPUTS), (rows, SIZE), rows, rows)
    ]
    inputs, states, step = cell_units(kind, *weights)
    u, x = rng.uniform(-1, 1, (batch, INPUTS)), rng.uniform(-1, 1, (batch, len(states)))
    x[:, SIZE:] *= 10.0 ** rng.integers(0, 4, (batch, 1))
    found = compute(kind, *map(np.float32, [*weights, u, x]))
    return shares(inputs, states, step, np.hstack([u, x]), found)


MEASURES = {
    f"{library}, {name}": partial(spelling_shares, name)
    for library, spellings in SPELLINGS.items()
    for name in spellings
} | {
    f"{library}, {kind}": partial(cell_shares, kind, compute)
    for library, compute in (("PyTorch", torch_cell), ("ONNX Runtime", onnx_cell))
    for kind in ("GRU", "LSTM")
}


def gate_shares(prefix, rounds, batch):
    """For each measure whose name starts so: the largest share of an enclosure, and of a form."""
    worst = {}
    for name, measure in MEASURES.items():
        if name.startswith(prefix):
            rng = np.random.default_rng(0)
            # A batch of one takes another path through most libraries.
            found = [measure(rng, size) for _ in range(rounds) for size in (1, batch)]
            worst[name] = np.max(found, axis=0).tolist()
    return worst
