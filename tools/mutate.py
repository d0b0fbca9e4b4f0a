"""Mutation testing of the checker.

Usage: python tools/mutate.py [--jobs N] [--fresh] [MODULE...], where a module is a file or a folder
of the checker, such as binding or formats/model. Exits with 1 if a mutant survives that
tools/survivors.txt does not explain, or if that file explains one that is gone.

mutmut's own runner passes over decorated functions, which include tanh, and collects the tests anew
for each mutant. Here they are collected once, and each mutant is a fork that is changed in memory.
It meets only the tests that call its function: its last killer first, then those that were written
for its module, with the latest killers in that function at the front. Leaving a test out can only
let more survive.

Results are kept in build/. While the text of its function stays the same, a mutant is not tried
again unless its killer changes, and a survivor meets only new or changed tests. An edit elsewhere
can still change a mutant's fate, so use --fresh for figures that you publish.

Survivors take most of the time, so those that are explained are tried only under --fresh. For a
quick look, --patience S counts a mutant as a survivor once it has outlasted S seconds of tests.
"""

import argparse
import gc
import inspect
import json
import math
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from functools import cache
from hashlib import sha256
from pathlib import Path

import pytest
from in_memory import PACKAGE, Checker
from mutants import OUTSIDE_FUNCTIONS, mutants

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "build/mutation.json"
# What runs in other processes sees no mutant, and slow tests cost every survivor their time.
TESTS = ["tests/checker", "--ignore=tests/checker/test_standalone.py"]
SLOW = "any_wrong_value", "hold_on_exact_runs"
TESTS += ["-k", " and ".join(f"not {name}" for name in SLOW)]
ARRAYS = "arrays", "numpy_"
ONLY_FOR = {
    "test_arrays": ARRAYS,
    "test_forms": ("curves", "float32", "forms", "program", *ARRAYS),
}
NEAR = {
    "frames": "frames unbounded",
    "slices": "slices",
    "unbounded": "unbounded",
    "induction": "machines carried invariant length workers slices",
    "outputs": "outputs",
    "formats/machine": "machines binding",
    "formats/certificate": "machines carried layers length shape invariant signals_shape slices",
    "formats/model": "layers shape binding invariant",
    "formats/document": "layers shape",
    "formats/circuit": "signals",
    "binding": "binding machines layers",
    "refutation": "witness machines",
    "forms": "forms curves carried",
    "curves": "curves forms arithmetic",
    "elementary": "curves",
    "intervals": "arithmetic gates layers",
    "float32": "arithmetic gates invariant",
    "program": "forms arithmetic layers",
    "cascade": "cascade",
    "signals": "signals",
    "workers": "workers slices",
    **dict.fromkeys(["arrays", "numpy_arrays", "numpy_matrices"], "arrays"),
}
ONLY_TEXT = {"theorem"}  # It decides nothing.

FATES = {0: "survived", 1: "killed", 3: "outlasted"}

LINES = (ROOT / "tools/survivors.txt").read_text(encoding="utf-8").splitlines()
EXPLAINED = {line for line in LINES if line and not line.startswith("#")}


def digest(text):
    return sha256(text.encode()).hexdigest()[:16]


@cache
def digest_of_test(item):
    return digest(inspect.getsource(item.function) + repr(arguments_of(item)))


def arguments_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_worth_running(item, module):
    return module.startswith(ONLY_FOR.get(item.path.stem, ""))


def is_near(test, module):
    """Whether the test was written for this module."""
    return "padded" not in test and any(f"test_{x}" in test for x in NEAR.get(module, "").split())


def is_chosen(module, chosen):
    return not chosen or any(f"{module}/".startswith(f"{name}/") for name in chosen)


class Campaign:
    """A pytest plugin that takes over the loop over the tests."""

    def __init__(self, chosen, fresh, jobs, patience):
        self.chosen, self.fresh, self.jobs, self.patience = chosen, fresh, jobs, patience
        self.checker = Checker()
        saved = RESULTS.read_text(encoding="utf-8") if RESULTS.exists() else "[{}, {}, {}]"
        # By mutant, its last result. By the digest of a test, when a run first saw it, and its
        # cost and calls.
        self.results, self.first_seen, self.observed = json.loads(saved)
        self.now = time.time()
        self.running, self.survivors, self.tally, self.reused = {}, set(), Counter(), 0
        self.current, self.writer = "", None  # In a fork: its test, and its pipe.

    def pytest_runtestloop(self, session):
        self.tests = {item.nodeid: item for item in session.items}
        for item in session.items:
            self.first_seen.setdefault(digest_of_test(item), self.now)
        self.checker.forget()
        gc.freeze()
        if session.testsfailed or not self.survey():
            pytest.exit("the tests must pass on the checker as it is", 2)
        try:
            for module in self.modules():
                for mutant in mutants(self.checker.sources[module]):
                    self.consider(module, mutant)
                self.save()
            while self.running:
                self.finish()
        finally:
            self.save()
        return True

    def modules(self):
        """In the order in which they were chosen."""
        sources = [module for module in self.checker.sources if module not in ONLY_TEXT]
        chosen = [[name] for name in self.chosen] or [[]]
        return [module for names in chosen for module in sources if is_chosen(module, names)]

    def save(self):
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(
            json.dumps([self.results, self.first_seen, self.observed]), encoding="utf-8"
        )

    def survey(self):
        """Run each test on the checker as it is, to learn its cost and the functions it calls."""
        with tempfile.TemporaryFile("w+") as file:
            if not os.fork():
                try:
                    self.checker.run_again(self.checker.codes)  # This alone must kill nothing.
                    json.dump({test: self.observe(test) for test in self.tests}, file)
                    file.flush()
                    os._exit(0)
                finally:
                    self.die()
            if os.wait()[1]:
                return False
            file.seek(0)
            observed = json.load(file)
        self.observed = {self.text_of(test): found for test, found in observed.items()}
        self.save()
        self.seconds = {test: seconds for test, (seconds, _) in observed.items()}
        # Each test function takes its turn by the time that it has had, so no long table stalls.
        spent, turn = Counter(), {}
        for test in sorted(self.tests, key=lambda test: ("padded" in test, self.seconds[test])):
            function = test.partition("[")[0]
            turn[test] = spent[function] = spent[function] + self.seconds[test]
        self.callers = defaultdict(list)
        outside = [(module, OUTSIDE_FUNCTIONS) for module in self.checker.sources]
        for test in sorted(turn, key=turn.get):
            for module, function in observed[test][1] + outside:
                if is_worth_running(self.tests[test], module):
                    self.callers[module, function].append(test)
        return bool(observed)

    def observe(self, test):
        if not self.fresh and self.text_of(test) in self.observed:
            return self.observed[self.text_of(test)]
        start = time.process_time()
        called = self.checker.functions_called(lambda: self.run(test))
        return time.process_time() - start, called

    def consider(self, module, mutant):
        name = f"{module} {mutant.name}"
        if name in EXPLAINED and not self.fresh:
            self.count(name, "explained")
            return
        last = self.results.get(name, {})
        callers = self.callers[module, mutant.function]
        tests = sorted(callers, key=lambda x: (x != last.get("killer"), not is_near(x, module)))
        if not self.fresh and last.get("text") == digest(mutant.function_text):
            tests = self.still_to_meet(tests, last)
        if tests is None:
            self.reused += 1
            self.count(name, last["fate"])
            return
        try:
            code = self.checker.compile(module, mutant.source)
        except SyntaxError:
            return
        # Prepared before the fork, where a fault of this tool would pass for a kill.
        install = self.checker.installer(module, code, mutant.function if mutant.in_body else None)
        reader, self.writer = os.pipe()
        if not (pid := os.fork()):
            self.try_to_kill(install, tests)
        os.close(self.writer)
        self.running[pid] = name, mutant, callers, reader
        if len(self.running) == self.jobs:
            self.finish()

    def still_to_meet(self, tests, last):
        """None if the last result still holds."""
        if last["fate"] == "outlasted":
            # New tests first, since those were written for it.
            return sorted(tests, key=lambda x: self.first_seen[self.text_of(x)] <= last["when"])
        if last["fate"] == "survived":
            return [x for x in tests if self.first_seen[self.text_of(x)] > last["when"]] or None
        return None if last["killer_text"] == self.text_of(last["killer"]) else tests

    def text_of(self, test):
        """A mutant that breaks on import has the killer "", which never changes."""
        return digest_of_test(self.tests[test]) if test in self.tests else ""

    def try_to_kill(self, install, tests):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
            signal.signal(signal.SIGPROF, lambda *_: self.die(status=2))
            gc.disable()
            self.allow(seconds=2)
            install()
            for test in tests:
                if time.process_time() > self.patience:
                    self.die(status=3)
                self.allow(seconds=1 + 5 * self.seconds[test])
                self.run(test)
            os._exit(0)
        finally:
            self.die()

    def allow(self, seconds):
        signal.setitimer(signal.ITIMER_PROF, seconds)
        # One huge integer operation runs no handler, so this second timer kills outright.
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds + 1)

    def run(self, test):
        self.current, item = test, self.tests[test]
        arguments = arguments_of(item)
        if arguments.keys() >= set(item.fixturenames):
            item.obj(**arguments)  # Several times faster than the line below.
        else:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo:
            self.die()

    def die(self, status=1):
        if self.writer is not None:
            os.write(self.writer, self.current.encode())
        else:
            print(self.current, "fails without a mutant.", traceback.format_exc(), flush=True)
        os._exit(status)

    def finish(self):
        pid, status = os.wait()
        name, mutant, callers, reader = self.running.pop(pid)
        killer = os.read(reader, 1 << 16).decode()
        os.close(reader)
        fate = FATES.get(os.waitstatus_to_exitcode(status), "ran away")
        if fate == "outlasted":
            killer = ""
        if killer in callers:
            callers.remove(killer)
            callers.insert(0, killer)
        self.results[name] = {
            "text": digest(mutant.function_text),
            "fate": fate,
            "when": self.now,
            "killer": killer,
            "killer_text": self.text_of(killer),
        }
        self.count(name, fate)

    def count(self, name, fate):
        self.tally[fate] += 1
        if fate in ("survived", "outlasted", "explained"):
            self.survivors.add(name)
            if name not in EXPLAINED:
                print(fate.upper(), name, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help=f"within {PACKAGE}; by default, all")
    parser.add_argument("--fresh", action="store_true", help="reuse no result")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--patience", type=float, default=math.inf, help="CPU seconds for a mutant")
    arguments = parser.parse_args()
    chosen = [name.removesuffix(".py").rstrip("/") for name in arguments.modules]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # A fork has only one.
    os.chdir(ROOT)
    sys.path.insert(0, str(ROOT))
    campaign = Campaign(chosen, arguments.fresh, arguments.jobs, arguments.patience)
    quiet = ["-p", "no:terminal", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "-s"]
    if pytest.main([*TESTS, *quiet, "--noconftest"], plugins=[campaign]) or not campaign.tally:
        sys.exit(f"No mutant was tried. `pytest {TESTS[0]}` must pass, and the modules must exist.")
    expected = {name for name in EXPLAINED if is_chosen(name.partition(" ")[0], chosen)}
    for name in sorted(expected - campaign.survivors):
        print("NO LONGER SURVIVES", name)
    fates = ", ".join(f"{count:,} {fate}" for fate, count in campaign.tally.most_common())
    total = f"{campaign.tally.total():,} mutants ({campaign.reused:,} from earlier runs)"
    print(f"{total}: {fates}; {len(campaign.survivors - expected)} without an explanation.")
    return int(campaign.survivors != expected)


if __name__ == "__main__":
    sys.exit(main())
