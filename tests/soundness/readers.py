"""The checker and the package each have a reader for models, and the two must agree."""

from rncproof.checker import CheckError, Unreadable
from rncproof.checker.formats.document import load
from rncproof.checker.formats.model import Model, Sum
from rncproof.errors import InputError
from rncproof.network.file import model_text, parse_model
from rncproof.network.model import units


def checkers_reading(text):
    model = Model(load(text, "model"))
    units = {key: [facts(unit) for unit in getattr(model, key)] for key in ("step", "readout")}
    return vars(model) | units | {"version": None, "weights_in_layers": None}


def facts(unit):
    """Without the order of its weights, or how they are stored."""
    return (unit.name, unit.activation, unit.bias, unit.terms()) if isinstance(unit, Sum) else unit


def assert_readers_agree(data):
    """Both refuse the text, or both find one network in it. Returns whether they accept it."""
    try:
        trusted = checkers_reading(data)
    except Unreadable as error:
        if "denominator" in error.message:
            return False  # The two readers apply this limit to different numbers.
        trusted = None
    except (CheckError, RecursionError):  # `check` turns the second into a refusal.
        trusted = None
    try:
        model = parse_model(data)
    except InputError as error:
        assert trusted is None or "denominator" in str(error), error
        return False
    assert trusted == checkers_reading(model_text(model))
    # The comparison above goes through the writer, which could undo a fault of the reader.
    ours = [*units(model.step), *units(model.readout)]
    for unit, theirs in zip(ours, trusted["step"] + trusted["readout"], strict=True):
        if hasattr(unit, "operands"):
            assert theirs.sources == tuple(unit.operands)
            continue
        _, _, bias, weights = theirs
        assert weights == {source: w for source, w in unit.weights.items() if w}
        assert sum(bias) == sum(unit.biases)
    return True
