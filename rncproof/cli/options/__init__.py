"""The arguments that several commands share, and the library's keywords for them."""

from rncproof.cli.options.claims import add_claim, add_search, claim
from rncproof.cli.options.models import add_model, import_options, model, optional_model
from rncproof.cli.options.specifications import (
    add_specification,
    required_specification,
    requirement_options,
    specification,
)

__all__ = [
    "add_claim",
    "add_model",
    "add_search",
    "add_specification",
    "claim",
    "import_options",
    "model",
    "optional_model",
    "required_specification",
    "requirement_options",
    "specification",
]
