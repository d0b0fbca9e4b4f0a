"""Finds and proves a network's automaton when there is no specification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.exact import quoted
from rncproof.prover.counterexamples.pairs import Pair, find_pair
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.decide import Finding
from rncproof.prover.extraction.learning import MOST_STATES, Learner
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.scheduling.schedule import SECOND, Work, within
from rncproof.words import Power, Word, compress, format_word, steps

_TRIED_LETTERS = 16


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
    def __init__(self, investigation: Investigation):
        self.investigation, self.options = investigation, investigation.options
        self.model, self.clock = investigation.model, investigation.clock
        self.idle = [self.model.letters.index(letter) for letter in self.options.identities]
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
        identities = self.options.identities
        for letter in identities or self.model.letters[:_TRIED_LETTERS]:
            # A letter that is only a guess must not hold up the others.
            budget = 5 * SECOND if identities else 0.3 * SECOND
            automaton = yield from within(budget, self.investigation.limit_automaton(letter))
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
        found = yield from self.investigation.decide(automaton, self.options.noise)
        self._running = None
        if not isinstance(found, Witness):
            self._kept = candidate
        elif is_learned and self._kept is None:
            self._kept = replace(candidate, wrong_on=found.word)
        return found

    def _pair(self, word: Sequence[Power]) -> Work[Pair | None]:
        for letter in self.options.identities:
            most_steps = self.investigation.longest_settling(letter)
            search = find_pair(self.model, word, letter, self.options.ignore_empty, most_steps)
            if pair := (yield from search):
                return pair
        return None

    def _learn(self) -> Work[Proof | Pair | Obstacle]:
        oracle, ignore_empty = Oracle(self.model), self.options.ignore_empty
        random = np.random.default_rng(self.options.seed)
        # Where the empty word does not count, an identity letter can stand in for it.
        root = self.idle[:1] if ignore_empty else []
        learner = Learner(oracle, root, exempt_root=ignore_empty and not root)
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
