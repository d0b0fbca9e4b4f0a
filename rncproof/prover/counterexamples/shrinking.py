"""Makes a wrong word shorter and plainer."""

from collections.abc import Iterator

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.prover.counterexamples.trails import TrueRuns, as_table
from rncproof.prover.invariants.growth import run_starts
from rncproof.prover.scheduling.schedule import SECOND, Work

_BUDGET = 0.25 * SECOND
# A clear failure must stay clear, or a better arithmetic might not confirm it.
_CLEAR_IN_FLOAT64, _CLEAR_IN_FLOAT32 = -1e-9, -1e-3


def _deletions(trail: Indices, labels: list[int]) -> Iterator[tuple[int, int]]:
    """Stretches worth deleting: first the loops of the automaton, and of those the longest."""
    starts = np.flatnonzero(run_starts(trail)).tolist()
    if len(starts) > 64:
        starts = starts[:24] + starts[24 : -24 : len(starts) // 16] + starts[-24:]
    sizes = {1, 2, 3, 4, 5, 6} | {6 << k for k in range(len(trail).bit_length())}
    spans = {(start, start + size) for start in starts for size in sizes}
    spans |= {(0, end) for end in starts[1:]}
    spans |= {(start, end) for i, start in enumerate(starts) for end in starts[i + 1 : i + 9]}
    fitting = (span for span in spans if span[1] <= len(trail))
    return iter(sorted(fitting, key=lambda s: (labels[s[0]] != labels[s[1]], s[0] - s[1], s[0])))


def variants(true_runs: TrueRuns, trail: Indices, count: int) -> list[Indices]:
    """Shorter words; then words with fewer special inputs, or with fewer changes of letter."""
    labels, delta = [true_runs.problem.initial], true_runs.delta.tolist()
    for move in trail.tolist():
        labels.append(delta[move][labels[-1]])
    spans = list(_deletions(trail, labels))
    if len(spans) > count:
        # Of too many, a sample that favours the loops.
        odds = np.array([1 if labels[i] == labels[j] else 0.1 for i, j in spans])
        picks = true_runs.random.choice(len(spans), count, replace=False, p=odds / odds.sum())
        spans = [spans[i] for i in np.sort(picks)]
    words = [np.concatenate([trail[:start], trail[end:]]) for start, end in spans]
    starts = np.flatnonzero(run_starts(trail)).tolist()
    runs = list(zip(starts, [*starts[1:], len(trail)], strict=False))
    for start, end in runs[: min(32, count // 8)]:
        plain = true_runs.dynamics.letters[trail[start]]
        for move in (plain, trail[start - 1], trail[end % len(trail)]):
            if move != trail[start]:
                words.append(trail.copy())
                words[-1][start:end] = move
    return words


def shrink(true_runs: TrueRuns, trail: Indices, margin: float) -> Work[Indices]:
    """Greedy: tries many variants side by side, and cuts each at its first wrong output.

    `margin` is the trail's own. Each letter saved is one less to confirm and to check.
    """
    plain, is_clear = true_runs.dynamics.letters, margin < 2 * _CLEAR_IN_FLOAT32
    quick = true_runs.quick if is_clear else true_runs.precise
    limit = (
        _CLEAR_IN_FLOAT32 if quick.is_single else _CLEAR_IN_FLOAT64 * (margin < _CLEAR_IN_FLOAT64)
    )
    budget = _BUDGET + len(trail) * true_runs.problem.exact_step_work / 3
    word_work = quick.work(1000) / 1000 + 0.1

    def size(word: Indices) -> tuple[int, int, int]:
        return len(word), int((word != plain[word]).sum()), int(run_starts(word).sum())

    while budget > 0:
        count = max(16, int(budget / 5 / (word_work * (len(trail) + 1))))
        words = [trail, *variants(true_runs, trail, count)]
        margins = yield from true_runs.margins_in_turns(as_table(words), quick)
        budget -= len(trail) * (quick.work(len(words)) + 0.1 * len(words) + 10) + 10 * len(words)
        yield 10 * len(words)
        wrong = (margins <= limit).T
        cut = [word[: int(at.argmax())] for word, at in zip(words, wrong, strict=True) if at.any()]
        best = min(cut, key=size, default=trail)
        if size(best) < size(trail):
            trail = best
        elif len(words) <= count:
            break
        else:
            budget /= 2
            if budget < _BUDGET / 4:
                break
    return trail
