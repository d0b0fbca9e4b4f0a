"""The errors that the library raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class RncproofError(Exception):
    """The base of all errors of this package."""


class InputError(RncproofError, ValueError):
    """A file, word or option is wrong. The message names the file, the place and the cause."""


class UndecidedError(RncproofError):
    """No precision within the limits decides the question."""


class InvalidCertificateError(RncproofError):
    """A certificate breaks the rule named `rule`; `binding` means it is about something else."""

    def __init__(self, message: str, rule: str) -> None:
        # Both go into `args`, so that the error can be pickled across processes.
        super().__init__(message, rule)
        self.rule = rule

    def __str__(self) -> str:
        return str(self.args[0])


class InternalError(RncproofError):
    """A bug of ours, such as a certificate that our own checker rejects."""


def missing_extra(purpose: str, package: str, extra: str) -> InputError:
    """The hint installs by path: by name, pip could fetch a stranger's package."""
    return InputError(
        f"{purpose} needs the package {package}, of the extra `{extra}`: "
        f'install rncproof again with that extra. In a clone, run pip install ".[{extra}]"'
    )


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Starts the message of any `InputError` with the file or line that it is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise
