"""Compiling a specification into a network, and decomposing it into flip-flops."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rncproof import checker
from rncproof.api.compile_forms import Request, build, decomposition_of
from rncproof.api.outputs import require_outputs
from rncproof.api.sources import FilePath, Identities, Number, identity_tuple, noise_bound
from rncproof.api.specifications import (
    SpecificationSource,
    read_specification,
    specification_name,
)
from rncproof.certificate.contents import Conditions
from rncproof.certificate.write import format_certificate
from rncproof.compiler.aperiodic import NotStarFreeError
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.neurons import MAX_NOISE
from rncproof.errors import InputError, InternalError
from rncproof.exact import format_number
from rncproof.files import write_atomically
from rncproof.interop.options import split_names
from rncproof.network.file import model_text
from rncproof.network.model import Model
from rncproof.network.signals import SignalAlphabet
from rncproof.prover.scheduling.limit import TimeLimit
from rncproof.prover.task import Progress
from rncproof.report.layout import count, paragraph
from rncproof.report.theorem import claim, evidence

__all__ = ["Compiled", "Decomposition", "NotStarFreeError", "compile_specification", "decompose"]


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
        details = [*claim(self.theorem), *evidence(self.theorem)]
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
    return decomposition_of(Request(read, name, identity_tuple(identity)))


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
    identities, alphabet = identity_tuple(identity), _alphabet(signals)
    announce = progress or (lambda _: None)
    require_outputs([output, certificate], inputs=[spec])

    def job() -> tuple[Compiled, str]:
        announce("reading the specification")
        read, name = read_specification(spec), specification_name(spec)
        return _checked(Request(read, name, identities, alphabet, conditions, announce))

    compiled, text = job() if timeout is None else TimeLimit(timeout).run(job)
    return replace(
        compiled,
        model_path=_written(output, text),
        certificate_path=_written(certificate, compiled.certificate),
    )


def _alphabet(signals: str | Iterable[str] | None) -> SignalAlphabet | None:
    if isinstance(signals, set | frozenset):
        raise InputError("signals: the order matters, and a set has none")
    return None if signals is None else SignalAlphabet(split_names(signals, "signals"))


def _checked(request: Request) -> tuple[Compiled, str]:
    """Also the text of the model."""
    certificate, specification, decomposition = build(request)
    request.announce("checking the certificate")
    proof, text = format_certificate(certificate), model_text(certificate.model)
    question = checker.Question(
        model=text,
        specification=json.dumps(specification),
        noise=request.conditions.noise,
        float32=request.conditions.float32,
        require_cascade=certificate.cascade is not None,
    )
    try:
        theorem = checker.check(proof, question)
    except checker.CheckError as error:
        if error.rule == "limit":
            raise InputError(f"{request.name}: too large to compile: {error}") from None
        raise InternalError(f"the checker rejects our own certificate: {error}") from error
    return Compiled(certificate.model, proof, theorem, decomposition), text


def _written(path: FilePath | None, text: str) -> Path | None:
    if path is None:
        return None
    write_atomically(path, text)
    return Path(path)
