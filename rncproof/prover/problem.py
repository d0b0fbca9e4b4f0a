"""What every search is given, and what it hands back with a proof or without one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import Bounds, Invariant
from rncproof.network.arrays import Floats, Indices
from rncproof.network.dynamics import Dynamics, Move, Tolerance, exact_step_work, whole_letters
from rncproof.network.margins import OutputMargins
from rncproof.network.model import Model
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work

NOWHERE = -1
# Floats are not trusted with a smaller one.
LEAST_MARGIN = 1e-10
CHECKING_BUDGET = 10 * SECOND
# Roughly the microseconds to write, read and check one piece of a cut image, with plain boxes and
# with carried steps.
_PIECE_WORK, _CARRIED_PIECE_WORK = 30, 20


class SearchProblem:
    """`machine` is `automaton`, under `ignore_empty` with a new start state that asks nothing.

    delta[letter, state] is `NOWHERE` if the letter is not offered, or nothing is asked after it.
    """

    def __init__(
        self,
        model: Model,
        automaton: Moore | Machine,
        tolerance: Tolerance,
        ignore_empty: bool,
        checking_budget: float = CHECKING_BUDGET,
        max_length: int | None = None,
    ):
        self.model, self.automaton, self.checking_budget = model, automaton, checking_budget
        self.tolerance, self.ignore_empty, self.max_length = tolerance, ignore_empty, max_length
        self.machine = Machine.of(automaton)
        if ignore_empty:
            self.machine = _with_new_start(self.machine)
        self.outputs, self.initial = self.machine.output, self.machine.initial
        self.delta = _transitions(self.machine)
        self.exact_step_work = exact_step_work(model)
        labels = (label for cases in self.machine.then for label, _ in cases or ())
        self._case_labels = [label for label in dict.fromkeys(labels) if label is not None]
        self.output_margins = OutputMargins(model, self.outputs, tolerance, self._case_labels)
        self.dynamics = Dynamics(model, whole_letters(model), tolerance)

    def exclusion(self, label: str) -> int:
        """The index in `output_margins` of the margin by which a case's label is excluded."""
        return len(self.outputs) + self._case_labels.index(label)

    def with_moves(self, moves: Sequence[Move]) -> Dynamics:
        if tuple(moves) == self.dynamics.moves:
            return self.dynamics
        return Dynamics(self.model, moves, self.tolerance)

    def carried_costs(self) -> tuple[float, float]:
        """Roughly the checker's microseconds for a carried image, and how they rise with depth."""
        units = sum(len(layer.names) for layer in self.model.step)
        return 45, 0.0045 * self.dynamics.size * units

    def affords(self, images: float, pieces: float = 0, is_carried: bool = False) -> bool:
        """A larger invariant would take too long to check, or too much memory to find.

        A few boxes for each state of the automaton are always allowed.
        """
        images, pieces = (max(0, count - 4 * self.delta.size) for count in (images, pieces))
        if is_carried:
            work = images * sum(self.carried_costs()) + pieces * _CARRIED_PIECE_WORK
        else:
            work = images * self.exact_step_work + pieces * _PIECE_WORK
        return work < self.checking_budget and images < 150_000 and pieces < 2_000_000


def _with_new_start(machine: Machine) -> Machine:
    """On arriving there, every case applies."""
    start = machine.initial
    cases = machine.then[start]
    then = None if cases is None else tuple((None, states) for _, states in cases)
    rows, outputs = (*machine.next, machine.next[start]), (*machine.output, None)
    return Machine(machine.letters, machine.size, rows, outputs, (*machine.then, then))


def _transitions(machine: Machine) -> Indices:
    matters = {
        state
        for state, allowed in enumerate(machine.output)
        if allowed is not None
        or any(machine.live[after] for _, states in machine.cases(state) for after in states)
    }
    rows = [[target if target in matters else NOWHERE for target in row] for row in machine.next]
    return np.array(rows, np.intp).T


class FoundInvariant(ABC):
    """An invariant that holds in floats. It must be picklable, as it may come from a worker."""

    @property
    def max_length(self) -> int | None:
        """The length up to which it holds, or None if it has no open leaf."""
        return None

    @property
    def precision(self) -> int:
        """The bits that the checker needs for it."""
        return 64

    def compacted(self, budget: float) -> Work["FoundInvariant"]:
        """A smaller one that proves as much, for about `budget` of work."""
        yield 0
        return self

    @abstractmethod
    def written(self) -> Invariant: ...


def written_bounds(box: Floats) -> Bounds:
    """`repr` is the shortest decimal that rounds to the float."""
    return tuple([(repr(0.0 - low), repr(0.0 + high)) for high, low in box.reshape(-1, 2).tolist()])


class LongestProof:
    """What the searches for proofs up to a length share.

    A proof need not go beyond `horizon`, which may come closer while they run.
    """

    def __init__(self, horizon: int | None, clock: Clock):
        self.horizon, self._clock = horizon, clock
        self.best: FoundInvariant | None = None

    @property
    def reach(self) -> float:
        """The length that `best` proves: −1 without one, and ∞ for a full proof."""
        if self.best is None:
            return -1
        return inf if self.best.max_length is None else self.best.max_length

    @property
    def reaches_horizon(self) -> bool:
        return self.reach >= (inf if self.horizon is None else self.horizon)

    def offer(self, found: FoundInvariant) -> None:
        if found.max_length is None or found.max_length > self.reach:
            self.best = found
        if found.max_length == self.reach:
            self._clock.status["length"] = f"an unchecked proof up to length {self.reach:,}"


# The boxes were converging; their proof would take too long to check; units are slow or count;
# outputs stay in doubt; or nearby states do not draw together.
Cause = Literal["time", "size", "slow", "margin", "contraction"]


@dataclass(frozen=True)
class Shortfall:
    """How near a search came to a proof, and what held it back. Each list has the worst first."""

    cause: Cause
    boxes: int
    closed_boxes: int
    open_states: tuple[int, ...]
    # Each with the share that it keeps for a letter, or with the bound that it has reached.
    slow_units: tuple[tuple[str, float], ...]
    large_units: tuple[tuple[str, float], ...]
