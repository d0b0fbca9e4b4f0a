"""The cascade of any RNC₊ under any letter, with no proof that the network follows it."""

import numpy as np

from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.certificate.cascade import Cascade
from rncproof.errors import UndecidedError
from rncproof.network.evaluate.margins import Labeller
from rncproof.network.model import Model
from rncproof.network.structure import Structure
from rncproof.prover.cascade.evidence import cascade_of
from rncproof.prover.cascade.tables import CascadeTables, NoCascadeError
from rncproof.prover.invariants.growth import LEAST_MARGIN
from rncproof.prover.scheduling.arithmetic import search_arithmetic
from rncproof.prover.scheduling.schedule import Clock, OutOfTimeError


def unproved_cascade(model: Model, shape: Structure, letter: str) -> tuple[Cascade, Moore]:
    """The cascade, and its minimal automaton. A fixpoint on a tie has the output None."""
    clock = Clock(float("inf"))
    with search_arithmetic():
        try:
            tables = CascadeTables(model, shape, letter)
            clock.finish(tables.build())
            limits = np.array([state.limit for state in tables.states])
            automaton = minimise(tables.machine(Labeller(model)(limits, LEAST_MARGIN)))
            maps_to = tables.homomorphism(automaton)
            assert maps_to is not None, "a machine maps onto its minimal one"
            _, cascade = clock.finish(cascade_of(tables, maps_to))
        except NoCascadeError as error:
            raise UndecidedError(f"no cascade: {error}") from None
        except OutOfTimeError:
            raise UndecidedError("no cascade: the time ran out") from None
    return cascade, automaton
