"""The input vector of each letter."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from rncproof.automata.letters import true_atoms
from rncproof.automata.moore import Moore


@dataclass(frozen=True)
class Grounding:
    """Each letter puts 1 on its `active` inputs and 0 on the rest; if `one_hot`, on just one."""

    inputs: tuple[str, ...]
    active: Mapping[str, frozenset[str]]
    one_hot: bool


def by_kind(machine: Moore) -> Grounding:
    """One input for each set of letters that act alike, named after the first of them."""
    names: dict[tuple[int, ...], str] = {}
    active = {
        letter: frozenset([names.setdefault(column, f"[{letter}]")])
        for letter, column in zip(machine.letters, zip(*machine.next, strict=True), strict=True)
    }
    return Grounding(tuple(names.values()), active, one_hot=True)


def by_atom(atoms: Sequence[str], letters: Sequence[str], skipped: Collection[str]) -> Grounding:
    """One input for each atom, and one more if a skipped letter would look like another."""
    # Neurons are x1, x1′ and so on, and every other unit has a space in its name.
    clash = any(re.fullmatch(r"x\d+'?", atom) or " " in atom for atom in atoms)
    names = {atom: f"[{atom}]" if clash else atom for atom in atoms}
    inputs = tuple(names.values())
    active = {
        letter: frozenset(names[atom] for atom in true_atoms(letter) if atom in names)
        for letter in letters
    }
    steps = {on for letter, on in active.items() if letter not in skipped}
    if alike := [letter for letter in skipped if active[letter] in steps]:
        inputs += ("is skipped",)
        active |= dict.fromkeys(alike, frozenset(inputs[-1:]))
    return Grounding(inputs, active, one_hot=False)
