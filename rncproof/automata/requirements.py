"""One machine for a specification, an assumption, a requirement and an environment together.

The first three become a *safety monitor*, which reads each letter together with the network's
label for it. The machine allows the labels that keep the monitor from failing.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from rncproof.automata.algebra import State, explore, listing, minimise, shortest_word
from rncproof.automata.environment import Environment
from rncproof.automata.formula import Operator, Term, names_in
from rncproof.automata.letters import UnknownLettersError, spellings, true_atoms
from rncproof.automata.machine import Machine
from rncproof.automata.monitors import minimal_monitor, require_atoms
from rncproof.automata.moore import Allowed, Moore, Vocabulary, allows
from rncproof.automata.tables import minimal_reachable, require_size
from rncproof.errors import InputError, errors_in
from rncproof.words import format_letters

# Every value of the bits that are named is tried.
MAX_NAMED_BITS = 10

# The states of the specification, the assumption and the requirement, or None after a failure.
_Product = tuple[int, int, int] | None


def combined(
    vocabulary: Vocabulary,
    specification: Moore | None,
    assumption: Moore | None,
    requirement: Term | None,
    environment: Environment | None,
) -> Moore | Machine:
    """The automata are over the vocabulary's letters. A `Machine` is made only where it is needed.

    States are numbered by exploring in sorted order, so no order in any file affects them.
    """
    letters = vocabulary.letters
    specification = specification or Moore(letters, 0, ((0,) * len(letters),), (None,))
    assumption = assumption or Moore(letters, 0, ((0,) * len(letters),), ("1",))
    requirement = requirement or Term(Operator.TRUE)
    said = names_in([requirement], Operator.SAYS)
    actions = () if environment is None else environment.actions
    with errors_in("--require"):
        require_atoms([requirement], letters)
        _require_labels(vocabulary, said)
    answers = _answers(vocabulary, (*specification.labels, *said, *actions))
    monitor = _SafetyMonitor(vocabulary, answers, specification, assumption, requirement)
    if environment is None:
        asked = specification.output[specification.initial]
        is_assumed = assumption.output[assumption.initial] == "1"
        return _open_loop(monitor, asked if is_assumed else None)
    with errors_in(environment.name):
        _require_labels(vocabulary, actions)
    _require_prefix_closed(assumption)
    return _closed_loop(monitor, environment, assumption)


def _require_labels(vocabulary: Vocabulary, labels: Iterable[str]) -> None:
    if foreign := [label for label in labels if not vocabulary.has_label(label)]:
        has = f"its labels are {listing(vocabulary.labels)}; --labels names those of an import"
        if vocabulary.bits:
            has = f"a label is a string of {vocabulary.bits} bits"
        raise UnknownLettersError(f"the model has no label {listing(foreign)}: {has}")


def _answers(vocabulary: Vocabulary, named: Sequence[str]) -> list[str]:
    """The network's labels, with `?` for each bit that none of the `named` ones fixes."""
    if not vocabulary.bits:
        return sorted(vocabulary.labels)
    fixed = {i for label in named for i, bit in enumerate(label) if bit != "?"}
    if len(fixed) > MAX_NAMED_BITS:
        raise InputError(f"too large: the labels name more than {MAX_NAMED_BITS} bits")
    places = ("01" if i in fixed else "?" for i in range(vocabulary.bits))
    return ["".join(bits) for bits in product(*places)]


class _SafetyMonitor:
    """A minimal automaton over pairs of a letter and an answer. Its start is the state 0."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        answers: list[str],
        specification: Moore,
        assumption: Moore,
        requirement: Term,
    ) -> None:
        self.letters, self.answers, self.bits = vocabulary.letters, answers, bool(vocabulary.bits)
        self.allowing = cache(self._allowing)
        said = names_in([requirement], Operator.SAYS)

        # Answers that nothing tells apart share their columns.
        tests = (*said, *dict.fromkeys(specification.output))
        first: dict[Hashable, str] = {}
        self._stand_in = {
            answer: first.setdefault(tuple(self.allows(x, answer) for x in tests), answer)
            for answer in answers
        }
        pairs = list(product(sorted(self.letters), first.values()))
        self._column = {pair: i for i, pair in enumerate(pairs)}

        truths = [
            frozenset(f"atom {x}" for x in true_atoms(letter).intersection(requirement.atoms))
            | frozenset(f"says {label}" for label in said if self.allows(label, answer))
            for letter, answer in pairs
        ]
        kinds = {truth: str(i) for i, truth in enumerate(dict.fromkeys(truths))}
        formula = minimal_monitor([_tagged(requirement)], {i: truth for truth, i in kinds.items()})

        def successors(state: _Product) -> Iterable[_Product]:
            if state is None:
                yield from [None] * len(pairs)
                return
            for (letter, answer), truth in zip(pairs, truths, strict=True):
                s = specification.step(state[0], letter)
                a = assumption.step(state[1], letter)
                f = formula.step(state[2], kinds[truth])
                holds = formula.output[f] == "1" and self.allows(specification.output[s], answer)
                yield (s, a, f) if holds or assumption.output[a] == "0" else None

        start: _Product = specification.initial, assumption.initial, formula.initial
        self._automaton = minimal_reachable(
            [str(i) for i in range(len(pairs))],
            start,
            successors,
            lambda state: "failed" if state is None else None,
        )

    def allows(self, allowed: Allowed, answer: str) -> bool:
        return allows(allowed, answer, bits=self.bits)

    def moves(self, state: int, letter: str) -> dict[str, int]:
        """The next state for each answer with which the monitor does not fail."""
        row, failed = self._automaton.next[state], self._automaton.output
        targets = {x: row[self._column[letter, self._stand_in[x]]] for x in self.answers}
        return {answer: target for answer, target in targets.items() if not failed[target]}

    def _allowing(self, answers: tuple[str, ...]) -> Allowed:
        if len(answers) == len(self.answers):
            return None
        return _prime_implicants(answers) if self.bits else answers


def _tagged(term: Term) -> Term:
    """With atoms alone, whose names tell an input from a label."""
    if term.operator in (Operator.ATOM, Operator.SAYS):
        return Term(Operator.ATOM, name=f"{term.operator.value} {term.name}")
    return replace(term, operands=tuple(map(_tagged, term.operands)))


def _prime_implicants(labels: Iterable[str]) -> tuple[str, ...]:
    """The widest patterns within a set of bit labels, since a proof must decide one pattern."""
    primes: set[str] = set()
    level = set(labels)
    while level:
        merged, wider = set[str](), set[str]()
        for label in level:
            for i, bit in enumerate(label):
                if bit == "0" and (other := f"{label[:i]}1{label[i + 1 :]}") in level:
                    merged.update((label, other))
                    wider.add(f"{label[:i]}?{label[i + 1 :]}")
        primes |= level - merged
        level = wider
    return tuple(sorted(primes))


# What a state allows, where each letter that it offers leads, and where each answer leads.
_Description = tuple[Allowed, dict[str, State], dict[str | None, list[State]]]


def _explored(
    letters: tuple[str, ...], start: State, describe: Callable[[State], _Description[State]]
) -> tuple[Machine, list[State]]:
    """The machine of the states that `start` reaches, and those states."""
    described = cache(describe)

    def successors(state: State) -> list[State]:
        _, offers, cases = described(state)
        return [*offers.values(), *(target for targets in cases.values() for target in targets)]

    number: dict[State, int] = {}
    for state, _ in explore([start], successors):
        number[state] = len(number)
        require_size(len(number), len(letters))
    rows, outputs, then = [], [], []
    for allowed, offers, cases in map(described, number):
        rows.append(tuple(number[offers[x]] if x in offers else None for x in letters))
        outputs.append(allowed)
        then.append(tuple((x, tuple(number[q] for q in to)) for x, to in cases.items()) or None)
    return Machine(letters, 0, tuple(rows), tuple(outputs), tuple(then)), list(number)


class _Arrival(NamedTuple):
    """What a state allows, and the monitor's state; or, if that depends on the answer, `cases`."""

    allowed: Allowed
    state: int | None
    cases: tuple[tuple[str, int], ...] = ()


def _open_loop(monitor: _SafetyMonitor, on_empty_word: Allowed) -> Moore | Machine:
    @cache
    def arrival(state: int, letter: str) -> _Arrival:
        moves = monitor.moves(state, letter)
        allowed, targets = monitor.allowing(tuple(moves)), set(moves.values())
        if len(targets) == 1:
            return _Arrival(allowed, targets.pop())
        return _Arrival(allowed, None, tuple(moves.items()))

    def describe(here: _Arrival) -> _Description[_Arrival]:
        if here.state is None:
            return here.allowed, {}, {x: [_Arrival(None, state)] for x, state in here.cases}
        return here.allowed, {x: arrival(here.state, x) for x in sorted(monitor.letters)}, {}

    machine, _ = _explored(monitor.letters, _Arrival(on_empty_word, 0), describe)
    if any(None in row for row in machine.next):
        return machine
    return minimise(Moore(machine.letters, 0, machine.next, machine.output))  # type: ignore[arg-type]


def _require_prefix_closed(assumption: Moore) -> None:
    """A run that fails stops there, so its word may never get back into the language."""

    def successors(pair: tuple[int, bool]) -> list[tuple[int, bool]]:
        return [(q, pair[1] or assumption.output[q] == "0") for q in assumption.next[pair[0]]]

    def has_returned(pair: tuple[int, bool]) -> bool:
        return pair[1] and assumption.output[pair[0]] == "1"

    if word := shortest_word(
        assumption.letters, (assumption.initial, False), successors, has_returned
    ):
        raise InputError(
            f'the assumption admits "{format_letters(word)}", but not each beginning of it. With '
            "an environment it must hold at every step of a run, as a formula H(…) does"
        )


class _Position(NamedTuple):
    """The environment's state, and before its letter those of the monitor and the assumption."""

    name: str
    monitor: int = 0
    assumption: int = 0


# No other position has a negative state.
_START = _Position("start", -1)


def _closed_loop(monitor: _SafetyMonitor, environment: Environment, assumption: Moore) -> Machine:
    """Each position offers only its observation, which leads to itself.

    An answer that can fail leads to its bad states, so that a trace can name them.
    """
    letter_in = _observed_letters(environment, monitor.letters)
    if bad := environment.bad.intersection(environment.initial):
        raise InputError(f"{environment.name}: the initial state {listing(sorted(bad))} is bad")
    actions = {
        answer: [action for action in environment.actions if monitor.allows(action, answer)]
        for answer in monitor.answers
    }

    def entered(names: Iterable[str], monitored: int, assumed: int) -> list[_Position]:
        """Without those whose letter breaks the assumption."""
        positions = []
        for name in names:
            if name not in letter_in:
                positions.append(_Position(name))
            elif assumption.output[assumption.step(assumed, letter_in[name])] == "1":
                positions.append(_Position(name, monitored, assumed))
        return positions

    def describe(here: _Position) -> _Description[_Position]:
        if here == _START:
            return None, {}, {None: entered(environment.initial, 0, assumption.initial)}
        if here.name not in letter_in:
            return None, {}, {}
        letter, row = letter_in[here.name], environment.next[here.name]
        monitored = monitor.moves(here.monitor, letter)
        assumed = assumption.step(here.assumption, letter)
        allowed = []
        cases: dict[str | None, list[_Position]] = {}
        for answer, meant in actions.items():
            targets = sorted({target for action in meant for target in row.get(action, ())})
            if failures := [_Position(name) for name in targets if name in environment.bad]:
                cases[answer] = failures
            elif targets and answer in monitored:
                allowed.append(answer)
                cases[answer] = entered(targets, monitored[answer], assumed)
        output = monitor.allowing(tuple(allowed))
        if output is None and all(targets == cases[allowed[0]] for targets in cases.values()):
            cases = {None: cases[allowed[0]]}
        return output, {letter: here}, cases or {None: []}

    machine, positions = _explored(monitor.letters, _START, describe)
    return replace(machine, names=tuple(position.name for position in positions))


def _observed_letters(environment: Environment, letters: Sequence[str]) -> dict[str, str]:
    """For each state that has one, as the model spells it."""
    spelt = spellings(sorted(set(environment.observation.values())), letters)
    if unknown := [name for name, letter in spelt.items() if letter is None]:
        raise UnknownLettersError(
            f"{environment.name}: the model has no letter for the observation {listing(unknown)}: "
            f"its letters are {listing(letters)}",
            unknown,
        )
    return {state: spelt[x] or x for state, x in environment.observation.items()}
