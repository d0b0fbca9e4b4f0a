"""PyTorch modules as people write them."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional

from rncproof import convert
from tests.importing.reference import logits, words

LETTERS = 3
HEAD_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}


class Drawn(nn.Module):
    """A classifier whose every choice is drawn from a seed."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        pick = random.Random(seed).choice
        self.encoding = pick(["vectors", "embedding", "one_hot"])
        self.batch_first = pick([True, False])
        self.reads = pick(["last", "state", "every"])
        self.final = pick([None, "softmax", "log_softmax"])
        self.head_activation = pick([None, *HEAD_ACTIVATIONS])
        width, hidden, depth, bias = LETTERS, pick([1, 4, 5]), pick([1, 2, 3]), pick([1, 1, 0])
        if self.encoding == "embedding":
            width = pick([2, LETTERS])
            self.embed = nn.Embedding(LETTERS, width)
        if pick([True, False]):
            self.core = nn.RNN(width, hidden, depth, bias=bool(bias), batch_first=self.batch_first)
        else:
            sizes = [width, *[hidden] * (depth - 1)]
            self.core = nn.ModuleList(nn.RNNCell(size, hidden, bool(bias)) for size in sizes)
        self.h0 = nn.Parameter(torch.randn(depth, 1, hidden)) if pick([True, False]) else None
        self.out = nn.Linear(hidden, pick([2, 3]))
        if self.head_activation:
            activation = HEAD_ACTIVATIONS[self.head_activation]()
            self.out = nn.Sequential(
                nn.Linear(hidden, 7), activation, nn.Dropout(0.5), nn.Linear(7, 2)
            )

    def forward(self, x):
        scores = self.scores(x)
        return getattr(functional, self.final)(scores, dim=-1) if self.final else scores

    def scores(self, x):
        if self.encoding == "embedding":
            x = self.embed(x)
        elif self.encoding == "one_hot":
            x = functional.one_hot(x, LETTERS).to(next(self.parameters()).dtype)
        time = int(self.batch_first)
        start = None if self.h0 is None else self.h0.expand(-1, x.shape[1 - time], -1).contiguous()
        if isinstance(self.core, nn.RNN):
            every, last = self.core(x, start)
        else:
            last, steps = [None] * len(self.core) if start is None else list(start), []
            for below in x.unbind(time):
                for i, cell in enumerate(self.core):
                    below = last[i] = cell(below, last[i])
                steps.append(below)
            every = torch.stack(steps, time)
        if self.reads == "every":
            return self.out(every)
        return self.out(last[-1] if self.reads == "state" else every.select(time, -1))

    def batch(self, word):
        x = torch.tensor([word])
        if self.encoding == "vectors":
            x = functional.one_hot(x, LETTERS).to(next(self.parameters()).dtype)
        return x if self.batch_first else x.transpose(0, 1)

    def logits(self, word):
        scores = self.eval().scores(self.batch(word))
        return scores.flatten()[-scores.shape[-1] :].tolist()


class Written(nn.Module):
    """`function(self, x)` as the forward pass, over the usual layers and any others."""

    def __init__(self, function, **layers):
        super().__init__()
        torch.manual_seed(0)
        self.function = function
        usual = {"rnn": nn.RNN(LETTERS, 4, batch_first=True), "fc": nn.Linear(4, 2)}
        for name, layer in (usual | layers).items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.function(self, x)

    def last(self, x):
        return self.rnn(x)[0][:, -1]


def plain(**layers):
    return Written(lambda m, x: m.fc(m.last(x)), **layers)


def one_hot(word, dtype=torch.float32):
    return torch.eye(LETTERS, dtype=dtype)[word][None]


def assert_agrees(module, encode=one_hot, letters=(0, 1, 2), **options):
    model = convert(module, **options)
    for word in words(letters):
        ours = logits(model, word)
        theirs = module.eval()(encode(word)).flatten()[-len(ours) :].tolist()
        assert ours == pytest.approx(theirs, abs=1e-5)
    return model


def indices(word):
    return torch.tensor([word])


def looped(step, start=0.0, **layers):
    def forward(m, x):
        h = x.new_full((len(x), 4), start)
        for letter in x.unbind(1):
            h = step(m, letter, h)
        return m.fc(h)

    return Written(forward, **layers)
