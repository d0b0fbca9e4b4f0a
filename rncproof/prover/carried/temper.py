"""When a box should give way to smaller ones. No one answer suits all networks, so two race."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Temper:
    """A box fails when it has carried `patience` nodes, or when an output is in doubt.

    It then starts again at `shrinking` times its scale, and if its tree was too large, with
    `relenting` times its patience. A smaller box would do little for a node that is still nearly
    linear in it, so such a node counts only as `linear_strain`.
    """

    patience: float
    relenting: float
    shrinking: float
    linear_strain: float


# Many boxes with small trees. These proofs are the quickest to check.
HASTY = Temper(patience=7, relenting=1.35, shrinking=0.8, linear_strain=0.12)
# Few boxes with large trees, for networks whose images stay wide but harmless.
PATIENT = Temper(patience=40, relenting=1.2, shrinking=0.7, linear_strain=0.07)
