"""The constants of float32 arithmetic, and the rule `float32` (section 5)."""

from fractions import Fraction

from .boxes import Bounds
from .errors import Rejected, decimal
from .formats.model import Model, Sum

ROUNDING_BITS = 24  # One rounding errs by at most 2⁻²⁴ of its result.
STORING_BITS = 22  # Storing a number, perhaps by way of float64, moves it by under 2⁻²² of itself.
FLUSHING_BITS = 124  # Flushing a subnormal loses under 2⁻¹²⁴, with the roundings after it.
CURVE_BITS = 20
PRODUCT_BITS = 21  # Eight roundings.
MIX_BITS = 20  # Sixteen roundings.
MIX_FLUSHING_BITS = 122
OVERFLOW_BITS = 126
MAX_ROUNDINGS = 1 << 22


def roundings(unit: Sum) -> int:
    """k: no term of the sum meets more roundings."""
    return len(unit.weights) + len(unit.bias) + 4


def storing_error(x: Fraction) -> Fraction:
    """2⁻²²·|x| + 2⁻¹²⁴."""
    return Fraction(abs(x), 1 << STORING_BITS) + Fraction(1, 1 << FLUSHING_BITS)


def stored(bounds: Bounds) -> Bounds:
    """Where these numbers may lie once they are stored."""
    return tuple([(low - storing_error(low), high + storing_error(high)) for low, high in bounds])


def check_overflow(magnitude: int | Fraction, scale: int, what: str) -> None:
    if magnitude >= scale << OVERFLOW_BITS:
        raise Rejected("float32", f"{what} may overflow: {decimal(magnitude, scale)} reaches 2^126")


def check_constants(model: Model) -> None:
    """Every threshold, and every unit's k and weights."""
    check_overflow(max(map(abs, model.output.thresholds), default=0), 1, "a threshold")
    for unit in model.step + model.readout:
        if isinstance(unit, Sum):
            check_overflow(unit.largest_weight(), 1, f"unit {unit.name!r}")
            if roundings(unit) > MAX_ROUNDINGS:
                found = f"unit {unit.name!r} has k = {roundings(unit)}"
                raise Rejected("float32", f"{found}, above 2^22")
