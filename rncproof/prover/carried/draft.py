"""A proof in the making: boxes, their trees, and what is still pending."""

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.prover.carried.anchors import START, Anchors, Images
from rncproof.prover.carried.metric import Metric
from rncproof.prover.carried.stepping import Stepper
from rncproof.prover.carried.trees import UNREACHED, Forest
from rncproof.prover.problem import SearchProblem

ANY_LENGTH = UNREACHED - 1
# No path is carried further than this.
DEEPEST = 40
_LEAST_SCALE = 1e-5
_MOST_NODES = 12_000_000
# A carried proof may take this many checking budgets, since the checker shares it between cores.
_CHECKING_BUDGETS = 2.8


class Draft:
    """`wrong_word` is the latest word on which floats saw the network itself fail, if any."""

    def __init__(self, problem: SearchProblem, metric: Metric) -> None:
        self.problem, self.stepper = problem, Stepper(problem)
        self.anchors = Anchors(problem, metric, self.stepper.start())
        self.forest = Forest(len(problem.delta))
        self.wrong_word: Indices | None = None
        self.take_stock()

    def take_stock(self) -> float:
        """Brings `survey` up to date, and returns the work that this took."""
        self.forest.cover(self.anchors.count)
        self.survey = self.forest.survey(START)
        return 1000 + 0.1 * len(self.forest.leaves())

    @property
    def reached(self) -> Indices:
        return np.flatnonzero(self.survey.distances < UNREACHED)

    @property
    def length(self) -> int:
        """The length up to which it is a proof, or `ANY_LENGTH`."""
        unsettled = self.survey.distances[~self.anchors.settled[: self.anchors.count]]
        first_open = self.survey.pending_distances.min(initial=UNREACHED)
        return int(min(unsettled.min(initial=UNREACHED), first_open - 1))

    def checking_work(self, length: int) -> float:
        """Each leaf bears its share of the work on the nodes above it, down to that length."""
        nodes, leaves = self.forest.nodes, self.forest.leaves()
        shares = [0.0]
        for depth in range(1, DEEPEST + 2):
            shares.append((shares[-1] + self.stepper.checking_work(depth)) / nodes.letters)
        depths = nodes.depth[leaves]
        cut_at = np.clip(length - self.survey.distances[nodes.owner[leaves]], 0, depths)
        return float((np.array(shares)[cut_at] * (1 / nodes.letters) ** (depths - cut_at)).sum())

    def is_hopeless(self, length: int) -> bool:
        return bool(
            self.checking_work(length) > _CHECKING_BUDGETS * self.problem.checking_budget
            or self.anchors.scales[self.reached].min() < _LEAST_SCALE
            or self.forest.nodes.count > _MOST_NODES
        )

    def look_for_a_wrong_word(self, failing: Images) -> None:
        margins = self.problem.output_margins.margins(failing.points, failing.labels)
        if self.wrong_word is None and not margins.min() > 0:
            self.wrong_word = self._word(int(failing.nodes[margins.argmin()]))

    def _word(self, node: int) -> Indices:
        """The word that leads to the node's true state."""
        nodes, parts = self.forest.nodes, []
        while True:
            parts.append(nodes.word(node))
            if (box := nodes.owner[node]) == START:
                return np.concatenate(parts[::-1]).astype(np.intp)
            node = int(self.anchors.origins[box])
