"""Letters that are sets of atoms, such as `{p,q}`."""

from collections.abc import Iterable, Sequence

from rncproof.errors import InputError
from rncproof.exact import quoted

# How files mark a move that reads no letter.
SILENT = frozenset({"ε", "ϵ", "<eps>"})


class UnknownLettersError(InputError):
    """A specification does not fit the model's letters, which lack its `names`, or its labels."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


def set_letter(atoms: Iterable[str]) -> str:
    return "{" + ",".join(sorted(atoms)) + "}"


def atoms_of(letter: str) -> frozenset[str] | None:
    """The atoms of a set letter, in any order and spacing; None for any other letter."""
    if not (letter.startswith("{") and letter.endswith("}")):
        return None
    inside = letter[1:-1]
    if not inside.strip():
        return frozenset()
    atoms = frozenset(atom.strip() for atom in inside.split(","))
    return None if "" in atoms else atoms


def comma_advice(names: Iterable[str]) -> str:
    """The end of a message about names, if they look like a list with commas."""
    has_commas = any("," in name and atoms_of(name) is None for name in names)
    return ". Names are separated by spaces, not commas" if has_commas else ""


def true_atoms(letter: str) -> frozenset[str]:
    """The atoms that hold when a formula reads the letter: a bare `a` means `{a}`."""
    atoms = atoms_of(letter)
    return frozenset([letter]) if atoms is None else atoms


def all_sets(atoms: Sequence[str], most: int) -> list[str]:
    """Every set of the atoms. Letter i holds atom j when bit j of i is set."""
    if len(atoms) > most:
        raise InputError(
            f"{len(atoms)} atoms are too many; every set of atoms is a letter, "
            f"so at most {most} are allowed unless the letters are given"
        )
    for atom in atoms:
        if atoms_of(set_letter([atom])) != frozenset([atom]):
            raise InputError(
                f"the atom {quoted(atom)} cannot stand in a set such as {{p,q}}; "
                "give the letters, or name it without commas or outer spaces"
            )
    return [
        set_letter(atom for j, atom in enumerate(atoms) if i >> j & 1)
        for i in range(1 << len(atoms))
    ]


def truth_tables(atoms: Iterable[str], sets: Sequence[frozenset[str]]) -> dict[str, int]:
    """For each atom, an integer whose bit i says whether the i-th set has it."""
    return {atom: sum(1 << i for i, held in enumerate(sets) if atom in held) for atom in atoms}


def spellings(names: Iterable[str], letters: Sequence[str]) -> dict[str, str | None]:
    """The letter that each name stands for: itself, or the only one that is the same set."""
    known = set(letters)
    sets: dict[frozenset[str] | None, str | None] = {None: None}
    for letter, atoms in zip(letters, map(atoms_of, letters), strict=True):
        sets[atoms] = None if atoms in sets else letter
    return {name: name if name in known else sets.get(atoms_of(name)) for name in names}


def spelling(name: str, letters: Sequence[str]) -> str | None:
    return name if name in letters else spellings([name], letters)[name]
