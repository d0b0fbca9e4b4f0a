"""Comparing an import with the user's own words and logits."""

import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import load_json, parse_number, quoted
from rncproof.files import read_text
from rncproof.interop.comparison import difference, input_vectors
from rncproof.interop.grounding import Vocabulary
from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork
from rncproof.interop.options import ImportOptions
from rncproof.interop.simulation import Simulation
from rncproof.words import Power, length, parse_word, steps

# Logits that were printed with four decimals still pass.
_PRINTING = 1e-4
_MAX_PROBE_LENGTH = 100_000


def compare_with_probe(network: ImportedNetwork, words: Vocabulary, options: ImportOptions) -> None:
    """All rows must be the outputs, or all must be one function of them such as their softmax."""
    name, probe = "--probe", options["probe"]
    if isinstance(probe, str | os.PathLike):
        name = os.fspath(probe)
        probe = load_json(read_text(probe), name)
    try:
        rows = [(_word(word, words), _logits(word, logits)) for word, logits in _rows(probe)]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    simulation = Simulation(network, max(network.roundoff, FLOAT32_ROUNDOFF))
    first, last = ([*map(Power, tokens)] for tokens in (words.prefix, words.suffix))
    ours = [simulation.run(input_vectors([*first, *word, *last], words)) for word, _ in rows]
    wrong = min(
        (
            [
                i
                for i, (_, logits) in enumerate(rows)
                if not simulation.finish(ours[i], final).admits(logits, _PRINTING)
            ]
            for final in _finals(network, options)
        ),
        key=len,
    )
    if wrong:
        word, logits = rows[wrong[0]]
        raise InputError(
            f"{difference(word, ours[wrong[0]].values, name, logits)}; {len(wrong)} of {len(rows)} "
            "words differ: check the letters' order, the activations and the start state"
        )


def _finals(network: ImportedNetwork, options: ImportOptions) -> list[str | None]:
    """The last operations that the user's code may have, and still give the import's labels."""
    if options.get("thresholds") is not None:
        return [None]
    if options.get("bits") or len(network.outputs) == 1:
        return [None, "sigmoid"]
    return [None, "sigmoid", "softmax", "log_softmax"]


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
            raise InputError(words.why_unknown(step.letter))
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
