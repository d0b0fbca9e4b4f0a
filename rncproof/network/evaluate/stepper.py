"""The former home of these names, until `paper/orbits.py` takes them from `intervals`."""

from rncproof.network.evaluate.intervals import Ends, Stepper, common_denominator

__all__ = ["Ends", "Stepper", "common_denominator"]
