"""A counterexample replayed letter by letter, in floats, with the step where it goes wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, islice

from rncproof.automata.moore import Moore
from rncproof.errors import UndecidedError
from rncproof.network.arrays import Floats
from rncproof.network.margins import replay
from rncproof.network.model import Model
from rncproof.network.runs import run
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
    powers, values, given, faithful = _followed(model, word, output)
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
    powers, values, given, faithful = _followed(model, word, output)
    letters = [power.letter for power in powers]
    kept = [letter != identity for letter in letters]
    bare, counts = list(compress(powers, kept)), list(accumulate(kept, initial=0))
    plain = given if all(kept) else replay(model, bare)[1]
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


def _followed(
    model: Model, word: Word, output: Label
) -> tuple[list[Power], Floats, list[Label], bool]:
    powers = list(islice(steps(word), MAX_STEPS))
    values, given = replay(model, powers)
    if len(powers) < length(word):
        return powers, values, given, True
    return powers, values, [*given[:-1], output], given[-1] == output


def _gives(model: Model, powers: Sequence[Power], label: Label) -> bool:
    try:
        return run(model, with_powers(powers), max_precision=512).label == label
    except UndecidedError:
        return False
