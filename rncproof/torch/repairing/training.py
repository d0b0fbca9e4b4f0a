"""Gradient descent on the loss, which offers the weights that may be provable."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor

from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.network.arrays import to_float
from rncproof.network.model import Model
from rncproof.network.structure import structure
from rncproof.prover.task import Options
from rncproof.torch.repairing.intervals import WiredModel
from rncproof.torch.repairing.objective import Goal, Objective
from rncproof.torch.repairing.places import reaches
from rncproof.torch.repairing.weights import Weights
from rncproof.torch.repairing.wiring import flattened, shaped_like

# The weights' rate rises slowly, so that a network which needs little is moved little.
_RATE, _RISING_STEPS = 0.02, 300
# All rates fall towards the end of each round, so that the weights settle.
_ROUND, _SETTLING_STEPS, _LEAST_SHARE = 500, 150, 0.1
_STEPS_BETWEEN_TESTS = 25
# A round makes progress if it ends with at most this share of the best loss before it.
_PROGRESS = 0.7


class Candidate(NamedTuple):
    """Tensors of the source's own types. Unless the loss's boxes close, a proof is a long shot."""

    tensors: list[Tensor]
    closes: bool


class Training:
    def __init__(self, weights: Weights, model: Model, automaton: Moore, options: Options) -> None:
        self.steps = 0
        self._tensors, self._entries = weights.tensors, flattened(weights.tensors)
        self._movable = flattened(weights.movable()).bool()
        if not self._movable.any():
            raise InputError(
                "the network has no weight that may move: all are frozen or zero, "
                "or are ONNX or Keras weights that are not float32"
            )
        # A frozen weight is tagged too, lest it be taken for another of its size.
        round_numbers = (self._entries == 0) | (self._entries.abs() == 1)
        tagged_model, self._wiring = weights.wired(self._movable | ~round_numbers)
        wired, noise = WiredModel(tagged_model, self._wiring), to_float(options.noise)
        self._goal = Goal(tagged_model, wired, automaton, options.ignore_empty, noise)
        self._reaches = reaches(model)
        self._is_cascade = structure(model).order is not None
        self._generator = torch.Generator().manual_seed(options.seed % 2**64)

        own_weights = structure(tagged_model).weights if structure(model).is_rnc_plus else {}
        index = self._wiring.wire([*map(to_float, own_weights.values())]).index
        self._keeps_sign = torch.zeros_like(self._movable).index_fill(0, index[index > 0] - 1, True)

    def candidates(self, report: Callable[[str], None]) -> Iterator[Candidate]:
        """Endless. Each attempt starts from the given weights, with boxes that are more random."""
        for attempt, reach in enumerate(cycle(self._reaches)):
            objective = Objective(self._goal, self._entries, reach)
            objective.scatter(min(0.01 + 0.2 * attempt, 0.8), self._generator)
            yield from self._attempt(objective, 1 + attempt // 2, report)

    def _attempt(
        self, objective: Objective, patience: int, report: Callable[[str], None]
    ) -> Iterator[Candidate]:
        """Until `patience` rounds have made no progress."""
        change = torch.zeros_like(self._entries, requires_grad=True)
        optimiser = torch.optim.Adam([change], betas=(0.9, 0.99), fused=True)
        optimiser.add_param_group({"params": [*objective.parameters()]})
        step, next_test, best = 0, _STEPS_BETWEEN_TESTS, math.inf
        while patience:
            step, self.steps = step + 1, self.steps + 1
            for group, rate in zip(optimiser.param_groups, _rates(step), strict=True):
                group["lr"] = rate
            optimiser.zero_grad()
            loss = objective(self.changed(change))
            report(f"training: step {self.steps:,}, loss {loss.item():.3g}")
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(change, 1.0).isfinite():
                return
            optimiser.step()
            if step % _ROUND == 0:
                patience -= loss.item() >= _PROGRESS * best
                best = min(best, loss.item())
            # The prover is quick on a cascade, and copes with its slow neurons by cutting boxes.
            is_due = not patience or (self._is_cascade and step % _ROUND == 0)
            if step == next_test or is_due:
                tensors = self._rounded(self.changed(change.detach()))
                closes = objective.closes(flattened(tensors))
                if closes or is_due:
                    yield Candidate(tensors, closes)
                # If the prover has failed on these, it will on those of the next few steps.
                next_test = step + (step if closes else _STEPS_BETWEEN_TESTS)

    def changed(self, change: Tensor) -> Tensor:
        """The entries after as much of this change as keeps the network's structure."""
        entries = self._entries + change * self._movable
        return self._wiring.with_tagged_signs(entries, self._keeps_sign)

    def _rounded(self, entries: Tensor) -> list[Tensor]:
        pairs = zip(shaped_like(entries, self._tensors), self._tensors, strict=True)
        return [new.to(old.dtype, copy=True) for new, old in pairs]


def _rates(step: int) -> tuple[float, float]:
    """Of the weights, and of the boxes."""
    settling, rising = -step % _ROUND / _SETTLING_STEPS, step / _RISING_STEPS
    rate = _RATE * min(1, _LEAST_SHARE + settling)
    return rate * min(1, _LEAST_SHARE + rising), rate
