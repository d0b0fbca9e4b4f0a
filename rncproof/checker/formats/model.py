"""The network (section 2), with each layer spelt out as its units."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress, pairwise
from typing import Any

from ..boxes import Bounds, Range, common, point, scale_of
from ..curves import CURVES
from ..errors import limit
from .circuit import SignalAlphabet, read_signals
from .document import Node, Number, repeats

MAX_WEIGHTS = 1 << 24
ARITIES = {"product": 2, "mix": 3}


@dataclass
class Sum:
    """activation(Σ bias + Σ weight·source). No summand and no weight is 0."""

    name: str
    activation: str
    bias: list[Fraction]
    sources: tuple[str, ...]
    weights: Sequence[Number]

    def terms(self) -> dict[str, Fraction]:
        return {x: Fraction(w) for x, w in zip(self.sources, self.weights, strict=True)}

    def largest_weight(self) -> Fraction:
        return Fraction(max(max(self.weights, default=0), -min(self.weights, default=0)))


@dataclass
class Gate:
    name: str
    kind: str  # "product" for a·b, or "mix" for z·a + (1 − z)·b.
    sources: tuple[str, ...]


Unit = Sum | Gate


@dataclass
class Output:
    kind: str  # "value", "argmax" or "bits".
    names: list[str]
    labels: list[str]  # Of each band between thresholds, or of each name in an argmax.
    thresholds: list[Fraction]


def primed(state: str) -> str:
    """The name of the unit that gives a state its next value."""
    return state + "'"


def sum_of(
    name: str,
    activation: str,
    bias: Iterable[Number],
    sources: tuple[str, ...],
    weights: Sequence[Number],
) -> Sum:
    """The unit without its zeros."""
    summands = [Fraction(b) for b in bias if b]
    common(b.denominator for b in summands)  # Past the limit, merely adding them could take hours.
    if not all(weights):
        kept: list[Any] = list(filter(None, weights))
        sources = tuple(compress(sources, weights))
        weights = array(weights.typecode, kept) if isinstance(weights, array) else kept
    return Sum(name, activation, summands, sources, weights)


class Model:
    def __init__(self, node: Node) -> None:
        required = "format", "state", "step", "output"
        optional = "readout", "prefix", "suffix", "assumptions", "empty_word", "rounding"
        if node.has("signals"):
            node.fields(*required, "signals", optional=["inputs", *optional])
        else:
            node.fields(*required, "alphabet", "inputs", optional=optional)
        self.version = node.version("model")
        for key, needed in ("signals", 2), ("empty_word", 3), ("rounding", 3):
            if node.has(key):
                node.get(key).since(needed, self.version)

        self.signals = read_signals(node.get("signals")) if node.has("signals") else None
        self.alphabet: Mapping[str, Bounds]
        if self.signals is None:
            self.inputs = [item.string() for item in node.get("inputs").items()]
            self.alphabet = self.read_alphabet(node.get("alphabet"))
        else:
            inputs = node.get("inputs", list(self.signals)).items(len(self.signals))
            self.inputs = [item.string() for item in inputs]
            self.alphabet = SignalAlphabet(self.signals)

        self.state = node.get("state").numbers_by_name()
        self.weights_in_layers = 0
        self.step = self.read_units(node.get("step"), [*self.inputs, *self.state])
        self.readout = self.read_units(node.get("readout", []), self.state)
        self.check_names(node)
        readable = {*self.state, *(unit.name for unit in self.readout)}
        self.output = read_output(node.get("output"), readable)

        # The common denominator of the start values and inputs. A signal is 0 or 1.
        self.scale = scale_of([point(self.state.values())])
        if self.signals is None:
            self.scale = common([self.scale, scale_of(self.alphabet.values())])
        self.prefix = list(map(self.read_vector, node.get("prefix", []).items()))
        self.suffix = list(map(self.read_vector, node.get("suffix", []).items()))

        self.empty_word = node.get("empty_word", True).boolean()
        node.get("rounding", "float32").among(("float32", "coarser"), "float32 or coarser")
        self.assumptions = [item.string() for item in node.get("assumptions", []).items()]

    def read_alphabet(self, node: Node) -> dict[str, Bounds]:
        alphabet, width = {}, len(self.inputs)
        for letter, box in node.entries().items():
            if box.is_object():
                box.since(3, self.version)
                alphabet[letter] = point(Fraction(x) for x in box.tensor(width))
            else:
                alphabet[letter] = tuple(map(read_input, box.items(width)))
        node.need(len(alphabet) > 0 and "" not in alphabet, "one or more non-empty letters")
        return alphabet

    def read_vector(self, node: Node) -> Bounds:
        vector = node.point(len(self.inputs))
        self.scale = common([self.scale, scale_of([vector])])
        return vector

    def check_names(self, node: Node) -> None:
        """Names are distinct and not empty, and each state x has a unit x′."""
        names = [*self.inputs, *self.state, *(unit.name for unit in self.step + self.readout)]
        if wrong := repeats(["", *names]):
            node.fail(f"must be free of empty and repeated names, but has {min(wrong)!r}")
        missing = {primed(x) for x in self.state} - {unit.name for unit in self.step}
        if missing or not self.state:
            state = node.get("state")
            state.fail(f"must be one or more names with units; missing: {sorted(missing)}")

    def read_units(self, node: Node, sources: Collection[str]) -> list[Unit]:
        """Each entry reads `sources` and the entries before it."""
        known, units = set(sources), list[Unit]()
        for entry in node.items():
            gate = next(filter(entry.has, ARITIES), None)
            if entry.has("names"):
                entry.since(3, self.version)
                made = read_gates(entry, gate, known) if gate else self.read_sums(entry, known)
            elif gate:
                entry.since(2, self.version)
                name, operands = entry.fields("name", gate)
                made = [Gate(name.string(), gate, read_sources(operands, known, ARITIES[gate]))]
            else:
                made = [self.read_sum(entry, known)]
            known.update(unit.name for unit in made)
            units += made
        return units

    def read_activation(self, unit: Node) -> str:
        node = unit.get("activation", "linear")
        name = node.among(("linear", *CURVES), "an activation")
        if name in CURVES:
            node.since(CURVES[name].version, self.version)
        return name

    def read_sum(self, node: Node, known: set[str]) -> Sum:
        (name,) = node.fields("name", optional=("activation", "bias", "weights"))
        bias = node.get("bias", 0)
        summands = map(Node.number, bias.items() if bias.is_list() else [bias])
        weights = node.get("weights", {}).numbers_by_name()
        if unknown := weights.keys() - known:
            node.fail(f"reads {min(unknown)!r}, which is not one of its sources")
        activation = self.read_activation(node)
        return sum_of(name.string(), activation, summands, tuple(weights), list(weights.values()))

    def read_sums(self, node: Node, known: set[str]) -> list[Unit]:
        keys, optional = ("names", "sources", "weights"), ("activation", "bias")
        written_names, written_sources, matrix = node.fields(*keys, optional=optional)
        names = [item.string() for item in written_names.some_items()]
        sources, activation = read_sources(written_sources, known), self.read_activation(node)
        written_sources.need(not repeats(sources), "distinct")
        biases = [tensor.tensor(len(names)) for tensor in node.get("bias", []).items()]
        rows = self.read_matrix(matrix, len(names), sources)
        return [
            sum_of(name, activation, [bias[i] for bias in biases], *rows[i])
            for i, name in enumerate(names)
        ]

    def read_matrix(
        self, node: Node, height: int, sources: tuple[str, ...]
    ) -> list[tuple[tuple[str, ...], Sequence[Number]]]:
        """The sources and weights of each row."""
        n = len(sources)
        if not node.has("at"):
            weights = node.tensor(self.count_weights(height * n))
            return [(sources, weights[i * n : (i + 1) * n]) for i in range(height)]
        written, values = node.fields("at", "values")
        at = [item.index(height * n) for item in written.items()]
        written.need(all(a < b for a, b in pairwise(at)), "strictly increasing")
        weights = values.tensor(self.count_weights(len(at)))
        starts = [bisect_left(at, i * n) for i in range(height + 1)]
        return [
            (tuple([sources[position % n] for position in at[start:end]]), weights[start:end])
            for start, end in pairwise(starts)
        ]

    def count_weights(self, count: int) -> int:
        self.weights_in_layers += count
        limit(self.weights_in_layers, MAX_WEIGHTS, "the number of weights")
        return count


def read_input(node: Node) -> Range:
    return node.interval() if node.is_list() else (node.number(), node.number())


def read_sources(node: Node, known: set[str], count: int | None = None) -> tuple[str, ...]:
    return tuple([item.among(known, "one of its sources") for item in node.items(count)])


def read_gates(node: Node, kind: str, known: set[str]) -> list[Unit]:
    written_names, lists = node.fields("names", kind)
    names = [item.string() for item in written_names.some_items()]
    operands = [read_sources(item, known, len(names)) for item in lists.items(ARITIES[kind])]
    return [Gate(name, kind, tuple(own)) for name, *own in zip(names, *operands, strict=True)]


def read_output(node: Node, sources: Collection[str]) -> Output:
    def read_names(items: list[Node]) -> list[str]:
        node.need(len(items) > 0, "read from at least one name")
        return [item.among(sources, "a state or a readout unit") for item in items]

    if node.has("argmax"):
        (argmax,) = node.fields("argmax")
        entries = argmax.entries()
        labels = sorted(entries)  # So that the order of keys does not show.
        return Output("argmax", read_names([entries[label] for label in labels]), labels, [])
    if node.has("bits"):
        (bits,) = node.fields("bits")
        return Output("bits", read_names(bits.items()), [], [])
    value, cuts, texts = node.fields("value", "thresholds", "labels")
    thresholds = [item.number() for item in cuts.items()]
    cuts.need(all(a < b for a, b in pairwise(thresholds)), "strictly increasing")
    labels = [item.string() for item in texts.items(len(thresholds) + 1)]
    return Output("value", read_names([value]), labels, thresholds)
