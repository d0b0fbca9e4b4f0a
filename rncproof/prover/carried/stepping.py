"""The network on affine forms: images, their outputs, the causes of their width, and the cost."""

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.evaluate.form_circuit import FormCircuit
from rncproof.network.evaluate.forms import Forms
from rncproof.network.evaluate.sums import FloatSum
from rncproof.prover.problem import SearchProblem

LEAST_MARGIN = 1e-5
_ONLY_MOVE = np.zeros(1, dtype=np.intp)


class Stepper:
    """Images of a batch of forms are numbered by (letter, member), with the member fastest."""

    def __init__(self, problem: SearchProblem) -> None:
        self._dynamics, self._margins = problem.dynamics, problem.output_margins
        self._step = FormCircuit(problem.dynamics.circuit)
        self._conditions = FormCircuit(problem.output_margins.circuit)
        self.size, self.letters = problem.dynamics.size, len(problem.delta)
        stages = problem.dynamics.circuit.stages.values()
        sums = [stage for stage in stages if isinstance(stage, FloatSum)]
        self._stages, self._units = len(stages), sum(stage.size for stage in stages)
        self._weights = sum(np.count_nonzero(w) for stage in sums for w in stage.weights.values())

    def start(self) -> Floats:
        """A box that holds the checker's form of the state after the prefix."""
        if not len(self._dynamics.prefix_moves):
            return self._dynamics.first_box().ravel()
        forms = Forms.of_boxes(self._dynamics.box_before_prefix).widened(1e-8)
        for move in self._dynamics.prefix_moves[:, None]:
            forms = self._with_noise(self._step(picked(forms, _ONLY_MOVE), move))
        ends = forms.centre + forms.error, forms.error - forms.centre
        return np.maximum(forms.bounds().ravel(), np.stack(ends, axis=-1).ravel())

    def images(self, forms: Forms) -> Forms:
        return self._with_noise(self._step(forms, np.arange(self.letters)))

    def fails(self, images: Forms, rows: Indices, bounds: Floats, labels: Indices) -> Mask:
        """Whether each of these rows may give a wrong output. Intervals settle most of them."""
        fails = ~(self._margins.box_margins(bounds, labels) > LEAST_MARGIN)
        if fails.any():
            highs = self._conditions(picked(images, rows[fails]), _ONLY_MOVE).high[:, 0].T
            fails[fails] = ~(self._margins.margins_of(highs, labels[fails]) > LEAST_MARGIN)
        return fails

    def work(self, members: int, depth: int) -> float:
        """Roughly the microseconds for the images of a batch, at this depth of their trees."""
        per_symbol = 0.0008 * self._units + 0.00003 * self._weights / self.letters
        per_image = 5 + 0.1 * self._units + depth * self.size * per_symbol
        return 500 + 100 * self._stages + members * self.letters * per_image

    def checking_work(self, depth: int) -> float:
        """Roughly the checker's microseconds for the images of one form, at this depth."""
        per_symbol = 0.00045 * self._weights + 0.003 * self._units * self.letters
        return float(self.letters * (15 + 0.45 * self._units) + depth * self.size * per_symbol)

    def _with_noise(self, forms: Forms) -> Forms:
        return forms.widened(self._dynamics.noise + 1e-8) if self._dynamics.noise else forms


def picked(images: Forms, rows: Indices, renew: bool = False) -> Forms:
    return images.picked(*np.divmod(rows, images.low.shape[2]), renew)


def linear_shares(forms: Forms, weights: Floats) -> Floats:
    """The share of each member's weighted radius that its box explains. The rest is from curves."""
    [generators], size = forms.generators, len(forms.low)
    from_the_box = np.abs(generators.matrix[:, 0, :, :size]) @ np.ones(size, np.float32)
    total = (generators.radius[:, 0] * weights.T).sum(axis=0)
    shares: Floats = (from_the_box * weights.T).sum(axis=0) / (total + 1e-12)
    return shares


def own_generators(images: Forms) -> Floats:
    """For each image and coordinate, the radius that is left of that coordinate in its box."""
    parts, first = [], 0
    for group in images.generators:
        each = np.arange(len(group.matrix))
        own = np.abs(group.matrix[each, :, :, first + each] * group.scale)
        parts.append(np.broadcast_to(own, (len(each), *images.low.shape[1:])))
        first += len(each)
    return np.concatenate(parts).reshape(first, -1).T


def shares_due_to(images: Forms, rows: Indices, coordinates: Mask) -> Floats:
    """For each of these images, the share of each radius that the marked coordinates cause."""
    [generators] = picked(images, rows, renew=True).generators
    symbols = np.tile(coordinates, generators.matrix.shape[-1] // coordinates.shape[1])
    due = np.abs(generators.matrix[:, 0]).transpose(1, 0, 2) @ symbols[..., None].astype(np.float32)
    shares: Floats = np.minimum(due[..., 0] / (generators.radius[:, 0].T + 1e-30), 1)
    return shares
