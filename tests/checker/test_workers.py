"""A theorem does not depend on the backend, or on how the work is shared among processes."""

import pickle

import pytest

from rncproof.checker import Question, Rejected, Workers, check, workers
from tests.checker.builders import LATCH, edit, text, unit
from tests.checker.cells import carried_proof, cell_model

PROOF = carried_proof(cell_model("gru", 1), boxes=7, depth=2)


def elsewhere(tasks):
    return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task))())) for task in tasks]


def checked(certificate, run=None, count=2, use_numpy=True):
    given = None if run is None else Workers(count, run)
    return check(text(certificate), Question(max_length=0), given, use_numpy=use_numpy)


@pytest.fixture
def small_shares(monkeypatch):
    monkeypatch.setattr(workers, "SHARE_WORK", 1)


def test_the_theorem_does_not_depend_on_the_means(small_shares):
    alone = checked(PROOF, use_numpy=False)
    assert (alone.boxes, alone.images, alone.depth) == (8, 42, 2)
    assert alone == checked(PROOF, elsewhere) == checked(PROOF, elsewhere, 5)
    assert pickle.loads(pickle.dumps(alone)) == alone


@pytest.mark.parametrize("box", [0, 2, 6])
def test_a_fault_in_any_share_is_the_first_found(small_shares, box):
    faults = {f"invariant.boxes.{i}.next.1.1": i for i in (box, 6)}
    with pytest.raises(Rejected, match=f"step: box {box} on 'a1' on 'a1'"):
        checked(edit(PROOF, faults), lambda tasks: elsewhere(tasks[::-1])[::-1])


@pytest.mark.parametrize("chosen", [lambda x: x[:-1], lambda x: x[:1] * len(x), lambda x: []])
def test_workers_cannot_skip_a_share(small_shares, chosen):
    with pytest.raises(AssertionError, match="each task once"):
        checked(PROOF, lambda tasks: elsewhere(chosen(tasks)))


@pytest.mark.parametrize(
    ("change", "rule"),
    [({"model.state.x": 9}, "start"), ({"automaton.output": ["1", "1"]}, "output")],
)
def test_the_start_and_the_outputs_are_in_a_share(small_shares, change, rule):
    assert checked(LATCH, elsewhere) == checked(LATCH)
    with pytest.raises(Rejected, match=f"^{rule}: "):
        checked(edit(LATCH, change), elsewhere)


def sizes_of_shares(certificate, count=2):
    """The pieces that each task gets. There is no task if the check stays in this process."""
    sizes = []

    def run(tasks):
        sizes.extend(len(share.pieces) for task in tasks for share in task.args[2])
        return elsewhere(tasks)

    assert checked(certificate, run, count)
    return sizes


def test_a_small_proof_or_a_single_worker_starts_no_process(monkeypatch):
    assert sizes_of_shares(PROOF) == []
    monkeypatch.setattr(workers, "SHARE_WORK", 1)
    assert sizes_of_shares(PROOF, count=1) == []


@pytest.mark.parametrize(("times", "sizes"), [(1, [4, 3]), (2, [4, 3]), (3, [2, 2, 2, 1])])
def test_the_shares_are_even_in_number_and_about_equal(monkeypatch, times, sizes):
    images = checked(PROOF).images
    monkeypatch.setattr(workers, "SHARE_WORK", images * workers.IMAGE_WORK // times)
    assert sizes_of_shares(PROOF) == sizes


def spread_out(odd, low, activation):
    """Nine images at once, which the start has made look safe. All lie above 1, but for one."""
    sides = [[low, 3] if i == odd else [2 + i, 11] for i in range(9)]
    boxes = [{"label": 0, "bounds": [side], "next": [9]} for side in sides]
    boxes.append({"label": 0, "bounds": [[-99, 99]], "next": ["open"]})
    changes = {
        "model.alphabet": {"a": [0, 0]},
        "model.state.h0": 1,
        "model.step": [unit("h0'", {"h0": 1})],
        "model.readout": [unit("yes", {"h0": 1}, activation), unit("no", {})],
        "automaton.letters": ["a"],
        "automaton.next": [[0]],
        "invariant": {"kind": "carried", "start": 9, "boxes": boxes},
    }
    return edit(PROOF, changes)


@pytest.mark.parametrize("activation", ["linear", "relu"])
@pytest.mark.parametrize("odd", range(9))
def test_a_rough_reading_hides_no_fault_and_no_margin(odd, activation):
    with pytest.raises(Rejected, match=f"output: box {odd} "):
        checked(spread_out(odd, 0, activation))
    assert checked(spread_out(odd, "1/2", activation)).margin == 0.5


def test_a_rough_reading_that_is_out_of_range_rejects_nothing():
    """y − z is 0, but without their symbols y and z are far apart."""
    changes = {
        "model.state": {"h0": 0, "y": 0},
        "model.step": [unit("h0'", {"h0": 1}), unit("y'", {"h0": 1})],
        "model.readout": [unit("yes", {"h0": 2**29, "y": -(2**29)}, bias=999), unit("no", {})],
        "coordinates": ["h0", "y"],
        "invariant.start": 1,
        "invariant.boxes": [
            {"label": 0, "bounds": [[-9, 9], [0, 0]], "next": [1, 1]},
            {"label": 0, "bounds": [[-9, 9], [-9, 9]], "next": ["open"] * 2},
        ],
    }
    assert checked(edit(PROOF, changes)).verdict == "proved"
