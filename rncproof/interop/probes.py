"""Comparing an import with the user's own words and logits, and with its rivals on them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import accumulate
from operator import and_
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rncproof.errors import InputError, errors_in
from rncproof.exact import load_json, parse_number, quoted
from rncproof.files import read_text
from rncproof.interop.comparison import Estimate, Simulation, difference
from rncproof.interop.decompositions import linear, relu
from rncproof.interop.grounding import Vocabulary, vocabulary
from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork
from rncproof.interop.options import ImportOptions, as_name
from rncproof.interop.recurrent import Recurrent, Rnn, chain
from rncproof.network.model import Vector
from rncproof.words import Power, compress, format_word, length, parse_word, steps

Reading = TypeVar("Reading")

# Logits that were printed with four decimals still pass.
_PRINTING = 1e-4
_MAX_LENGTH = 100_000
# A longer word takes too long to be run in every rival reading.
_LONGEST_TELLING = 300
# Two readings that fit a probe are compared with each other on seeded words of these lengths.
_LENGTHS = (1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 8, 12, 20)
_POOLINGS: dict[str, Callable[..., Array]] = {
    "mean pooling": np.mean,
    "max pooling": np.max,
    "sum pooling": np.sum,
    "an output at the first letter": partial(np.take, indices=0),
}


class Forward(NamedTuple):
    """A forward pass, from the input vectors of a word to its outputs."""

    words: Vocabulary
    simulation: Simulation
    run: Callable[[Array], Estimate]

    def on(self, word: Sequence[Power]) -> Estimate:
        first, last = ([*map(Power, tokens)] for tokens in (self.words.prefix, self.words.suffix))
        return self.run(self.words.vectors([*first, *word, *last]))


def _forward_of(network: ImportedNetwork, options: ImportOptions) -> Forward:
    simulation = Simulation(network, max(network.roundoff, FLOAT32_ROUNDOFF))
    return Forward(vocabulary(network, options), simulation, simulation.run)


def _telling_word(ours: Forward, rival: Forward) -> list[Power] | None:
    """One on which they differ."""
    random = Random(0)
    letters = [x for x in ours.words.sample(random, 100) if x in ours.words.letters]
    for word in ([*map(Power, random.choices(letters, k=size))] for size in _LENGTHS):
        is_taken = all(step.letter in rival.words.letters for step in word)
        if not is_taken or not ours.on(word).admits(rival.on(word).values, 2 * _PRINTING):
            return word
    return None


class Probe:
    """All its rows must be the outputs, or all one function of them such as their softmax."""

    def __init__(self, options: ImportOptions) -> None:
        self._options, self._name, probe = options, "--probe", options["probe"]
        if isinstance(probe, str | os.PathLike):
            self._name = os.fspath(probe)
            probe = load_json(read_text(probe), self._name)
        with errors_in(self._name):
            rows = [(_word(word), _logits(word, logits)) for word, logits in _rows(probe)]
        self._rows = sorted(rows, key=lambda row: len(row[0]))

    def require(self, network: ImportedNetwork) -> None:
        forward = self._forward(network)
        fitting = [self._fitting_finals(forward, *row) for row in self._rows]
        misfits = ([i for i, x in enumerate(fitting) if final not in x] for final in self._finals())
        if wrong := min(misfits, key=len):
            word, logits = self._rows[wrong[0]]
            raise InputError(
                f"{difference(word, forward.on(word).values, self._name, logits)}; {len(wrong)} of "
                f"{len(fitting)} words differ: check the letters' order, the activations, any "
                "pooling and the start state"
            )

    def choose(
        self,
        networks: Mapping[Reading, ImportedNetwork],
        variants: Callable[[Reading], Iterable[tuple[str, Forward]]] = lambda _: (),
    ) -> Reading:
        """The first that fits. Others that fit, and its `variants`, must be the same function."""
        forwards = self._forwards(networks)
        fitting = [reading for reading, forward in forwards.items() if self._fits(forward)]
        if not fitting:
            # This says what is wrong with the first that takes the words.
            self.require(networks[next(iter(forwards or networks))])
        chosen, *others = fitting
        rivals = [(str(reading), forwards[reading]) for reading in others]
        rivals += [(name, rival) for name, rival in variants(chosen) if self._fits(rival)]
        for other, rival in rivals:
            if word := _telling_word(forwards[chosen], rival):
                raise InputError(
                    f"{self._name} fits {chosen}, but also {other}. Add the logits of a word on "
                    f"which they differ, such as {quoted(format_word(compress(word)))}"
                )
        return chosen

    def lookalikes(
        self,
        network: ImportedNetwork,
        networks: Mapping[Reading, ImportedNetwork],
        variants: Iterable[tuple[str, Forward]],
    ) -> set[str]:
        """Those that no probe could tell from the network.

        With other weights they may differ, as a ReLU does from nothing once its input is negative.
        """
        ours, rivals = self._forward(network), [*self._forwards(networks).items(), *variants]
        return {str(name) for name, rival in rivals if not _telling_word(ours, rival)}

    def _forwards(self, networks: Mapping[Reading, ImportedNetwork]) -> dict[Reading, Forward]:
        """Of those that take the probe's words."""
        forwards = {}
        for reading, network in networks.items():
            with suppress(InputError):
                forwards[reading] = self._forward(network)
        return forwards

    def _forward(self, network: ImportedNetwork) -> Forward:
        forward = _forward_of(network, self._options)
        for step in {step for word, _ in self._rows for step in word}:
            if step.letter not in forward.words.letters:
                raise InputError(f"{self._name}: {forward.words.why_unknown(step.letter)}")
            width = len(forward.words.boxes[step.letter])
            if step.noise is not None or (step.input is not None and len(step.input) != width):
                raise InputError(f"{self._name}: a letter takes no noise, and {width} inputs")
        return forward

    def _fits(self, forward: Forward) -> bool:
        rows = (row for row in self._rows if len(row[0]) <= _LONGEST_TELLING)
        return all(accumulate((self._fitting_finals(forward, *row) for row in rows), and_))

    def _fitting_finals(self, forward: Forward, word: Sequence[Power], row: Array) -> set[object]:
        ours, finals = forward.on(word), {*self._finals()}
        # The softmax of a single output is 1, whatever the network.
        if len(ours.values) == 1:
            finals -= {"softmax", "log_softmax"}
        return {x for x in finals if forward.simulation.finish(ours, x).admits(row, _PRINTING)}

    def _finals(self) -> list[str | None]:
        """The last operations that the user's code may have, and still give the import's labels."""
        if self._options.get("thresholds") is not None:
            return [None]
        if self._options.get("bits"):
            return [None, "sigmoid"]
        return [None, "sigmoid", "softmax", "log_softmax"]


def without_weights(
    layers: Sequence[Any], start: Vector | None, embedding: Array | None, options: ImportOptions
) -> Iterator[tuple[str, Forward]]:
    """The usual changes to a chain of layers that leave no tensor to show them."""
    ours = _forward_of(chain(layers, start, embedding), options)
    yield "that chain on the reversed word", ours._replace(run=lambda x: ours.run(x[::-1]))
    for letter in () if options.get("signals") else ours.words.letters:
        vector = ours.words.vectors([Power(letter)])
        if "pad" in letter.lower() or (embedding is not None and not vector.any()):
            skipping = ours._replace(run=partial(_without, ours.run, vector))
            yield f"that chain with {quoted(letter)} masked", skipping
    for i in range(embedding is None, len(layers)):
        changed = chain([*layers[:i], relu, *layers[i:]], start, embedding)
        yield f"that chain with a ReLU before {layers[i].name}", _forward_of(changed, options)
    end = 1 + max(i for i, layer in enumerate(layers) if isinstance(layer, Recurrent))
    size = layers[end - 1].size
    # A recurrence that keeps only its last input lets the head be run alone.
    keeping: dict[str, Any] = {"weight": np.eye(size), "recurrent": np.zeros((size, size))}
    holder = Rnn(name="", activation=linear, **keeping)
    body = Simulation(chain(layers[:end], start, embedding), FLOAT32_ROUNDOFF)
    head = Simulation(chain([holder, *layers[end:]], None, None), FLOAT32_ROUNDOFF)
    for name, pool in _POOLINGS.items():
        for pooled in (partial(_pooled, body, head, pool), partial(_pooled, ours, None, pool)):
            yield f"that chain with {name}", ours._replace(run=pooled)


def _without(run: Callable[[Array], Estimate], masked: Array, vectors: Array) -> Estimate:
    return run(vectors[(vectors != masked).any(axis=1)])


def _pooled(
    body: Simulation | Forward, head: Simulation | None, pool: Callable[..., Array], vectors: Array
) -> Estimate:
    """`head` is applied to the pool of what `body` gives after each letter."""
    ends = range(min(len(vectors), 1), len(vectors) + 1)
    each = np.array([body.run(vectors[:end]) for end in ends])
    values, errors = pool(each, axis=0)
    return Estimate(values, errors) if head is None else head.run(values[None])


def _rows(probe: object) -> list[tuple[object, object]]:
    if isinstance(probe, Mapping) and probe:
        return list(probe.items())
    if isinstance(probe, list) and probe:
        rows = [row for row in probe if isinstance(row, Mapping) and {"word", "logits"} <= {*row}]
        if len(rows) == len(probe):
            return [(row["word"], row["logits"]) for row in rows]
    raise InputError(
        'expected one or more words with their logits, as {"a b": [0.5, -1.25]} '
        'or [{"word": "a b", "logits": [0.5, -1.25]}]'
    )


def _word(written: object) -> list[Power]:
    if isinstance(written, list | tuple):
        return [Power(as_name(letter)) for letter in written]
    if not isinstance(written, str):
        raise InputError("a word must be text or a list of letters")
    if length(parsed := parse_word(written)) > _MAX_LENGTH:
        raise InputError(f"{quoted(written)} is longer than {_MAX_LENGTH:,} letters")
    return list(steps(parsed))


def _logits(word: object, written: object) -> Array:
    if hasattr(written, "flatten"):
        written = written.flatten().tolist()
    items: Sequence[Any] = written if isinstance(written, list | tuple) else [written]
    if len(items) == 1 and isinstance(items[0], list):
        items = items[0]  # A batch of one word.
    text = " ".join(map(as_name, word)) if isinstance(word, list | tuple) else str(word)
    with errors_in(place := f"the logits of {quoted(text)}"):
        items = [parse_number(x) if isinstance(x, str) else x for x in items]
    if not all(type(x) in (int, float, Fraction) and abs(x) < 1e300 for x in items):
        raise InputError(f"{place} must be a list of numbers")
    return np.array(items, dtype=np.float64)
