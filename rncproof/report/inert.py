"""Keeping users' text from passing for a verdict, even where a terminal wraps the line.

A verdict line is a word in capitals, two spaces and a claim. The only such word is a line's first.
"""

import re
from collections.abc import Iterable

from rncproof.report.layout import printable

_WORDS = "PROVED|REFUTED|UNKNOWN|INVALID|ERROR|REJECTED|UNREADABLE|COMPILED|REPAIRED|STAR-FREE"
# Labels such as INVALID or APPROVED are left alone, unless two spaces follow them.
_LOOKALIKE = re.compile(
    r"(?<!^)(?!(?<=^NOT )STAR-FREE)"  # One verdict has two words.
    rf"(?:(?:{_WORDS})(?=  )|(?<!\bAP)(?<!\bIM)(?<!\bUN)(?:PROVED|REFUTED)(?=$| [^\\]))"
)
_PADDING = re.compile(r" {3,}")


def inert(line: str) -> str:
    """The printable line, with the first letter of any later verdict word as an escape."""
    return _LOOKALIKE.sub(lambda word: rf"\x{ord(word[0][0]):02x}{word[0][1:]}", printable(line))


def verdict_block(verdict: str, head: str, details: Iterable[str]) -> str:
    """The verdict line, and indented lines under it. Padding cannot push text to another row."""
    lines = [(f"{verdict.upper()}  ", head), *(("  ", detail) for detail in details)]
    return "\n".join(inert(start + _unpadded(text)) for start, text in lines)


def _unpadded(text: str) -> str:
    return _PADDING.sub(lambda spaces: f"<{len(spaces[0])} spaces>", text)
