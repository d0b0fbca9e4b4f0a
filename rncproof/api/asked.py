"""A specification alone, until `requirements` takes its place."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from rncproof.api.specifications import read_specification, specification_for, specification_name


@dataclass
class Requirements:
    spec: Any = None
    assume: Any = None
    require: Any = None
    env: Any = None
    is_plain = True

    @property
    def files(self) -> list[Any]:
        return [self.spec]

    @property
    def extracts(self) -> bool:
        return self.spec is None

    @cached_property
    def specification(self) -> Any:
        return None if self.spec is None else read_specification(self.spec)

    def read(self) -> None:
        _ = self.specification

    def for_model(self, model: Any, identities: Any, ignore_empty: bool) -> Any:
        machine = None
        if self.spec is not None:
            name = specification_name(self.spec)
            machine = specification_for(model, self.specification, identities, name)
        return SimpleNamespace(machine=machine, assumption=None, question={})

    def speller(self, identities: Any, ignore_empty: bool, outputs: Any) -> Any:
        from rncproof.api.spelling import speller

        return speller(self.spec, identities, outputs)
