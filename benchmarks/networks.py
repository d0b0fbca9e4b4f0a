"""A folder of trained networks, as its `expected.tsv` describes it.

The table has a row for each network. `file` is its file (or `name`, for NAME.json), `spec` a file
in the folder's `specs/`, `letters` and `labels` are import options, and `verdict` is what is known.
Without a table, each TASK-….json is compared with the corpus's `specs/TASK.dot`.
"""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import rncproof

CORPUS = Path(__file__).resolve().parent / "corpus"
_IMPORT_OPTIONS = ("letters", "labels")


@dataclass(frozen=True)
class Network:
    path: Path
    spec: Path
    expected: dict[str, str]
    ignore_empty: bool

    @property
    def flags(self) -> list[str]:
        """All that `certify` and `check` need, but for the model and the specification."""
        given = [key for key in _IMPORT_OPTIONS if key in self.expected]
        flags = [part for key in given for part in (f"--{key}", self.expected[key])]
        return flags + self.claim

    @property
    def claim(self) -> list[str]:
        return ["--ignore-empty"] * self.ignore_empty

    def model_file(self, scratch: Path) -> Path:
        """The network as a model file, which needs no import options."""
        if self.path.suffix == ".json":
            return self.path
        rncproof.save_model(self.model, converted := scratch / "network.json")
        return converted

    @cached_property
    def model(self) -> rncproof.Model:
        given = {key: self.expected[key].split() for key in _IMPORT_OPTIONS if key in self.expected}
        return rncproof.convert(self.path, **given) if given else rncproof.load_model(self.path)

    @property
    def kind(self) -> tuple[str, str]:
        """The type of cell, and a range for the number of units in all its layers."""
        gates, units = {gate.kind for gate in self.model.gates}, len(self.model.state)
        cell = "GRU" if "mix" in gates else "LSTM" if gates else "plain"
        units //= 2 if cell == "LSTM" else 1
        return cell, " 1-16" if units <= 16 else "17-32" if units <= 32 else "33+"


def networks_in(folder: Path, ignore_empty: bool) -> list[Network]:
    if not (listing := folder / "expected.tsv").exists():
        return [
            Network(path, CORPUS / "specs" / f"{path.stem.split('-')[0]}.dot", {}, ignore_empty)
            for path in sorted(folder.glob("*.json"))
        ]
    with listing.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        Network(
            folder / (row.get("file") or f"{row['name']}.json"),
            folder / "specs" / (row["spec"] if "file" in row else f"{row['spec']}.dot"),
            row,
            ignore_empty,
        )
        for row in rows
    ]
