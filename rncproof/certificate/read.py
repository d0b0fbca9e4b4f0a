"""Reads a certificate that the checker has accepted, and so does not test its shape again."""

from collections.abc import Mapping
from typing import Any, get_args

from rncproof.automata.circuit import circuit_from_document
from rncproof.automata.documents import machine_from_document
from rncproof.certificate.cascade import Cascade
from rncproof.certificate.contents import Certificate, Conditions, Evidence
from rncproof.certificate.numerals import numeral
from rncproof.errors import InternalError
from rncproof.exact import load_json, parse_number
from rncproof.network.file import model_from_document


def parse_certificate(text: str | bytes, source: str = "certificate") -> Certificate:
    return certificate_from_document(load_json(text, source), source)


def certificate_from_document(
    document: Mapping[str, Any], source: str = "certificate"
) -> Certificate:
    """`document` is what `load_json` gives."""
    automaton, options = document.get("automaton"), document["options"]
    circuit = document.get("circuit")
    noise = parse_number(numeral(options["noise"]))
    return Certificate(
        model=model_from_document(document["model"], source),
        automaton=None if automaton is None else machine_from_document(automaton, source),
        circuit=None if circuit is None else circuit_from_document(circuit),
        conditions=Conditions(noise, options["float32"], options["ignore_empty"]),
        precision=document["precision"],
        coordinates=tuple(document["coordinates"]),
        evidence=_evidence(document, source),
        cascade=Cascade.found_in(document),
        max_length=document.get("max_length"),
        source=document.get("source"),
        question=document.get("question"),
    )


def _evidence(document: Mapping[str, Any], source: str) -> Evidence:
    for kind in get_args(Evidence):
        evidence: Evidence | None = kind.found_in(document)
        if evidence is not None:
            return evidence
    raise InternalError(f"{source}: its kind of evidence has no reader")
