"""The ways to call a module: on whole words, or on one letter and a state at a time.

Nothing here tells an argument by its name. One that is not a step's state comes from `example=`.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from rncproof.errors import InputError
from rncproof.interop.network import unsupported
from rncproof.interop.options import ImportOptions, names, numbers, skipped_indices
from rncproof.interop.torch.stepwise import Step, Stepwise
from rncproof.interop.torch.tracer import Tracer
from rncproof.interop.tracing.source import Feed

# The leaves of a call's positional and keyword arguments, and how they are nested.
Example = tuple[list[Any], Any]
# From a feed and its batch of words to what the module returns.
Forward = Callable[[Feed, Tensor], Any]
# From the size of a batch to a state.
Start = Callable[[int], Any]
# The part of a step's result that is the next state: an item, some items, or None for all of it.
StatePart = int | slice | None
_EXAMPLE_NOTE = "Its other arguments are as in the example, for words without padding."


class _UnevenExampleError(InputError):
    """The example does not say what an argument is for other words."""


@dataclass(frozen=True)
class WordCall:
    forward: Forward
    notes: tuple[str, ...] = ()

    def outputs(self, feed: Feed, word: Tensor, tracer: Tracer | None = None) -> Any:
        return self.forward(feed, word)


@dataclass(frozen=True)
class StepCall:
    step: Step
    start: Start
    notes: tuple[str, ...]

    def outputs(self, feed: Feed, word: Tensor, tracer: Tracer | None = None) -> Any:
        state, before, steps = self.start(feed.batch), None, []
        for time, letter in enumerate(word.unbind(feed.axes.index("t"))):
            if tracer is not None:
                tracer.graph.clock = time
                state = tree_map_only(Tensor, partial(_followed, tracer), state)
            result = self.step(letter, state)
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise InputError("its step must return the pair (logits, state)")
            outputs, state = result
            steps.append(dict(named(outputs)))
            if tracer is not None:
                _note_age(tracer, state)
                before, earlier = _untraced_part(tracer, state), before
                if earlier not in (None, before):
                    raise unsupported("a state that grows, or counts the letters in whole numbers,")
        return {name: torch.stack([step[name] for step in steps]) for name in steps[-1]}


Call = WordCall | StepCall
# A call with the feeds that it may take, the likeliest first.
Way = tuple[Call, list[Feed]]


def _followed(tracer: Tracer, tensor: Tensor) -> Tensor:
    """A state is traced from its start, so that no branch can depend on it unseen."""
    if tracer.follows(tensor) or not (tensor.is_floating_point() or tensor.is_complex()):
        return tensor
    with tracer.paused():
        tensor = tensor.clone()
        for part in (tensor.real, tensor.imag) if tensor.is_complex() else (tensor,):
            tracer.write(part, tracer.graph.lift(tracer.read(part)))
    return tensor


def _note_age(tracer: Tracer, state: Any) -> None:
    """A value that waits in the state, as in a queue, may be read after a short trace has ended."""
    graph = tracer.graph
    for tensor in filter(tracer.follows, tree_leaves(state)):
        value = tracer.read(tensor)
        for part in (value.real, value.imag) if tensor.is_complex() else (value,):
            times = graph["time"][part.nodes]
            oldest = int(times.min(where=times >= 0, initial=graph.clock))
            if oldest < graph.clock:
                graph.reach = max(graph.reach, graph.clock + 1 - oldest)


def _untraced_part(tracer: Tracer, state: Any) -> list[Any]:
    def described(leaf: object) -> object:
        if not isinstance(leaf, Tensor | int | float | str | None):
            raise unsupported(f"a state that holds a {type(leaf).__name__}, and not only tensors,")
        if not isinstance(leaf, Tensor):
            return leaf
        is_real = leaf.is_floating_point() or leaf.is_complex() or tracer.follows(leaf)
        return leaf.shape if is_real else leaf.tolist()

    return [*map(described, tree_leaves(state))]


class Ways:
    """Each method tries its candidates on the module, which must be in evaluation mode."""

    def __init__(self, module: nn.Module, options: ImportOptions, real: torch.dtype) -> None:
        self._module, self._options, self._real = module, options, real
        self._example = _example(module, options.get("example"))
        self._parameters = _parameters(module)[1:]
        if options.get("start") is not None and (self._example or not self._parameters):
            cause = "example= has the state" if self._example else "its forward pass takes no state"
            raise InputError(f"--start does not apply, as {cause}")

    @property
    def required(self) -> list[str]:
        """The arguments beside the word that have no default."""
        return [name for name, is_required in self._parameters if is_required]

    @property
    def chooses_start(self) -> bool:
        """Whether the module takes an argument that may be a state, and the user gave none."""
        return bool(self._parameters) and not self._example and self._options.get("start") is None

    def tensor(self, feed: Feed, word: Any) -> Tensor:
        return torch.tensor(word, dtype=torch.int64 if feed.width is None else self._real)

    def on_words(self) -> Iterator[Way]:
        if isinstance(self._module, Stepwise):
            return
        if self._example:
            yield from self._like_the_example(self._example)
        elif self._options.get("start") is not None:
            for start in self._filled_starts():
                call = WordCall(partial(self._from, start), ("Its state starts as given.",))
                if feeds := [feed for feed in self._feeds() if self._runs(call, feed, 3)]:
                    yield call, feeds
        elif not self.required:
            yield WordCall(lambda _, word: self._module(word)), self._feeds()

    def on_letters(self) -> Iterator[Way]:
        """A batch of one comes only after every larger one has failed to run."""
        module = self._module
        feeds = [x for x in self._feeds() if x.axes[:2] != "tb"]
        if isinstance(module, Stepwise):
            note = "The claim is about the given step and start."
            if module.parallel is not None:
                note += " Its parallel form was only compared with them."
            calls = [StepCall(module.step, x, (note,)) for x in _batched(module.first_state, 1)]
            runnable = ((x, [y]) for y in feeds for x in calls if self._keeps_its_shape(x, y))
            yield next(runnable, (calls[0], feeds))
        elif self._parameters or (self._example and self._example[0][1:]):
            # A module that takes whole words may pass for a step on a batch of one.
            feeds = [x for x in feeds if x.batch > 1 or not self.chooses_start]
            for feed, (start, text) in product(feeds, self._step_starts()):
                calls = [*self._steps(start, text, feed)]
                if len(calls) > 1:
                    raise InputError(
                        "takes one letter at a time, but several of its results fit as the state; "
                        "give its step with rncproof.torch.Stepwise"
                    )
                if calls:
                    yield calls[0], [feed]
                    return

    def takes_words(self, call: Call, feeds: Iterable[Feed]) -> bool:
        """Whether it runs on batches of several lengths, as a mere step would only by chance."""
        batched = (feed for feed in feeds if "b" in feed.axes and feed.length is None)
        return any(self._runs(call, feed, 2) and self._runs(call, feed, 3) for feed in batched)

    def _feeds(self) -> list[Feed]:
        """An example is here one of a letter. It gives the width, and maybe the only batch."""
        batches = [2, 1]
        if self._example:
            letter, _ = _one_letter(self._example)
            batches += letter.shape[:1]
            widths = [*letter.shape[-1:], 1] if letter.is_floating_point() else [None]
        else:
            widths = _widths(self._module, self._options)
        layers = self._module.modules()
        is_batch_first = next((x.batch_first for x in layers if hasattr(x, "batch_first")), True)
        orders = ["bt", "tb"] if is_batch_first else ["tb", "bt"]
        return [
            Feed(axes + features, width, batch)
            for batch, layouts in (*((n, orders) for n in batches), (1, ["t"]))
            for width in widths
            for features in {None: [""], 1: ["f", ""]}.get(width, ["f"])
            for axes in layouts
        ]

    def _runs(self, call: Call, feed: Feed, length: int) -> bool:
        try:
            call.outputs(feed, self.filler(feed, length))
        except _UnevenExampleError:
            raise
        except Exception:
            return False
        return True

    def filler(self, feed: Feed, length: int) -> Tensor:
        return self.tensor(feed, feed.filler(length, skipped_indices(self._options)))

    def _from(self, start: Start, feed: Feed, word: Tensor) -> Any:
        return self._module(word, *start(feed.batch))

    def _like_the_example(self, example: Example) -> Iterator[Way]:
        """An axis of size 1 is the batch. A size is fixed if the module fails on the next ones."""
        word, uneven = example[0][0], None
        found: dict[Feed, Forward] = {}
        for feed in _feeds_like(word):
            try:
                found |= self._first_to_run(example, feed)
            except _UnevenExampleError as error:
                uneven = error
        if found:
            notes = (_EXAMPLE_NOTE,) if example[0][1:] else ()
            by_axes = {feed.axes: forward for feed, forward in found.items()}
            yield WordCall(lambda feed, x: by_axes[feed.axes](feed, x), notes), [*found]
        elif uneven is not None:
            raise uneven

    def _first_to_run(self, example: Example, feed: Feed) -> dict[Feed, Forward]:
        """Shapes may leave open which tensors go with the letters, and where a batch is."""
        size = dict(zip(feed.axes, example[0][0].shape, strict=True))
        batch, length = size.get("b", 1), size["t"]
        lengths = (length + 1, length - 1, length) if length > 1 else (2,) if batch == 1 else ()
        for n, own_batch, by_letter, choice in product(lengths, (2, batch), (True, False), (0, -1)):
            own = replace(feed, batch=own_batch, length=n if n == length else None)
            forward = partial(_call_like, self._module, example, by_letter, choice)
            if self._runs(WordCall(forward), own, n):
                return {own: forward}
        return {}

    def _step_starts(self) -> list[tuple[Start, str]]:
        if self._example:
            arguments, keywords = tree_unflatten(*self._example)
            state = [*arguments[1:], *keywords.values()]
            batch = next(iter(_one_letter(self._example)[0].shape), 1)
            return [(start, "as in the example") for start in _batched(lambda: state, batch)]
        if self._options.get("start") is None and not self.required:
            return [(lambda _: [None], "None")]
        text = "zero" if self.chooses_start else "as given"
        return [(start, text) for start in self._filled_starts()]

    def _filled_starts(self) -> Iterator[Start]:
        """The values of `start=`, or else zeros, in each usual shape."""
        given, layers = self._options.get("start"), [*self._module.modules()]
        values = np.array([0] if given is None else numbers(given, "start"), dtype=np.float64)
        count = len(self.required) or 1
        # A width of 1 comes last, since it would be broadcast to any other.
        widths = sorted({n for x in self._module.parameters() for n in x.shape}, reverse=True)
        depths = sorted({x.num_layers for x in layers if isinstance(x, nn.RNNBase)})
        cells = tuple(x.hidden_size for x in layers if isinstance(x, nn.RNNCellBase))
        lstms = [(x.proj_size, x.hidden_size) for x in layers if isinstance(x, nn.LSTM)]
        # One argument may be an LSTM's pair.
        for parts, depth in product([1, 2] if count == 1 else [count], [None, *depths]):
            for sizes in (cells, *lstms, *((n,) * parts for n in widths)):
                if len(sizes) == parts and len(values) in (1, (depth or 1) * sum(sizes)):
                    rows = torch.tensor(np.resize(values, (depth or 1, 1, sum(sizes))))
                    blocks = torch.split((rows if depth else rows[0]).to(self._real), [*sizes], -1)
                    yield partial(_filled, blocks, count)

    def _steps(self, start: Start, text: str, feed: Feed) -> Iterator[StepCall]:
        """One for each part of the result that the next step takes as its state."""
        count = len(start(feed.batch))
        parts: list[StatePart] = [slice(-count, None), slice(None, count)]
        parts = [None, -1, 0, slice(1, None), slice(None, -1)] if count == 1 else parts
        seen, time = set(), self._example and _one_letter(self._example)[1]
        for part in parts:
            step = partial(_module_step, self._module, time, part)
            note = f"It takes one letter at a time, and a state that is at first {text}."
            call = StepCall(step, start, (note,))
            if self._keeps_its_shape(call, feed):
                outputs = frozenset(call.outputs(feed, self.filler(feed, 1)))
                if outputs not in seen:
                    seen.add(outputs)
                    yield call

    def _keeps_its_shape(self, call: StepCall, feed: Feed) -> bool:
        """Whether two steps run, and give states of the start's shapes."""
        letter, shapes = self.filler(feed, 1).select(feed.axes.index("t"), 0), []
        try:
            state = call.start(feed.batch)
            for _ in range(3):
                shapes.append([getattr(leaf, "shape", None) for leaf in tree_leaves(state)])
                state = call.step(letter, state)[1]
        except Exception:
            return False
        first, second, third = shapes
        return any(second) and second == third and (None in first or first == second)


def named(result: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in a result, by their keys or positions."""
    if isinstance(result, Tensor):
        yield name or "0", result
    elif isinstance(result, tuple | list):
        yield from named(dict(enumerate(result)), name)
    elif isinstance(result, Mapping):
        for key, item in result.items():
            yield from named(item, f"{name}.{key}" if name else str(key))
    elif is_dataclass(result):
        yield from named({x.name: getattr(result, x.name) for x in fields(result)}, name)


def wrapped(module: nn.Module) -> nn.Module | None:
    """The module inside a wrapper of `torch.compile` or `DataParallel`."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        inner: nn.Module = module.module
        return inner
    return dict(module.named_children()).get("_orig_mod")


def _parameters(module: nn.Module) -> list[tuple[str, bool]]:
    """Each named argument, and whether it is required. A wrapper may pass on all that it gets."""
    if isinstance(module, torch.jit.ScriptModule):
        method: Any = module.forward
        return [(x.name, not x.has_default_value()) for x in method.schema.arguments[1:]]
    inner = wrapped(module)
    forward = module.forward if inner is None else type(module).forward.__get__(module)
    own = [
        (name, argument.default is argument.empty)
        for name, argument in inspect.signature(forward).parameters.items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    return _parameters(inner) if inner is not None and not own else own


def _widths(module: nn.Module, options: ImportOptions) -> list[int | None]:
    """Those that a letter may have, the likeliest first. None stands for indices."""
    layers = list(module.modules())
    sizes = [getattr(layer, "input_size", getattr(layer, "in_features", 0)) for layer in layers]
    sizes += [len(names(options, "letters")), len(names(options, "signals"))]
    sizes += [size for tensor in module.parameters() for size in tensor.shape[::-1]]
    # A cell may read the letter and the state side by side.
    sizes += [x.in_features - x.out_features for x in layers if isinstance(x, nn.Linear)]
    widths: list[int | None] = [n for n in dict.fromkeys(sizes) if isinstance(n, int) and n > 0]
    widths.insert(0 if any(isinstance(x, nn.Embedding) for x in layers) else 1, None)
    return widths


def _module_step(
    module: nn.Module, time: int | None, part: StatePart, letter: Tensor, state: Any
) -> tuple[Any, Any]:
    """The outputs are all but the state, or else the state itself."""
    result = module(letter if time is None else letter.unsqueeze(time), *state)
    if part is not None and not isinstance(result, tuple | list):
        raise TypeError("the result has no parts")
    own = result if part is None else result[part]
    positions: Any = [] if part is None else np.atleast_1d(np.arange(len(result))[part])
    outputs = {k: x for k, x in named(result) if k.partition(".")[0] not in map(str, positions)}
    return outputs or dict(named(result)), [own] if len(state) == 1 else list(own)


def _filled(blocks: Sequence[Tensor], count: int, batch: int) -> list[Any]:
    parts = [block.repeat_interleave(batch, -2) for block in blocks]
    return parts if len(parts) == count else [tuple(parts)]


# Arguments like those of an example, for any batch and length.


def _example(module: nn.Module, example: Any) -> Example | None:
    if example is None:
        # As in Lightning. It lets a file that `--module` names say how it is called.
        example = getattr(module, "example_input_array", None)
    if example is None and isinstance(module, torch.fx.GraphModule):
        # A module of `torch.export` remembers the shapes of its own example.
        inputs = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        if len(inputs) == 1 and isinstance(inputs[0], Tensor):
            example = torch.zeros([*map(int, inputs[0].shape)], dtype=inputs[0].dtype)
    if example is None:
        return None
    arguments = example if isinstance(example, tuple | list) else (example,)
    call = ((), dict(example)) if isinstance(example, Mapping) else (tuple(arguments), {})
    leaves, nesting = tree_flatten(call, is_leaf=_is_list_of_ints)
    if not leaves or not isinstance(leaves[0], Tensor) or leaves[0].numel() == 0:
        raise InputError("example= must be the arguments of one call, with a word's tensor first")
    return leaves, nesting


def _one_letter(example: Example) -> tuple[Tensor, int | None]:
    """A step may take a word of length 1. This is its letter, and its axis of time."""
    word = example[0][0]
    has_time = word.dim() == 2 + word.is_floating_point()
    time = next((axis for axis in (1, 0) if has_time and word.shape[axis] == 1), None)
    return word if time is None else word.squeeze(time), time


def _is_list_of_ints(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(type(x) is int for x in value)


def _feeds_like(word: Tensor) -> list[Feed]:
    scalar = 1 if word.is_floating_point() else None
    layouts = ("tf", "btf", "tbf", "bft") if scalar else ()
    feeds = [Feed(x, word.shape[x.index("f")]) for x in layouts if len(x) == word.dim()]
    return feeds + [Feed(axes, scalar) for axes in ("bt", "tb", "t") if len(axes) == word.dim()]


def _call_like(
    module: nn.Module, example: Example, by_letter: bool, choice: int, feed: Feed, word: Tensor
) -> Any:
    (first, *others), nesting = example
    axes = [(axis, i) for i, axis in enumerate(feed.axes) if axis != "f"]
    old, new = ({axis: x.shape[i] for axis, i in axes} for x in (first, word))
    resized = (_resized(leaf, old, new, by_letter, choice) for leaf in others)
    positional, keywords = tree_unflatten([word, *resized], nesting)
    return module(*positional, **keywords)


def _resized(
    leaf: Any, old: Mapping[str, int], new: Mapping[str, int], by_letter: bool, choice: int
) -> Any:
    """`old` and `new` have the sizes of the axes b(atch) and t(ime), in the word's order."""
    if _is_list_of_ints(leaf):
        return _resized(torch.tensor(leaf), old, new, by_letter, choice).tolist()
    if not isinstance(leaf, Tensor):
        return leaf
    batch = old.get("b", 1)
    if (
        by_letter
        and not leaf.is_floating_point()
        and leaf.shape == (batch,)
        and leaf.max() == old["t"]
    ):
        return leaf.new_full((new.get("b", 1),), new["t"])
    if by_letter and leaf.shape[: len(old)] == tuple(old.values()):
        # Only the first letter may differ from the others, as where an episode starts.
        time = [*old].index("t")
        leaf = _repeated(leaf, 1 - time, new["b"]) if "b" in old else leaf
        first, rest = leaf.split([1, old["t"] - 1], time)
        return torch.cat([first, _repeated(rest, time, new["t"] - 1)], time)
    return _with_batch(leaf, batch, new.get("b", 1), choice)


def _with_batch(leaf: Tensor, old: int, new: int, choice: int) -> Tensor:
    axes = [axis for axis, size in enumerate(leaf.shape) if size == old]
    return _repeated(leaf, axes[choice], new) if axes else leaf.clone()


def _repeated(tensor: Tensor, axis: int, size: int) -> Tensor:
    one = tensor.narrow(axis, 0, 1)
    if not torch.equal(tensor, one.expand_as(tensor)):
        raise _UnevenExampleError(
            "example=: an argument differs from one word or letter to the next; "
            "give a call on words without padding, which all start from one state"
        )
    return one.repeat_interleave(size, axis)


def _batched(state: Callable[[], Any], batch: int) -> Iterable[Start]:
    """A state for any batch, from that of one batch. Its first axis of that size comes first."""

    def start(choice: int, size: int) -> Any:
        return tree_map_only(Tensor, lambda x: _with_batch(x, batch, size, choice), state())

    return [partial(start, choice) for choice in (0, -1)]
