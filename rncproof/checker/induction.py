"""The rules `start`, `step`, `output` and `length`: one induction for both kinds of invariant.

Each path of the invariant is followed from its box or from the start, and each landing must accept
its image (section 10). Boxes are the case of paths of one letter, in intervals, where the output is
judged on each box and not on each image (section 6).
"""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from heapq import heappop, heappush
from itertools import cycle
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

from .arrays import PLAIN
from .boxes import Box, ceil_div, check_inside, floor_at, halves, outward
from .errors import Rejected, Unplaced, interval
from .formats.certificate import Cut, Exit, Frame, Header, Invariant, Onward, Slice, Step, Target
from .formats.machine import Allowed, Machine
from .outputs import Hulls, Reading, judge_of

State = TypeVar("State")  # What an arithmetic knows of a set of the network's states.
Pieces = list[tuple[Box, int, list[Step]]]  # Each with the index of its box, and its leaves.
Way = tuple[State, int, Onward, str]  # A state goes on from s by this landing, at this place.


class Arithmetic(Protocol[State]):
    def capacity(self, depth: int) -> tuple[int, int]:
        """How many images to ask for at once, and under how many letters at most."""

    def start(self) -> State:
        """The state after `prefix`."""

    def enter(self, boxes: Sequence[Box]) -> list[State]: ...

    def images(self, states: Sequence[State], inputs: Sequence[Box]) -> list[State]:
        """Of each state under the first input box, then under the second, and so on."""

    def box(self, state: State) -> Box: ...

    def read(self, states: Sequence[State]) -> list[Reading]:
        """The readout after `suffix`."""

    def read_roughly(self, states: Sequence[State]) -> Hulls | None:
        """Wider enclosures than those, for many states at a time, if they come cheaply."""


class Setting(NamedTuple):
    """What every path of an invariant is checked against. Its boxes are over `scale`."""

    header: Header
    machine: Machine
    is_carried: bool
    scale: int
    inputs: list[Box]
    boxes: list[Box]
    labels: list[int]
    frames: list[Frame]
    sums: list[tuple[int, Box]]
    has_absent_bounds: bool

    def arithmetic(self, use_numpy: bool) -> Arithmetic[Any]:
        # Imported here, so that a check loads only the arithmetic that it uses.
        if not self.is_carried:
            from .intervals import IntervalArithmetic

            return IntervalArithmetic(self.header, self.scale, use_numpy=use_numpy)
        from .forms import FormArithmetic

        kind = FormArithmetic
        if self.has_absent_bounds:
            from .unbounded import UnboundedArithmetic

            kind = UnboundedArithmetic
        if not use_numpy:
            return kind(self.header, PLAIN)
        from .numpy_arrays import BUFFERS
        from .numpy_matrices import NUMPY

        arithmetic = kind(self.header, NUMPY)
        weakref.finalize(arithmetic, BUFFERS.spare.clear)
        return arithmetic


def setting_of(invariant: Invariant, scale: int) -> Setting:
    inputs = [outward(box, scale) for box in invariant.inputs]
    boxes = [outward(box, scale) for box in invariant.boxes]
    sums = [(frame, outward(box, scale)) for frame, box in invariant.sums]
    header, machine, is_carried = invariant.header, invariant.machine, invariant.is_carried
    labels, frames, absent = invariant.labels, invariant.frames, invariant.has_absent_bounds
    return Setting(header, machine, is_carried, scale, inputs, boxes, labels, frames, sums, absent)


class Induction(Generic[State]):
    """States that are carried on wait until enough of the same depth make a batch."""

    def __init__(self, setting: Setting, arithmetic: Arithmetic[State]) -> None:
        self.setting, self.machine, self.arithmetic = setting, setting.machine, arithmetic
        self.judge = judge_of(setting.header.model.output, setting.header.float32)
        self.asked = [(x, self.machine.reads_answers(q)) for q, x in enumerate(self.machine.output)]
        self.waiting: dict[int, list[tuple[State, list[Step]]]] = defaultdict(list)
        self.waiting_images: dict[int, int] = defaultdict(int)
        self.rule = "step"  # That of a landing after some letters.
        self.images = 0
        self.capacity = cache(arithmetic.capacity)
        self.frames: Any = None
        if setting.frames:  # Then the invariant is carried, and the arithmetic is that of forms.
            from .frames import Frames

            self.frames = Frames(cast(Any, arithmetic), setting.frames, setting.sums)

    def check_start(self, start: Step) -> None:
        """`start` accepts X₀, arriving at q₀. Under `ignore_empty`, X₀ is not judged."""
        self.rule = "step" if self.setting.is_carried else "start"
        self.accept([self.arithmetic.start()], [start], 0, not self.setting.header.ignore_empty)
        self.finish()
        self.rule = "step"

    def check_steps(self, pieces: Pieces) -> None:
        """Each leaf of a box's trees accepts the image of its piece."""
        count, _ = self.capacity(1)
        for i in range(0, len(pieces), count):
            some, boxes, steps = zip(*pieces[i : i + count], strict=True)
            states = self.frames.enter(some, boxes) if self.frames else self.arithmetic.enter(some)
            for state, own in zip(states, steps, strict=True):
                self.carry(state, own, 1)
        self.finish()

    def check_output(self, label: int, piece: Box, place: str) -> None:
        """A leaf of a box's output tree meets the output of its label."""
        if (allowed := self.machine.output[label]) is not None:
            (reading,) = self.arithmetic.read(self.arithmetic.enter([piece]))
            self.judge.check(reading, allowed, place)

    def accept(self, states: list[State], steps: list[Step], depth: int, judged: bool) -> None:
        """Each step's landing accepts its state, which has arrived after `depth` letters."""
        rule = self.rule if depth else "start"
        readings = self.judge_all(states, steps) if judged and self.setting.is_carried else {}
        for i, step in enumerate(steps):
            self.check_named(step, readings.get(i), rule)
        ways = (
            (state, s, onward, step.place)
            for state, step in zip(states, steps, strict=True)
            for s, onward in step.landing.items()
        )
        self.go_on(ways, depth, rule)

    def go_on(self, ways: Iterable[Way[State]], depth: int, rule: str) -> None:
        """Part 3 of accepting: each state lands in boxes, is carried on, or is sliced."""
        sliced: list[tuple[State, int, Slice]] = []
        for state, s, onward, place in ways:
            if isinstance(onward, list):
                self.carry(state, onward, depth + 1)
            elif isinstance(onward, Slice):
                sliced.append((state, s, onward))
            else:
                self.check_covers(onward, state, self.arithmetic.box(state), s, rule, place)
        if self.frames:
            self.frames.finish()
        if sliced:
            count = ceil_div(self.capacity(depth)[0], 2)  # So that their parts make one batch.
            for i in range(0, len(sliced), count):
                self.go_on(self.parts(sliced[i : i + count]), depth, rule)

    def parts(self, sliced: list[tuple[State, int, Slice]]) -> list[Way[State]]:
        """Only a carried invariant has slices, so the arithmetic is that of forms."""
        from .slices import parts_of

        pairs: Any = [(state, own) for state, _, own in sliced]
        lows, highs = cast(list[list[State]], parts_of(cast(Any, self.arithmetic), pairs))
        ways: list[Way[State]] = []
        for low, (_, s, own) in zip(lows, sliced, strict=True):
            ways.append((low, s, own.low, f"{own.place}.low"))
        for high, (_, s, own) in zip(highs, sliced, strict=True):
            ways.append((high, s, own.high, f"{own.place}.high"))
        return ways

    def judge_all(self, states: list[State], steps: list[Step]) -> dict[int, Reading]:
        """Each state meets the output where it arrives. Gives readings, by position, for cases."""
        groups: dict[tuple[Allowed, bool], list[int]] = defaultdict(list)
        for i, step in enumerate(steps):
            groups[self.asked[step.arrival]].append(i)
        readings: dict[int, Reading] = {}
        for (allowed, reads_answers), group in groups.items():
            if not reads_answers:
                group = [] if allowed is None else self.doubtful(states, group, allowed)
            found = self.arithmetic.read([states[i] for i in group]) if group else []
            for i, reading in zip(group, found, strict=True):
                readings[i] = reading
                if allowed is not None:
                    self.judge.check(reading, allowed, steps[i].place)
        return readings

    def doubtful(self, states: list[State], group: list[int], allowed: frozenset[str]) -> list[int]:
        """Most states are so far from a tie that a rough reading settles many at once."""
        hull = self.arithmetic.read_roughly([states[i] for i in group])
        if hull is None or self.judge.least is None:
            return group

        def among(start: int, stop: int) -> list[int]:
            if self.judge.has_seen_worse(hull(start, stop), allowed):
                return []
            if stop - start == 1:
                return [group[start]]
            middle = (start + stop) // 2
            return among(start, middle) + among(middle, stop)

        return among(0, len(group))

    def check_named(self, step: Step, reading: Reading | None, rule: str) -> None:
        """The landing names every live state that the run may go on from."""
        q = step.arrival
        if q in step.landing and self.machine.then[q] is None:
            return
        if not self.setting.is_carried and self.machine.output[q] is not None:
            raise Rejected(rule, f"{step.place} lands in no box, but state {q} asks something")
        for label, states in self.machine.cases(q):
            missing = (states & self.machine.live).difference(step.landing)
            if not missing:
                continue
            if label is None or reading is None or not self.judge.excludes(reading, label):
                found = f"the run may go on from state {min(missing)}, which is live"
                raise Rejected(rule, f"{step.place}: {found}, and has no landing")

    def check_covers(
        self, target: Target, state: State, image: Box, label: int, rule: str, place: str
    ) -> None:
        """Each point of the state that is in `image` lies in a box with this label."""
        setting = self.setting
        if target is None:
            found = " × ".join(interval(*side, setting.scale) for side in image)
            raise Rejected(rule, f"{place}: {found} reaches a null branch")
        if isinstance(target, Cut):
            at, (low, high) = floor_at(target.at, setting.scale), image[target.axis]
            if high <= at:
                self.check_covers(target.low, state, image, label, rule, place)
            elif low >= at:
                self.check_covers(target.high, state, image, label, rule, place)
            else:
                below, above = halves(image, target.axis, at)
                self.check_covers(target.low, state, below, label, rule, place)
                self.check_covers(target.high, state, above, label, rule, place)
        elif setting.labels[target] != label:
            found = f"box {target} has the label {setting.labels[target]}"
            raise Rejected(rule, f"{place}: {found}, not {label}")
        else:
            names, place = setting.header.coordinates, f"{place}, into box {target}"
            check_inside(image, setting.boxes[target], names, setting.scale, rule, place)
            if self.frames:
                self.frames.land(state, target, rule, place)

    def carry(self, state: State, steps: list[Step], depth: int) -> None:
        """Each step is to accept an image of the state, as letter `depth` of its path."""
        self.waiting[depth].append((state, steps))
        self.waiting_images[depth] += len(steps)
        if self.waiting_images[depth] >= self.capacity(depth)[0]:
            self.advance(depth)

    def finish(self) -> None:
        while self.waiting:
            self.advance(min(self.waiting))

    def advance(self, depth: int) -> None:
        """Takes the images of all that wait at this depth, in batches with the same inputs."""
        _, most = self.capacity(depth)
        batches: dict[tuple[int, ...], list[tuple[State, list[Step]]]] = defaultdict(list)
        del self.waiting_images[depth]
        for state, steps in self.waiting.pop(depth):
            for some in (steps[i : i + most] for i in range(0, len(steps), most)):
                batches[tuple([step.inputs for step in some])].append((state, some))
        for inputs, members in batches.items():
            boxes = [self.setting.inputs[i] for i in inputs]
            count = -(-self.capacity(depth)[0] // len(boxes))
            for some_members in (members[i : i + count] for i in range(0, len(members), count)):
                states, own_steps = zip(*some_members, strict=True)
                steps = [step for of_letter in zip(*own_steps, strict=True) for step in of_letter]
                self.accept_images(states, boxes, steps, depth)
                self.images += len(steps)

    def accept_images(
        self, states: Sequence[State], inputs: list[Box], steps: list[Step], depth: int
    ) -> None:
        """A fault that has no place is looked for again, one image at a time."""
        try:
            self.accept(self.arithmetic.images(states, inputs), steps, depth, judged=True)
        except Unplaced as fault:
            if len(steps) > 1:
                for state, step in zip(cycle(states), steps):
                    self.accept_images([state], [self.setting.inputs[step.inputs]], [step], depth)
            raise Rejected(fault.rule, f"{steps[0].place}: {fault.message}") from None


def check_length(exits: Sequence[Sequence[Exit]], max_length: int) -> None:
    """No word of up to `max_length` letters reaches an open leaf (section 11).

    This is Dijkstra's algorithm, which meets the boxes in the order of their distances.
    """
    start, *boxes = exits
    pending: list[tuple[int, int]] = []

    def follow(own: Sequence[Exit], distance: int, place: str) -> None:
        for letters, named in own:
            for box in named or ():
                heappush(pending, (distance + letters, box))
            if named is None and distance + letters <= max_length:
                found = f"an open leaf at distance {distance + letters}"
                raise Rejected("length", f"{place} has {found}, not above {max_length}")

    follow(start, 0, "the start")
    met = set()
    while pending:
        distance, box = heappop(pending)
        if box not in met:
            met.add(box)
            follow(boxes[box], distance, f"box {box}")
