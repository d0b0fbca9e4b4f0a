"""A proof over signals: `docs/certificate.md`, section 12."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from rncproof.certificate.numerals import Ends, ends_of

# The wires whose values the checker tries.
Over = tuple[int, ...]


class Tie(NamedTuple):
    """A unit lies in one interval when the literal `wire` is false, and in another when true."""

    wire: int
    false: Ends
    true: Ends
    over: Over


@dataclass(frozen=True)
class WireInvariant:
    """`ties` has step units, among them every x′. `output` has an entry for each bit, or one."""

    verdict: ClassVar[str] = "proved"
    ties: Mapping[str, Tie]
    output: tuple[Over, ...]

    def members(self) -> dict[str, Any]:
        ties = {name: tie._asdict() for name, tie in self.ties.items()}
        return {"invariant": {"kind": "wires", "ties": ties, "output": self.output}}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        match document:
            case {"invariant": {"kind": "wires", "ties": ties, "output": output}}:
                return cls({x: _tie(tie) for x, tie in ties.items()}, tuple(map(tuple, output)))
        return None


def _tie(tie: Mapping[str, Any]) -> Tie:
    return Tie(tie["wire"], ends_of(tie["false"]), ends_of(tie["true"]), tuple(tie["over"]))
