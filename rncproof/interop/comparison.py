"""Comparing an import with the source's own forward pass, to within the source's rounding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from random import Random
from typing import NamedTuple

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.grounding import Vocabulary
from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork, Runtime
from rncproof.network.curves import CURVES, CurveKind
from rncproof.network.domains.floats import POINTS, Points
from rncproof.network.model import Layer
from rncproof.network.program import Affine, interpret
from rncproof.words import Power, compress, format_word

# The sizes of batches, and the lengths of their random words.
_BATCHES = ((1, 1), (1, 3), (2, 1), (2, 2), (3, 5), (2, 13), (2, 40), (2, 300))
# A window or a reset shows on a word with one letter at an end, and this many copies of another.
_COPIES = 2_100
# No word takes many more multiplications than this, unless it has so few letters. A parallel form
# is not traced, and so gets more.
_MULTIPLICATIONS, _MULTIPLICATIONS_IF_PARALLEL, _FEW_LETTERS = 2 * 10**8, 4 * 10**10, 13
# Random words, and long ones, are made of at most this many different letters.
_LETTERS, _LETTERS_AT_AN_END = 1_000, 16
# So many numbers may be fed or kept as states in one batch.
_BATCH_SIZE = 16_000_000
# Outputs that differ by this many times the source's rounding error need no second look.
_CLOSE_IF_SHORT, _CLOSE_IF_LONG = 16, 1_000
# A parallel scan adds up logarithms, and so loses this many times that error with each letter.
_SCAN_DRIFT = 100
# Perturbed runs that part by more than this share of a value may end anywhere.
_SCATTERED = 0.05
# The source's error may be this many times that of the perturbed runs.
_SAFETY = 8


class Estimate(NamedTuple):
    """An error that is not finite allows anything, as after an overflow."""

    values: Array
    errors: Array

    def admits(self, found: Array, slack: Array | float = 0.0) -> bool:
        if found.shape != self.values.shape:
            return False
        with np.errstate(invalid="ignore"):
            close = np.abs(found - self.values) <= self.errors + slack
        return bool(np.all(close | ~np.isfinite(self.errors)))

    def may_choose(self, index: int) -> bool:
        """Whether this may be the largest value."""
        with np.errstate(invalid="ignore"):
            return not np.any(self.values - self.errors > (self.values + self.errors)[index])


class Simulation:
    """A network's outputs in float64, before any final softmax."""

    def __init__(self, network: ImportedNetwork, roundoff: float) -> None:
        self._roundoff = roundoff
        self._start = np.array([float(x) for x in network.state.values()])
        self._step, self._readout = network.programs()

    def values(self, words: Array) -> Array:
        """`words` has the axes (word, time, input)."""
        states, is_settled = np.tile(self._start, (len(words), 1)), False
        is_repeated = [False, *(np.diff(words, axis=1) == 0).all(axis=(0, 2))]
        with np.errstate(all="ignore"):
            for time in range(words.shape[1]):
                if not (is_settled and is_repeated[time]):
                    before, states = states, interpret(self._step, POINTS, states, words[:, time])
                    is_settled = np.abs(states - before).max() * words.shape[1] < self._roundoff
            return interpret(self._readout, POINTS, states, states[:, :0])

    def run(self, vectors: Array) -> Estimate:
        """On one word. The errors are estimated by runs that are perturbed as rounding may."""
        domain = _Perturbed(self._roundoff)
        states, is_scattered = np.tile(self._start, (_Perturbed.RUNS, 1)), False
        with np.errstate(all="ignore"):
            for vector in vectors:
                states = interpret(self._step, domain, states, np.tile(vector, (len(states), 1)))
                if not np.all(np.abs(states - states[0]) <= _SCATTERED * (1 + np.abs(states[0]))):
                    is_scattered = True
            outputs = interpret(self._readout, domain, states, states[:, :0])
            errors = _SAFETY * np.abs(outputs - outputs[0]).max(axis=0)
        return Estimate(outputs[0], errors + (np.inf if is_scattered else 0))

    def finish(self, logits: Estimate, final: str | None) -> Estimate:
        if final is None:
            return logits
        if final == "sigmoid":
            values = CURVES["sigmoid"].value(logits.values)
            return Estimate(values, logits.errors + 16 * self._roundoff)
        with np.errstate(invalid="ignore"):
            logs = logits.values - np.logaddexp.reduce(logits.values)
        errors = 2 * logits.errors.max() + 16 * self._roundoff * (len(logs) + np.abs(logs))
        return Estimate(np.exp(logs) if final == "softmax" else logs, errors)


class _Perturbed(Points):
    """A batch of runs. The first is exact, and each other pushes every unit one fixed way."""

    RUNS = 7

    def __init__(self, roundoff: float) -> None:
        self._roundoff = roundoff
        self._largest = np.finfo(np.float32 if roundoff <= FLOAT32_ROUNDOFF else np.float16).max

    def affine(self, operation: Affine, x: Array, offset: Array | None = None) -> Array:
        sizes = operation.weights.magnitudes.times(np.abs(x))
        sizes += sum(np.abs(bias.floats) for bias in operation.biases)
        # Rounding errors of a sum add up like a random walk, or far less.
        sizes = np.where(sizes < self._largest, sizes, np.nan)
        scale = 1 + np.sqrt(operation.weights.terms) / 4
        return self._pushed(super().affine(operation, x, offset), sizes * scale)

    def curve(self, kind: CurveKind, x: Array) -> Array:
        if np.any(x[0] < kind.domain[0]):
            raise InputError("divides by a value that is negative, or takes its root")
        values = super().curve(kind, x)
        # The runtimes approximate their curves, by a few units in the last place.
        return self._pushed(values, 4 * (1 + np.abs(values)) * (kind.shape != "exact"))

    def product(self, a: Array, b: Array) -> Array:
        return self._pushed(a * b, np.abs(a * b))

    def mix(self, z: Array, a: Array, b: Array) -> Array:
        return self._pushed(super().mix(z, a, b), (1 + np.abs(z)) * (np.abs(a) + np.abs(b)))

    def _pushed(self, values: Array, sizes: Array) -> Array:
        values[1:] += _directions(values.shape[-1]) * sizes[1:] * self._roundoff
        return values


@cache
def _directions(size: int) -> Array:
    signs = np.vstack([np.ones(size), np.random.default_rng(0).choice([-1.0, 1.0], (2, size))])
    return np.vstack([signs, -signs])


def compared(network: ImportedNetwork, words: Vocabulary) -> ImportedNetwork:
    """Raises if the source gives other outputs. The result knows if it can run the empty word."""
    runtime = network.runtime
    if runtime is None:
        return network
    with runtime.restoring():
        comparison = _Comparison(network, words)
        # Where there is a parallel form, the long words are spent on that.
        comparison.with_runtime(runtime, 0 if network.parallel_forms else _MULTIPLICATIONS, drift=0)
        comparison.with_any(network.parallel_forms)
        return replace(network, empty_word=comparison.agrees_on_the_empty_word(runtime))


class _Comparison:
    def __init__(self, network: ImportedNetwork, words: Vocabulary) -> None:
        self._network, self._simulation = network, Simulation(network, network.roundoff)
        self._letters = [*map(Power, words.sample(Random(0), _LETTERS))]
        self._vectors, self._fed = words.vectors(self._letters), words.fed(self._letters, network)
        self._weights = sum(x.weights.values.size for x in network.step if isinstance(x, Layer))

    def with_runtime(self, runtime: Runtime, multiplications: int, drift: float) -> None:
        """On seeded words of everything that the source may be fed, and on long ones."""
        random = np.random.default_rng(0)
        longest = max(_FEW_LETTERS, multiplications // (1 + self._weights))
        for batch, length in _BATCHES:
            if runtime.length or length <= longest:
                words = random.integers(len(self._fed), size=(batch, runtime.length or length))
                self._require(runtime, words, _CLOSE_IF_SHORT, drift)
        for words in self._long_words(min(_COPIES, longest)) if runtime.length is None else ():
            self._require(runtime, words, _CLOSE_IF_LONG, drift)

    def with_any(self, parallel_forms: Sequence[Runtime]) -> None:
        """They are one function, fed in different ways."""
        errors = []
        for runtime in parallel_forms:
            try:
                self.with_runtime(runtime, _MULTIPLICATIONS_IF_PARALLEL, _SCAN_DRIFT)
            except InputError as error:
                errors.append(error)
            else:
                return
        if errors:
            raise errors[0]

    def agrees_on_the_empty_word(self, runtime: Runtime) -> bool:
        if runtime.length is not None:
            return False
        empty = np.zeros((1, 0), int)
        try:
            self._require(runtime, empty, _CLOSE_IF_SHORT, 0)
        except Exception:
            return False
        # Outputs that are kept as states start at 0, and a tie agrees with any choice.
        is_tied = not self._simulation.values(self._vectors[empty]).any()
        return not (is_tied and self._network.final == "argmax")

    def _long_words(self, copies: int) -> list[Array]:
        """Batches of a·bⁿ and bⁿ·a: for all pairs if letters are few, and else for some."""
        count = min(len(self._fed), _LETTERS_AT_AN_END)
        pairs = [*permutations(range(count), 2)]
        if not 1 < count <= 4:
            pairs = [(a, (a + 1) % count) for a in range(count)]
        words = np.array([[a, *[b] * copies] for a, b in pairs])
        words = np.vstack([words, words[:, ::-1]])
        numbers = words.size * (len(self._network.inputs) + len(self._network.state))
        return np.array_split(words, min(len(words), 1 + numbers // _BATCH_SIZE))

    def _require(self, runtime: Runtime, words: Array, close: int, drift: float) -> None:
        with blaming_the_file(f"{runtime.name} fails on a word of length {words.shape[1]}"):
            try:
                found = runtime.forward(self._fed[words])
            except Exception:
                if words.shape[1] <= _FEW_LETTERS or runtime.length:
                    raise
                return  # The words are past the source's own limit.
        roundoff, simulation = self._network.roundoff, self._simulation
        every = simulation.values(self._vectors[words])
        for word, values, theirs in zip(words, every, found, strict=True):
            allowed = roundoff * (close + drift * len(word)) * (1 + np.abs(values))
            if not self._agrees(Estimate(values, allowed), theirs):
                ours = simulation.run(self._vectors[word])
                ours = ours._replace(errors=ours.errors + allowed)
                if not self._agrees(ours, theirs):
                    final = None if self._network.final == "argmax" else self._network.final
                    letters = [self._letters[i] for i in word]
                    shown = simulation.finish(ours, final).values
                    raise InputError(difference(letters, shown, runtime.name, theirs))

    def _agrees(self, ours: Estimate, found: Array) -> bool:
        if self._network.final == "argmax":
            return ours.may_choose(int(found[0]))
        return self._simulation.finish(ours, self._network.final).admits(found)


def difference(word: Sequence[Power], ours: Array, other: str, found: Array) -> str:
    text = quoted(format_word(compress(word)))
    return f"on {text} the import gives {_shown(ours)}, but {other} gives {_shown(found)}"


def _shown(values: Iterable[float]) -> str:
    return "[" + ", ".join(f"{x:.6g}" for x in values) + "]"
