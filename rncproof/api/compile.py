"""Compiling a specification into a network, and decomposing it into flip-flops."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from rncproof import checker
from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath, Number, noise_bound
from rncproof.api.specifications import (
    Formula,
    SpecificationSource,
    load_specification,
    specification_name,
)
from rncproof.automata.algebra import identity_letters, minimise
from rncproof.automata.files import automaton_document
from rncproof.automata.formula import formula_letters, skipped_letter
from rncproof.automata.moore import Moore
from rncproof.certificate.contents import Conditions
from rncproof.certificate.write import format_certificate
from rncproof.compiler.aperiodic import NotStarFreeError, aperiodic_machine, require_aperiodic
from rncproof.compiler.constructions import decompose_formula, decompose_machine
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.evidence import certificate_of
from rncproof.compiler.grounding import Grounding, by_atom, by_kind
from rncproof.compiler.neurons import MAX_NOISE, network_of
from rncproof.errors import InputError, InternalError
from rncproof.exact import format_number
from rncproof.files import write_atomically
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.report.layout import count, paragraph
from rncproof.report.theorem import claim, evidence

__all__ = ["Compiled", "Decomposition", "NotStarFreeError", "compile_specification", "decompose"]


@dataclass(frozen=True, repr=False)
class Compiled:
    """An RNC₊, with a certificate that the checker has accepted. `str` is what the command says."""

    model: Model
    certificate: str
    theorem: checker.Theorem
    decomposition: Decomposition
    model_path: Path | None = None
    certificate_path: Path | None = None

    @property
    def neurons(self) -> int:
        return len(self.model.state)

    def __repr__(self) -> str:
        return f"<Compiled: {count(self.neurons, 'neuron')}>"

    def __str__(self) -> str:
        others = len(self.model.step) + len(self.model.readout) - self.neurons
        head = (
            f"COMPILED  an RNC₊ with {count(self.neurons, 'neuron')}, "
            f"{count(len(self.model.inputs), 'input')} and {count(others, 'feedforward unit')}."
        )
        details = [*claim(self.theorem), *evidence(self.theorem)]
        if self.model_path is not None:
            details.append(f"Model: {self.model_path}")
        if self.certificate_path is not None:
            details.append(f"Certificate: {self.certificate_path} (checked)")
        return paragraph(head, details)


def decompose(spec: SpecificationSource, *, identity: str | None = None) -> Decomposition:
    """A Krohn–Rhodes decomposition of the minimal machine into flip-flops.

    Raises `NotStarFreeError` if there is none.
    """
    machine = minimise(load_specification(spec, identity=identity))
    if isinstance(spec, Formula):
        return _from_formula(spec, machine, identity)[0]
    require_aperiodic(machine)
    return decompose_machine(machine)


def compile_specification(
    spec: SpecificationSource,
    *,
    identity: str | None = None,
    noise: Number | None = None,
    float32: bool = False,
    output: FilePath | None = None,
    certificate: FilePath | None = None,
) -> Compiled:
    """An RNC₊ that agrees with `spec` on all words. Raises `NotStarFreeError` if none can.

    `noise` and `float32` widen what the certificate claims; the network is the same. Only once
    the checker has accepted it are the model written to `output` and the proof to `certificate`.
    """
    bound = noise_bound(0 if noise is None else noise)
    if bound > MAX_NOISE:
        raise InputError(
            f"noise: a compiled network tolerates at most {format_number(MAX_NOISE)}, not {noise}"
        )
    _require_destinations(spec, output, certificate)
    machine = minimise(load_specification(spec, identity=identity))
    if isinstance(spec, Formula):
        cascade, grounding, identity = _from_formula(spec, machine, identity)
    else:
        cascade = decompose_machine(aperiodic_machine(machine))
        grounding = by_kind(cascade.machine)
    model = network_of(cascade, grounding)
    identity = identity or next(iter(identity_letters(cascade.machine)), None)
    conditions = Conditions(bound, bool(float32))
    proof = format_certificate(certificate_of(cascade, model, conditions, identity))
    text = model_text(model)
    question = checker.Question(
        model=text,
        specification=json.dumps(automaton_document(machine)),
        noise=bound,
        float32=bool(float32),
        require_cascade=identity is not None,
    )
    try:
        theorem = checker.check(proof, question)
    except checker.CheckError as error:
        if error.rule == "limit":
            raise InputError(f"{specification_name(spec)}: too large to compile: {error}") from None
        raise InternalError(f"the checker rejects our own certificate: {error}") from error
    return Compiled(
        model, proof, theorem, cascade, _written(output, text), _written(certificate, proof)
    )


def _from_formula(
    formula: Formula, machine: Moore, identity: str | None
) -> tuple[Decomposition, Grounding, str | None]:
    """Also the identity, as the machine spells it."""
    tree = formula.tree
    _, identity = formula_letters(tree, machine.letters, identity)
    skipped = skipped_letter(tree, identity)
    grounding = by_atom(tree.atoms, machine.letters, skipped)
    return decompose_formula(tree, machine, skipped), grounding, identity


def _require_destinations(
    spec: SpecificationSource, output: FilePath | None, certificate: FilePath | None
) -> None:
    paths = [path for path in (output, certificate) if path is not None]
    for path in paths:
        require_writable(path, inputs=[spec])
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError(f"{os.fspath(paths[0])}: cannot hold both the model and the certificate")


def _written(path: FilePath | None, text: str) -> Path | None:
    if path is None:
        return None
    write_atomically(path, text)
    return Path(path)
