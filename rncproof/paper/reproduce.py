"""Running the checks of some or all of the claims."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import cache

from rncproof.api.compile import NotStarFreeError
from rncproof.errors import InputError, UndecidedError
from rncproof.exact import quoted
from rncproof.paper import (
    canonical,
    construction,
    convergence,
    equivalence,
    examples,
    expressivity,
    one_neuron,
)
from rncproof.paper.claim import Check, Claim
from rncproof.paper.failure import CheckFailedError
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.results import CheckResult, ClaimResult, Description, Outcome

KINDS = ("Proposition", "Lemma", "Theorem", "Corollary", "Example")
# Telling 3^n + 1 prefixes apart takes about 27^n steps.
MOST_NEURONS = 5


def _position(claim: Claim) -> tuple[int, int]:
    kind, number = claim.name.split()
    return KINDS.index(kind), int(number)


_GROUPS = (canonical, convergence, equivalence, one_neuron, construction, expressivity, examples)
CLAIMS: dict[str, Claim] = {
    claim.name: claim
    for claim in sorted((claim for group in _GROUPS for claim in group.CLAIMS), key=_position)
}


def reproduce_paper(
    claims: str | Iterable[str] | None = None,
    *,
    neurons: int = 4,
    progress: Callable[[str], None] | None = None,
) -> list[ClaimResult]:
    """Check the named claims, such as `"Proposition 12"`, or else all of them.

    The examples that are not regular are shown to need more than 3^`neurons` states.
    """
    if type(neurons) is not int or not 1 <= neurons <= MOST_NEURONS:
        raise InputError(f"neurons: expected an integer from 1 to {MOST_NEURONS}, not {neurons!r}")
    names = CLAIMS if claims is None else [claims] if isinstance(claims, str) else claims
    chosen = list(dict.fromkeys(map(_find, names)))
    if not chosen:
        raise InputError("there is no claim to check")
    networks = PaperNetworks(neurons)

    @cache
    def run(check: Check) -> CheckResult:
        outcome: Outcome
        try:
            outcome, finding = "passed", check(networks)
        # The input here is our own data, so a refusal of it contradicts us too.
        except (CheckFailedError, InputError, NotStarFreeError) as error:
            outcome, finding = "failed", str(error)
        except UndecidedError as error:
            outcome, finding = "undecided", str(error)
        module = check.__module__.rpartition(".")[2]
        return CheckResult(f"{module}.{check.__name__}", outcome, finding)

    results = []
    for claim in chosen:
        if progress is not None:
            progress(f"checking {claim.name}")
        said = {field.name: getattr(claim, field.name) for field in fields(Description)}
        checks = tuple(replace(run(check), role=role) for check, role in claim.roles())
        results.append(ClaimResult(**said, checks=checks))
    return results


def _find(text: str) -> Claim:
    """Case, spacing and the end of the word are free: `prop12` will do."""
    if match := re.fullmatch(r"\s*([a-z]+)[\s.-]*(\d+)\s*", text.lower()):
        for kind in KINDS:
            if kind.lower().startswith(match[1]) and f"{kind} {match[2]}" in CLAIMS:
                return CLAIMS[f"{kind} {match[2]}"]
    last = {KINDS[kind]: number for kind, number in map(_position, CLAIMS.values())}
    known = ", ".join(f"{kind} 1" + (f" to {n}" if n > 1 else "") for kind, n in last.items())
    raise InputError(f"{quoted(text)} is not a claim of the paper, which has {known}")
