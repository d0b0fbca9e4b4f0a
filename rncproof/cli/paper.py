"""The command that reproduces the paper."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict

import rncproof
from rncproof.cli import terminal
from rncproof.cli.parser import declare
from rncproof.cli.terminal import Exit, answer
from rncproof.errors import InputError
from rncproof.report.layout import table


def paper_arguments(parser: ArgumentParser) -> None:
    declare(parser, "claims CLAIM", "a claim to show in detail", nargs="*")
    meaning = "show that the examples that are not regular need over 3^N states"
    declare(parser, "--neurons N", meaning, type=int, default=4)
    declare(parser, "--figures FOLDER", "draw the figures there as SVG, and check nothing")


def paper(arguments: Namespace) -> Exit:
    """Check the claims of Knorozova and Ronca's paper on cascades with identity.

    With no CLAIM, list all of them, each with its Coq theorems. To see one in detail:

      rncproof paper "Proposition 12"

    The exit code is 1 if a check fails, and 3 if one cannot be decided. The statuses are our own
    analysis, which the authors have not confirmed; docs/paper.md explains them.
    """
    if arguments.figures is not None:
        return _draw(arguments)

    # Without its quotes, a name arrives as a word and a number.
    names: list[str] = []
    for text in arguments.claims:
        if names and text.isdecimal() and names[-1].isalpha():
            names[-1] += f" {text}"
        else:
            names.append(text)
    with terminal.progress() as progress:
        results = rncproof.reproduce_paper(
            names or None, neurons=arguments.neurons, progress=progress
        )

    text = "\n\n".join(map(str, results)) if names else _overview(results)
    keys = {"claims": [{**asdict(result), "outcome": result.outcome} for result in results]}
    if any(result.outcome == "failed" for result in results):
        return answer(arguments.json, text, keys, Exit.REFUTED)
    return answer(arguments.json, text, keys, Exit.DONE if all(results) else Exit.UNKNOWN)


def _what_the_checks_do(result: rncproof.ClaimResult) -> str:
    """Only a check with the role "claim" speaks for the claim itself."""
    roles = {check.role for check in result.checks}
    if not result:
        return "DISAGREE" if result.outcome == "failed" else "are UNDECIDED"
    if "claim" in roles:
        return "agree"
    if "counterexample" in roles:
        return "refute it"
    return "try its replacement" if "replacement" in roles else "only illustrate it"


def _overview(results: list[rncproof.ClaimResult]) -> str:
    header, *rows = table(
        ["claim", "status", "method of the checks", "the checks"],
        [[r.name, r.status, r.method, _what_the_checks_do(r)] for r in results],
    )
    lines = [header]
    for row, result in zip(rows, results, strict=True):
        lines += [row, f"  {result.statement}"]
        if result.formal:
            lines.append(f"  Coq: {', '.join(result.formal)}")
        lines += [f"  {c.outcome}: {c.finding}" for c in result.checks if c.outcome != "passed"]
    passed, formal = sum(map(bool, results)), sum(bool(result.formal) for result in results)
    statuses = Counter(result.status for result in results).most_common()
    return "\n".join(
        [
            *lines,
            "",
            "; ".join(f"{status}: {number}" for status, number in statuses).capitalize() + ".",
            f"The checks found what we expect for {passed} of {len(results)} claims.",
            f"{formal} have Coq theorems. `make formal` checks them, in formal/paper.",
            "The statuses are our own analysis, and instances are no proof of a general statement.",
            'To see how far the evidence for a claim goes: rncproof paper "Proposition 12"',
        ]
    )


def _draw(arguments: Namespace) -> Exit:
    if arguments.claims:
        raise InputError("--figures checks no claim, so give one or the other")

    from rncproof.paper.figures import write_figures

    files = list(map(str, write_figures(arguments.figures)))
    return answer(arguments.json, "\n".join(f"Wrote {file}" for file in files), {"figures": files})
