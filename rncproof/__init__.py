"""Prove what a recurrent neural network does on every word, of any length.

Each name loads its module on first use, so checking a certificate never imports the prover.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rncproof.api.analyse import Analysis, analyse
    from rncproof.api.cascade import Cascade, extract_cascade, load_cascade
    from rncproof.api.certify import Result, certify
    from rncproof.api.certify_all import Attempt, certify_all
    from rncproof.api.check import Checked, check, check_all
    from rncproof.api.compile import Compiled, NotStarFreeError, compile_specification, decompose
    from rncproof.api.convert import convert, save_model
    from rncproof.api.errors import InvalidCertificateError
    from rncproof.api.export import to_onnx, to_torch
    from rncproof.api.interop import to_aalpy, to_automata_lib
    from rncproof.api.models import load_model
    from rncproof.api.neuron import Neuron, describe_neuron
    from rncproof.api.report import html_report, text_report, write_report
    from rncproof.api.run import run
    from rncproof.api.specifications import (
        FiniteWords,
        Formula,
        Regex,
        Rules,
        load_specification,
        save_specification,
    )
    from rncproof.api.trace import Trace, limit, trace
    from rncproof.api.weights import model_from_weights
    from rncproof.api.words import expand_word, word_length
    from rncproof.automata.moore import Moore
    from rncproof.checker import Theorem
    from rncproof.errors import InputError, InternalError, RncproofError, UndecidedError
    from rncproof.network.model import Model
    from rncproof.paper import ClaimResult, paper_model, paper_specification, reproduce_paper
    from rncproof.words import format_word

__version__ = "0.1.0"

# No name here may be that of a submodule, which would replace it once it is imported.
_MODULES = {
    "Analysis": "api.analyse",
    "Attempt": "api.certify_all",
    "Cascade": "api.cascade",
    "Checked": "api.check",
    "ClaimResult": "paper",
    "Compiled": "api.compile",
    "FiniteWords": "api.specifications",
    "Formula": "api.specifications",
    "InputError": "errors",
    "InternalError": "errors",
    "InvalidCertificateError": "api.errors",
    "Model": "network.model",
    "Moore": "automata.moore",
    "Neuron": "api.neuron",
    "NotStarFreeError": "api.compile",
    "Regex": "api.specifications",
    "Result": "api.certify",
    "RncproofError": "errors",
    "Rules": "api.specifications",
    "Theorem": "checker",
    "Trace": "api.trace",
    "UndecidedError": "errors",
    "analyse": "api.analyse",
    "certify": "api.certify",
    "certify_all": "api.certify_all",
    "check": "api.check",
    "check_all": "api.check",
    "compile_specification": "api.compile",
    "convert": "api.convert",
    "decompose": "api.compile",
    "describe_neuron": "api.neuron",
    "expand_word": "api.words",
    "extract_cascade": "api.cascade",
    "format_word": "words",
    "html_report": "api.report",
    "limit": "api.trace",
    "load_cascade": "api.cascade",
    "load_model": "api.models",
    "load_specification": "api.specifications",
    "model_from_weights": "api.weights",
    "paper_model": "paper",
    "paper_specification": "paper",
    "reproduce_paper": "paper",
    "run": "api.run",
    "save_model": "api.convert",
    "save_specification": "api.specifications",
    "text_report": "api.report",
    "to_aalpy": "api.interop",
    "to_automata_lib": "api.interop",
    "to_onnx": "api.export",
    "to_torch": "api.export",
    "trace": "api.trace",
    "word_length": "api.words",
    "write_report": "api.report",
}

__all__ = [
    "Analysis",
    "Attempt",
    "Cascade",
    "Checked",
    "ClaimResult",
    "Compiled",
    "FiniteWords",
    "Formula",
    "InputError",
    "InternalError",
    "InvalidCertificateError",
    "Model",
    "Moore",
    "Neuron",
    "NotStarFreeError",
    "Regex",
    "Result",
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
