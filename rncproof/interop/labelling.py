"""How a label is read from a network's outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from rncproof.automata.letters import comma_advice
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import ImportedNetwork
from rncproof.interop.options import ImportOptions, numbers, split_names
from rncproof.network.faults import counted
from rncproof.network.model import AnyUnit, Argmax, Bits, GateUnit, Output, Thresholds, Unit
from rncproof.network.operators import ACTIVATIONS

Range = tuple[float, float]
_ANY_NUMBER: Range = (-math.inf, math.inf)


def labelled(
    network: ImportedNetwork, options: ImportOptions
) -> tuple[tuple[AnyUnit, ...], Output, str]:
    """The readout, how its label is read, and a sentence that says so."""
    outputs, bits, cuts = network.outputs, options.get("bits"), options.get("thresholds")
    if network.final and (bits or cuts is not None or len(outputs) == 1):
        raise InputError(
            f"ends in {network.final}, which takes two or more outputs, "
            "and neither --bits nor --thresholds"
        )
    if cuts is not None:
        if bits or len(outputs) != 1:
            raise InputError(
                f"--thresholds needs one output and no --bits; it has {len(outputs)} outputs"
            )
        thresholds = numbers(cuts, "thresholds")
        output = Thresholds(outputs[0], thresholds, _labels(options, len(thresholds) + 1))
        return network.readout, output, "The label is the output's place among the thresholds."

    readout, before = _without_final_sigmoid(network)
    before = f", before the final {network.final}" if network.final else before
    if not bits and len(outputs) > 1:
        labels = _labels(options, len(outputs))
        if len(set(labels)) < len(labels):
            raise InputError("--labels: each output needs a label of its own")
        sentence = f"The label is that of the largest output{before}, in the order "
        output_of = dict(zip(labels, outputs, strict=True))
        return readout, Argmax(output_of), sentence + ", ".join(map(quoted, labels)) + "."
    if _has_one_sided_output(network, readout):
        raise InputError("has an output that is never negative, so give --thresholds to cut it")
    if not bits:
        output = Thresholds(outputs[0], (Fraction(0),), _labels(options, 2))
        return readout, output, f"The output is cut at 0{before}."
    if options.get("labels") is not None:
        raise InputError("--bits makes labels such as 01 itself, so --labels must be left out")
    return readout, Bits(outputs), f"Each output is cut at 0{before}, and gives one bit."


def _without_final_sigmoid(network: ImportedNetwork) -> tuple[tuple[AnyUnit, ...], str]:
    """A sigmoid keeps the order of the logits, and is above 1/2 just where its logit is above 0."""
    read = {source for unit in network.readout for source in unit.sources}
    sums = (unit for unit in network.readout if isinstance(unit, Unit))
    sigmoids = {unit.name for unit in sums if unit.activation == "sigmoid"} - read
    if network.final or not sigmoids.issuperset(network.outputs):
        return network.readout, ""
    readout = tuple(
        replace(unit, activation="linear")
        if isinstance(unit, Unit) and unit.name in network.outputs
        else unit
        for unit in network.readout
    )
    return readout, ", before the final sigmoid"


def _has_one_sided_output(network: ImportedNetwork, readout: Sequence[AnyUnit]) -> bool:
    """Whether, on any state at all, an output is a probability or is clipped at 0.

    A cut at 0 would give it one label on every word, which is not how its user reads it.
    """
    ranges = dict.fromkeys(network.state, _ANY_NUMBER)
    for unit in readout:
        ranges[unit.name] = _range(unit, ranges)
    # An output may be a neuron itself.
    for unit in network.step:
        if isinstance(unit, Unit) and unit.name.removesuffix("'") in network.state:
            ranges[unit.name.removesuffix("'")] = _curved(unit, _ANY_NUMBER)
    return any(ranges[x][0] == 0 or _is_probability(ranges[x]) for x in network.outputs)


def _range(unit: AnyUnit, ranges: Mapping[str, Range]) -> Range:
    if isinstance(unit, GateUnit):
        return (0, 1) if all(_is_probability(ranges[x]) for x in unit.operands) else _ANY_NUMBER
    terms = [[float(w) * end for end in ranges[x]] for x, w in unit.weights.items() if w]
    bias = float(unit.bias)
    return _curved(unit, (bias + sum(map(min, terms)), bias + sum(map(max, terms))))


def _curved(unit: Unit, sums: Range) -> Range:
    low, high = ACTIVATIONS[unit.activation].value(np.array(sums)).tolist()
    return low, high


def _is_probability(ends: Range) -> bool:
    return ends[0] >= 0 and ends[1] <= 1


def _labels(options: ImportOptions, count: int) -> tuple[str, ...]:
    listed = options.get("labels")
    labels = tuple(map(str, range(count))) if listed is None else split_names(listed, "labels")
    if len(labels) != count:
        named = counted(len(labels), "label")
        raise InputError(f"--labels names {named}, but it gives {count}{comma_advice(labels)}")
    return labels
