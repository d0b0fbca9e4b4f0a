"""Comparing an import with the source's own forward pass, and with the user's words and logits."""

import os
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from random import Random
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import load_json, parse_number, quoted
from rncproof.files import read_text
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.grounding import Vocabulary
from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork, Runtime
from rncproof.interop.simulation import Estimate, Simulation
from rncproof.network.faults import did_you_mean
from rncproof.words import Power, compress, format_word, length, parse_word, steps

# Logits that were printed with four decimals still pass.
_PRINTING = 1e-4
_MAX_PROBE_LENGTH = 100_000
_LENGTHS = (1, 2, 3, 5, 12, 40, 300)


def compare_with_runtime(network: ImportedNetwork, runtime: Runtime, words: Vocabulary) -> None:
    """On seeded words of everything that the source may be fed."""
    simulation, random = Simulation(network, network.roundoff), Random(0)
    indices = {name: i for i, name in enumerate(words.boxes)}
    fed = (*words.letters, *words.prefix, *words.suffix)
    for size in _LENGTHS if runtime.length is None else (runtime.length,):
        for _ in range(4 if size < 20 else 1):
            word = [Power(name) for name in random.choices(fed, k=size)]
            vectors = _vectors(word, words)
            tokens = np.array([indices[step.letter] for step in word])
            with blaming_the_file(f"{runtime.name} fails on a word of length {size}"):
                found = runtime.forward(vectors if network.embedding is None else tokens)
            ours = simulation.run(vectors)
            if network.final == "argmax":
                chosen = int(found[0])
                agree = (ours.values + ours.errors)[chosen] >= (ours.values - ours.errors).max()
            else:
                ours = simulation.finish(ours, network.final)
                agree = ours.admits(found)
            if not agree:
                raise InputError(_difference(word, ours, runtime.name, found))


def compare_with_probe(network: ImportedNetwork, words: Vocabulary, probe: object) -> None:
    """All rows must be the outputs, or all must be one function of them such as their softmax."""
    name = "--probe"
    if isinstance(probe, str | os.PathLike):
        name = os.fspath(probe)
        probe = load_json(read_text(probe), name)
    try:
        rows = [(_word(word, words), _logits(word, logits)) for word, logits in _rows(probe)]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    simulation = Simulation(network, max(network.roundoff, FLOAT32_ROUNDOFF))
    first, last = ([*map(Power, tokens)] for tokens in (words.prefix, words.suffix))
    ours = [simulation.run(_vectors([*first, *word, *last], words)) for word, _ in rows]
    finals = [None, "sigmoid", *(["softmax", "log_softmax"] if len(network.outputs) > 1 else [])]
    wrong = min(
        (
            [
                i
                for i, (_, logits) in enumerate(rows)
                if not simulation.finish(ours[i], final).admits(logits, _PRINTING)
            ]
            for final in finals
        ),
        key=len,
    )
    if wrong:
        word, logits = rows[wrong[0]]
        raise InputError(
            f"{_difference(word, ours[wrong[0]], name, logits)}; {len(wrong)} of {len(rows)} "
            "words differ: check the letters' order, the activations and the start state"
        )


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


def _word(written: object, words: Vocabulary) -> list[Power]:
    if isinstance(written, list | tuple):
        word = [Power(str(letter)) for letter in written]
    elif isinstance(written, str):
        parsed = parse_word(written)
        if length(parsed) > _MAX_PROBE_LENGTH:
            raise InputError(f"{quoted(written)} is longer than {_MAX_PROBE_LENGTH:,} letters")
        word = list(steps(parsed))
    else:
        raise InputError("a word must be text or a list of letters")
    for step in word:
        if step.letter not in words.letters:
            hint = did_you_mean(step.letter, words.letters)
            if step.letter in (*words.prefix, *words.suffix):
                hint = "; the start and end tokens are added to each word"
            raise InputError(f"{quoted(step.letter)} is not one of the letters{hint}")
        width = len(words.boxes[step.letter])
        if step.noise is not None or (step.input is not None and len(step.input) != width):
            raise InputError(f"{quoted(str(written))}: expected no noise, and {width} inputs")
    return word


def _logits(word: object, written: object) -> Array:
    if hasattr(written, "flatten"):
        written = written.flatten().tolist()
    items: Sequence[Any] = written if isinstance(written, list | tuple) else [written]
    if len(items) == 1 and isinstance(items[0], list):
        items = items[0]  # A batch of one word.
    items = [parse_number(x) if isinstance(x, str) else x for x in items]
    if not all(type(x) in (int, float, Fraction) and abs(x) < 1e300 for x in items):
        raise InputError(f"the logits of {quoted(str(word))} must be a list of numbers")
    return np.array(items, dtype=np.float64)


def _vectors(word: Sequence[Power], words: Vocabulary) -> Array:
    middles = {
        name: [float(low + high) / 2 for low, high in words.boxes[name]]
        for name in {step.letter for step in word}
    }
    return np.array([step.input or middles[step.letter] for step in word], dtype=np.float64)


def _difference(word: Sequence[Power], ours: Estimate, other: str, found: Array) -> str:
    text = quoted(format_word(compress(word)))
    return f"on {text} the import gives {_shown(ours.values)}, but {other} gives {_shown(found)}"


def _shown(values: Iterable[float]) -> str:
    return "[" + ", ".join(f"{x:.6g}" for x in values) + "]"
