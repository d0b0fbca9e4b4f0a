"""From a trained network in any format to a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.checkpoints import (
    Checkpoint,
    actor_of,
    listed,
    loaded_module,
    open_checkpoint,
    other_rates,
    saved_otherwise,
)
from rncproof.interop.comparison import compared
from rncproof.interop.extras import PROCESS_SETTINGS, noting_opened_files, require
from rncproof.interop.formats import Format
from rncproof.interop.grounding import ground, vocabulary
from rncproof.interop.network import ImportedNetwork
from rncproof.interop.options import ImportOptions, flag, given, rereadable, split_names
from rncproof.interop.probes import Probe
from rncproof.interop.remaking import Remaking
from rncproof.interop.replay import Source
from rncproof.interop.state_dict import read_state_dict
from rncproof.interop.tensor_files import load_pt, load_safetensors, require_unlisted, require_whole
from rncproof.network.curves import CURVES
from rncproof.network.faults import did_you_mean
from rncproof.network.model import Argmax, Bits, Model

_STATE_DICTS = ("dictionary", "pt", "safetensors")
_PROGRAMS = (*_STATE_DICTS, "onnx", "pt2", "module")
# The options that only some formats can use, and those formats in words.
_SCOPES = {
    **dict.fromkeys(
        ("module", "entry", "layers", "ignore_tensors", "input_activation"),
        (_STATE_DICTS, "state dicts"),
    ),
    **dict.fromkeys(("start", "example"), (_PROGRAMS, "state dicts, ONNX files and modules")),
    "output_name": ((*_PROGRAMS, "keras"), "modules and the files of their graphs"),
    "keras": (("keras",), "Keras files"),
}


def import_model(
    kind: Format, source: Any, name: str, options: ImportOptions
) -> tuple[Model, Source | None]:
    """The model, and its source if that can be run.

    `source` is a file's bytes, and `name` its path; or it is a live object.
    """
    options, known = rereadable(options), ImportOptions.__annotations__
    for option in options:
        if option not in known:
            raise InputError(f"there is no option {quoted(option)}{did_you_mean(option, known)}")
    if options.get("forward") not in (None, "plain"):
        raise InputError(f'--forward: expected "plain", and not {quoted(str(options["forward"]))}')
    try:
        if (own := read_own(kind, source, options)) is not None:
            return own, None
        for option in given(options):
            if option in _SCOPES and kind not in _SCOPES[option][0]:
                raise InputError(f"{flag(option)} is only for {_SCOPES[option][1]}")
        if kind == "sb3":
            kind, (source, options) = "dictionary", actor_of(source, options)
        with PROCESS_SETTINGS:
            network = _read(kind, source, name, options)
        words = vocabulary(network, options)
        network = compared(network, words)
        model = ground(network, words, options)
        if options.get("probe") is not None:
            Probe(options).require(network)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    runtime = network.runtime
    return model, None if runtime is None else Source(runtime, network, words, model)


def _read(kind: Format, source: Any, path: str, options: ImportOptions) -> ImportedNetwork:
    """Each framework is loaded only for its own files."""
    if kind in _STATE_DICTS:
        require_whole(path)
        if kind != "dictionary":
            source = (load_pt if kind == "pt" else load_safetensors)(source).content
        checkpoint = open_checkpoint(source, options)
        if options.get("module") is None:
            if kind != "dictionary":
                require_unlisted(path, checkpoint.tensors)
            return read_state_dict(checkpoint, options)
        with noting_opened_files(str(options["module"])) as secrets:
            network = _read_with_module(checkpoint, path, options)
        return _assuming(network, "What may hold a secret is not recorded", secrets)
    if kind == "onnx":
        require("onnxruntime", "onnx")
        from rncproof.interop.onnx.reader import read_onnx

        network = read_onnx(source, path, options)
    elif kind == "keras":
        from rncproof.interop.keras_model import read_keras

        network = read_keras(source, options)
    else:
        require("torch", "torch")
        from rncproof.interop.torch.reader import read_module
        from rncproof.interop.torch.saved_program import SavedProgram

        if kind == "pt2":
            source = SavedProgram(source, options.get("example"))
            options = {**options, "example": source.example}
        network = read_module(source, options)
    _check_activations(network, options)
    return network


def _read_with_module(checkpoint: Checkpoint, path: str, options: ImportOptions) -> ImportedNetwork:
    """A weight that was not saved may have been drawn at random, as a second module shows.

    That gets every test too, since what is drawn may act only on long words or in large batches.
    It has the saved values of other settings, and so also shows whether those have an effect.
    """
    for option in {"forward", "layers", "input_activation"}.intersection(given(options)):
        raise InputError(f"--module gives the forward pass, so leave out {flag(option)}")
    reference = options["module"]
    module = loaded_module(checkpoint, reference)
    rates = other_rates(checkpoint, module, reference)
    network = _read("module", module, path, options)
    with Remaking(checkpoint, module, reference, rates) as remaking:
        other = remaking.module()
        if _weights(network) == _weights(_read("module", other, path, options)):
            claim = "The output does not depend on what was saved with other values"
            return _assuming(network, claim, rates)
    if remaking.changed:
        raise saved_otherwise(remaking.changed, reference)
    raise InputError(
        "does not hold every weight, since --module gives another network each time; make the "
        "others parameters or buffers and save again, or set the seed of training in that file"
    )


def _assuming(network: ImportedNetwork, claim: str, names: list[str]) -> ImportedNetwork:
    notes = [f"{claim}: {listed(names)}."] if names else []
    return replace(network, assumptions=(*network.assumptions, *notes))


def _weights(network: ImportedNetwork) -> object:
    return network.state, network.step, network.readout, np.asarray(network.embedding).tolist()


def _check_activations(network: ImportedNetwork, options: ImportOptions) -> None:
    """Where the source names its activations, an option may only repeat them."""
    for option, layers in (("activation", network.step), ("head_activation", network.readout)):
        found = {getattr(layer, "activation", "linear") for layer in layers} - {"linear"}
        wanted = str(options.get(option)).lower()
        if wanted in CURVES and wanted not in (found or {"linear"}):
            has = " and ".join(sorted(found)) or "no hidden layer"
            raise InputError(f"{flag(option)} is {quoted(wanted)}, but it has {has} there")


def read_own(kind: Format, data: bytes, options: ImportOptions) -> Model | None:
    """The exact model of a file that `export` wrote, or None for any other."""
    model = None
    if kind == "python":
        from rncproof.interop.export.python import read_python

        model = read_python(data)
    elif kind == "onnx":
        require("onnx", "onnx")
        from rncproof.interop.export.onnx import read_own_export

        model = read_own_export(data)
    for option in given(options):
        if model is not None and not _repeats(model, option, options):
            raise InputError(
                "is an export of rncproof, which names its own inputs and labels, and "
                f"{flag(option)} does not repeat them: leave it out"
            )
    return model


def _repeats(model: Model, option: str, options: Mapping[str, Any]) -> bool:
    output = model.output
    match option:
        case "exact" | "forward":
            return True
        case "bits":
            return isinstance(output, Bits)
        case "signals":
            own = model.signals
        case "letters" if model.signals is None:
            own = model.letters
        case "labels" if not isinstance(output, Bits):
            own = tuple(output.units if isinstance(output, Argmax) else output.labels)
        case _:
            return False
    return split_names(options[option], option) == own
