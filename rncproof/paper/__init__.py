"""The claims of Knorozova and Ronca's paper, each with the checks behind its status."""

from rncproof.paper.claims import reproduce_paper
from rncproof.paper.instances import paper_model, paper_specification
from rncproof.paper.results import ClaimResult

__all__ = ["ClaimResult", "paper_model", "paper_specification", "reproduce_paper"]
