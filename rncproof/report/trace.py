"""A counterexample replayed letter by letter, in floats, with the step where it goes wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, islice

import numpy as np

from rncproof.automata.moore import Moore
from rncproof.errors import UndecidedError
from rncproof.network.evaluate.circuit import Floats
from rncproof.network.evaluate.dynamics import Dynamics, Move, point
from rncproof.network.evaluate.enclosure import run
from rncproof.network.evaluate.margins import Labeller
from rncproof.network.model import Model
from rncproof.words import Power, Word, length, steps
from rncproof.words import compress as with_powers

MAX_STEPS = 100_000

Label = str | None


@dataclass(frozen=True)
class Trace:
    """Entry k of `values`, `given` and `wanted` is for the first k letters."""

    length: int  # Of the whole word, which may go on after `letters`.
    letters: Sequence[str]
    values: Floats  # A column for each of the model's coordinates.
    given: Sequence[Label]
    wanted: Sequence[Label]
    wrong: int | None  # A step at which the two differ in exact arithmetic too.
    faithful: bool  # Floats and exact arithmetic agree wherever they were compared.


def against_automaton(
    model: Model, word: Word, output: Label, machine: Moore, ignore_empty: bool
) -> Trace:
    """`output` is the checker's, for the whole word."""
    powers, values, given, faithful = _replay(model, word, output)
    letters = [power.letter for power in powers]
    wanted = [machine.output[q] for q in accumulate(letters, machine.step, initial=machine.initial)]
    if ignore_empty:
        wanted[0] = None
    wrong = next((k for k, label in enumerate(wanted) if label not in (None, given[k])), None)
    if (
        wrong is not None
        and wrong < length(word)
        and not _gives(model, powers[:wrong], given[wrong])
    ):
        faithful, wrong = False, len(powers) if len(powers) == length(word) else None
    return Trace(length(word), letters, values, given, wanted, wrong, faithful)


def against_itself(
    model: Model, word: Word, output: Label, identity: str, ignore_empty: bool
) -> Trace:
    """What is wanted is the network's own output on the same letters without the identity."""
    powers, values, given, faithful = _replay(model, word, output)
    letters = [power.letter for power in powers]
    kept = [letter != identity for letter in letters]
    bare, counts = list(compress(powers, kept)), list(accumulate(kept, initial=0))
    plain = given if all(kept) else _simulate(model, bare)[1]
    if ignore_empty:
        plain = [None, *plain[1:]]
    wanted = [plain[n] for n in counts]
    wrong = next((k for k, label in enumerate(wanted) if label not in (None, given[k])), None)
    if wrong is not None and not (
        _gives(model, powers[:wrong], given[wrong])
        and _gives(model, bare[: counts[wrong]], wanted[wrong])
    ):
        faithful, wrong = False, None
    return Trace(length(word), letters, values, given, wanted, wrong, faithful)


def _replay(
    model: Model, word: Word, output: Label
) -> tuple[list[Power], Floats, list[Label], bool]:
    powers = list(islice(steps(word), MAX_STEPS))
    values, given = _simulate(model, powers)
    if len(powers) < length(word):
        return powers, values, given, True
    return powers, values, [*given[:-1], output], given[-1] == output


def _simulate(model: Model, powers: Sequence[Power]) -> tuple[Floats, list[Label]]:
    # Hashing a noise vector is slow, and the steps of one power are one object.
    distinct = {id(power): power for power in powers}
    kinds = list(dict.fromkeys([*map(Power, model.letters), *distinct.values()]))
    dynamics = Dynamics(model, [_move(model, power) for power in kinds])
    number = {power: i for i, power in enumerate(kinds)}
    moves = {key: np.array([number[power]]) for key, power in distinct.items()}
    values = np.repeat(dynamics.start, len(powers) + 1, axis=0)
    # Linear units can outgrow floats. Such values are drawn at the edge of the picture.
    with np.errstate(all="ignore"):
        for k, power in enumerate(powers):
            values[k + 1] = dynamics.step(values[k : k + 1], moves[id(power)])
        given = Labeller(model)(values)
    return np.clip(np.nan_to_num(values), -1e100, 1e100), given


def _move(model: Model, power: Power) -> Move:
    inputs = point(power.input or model.midpoint(power.letter))
    return Move(model.letters.index(power.letter), inputs, power.noise)


def _gives(model: Model, powers: Sequence[Power], label: Label) -> bool:
    try:
        return run(model, with_powers(powers), max_precision=512).label == label
    except UndecidedError:
        return False
