"""The network (section 2)."""

from collections.abc import Mapping
from itertools import chain

from ..boxes import Bounds, box_of
from ..scales import common, scale_of
from ..signals.alphabet import SignalAlphabet, read_signals
from .document import read_version, repeats
from .node import Node
from .outputs import read_output
from .units import read_units


class Model:
    def __init__(self, node: Node) -> None:
        required = "format", "state", "step", "output"
        optional = "readout", "prefix", "suffix", "assumptions"
        if node.has("signals"):
            fields = node.fields(*required, "signals", optional=["inputs", *optional])
        else:
            fields = node.fields(*required, "alphabet", "inputs", optional=optional)
        form, state, step, output, letters, *_ = fields
        readout, prefix, suffix, assumptions = (node.get(key, []) for key in optional)
        self.version = read_version(form, "model")

        self.alphabet: Mapping[str, Bounds]
        if node.has("signals"):
            letters.need(self.version >= 2, "in version 2 of the model's format")
            self.signals: tuple[str, ...] | None = read_signals(letters)
            inputs = node.get("inputs", letters.value).items(len(self.signals))
            self.alphabet, input_boxes = SignalAlphabet(self.signals), []  # All are 0 or 1.
        else:
            self.signals = None
            inputs = node.get("inputs").items()
            self.alphabet = read_alphabet(letters, len(inputs))
            input_boxes = list(self.alphabet.values())
        self.inputs = [item.string() for item in inputs]
        self.state = state.numbers_by_name()
        self.step = read_units(step, [*self.inputs, *self.state], self.version)
        self.readout = read_units(readout, self.state, self.version)
        self.check_names(node)
        self.output = read_output(output, {*self.state, *(unit.name for unit in self.readout)})
        self.prefix = read_vectors(prefix, len(self.inputs))
        self.suffix = read_vectors(suffix, len(self.inputs))
        self.assumptions = [item.string() for item in assumptions.items()]
        # The common denominator of its start values and inputs.
        self.scale = scale_of(chain(self.state.values(), *input_boxes, *self.prefix, *self.suffix))

    def check_names(self, node: Node) -> None:
        """Names are distinct and not empty, and each state x has a unit x′."""
        names = [*self.inputs, *self.state, *(unit.name for unit in self.step + self.readout)]
        if wrong := repeats(["", *names]):
            node.fail(f"must be free of empty and repeated names, but has {min(wrong)!r}")
        missing = {primed(x) for x in self.state} - {unit.name for unit in self.step}
        if missing or not self.state:
            state = node.get("state")
            state.fail(f"must be one or more names with units; missing: {sorted(missing)}")


def primed(state: str) -> str:
    """The name of the unit that gives a state its next value."""
    return state + "'"


def read_alphabet(node: Node, width: int) -> dict[str, Bounds]:
    alphabet = {
        letter: box_of(x.interval() if x.is_list() else x.singleton() for x in box.items(width))
        for letter, box in node.entries().items()
    }
    node.need(len(alphabet) > 0 and "" not in alphabet, "one or more non-empty letters")
    return alphabet


def read_vectors(node: Node, width: int) -> list[Bounds]:
    """Stops at the first vector that takes their common denominator past the limit."""
    vectors, scale = [], 1
    for item in node.items():
        vector = item.point(width)
        scale = common([scale, scale_of(vector)])
        vectors.append(vector)
    return vectors
