"""Training with PyTorch: an RNC₊ layer, a loss, and repair. Importing this imports PyTorch."""

from rncproof.torch.cascade import Cascade
from rncproof.torch.repairing.loss import ProofLoss
from rncproof.torch.repairing.repair import repair
from rncproof.torch.repairing.result import Repaired

__all__ = ["Cascade", "ProofLoss", "Repaired", "repair"]
