"""The ways to a cascade of flip-flops, and the choice among them."""

from collections.abc import Callable, Collection

from rncproof.automata.formula import Node
from rncproof.automata.formula.automaton import Monitor
from rncproof.automata.letters import true_atoms
from rncproof.automata.moore import Moore
from rncproof.compiler.decomposition import Construction, Decomposition
from rncproof.compiler.holonomy import tile_register
from rncproof.compiler.partition import earliness, partition_register
from rncproof.compiler.pruning import pruned
from rncproof.compiler.quotients import quotient_chain
from rncproof.compiler.stage import Stage, Table
from rncproof.errors import InputError, InternalError

MAX_STATES = 20_000
# A certificate has a few entries for each state and flip-flop, and for each state and letter.
MAX_ENTRIES = 2_000_000
# The checker's time grows as states × flip-flops. Below this it matters less than neurons do.
_NEGLIGIBLE_WORK = 5_000
# Pruning may yet shrink a cascade that has outgrown the best by this factor.
_LEEWAY = 2

# Whether a cascade with so many states and flip-flops is worth finishing.
Budget = Callable[[int, int], bool]


def decompose_machine(machine: Moore) -> Decomposition:
    """The cheapest decomposition of a minimal, aperiodic machine."""
    return _cheapest(machine, None)


def decompose_formula(tree: Node, machine: Moore, skipped: Collection[str]) -> Decomposition:
    """The same for a formula's machine, with at most one flip-flop per temporal operator, plus one.

    The letters `skipped` are no steps of the trace.
    """
    return _cheapest(machine, _from_formula(tree, machine, skipped, _budget(machine, None)))


def _cheapest(machine: Moore, direct: Decomposition | None) -> Decomposition:
    best = direct = direct and pruned(direct)
    for construction in ("quotients", "partition", "holonomy"):
        if found := _from_machine(machine, construction, _budget(machine, best)):
            found = pruned(found)
            if direct and found.flip_flops > direct.flip_flops:
                continue
            if best is None or _cost(found) < _cost(best):
                best = found
    if best is None:
        raise InputError(
            f"too large to compile: its cascade would have more than {MAX_STATES:,} states, "
            f"or more than {MAX_ENTRIES:,} for states × (flip-flops + letters)"
        )
    return best


def _cost(cascade: Decomposition) -> tuple[int, int, int]:
    states, width = len(cascade.codes), cascade.flip_flops
    return max(states * width, _NEGLIGIBLE_WORK), width, states


def _budget(machine: Moore, rival: Decomposition | None) -> Budget:
    def allows(states: int, width: int) -> bool:
        states = max(states, machine.size)
        if rival and states * width > _LEEWAY * _cost(rival)[0]:
            return False
        return states <= MAX_STATES and states * (width + len(machine.letters)) <= MAX_ENTRIES

    return allows


def _from_machine(
    machine: Moore, construction: Construction, allows: Budget
) -> Decomposition | None:
    if not allows(1, 0):
        return None
    columns = list(zip(*machine.next, strict=True))
    kinds = {column: a for a, column in enumerate(dict.fromkeys(columns))}
    chain: list[Table] = [list(kinds)]
    if construction == "quotients" and len(chain := quotient_chain(chain[0])) == 1:
        return None
    stage = Stage.empty(len(kinds))
    for moves in chain:
        stage = stage.beside(moves)
        early = None if construction == "holonomy" else earliness(moves)
        while stage.unresolved:
            register = (early and partition_register(stage, early)) or tile_register(stage)
            if register is None:
                raise InternalError("a periodic machine has reached the decomposition")
            stage = stage.followed_by(register)
            if not allows(len(stage.codes), stage.width):
                return None
    kind_of = [kinds[column] for column in columns]
    rows = tuple(tuple(map(row.__getitem__, kind_of)) for row in stage.next)
    images = tuple(state for (state,) in stage.fibres)
    return Decomposition(machine, construction, stage.width, tuple(stage.codes), rows, images)


def _from_formula(
    tree: Node, machine: Moore, skipped: Collection[str], allows: Budget
) -> Decomposition | None:
    """A flip-flop for each temporal operator, inner ones first, and one for the formula's value."""
    monitor = Monitor(tree, [true_atoms(letter) for letter in machine.letters])
    operators = monitor.memory
    number, states, images, rows = {monitor.start: 0}, [monitor.start], [machine.initial], []
    for c, state in enumerate(states):
        targets = monitor.successors(state)
        for letter in skipped:
            targets[machine.column(letter)] = state
        for target, image in zip(targets, machine.next[images[c]], strict=True):
            if target not in number:
                number[target] = len(states)
                states.append(target)
                images.append(image)
        if not allows(len(states), operators + 1):
            return None
        rows.append(tuple(map(number.__getitem__, targets)))
    # The monitor has the value as bit 0, but it depends on all the others.
    codes = tuple(state >> 1 | (state & 1) << operators for state in states)
    return Decomposition(machine, "formula", operators + 1, codes, tuple(rows), tuple(images))
