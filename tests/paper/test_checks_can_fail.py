"""Each kind of check fails when its formula, network, table or library function is wrong."""

from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

from rncproof import Moore, load_model
from rncproof.paper import (
    canonical,
    construction,
    convergence,
    counter,
    equivalence,
    examples,
    expressivity,
    instances,
    one_neuron,
    recorder,
    reference,
    reproduce_paper,
)
from rncproof.paper.failure import CheckFailedError
from rncproof.paper.one_neuron import w
from rncproof.paper.orbits import Orbits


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


@pytest.mark.parametrize(
    ("name", "wrong", "claims"),
    [
        ("PIVOT", sympy.sqrt(1 - 1 / w**2), [9, 11, 12]),
        ("PIVOT", -sympy.sqrt(1 - 1 / w), [9, 11, 12]),
        ("TIPPING_POINT", sympy.sqrt(w * (w - 1)), [9, 11, 12]),
        ("g", one_neuron.x + one_neuron.h, [8, 10]),
    ],
)
def test_a_wrong_formula(name, wrong, claims, monkeypatch):
    monkeypatch.setattr(one_neuron, name, wrong)
    results = reproduce_paper([f"Proposition {number}" for number in claims])
    assert [result.outcome for result in results] == ["failed"] * len(claims)


def test_a_wrong_reference_value(monkeypatch):
    pivot, tipping_point = reference.PIVOTS["2"]
    monkeypatch.setitem(reference.PIVOTS, "2", (pivot, tipping_point[:-4] + "0000"))
    fails(reference.pivots, "w = 2: Arb does not give")
    monkeypatch.setitem(reference.FIXPOINTS, ("2", "0"), {"0": 2})
    fails(reference.fixpoints, r"digits \[1, 2, 3\]")


@pytest.mark.parametrize(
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


def test_a_swapped_entry_of_a_specification(damage):
    damage("trained-since.spec", lambda machine: machine["next"][0].reverse())
    (result,) = reproduce_paper("Example 4")
    assert not result and result.outcome == "failed"


@pytest.mark.parametrize(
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
    fails(expressivity.languages_are_star_free, "still moves", small)
    network.automaton = replace(network.automaton, next=rows)
    fails(expressivity.languages_are_star_free, "cycles states", small)


def test_a_letter_that_is_no_identity():
    small, network = only("tight-3")
    network.identity = "nudge1"
    fails(equivalence.psi_is_constant_along_the_identity, "ψ changes", small)
    fails(equivalence.psi_is_constant_on_classes, "ψ splits", small)


def test_digits_that_do_not_separate_fixpoints(monkeypatch):
    small, _ = only("tight-3")
    monkeypatch.setattr(Orbits, "digit", lambda *_: 1)
    fails(equivalence.equal_digits_mean_equal_limits, "two limits", small)
    fails(convergence.limits_are_fixpoints, "no fixpoint", small)


def test_digits_in_place_of_their_classes(monkeypatch):
    def eta(network, level):
        words = equivalence._with_successors(network)
        return {word: network.sample(word).digits[:level] for word in words}

    monkeypatch.setattr(equivalence, "rho", eta)
    fails(equivalence.names_determine_their_successors, "two successors", only("transient")[0])


def test_a_box_with_two_attractors_has_no_limit():
    orbits = Orbits(load_model(instances.NETWORKS / "tight-3.json"), 2)
    assert orbits.digits(orbits.limit({"x1": (Fraction(1, 2), Fraction(1))}, "e")) == (3,)
    with pytest.raises(CheckFailedError, match="No single limit"):
        orbits.limit({"x1": (Fraction(-1, 2), Fraction(1))}, "e")


@pytest.mark.parametrize(
    ("function", "wrong", "check"),
    [
        ("minimise", lambda m: m, canonical.minimal_states_are_residuals),
        (
            "minimise",
            lambda m: swapped(m, 0, "a", "b"),
            canonical.finite_systems_map_onto_canonical_ones,
        ),
        ("identity_letters", lambda m: (), canonical.identities_fix_every_state),
        ("access_words", lambda m: {0: ()}, canonical.states_are_classes_of_words),
        ("_image", lambda table, psi: table, canonical.representations_give_equivalent_systems),
    ],
)
def test_a_wrong_function_on_machines(function, wrong, check, monkeypatch):
    monkeypatch.setattr(canonical, function, wrong)
    fails(check, "Moore")


def test_a_swapped_residual(monkeypatch):
    machine = Moore(("a", "b"), 0, ((1, 0), (1, 1)), ("0", "1"))
    residuals = dict(canonical.machines()[machine])
    first, second = tuple("bba"), tuple("bbb")
    residuals[first], residuals[second] = residuals[second], residuals[first]
    monkeypatch.setattr(canonical, "machines", lambda: {machine: residuals})
    fails(canonical.states_determine_residuals, "two residuals")
    fails(canonical.residuals_form_a_canonical_machine, "does not implement")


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
