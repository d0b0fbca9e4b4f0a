"""From a trained network in any format to a model."""

from typing import Any

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.comparison import compare_with_runtime
from rncproof.interop.extras import require
from rncproof.interop.formats import Format
from rncproof.interop.grounding import ground, vocabulary
from rncproof.interop.network import ImportedNetwork
from rncproof.interop.options import ImportOptions, flag, given
from rncproof.interop.own_exports import read_own
from rncproof.interop.probes import compare_with_probe
from rncproof.interop.replay import Source
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Model, Unit

_STATE_DICTS = ("dictionary", "pt", "safetensors")
# The options that only some formats can use, and those formats in words.
_SCOPES = {
    "module": (_STATE_DICTS, "state dicts"),
    "forward": (_STATE_DICTS, "state dicts"),
    "example": ((*_STATE_DICTS, "module"), "live modules"),
    "entry": (_STATE_DICTS, "state dicts"),
    "layers": (_STATE_DICTS, "state dicts"),
    "ignore_tensors": (_STATE_DICTS, "state dicts"),
    "input_activation": (_STATE_DICTS, "state dicts"),
    "start": ((*_STATE_DICTS, "onnx", "module"), "state dicts, ONNX files and live modules"),
    "output_name": ((*_STATE_DICTS, "onnx", "module"), "ONNX files and live modules"),
}


def import_model(
    kind: Format, source: Any, name: str, options: ImportOptions
) -> tuple[Model, Source | None]:
    """The model, and its source if that can be run.

    `source` is a file's bytes, and `name` its path; or it is a live object.
    """
    known = ImportOptions.__annotations__
    for option in options:
        if option not in known:
            raise InputError(f"there is no option {quoted(option)}{did_you_mean(option, known)}")
    try:
        if (own := read_own(kind, source, options)) is not None:
            return own, None
        for option in given(options):
            if option in _SCOPES and kind not in _SCOPES[option][0]:
                raise InputError(f"{flag(option)} is only for {_SCOPES[option][1]}")
        network = _read(kind, source, name, options)
        _check_activations(network, options)
        words = vocabulary(network, options)
        model = ground(network, words, options)
        if network.runtime is not None:
            with network.runtime.restoring():
                compare_with_runtime(network, network.runtime, words)
        if options.get("probe") is not None:
            compare_with_probe(network, words, options)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    runtime = network.runtime
    return model, None if runtime is None else Source(runtime, network, words, model)


def _read(kind: Format, source: Any, path: str, options: ImportOptions) -> ImportedNetwork:
    if kind == "module":
        from rncproof.interop.torch.reader import read_module

        return read_module(source, options)
    if kind == "onnx":
        require("onnx", "onnx")
        from rncproof.interop.onnx.reader import read_onnx

        return read_onnx(source, path, options)
    if kind == "keras":
        from rncproof.interop.keras.reader import read_keras

        return read_keras(source)
    from rncproof.interop.state_dict.checkpoints import load_pt, load_safetensors
    from rncproof.interop.state_dict.reader import read_state_dict

    if kind != "dictionary":
        source = load_pt(source, path) if kind == "pt" else load_safetensors(source)
    return read_state_dict(source, options)


def _check_activations(network: ImportedNetwork, options: ImportOptions) -> None:
    """Where the source names its activations, an option may only repeat them."""
    # Where all neurons are gated, their activation is that of their candidates.
    plain = {name + "'" for name in network.state if name.startswith("x")}
    curved = plain or {f"{name}.candidate" for name in network.state}
    step, readout = (
        [unit for unit in units if isinstance(unit, Unit)]
        for units in (network.step, network.readout)
    )
    used = {
        "activation": {unit.activation for unit in step if unit.name in curved},
        "head_activation": {
            unit.activation for unit in readout if unit.name not in network.outputs
        },
    }
    for option, found in used.items():
        wanted = options.get(option)
        if wanted is not None and found != {str(wanted).lower()}:
            has = " and ".join(sorted(found)) or "no hidden layer"
            raise InputError(f"{flag(option)} is {quoted(str(wanted))}, but it has {has} there")
