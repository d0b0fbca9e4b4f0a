"""For PyTorch, which it imports: networks given by a step, an RNC₊ layer, a loss, and repair."""

from rncproof.interop.torch.stepwise import Stepwise
from rncproof.torch.cascade import Cascade
from rncproof.torch.repairing.loss import ProofLoss
from rncproof.torch.repairing.repair import Repaired, repair

__all__ = ["Cascade", "ProofLoss", "Repaired", "Stepwise", "repair"]
