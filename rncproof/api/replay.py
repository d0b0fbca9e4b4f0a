"""Whether the counterexample of the exact network is one of its source too."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rncproof.certificate.outcome import Outcome
from rncproof.report.verdict import not_replayed_note, replayed_note

if TYPE_CHECKING:
    from rncproof.interop.replay import Source


def replayed(outcome: Outcome, source: Source) -> Outcome:
    """The outcome, with what the source says on its counterexample, if it has one."""
    # Loaded by now, as there is a source.
    from rncproof.interop.replay import NotReplayedError

    if outcome.refutation is not None:
        refutation = replayed(outcome.refutation, source)
        return replace(outcome, refutation=refutation, holds_in_source=refutation.holds_in_source)
    if outcome.theorem is None or outcome.verdict != "refuted":
        return outcome
    try:
        labels = [source.label(word) for word in outcome.words]
    except NotReplayedError as error:
        return replace(outcome, notes=(*outcome.notes, not_replayed_note(str(error))))
    # One word must miss the specification's label, and two words each other's.
    holds = labels[0] != (outcome.theorem.expected if len(labels) == 1 else labels[1])
    note = replayed_note(source.name, labels, holds)
    return replace(outcome, notes=(*outcome.notes, note), holds_in_source=holds)
