"""Whether a network is a cascade and an RNC₊, and if not, why."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from rncproof.exact import format_number
from rncproof.network.model import Interval, Model, Unit

# For each state, the states that it depends on, each with the source of its unit that brings it in.
_Dependencies = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Structure:
    """`order` is None for a network that is no cascade; `reason` is None for an RNC₊."""

    order: tuple[str, ...] | None
    weights: Mapping[str, Fraction]
    is_rnc_plus: bool
    reason: str | None
    # The neurons of a cascade that are sigmoids.
    sigmoids: frozenset[str] = frozenset()

    @property
    def period(self) -> int:
        """With a negative weight, a neuron may settle only in every other step."""
        return 2 if min(self.weights.values()) < 0 else 1

    @property
    def tanh_weights(self) -> Mapping[str, Fraction]:
        """Those of `as_tanh`."""
        return {x: w / 4 if x in self.sigmoids else w for x, w in self.weights.items()}


def structure(model: Model) -> Structure:
    """Discover the cascade order: of all valid ones, the first by `model.coordinates`."""
    if gates := model.gates:
        reason = f"it has gates, such as the {gates[0].kind} unit {gates[0].name}"
        return Structure(None, dict.fromkeys(model.coordinates, Fraction(0)), False, reason)
    units = {unit.name: unit for unit in model.weighted_step}
    weights = {x: Fraction(units[x + "'"].weights.get(x, 0)) for x in model.coordinates}

    def no_cascade(reason: str) -> Structure:
        return Structure(None, weights, False, reason)

    for x in model.coordinates:
        if (activation := units[x + "'"].activation) not in ("tanh", "sigmoid"):
            return no_cascade(f"the unit {x}' is {activation}, not tanh")
    # In a dense layer the first two neurons read each other, and the rest need no look.
    first, second = model.coordinates[0], model.coordinates[:2][-1]
    reads = units[first + "'"].weights.get(second) and units[second + "'"].weights.get(first)
    if reads and first != second:
        return no_cascade(f"the neurons feed each other in the cycle {first} → {second} → {first}")
    dependencies = _dependencies(model)
    for x in model.coordinates:
        if x in dependencies[x]:
            return no_cascade(f"{x} depends on itself through the hidden unit {dependencies[x][x]}")
    order, cycle = _order_or_cycle(model.coordinates, dependencies)
    if cycle:
        path = " → ".join((*cycle, cycle[0]))
        return no_cascade(f"the neurons feed each other in the cycle {path}")
    sigmoids = [x for x in order if units[x + "'"].activation == "sigmoid"]
    reasons = [f"the unit {x}' is sigmoid, not tanh" for x in sigmoids]
    reasons += (
        f"{x} has the negative recurrent weight {format_number(weights[x])}"
        for x in order
        if weights[x] < 0
    )
    return Structure(order, weights, not reasons, next(iter(reasons), None), frozenset(sigmoids))


def as_tanh(model: Model, shape: Structure) -> Model:
    """A cascade's step with each sigmoid neuron x as the tanh neuron 2x − 1. Not its readout."""
    if not shape.sigmoids:
        return model
    updates = {x + "'" for x in shape.sigmoids}

    def rewritten(unit: Unit) -> Unit:
        halved = {
            x: Fraction(w, 2)
            for x, w in unit.weights.items()
            if x in shape.sigmoids or x in updates
        }
        bias, weights = unit.bias + sum(halved.values()), {**unit.weights, **halved}
        if unit.name not in updates:
            return Unit(unit.name, unit.activation, (bias,), weights)
        return Unit(unit.name, "tanh", (bias / 2,), {x: Fraction(w, 2) for x, w in weights.items()})

    state = {x: 2 * value - 1 if x in shape.sigmoids else value for x, value in model.state.items()}
    return replace(model, state=state, step=tuple(map(rewritten, model.weighted_step)))


def to_tanh(shape: Structure, name: str, ends: Interval) -> Interval:
    return (2 * ends[0] - 1, 2 * ends[1] - 1) if name in shape.sigmoids else ends


def from_tanh(shape: Structure, name: str, ends: Interval) -> Interval:
    return ((ends[0] + 1) / 2, (ends[1] + 1) / 2) if name in shape.sigmoids else ends


def _dependencies(model: Model) -> _Dependencies:
    """Through non-zero weights, apart from each state's own direct weight."""
    carried: dict[str, tuple[str, ...]] = {x: (x,) for x in model.state}
    dependencies = {}
    for unit in model.weighted_step:
        name = unit.name[:-1]
        updated = name if unit.name.endswith("'") and name in model.state else None
        found: dict[str, str] = {}
        # Sorted, because no result may depend on the order of JSON keys.
        for source in sorted(unit.sources):
            if source != updated:
                for state in carried.get(source, ()):
                    found.setdefault(state, source)
        if updated is None:
            carried[unit.name] = tuple(found)
        else:
            # Reading y' counts as depending on y, which comes after all that y' reads.
            carried[unit.name] = (updated,)
            dependencies[updated] = found
    return dependencies


def _order_or_cycle(
    listed: tuple[str, ...], dependencies: _Dependencies
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A topological order and no cycle, or no order and a cycle."""
    position = {x: i for i, x in enumerate(listed)}
    edges = sorted((position[y], position[x]) for x in listed for y in dependencies[x])
    if all(source < target for source, target in edges):
        return listed, ()

    import networkx  # Takes 0.2 s, which most networks need not pay.

    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(len(listed)))
    graph.add_edges_from(edges)
    if networkx.is_directed_acyclic_graph(graph):
        return tuple(listed[i] for i in networkx.lexicographical_topological_sort(graph)), ()
    return (), tuple(listed[edge[0]] for edge in networkx.find_cycle(graph))
