"""From a caller's keywords to what the prover is asked. Nothing that cannot apply gets through."""

from rncproof.api.sources import Identities, Number, identity_tuple, length_bound, noise_bound
from rncproof.errors import InputError
from rncproof.prover.task import Options


def search_options(
    has_specification: bool,
    *,
    identity: Identities,
    ignore_empty: bool,
    noise: Number | None,
    float32: bool,
    require_cascade: bool,
    max_length: int | str | None,
    timeout: float,
    seed: int,
) -> Options:
    if seed < 0:
        raise InputError(f"seed: expected an integer ≥ 0, not {seed}")
    if max_length is not None:
        if not has_specification:
            raise InputError("--max-length cannot apply without a specification")
        if require_cascade:
            raise InputError("--max-length cannot go with --require-cascade, which has no length")
        if max_length == "max" and noise == "max":
            raise InputError("--max-length and --noise cannot both be max: give a number for one")
    return Options(
        identities=identity_tuple(identity),
        ignore_empty=bool(ignore_empty),
        noise=noise_bound(0 if noise is None or noise == "max" else noise),
        largest_noise=noise == "max",
        float32=bool(float32),
        require_cascade=bool(require_cascade),
        max_length=None if max_length == "max" else length_bound(max_length, ignore_empty),
        largest_length=max_length == "max",
        timeout=timeout,
        seed=seed,
    )
