"""Past formulas as circuits, which are linear in them and in their windows, and as automata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b

from rncproof.automata.algebra import listing
from rncproof.automata.circuit import And, Circuit, Gate, Latch, Literal, transposed
from rncproof.automata.formula import Operator, Term, Window, joined, names_in, refuse_keywords
from rncproof.automata.letters import UnknownLettersError, all_sets, true_atoms, truth_tables
from rncproof.automata.moore import Moore
from rncproof.automata.tables import by_classes, minimal_reachable
from rncproof.errors import InputError, errors_in
from rncproof.time_limit import check_time

MAX_ATOMS = 10
MAX_LATCHES = 100_000
# The checker tries every value of a gate's operands.
MAX_OPERANDS = 4
# Up to this many operands, `(a & b) & c` is built as `a & b & c` is.
_MOST_MERGED = 8
# States times gates. A short formula with windows can have very many of both.
_MAX_WORK = 10_000_000

_DELAYS = (Operator.YESTERDAY, Operator.WEAK_YESTERDAY)


def formula_circuit(
    formulas: Sequence[Term],
    names: Sequence[str] | None = None,
    signals: Sequence[str] | None = None,
    source: str = "formula",
) -> Circuit:
    """An output for each formula. `signals` defaults to the atoms, in the order of first use."""
    atoms = names_in(formulas)
    signals = atoms if signals is None else signals
    with errors_in(source):
        _refuse_says(formulas)
        refuse_keywords(formulas, signals)
        if missing := sorted(set(atoms).difference(signals), key=atoms.index):
            message = f"the signals, {listing(signals)}, lack {listing(missing)}"
            raise UnknownLettersError(message, missing)
        return _CircuitBuilder(signals).circuit(formulas, names)


def _refuse_says(formulas: Sequence[Term]) -> None:
    for label in names_in(formulas, Operator.SAYS):
        raise InputError(f"says({label}): only --require can speak of the network's labels")


class _CircuitBuilder:
    """The checker compares circuits by structure.

    So the shape of a wire depends neither on the order of the operands or signals, nor on which
    other wires are built.
    """

    def __init__(self, signals: Sequence[str]) -> None:
        self.signals = {name: wire for wire, name in enumerate(signals, start=1)}
        self._wires: dict[Gate, int] = {}
        self._latches: set[int] = set()
        self._conjuncts: dict[Literal, set[Literal]] = {}
        # For each wire, a hash of its structure.
        self._digests = [b"", *(_digest(ascii(name).encode()) for name in signals)]
        self.true = self._wire(And(()))
        self.false = -self.true

    def formula(self, term: Term) -> Literal:
        """The operators that start true are the duals of those that start false."""
        given = list(map(self.formula, term.operands))
        match term.operator:
            case Operator.ATOM | Operator.SAYS:
                return self.signals[term.name]
            case Operator.AND | Operator.TRUE:
                return self.all_of(given)
            case Operator.OR | Operator.FALSE:
                return self.any_of(given)
            case Operator.NOT:
                return -given[0]
            case Operator.IFF:
                return self.any_of([self.all_of(given), -self.any_of(given)])
            case Operator.YESTERDAY:
                return self.previous(given[0])
            case Operator.WEAK_YESTERDAY:
                return -self.previous(-given[0])
            case Operator.ONCE:
                return self.since(self.true, given[0], term.window)
            case Operator.HISTORICALLY:
                return -self.since(self.true, -given[0], term.window)
            case Operator.SINCE:
                return self.since(given[0], given[1], term.window)
            case Operator.RELEASE:
                return -self.since(-given[0], -given[1], None)

    def all_of(self, literals: Iterable[Literal]) -> Literal:
        distinct = set(literals) - {self.true}
        merged = set[Literal]().union(*(self._conjuncts.get(x, [x]) for x in distinct))
        operands = merged if len(merged) <= _MOST_MERGED else distinct
        if self.false in operands or any(-literal in operands for literal in operands):
            return self.false
        result = self._tree(operands)
        if operands is merged:
            self._conjuncts[result] = merged
        return result

    def any_of(self, literals: Iterable[Literal]) -> Literal:
        return -self.all_of(-literal for literal in literals)

    def since(self, keep: Literal, sets: Literal, window: Window | None) -> Literal:
        """True if `sets` has been, within the window, and `keep` ever after.

        The window is widened from [0,0] to [0,b−a], and then moved a letters into the past. The
        latches of the first part hold a count in unary, so they add few states.
        """

        def moved(value: Literal) -> Literal:
            before = self.previous(value)
            return before if keep == self.true else self.all_of([keep, before])

        low, high = window or (0, None)
        value = sets
        if high is not None:
            for _ in range(high - low):
                value = self.any_of([sets, moved(value)])
        elif keep not in (self.false, sets) and sets not in (self.false, self.true):
            value = self._wire(Latch(sets, self.true if keep == -sets else keep)) + 1
        for _ in range(low):
            value = moved(value)
        return value

    def previous(self, literal: Literal) -> Literal:
        """Its value one step ago, which is false at the first step."""
        return literal if literal == self.false else self._held(literal)

    def output(self, literal: Literal, at_start: bool) -> Literal:
        """What a latch holds: `at_start`, and then the literal's value at the latest step."""
        return -self._held(-literal) if at_start else self._held(literal)

    def circuit(self, formulas: Sequence[Term], names: Sequence[str] | None) -> Circuit:
        """An output for each formula, without the gates that none of them needs."""
        values = list(map(self.formula, formulas))
        starts = (bool(formula.value({})) for formula in formulas)
        outputs = list(map(self.output, values, starts))
        whole = Circuit(tuple(self.signals), tuple(self._wires), tuple(outputs))
        kept = sorted(whole.cone(outputs).union(self.signals.values()))
        number = {sign * old: sign * new for new, old in enumerate(kept, 1) for sign in (1, -1)}
        gates = tuple(
            Latch(number[gate.set], number[gate.keep])
            if isinstance(gate, Latch)
            else And(tuple(number[operand] for operand in gate.operands))
            for gate, wire in self._wires.items()
            if wire in number
        )
        renumbered = tuple(number[output] for output in outputs)
        return Circuit(whole.signals, gates, renumbered, None if names is None else tuple(names))

    def _tree(self, literals: Iterable[Literal]) -> Literal:
        operands = sorted(set(literals), key=self._key)
        if len(operands) > MAX_OPERANDS:
            starts = range(0, len(operands), MAX_OPERANDS)
            return self._tree([self._tree(operands[i : i + MAX_OPERANDS]) for i in starts])
        return operands[0] if len(operands) == 1 else self._wire(And(tuple(operands)))

    def _held(self, literal: Literal) -> int:
        if literal - 1 in self._latches:
            return literal - 1
        return self._wire(Latch(literal, self.false))

    def _key(self, literal: Literal) -> bytes:
        return self._digests[abs(literal)] + bytes([literal > 0])

    def _wire(self, gate: Gate) -> int:
        """The first wire that the gate makes."""
        check_time()
        if gate not in self._wires:
            self._wires[gate] = wire = len(self._digests)
            if isinstance(gate, Latch):
                self._latches.add(wire)
                kinds, operands = [b"old", b"new"], tuple[int, ...](gate)
            else:
                kinds, operands = [b"and"], gate.operands
            described = b"".join(map(self._key, operands))
            self._digests += (_digest(kind + described) for kind in kinds)
            if len(self._latches) > MAX_LATCHES:
                raise InputError(
                    f"too large: it needs more than {MAX_LATCHES:,} latches: "
                    "a bounded operator takes one for each step of its bound"
                )
        return self._wires[gate]


def _digest(description: bytes) -> bytes:
    return blake2b(description, digest_size=8).digest()


def formula_automaton(
    trees: Term | Sequence[Term],
    letters: Sequence[str] | None = None,
    identities: tuple[str, ...] = (),
    source: str = "formula",
) -> Moore:
    """The minimal machine over the letters, by default all sets of atoms, and `identities`.

    An output has a `0` or `1` for each formula. An identity with none of the atoms is skipped.
    """
    trees = [trees] if isinstance(trees, Term) else trees
    atoms = sorted(names_in(trees))
    with errors_in(source):
        _refuse_says(trees)
        letters = all_sets(atoms, MAX_ATOMS) if letters is None else letters
        require_atoms(trees, letters)
        identities = tuple(same_letter(name, letters) for name in identities)
        truths = {x: true_atoms(x).intersection(atoms) for x in (*letters, *identities)}
        kinds = {letter: on for letter, on in truths.items() if on or letter not in identities}
        return by_classes(list(truths), kinds, partial(minimal_monitor, trees), identities)


def minimal_monitor(trees: Sequence[Term], letters: Mapping[str, frozenset[str]]) -> Moore:
    """Over letters that are given with their true atoms."""
    monitor = Monitor(list(map(_factored, trees)), list(letters.values()))
    has_windows = any(term.window for tree in trees for term in tree.subformulas)
    most = _MAX_WORK // len(monitor.circuit.gates) if has_windows else None
    return minimal_reachable(list(letters), 0, monitor.successors, monitor.label, most)


def require_atoms(formulas: Sequence[Term], letters: Sequence[str]) -> None:
    known = set[str]().union(*map(true_atoms, letters))
    refuse_keywords(formulas, known)
    if missing := sorted(set(names_in(formulas)) - known):
        message = f"no letter makes {listing(missing)} true; the letters are {listing(letters)}"
        raise UnknownLettersError(message, missing)


def same_letter(name: str, letters: Sequence[str]) -> str:
    """The letter that makes the same atoms true, or else the name itself."""
    same = (letter for letter in letters if true_atoms(letter) == true_atoms(name))
    return name if name in letters else next(same, name)


def _factored(tree: Term) -> Term:
    """The same formula with `Y a & Y b` as `Y(a & b)`, and likewise for WY and `|`.

    A window such as `a & Y a & Y Y a & …` then needs a state per length, not one per history.
    """
    operands = tuple(map(_factored, tree.operands))
    if tree.operator in (Operator.AND, Operator.OR):
        return _gathered(tree.operator, operands)
    return replace(tree, operands=operands)


def _gathered(operator: Operator, parts: Sequence[Term]) -> Term:
    flat = [x for part in parts for x in (part.operands if part.operator is operator else [part])]
    gathered = [part for part in flat if part.operator not in _DELAYS]
    for delay in _DELAYS:
        if inner := [part.operands[0] for part in flat if part.operator is delay]:
            gathered.append(Term(delay, (_gathered(operator, inner) if inner[1:] else inner[0],)))
    return joined(operator, gathered)


class Monitor:
    """The circuit of some formulas, run on all letters at once. Bit i of a state is latch i.

    A letter is the set of its true atoms. The start is the state 0.
    """

    def __init__(self, formulas: Sequence[Term], letters: Sequence[frozenset[str]]) -> None:
        self.circuit = _CircuitBuilder(names_in(formulas)).circuit(formulas, None)
        self._width = len(letters)
        self._signals = list(truth_tables(self.circuit.signals, letters).values())

    def label(self, state: int) -> str:
        return "".join(str(bit & 1) for bit in self.circuit.read(self._held(state)))

    def successors(self, state: int) -> list[int]:
        latches = self.circuit.step(self._held(state), self._signals)
        return transposed(list(latches.values()), self._width)

    def _held(self, state: int) -> dict[int, int]:
        return {old: -(state >> i & 1) for i, old in enumerate(self.circuit.latches)}
