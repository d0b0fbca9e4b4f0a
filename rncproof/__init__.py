"""Prove what a recurrent neural network does on every word, of any length.

Each name loads its module on first use, so checking a certificate never imports the prover.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# For type checkers and editors. At run time `_NAMES` takes its place.
if TYPE_CHECKING:
    from rncproof.api.batch import Attempt, Checked, certify_all, check_all
    from rncproof.api.cascade import (
        Cascade,
        Neuron,
        describe_neuron,
        extract_cascade,
        limit,
        load_cascade,
    )
    from rncproof.api.certify import Result, certify
    from rncproof.api.check import check
    from rncproof.api.compile import Compiled, NotStarFreeError, compile_specification, decompose
    from rncproof.api.export import to_onnx, to_torch
    from rncproof.api.models import convert, load_model, model_from_weights, save_model
    from rncproof.api.report import html_report, text_report, write_report
    from rncproof.api.run import Trace, expand_word, run, trace, word_length
    from rncproof.api.specifications import (
        Analysis,
        FiniteWords,
        Formula,
        Regex,
        RewardMachine,
        Rules,
        analyse,
        load_specification,
        save_specification,
        to_aalpy,
        to_automata_lib,
    )
    from rncproof.automata.environment import Environment, Prism
    from rncproof.automata.moore import Moore
    from rncproof.automata.traces import ErrorTrace
    from rncproof.checker import Theorem
    from rncproof.errors import (
        InputError,
        InternalError,
        InvalidCertificateError,
        RncproofError,
        UndecidedError,
    )
    from rncproof.network.model import Model
    from rncproof.paper import ClaimResult, paper_model, paper_specification, reproduce_paper
    from rncproof.words import format_word

__version__ = "0.1.0"

# No name here may be that of a submodule, which would replace it once it is imported.
_NAMES = {
    "api.batch": "Attempt Checked certify_all check_all",
    "api.cascade": "Cascade Neuron describe_neuron extract_cascade limit load_cascade",
    "api.certify": "Result certify",
    "api.check": "check",
    "api.compile": "Compiled NotStarFreeError compile_specification decompose",
    "api.export": "to_onnx to_torch",
    "api.models": "convert load_model model_from_weights save_model",
    "api.report": "html_report text_report write_report",
    "api.run": "Trace expand_word run trace word_length",
    "api.specifications": "Analysis FiniteWords Formula Regex RewardMachine Rules analyse "
    "load_specification save_specification to_aalpy to_automata_lib",
    "automata.environment": "Environment Prism",
    "automata.moore": "Moore",
    "automata.traces": "ErrorTrace",
    "checker": "Theorem",
    "errors": "InputError InternalError InvalidCertificateError RncproofError UndecidedError",
    "network.model": "Model",
    "paper": "ClaimResult paper_model paper_specification reproduce_paper",
    "words": "format_word",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = [
    "Analysis",
    "Attempt",
    "Cascade",
    "Checked",
    "ClaimResult",
    "Compiled",
    "Environment",
    "ErrorTrace",
    "FiniteWords",
    "Formula",
    "InputError",
    "InternalError",
    "InvalidCertificateError",
    "Model",
    "Moore",
    "Neuron",
    "NotStarFreeError",
    "Prism",
    "Regex",
    "Result",
    "RewardMachine",
    "RncproofError",
    "Rules",
    "Theorem",
    "Trace",
    "UndecidedError",
    "analyse",
    "certify",
    "certify_all",
    "check",
    "check_all",
    "compile_specification",
    "convert",
    "decompose",
    "describe_neuron",
    "expand_word",
    "extract_cascade",
    "format_word",
    "html_report",
    "limit",
    "load_cascade",
    "load_model",
    "load_specification",
    "model_from_weights",
    "paper_model",
    "paper_specification",
    "reproduce_paper",
    "run",
    "save_model",
    "save_specification",
    "text_report",
    "to_aalpy",
    "to_automata_lib",
    "to_onnx",
    "to_torch",
    "trace",
    "word_length",
    "write_report",
]

# Hidden from type checkers, for which it would make every misspelt name valid.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            hint = "; `import rncproof.torch` gives rncproof.torch.repair"
            hint = hint if name in ("repair", "torch") else ""
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
