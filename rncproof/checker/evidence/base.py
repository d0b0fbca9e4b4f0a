"""What each kind of evidence provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

from ..binding.claims import Claim
from ..formats.header import Header
from ..formats.node import Node
from ..means import Means


class Evidence(ABC):
    # Of a certificate's optional keys, those that this kind must have, and those that it may.
    parts: ClassVar[tuple[str, ...]]
    optional_parts: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def __init__(self, certificate: Node, header: Header) -> None:
        """Reads its parts, which is the rule `shape`."""

    @abstractmethod
    def check(self, means: Means) -> Claim:
        """Applies its other rules, and returns what they establish."""
