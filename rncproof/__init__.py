"""Prove what a recurrent neural network does on every word, of any length.

Each name loads its module on first use, so checking a certificate never imports the prover.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# For type checkers and editors. At run time `_NAMES` takes its place.
if TYPE_CHECKING:
    from rncproof.api.batch import Attempt as Attempt
    from rncproof.api.batch import certify_all as certify_all
    from rncproof.api.batch import check_all as check_all
    from rncproof.api.cascade import Cascade as Cascade
    from rncproof.api.cascade import Neuron as Neuron
    from rncproof.api.cascade import describe_neuron as describe_neuron
    from rncproof.api.cascade import extract_cascade as extract_cascade
    from rncproof.api.cascade import limit as limit
    from rncproof.api.cascade import load_cascade as load_cascade
    from rncproof.api.certify import Result as Result
    from rncproof.api.certify import certify as certify
    from rncproof.api.check import Checked as Checked
    from rncproof.api.check import check as check
    from rncproof.api.compile import Compiled as Compiled
    from rncproof.api.compile import NotStarFreeError as NotStarFreeError
    from rncproof.api.compile import compile_specification as compile_specification
    from rncproof.api.compile import decompose as decompose
    from rncproof.api.export import to_onnx as to_onnx
    from rncproof.api.export import to_torch as to_torch
    from rncproof.api.models import convert as convert
    from rncproof.api.models import load_model as load_model
    from rncproof.api.models import model_from_weights as model_from_weights
    from rncproof.api.models import save_model as save_model
    from rncproof.api.report import html_report as html_report
    from rncproof.api.report import text_report as text_report
    from rncproof.api.report import write_report as write_report
    from rncproof.api.run import Trace as Trace
    from rncproof.api.run import expand_word as expand_word
    from rncproof.api.run import format_word as format_word
    from rncproof.api.run import run as run
    from rncproof.api.run import trace as trace
    from rncproof.api.run import word_length as word_length
    from rncproof.api.specifications import Analysis as Analysis
    from rncproof.api.specifications import FiniteWords as FiniteWords
    from rncproof.api.specifications import Formula as Formula
    from rncproof.api.specifications import Regex as Regex
    from rncproof.api.specifications import RewardMachine as RewardMachine
    from rncproof.api.specifications import Rules as Rules
    from rncproof.api.specifications import analyse as analyse
    from rncproof.api.specifications import load_specification as load_specification
    from rncproof.api.specifications import save_specification as save_specification
    from rncproof.api.specifications import to_aalpy as to_aalpy
    from rncproof.api.specifications import to_automata_lib as to_automata_lib
    from rncproof.automata.environment import Environment as Environment
    from rncproof.automata.environment import Prism as Prism
    from rncproof.automata.moore import Moore as Moore
    from rncproof.automata.traces import ErrorTrace as ErrorTrace
    from rncproof.checker import Theorem as Theorem
    from rncproof.errors import InputError as InputError
    from rncproof.errors import InternalError as InternalError
    from rncproof.errors import InvalidCertificateError as InvalidCertificateError
    from rncproof.errors import RncproofError as RncproofError
    from rncproof.errors import UndecidedError as UndecidedError
    from rncproof.network.model import Model as Model
    from rncproof.paper import ClaimResult as ClaimResult
    from rncproof.paper import paper_model as paper_model
    from rncproof.paper import paper_specification as paper_specification
    from rncproof.paper import reproduce_paper as reproduce_paper

__version__ = "0.1.0"

# No name here may be that of a submodule, which would replace it once it is imported.
_NAMES = {
    "api.batch": "Attempt certify_all check_all",
    "api.cascade": "Cascade Neuron describe_neuron extract_cascade limit load_cascade",
    "api.certify": "Result certify",
    "api.check": "Checked check",
    "api.compile": "Compiled NotStarFreeError compile_specification decompose",
    "api.export": "to_onnx to_torch",
    "api.models": "convert load_model model_from_weights save_model",
    "api.report": "html_report text_report write_report",
    "api.run": "Trace expand_word format_word run trace word_length",
    "api.specifications": "Analysis FiniteWords Formula Regex RewardMachine Rules analyse "
    "load_specification save_specification to_aalpy to_automata_lib",
    "automata.environment": "Environment Prism",
    "automata.moore": "Moore",
    "automata.traces": "ErrorTrace",
    "checker": "Theorem",
    "errors": "InputError InternalError InvalidCertificateError RncproofError UndecidedError",
    "network.model": "Model",
    "paper": "ClaimResult paper_model paper_specification reproduce_paper",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

# Hidden from type checkers, for which it would make every misspelt name valid.
if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            hint = "; `import rncproof.torch` gives rncproof.torch.repair"
            hint = hint if name in ("repair", "torch") else ""
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
