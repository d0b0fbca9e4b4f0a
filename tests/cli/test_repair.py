from pathlib import Path

import pytest

from rncproof.time_limit import current_limit

pytest.importorskip("torch")

LEAKY = "examples/latch.json --spec examples/latch.dot"


def test_from_refuted_to_proved(cli):
    assert cli(f"certify {LEAKY}").code == 1
    ran = cli(f"repair {LEAKY} -o mended.json --certificate proof.json --json")
    answer = ran.json
    assert (ran.code, answer["verdict"]) == (0, "proved")
    assert (answer["model"], answer["certificate"]) == ("mended.json", "proof.json")
    assert answer["steps"] > 0 and answer["moved"] > 0
    assert cli("check proof.json --model mended.json --spec examples/latch.dot").code == 0
    assert cli("check proof.json --model examples/latch.json").code == 4
    assert cli("check proof.json").code == 0

    again = cli("repair mended.json --spec examples/latch.dot -o same.json").out
    assert "proved as it is" in again and "Wrote same.json" in again
    assert "not saved: --certificate" in again and "not saved" not in ran.out
    Path("mended.json").write_bytes(Path("examples/latch.json").read_bytes())
    assert cli("check proof.json").code == 4


def test_a_fault_on_the_empty_word_points_to_the_option(cli, edit, monkeypatch):
    def stopped(*_):
        raise current_limit().error()

    monkeypatch.setattr("rncproof.torch.repairing.training.Training.candidates", stopped)
    edit("cases/since.json", lambda model: model["state"].update(x=1))
    ran = cli("repair cases/since.json --spec cases/since.spec.json -o mended.json")
    assert "wrong on the empty word" in ran.out and "use --ignore-empty" in ran.out
    assert "limit of 300 s" in ran.out


def test_without_time_nothing_is_written(cli):
    ran = cli(f"repair {LEAKY} -o mended.json --timeout 0 --json")
    assert (ran.code, ran.json["verdict"], ran.json["model"]) == (3, "unknown", None)
    assert not Path("mended.json").exists()


def test_refusals(cli):
    assert cli("repair examples/latch.json -o mended.json").is_refusal("give a specification")
    assert cli(f"repair {LEAKY} -o examples/latch.json").is_refusal("overwrite the input")
    assert cli(f"repair {LEAKY} -o mended.json --timeout -1").is_refusal("timeout")
