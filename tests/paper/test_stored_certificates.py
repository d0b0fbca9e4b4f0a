"""`certificates/` has a proof for each instance, and its script notices a stale one."""

import runpy
import shutil
from pathlib import Path

import pytest

import rncproof
from rncproof.paper import examples, instances

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "certificates/paper"


def test_each_network_with_a_specification_is_in_the_index():
    index = (ROOT / "certificates/index.tsv").read_text(encoding="utf-8")
    specifications = list(instances.NETWORKS.glob("*.spec.json"))
    assert len(specifications) == 10
    for path in specifications:
        assert f"--spec rncproof/paper/networks/{path.name}" in index


@pytest.mark.parametrize("name", ["eventually", "since", "grid", "sixteen"])
def test_the_examples_certificates_are_about_the_examples(name):
    theorem = rncproof.check(STORED / f"{name}.cert.json", spec=getattr(examples, name)())
    assert theorem.verdict == "proved"


@pytest.fixture
def script(tmp_path):
    """Runs a copy of the script, with an index of one certified and one compiled network."""
    folder = tmp_path / "certificates"
    folder.mkdir()
    shutil.copy(ROOT / "certificates/index.py", folder)
    for name in ("tight-3.json", "tight-3.spec.json"):
        shutil.copy(instances.NETWORKS / name, tmp_path)
    (folder / "index.tsv").write_text(
        "certificate\tverdict\tmade_by\tmodel\tquestion\n"
        "a.cert.json\tproved\tcertify\ttight-3.json\t--spec tight-3.spec.json\n"
        "b.cert.json\tproved\tcompile\tsince.json\t--formula 'p S q' --require-cascade\n",
        encoding="utf-8",
    )
    main = runpy.run_path(str(folder / "index.py"))["main"]
    assert (main("check"), main("regenerate"), main("check")) == (1, 0, 0)
    return main


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("tight-3.json", '"x1": 4', '"x1": 5'),
        ("tight-3.spec.json", '"1"', '"0"'),
        ("certificates/index.tsv", "p S q", "q S p"),
        ("certificates/index.tsv", "proved\tcertify", "refuted\tcertify"),
    ],
)
def test_a_certificate_about_something_else_fails(file, old, new, script, tmp_path):
    path = tmp_path / file
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert script("check") == 1


def test_an_unlisted_certificate_fails(script, tmp_path, capsys):
    shutil.copy(STORED / "since.cert.json", tmp_path / "certificates")
    assert script("check") == 1
    assert "since.cert.json is not in index.tsv" in capsys.readouterr().out
