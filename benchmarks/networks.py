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


@dataclass(frozen=True)
class Network:
    path: Path
    spec: Path
    expected: dict[str, str]

    @property
    def import_options(self) -> dict[str, object]:
        """For `rncproof.convert`. Bare weights are stock layers, and a plain RNN's are tanh."""
        if self.path.suffix == ".json":
            return {}
        names = {key: self.expected[key].split() for key in ("letters", "labels")}
        is_gated = "gru" in self.path.name or "lstm" in self.path.name
        return names | {"forward": "plain"} | ({} if is_gated else {"activation": "tanh"})

    def model_file(self, scratch: Path) -> Path:
        """The network as a model file, which needs no import options."""
        if self.path.suffix == ".json":
            return self.path
        rncproof.save_model(self.model, converted := scratch / "network.json")
        return converted

    @cached_property
    def model(self) -> rncproof.Model:
        options = self.import_options
        return rncproof.convert(self.path, **options) if options else rncproof.load_model(self.path)

    @property
    def kind(self) -> tuple[str, str]:
        """The type of cell, and a range for the number of units in all its layers."""
        gates, units = {gate.kind for gate in self.model.gates}, len(self.model.state)
        cell = "GRU" if "mix" in gates else "LSTM" if gates else "plain"
        units //= 2 if cell == "LSTM" else 1
        return cell, " 1-16" if units <= 16 else "17-32" if units <= 32 else "33+"


def networks_in(folder: Path) -> list[Network]:
    if not (listing := folder / "expected.tsv").exists():
        return [
            Network(path, CORPUS / "specs" / f"{path.stem.split('-')[0]}.dot", {})
            for path in sorted(folder.glob("*.json"))
        ]
    with listing.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [
        Network(
            folder / (row.get("file") or f"{row['name']}.json"),
            folder / "specs" / (row["spec"] if "file" in row else f"{row['spec']}.dot"),
            row,
        )
        for row in rows
    ]
