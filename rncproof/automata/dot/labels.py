"""The escapes in DOT labels, both ways."""

import re
import sys
from html.entities import name2codepoint

# The graph attribute by which a file says that each edge label is one letter, as it stands.
VERBATIM = ("letters", "verbatim")
ANY_OUTPUT = "?"

_ENTITY = r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]*);"
_ESCAPE = re.compile(rf"\\(.)|{_ENTITY}", re.DOTALL)
_ENTITY_START = re.compile(rf"(?={_ENTITY})&")
_NAMED = name2codepoint | {"apos": ord("'")}
_STYLE = re.compile(r"(?i)</?(?:font|b|i)(?:\s[^<>]*)?>|<!--.*?-->")
_BREAK = re.compile(r"(?i)<br(?:\s[^<>]*)?/?>")


class Html(str):
    """A value that was written in angle brackets."""


def plain_label(label: str, breaks: bool = False) -> str:
    """An HTML label as it would be in quotes, without its fonts. Other markup keeps it `Html`."""
    if not isinstance(label, Html):
        return label
    # In HTML, Graphviz draws neither line ends nor tabs, and a backslash escapes only names.
    text = re.sub(r"\\(?![NGETH])", r"\\\\", _STYLE.sub("", re.sub(r"[\n\t]", "", label)))
    text = _BREAK.sub(r"\\n", text) if breaks else text
    return Html(text) if "<" in text else text.strip()


def with_names(label: str, names: dict[str, str]) -> str:
    """The label with names in place of escapes such as `\\N`, but not of `\\Theta`."""
    if isinstance(label, Html) or "\\" not in label:
        return label
    return re.sub(r"\\(\\|.(?![A-Za-z]))", lambda match: names.get(match[1], match[0]), label)


def guard_text(label: str) -> str:
    """The label with its entities and quotes undone. Any other escape makes it no guard."""
    return _ESCAPE.sub(lambda m: _unescaped(m) if m[1] in (None, '"') else m[0], label)


def unescape(label: str) -> str:
    """The text that a label stands for."""
    return _ESCAPE.sub(_unescaped, label)


def _unescaped(match: re.Match[str]) -> str:
    character, entity = match.groups()
    if character is not None:
        if character in "nlr":
            return "\n"
        # Graphviz would drop the backslash of `\alpha`, but whoever wrote it meant it.
        return match[0] if character.isalnum() else character
    if entity.startswith("#"):
        code = int(entity[2:], 16) if entity[1] in "xX" else int(entity[1:])
        return chr(code) if code <= sys.maxunicode else match[0]
    return chr(_NAMED[entity]) if entity in _NAMED else match[0]


def escape(text: str) -> str:
    """What to put between double quotes, on one line, to have `text` drawn and read back."""
    text = _ENTITY_START.sub("&amp;", text).replace("\\", "\\\\").replace('"', '\\"')
    return "".join(c if c.isprintable() else f"&#{ord(c)};" for c in text)


def escape_output(output: str | None) -> str:
    """An output as a field of a record, whose own syntax includes `{ } | < >` and outer spaces."""
    if output is None:
        return ANY_OUTPUT
    if output == ANY_OUTPUT:
        return "\\" + ANY_OUTPUT
    return re.sub(r"^ | $", "&#32;", re.sub(r"[{}|<>]", r"\\\g<0>", escape(output)))


def unescape_output(field: str) -> str | None:
    # A last line may end with an escape that only aligns it.
    field = re.sub(r"(\\\\)|\\[nlr]\s*\Z", r"\1", field).strip()
    return None if field == ANY_OUTPUT else unescape(field)


def split_unescaped(label: str, separator: str) -> list[str]:
    """The parts of a label between those separators that no backslash protects."""
    parts, start = [], 0
    for match in re.finditer(rf"\\.|({re.escape(separator)})", label, re.DOTALL):
        if match[1]:
            parts.append(label[start : match.start()])
            start = match.end()
    return [*parts, label[start:]]
