"""What all pictures share. They use no ids and no style sheet, so any page can hold several."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from rncproof.report.layout import width
from rncproof.report.markup import Content, element

INK, MUTED, RULE, BAND, WRONG = "#1f2937", "#64748b", "#cbd5e1", "#e3edfa", "#c62828"
FONT_SIZE = 12
# Monospaced, because the width of a text must be known without measuring it.
_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_ADVANCE = 0.61 * FONT_SIZE
_COLOURS = (
    *("#2f6fbd", "#d97a12", "#2a9164", "#9457c0", "#d1497a", "#1795a8"),
    *("#8f7a1c", "#5b5fd6", "#a65535", "#5f9e1f", "#66748a", "#b83fb0"),
)


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def tint(index: int) -> str:
    """A pale `colour`, on which dark text can be read."""
    channels = bytes.fromhex(colour(index)[1:])
    return "#" + bytes(255 - (255 - channel) // 5 for channel in channels).hex()


def chip(state: int) -> Element:
    """A state's name in running text, in the colour that it has in pictures."""
    style = f"background:{tint(state)};border-color:{colour(state)}"
    return element("span", f"q{state}", class_="chip", style=style)


def tick_text(value: float) -> str:
    return f"{value:.3g}".replace("-", "−")


def text_width(text: str) -> float:
    return _ADVANCE * width(text)


def label(
    x: float, y: float, *content: Content, anchor: str = "middle", **attributes: str | float
) -> Element:
    """Text that is centred on the height y."""
    baseline = y + 0.35 * FONT_SIZE
    return element("text", *content, x=x, y=baseline, text_anchor=anchor, **attributes)


def remark(x: float, y: float, text: str, anchor: str = "middle", **style: str | float) -> Element:
    """A label in grey, as on an axis."""
    return label(x, y, text, anchor=anchor, fill=MUTED, **style)


def rectangle(
    x: float, y: float, across: float, down: float, *content: Content, **attributes: str | float
) -> Element:
    return element("rect", *content, x=x, y=y, width=across, height=down, **attributes)


def frame(x: float, y: float, across: float, down: float, fill: str = "none") -> Element:
    return rectangle(x, y, across, down, fill=fill, stroke=RULE)


def polyline(points: Iterable[tuple[float, float]], **attributes: str | float) -> Element:
    listed = " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)
    return element("polyline", points=listed, fill="none", **attributes)


def picture(
    title: str, across: float, down: float, *content: Content, x: float = 0, y: float = 0
) -> Element:
    return element(
        "svg",
        *content,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"{x:.0f} {y:.0f} {across:.0f} {down:.0f}",
        width=round(across),
        height=round(down),
        role="img",
        aria_label=title,
        font_family=_FONT,
        font_size=FONT_SIZE,
        fill=INK,
    )


def scrolling(svg: Element) -> Element:
    """The picture shrinks to fit the page while its text stays legible, and then scrolls."""
    svg.set("style", f"min-width:{0.7 * float(svg.attrib['width']):.0f}px")
    return element("div", svg, class_="grid")
