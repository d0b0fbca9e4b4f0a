"""Proving or refuting."""

import math
from dataclasses import dataclass
from pathlib import Path

import rncproof.prover.certify as prover
from rncproof.api.models import ModelSource, load_model_with_text
from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath, Number, name_of, noise_bound
from rncproof.api.specifications import SpecificationSource, specification_for
from rncproof.certificate.outcome import Outcome
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import write_atomically
from rncproof.network.model import Model
from rncproof.prover.task import Options, Progress
from rncproof.report.verdict import outcome_text


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Outcome):
    """The prover's answer. `str` gives what the command prints."""

    model: Model
    path: Path | None = None

    def __str__(self) -> str:
        return outcome_text(self, self.model.assumptions, self.path)

    def __repr__(self) -> str:
        # The generated one would hold the whole certificate.
        return f"<Result {self.verdict}>"

    def _repr_html_(self) -> str:
        from rncproof.report.notebook import outcome_html

        return outcome_html(self, self.model.assumptions)

    def __bool__(self) -> bool:
        """Only a proof is true, so that `assert certify(...)` means what it seems to."""
        return self.verdict == "proved"


def certify(
    model: ModelSource,
    spec: SpecificationSource | None = None,
    *,
    identity: str | None = None,
    ignore_empty: bool = False,
    noise: Number | None = None,
    float32: bool = False,
    require_cascade: bool = False,
    timeout: float = 60.0,
    seed: int = 0,
    output: FilePath | None = None,
    progress: Progress | None = None,
) -> Result:
    """Prove or refute that the network agrees with `spec` on all words.

    Without `spec`, extract the network's automaton and prove that. The checker has accepted the
    certificate of any verdict but unknown, and only then is it written to `output`.
    `noise="max"` finds about the largest noise that can be proved.
    """
    if not 0 <= timeout < math.inf:
        raise InputError(f"timeout: expected a finite number of seconds ≥ 0, not {timeout}")
    if seed < 0:
        raise InputError(f"seed: expected an integer ≥ 0, not {seed}")
    options = Options(
        identity=identity,
        ignore_empty=bool(ignore_empty),
        noise=noise_bound(0 if noise is None or noise == "max" else noise),
        largest_noise=noise == "max",
        float32=bool(float32),
        require_cascade=bool(require_cascade),
        timeout=timeout,
        seed=seed,
    )
    network, text = load_model_with_text(model, {})
    if identity is not None and identity not in network.letters:
        raise InputError(
            f"{name_of(model, 'model')}: the identity {quoted(identity)} is not one of its "
            f"letters, which are {', '.join(map(quoted, network.letters))}"
        )
    machine = None if spec is None else specification_for(network, spec, identity)
    if output is not None:
        require_writable(output, inputs=[model, spec])

    outcome = prover.certify(network, machine, options, progress, model_source=text)
    path = None
    if output is not None and outcome.certificate is not None:
        write_atomically(output, outcome.certificate)
        path = Path(output)
    return Result(**vars(outcome), model=network, path=path)
