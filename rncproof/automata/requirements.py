"""One machine for a specification, an assumption, a requirement and an environment together.

The first three become a *safety monitor*, which reads each letter together with the network's
label for it. The machine allows the labels that keep the monitor from failing.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

from rncproof.automata.algebra import explore, listing, minimise, shortest_word
from rncproof.automata.environment import Environment
from rncproof.automata.formula import Operator, Term, names_in
from rncproof.automata.letters import UnknownLettersError, spelling, true_atoms
from rncproof.automata.machine import Case, Machine
from rncproof.automata.monitors import formula_letters, minimal_monitor
from rncproof.automata.moore import Allowed, Moore, Vocabulary, allows
from rncproof.automata.tables import minimal_reachable, require_size
from rncproof.errors import InputError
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
    formula_letters(requirement, letters, source="--require")
    said = names_in([requirement], Operator.SAYS)
    actions = () if environment is None else environment.actions
    _require_labels(vocabulary, said, "--require")
    answers = _answers(vocabulary, (*specification.labels, *said, *actions))
    monitor = _SafetyMonitor(vocabulary, answers, specification, assumption, requirement)
    if environment is None:
        asked = specification.output[specification.initial]
        is_assumed = assumption.output[assumption.initial] == "1"
        return _open_loop(monitor, asked if is_assumed else None)
    _require_labels(vocabulary, actions, environment.name)
    _require_prefix_closed(assumption)
    return _ClosedLoop(monitor, environment, assumption).machine()


def _require_labels(vocabulary: Vocabulary, labels: Iterable[str], source: str) -> None:
    if foreign := [label for label in labels if not vocabulary.has_label(label)]:
        has = f"its labels are {listing(vocabulary.labels)}; --labels names those of an import"
        if vocabulary.bits:
            has = f"a label is a string of {vocabulary.bits} bits"
        raise UnknownLettersError(f"{source}: the model has no label {listing(foreign)}: {has}")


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


class _Arrival(NamedTuple):
    """What a state allows, and the monitor's state; or, if that depends on the answer, `cases`."""

    allowed: Allowed
    state: int | None
    cases: tuple[tuple[str, int], ...] = ()


def _open_loop(monitor: _SafetyMonitor, on_empty_word: Allowed) -> Moore | Machine:
    letters = sorted(monitor.letters)

    @cache
    def arrival(state: int, letter: str) -> _Arrival:
        moves = monitor.moves(state, letter)
        allowed, targets = monitor.allowing(tuple(moves)), set(moves.values())
        if len(targets) == 1:
            return _Arrival(allowed, targets.pop())
        return _Arrival(allowed, None, tuple(moves.items()))

    def successors(here: _Arrival) -> list[_Arrival]:
        if here.state is None:
            return [_Arrival(None, state) for _, state in here.cases]
        return [arrival(here.state, letter) for letter in letters]

    rows, outputs = [], []
    then: list[tuple[Case, ...] | None] = []
    for here, targets in explore(_Arrival(on_empty_word, 0), successors):
        offered = {} if here.state is None else dict(zip(letters, targets, strict=True))
        rows.append(tuple(map(offered.get, monitor.letters)))
        outputs.append(here.allowed)
        cases = zip(here.cases, targets, strict=False)
        then.append(tuple((answer, (target,)) for (answer, _), target in cases) or None)
        require_size(len(rows), len(letters))
    if any(None in row for row in rows):
        return Machine(monitor.letters, 0, tuple(rows), tuple(outputs), tuple(then))
    return minimise(Moore(monitor.letters, 0, tuple(rows), tuple(outputs)))  # type: ignore[arg-type]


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


@dataclass
class _ClosedLoop:
    """Each position offers only its observation, and leads to itself. None is the start."""

    monitor: _SafetyMonitor
    environment: Environment
    assumption: Moore

    def __post_init__(self) -> None:
        source, letters = self.environment.name, self.monitor.letters
        spelt = {
            x: spelling(x, letters) for x in sorted(set(self.environment.observation.values()))
        }
        if unknown := [name for name, letter in spelt.items() if letter is None]:
            raise UnknownLettersError(
                f"{source}: the model has no letter for the observation {listing(unknown)}: "
                f"its letters are {listing(letters)}",
                unknown,
            )
        self.letter = {state: spelt[x] or x for state, x in self.environment.observation.items()}
        self.actions = {
            answer: [x for x in self.environment.actions if self.monitor.allows(x, answer)]
            for answer in self.monitor.answers
        }
        if bad := self.environment.bad.intersection(self.environment.initial):
            raise InputError(f"{source}: the initial state {listing(sorted(bad))} is bad")

    def machine(self) -> Machine:
        moves = cache(self.moves)

        def successors(here: _Position | None) -> list[_Position | None]:
            return [target for targets in moves(here)[1].values() for target in targets]

        number: dict[_Position | None, int] = {}
        for here, _ in explore(None, successors):
            number[here] = len(number)
            require_size(len(number), len(self.monitor.letters))
        rows, then = [], []
        for here, q in number.items():
            observed = here and self.letter.get(here.name)
            rows.append(tuple(q if letter == observed else None for letter in self.monitor.letters))
            cases = moves(here)[1].items()
            numbered = tuple(
                (answer, tuple(number[x] for x in targets)) for answer, targets in cases
            )
            then.append(numbered or None)
        return Machine(
            self.monitor.letters,
            0,
            tuple(rows),
            tuple(moves(here)[0] for here in number),
            tuple(then),
            tuple("start" if here is None else here.name for here in number),
        )

    def moves(self, here: _Position | None) -> tuple[Allowed, dict[str | None, list[_Position]]]:
        """The answers that are allowed, and where each answer leads.

        One that can fail leads to its bad states, so that a trace can name them.
        """
        if here is None:
            return None, {None: self.entered(self.environment.initial, 0, self.assumption.initial)}
        if here.name not in self.letter:
            return None, {}
        letter, row = self.letter[here.name], self.environment.next[here.name]
        monitored = self.monitor.moves(here.monitor, letter)
        assumed = self.assumption.step(here.assumption, letter)
        allowed = []
        cases: dict[str | None, list[_Position]] = {}
        for answer, actions in self.actions.items():
            targets = sorted({target for action in actions for target in row.get(action, ())})
            if bad := [_Position(name) for name in targets if name in self.environment.bad]:
                cases[answer] = bad
            elif targets and answer in monitored:
                allowed.append(answer)
                cases[answer] = self.entered(targets, monitored[answer], assumed)
        output = self.monitor.allowing(tuple(allowed))
        if output is None and all(targets == cases[allowed[0]] for targets in cases.values()):
            return None, {None: cases[allowed[0]]}
        return output, cases or {None: []}

    def entered(self, names: Iterable[str], monitor: int, assumed: int) -> list[_Position]:
        """Without those whose letter breaks the assumption."""
        positions = []
        for name in names:
            if name not in self.letter:
                positions.append(_Position(name))
            elif self.assumption.output[self.assumption.step(assumed, self.letter[name])] == "1":
                positions.append(_Position(name, monitor, assumed))
        return positions
