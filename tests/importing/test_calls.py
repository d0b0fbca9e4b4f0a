"""How a module is called: its axes, its other arguments, and steps."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn.utils import rnn

import rncproof
from rncproof import InputError, convert
from rncproof.torch import Stepwise
from tests.importing.modules import Written, assert_agrees, indices, looped, one_hot, plain
from tests.importing.reference import logits, parts

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("short_comparisons")]

WORDS = torch.zeros(5, 6, 3)


def viewed(m, x):
    return m.fc(m.rnn(x.view(x.size(1), x.size(0), -1))[0][-1])


@pytest.mark.parametrize(
    "module",
    [
        lambda: plain(rnn=nn.GRU(3, 4)),
        lambda: Written(lambda m, x: m.fc(m.rnn(x)[0][-1])),
        lambda: Written(viewed, rnn=nn.GRU(3, 4)),
        lambda: Written(lambda m, x: m.fc(m.last(x)).flip(0)),
        lambda: Written(lambda m, x: m.fc(m.last(x)).softmax(0)),
        lambda: Written(lambda m, x: m.fc(m.last(x - x.mean(0)))),
        lambda: Written(
            lambda m, x: m.fc(m.rnn(x)[1].view(len(x), -1)), rnn=nn.GRU(3, 2, 2, batch_first=True)
        ),
    ],
)
@pytest.mark.parametrize("example", [None, (WORDS[:1],)])
def test_each_word_of_a_batch_must_keep_its_own_output(module, example):
    with pytest.raises(InputError, match=r"mixes the words of a batch.*batch_first"):
        convert(module(), example=example)


@pytest.mark.parametrize(
    ("change", "batch"),
    [
        (lambda x: x if len(x) > 1 else -x, "1:"),
        (lambda x: x + 1e-7 if x.shape[0] == 1 else x, "1:"),
        (lambda x: x[:, -3000:] if x.shape[0] == 1 else x, "1:.*at 3,000 letters"),
        (lambda x: -x if x.size(0) >= 64 else x, "64:"),
        (lambda x: x[:, -3000:] if len(x) == 32 else x, "32:.*at 3,000 letters"),
        (lambda x: -x if len([*x]) > 40 else x, "41:"),
        (lambda x: -x if len([*x]) > 3 else x, "5:"),
        (lambda x: x * (torch.arange(len(x)) < 50)[:, None, None], "51:"),
        (lambda x: -x if len(x) > 5000 else x, "5,001:"),
    ],
)
def test_a_module_must_treat_batches_of_every_size_alike(change, batch):
    with pytest.raises(InputError, match=f"the size of the batch.* {batch}"):
        convert(Written(lambda m, x: m.fc(m.last(change(x)))))


def test_a_step_must_treat_batches_of_every_size_alike():
    net = Mealy()
    step = Stepwise(lambda x, h: net(x, h * 0 if len(x) > 30 else h), torch.zeros(1, 4))
    with pytest.raises(InputError, match="in a batch of 31"):
        convert(step)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.fc(m.last(x)).squeeze(),
        lambda m, x: m.fc(m.last(x) if len(x) == 32 else m.rnn(x)[1][0]),
        lambda m, x: torch.cat([m.fc(m.last(part)) for part in x.split(16)]),
        lambda m, x: m.fc(m.last(x)) if len(x) <= 5000 else 1 / 0,
    ],
)
def test_a_harmless_use_of_the_batch_is_imported(forward):
    assert parts(convert(Written(forward))) == parts(convert(plain()))


def test_a_batch_that_is_too_large_to_test_is_left_out_of_the_claim():
    def forward(m, x):
        if len(x) >= 1024:
            print("large")
        return m.fc(m.last(x))

    model = convert(Written(forward))
    assert parts(model) == parts(convert(plain()))
    assert "It is run on batches of fewer than 1,024 words." in model.assumptions


def test_an_example_settles_the_axes():
    every = Written(lambda m, x: m.fc(m.rnn(x)[0]), rnn=nn.GRU(3, 4))
    for example in (None, (WORDS,), (WORDS[:, :1],)):
        assert "(time, batch, input)" in convert(every, example=example).assumptions[1]
    every.example_input_array = WORDS[:, :1]
    assert "(time, batch, input)" in convert(every).assumptions[1]
    with pytest.raises(InputError, match="mixes the words"):
        convert(every, example=(WORDS[:1],))
    unbatched = Written(lambda m, x: m.fc(m.last(x.view(1, -1, 3))))
    assert parts(convert(unbatched, example=(WORDS[0],))) == parts(convert(plain()))
    channels = Written(lambda m, x: m.fc(m.last(x.transpose(1, 2))))
    assert parts(convert(channels, example=(WORDS.mT,))) == parts(convert(plain()))


def test_an_exported_module_has_the_sizes_of_its_example():
    module = torch.export.export(plain().eval(), (WORDS[:1, :4],)).module()
    model = convert(module)
    assert parts(model) == parts(convert(plain())) and "fixed length of 4" in model.assumptions[1]


def test_an_exported_step_has_the_batch_of_its_example():
    example = WORDS[:, 0], torch.zeros(5, 4)
    module = torch.export.export(Mealy(), example).module()
    assert parts(convert(module, example=example)) == parts(convert(Mealy(), start=0))


@pytest.mark.parametrize("batch", [1, 3])
def test_a_saved_step_of_fixed_shapes(batch, tmp_path):
    example = WORDS[:batch, 0], torch.zeros(batch, 4)
    torch.export.save(torch.export.export(Mealy(), example), path := tmp_path / "step.pt2")
    assert parts(convert(path, example=example)) == parts(convert(Mealy(), start=0))


@pytest.mark.parametrize("batch", [1, 3])
def test_a_step_that_takes_a_word_of_one_letter(batch):
    class Squeezing(Mealy):
        def forward(self, word, hidden):
            return super().forward(word.squeeze(1), hidden)

    model = convert(Squeezing(), example=(WORDS[:batch, :1], torch.zeros(batch, 4)))
    assert parts(model) == parts(convert(Mealy(), start=0))


class Masked(Written):
    def forward(self, x, mask):
        h = x.new_zeros(len(x), 4)
        for t in range(x.shape[1]):
            h = self.function(mask[:, t, None], self.cell(x[:, t], h), h)
        return self.fc(h)


@pytest.mark.parametrize(
    "keep",
    [
        lambda mask, new, old: torch.where(mask, new, old),
        lambda mask, new, old: mask * new + ~mask * old,
        lambda mask, new, old: new.masked_fill(~mask, 0) + old.masked_fill(mask, 0),
    ],
)
def test_a_mask_comes_from_the_example(keep):
    module, mask = Masked(keep, cell=nn.GRUCell(3, 4)), torch.ones(5, 6, dtype=torch.bool)
    with pytest.raises(InputError, match=r"needs the argument mask; give .* example="):
        convert(module)
    unmasked = looped(lambda m, x, h: m.cell(x, h), cell=module.cell)
    assert parts(convert(module, example=(WORDS, mask))) == parts(convert(unmasked))
    mask[0, -1] = False
    with pytest.raises(InputError, match="words without padding"):
        convert(module, example=(WORDS, mask))


@pytest.mark.parametrize("first", [0, 1])
def test_a_mask_that_marks_where_an_episode_begins(first):
    class Resetting(Written):
        def forward(self, x, done_mask):
            h = x.new_zeros(len(x), 4)
            for letter, done in zip(x.unbind(1), done_mask.unbind(1), strict=True):
                h = self.cell(letter, h * (1 - done[:, None]))
            return self.fc(h)

    module, done = Resetting(None, cell=nn.RNNCell(3, 4)), torch.tensor([[first, 0.0, 0]])
    model = convert(module, example={"x": WORDS[:1, :3], "done_mask": done})
    theirs = module(one_hot([1, 2, 0]), done)[0].tolist()
    assert logits(model, [1, 2, 0]) == pytest.approx(theirs, abs=1e-6)


class Continued(nn.Module):
    """Its caller passes the start state. PyTorch's layer would also run from None."""

    def __init__(self, **more):
        super().__init__()
        torch.manual_seed(0)
        self.rnn, self.fc = nn.LSTM(3, 2, batch_first=True), nn.Linear(2, 2)
        for name, value in more.items():
            setattr(self, name, value)

    def forward(self, x, hidden, lengths=None):
        x = x if lengths is None else rnn.pack_padded_sequence(x, lengths, batch_first=True)
        hidden = self.rnn(x, hidden)[1]
        return hidden, self.fc(hidden[0][0])


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("container", [list, torch.tensor])
def test_lengths_and_a_state_come_from_the_example(batch, container):
    state = torch.full((1, batch, 2), 0.5), torch.full((1, batch, 2), 0.25)
    model = convert(Continued(), example=(WORDS[:batch], state, container([6, 6, 5, 2, 2][:batch])))
    assert model.state == {"h1": 0.5, "h2": 0.5, "c1": 0.25, "c2": 0.25}
    assert parts(model) == parts(convert(Continued(), start="0.5 0.5 0.25 0.25"))


def test_an_example_whose_words_are_all_padded_is_named():
    state = torch.zeros(1, 1, 2), torch.zeros(1, 1, 2)
    with pytest.raises(InputError, match="must have no padding"):
        convert(Continued(), example=(WORDS[:1], state, [3]))


def test_a_start_that_the_caller_passes_is_not_guessed():
    with pytest.raises(InputError, match="needs the argument hidden"):
        convert(Continued())
    with pytest.raises(InputError, match="--start does not apply"):
        convert(plain(), start="1")


class Optional(Continued):
    def forward(self, x, hidden=None):
        return super().forward(x, hidden)


class WithOwnStart(Optional):
    def init_hidden(self):
        return torch.full((1, 32, 2), 0.5)


def test_a_default_is_not_taken_where_the_module_holds_another_start():
    assert {*convert(Optional()).state.values()} == {0}
    with pytest.raises(InputError, match='"origin" may be the start state'):
        convert(Optional(origin=nn.Parameter(torch.ones(1, 1, 2))))
    with pytest.raises(InputError, match="what init_hidden gives may be the start state"):
        convert(WithOwnStart())


class Mealy(nn.Module):
    """The output reads the letter and the state before it."""

    def __init__(self, size=4):
        super().__init__()
        torch.manual_seed(0)
        self.state, self.out = nn.Linear(3 + size, size), nn.Linear(3 + size, 2)

    def forward(self, letter, hidden):
        both = torch.cat([letter, hidden], 1)
        return self.out(both), self.state(both).tanh()

    def on(self, word, start):
        result = None, start
        for letter in one_hot(word).unbind(1):
            result = self(letter, result[1])
        return pytest.approx(result[0][0].tolist(), abs=1e-6)


def test_a_module_that_takes_one_letter_and_a_state():
    module, start = Mealy(), torch.tensor([[0.5, -1, 0, 2]])
    assert logits(convert(module), [2, 0, 1]) == module.on([2, 0, 1], 0 * start)
    for options in ({"start": start}, {"example": (WORDS[:1, 0], start)}):
        model = convert(module, **options)
        assert logits(model, [2, 0]) == module.on([2, 0], start) and not model.empty_word
    module.h0 = nn.Parameter(start)
    with pytest.raises(InputError, match='"h0" may be the start state'):
        convert(module)


def test_a_module_that_pools_whole_words_is_not_read_as_a_step():
    class Pooling(Written):
        def forward(self, x, h=None):
            every, h = self.rnn(x.view(len(x), -1, 3), h)
            return self.fc(every.mean(1)), h

    with pytest.raises(InputError, match="pooling"):
        convert(Pooling(None))


def test_logits_in_the_shape_of_the_state_need_stepwise():
    module, start = Mealy(size=2), torch.tensor([[0.5, -1]])
    with pytest.raises(InputError, match=r"several of its results fit as the state.*Stepwise"):
        convert(module, start=0)
    assert logits(convert(Stepwise(module, start)), [2, 0, 1]) == module.on([2, 0, 1], start)


def test_a_step_with_two_states_and_indices():
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.cell, self.fc = nn.Embedding(3, 2), nn.LSTMCell(2, 3), nn.Linear(3, 2)

        def forward(self, token, h, c):
            h, c = self.cell(self.embed(token), (h, c))
            return self.fc(h), h, c

    module = Pair()
    result = (None, torch.zeros(1, 3), torch.zeros(1, 3))
    for token in indices([1, 2, 0]).T:
        result = module(token, *result[1:])
    assert logits(convert(module, start=0), [1, 2, 0]) == pytest.approx(
        result[0][0].tolist(), abs=1e-6
    )


class Scan(Written):
    """A minGRU whose forward pass is a scan in log space, over the last `window` letters."""

    def __init__(self, window=10**9):
        super().__init__(None, embed=nn.Embedding(3, 4), gate=nn.Linear(4, 4), window=window)

    def forward(self, word):
        x = self.embed(word[:, -self.window :])
        kept = nn.functional.logsigmoid(self.gate(x) + 9).cumsum(1)
        return self.fc((kept + (x - kept).logcumsumexp(1)).exp())

    def step(self, letter, state):
        x = self.embed(letter)
        state["h"] = (self.gate(x) + 9).sigmoid() * state["h"] + x.exp()
        return self.fc(state["h"]), state


def stepwise(net, forward=None):
    return Stepwise(net.step, {"h": torch.zeros(1, 4)}, forward)


def test_stepwise_serves_as_a_module_and_says_which_form_the_claim_is_about():
    net = Scan()
    with pytest.raises(InputError, match=r"give its step with rncproof\.torch\.Stepwise"):
        convert(net)
    assert not convert(stepwise(net)).empty_word and net.training
    model = assert_agrees(stepwise(net, net), indices)
    assert "about the given step and start. Its parallel form" in model.assumptions[1]
    assert parts(convert(stepwise(net, lambda word: net(word.T).transpose(0, 1)))) == parts(model)
    assert rncproof.run(stepwise(net), [2, 0]) == str(int(net(indices([2, 0]))[0, -1].argmax()))


@pytest.mark.parametrize(
    ("forward", "word"),
    [(lambda net: lambda word: net(word) + 0.01, "."), (lambda _: Scan(window=100), r"\^200")],
)
def test_a_parallel_form_that_differs_from_the_step_is_refused(forward, word, monkeypatch):
    monkeypatch.setattr("rncproof.interop.comparison._COPIES", 200)
    net, other = Scan(), forward(Scan())
    if isinstance(other, Scan):
        other.load_state_dict(net.state_dict())
    with pytest.raises(InputError, match=f"{word}.* but its parallel form gives"):
        convert(stepwise(net, other))


def test_stepwise_has_the_weights_of_its_network():
    net, other = Scan(), Scan()
    other.gate.bias.data += 1
    for wrapper in (stepwise(net), Stepwise(lambda x, state: net.step(x, state), None)):
        assert wrapper.state_dict().keys() == net.state_dict().keys()
    stepwise(net).load_state_dict(other.state_dict())
    assert torch.equal(net.gate.bias, other.gate.bias)
    with pytest.raises(InputError, match="computed from the weights that are now replaced"):
        Stepwise(net.step, {"h": net.gate.bias.tanh()[None]}).load_state_dict(other.state_dict())


@pytest.mark.parametrize(
    ("count", "first", "cause"),
    [
        (lambda n: n + 1, 0, "counts the letters"),
        (lambda n: n + 1, torch.tensor(0), "counts the letters"),
        (lambda n: torch.cat([n, n[:, :1]], 1), torch.zeros(1, 1), "a state that grows"),
        (lambda n: n + 1 if n.sum() < 10**6 else 0 * n, torch.zeros(1), "comparing|out of its"),
    ],
)
def test_a_step_cannot_hide_the_length_in_its_state(count, first, cause):
    net = Scan()

    def step(letter, state):
        return net.step(letter, state)[0], state | {"n": count(state["n"])}

    with pytest.raises(InputError, match=cause):
        convert(Stepwise(step, {"h": torch.zeros(1, 4), "n": first}))
