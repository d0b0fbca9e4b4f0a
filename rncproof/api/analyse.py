"""What a specification asks of a network."""

import os
from dataclasses import dataclass
from pathlib import Path

from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath, Identities
from rncproof.api.specifications import SpecificationSource, load_specification
from rncproof.automata.algebra import identity_letters, minimise
from rncproof.automata.bounds import Bounds, lower_bounds
from rncproof.automata.files import write_automaton, writer_for
from rncproof.automata.moore import Moore
from rncproof.automata.periodicity import Cycle, find_cycle
from rncproof.report.analysis import analysis_text


@dataclass(frozen=True, repr=False)
class Analysis:
    """`automaton` is minimal and complete. `str` gives what the command prints.

    There are `bounds` on neurons only where their hypotheses hold: the specification is star-free,
    has an identity letter, and gives every word a label.
    """

    automaton: Moore
    identity_letters: tuple[str, ...]
    cycle: Cycle | None
    bounds: Bounds | None
    path: Path | None = None

    @property
    def states(self) -> int:
        return self.automaton.size

    @property
    def aperiodic(self) -> bool:
        """Whether the specification is star-free."""
        return self.cycle is None

    @property
    def periodic_word(self) -> tuple[str, ...] | None:
        return None if self.cycle is None else self.cycle.word

    def __str__(self) -> str:
        return analysis_text(
            self.automaton, self.identity_letters, self.cycle, self.bounds, self.path
        )

    def __repr__(self) -> str:
        return (
            f"<Analysis states={self.states} identity_letters={self.identity_letters} "
            f"periodic_word={self.periodic_word}>"
        )


def analyse(
    spec: SpecificationSource, *, identity: Identities = None, output: FilePath | None = None
) -> Analysis:
    """Minimise `spec`, decide whether it is star-free, and bound the neurons that it needs.

    `identity` adds letters that change nothing. `output` gets the automaton as DOT or JSON.
    """
    if output is not None:
        require_writable(output, inputs=[spec])
        writer_for(os.fspath(output))
    machine = minimise(load_specification(spec, identity=identity))
    identities = identity_letters(machine)
    cycle = find_cycle(machine)
    bounded = identities and cycle is None and None not in machine.output
    bounds = lower_bounds(machine) if bounded else None
    if output is not None:
        write_automaton(machine, os.fspath(output))
    return Analysis(machine, identities, cycle, bounds, None if output is None else Path(output))
