"""The page of a proof with carried steps."""

from rncproof import text_report
from tests.checker.builders import CARRIED, LATCH, SPINNER, edit, fork, text
from tests.checker.test_length import LADDER
from tests.report.samples import page, prose
from tests.report.test_page import assert_inert, rows, section


def paths(why):
    return {row["letters read"]: row["paths"] for row in rows(why.find(".//table"))}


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
