"""Puts a certificate's parts together as JSON text."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Protocol

from rncproof.automata.files import automaton_document
from rncproof.automata.moore import Moore
from rncproof.exact import format_number
from rncproof.network.file import model_document
from rncproof.network.model import Model

FORMAT = "rncproof-certificate/1"


class Options(Protocol):
    @property
    def noise(self) -> Fraction: ...
    @property
    def float32(self) -> bool: ...
    @property
    def ignore_empty(self) -> bool: ...


def certificate_text(
    model: Model, automaton: Moore | None, options: Options, precision: int, **evidence: Any
) -> str:
    """`evidence` is `invariant` or `words`, and `identity` and `cascade` where they apply."""
    document = {
        "format": FORMAT,
        "verdict": "refuted" if "words" in evidence else "proved",
        "model": model_document(model),
        **({"automaton": automaton_document(automaton)} if automaton else {}),
        "options": {
            "noise": format_number(options.noise),
            "float32": options.float32,
            "ignore_empty": options.ignore_empty,
        },
        "precision": precision,
        "coordinates": list(model.coordinates),
        **evidence,
    }
    return _laid_out(document, 0) + "\n"


def _laid_out(value: Any, depth: int) -> str:
    """One line for each unit, box and cascade state, so that versions of a file compare well."""
    if isinstance(value, Mapping) and depth < 2:
        brackets = "{}"
        lines = [f"{json.dumps(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    elif isinstance(value, list) and depth < 3 and value and isinstance(value[0], Mapping):
        brackets, lines = "[]", [_laid_out(item, 3) for item in value]
    else:
        return json.dumps(value, separators=(",", ":"))
    indent = "\n" + " " * depth
    return f"{brackets[0]}{indent} {f',{indent} '.join(lines)}{indent}{brackets[1]}"
