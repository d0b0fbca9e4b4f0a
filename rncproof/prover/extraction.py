"""Finds and proves a network's automaton when there is no specification.

It is learned by Angluin's L*, with Rivest and Schapire's use of counterexamples. The searches for a
proof answer the equivalence queries.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import WordPair
from rncproof.exact import quoted
from rncproof.network.arrays import Floats, Indices
from rncproof.network.model import Model
from rncproof.prover.counterexamples.runs import Oracle
from rncproof.prover.counterexamples.witness import SPARE_BITS, Witness, rigorous_run
from rncproof.prover.decide import Finding, Proof, Solver
from rncproof.prover.problem import FoundInvariant
from rncproof.prover.scheduling.schedule import SECOND, Work, within
from rncproof.words import Power, Word, compress, format_word, steps

_LONGEST_PADDING = 300_000
MOST_STATES = 1000
_TEST_WORDS, _TEST_LETTERS = 256, 16
_TRIED_LETTERS = 16


@dataclass(frozen=True)
class Pair:
    """Of its two words, only the first gives `wanted`."""

    evidence: WordPair
    precision: int
    wanted: str | None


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
            shorter = spelled([*gaps[:i], gap[:keep], *gaps[i + 1 :]])
            if (yield from oracle.output(shorter)) != expected:
                enough = keep
            else:
                too_few = keep
        gaps[i] = gap[:enough]

    first, second = (
        compress([oracle.powers[m] for m in moves]) for moves in (plain, spelled(gaps))
    )
    one, other = rigorous_run(model, first), rigorous_run(model, second)
    if one and other and one.label != other.label:
        precision = max(one.precision, other.precision) + SPARE_BITS
        return Pair(WordPair((first, second), identity), precision, one.label)
    return None


class _Row(NamedTuple):
    """A state of the assumption, and the label after each suffix: None on a tie or outside it."""

    assumed: int
    labels: tuple[str | None, ...]


class Learner:
    """A state is a true state of the network, and is known by its row.

    `assumption` accepts the words that count. With `exempt_root`, the word `root` does not.
    """

    def __init__(self, oracle: Oracle, assumption: Moore, root: Sequence[int], exempt_root: bool):
        self.oracle, self.root, self.exempt_root = oracle, list(root), exempt_root
        self.delta = np.array(assumption.next)
        self.accepts = np.array(assumption.output) == "1"
        self.suffixes: list[list[int]] = [[]]
        # For each state: a word that leads to it, and where that leaves network and assumption.
        self.access: list[list[int]] = [self.root]
        self.points, self.assumed = oracle.dynamics.start, np.array([assumption.initial])
        self.rows: list[_Row] = []
        self.next: list[tuple[int, ...]] = []

    def _rows(self, points: Floats, assumed: Indices) -> Work[list[_Row]]:
        columns = []
        for suffix in self.suffixes:
            labels, ends = (yield from self.oracle.outputs(points, suffix)), assumed
            for letter in suffix:
                ends = self.delta[ends, letter]
            counts = zip(labels, self.accepts[ends].tolist(), strict=True)
            columns.append([label if is_assumed else None for label, is_assumed in counts])
        return list(map(_Row, assumed.tolist(), zip(*columns, strict=True)))

    def hypothesis(self) -> Work[Moore | None]:
        """Closes the table. None if that takes too many states."""
        dynamics, letters = self.oracle.dynamics, self.oracle.model.letters
        if not self.rows:
            self.points = yield from self.oracle.after(self.points, self.root)
        self.rows = yield from self._rows(self.points, self.assumed)
        first = int(self.exempt_root)
        numbers = {row: state for state, row in enumerate(self.rows) if state >= first}
        self.next = []
        while (done := len(self.next)) < len(self.rows):
            if len(self.rows) > MOST_STATES:
                return None
            images = dynamics.step(self.points[done:], dynamics.every_move).swapaxes(0, 1)
            images = images.reshape(-1, dynamics.size)
            assumed = self.delta[self.assumed[done:]].ravel()
            targets, new = [], []
            for index, row in enumerate((yield from self._rows(images, assumed))):
                if row not in numbers:
                    numbers[row] = len(self.rows)
                    source, letter = divmod(index, len(letters))
                    self.rows.append(row)
                    self.access.append([*self.access[done + source], letter])
                    new.append(index)
                targets.append(numbers[row])
            self.points = np.concatenate([self.points, images[new]])
            self.assumed = np.concatenate([self.assumed, assumed[new]])
            self.next += map(tuple, np.reshape(targets, (-1, len(letters))).tolist())
        outputs = [None] * first + [row.labels[0] for row in self.rows[first:]]
        return Moore(letters, 0, tuple(self.next), tuple(outputs))

    def word_without_output(self) -> list[int] | None:
        for state in range(self.exempt_root, len(self.rows)):
            if self.accepts[self.assumed[state]] and self.rows[state].labels[0] is None:
                return self.access[state]
        return None

    def words_told_apart(self, letter: int) -> list[list[int]]:
        """Two words with different outputs that differ in this letter only, if there are any."""
        for state, successors in enumerate(self.next):
            rows = self.rows[state].labels, self.rows[successors[letter]].labels
            for suffix, without, with_letter in zip(self.suffixes, *rows, strict=True):
                if without != with_letter:
                    return [[*self.access[state], *middle, *suffix] for middle in ([], [letter])]
        return []

    def random_test(self, random: np.random.Generator) -> Work[list[int] | None]:
        """A word on which the hypothesis is wrong, among random walks from all its states."""
        dynamics, table = self.oracle.dynamics, np.array(self.next)
        outputs = np.array([row.labels[0] for row in self.rows], dtype=object)
        # The walks keep out of the state in which the assumption has failed for good.
        failed = ~self.accepts & (self.delta == np.arange(len(self.delta))[:, None]).all(axis=1)
        offered = ~failed[self.delta[self.assumed]]
        first = np.resize(np.arange(len(table)), max(_TEST_WORDS, len(table)))
        points, states, walks = self.points[first], first, []
        for _ in range(_TEST_LETTERS):
            walks.append((random.random(table[states].shape) * offered[states]).argmax(axis=1))
            points, states = dynamics.step(points, walks[-1]), table[states, walks[-1]]
            differs = outputs[states] != np.array(self.oracle.label(points), object)
            yield dynamics.work(len(points)) + len(points)
            for walk in np.flatnonzero(differs & self.accepts[self.assumed[states]]):
                access = self.access[first[walk]][len(self.root) :]
                return [*access, *(int(moves[walk]) for moves in walks)]
        return None

    def refine(self, word: Sequence[int]) -> Work[bool]:
        """Adds the suffix at which the hypothesis goes wrong. False if floats see no difference."""
        states = [0]
        for letter in word:
            states.append(self.next[states[-1]][letter])

        def resumed(i: int) -> Work[list[str | None]]:
            return self.oracle.outputs(self.points[states[i]][None], word[i:])

        low, high = 0, len(word)
        truth = yield from resumed(low)
        if truth == (yield from resumed(high)):
            return False
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if (yield from resumed(middle)) == truth else (low, middle)
        if (suffix := list(word[high:])) in self.suffixes:
            return False
        self.suffixes.append(suffix)
        return True


@dataclass(frozen=True)
class Obstacle:
    """Why no automaton was found."""

    reason: str


@dataclass(frozen=True)
class Candidate:
    """An automaton that was put to the searches after `since` of work, and a word against it."""

    automaton: Moore
    since: float
    wrong_on: Word | None = None

    def sentence(self) -> str:
        size = self.automaton.size
        said = f"The learned automaton of {size:,} state{'s' * (size != 1)} is NOT proved"
        if self.wrong_on is None:
            return f"{said}."
        return f"{said}: the network can differ from it after {quoted(format_word(self.wrong_on))}."


class Extraction:
    def __init__(self, solver: Solver):
        self.solver, self.options = solver, solver.options
        self.model, self.clock = solver.model, solver.clock
        self.idle = [self.model.letters.index(letter) for letter in self.options.identities]
        letters = self.model.letters
        every_word = Moore(letters, 0, ((0,) * len(letters),), ("1",))
        self.assumption = self.options.assumption or every_word
        self._kept: Candidate | None = None
        self._running: Candidate | None = None

    def learned(self) -> Candidate | None:
        """The automaton that has withstood its searches or most of the time, or else the first.

        A network that forgets slowly refutes ever larger automata, of which the first says most.
        """
        if self._running and 2 * self._running.since <= self.clock.work:
            return self._running
        return self._kept or self._running

    def run(self) -> Work[Proof | Pair | Obstacle]:
        """Tries the cascade of each possible identity letter, and then learns from the outputs."""
        if self.options.assumption:
            return (yield from self._learn())
        identities = self.options.identities
        for letter in identities or self.model.letters[:_TRIED_LETTERS]:
            # A letter that is only a guess must not hold up the others.
            budget = 5 * SECOND if identities else 0.3 * SECOND
            automaton = yield from within(budget, self.solver.limit_automaton(letter))
            if automaton is None or not self._is_fixed_by_identities(automaton):
                continue
            found = yield from self._decide(automaton, is_learned=False)
            if isinstance(found, FoundInvariant):
                return Proof(automaton, found, self.options.noise, letter)
            if found is None:
                return Obstacle(f"The cascade for {quoted(letter)} was neither proved nor refuted.")
            if pair := (yield from self._pair(list(steps(found.word)))):
                return pair
        return (yield from self._learn())

    def _decide(self, automaton: Moore, is_learned: bool) -> Work[Finding | None]:
        self._running = candidate = Candidate(automaton, self.clock.work)
        found = yield from self.solver.decide(automaton, self.options.noise)
        self._running = None
        if not isinstance(found, Witness):
            self._kept = candidate
        elif is_learned and self._kept is None:
            self._kept = replace(candidate, wrong_on=found.word)
        return found

    def _pair(self, word: Sequence[Power]) -> Work[Pair | None]:
        for letter in self.options.identities:
            most_steps = self.solver.longest_settling(letter)
            search = find_pair(self.model, word, letter, self.options.ignore_empty, most_steps)
            if (pair := (yield from search)) and all(map(self._is_assumed, pair.evidence.words)):
                return pair
        return None

    def _is_assumed(self, word: Word) -> bool:
        return self.assumption.output_on(step.letter for step in steps(word)) == "1"

    def _learn(self) -> Work[Proof | Pair | Obstacle]:
        oracle, ignore_empty = Oracle(self.model), self.options.ignore_empty
        random = np.random.default_rng(self.options.seed)
        # Where the empty word does not count, an identity letter can stand in for it.
        root = self.idle[:1] if ignore_empty and not self.options.assumption else []
        learner = Learner(oracle, self.assumption, root, exempt_root=ignore_empty and not root)
        moves: list[int] | None = None
        while (hypothesis := (yield from learner.hypothesis())) is not None:
            self.clock.status["learning"] = f"a learned automaton of {hypothesis.size:,} states"
            if found := (yield from self._hindrance(learner)):
                return found
            # A proof attempt costs far more than the last wrong word, or a batch of random ones.
            if moves is not None and (yield from learner.refine(moves)):
                continue
            moves = yield from learner.random_test(random)
            if moves is not None and (yield from learner.refine(moves)):
                continue
            automaton = minimise(
                _without_exempt_start(hypothesis) if learner.exempt_root else hypothesis
            )
            finding = yield from self._decide(automaton, is_learned=True)
            if isinstance(finding, FoundInvariant) and self._is_fixed_by_identities(automaton):
                return Proof(automaton, finding, self.options.noise)
            if not isinstance(finding, Witness):
                return Obstacle("The learned automaton was neither proved nor refuted.")
            run = list(steps(finding.word))
            if pair := (yield from self._pair(run)):
                return pair
            moves = [self.model.letters.index(step.letter) for step in run]
            if not (yield from learner.refine(moves)):
                return Obstacle(
                    f"After {quoted(format_word(finding.word))} the output depends on the exact "
                    "inputs, on noise or on rounding, and not on the letters alone."
                )
        return Obstacle(f"The network tells more than {MOST_STATES:,} states apart.")

    def _hindrance(self, learner: Learner) -> Work[Pair | Obstacle | None]:
        """What the learner's table already shows to stand in the way of any proof."""
        powers = learner.oracle.powers
        for letter in self.idle:
            for word in learner.words_told_apart(letter):
                if pair := (yield from self._pair([powers[move] for move in word])):
                    return pair
        if (tie := learner.word_without_output()) is not None:
            text = format_word(compress([powers[move] for move in tie]))
            return Obstacle(f"The output is on or very near a tie after {quoted(text)}.")
        return None

    def _is_fixed_by_identities(self, automaton: Moore) -> bool:
        return all(row[i] == state for state, row in enumerate(automaton.next) for i in self.idle)


def _without_exempt_start(hypothesis: Moore) -> Moore:
    """State 0 is only the empty word's. A state with the same successors can start in its place."""
    twins = (q for q in range(1, hypothesis.size) if hypothesis.next[q] == hypothesis.next[0])
    return replace(hypothesis, initial=next(twins, 0))
