"""Checking has two stages: `validate` a certificate, and `bind` its claim to a question.

Each kind of evidence is imported where it is checked, so that a check loads only what it trusts.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Literal, TypeVar

from .arrays import U
from .binding import Claim, Question, answer, read_supplied, with_labels
from .boxes import outward
from .errors import Unreadable
from .formats.certificate import Header, Invariant
from .formats.circuit import Circuit
from .formats.document import MAX_BYTES, Node, load
from .formats.machine import Machine, is_single
from .induction import check_length, setting_of
from .theorem import Source, Theorem
from .workers import Share, Workers, check_in_shares

Result = TypeVar("Result")


def validate(
    text: str | bytes, workers: Workers | None = None, *, use_numpy: bool = False
) -> Claim:
    """Every rule but `binding`. Raises `Rejected` or `Unreadable`.

    `workers` and `use_numpy` make large checks quicker, and change no verdict.
    """
    return within_resources(lambda: claim_of(load(text, "certificate"), workers, use_numpy))


def bind(claim: Claim, question: Question) -> Theorem:
    """The rule `binding`. Raises `Rejected` or `Unreadable`."""
    return within_resources(lambda: answer(claim, question, *read_supplied(question)))


def check(
    text: str | bytes,
    question: Question | None = None,
    workers: Workers | None = None,
    *,
    use_numpy: bool = False,
) -> Theorem:
    """The theorem that the certificate establishes. Raises `Rejected` or `Unreadable`."""
    asked = Question() if question is None else question

    def both_stages() -> Theorem:
        supplied = read_supplied(asked)  # First, so that the user's own fault is found at once.
        return answer(validate(text, workers, use_numpy=use_numpy), asked, *supplied)

    return within_resources(both_stages)


def check_file(path: str | os.PathLike[str], question: Question | None = None) -> Theorem:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            data = file.read(MAX_BYTES + 1)  # Enough for `load` to see that it is too large.
    except (OSError, ValueError, MemoryError) as error:
        raise Unreadable("unreadable", f"cannot read the certificate: {error}") from None
    return check(data, question)


def within_resources(work: Callable[[], Result]) -> Result:
    try:
        return work()
    except RecursionError:
        cause = "the nesting is too deep"
    except MemoryError:
        cause = "memory ran out"
    raise Unreadable("limit", cause)  # Not in a handler, which still holds all that was read.


def claim_of(node: Node, workers: Workers | None, use_numpy: bool) -> Claim:
    header = Header(node)
    specification = header.specification
    if "words" in header.parts:
        return check_refutation(node, header, use_numpy)
    if isinstance(specification, Machine):
        theorem = check_proof(node, header, specification, workers, use_numpy)
    else:
        from .signals import check_wires

        assert specification is not None
        margin = check_wires(node, header, specification)
        theorem = replace(theorem_of(header, "proved"), margin=margin)
    return Claim(header.model, theorem, specification)


def check_proof(
    node: Node, header: Header, machine: Machine, workers: Workers | None, use_numpy: bool
) -> Theorem:
    invariant, cascade = Invariant(node.get("invariant"), header, machine), None
    if "cascade" in header.parts:
        from .cascade import Cascade

        cascade = Cascade(node.get("cascade"), header, machine)

    scale = U if invariant.is_carried else header.scale_with(invariant.denominator())
    pieces = [(outward(bounds, scale), box, steps) for bounds, box, steps in invariant.pieces]
    outputs = [(label, outward(bounds, scale), place) for label, bounds, place in invariant.outputs]
    whole = Share(invariant.start, pieces, outputs)
    margin, images = check_in_shares(setting_of(invariant, scale), whole, workers, use_numpy)
    if images != invariant.images:
        raise AssertionError("not every image was checked")
    if header.max_length is not None:
        check_length(invariant.exits, header.max_length)

    theorem = with_labels(theorem_of(header, "proved"), machine, header.ignore_empty)
    if cascade is not None:
        from .cascade import check_cascade

        assert header.identity is not None
        check_cascade(cascade, header, machine, header.identity)
        theorem = replace(theorem, cascade_states=len(cascade.states), period=cascade.period)
    theorem = replace(theorem, margin=margin, images=images)
    return replace(theorem, boxes=invariant.size, depth=invariant.depth)


def check_refutation(node: Node, header: Header, use_numpy: bool) -> Claim:
    from .refutation import check_pair, read_runs

    runs = read_runs(node.get("words"), header, use_numpy)
    noises = (item.noise_size for run in runs for item in run.word.items)
    theorem = replace(theorem_of(header, "refuted"), noise_used=max(noises, default=Fraction(0)))
    theorem = replace(theorem, outputs=tuple(run.end.label for run in runs))
    if header.specification is None:
        first, second = runs
        check_pair(first, second, header.identity)
        theorem = replace(theorem, same_letters=first.word.letters == second.word.letters)
    else:
        allowed = runs[0].broken(header.specification, header.ignore_empty, "witness")
        expected = min(allowed) if len(allowed) == 1 else None
        theorem = replace(theorem, allowed=tuple(sorted(allowed)), expected=expected)
    return Claim(header.model, theorem, header.specification, runs)


def theorem_of(header: Header, verdict: Literal["proved", "refuted"]) -> Theorem:
    """The facts that do not depend on the evidence."""
    theorem = Theorem(
        verdict,
        noise=header.noise,
        float32=header.float32,
        ignore_empty=header.ignore_empty,
        identity=header.identity,
        assumptions=tuple(header.model.assumptions),
        bitwise=header.model.output.kind == "bits",
        max_length=header.max_length,
        question=header.question,
        sources=tuple(map(Source._make, header.sources)),
    )
    own = header.specification
    if own is None:
        return theorem
    if isinstance(own, Circuit):
        return replace(theorem, latches=len(own.new), rules=len(own.outputs))
    outputs = [own.output[q] for q in own.arrivals(header.ignore_empty)]
    asked = [allowed for allowed in outputs if allowed is not None]
    return replace(
        theorem,
        states=own.size,
        machine=not own.is_automaton,
        labelled="all" if len(asked) == len(outputs) else "some" if asked else "none",
        label_sets=not all(is_single(allowed, theorem.bitwise) for allowed in asked),
    )
