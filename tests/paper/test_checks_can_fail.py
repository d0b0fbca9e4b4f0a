"""Each check fails when the claim's hypothesis is dropped, or its formula or network is wrong."""

from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

from rncproof import Moore, NotStarFreeError, load_model, paper_model
from rncproof.network.structure import structure
from rncproof.paper import (
    canonical,
    construction,
    convergence,
    counter,
    drawn,
    equivalence,
    examples,
    expressivity,
    instances,
    one_neuron,
    orbits,
    recorder,
    reference,
    reproduce,
    reproduce_paper,
)
from rncproof.paper.failure import CheckFailedError
from rncproof.paper.one_neuron import w
from rncproof.paper.orbits import Orbits
from rncproof.paper.results import Method, Role, Status
from tests.prover.networks import CASES

BROKEN = set()
PARITY = Moore(("0", "1"), 0, ((0, 1), (1, 0)), ("0", "1"))


def breaks(names, rows):
    """Parametrises a test that makes the `check` of each row fail, and notes those checks."""
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    BROKEN.update(row[names.index("check")] for row in rows)
    return pytest.mark.parametrize(names, rows)


def fails(check, message, on=None):
    with pytest.raises(CheckFailedError, match=message):
        check(on or instances.PaperNetworks(1))


def weight(unit, source, value):
    def change(model):
        (found,) = (u for u in model["step"] if u["name"] == unit)
        found["weights"][source] = value

    return change


def only(name):
    """Networks of which one is sampled, and that network."""
    small = instances.PaperNetworks(1)
    network = small.certified(name)
    small.sampled = lambda: [network]
    return small, network


def swapped(machine, state, first, second):
    rows = list(map(list, machine.next))
    i, j = machine.column(first), machine.column(second)
    rows[state][i], rows[state][j] = rows[state][j], rows[state][i]
    return replace(machine, next=rows)


def test_every_check_but_an_illustration_is_made_to_fail_here():
    roles = [entry for claim in reproduce.CLAIMS.values() for entry in claim.roles()]
    assert {check for check, role in roles if role != Role.ILLUSTRATION} - BROKEN == set()


def test_a_claim_whose_status_no_check_tests_is_called_illustrated():
    for claim in reproduce.CLAIMS.values():
        tested = claim.counterexample if claim.status == Status.FAILS else claim.checks
        assert (claim.method == Method.ILLUSTRATED) == (not tested), claim.name


@breaks(
    ("check", "name", "wrong"),
    [
        (one_neuron.zeros_lie_between_the_bounds, "tanh", sympy.sinh),
        (one_neuron.small_weights_give_a_rising_curve, "g", one_neuron.x + one_neuron.h),
        (one_neuron.stationary_points, "PIVOT", -sympy.sqrt(1 - 1 / w)),
        (one_neuron.slope_has_three_signs, "PIVOT", sympy.sqrt(1 - 1 / w**2)),
        (one_neuron.tipping_points_are_ordered, "TIPPING_POINT", -one_neuron.TIPPING_POINT),
        (one_neuron.maximum_exceeds_minimum, "TIPPING_POINT", sympy.sqrt(w * (w - 1))),
        (one_neuron.inputs_translate_the_curve, "g", 2 * one_neuron.x - one_neuron.h),
        (one_neuron.tangencies, "TIPPING_POINT", sympy.sqrt(w * (w - 1))),
        (one_neuron.one_fixpoint_in_each_region, "PIVOT", sympy.sqrt(1 - 1 / w**2)),
    ],
)
def test_a_wrong_formula(check, name, wrong, monkeypatch):
    monkeypatch.setattr(one_neuron, name, wrong)
    fails(check, "sympy does not confirm")


@breaks(("check",), [convergence.a_flat_piece_lets_the_state_wander])
def test_inputs_that_do_not_converge(check, monkeypatch):
    monkeypatch.setattr(convergence, "PHASE", convergence.TIME)
    fails(check, "is 1, not 0")


def test_a_wrong_reference_value(monkeypatch):
    pivot, tipping_point = reference.PIVOTS["2"]
    monkeypatch.setitem(reference.PIVOTS, "2", (pivot, tipping_point[:-4] + "0000"))
    fails(reference.pivots, "w = 2: Arb does not give")
    monkeypatch.setitem(reference.FIXPOINTS, ("2", "0"), {"0": 2})
    fails(reference.fixpoints, r"digits \[1, 2, 3\]")


@breaks(
    ("name", "change", "check", "message"),
    [
        ("tight-3", weight("x1'", "x1", 1), expressivity.the_bound_is_met, "tight-3: REFUTED"),
        ("counter", weight("b'", "b", "0.51"), counter.it_counts_on_all_short_words, "off by"),
        ("counter", weight("b'", "b", "0.50001"), counter.it_counts_on_long_words, "off by"),
        ("counter", weight("a'", "a", 2), counter.its_margin_vanishes, "No single limit"),
        ("counter", lambda m: m["state"].update(a=1), counter.the_bound_is_below_one_half, "add"),
        ("recorder", weight("x'", "x", 1), recorder.words_reach_isolated_states, "not disjoint"),
        (
            "lost-state",
            lambda model: model["alphabet"].update(s=[-6, -6]),
            construction.equation_one_loses_a_state,
            "to only {1}",
        ),
        (
            "transient",
            weight("x2'", "x1", 0),
            equivalence.digits_alone_are_no_homomorphism,
            "commute",
        ),
        (
            "even-length",
            weight("x'", "x", 4),
            convergence.a_falling_activation_alternates,
            "REFUTED",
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


def test_a_swapped_entry_of_a_specification(damage):
    damage("trained-since.spec", lambda machine: machine["next"][0].reverse())
    (result,) = reproduce_paper("Example 4")
    assert not result and result.outcome == "failed"


@breaks(
    ("check", "message"),
    [
        (construction.cascades_map_onto_their_automata, "depends on a later one"),
        (construction.fixpoints_give_the_same_tables, "is wrong"),
        (expressivity.cascades_implement_the_functions, "is wrong on"),
    ],
)
def test_a_swapped_entry_of_a_cascade(check, message):
    small, network = only("tight-9")
    assert check(small)
    network.cascade = swapped(network.cascade, 0, "set1", "reset1")
    fails(check, message, small)


def test_a_cascade_that_maps_astray():
    small, network = only("tight-3")
    network.maps_to.reverse()
    fails(construction.cascades_map_onto_their_automata, "does not map onto", small)


def test_a_cascade_that_cycles():
    small, network = only("tight-3")
    rows = tuple((q, (q + 1) % 3, q, q) for q in range(3))
    network.cascade = replace(network.cascade, next=rows)
    fails(expressivity.repeated_words_stop_the_cascade, "still moves", small)


@breaks(("check",), [expressivity.functions_are_aperiodic, expressivity.languages_are_star_free])
def test_a_network_that_is_no_cascade_computes_parity(check, monkeypatch):
    monkeypatch.setattr(drawn, "SEEDS", [0])
    monkeypatch.setattr(drawn, "drawn_network", lambda *_: load_model(CASES / "parity.json"))
    fails(check, "is not aperiodic")


@breaks(("check",), [expressivity.aperiodic_machines_compile])
def test_a_periodic_machine_has_no_network(check, monkeypatch):
    monkeypatch.setattr(expressivity, "machines", lambda: [PARITY])
    monkeypatch.setattr(expressivity, "_is_aperiodic", lambda _: True)
    fails(check, "No RNC₊ is built")


def test_more_states_than_the_bound():
    small, network = only("tight-3")
    network.automaton = examples.sixteen()
    fails(expressivity.the_bound_is_met, "tight-3 needs 18 states", small)


@breaks(
    ("check", "message"),
    [
        (equivalence.psi_is_constant_along_the_identity, "ψ changes"),
        (equivalence.psi_is_constant_on_classes, "ψ splits"),
    ],
)
def test_a_letter_that_is_no_identity(check, message):
    small, network = only("tight-3")
    network.identity = "nudge1"
    fails(check, message, small)


@breaks(("check",), [convergence.orbits_converge])
def test_a_negative_weight_does_not_converge(check, monkeypatch):
    small, network = only("tight-3")
    (unit,) = network.model.step
    flipped = replace(network.model, step=(replace(unit, weights={**unit.weights, "x1": -4}),))
    monkeypatch.setattr(orbits, "structure", lambda m: replace(structure(m), is_rnc_plus=True))
    network.orbits = Orbits(flipped)
    fails(check, "alternates for ever", small)


@breaks(("check",), [convergence.limits_are_fixpoints])
def test_a_state_on_the_way_is_no_fixpoint(check, monkeypatch):
    small, _ = only("tight-3")
    monkeypatch.setattr(Orbits, "limit", lambda self, box, letter: self.after([letter], box))
    fails(check, "no fixpoint", small)


@breaks(("check",), [equivalence.equal_digits_mean_equal_limits])
def test_digits_that_do_not_separate_fixpoints(check, monkeypatch):
    small, _ = only("tight-3")
    monkeypatch.setattr(Orbits, "digit", lambda *_: 1)
    fails(check, "two limits", small)


def test_a_box_with_two_attractors_has_no_limit():
    tight = Orbits(paper_model("tight-3"))
    assert tight.digits(tight.limit({"x1": (Fraction(1, 2), Fraction(1))}, "e")) == (3,)
    with pytest.raises(CheckFailedError, match="No single limit"):
        tight.limit({"x1": (Fraction(-1, 2), Fraction(1))}, "e")


@breaks(
    ("function", "wrong", "check"),
    [
        ("minimise", lambda m: m, canonical.minimal_states_are_residuals),
        (
            "minimise",
            lambda m: swapped(m, 0, "a", "b"),
            canonical.finite_systems_map_onto_canonical_ones,
        ),
        ("minimise", lambda m: m, canonical.identities_fix_every_state),
        ("access_words", lambda m: {0: ()}, canonical.states_are_classes_of_words),
        ("_image", lambda table, psi: table, canonical.representations_give_equivalent_systems),
    ],
)
def test_a_wrong_function_on_machines(function, wrong, check, monkeypatch):
    monkeypatch.setattr(canonical, function, wrong)
    fails(check, "Moore")


@breaks(("check",), [canonical.residuals_form_a_canonical_machine])
def test_a_swapped_residual(check, monkeypatch):
    machine = Moore(("a", "b"), 0, ((1, 0), (1, 1)), ("0", "1"))
    residuals = dict(canonical.machines()[machine])
    first, second = tuple("bba"), tuple("bbb")
    residuals[first], residuals[second] = residuals[second], residuals[first]
    monkeypatch.setattr(canonical, "machines", lambda: {machine: residuals})
    fails(canonical.states_determine_residuals, "two residuals")
    fails(check, "does not implement")


def test_prefixes_of_a_regular_function_run_out():
    def prefix(i):
        return [1] * i, []

    def capped(word):
        return min(sum(word), 8)

    assert examples.require_distinct_residuals(capped, 0, prefix, neurons=1)
    with pytest.raises(CheckFailedError, match="prefixes 8 and 9"):
        examples.require_distinct_residuals(capped, 0, prefix, neurons=2)
    with pytest.raises(CheckFailedError, match="no identity"):
        examples.require_distinct_residuals(capped, 1, prefix, neurons=1)
