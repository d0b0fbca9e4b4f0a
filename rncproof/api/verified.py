"""A second opinion on a certificate, from the checker that formal/ proves sound in Coq."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from rncproof.errors import InputError, InternalError, InvalidCertificateError, UndecidedError

PROGRAM = "rncproof-verified"
_BUILT = Path(__file__).parents[2] / "build" / PROGRAM


def find_verified() -> str:
    """The program in RNCPROOF_VERIFIED, or else the one built in this clone, or on the PATH."""
    if named := os.environ.get("RNCPROOF_VERIFIED"):
        if found := shutil.which(named):
            return found
        raise InputError(f"RNCPROOF_VERIFIED names {named}, which is not a program")
    if found := shutil.which(_BUILT) or shutil.which(PROGRAM):
        return found
    raise InputError(f"--verified needs {PROGRAM}: in a clone of rncproof, run `make verified`")


def confirm(program: str, text: str, name: str, proved: bool) -> str:
    """What the verified checker says of a certificate that our own has accepted.

    It checks the certificate's own claim. Binding that to the user's question is left to ours.
    """
    with tempfile.TemporaryDirectory() as folder:
        # A copy, so that both checkers see the same text, even if it came from a pipe.
        copy = Path(folder, "certificate.json")
        copy.write_text(text, encoding="utf-8")
        command = [program, str(copy), "--as-stated"]
        try:
            run = subprocess.run(command, capture_output=True, text=True, check=False)
        except OSError as error:
            raise InputError(f"cannot run {program}: {error.strerror}") from None
    verdict, *said = run.stdout.split() or run.stderr.split() or ["nothing"]
    message = f"{name}: {PROGRAM} says {verdict} {' '.join(said)}"
    match run.returncode, verdict, proved:
        case (0, "PROVED", True) | (1, "REFUTED", False):
            return f"The verified checker agrees: {' '.join(said)}"
        case 2, _, _:
            raise InputError(message)
        case 3, _, _:
            raise UndecidedError(message)
        case 4, _, _:
            raise InvalidCertificateError(message, "verified")
    raise InternalError(f"{message} (exit code {run.returncode})")
