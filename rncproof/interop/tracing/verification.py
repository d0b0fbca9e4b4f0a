"""Testing a proposed cell against every output of a trace, in exact arithmetic."""

import numpy as np

from rncproof.interop.network import ImportedNetwork
from rncproof.interop.tracing.nodes import FOREIGN, ancestors
from rncproof.interop.tracing.residues import NetworkResidues
from rncproof.interop.tracing.shapes import Shapes
from rncproof.interop.tracing.trace import NoCellError, Trace

# Earlier steps may have the start state folded into their constants.
_FIRST_REGULAR_STEP = 2


class Verifier:
    def __init__(self, network: ImportedNetwork, origin: Trace) -> None:
        """`origin` is the trace from whose last step the network was read."""
        self._network, self._residues, self._shapes = network, NetworkResidues(network), Shapes()
        # Two whole steps. A unit that reads only the old state bears the time of the step before.
        self._operations = self._operations_from(origin, origin.circuit.length - 3)

    def verify(self, trace: Trace) -> None:
        if not self._agrees(trace):
            raise NoCellError(
                f"on a word of length {trace.circuit.length:,}, "
                "does not repeat one cell from a known start state"
            )

    def _agrees(self, trace: Trace) -> bool:
        network, circuit = self._network, trace.circuit
        if not np.array_equal(np.asarray(network.embedding), np.asarray(circuit.embedding)):
            return False
        for time in trace.positions:
            theirs, final = trace.outputs(time)
            if final != network.final or circuit.residues.of(theirs) != self._residues.outputs(
                time
            ):
                return False
        # A step such as (x + 512) − 512 is the same function, but rounds in another way.
        return self._operations_from(trace, _FIRST_REGULAR_STEP) <= self._operations

    def _operations_from(self, trace: Trace, time: int) -> set[int]:
        nodes = trace.circuit.nodes
        roots = {*trace.output.ravel().tolist()} - {FOREIGN}
        needed = ancestors(nodes, roots, lambda i: nodes[i].time >= time)
        return set(self._shapes.of(nodes, needed).values())
