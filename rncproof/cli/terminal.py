"""All output, and the exit codes. A closed pipe or a narrow encoding changes no verdict."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import TextIO

from rncproof.errors import InputError, InvalidCertificateError, UndecidedError
from rncproof.report.layout import inert

_ERASE_LINE = "\r\x1b[K"
# Seconds until a status is shown again, although the job has said nothing new.
_FIRST_PAUSE, _SCREEN_PAUSE, _LOG_PAUSE = 1.5, 1.0, 30.0


class Exit(IntEnum):
    """Only a proof, or a job that is done, gives 0."""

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


def say(text: str) -> None:
    _write(sys.stdout, _lines(text))


def answer(as_json: bool, text: str, keys: Mapping[str, object], code: Exit = Exit.DONE) -> Exit:
    """The end of a command: it says its text or its keys, and gives its exit code."""
    if as_json:
        _write(sys.stdout, json.dumps(keys) + "\n")
    elif text:
        say(text)
    return code


def flush() -> None:
    _write(sys.stdout, "")


def complain(message: str, as_json: bool = False) -> None:
    """Report why a command failed. This is the last resort, so it never fails itself."""
    with suppress(InputError):
        # Only the first line of a message starts at the margin, where a verdict would.
        _write(sys.stderr, _lines(f"rncproof: {message}".replace("\n", "\n  ")))
        answer(as_json, "", {"error": message})


@contextmanager
def progress(logged: bool = False) -> Iterator[Callable[[str], None] | None]:
    """A status line on standard error, erased at the end.

    Where that is no terminal there is none, unless it is `logged`: a job without a time limit
    must not seem to hang, so it then writes a whole line now and then.
    """
    stream = sys.stderr
    on_screen = stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
    if not (on_screen or logged):
        yield None
        return
    start, status, ended = time.monotonic(), "", threading.Event()

    def draw() -> None:
        line = inert(f"{time.monotonic() - start:3.0f} s  {status}")
        if on_screen:
            # A line that wraps could not be erased.
            _write(stream, _ERASE_LINE + _encodable(line, stream)[: _width(stream) - 1])
        else:
            _write(stream, line + "\n")

    def show(text: str) -> None:
        nonlocal status
        status = text
        if on_screen:
            draw()
        # Not before, since only a process with one thread can fork the job's worker.
        if repeater.ident is None:
            repeater.start()

    def repeat() -> None:
        pause = _FIRST_PAUSE
        with suppress(InputError):
            while not ended.wait(pause):
                draw()
                pause = _SCREEN_PAUSE if on_screen else _LOG_PAUSE

    repeater = threading.Thread(target=repeat, daemon=True)
    try:
        yield show
    finally:
        ended.set()
        if repeater.is_alive():
            repeater.join()
        if on_screen:
            _write(stream, _ERASE_LINE)


def _width(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except OSError:
        return 80


def _lines(text: str) -> str:
    return "".join(inert(line) + "\n" for line in text.split("\n"))


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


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
