"""Reading a live PyTorch module, by tracing what its forward pass does."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from torch import Tensor, nn

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import Array, ImportedNetwork, backward, roundoff, unsupported
from rncproof.interop.options import ImportOptions, skipped_indices
from rncproof.interop.torch.arguments import wrapped
from rncproof.interop.torch.calls import Call
from rncproof.interop.torch.evaluation import evaluating, restoring, without_randomness
from rncproof.interop.torch.functions import Functions
from rncproof.interop.torch.lengths import turns
from rncproof.interop.torch.operators import Operators
from rncproof.interop.torch.own_steps import own_steps
from rncproof.interop.torch.rehearsal import ways_to_call
from rncproof.interop.torch.shadows import Shadows, as_array
from rncproof.interop.torch.start_states import require_no_other_start
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value
from rncproof.interop.tracing.program import Feed
from rncproof.interop.tracing.recovery import recover
from rncproof.interop.tracing.trace import NoRecurrenceError
from rncproof.interop.tracing.turns import Turn

_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)


def read_module(module: nn.Module, options: ImportOptions) -> ImportedNetwork:
    while _only_spreads(module) and (inner := wrapped(module)) is not None:
        module = inner
    _require_plain_layers(module)
    with restoring(module):
        for call, feeds in ways_to_call(module, options):
            try:
                return _read(call, feeds, options)
            except NoRecurrenceError as error:
                failure = error
    raise failure


def _read(call: Call, feeds: list[Feed], options: ImportOptions) -> ImportedNetwork:
    program = _Program(call, skipped_indices(options))
    network = recover(program, feeds, "the module", options, turns=program.turns)
    if call.arguments.states and options.get("start") is None:
        with evaluating(call.module, call.default_type):
            require_no_other_start(call.module, network.state.values(), program.storages_read)
    assert network.runtime is not None
    return replace(
        network,
        roundoff=roundoff(program.types),
        runtime=replace(network.runtime, restoring=partial(restoring, call.module)),
        assumptions=(*call.notes(), *network.assumptions),
    )


def _only_spreads(module: nn.Module) -> bool:
    """A stock wrapper without hooks changes nothing, but would want its other devices."""
    changed = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    hooks = nn.modules.module
    hooked_globally = hooks._global_forward_hooks or hooks._global_forward_pre_hooks
    return type(module) in _PARALLEL and not changed and not hooked_globally


def _require_plain_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        place = f"the layer {quoted(name)}" if name else "the module"
        if isinstance(layer, nn.RNNBase) and layer.bidirectional:
            raise backward("bidirectional", place)
        if isinstance(layer, nn.Embedding) and layer.max_norm is not None:
            raise unsupported(f"max_norm, with which {place} changes its own weights,")
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise InputError(f"{quoted(name)} has no values yet; run the module once")
        if tensor.device.type != "cpu":
            raise InputError(f"{quoted(name)} is on {tensor.device}; pass module.cpu()")
        if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            raise unsupported(f"{quoted(name)}, of the class {type(tensor).__name__},")


class _Program:
    def __init__(self, call: Call, skipped: frozenset[int]) -> None:
        self._call, self._skipped = call, skipped
        tensors = (*call.module.parameters(), *call.module.buffers())
        self.types = {call.real_type, *(tensor.dtype for tensor in tensors)}
        self.storages_read: set[int] = set()

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        call, shadows = self._call, Shadows(circuit)
        operators = Operators(shadows)
        with evaluating(call.module, call.default_type), without_randomness():
            # The numbers that really flow matter only where the module tests them for padding.
            tensor = call.tensor(feed, feed.filler(circuit.length, self._skipped))
            shadows.write(tensor, word)
            with own_steps(call.module, shadows), Functions(shadows), operators:
                outputs = call.outputs(feed, tensor)
        self.storages_read |= operators.storages_read
        self.types |= shadows.types
        return {name: shadows.read(output) for name, output in outputs.items()}

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]:
        call = self._call
        with evaluating(call.module, call.default_type):
            outputs = call.outputs(feed, call.tensor(feed, word))
        return {name: as_array(output) for name, output in outputs.items()}

    def turns(self, feed: Feed, shortest: int) -> list[Turn]:
        call = self._call

        def run(length: int) -> None:
            call.outputs(feed, call.tensor(feed, feed.filler(length, self._skipped)))

        with evaluating(call.module, call.default_type):
            return [*turns(call.module, run, shortest)]
