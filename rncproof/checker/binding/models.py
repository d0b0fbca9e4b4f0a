"""When two models are the same."""

from dataclasses import replace

from ..errors import Rejected
from ..formats.model import Model, primed


def check_same_model(certified: Model, supplied: Model, float32: bool) -> None:
    theirs = canonical(supplied, float32)
    for part, value in canonical(certified, float32).items():
        if theirs.get(part) != value:
            raise Rejected("binding", f"the certificate's model differs from yours in {part}")


def canonical(model: Model, float32: bool) -> dict[str, object]:
    """The model with positions for names, in parts so that a rejection can name one."""
    units, output = model.step + model.readout, model.output
    positions = {name: f"input {i}" for i, name in enumerate(model.inputs)}
    positions |= {unit.name: f"unit {i}" for i, unit in enumerate(units)}
    positions |= {x: f"state of {positions[primed(x)]}" for x in model.state}
    parts: dict[str, object] = {
        "size": (len(model.inputs), len(model.step), len(model.readout)),
        "alphabet" if model.signals is None else "signals": model.alphabet,
        "state": {positions[x]: value for x, value in model.state.items()},
        "output": replace(output, names=[positions[x] for x in output.names]),
        "prefix or suffix": (model.prefix, model.suffix),
    }
    for unit in units:
        parts[positions[unit.name]] = type(unit), unit.canonical(positions, float32)
    return parts
