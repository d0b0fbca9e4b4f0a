"""The example notebook, in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[2]


def test_it_is_stored_clean_runs_and_shows_what_its_text_says(tmp_path):
    notebook = nbformat.read(ROOT / "examples/theorem-2.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)

    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data for output in outputs if "data" in output]
    assert [data["text/plain"] for data in shown if data.keys() > {"text/plain"}] == [
        "<Neuron w = 2, v = 0.3: 3 fixpoints>",
        "<Trace of 77 letters, ending in label '0'>",
        "<Trace of 77 letters, ending in label '0'>",
        "<Trace of 16 letters, ending in label '0'>",
        "<Cascade, unproved: 2 neurons, 3 states onto 3>",
        "<Result refuted>",
        "<Result proved>",
        "<Cascade, proved: 2 neurons, 3 states onto 3>",
    ]
    printed = "".join(output.get("text", "") for output in outputs)
    for part in ("set e^42: length 43", "cascade says 1\nthe network says 1", "9 states onto 9"):
        assert part in printed
