"""The analysis of a specification, in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rncproof.automata.monoid import Bounds
from rncproof.automata.moore import Allowed, Moore, labels_of
from rncproof.automata.periodicity import Cycle, conflict
from rncproof.report.layout import count, paragraph, table
from rncproof.words import Power, compress, format_letters, format_word

_MOST_LETTERS_SHOWN = 16
_LONGEST_CYCLE_SHOWN = 12
_MOST_CELLS_SHOWN = 128


def analysis_text(
    machine: Moore,
    identities: Sequence[str],
    cycle: Cycle | None,
    bounds: Bounds | None,
    path: Path | None,
) -> str:
    size = f"{count(machine.size, 'state')} over {count(len(machine.letters), 'letter')}"
    verdict = "STAR-FREE" if cycle is None else "NOT STAR-FREE"
    lines = [
        f"Letters: {_some(machine.letters)}",
        f"Identity letters: {_some(identities) or 'none'}",
    ]
    if cycle is not None:
        lines += _cycle(machine, cycle, bool(identities))
    elif bounds is not None:
        lines += _bounds(bounds)
    elif not all(isinstance(allowed, str) for allowed in machine.output):
        lines.append("No bounds on neurons: they need a label for every word, and just one.")
    else:
        lines.append("No bounds on neurons: they need an identity letter, which --identity adds.")
    if path is not None:
        lines.append(f"Automaton: {path}")
    elif (
        len(machine.letters) <= _MOST_LETTERS_SHOWN
        and machine.size * len(machine.letters) <= _MOST_CELLS_SHOWN
    ):
        lines += _transitions(machine)
    return paragraph(f"{verdict}  the minimal automaton has {size}.", lines)


def _some(letters: Sequence[str]) -> str:
    hidden = len(letters) - _MOST_LETTERS_SHOWN
    more = f" and {hidden:,} more" if hidden > 0 else ""
    return format_letters(letters[:_MOST_LETTERS_SHOWN]) + more


def _short(word: Sequence[str]) -> str:
    return format_word(compress([Power(letter) for letter in word]))


def _cycle(machine: Moore, cycle: Cycle, has_identity: bool) -> Iterator[str]:
    outputs = cycle.outputs(machine)
    word = _short(cycle.word)
    power = f"{word}^k" if len(cycle.word) == 1 else f"({word})^k"
    family = " ".join(filter(None, (_short(cycle.access), power, _short(cycle.suffix))))
    shown = ", ".join(map(_label, outputs[:_LONGEST_CYCLE_SHOWN]))
    more = ", …" if cycle.period > _LONGEST_CYCLE_SHOWN else ""
    yield f"Periodic word: {word} (it cycles {count(cycle.period, 'state')})"
    yield f"For k = 0, 1, … the outputs on {family} are {shown}{more} and repeat."
    if conflict(outputs):
        yield "So no RNC₊ with an output margin implements this, whatever its size."
        if has_identity:
            yield "Nor does any cascade with a margin, even with sigmoids or negative weights."
    else:
        yield "That counts ? (any) as a label, so an RNC₊ may still meet the specification."


def _bounds(bounds: Bounds) -> Iterator[str]:
    if not bounds.noise:
        yield "The output is constant, so no neuron is needed."
        return
    slow = f"{_short(bounds.word)} settles only after {count(bounds.repetitions, 'repetition')}"
    search = "" if bounds.exhaustive else " (only short words were tried)"
    margin = "with an output margin"
    yield "An RNC₊ needs at least:"
    for neurons, reason in (
        (bounds.corollary_1, f"{margin}, since n neurons give at most 3^n states (Corollary 1)"),
        (bounds.repetition, f"{margin}, since the word {slow}{search}"),
        (bounds.noise, "to tolerate noise, since n neurons then give at most 2^n states"),
    ):
        yield f"  {count(neurons, 'neuron')} {reason}"


def _transitions(machine: Moore) -> list[str]:
    rows = [
        [f"{q}{' (start)' * (q == machine.initial)}", _label(machine.output[q]), *map(str, row)]
        for q, row in enumerate(machine.next)
    ]
    return table(["state", "output", *(format_letters([x]) for x in machine.letters)], rows)


def _label(allowed: Allowed) -> str:
    labels = ('"?"' if label == "?" else format_letters([label]) for label in labels_of(allowed))
    return " or ".join(labels) or "?"
