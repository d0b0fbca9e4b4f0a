"""Numbers as a certificate spells them.

They stay text until someone needs a value, since an invariant may hold millions of them.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from rncproof.exact import format_number, parse_number
from rncproof.network.model import Interval

# A decimal or a ratio, such as "-0.25" or "1/3". `parse_number` gives its value.
Numeral = str
Ends = tuple[Numeral, Numeral]
# One interval for each of the certificate's coordinates.
Bounds = tuple[Ends, ...]
# As `load_json` gives it.
JsonNumber = str | int | Fraction


def numeral(number: JsonNumber) -> Numeral:
    return number if isinstance(number, str) else format_number(Fraction(number))


def ends_of(interval: Sequence[JsonNumber]) -> Ends:
    low, high = interval
    return numeral(low), numeral(high)


def bounds_of(intervals: Iterable[Sequence[JsonNumber]]) -> Bounds:
    return tuple(map(ends_of, intervals))


def interval_of(ends: Ends) -> Interval:
    low, high = ends
    return parse_number(low), parse_number(high)


def intervals_of(bounds: Bounds) -> tuple[Interval, ...]:
    return tuple(map(interval_of, bounds))
