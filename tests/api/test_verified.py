"""`check --verified`, and the checker of formal/ beside ours. Most need `make verified`."""

import json
import random
import subprocess
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

import rncproof
from rncproof import checker
from rncproof.api.verified import find_verified
from rncproof.checker.boxes import outward
from rncproof.errors import InputError, InternalError, InvalidCertificateError, UndecidedError
from tests.checker import page
from tests.checker.builders import (
    CARRIED,
    DROP,
    LATCH,
    LEAK,
    VERSION_2,
    automaton,
    edit,
    header_of,
    outcome,
    text,
    unit,
    word,
)
from tests.checker.test_slices import sliced, tight_proof
from tests.checker.test_unbounded import CASES, RISING, counting_model
from tests.soundness.effort import THOROUGH

ROOT = Path(__file__).parents[2]
SINCE = ROOT / "certificates/since.cert.json"
FORMATS = ROOT / "tests/data/formats"
CURVES = ["linear", "relu", "tanh", "sigmoid", "erf", "exp", "softplus", "rsqrt", "square"]
U = 2**28


@pytest.fixture
def verified():
    try:
        program = find_verified()
    except InputError:
        pytest.skip("needs `make verified`")

    def run(*arguments):
        command = [program, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=False).returncode

    return run


def test_a_missing_program_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("RNCPROOF_VERIFIED", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="not a program"):
        rncproof.check(SINCE, verified=True)


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("echo REJECTED rule step; exit 4", InvalidCertificateError),
        ("echo REFUTED; exit 1", InternalError),
        ("exit 0", InternalError),
        ("echo", InternalError),
    ],
)
def test_both_checkers_must_agree(monkeypatch, tmp_path, script, error):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("RNCPROOF_VERIFIED", str(program))
    with pytest.raises(error):
        rncproof.check(SINCE, verified=True)


def test_a_program_that_cannot_run_is_an_error(monkeypatch, tmp_path):
    (program := tmp_path / "program").write_bytes(b"\0")
    program.chmod(0o755)
    monkeypatch.setenv("RNCPROOF_VERIFIED", str(program))
    with pytest.raises(InputError, match="cannot run"):
        rncproof.check(SINCE, verified=True)


def test_it_says_what_it_did_not_check(verified):
    [result] = rncproof.check_all(SINCE, verified=True)
    assert result.theorem
    assert "Not checked: the cascade" in result.verified
    assert not rncproof.check(ROOT / "certificates/latch.cert.json", verified=True)
    assert verified(FORMATS / "2/monitor.cert.json") == 3
    with pytest.raises(UndecidedError):
        rncproof.check(FORMATS / "2/monitor.cert.json", verified=True)


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("1/imported", [], 4),
        ("1/imported", ["--ignore-empty"], 0),
        ("2/boxes-to-length", [], 4),
        ("2/boxes-to-length", ["--max-length", 3], 4),
        ("2/boxes-to-length", ["--max-length", 2], 0),
        ("1/group", ["--max-length", 42], 4),
        ("1/group", ["--max-length", 43], 1),
        ("3/assumed", ["--ignore-empty"], 4),
        ("3/assumed", ["--as-stated"], 0),
        ("1/absent", [], 2),
        ("1/imported", ["--help"], 2),
        ("2/boxes-to-length", ["--as-stated", "--max-length", 3], 2),
        ("2/boxes-to-length", ["--max-length", 3, "--max-length", 2], 2),
    ],
)
def test_a_narrower_claim_must_be_asked_for(verified, name, options, code):
    assert verified(FORMATS / f"{name}.cert.json", *options) == code


def test_a_refutation_claims_only_the_noise_that_it_uses(verified, tmp_path):
    noisy = json.loads((FORMATS / "1/noisy-word.cert.json").read_bytes())
    for document, used in (noisy, True), (LEAK, False):
        (path := tmp_path / "word.cert.json").write_text(text(edit(document, {"options.noise": 7})))
        [result] = rncproof.check_all(path, verified=True)
        assert ("noise up to" in result.verified) == used
        assert "up to 7" not in result.verified


def with_signal(name):
    letters = ["{}", f"{{{name}}}"]
    changes = {"model.signals": [name], "model.alphabet": DROP, "automaton.letters": letters}
    changes |= {"automaton.next": [[0, 0], [1, 1]], "words": [word(("{}", 1))]}
    return edit(LEAK, VERSION_2 | changes | {"automaton.initial": 1})


FINE = [unit(f"y{i + 1}", {f"y{i}" if i else "x": "1e-2000"}) for i in range(6)]
COPRIME = [f"1/{10**1500 + i}" for i in range(8)]
EDGES = {
    "a signal in another script": (with_signal("é門𝑥"), 1),
    "a no-break space in a signal": (with_signal("a\xa0b"), 4),
    "a wide space in a signal": (with_signal("a\u3000b"), 4),
    "the longest signal": (with_signal("門" * 256), 1),
    "a longer signal": (with_signal("a" * 257), 2),
    "the denominator of a sum": (edit(LATCH, {"model.readout": FINE}), 2),
    "the denominator of a bias": (edit(LATCH, CARRIED | {"model.step.0.bias": COPRIME}), 2),
}


@pytest.mark.parametrize(("document", "code"), EDGES.values(), ids=EDGES)
def test_both_read_a_file_alike(verified, tmp_path, document, code):
    (path := tmp_path / "edge.cert.json").write_text(text(document))
    assert verified(path) == code
    assert {"refuted": 1, "limit": 2, "shape": 4}[outcome(document)] == code


def test_a_theorem_overwrites_nothing(verified, tmp_path):
    path = tmp_path / "Since.v"
    assert verified(SINCE, "--theorem", path) == 0
    written = path.read_text()
    assert verified(ROOT / "certificates/latch.cert.json", "--theorem", path) == 2
    assert path.read_text() == written


def test_the_kept_theorem_is_about_the_example_gru():
    pytest.importorskip("safetensors")
    model = ROOT / "examples/gru.safetensors"
    spec = rncproof.Regex(".*aba")
    certificate = (ROOT / "formal/gru.cert.json").read_bytes()
    assert rncproof.check(certificate, model=model, letters="a b", forward="plain", spec=spec)


def random_proof(rng, curve):
    """A carried proof of length 2, whose one box and whose margin are both very wide."""

    def number(size=1):
        return str(Fraction(rng.randint(-999, 999), rng.choice([1000, 1024])) * size)

    def drawn(name, activation, sources, size=1):
        weights = {source: number(size) for source in sources}
        bias = [5 if activation == "rsqrt" else number(size), number()]
        return {"name": name, "activation": activation, "weights": weights, "bias": bias}

    sources = ["x", "y", "u"]
    size = 1 if curve in ("exp", "rsqrt", "square") else rng.choice([1, 4, 20])
    step = [
        drawn("a", curve, sources, size),
        drawn("z", "sigmoid", sources, 3),
        drawn("t", "tanh", [*sources, "a", "z"]),
        {"name": "p", "product": ["a", "t"]},
        {"name": "x'", "mix": ["z", "x", "t"]},
        drawn("y'", "erf", ["a", "p", "y"], Fraction(1, 8)),
    ]
    readout = [drawn("no", rng.choice(["linear", curve]), "xy"), drawn("yes", "linear", "xy")]
    readout[1]["bias"][0] = 100
    model = {
        "format": "rncproof-model/3",
        "inputs": ["u"],
        "alphabet": {"a": [rng.choice([["0.3", "0.301"], ["-0.5", "0.7"]])]},
        "state": {"x": number(), "y": number()},
        "step": step,
        "readout": readout,
        "output": {"argmax": {"0": "no", "1": "yes"}},
    }
    automaton = {"letters": ["a"], "initial": 0, "next": [[0]], "output": ["1"]}
    box = {"label": 0, "bounds": [[-4, 4], [-4, 4]], "next": ["open"]}
    noise, float32 = rng.choice(["0", "0.01"]), rng.random() < 0.5
    return {
        "format": "rncproof-certificate/3",
        "verdict": "proved",
        "model": model,
        "automaton": {"format": "rncproof-automaton/1", **automaton},
        "options": {"noise": noise, "float32": float32, "ignore_empty": False},
        "precision": 32,
        "coordinates": ["x", "y"],
        "max_length": 2,
        "invariant": {"kind": "carried", "start": [[0]], "boxes": [box]},
    }


def with_slices(proof, rng):
    """Each letter is followed by one or two slices, at places inside the image.

    Only one part of each goes on towards the first box, so that no other can hide its last bit.
    The rest land in a second box, which holds everything.
    """
    header = header_of(proof)
    letter = outward(header.model.alphabet["a"], U)

    def landing(state, steps):
        if not steps:
            return 0
        if steps[0] == "letter":
            return [landing(page.image(proof, page.renewed(state), letter), steps[1:])]
        i, side = rng.randrange(len(state)), rng.randrange(2)
        sizes = list(map(abs, state[i].generators))
        # A small generator gives a large ratio, whose part would leave the first box.
        j = rng.choice([j for j, size in enumerate(sizes) if 4 * size >= max(sizes) or size == 0])
        at = Fraction(rng.randint(3 * state[i].low, 3 * state[i].high), 3 * U)
        parts = [1, 1]
        parts[side] = landing(page.sliced(state, i, j, at)[side], steps[1:])
        return sliced(*parts, str(at), i, j)

    steps = [step for _ in range(2) for step in ["letter", *["slice"] * rng.randint(1, 2)]]
    start = landing(page.entered(outward(header.start(), U), 0), steps)
    everything = {"label": 0, "bounds": [[-(2**30), 2**30]] * 2, "next": ["open"]}
    boxes = [*proof["invariant"]["boxes"], everything]
    return edit(proof, {"invariant.start": start, "invariant.boxes": boxes, "max_length": 1})


@pytest.mark.parametrize("has_slices", [False, True], ids=["whole", "sliced"])
@pytest.mark.parametrize("seed", range(900 if THOROUGH else len(CURVES)))
def test_carried_steps_agree_to_the_last_bit(verified, tmp_path, seed, has_slices):
    """A bound or a bias is moved until our checker rejects. Theirs must turn at the same unit."""
    rng = random.Random(seed)
    document = random_proof(rng, CURVES[seed % len(CURVES)])
    if has_slices:
        document = with_slices(document, rng)
    length = document["max_length"]
    x, y = document["invariant"]["boxes"][0]["bounds"]
    bias = document["model"]["readout"][1]["bias"]
    numbers, i = rng.choice([(x, 0), (x, 1), (y, 0), (y, 1), (bias, 0)])

    def moved(units):
        numbers[i] = f"{units}/{U}"
        return json.dumps(document)

    good, bad = numbers[i] * U, -numbers[i] * U
    while abs(good - bad) > 1:
        middle = (good + bad) // 2
        try:
            checker.check(moved(middle), checker.Question(max_length=length))
            good = middle
        except checker.Rejected:
            bad = middle
    path = tmp_path / "edge.cert.json"
    for units, code in (good, 0), (bad, 4):
        path.write_text(moved(units))
        assert verified(path, "--max-length", length) == code


@pytest.mark.parametrize("framed", [False, True], ids=["boxes", "frames"])
@pytest.mark.parametrize("seed", range(20 if THOROUGH else 1))
def test_slices_from_boxes_agree_to_the_last_bit(verified, tmp_path, seed, framed):
    """Each part has a box with no room. A frame adds symbols, which both must number alike."""
    proof, rng = tight_proof(seed, framed, sources=1), random.Random(seed)
    (path := tmp_path / "tight.cert.json").write_text(text(proof))
    assert (outcome(proof, max_length=0), verified(path, "--max-length", 0)) == ("proved", 0)
    for i, box in list(enumerate(proof["invariant"]["boxes"]))[2:]:
        key = rng.choice(["bounds", "sums"]) if framed else "bounds"
        p, shift = rng.randrange(len(box[key])), Fraction(rng.choice([-1, 1]), U)
        ends = [Fraction(end) + shift for end in box[key][p]]
        path.write_text(text(moved := edit(proof, {f"invariant.boxes.{i}.{key}.{p}": ends})))
        assert (outcome(moved, max_length=0), verified(path, "--max-length", 0)) == ("step", 4)


@pytest.mark.parametrize("name", CASES)
def test_both_apply_each_condition_of_absent_bounds(verified, tmp_path, name):
    changes, expected = CASES[name]
    (path := tmp_path / "absent.cert.json").write_text(text(edit(RISING, changes)))
    assert verified(path, "--as-stated") == (0 if expected == "proved" else 4)


def counting_proof(rng, framed):
    """Box 1 has absent ends. Two letters lead from it to box 0. Box 2 holds the start."""
    cells = [rng.choice([["0.3", None], [None, "-0.7"], [None, None]]) for _ in "pq"]
    boxes = [
        {"label": 0, "bounds": [[None, None], [-4, 4], [None, None]], "next": ["open", "open"]},
        {"label": 0, "bounds": [cells[0], ["0.1", "0.2"], cells[1]], "next": [[0, 0], [0, 0]]},
        {"label": 0, "bounds": [[-1, 1]] * 3, "next": ["open", "open"]},
    ]
    invariant = {"kind": "carried", "start": 2, "boxes": boxes}
    if framed:
        invariant["frames"] = [{"sums": [0, "0.7", 0], "gains": ["0.1", 1, "-0.2"]}]
        for box, side in zip(boxes, ([-9, 9], ["0.08", "0.12"], [-9, 9]), strict=True):
            box |= {"frame": 0, "sums": [side]}
    changes = {
        "model": counting_model(rng),
        "automaton": automaton(["a", "b"], [[0, 0]], ["1"]),
        "options.float32": rng.random() < 0.5,
        "coordinates": ["p", "h", "q"],
        "max_length": 0,
        "invariant": invariant,
    }
    return edit(RISING, changes)


@pytest.mark.parametrize("framed", [False, True], ids=["boxes", "frames"])
@pytest.mark.parametrize("seed", range(50 if THOROUGH else 3))
def test_absent_bounds_agree_to_the_last_bit(verified, tmp_path, seed, framed):
    """Each end of box 0 is moved in until our checker rejects. Theirs must turn there too."""
    proof, path = counting_proof(random.Random(seed), framed), tmp_path / "absent.cert.json"

    def moved(axis, end, units):
        return edit(proof, {f"invariant.boxes.0.bounds.{axis}.{end}": Fraction(units, U)})

    def is_proved(document):
        return outcome(document, max_length=0) == "proved"

    def theirs(document):
        path.write_text(text(document))
        return verified(path, "--max-length", 0)

    assert (is_proved(proof), theirs(proof)) == (True, 0)
    for axis, end in product(range(3), range(2)):
        good = 64 * U if end else -64 * U
        if not is_proved(moved(axis, end, good)):  # The image is unbounded towards this end.
            assert theirs(moved(axis, end, good)) == 4
            continue
        bad = -good
        while abs(good - bad) > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if is_proved(moved(axis, end, middle)) else (good, middle)
        assert (theirs(moved(axis, end, good)), theirs(moved(axis, end, bad))) == (0, 4)
