"""Reading a live PyTorch module, by tracing what its forward pass does."""

import inspect
import random
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from traceback import walk_tb
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import PROCESS_SETTINGS, blaming_the_file
from rncproof.interop.network import (
    Array,
    ImportedNetwork,
    Runtime,
    backward,
    require_few_weights,
    roundoff,
    unsupported,
)
from rncproof.interop.options import ImportOptions
from rncproof.interop.torch.calls import Call, StepCall, Ways, named, wrapped
from rncproof.interop.torch.lengths import LengthError, batch_limits, require_any_length
from rncproof.interop.torch.operators import STEPWISE_ADVICE
from rncproof.interop.torch.stepwise import (
    Stepwise,
    is_policy,
    layers_of,
    other_policy_outputs,
    policy_as_stepwise,
)
from rncproof.interop.torch.tracer import Tracer, as_array, storages
from rncproof.interop.torch.variables import Variables
from rncproof.interop.tracing.graph import Graph, Traced, Value
from rncproof.interop.tracing.source import (
    EarlierOutputError,
    Feed,
    MixedWordsError,
    NoRecurrenceError,
    Recovery,
    recover,
)

_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_START_METHOD = re.compile(
    r"_?(get_)?(init|initial|initiali[sz]e|zero|begin|start)_?(hidden|state|carry)(_?state)?s?",
    re.IGNORECASE,
)


def read_module(source: Any, options: ImportOptions) -> ImportedNetwork:
    if is_policy(source):
        network = read_module(policy_as_stepwise(source, options), options | {"output_name": None})
        return replace(network, other_outputs=other_policy_outputs(source, options))
    module = source
    while _only_spreads(module) and (inner := wrapped(module)) is not None:
        module = inner
    _require_plain_layers(module)
    tensors = (*module.parameters(), *module.buffers())
    real = next((x.dtype for x in tensors if x.is_floating_point()), torch.float32)
    with restoring(module):
        try:
            return _read(module, options, real, partial(evaluating, module, torch.float32))
        except NoRecurrenceError:
            if real == torch.float32:
                raise
        # A module of another type may count on that being the default, as in `torch.zeros(n)`.
        return _read(module, options, real, partial(evaluating, module, real))


def _read(
    module: nn.Module, options: ImportOptions, real: torch.dtype, setting: Callable[[], Any]
) -> ImportedNetwork:
    ways, refusals = Ways(module, options, real), []
    types = {real, *(x.dtype for x in module.parameters()), *_autocast_types()}
    with setting():
        for call, feeds in chain(ways.on_words(), ways.on_letters()):
            program = _Program(module, ways, call, setting)
            try:
                network = recover(program, feeds, options)
            except LengthError:
                raise
            except InputError as error:
                refusals.append(error)
                # What it does to whole words must not be passed over for what it does to a letter.
                if not isinstance(error, NoRecurrenceError) and ways.takes_words(call, feeds):
                    break
                continue
            if ways.chooses_start:
                _require_no_other_start(module, len(network.state), program.storages_read)
            assert network.runtime is not None
            return replace(
                network,
                roundoff=roundoff(types | program.types),
                runtime=replace(network.runtime, restoring=partial(restoring, module)),
                parallel_forms=program.parallel_forms(),
                assumptions=program.notes(network.assumptions),
            )
    raise _refusal(module, ways, options, refusals)


def _refusal(
    module: nn.Module, ways: Ways, options: ImportOptions, refusals: list[InputError]
) -> InputError:
    if refusals:
        error = min(refusals, key=lambda error: isinstance(error, NoRecurrenceError))
        if isinstance(error, MixedWordsError) and options.get("example") is None:
            return InputError(f"{error}. If it takes no batch, show that with example=")
        if isinstance(error, EarlierOutputError) and ways.required:
            return InputError(f"{error}; the words of an example must have no padding")
        has_step = any(callable(getattr(type(x), "step", None)) for x in module.modules())
        if has_step and not isinstance(module, Stepwise) and STEPWISE_ADVICE not in str(error):
            return type(error)(f"{error}; {STEPWISE_ADVICE}")
        return error
    if options.get("example") is not None:
        return NoRecurrenceError("fails on words of the type and the axes that example= has")
    if options.get("start") is not None:
        return NoRecurrenceError("--start: its state has no shape with so many values")
    return NoRecurrenceError(
        f"its forward pass needs the argument {ways.required[0]}; give the arguments of one real "
        "call as example=(x, …), or wrap it in a module that takes only the word"
    )


class _Program:
    name = "the module"
    # Those of the latest trace.
    _feed: Feed
    _tracer: Tracer

    def __init__(
        self, module: nn.Module, ways: Ways, call: Call, setting: Callable[[], Any]
    ) -> None:
        self._module, self._ways, self._call, self._setting = module, ways, call, setting
        self.types: set[object] = set()
        self.storages_read: set[int] = set()

    def trace(self, graph: Graph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        tracer = Tracer(graph)
        # The numbers that really flow matter only where the module tests them for padding.
        tensor = self._ways.filler(feed, graph.length)
        tracer.write(tensor, word)
        with _naming_the_layer(self._module), _without_randomness(), tracer.tracing():
            outputs = dict(named(self._call.outputs(feed, tensor, tracer)))
        self._feed, self._tracer = feed, tracer
        self.storages_read |= tracer.storages_read
        self.types |= tracer.types
        return {name: tracer.read(x) for name, x in outputs.items() if not x.is_complex()}

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]:
        with self._setting():
            outputs = named(self._call.outputs(feed, self._ways.tensor(feed, word)))
            return {name: as_array(output) for name, output in outputs}

    def inspect(self, recovery: Recovery) -> None:
        feed, variables = recovery.feed, partial(self._variables, recovery)
        if isinstance(self._call, StepCall):
            # A step never sees the length, and the state that it is handed is traced.
            # The words differ in length, since the step may reset a count at their start.
            _require_no_counter(variables, 2, 3)
            return
        if feed.length is None:
            require_any_length(self._module, partial(self._on_filler, feed), recovery, variables)
        _require_no_counter(variables, feed.length or 2, feed.length or 2)

    def batch_limits(self, recovery: Recovery) -> set[int]:
        feed, length = recovery.feed, recovery.feed.length or 2

        def run(batch: int) -> object:
            return self._on_filler(replace(feed, batch=batch), length)

        with blaming_the_file("fails on a small batch"):
            return batch_limits(run, self._variables(recovery, length), length)

    def _on_filler(self, feed: Feed, length: int) -> object:
        return self._call.outputs(feed, self._ways.filler(feed, length))

    def _variables(self, recovery: Recovery, length: int) -> Variables:
        def trace() -> Tracer:
            recovery.run(length)
            return self._tracer

        variables = Variables(self._module, trace)
        if variables.draws:
            # A rare event, such as a policy's exploration, may not happen in any test.
            raise LengthError("has randomness in evaluation mode, from a generator of its own")
        return variables

    def parallel_forms(self) -> tuple[Runtime, ...]:
        if not isinstance(self._module, Stepwise) or self._module.parallel is None:
            return ()
        orders = (order + self._feed.axes.lstrip("bt") for order in ("bt", "tb"))
        feeds = (replace(self._feed, axes=axes) for axes in orders)
        return tuple(Runtime("its parallel form", partial(self._in_parallel, x)) for x in feeds)

    def notes(self, traced: tuple[str, ...]) -> tuple[str, ...]:
        """The first of those of the trace is on repeating its step, which a step's call does."""
        notes = ["The module is in evaluation mode.", *self._call.notes]
        notes += traced[1:] if isinstance(self._call, StepCall) else traced
        if listed := ", ".join(sorted(self._tracer.weight_operators)):
            notes.append(f"The weights that it computes ({listed}) are rounded as in this import.")
        return tuple(notes)

    def _in_parallel(self, feed: Feed, words: Array) -> Array:
        """The result, or its `logits` or first tensor, has every step's outputs or the last."""
        with self._setting():
            result = self._module.parallel(self._ways.tensor(feed, feed.batched(words)))  # type: ignore[operator]
            outputs = dict(named(result))
            logits = as_array(outputs.get("logits", next(iter(outputs.values()))))
        if logits.ndim == 3:
            logits = logits[:, -1] if feed.axes[0] == "b" else logits[-1]
        return logits.astype(np.float64).reshape(len(words), -1)


def _only_spreads(module: nn.Module) -> bool:
    """A stock wrapper without hooks changes nothing, but would want its other devices."""
    changed = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    hooks = nn.modules.module
    hooked_globally = hooks._global_forward_hooks or hooks._global_forward_pre_hooks
    return type(module) in _PARALLEL and not changed and not hooked_globally


def _require_plain_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        place = f"the layer {quoted(name)}" if name else "the module"
        if type(layer).__module__.startswith("torch.ao.nn.quantized"):
            raise InputError(f"{place} is quantised; import the network from before that step")
        if isinstance(layer, nn.RNNBase) and layer.bidirectional:
            raise backward("bidirectional", place)
        if isinstance(layer, nn.Embedding) and layer.max_norm is not None:
            raise unsupported(f"max_norm, with which {place} changes its own weights,")
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise InputError(f"{quoted(name)} has no values yet; run the module once")
        if tensor.device.type != "cpu":
            raise InputError(
                f"{quoted(name)} is on {tensor.device}; pass module.cpu(). A proof does not hold "
                "on a GPU where cuDNN rounds to TF32, so set torch.backends.cudnn.allow_tf32 "
                "= False wherever it runs"
            )
        if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            raise unsupported(f"{quoted(name)}, of the class {type(tensor).__name__},")
    require_few_weights(sum(tensor.numel() for tensor in module.parameters()))


def _autocast_types() -> list[torch.dtype]:
    """Whoever imports under autocast runs the module so too."""
    return [torch.get_autocast_dtype(x) for x in ("cpu", "cuda") if torch.is_autocast_enabled(x)]


def _require_no_other_start(module: nn.Module, states: int, read: set[int]) -> None:
    """That a forward pass runs from `None` or from zeros does not show that its user starts there.

    `read` has the storages that the forward pass read.
    """
    others = [
        quoted(name)
        for name, tensor in (*module.named_parameters(), *module.named_buffers())
        if read.isdisjoint(storages([tensor])) and not re.search("weight|bias|running_", name)
        if tensor.dim() > 0 and tensor.is_floating_point() and tensor.any()
        if tensor.shape[-1] <= states
    ]
    while (inner := wrapped(module)) is not None:
        module = inner
    methods = filter(_START_METHOD.fullmatch, dir(type(module)))
    others += [f"what {x} gives" for x in methods if not _gives_zeros(getattr(module, x))]
    if others:
        raise InputError(
            f"may take its state as an argument, and {others[0]} may be the start state; "
            "give the arguments of a first call as example=(x, state)"
        )


def _require_no_counter(variables: Callable[[int], Variables], length: int, other: int) -> None:
    """With a number that it keeps for itself, a module may act otherwise after many calls."""
    first = variables(length)
    before, later = first.contents(), variables(other)
    if changed := (before ^ later.contents()) | (first.iterators() & later.iterators()):
        name = min(str(name) for name, _ in changed)
        raise LengthError(
            f"keeps a count of its own, in {quoted(name)}, which a trace does not show; "
            "remove it, or make it a tensor of the state"
        )


def _gives_zeros(method: Any) -> bool:
    """Its first argument is the size of the batch, unless it is the device."""
    with suppress(Exception):
        parameters = inspect.signature(method).parameters
        device = {"device": torch.device("cpu")} if "device" in parameters else {}
        state = method(*[1][: len(parameters) - len(device)], **device)
        return not any(isinstance(part, Tensor) and part.any() for part in tree_leaves(state))
    return False


@contextmanager
def evaluating(module: nn.Module, default_type: torch.dtype) -> Iterator[None]:
    """Evaluation mode, whatever the caller's autocast, default type and gradient mode are."""
    with PROCESS_SETTINGS, ExitStack() as stack:
        for layer in layers_of(module):
            # A frozen TorchScript module has no mode.
            if hasattr(layer, "training"):
                stack.callback(setattr, layer, "training", layer.training)
        # A module of `torch.export` has its mode built in.
        with suppress(NotImplementedError):
            module.eval()
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(default_type)
        # Threads would wait for each other at every small operator, for long on a busy machine.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        # With oneDNN an LSTM is one opaque operator, and a product may be rounded to bfloat16.
        stack.callback(setattr, torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
        # A distribution's test of its arguments would take values out of their tensors.
        distribution = torch.distributions.Distribution
        stack.callback(distribution.set_default_validate_args, distribution._validate_args)
        distribution.set_default_validate_args(False)
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.jit.optimized_execution(False))  # type: ignore[attr-defined]
        # Without the compiler nothing is compiled, and importing it takes seconds.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@contextmanager
def restoring(module: nn.Module) -> Iterator[None]:
    """Takes back what the module changes in itself: a last state, or weights merged by `eval`."""
    tables = [table for layer in layers_of(module) for table in (vars(layer), layer._buffers)]
    saved = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    own = (*module.parameters(), *module.buffers())
    tensors = [(x, x.detach().clone()) for x in own if x.layout == torch.strided]
    try:
        yield
    finally:
        for table, entries in saved:
            table.clear()
            table.update(entries)
        for tensor, values in tensors:
            if not torch.equal(tensor, values):
                tensor.detach().copy_(values)


@contextmanager
def _naming_the_layer(module: nn.Module) -> Iterator[None]:
    """Adds the innermost layer that was running to a refusal."""
    try:
        yield
    except InputError as error:
        names = {id(layer): name for name, layer in module.named_modules() if name}
        owners = (id(frame.f_locals.get("self")) for frame, _ in walk_tb(error.__traceback__))
        if running := [names[owner] for owner in owners if owner in names]:
            raise InputError(f"in the layer {quoted(running[-1])}, {error}") from None
        raise


@contextmanager
def _without_randomness() -> Iterator[None]:
    """That of Python and NumPy. PyTorch's own shows in its operators."""
    before = _generator_states()
    yield
    if _generator_states() != before:
        raise unsupported("randomness in evaluation mode (from random or numpy.random)")


def _generator_states() -> object:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position
