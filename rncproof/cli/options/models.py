"""The ways to give a model."""

from argparse import ArgumentParser, Namespace
from typing import Any, cast

from rncproof.api.sources import FilePath
from rncproof.errors import InputError

# Each keyword of `convert`, with its placeholder and its help.
_IMPORT_OPTIONS = {
    "exact": (None, "claim real arithmetic only; else a trained network is proved for float32 too"),
    "letters": ("NAMES", 'the letters in one-hot or embedding order, as in "a b e"'),
    "alphabet": ("FILE", "JSON with each letter's input vector, of numbers or intervals"),
    "signals": ("NAMES", 'the signal of each 0/1 input, in order, as in "door move"'),
    "bos": ("LETTER", "the token that is fed before every word"),
    "eos": ("LETTER", "the token that is fed after every word"),
    "skip_letters": ("NAMES", "tokens that are never fed"),
    "labels": ("NAMES", "the labels in the order of the outputs"),
    "bits": (None, "the head is multi-label: each output gives one bit"),
    "thresholds": ("NUMBERS", "where to cut a single output into labels"),
    "module": ("FILE.py:NAME", "the class or function that makes the module for bare weights"),
    "forward": ("plain", "bare weights are one chain, read after the last letter"),
    "probe": ("FILE", "JSON with words and their logits, which the import must reproduce"),
    "output_name": ("NAME", "which of several outputs to read"),
    "start": ("NUMBERS", "the start state, or the name of its tensor in a state dict"),
    "activation": ("NAME", "the activation of a plain recurrence in bare weights"),
    "head_activation": ("NAME", "a state dict's activation between the layers of the head"),
    "input_activation": ("NAME", "the same after a linear layer that feeds a recurrent one"),
    "entry": ("KEY", "which of a checkpoint's state dicts to read"),
    "layers": ("NAMES", "a state dict's layers, from input to output"),
    "keras": ("VERSION", "2 or 3: the Keras that runs a file of Keras 2 with a hard_sigmoid"),
    "ignore_tensors": ("NAMES", "tensors of a state dict on which the output does not depend"),
}


def add_model(parser: ArgumentParser, name: str = "model", several: bool = False) -> None:
    kinds = "the network's file: JSON, .safetensors, .pt, .pt2, .onnx, .keras or .h5"
    if several:
        parser.add_argument(name, metavar="MODEL", nargs="*", help=f"{kinds}; or a folder of them")
    else:
        parser.add_argument(name, metavar="MODEL", help=kinds)
    group = parser.add_argument_group("importing a trained network")
    for option, (placeholder, text) in _IMPORT_OPTIONS.items():
        if placeholder is None:
            group.add_argument(_flag(option), action="store_true", default=None, help=text)
        else:
            group.add_argument(_flag(option), metavar=placeholder, help=text)


def model(arguments: Namespace) -> FilePath:
    """The model's path, which carries the import options if there are any."""
    path: str = arguments.model
    if not (given := import_options(arguments)):
        return path
    # The model reader is slow to import, and `check` does without it unless there is a model.
    from rncproof.api.models import ModelFile
    from rncproof.interop.options import ImportOptions

    return ModelFile(path, cast(ImportOptions, given))


def optional_model(arguments: Namespace) -> FilePath | None:
    """Without a model, `--letters` is the specification's, and other import options are wrong."""
    if arguments.model is not None:
        return model(arguments)
    given = import_options(arguments)
    if unused := [_flag(option) for option in given if option not in ("letters", "exact")]:
        raise InputError(f"{', '.join(unused)} cannot apply without --model")
    return None


def import_options(arguments: Namespace) -> dict[str, Any]:
    values = {option: getattr(arguments, option) for option in _IMPORT_OPTIONS}
    return {option: value for option, value in values.items() if value is not None}


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
