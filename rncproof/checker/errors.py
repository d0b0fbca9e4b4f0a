"""The two ways in which a certificate gets no verdict, and how their messages write numbers."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from itertools import islice

MAX_SHOWN = 8


class CheckError(Exception):
    """`rule` names what failed; the message gives the place and the numbers."""

    exit_code: int

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule, self.message = rule, message

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


class Rejected(CheckError):
    """The certificate breaks a rule."""

    exit_code = 4


class Unplaced(Rejected):
    """Found in a batch of images. Its message does not yet say which of them is at fault."""


class Unreadable(CheckError):
    """The input is no certificate (`unreadable`) or is too large to check (`limit`)."""

    exit_code = 2


def limit(amount: int, most: int, what: str) -> int:
    """Applies one of the limits of section 8."""
    if amount > most:
        raise Unreadable("limit", f"{what} is past the limit of {most:,}")
    return amount


def decimal(x: Fraction | int | Decimal, scale: int = 1) -> str:
    """x/scale to about ten digits, with "…" where more follow."""
    if isinstance(x, Decimal):  # An absent end.
        return "∞" if x > 0 else "-∞"
    x = Fraction(x, scale)
    bits = x.numerator.bit_length() - x.denominator.bit_length()
    shift = 9 - bits * 30103 // 100000  # log₁₀ 2 ≈ 0.30103
    shifted = abs(x) * Fraction(10) ** shift
    digits = str(int(shifted))
    point, exponent = len(digits) - shift, ""
    if x and not -6 < point < 9:
        point, exponent = 1, f"e{point - 1}"
    if point < 1:
        digits, point = "0" * (1 - point) + digits, 1
    text = f"{'-' if x < 0 else ''}{digits[:point]}.{digits[point:]}"
    if shifted.denominator == 1:
        return text.rstrip("0").rstrip(".") + exponent
    return text + "…" + exponent


def interval(low: Fraction | int, high: Fraction | int, scale: int = 1) -> str:
    return f"[{decimal(low, scale)}, {decimal(high, scale)}]"


def first_few(names: Iterable[str]) -> str:
    shown = [repr(name) for name in islice(names, MAX_SHOWN + 1)]
    return f"[{', '.join(shown if len(shown) <= MAX_SHOWN else [*shown[:-1], '…'])}]"
