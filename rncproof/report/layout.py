"""Plain text that no name from a user's file can disturb."""

import unicodedata
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Escape line breaks, terminal codes and all else that is not shown as itself."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def paragraph(head: str, details: Iterable[str]) -> str:
    """A line, and indented lines under it."""
    return "\n".join([printable(head), *(f"  {printable(line)}" for line in details)])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Lines with the columns aligned."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def allowed_text(allowed: str | tuple[str, ...]) -> str:
    return allowed if isinstance(allowed, str) else " | ".join(allowed) or "(none)"


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def width(text: str) -> int:
    """Terminal cells: two for a wide character, none for a combining one."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
