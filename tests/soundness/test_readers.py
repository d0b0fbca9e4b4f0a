import json
import random

from tests.soundness.damage import damage
from tests.soundness.effort import THOROUGH
from tests.soundness.networks import random_model, with_gates
from tests.soundness.readers import assert_readers_agree


def test_the_two_model_readers_agree_on_damaged_models():
    rng, accepted, trials = random.Random(0), 0, 20_000 if THOROUGH else 300
    for trial in range(trials):
        model = with_gates(random_model(rng), rng) if trial % 2 else random_model(rng)
        accepted += assert_readers_agree(json.dumps(damage(model, rng)).encode())
    assert trials / 10 < accepted < trials
