import pytest

from rncproof.prover.certify import certify
from rncproof.prover.options import Options
from tests.prover.networks import CORPUS, expected_rows, trained

ROWS = expected_rows(CORPUS)


@pytest.mark.parametrize(
    "name",
    [
        "count3-tri8-noisy-1",
        "flipflop3-tri8-plain-1",
        "once-tri32-noisy-1",
        "parity-elman8-noisy-1",
        "since-stack16-noisy-0",
        "since-stack16-noisy-1",
        "tomita2-tri8-plain-1",
        "tomita4-mlp8-noisy-0",
        "tomita7-mlp8-noisy-0",
    ],
)
def test_trained_networks_get_their_verdicts(name):
    outcome = certify(*trained(name), Options())
    assert outcome.verdict == ROWS[name]["verdict"]
    if outcome.verdict == "proved":
        assert str(outcome.theorem.cascade_states).lower() == ROWS[name]["cascade_states"]


@pytest.mark.parametrize(
    "name", ["count3-tri8-noisy-1", "suffix-tri8-plain-0", "parity-elman8-noisy-0"]
)
def test_without_a_specification_the_specification_is_found(name):
    model, specification = trained(name)
    outcome = certify(model, None, Options())
    assert (outcome.verdict, outcome.automaton) == ("proved", specification)


@pytest.mark.parametrize("name", ["tomita7-tri8-noisy-1", "dyck2-mlp8-noisy-1"])
def test_the_same_input_gives_the_same_bytes(name):
    first, second = (certify(*trained(name), Options()).certificate for _ in range(2))
    assert first is not None
    assert first == second
