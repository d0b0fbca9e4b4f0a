"""Finding the ways in which a module can be called, by trying the usual ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.interop.network import Array
from rncproof.interop.options import ImportOptions, names, numbers, skipped_indices
from rncproof.interop.torch.arguments import arguments_of, innermost
from rncproof.interop.torch.calls import Call, MaskForm, StatePart
from rncproof.interop.torch.evaluation import evaluating
from rncproof.interop.torch.operators import OperatorMode
from rncproof.interop.torch.shadows import storages
from rncproof.interop.torch.start_states import filled_starts, own_starts
from rncproof.interop.tracing.program import Feed

# With two lengths, a word cannot pass for one letter with as many inputs.
_LENGTHS = (2, 3)


def ways_to_call(module: nn.Module, options: ImportOptions) -> Iterator[tuple[Call, list[Feed]]]:
    """The likeliest first, each with its feeds. The last is the one whose failure to report."""
    feeds, skipped = list(_feeds(module, options)), skipped_indices(options)
    first = None
    for call in _calls(module, options):
        first = first or call
        if call.stepwise:
            for feed in (feed for feed in feeds if feed.batch == 1 and feed.axes[:2] != "tb"):
                word = feed.filler(1, skipped)
                yield from ((found, [feed]) for found in _with_state_part(call, feed, word)[:1])
        elif call is first and not call.arguments.states:
            yield call, feeds
        elif fitting := _fitting(call, feeds, skipped):
            yield call, fitting
    if first is None:
        raise InputError("--start: its state does not have as many neurons as there are values")
    yield first, feeds


def _calls(module: nn.Module, options: ImportOptions) -> Iterator[Call]:
    arguments, inner, start = arguments_of(module), innermost(module), options.get("start")
    if start is not None and not arguments.states:
        raise InputError("--start does not apply, as its forward pass takes no state")
    values = None if start is None else numbers(start, "start")
    tensors = (*module.parameters(), *module.buffers())
    real = next((x.dtype for x in tensors if x.is_floating_point()), torch.float32)
    masks = [MaskForm(dtype, column) for column in (False, True) for dtype in (torch.bool, real)]
    # A whole word first: a module that takes one would take a single letter too.
    manners = (False, True) if arguments.states and not arguments.lengths else (False,)
    # A module of another type may count on that being the default, as in `torch.zeros(n)`.
    defaults = dict.fromkeys([torch.float32, real])
    own = [(x, first) for x in manners for first in own_starts(inner, arguments, stepwise=x)]
    filled = product(manners, filled_starts(inner, arguments, values, real))
    starts = [*(own if values is None else []), *filled]
    for (stepwise, first), default in product(starts, defaults):
        for mask in masks if arguments.masks else masks[:1]:
            yield Call(module, arguments, real, default, mask, first, stepwise)


def _feeds(module: nn.Module, options: ImportOptions) -> Iterator[Feed]:
    """The likeliest first, since its failure is the one to report."""
    layers = list(module.modules())
    sizes = [getattr(layer, "input_size", getattr(layer, "in_features", 0)) for layer in layers]
    sizes += [len(names(options, "letters")), len(names(options, "signals"))]
    sizes += [size for tensor in module.parameters() for size in tensor.shape[::-1]]
    # A cell may read the letter and the state side by side.
    known = [n for n in dict.fromkeys(sizes) if isinstance(n, int) and n]
    joined = [x.in_features - x.out_features for x in layers if isinstance(x, nn.Linear)]
    widths: list[int | None] = [n for n in dict.fromkeys([*known, *joined]) if n > 0]
    embeds = any(isinstance(layer, nn.Embedding) for layer in layers)
    widths.insert(0 if embeds else 1, None)
    orders = ["bt", "tb"]
    if not next((x.batch_first for x in layers if hasattr(x, "batch_first")), True):
        orders.reverse()
    # A module that calls squeeze() loses a batch axis of size 1.
    for batch, layouts in ((1, orders), (2, orders), (1, ["t"])):
        for width in widths:
            for features in {None: [""], 1: ["f", ""]}.get(width, ["f"]):
                yield from (Feed(axes + features, width, batch) for axes in layouts)


def _fitting(call: Call, feeds: Sequence[Feed], skipped: frozenset[int]) -> list[Feed]:
    """Those with which it runs on whole words."""
    fitting = []
    with evaluating(call.module, call.default_type):
        for feed in feeds:
            with suppress(Exception):
                for length in _LENGTHS:
                    call.outputs(feed, call.tensor(feed, feed.filler(length, skipped)))
                fitting.append(feed)
    return fitting


def _with_state_part(call: Call, feed: Feed, word: Array) -> list[Call]:
    """For each part of a step's result that the next step takes as its state.

    Logits may happen to have the state's shape. They are computed from it, and so come later.
    """
    count = len(call.arguments.states)
    parts: list[StatePart] = [None, -1, 0, slice(1, None), slice(None, -1)]
    parts = parts if count == 1 else [slice(-count, None), slice(None, count)]
    with evaluating(call.module, call.default_type):
        letter = call.tensor(feed, word).select(feed.axes.index("t"), 0)
        try:
            start = call.start.make(1)
            with _Order() as order:
                result = call.once(feed, letter, start)
        except Exception:
            return []
        parts = parts if isinstance(result, tuple | list) else [None]
        candidates = (replace(call, state_part=part) for part in parts)
        found = [x for x in candidates if _takes_back(x, feed, letter, start, result)]
    return sorted(found, key=lambda x: order.of(x.next_state(result)))


def _takes_back(call: Call, feed: Feed, letter: Tensor, start: Sequence[Any], result: Any) -> bool:
    try:
        state = call.next_state(result)
        again = call.next_state(call.once(feed, letter, state))
    except Exception:
        return False
    shapes = _shapes(state)
    return bool(shapes) and shapes == _shapes(again) and _shapes(start) in ([], shapes)


def _shapes(state: Sequence[Any]) -> list[torch.Size]:
    return [leaf.shape for leaf in tree_leaves(state) if isinstance(leaf, Tensor)]


class _Order(OperatorMode):  # type: ignore[no-untyped-call]
    """Notes the order in which tensors are computed."""

    def __init__(self) -> None:
        super().__init__()
        self._results: list[Tensor] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and not func.is_view:
            self._results.append(result)
        return result

    def of(self, state: Sequence[Any]) -> int:
        """The place of the last operator that wrote to any of its tensors."""
        own = set(storages(tree_leaves(state)))
        written = (not own.isdisjoint(storages([result])) for result in self._results)
        return max((place for place, hit in enumerate(written) if hit), default=0)
