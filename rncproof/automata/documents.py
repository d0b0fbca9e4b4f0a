"""Automata and machines as JSON documents."""

from typing import Any

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.errors import InputError, errors_in

FORMAT = "rncproof-automaton/1"
FORMAT_WITH_SETS = "rncproof-automaton/2"
MACHINE_FORMAT = "rncproof-machine/1"
_OUR_FILES = {
    "rncproof-model": "a network",
    "rncproof-certificate": "a certificate",
    "rncproof-automaton": "an automaton, which goes with --spec",
    "rncproof-environment": "an environment, which goes with --env",
}
_KEYS = ("format", "letters", "initial", "next", "output")


def automaton_document(machine: Moore | Machine) -> dict[str, Any]:
    """An automaton is written in version 1, unless it has a list of labels or a `?`."""
    document: dict[str, Any] = {
        "format": FORMAT,
        "letters": list(machine.letters),
        "initial": machine.initial,
        "next": [list(row) for row in machine.next],
        "output": [list(x) if isinstance(x, tuple) else x for x in machine.output],
    }
    if isinstance(machine, Machine):
        document["format"] = MACHINE_FORMAT
        document["then"] = [
            None if cases is None else [[label, list(states)] for label, states in cases]
            for cases in machine.then
        ]
        if machine.names is not None:
            document["names"] = list(machine.names)
    elif any(isinstance(x, tuple) or "?" in (x or "") for x in machine.output):
        document["format"] = FORMAT_WITH_SETS
    return document


def automaton_from_document(document: object, source: str) -> Moore:
    with errors_in(source):
        fields = checked_object(document, "an automaton", (FORMAT, FORMAT_WITH_SETS), _KEYS)
        automaton = Moore(*_table(fields))
        if fields["format"] == FORMAT and list in map(type, fields["output"]):
            raise InputError(f'output: a list of labels needs "format": "{FORMAT_WITH_SETS}"')
    return automaton


def machine_from_document(document: dict[str, Any], source: str) -> Moore | Machine:
    """Only for an automaton or a machine that the checker has accepted."""
    if document["format"] != MACHINE_FORMAT:
        return automaton_from_document(document, source)
    then = tuple(
        None if cases is None else tuple((label, tuple(states)) for label, states in cases)
        for cases in document["then"]
    )
    return Machine(*_table(document), then, tuple(document.get("names", ())) or None)


def checked_object(
    document: object,
    what: str,
    formats: tuple[str, ...],
    keys: tuple[str, ...],
    optional: tuple[str, ...] = (),
) -> dict[str, Any]:
    """The document, if it is in one of the formats and has all `keys` and no unknown one."""
    if not isinstance(document, dict):
        raise InputError(f'{what} is a JSON object with "format": "{formats[0]}"')
    if document.get("format") not in formats:
        kind = str(document.get("format")).partition("/")[0]
        if kind in _OUR_FILES and not formats[0].startswith(kind):
            raise InputError(f"format: this is not {what} but {_OUR_FILES[kind]}")
        found = f"not {document['format']!r}" if "format" in document else "but it is missing"
        raise InputError(f"format: {what} has {' or '.join(map(repr, formats))}, {found}")
    for key in document:
        if key not in keys + optional:
            raise InputError(f"unknown key {key!r}; the keys are {', '.join(keys + optional)}")
    for key in keys:
        if key not in document:
            raise InputError(f"the key {key!r} is missing")
    return document


def _table(document: dict[str, Any]) -> tuple[Any, Any, Any, Any]:
    rows = _tuple(document["next"], "next")
    return (
        _tuple(document["letters"], "letters"),
        document["initial"],
        tuple(_tuple(row, f"next[{q}]") for q, row in enumerate(rows)),
        _tuple(document["output"], "output"),
    )


def _tuple(value: object, place: str) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise InputError(f"{place}: expected a list")
    return tuple(value)
