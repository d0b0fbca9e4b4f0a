"""Running the paper's checks on a copy of its networks, which a test may damage."""

import json
import shutil

import pytest

from rncproof.paper import instances


@pytest.fixture
def damage(tmp_path, monkeypatch):
    """Changes one of the networks or specifications, for this test only."""
    folder = shutil.copytree(instances.NETWORKS, tmp_path / "networks")
    monkeypatch.setattr(instances, "NETWORKS", folder)

    def change(name, how):
        path = folder / f"{name}.json"
        document = json.loads(path.read_text(encoding="utf-8"), parse_float=str)
        how(document)
        path.write_text(json.dumps(document), encoding="utf-8")

    return change
