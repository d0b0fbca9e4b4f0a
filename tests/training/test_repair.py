"""`repair`, on each kind of source."""

from argparse import Namespace
from copy import deepcopy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import rncproof
from rncproof.automata.machine import Machine
from rncproof.cli import main
from rncproof.network.structure import structure
from rncproof.prover.options import Options
from rncproof.time_limit import current_limit
from tests.importing.reference import logits
from tests.training.networks import (
    CLAIM,
    LATCH,
    LETTERS,
    PLAIN,
    Net,
    changed,
    copied,
    is_a_latch,
    torch,
)

safetensors = pytest.importorskip("safetensors.torch")

from torch.nn.utils import prune  # noqa: E402

from rncproof.torch import repair  # noqa: E402
from rncproof.torch.repairing.network import shaped_like  # noqa: E402
from rncproof.torch.repairing.places import SafetyGame  # noqa: E402
from rncproof.torch.repairing.sources import open_source  # noqa: E402
from rncproof.torch.repairing.training import Training  # noqa: E402
from rncproof.torch.repairing.weights import ModelWeights  # noqa: E402

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The first provable weights will do, which saves most of the training.
    monkeypatch.setattr("rncproof.torch.repairing.training._SMALL_CHANGE", 0.3)


def checks(certificate, model, **options):
    network = rncproof.convert(model, letters=LETTERS, **options)
    return rncproof.check(certificate, model=network, spec=LATCH, ignore_empty=True).verdict


def test_a_module_is_repaired_in_place():
    net = Net("lstm")
    old, parameters, random = copied(net), list(net.parameters()), torch.get_rng_state()
    assert not is_a_latch(net)
    with torch.no_grad():
        result = repair(net.train(), LATCH, **CLAIM, certificate="proof")
    assert result and result.steps and net.training and is_a_latch(net)
    assert checks("proof", net) == "proved"
    assert all(a is b and b.grad is None for a, b in zip(parameters, net.parameters(), strict=True))
    assert torch.get_rng_state().equal(random)

    before, after = (torch.cat([x.flatten() for x in d.values()]) for d in (old, copied(net)))
    assert result.moved == pytest.approx(float((after - before).norm() / before.norm()))
    assert result.largest_change == pytest.approx(float((after - before).abs().max()))


def test_masks_zeros_and_frozen_layers_stay():
    net = Net("rnn")
    net.embed.requires_grad_(False)
    net.head.weight.data[:, 0] = 0
    prune.l1_unstructured(net.rnn, "weight_hh_l0", 0.25)
    old = copied(net)
    assert repair(net, LATCH, **CLAIM)
    assert net.rnn.weight_hh_l0.equal(net.rnn.weight_hh_l0_orig * net.rnn.weight_hh_l0_mask)
    assert set(old) - changed(old, copied(net)) == {"embed.weight", "rnn.weight_hh_l0_mask"}
    assert not net.head.weight[:, 0].any() and is_a_latch(net)


def test_a_failure_changes_and_writes_nothing():
    net = Net("rnn")
    old, stages = copied(net), []

    def stop_in_training(stage):
        stages.append(stage)
        if "step 3," in stage:
            raise current_limit().error()

    files = {"output": "net.pt", "certificate": "proof"}
    result = repair(net, LATCH, **CLAIM, **files, progress=stop_in_training)
    assert (result.verdict, result.steps, result.moved) == ("unknown", 3, None)
    assert "Nothing was changed or written" in str(result) and "as it is" in stages[1]
    assert not changed(old, copied(net)) and not list(Path().iterdir())


def test_a_checkpoint_keeps_its_other_entries():
    net = Net("gru")
    prune.l1_unstructured(net.rnn, "weight_hh_l0", 0.25)
    weights = net.state_dict()
    # The second copy shares its storage with the first.
    checkpoint = {"epoch": 7, "model": weights, "best": dict(weights), "losses": [0.5, (1, "a")]}
    torch.save(checkpoint, "in.pt")
    data = Path("in.pt").read_bytes()
    assert repair(
        "in.pt", LATCH, **CLAIM, **PLAIN, entry="model", output="out.pt", certificate="proof"
    )
    assert Path("in.pt").read_bytes() == data
    assert checks("proof", "out.pt", entry="model", **PLAIN) == "proved"

    saved = torch.load("out.pt")
    assert list(saved) == list(checkpoint) and saved["model"]._metadata == weights._metadata
    assert (saved["epoch"], saved["losses"]) == (7, [0.5, (1, "a")])
    assert not changed(saved["model"], saved["best"])
    assert set(weights) - changed(weights, saved["model"]) == {"rnn.weight_hh_l0_mask"}
    net.load_state_dict(saved["model"])
    assert is_a_latch(net)


def test_a_checkpoint_may_hold_a_cycle():
    """As a configuration of OmegaConf does, whose nodes know their parents."""
    config = Namespace()
    config.child = Namespace(parent=config)
    torch.save({"model": Net("rnn").state_dict(), "config": config}, "in.pt")
    assert repair("in.pt", LATCH, **CLAIM, **PLAIN, output="out.pt").steps
    saved = torch.load("out.pt", weights_only=False)["config"]
    assert saved.child.parent is saved


@pytest.mark.parametrize("alias", [lambda weights: weights, deepcopy])
@pytest.mark.parametrize("is_file", [False, True])
def test_the_network_under_a_second_name_does_not_undo_the_repair(alias, is_file):
    weights = (net := Net("rnn")).state_dict()
    checkpoint = {"model": weights, "target": alias(weights), "args": Namespace(rate=0.1)}
    torch.save(checkpoint, "in.pt")
    options = {**CLAIM, **PLAIN, "entry": "model", "output": "out.pt"}
    assert repair("in.pt" if is_file else checkpoint, LATCH, **options).steps
    net.load_state_dict(torch.load("out.pt", weights_only=False)["target"])
    assert is_a_latch(net)


class Scaled(Net):
    def __init__(self):
        super().__init__("gru")
        self.register_buffer("scale", torch.tensor([1.5, 0.7, 1.1]))
        self.embed.requires_grad_(False)

    def forward(self, word):
        return self.head(self.rnn(self.embed(word) * self.scale)[0][-1])


@pytest.mark.parametrize("holder", ["", "net."])
def test_saved_weights_are_trained_as_their_module_would_be(holder):
    net = Scaled()
    torch.save({holder + key: x for key, x in net.state_dict().items()}, "in.pt")
    Path("net.py").write_text("from tests.training.test_repair import Scaled")
    assert repair("in.pt", LATCH, **CLAIM, module="net.py:Scaled", output="out.pt", timeout=60)
    old = copied(net)
    net.load_state_dict({key.removeprefix(holder): x for key, x in torch.load("out.pt").items()})
    assert set(old) - changed(old, copied(net)) == {"scale", "embed.weight"}
    assert is_a_latch(net)


def test_the_certificate_notices_a_change_of_the_modules_file():
    Path("net.py").write_text("from tests.training.networks import Net\nnet = lambda: Net('rnn')")
    files = {"output": "out.pt", "certificate": "out.cert.json"}
    assert repair(Net("rnn").state_dict(), LATCH, **CLAIM, module="net.py:net", **files)
    assert main(["check", "out.cert.json"]) == 0
    Path("net.py").write_text("")
    assert main(["check", "out.cert.json"]) != 0


def test_the_proof_is_of_the_weights_as_rounded_to_the_files_type():
    safetensors.save_model(Net("rnn").bfloat16(), "in.safetensors", {"note": "kept"})
    assert repair(
        "in.safetensors",
        LATCH,
        **CLAIM,
        **PLAIN,
        exact=True,
        output="out.safetensors",
        certificate="proof",
    )
    assert checks("proof", "out.safetensors", **PLAIN, exact=True) == "proved"
    with safetensors.safe_open("out.safetensors", "pt") as file:
        assert file.metadata() == {"note": "kept"}
        assert file.get_tensor("head.weight").dtype == torch.bfloat16


def test_a_state_dict_is_copied_and_the_seed_decides_the_copy():
    net = Net("rnn")
    old = copied(net)
    first, again, other = (
        repair(net.state_dict(), LATCH, **CLAIM, **PLAIN, seed=n) for n in (1, 1, 2)
    )
    assert not changed(old, copied(net))
    assert not changed(first.state_dict, again.state_dict)
    assert changed(first.state_dict, other.state_dict)
    net.load_state_dict(first.state_dict)
    assert is_a_latch(net)


def test_a_checkpoint_in_memory_need_not_be_picklable():
    checkpoint = {"model": Net("rnn").state_dict(), "schedule": lambda step: 0.1}
    result = repair(checkpoint, LATCH, **CLAIM, **PLAIN)
    assert result.steps and result.state_dict["schedule"] is checkpoint["schedule"]
    with pytest.raises(rncproof.InputError, match="cannot be saved"):
        moved_by_one(checkpoint, **PLAIN)


def test_a_module_that_rounds_the_saved_weights_is_refused():
    Path("net.py").write_text(
        "from tests.training.networks import Net\nnet = lambda: Net('rnn').bfloat16()"
    )
    with pytest.raises(rncproof.InputError, match="narrower type"):
        repair(Net("rnn").bfloat16().state_dict(), LATCH, **CLAIM, module="net.py:net", exact=True)


def test_an_rnc_plus_stays_one_and_the_claim_is_the_one_asked_for():
    latch, spec = ROOT / "examples/latch.json", ROOT / "examples/latch.dot"
    result = repair(latch, spec, noise="0.01", float32=True, require_cascade=True)
    assert result.steps and result.theorem.cascade_states
    assert (result.theorem.float32, result.theorem.noise) == (True, Fraction("0.01"))


@pytest.mark.parametrize("name", ["in.pt", "in.safetensors"])
def test_tied_weights_stay_tied(name):
    net = Net("rnn")
    net.embed.weight = net.head.weight = torch.nn.Parameter(torch.randn(2, 4))
    net.rnn = torch.nn.RNN(4, 4)
    if name.endswith(".pt"):
        torch.save(net.state_dict(), name)
    else:
        safetensors.save_model(net, name)
    options = {"letters": "a b", "layers": "embed rnn head", **PLAIN}
    weights = open_source(name, options, None).weights
    Path(name).write_bytes(weights.file([tensor + 1 for tensor in weights.tensors]))
    assert len(weights.tensors) == len([*net.parameters()])
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 1
    assert rncproof.convert(name, **options) == rncproof.convert(net.state_dict(), **options)


class WithDecoder(Net):
    """Its decoder is tied to the embedding, and is loaded after it."""

    def __init__(self, tie=lambda weight: weight):
        super().__init__("rnn")
        self.decoder = torch.nn.Linear(3, 3, bias=False)
        self.decoder.weight = tie(self.embed.weight)


@pytest.mark.parametrize("unread", [{"layers": "embed rnn head"}, {"ignore_tensors": "decoder"}])
@pytest.mark.parametrize("is_file", [False, True])
def test_a_tied_tensor_that_is_not_read_does_not_undo_the_repair(unread, is_file):
    net = WithDecoder()
    torch.save(net.state_dict(), "in.pt")
    source = "in.pt" if is_file else net.state_dict()
    options = {**CLAIM, **PLAIN, **unread}
    proved = repair(source, LATCH, **options, output="out.pt").model
    net.load_state_dict(torch.load("out.pt"))
    assert rncproof.convert(net.state_dict(), **options).alphabet == proved.alphabet
    assert is_a_latch(net)


def moved_by_one(source, **options):
    """The network that would be proved after such a repair, and the checkpoint that is written."""
    weights = open_source(source, CLAIM | options, None).weights
    tensors = [tensor + 1 for tensor in weights.tensors]
    Path("out.pt").write_bytes(weights.file(tensors))
    return weights.written_model(tensors), torch.load("out.pt")


def assert_is(model, net):
    word = [0, 2, 1, 1]
    expected = pytest.approx(net(torch.tensor(word)).tolist(), abs=1e-4)
    assert logits(model, [LETTERS[i] for i in word]) == expected


@pytest.mark.parametrize("is_cloned", [False, True])
@pytest.mark.parametrize("is_file", [False, True])
def test_tensors_that_share_memory_in_another_way_do_not_move(is_file, is_cloned):
    net = WithDecoder(lambda weight: torch.nn.Parameter(weight.data.T))
    old = copied(net)
    torch.save(weights := copied(net) if is_cloned else net.state_dict(), "in.pt")
    source = "in.pt" if is_file else weights
    proved, written = moved_by_one(source, **PLAIN, layers="embed rnn head")
    assert set(old) - changed(old, written) == {"embed.weight", "decoder.weight"}
    net.load_state_dict(written)
    assert_is(proved, net)


def test_a_module_whose_parameters_share_memory_is_refused():
    net = WithDecoder(lambda weight: torch.nn.Parameter(weight.data.T))
    old = copied(net)
    with pytest.raises(rncproof.InputError, match="tie weights as one parameter"):
        repair(net, LATCH, **CLAIM, output="out.pt")
    assert not changed(old, copied(net)) and not Path("out.pt").exists()


@pytest.mark.parametrize("forward", [PLAIN, {"module": "net.py:net"}])
@pytest.mark.parametrize("unread", [{"entry": "net"}, {"ignore_tensors": "decoder"}])
def test_a_tie_outside_the_network_does_not_undo_the_repair(forward, unread):
    Path("net.py").write_text("from tests.training.networks import Net\nnet = lambda: Net('rnn')")
    whole = torch.nn.ModuleDict({"net": Net("rnn"), "decoder": torch.nn.Embedding(3, 3)})
    whole.decoder.weight = whole.net.embed.weight
    proved, written = moved_by_one(copied(whole), **forward, **unread)
    whole.load_state_dict(written)
    assert_is(proved, whole.net)


def test_an_entry_with_a_tie_stays_and_a_whole_copy_moves_too():
    weights = copied(Net("rnn"))
    others = {"decoder": {"weight": weights["embed.weight"]}, "ema": copied(Net("rnn"))}
    torch.save({"model": weights, **others}, "in.pt")
    _, written = moved_by_one("in.pt", **PLAIN, entry="model")
    assert set(weights) - changed(weights, written["model"]) == {"embed.weight"}
    assert not changed(others["decoder"], written["decoder"])
    assert not changed(written["model"], written["ema"])


def test_an_older_network_beside_a_copy_stays():
    weights = copied(Net("rnn"))
    older = {key: x if key == "embed.weight" else x + 1 for key, x in deepcopy(weights).items()}
    torch.save({"model": weights, "history": [older, deepcopy(weights)]}, "in.pt")
    _, written = moved_by_one("in.pt", **PLAIN, entry="model")
    assert not changed(older, written["history"][0])
    assert changed(weights, written["model"])
    assert not changed(written["model"], written["history"][1])


@pytest.mark.parametrize("more", [{"value.weight": torch.ones(1, 4)}, {}])
def test_an_entry_with_every_matrix_is_no_copy_if_it_has_more_or_other_names(more):
    weights = copied(Net("rnn"))
    critic = weights | more if more else {f"{i}.weight": x for i, x in enumerate(weights.values())}
    checkpoint = {"actor": weights, "critic": critic}
    assert not open_source(checkpoint, PLAIN | {"entry": "actor"}, None).weights.tensors


def test_a_layer_that_is_saved_under_two_names_keeps_its_constant_bias_tied():
    net = Net("rnn")
    net.alias = net.head
    for bias in (net.head.bias, net.rnn.bias_ih_l0, net.rnn.bias_hh_l0):
        bias.data.zero_()
    options = {**PLAIN, "layers": "embed rnn head"}
    assert len(open_source(copied(net), options, None).weights.tensors) == len([*net.parameters()])
    proved, written = moved_by_one(copied(net), **options)
    net.load_state_dict(written)
    assert_is(proved, net)


def test_a_layer_that_keras_saves_twice_stays_one():
    h5py = pytest.importorskip("h5py")
    Path("in.h5").write_bytes((ROOT / "tests/data/exports/keras/gru-reset-before.h5").read_bytes())
    count = len(open_source("in.h5", {}, None).weights.tensors)
    with h5py.File("in.h5", "r+") as file:
        file.copy("model_weights", "again")
    assert len(open_source("in.h5", {}, None).weights.tensors) == count


class Namesakes(Net):
    def __init__(self):
        super().__init__("rnn")
        self.frozen = torch.nn.ModuleDict({"head": torch.nn.Linear(4, 2)}).requires_grad_(False)


def test_a_frozen_layer_is_not_taken_for_its_namesake():
    Path("net.py").write_text("from tests.training.test_repair import Namesakes")
    old = copied(Namesakes())
    _, written = moved_by_one(old, module="net.py:Namesakes")
    assert set(old) - changed(old, written) == {"frozen.head.weight", "frozen.head.bias"}


def test_a_copy_that_is_ignored_as_a_whole_is_no_obstacle():
    weights = copied(Net("rnn")) | {f"ema.{key}": x for key, x in copied(Net("rnn", 1)).items()}
    assert repair(weights, LATCH, **CLAIM, **PLAIN, ignore_tensors="ema").steps


def test_the_arrays_of_a_numpy_archive_can_move():
    np.savez("in.npz", **(weights := copied(Net("rnn"))))
    with np.load("in.npz") as archive:
        assert changed(weights, moved_by_one(archive, **PLAIN)[1]) == set(weights)


def probe_of(forward):
    words = torch.cartesian_prod(*[torch.arange(3)] * 3)
    return {" ".join(LETTERS[i] for i in word): forward(word).detach() for word in words}


def test_a_forward_pass_that_the_probe_cannot_rule_out_must_be_repaired_too():
    net = Net("gru")
    net.embed.weight.data = torch.eye(3) + 0.01
    probe = probe_of(lambda word: net.head(net.rnn(net.embed(word).relu())[0][-1]))
    with pytest.raises(rncproof.InputError, match="also fits that chain with a ReLU before rnn"):
        repair(net.state_dict(), LATCH, **CLAIM, probe=probe)


def test_a_probe_is_enough_where_its_rivals_stay_the_same():
    """A second ReLU changes nothing, whatever the weights."""
    net = Net("gru")
    net.head = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.ReLU(), torch.nn.Linear(6, 2))
    net.load_state_dict(repair(net.state_dict(), LATCH, **CLAIM, probe=probe_of(net)).state_dict)
    assert is_a_latch(net)


def test_an_option_may_be_an_iterator():
    result = repair(Net("rnn").state_dict(), LATCH, **PLAIN, letters=iter(LETTERS))
    assert result and result.model.letters == tuple(LETTERS)


def test_a_neuron_of_an_rnc_plus_may_not_turn_its_own_weight_negative():
    """Though that is the only way for one neuron to alternate."""
    alternating = rncproof.Moore(["a"], initial=0, next=[[1], [0]], output=["0", "1"])
    model = rncproof.model_from_weights([[0.001]], [[0.001]], letters="a", start=[-1])
    game, weights = SafetyGame(model, Machine.of(alternating), False), ModelWeights(model)
    training = Training(weights, model, game, Options())
    entries = training.changed(torch.full((5,), -2.0))
    written = weights.written_model(shaped_like(entries, weights.tensors))
    assert structure(written).weights == {"x1": Fraction("1.999")}


def test_a_model_file_keeps_the_wires_between_its_gates():
    old = rncproof.convert(Net("lstm"), letters=LETTERS)
    rncproof.save_model(old, "in.json")
    assert repair("in.json", LATCH, output="out.json", certificate="proof")
    assert rncproof.check("proof", model="out.json", spec=LATCH).verdict == "proved"
    new = rncproof.load_model("out.json")
    assert (new.alphabet, new.state, new.gates) == (old.alphabet, old.state, old.gates)
    for before, after in zip(old.weighted_step, new.weighted_step, strict=True):
        assert (before.name, before.sources) == (after.name, after.sources)
        assert (before == after) == before.name.endswith(("'", ".squashed"))


@pytest.mark.parametrize(
    "name", ["keras/gru.keras", "keras/gru-reset-before.h5", "tf2onnx/keras2-gru.onnx"]
)
def test_onnx_and_keras_files_keep_their_type(name):
    """They are repaired to a new task, which takes few steps."""
    pytest.importorskip("onnx" if name.endswith("onnx") else "h5py")
    source, output = ROOT / "tests/data/exports" / name, "out" + Path(name).suffix
    files = {"output": output, "certificate": "proof"}
    assert repair(source, rncproof.Regex(".*a"), letters="a b c", ignore_empty=True, **files).steps
    written = rncproof.convert(output, letters="a b c")
    assert rncproof.check("proof", model=written, ignore_empty=True).verdict == "proved"
    assert Path(output).read_bytes()[:4] == source.read_bytes()[:4]


def test_our_own_export_is_refused():
    pytest.importorskip("onnx")
    rncproof.to_onnx(ROOT / "examples/latch.json", "latch.onnx")
    with pytest.raises(rncproof.InputError, match="repair its model"):
        repair("latch.onnx", ROOT / "examples/latch.dot")


def test_a_proved_network_is_copied_byte_for_byte():
    good = ROOT / "examples/good.json"
    result = repair(good, rncproof.certify(good).automaton, output="out.json")
    assert (result.steps, result.moved) == (0, 0)
    assert Path("out.json").read_bytes() == good.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "in.pt"}, "would overwrite the input"),
        ({"certificate": "in.pt"}, "would overwrite the input"),
        ({"output": "x.pt", "certificate": "x.pt"}, "cannot hold both"),
        ({"output": "x.safetensors"}, "end the name in .pt"),
        ({"output": "x.json"}, "end the name in .pt"),
        ({"output": "x.py"}, "end the name in .pt"),
        ({"certificate": "x.pt"}, "end the name in .json"),
        ({"max_length": "max"}, "sets no goal"),
        ({"noise": "max"}, "--noise max sets no goal"),
        ({"require_cascade": True}, "no weights make it an RNC₊"),
        ({"labels": "no yes"}, "labels do not match"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(options, message):
    torch.save(Net("rnn").state_dict(), "in.pt")
    with pytest.raises(rncproof.InputError, match=message):
        repair("in.pt", LATCH, **CLAIM, **PLAIN, **options)
    assert [path.name for path in Path().iterdir()] == ["in.pt"]


def test_a_frozen_module_is_refused():
    with pytest.raises(rncproof.InputError, match="frozen"):
        repair(Net("rnn").requires_grad_(False), LATCH, **CLAIM)


class Forgetful(torch.nn.Module):
    """The README's GRU, with a second head."""

    def __init__(self):
        super().__init__()
        weights = safetensors.load_file(ROOT / "examples/forgetful.safetensors")
        units = weights["head.weight"].shape[1]
        self.embed = torch.nn.Embedding(*weights["embed.weight"].shape)
        self.rnn = torch.nn.GRU(self.embed.embedding_dim, units)
        self.head = torch.nn.Linear(units, 2)
        self.load_state_dict(weights)
        torch.manual_seed(0)
        self.critic = torch.nn.Linear(units, 1)

    def forward(self, word):
        last = self.rnn(self.embed(word))[0][-1]
        return self.head(last), self.critic(last)


def test_every_output_is_kept_and_its_change_is_reported(monkeypatch):
    monkeypatch.setattr("rncproof.torch.repairing.training._SMALL_CHANGE", 0.1)
    net, words = Forgetful(), torch.randint(2, (8, 200), generator=torch.Generator().manual_seed(0))
    before = [x.detach() for x in net(words)]
    result = repair(net, rncproof.Regex("~(.*aaa.*)"), letters="a b", output_name="0")
    assert result and list(result.changes) == ["output", "1"] and '"1" changed by' in str(result)
    for old, new, reported in zip(before, net(words), result.changes.values(), strict=True):
        assert 0.3 * reported < (new - old).abs().mean() / old.abs().mean() < 0.2


def test_a_head_of_bare_weights_that_is_not_read_is_kept_too():
    options = {"letters": "a b", "forward": "plain", "ignore_tensors": "critic"}
    result = repair(Forgetful().state_dict(), rncproof.Regex("~(.*aaa.*)"), **options)
    assert list(result.changes) == ["output", "critic"] and result.changes["critic"] < 0.3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["set e", "set  x"], 'word 2: "x" is not a letter'),
        ([""], "has no word"),
        (["e^2000"], "limit"),
    ],
)
def test_faults_in_the_sample_words_are_named(data, message):
    with pytest.raises(rncproof.InputError, match=message):
        repair(Net("rnn"), LATCH, **CLAIM, data=data)


def test_sample_words_come_from_a_file():
    Path("words.txt").write_bytes(b"\xef\xbb\xbfset e^3\r\n\r\nreset (set e)^2\r\n")
    latch, spec = ROOT / "examples/latch.json", ROOT / "examples/latch.dot"
    assert repair(latch, spec, data="words.txt").changes["output"] < 0.3


def corridor(cue_is_seen):
    """The cue says which way to turn at the end, after any number of steps."""
    return {
        "format": "rncproof-environment/1",
        "initial": ["cue 0", "cue 1"],
        "bad": ["lost"],
        "observation": {"cue 0": "set", "cue 1": "reset" if cue_is_seen else "set"}
        | {f"hall {i}": "e" for i in "01"},
        "next": {f"cue {i}": {x: [f"hall {i}"] for x in "01"} for i in "01"}
        | {f"hall {i}": {x: [f"hall {i}" if x == i else "lost"] for x in "01"} for i in "01"},
    }


def test_a_policy_is_made_safe_if_any_can_be():
    net = Net("gru")
    assert rncproof.certify(net, env=corridor(True), **CLAIM).verdict == "refuted"
    assert repair(net, env=corridor(True), **CLAIM).steps
    assert net(torch.tensor([[0] + [2] * 99, [1] + [2] * 99]).T).argmax(1).tolist() == [0, 1]
    with pytest.raises(rncproof.InputError, match="no network can meet this"):
        repair(Net("gru"), env=corridor(False), **CLAIM)


class MinimalGru(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.gate, self.new = torch.nn.Embedding(3, 4), torch.nn.Embedding(3, 4)
        self.head = torch.nn.Linear(4, 2)

    def forward(self, word):
        state = torch.zeros(word.shape[1], 4)
        for letter in word:
            state = torch.lerp(state, self.new(letter), self.gate(letter).sigmoid())
        return self.head(state)


def test_a_linear_recurrence_is_repaired_only_where_its_memory_may_fade():
    with pytest.raises(rncproof.InputError, match='remembers across any number of "e"'):
        repair(MinimalGru(), LATCH, **CLAIM)
    assert repair(MinimalGru(), rncproof.Regex('.*"set"'), **CLAIM).steps
    assert repair(MinimalGru(), LATCH, **CLAIM, max_length=4).steps
