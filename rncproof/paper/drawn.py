"""RNC₊ with random weights, so that nobody has chosen the functions that they compute."""

from dataclasses import replace
from random import Random

from rncproof.api.models import model_from_weights
from rncproof.network.model import Bits, Model

IDENTITY = "e"
NEURONS = 3
SEEDS = range(4)


def drawn_network(seed: int, one_bit: bool) -> Model:
    """The output is the sign of the last neuron, or those of all.

    Each neuron has w = 8, and gets ±4 from the one before it. An input of size 4 or less leaves it
    as it is, and one of 12 or more sets it at once. No other occurs, so e is an identity.
    """
    random = Random(seed)
    recurrent = [[8 * (i == j) for j in range(NEURONS)] for i in range(NEURONS)]
    for i in range(1, NEURONS):
        recurrent[i][i - 1] = random.choice((-4, 4))
    # Under ±8 a neuron is set or left alone, according to the one before it.
    choices = [(-16, 0, 16), *[(-8, -8, 0, 8, 8)] * (NEURONS - 1)]
    inputs = [[0, *random.choices(own, k=4)] for own in choices]
    letters = [IDENTITY, *"abcd"]
    model = model_from_weights(recurrent, inputs, letters=letters, start=[-1] * NEURONS)
    return model if one_bit else replace(model, readout=(), output=Bits(model.coordinates))
