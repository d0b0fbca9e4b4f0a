"""HTML and SVG as trees, in which a string is always text and never markup; and their style."""

from collections.abc import Iterable, Sequence
from itertools import islice
from xml.etree.ElementTree import Element, tostring

from rncproof.report.layout import count, printable

Content = Element | str | None

MAX_ROWS = 32
MAX_LETTERS = 16


def element(tag: str, *content: Content, **attributes: str | float) -> Element:
    """`stroke_width` stands for `stroke-width`, and `class_` for `class`. None is left out."""
    node = Element(tag)
    for key, value in attributes.items():
        text = printable(value) if isinstance(value, str) else f"{round(value, 2):g}"
        node.set(key.rstrip("_").replace("_", "-"), text)
    for part in content:
        if isinstance(part, Element):
            node.append(part)
        elif part and len(node):
            node[-1].tail = (node[-1].tail or "") + printable(part)
        elif part:
            node.text = (node.text or "") + printable(part)
    return node


def as_html(node: Element) -> str:
    return tostring(node, encoding="unicode", method="html")


def as_xml(node: Element) -> str:
    return tostring(node, encoding="unicode")


def clipped(text: str, limit: int = 40) -> str:
    """At most `limit` characters. Both ends stay, since names often differ only in the last."""
    shown = printable(text if len(text) <= 2 * limit else text[:limit] + text[-limit:])
    if len(shown) <= limit:
        return shown
    tail = limit // 3
    return f"{shown[: limit - tail - 1]}…{shown[len(shown) - tail :]}"


def code(text: str, limit: int = 40) -> Element:
    return element("code", clipped(text, limit))


def note(*content: Content) -> Element:
    return element("p", *content, class_="note")


def section(title: str, *content: Content) -> Element:
    return element("section", element("h2", title), *content)


def folded(title: str, *content: Content, shown: bool = False) -> Element:
    node = element("details", element("summary", title), *content)
    if shown:
        node.set("open", "")
    return node


def grid(
    header: Sequence[Content],
    rows: Iterable[Sequence[Content]],
    total: int,
    letters: int = 0,
    limit: int = MAX_ROWS,
) -> Element:
    """A table of `total` rows, with columns for the first of `letters` letters.

    It says what it leaves out, and takes no more rows than it shows.
    """
    head = element("tr", *(element("th", cell) for cell in header))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in islice(rows, limit))
    parts = [
        f"the first {most} of {count(size, noun)}"
        for most, size, noun in ((limit, total, "row"), (MAX_LETTERS, letters, "letter"))
        if size > most
    ]
    return element(
        "div",
        element("table", element("thead", head), element("tbody", *body)),
        note(f"Showing {' and '.join(parts)}; the text report has all.") if parts else None,
        class_="grid",
    )


SCOPE = "rncproof"

_RULES = {
    "": "background:#fff;color:#1f2937;color-scheme:light;max-width:880px;padding:16px 20px;"
    "border-radius:10px;font:15px/1.55 system-ui,'Segoe UI',Helvetica,Arial,sans-serif;"
    "overflow-wrap:anywhere;text-align:left",
    "h1": "font-size:27px;line-height:1.25;margin:12px 0 10px;font-weight:650",
    "h2": "font-size:19px;margin:38px 0 8px;padding-top:14px;border-top:1px solid #e2e8f0",
    "details h2": "font-size:15px;margin:10px 0 0;padding:0;border:0",
    "h3": "font-size:15px;margin:22px 0 6px",
    "p": "margin:8px 0",
    "ul": "margin:8px 0;padding-left:22px",
    "code": "font:13px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;"
    "background:none;color:inherit;white-space:pre-wrap",
    "svg": "display:block;max-width:100%;height:auto;margin:14px auto",
    "table svg": "margin:0;max-width:none",
    "details": "margin:8px 0",
    "summary": "cursor:pointer;color:#2f6fbd;display:list-item",
    "table": "border-collapse:collapse;font-size:13.5px;margin:6px 0;table-layout:auto;"
    "font-variant-numeric:tabular-nums",
    "th": "text-align:left;padding:4px 10px;color:#526075;border-bottom:1.5px solid #cbd5e1;"
    "white-space:nowrap;font-weight:600",
    "td": "text-align:left;padding:4px 10px;border-bottom:1px solid #edf1f6;white-space:nowrap",
    "table code": "white-space:pre",
    "footer": "margin-top:38px;padding-top:8px;border-top:1px solid #e2e8f0",
    ".grid": "overflow-x:auto",
    ".note": "color:#5b6b80;font-size:13.5px",
    ".claim": "font-size:16.5px",
    ".badge": "color:#fff;font-weight:700;font-size:13px;letter-spacing:.07em;padding:4px 11px;"
    "border-radius:20px;margin-right:10px;white-space:nowrap",
    ".proved": "background:#1b7f4e",
    ".refuted": "background:#c62828",
    ".unknown": "background:#8a6100",
    ".bounded": "background:#2f6fbd",
    ".bar": "display:inline-block;height:10px;background:#2f6fbd;border-radius:2px",
    ".unproved": "background:#8a6100",
    ".figures": "display:flex;flex-wrap:wrap;gap:10px;margin:18px 0",
    ".figures div": "flex:0 1 auto;min-width:84px;background:#f3f6fa;border-radius:8px;"
    "padding:9px 14px;color:#526075;font-size:13px",
    ".figures b": "display:block;font-size:21px;color:#1f2937;line-height:1.3",
    ".caution": "background:#fff7e3;border-left:4px solid #e0a416;padding:6px 14px;margin:14px 0",
    ".cause": "background:#fdf1f1;border-left:4px solid #c62828;padding:6px 14px;margin:14px 0",
    ".word": "background:#f3f6fa;border-radius:8px;padding:10px 14px",
    ".word code": "font-size:15px",
    ".chip": "border:1px solid;border-radius:12px;padding:0 7px;font-size:12.5px;"
    "white-space:nowrap;color:#1f2937",
    ".legend>span": "display:inline-block;margin:2px 20px 2px 0",
    ".pair": "display:flex;flex-wrap:wrap;justify-content:center;align-items:center;gap:0 16px",
    ".onto": "font-size:22px;color:#526075;white-space:nowrap",
}

STYLE = "".join(f".{SCOPE} {selector}{{{rule}}}" for selector, rule in _RULES.items())
