"""Giving a network its letters and labels."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from random import Random

from rncproof.automata.letters import comma_advice
from rncproof.errors import InputError
from rncproof.exact import load_json, quoted
from rncproof.files import read_text
from rncproof.interop.caveats import guessed_letters_note, narrow_precision_note
from rncproof.interop.labelling import labelled
from rncproof.interop.network import ImportedNetwork, exact, narrow_type
from rncproof.interop.options import ImportOptions, flag, given, names
from rncproof.network.faults import counted, did_you_mean
from rncproof.network.file import FORMAT, model_from_document
from rncproof.network.model import Interval, Model
from rncproof.network.signals import SignalAlphabet, letter_of

Box = tuple[Interval, ...]


@dataclass(frozen=True)
class Vocabulary:
    """Everything that the source can be fed, in index order, and the part played by each."""

    boxes: Mapping[str, Box]
    letters: Collection[str]
    prefix: tuple[str, ...]
    suffix: tuple[str, ...]

    def sample(self, random: Random, count: int) -> list[str]:
        """All that is ever fed, or `count` of it, in a random order."""
        if isinstance(self.boxes, SignalAlphabet):
            signals = self.boxes.signals
            sets = ([x for x in signals if random.random() < 0.5] for _ in range(4 * count))
            return [*dict.fromkeys(map(letter_of, sets))][:count]
        fed = [*dict.fromkeys((*self.letters, *self.prefix, *self.suffix))]
        return random.sample(fed, min(count, len(fed)))

    def why_unknown(self, name: str) -> str:
        if isinstance(self.boxes, SignalAlphabet):
            return self.boxes.why_unknown(name)
        hint = did_you_mean(name, self.letters)
        if name in (*self.prefix, *self.suffix):
            hint = "; the start and end tokens are added to each word"
        return f"{quoted(name)} is not one of the letters{hint}"


def vocabulary(network: ImportedNetwork, options: ImportOptions) -> Vocabulary:
    if options.get("signals") is not None:
        sets = _signal_sets(network, options)
        return Vocabulary(sets, sets, (), ())
    boxes = _boxes(network, options)
    prefix, suffix = (() if x is None else (str(x),) for x in map(options.get, ("bos", "eos")))
    skipped = names(options, "skip_letters")
    for option, listed in (("bos", prefix), ("eos", suffix), ("skip_letters", skipped)):
        for name in listed:
            if name not in boxes:
                hint = comma_advice([name, *boxes]) or did_you_mean(name, boxes)
                hint = hint or "; name them with --letters"
                raise InputError(f"{flag(option)}: {quoted(name)} is not one of the letters{hint}")
    for name in (*prefix, *suffix):
        if name in skipped:
            raise InputError(f"--skip-letters: {quoted(name)} is fed with every word")
        if any(low != high for low, high in boxes[name]):
            raise InputError(f"the start or end token {quoted(name)} must not have intervals")
    for index, (name, box) in enumerate(boxes.items()):
        mask = network.masked_range
        hit = mask is not None and all(low <= mask[1] and mask[0] <= high for low, high in box)
        if name not in skipped and (hit or index == network.masked_index):
            raise InputError(
                f"masks the letter {quoted(name)}, so that the recurrence never sees it; "
                "leave it out with --skip-letters"
            )
    letters = tuple(name for name in boxes if name not in (*prefix, *suffix, *skipped))
    return Vocabulary(boxes, letters, prefix, suffix)


def ground(network: ImportedNetwork, words: Vocabulary, options: ImportOptions) -> Model:
    readout, output, reading = labelled(network, options)
    prefix, suffix = (
        tuple(tuple(low for low, _ in words.boxes[name]) for name in tokens)
        for tokens in (words.prefix, words.suffix)
    )
    notes = [*network.assumptions, _feeding(network, words, options), reading]
    if (kind := narrow_type(network.roundoff)) is not None:
        notes.append(narrow_precision_note(kind))
    if not {"letters", "alphabet", "signals"}.intersection(given(options)):
        notes.append(guessed_letters_note(_listed(words.boxes)))
    if isinstance(words.boxes, SignalAlphabet):
        alphabet: Mapping[str, Box] = words.boxes
    else:
        alphabet = {name: words.boxes[name] for name in words.letters}
    return Model(
        inputs=network.inputs,
        alphabet=alphabet,
        state=network.state,
        step=network.step,
        readout=readout,
        output=output,
        prefix=prefix,
        suffix=suffix,
        assumptions=tuple(notes),
    )


def _signal_sets(network: ImportedNetwork, options: ImportOptions) -> SignalAlphabet:
    for option in given(options):
        if option in ("letters", "alphabet", "bos", "eos", "skip_letters"):
            raise InputError(
                f"--signals makes each set of them a letter, so {flag(option)} must be left out"
            )
    if network.embedding is not None:
        raise InputError("reads indices, so it takes --letters in place of --signals")
    signals = names(options, "signals")
    if len(signals) != len(network.inputs):
        has = counted(len(network.inputs), "input")
        named = counted(len(signals), "signal")
        raise InputError(f"--signals names {named}, but it has {has}{comma_advice(signals)}")
    mask = network.masked_range
    if mask is not None and any(mask[0] <= value <= mask[1] for value in (0, 1)):
        raise InputError(
            "masks the step at which all signals are off, or all on, so that the recurrence never "
            "sees it; list the other letters with --alphabet in place of --signals"
        )
    return SignalAlphabet(signals, "--signals")


def _boxes(network: ImportedNetwork, options: ImportOptions) -> dict[str, Box]:
    letters, alphabet = names(options, "letters"), options.get("alphabet")
    if alphabet is not None:
        if letters:
            raise InputError("--alphabet names the letters, so --letters must be left out")
        if network.embedding is not None:
            raise InputError("reads indices, so it takes --letters in place of --alphabet")
        return _read_alphabet(alphabet, network.inputs)
    width = len(network.inputs)
    if network.embedding is None:
        rows = [[float(i == j) for j in range(width)] for i in range(width)]
        has = f"{counted(width, 'input')}; if letters are not one-hot, give --alphabet or --signals"
    else:
        rows = network.embedding.tolist()
        has = f"an embedding of {counted(len(rows), 'row')}; name each, then use --skip-letters"
    if letters and len(letters) != len(rows):
        named = counted(len(letters), "letter")
        raise InputError(f"--letters names {named}, but it has {has}{comma_advice(letters)}")
    return {
        name: tuple((x, x) for x in map(exact, row))
        for name, row in zip(letters or map(str, range(len(rows))), rows, strict=True)
    }


def _read_alphabet(source: object, inputs: tuple[str, ...]) -> dict[str, Box]:
    name = "--alphabet"
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        source = load_json(read_text(source), name)
    if isinstance(source, Mapping):
        if isinstance(source.get("alphabet"), Mapping):
            source = source["alphabet"]
        else:
            source = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in source.items()}
    # The least model that has this alphabet: the model reader then checks it as it does any other.
    frame = {"state": {"x": 0}, "step": [{"name": "x'"}], "output": {"bits": ["x"]}}
    document = {"format": FORMAT, "inputs": inputs, "alphabet": source, **frame}
    return dict(model_from_document(document, name).alphabet)


def _listed(items: Collection[str]) -> str:
    shown = [*map(quoted, items)]
    return ", ".join(shown if len(shown) <= 12 else [*shown[:10], "…", shown[-1]])


def _feeding(network: ImportedNetwork, words: Vocabulary, options: ImportOptions) -> str:
    if isinstance(words.boxes, SignalAlphabet):
        return f"Signals are fed as 0 or 1, in the order {_listed(words.boxes.signals)}."
    listed = _listed(words.boxes)
    if options.get("alphabet") is not None:
        sentence = "Letters are fed as the vectors of the given alphabet"
    elif network.embedding is None:
        sentence = f"Letters are one-hot, in the order {listed}"
    else:
        sentence = f"Letters are fed as indices, in the order {listed}"
    for part, tokens in (
        ("fed first", words.prefix),
        ("fed last", words.suffix),
        ("never fed", names(options, "skip_letters")),
    ):
        if tokens:
            sentence += f"; {part}: {', '.join(map(quoted, tokens))}"
    return sentence + "."
