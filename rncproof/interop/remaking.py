"""Making a module again with a checkpoint's settings, to see whether they change the network.

They are put in while the user's code runs, so that whatever it copies from them has them too.
"""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from operator import setitem
from types import CodeType, FrameType
from typing import Any

from rncproof.interop import checkpoints
from rncproof.interop.checkpoints import Checkpoint, configurations, fields_of
from rncproof.interop.tensor_files import parsed

_LEARNING_RATE = re.compile(r"(^|_)(lr|learning_rate)(_|$)")
_ITEM = re.compile(r"(\.(\d+|__len__))+$")


class Remaking(ExitStack):
    """On exit it takes the values back, since the caller may hold the same configuration."""

    def __init__(
        self, checkpoint: Checkpoint, first: Any, reference: object, rates: list[str]
    ) -> None:
        super().__init__()
        self._checkpoint, self._first, self._reference = checkpoint, first, reference
        self._rates = {_name(key): _ITEM.sub("", key) for key in rates}
        self._keys = _uncompared(checkpoint.settings, first) | self._rates
        self._arguments: set[str] = set()
        # The keys of the settings that the second module has otherwise than the first.
        self.changed: list[str] = []

    def module(self) -> Any:
        debugger = sys.gettrace()
        sys.settrace(self._on_event if self._keys else debugger)
        try:
            other = checkpoints.loaded_module(self._checkpoint, self._reference)
        finally:
            sys.settrace(debugger)
        self._put(vars(other), self._keys.keys() - self._arguments)
        for table in map(vars, other.modules()):
            for record in (table, *_nested(configurations(table).values())):
                self._put(record, self._rates)
        # A learning rate that could not be put in, as into a named tuple, must not be read.
        left = checkpoints.other_rates(self._checkpoint, other, self._reference)
        codes = _methods(other.modules(), "__init__", "forward")
        named = {x for code in codes for x in (*code.co_names, *code.co_consts)} - self._arguments
        if untried := [x for x in left if _name(x) in named and _LEARNING_RATE.search(_name(x))]:
            raise checkpoints.saved_otherwise(untried, self._reference)
        return other

    def _on_event(self, frame: FrameType, event: str, result: object) -> Any:
        from rncproof.interop.torch.variables import is_the_users

        if not is_the_users(frame.f_globals):
            return None
        code, own = frame.f_code, frame.f_locals
        is_whole = type(own.get("self")).__name__ == type(self._first).__name__
        if event == "call" and code.co_name == "__init__" and is_whole:
            # A base class may get a value that is computed from the saved one.
            names = self._keys.keys() & own.keys() - self._arguments
            self._arguments |= names
            own.update({name: self._saved(name, own[name]) for name in names})
        held = {name: frame.f_globals.get(name) for name in code.co_names}
        held |= {**getattr(own.get("self"), "__dict__", {}), **own}
        # A dropout may decide which layers are made, and has no effect through a copy.
        rates = [name for name in self._rates if "drop" not in name]
        for record in (result, *held.values(), *_nested(configurations(held).values())):
            if record is not own and not hasattr(type(record), "forward"):
                self._put(record, rates)
        return self._on_event

    def _put(self, record: Any, names: Iterable[str]) -> None:
        # The method of `object` also sets the fields of a frozen dataclass.
        put: Any = setattr if isinstance(record, type) else object.__setattr__
        put = partial(setitem if isinstance(record, Mapping) else put, record)
        for name in names:
            with suppress(Exception):
                held = (
                    record.get(name, ...) if isinstance(record, Mapping) else getattr(record, name)
                )
                if (saved := self._saved(name, held)) is not held:
                    put(name, saved)
                    self.callback(put, name, held)

    def _saved(self, name: str, held: object) -> object:
        """The saved value, if it differs and can stand in place of this one."""
        saved = _whole(self._checkpoint.settings, self._keys[name])
        saved = saved if isinstance(held, str) else parsed(saved)
        if name in self._rates:
            # A dropout of None stands for a layer that was left out.
            fits = _holds(held, int | float | str) or (held is None and "drop" not in name)
            fits = fits and _holds(saved, int | float | str)
        else:
            # Whole numbers and flags, such as `pretrained`, are often changed on purpose.
            fits = _holds(held, float) and _holds(saved, int | float)
        if not fits or saved == (list(held) if isinstance(held, tuple) else held):
            return held
        self.changed.append(self._keys[name])
        return tuple(saved) if isinstance(held, tuple) and isinstance(saved, list) else saved


def _uncompared(settings: Mapping[str, object], module: Any) -> dict[str, str]:
    """By name, the keys of those that may be an argument or attribute of the whole module."""
    if any(key.endswith("._forward_hooks.__len__") for key in settings):
        return {}  # A pickled module has been compared in full.
    names = {*vars(module)}.union(*(x.co_varnames for x in _methods([module], "__init__")))
    names = names.difference(*map(fields_of, configurations(vars(module)).values()))
    own = {_ITEM.sub("", key) for key in settings if _name(key) in names}
    keys = {_name(key): key for key in sorted(own) if not checkpoints.TRAINING_SETTING.search(key)}
    # A name with several values may be that of several networks.
    unclear = {
        _name(x) for x in own if _whole(settings, x) != _whole(settings, keys.get(_name(x), x))
    }
    return {name: key for name, key in keys.items() if name not in unclear}


def _name(key: str) -> str:
    return _ITEM.sub("", key).rpartition(".")[2]


def _whole(settings: Mapping[str, Any], key: str) -> object:
    """A list is saved item by item."""
    if (size := settings.get(f"{key}.__len__")) is None:
        return settings.get(key)
    return [_whole(settings, f"{key}.{place}") for place in range(size)]


def _holds(value: object, kind: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(_holds(item, kind) for item in value)
    return isinstance(value, kind)


def _nested(records: Iterable[object], depth: int = 3) -> Iterator[object]:
    for record in records:
        yield record
        if depth:
            parts = fields_of(record)
            inner = {key: x for key, x in parts.items() if isinstance(x, Mapping)}
            yield from _nested((inner | configurations(parts)).values(), depth - 1)


def _methods(layers: Iterable[object], *names: str) -> Iterator[CodeType]:
    for kind in {base for layer in layers for base in type(layer).__mro__}:
        for name in names:
            if code := getattr(inspect.unwrap(vars(kind).get(name, object)), "__code__", None):
                yield code
