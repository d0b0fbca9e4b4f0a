"""Comparing an import with the source's own forward pass."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from random import Random

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.grounding import Vocabulary
from rncproof.interop.network import Array, ImportedNetwork, Runtime
from rncproof.interop.simulation import Estimate, Simulation
from rncproof.words import Power, compress, format_word

_LENGTHS = (1, 2, 3, 5, 8, 13, 40, 300)
# A window or a reset shows on a word with one letter at an end, and this many copies of another.
_COPIES = 2_100
# Random words, and long ones, are made of at most this many different letters.
_LETTERS, _LETTERS_AT_AN_END = 1_000, 16
# So many numbers may be fed or kept as states in one batch.
_BATCH_SIZE = 4_000_000
# Outputs that differ by this many times the source's rounding error need no second look.
_CLOSE_IF_SHORT, _CLOSE_IF_LONG = 16, 1_000


def compare_with_runtime(network: ImportedNetwork, runtime: Runtime, words: Vocabulary) -> None:
    """On seeded words of everything that the source may be fed, and on long ones."""
    comparison, random = _Comparison(network, runtime, words), Random(0)
    fed = words.sample(random, _LETTERS)
    for size in _LENGTHS if runtime.length is None else (runtime.length,) * 4:
        for _ in range(2 if size < 20 else 1):
            comparison.on_short(random.choices(fed, k=size))
    if runtime.length is None:
        pairs = _pairs(fed[:_LETTERS_AT_AN_END])
        size = max(1, _BATCH_SIZE // (_COPIES * (len(network.inputs) + len(network.state))))
        for start in range(0, len(pairs), size):
            comparison.on_long(pairs[start : start + size])


def _pairs(letters: Sequence[str]) -> list[tuple[str, str]]:
    """Each letter with each other one if they are few, and otherwise with one other."""
    if 1 < len(letters) <= 4:
        return [*permutations(letters, 2)]
    return [*zip(letters, (*letters[1:], letters[0]), strict=True)]


class _Comparison:
    def __init__(self, network: ImportedNetwork, runtime: Runtime, words: Vocabulary) -> None:
        self._network, self._runtime, self._words = network, runtime, words
        self._simulation = Simulation(network, network.roundoff)
        indexed = () if network.embedding is None else words.boxes
        self._indices = {name: i for i, name in enumerate(indexed)}

    def on_short(self, word: Sequence[str]) -> None:
        with blaming_the_file(f"{self._runtime.name} fails on a word of length {len(word)}"):
            found = self._runtime.forward(self._fed(word))
        vectors = self._vectors(word)
        values = self._simulation.values([(vector[None], 1) for vector in vectors])[0]
        if not self._is_close(values, found, _CLOSE_IF_SHORT):
            self._require(word, self._simulation.run(vectors), found)

    def on_long(self, pairs: Sequence[tuple[str, str]]) -> None:
        """On a·bⁿ and bⁿ·a, for each pair (a, b)."""
        ends, fillers = zip(*pairs, strict=True)
        firsts, middles, lasts = (*ends, *fillers), fillers * 2, (*fillers, *ends)
        runs = [
            (self._vectors(firsts), 1),
            (self._vectors(middles), _COPIES - 1),
            (self._vectors(lasts), 1),
        ]
        values = self._simulation.values(runs)
        batch = np.stack([self._fed(part) for part in (firsts, middles, lasts)], axis=1)
        batch = np.repeat(batch, [count for _, count in runs], axis=1)
        for i in self._in_doubt(values, batch):
            try:
                found = self._runtime.forward(batch[i])
            except Exception:
                # A source may have a longest word.
                return
            if not self._is_close(values[i], found):
                ours = self._simulation.shaken([(vectors[i], count) for vectors, count in runs])
                self._require([firsts[i], *[middles[i]] * (_COPIES - 1), lasts[i]], ours, found)

    def _in_doubt(self, values: Array, batch: Array) -> Iterator[int]:
        try:
            found = self._runtime.forward_batch(batch)
        except Exception:
            return iter(range(len(batch)))
        return (i for i in range(len(batch)) if not self._is_close(values[i], found[i]))

    def _is_close(self, values: Array, found: Array, times: int = _CLOSE_IF_LONG) -> bool:
        errors = times * self._network.roundoff * (1 + np.abs(values))
        return self._agrees(Estimate(values, errors), found)

    def _agrees(self, ours: Estimate, found: Array) -> bool:
        if self._network.final == "argmax":
            return ours.may_choose(int(found[0]))
        return self._simulation.finish(ours, self._network.final).admits(found)

    def _require(self, word: Sequence[str], ours: Estimate, found: Array) -> None:
        if not self._agrees(ours, found):
            final = None if self._network.final == "argmax" else self._network.final
            values = self._simulation.finish(ours, final).values
            raise InputError(difference([*map(Power, word)], values, self._runtime.name, found))

    def _vectors(self, letters: Sequence[str]) -> Array:
        return input_vectors([*map(Power, letters)], self._words)

    def _fed(self, letters: Sequence[str]) -> Array:
        if self._network.embedding is None:
            return self._vectors(letters)
        return np.array([self._indices[name] for name in letters])


def input_vectors(word: Sequence[Power], words: Vocabulary) -> Array:
    middles = {
        name: [float(low + high) / 2 for low, high in words.boxes[name]]
        for name in {step.letter for step in word}
    }
    return np.array([step.input or middles[step.letter] for step in word], dtype=np.float64)


def difference(word: Sequence[Power], ours: Array, other: str, found: Array) -> str:
    text = quoted(format_word(compress(word)))
    return f"on {text} the import gives {_shown(ours)}, but {other} gives {_shown(found)}"


def _shown(values: Iterable[float]) -> str:
    return "[" + ", ".join(f"{x:.6g}" for x in values) + "]"
