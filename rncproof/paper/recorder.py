"""One neuron, x′ = tanh(x/4 + z), whose state records the whole word.

Each reachable state is isolated, so any labelling of them is a continuous grounding.
"""

from fractions import Fraction
from itertools import combinations

from rncproof.paper.failure import require
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.orbits import Orbits, inside, meet, point


def words_reach_isolated_states(networks: PaperNetworks) -> str:
    model = networks.model("recorder")
    orbits = Orbits(model)
    everything, start = {"x": (Fraction(-1), Fraction(1))}, point(model.state)
    require(orbits.weights["x"] > 0, "The recorder's step is not one to one.")
    require(inside(start, everything), "The recorder starts outside [−1, 1].")
    pieces = [start, *(orbits.after([letter], everything) for letter in model.letters)]
    require(
        not any(meet(a, b) for a, b in combinations(pieces, 2)),
        "The recorder's start and its letters' images of [−1, 1] are not disjoint.",
    )
    return (
        "The recorder is x′ = tanh(x/4 + z). Its start and its letters' images of [−1, 1] are "
        "disjoint. So each word has an isolated state of its own, which a grounding without a "
        "margin may label in any way."
    )
