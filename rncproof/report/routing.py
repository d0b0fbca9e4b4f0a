"""Where a diagram's states stand, and how its arrows run between them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]
_Pairs = NDArray[np.intp]

_ROW = 7
_STARTS = 24
_ROUNDS = 120


def place(size: int, arrows: Collection[tuple[int, int]]) -> Points:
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


def _distances(size: int, pairs: _Pairs) -> NDArray[np.float64]:
    """Floyd–Warshall, with separate parts kept just beyond the reach of any path."""
    distance = np.full((size, size), np.inf)
    distance[pairs[:, 0], pairs[:, 1]] = distance[pairs[:, 1], pairs[:, 0]] = 1
    np.fill_diagonal(distance, 0)
    for via in range(size):
        distance = np.minimum(distance, distance[:, via, None] + distance[via])
    distance[np.isinf(distance)] = distance[np.isfinite(distance)].max() + 1
    return distance


def _rows(distance: NDArray[np.float64]) -> Points:
    """From one end of the graph along rows that turn at the margin, which suits a chain."""
    end = distance.max(axis=1).argmax()
    ranks = distance[end].argsort(kind="stable").argsort()
    row, column = np.divmod(ranks, _ROW)
    points: Points = np.where(row % 2, _ROW - 1 - column, column) + 1j * row
    return points


def _relaxed(distance: NDArray[np.float64], ring: Points) -> Points:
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


Arrow = tuple[int, int]
_Floats = NDArray[np.float64]

_T = np.linspace(0, 1, 21)
_BERNSTEIN = np.stack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3], axis=1)
# The angle at which an arrow leaves the straight line, and the samples that may carry its label.
_BENDS = (0.0, 0.3, -0.3, 0.5, -0.5, 0.75, -0.75, 1.05, -1.05)
_STOPS = (10, 8, 12, 6, 14, 4, 16)
_COMPASS = np.exp(2j * np.pi * np.arange(16) / 16)
_LOOP = 46
_COLLISION = 40.0


@dataclass(frozen=True)
class Route:
    """A cubic Bézier curve, and a label whose `half` is half its width + i·half its height."""

    controls: Points
    centre: complex
    half: complex

    @cached_property
    def samples(self) -> Points:
        return _BERNSTEIN @ self.controls


@dataclass(frozen=True)
class Plan:
    states: Points
    routes: Mapping[Arrow, Route]
    start: Route


@dataclass(frozen=True)
class _Course:
    """A curve, the places for its label, and what each costs on an empty page."""

    controls: Points
    centres: Points
    costs: _Floats


# The arrow that comes from nowhere into state 0.
_START = (-1, 0)


def plan(size: int, labels: Mapping[Arrow, complex], radius: float) -> Plan:
    """Lays out arrows with labels of these half sizes, with more room while labels collide."""
    places = place(size, labels)
    widest = max((half.real for (a, b), half in labels.items() if a != b), default=0)
    spacing = 2 * radius + 2 * widest + 62
    for _ in range(3):
        states = places * spacing
        routes, collides = _route_all(states, {**labels, _START: 0j}, radius)
        if not collides:
            break
        spacing *= 1.25
    return Plan(states, {arrow: routes[arrow] for arrow in labels}, routes[_START])


def _route_all(
    states: Points, labels: Mapping[Arrow, complex], radius: float
) -> tuple[dict[Arrow, Route], bool]:
    def urgency(arrow: Arrow) -> tuple[int, float]:
        """Short arrows have the least choice, and loops the most."""
        if arrow == _START or arrow[0] == arrow[1]:
            return 1, arrow != _START
        return 0, round(abs(states[arrow[0]] - states[arrow[1]]))

    courses = {
        arrow: list(_courses(states, arrow, labels[arrow], radius, arrow[::-1] in labels))
        for arrow in sorted(labels, key=urgency)
    }
    routes: dict[Arrow, Route] = {}
    # In the second round each arrow chooses again, knowing all the others.
    for _ in range(2):
        for arrow, choices in courses.items():
            routes.pop(arrow, None)
            routes[arrow] = _best(choices, labels[arrow], list(routes.values()))
    centres = np.array([route.centre for route in routes.values()])
    halves = np.array([route.half for route in routes.values()])
    on_labels = _inside(centres[:, None] - centres, halves[:, None] + halves)
    np.fill_diagonal(on_labels, False)
    on_states = _clearance(centres[:, None] - states, halves[:, None]) < radius
    # A loop's label stands free, so on another arrow it would be taken for that arrow's.
    loops = [a == b for a, b in routes]
    points = np.concatenate([route.samples for (a, b), route in routes.items() if a != b])
    on_arrows = _inside(centres[loops, None] - points, halves[loops, None])
    return routes, bool(on_labels.any() or on_states.any() or on_arrows.any())


def _courses(
    states: Points, arrow: Arrow, half: complex, radius: float, has_return: bool
) -> Iterator[_Course]:
    if arrow == _START:
        shapes = _entries(states[0], radius)
    elif arrow[0] == arrow[1]:
        shapes = _loops(states[arrow[0]], half, radius)
    else:
        shapes = _arcs(states[arrow[0]], states[arrow[1]], radius, has_return)
    others = np.delete(states, [state for state in arrow if state >= 0])
    for shape in shapes:
        nearest = np.abs((_BERNSTEIN @ shape.controls)[:, None] - others).min(axis=0)
        grazes = np.maximum(radius + 14 - nearest, 0).sum() + _COLLISION * (nearest < radius).sum()
        covers = (_clearance(shape.centres[:, None] - states, half) < radius + 6).sum(axis=1)
        yield _Course(shape.controls, shape.centres, shape.costs + grazes + _COLLISION * covers)


def _arcs(tail: complex, head: complex, radius: float, has_return: bool) -> Iterator[_Course]:
    ahead = (head - tail) / abs(head - tail)
    for bend in _BENDS:
        # Two arrows between the same states each keep to their own left.
        cost = 4 * abs(bend) + (6 if has_return and bend <= 0 else 0)
        leave, enter = ahead * np.exp(-1j * bend), -ahead * np.exp(1j * bend)
        first, last = tail + radius * leave, head + radius * enter
        reach = abs(last - first) / 2.8
        controls = np.array([first, first + reach * leave, last + reach * enter, last])
        off_centre = 0.5 * np.abs(np.array(_STOPS) - 10)
        yield _Course(controls, _BERNSTEIN[list(_STOPS)] @ controls, cost + off_centre)


def _loops(state: complex, half: complex, radius: float) -> Iterator[_Course]:
    for out in _COMPASS:
        sides = out * np.exp(1j * np.array([-0.42, -0.5, 0.5, 0.42]))
        controls = state + sides * (radius + np.array([0, _LOOP, _LOOP, 0]))
        extent = abs(out.real) * half.real + abs(out.imag) * half.imag
        centre = _BERNSTEIN[10] @ controls + out * (extent + 3)
        cost = 0.4 * out.imag + 0.8 * abs(out.real) + 0.5 * abs((out**2).imag)
        yield _Course(controls, np.array([centre]), np.array([cost]))


def _entries(state: complex, radius: float) -> Iterator[_Course]:
    for out in _COMPASS:
        controls = state + out * (radius + np.linspace(32, 0, 4))
        yield _Course(controls, controls[:1], np.array([2 * out.real]))


def _best(courses: Sequence[_Course], half: complex, placed: Sequence[Route]) -> Route:
    curves = np.array([_BERNSTEIN @ course.controls for course in courses])
    centres = np.array([course.centres for course in courses])
    costs = np.array([course.costs for course in courses])
    if placed:
        points = np.concatenate([route.samples for route in placed])
        # Most of a large picture is too far away to matter.
        span = np.concatenate([curves.ravel(), centres.ravel()])
        points = points[_inside(points - _middle(span), _half_size(span) + half + 12 + 12j)]
        labels = np.array([route.centre for route in placed])
        halves = np.array([route.half for route in placed])
        beside = _inside(curves[..., None] - points, 7 + 7j).sum(axis=2).clip(max=1)
        hidden = _inside(curves[..., None] - labels, halves + 4 + 4j).any(axis=1)
        # Arrowheads that touch cannot be told apart.
        costs += (0.8 * beside.sum(axis=1) + 2 * beside[:, -1] + 5 * hidden.sum(axis=1))[:, None]
        covered = _inside(centres[..., None] - points, half + 4 + 4j).sum(axis=2)
        costs += 4 * (covered > 0) + covered.clip(max=6)
        costs += _COLLISION * _inside(centres[..., None] - labels, half + halves + 12 + 4j).sum(2)
    course, stop = divmod(int(np.argmin(costs.round(6))), costs.shape[1])
    return Route(courses[course].controls, complex(centres[course, stop]), half)


def _middle(points: Points) -> complex:
    return complex(points.real.min(), points.imag.min()) + _half_size(points)


def _half_size(points: Points) -> complex:
    return complex(np.ptp(points.real), np.ptp(points.imag)) / 2


def _inside(offsets: Points, half: Points | complex) -> NDArray[np.bool_]:
    return (np.abs(offsets.real) < half.real) & (np.abs(offsets.imag) < half.imag)


def _clearance(offsets: Points, half: Points | complex) -> _Floats:
    """The distance of points from a rectangle around 0."""
    across, down = np.abs(offsets.real) - half.real, np.abs(offsets.imag) - half.imag
    return np.hypot(np.maximum(across, 0), np.maximum(down, 0))
