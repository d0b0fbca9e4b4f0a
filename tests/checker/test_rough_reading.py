"""A rough reading only saves work: it changes no verdict, no message and no margin."""

from fractions import Fraction

import pytest

from rncproof.checker import Question, Rejected, check
from rncproof.checker.batched.blocks import MAX_ENTRY
from rncproof.checker.batched.states import Batched, as_forms
from rncproof.checker.forms.fixed import U
from rncproof.checker.forms.form import Form
from rncproof.checker.forms.outputs import Judge
from tests.checker.builders import SPINNER, edit, program_of, text, unit
from tests.checker.cells import gate

UNIT = Fraction(1, U)
V = unit("v", {"y": 1, "x": -1})
VALUE = {"value": "v", "thresholds": [0], "labels": ["0", "1"]}
BAND = {"value": "v", "thresholds": [0, 99], "labels": [*"010"]}
ARGMAX = {"argmax": {"0": "a", "1": "v", "2": "b"}}
BITS = {"bits": ["a", "v"]}
# After a step, v is what y was before. Only the generators show that x cancels.
SHEAR = edit(
    SPINNER,
    {
        "model.state.y": 1,
        "model.step": [unit("x'", {"x": 1}), unit("y'", {"x": 1, "y": 1})],
        "model.readout": [V, unit("a", {}, bias=-9), unit("b", {})],
        "model.output": VALUE,
        "max_length": 0,
    },
)


def readings(readout, output, forms):
    """The full and the rough reading of one state."""
    program = program_of(edit(SHEAR, {"model.readout": readout, "model.output": output}))
    batched, layer = Batched(program), program.readout_for("1")
    states = [batched.from_forms(forms)]
    return batched.read(states, layer), batched.read_roughly(states, layer)


@pytest.mark.parametrize("m", [0, 1, 5])
def test_it_has_room_when_every_rounding_is_at_its_worst(m):
    """The weight makes each of m + 1 tiny numbers a whole unit, and all of them together one."""
    form = Form(-U, U, 0, [-1] * m, 1)
    full, rough = readings([unit("v", {"x": "1/1024"})], VALUE, [form, form])
    assert full == [(-2 * m - 3, 2 * m + 3)]
    assert rough == [(-2 * m - 4, 2 * m + 4)]


@pytest.mark.parametrize(
    ("readout", "output", "is_read"),
    [
        ([V], VALUE, True),
        ([], {"argmax": {"0": "x", "1": "y"}}, True),
        ([V, unit("a", {"x": 1}), unit("b", {})], ARGMAX, True),
        ([V], {"argmax": {"0": "x", "1": "v"}}, False),
        ([V, unit("a", {"v": 1})], VALUE, False),
        ([V, unit("a", {"v": 1, "x": 1})], VALUE, False),
        ([unit("a", {"x": 1}, "relu"), V], VALUE, False),
        ([V, unit("a", {"x": 1}, "tanh")], VALUE, False),
        ([V, gate("a", "x", "y")], VALUE, False),
    ],
)
def test_only_linear_sums_of_states_are_read_roughly(readout, output, is_read):
    _, rough = readings(readout, output, [Form(-U, U, 0, [U], 0)] * 2)
    assert (rough is not None) == is_read


def test_a_state_past_the_bound_is_not_read_roughly():
    def rough(generator):
        forms = [Form(0, 0, 0, [generator], 1)] * 2
        return readings([], VALUE | {"value": "x"}, forms)[1]

    assert rough(MAX_ENTRY - 2) == [(0, 0)]
    assert rough(MAX_ENTRY - 1) is None


@pytest.mark.parametrize(
    ("output", "label", "seen"),
    [
        (BAND, "1", (5, 9)),
        ({"bits": ["a", "v"]}, "01", (-9, -5, 5, 9)),
        ({"bits": ["v", "a"]}, "10", (5, 9, -9, -5)),
        (ARGMAX, "1", (0, 0, 5, 9, 0, 0, 5, 9, 5, 9)),
    ],
)
def test_the_judge_has_seen_worse_just_when_it_would_yield_nothing(output, label, seen):
    def new_judge():
        return Judge(program_of(edit(SHEAR, {"model.output": output})), label)

    assert not new_judge().has_seen_worse(seen)
    for i in range(len(seen)):
        for by in 0, 1:
            judge, wider = new_judge(), list(seen)
            wider[i] += by if i % 2 else -by
            assert list(judge.slacks(seen, "here"))
            assert judge.has_seen_worse(wider) == (not list(judge.slacks(wider, "here")))


def test_another_label_is_worse_than_anything_seen():
    judge = Judge(program_of(SHEAR), "1")
    assert list(judge.slacks((5, 9), "here"))
    assert not judge.has_seen_worse((-9, -5))


def with_boxes(boxes, changes):
    """The start, where v is 1, comes first. Then the images of all the boxes make one batch."""
    written = [{"label": 0, "bounds": box, "next": [len(boxes)]} for box in boxes]
    written.append({"label": 0, "bounds": [[-99, 99]] * 2, "next": ["open"]})
    return edit(SHEAR, changes | {"invariant.start": len(boxes), "invariant.boxes": written})


def margin_or_fault(certificate):
    def attempt(use_numpy):
        try:
            return check(text(certificate), Question(max_length=0), use_numpy=use_numpy).margin
        except Rejected as fault:
            return str(fault)

    found = attempt(use_numpy=True)
    assert found == attempt(use_numpy=False)
    return found


CLEAR, DOUBTFUL = [[0, "1/8"], [5, 5]], [[-9, 9], [5, 5]]
OUTPUTS = {
    "value": {},
    "bits": {"model.output": BITS, "automaton.output": ["01"]},
    "argmax": {"model.output": ARGMAX},
    "argmax in float32": {"model.output": ARGMAX, "options.float32": True},
    "noise": {"options.noise": "1/64"},
}


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("changes", OUTPUTS.values(), ids=OUTPUTS)
def test_one_image_in_a_batch_sets_the_margin_or_fails(changes, place):
    def found(y):
        boxes = [CLEAR, DOUBTFUL]
        boxes.insert(place, [[0, 0], [y, y]])
        return margin_or_fault(with_boxes(boxes, changes))

    assert 0.4 < found("1/2") <= 0.5
    for y in 0, -5:
        assert f"output: box {place} on 'a' does not decide" in found(y)


def test_the_margin_falls_by_a_single_unit():
    assert margin_or_fault(with_boxes([[[0, 0], [1 - UNIT, 1]]], {})) == 1 - UNIT


def test_a_unit_that_no_output_reads_must_still_be_in_range():
    changes = {"model.readout.2": unit("b", {"y": 2**28})}
    assert "range: the form of unit 'b'" in margin_or_fault(with_boxes([CLEAR], changes))


@pytest.mark.parametrize(
    ("boxes", "batches"), [([CLEAR, CLEAR], [1]), ([CLEAR, DOUBTFUL, CLEAR, DOUBTFUL], [1, 2])]
)
def test_only_the_start_and_the_doubtful_are_read_in_full(monkeypatch, boxes, batches):
    sizes, read = [], Batched.read

    def counted(batched, states, readout):
        sizes.append(len(states))
        return read(batched, states, readout)

    monkeypatch.setattr(Batched, "read", counted)
    assert margin_or_fault(with_boxes(boxes, {})) == 1
    assert sizes == batches


def test_states_are_gathered_from_several_batches_in_any_order():
    program = program_of(edit(SHEAR, {"model.step.0.weights.u": 1}))
    batched, inputs = Batched(program), [(0, 8), (U, U), (-U, 0)]
    boxes = [batched.enter(box) for box in [(0, U, 0, 64), (-U, 32, U, 3 * U)]]
    first, second = (batched.images(some, inputs, True) for some in (boxes, boxes[1:]))
    states = [first[4], first[1], second[2], second[0], first[5], first[1]]
    forms = [as_forms(state) for state in states]
    images = batched.images(states, inputs, True)
    assert [as_forms(image) for image in images] == batched.plain.images(forms, inputs, True)
    alone = [batched.read_roughly([state], program.readout)[0] for state in states]
    assert batched.read_roughly(states, program.readout) == alone
