"""The exit codes. Only a proof, or a job that is done, gives 0."""

from enum import IntEnum

from rncproof.api.errors import InvalidCertificateError
from rncproof.errors import InputError, UndecidedError


class Exit(IntEnum):
    DONE = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INVALID = 4
    BUG = 70
    INTERRUPTED = 130


BY_VERDICT = {"proved": Exit.DONE, "refuted": Exit.REFUTED, "unknown": Exit.UNKNOWN}
_BY_ERROR = {
    InputError: Exit.BAD_INPUT,
    UndecidedError: Exit.UNKNOWN,
    InvalidCertificateError: Exit.INVALID,
}


def exit_code(error: Exception | None) -> Exit:
    """Any other error is a bug. Left alone, Python would exit with 1, which means "refuted"."""
    return next((code for kind, code in _BY_ERROR.items() if isinstance(error, kind)), Exit.BUG)
