"""Time refusals of input that is past a limit, and the growth of checking time below the limits.

Usage: python benchmarks/limits.py [refusals | growth]. Each refusal is a whole process with 1 GB of
address space, and must exit with 2 within 2 s of CPU time. Each growth row checks one shape of
certificate at two sizes, and must take at most twice as long per unit of size at the larger.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rncproof.checker import Question, check
from tests.checker.builders import (
    CARRIED,
    CASCADE,
    HALVER,
    LATCH,
    LEAK,
    MODEL,
    SPEC,
    VERSION_3,
    automaton,
    edit,
    fork,
    text,
    unit,
    word,
)

BRACKETS, HUGE = "[" * 100_000, "1e999999999"
TOO_LARGE = 129 << 20  # A file of this many bytes.


def nested(items, depth, before=()):
    for _ in range(depth):
        items = [*before, {"group": items, "count": 1}]
    return items


def path(letters):
    return [path(letters - 1)] if letters else 0


def wide(n):
    names = ["x", *(f"x{i}" for i in range(n))]
    return {
        "model.state": dict.fromkeys(names, 1),
        "model.step": [unit(f"{x}'", {x: "1/2", "u": 1}) for x in names],
        "coordinates": names,
        "invariant.boxes.0.bounds": [[1, 2]] * len(names),
    }


def layer(n):
    """It has n² weights, which is past the limit before they are found to be missing."""
    names, sources = ([f"{x}{i}" for i in range(n)] for x in "yx")
    return {"names": names, "sources": sources, "weights": {"float32": ""}}


def ladder(n):
    """A proof up to the length n, in which each box leads to the next."""
    boxes = [{"label": 0, "bounds": [[1, 2]], "next": [i + 1]} for i in range(n)]
    last = {"label": 0, "bounds": [[1, 2]], "next": ["open"]}
    return {"format": CARRIED["format"], "max_length": n, "invariant.boxes": [*boxes, last]}


def bare(document):
    """The JSON text, with the huge number outside quotes."""
    return text(document).replace(f'"{HUGE}"', HUGE)


def past_limits():
    """Rows of a name, arguments in which FILE stands for a file, and the content of that."""
    long = word(("e", 9_999_999))
    coprime = [f"1/{10**1900 + i}" for i in range(1000)]
    growing = {"model.step": [unit("x'", {"x": "1e2000"})], "words": [word(("e", 10**7))]}
    for name, content in {
        "size": TOO_LARGE,
        "brackets": BRACKETS,
        "exponent": bare(edit(LATCH, {"options.noise": HUGE})),
        "digits": text(LATCH).replace('"precision": 64', f'"precision": {"9" * 10**7}'),
        "precision": edit(LATCH, {"precision": 10**12}),
        "count": edit(LEAK, {"words.0.1.count": 99_999_999_999}),
        "nested groups": edit(LEAK, {"words": [nested(long, 90) + long]}),
        "a power at each depth": edit(LEAK, {"words": [nested(long, 90, long)]}),
        "settle": edit(CASCADE, {"cascade.settle": 10**12}),
        "denominators": edit(LATCH, {"model.prefix": [[x] for x in coprime]}),
        "growing state": edit(LEAK, growing),
        "weights": edit(HALVER, VERSION_3 | wide(5000) | {"model.readout": [layer(5000)]}),
        "carrying": edit(HALVER, CARRIED | {"invariant.boxes.0.next": path(150)}),
        "generators": edit(HALVER, CARRIED | wide(1000) | {"invariant.boxes.0.next": path(60)}),
    }.items():
        yield f"certificate: {name}", "check FILE", content
        yield f"certificate: {name}, with --spec", "check FILE --spec spec.json", content
    for name, content in {
        "size": TOO_LARGE,
        "brackets": BRACKETS,
        "exponent": bare(edit(MODEL, {"state.x": HUGE})),
        "digits": edit(MODEL, {"state.x": "9" * 10**7}),
        "denominators of a bias": edit(MODEL, {"step.0.bias": coprime}),
    }.items():
        yield f"model: {name}", "certify FILE --spec spec.json", content
        yield f"model: {name}, in check", "check proof.json --model FILE", content
    for name, content in {
        "size": TOO_LARGE,
        "brackets": '{"next": ' + BRACKETS,
        "exponent": bare(edit(SPEC, {"initial": HUGE})),
        "subgraphs": "digraph {" + "{" * 100_000 + "}" * 100_001,
        "parentheses": f'digraph MONA_DFA {{ init -> 1; 1 -> 1 [label="{"(" * 100_000}a"] }}',
        "atoms": 'digraph MONA_DFA { init -> 1; 1 -> 1 [label="'
        + " & ".join(f"a{i}" for i in range(99))
        + '"] }',
    }.items():
        yield f"specification: {name}", "certify model.json --spec FILE", content
    for name, argument in {
        "power": "e^99999999999",
        "digits": "e^" + "9" * 100_000,
        "nested powers": "(" * 60 + "e" + ")^9" * 60,
        "parentheses": "(" * 100_000,
        "exponent": f"e@[{HUGE}]",
    }.items():
        yield f"word: {name}", f"run model.json {argument}", ""
    for option, name, argument in [
        ("formula", "operators", "!" * 100_000 + "e"),
        ("regex", "parentheses", "(" * 50_000 + "e" + ")" * 50_000),
        ("regex", "count", "e{99999999999}"),
    ]:
        yield f"{option}: {name}", f"certify model.json --{option} {argument}", ""
    yield "option: noise", f"check proof.json --noise {HUGE}", ""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusals():
    with tempfile.TemporaryDirectory() as folder:
        for name, document in {"model": MODEL, "spec": SPEC, "proof": LATCH}.items():
            Path(folder, f"{name}.json").write_text(text(document))
        for name, arguments, content in past_limits():
            with Path(folder, "FILE").open("w") as file:
                if content is TOO_LARGE:
                    file.truncate(content)
                else:
                    file.write(content if isinstance(content, str) else text(content))
            command = [sys.executable, "-m", "rncproof", *arguments.split()]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            ran = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=cap)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            message = ran.stderr.decode().removeprefix("rncproof: ").strip()
            # Running out of memory is refused too, but that is luck and no limit.
            clear = len(message) < 400 and "\n" not in message and "memory" not in message
            passed = ran.returncode == 2 and seconds < 2 and clear
            yield passed, f"{name:<50}{seconds:6.2f} s  exit {ran.returncode}  {message[:110]}"


def balanced(low, high, leaves):
    if leaves == 1:
        return 0
    middle = (low + high) / 2
    halves = balanced(low, middle, leaves // 2), balanced(middle, high, leaves // 2)
    return fork("split", middle, *halves)


def letters(n):
    alphabet = {f"a{i}": [f"{n + i}/{2 * n}"] for i in range(n)}
    machine = automaton([*alphabet], [[0] * n], ["1"])
    return {"model.alphabet": alphabet, "automaton": machine, "invariant.boxes.0.next": [0] * n}


def sparse(n):
    """As many inputs as units, each of which reads one."""
    units = [unit(f"h{i}", {f"u{i}": 1}) for i in range(n)]
    return {
        "model.inputs": ["u", *(f"u{i}" for i in range(n))],
        "model.alphabet.a": [1] * (n + 1),
        "model.step": units + HALVER["model"]["step"],
    }


def long_letter(n):
    letter = "a" * 2 * n
    return {
        "model.alphabet": {letter: [1]},
        "automaton.letters": [letter],
        "invariant.boxes": HALVER["invariant"]["boxes"] * n,
    }


def argmax(n):
    return {
        "model.readout": [unit(f"y{i}", {"x": 1}, bias=-i) for i in range(n)],
        "model.output": {"argmax": {str(i + 1): f"y{i}" for i in range(n)}},
    }


def latches(n):
    """A cascade of n independent latches with all of its 2ⁿ states."""
    names, vectors = [f"x{i}" for i in range(n)], [*product((1, 3), repeat=n)]
    alphabet = {"e": [0] * n} | {x: [8 * (x == y) for y in names] for x in names}
    states = []
    for i, digits in enumerate(vectors):
        box = [[-1, "-0.9"] if digit == 1 else ["0.9", 1] for digit in digits]
        table = {"e": i} | {x: i | 1 << n - 1 - k for k, x in enumerate(names)}
        tables = {"next": table, "settle": dict.fromkeys(alphabet, 0), "maps_to": 0}
        states.append({"digits": digits, "trap": box, "fixpoint": box} | tables)
    pivots = {x: [0, 1] for x in names}
    return {
        "model.inputs": [f"u{x}" for x in names],
        "model.alphabet": alphabet,
        "model.state": dict.fromkeys(names, -1),
        "model.step": [unit(f"{x}'", {x: 2, f"u{x}": 1}, "tanh") for x in names],
        "model.output.value": "x0",
        "coordinates": names,
        "automaton": automaton([*alphabet], [[0] * (n + 1)], [None]),
        "invariant.boxes": [{"label": 0, "bounds": [[-1, 1]] * n, "next": [0] * (n + 1)}],
        "identity": "e",
        "cascade": {"order": names, "pivots": pivots, "settle": 0, "states": states},
    }


def drifting(items):
    """A refutation whose state never repeats, so that no step can be saved."""
    step = [unit("x'", {"x": 1}, bias=-1)]
    return edit(LEAK, {"model.step": step, "words": [word(("set", 1)) + items]})


def seconds_to_check(document, use_numpy):
    question = Question(max_length=document.get("max_length"))
    run = partial(check, json.dumps(document), question, use_numpy=use_numpy)
    # timeit turns off garbage collection, which the command seldom runs.
    return min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3))


def growth():
    changes = {
        "boxes": lambda n: {"invariant.boxes": HALVER["invariant"]["boxes"] * n},
        "leaves": lambda n: {"invariant.boxes.0.next": [balanced(1, 2, n)]},
        "letters": letters,
        "inputs and units": sparse,
        "boxes and a letter's length": long_letter,
        "prefix": lambda n: {"model.prefix": [[1]] * n},
        "bias summands": lambda n: {"model.step.0.bias": [1, -1] * n},
        "argmax labels": argmax,
        "bits": lambda n: {"model.output": {"bits": ["x"] * n}, "automaton.output": ["1" * n]},
        "automaton states": lambda n: {"automaton": automaton(["a"], [[0]] * n, ["1"] * n)},
        "distances": ladder,
    }
    shapes = {name: lambda n, f=f: edit(HALVER, f(n)) for name, f in changes.items()}
    for name in "boxes", "leaves", "letters", "inputs and units", "argmax labels", "distances":
        for ending in "", ", NumPy":
            f = changes[name]
            shapes[f"carried: {name}{ending}"] = lambda n, f=f: edit(HALVER, CARRIED | f(n))
    shapes["items of a word"] = lambda n: drifting(word(("e", 1)) * n)
    shapes["power in nested groups"] = lambda n: drifting(nested(word(("e", 8 * n)), 90))
    rows = [(name, shape(2048), shape(16384), 8) for name, shape in shapes.items()]
    # The work is states × letters × weights.
    cascades = (edit(HALVER, latches(n)) for n in (8, 11))
    rows.append(("cascade states", *cascades, 8 * 12 * 11 / (9 * 8)))
    for name, small, large, factor in rows:
        first, second = (seconds_to_check(x, name.endswith("NumPy")) for x in (small, large))
        ratio = second / first / factor
        yield ratio <= 2, f"{name:<34}{first:7.3f} s{second:7.3f} s   {ratio:.2f} times linear"


def main(names):
    failed = False
    for name in names:
        for passed, row in {"refusals": refusals, "growth": growth}[name]():
            print("ok  " if passed else "FAIL", row, flush=True)
            failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["refusals", "growth"]))
