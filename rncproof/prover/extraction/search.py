"""Finds and proves a network's automaton when there is no specification."""

from dataclasses import dataclass

from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.exact import quoted
from rncproof.prover.counterexamples.pairs import Pair, find_pair
from rncproof.prover.counterexamples.witness import Witness
from rncproof.prover.extraction.learning import MOST_STATES, Learner
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.scheduling.schedule import SECOND, Work, within
from rncproof.words import Power, compress, format_word, steps

_TRIED_LETTERS = 16


@dataclass(frozen=True)
class Obstacle:
    """Why no automaton was found."""

    reason: str


def extract(investigation: Investigation) -> Work[Proof | Pair | Obstacle]:
    """Tries the cascade of each possible identity letter, and then learns from counterexamples."""
    identities, noise = investigation.options.identities, investigation.options.noise
    idle = [investigation.model.letters.index(letter) for letter in identities]
    for letter in identities or investigation.model.letters[:_TRIED_LETTERS]:
        # A letter that is only a guess must not hold up the others.
        budget = 5 * SECOND if identities else 0.3 * SECOND
        automaton = yield from within(budget, investigation.limit_automaton(letter))
        if automaton is None or not _fixes_all(automaton, idle):
            continue
        found = yield from investigation.decide(automaton, noise)
        if isinstance(found, FoundInvariant):
            return Proof(automaton, found, noise, letter)
        if found is None:
            return Obstacle(f"The cascade for {quoted(letter)} was neither proved nor refuted.")
        if pair := (yield from _pair(investigation, list(steps(found.word)))):
            return pair
    return (yield from _learn(investigation))


def _pair(investigation: Investigation, word: list[Power]) -> Work[Pair | None]:
    model, options = investigation.model, investigation.options
    for identity in options.identities:
        most_steps = investigation.longest_settling(identity)
        if pair := (yield from find_pair(model, word, identity, options.ignore_empty, most_steps)):
            return pair
    return None


def _learn(investigation: Investigation) -> Work[Proof | Pair | Obstacle]:
    model, options = investigation.model, investigation.options
    oracle = Oracle(model)
    idle = [model.letters.index(letter) for letter in options.identities]
    # Where the empty word does not count, the identity letter can stand in for it.
    learner = Learner(
        oracle, idle[:1] if options.ignore_empty else [], options.ignore_empty and not idle
    )
    while (hypothesis := (yield from learner.hypothesis())) is not None:
        investigation.clock.status["learning"] = (
            f"a learned automaton of {hypothesis.size:,} states"
        )
        for word in [word for letter in idle for word in learner.words_told_apart(letter)]:
            if pair := (yield from _pair(investigation, [oracle.powers[move] for move in word])):
                return pair
        if (tie := learner.word_without_output()) is not None:
            text = format_word(compress([oracle.powers[move] for move in tie]))
            return Obstacle(f"The output is on or very near a tie after {quoted(text)}.")
        automaton = minimise(hypothesis)
        found = yield from investigation.decide(automaton, options.noise)
        if isinstance(found, FoundInvariant) and _fixes_all(automaton, idle):
            return Proof(automaton, found, options.noise)
        if not isinstance(found, Witness):
            return Obstacle("The learned automaton was neither proved nor refuted.")
        run = list(steps(found.word))
        if pair := (yield from _pair(investigation, run)):
            return pair
        if not (yield from learner.refine([model.letters.index(step.letter) for step in run])):
            return Obstacle(
                f"After {quoted(format_word(found.word))} the output depends on the exact inputs, "
                "on noise or on rounding, and not on the letters alone."
            )
    return Obstacle(f"The network tells more than {MOST_STATES:,} states apart.")


def _fixes_all(automaton: Moore, letters: list[int]) -> bool:
    return all(row[i] == state for state, row in enumerate(automaton.next) for i in letters)
