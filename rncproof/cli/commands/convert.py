"""Import a trained network from PyTorch, ONNX or Keras as a model file.

Weights keep their exact values. Letters and labels are in index order, and default to the indices.
`certify`, `run` and `check --model` take the same files and options directly.
"""

from argparse import ArgumentParser, Namespace

from rncproof.api.outputs import require_writable
from rncproof.cli import options, terminal
from rncproof.cli.exits import Exit
from rncproof.report.layout import count, printable


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", required=True, help="the model file to write"
    )


def execute(arguments: Namespace) -> Exit:
    from rncproof.api.convert import convert, save_model
    from rncproof.network.structure import structure
    from rncproof.report.theorem import assumed, guesses

    output = arguments.output
    source = options.model(arguments)
    require_writable(output, inputs=[source])
    model = convert(source)
    shape = structure(model)
    save_model(model, output)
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
