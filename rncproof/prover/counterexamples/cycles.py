"""Words that a network with fading memory cannot get right.

Suppose that the words u and v lead to two states which some suffix s tells apart, and that a block
w leads this pair of states back to itself. Then the specification tells u·wⁿ·s from v·wⁿ·s for
every n. A network whose states draw together under w gives both the same label in the end.
"""

from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Indices, Mask
from rncproof.prover.counterexamples.runs import SubsetAutomaton
from rncproof.prover.scheduling.schedule import Work

_MOST_EDGES = 2_000_000


class Lasso(NamedTuple):
    """Two ways into a pair of states, a cycle of that pair, and a suffix that tells it apart."""

    prefixes: tuple[list[int], list[int]]
    cycle: list[int]
    suffix: list[int]

    def words(self, length: int) -> list[Indices]:
        """Both words, with as many cycles as fit into about `length` letters."""
        room = length - max(map(len, self.prefixes)) - len(self.suffix)
        end = self.cycle * max(0, room // len(self.cycle)) + self.suffix
        return [np.array(prefix + end, dtype=np.intp)[:length] for prefix in self.prefixes]


def find_lassos(
    automaton: SubsetAutomaton, count: int, random: np.random.Generator
) -> Work[list[Lasso]]:
    """Up to `count` lassos, by random walks among the pairs that can stay apart for ever."""
    size = len(automaton.delta)
    if automaton.reads_labels or size * automaton.delta.size > _MOST_EDGES:
        return []
    access = _access_words(automaton)
    # The pair (p, q) has the number p·size + q.
    edges = (automaton.delta[:, None] * size + automaton.delta).reshape(size * size, -1)
    distances = yield from _distances(edges, _differing(automaton))
    lasting = distances < len(edges)
    while (fewer := lasting & lasting[edges].any(axis=1)).sum() < lasting.sum():
        lasting = fewer
        yield 10 + 0.005 * edges.size
    reachable = np.isin(np.arange(size), list(access))
    starts = np.flatnonzero(lasting & np.outer(reachable, reachable).ravel())
    lassos = []
    for pair in random.choice(starts, count).tolist() if len(starts) else ():
        walk, visited = list[int](), dict[int, int]()
        while pair not in visited:
            visited[pair] = len(walk)
            choices = np.flatnonzero(lasting[edges[pair]])
            walk.append(int(choices[random.integers(len(choices))]))
            pair = int(edges[pair, walk[-1]])
        cycle, (p, q), suffix = walk[visited[pair] :], divmod(pair, size), []
        while distances[pair]:
            suffix.append(int(distances[edges[pair]].argmin()))
            pair = edges[pair, suffix[-1]]
        if (lasso := Lasso((access[p], access[q]), cycle, suffix)) not in lassos:
            lassos.append(lasso)
        yield 20 + 10 * len(walk)
    return lassos


def _access_words(automaton: SubsetAutomaton) -> dict[int, list[int]]:
    """A shortest word to each state that can be reached."""
    words, queue = {automaton.machine.initial: list[int]()}, [automaton.machine.initial]
    for state in queue:
        for letter, target in enumerate(automaton.delta[state].tolist()):
            if target not in words:
                words[target] = [*words[state], letter]
                queue.append(target)
    return words


def _differing(automaton: SubsetAutomaton) -> Mask:
    """The pairs whose states both ask something, and not the same."""
    numbers = {output: i for i, output in enumerate(dict.fromkeys([None, *automaton.outputs]))}
    outputs = np.array([numbers[output] for output in automaton.outputs])
    return np.ravel((outputs[:, None] != outputs) & np.outer(outputs > 0, outputs > 0))


def _distances(edges: Indices, goals: Mask) -> Work[Indices]:
    """The fewest letters from each pair to a goal, or the number of pairs if there is no way."""
    distances = np.where(goals, 0, len(edges))
    while ((nearer := distances[edges].min(axis=1) + 1) < distances).any():
        distances = np.minimum(distances, nearer)
        yield 10 + 0.01 * edges.size
    return distances
