"""Two words that differ only in one letter, and show that it is no identity."""

from collections.abc import Sequence
from dataclasses import dataclass

from rncproof.network.model import Model
from rncproof.prover.counterexamples.witness import Witness, rigorous_run
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.scheduling.schedule import Work
from rncproof.words import Power, compress

_LONGEST_PADDING = 300_000


@dataclass(frozen=True)
class Pair:
    plain: Witness
    padded: Witness
    identity: str


def find_pair(
    model: Model, word: Sequence[Power], identity: str, ignore_empty: bool, most_steps: int
) -> Work[Pair | None]:
    """Compares the word without the identity to the word itself, and to ever more padded ones."""
    oracle = Oracle(model, word)
    idle = model.letters.index(identity)
    letters: list[int] = []
    gaps: list[list[int]] = [[]]
    for step, move in zip(word, oracle.moves(word), strict=True):
        if step.letter == identity:
            gaps[-1].append(move)
        else:
            letters.append(move)
            gaps.append([])

    def spelled(fillings: Sequence[list[int]]) -> list[int]:
        moves = list(fillings[0])
        for letter, filling in zip(letters, fillings[1:], strict=True):
            moves += [letter, *filling]
        return moves or ([idle] if ignore_empty else [])

    plain = spelled([[]] * len(gaps))
    expected = yield from oracle.output(plain)
    count = 1
    while (yield from oracle.output(spelled(gaps))) == expected:
        if count > 8 * most_steps or count * len(gaps) > _LONGEST_PADDING:
            return None
        gaps, count = [[idle] * count] * len(gaps), 4 * count

    for i, gap in enumerate(gaps[:64]):
        enough, too_few = len(gap), -1
        while enough > too_few + 1:
            keep = 0 if too_few < 0 else (enough + too_few) // 2
            if (
                yield from oracle.output(spelled([*gaps[:i], gap[:keep], *gaps[i + 1 :]]))
            ) != expected:
                enough = keep
            else:
                too_few = keep
        gaps[i] = gap[:enough]

    first, second = (
        compress([oracle.powers[m] for m in moves]) for moves in (plain, spelled(gaps))
    )
    one, other = rigorous_run(model, first), rigorous_run(model, second)
    if one and other and one.label != other.label:
        return Pair(Witness(first, one), Witness(second, other), identity)
    return None
