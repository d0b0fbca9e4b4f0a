"""Why a valid certificate does not answer the caller's question, and what to do about it.

The checker has rejected it by now. Nothing here can change that.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from rncproof import checker
from rncproof.automata.algebra import listing
from rncproof.errors import InputError
from rncproof.exact import format_number, load_json
from rncproof.interop.caveats import letters_were_guessed
from rncproof.network.file import model_from_document, parse_model
from rncproof.network.model import Model

# The checker's message ends in the first part of the two models that differs.
_OTHER_MODEL = "the certificate's model differs from yours in "
_AGAIN = "run `certify` again"
_OTHER_WEIGHTS = f"the weights differ from those that were proved; {_AGAIN}"
_BY_PART = {
    "size": f"the number of inputs or units differs from the one that was proved; {_AGAIN}",
    "alphabet": "the weights differ from those that were proved, in the embedding or in the "
    f"letters' input vectors; {_AGAIN}",
    "state": f"the start state differs from the one that was proved; {_AGAIN}",
    "output": "the labels or thresholds differ from those that were proved; give the same "
    f"--labels, --thresholds or --bits, or {_AGAIN}",
    "prefix or suffix": "the start or end token differs from the one that was proved; give the "
    f"same --bos and --eos, or {_AGAIN}",
}


def explained(
    message: str, certificate: str | bytes, claim: checker.Claim, question: checker.Question
) -> str:
    """What to say in place of the checker's `message` under the rule `binding`."""
    if question.model is None or not message.startswith(_OTHER_MODEL):
        return message + _way_to_accept(claim, question)
    try:
        document: Any = load_json(certificate, "certificate")
        proved, yours = model_from_document(document["model"]), parse_model(question.model, "model")
    except InputError:  # Our readers have limits of their own.
        return message
    part = message.removeprefix(_OTHER_MODEL)
    return _other_letters(proved, yours) or _BY_PART.get(part, _OTHER_WEIGHTS)


def _other_letters(proved: Model, yours: Model) -> str | None:
    if (proved.signals is None) != (yours.signals is None):
        return f"only one of the two models has signals; import yours as before, or {_AGAIN}"
    if proved.signals is not None and yours.signals is not None:
        kind, before, now = "signals", proved.signals, yours.signals
    elif set(proved.letters) != set(yours.letters) or _swaps_inputs(proved, yours):
        kind, before, now = "letters", proved.letters, yours.letters
    else:
        return None
    if before == now:
        return None
    lists = f"the certificate has {listing(before)}, and your model has {listing(now)}"
    if listing(before) == listing(now):  # Long lists are cut short.
        place = next(i for i, (a, b) in enumerate(zip_longest(before, now), 1) if a != b)
        lists += f", which part at place {place:,}"
    if letters_were_guessed(yours.assumptions):
        return f"the letters differ: {lists}; name yours with --letters"
    return f"the {kind} differ: {lists}; give the same --{kind} in the same order, or {_AGAIN}"


def _swaps_inputs(proved: Model, yours: Model) -> bool:
    """The order of the letters matters only if it gives them each other's input vectors."""
    before, now = dict(proved.alphabet), dict(yours.alphabet)
    return before != now and Counter(before.values()) == Counter(now.values())


def _way_to_accept(claim: checker.Claim, question: checker.Question) -> str:
    """The options that accept a narrower proof. They are tried, so that the advice is true."""
    concessions = dict(_concessions(claim.theorem, question))
    if not concessions:
        return ""
    for change in concessions.values():
        question = replace(question, **change)
    try:
        checker.bind(claim, question)
    except checker.CheckError as error:
        return f". Besides, {error.message}"
    return f". If that is enough, check it {' and '.join(concessions)}; if not, {_AGAIN}"


def _concessions(
    proof: checker.Theorem, question: checker.Question
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each way in which a proof falls short: the option, and its change to the question."""
    if proof.verdict != "proved":
        return
    reach, asked = proof.max_length, question.max_length
    if reach is not None and (asked is None or asked > reach):
        yield f"with --max-length {reach}", {"max_length": reach}
    if proof.ignore_empty and not question.ignore_empty:
        yield "with --ignore-empty", {"ignore_empty": True}
    if question.noise is not None and question.noise > proof.noise:
        yield f"with --noise {format_number(proof.noise)}", {"noise": proof.noise}
    if question.float32 and not proof.float32:
        yield "without --float32", {"float32": False}
    if question.require_cascade and proof.cascade_states is None:
        yield "without --require-cascade", {"require_cascade": False}
