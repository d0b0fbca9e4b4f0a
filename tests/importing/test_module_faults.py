"""Modules that are not what a short trace of their layers would suggest."""

# ruff: noqa: E402

import random
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from itertools import chain, repeat
from operator import contains
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from rncproof.interop.torch import reader
from rncproof.torch import Cascade, Stepwise
from tests.importing.modules import Written, assert_agrees, indices, one_hot, plain
from tests.importing.reference import ROOT, logits, parts

pytestmark = pytest.mark.filterwarnings("ignore")


class Latch(nn.Module):
    """Its second logit is the larger once the index 1 has been seen."""

    def __init__(self, before=None, after=None, each=None):
        super().__init__()
        self.before, self.after, self.each = before, after, each
        self.embed = nn.Embedding.from_pretrained(torch.tensor([[-0.01], [8], [-0.02]]))
        self.rnn, self.fc = nn.RNN(1, 1, batch_first=True, bias=False), nn.Linear(1, 2)
        values = ([[1.0]], [[4.0]], [[-1.0], [1.0]], [0.5, -0.5])
        for parameter, value in zip([*self.parameters()][1:], values, strict=True):
            parameter.data = torch.tensor(value)

    def forward(self, x):
        inputs = self.embed(self.before(x) if self.before else x)
        if self.each is None:
            h = self.rnn(inputs)[0][:, -1]
        else:
            h = torch.zeros(len(x), 1)
            for t, letter in enumerate(inputs.unbind(1)):
                h = self.each(t, torch.tanh(4 * h + letter))
        return self.after(self.fc(h), x) if self.after else self.fc(h)


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        latch = Latch()
        self.embed, self.rnn, self.fc, self.limit = latch.embed, latch.rnn, latch.fc, 3000

    def forward(self, x):
        if x.size(1) > self.limit:
            x = x[:, 1:]
        return self.fc(self.rnn(self.embed(x))[0][:, -1])


def cut_below_a_bound(x):
    assert len([*x.T]) <= 2000
    return x[:, 1:] if len([*x.T]) > 1500 else x


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: Latch(lambda x: x[:, -32:] if x.size(1) > 32 else x), "length with 32"),
        (lambda: Latch(lambda x: x[:, 1:] if x.shape[1] - 1 >= 10**6 else x), "with 1,000,001"),
        (lambda: Latch(lambda x: x.narrow(1, 0, min(x.shape[1], 5000))), "length with 5,000"),
        (lambda: Latch(lambda x: x.flip(1) if x.shape[1] == 6 else x), "length with 6"),
        (lambda: Latch(lambda x: x[:, torch.arange(len(x[0])) < 10**6]), "with 1,000,001"),
        (lambda: Latch(lambda x: x[:, 1:] if x.shape[1] / 10**6 > 1 else x), "with 1,000,000"),
        (lambda: Latch(lambda x: x[:, :50]), "cutting the word at 50 letters"),
        (lambda: Latch(lambda x: x[..., -50_000:]), "cutting the word at 50,000"),
        (lambda: Latch(lambda x: x.split(2048, 1)[-1]), "cutting the word at 2,048"),
        (lambda: Latch(lambda x: x[:, 1:] if len([*x.T]) > 2500 else x), "word of 2,501 letters"),
        (lambda: Latch(lambda x: x[:, 1:] if len([*x.T]) == 20 else x), "word of 20 letters"),
        (lambda: Latch(lambda x, k=32: x[:, 1:] if len(x[0]) > k * 1024 else x), "with 32,768"),
        (lambda: Latch(lambda x: torch.stack([*deque(x.T, 20)], 1)), "other operators"),
        (lambda: Latch(each=lambda t, h: h * 0 if t % 16 == 15 else h), "other operators"),
        (
            lambda: Latch(each=lambda t, h: h * torch.tensor(20 - t).float().clamp(0, 1)),
            "21 letters",
        ),
        (lambda: Latch(each=lambda t, h, k=30: h * 0 if t > k * 11 else h), "word of 332 letters"),
        (lambda: Latch(cut_below_a_bound), "word of 1,501 letters"),
        (lambda: torch.jit.script(Scripted()), "word of 3,001 letters"),
    ],
)
def test_dependence_on_the_length_is_refused(module, cause):
    with pytest.raises(InputError, match=f"the word's length.*{cause}"):
        convert(module())


@pytest.mark.parametrize(
    ("held", "is_due"),
    [
        ({400: "reset"}, contains),
        ({"reset": 400}, lambda times, t: t in times.values()),
        (range(400, 900, 400), contains),
        (deque([400]), contains),
        (np.array([400]), contains),
        (torch.tensor([350, 400]), lambda times, t: t == times[1]),
        ([False] * 400, lambda flags, t: t == len(flags)),
        (deque(maxlen=400), lambda queue, t: queue.append(0) or len(queue) <= t),
        (slice(400, None), lambda late, t: [*range(t + 1)][late]),
        (Enum("Limit", {"LONG": 400}).LONG, lambda limit, t: t == limit.value),
        (str(400), lambda text, t: t == int(text)),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_limit_is_found_in_whatever_holds_it(held, is_due):
    with pytest.raises(InputError, match="the word's length, by running other operators"):
        convert(Latch(each=lambda t, h: h * 0 if is_due(held, t) else h))


@dataclass(slots=True)
class Settings:
    window: int = 500_000
    training_steps: int = 300_000


WINDOW = {"letters": 400_000}


def is_too_long(length, pieces=600):
    limit = pieces * 1_000
    return length > limit


@pytest.mark.parametrize(
    ("too_long", "number"),
    [
        (lambda n: n > 200_000, "200,000"),
        (lambda n: n > 2e5, "200,000"),
        (lambda n: n > WINDOW["letters"], "400,000"),
        (lambda n, settings=Settings(): n > settings.window, "500,000"),  # noqa: B008
        (is_too_long, "600,000"),
        (lambda n, pieces=800: n > pieces * 1_000, "800,000"),
        (lambda n, bits=20: n > 1 << bits, "1,048,576"),
        (lambda n, sizes={"side": 900}: n > sizes["side"] ** 2, "810,000"),
        (lambda n, limit=torch.tensor(700_000): n > int(limit), "700,000"),  # noqa: B008
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_number_that_could_be_a_limit_beyond_the_tests_is_refused(too_long, number):
    with pytest.raises(InputError, match=f"has the number {number} .* limit on the length"):
        convert(Latch(lambda x: x[:, 1:] if too_long(len([*x.T])) else x))


@pytest.mark.usefixtures("short_comparisons")
def test_a_loop_is_tested_less_far_and_a_setting_that_it_does_not_name_is_no_limit():
    module = Latch(each=lambda t, h: h * (t < settings.window))
    settings = Settings(window=32_768)
    with pytest.raises(InputError, match="has the number 32,768"):
        convert(module)
    settings.window = 2**63 - 1
    assert_agrees(module, indices)


def test_long_words_expose_a_window_that_nothing_else_has_shown(monkeypatch):
    monkeypatch.setattr(reader, "require_any_length", lambda *_: None)
    with pytest.raises(InputError, match=r'on "1 [02]\^2100" the import gives'):
        convert(Latch(lambda x: x[:, -2000:]))


def test_a_source_that_overflows_on_long_words_is_no_different_source():
    module = plain(rnn=nn.RNN(3, 4, nonlinearity="relu", batch_first=True))
    module.rnn.weight_hh_l0.data.fill_(1)
    module.rnn.bias_hh_l0.data.fill_(1)
    assert not module(one_hot([0] * 300)).isfinite().any()
    assert logits(convert(module), [0, 1]) == pytest.approx(module(one_hot([0, 1]))[0].tolist())


def test_a_chaotic_source_is_no_different_source():
    module = plain(rnn=nn.RNN(3, 24, batch_first=True), fc=nn.Linear(24, 2))
    module.rnn.weight_hh_l0.data.normal_(0, 1, generator=torch.Generator().manual_seed(0))
    word = one_hot([1] + [0] * 2100)
    rounded, finer = module(word), module.double()(word.double())
    assert not torch.allclose(rounded.double(), finer, atol=0.01)
    assert "repeat at any length" in convert(module.float()).assumptions[1]


def padded(x):
    return functional.pad(x, (0, 0, 1, 0))[:, :-1]


def joined(x, steps=1):
    return torch.cat([torch.zeros(len(x), steps, 3), x], 1)[:, : x.shape[1]]


def assigned(x):
    shifted = torch.zeros_like(x)
    shifted[:, 1:] = x[:, :-1]
    return shifted


def in_a_row(shift):
    def delayed(x):
        for _ in range(4):
            x = shift(shift(shift(shift(x))))
        return x

    return delayed


def queued(x):
    queue = [torch.zeros(len(x), 3)] * 1200 + [*x.unbind(1)]
    return torch.stack([letter + queue.pop(0) for letter in x.unbind(1)], 1)


def fading(x):
    return x * (3000.0 - torch.arange(x.shape[1])).clamp(0, 1)[:, None]


@pytest.mark.parametrize(
    ("late", "cause"),
    [
        (lambda x: joined(x, 3000), "delays the word by 3,000 letters"),
        (queued, "word of 1,201 letters"),
        (fading, "word of 3,001 letters"),
        (lambda x: x * (torch.arange(len(x[0])).short() >= 0)[:, None], "in int16"),
        (lambda x: x * (10 - torch.arange(len(x[0]))[:, None] * 0.004).clamp(0, 1), "of 2,560"),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_what_shows_only_late_in_a_word_is_refused(late, cause):
    with pytest.raises(InputError, match=cause):
        convert(Written(lambda m, x: m.fc(m.last(x + late(x)))))


@pytest.mark.parametrize("shift", [padded, joined, assigned])
@pytest.mark.usefixtures("short_comparisons")
def test_shifts_in_a_row_are_not_taken_for_their_padding(shift):
    module, word = Written(lambda m, x: m.fc(m.last(x + in_a_row(shift)(x)))), [0, 1, 2] * 7
    expected = module(one_hot(word))[0].tolist()
    assert logits(convert(module), word) == pytest.approx(expected, abs=1e-5)


@pytest.mark.usefixtures("short_comparisons")
def test_a_shift_that_only_a_longer_trace_brings_into_sight_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "require_any_length", lambda *_: None)

    def late(x):
        shifted = torch.zeros_like(x)
        shifted[:, 4:] = padded(x)[:, :-4]
        return shifted

    with pytest.raises(InputError, match="delays the word by"):
        convert(Written(lambda m, x: m.fc(m.last(x + late(x)))))


def with_earlier(y):
    return (y + padded(y))[:, -1]


def with_earlier_in_a_loop(y):
    steps = y.unbind(1)
    earlier = torch.zeros(len(y), 4), *steps
    return torch.stack([a + b for a, b in zip(steps, earlier, strict=False)])[-1]


@pytest.fixture(params=["pt2", "onnx"])
def of_fixed_length(request, tmp_path):
    def export(module):
        path, example = tmp_path / f"net.{request.param}", (torch.zeros(2, 8, 3),)
        if request.param == "pt2":
            torch.export.save(torch.export.export(module, example), path)
        else:
            pytest.importorskip("onnxruntime")
            torch.onnx.export(module, example, path, dynamo=False)
        return path

    return export


@pytest.mark.parametrize("read", [with_earlier, with_earlier_in_a_loop])
def test_late_padding_in_an_export_of_fixed_length_must_be_the_start(read, of_fixed_length):
    def starting(start):
        return Written(lambda m, x: m.fc(read(m.rnn(x, torch.full((1, len(x), 4), start))[0])))

    expected = starting(0.0)(one_hot([1]))[0].tolist()
    assert logits(convert(of_fixed_length(starting(0.0))), [1]) == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="whose padding is no start state"):
        convert(of_fixed_length(starting(1.0)))


def test_an_export_of_fixed_length_must_show_its_padding(of_fixed_length):
    def forward(m, x):
        every = m.rnn(x, torch.ones(1, len(x), 4))[0]
        return m.fc(every[:, -1] + padded(every)[:, -1])

    with pytest.raises(InputError, match="or is not shown"):
        convert(of_fixed_length(Written(forward)))


def test_shifts_beyond_the_fixed_length_of_an_export_are_refused(of_fixed_length):
    module = Written(lambda m, x: m.fc(m.last(x + in_a_row(joined)(x))))
    with pytest.raises(InputError, match="export it with a longer example"):
        convert(of_fixed_length(module))


@pytest.mark.parametrize(
    "rows",
    [
        lambda table, n: table[:n],
        lambda table, n: torch.stack([table[t] for t in range(n)]),
        lambda table, n: functional.embedding(torch.arange(n), table),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_parameter_may_have_a_row_for_each_position(rows):
    module = Written(lambda m, x: m.fc(m.last(x * rows(m.gain, x.size(1)))))
    module.gain = nn.Parameter((torch.arange(2400) < 1200).float()[:, None])
    with pytest.raises(InputError, match="other operators on a word of 1,280 letters"):
        convert(module)


def test_a_saved_program_s_parameter_may_have_a_row_for_each_position(tmp_path):
    # With a recurrent layer, PyTorch would fix the length.
    module = Written(lambda m, x: (x + padded(x)) * m.gain[: x.size(1)])
    module.gain = nn.Parameter((torch.arange(6000) < 3000).float()[:, None])
    free = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}
    program = torch.export.export(module, (torch.zeros(2, 9, 3),), dynamic_shapes=(free,))
    torch.export.save(program, tmp_path / "net.pt2")
    with pytest.raises(InputError, match="other operators on a word of 5,120 letters"):
        convert(tmp_path / "net.pt2")


def test_a_number_in_a_saved_program_may_be_a_limit(tmp_path):
    module = Written(lambda m, x: fading(x + padded(x)))
    free = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}
    program = torch.export.export(module, (torch.zeros(2, 9, 3),), dynamic_shapes=(free,))
    torch.export.save(program, tmp_path / "net.pt2")
    with pytest.raises(InputError, match="word of 3,001 letters"):
        convert(tmp_path / "net.pt2")


@pytest.mark.usefixtures("short_comparisons")
def test_a_queue_in_a_step_s_state_is_traced_until_it_is_full():
    cell = nn.RNNCell(3, 2)

    def step(letter, state):
        h, oldest, *queue = state
        h = cell(letter + oldest, h)
        return h, (h, *queue, letter)

    module = Stepwise(step, (torch.zeros(1, 2), *torch.zeros(14, 1, 3)))
    word = [0, 1, 2] * 6
    expected = module(one_hot(word))[0, -1].tolist()
    assert logits(convert(module), word) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("zero", [int, lambda: nn.Buffer(torch.tensor(0))])
def test_a_step_that_counts_its_calls_is_refused(zero):
    cell = nn.RNNCell(3, 2)
    cell.calls = zero()

    def step(letter, h):
        cell.calls += 1
        h = cell(letter, h * 0 if cell.calls % 100_000 == 0 else h)
        return h, h

    with pytest.raises(InputError, match='a count of its own, in "calls"'):
        convert(Stepwise(step, torch.zeros(1, 2)))


CALLS = 0


def in_a_global():
    def is_late(_):
        global CALLS
        CALLS += 1
        return CALLS > 10**9

    return is_late


def in_a_closure(calls=0):
    def is_late(_):
        nonlocal calls
        return (calls := calls + 1) > 10**9

    return is_late


def from_each_start():
    clock = SimpleNamespace()

    def is_late(h):
        clock.time = 0 if h is None else clock.time + 1
        return clock.time > 10**9

    return is_late


def in_a_fade(gain):
    def is_late(_):
        gain[0] -= 1e-3
        return gain[0] < 0

    return is_late


def in_a_tuple():
    seen = ()

    def is_late(_):
        nonlocal seen
        seen += (None,)
        return len(seen) > 10**9

    return is_late


@pytest.mark.parametrize(
    ("clock", "name"),
    [
        (in_a_global, "CALLS"),
        (in_a_closure, "calls"),
        (from_each_start, "time"),
        (in_a_tuple, "seen"),
        (lambda: in_a_fade([1e3]), "gain"),
        (lambda: in_a_fade({0: 1e3}), "gain"),
        (lambda: in_a_fade(torch.full((2,), 1e3)), "gain"),
        (lambda: in_a_fade(torch.full((2,), 1e3).numpy()), "gain"),
        (lambda: lambda _, seen=[]: seen.append(None) or len(seen) > 10**9, "seen"),
        (lambda: lambda _, ticks=chain(repeat(0, 10**9), [1]): next(ticks), "ticks"),  # noqa: B008
    ],
)
def test_a_step_that_keeps_a_count_outside_its_module_is_refused(clock, name):
    cell, is_late = nn.RNNCell(3, 2), clock()

    def step(letter, h):
        h = cell(letter, None if is_late(h) else h)
        return h, h

    with pytest.raises(InputError, match=f'a count of its own, in "{name}"'):
        convert(Stepwise(step, None))


@pytest.mark.usefixtures("short_comparisons")
def test_a_step_may_keep_its_last_values_and_a_fade_in_its_state():
    cell = nn.RNNCell(3, 1)

    def step(letter, state):
        cell.last = h = cell(letter, state[0] * state[1])
        return h, (h, state[1] * 0.5)

    assert_agrees(Stepwise(step, (torch.zeros(1, 1), torch.ones(1, 1))), thresholds="0")


@pytest.mark.parametrize("generator", [random.Random, np.random.default_rng, np.random.RandomState])
@pytest.mark.usefixtures("short_comparisons")
def test_a_rare_draw_from_a_module_s_own_generator_is_refused(generator):
    def forward(m, x):
        explores = m.rate and m.generator.random() < m.rate
        return m.fc(m.last(x)) * (-1 if explores else 1)

    with pytest.raises(InputError, match="randomness in evaluation mode"):
        convert(Written(forward, generator=generator(0), rate=1e-9))
    assert_agrees(Written(forward, generator=generator(0), rate=0))


def fading_in_an_attribute(m, x):
    m.gain, h = 100.0, None
    for letter in x.unbind(1):
        m.gain -= 1e-4
        h = m.cell(letter * min(1, m.gain), h)
    return m.fc(h)


def fading_in_a_tensor(m, x):
    gain, h = torch.tensor(100.0), None
    for letter in x.unbind(1):
        gain = gain - 1e-4
        h = m.cell(letter * gain.clamp(max=1), h)
    return m.fc(h)


def fading_with_the_length(m, x):
    length = x.size(1)
    return m.fc(m.last(x * min(1, 10 - 0.002 * length)))


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: Latch(each=lambda t, h: h * min(1, 100 - 1e-4 * t)), "a float that changes"),
        (lambda: Latch(each=lambda t, h: h * min(1, 200 - t / 250)), "a float that changes"),
        (lambda: Written(fading_in_an_attribute, cell=nn.RNNCell(3, 4)), 'changes.* in "gain"'),
        (lambda: Written(fading_in_a_tensor, cell=nn.RNNCell(3, 4)), "a float that changes"),
        (lambda: Written(fading_with_the_length), "word of 5,120 letters"),
    ],
)
def test_a_slow_fade_in_floats_is_refused(module, cause):
    with pytest.raises(InputError, match=cause):
        convert(module())


@pytest.mark.usefixtures("short_comparisons")
def test_a_hook_may_record_outputs():
    module, seen = plain(), []
    module.fc.register_forward_hook(lambda layer, given, result: seen.append(result.mean()))
    assert parts(convert(module)) == parts(convert(plain()))


@pytest.mark.parametrize("is_step", [False, True])
@pytest.mark.usefixtures("short_comparisons")
def test_a_module_may_time_itself_and_keep_statistics_that_it_never_reads(is_step, tmp_path):
    def step(letter, h):
        start = time.perf_counter()
        h = cell(letter, h)
        taken = time.perf_counter() - start
        cell.seconds += taken
        cell.calls += 1
        cell.log.append(h)
        print(taken, file=file)
        return h, h

    def forward(_, x):
        h = None
        for letter in x.unbind(1):
            h, _ = step(letter, h)
        return h

    cell = nn.RNNCell(3, 2)
    cell.seconds, cell.calls, cell.log = 0.0, nn.Buffer(torch.zeros(1)), []
    with (tmp_path / "log").open("w") as file:
        module = Stepwise(step, torch.zeros(1, 2)) if is_step else Written(forward, cell=cell)
        assert len(convert(module).state) == 2


def test_a_call_that_looks_like_logging_does_not_hide_a_fade():
    def log(h, has_expired):
        if has_expired:
            h.zero_()

    def each(t, h):
        age = 1e-4 * t
        log(h, age > 1.3)
        return h

    with pytest.raises(InputError, match="a float that changes"):
        convert(Latch(each=each))


@pytest.mark.parametrize(
    "step",
    [
        lambda m, t, letters, h: (m.cell(letters[t], h), h)[t >= 2500],
        lambda m, t, letters, h: m.cell(letters[min(t, 2499)], h),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_the_same_operators_on_other_values_are_another_step(step):
    def forward(m, x):
        h, letters = None, x.unbind(1)
        for t in range(len(letters)):
            h = step(m, t, letters, h)
        return m.fc(h)

    with pytest.raises(InputError, match=r"other operators on a word of 2,50[12] letters"):
        convert(Written(forward, cell=nn.RNNCell(3, 4)))


def test_a_fade_that_only_a_stock_layer_reads_is_refused():
    cell, clip = nn.RNNCell(3, 2), nn.Hardtanh(0.0, 100.0)

    def step(letter, h):
        clip.max_val -= 1e-4
        h = cell(letter, h * clip(torch.ones(1)))
        return h, h

    with pytest.raises(InputError, match='a count of its own, in "max_val"'):
        convert(Stepwise(step, torch.zeros(1, 2)))


def test_a_clock_does_not_hide_a_fade():
    with pytest.raises(InputError, match="a float that changes"):
        convert(Latch(each=lambda t, h: time.time() and h * min(1, 100 - 1e-4 * t)))


def test_a_count_is_named_though_the_step_also_runs_on_a_word():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.calls, self.cell, self.fc = 0, nn.RNNCell(3, 4), nn.Linear(4, 2)

        def forward(self, letter, h=None):
            self.calls += 1
            h = self.cell(letter, None if self.calls < 0 else h)
            return self.fc(h), h

    with pytest.raises(InputError, match='a count of its own, in "calls"'):
        convert(Counting(), letters="a b c")


def in_pieces(m, x):
    h = None
    for piece in x.split(10, 1):
        h = m.rnn(piece, h)[1].detach()
    return m.fc(h[0])


def bounded(m, x):
    assert x.shape[1] <= 2000
    return m.fc(m.last(x)[:, :100])


@pytest.mark.parametrize("forward", [in_pieces, bounded])
def test_a_harmless_use_of_the_length_is_imported(forward):
    assert parts(convert(Written(forward))) == parts(convert(plain()))


PRIOR = torch.tensor([[0.0, 0], [0, 0], [0, 9]])


@pytest.mark.parametrize(
    "first_letters",
    [
        lambda x: torch.tensor([row[0] for row in x]),
        lambda x: torch.as_tensor([[row[0]] for row in x])[0],
        lambda x: torch.LongTensor([row[0] for row in x]),
        lambda x: x.new_tensor(data=[x[0, 0]]),
        lambda x: [x[0, 0]],
        lambda x: x[0, 0],
        lambda x: int(x[0, 0]),
        lambda x: x.tolist()[0][0],
        lambda x: x.untyped_storage()[0],
        lambda x: x[:, 0].clone().apply_(abs),
    ],
)
def test_a_letter_that_leaves_its_tensor_is_refused(first_letters):
    with pytest.raises(InputError, match="out of its tensor"):
        convert(Latch(after=lambda y, x: y + PRIOR[first_letters(x)]))


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (lambda y, x: y.sum(1, True, dtype=torch.int64), "in torch.int64"),
        (lambda y, x: y.sin(), "operator sin"),
        (lambda y, x: torch.where(y > 0, y, y - 1), "makes the value jump"),
        (lambda y, x: 1 / y, "divides by a value that is negative"),
        (lambda y, x: y.view(torch.int32).float(), "bits as another type"),
        (lambda y, x: y * (random.random() < 2), "randomness"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(after, cause):
    with pytest.raises(InputError, match=cause):
        convert(Latch(after=after))


def test_an_operator_of_another_library_is_not_taken_for_its_namesake():
    library = torch.library.Library("rncproof_test", "FRAGMENT")
    library.define("tanh(Tensor x) -> Tensor")
    library.impl("tanh", lambda x: x.tanh() + 1e-9, "CPU")
    with pytest.raises(InputError, match="rncproof_test::tanh"):
        convert(Latch(after=lambda y, x: torch.ops.rncproof_test.tanh(y)))


def negated(layer, inputs, output):
    return -output


def test_wrappers_are_called_as_their_user_calls_them():
    class Negated(nn.DataParallel):
        def forward(self, x):
            return -super().forward(x)

    assert_agrees(Negated(plain()))
    for wrapper in (nn.DataParallel(plain()), torch.compile(plain(), backend="eager")):
        wrapper.register_forward_hook(negated)
        assert logits(convert(wrapper), [1]) == pytest.approx((-plain()(one_hot([1])))[0].tolist())


@pytest.mark.usefixtures("short_comparisons")
def test_a_changed_cascade_is_traced():
    class Doubled(Cascade):
        def _states(self, inputs, state):
            return super()._states(2 * inputs, state)

    assert_agrees(plain(rnn=Doubled(3, 4, batch_first=True)))
    module = plain(rnn=Cascade(3, 4, batch_first=True))
    with nn.modules.module.register_module_forward_hook(
        lambda layer, _, result: (-result[0], result[1]) if layer is module.rnn else None
    ):
        assert_agrees(module)


def with_autocast(y, x):
    with torch.autocast("cpu"):
        return functional.linear(y, torch.eye(2)).float()


@pytest.mark.parametrize(
    ("after", "kind"),
    [
        (lambda y, x: (y + 512).bfloat16().float() - 512, "bfloat16"),
        (lambda y, x: y.half().float(), "float16"),
        (lambda y, x: torch.empty_like(y, dtype=torch.half).copy_(y), "float16"),
        (with_autocast, "bfloat16"),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_narrow_precision_is_refused_without_exact(after, kind):
    model = convert(Latch(after=after), letters="reset set e")
    assert any(f"rounds to {kind}," in text for text in model.assumptions)
    with pytest.raises(InputError, match="more coarsely than float32"):
        rncproof.certify(model, ROOT / "examples/latch.dot")


@pytest.mark.usefixtures("short_comparisons")
def test_a_setting_that_rounds_more_coarsely_counts():
    assert convert(Latch()).rounding == convert(Latch().double()).rounding == "float32"
    with torch.autocast("cpu"):
        assert convert(Latch()).rounding == "coarser"
    for precision in ("high", "medium"):
        with matmul_precision(precision):
            assert convert(Latch()).rounding == "coarser"
    inside = matmul_precision("medium")(lambda y, x: y @ torch.eye(2))
    assert convert(Latch(after=inside)).rounding == "coarser"


@contextmanager
def matmul_precision(precision):
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_caller_s_settings_change_nothing():
    module = Latch(after=lambda y, x: y * torch.tensor(0.1))
    model = convert(module)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            assert convert(module) == model
            assert torch.get_default_dtype() == torch.float64 and torch.is_inference_mode_enabled()
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_module_runs_on_one_thread_and_the_caller_gets_its_own_back():
    seen, before = set(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        convert(Written(lambda m, x: seen.add(torch.get_num_threads()) or m.fc(m.last(x))))
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)


def test_a_module_that_keeps_its_state_is_refused_and_left_as_it_was():
    def forward(m, x):
        every, last = m.rnn(x, m.kept.clone())
        m.kept.copy_(last)
        return m.fc(every[:, -1])

    module = Written(forward, kept=nn.Buffer(torch.zeros(1, 1, 4)))
    with pytest.raises(InputError, match="known start state"):
        convert(module)
    assert not module.kept.any()


@pytest.mark.parametrize("start", [torch.clone, torch.tanh])
@pytest.mark.parametrize("back", [lambda m, h: h @ m.w, lambda m, h: 0.3 * h])
@pytest.mark.usefixtures("short_comparisons")
def test_a_start_that_the_first_step_multiplies_out(start, back):
    def forward(m, x):
        h = start(m.h0).expand(len(x), 4)
        for letter in x.unbind(1):
            h = torch.tanh(back(m, h) + m.drive(letter))
        return m.fc(h)

    w, h0 = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.randn(4))
    model = assert_agrees(Written(forward, w=w, h0=h0, drive=nn.Linear(3, 4)))
    assert [*model.state.values()] == start(h0).tolist()


@pytest.mark.parametrize(
    "encode",
    [
        lambda m, x: m.table.index_select(-1, x.flatten()).T.reshape(*x.shape, 3),
        lambda m, x: m.table[:, x].permute(1, 2, 0),
        lambda m, x: torch.zeros(*x.shape, 3).scatter_(2, x[..., None], 1),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_embeddings_in_other_spellings(encode):
    table = nn.Parameter(torch.randn(3, 3))
    assert_agrees(Written(lambda m, x: m.fc(m.last(encode(m, x))), table=table), indices)


class Adapted(nn.Linear):
    """As LoRA does, it merges a correction into its weights for evaluation."""

    merged = False

    def train(self, mode=True):
        if mode == self.merged:
            self.weight.data += -1 if mode else 1
            self.merged = not mode
        return super().train(mode)


@pytest.mark.usefixtures("short_comparisons")
def test_weights_that_a_module_changes_itself_are_put_back():
    module = plain(fc=Adapted(4, 2))
    before = module.fc.weight.clone()
    model = convert(module)
    assert torch.equal(module.fc.weight, before) and not module.fc.merged
    assert logits(model, [1]) == pytest.approx(module.eval()(one_hot([1]))[0].tolist(), abs=1e-5)

    table = nn.Parameter(torch.ones(3, 3))
    module = Written(lambda m, x: m.last(functional.embedding(x, m.table, max_norm=1)), table=table)
    with pytest.raises(InputError, match="embedding_renorm"):
        convert(module)
    assert table.eq(1).all()


@pytest.mark.parametrize(
    "probability",
    [
        lambda y: functional.hardsigmoid(y[:, 0]),
        lambda y: y[:, 0].sigmoid().clamp(1e-6, 1 - 1e-6),
        lambda y: 1 - y[:, 0].sigmoid(),
        lambda y: (y[:, 0].tanh() + 1) / 2,
        lambda y: y.sigmoid().sum(1) / 2,
        lambda y: y[:, 0].sigmoid() * y[:, 1].sigmoid(),
        lambda y: 100 * y[:, 0].sigmoid(),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_probability_is_not_cut_at_zero(probability):
    module = Written(lambda m, x: probability(m.fc(m.last(x))))
    with pytest.raises(InputError, match="never negative, so give --thresholds"):
        convert(module)
    assert_agrees(module, thresholds="0.5")
