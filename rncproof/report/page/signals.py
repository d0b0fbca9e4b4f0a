"""The sections of the page for a certificate with a circuit."""

from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element

from rncproof.automata.circuit import Circuit
from rncproof.certificate.evidence import WireInvariant
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.report.layout import Table, count
from rncproof.report.markup import clipped, code, element, folded, grid, note, section
from rncproof.report.signals import (
    NEURON_HEADER,
    NEURONS_EXPLAINED,
    WIRES_EXPLAINED,
    TiedNetwork,
    wrong_rules,
)
from rncproof.words import Word, format_word, length

_MOST_ROWS, _MOST_TABLES, _OPEN_TABLES = 200, 200, 4
_LONGEST_TEXT = 4000


def wrong_rules_section(circuit: Circuit, word: Word, theorem: Theorem) -> Element:
    return section(
        "The counterexample",
        element("p", f"{count(length(word), 'step')}, each with the signals that are on:"),
        element("p", code(format_word(word) or "(empty)", _LONGEST_TEXT), class_="word"),
        _grid(wrong_rules(circuit, theorem)),
    )


def tie_sections(certificate: Certificate, invariant: WireInvariant) -> Iterator[Element]:
    network = TiedNetwork(certificate, invariant)
    signals, neurons = " ".join(network.circuit.signals), network.neurons
    yield section(
        "The rules",
        element("p", "The inputs are these signals, in order: ", code(signals, _LONGEST_TEXT)),
        _grid(network.rules()),
        folded("The circuit", note(WIRES_EXPLAINED), _grid(network.definitions())),
    )
    rows = (list(map(clipped, network.neuron_row(x))) for x in neurons)
    tables = (
        folded(
            f"{clipped(x)}: its next digit", _grid(network.neuron_table(x)), shown=i < _OPEN_TABLES
        )
        for i, x in enumerate(islice(neurons, _MOST_TABLES))
    )
    rest = f"Showing the tables of the first {_MOST_TABLES} neurons; the text report has all."
    yield section(
        "The neurons",
        element("p", NEURONS_EXPLAINED),
        grid(NEURON_HEADER, rows, len(neurons), limit=_MOST_ROWS),
        *tables,
        note(rest) if len(neurons) > _MOST_TABLES else None,
    )


def _grid(table: Table) -> Element:
    rows = ([clipped(cell, 120) for cell in row] for row in table.rows)
    return grid(list(map(clipped, table.header)), rows, len(table.rows), limit=_MOST_ROWS)
