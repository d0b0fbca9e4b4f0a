"""The network under study, and what the prover has learned about it so far."""

from dataclasses import dataclass
from fractions import Fraction

from rncproof.automata.algebra import minimise
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.network.dynamics import Tolerance
from rncproof.network.margins import Labeller
from rncproof.network.model import Model
from rncproof.network.structure import structure
from rncproof.prover.boxes.growth import LEAST_MARGIN
from rncproof.prover.cascade.tables import CascadeTables, NoCascadeError
from rncproof.prover.decide import Finding, decide
from rncproof.prover.found import FoundInvariant
from rncproof.prover.lengths import decide_up_to
from rncproof.prover.problem import CHECKING_BUDGET, SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work
from rncproof.prover.task import Options


@dataclass(frozen=True)
class Proof:
    """An invariant that holds under `noise`. A cascade tries the letter `identity` first."""

    automaton: Moore | Machine
    invariant: FoundInvariant
    noise: Fraction
    identity: str | None = None


class Investigation:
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
