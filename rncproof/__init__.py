"""Prove what a recurrent neural network does on every word, of any length.

Each name loads its module on first use, so checking a certificate never imports the prover.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rncproof.api.analyse import Analysis, analyse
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
    from rncproof.api.interop import to_aalpy, to_automata_lib
    from rncproof.api.models import convert, load_model, model_from_weights, save_model
    from rncproof.api.report import html_report, text_report, write_report
    from rncproof.api.run import Trace, expand_word, run, trace, word_length
    from rncproof.api.specifications import (
        FiniteWords,
        Formula,
        Regex,
        Rules,
        load_specification,
        save_specification,
    )
    from rncproof.automata.moore import Moore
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
_MODULES = {
    "Analysis": "api.analyse",
    "Attempt": "api.batch",
    "Cascade": "api.cascade",
    "Checked": "api.batch",
    "ClaimResult": "paper",
    "Compiled": "api.compile",
    "FiniteWords": "api.specifications",
    "Formula": "api.specifications",
    "InputError": "errors",
    "InternalError": "errors",
    "InvalidCertificateError": "errors",
    "Model": "network.model",
    "Moore": "automata.moore",
    "Neuron": "api.cascade",
    "NotStarFreeError": "api.compile",
    "Regex": "api.specifications",
    "Result": "api.certify",
    "RncproofError": "errors",
    "Rules": "api.specifications",
    "Theorem": "checker",
    "Trace": "api.run",
    "UndecidedError": "errors",
    "analyse": "api.analyse",
    "certify": "api.certify",
    "certify_all": "api.batch",
    "check": "api.check",
    "check_all": "api.batch",
    "compile_specification": "api.compile",
    "convert": "api.models",
    "decompose": "api.compile",
    "describe_neuron": "api.cascade",
    "expand_word": "api.run",
    "extract_cascade": "api.cascade",
    "format_word": "words",
    "html_report": "api.report",
    "limit": "api.cascade",
    "load_cascade": "api.cascade",
    "load_model": "api.models",
    "load_specification": "api.specifications",
    "model_from_weights": "api.models",
    "paper_model": "paper",
    "paper_specification": "paper",
    "reproduce_paper": "paper",
    "run": "api.run",
    "save_model": "api.models",
    "save_specification": "api.specifications",
    "text_report": "api.report",
    "to_aalpy": "api.interop",
    "to_automata_lib": "api.interop",
    "to_onnx": "api.export",
    "to_torch": "api.export",
    "trace": "api.run",
    "word_length": "api.run",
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
