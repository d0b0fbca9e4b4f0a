"""The two forms of a compiled network, and the choice between them.

A *listed* one comes from the automaton, with a box for each state, and a *monitor* from a circuit.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rncproof.api.monitors import circuit_of
from rncproof.api.specifications import Formula, Rules, Written, own_machine
from rncproof.automata.algebra import align, identity_letters, listing, minimise
from rncproof.automata.circuits.circuit import Circuit, circuit_document
from rncproof.automata.files import automaton_document
from rncproof.automata.formula import formula_letters, skipped_letter
from rncproof.automata.guarded import Guarded
from rncproof.automata.letters import atoms_of, spelling
from rncproof.automata.moore import Moore
from rncproof.certificate.contents import Certificate, Conditions
from rncproof.compiler.aperiodic import aperiodic_machine, require_aperiodic
from rncproof.compiler.constructions import decompose_formula, decompose_machine
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.evidence import certificate_of
from rncproof.compiler.grounding import by_atom, by_kind
from rncproof.compiler.monitor import monitor_certificate
from rncproof.compiler.neurons import network_of
from rncproof.errors import InputError
from rncproof.network.signals import SignalAlphabet, is_signal_name
from rncproof.prover.task import Progress

# A listed network takes seconds to build and check beyond this many states times letters.
_MOST_TRANSITIONS = 8192
# To count those is slow too beyond this many signals and latches, unless few states are reached.
_MOST_BITS, _FEW_SIGNALS = 19, 6


@dataclass(frozen=True)
class Request:
    """`name` is what messages call the specification. `alphabet` has the user's signals."""

    spec: Written | Guarded | Moore
    name: str
    identities: tuple[str, ...]
    alphabet: SignalAlphabet | None = None
    conditions: Conditions = field(default_factory=Conditions)
    announce: Progress = lambda _: None


class Built(NamedTuple):
    """`specification` is the JSON to which the checker must bind the certificate."""

    certificate: Certificate
    specification: dict[str, Any]
    decomposition: Decomposition | None


def build(request: Request) -> Built:
    spec, alphabet = request.spec, request.alphabet
    has_letters = isinstance(spec, Written) and spec.letters is not None
    if has_letters and alphabet is not None:
        raise InputError("the letters are all sets of the signals, so give no other letters")
    if not isinstance(spec, Formula | Rules) or has_letters or request.identities:
        return _listed(request, _machine(request))
    if isinstance(spec, Rules) or alphabet is not None:
        return _monitor(request, circuit_of(spec, None if alphabet is None else alphabet.signals))
    if not all(map(is_signal_name, spec.tree.atoms)):
        return _listed(request, _machine(request))
    circuit = circuit_of(spec, spec.tree.atoms)
    machine = _small_machine(request, spec, circuit)
    return _monitor(request, circuit) if machine is None else _listed(request, machine)


def decomposition_of(request: Request) -> Decomposition:
    """Here "any" is an output like the others."""
    machine = _machine(request)
    if isinstance(request.spec, Formula):
        return decompose_formula(request.spec.tree, machine, _skipped(request, machine))
    require_aperiodic(machine)
    return decompose_machine(machine)


def _monitor(request: Request, circuit: Circuit) -> Built:
    request.announce(f"building a network of {len(circuit.latches):,} neurons")
    try:
        certificate = monitor_certificate(circuit, request.conditions)
    except InputError as error:
        raise InputError(f"{request.name}: {error}") from None
    return Built(certificate, circuit_document(circuit), None)


def _small_machine(request: Request, formula: Formula, circuit: Circuit) -> Moore | None:
    signals, windows = len(circuit.signals), any(x.window for x in formula.tree.subformulas)
    if signals + len(circuit.latches) > _MOST_BITS and (windows or signals > _FEW_SIGNALS):
        return None
    try:
        machine = _machine(request)
    except InputError:  # It is past a limit of automata.
        return None
    return machine if machine.size * len(machine.letters) <= _MOST_TRANSITIONS else None


def _machine(request: Request) -> Moore:
    request.announce("building the automaton")
    spec, identities, name = request.spec, request.identities, request.name
    if request.alphabet is None:
        return minimise(own_machine(spec, identities, name))
    letters = tuple(request.alphabet)
    if isinstance(spec, Guarded) and (lacking := set(spec.atoms) - set(request.alphabet.signals)):
        raise InputError(f"{name}: the signals lack {listing(sorted(lacking))}")
    identities = tuple(spelling(letter, letters) or letter for letter in identities)
    machine = spec if isinstance(spec, Moore) else spec.automaton(letters, identities)
    return align(machine, letters, lambda _: True, identities, name)


def _listed(request: Request, machine: Moore) -> Built:
    request.announce(f"decomposing {machine.size:,} states into flip-flops")
    spec, alphabet, skipped = request.spec, request.alphabet, _skipped(request, machine)
    if isinstance(spec, Formula):
        cascade = decompose_formula(spec.tree, machine, skipped)
    else:
        cascade = decompose_machine(aperiodic_machine(machine))
    request.announce(f"building a network of {cascade.flip_flops:,} neurons")
    if alphabet is not None:
        model = network_of(cascade, by_atom(alphabet.signals, machine.letters, ()))
        model = replace(model, alphabet=alphabet)
    elif isinstance(spec, Formula):
        model = network_of(cascade, by_atom(spec.tree.atoms, machine.letters, skipped))
    elif isinstance(spec, Guarded):
        model = network_of(cascade, by_atom(spec.atoms, machine.letters, skipped))
    else:
        model = network_of(cascade, by_kind(cascade.machine))
    identities = (*_identities(request, machine), *identity_letters(cascade.machine), None)
    certificate = certificate_of(cascade, model, request.conditions, identities[0])
    return Built(certificate, automaton_document(machine), cascade)


def _identities(request: Request, machine: Moore) -> list[str]:
    """As the machine spells them."""
    if isinstance(request.spec, Formula):
        tree = request.spec.tree
        return [formula_letters(tree, machine.letters, x)[1] or x for x in request.identities]
    return [spelling(letter, machine.letters) or letter for letter in request.identities]


def _skipped(request: Request, machine: Moore) -> list[str]:
    """The identities that are no step of a formula's trace, or no set of a machine's atoms."""
    spec, identities = request.spec, _identities(request, machine)
    if isinstance(spec, Formula):
        return [letter for letter in identities if skipped_letter(spec.tree, letter)]
    atoms = spec.atoms if isinstance(spec, Guarded) else ()
    return [x for x in identities if (on := atoms_of(x)) is None or not on.issubset(atoms)]
