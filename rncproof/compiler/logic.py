"""Short disjunctions of conjunctions that agree with a partial truth table.

A set of the table's rows is an integer with one bit for each. Only reachable states have rows,
which is what keeps the conjunctions few and short.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import log
from operator import and_, or_

from rncproof.errors import InternalError
from rncproof.time_limit import check_time

# A signal, and the value that it must have.
Condition = tuple[str, bool]
Conjunction = tuple[Condition, ...]


def cover(
    true: int, false: int, signals: Mapping[str, int], one_hot: Sequence[str] = ()
) -> list[Conjunction]:
    """Conjunctions of which some holds in each `true` row, and none in any `false` row.

    `signals` gives the rows where each is on. In every row exactly one of `one_hot` is.
    """
    found: list[tuple[Conjunction, int]] = []
    wanted = true
    while wanted:
        check_time()
        literals = _conjunction(wanted, false, signals)
        if one_hot:
            literals = _for_more_letters(literals, true, false, signals, one_hot)
        rows = reduce(and_, literals.values(), true)
        found.append((tuple(sorted(literals)), rows))
        wanted &= ~rows
    # Later conjunctions may have made an earlier one needless.
    later = [*accumulate((rows for _, rows in reversed(found)), or_, initial=0)][-2::-1]
    kept, covered = [], 0
    for (conjunction, rows), rest in zip(found, later, strict=True):
        if rows & ~(covered | rest):
            kept.append(conjunction)
            covered |= rows
    return kept


def _conjunction(true: int, false: int, signals: Mapping[str, int]) -> dict[Condition, int]:
    """Literals, with their rows, that hold in the first true row. Greedy, by Quinlan's gain."""
    row = true & -true
    candidates = {
        (name, bool(rows & row)): rows if rows & row else ~rows for name, rows in signals.items()
    }
    chosen, left = {}, false
    while left:
        candidates = {literal: rows for literal, rows in candidates.items() if left & rows != left}
        if not candidates:
            raise InternalError("a flip-flop or the output is no function of its signals")
        before = log(1 + left.bit_count() / true.bit_count())
        gains = {}
        for literal, rows in candidates.items():
            kept = (true & rows).bit_count()
            gains[literal] = kept * (before - log(1 + (left & rows).bit_count() / kept))
        best = max(gains, key=gains.__getitem__)
        chosen[best] = rows = candidates[best]
        true, left = true & rows, left & rows
    for literal in list(chosen):
        if not reduce(and_, (rows for other, rows in chosen.items() if other != literal), false):
            del chosen[literal]
    return chosen


def _for_more_letters(
    literals: dict[Condition, int],
    true: int,
    false: int,
    signals: Mapping[str, int],
    one_hot: Sequence[str],
) -> dict[Condition, int]:
    """The same condition on the state, for every letter where it is both safe and of use."""
    on_state = {literal: rows for literal, rows in literals.items() if literal[0] not in one_hot}
    if len(on_state) == len(literals):
        return literals
    true, false = (reduce(and_, on_state.values(), rows) for rows in (true, false))
    return on_state | {
        (name, False): ~signals[name]
        for name in one_hot
        if false & signals[name] or not true & signals[name]
    }
