"""Verifying a cell at the lengths where its program may start to do something else."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rncproof.errors import InputError
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.tracing.program import Feed

# A turn is traced if that takes at most this many letters and nodes. A suspicion is worth fewer.
_MAX_LENGTH, _MAX_NODES, _MAX_SUSPECT_NODES = 1_100, 1_000_000, 100_000
# Up to this length, a plain run shows whether the program takes such a word at all.
_MAX_RUN_LENGTH = 200_000
# Turns are sought on words of this length, and once more beyond each turn that is found there.
_WATCHED_LENGTH = 5
# Each suspicion below this is traced, and of the others only the longest.
_SHORT = 8


class LengthError(InputError):
    """The program repeats a cell on short words, but may not do so on all."""


@dataclass(frozen=True)
class Turn:
    """A length at which a program may start to do something else, and the cause."""

    length: int
    why: str
    # Otherwise it is a mere suspicion, which is followed only if that is cheap.
    is_certain: bool = True


# The turns that a program shows on words of some length, and a few more letters.
TurnFinder = Callable[[Feed, int], Iterable[Turn]]


@dataclass(frozen=True)
class TurnFollower:
    find: Callable[[int], Iterable[Turn]]
    # Each of these takes a length.
    verify: Callable[[int], None]
    takes: Callable[[int], bool]
    nodes_per_letter: int

    def follow(self) -> None:
        turns = self._beyond(_WATCHED_LENGTH)
        passed = {turn.length for turn in turns if turn.is_certain and self._pass(turn)}
        for length in sorted(n for n in passed if n >= _WATCHED_LENGTH):
            for turn in self._beyond(length + 1):
                if turn.is_certain:
                    self._pass(turn)
        reach = self._reach(_MAX_SUSPECT_NODES)
        suspects = [turn for turn in turns if not turn.is_certain and turn.length <= reach]
        longest = max((turn.length for turn in suspects), default=0)
        for turn in suspects:
            if turn.length < _SHORT:
                self._verify(turn, filter(self.takes, [turn.length]))
            elif turn.length == longest:
                self._verify(turn, [*filter(self.takes, (longest + 2, longest))][:1])

    def _beyond(self, length: int) -> list[Turn]:
        if not self.takes(length + 2):
            return []
        with blaming_the_file(f"fails on a word of about {length:,} letters"):
            return list(self.find(length))

    def _pass(self, turn: Turn) -> bool:
        """Verifies both sides of the turn. False if the program takes no longer word."""
        if turn.length < _MAX_RUN_LENGTH and not self.takes(turn.length + 1):
            return False
        if turn.length > self._reach(_MAX_NODES):
            raise LengthError(
                f"may depend on the word's length, by {turn.why}; that is too long to trace"
            )
        self._verify(turn, (turn.length + 1, turn.length))
        return True

    def _verify(self, turn: Turn, lengths: Iterable[int]) -> None:
        try:
            for length in filter(None, lengths):
                self.verify(length)
        except InputError as error:
            raise LengthError(f"depends on the word's length, by {turn.why}: {error}") from None

    def _reach(self, nodes: int) -> int:
        return max(_SHORT, min(_MAX_LENGTH, nodes // self.nodes_per_letter))
