"""Trees that cut images along coordinates and send each piece to a box."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rncproof.network.arrays import Floats, Indices


class Pieces(NamedTuple):
    """For each piece: its bounds, which of `images` it is cut from, and its box."""

    bounds: Floats
    origin: Indices
    box: Indices
    images: Floats


@dataclass(frozen=True)
class Forest:
    """Node t is a leaf for box `link[t]` if `coordinate[t]` is −1, or else a wall at `at[t]`.

    A wall's children are `link[t]` and `link[t] + 1`. An image that reaches no more than
    `leeway[t]` past a wall goes whole to one side: boxes may overlap, and pieces stay few.
    """

    coordinate: Indices
    at: Floats
    leeway: Floats
    link: Indices

    @staticmethod
    def of_leaves(count: int) -> "Forest":
        return Forest(np.full(count, -1), np.zeros(count), np.zeros(count), np.arange(count))

    def with_walls(
        self, leaves: Indices, coordinate: Indices, at: Floats, leeway: Floats, high_boxes: Indices
    ) -> "Forest":
        """The low side of each new wall keeps its leaf's box."""
        children = np.stack([self.link[leaves], high_boxes], axis=1).ravel()
        blank = np.zeros(len(children))
        grown = Forest(
            np.concatenate([self.coordinate, np.full(len(children), -1)]),
            np.concatenate([self.at, blank]),
            np.concatenate([self.leeway, blank]),
            np.concatenate([self.link, children]),
        )
        grown.coordinate[leaves], grown.at[leaves], grown.leeway[leaves] = coordinate, at, leeway
        grown.link[leaves] = len(self.link) + 2 * np.arange(len(leaves))
        return grown

    def renumbered(self, box_of: Indices) -> "Forest":
        link = self.link.copy()
        leaves = self.coordinate < 0
        link[leaves] = box_of[link[leaves]]
        return Forest(self.coordinate, self.at, self.leeway, link)

    def route(self, images: Floats, roots: Indices) -> Pieces:
        """Sends each image down its tree."""
        count, size = images.shape
        bounds, origin, node = images, np.arange(count), roots.copy()
        moving = np.flatnonzero(self.coordinate[node] >= 0)
        while len(moving):
            wall = node[moving]
            column, at = 2 * self.coordinate[wall], self.at[wall]
            flat, place = bounds.reshape(-1), moving * size + column
            above, below = flat[place] - at, flat[place + 1] + at
            both = np.minimum(above, below) > self.leeway[wall]
            node[moving] = self.link[wall] + ((above > below) & ~both)
            if len(straddling := np.flatnonzero(both)):
                cut, column, at = moving[straddling], column[straddling], at[straddling]
                fresh, count = slice(count, count + len(cut)), count + len(cut)
                if count > len(bounds):
                    bounds, origin, node = (_enlarged(a, 3 * count) for a in (bounds, origin, node))
                bounds[fresh], origin[fresh] = bounds.take(cut, axis=0), origin[cut]
                node[fresh] = node[cut] + 1
                added = np.arange(fresh.start, fresh.stop)
                bounds[cut, column], bounds[added, column + 1] = at, -at
                moving = np.concatenate([moving, added])
            moving = moving[self.coordinate[node[moving]] >= 0]
        return Pieces(bounds[:count], origin[:count], self.link[node[:count]], images)


def _enlarged(array: NDArray[Any], length: int) -> NDArray[Any]:
    larger = np.empty((length, *array.shape[1:]), dtype=array.dtype)
    larger[: len(array)] = array
    return larger
