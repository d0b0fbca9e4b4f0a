"""Strongly connected components of a graph whose nodes are numbered."""

from collections.abc import Iterable, Sequence


def strong_components(successors: Sequence[Iterable[int]]) -> list[set[int]]:
    import networkx  # Takes 0.2 s, which only those who need components should pay.

    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(len(successors)))
    graph.add_edges_from((node, to) for node, targets in enumerate(successors) for to in targets)
    return list(networkx.strongly_connected_components(graph))
