"""python -m checker FILE... [--ignore-empty] [--max-length N]"""

import argparse
import re
import sys

from . import CheckError, Question, Unreadable, check_file

VERDICTS = re.compile("PROVED|REFUTED|REJECTED|UNREADABLE|INTERNAL")


def escape(character: str) -> str:
    code = ord(character)
    return f"\\x{code:02x}" if code < 256 else ascii(character)[1:-1]


def harmless(text: str) -> str:
    """A file's name or content, escaped so that no part looks like a verdict wherever it wraps."""
    # Capitals of other scripts can look like Latin ones.
    shown = (c if c.isprintable() and (c.isascii() or not c.isupper()) else escape(c) for c in text)
    return VERDICTS.sub(lambda word: escape(word[0][0]) + word[0][1:], "".join(shown))


def report(path: str, question: Question) -> int:
    try:
        theorem = check_file(path, question)
        if theorem.asks_nothing:
            raise Unreadable("unreadable", "the certificate asks nothing of any word")
        code, verdict = 0 if theorem.verdict == "proved" else 1, theorem.verdict.upper()
        if theorem.max_length is not None:
            verdict += f" UP TO LENGTH {theorem.max_length}"
        lines = [theorem.statement(), *(f"Assuming {text!r}" for text in theorem.assumptions)]
    except CheckError as error:
        code, verdict, lines = error.exit_code, type(error).__name__.upper(), [str(error)]
    except Exception as error:
        code, verdict, lines = 70, "INTERNAL ERROR", [repr(error)]
    text = f"{harmless(path)}: {verdict}  " + "\n  ".join(map(harmless, lines))
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return code


def natural(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser("python -m checker", allow_abbrev=False, add_help=False)
    parser.add_argument("files", metavar="FILE", nargs="+")
    parser.add_argument("--ignore-empty", action="store_true")
    parser.add_argument("--max-length", metavar="N", type=natural, action="append")
    given, unknown = parser.parse_known_intermixed_args()
    if unknown:
        parser.error(f"unknown arguments: {harmless(' '.join(unknown))}")
    max_length, *others = set(given.max_length or [None])
    if others:
        parser.error("--max-length has two different values")
    question = Question(ignore_empty=given.ignore_empty, max_length=max_length)
    return max(report(path, question) for path in given.files)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Python's own exit code for this is 1, which would mean "refuted".
        sys.exit(70)
