"""What a module's Python code holds beside the traced tensors, and so what no trace shows."""

import dis
import inspect
import math
import operator
import pickle
import random
import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from itertools import chain, product
from numbers import Integral, Number
from types import CodeType, FrameType
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from rncproof.interop.torch.saved_program import SavedProgram
from rncproof.interop.torch.stepwise import layers_of
from rncproof.interop.torch.tracer import Tracer, as_array

_LIBRARIES = {"torch", "numpy", "rncproof", *sys.stdlib_module_names}
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState
_CLOCK = re.compile(r"(\w+_)?(time|perf_counter|monotonic|timer|now)(_ns)?")
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv},
    **{"/": operator.truediv, "**": math.pow, "<<": lambda a, b: a * math.pow(2, b)},
}


class Variables:
    """The values in the user's code during one trace, and in the settings that this code names."""

    # By name: the numbers that local variables held, and all other values that the code met.
    _locals: list[tuple[object, object]]
    _pending: list[tuple[object, object]]

    def __init__(self, module: nn.Module, trace: Callable[[], Tracer]) -> None:
        self._module = module
        self._codes: set[CodeType] = set()
        # A stock layer may read what the user's code only writes.
        self._forwards: set[CodeType] = set()
        self._watch(trace)
        if any(_CLOCK.fullmatch(name) for code in self._codes for name in code.co_names):
            # A local number that differs between equal runs comes from the clock, or from another
            # variable, which outlives a run and is seen itself.
            earlier = {*self._locals}
            self._watch(trace)
            self._locals = [pair for pair in self._locals if pair in earlier]
        self._unread = _only_written(self._codes | self._forwards)
        self._values = self._reachable()
        self.draws = _draws([x for _, x in self._values if type(x) in _GENERATORS], trace)
        lists = ((name, x) for name, x in self._values if isinstance(x, list))
        self._logs = {name for name, x in lists if any(isinstance(item, Tensor) for item in x)}
        # By the variable that held them, or by the code that computed them.
        self.numbers: defaultdict[object, set[float]] = defaultdict(set)
        for name, value in self._values:
            if isinstance(value, float | np.floating):
                self.numbers[name].add(float(value))
            elif isinstance(value, Integral):
                self.numbers[name].add(abs(int(value)))
        self.numbers |= {code: {*_computed(code, self.numbers)} for code in self._codes}

    def floats(self, name: object) -> set[float]:
        """None of a list of tensors, in which a hook may record the outputs of earlier runs."""
        if name in self._logs:
            return set()
        return {x for x in self.numbers.get(name, ()) if isinstance(x, float) and not math.isnan(x)}

    def extents(self) -> set[int]:
        """The size and the largest number of each table, which may be a schedule of positions."""
        tables = [x for _, x in self._values if not self._is_traced(x)]
        if any("values" in code.co_names for code in self._codes):
            tables += [[*x.values()] for x in tables if isinstance(x, dict)]
        found = chain.from_iterable(map(_extents, tables))
        return {
            int(x) for x in found if isinstance(x, int | float | np.integer) and 0 < x < math.inf
        }

    def is_local(self, name: object) -> bool:
        return name in self._codes or any(name in code.co_varnames for code in self._codes)

    def contents(self) -> set[tuple[object, Hashable]]:
        """All that could keep a count. It is read now, and so must be before the next run."""
        module = self._module
        own = chain(module.named_buffers(), *(vars(layer).items() for layer in layers_of(module)))
        read = ((name, x) for name, x in own if name.rpartition(".")[2] not in self._unread)
        every = (*self._values, *read, *module.named_parameters())
        untraced = ((name, x) for name, x in every if not self._is_traced(x))
        return {(name, content) for name, x in untraced if (content := _content(x)) is not None}

    def iterators(self) -> set[tuple[object, int]]:
        """Each by its identity, since it does not show how far it has got."""
        every = ((name, x) for name, x in self._values if isinstance(x, Iterator))
        return {(name, id(x)) for name, x in every if not hasattr(x, "write")}  # That is a log.

    def _watch(self, trace: Callable[[], Tracer]) -> None:
        self._locals, self._pending = [], []
        debugger = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            self._tracer = trace()
        finally:
            sys.settrace(debugger)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if code.co_name == "forward":
            self._forwards.add(code)
        if not is_the_users(frame.f_globals):
            return None
        self._codes.add(code)
        self._pending += ((constant, constant) for constant in code.co_consts)
        self._pending += ((name, frame.f_globals.get(name)) for name in code.co_names)
        return self._on_line(frame)

    def _on_line(self, frame: FrameType, *_: object) -> Any:
        for name, x in frame.f_locals.items():
            is_free = name in frame.f_code.co_freevars
            if isinstance(x, int | float) and not is_free:
                self._locals.append((name, x))
            elif not isinstance(x, Tensor) or x.numel() == 1 or is_free:
                self._pending.append((name, x))
        return self._on_line

    def _reachable(self) -> list[tuple[object, object]]:
        module, pending = self._module, self._pending + self._locals
        named = (x for code in self._codes for x in (*code.co_names, *code.co_consts))
        # These lead from a setting to its class, and so to defaults that it has replaced.
        names = {x for x in named if isinstance(x, str) and not x.startswith("__")}
        scripts = (x for x in module.modules() if isinstance(x, torch.jit.ScriptModule))
        pending += [("", _in_script(x.forward, x)) for x in scripts if hasattr(x, "forward")]
        pending += [("", module.constants())] if isinstance(module, SavedProgram) else []
        seen: dict[tuple[object, int], tuple[object, object]] = {}
        while pending:
            name, value = pending.pop()
            if (name, id(value)) in seen or name in self._unread:
                continue
            seen[name, id(value)] = name, value
            if not isinstance(value, Tensor) or isinstance(value, nn.Parameter):
                pending += _parts(name, value, names)
                continue
            # A buffer may be a table with a row for each position.
            pending.append(("", value.shape))
            if value.numel() == 1 and not self._is_traced(value):
                pending.append((name, value.item()))
        return [*seen.values()]

    def _is_traced(self, value: object) -> bool:
        return isinstance(value, Tensor) and self._tracer.follows(value)


def _draws(generators: list[object], trace: Callable[[], Tracer]) -> bool:
    """Whether a run takes random numbers from one of these."""
    before = pickle.dumps(generators)
    if generators:
        trace()
    return pickle.dumps(generators) != before


def _only_written(codes: Iterable[CodeType]) -> set[object]:
    """The names of statistics and logs, as in `self.calls += 1` or `seen.append(x)`."""
    written, read = set[object](), set[object]()
    for code in codes:
        steps = [*dis.get_instructions(code)]
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
            is_update = (before.opname, step.opname) == ("COPY", "LOAD_ATTR")
            is_append = after.argval == "append" and after.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if isinstance(step.argval, str):
                is_write = step.opname == "STORE_ATTR" or is_update or is_append
                (written if is_write else read).add(step.argval)
        read.update(code.co_varnames)
    return written - read


def _content(value: object) -> Hashable:
    """What may change in it, apart from the objects that it holds."""
    if isinstance(value, Tensor) and value.layout == torch.strided:
        value = as_array(value)
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list | set | deque):
        return len(value), repr([x for x in value if isinstance(x, Number)])
    if isinstance(value, tuple):
        return len(value)
    return repr(value) if isinstance(value, Number) else None


def _extents(table: object) -> Iterable[object]:
    """Numbers that it holds out of the reach of `_parts`."""
    match table:
        case Tensor() if table.layout == torch.strided and not isinstance(table, nn.Parameter):
            return _extents(as_array(table))
        case np.ndarray() if table.dtype.kind in "biuf":
            return *table.shape, table.max(initial=0).item()
        case dict() | list() | tuple() | deque():
            return len(table), *table
        case str() if table.isdecimal():
            return [float(table)]
    return ()


def _computed(code: CodeType, by_name: Mapping[object, set[float]]) -> Iterator[float]:
    """The values of expressions such as `self.pages * 1024`, which no variable ever holds."""
    stack: list[set[float]] = []
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_ATTR":
            stack[-1:] = [by_name.get(step.argval, set())]
        elif step.opname.startswith("LOAD_"):
            loaded = step.argval if step.opname.count("LOAD_") > 1 else [step.argval]
            stack += (by_name.get(name, set()) for name in loaded)
        elif step.opname == "BINARY_SUBSCR" or step.argrepr == "[]":
            stack[-2:] = [set().union(*stack[-2:])]
        elif step.opname == "BINARY_OP" and step.argrepr in _ARITHMETIC and len(stack) > 1:
            results = set()
            for a, b in product(*stack[-2:]):
                with suppress(ArithmeticError, ValueError):
                    results.add(_ARITHMETIC[step.argrepr](a, b))
            stack[-2:] = [results]
            yield from results
        else:
            stack.clear()


def is_the_users(namespace: Mapping[str, Any]) -> bool:
    """A script that was run, and not imported, may have a library's name."""
    name = namespace.get("__name__", "")
    is_imported = getattr(sys.modules.get(name), "__dict__", None) is namespace
    return not (is_imported and name.partition(".")[0] in _LIBRARIES)


def _parts(name: object, value: object, names: set[str]) -> Iterable[tuple[object, object]]:
    """Its items under its own name, and its attributes and entries that have one of the names."""
    is_builtin = inspect.isroutine(value) and not inspect.isfunction(value)
    if isinstance(value, nn.Parameter | Number | str | None) or is_builtin:
        return [(name, x) for x in _in_script(value, None)]
    if isinstance(value, tuple | list | set | frozenset):
        return [(name, item) for item in value]
    if isinstance(value, range | slice):
        return [(name, bound) for bound in (value.start, value.stop, value.step)]
    if isinstance(value, deque):
        return [(name, value.maxlen)]
    if isinstance(value, Mapping):
        return [(key, value[key]) for key in names if key in value]
    if inspect.ismodule(value) and not is_the_users(vars(value)):
        return ()
    own = [
        (key, inspect.getattr_static(value, key, None)) for key in names.intersection(dir(value))
    ]
    own += [(key, slot.__get__(value)) for key, slot in own if _is_filled_slot(slot, value)]
    if isinstance(value, Enum):
        own += [("value", value.value)]
    if isinstance(value, nn.Module):
        own += [("", value._modules), ("", value._buffers)]
    return [*own, *((name, x) for x in _in_script(value, None))]


def _is_filled_slot(slot: object, owner: object) -> bool:
    is_slot = inspect.ismemberdescriptor(slot) and not isinstance(owner, type)
    return is_slot and hasattr(owner, slot.__name__)  # type: ignore[attr-defined]


def _in_script(function: Any, owner: object) -> list[object]:
    if not isinstance(function, torch.ScriptFunction | torch.ScriptMethod):
        return []
    graph = cast(Any, function).inlined_graph
    constants = [node.output().toIValue() for node in graph.findAllNodes("prim::Constant")]
    owners = owner.modules() if isinstance(owner, nn.Module) else ()
    names = {node.s("name") for node in graph.findAllNodes("prim::GetAttr")}
    read = [getattr(layer, name, None) for layer in owners for name in names]
    return [x for x in (*constants, *read) if isinstance(x, int | float)]
