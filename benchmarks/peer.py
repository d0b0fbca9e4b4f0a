"""AALpy's KV learner with the random W-method, as a way to expose a wrong network.

It counts as exposing the network if any output that it sees differs from the specification's,
whether or not that reaches the automaton that it learns.
"""

import random
import time

import numpy as np
from aalpy.base import SUL
from aalpy.learning_algs import run_KV
from aalpy.oracles import RandomWMethodEqOracle

from rncproof import Model, Moore
from rncproof.prover.counterexamples.runs import Oracle


class _ExposedError(Exception):
    pass


class _Network(SUL):
    def __init__(self, model: Model, specification: Moore):
        super().__init__()
        self.has_empty_word = model.empty_word
        self.oracle, self.specification = Oracle(model), specification
        self.moves = {letter: np.array([i]) for i, letter in enumerate(model.letters)}

    def pre(self):
        self.point, self.state = self.oracle.dynamics.start, self.specification.initial

    def post(self):
        pass

    def step(self, letter):
        if letter is not None:
            self.point = self.oracle.dynamics.step(self.point, self.moves[letter])
            self.state = self.specification.step(self.state, letter)
        elif not self.has_empty_word:
            return self.specification.output[self.state]
        [label] = self.oracle.label(self.point)
        if label != self.specification.output[self.state]:
            raise _ExposedError
        return label


def exposes(model: Model, specification: Moore, seconds: float = 0) -> bool:
    """Learns once at the defaults, and then repeats the equivalence test until time is up."""
    deadline = time.perf_counter() + seconds
    random.seed(0)
    letters, network = list(model.letters), _Network(model, specification)
    try:
        learned = run_KV(
            letters, network, RandomWMethodEqOracle(letters, network), "moore", print_level=0
        )
        while time.perf_counter() < deadline:
            if word := RandomWMethodEqOracle(letters, network).find_cex(learned):
                network.query(word)
    except _ExposedError:
        return True
    return False
