"""Each check fails when the claim's hypothesis is dropped, or its formula or network is wrong."""

from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

from rncproof import Moore, NotStarFreeError, UndecidedError, model_from_weights, paper_model
from rncproof.network.structure import structure
from rncproof.paper import cascades, examples, machines, one_neuron, reproduce_paper
from rncproof.paper.cascades import Orbits
from rncproof.paper.claims import CLAIMS
from rncproof.paper.instances import Instances
from rncproof.paper.one_neuron import w
from rncproof.paper.results import CheckFailedError, Method

BROKEN = set()
PARITY = Moore(("0", "1"), 0, ((0, 1), (1, 0)), ("0", "1"))


def breaks(names, rows):
    """Parametrises a test that makes the `check` of each row fail, and notes those checks."""
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    BROKEN.update(row[names.index("check")] for row in rows)
    return pytest.mark.parametrize(names, rows)


def fails(check, message, on=None):
    with pytest.raises(CheckFailedError, match=message):
        check(on or Instances(2))


def weight(unit, source, value):
    def change(model):
        (found,) = (u for u in model["step"] if u["name"] == unit)
        found["weights"][source] = value

    return change


@pytest.fixture
def tight(monkeypatch):
    """Instances of which only tight-3 is sampled."""
    monkeypatch.setattr(cascades, "SAMPLED", ["tight-3"])
    return Instances(1)


def swapped(machine, first, second):
    """With two letters exchanged at state 0."""
    rows = list(map(list, machine.next))
    i, j = machine.column(first), machine.column(second)
    rows[0][i], rows[0][j] = rows[0][j], rows[0][i]
    return replace(machine, next=rows)


def test_every_check_is_made_to_fail_here():
    assert {check for claim in CLAIMS for check, _ in claim.roles()} == BROKEN


def test_every_claim_has_a_check_and_one_with_only_illustrations_says_so():
    for claim in CLAIMS:
        roles = {role for _, role in claim.roles()}
        assert roles and (claim.method == Method.ILLUSTRATED) == (roles == {"illustration"})


@breaks(
    ("check", "name", "wrong"),
    [
        (one_neuron.small_weights_give_a_rising_curve, "g", one_neuron.x + one_neuron.h),
        (one_neuron.stationary_points, "PIVOT", -sympy.sqrt(1 - 1 / w)),
        (one_neuron.stationary_points, "PIVOT", sympy.sqrt(1 - 1 / w**2)),
        (one_neuron.inputs_translate_the_curve, "g", 2 * one_neuron.x - one_neuron.h),
        (one_neuron.tangencies, "TIPPING_POINT", sympy.sqrt(w * (w - 1))),
        (one_neuron.tangencies, "TIPPING_POINT", -one_neuron.TIPPING_POINT),
        (one_neuron.one_fixpoint_in_each_region, "PIVOT", sympy.sqrt(1 - 1 / w**2)),
    ],
)
def test_a_wrong_formula(check, name, wrong, monkeypatch):
    monkeypatch.setattr(one_neuron, name, wrong)
    fails(check, "sympy does not confirm")


@breaks(
    ("name", "change", "check", "message"),
    [
        ("tight-3", weight("x1'", "x1", 1), cascades.the_bound_is_met, "tight-3: REFUTED"),
        ("counter", weight("b'", "b", "0.6"), cascades.the_counter_counts, "is wrong on"),
        ("counter", weight("a'", "a", -1), cascades.the_counter_counts, "no RNC₊"),
        ("recorder", weight("x'", "x", 1), cascades.the_recorder_isolates_each_word, "images meet"),
        ("transient", weight("x2'", "x1", 0), cascades.digits_alone_are_no_homomorphism, "commute"),
        ("even-length", weight("x'", "x", 4), cascades.a_falling_activation_alternates, "REFUTED"),
        (
            "lost-state",
            lambda model: model["alphabet"].update(s=[-6, -6]),
            cascades.equation_one_loses_a_state,
            "to only {1}",
        ),
    ],
)
def test_a_changed_weight(name, change, check, message, damage):
    damage(name, change)
    fails(check, message)


@breaks(
    ("check", "name", "wrong", "message"),
    [
        (examples.eventually_has_a_network, "eventually", PARITY, "no identity"),
        (examples.since_has_a_network, "since", replace(examples.since(), initial=1), "differs"),
        (examples.the_finite_grid_has_a_network, "grid", PARITY, "no identity"),
        (examples.modulo_seven_cycles, "modulo_seven", examples.sixteen(), "No word cycles"),
    ],
)
def test_an_example_with_another_function(check, name, wrong, message, monkeypatch):
    monkeypatch.setattr(examples, name, lambda: wrong)
    fails(check, message)


@breaks(("check",), [examples.sixteen_has_a_network])
def test_a_function_that_has_no_network(check, monkeypatch):
    monkeypatch.setattr(examples, "sixteen", lambda: PARITY)
    with pytest.raises(NotStarFreeError):
        check(None)


@breaks(
    ("check", "name", "wrong", "message"),
    [
        (examples.sums_need_many_states, "sum", lambda word: min(sum(word), 8), "prefixes 8 and 9"),
        (examples.sums_need_many_states, "sum", len, "no identity"),
        (
            examples.far_cells_need_many_states,
            "_is_at_goal",
            lambda w: "up" in w,
            "prefixes 0 and 1",
        ),
    ],
)
def test_the_prefixes_of_a_regular_function_run_out(check, name, wrong, message, monkeypatch):
    monkeypatch.setattr(examples, name, wrong, raising=False)
    fails(check, message)


def test_a_swapped_entry_of_a_specification(damage):
    damage("trained-since.spec", lambda machine: machine["next"][0].reverse())
    (result,) = reproduce_paper("Example 4")
    assert not result and result.outcome == "failed"


@breaks(
    ("check", "change", "message"),
    [
        (
            cascades.cascades_implement_the_functions,
            lambda machine: swapped(machine, "set1", "reset1"),
            "is wrong on",
        ),
        (
            cascades.repeated_words_stop_the_cascade,
            lambda machine: replace(machine, next=[(q, (q + 1) % 3, q, q) for q in range(3)]),
            "still moves",
        ),
    ],
)
def test_a_changed_cascade(check, change, message, tight, monkeypatch):
    assert check(tight)
    changed = change(cascades._as_automaton(tight.cascade("tight-3")))
    monkeypatch.setattr(cascades, "_as_automaton", lambda _: changed)
    fails(check, message, tight)


def test_more_states_than_the_bound(tight):
    larger = replace(tight.cascade("tight-3"), automaton=examples.sixteen())
    tight.cascade = lambda _: larger
    fails(cascades.the_bound_is_met, "tight-3 needs 18 states", tight)


@breaks(
    ("check", "method", "wrong", "message"),
    [
        (cascades.orbits_converge, "after", lambda *_: {"x1": (-1, 1)}, "no single limit"),
        (cascades.digits_name_limits_and_states, "digit", lambda *_: 1, "two limits"),
        (cascades.digits_name_limits_and_states, "label", lambda *_: "0", "label changes"),
    ],
)
def test_wrong_orbits(check, method, wrong, message, tight, monkeypatch):
    monkeypatch.setattr(Orbits, method, wrong)
    fails(check, message, tight)


def test_a_letter_that_is_no_identity(tight):
    cascade = tight.cascade("tight-3")
    nudged = replace(cascade, _tables=replace(cascade._tables, identity="reset1"))
    tight.cascade = lambda _: nudged
    fails(cascades.digits_name_limits_and_states, "two states", tight)


def test_a_negative_weight_does_not_settle(monkeypatch):
    monkeypatch.setattr(cascades, "structure", lambda m: replace(structure(m), is_rnc_plus=True))
    monkeypatch.setattr(cascades, "_MOST_STEPS", 200)
    orbits = Orbits(model_from_weights([[-4]], [[0]], letters="e", start=[1]))
    with pytest.raises(UndecidedError, match="has not settled"):
        orbits.settle(orbits.after([]), "e")


def test_a_box_with_two_attractors_has_no_digit():
    orbits = Orbits(paper_model("tight-3"))
    assert orbits.digit(orbits.settle({"x1": (Fraction(1, 2), Fraction(1))}, "e"), "x1") == 3
    with pytest.raises(CheckFailedError, match="holds a pivot"):
        orbits.digit(orbits.settle({"x1": (Fraction(-1, 2), Fraction(1))}, "e"), "x1")


@breaks(
    ("function", "wrong", "check"),
    [
        ("minimise", lambda m: m, machines.minimal_states_are_residuals),
        (
            "minimise",
            lambda m: replace(m, initial=m.size - 1),
            machines.minimal_states_are_residuals,
        ),
        (
            "minimise",
            lambda m: swapped(m, "a", "b"),
            machines.finite_systems_map_onto_canonical_ones,
        ),
        ("minimise", lambda m: m, machines.identities_fix_every_state),
        ("_image", lambda table, psi: table, machines.representations_give_equivalent_systems),
    ],
)
def test_a_wrong_function_on_machines(function, wrong, check, monkeypatch):
    monkeypatch.setattr(machines, function, wrong)
    fails(check, "Moore")


@breaks(("check",), [machines.aperiodic_machines_compile])
def test_a_periodic_machine_has_no_network(check, monkeypatch):
    monkeypatch.setattr(machines, "machines", lambda: [PARITY])
    monkeypatch.setattr(machines, "_is_aperiodic", lambda _: True)
    with pytest.raises(NotStarFreeError):
        check(None)
