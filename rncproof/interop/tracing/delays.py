"""Shifts in a row, which may give nothing but their padding on every word traced so far."""

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.tracing.graph import Traced
from rncproof.interop.tracing.source import Recovery

# No step looks back further than this.
_LONGEST_DELAY = 128


class Delays:
    """What the traces of one program have shown. Any operator may shift, so values are watched."""

    def __init__(self) -> None:
        self._delay = self._length = 0

    def note(self, x: Traced) -> None:
        """Its delay is the number of constants that stand before the first two letters."""
        self._length = max(self._length, x.graph.length)
        times = x.graph["time"][x.nodes]
        if not times.size or times.min() >= 0:
            return
        for axis in range(times.ndim):
            rows = np.moveaxis(times, axis, -1)
            for row in (rows, rows[..., ::-1]):
                is_padding = np.maximum.accumulate(row, axis=-1) < 0
                is_last = is_padding[..., :-2] & (row[..., 1:-1] == 0) & (row[..., 2:] == 1)
                self._delay = max(self._delay, 1 + int(is_last.nonzero()[-1].max(initial=-1)))

    def verify(self, recovery: Recovery) -> None:
        """Traces further by each delay that is seen, which brings the next shift into sight."""
        length, verified = self._length + 1, 0
        while self._delay > verified:
            verified = self._delay
            cause = f"delays the word by {verified:,} letters or more"
            if verified > _LONGEST_DELAY:
                raise InputError(f"{cause}; that is too long to trace")
            try:
                recovery.verify(length + verified)
            except InputError as error:
                raise InputError(f"{cause}: {error}") from None
