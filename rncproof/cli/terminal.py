"""All output. It survives a closed pipe and an encoding that lacks our symbols."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rncproof.errors import InputError
from rncproof.report.inert import inert

_ASCII = {
    "κ": "kappa", "ψ": "psi", "δ": "delta", "σ": "sigma", "ε": "eps", "′": "'", "₊": "+",
    "₋": "-", "₀": "0", "−": "-", "±": "+-", "≤": "<=", "≥": ">=", "≠": "!=", "→": "->",
    "…": "...", "·": "*", "²": "^2",
}  # fmt: skip
_ERASE_LINE = "\r\x1b[K"


def say(text: str) -> None:
    _write(sys.stdout, _lines(text))


def say_json(document: Mapping[str, object]) -> None:
    _write(sys.stdout, json.dumps(document) + "\n")


def flush() -> None:
    _write(sys.stdout, "")


def complain(message: str, as_json: bool = False) -> None:
    """Report why a command failed. This is the last resort, so it never fails itself."""
    with suppress(InputError):
        # Only the first line of a message starts at the margin, where a verdict would.
        _write(sys.stderr, _lines(f"rncproof: {message}".replace("\n", "\n  ")))
        if as_json:
            say_json({"error": message})


@contextmanager
def progress() -> Iterator[Callable[[str], None] | None]:
    """A status line on standard error, erased at the end; None where that is no terminal."""
    stream = sys.stderr
    if not _shows_progress():
        yield None
        return
    start = time.monotonic()

    def show(text: str) -> None:
        line = _encodable(inert(f"{time.monotonic() - start:3.0f} s  {text}"), stream)
        # A line that wraps could not be erased.
        _write(stream, _ERASE_LINE + line[: _width(stream) - 1])

    try:
        yield show
    finally:
        erase_progress()


def erase_progress() -> None:
    if _shows_progress():
        _write(sys.stderr, _ERASE_LINE)


def _shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _width(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except OSError:
        return 80


def _lines(text: str) -> str:
    return "".join(inert(line) + "\n" for line in text.split("\n"))


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        plain = text.translate(str.maketrans(_ASCII))
        return plain.encode(encoding, "backslashreplace").decode(encoding)
    return text


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        stream.write(_encodable(text, stream))
        stream.flush()
    except OSError as error:
        # Python flushes again at exit, and would replace our exit code if that failed too.
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), stream.fileno())
        # A reader that has left, such as `head`, changes nothing about the verdict.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None
