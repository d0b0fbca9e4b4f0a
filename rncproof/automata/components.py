"""Strongly connected components of a graph whose nodes are numbered."""

from collections.abc import Iterable, Sequence


def strong_components(successors: Sequence[Iterable[int]]) -> list[set[int]]:
    import networkx  # Takes 0.2 s, which only those who need components should pay.

    targets = list(map(set, successors))
    groups, group_of = _joined_both_ways(targets)
    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(len(groups)))
    for i, group in enumerate(groups):
        reached = {group_of[to] for node in group for to in targets[node]}
        graph.add_edges_from((i, j) for j in reached)
    components = networkx.strongly_connected_components(graph)
    return [{node for i in component for node in groups[i]} for component in components]


def _joined_both_ways(targets: list[set[int]]) -> tuple[list[list[int]], list[int]]:
    """Nodes that lead to each other in one step, as a counter's do, go to NetworkX as one."""
    groups: list[list[int]] = []
    group_of = [-1] * len(targets)
    for first in range(len(targets)):
        if group_of[first] < 0:
            group_of[first] = len(groups)
            groups.append([first])
            for node in groups[-1]:
                for to in targets[node]:
                    if group_of[to] < 0 and node in targets[to]:
                        group_of[to] = group_of[first]
                        groups[-1].append(to)
    return groups, group_of
