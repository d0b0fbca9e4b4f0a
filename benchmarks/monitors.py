"""Compile, check and run monitors of random rules over 64 signals, beside Reelay.

Usage: python -m benchmarks.monitors [RULES ...], by default 100 and 1000.
Prints a row for each number of rules. Exits with 1 if a step's verdicts differ from Reelay's.

Times are CPU seconds of this process, so they leave out starting Python. Both monitors are called
from Python, on one thread, once for each step; Reelay has one monitor for each rule.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import onnxruntime
import reelay
from numpy.typing import NDArray

import rncproof
from benchmarks.monitor_rules import Spelt, random_rules, random_trace, rules_file, signal_names

SIGNALS, STEPS = 64, 1000
COLUMNS = (
    "rules", "neurons", "compile", "check", "export", "check the ONNX file", "certify",
    "steps/s, ONNX Runtime", "steps/s, Reelay",
)  # fmt: skip

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def onnx_verdicts(file: Path, trace: NDArray[np.bool_]) -> tuple[list[list[int]], float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    start = json.loads(session.get_modelmeta().custom_metadata_map["start"])
    rows = trace.astype(np.float32)[:, None]

    def run() -> list[list[int]]:
        state, verdicts = np.array([start], np.float32), []
        for row in rows:
            state, labels = session.run(["next_state", "labels"], {"input": row, "state": state})
            verdicts.append(labels[0].tolist())
        return verdicts

    return timed(run)


def reelay_verdicts(rules: list[Spelt], trace: NDArray[np.bool_]) -> tuple[list[list[int]], float]:
    monitors = [reelay.discrete_timed_monitor(pattern=r.reelay, condense=False) for r in rules]
    rows = [dict(zip(signal_names(len(row)), row, strict=True)) for row in trace.tolist()]
    return timed(lambda: [[monitor.update(row)["value"] for monitor in monitors] for row in rows])


def measure(count: int, folder: Path) -> bool:
    rules, trace = random_rules(0, count, SIGNALS), random_trace(0, STEPS, SIGNALS)
    spec, model, proof, shipped = (folder / x for x in ("r.ltl", "m.json", "m.cert.json", "m.onnx"))
    spec.write_text(rules_file(rules), encoding="utf-8")
    compiled, compiling = timed(
        lambda: rncproof.compile_specification(
            spec, signals=signal_names(SIGNALS), float32=True, output=model, certificate=proof
        )
    )
    seconds = [
        compiling,
        timed(lambda: rncproof.check(proof, model=model, spec=spec, float32=True))[1],
        timed(lambda: rncproof.to_onnx(model, shipped, stream=True))[1],
        timed(lambda: rncproof.check(proof, model=shipped, spec=spec, float32=True))[1],
    ]
    result, certifying = timed(lambda: rncproof.certify(model, spec, float32=True, timeout=300))
    (ours, our_time), (theirs, their_time) = (
        onnx_verdicts(shipped, trace),
        reelay_verdicts(rules, trace),
    )
    cells = [f"{count:,}", f"{compiled.neurons:,}", *(f"{s:.1f} s" for s in (*seconds, certifying))]
    cells += (f"{STEPS / spent:,.0f}" for spent in (our_time, their_time))
    print("| " + " | ".join(cells) + " |", flush=True)
    return bool(result) and ours == theirs


if __name__ == "__main__":
    print("| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as name:
        agreed = [measure(count, Path(name)) for count in map(int, sys.argv[1:] or (100, 1000))]
    sys.exit(0 if all(agreed) else 1)
