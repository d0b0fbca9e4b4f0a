"""Plain text that no name from a user's file can disturb."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A verdict line is one of these words, two spaces and a claim. Users' text must not pass for one,
# even where a terminal wraps the line.
_WORDS = "PROVED|REFUTED|UNKNOWN|INVALID|ERROR|REJECTED|UNREADABLE|COMPILED|REPAIRED|STAR-FREE"
# Labels such as INVALID or APPROVED are left alone, unless two spaces follow them.
_LOOKALIKE = re.compile(
    r"(?<!^)(?!(?<=^NOT )STAR-FREE)"  # One verdict has two words.
    rf"(?:(?:{_WORDS})(?=  )|(?<!\bAP)(?<!\bIM)(?<!\bUN)(?:PROVED|REFUTED)(?=$| [^\\]))"
)
_PADDING = re.compile(r" {3,}")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def printable(text: str) -> str:
    """Escape line breaks, terminal codes and all else that is not shown as itself."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def paragraph(head: str, details: Iterable[str]) -> str:
    """A line, and indented lines under it."""
    return "\n".join([printable(head), *(f"  {printable(line)}" for line in details)])


def inert(line: str) -> str:
    """The printable line, with the first letter of any later verdict word as an escape."""
    return _LOOKALIKE.sub(lambda word: rf"\x{ord(word[0][0]):02x}{word[0][1:]}", printable(line))


def verdict_block(verdict: str, head: str, details: Iterable[str]) -> str:
    """The verdict line, and indented lines under it. Padding cannot push text to another row."""
    lines = [(f"{verdict.upper()}  ", head), *(("  ", detail) for detail in details)]
    return "\n".join(inert(start + _unpadded(text)) for start, text in lines)


def _unpadded(text: str) -> str:
    return _PADDING.sub(lambda spaces: f"<{len(spaces[0])} spaces>", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Lines with the columns aligned."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def allowed_text(allowed: str | tuple[str, ...] | None) -> str:
    if allowed is None:
        return "(any)"
    return allowed if isinstance(allowed, str) else " | ".join(allowed) or "(none)"


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def width(text: str) -> int:
    """Terminal cells: two for a wide character, none for a combining one."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
