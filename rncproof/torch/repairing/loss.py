"""The loss of `repair`, for a training loop of one's own."""

from typing import Unpack

import torch
from torch import Tensor, nn

from rncproof.api.models import load_with_options
from rncproof.api.sources import (
    Identities,
    Number,
    identity_tuple,
    noise_bound,
    require_import_options,
)
from rncproof.api.specifications import (
    SpecificationSource,
    read_specification,
    specification_name,
)
from rncproof.interop.options import ImportOptions
from rncproof.network.arrays import to_float
from rncproof.torch.cascade import Cascade
from rncproof.torch.repairing.intervals import WiredModel
from rncproof.torch.repairing.module import ModuleWeights
from rncproof.torch.repairing.objective import Goal, Objective
from rncproof.torch.repairing.places import reaches
from rncproof.torch.repairing.sources import automaton_for
from rncproof.torch.repairing.wiring import flattened


class ProofLoss(nn.Module):
    """A loss that falls as `module` becomes easy to prove against `spec`. It needs no data.

    Call it with no arguments. Its own parameters are boxes of states, which must be trained
    together with the module's. They begin where the module goes now. The keywords are those of
    `certify`.
    """

    def __init__(
        self,
        module: nn.Module,
        spec: SpecificationSource,
        *,
        identity: Identities = None,
        ignore_empty: bool = False,
        noise: Number = 0,
        **import_options: Unpack[ImportOptions],
    ) -> None:
        super().__init__()
        require_import_options("ProofLoss", import_options)
        model = load_with_options(module, import_options).model
        automaton = automaton_for(
            model, read_specification(spec), identity_tuple(identity), specification_name(spec)
        )
        weights = ModuleWeights(module, import_options | {"probe": None})
        # In a list, so that they are not among this module's parameters.
        self._trained = weights.parameters
        sizes = {id(x.recurrent) for x in module.modules() if isinstance(x, Cascade)}
        # A `Cascade` uses only the size of these.
        self._unsigned = flattened([torch.full(x.shape, id(x) in sizes) for x in self._trained]) > 0
        tagged_model, self._wiring = weights.wired(torch.ones_like(self._unsigned))
        wired = WiredModel(tagged_model, self._wiring)
        goal = Goal(tagged_model, wired, automaton, ignore_empty, to_float(noise_bound(noise)))
        self.boxes = Objective(goal, self._entries(), reaches(model)[0])

    def forward(self) -> Tensor:
        loss: Tensor = self.boxes(self._entries())
        return loss

    def looks_provable(self) -> bool:
        """A quick test in floats, which says when to call `certify`. It proves nothing."""
        return self.boxes.closes(self._entries())

    def _entries(self) -> Tensor:
        return self._wiring.with_tagged_signs(flattened(self._trained), self._unsigned)
