"""The commands that build, convert, run or describe something."""

from argparse import ArgumentParser, Namespace
from fractions import Fraction
from pathlib import Path

import rncproof
from rncproof.api.outputs import require_writable
from rncproof.cli import options, terminal
from rncproof.cli.terminal import Exit
from rncproof.cli.verdicts import theorem_keys
from rncproof.errors import InputError
from rncproof.exact import format_number
from rncproof.report.layout import count, paragraph, printable
from rncproof.report.theorem import assumed, guesses
from rncproof.words import format_letters


def analyse_arguments(parser: ArgumentParser) -> None:
    options.add_specification(parser, standalone=True)
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write the minimal automaton, as .dot or .json"
    )


def analyse(arguments: Namespace) -> Exit:
    """Minimise a specification, decide if it is star-free, and bound the neurons it needs.

    Exits with 0 whether or not it is star-free: rncproof analyse --regex '(abab)*'
    """
    spec = options.required_specification(arguments)
    analysis = rncproof.analyse(spec, identity=arguments.identity, output=arguments.output)
    if not arguments.json:
        terminal.say(str(analysis))
        return Exit.DONE
    cycle, bounds = analysis.cycle, analysis.bounds
    terminal.say_json(
        {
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
    )
    return Exit.DONE


def compile_arguments(parser: ArgumentParser) -> None:
    options.add_specification(parser, standalone=True)
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, help="the model to write")
    parser.add_argument("--certificate", metavar="CERT", help="write the certificate too")
    parser.add_argument(
        "--signals",
        metavar="NAMES",
        help="the network's inputs, in order, each 0 or 1, as in 'door move'",
    )
    parser.add_argument(
        "--timeout", type=float, metavar="S", help="give up after about S seconds in all"
    )
    group = parser.add_argument_group("claim")
    group.add_argument("--noise", metavar="E", help="certify against state noise up to E ≤ 0.4")
    group.add_argument("--float32", action="store_true", help="certify float32 runs too")


def compile(arguments: Namespace) -> Exit:
    """Build a network that provably implements a star-free specification.

    The network is an RNC₊, and the checker accepts its certificate before anything is written.
    Exits with 1, and shows a word that cycles its states, if the specification is not star-free.
    """
    try:
        with terminal.progress(logged=True) as progress:
            compiled = rncproof.compile_specification(
                options.required_specification(arguments),
                identity=arguments.identity,
                signals=arguments.signals,
                noise=arguments.noise,
                float32=arguments.float32,
                output=arguments.output,
                certificate=arguments.certificate,
                timeout=arguments.timeout,
                progress=progress,
            )
    except rncproof.NotStarFreeError as error:
        if arguments.json:
            words = {"periodic_word": error.word, "access": error.access, "suffix": error.suffix}
            spellings = {key: format_letters(word) for key, word in words.items()}
            terminal.say_json({"neurons": None, **spellings, "outputs": error.outputs})
        else:
            consequence = "No RNC₊ with an output margin can do that. Nothing was written."
            terminal.say(paragraph(f"NOT STAR-FREE  {error}.", [consequence]))
        return Exit.REFUTED
    if arguments.json:
        cascade = compiled.decomposition
        terminal.say_json(
            {
                "neurons": compiled.neurons,
                "construction": "circuit" if cascade is None else cascade.construction,
                **theorem_keys(compiled.theorem),
                "model": arguments.output,
                "certificate": arguments.certificate,
            }
        )
    else:
        terminal.say(str(compiled))
    return Exit.DONE


def convert_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", required=True, help="the model file to write"
    )


def convert(arguments: Namespace) -> Exit:
    """Import a trained network from PyTorch, ONNX or Keras as a model file.

    Weights keep their exact values. Letters and labels are in index order, and default to the
    indices. `certify`, `run` and `check --model` take the same files and options directly.
    """
    from rncproof.network.structure import structure

    output = arguments.output
    source = options.model(arguments)
    require_writable(output, inputs=[source])
    model = rncproof.convert(source)
    shape = structure(model)
    rncproof.save_model(model, output)
    # The sets of signals may be too many to list.
    fed, names = ("letter", model.letters) if model.signals is None else ("signal", model.signals)
    if arguments.json:
        terminal.say_json(
            {
                "model": output,
                "neurons": len(model.state),
                f"{fed}s": names,
                "rnc_plus": shape.is_rnc_plus,
                "assumptions": model.assumptions,
            }
        )
        return Exit.DONE
    size = f"{count(len(model.state), 'neuron')} and {count(len(names), fed)}"
    kind = "It is an RNC₊." if shape.is_rnc_plus else f"It is no RNC₊: {shape.reason}."
    lines = [f"Wrote {output}, with {size}.", kind]
    lines += [*guesses(model.assumptions), *assumed(model.assumptions)]
    terminal.say("\n  ".join(map(printable, lines)))
    return Exit.DONE


def export_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", required=True, help="a name that ends in .onnx or .py"
    )
    parser.add_argument(
        "--stream",
        action="store_true",
        help="take one step at a time, with the state in and out, as a live monitor does",
    )
    parser.add_argument(
        "--vectors",
        action="store_true",
        help="make the ONNX model read input vectors, not letter indices; PyTorch's reads both",
    )
    parser.add_argument("--float64", action="store_true", help="compute in float64")


def export(arguments: Namespace) -> Exit:
    """Write a model for ONNX or PyTorch.

    FILE.onnx is an ONNX model. FILE.py is Python that needs only PyTorch; its load() gives the
    module. Both compute in float32, which `certify --float32` covers.
    """
    output, float64, stream = arguments.output, arguments.float64, arguments.stream
    model = options.model(arguments)
    match Path(output).suffix.lower():
        case ".onnx":
            kind = "ONNX model"
            rncproof.to_onnx(
                model, output, vectors=arguments.vectors, float64=float64, stream=stream
            )
        case ".py":
            kind = "PyTorch module"
            rncproof.to_torch(model, output, float64=float64, stream=stream)
        case _:
            raise InputError(
                f"{output}: the name must end in .onnx, or in .py for a PyTorch module"
            )
    precision = "float64" if float64 else "float32"
    if arguments.json:
        terminal.say_json({"file": output, "precision": precision})
    else:
        steps = " that takes one step at a time" if stream else ""
        terminal.say(f"Wrote {printable(output)}: a {precision} {kind}{steps}.")
    return Exit.DONE


def neuron_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("w", metavar="W", help="the recurrent weight")
    parser.add_argument("v", metavar="V", nargs="?", help="the constant input, for the fixpoints")
    parser.add_argument("--activation", choices=("tanh", "sigmoid"), default="tanh")
    parser.add_argument(
        "--digits",
        type=int,
        default=20,
        metavar="N",
        help="decimal places of each enclosure (default: %(default)s)",
    )


def neuron(arguments: Namespace) -> Exit:
    """Print the pivots, tipping points, fixpoints and digits of the neuron tanh(W*x + V).

    Numbers are exact, and may be negative or fractions: rncproof neuron 2 -1/3
    """
    neuron = rncproof.describe_neuron(
        arguments.w, arguments.v, digits=arguments.digits, activation=arguments.activation
    )
    if arguments.json:
        fixpoints = [
            {"low": format_number(x.low), "high": format_number(x.high), "digit": x.digit}
            for x in neuron.fixpoints
        ]
        terminal.say_json(
            {
                "pivot": _ends(neuron.pivot),
                "tipping_point": _ends(neuron.tipping_point),
                "fixpoints": fixpoints,
            }
        )
    else:
        terminal.say(str(neuron))
    return Exit.DONE


def _ends(interval: tuple[Fraction, Fraction] | None) -> list[str] | None:
    return None if interval is None else [format_number(end) for end in interval]


def report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("certificate", metavar="CERT", help="a certificate file")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="write a page (.html), the automaton (.svg, .dot) or, under any other name, the text",
    )


def report(arguments: Namespace) -> Exit:
    """Check a certificate, and describe it in text or HTML, or draw its automaton."""
    if arguments.output is None:
        report = rncproof.text_report(arguments.certificate)
    else:
        report = rncproof.write_report(arguments.certificate, arguments.output)
    if arguments.json:
        terminal.say_json({"report": report})
    elif arguments.output is None:
        terminal.say(report)
    return Exit.DONE


def run_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "word", metavar="WORD", nargs="+", help="the word; several arguments are joined by spaces"
    )


def run(arguments: Namespace) -> Exit:
    """Print a network's output on one word, computed rigorously.

    A word is letters between spaces, with powers: "set e^293 (a b)^40". The empty word is "".
    """
    label = rncproof.run(options.model(arguments), " ".join(arguments.word))
    if arguments.json:
        terminal.say_json({"label": label})
    else:
        terminal.say("no output (an exact tie)" if label is None else printable(label))
    return Exit.DONE
