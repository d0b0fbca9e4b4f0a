"""The commands that give a verdict: certify, check and repair."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rncproof.api.batch import Answers, Attempt, Checked, Sharing, certify_files, check_all
from rncproof.api.sources import is_folder
from rncproof.checker import Theorem
from rncproof.cli import options, terminal
from rncproof.cli.terminal import BY_VERDICT, Exit, exit_code
from rncproof.errors import InvalidCertificateError, missing_extra
from rncproof.exact import format_number
from rncproof.files import inode
from rncproof.report.layout import count, printable, verdict_block
from rncproof.report.theorem import caveats, proved_count, theorem_text

if TYPE_CHECKING:
    from rncproof.api.certify import Job, Result

STORED = "The stored certificate is current."
_THEOREM_KEYS = (
    "states boxes cascade_states rules latches identity float32 ignore_empty max_length assumptions"
)


def certify_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser, several=True)
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="CERT",
        help="the certificate to write, or the folder for several "
        "(default: NAME.cert.json in the current folder)",
    )
    options.add_search(parser, timeout=60)
    parser.add_argument(
        "--jobs", metavar="N", type=int, default=1, help="up to N models at once (default: 1)"
    )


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
    claim = Claim.of(**keywords(arguments), timeout=arguments.timeout, seed=arguments.seed)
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
    _say_result(result, arguments.json)
    return BY_VERDICT[result.verdict]


def _is_quickly_read(job: Job) -> bool:
    """Small files of our own formats need no worker to keep to the time limit."""
    files = [Path(str(job.model)), *map(Path, job.claim.files)]
    return files[0].suffix == ".json" and all(
        inode(file) and file.suffix in (".json", ".dot") and file.stat().st_size < 2**20
        for file in files
    )


def keywords(arguments: Namespace) -> dict[str, Any]:
    """What is asked of a network, and how it is read, as the library takes them."""
    return {
        "spec": options.specification(arguments),
        **options.requirement_options(arguments),
        **options.claim(arguments),
        **options.import_options(arguments),
    }


def _say_result(result: Result, as_json: bool, **more_keys: object) -> None:
    if as_json:
        terminal.say_json(result_keys(result) | more_keys)
    else:
        terminal.say(str(result))


def _say_attempts(attempts: Answers[Attempt], as_json: bool) -> Exit:
    from rncproof.report.verdict import outcomes_table

    rows = [{"file": x.file, **result_keys(x.result), "message": _message(x)} for x in attempts]
    for message in filter(None, map(_message, attempts)):
        terminal.complain(printable(message))
    if as_json:
        terminal.say_json({"results": rows, "skipped": attempts.skipped})
    else:
        folders = {
            str(x.result.path.parent) for x in attempts if x.result is not None and x.result.path
        }
        terminal.say(outcomes_table([(x.file, x.result) for x in attempts], sorted(folders)))
        if stored := sum(x.result is not None and STORED in x.result.notes for x in attempts):
            terminal.say(
                f"Not searched again: {count(stored, 'model')} with a current certificate."
            )
        _say_skipped(attempts.skipped)
    return max(exit_code(x.error) if x.result is None else BY_VERDICT[x.verdict] for x in attempts)


def _message(attempt: Attempt) -> str | None:
    if attempt.error is None:
        return None
    text = str(attempt.error)
    if exit_code(attempt.error) == Exit.BUG:
        text = f"internal error: {text} (please report it)"
    return text if text.startswith(attempt.file) else f"{attempt.file}: {text}"


def _say_skipped(files: Sequence[str]) -> None:
    if files:
        terminal.say(printable(f"Not read: {', '.join(files)}"))


def check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="CERT", nargs="*", help="a certificate, or a folder")
    options.add_model(parser, "--model")
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "--allow-refuted", action="store_true", help="exit with 0 on a valid refutation too"
    )
    parser.add_argument(
        "--verified",
        action="store_true",
        help="also run the checker that is proved sound in Coq (make verified)",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        help="use up to N processes (default: one file at a time, on every core if it is large)",
    )


def check(arguments: Namespace) -> Exit:
    """Validate certificates, without trusting the program that made them.

    With a model or a specification, also confirm that they are about those. With no certificate,
    check that every claim of rncproof.toml has a proof. The highest exit code wins: 0 proved,
    1 refuted, 2 unreadable, 4 invalid, stale or missing.
    """
    if arguments.paths:
        options.optional_model(arguments)  # Without one, it refuses the import options.
        asked = keywords(arguments) | {"verified": arguments.verified}
        if arguments.model is None:
            asked.pop("letters", None)  # They are the specification's.
        results = check_all(arguments.paths, model=arguments.model, jobs=arguments.jobs, **asked)
    else:
        from rncproof.cli.project import check_project

        results = check_project(arguments, Sharing(1 if arguments.jobs is None else arguments.jobs))
    if arguments.json:
        rows = list(map(_checked_keys, results))
        terminal.say_json({"results": rows, "skipped": results.skipped})
    else:
        _say_checked(results)
        _say_skipped(results.skipped)
    refuted = Exit.DONE if arguments.allow_refuted else Exit.REFUTED
    return max(exit_code(x.error) if x.error else Exit.DONE if x else refuted for x in results)


def _say_checked(results: Sequence[Checked]) -> None:
    for result in results:
        if result.theorem is not None:
            terminal.say(theorem_text(result.theorem, result.file))
            if result.verified is not None:
                terminal.say(f"  {result.verified}")
        elif isinstance(result.error, InvalidCertificateError):
            terminal.say(verdict_block("invalid", str(result.error), []))
        else:
            terminal.complain(printable(str(result.error)))
    if len(results) > 1:
        tally = Counter(result.verdict for result in results)
        lengths = [result.theorem.max_length for result in results if result.theorem]
        parts = [proved_count(lengths), *(f"{tally[v]:,} {v}" for v in ("refuted", "invalid"))]
        terminal.say(f"{count(len(results), 'certificate')}: {', '.join(parts)}.")


def _checked_keys(result: Checked) -> dict[str, object]:
    keys: dict[str, object] = {"file": result.file, "verdict": result.verdict}
    if result.theorem is not None:
        return keys | theorem_keys(result.theorem) | {"verified": result.verified}
    error = result.error
    rule = error.rule if isinstance(error, InvalidCertificateError) else "unreadable"
    return keys | {"rule": rule, "message": str(error)}


def repair_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the repaired network's file"
    )
    parser.add_argument("--certificate", metavar="CERT", help="also write its proof")
    parser.add_argument(
        "--data",
        metavar="FILE",
        help="words whose outputs are to stay as they are, one on each line",
    )
    options.add_search(parser, timeout=300)


def repair(arguments: Namespace) -> Exit:
    """Retrain a network until it is proved to agree with a specification.

    The architecture stays, and OUT has MODEL's file type, names and shapes. Only a proved network
    is written. This needs PyTorch. Exits with 0 if proved, and with 3 if the time runs out.
    """
    from rncproof.time_limit import TimeLimit

    limit, asked = TimeLimit(arguments.timeout), keywords(arguments) | {"data": arguments.data}
    if all(asked[key] is None for key in ("spec", "require", "env")):
        options.required_specification(arguments)
    if find_spec("torch") is None:
        raise missing_extra("repair", "torch", "torch")
    with terminal.progress(logged=True) as progress:
        if progress is not None:
            progress("loading PyTorch")
        import rncproof.torch

        # The outer limit counts the time that loading has taken.
        result = limit.run(
            lambda: rncproof.torch.repair(
                arguments.model,
                **{key: value for key, value in asked.items() if value is not None},
                timeout=arguments.timeout,
                seed=arguments.seed,
                output=arguments.output,
                certificate=arguments.certificate,
                progress=progress,
            )
        )
    own = {name: getattr(result, name) for name in ("steps", "moved", "largest_change", "changes")}
    _say_result(result, arguments.json, model=result.output and str(result.output), **own)
    return BY_VERDICT[result.verdict]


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
    from rncproof.api.certify import Result
    from rncproof.words import format_word

    answer = Result("unknown", model=None) if result is None else result
    files = {
        "certificate": answer.path,
        "refutation_certificate": answer.refutation_path,
        "bounded_certificate": answer.bounded_path,
        "unproved_automaton": answer.automaton_path,
    }
    further = () if answer.refutation is None else answer.refutation.notes
    return {
        "verdict": "error" if result is None else result.verdict,
        **theorem_keys(answer.theorem),
        "bounded_length": None if answer.bounded is None else answer.bounded.max_length,
        "words": [format_word(word) for word in answer.words],
        "trace": None if answer.trace is None else answer.trace.document(),
        "shortest": answer.shortest,
        "holds_in_source": answer.holds_in_source,
        "notes": (*further, *answer.notes),
        **{key: None if path is None else str(path) for key, path in files.items()},
    }
