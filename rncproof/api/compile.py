"""Compiling a specification into a network, and decomposing it into flip-flops.

A *listed* network comes from the automaton, with a box for each state; a *monitor* from a circuit.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rncproof import checker
from rncproof.api.monitors import circuit_of
from rncproof.api.outputs import Destination
from rncproof.api.sources import Identities, Number, identity_tuple, noise_bound, typed
from rncproof.api.specifications import (
    Formula,
    Rules,
    Specification,
    SpecificationSource,
    Written,
    own_machine,
    read_specification,
    specification_name,
    specification_over,
)
from rncproof.automata.algebra import identity_letters, listing, minimise
from rncproof.automata.circuit import Circuit, circuit_document
from rncproof.automata.documents import automaton_document
from rncproof.automata.guards import Guarded
from rncproof.automata.letters import spelling, true_atoms
from rncproof.automata.monitors import same_letter
from rncproof.automata.moore import Moore
from rncproof.certificate.file import Certificate, Conditions, format_certificate
from rncproof.compiler.decomposition import (
    Decomposition,
    NotStarFreeError,
    aperiodic_machine,
    decompose_machine,
    require_aperiodic,
)
from rncproof.compiler.monitor import monitor_certificate
from rncproof.compiler.neurons import MAX_NOISE, by_atom, by_kind, certificate_of, network_of
from rncproof.errors import InputError, InternalError, errors_in
from rncproof.exact import format_number
from rncproof.files import FilePath, require_writable, write_files
from rncproof.interop.formats import require_suffix
from rncproof.interop.options import split_names
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.network.signals import SignalAlphabet, is_signal_name
from rncproof.prover.checking import checked
from rncproof.prover.options import Progress
from rncproof.report.layout import count, paragraph
from rncproof.report.theorem import evidence
from rncproof.time_limit import TimeLimit, current_limit

__all__ = ["Compiled", "NotStarFreeError", "compile_specification", "decompose"]

# A listed network takes seconds to build and check beyond this many states times letters.
_MOST_TRANSITIONS = 8192
# To count those is slow too beyond this many signals and latches, unless few states are reached.
_MOST_BITS, _FEW_SIGNALS = 19, 6
# Checking more characters than this may outlast a time limit, so a worker does it.
_LARGE_CERTIFICATE = 200_000


@dataclass(frozen=True)
class _Request:
    """`name` is what messages call the specification. `alphabet` has the user's signals."""

    spec: Specification
    name: str
    identities: tuple[str, ...]
    alphabet: SignalAlphabet | None = None
    conditions: Conditions = field(default_factory=Conditions)
    announce: Progress = lambda _: None


@dataclass(frozen=True, repr=False)
class Compiled:
    """An RNC₊, with a certificate that the checker has accepted. `str` is what the command says."""

    model: Model
    certificate: str
    theorem: checker.Theorem
    # None for a network that is built from a circuit, whose states are never listed.
    decomposition: Decomposition | None
    model_path: Path | None = None
    certificate_path: Path | None = None

    @property
    def neurons(self) -> int:
        return len(self.model.state)

    def __repr__(self) -> str:
        return f"<Compiled: {count(self.neurons, 'neuron')}>"

    def __str__(self) -> str:
        others = len(self.model.step) + len(self.model.readout) - self.neurons
        inputs = count(len(self.model.inputs), "input" if self.model.signals is None else "signal")
        head = (
            f"COMPILED  an RNC₊ with {count(self.neurons, 'neuron')}, "
            f"{inputs} and {count(others, 'feedforward unit')}."
        )
        details = [*self.theorem.sentences(), *evidence(self.theorem)]
        if self.model_path is not None:
            details.append(f"Model: {self.model_path}")
        if self.certificate_path is not None:
            details.append(f"Certificate: {self.certificate_path} (checked)")
        return paragraph(head, details)


def decompose(spec: SpecificationSource, *, identity: Identities = None) -> Decomposition:
    """A Krohn–Rhodes decomposition of the minimal machine into flip-flops.

    Raises `NotStarFreeError` if there is none.
    """
    read, name = read_specification(spec), specification_name(spec)
    request = _Request(read, name, identity_tuple(identity))
    machine = _machine(request)
    if not isinstance(read, Formula):
        require_aperiodic(machine)
    return _decomposed(request, machine)


@typed
def compile_specification(
    spec: SpecificationSource,
    *,
    identity: Identities = None,
    signals: str | Iterable[str] | None = None,
    noise: Number | None = None,
    float32: bool = False,
    output: FilePath | None = None,
    certificate: FilePath | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Compiled:
    """An RNC₊ that agrees with `spec` on all words. Raises `NotStarFreeError` if none can.

    With `signals`, its inputs are those, in that order. `noise` and `float32` widen what the
    certificate claims; the network is the same. Only once the checker has accepted it are the model
    written to `output` and the proof to `certificate`. Past `timeout`, it is an `UndecidedError`.
    """
    conditions = Conditions(noise_bound(0 if noise is None else noise), bool(float32))
    if conditions.noise > MAX_NOISE:
        raise InputError(
            f"noise: a compiled network tolerates at most {format_number(MAX_NOISE)}, not {noise}"
        )
    identities = identity_tuple(identity)
    alphabet = None if signals is None else SignalAlphabet(split_names(signals, "signals"))
    announce = progress or (lambda _: None)
    require_writable(output, certificate, inputs=[spec])
    require_suffix(
        output, "json", "`compile` writes JSON, which `export` turns into ONNX or PyTorch"
    )
    require_suffix(certificate, "json", "a certificate is JSON")

    def job() -> tuple[Compiled, str]:
        announce("reading the specification")
        read, name = read_specification(spec), specification_name(spec)
        request = _Request(read, name, identities, alphabet, conditions, announce)
        return _checked(request, output, certificate)

    compiled, text = job() if timeout is None else TimeLimit(timeout).run(job)
    contents = (output, text), (certificate, compiled.certificate)
    write_files({path: content for path, content in contents if path is not None})
    return compiled


def _checked(
    request: _Request, model_path: FilePath | None, proof_path: FilePath | None
) -> tuple[Compiled, str]:
    """Also the text of the model. Nothing is written yet."""
    source, decomposition = _source(request), None
    if isinstance(source, Circuit):
        request.announce(f"building a network of {len(source.latches):,} neurons")
        with errors_in(request.name):
            certificate = monitor_certificate(source, request.conditions)
        specification = circuit_document(source)
    else:
        certificate, decomposition = _listed(request, source)
        specification = automaton_document(source)
    request.announce("checking the certificate")
    text = model_text(certificate.model)
    if model_path is not None and proof_path is not None:
        record = Destination(proof_path).source(model_path, text.encode())
        certificate = replace(certificate, source=record)
    proof = format_certificate(certificate)
    question = checker.Question(
        model=text,
        specification=json.dumps(specification),
        noise=request.conditions.noise,
        float32=request.conditions.float32,
        require_cascade=certificate.cascade is not None,
    )
    try:
        theorem = checked(
            proof, question, bool(current_limit()) and len(proof) >= _LARGE_CERTIFICATE
        )
    except checker.CheckError as error:
        if error.rule == "limit":
            raise InputError(f"{request.name}: too large to compile: {error}") from None
        raise InternalError(f"the checker rejects our own certificate: {error}") from error
    paths = (None if path is None else Path(path) for path in (model_path, proof_path))
    return Compiled(certificate.model, proof, theorem, decomposition, *paths), text


def _source(request: _Request) -> Circuit | Moore:
    """What to build the network from."""
    spec, alphabet = request.spec, request.alphabet
    has_letters = isinstance(spec, Written) and spec.letters is not None
    if has_letters and alphabet is not None:
        raise InputError("--signals makes each set of them a letter, so --letters must be left out")
    if not isinstance(spec, Formula | Rules) or has_letters or request.identities:
        return _machine(request)
    if isinstance(spec, Rules) or alphabet is not None:
        return circuit_of(spec, None if alphabet is None else alphabet.signals)
    if not all(map(is_signal_name, spec.tree.atoms)):
        return _machine(request)
    circuit = circuit_of(spec, spec.tree.atoms)
    signals, windows = len(circuit.signals), any(x.window for x in spec.tree.subformulas)
    if signals + len(circuit.latches) > _MOST_BITS and (windows or signals > _FEW_SIGNALS):
        return circuit
    try:
        machine = _machine(request)
    except InputError:  # It is past a limit of automata.
        return circuit
    return machine if machine.size * len(machine.letters) <= _MOST_TRANSITIONS else circuit


def _machine(request: _Request) -> Moore:
    request.announce("building the automaton")
    spec, identities, name = request.spec, request.identities, request.name
    if request.alphabet is None:
        return minimise(own_machine(spec, identities, name))
    letters = tuple(request.alphabet)
    if isinstance(spec, Guarded) and (lacking := set(spec.atoms) - set(request.alphabet.signals)):
        raise InputError(f"{name}: the signals lack {listing(sorted(lacking))}")
    identities = tuple(spelling(letter, letters) or letter for letter in identities)
    return specification_over(letters, spec, identities, name)


def _listed(request: _Request, machine: Moore) -> tuple[Certificate, Decomposition]:
    if not machine.labels:
        raise InputError(f"{request.name}: it asks nothing: it allows any label on every word")
    request.announce(f"decomposing {machine.size:,} states into flip-flops")
    spec, alphabet = request.spec, request.alphabet
    chosen = machine if isinstance(spec, Formula) else aperiodic_machine(machine)
    cascade = _decomposed(request, chosen)
    request.announce(f"building a network of {cascade.flip_flops:,} neurons")
    if alphabet is not None:
        model = network_of(cascade, by_atom(alphabet.signals, machine.letters, ()))
        model = replace(model, alphabet=alphabet)
    elif isinstance(spec, Formula | Guarded):
        atoms = spec.atoms if isinstance(spec, Guarded) else spec.tree.atoms
        model = network_of(cascade, by_atom(atoms, machine.letters, _skipped(request, machine)))
    else:
        model = network_of(cascade, by_kind(cascade.machine))
    given = [same_letter(name, machine.letters) for name in request.identities]
    identity = next(iter([*given, *identity_letters(cascade.machine)]), None)
    return certificate_of(cascade, model, request.conditions, identity), cascade


def _decomposed(request: _Request, machine: Moore) -> Decomposition:
    formula = request.spec.tree if isinstance(request.spec, Formula) else None
    return decompose_machine(machine, formula, _skipped(request, machine))


def _skipped(request: _Request, machine: Moore) -> list[str]:
    """The identities, but for those that are steps of a formula's trace."""
    atoms = request.spec.tree.atoms if isinstance(request.spec, Formula) else ()
    identities = (same_letter(name, machine.letters) for name in request.identities)
    return [letter for letter in identities if true_atoms(letter).isdisjoint(atoms)]
