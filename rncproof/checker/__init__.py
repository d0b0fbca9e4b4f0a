"""The trusted checker of docs/certificate.md. It needs only the standard library.

Start at `entry.py`. Section numbers in these modules are those of that page.

    formats/                    reading files: the rule `shape` (sections 1 to 4)
    program.py                  a model as four operations, and their interpreter
    curves.py, elementary.py    the table of curves, and their values to any precision
    intervals.py, float32.py    interval arithmetic (section 5)
    forms.py, arrays.py         affine forms (section 10); numpy_*.py are an optional backend
    frames.py, slices.py        the frames of boxes, and the slices of images (section 10)
    outputs.py                  which answers an enclosure excludes (section 6)
    induction.py                the rules of a proof; workers.py shares them out
    refutation.py               the rule `witness`
    binding.py                  comparing what was shown with what the user asks (section 7)
    cascade.py                  the rules of a cascade
    signals.py                  proofs over signals, and comparing circuits (section 12)
    theorem.py                  the result, and its wording
"""

from .binding import Claim, Question
from .entry import bind, check, check_file, validate
from .errors import CheckError, Rejected, Unreadable
from .theorem import Theorem
from .workers import Workers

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
