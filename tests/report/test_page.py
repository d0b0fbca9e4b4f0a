import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import rncproof
from rncproof.api.report import html_report
from rncproof.certificate.outcome import Outcome
from rncproof.report import timeline
from rncproof.report.notebook import outcome_html
from tests.checker.builders import (
    CASCADE,
    DROP,
    HALVER,
    LATCH,
    LEAK,
    PAIR,
    VERSION_2,
    edit,
    text,
    unit,
    word,
)
from tests.checker.test_length import LADDER
from tests.report.samples import NAMES, counting, latches, page, parsed, prose, renamed

CERTIFICATES = Path(__file__).resolve().parents[2] / "certificates"
SAMPLES = Path(__file__).resolve().parents[1] / "data" / "formats"

TAGS = """html head meta title style body main header footer section div p h1 h2 h3 span b i code ul
li details summary table thead tbody tr th td svg g rect circle path polygon polyline text"""
ATTRIBUTES = """lang charset http-equiv name content class style open xmlns viewbox role aria-label
width height x y cx cy r rx d points transform fill fill-opacity stroke stroke-width text-anchor
stroke-dasharray stroke-linejoin font-family font-size font-style font-weight stroke-opacity
shape-rendering paint-order"""


def assert_inert(root):
    """Nothing that loads, runs or has an id, and no number that a browser would drop."""
    for node in root.iter():
        assert node.tag in TAGS.split()
        assert set(node.attrib) <= set(ATTRIBUTES.split())
        for key in node.attrib.keys() - {"aria-label"}:
            assert not re.search(r"url\(|nan|inf", node.get(key))
    assert len(root.findall(".//style")) == 1
    assert not re.search(r"url\(|@", root.find(".//style").text)
    assert prose(root).isprintable()


def section(root, title):
    (found,) = (node for node in root.iter("section") if node[0].text == title)
    return found


def rows(table):
    header, *body = ([prose(cell) for cell in row] for row in table.iter("tr"))
    return [dict(zip(header, cells, strict=True)) for cells in body]


def curves(root):
    """Of the neurons, which come last."""
    neurons = int(prose(root.find(".//div[@class='figures']/div/b")))
    lines = root.find(".//svg").findall("polyline[@stroke-linejoin]")[-neurons:]
    return [[tuple(map(float, p.split(","))) for p in x.get("points").split()] for x in lines]


def outcome(document):
    theorem = rncproof.check(text(document).encode())
    machine = document.get("automaton") and rncproof.load_specification(document["automaton"])
    words = tuple(map(rncproof.words.word_from_document, document.get("words", ())))
    return Outcome(theorem.verdict, text(document), theorem, machine, words)


@pytest.mark.parametrize("name", ["good", "leaky", "parity", "no-identity"])
def test_a_page_states_the_checkers_theorem_about_its_file(name):
    path = CERTIFICATES / f"{name}.cert.json"
    root = parsed(html_report(path))
    assert_inert(root)
    claims = map(prose, root.findall(".//p[@class='claim']"))
    assert " ".join(claims) == rncproof.check(path).statement()
    assert hashlib.sha256(path.read_bytes()).hexdigest() in prose(root)
    assert str(CERTIFICATES) not in prose(root)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_digest_is_that_of_the_files_bytes(encoding, tmp_path):
    path = tmp_path / "saved.cert.json"
    path.write_text((CERTIFICATES / "good.cert.json").read_text("utf-8"), encoding, newline="\r\n")
    assert hashlib.sha256(path.read_bytes()).hexdigest() in prose(parsed(html_report(path)))


def test_the_tables_are_the_certificates():
    path = CERTIFICATES / "nine-states.cert.json"
    root, document = parsed(html_report(path)), json.loads(path.read_bytes())
    whole, *neurons = map(rows, section(root, "The cascade").iter("table"))
    automaton = {row["state"]: row for row in rows(section(root, "The automaton").find(".//table"))}
    states = {row["state"]: row for row in whole}
    tables = [{row.get("earlier", "") + row["κ"]: row for row in own} for own in neurons]
    assert len(whole) == 9 and len(tables) == 2
    for row, state in zip(whole, document["cascade"]["states"], strict=True):
        assert row["ψ′"] == f"q{state['maps_to']}"
        for letter, target in state["next"].items():
            assert row[letter] == f"c{target}"
            digits = "".join(own[row["digits"][: i + 1]][letter] for i, own in enumerate(tables))
            assert digits == states[row[letter]]["digits"]
            assert automaton[row["ψ′"]][letter] == states[row[letter]]["ψ′"]


def test_the_cascade_is_drawn_in_the_colours_of_its_images():
    path = CERTIFICATES / "good.cert.json"
    cascade, automaton = section(parsed(html_report(path)), "The cascade").iter("svg")

    def fills(svg):
        states = svg.findall("g[@class='state']")
        return {state.find("text").text: state.find("circle").get("fill") for state in states}

    images = [state.maps_to for state in rncproof.load_cascade(path).states]
    assert fills(cascade) == {f"c{i}↦q{q}": fills(automaton)[f"q{q}"] for i, q in enumerate(images)}
    assert len(set(fills(automaton).values())) == 4 < len(images)


def test_a_proof_up_to_a_length_never_passes_for_more():
    root = page(LADDER)
    assert root.find(".//title").text.startswith("Proved up to length 2:")
    assert prose(root.find(".//*[@class='badge bounded']")) == "PROVED UP TO LENGTH 2"
    assert prose(root.find(".//h1")).endswith("on every word of at most 2 letters")
    assert "leaves 1 step unchecked" in prose(section(root, "Why it holds up to length 2"))
    said = prose(root.find("body"))
    assert "Not covered: longer words" in said and "SPEC --max-length 2" in said
    assert "however long" not in said.lower()


def test_a_notebook_gives_the_length_and_the_counterexample_beyond_it():
    examples = CERTIFICATES.with_name("examples")
    result = rncproof.certify(examples / "latch.json", examples / "latch.dot", max_length="max")
    root = parsed(result._repr_html_())
    assert prose(root.find(".//*[@class='badge refuted']")) == "REFUTED"
    said = prose(root)
    assert "right up to length 42" in said and "wrong at step 43" in said
    assert said.count("Neuron x forgets") == 1


@pytest.mark.parametrize(
    ("update", "sentence"),
    [
        (
            [{"name": "x'", "mix": ["z", "x", "new"]}],
            "State x forgets: on e it decays through its gate z by 1% per letter",
        ),
        (
            [{"name": "kept", "product": ["k", "x"]}, unit("x'", {"kept": 1, "new": "0.01"})],
            "Cell state x counts away: on e it moves by +0.005 per letter",
        ),
        ([unit("x'", {"x": 1, "new": "0.01"})], "State x counts away: on e it moves by +0.005"),
    ],
)
def test_the_state_at_fault_is_named_and_drawn_first(update, sentence):
    gates = [unit("z", {}, bias="0.99"), unit("k", {}, bias=1), unit("new", {}, bias="0.5")]
    changes = {
        "model.state": {"idle": 0, "x": -1},
        "model.step": [unit("idle'", {}), *gates, *update],
        "coordinates": ["idle", "x"],
        "words": [word(("e", 300))],
    }
    root = page(edit(LEAK, VERSION_2 | changes))
    assert_inert(root)
    assert sentence in prose(root.find(".//div[@class='cause']"))
    _output, _margin, first, second = root.find(".//svg").findall("polyline[@stroke-linejoin]")
    assert first.get("stroke") == "#c62828" != second.get("stroke")


def test_pivots_and_fixpoints_are_drawn_to_scale():
    bands = section(page(CASCADE), "The neurons").find(".//td/svg")
    low, middle, high = ((float(r.get("x")), float(r.get("width"))) for r in bands[:3])

    def value(x):
        return 2 * (x - low[0]) / (sum(high) - low[0]) - 1

    assert [value(middle[0]), value(high[0])] == pytest.approx([-0.7071, 0.7071], abs=1e-3)
    dots = {prose(dot)[-2:]: value(float(dot.get("cx"))) for dot in bands.iter("circle")}
    assert dots == pytest.approx({"q0": -0.955, "q1": 0.955}, abs=1e-3)


def test_boxes_are_projected_onto_a_neuron_that_separates_them():
    document = edit(latches(1, 6), {"cascade": DROP, "identity": DROP})
    document["coordinates"].reverse()
    for box in document["invariant"]["boxes"]:
        box["bounds"].reverse()
    view = section(page(document), "Why it holds").find(".//svg")
    assert "onto x0 and" in view.get("aria-label")
    boxes = {prose(r): r for r in view.iter("rect") if len(r)}
    assert float(boxes["q0"].get("x")) + float(boxes["q0"].get("width")) < float(
        boxes["q1"].get("x")
    )


def test_options_and_assumptions_shape_what_the_page_claims():
    assert "Not covered: float32 rounding, noise on the states." in prose(page(LATCH))
    changes = {
        "options": {"noise": "0.01", "float32": True, "ignore_empty": True},
        "invariant.start": [0, 1, 0],
        "automaton.output.0": None,
        "model.assumptions": ["The activation is tanh."],
    }
    root = page(edit(LATCH, changes))
    assert prose(root.find(".//h1")).endswith("on every non-empty word that it labels")
    assert [prose(item) for item in root.iter("li")] == ["The activation is tanh."]
    for part in ("noise up to 0.01", "Not covered: the empty word.", "SPEC --ignore-empty"):
        assert part in prose(root)


def test_a_proof_over_signals_does_not_claim_an_exempt_empty_word():
    document = json.loads((SAMPLES / "2" / "monitor.cert.json").read_bytes())
    root = page(edit(document, {"options.ignore_empty": True}))
    assert prose(root.find(".//h1")) == "The network agrees with the rules on every non-empty word"


@pytest.mark.parametrize(("name", "option"), [("assumed", "--assume"), ("policy", "--env")])
def test_the_command_on_the_page_asks_the_certificates_question(name, option):
    footer = parsed(html_report(SAMPLES / "3" / f"{name}.cert.json")).find(".//footer")
    assert f"--model MODEL [--spec SPEC] {option} " in prose(footer)


@pytest.mark.parametrize("label", ["z", "zz"])
@pytest.mark.parametrize(
    "output", [LEAK["model"]["output"], {"argmax": {"1": "x", "0": "zero"}}, {"bits": ["x"]}]
)
def test_an_automaton_may_ask_for_a_label_that_the_model_lacks(output, label):
    changes = {"model.readout": [unit("zero", {})], "model.output": output}
    root = page(edit(LEAK, changes | {"automaton.output": ["0", label]}))
    assert_inert(root)
    assert f"Already at step 1 it says 1, where the automaton says {label}." in prose(root)


def test_a_model_without_an_empty_word_has_no_tie_there():
    model = replace(rncproof.load_model(LATCH["model"]), empty_word=False)
    assert ">tie<" not in rncproof.trace(model, "set e")._repr_svg_()


def test_an_empty_claim_is_not_dressed_up():
    with pytest.raises(rncproof.InputError, match="nothing is asked"):
        page(edit(LATCH, {"automaton.output": [None, None]}))


def test_a_missing_cascade_is_explained():
    assert "also need an identity letter" in prose(section(page(LATCH), "The cascade"))
    assert "x' is linear, not tanh" in prose(section(page(HALVER), "The cascade"))


def test_bounds_beyond_floats_are_drawn():
    assert_inert(page(edit(HALVER, {"invariant.boxes.0.bounds": [[1, "1e400"]]})))


@pytest.mark.parametrize(
    ("make", "remarks"),
    [
        (lambda: counting(1000), ["12 of 2,000 states", "32 of 2,000 rows", "400 of the 2,000"]),
        (lambda: latches(1, 64), ["fixpoints of 64 neurons", "first 12 of 64"]),
        (lambda: latches(6, 6), ["first 32 of 64 rows"]),
    ],
    ids=["states", "neurons", "cascade"],
)
def test_a_large_certificate_gets_a_summary(make, remarks):
    html = html_report(text(make()).encode())
    assert len(html) < 200_000
    assert [remark for remark in remarks if remark not in prose(parsed(html))] == []


def test_the_first_wrong_step_is_marked_even_inside_the_word():
    assert "wrong at step 43" in prose(page(LEAK))
    root = page(edit(LEAK, {"words": [word(("set", 1), ("e", 20_000))]}))
    assert "After 20,001 letters the network says 0, and the automaton says 1." in prose(root)
    assert "Already at step 43 it says 0, where the automaton says 1." in prose(root)
    assert "Close up: steps 13 to 53" in prose(root)
    (curve,) = curves(root)
    # The one step that sets the latch is a spike, which thinning the curve must keep.
    heights = [y for _, y in curve]
    assert len(curve) < 300 and heights[0] - min(heights) > 90


def test_a_word_past_the_limit_is_drawn_in_part(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_STEPS", 30)
    said = prose(page(LEAK))
    assert "Only the first 30 letters" in said and "After 43 letters the network says 0" in said
    assert "wrong at" not in said and "marked step" not in said


def test_two_words_show_where_the_identity_matters():
    root = page(PAIR)
    first, second = (prose(section(root, f"The {n} word")) for n in ("first", "second"))
    assert "43 letters the network says 0, but with every e left out it says 1." in first
    assert "After 1 letter the network says 1." in second and "wrong at" not in second


def test_a_tie_on_the_empty_word():
    said = prose(page(edit(LEAK, {"model.state.x": 0, "words": [[]]})))
    assert "the empty word" in said and "has no output (an exact tie)" in said
    assert "wrong at step 0" in said


def test_an_exempt_empty_word_is_not_where_it_goes_wrong():
    root = page(edit(LEAK, {"model.state.x": 1, "options.ignore_empty": True}))
    assert "wrong at step 43" in prose(root)


def test_a_step_that_only_floats_get_wrong_is_not_marked():
    # The start is right by 10⁻³⁰, which floats take for a tie.
    changes = {"model.state.x": "-1." + "0" * 29 + "1", "model.output.thresholds": [-1]}
    said = prose(page(edit(LEAK, changes | {"words": [word(("e", 2))]})))
    assert "wrong at step 2" in said and "take the curves as a sketch" in said


def test_noise_follows_the_certificates_coordinates():
    changes = {
        "model.state.y": -1,
        "model.step": [*LEAK["model"]["step"], unit("y'", {"y": 1})],
        "coordinates": ["y", "x"],
        "options.noise": 2,
        "words": [[{"letter": "e", "count": 1, "noise": [0, 2]}]],
    }
    document = edit(LEAK, changes)
    root = page(document)
    x, y = curves(root)
    assert x[1][1] < x[0][1] and y[1][1] == y[0][1]
    assert "e~[2,0]" in prose(root) and "e~[2,0]" in rncproof.text_report(text(document).encode())


@pytest.mark.parametrize("turn", range(len(NAMES)))
@pytest.mark.parametrize("base", [CASCADE, LEAK, PAIR], ids=["proof", "word", "words"])
def test_names_stay_text(base, turn):
    document = renamed(base, *(NAMES[(turn + i) % len(NAMES)] for i in range(3)))
    for html in html_report(text(document).encode()), outcome_html(outcome(document), NAMES):
        assert len(html) < 40_000
        assert_inert(parsed(html))
    assert [prose(item) for item in parsed(html).iter("li")][:3] == [
        *NAMES[:2],
        "\\x00\\x1b[2J\\n\\u202e\\ud800\\uffff語",
    ]


def test_a_notebook_shows_each_verdict_and_keeps_its_styles_to_itself():
    unknown = Outcome("unknown", notes=("Try <more> time.",))
    for result, parts in (
        (outcome(CASCADE), ["PROVED", "margin of at least 0.8", "q0 → q1: set"]),
        (outcome(LEAK), ["REFUTED", 'after "set e^42"', "wrong at step 43"]),
        (unknown, ["UNKNOWN", "Try <more> time."]),
    ):
        root = parsed(outcome_html(result, ["No bias."]))
        assert_inert(root)
        assert (root.tag, root.get("class")) == ("div", "rncproof")
        assert [part for part in [*parts, "No bias."] if part not in prose(root)] == []
        selectors = re.findall(r"([^{}]*)\{", root.find("style").text)
        assert selectors and all(re.fullmatch(r"\.rncproof [^,~+]*", s) for s in selectors)
