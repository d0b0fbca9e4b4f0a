"""What the released docs name keeps working. Additions are allowed, and nothing else is pinned."""

import inspect
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

import rncproof
from rncproof.cli import parser_of

ROOT = Path(__file__).resolve().parents[1]

SEARCH = "seed=0 output=None progress=None"
# The number of arguments without a name, and then each keyword, with its default if it has one.
CALLS = {
    "analyse": "1 identity=None output=None",
    "certify": f"1 spec=None timeout=60.0 {SEARCH}",
    "certify_all": f"1 spec=None timeout=60.0 {SEARCH} jobs=1",
    "check": "1 model=None spec=None jobs=None",
    "check_all": "1 model=None spec=None jobs=1",
    "compile_specification": "1 identity signals noise float32 output certificate timeout progress",
    "convert": "1",
    "decompose": "1 identity",
    "describe_neuron": "1 v=None digits=20",
    "expand_word": "1",
    "extract_cascade": "2 timeout=60.0",
    "format_word": "1",
    "html_report": "1",
    "limit": "3",
    "load_cascade": "1",
    "load_model": "1",
    "load_specification": "1 identity",
    "model_from_weights": "2 letters bias start readout readout_bias labels",
    "paper_model": "1",
    "paper_specification": "1",
    "reproduce_paper": "0 claims=None neurons=4 progress=None",
    "run": "2",
    "save_model": "2",
    "save_specification": "2",
    "text_report": "1",
    "to_aalpy": "1",
    "to_automata_lib": "1",
    "to_onnx": "1 output=None vectors=False float64=False stream=False",
    "to_torch": "1 output=None float64=False stream=False",
    "trace": "2",
    "word_length": "1",
    "write_report": "2",
    "FiniteWords": "1",
    "Formula": "1 letters",
    "Moore": "0 letters initial next output",
    "Regex": "1 letters",
    "Rules": "1 letters",
    "checker.check": "2",
    "checker.Question": "0 model specification",
    "torch.repair": f"2 timeout=300.0 {SEARCH} certificate=None",
    "torch.Cascade": "2 relus noise batch_first",
    "torch.Cascade.to_model": "4",
    "torch.ProofLoss": "2 identity ignore_empty noise",
}
RESULT = (
    "verdict certificate theorem path refutation_path automaton_path model automaton cascade "
    "max_length refutation shortest words holds_in_source notes"
)
MEMBERS = {
    "Analysis": "states automaton identity_letters aperiodic periodic_word cycle bounds path",
    "Attempt": "file verdict result error",
    "Cascade": "proved identity letters model automaton order weights pivots states step "
    "state_after semiautomaton to_networkx",
    "Checked": "file verdict theorem error",
    "ClaimResult": "name statement status method reach outcome checks",
    "Compiled": "model neurons certificate theorem decomposition",
    "Model": "assumptions",
    "Neuron": "w v pivot tipping_point fixpoints",
    "Result": RESULT,
    "Theorem": "verdict statement states boxes cascade_states rules latches margin noise float32 "
    "ignore_empty identity max_length assumptions outputs expected",
    "Trace": "__getitem__ __len__",
    "torch.ProofLoss": "looks_provable",
    "torch.Repaired": f"{RESULT} steps moved largest_change output state_dict",
}
ERRORS = "InputError InternalError InvalidCertificateError NotStarFreeError UndecidedError"

IMPORT = (
    "letters alphabet signals bos eos skip-letters labels bits thresholds probe output-name start "
    "activation head-activation input-activation entry layers ignore-tensors"
)
SPEC = "spec formula regex finite-words identity"
ASKED = f"{IMPORT} {SPEC} ignore-empty noise float32 require-cascade max-length"
OPTIONS = {
    "analyse": f"{SPEC} letters output",
    "certify": f"{ASKED} output timeout seed jobs",
    "check": f"{ASKED} model allow-refuted jobs",
    "compile": f"{SPEC} letters output certificate signals timeout noise float32",
    "convert": f"{IMPORT} output",
    "export": f"{IMPORT} output stream vectors float64",
    "neuron": "digits",
    "paper": "neurons figures",
    "repair": f"{ASKED} output certificate timeout seed",
    "report": "output",
    "run": IMPORT,
}


def named(name):
    if name.startswith("torch."):
        pytest.importorskip("torch")
    if "." in name:
        import_module("rncproof." + name.partition(".")[0])
    return attrgetter(name)(rncproof)


@pytest.mark.parametrize("name", CALLS)
def test_a_documented_call(name):
    signature = inspect.signature(named(name))
    unnamed, *keywords = (word.partition("=") for word in CALLS[name].split())
    signature.bind(*range(int(unnamed[0])), **{keyword: None for keyword, _, _ in keywords})
    for keyword, _, default in keywords:
        assert repr(signature.parameters[keyword].default) == default or not default, keyword


def test_the_keywords_of_a_claim_and_their_defaults(tmp_path):
    claim = {"identity": "{p}", "ignore_empty": True, "noise": 0, "float32": True}
    claim |= {"require_cascade": True, "max_length": None}
    defaults = dict.fromkeys(claim, False) | {"identity": None, "noise": None, "max_length": None}
    model = ROOT / "tests/data/cases/since.json"
    assert all(rncproof.certify_all(model, output=tmp_path, **claim))
    assert all(rncproof.check_all(tmp_path, **claim))
    assert rncproof.check(rncproof.certify(model, **claim), **claim).float32
    assert rncproof.certify(model, **defaults) == rncproof.certify(model)


@pytest.mark.parametrize("name", MEMBERS)
def test_documented_members(name):
    kind = named(name)
    fields = {field for base in kind.__mro__ for field in inspect.get_annotations(base)}
    assert set(MEMBERS[name].split()) - fields - set(dir(kind)) == set()


def test_documented_members_of_returned_objects():
    latch = rncproof.load_model(ROOT / "tests/data/cases/latch-holds.json")
    with pytest.raises(rncproof.NotStarFreeError) as periodic:
        rncproof.decompose(rncproof.Regex("(aa)*"))
    for value, members in [
        (periodic.value, "access word suffix outputs"),
        (rncproof.analyse(rncproof.Formula("O p")).bounds, "corollary_1 repetition noise"),
        (rncproof.describe_neuron(2, 0).fixpoints[0], "low high digit"),
        (rncproof.trace(latch, "set")[1], "state label letter"),
        (rncproof.limit(latch, "set", "e"), "state digits"),
        (rncproof.extract_cascade(latch, "e").states[0], "digits fixpoint next maps_to"),
        (rncproof.reproduce_paper("Example 1")[0].checks[0], "code role outcome finding"),
        (
            rncproof.decompose(rncproof.Formula("O p")),
            "flip_flops construction initial states step action machine maps_to",
        ),
    ]:
        assert [member for member in members.split() if not hasattr(value, member)] == []


def test_documented_errors():
    assert all(issubclass(named(name), rncproof.RncproofError) for name in ERRORS.split())
    assert issubclass(rncproof.InputError, ValueError)


@pytest.mark.parametrize("command", OPTIONS)
def test_documented_options(command):
    documented = {f"--{name}" for name in (*OPTIONS[command].split(), "json")}
    documented |= {"-o"} if "--output" in documented else set()
    assert documented - parser_of(command).options.keys() == set()
