"""What is said of a claim, and what its checks found."""

from dataclasses import dataclass
from enum import StrEnum
from textwrap import fill
from typing import Literal

Outcome = Literal["passed", "failed", "undecided"]
_WIDTH = 100


class Status(StrEnum):
    HOLDS = "holds"
    CORRECTED = "holds with a correction"
    MARGIN = "holds given a margin"
    FAILS = "fails as stated"


class Method(StrEnum):
    SYMBOLIC = "symbolic for all parameters"
    INSTANCES = "certificate on named instances"
    EXHAUSTIVE = "exhaustive on all small machines"
    ILLUSTRATED = "written proof, only illustrated"


class Role(StrEnum):
    """What a computation tests. Only an illustration may pass whatever the truth of the claim."""

    CLAIM = "claim"
    COUNTEREXAMPLE = "counterexample"
    REPLACEMENT = "replacement"
    ILLUSTRATION = "illustration"


@dataclass(frozen=True)
class CheckResult:
    """`code` names the function that ran, and `finding` says what it saw."""

    code: str
    outcome: Outcome
    finding: str
    role: Role = Role.CLAIM


@dataclass(frozen=True, kw_only=True)
class Description:
    """`reach` says how far the checks go, and what is left to a written proof."""

    name: str
    statement: str
    status: Status
    method: Method
    reach: str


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
            ("method", self.method),
            ("reach", self.reach),
            *(
                (check.outcome, f"({check.role}) {check.finding} [{check.code}]")
                for check in self.checks
            ),
        ]
        return "\n".join([self.name, *(_entry(label, text) for label, text in entries)])


def _entry(label: str, text: str) -> str:
    head = f"  {label:<10}"
    return fill(
        text, _WIDTH, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
    )
