"""The limits of sections 8, 10 and 12."""

from .errors import Unreadable

MAX_BYTES = 128 << 20
MAX_NESTING = 200
MAX_NUMBER_LENGTH = 2000
MAX_EXPONENT = 2000
MAX_PRECISION = 8192
MAX_WORD_LENGTH = 10_000_000
MAX_SETTLE = 1_000_000
MAX_BITS = 32768
MAX_CARRIES = 64
MAX_GENERATORS = 1 << 26
MAX_OVER = 12
MAX_LISTED_SIGNALS = 16
MAX_SIGNAL_LENGTH = 256
MAX_SEARCH = 1 << 22


def limit(amount: int, most: int, what: str) -> int:
    if amount > most:
        raise Unreadable("limit", f"{what} is past the limit of {most:,}")
    return amount
