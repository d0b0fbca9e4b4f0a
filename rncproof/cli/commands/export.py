"""Write a model for ONNX or PyTorch.

FILE.onnx is an ONNX model. FILE.py is Python that needs only PyTorch; its load() gives the module.
Both compute in float32, which `certify --float32` covers.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rncproof.cli import options, terminal
from rncproof.cli.exits import Exit
from rncproof.errors import InputError
from rncproof.report.layout import printable


def add_arguments(parser: ArgumentParser) -> None:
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


def execute(arguments: Namespace) -> Exit:
    from rncproof.api.export import to_onnx, to_torch

    output, float64, stream = arguments.output, arguments.float64, arguments.stream
    model = options.model(arguments)
    match Path(output).suffix.lower():
        case ".onnx":
            kind = "ONNX model"
            to_onnx(model, output, vectors=arguments.vectors, float64=float64, stream=stream)
        case ".py":
            kind = "PyTorch module"
            to_torch(model, output, float64=float64, stream=stream)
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
