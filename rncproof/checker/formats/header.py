"""What every certificate has, whatever its evidence (section 4)."""

from collections.abc import Iterable
from fractions import Fraction

from ..limits import MAX_PRECISION, limit
from ..scales import common, scale_of
from .document import read_version
from .model import Model
from .node import Node


class Header:
    keys = "model", "options", "precision", "coordinates"

    def __init__(self, certificate: Node) -> None:
        model, options, precision, coordinates = map(certificate.get, self.keys)
        self.version = read_version(certificate.get("format"), "certificate")
        self.model = Model(model)
        self.need_version(self.model.version, model)
        self.precision = limit(precision.natural(1), MAX_PRECISION, "the precision")
        self.coordinates = coordinates.permutation(self.model.state)
        noise, float32, ignore_empty = options.fields("noise", "float32", "ignore_empty")
        self.noise = noise.number()
        noise.need(self.noise >= 0, "at least 0")
        self.float32 = float32.boolean()
        self.ignore_empty = ignore_empty.boolean()
        length = certificate.get("max_length")
        self.max_length = None if length.is_null() else length.natural()
        if certificate.has("max_length"):
            self.need_version(2, length)

    def need_version(self, version: int, node: Node) -> None:
        if self.version < version:
            node.fail(f"needs version {version} of the certificate's format")

    def scale_with(self, numbers: Iterable[Fraction]) -> int:
        """The common denominator of the states (section 8), given the evidence's numbers."""
        written = common([self.model.scale, self.noise.denominator, scale_of(numbers)])
        return common([1 << self.precision, 2 * written])  # The 2 is for midpoints.
