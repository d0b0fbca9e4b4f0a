"""The commands that build, convert, run or describe something."""

from argparse import ArgumentParser, Namespace
from fractions import Fraction
from pathlib import Path

import rncproof
from rncproof.api.sources import imports_of
from rncproof.cli import options, terminal
from rncproof.cli.parser import declare
from rncproof.cli.terminal import Exit, answer
from rncproof.cli.verdicts import theorem_keys
from rncproof.errors import InputError
from rncproof.exact import format_number
from rncproof.files import require_writable
from rncproof.report.layout import count, paragraph, printable
from rncproof.report.theorem import assumed, guesses
from rncproof.words import format_letters


def analyse_arguments(parser: ArgumentParser) -> None:
    options.add_specification(parser)
    declare(parser, "-o --output FILE", "write the minimal automaton, as .dot or .json")


def analyse(arguments: Namespace) -> Exit:
    """Minimise a specification, decide if it is star-free, and bound the neurons it needs.

    Exits with 0 whether or not it is star-free: rncproof analyse --regex '(abab)*'
    """
    spec = options.required_specification(arguments)
    analysis = rncproof.analyse(spec, identity=arguments.identity, output=arguments.output)
    cycle, bounds = analysis.cycle, analysis.bounds
    keys = {
        "states": analysis.states,
        "letters": analysis.automaton.letters,
        "identity_letters": analysis.identity_letters,
        "aperiodic": analysis.aperiodic,
        "periodic_word": cycle and format_letters(cycle.word),
        "period": cycle and cycle.period,
        "lower_bounds": bounds
        and {name: getattr(bounds, name) for name in ("corollary_1", "repetition", "noise")},
        "automaton": analysis.path and str(analysis.path),
    }
    return answer(arguments.json, str(analysis), keys)


def compile_arguments(parser: ArgumentParser) -> None:
    options.add_specification(parser)
    declare(parser, "-o --output MODEL", "the model to write", required=True)
    declare(parser, "--certificate CERT", "write the certificate too")
    declare(parser, "--signals NAMES", "the network's 0/1 inputs, in order, as in 'door move'")
    declare(parser, "--timeout S", "give up after about S seconds", type=float)
    declare(parser, "--noise E", "certify against state noise up to E ≤ 0.4")
    declare(parser, "--float32", "certify float32 runs too")


def compile(arguments: Namespace) -> Exit:
    """Build a network that provably implements a star-free specification.

    The network is an RNC₊, and the checker accepts its certificate before anything is written.
    Exits with 1, and shows a word that cycles its states, if the specification is not star-free.
    """
    spec = options.required_specification(arguments)
    names = "identity", "signals", "noise", "float32", "output", "certificate", "timeout"
    given = {name: getattr(arguments, name) for name in names}
    try:
        with terminal.progress(logged=True) as progress:
            compiled = rncproof.compile_specification(spec, progress=progress, **given)
    except rncproof.NotStarFreeError as error:
        consequence = "No RNC₊ with an output margin can do that. Nothing was written."
        text = paragraph(f"NOT STAR-FREE  {error}.", [consequence])
        words = {"periodic_word": error.word, "access": error.access, "suffix": error.suffix}
        spelt = {key: format_letters(word) for key, word in words.items()}
        keys: dict[str, object] = {"neurons": None, **spelt, "outputs": error.outputs}
        return answer(arguments.json, text, keys, Exit.REFUTED)
    cascade = compiled.decomposition
    keys = {
        "neurons": compiled.neurons,
        "construction": "circuit" if cascade is None else cascade.construction,
        **theorem_keys(compiled.theorem),
        "model": arguments.output,
        "certificate": arguments.certificate,
    }
    return answer(arguments.json, str(compiled), keys)


def convert_arguments(parser: ArgumentParser) -> None:
    declare(parser, "model MODEL", options.MODEL)
    declare(parser, "-o --output FILE", "the model file to write", required=True)
    options.add_import(parser)


def convert(arguments: Namespace) -> Exit:
    """Import a trained network from PyTorch, ONNX or Keras as a model file.

    Weights keep their exact values. Letters and labels are in index order, and default to the
    indices. `certify`, `run` and `check --model` take the same files and options directly.
    """
    from rncproof.api.models import option_files
    from rncproof.network.structure import structure

    output, imports = arguments.output, imports_of(options.keywords(arguments))
    require_writable(output, inputs=[arguments.model, *option_files(imports)])
    model = rncproof.convert(arguments.model, **imports)
    shape = structure(model)
    rncproof.save_model(model, output)
    # The sets of signals may be too many to list.
    fed, names = ("letter", model.letters) if model.signals is None else ("signal", model.signals)
    size = f"{count(len(model.state), 'neuron')} and {count(len(names), fed)}"
    kind = "It is an RNC₊." if shape.is_rnc_plus else f"It is no RNC₊: {shape.reason}."
    lines = [f"Wrote {output}, with {size}.", kind]
    lines += [*guesses(model.assumptions), *assumed(model.assumptions)]
    keys = {
        "model": output,
        "neurons": len(model.state),
        f"{fed}s": names,
        "rnc_plus": shape.is_rnc_plus,
        "assumptions": model.assumptions,
    }
    return answer(arguments.json, "\n  ".join(map(printable, lines)), keys)


def export_arguments(parser: ArgumentParser) -> None:
    declare(parser, "model MODEL", options.MODEL)
    declare(parser, "-o --output FILE", "a name that ends in .onnx or .py", required=True)
    declare(parser, "--stream", "take one step at a time, with the state in and out")
    declare(parser, "--vectors", "ONNX reads input vectors, not letter indices; PyTorch reads both")
    declare(parser, "--float64", "compute in float64")
    options.add_import(parser)


def export(arguments: Namespace) -> Exit:
    """Write a model for ONNX or PyTorch.

    FILE.onnx is an ONNX model. FILE.py is Python that needs only PyTorch; its load() gives the
    module. Both compute in float32, which `certify --float32` covers.
    """
    output = arguments.output
    given = options.keywords(arguments) | {"float64": arguments.float64, "stream": arguments.stream}
    if (suffix := Path(output).suffix.lower()) == ".onnx":
        rncproof.to_onnx(arguments.model, output, vectors=arguments.vectors, **given)
    elif suffix == ".py":
        rncproof.to_torch(arguments.model, output, **given)
    else:
        raise InputError(f"{output}: the name must end in .onnx, or in .py for a PyTorch module")
    precision = "float64" if arguments.float64 else "float32"
    kind = "ONNX model" if suffix == ".onnx" else "PyTorch module"
    steps = " that takes one step at a time" if arguments.stream else ""
    text = f"Wrote {printable(output)}: a {precision} {kind}{steps}."
    return answer(arguments.json, text, {"file": output, "precision": precision})


def neuron_arguments(parser: ArgumentParser) -> None:
    declare(parser, "w W", "the recurrent weight")
    declare(parser, "v V", "the constant input, for the fixpoints", nargs="?")
    declare(parser, "--activation NAME", "tanh or sigmoid", default="tanh")
    declare(parser, "--digits N", "decimal places of each enclosure", type=int, default=20)


def neuron(arguments: Namespace) -> Exit:
    """Print the pivots, tipping points, fixpoints and digits of the neuron tanh(W*x + V).

    Numbers are exact, and may be negative or fractions: rncproof neuron 2 -1/3
    """
    neuron = rncproof.describe_neuron(
        arguments.w, arguments.v, digits=arguments.digits, activation=arguments.activation
    )
    keys = {
        "pivot": _ends(neuron.pivot),
        "tipping_point": _ends(neuron.tipping_point),
        "fixpoints": [
            {"low": format_number(x.low), "high": format_number(x.high), "digit": x.digit}
            for x in neuron.fixpoints
        ],
    }
    return answer(arguments.json, str(neuron), keys)


def _ends(interval: tuple[Fraction, Fraction] | None) -> list[str] | None:
    return None if interval is None else [format_number(end) for end in interval]


def report_arguments(parser: ArgumentParser) -> None:
    declare(parser, "certificate CERT", "a certificate file")
    declare(parser, "-o --output FILE", "write a page (.html), the automaton (.svg, .dot), or text")


def report(arguments: Namespace) -> Exit:
    """Check a certificate, and describe it in text or HTML, or draw its automaton."""
    if arguments.output is None:
        text = rncproof.text_report(arguments.certificate)
        return answer(arguments.json, text, {"report": text})
    written = rncproof.write_report(arguments.certificate, arguments.output)
    return answer(arguments.json, "", {"report": written})


def run_arguments(parser: ArgumentParser) -> None:
    declare(parser, "model MODEL", options.MODEL)
    declare(parser, "word WORD", "the word; several arguments are joined by spaces", nargs="+")
    options.add_import(parser)


def run(arguments: Namespace) -> Exit:
    """Print a network's output on one word, computed rigorously.

    A word is letters between spaces, with powers: "set e^293 (a b)^40". The empty word is "".
    """
    label = rncproof.run(arguments.model, " ".join(arguments.word), **options.keywords(arguments))
    text = "no output (an exact tie)" if label is None else printable(label)
    return answer(arguments.json, text, {"label": label})
