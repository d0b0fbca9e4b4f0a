"""Why a proof holds: what its kind of invariant shows, its boxes, and how far it carries them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from rncproof.certificate.boxes import OPEN, BoxInvariant, InputSplit, Split, Tree
from rncproof.certificate.contents import Invariant
from rncproof.checker import Theorem
from rncproof.report.layout import count
from rncproof.report.markup import Content, element, grid, note, section
from rncproof.report.page.boxes import box_pictures

_BAR = 240
# A path is carried on at most 64 times.
_MOST_DEPTHS = 65

_BOXES = "Each box is a set of network states, and belongs to a state of the automaton."
_PLAIN = (
    "Every run enters the boxes, a letter leads from a box into boxes of the next automaton state, "
    "and throughout a box the output is the one that its state asks for."
)
_CARRIED = (
    "A run need not be in a box after every letter: the proof may carry a set of states through "
    "several letters, keeping track of how the neurons move together, before it lands in boxes of "
    "the right automaton state. The output is checked after each letter on the way."
)
_NO_BOXES = (
    "This proof has no boxes. It carries the start through every word, letter by letter, and "
    "checks the output on the way."
)


def invariant_section(invariant: Invariant, names: Sequence[str], theorem: Theorem) -> Element:
    is_plain = isinstance(invariant, BoxInvariant)
    landed, left_open = _paths(invariant)
    how = f"{_BOXES} {_PLAIN if is_plain else _CARRIED}" if invariant.boxes else _NO_BOXES
    reach = theorem.max_length
    if reach is None:
        title, ending = "Why it holds", "So no word, however long, can lead the network astray."
    else:
        title = f"Why it holds up to length {reach:,}"
        ending = (
            f"The proof leaves {count(left_open, 'step')} unchecked. No word of at most "
            f"{count(reach, 'letter')} takes one, and nothing is claimed about longer words."
        )
    return section(
        title,
        element("p", f"{how} {ending}"),
        *(box_pictures(invariant.boxes, names) if invariant.boxes else ()),
        *(() if is_plain or not landed else _depths(landed)),
    )


def _paths(invariant: Invariant) -> tuple[Counter[int], int]:
    """How many paths land after each number of letters, and how many are left open."""
    pending: list[tuple[Tree, int]] = [(box.next, 0) for box in invariant.boxes]
    if isinstance(invariant.start, tuple):
        pending.append((invariant.start, 0))
    landed, left_open = Counter[int](), 0
    while pending:
        tree, letters = pending.pop()
        if isinstance(tree, tuple):
            pending += ((step, letters + 1) for step in tree)
        elif isinstance(tree, Split | InputSplit):
            pending += (tree.low, letters), (tree.high, letters)
        elif tree == OPEN:
            left_open += 1
        else:
            landed[letters] += 1
    return landed, left_open


def _depths(landed: Counter[int]) -> Iterator[Element]:
    most = max(landed.values())

    def row(letters: int, paths: int) -> list[Content]:
        style = f"width:{max(round(_BAR * paths / most), 2)}px"
        return [str(letters), f"{paths:,}", element("span", class_="bar", style=style)]

    yield element("h3", "Carried steps")
    yield note(
        "A path starts in a box, or at the start, and reads letters until it lands in boxes. The "
        "states in between are not drawn, and may lie outside all boxes."
    )
    rows = (row(*entry) for entry in sorted(landed.items()))
    yield grid(["letters read", "paths", None], rows, len(landed), limit=_MOST_DEPTHS)
