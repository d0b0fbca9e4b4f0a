"""Evidence for a proof in which an image may be carried through more letters before it lands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from rncproof.certificate.boxes import Box, Tree, read_box, read_tree, written_box, written_tree


@dataclass(frozen=True)
class CarriedInvariant:
    """A tuple in place of a leaf carries the image on, with one tree for each letter."""

    verdict: ClassVar[str] = "proved"
    start: Tree
    boxes: tuple[Box, ...]

    def members(self) -> dict[str, Any]:
        invariant = {
            "kind": "carried",
            "start": written_tree(self.start),
            "boxes": list(map(written_box, self.boxes)),
        }
        return {"invariant": invariant}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        invariant = document.get("invariant")
        if invariant is None or invariant["kind"] != "carried":
            return None
        return cls(read_tree(invariant["start"]), tuple(map(read_box, invariant["boxes"])))
