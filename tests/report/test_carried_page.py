"""The page of a proof with carried steps."""

import json
from pathlib import Path

import rncproof
from rncproof import text_report
from tests.checker.builders import CARRIED, LATCH, SPINNER, edit, fork, text
from tests.checker.test_length import LADDER
from tests.report.samples import page, prose
from tests.report.test_page import assert_inert, rows, section


def paths(why):
    return {row["letters read"]: row["paths"] for row in rows(why.findall(".//table")[-1])}


def test_it_does_not_say_that_a_letter_leads_from_box_to_box():
    root = page(SPINNER)
    assert_inert(root)
    why = section(root, "Why it holds")
    assert "need not be in a box after every letter" in prose(why)
    assert "leads from a box into boxes" not in prose(why) and paths(why) == {"2": "1"}
    assert text_report(text(SPINNER).encode()).startswith("PROVED")


def test_a_split_makes_two_paths_and_a_cut_does_not():
    trees = [fork("split", "-0.9", 0, [0, 1, 0]), fork("cut", 0, None, 1), 0]
    root = page(edit(LATCH, CARRIED | {"invariant.boxes.0.next": trees}))
    assert paths(section(root, "Why it holds")) == {"1": "6", "2": "3"}


def test_a_proof_without_boxes():
    root = page(edit(LADDER, CARRIED | {"invariant.boxes": [], "invariant.start": [[["open"]]]}))
    why = section(root, "Why it holds up to length 2")
    assert "has no boxes" in prose(why) and "leaves 1 step unchecked" in prose(why)
    assert why.find(".//svg") is None


EXAMPLES = Path(__file__).parents[2] / "examples"
ENVIRONMENT = {
    "format": "rncproof-environment/1",
    "initial": ["on"],
    "bad": ["<crash>"],
    "observation": {"on": "set", "idle": "e"},
    "next": {x: {"1": ["idle"], "0": ["<crash>"]} for x in ("on", "idle")},
}


def test_a_gru_s_page_has_both_sides_of_the_boundary_and_a_path_that_contracts():
    options = {"letters": "a b", "forward": "plain"}
    result = rncproof.certify(EXAMPLES / "gru.safetensors", rncproof.Regex(".*aba"), **options)
    why = section(page(json.loads(result.certificate)), "Why it holds")
    assert "says 0" in prose(why) and "says 1" in prose(why)
    first, *_, last = rows(why.find(".//table"))
    assert first["after"].startswith("box") and float(last["least margin"]) > 0
    assert float(last["mean width of the dots"]) < float(last["of a plain box"])


def test_an_environment_s_reports_have_its_machine_and_trace():
    refuted = rncproof.certify(EXAMPLES / "latch.json", env=ENVIRONMENT)
    root = page(json.loads(refuted.certificate))
    assert_inert(root)
    assert [row["step"] for row in rows(section(root, "The trace").find(".//table"))][-1] == "43"
    assert '"<crash>"' in text_report(refuted) and "logits" not in prose(root)
    bounded = rncproof.certify(EXAMPLES / "latch.json", env=ENVIRONMENT, max_length=5)
    assert "idle" in prose(section(page(json.loads(bounded.certificate)), "The machine"))


def test_paths_from_the_start_of_an_environment_are_counted():
    bounded = rncproof.certify(EXAMPLES / "latch.json", env=ENVIRONMENT, max_length=2)
    document = json.loads(bounded.certificate)
    assert "then" in document["invariant"]["start"]
    assert paths(section(page(document), "Why it holds up to length 2")) == {"1": "1"}
