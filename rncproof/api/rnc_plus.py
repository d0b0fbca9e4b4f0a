"""Loading a network that has to be an RNC₊, with one of its letters."""

from rncproof.api.models import ModelSource, load_with_options
from rncproof.api.sources import name_of
from rncproof.automata.algebra import listing
from rncproof.automata.letters import spelling
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.network.structure import Structure, structure


def rnc_plus_and_letter(
    source: ModelSource, identity: str, options: ImportOptions
) -> tuple[Model, Structure, str]:
    """The letter comes back as the model spells it."""
    model = load_with_options(source, options).model
    name, shape = name_of(source, "model"), structure(model)
    if not shape.is_rnc_plus:
        raise InputError(f"{name}: the network is no RNC₊, since {shape.reason}")
    if not isinstance(identity, str):
        raise InputError(f"identity: expected one letter, not {identity!r}")
    letter = spelling(identity, model.letters)
    if letter is None:
        raise InputError(
            f"{name}: the identity {quoted(identity)} is not one of its letters, which are "
            + listing(model.letters)
        )
    return model, shape, letter
