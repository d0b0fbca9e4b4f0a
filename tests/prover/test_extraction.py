"""Finding the automaton without a specification."""

from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.prover.certify import certify
from rncproof.prover.decide import decide
from rncproof.prover.options import Options
from tests.prover.networks import network, trained, unit


def test_the_first_proof_attempt_is_on_the_right_automaton(monkeypatch):
    model, specification = trained("grid3x3-elman8-noisy-0")
    tried = []

    def give_up(problem, seed, clock):
        tried.append(problem.automaton)
        yield 0

    monkeypatch.setattr("rncproof.prover.decide.decide", give_up)
    outcome = certify(model, None, Options(ignore_empty=True))
    assert tried == [minimise(specification)]
    assert (outcome.verdict, outcome.certificate, outcome.automaton) == ("unknown", None, tried[0])
    assert any("NOT proved" in note for note in outcome.notes)


def test_each_identity_letter_must_be_one():
    model = network(alphabet={"set": [8], "reset": [-8], "e": [0], "pad": [1]})
    assert certify(model, None, Options(identities=("e", "pad"))).theorem.cascade_states == 2
    model = network(alphabet={"set": [8], "reset": [-8], "e": [0], "leak": [-8]})
    for identities in (("e", "leak"), ("leak", "e")):
        outcome = certify(model, None, Options(identities=identities))
        assert (outcome.verdict, outcome.theorem.identity) == ("refuted", "leak")


def test_a_counter_has_an_automaton_on_the_words_of_an_assumption():
    model = network(
        alphabet={"up": [1], "down": [-1]},
        state={"x": 0},
        step=[unit("x'", {"x": 1, "u": 1}, activation="relu")],
        output={"value": "x", "thresholds": ["0.5"], "labels": ["0", "1"]},
    )
    rows = ((1, 3), (2, 0), (3, 1), (3, 3))
    between_0_and_2 = Moore(model.letters, 0, rows, ("1", "1", "1", "0"))
    outcome = certify(model, None, Options(assumption=between_0_and_2, timeout=5))
    assert outcome.verdict == "proved"
    assert outcome.automaton == minimise(Moore(model.letters, 0, rows, ("0", "1", "1", None)))


def test_one_long_counterexample_is_used_until_it_is_explained(monkeypatch):
    """x counts the a's down from 20, which no short random walk shows."""
    model = network(
        alphabet={"a": [-1], "b": [0]},
        state={"x": "19.5"},
        step=[unit("x'", {"x": 1, "u": 1}, activation="relu")],
        output={"value": "x", "thresholds": ["0.25"], "labels": ["0", "1"]},
    )
    sizes = []

    def only_once(problem, seed, clock):
        sizes.append(problem.automaton.size)
        return (yield from decide(problem, seed, clock)) if len(sizes) == 1 else None

    monkeypatch.setattr("rncproof.prover.decide.decide", only_once)
    assert certify(model, None, Options()).automaton.size == 21
    assert sizes == [1, 21]
