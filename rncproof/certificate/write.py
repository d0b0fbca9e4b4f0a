"""Writes a certificate as JSON text."""

import json
from collections.abc import Mapping
from typing import Any

from rncproof.automata.circuit import circuit_document
from rncproof.automata.documents import automaton_document
from rncproof.certificate.contents import Certificate
from rncproof.exact import format_number
from rncproof.network.file import model_document


def format_certificate(certificate: Certificate) -> str:
    automaton, conditions = certificate.automaton, certificate.conditions
    circuit = certificate.circuit
    document: dict[str, Any] = {
        "format": "rncproof-certificate/3",
        "verdict": certificate.evidence.verdict,
        **({"source": certificate.source} if certificate.source else {}),
        **({"question": certificate.question} if certificate.question else {}),
        "model": model_document(certificate.model),
        **({} if automaton is None else {"automaton": automaton_document(automaton)}),
        **({} if circuit is None else {"circuit": circuit_document(circuit)}),
        "options": {
            "noise": format_number(conditions.noise),
            "float32": conditions.float32,
            "ignore_empty": conditions.ignore_empty,
        },
        "precision": certificate.precision,
        "coordinates": certificate.coordinates,
    }
    if certificate.max_length is not None:
        document["max_length"] = certificate.max_length
    evidence = certificate.evidence.members()
    if (cascade := certificate.cascade) is not None:
        # The identity stands before the long parts, where a reader sees it.
        evidence = {"identity": cascade.identity} | evidence | cascade.members()
    return _laid_out(document | evidence, 0) + "\n"


def _holds_ties(table: Mapping[str, Any]) -> bool:
    return bool(table) and all(
        isinstance(item, Mapping) and "wire" in item for item in table.values()
    )


def _laid_out(value: Any, depth: int) -> str:
    """One line for each unit, box, tie and cascade state, so that files compare well."""
    if isinstance(value, Mapping) and (depth < 2 or (depth == 2 and _holds_ties(value))):
        brackets = "{}"
        lines = [f"{json.dumps(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    elif isinstance(value, list) and depth < 3 and value and isinstance(value[0], Mapping):
        brackets, lines = "[]", [_laid_out(item, 3) for item in value]
    else:
        return json.dumps(value, separators=(",", ":"))
    indent = "\n" + " " * depth
    return f"{brackets[0]}{indent} {f',{indent} '.join(lines)}{indent}{brackets[1]}"
