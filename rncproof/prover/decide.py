"""Which searches race on a network: for all words, up to a length, or for the largest length."""

from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from rncproof.automata.algebra import minimise
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.network.dynamics import Tolerance
from rncproof.network.margins import Labeller
from rncproof.network.model import Model
from rncproof.network.structure import structure
from rncproof.prover.boxes.cells import search_cells
from rncproof.prover.boxes.unrolling import search_unrolled
from rncproof.prover.cascade.tables import CascadeTables, NoCascadeError
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.forms.search import (
    SMALL_TREES,
    WITH_FRAMES,
    WITH_SLICES,
    WITH_SPREADING,
    WITH_WALLS,
    climb_carried,
    search_carried,
    search_framed,
)
from rncproof.prover.options import Options
from rncproof.prover.problem import (
    CHECKING_BUDGET,
    LEAST_MARGIN,
    FoundInvariant,
    LongestProof,
    SearchProblem,
)
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed, within
from rncproof.words import length

Finding = FoundInvariant | Witness

# The work after which a search joins those that suit the network better.
_SOON, _LATER = SECOND / 8, SECOND
# A proof that takes less work than this is quicker to find and to check without frames.
_PLAIN = SECOND / 25
# Boxes that take in spread images close within this work, or else go on multiplying.
_SPREADING = 3 * SECOND
# A search that seldom suits the network gets so many times less than a full share.
_HANDICAP, _HANDICAP_UP_TO_A_LENGTH = 4, 8
# A beam this wide leaves out no short word.
_WIDEST = 1 << 16


@dataclass(frozen=True)
class Proof:
    """An invariant that holds under `noise`. A cascade tries the letter `identity` first."""

    automaton: Moore | Machine
    invariant: FoundInvariant
    noise: Fraction
    identity: str | None = None


class Solver:
    """Starts searches on one network, and keeps the tables of its cascades."""

    def __init__(self, model: Model, options: Options, clock: Clock):
        self.model, self.options, self.clock = model, options, clock
        self.structure = structure(model)
        self._tables: dict[str, CascadeTables] = {}

    def problem(self, automaton: Moore | Machine, noise: Fraction) -> SearchProblem:
        options = self.options
        tolerance = Tolerance(noise, options.float32)
        budget = CHECKING_BUDGET + max(0, options.timeout - Options.timeout) * SECOND / 2
        if options.largest_length:
            # Its proofs grow until they reach the budget, and must still be checked in time.
            budget = min(budget, options.timeout * SECOND / 6)
        return SearchProblem(
            self.model, automaton, tolerance, options.ignore_empty, budget, options.max_length
        )

    def decide(
        self, automaton: Moore | Machine, noise: Fraction, clock: Clock | None = None
    ) -> Work[Finding | None]:
        search = decide if self.options.max_length is None else decide_up_to
        return search(self.problem(automaton, noise), self.options.seed, clock or self.clock)

    def tables(self, identity: str) -> Work[CascadeTables]:
        if identity not in self._tables:
            tables = CascadeTables(self.model, self.structure, identity)
            yield from tables.build()
            self._tables[identity] = tables
        return self._tables[identity]

    def limit_automaton(self, identity: str) -> Work[Moore | None]:
        """What the network does when endless identity letters follow each letter, minimised."""
        try:
            tables = yield from self.tables(identity)
        except NoCascadeError:
            return None
        outputs = Labeller(self.model)(tables.limits(), LEAST_MARGIN)
        return None if None in outputs else minimise(tables.machine(outputs))

    def longest_settling(self, identity: str) -> int:
        """Identity steps after which little more happens, as far as is known."""
        tables = self._tables.get(identity)
        counts = [n for state in tables.states for _, n in state.next] if tables else []
        return max(32, tables.first_settle if tables else 0, *counts)


def decide(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """The lanes get equal time. The first stays in this process; the second may move to another."""
    return race_on_two_cores(
        _first_lane(problem, seed, clock),
        partial(_second_lane, problem, seed),
        clock,
        lambda _: False,
    )


def _first_lane(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    runs = TrueRuns(problem, seed)
    with_walls = search_carried(Confirmer(runs), WITH_WALLS, seed + 1, clock)
    if _suits_plain_boxes(problem):
        cells = search_cells(Confirmer(runs), clock)
        return (yield from race([cells, slowed(_HANDICAP, with_walls)], [0, _SOON]))
    found = yield from within(_PLAIN, search_carried(Confirmer(runs), SMALL_TREES, seed, clock))
    found = found or (yield from search_framed(Confirmer(runs), WITH_FRAMES, seed, clock))
    return found or (yield from with_walls)


def _second_lane(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    runs, suits_plain_boxes = TrueRuns(problem, seed), _suits_plain_boxes(problem)
    searches: list[Work[Finding | None]] = [
        search_counterexample(Confirmer(runs), clock),
        search_framed(Confirmer(runs), WITH_FRAMES, seed, clock)
        if suits_plain_boxes
        else search_carried(Confirmer(runs), WITH_WALLS, seed, clock),
        within(_SPREADING, search_carried(Confirmer(runs), WITH_SPREADING, seed, clock)),
        search_framed(Confirmer(runs), WITH_SLICES, seed, clock),
    ]
    delays = [0, _LATER if suits_plain_boxes else _SOON, _LATER, _LATER]
    if isinstance(problem.automaton, Moore) and not suits_plain_boxes:
        searches.append(slowed(_HANDICAP, within(_LATER, search_cells(Confirmer(runs), clock))))
    return (yield from race(searches, delays))


def _suits_plain_boxes(problem: SearchProblem) -> bool:
    """In a cascade an interval loses little. A machine's proof needs carried steps."""
    return isinstance(problem.automaton, Moore) and structure(problem.model).order is not None


def climb(
    problem: SearchProblem, seed: int, clock: Clock, proofs: LongestProof
) -> Work[Witness | None]:
    """Offers ever longer proofs, until it meets a counterexample or gives up."""
    carried = climb_carried(Confirmer(TrueRuns(problem, seed)), seed, proofs)
    if not isinstance(problem.automaton, Moore):
        return (yield from carried)
    unrolled = search_unrolled(Confirmer(TrueRuns(problem, seed)), proofs)
    if _suits_plain_boxes(problem):
        return (yield from race([unrolled, slowed(_HANDICAP_UP_TO_A_LENGTH, carried)], [0, SECOND]))
    return (
        yield from race([slowed(_HANDICAP_UP_TO_A_LENGTH, unrolled), carried], [0, SECOND / 10])
    )


def until_horizon(proofs: LongestProof, climbing: Work[Witness | None]) -> Work[Finding | None]:
    """A proof or a counterexample up to the horizon. `climbing` can be taken up again."""
    while not proofs.reaches_horizon:
        try:
            yield next(climbing)
        except StopIteration as stop:
            witness: Witness | None = stop.value
            return proofs.best if proofs.reaches_horizon else witness
    return proofs.best


def decide_up_to(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """A proof that reaches `problem.max_length`, or a counterexample that is no longer."""
    proofs = LongestProof(problem.max_length, clock)
    climbing = until_horizon(proofs, climb(problem, seed, clock, proofs))
    return race([decide(problem, seed, clock), climbing])


class LargestLength:
    """`proofs.best` and `witness` are the best of each side, whenever `run` is interrupted."""

    def __init__(self, problem: SearchProblem, seed: int, clock: Clock):
        self.problem, self.seed, self.clock = problem, seed, clock
        self.proofs = LongestProof(None, clock)
        self.witness: Witness | None = None

    def run(self) -> Work[None]:
        problem, proofs = self.problem, self.proofs
        climbing = climb(problem, self.seed, self.clock, proofs)
        with closing(decide(problem, self.seed, self.clock)) as deciding:
            found = yield from race([deciding, until_horizon(proofs, climbing)])
        while isinstance(found, Witness):
            if self.witness and self.witness.survives_rounding and not found.survives_rounding:
                found = yield from until_horizon(proofs, climbing)
                continue
            self.witness, proofs.horizon = found, length(found.word) - 1
            self.clock.status["shortest"] = f"a counterexample of length {proofs.horizon + 1:,}"
            if proofs.horizon < problem.ignore_empty:
                return
            shorter = partial(_shorter, problem, self.seed, proofs.horizon)
            proving = until_horizon(proofs, climbing)
            found = yield from race_on_two_cores(proving, shorter, self.clock, lambda _: True)
        if found is not None:
            proofs.offer(found)


def _shorter(problem: SearchProblem, seed: int, limit: int, clock: Clock) -> Work[Finding | None]:
    """A counterexample of at most `limit` letters."""
    confirmer = Confirmer(TrueRuns(problem, seed + limit))
    confirmer.longest = limit
    return (yield from search_counterexample(confirmer, clock, _WIDEST))
