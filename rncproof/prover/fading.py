"""When no weights can help: a linear recurrence, against a task that needs unbounded memory.

If the state enters each step linearly, repeating a word applies one affine map again and again.
Two starts then either draw together, or rounding errors add up without bound. Either way no
proof can keep them apart for ever.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.exact import quoted
from rncproof.network.arrays import Floats
from rncproof.network.curves import CurveKind
from rncproof.network.domains.floats import Points
from rncproof.network.model import Model
from rncproof.network.program import Affine, interpret
from rncproof.words import format_letters

_MOST_PAIRED_STATES = 200


class _Degrees(Points):
    """The degree of each value in a group of states, with a row for each group. 2 means "more"."""

    def affine(self, operation: Affine, x: Floats, offset: Floats | None = None) -> Floats:
        reads = [operation.weights.magnitudes.times((x > degree) * 1.0) > 0 for degree in (0, 1)]
        degrees: Floats = np.sum(reads, axis=0, dtype=float)
        return degrees

    def curve(self, kind: CurveKind, x: Floats) -> Floats:
        return 2 * np.sign(x)

    def product(self, a: Floats, b: Floats) -> Floats:
        return np.minimum(a + b, 2)

    def mix(self, z: Floats, a: Floats, b: Floats) -> Floats:
        return self.product(z, np.maximum(a, b))


def why_no_weights_help(model: Model, machine: Machine) -> str | None:
    """Why no network of this architecture can be proved for all lengths, if that is known."""
    if not (word := _is_linear_recurrence(model) and _word_to_outlast(machine)):
        return None
    return (
        "No weights of this architecture can be proved for all lengths. Its state enters each step "
        "linearly, so its memory fades or gathers rounding errors, but the specification "
        f"remembers across any number of {quoted(format_letters(word))}. Repair it with "
        "--max-length N, or use a layer whose gates read its state, such as a GRU."
    )


def _is_linear_recurrence(model: Model) -> bool:
    """Whether the states that feed each other do so linearly, as in each layer of a Mamba."""

    def degrees(groups: Floats) -> Floats:
        no_input = np.zeros((len(groups), len(model.inputs)))
        return interpret(model.step_program, _Degrees(), groups, no_input)

    size = len(model.state)
    # One of these settles it for most networks, and then a small job need not load NetworkX.
    ends = np.array([np.arange(size) == end for end in (0, size - 1)], float)
    if (degrees(ends) * ends).max() > 1:
        return False
    import networkx

    feeds = networkx.from_numpy_array(degrees(np.eye(size)), create_using=networkx.DiGraph)
    loops = [sorted(states) for states in networkx.strongly_connected_components(feeds)]
    groups = np.array([np.isin(np.arange(size), states) for states in loops], float)
    return bool((degrees(groups) * groups).max() <= 1)


def _word_to_outlast(machine: Machine) -> Sequence[str] | None:
    """A word that keeps two states apart however often it is repeated, if there is one."""
    import networkx

    if any(machine.then) or machine.size > _MOST_PAIRED_STATES:
        return None
    pairs: networkx.DiGraph[tuple[int, ...]] = networkx.DiGraph()
    for pair in combinations(range(machine.size), 2):
        first, second = (machine.output[q] for q in pair)
        if isinstance(first, str) and isinstance(second, str):
            are_patterns = "?" in first + second
            if first != second and not are_patterns:
                pairs.add_edge(pair, ())  # To the node that stands for a conflict.
        for letter, *after in zip(machine.letters, *(machine.next[q] for q in pair), strict=True):
            if None not in after and after[0] != after[1]:
                pairs.add_edge(pair, tuple(sorted(after)), letter=letter)
    apart = pairs.subgraph(networkx.ancestors(pairs, ()) if () in pairs else ())
    try:
        return [apart.edges[edge]["letter"] for edge in networkx.find_cycle(apart)]
    except networkx.NetworkXNoCycle:
        return None
