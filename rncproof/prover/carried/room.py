"""Room round a box that has grown, so that it need not grow again and again by a little."""

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask, widths
from rncproof.prover.carried.anchors import START, Anchors
from rncproof.prover.carried.metric import squashing_slope
from rncproof.prover.carried.table import Table

# Room costs much, since the first steps from a box magnify its width. These are shares of the
# box's own radius, of its scale, and of its scale for one leap.
_OF_THE_RADIUS, _OF_THE_SCALE, _LEAP = 0.03, 0.004, 0.2
_LEAST_ROOM = 1e-7
_RISES_BEFORE_A_LEAP = 2
_TURNS_BETWEEN_LEAPERS = 4


class Room(Table):
    """Remembers the bounds that each box had when it was last given room."""

    def __init__(self, anchors: Anchors) -> None:
        bounds = anchors.bounds.shape[1]
        self._anchors, self._turn = anchors, 0
        self.before, self.rises = np.zeros((2, 0, bounds))
        self.is_known = np.zeros(0, dtype=bool)
        # For each bound, the box that may leap, and the turn in which it last did.
        self._leapers: dict[int, tuple[int, int]] = {}

    def forget(self, boxes: Indices) -> None:
        self.is_known[boxes], self.rises[boxes] = False, 0

    def give(self, boxes: Indices) -> None:
        anchors, boxes = self._anchors, boxes[boxes != START]
        self.new_rows(anchors.count - self.count)
        self._turn += 1
        bounds, labels = anchors.bounds[boxes], anchors.labels[boxes]
        is_new = ~self.is_known[boxes, None]
        rise = np.where(is_new, 0, bounds - self.before[boxes])
        self.rises[boxes] += rise > 0
        per_scale = anchors.scales[boxes, None] / anchors.metric.weights[labels]
        room = (
            _OF_THE_RADIUS * widths(bounds) / 2 + _OF_THE_SCALE * per_scale / bounds.shape[1] ** 0.5
        )
        # A slow unit would hand its room on from box to box, and add more each time.
        room = np.minimum(room * (1 - anchors.metric.retention[labels]), 0.1)
        room = np.repeat(room + _LEAST_ROOM, 2, axis=1)
        leap = np.minimum(
            rise * 2 ** np.minimum(self.rises[boxes] - _RISES_BEFORE_A_LEAP, 6),
            _LEAP * np.repeat(per_scale, 2, axis=1) / squashing_slope(bounds),
        )
        room += np.minimum(leap, 1 + np.abs(bounds)) * self._may_leap(boxes, rise > 0)
        wider = np.where(is_new | (rise > 0), rounded_up(bounds + room, room), bounds)
        for limit in (0, 1):  # Most activations end there.
            wider = np.where(bounds <= limit, np.minimum(wider, limit), wider)
        anchors.bounds[boxes] = self.before[boxes] = wider
        self.is_known[boxes] = True

    def _may_leap(self, boxes: Indices, has_risen: Mask) -> Mask:
        """A bound that keeps rising leaps ahead, but in one box at a time.

        If all the boxes of a cycle leapt, each would drive the next one further.
        """
        rises = np.where(has_risen, self.rises[boxes], 0)
        allowed = np.zeros_like(has_risen)
        for bound in np.flatnonzero((rises > _RISES_BEFORE_A_LEAP).any(axis=0)).tolist():
            leaper, turn = self._leapers.get(bound, (START, 0))
            if leaper == START or self._turn > turn + _TURNS_BETWEEN_LEAPERS:
                leaper = int(boxes[rises[:, bound].argmax()])
            allowed[:, bound] = (boxes == leaper) & (rises[:, bound] > _RISES_BEFORE_A_LEAP)
            if allowed[:, bound].any():
                self._leapers[bound] = leaper, self._turn
        return allowed


def rounded_up(bounds: Floats, room: Floats) -> Floats:
    """To as few decimals as the room allows, which keeps the certificate small."""
    scale = 10.0 ** np.maximum(np.ceil(-np.log10(room / 2)), 0)
    rounded: Floats = np.ceil(bounds * scale) / scale
    return rounded
