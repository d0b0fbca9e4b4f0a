"""The former home of this name, until `paper/orbits.py` takes it from `operators.tanh`."""

from rncproof.network.operators.tanh import working_precision

__all__ = ["working_precision"]
