"""What is said of a claim, and what its checks found."""

from dataclasses import dataclass
from enum import StrEnum
from textwrap import fill
from typing import Literal

from rncproof.errors import RncproofError

Outcome = Literal["passed", "failed", "undecided"]
_WIDTH = 100


class CheckFailedError(RncproofError):
    """A computation contradicts what we say of a claim."""


def require(condition: object, otherwise: str) -> None:
    """Like `assert`, but `python -O` keeps it."""
    if not condition:
        raise CheckFailedError(otherwise)


class Status(StrEnum):
    HOLDS = "holds"
    CORRECTED = "holds with a correction"
    MARGIN = "holds given a margin"
    FAILS = "fails as stated"


class Method(StrEnum):
    """How the checks go about it. They do not run Coq."""

    SYMBOLIC = "symbolic for all parameters"
    INSTANCES = "certificate on named instances"
    EXHAUSTIVE = "exhaustive on all small machines"
    ILLUSTRATED = "written proof, only illustrated"


@dataclass(frozen=True)
class CheckResult:
    """`code` names the function that ran, and `finding` says what it saw."""

    code: str
    outcome: Outcome
    finding: str
    role: str


@dataclass(frozen=True)
class Description:
    """`formal` names theorems of formal/paper. `reach` says how far they and the checks go."""

    name: str
    statement: str
    status: Status
    method: Method
    reach: str
    formal: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ClaimResult(Description):
    """True when every check passed. That says how our `status` fared, not that the claim holds."""

    checks: tuple[CheckResult, ...]

    @property
    def outcome(self) -> Outcome:
        outcomes = {check.outcome for check in self.checks}
        if outcomes == {"passed"}:
            return "passed"
        return "failed" if "failed" in outcomes else "undecided"

    def __bool__(self) -> bool:
        return self.outcome == "passed"

    def __repr__(self) -> str:
        return f"<ClaimResult {self.name}: {self.status}; checks {self.outcome}>"

    def __str__(self) -> str:
        entries = [
            ("claim", self.statement),
            ("status", self.status),
            ("in Coq", ", ".join(self.formal) or "no theorem"),
            ("method", self.method),
            ("reach", self.reach),
        ]
        for check in self.checks:
            label = "found" if check.outcome == "passed" else check.outcome.upper()
            entries.append((label, f"({check.role}) {check.finding} [{check.code}]"))
        return "\n".join([self.name, *(_entry(label, text) for label, text in entries)])


def _entry(label: str, text: str) -> str:
    head = f"  {label:<10}"
    return fill(
        text, _WIDTH, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
    )
