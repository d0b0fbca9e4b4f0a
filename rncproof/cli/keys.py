"""The JSON keys of a theorem, and of an answer of `certify`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rncproof.checker import Theorem
from rncproof.exact import format_number
from rncproof.report.theorem import caveats

if TYPE_CHECKING:
    from rncproof.api.certify import Result

_AS_THEY_ARE = (
    "states boxes cascade_states rules latches identity float32 ignore_empty max_length assumptions"
)


def theorem_keys(theorem: Theorem | None) -> dict[str, object]:
    """Without a theorem, the same keys with null values."""
    keys: dict[str, object] = {name: getattr(theorem, name, None) for name in _AS_THEY_ARE.split()}
    for name in ("margin", "noise"):
        number = getattr(theorem, name, None)
        keys[name] = None if number is None else format_number(number)
    keys["theorem"] = None if theorem is None else theorem.statement()
    keys["caveats"] = None if theorem is None else caveats(theorem)
    return keys


def result_keys(result: Result | None) -> dict[str, object]:
    """The keys are the same for every verdict, and for None, which stands for an error."""
    from rncproof.api.certify import Result
    from rncproof.words import format_word

    answer = Result("unknown", model=None) if result is None else result
    files = {
        "certificate": answer.path,
        "refutation_certificate": answer.refutation_path,
        "unproved_automaton": answer.automaton_path,
    }
    further = () if answer.refutation is None else answer.refutation.notes
    return {
        "verdict": "error" if result is None else result.verdict,
        **theorem_keys(answer.theorem),
        "words": [format_word(word) for word in answer.words],
        "shortest": answer.shortest,
        "holds_in_source": answer.holds_in_source,
        "notes": (*further, *answer.notes),
        **{key: None if path is None else str(path) for key, path in files.items()},
    }
