"""The checker and the package each have a reader for models, and the two must agree."""

from rncproof.checker import CheckError, Unreadable
from rncproof.checker.formats.document import load
from rncproof.checker.formats.model import Model
from rncproof.errors import InputError
from rncproof.network.file import model_text, parse_model


def checkers_reading(text):
    model = Model(load(text, "model"))
    return vars(model) | {"output": vars(model.output), "version": None}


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
    for ours, theirs in zip(
        (*model.step, *model.readout), trusted["step"] + trusted["readout"], strict=True
    ):
        if hasattr(theirs, "operands"):
            assert theirs.operands == list(ours.operands)
            continue
        assert theirs.weights == {source: w for source, w in ours.weights.items() if w}
        assert sum(theirs.bias) == sum(ours.biases)
    return True
