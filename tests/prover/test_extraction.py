"""Finding the automaton without a specification."""

from rncproof.automata.algebra import minimise
from rncproof.prover import investigation
from rncproof.prover.certify import certify
from rncproof.prover.task import Options
from tests.prover.networks import network, trained


def test_the_first_proof_attempt_is_on_the_right_automaton(monkeypatch):
    model, specification = trained("grid3x3-elman8-noisy-0")
    tried = []

    def give_up(problem, seed, clock):
        tried.append(problem.automaton)
        yield 0

    monkeypatch.setattr(investigation, "decide", give_up)
    outcome = certify(model, None, Options(ignore_empty=True))
    assert tried == [minimise(specification)]
    assert (outcome.verdict, outcome.certificate, outcome.automaton) == ("unknown", None, tried[0])
    assert any("NOT proved" in note for note in outcome.notes)


def test_each_identity_letter_must_be_one():
    model = network(alphabet={"set": [8], "reset": [-8], "e": [0], "pad": [1]})
    assert certify(model, None, Options(identities=("e", "pad"))).verdict == "proved"
    model = network(alphabet={"set": [8], "reset": [-8], "e": [0], "leak": [-8]})
    for identities in (("e", "leak"), ("leak", "e")):
        outcome = certify(model, None, Options(identities=identities))
        assert (outcome.verdict, outcome.theorem.identity) == ("refuted", "leak")
