"""Where a diagram's states stand, and how its arrows run between them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rncproof.network.arrays import Floats

Arrow = tuple[int, int]
Points = NDArray[np.complex128]
_Pairs = NDArray[np.intp]

_ROW = 7
_STARTS = 24
_ROUNDS = 120


def place(size: int, arrows: Collection[Arrow]) -> Points:
    """Positions at least 1 apart, with state 0 towards the left. The same on every call."""
    links = sorted({(min(arrow), max(arrow)) for arrow in arrows if arrow[0] != arrow[1]})
    if size <= 2 or not links:
        return np.arange(size, dtype=np.complex128)
    pairs = np.array(links, dtype=np.intp)
    ring = -np.exp(2j * np.pi * np.arange(size) / size)
    distance = _distances(size, pairs)
    candidates = [_rows(distance), *_relaxed(distance, ring), ring]
    best = min(map(_spaced, candidates), key=lambda points: round(_clutter(points, pairs), 2))
    return _upright(best, pairs)


def _distances(size: int, pairs: _Pairs) -> Floats:
    """Floyd–Warshall, with separate parts kept just beyond the reach of any path."""
    distance = np.full((size, size), np.inf)
    distance[pairs[:, 0], pairs[:, 1]] = distance[pairs[:, 1], pairs[:, 0]] = 1
    np.fill_diagonal(distance, 0)
    for via in range(size):
        distance = np.minimum(distance, distance[:, via, None] + distance[via])
    distance[np.isinf(distance)] = distance[np.isfinite(distance)].max() + 1
    return distance


def _rows(distance: Floats) -> Points:
    """From one end of the graph along rows that turn at the margin, which suits a chain."""
    end = distance.max(axis=1).argmax()
    ranks = distance[end].argsort(kind="stable").argsort()
    row, column = np.divmod(ranks, _ROW)
    points: Points = np.where(row % 2, _ROW - 1 - column, column) + 1j * row
    return points


def _relaxed(distance: Floats, ring: Points) -> Points:
    """Stress majorisation (Gansner, Koren and North) from many starts at once."""
    size = len(ring)
    if size > _ROW:
        # A long chain curls up, instead of making the picture too wide to read.
        distance = np.minimum(distance, 5.0)
    weights = (1 - np.eye(size)) / np.maximum(distance, 1) ** 2
    solve = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    scatter = np.random.default_rng(0).normal(size=(2, _STARTS, size))
    points: Points = scatter[0] + 1j * scatter[1]
    points[0] = ring
    for _ in range(_ROUNDS):
        apart = points[:, :, None] - points[:, None, :]
        gaps = np.maximum(np.abs(apart), 1e-9)
        # States that are too close push each other away, whatever the graph says.
        push = weights * distance + 2 * np.maximum(0.9 - gaps, 0)
        points = (push * apart / gaps).sum(axis=2) @ solve
    return points


def _spaced(points: Points) -> Points:
    gaps = np.abs(points[:, None] - points)[np.triu_indices(len(points), 1)]
    return points / max(float(gaps.min()), 1e-9)


def _clutter(points: Points, pairs: _Pairs) -> float:
    """Crossings, states that lie on other states' links, and the length of all links."""
    tails, spans = points[pairs[:, 0]], points[pairs[:, 1]] - points[pairs[:, 0]]
    # Each state in the frame in which a link runs from 0 to 1.
    seen = (points - tails[:, None]) / spans[:, None]
    aside = seen.imag * np.abs(spans)[:, None]
    blocked = (seen.real > 0.05) & (seen.real < 0.95) & (np.abs(aside) < 0.25)
    straddles = aside[:, pairs[:, 0]] * aside[:, pairs[:, 1]] < -1e-6
    return float((straddles & straddles.T).sum() / 2 + 1.5 * blocked.sum() + np.abs(spans).sum())


def _upright(points: Points, pairs: _Pairs) -> Points:
    """Turned so that links are level or upright, the picture is low, and the start is left."""
    points = points - points.mean()
    spans = points[pairs[:, 1]] - points[pairs[:, 0]]
    level = np.conj(spans / np.abs(spans))
    turns = np.concatenate([level * quarter for quarter in (1, 1j, -1, -1j)])

    def awkwardness(turn: complex) -> float:
        turned = points * turn
        slant = np.abs(np.sin(2 * np.angle(spans * turn))).mean()
        start = turned[0].real - turned.real.min()
        return round(float(2 * slant + 0.7 * np.ptp(turned.imag) + 0.6 * start), 3)

    best: Points = points * min(turns, key=awkwardness)
    return best.conj() if best[0].imag > 0.01 else best


_T = np.linspace(0, 1, 21)
_BERNSTEIN = np.stack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3], axis=1)
# The angle at which an arrow leaves the straight line, and the samples that may carry its label.
_BENDS = np.array([0.0, 0.3, -0.3, 0.5, -0.5, 0.75, -0.75, 1.05, -1.05])
_STOPS = np.array([10, 8, 12, 6, 14, 4, 16])
_COMPASS = np.exp(2j * np.pi * np.arange(16)[:, None] / 16)
_LOOP = 46
_COLLISION = 40.0
# The arrow that comes from nowhere into state 0.
START = (-1, 0)


class Route(NamedTuple):
    """A cubic Bézier curve, and a label whose `half` is half its width + i·half its height."""

    controls: Points
    samples: Points
    centre: complex
    half: complex


# A row for each curve that an arrow may take: its controls, the places for its label, and what each
# of those costs on an empty page.
_Courses = tuple[Points, Points, Floats]


def plan(
    size: int, labels: Mapping[Arrow, complex], radius: float
) -> tuple[Points, dict[Arrow, Route]]:
    """Lays out arrows with labels of these half sizes, with more room while labels collide."""
    places = place(size, labels)
    widest = max((half.real for (a, b), half in labels.items() if a != b), default=0)
    spacing = 2 * radius + 2 * widest + 62
    for growth in (1, 1.25, 1.25**2):
        states = places * spacing * growth
        routes = _routes(states, {**labels, START: 0j}, radius)
        if not _labels_collide(states, routes, radius):
            break
    return states, routes


def _routes(states: Points, labels: Mapping[Arrow, complex], radius: float) -> dict[Arrow, Route]:
    def urgency(arrow: Arrow) -> tuple[int, float]:
        """Short arrows have the least choice, and loops the most."""
        if arrow == START or arrow[0] == arrow[1]:
            return 1, arrow != START
        return 0, round(abs(states[arrow[0]] - states[arrow[1]]))

    courses = {arrow: _courses(states, arrow, labels, radius) for arrow in labels}
    routes: dict[Arrow, Route] = {}
    # In the second round each arrow chooses again, knowing all the others.
    for arrow in 2 * sorted(labels, key=urgency):
        routes.pop(arrow, None)
        routes[arrow] = _best(courses[arrow], labels[arrow], routes.values())
    return routes


def _labels_collide(states: Points, routes: Mapping[Arrow, Route], radius: float) -> bool:
    _, samples, centres, halves = map(np.array, zip(*routes.values(), strict=True))
    on_labels = _inside(centres[:, None] - centres, halves[:, None] + halves)
    np.fill_diagonal(on_labels, False)
    on_states = _clearance(centres[:, None] - states, halves[:, None]) < radius
    # A loop's label stands free, so on another arrow it would be taken for that arrow's.
    loops = np.array([a == b for a, b in routes])
    on_arrows = _inside(centres[loops, None] - samples[~loops].ravel(), halves[loops, None])
    return bool(on_labels.any() or on_states.any() or on_arrows.any())


def _courses(
    states: Points, arrow: Arrow, labels: Mapping[Arrow, complex], radius: float
) -> _Courses:
    tail, head = states[list(arrow)]
    if arrow == START:
        controls = head + _COMPASS * (radius + np.linspace(32, 0, 4))
        centres, costs = controls[:, :1], 2 * _COMPASS.real
    elif arrow[0] == arrow[1]:
        controls, centres, costs = _loops(head, labels[arrow], radius)
    else:
        controls, centres, costs = _arcs(tail, head, radius, has_return=arrow[::-1] in labels)
    others = np.delete(states, [state for state in arrow if state >= 0])
    nearest = np.abs((controls @ _BERNSTEIN.T)[..., None] - others).min(axis=1, keepdims=True)
    grazes = np.maximum(radius + 14 - nearest, 0) + _COLLISION * (nearest < radius)
    covers = _clearance(centres[..., None] - states, labels[arrow]) < radius + 6
    return controls, centres, costs + grazes.sum(axis=2) + _COLLISION * covers.sum(axis=2)


def _arcs(tail: complex, head: complex, radius: float, has_return: bool) -> _Courses:
    ahead = (head - tail) / abs(head - tail)
    leave, enter = ahead * np.exp(-1j * _BENDS), -ahead * np.exp(1j * _BENDS)
    first, last = tail + radius * leave, head + radius * enter
    reach = np.abs(last - first) / 2.8
    controls = np.stack([first, first + reach * leave, last + reach * enter, last], axis=1)
    # Two arrows between the same states each keep to their own left.
    costs = 4 * np.abs(_BENDS) + 6 * (has_return & (_BENDS <= 0))
    return controls, controls @ _BERNSTEIN[_STOPS].T, costs[:, None] + 0.5 * np.abs(_STOPS - 10)


def _loops(state: complex, half: complex, radius: float) -> _Courses:
    out = _COMPASS
    sides = out * np.exp(1j * np.array([-0.42, -0.5, 0.5, 0.42]))
    controls = state + sides * (radius + np.array([0, _LOOP, _LOOP, 0]))
    extent = np.abs(out.real) * half.real + np.abs(out.imag) * half.imag
    centres = controls @ _BERNSTEIN[[10]].T + out * (extent + 3)
    return controls, centres, 0.4 * out.imag + 0.8 * np.abs(out.real) + 0.5 * np.abs((out**2).imag)


def _best(courses: _Courses, half: complex, placed: Collection[Route]) -> Route:
    controls, centres, costs = courses
    curves = controls @ _BERNSTEIN.T
    if placed:
        _, points, labels, halves = map(np.array, zip(*placed, strict=True))
        # Most of a large picture is too far away to matter.
        span = np.hstack([curves, centres]) - curves.mean()
        points = points[np.abs(points - curves.mean()) < np.abs(span).max() + abs(half) + 12]
        beside = _inside(curves[..., None] - points, 7 + 7j).sum(axis=2).clip(max=1)
        hidden = _inside(curves[..., None] - labels, halves + 4 + 4j).any(axis=1)
        # Arrowheads that touch cannot be told apart.
        crowding = 0.8 * beside.sum(axis=1) + 2 * beside[:, -1] + 5 * hidden.sum(axis=1)
        covered = _inside(centres[..., None] - points, half + 4 + 4j).sum(axis=2)
        costs = costs + crowding[:, None] + 4 * (covered > 0) + covered.clip(max=6)
        costs += _COLLISION * _inside(centres[..., None] - labels, half + halves + 12 + 4j).sum(2)
    course, stop = divmod(int(np.argmin(costs.round(6))), costs.shape[1])
    return Route(controls[course], curves[course], complex(centres[course, stop]), half)


def _inside(offsets: Points, half: Points | complex) -> NDArray[np.bool_]:
    return (np.abs(offsets.real) < half.real) & (np.abs(offsets.imag) < half.imag)


def _clearance(offsets: Points, half: Points | complex) -> Floats:
    """The distance of points from a rectangle around 0."""
    across, down = np.abs(offsets.real) - half.real, np.abs(offsets.imag) - half.imag
    return np.hypot(np.maximum(across, 0), np.maximum(down, 0))
