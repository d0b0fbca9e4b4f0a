"""The cascade as a value."""

import json
from pathlib import Path

import networkx
import pytest

import rncproof
from rncproof import InputError, extract_cascade, load_cascade, paper_model
from tests.checker.builders import CASCADE, edit, text
from tests.report.samples import NAMES, latches, parsed, prose, renamed

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def result():
    return rncproof.certify(paper_model("tight-9"), rncproof.paper_specification("tight-9"))


def test_it_is_the_cascade_of_the_certificate(result):
    cascade, written = result.cascade, json.loads(result.certificate)["cascade"]
    assert cascade.proved and cascade.identity == "e" and cascade.order == ("x1", "x2")
    assert float(cascade.pivots["x1"]) == pytest.approx(0.75**0.5)
    assert [(list(s.digits), s.next, s.maps_to) for s in cascade.states] == [
        (s["digits"], s["next"], s["maps_to"]) for s in written["states"]
    ]
    assert load_cascade(result) == cascade


def test_steps_commute_with_psi_and_reach_the_limits(result):
    cascade = result.cascade
    for state in cascade.states:
        for letter in cascade.letters:
            image = result.automaton.step(state.maps_to, letter)
            assert cascade.step(state, letter).maps_to == image
    state, found = (
        cascade.state_after("nudge1 reset2"),
        rncproof.limit(result.model, "nudge1 reset2", "e"),
    )
    assert state.digits == found.digits == (3, 1)
    assert all(state.fixpoint[x].low <= float(found.state[x]) + 1e-15 for x in cascade.order)
    assert float(state.fixpoint["x2"]) == pytest.approx(float(found.state["x2"]), abs=1e-13)


def test_each_neuron_has_its_semiautomaton(result):
    first, second = map(result.cascade.semiautomaton, result.cascade.order)
    assert [first[(), digit, "nudge1"] for digit in (1, 2, 3)] == [1, 3, 3]
    assert (len(first), len(second), second[(1,), 2, "reset2"]) == (3 * 7, 9 * 7, 1)


def test_networkx_gets_every_transition(result):
    graph = result.cascade.to_networkx()
    assert graph.number_of_edges() == 9 * 7 and graph.nodes[0]["digits"] == (2, 2)
    assert graph.has_edge(0, result.cascade.states[0].next["set1"], "set1")
    # No letter leads back to a middle fixpoint.
    assert networkx.number_strongly_connected_components(graph) == 4


def test_digits_follow_the_cascade_order_whatever_the_coordinates():
    document = latches(2, 2)
    straight = load_cascade(text(document).encode())
    document["cascade"]["order"].reverse()
    turned = load_cascade(text(document).encode())
    assert [s.digits for s in turned.states] == [s.digits[::-1] for s in straight.states]
    assert [s.fixpoint for s in turned.states] == [s.fixpoint for s in straight.states]


def test_a_compiled_network_has_one_and_its_sets_may_come_in_any_order():
    cascade = load_cascade(rncproof.compile_specification(rncproof.Formula("p S q")))
    assert cascade.step(cascade.states[0], "{q,p}") == cascade.state_after("{q,p} {p}")
    assert cascade.state_after("{q}").digits == (3,)


def test_only_a_valid_certificate_gives_a_cascade():
    with pytest.raises(rncproof.InvalidCertificateError):
        load_cascade(text(edit(CASCADE, {"cascade.states.0.maps_to": 1})).encode())
    with pytest.raises(InputError, match="has no cascade"):
        load_cascade(ROOT / "certificates/parity.cert.json")
    assert (
        rncproof.certify(ROOT / "examples/latch.json", ROOT / "examples/latch.dot").cascade is None
    )


def test_an_extracted_cascade_has_the_same_tables_and_says_that_it_is_unproved(result):
    extracted = extract_cascade(result.model, "e")
    assert extracted.states == result.cascade.states and not extracted.proved
    assert "unproved" in repr(extracted) and str(extracted).startswith("Unproved. ")
    assert "UNPROVED" in prose(parsed(extracted._repr_html_()))
    assert extracted.to_networkx().graph == {"proved": False}


def test_any_letter_has_a_cascade():
    (forgetful,) = extract_cascade(ROOT / "examples/latch.json", "e").states
    assert forgetful.digits == (1,) and set(forgetful.next.values()) == {0}
    assert [s.digits for s in extract_cascade(paper_model("tight-3"), "nudge1").states] == [
        (3,),
        (1,),
    ]
    # The counter forgets all in the limit, and there its outputs tie.
    assert extract_cascade(paper_model("counter"), "0").automaton.output == (None,)


def test_what_has_no_cascade_is_refused(result):
    cascade = result.cascade
    for call, message in (
        (lambda: extract_cascade(ROOT / "tests/data/cases/parity.json", "e"), "no cascade"),
        (lambda: cascade.step(cascade.states[0], "f"), "not a letter"),
        (lambda: cascade.step(0, "e"), "one of the cascade's `states`"),
        (lambda: cascade.semiautomaton("y"), "not a neuron"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(rncproof.UndecidedError):
        extract_cascade(result.model, "e", timeout=0)


def test_names_stay_text_in_its_picture():
    cascade = load_cascade(text(renamed(CASCADE, *NAMES[:3])).encode())
    assert not parsed(cascade._repr_html_()).findall(".//script")
    assert all(line.isprintable() for line in str(cascade).splitlines())


def test_every_repr_is_short(result):
    good = rncproof.certify(ROOT / "examples/good.json", ROOT / "examples/no-aaa.dot")
    traced = rncproof.trace(good.model, "a b e^50")
    values = [good, good.model, good.cascade, good.cascade.states[0], traced, traced[-1]]
    values += [good.theorem, result.automaton, rncproof.limit(good.model, "a", "e")]
    values += [rncproof.describe_neuron(2, 0), rncproof.describe_neuron(2, 0).fixpoints]
    assert [repr(value) for value in values if len(repr(value)) > 200] == []
