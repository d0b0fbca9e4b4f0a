"""The trusted checker of docs/certificate.md. It needs only the standard library.

Start at `entry.py`. Section numbers in these modules are those of that page.

    formats/     reading JSON, models and automata (sections 1 to 3)
    arithmetic/  enclosures of units, images of boxes, and outputs (section 5)
    forms/       the arithmetic of carried steps (section 10)
    batched/     the same in NumPy, for callers that ask for it
    evidence/    each kind of evidence, with its rules (sections 4 and 6)
    signals/     circuits, and proofs that go neuron by neuron (section 12)
    binding/     comparing what the evidence shows with what the user asks (section 7)
"""

from .binding.claims import Claim
from .binding.question import Question
from .entry import bind, check, check_file, validate
from .errors import CheckError, Rejected, Unreadable
from .means import Workers
from .theorem import Theorem

__all__ = [
    "CheckError",
    "Claim",
    "Question",
    "Rejected",
    "Theorem",
    "Unreadable",
    "Workers",
    "bind",
    "check",
    "check_file",
    "validate",
]
