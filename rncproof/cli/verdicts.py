"""The commands that give a verdict: certify, check and repair."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import rncproof
from rncproof.api.batch import Answers, Attempt, Sharing, certify_files, check_all, is_folder
from rncproof.api.check import Checked
from rncproof.checker import Theorem
from rncproof.cli import options, terminal
from rncproof.cli.parser import declare
from rncproof.cli.terminal import BY_VERDICT, Exit, answer, exit_code
from rncproof.errors import InputError, InvalidCertificateError, missing_extra
from rncproof.exact import format_number, shortened
from rncproof.files import inode
from rncproof.report.layout import count, printable, verdict_block
from rncproof.report.theorem import caveats, proved_count, theorem_text
from rncproof.words import format_word

if TYPE_CHECKING:
    from rncproof.api.certify import Job, Result

STORED = "The stored certificate is current."
_THEOREM_KEYS = (
    "states boxes cascade_states rules latches identity float32 ignore_empty max_length assumptions"
)


def certify_arguments(parser: ArgumentParser) -> None:
    declare(parser, "model MODEL", f"{options.MODEL}; or a folder of them", nargs="*")
    where = "the certificate, or the folder for several (default: NAME.cert.json, in this folder)"
    declare(parser, "-o --output CERT", where)
    declare(parser, "--jobs N", "up to N models at once", type=int, default=1)
    options.add_search(parser, timeout=60)
    options.add_claim(parser)


def certify(arguments: Namespace) -> Exit:
    """Prove or refute that a network agrees with a specification on all words.

    With no specification, extract the network's automaton and prove that.
    `--noise max` finds about the largest noise that can be proved, and `--max-length max` the
    length up to which the network is right. Several models, or a folder, give a table.
    With no model, certify the claims of rncproof.toml that have no current certificate.
    Exits with 0 if proved, 1 if refuted and 3 if unknown; of several codes the highest wins.
    """
    from rncproof.api.certify import Claim, Job
    from rncproof.api.outputs import CERTIFICATE_SUFFIX, Destination

    sharing, output = Sharing(arguments.jobs), arguments.output
    if not arguments.model:
        from rncproof.cli.project import certify_project

        return _say_attempts(certify_project(arguments, sharing), arguments.json)
    spec, keywords = options.specification(arguments), options.keywords(arguments)
    claim = Claim.of(spec, keywords, arguments.timeout, arguments.seed)
    first, *others = arguments.model
    # Any further argument is a model, but a mistyped option should not start a long job.
    if stray := [name for name in others if name.startswith("-") and not os.path.lexists(name)]:
        arguments.parser.error(f"unrecognized arguments: {' '.join(stray)}")
    if others or is_folder(first):
        folder = "." if output is None else output
        with terminal.progress() as progress:
            attempts = certify_files(
                arguments.model, claim, folder, sharing, progress, is_default=output is None
            )
        return _say_attempts(attempts, arguments.json)

    default = Destination(Path(first).stem + CERTIFICATE_SUFFIX, is_default=True)
    job = Job(first, claim, default if output is None else Destination(output))
    with terminal.progress() as progress:
        result = job.run(progress, in_worker=arguments.is_program and not _is_quickly_read(job))
    return answer(arguments.json, str(result), result_keys(result), BY_VERDICT[result.verdict])


def _is_quickly_read(job: Job) -> bool:
    """Small files of our own formats need no worker to keep to the time limit."""
    files = [Path(str(job.model)), *map(Path, job.claim.files)]
    return files[0].suffix == ".json" and all(
        inode(file) and file.suffix in (".json", ".dot") and file.stat().st_size < 2**20
        for file in files
    )


def _say_attempts(attempts: Answers[Attempt], as_json: bool) -> Exit:
    from rncproof.report.verdict import outcomes_table

    for message in filter(None, map(_message, attempts)):
        terminal.complain(printable(message))
    results = [x.result for x in attempts if x.result is not None]
    folders = sorted({str(result.path.parent) for result in results if result.path})
    lines = [outcomes_table([(x.file, x.result) for x in attempts], folders)]
    if stored := sum(STORED in result.notes for result in results):
        lines.append(f"Not searched again: {count(stored, 'model')} with a current certificate.")
    rows = [{"file": x.file, **result_keys(x.result), "message": _message(x)} for x in attempts]
    code = max(exit_code(x.error) if x.error else BY_VERDICT[x.verdict] for x in attempts)
    text = "\n".join([*lines, *_not_read(attempts.skipped)])
    return answer(as_json, text, {"results": rows, "skipped": attempts.skipped}, code)


def _message(attempt: Attempt) -> str | None:
    if attempt.error is None:
        return None
    text = str(attempt.error)
    if exit_code(attempt.error) == Exit.BUG:
        text = f"internal error: {text} (please report it)"
    return text if text.startswith(attempt.file) else f"{attempt.file}: {text}"


def _not_read(files: Sequence[str]) -> list[str]:
    return [printable(f"Not read: {', '.join(files)}")] if files else []


def check_arguments(parser: ArgumentParser) -> None:
    declare(parser, "paths CERT", "a certificate, or a folder", nargs="*")
    declare(parser, "--model MODEL", options.MODEL)
    declare(parser, "--allow-refuted", "exit with 0 on a valid refutation too")
    declare(parser, "--verified", "also run the checker that is proved sound in Coq")
    declare(parser, "--jobs N", "use up to N processes (default: all, for a large proof)", type=int)
    options.add_claim(parser)


def check(arguments: Namespace) -> Exit:
    """Validate certificates, without trusting the program that made them.

    With a model or a specification, also confirm that they are about those. With no certificate,
    check that every claim of rncproof.toml has a proof. The highest exit code wins: 0 proved,
    1 refuted, 2 unreadable, 4 invalid, stale or missing.
    """
    if arguments.paths:
        given = {name: getattr(arguments, name) for name in ("model", "verified", "jobs")}
        spec = options.specification(arguments)
        results = check_all(arguments.paths, spec=spec, **given, **options.keywords(arguments))
    else:
        from rncproof.cli.project import check_project

        results = check_project(arguments, Sharing(1 if arguments.jobs is None else arguments.jobs))
    for x in results:
        if x.error and exit_code(x.error) != Exit.INVALID and not arguments.json:
            terminal.complain(printable(str(x.error)))
    refuted = Exit.DONE if arguments.allow_refuted else Exit.REFUTED
    code = max(exit_code(x.error) if x.error else Exit.DONE if x else refuted for x in results)
    text = "\n".join([*_checked_lines(results), *_not_read(results.skipped)])
    keys = {"results": list(map(_checked_keys, results)), "skipped": results.skipped}
    return answer(arguments.json, text, keys, code)


def _checked_lines(results: Sequence[Checked]) -> Iterator[str]:
    for result in results:
        if result.theorem is not None:
            yield theorem_text(result.theorem, result.file)
            yield from (printable(f'  Word: "{shortened(format_word(x))}"') for x in result.words)
            yield from (printable(f"  {x} is not there to be compared.") for x in result.absent)
            yield from [f"  {result.verified}"] if result.verified else []
        elif isinstance(result.error, InvalidCertificateError):
            yield verdict_block("invalid", str(result.error), [])
    if len(results) > 1:
        tally = Counter(result.verdict for result in results)
        lengths = [result.theorem.max_length for result in results if result.theorem]
        parts = [proved_count(lengths), *(f"{tally[v]:,} {v}" for v in ("refuted", "invalid"))]
        yield f"{count(len(results), 'certificate')}: {', '.join(parts)}."


def _checked_keys(result: Checked) -> dict[str, object]:
    keys: dict[str, object] = {"file": result.file, "verdict": result.verdict}
    if result.theorem is not None:
        words = [format_word(word) for word in result.words]
        return keys | theorem_keys(result.theorem) | {"words": words, "verified": result.verified}
    error = result.error
    rule = error.rule if isinstance(error, InvalidCertificateError) else "unreadable"
    return keys | {"rule": rule, "message": str(error)}


def repair_arguments(parser: ArgumentParser) -> None:
    declare(parser, "model MODEL", options.MODEL)
    declare(parser, "-o --output OUT", "the repaired network's file", required=True)
    declare(parser, "--certificate CERT", "also write its proof")
    declare(parser, "--data FILE", "words whose outputs are to stay as they are, one on each line")
    options.add_search(parser, timeout=300)
    options.add_claim(parser)


def repair(arguments: Namespace) -> Exit:
    """Retrain a network until it is proved to agree with a specification.

    The architecture stays, and OUT has MODEL's file type, names and shapes. Only a proved network
    is written. This needs PyTorch. Exits with 0 if proved, and with 3 if the time runs out.
    """
    from rncproof.time_limit import TimeLimit

    limit, spec = TimeLimit(arguments.timeout), options.specification(arguments)
    if spec is None and arguments.require is None and arguments.env is None:
        raise InputError("give a specification: --spec, --formula, --regex, --require or --env")
    if find_spec("torch") is None:
        raise missing_extra("repair", "torch", "torch")
    names = "data", "timeout", "seed", "output", "certificate"
    given = options.keywords(arguments) | {name: getattr(arguments, name) for name in names}
    with terminal.progress(logged=True) as progress:
        if progress is not None:
            progress("loading PyTorch")
        from rncproof.torch import repair

        # The outer limit counts the time that loading has taken.
        result = limit.run(repair, arguments.model, spec, progress=progress, **given)
    own = {name: getattr(result, name) for name in ("steps", "moved", "largest_change", "changes")}
    keys = result_keys(result) | own | {"model": result.output and str(result.output)}
    return answer(arguments.json, str(result), keys, BY_VERDICT[result.verdict])


def theorem_keys(theorem: Theorem | None) -> dict[str, object]:
    """Without a theorem, the same keys with null values."""
    keys: dict[str, object] = {name: getattr(theorem, name, None) for name in _THEOREM_KEYS.split()}
    for name in ("margin", "noise"):
        number = getattr(theorem, name, None)
        keys[name] = None if number is None else format_number(number)
    keys["theorem"] = None if theorem is None else theorem.statement()
    keys["question"] = None if theorem is None else theorem.question
    keys["caveats"] = None if theorem is None else caveats(theorem)
    return keys


def result_keys(result: Result | None) -> dict[str, object]:
    """The keys are the same for every verdict, and for None, which stands for an error."""
    outcome = rncproof.Result("unknown", model=None) if result is None else result
    files = {
        "certificate": outcome.path,
        "refutation_certificate": outcome.refutation_path,
        "bounded_certificate": outcome.bounded_path,
        "unproved_automaton": outcome.automaton_path,
    }
    further = () if outcome.refutation is None else outcome.refutation.notes
    return {
        "verdict": "error" if result is None else result.verdict,
        **theorem_keys(outcome.theorem),
        "bounded_length": None if outcome.bounded is None else outcome.bounded.max_length,
        "words": [format_word(word) for word in outcome.words],
        "trace": None if outcome.trace is None else outcome.trace.document(),
        "shortest": outcome.shortest,
        "holds_in_source": outcome.holds_in_source,
        "notes": (*further, *outcome.notes),
        **{key: None if path is None else str(path) for key, path in files.items()},
    }
