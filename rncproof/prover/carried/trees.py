"""The trees of all boxes. A node is a box (the root), or its image under a word."""

from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Indices, Mask
from rncproof.prover.carried.table import Table

# What became of a node, if it did not land in a box.
PENDING, CARRIED = -1, -2
# The distance of a box that no word reaches.
UNREACHED = 1 << 40


class Nodes(Table):
    """A carried node has a child for each letter, numbered from `first_child`.

    Rows stay when their tree is dropped, since they spell the words that lead to anchors.
    """

    def __init__(self, letters: int) -> None:
        self.letters = letters
        self.owner, self.root, self.parent, self.first_child, self.depth, self.target = np.zeros(
            (6, 0), np.int32
        )

    def plant(self, boxes: Indices) -> Indices:
        roots = self.new_rows(len(boxes))
        self.owner[roots], self.root[roots], self.parent[roots] = boxes, roots, roots
        return roots

    def carry(self, nodes: Indices) -> None:
        """Gives these nodes children, which are pending."""
        children, parents = self.new_rows(self.letters * len(nodes)), nodes.repeat(self.letters)
        self.target[nodes], self.first_child[nodes] = CARRIED, children[:: self.letters]
        self.owner[children], self.root[children] = self.owner[parents], self.root[parents]
        self.parent[children], self.depth[children] = parents, self.depth[parents] + 1
        self.target[children] = PENDING

    def children(self, nodes: Indices) -> Indices:
        """With the node running fastest, as in a batch of images."""
        children: Indices = (self.first_child[nodes] + np.arange(self.letters)[:, None]).ravel()
        return children

    def word(self, node: int) -> list[int]:
        """The letters from its root."""
        letters = []
        while (parent := int(self.parent[node])) != node:
            letters.append(node - int(self.first_child[parent]))
            node = parent
        return letters[::-1]

    def on_the_way_to(self, nodes: Indices) -> Mask:
        marked = np.zeros(self.count, dtype=bool)
        while len(nodes):
            marked[nodes] = True
            parents = self.parent[nodes].astype(np.intp)
            nodes = np.unique(parents[~marked[parents]])
        return marked


class Survey(NamedTuple):
    """`distances` are lower bounds on the letters that reach each box, and each pending node."""

    distances: Indices
    pending: Indices
    pending_distances: Indices


class Forest(Table):
    """The present tree of each box, and its `strain`, which counts against the box's patience."""

    def __init__(self, letters: int) -> None:
        self.nodes = Nodes(letters)
        self.roots, self.strain = np.zeros(0, np.intp), np.zeros(0)
        # The leaves among the first `_seen` nodes, when they were last asked for.
        self._leaves, self._seen = np.zeros(0, np.intp), 0

    def cover(self, boxes: int) -> None:
        added = self.new_rows(boxes - self.count)
        self.roots[added] = -1

    def replant(self, boxes: Indices) -> Indices:
        """Gives these boxes new trees, and returns their leaves, which are pending."""
        self.roots[boxes], self.strain[boxes] = self.nodes.plant(boxes), 0
        self.nodes.carry(self.roots[boxes])
        return self.nodes.children(self.roots[boxes])

    def fell(self, boxes: Indices) -> None:
        """Drops the trees of these boxes. The images that landed in them are pending again."""
        self.roots[boxes] = -1
        leaves = self.leaves()
        self.nodes.target[leaves[np.isin(self.nodes.target[leaves], boxes)]] = PENDING

    def leaves(self) -> Indices:
        nodes = self.nodes
        found = np.concatenate([self._leaves, np.arange(self._seen, nodes.count)])
        is_leaf = nodes.target[found] != CARRIED
        leaves: Indices = found[is_leaf & (nodes.root[found] == self.roots[nodes.owner[found]])]
        self._leaves, self._seen = leaves, nodes.count
        return leaves

    def survey(self, start: int) -> Survey:
        nodes, leaves = self.nodes, self.leaves()
        is_pending = nodes.target[leaves] == PENDING
        pending, landed = leaves[is_pending], leaves[~is_pending]
        owners, targets, depths = nodes.owner[landed], nodes.target[landed], nodes.depth[landed]
        distances = np.full(self.count, UNREACHED)
        distances[start] = 0
        changed = distances == 0
        while len(edges := np.flatnonzero(changed[owners])):
            before = distances.copy()
            np.minimum.at(distances, targets[edges], distances[owners[edges]] + depths[edges])
            changed = distances < before
        return Survey(distances, pending, distances[nodes.owner[pending]] + nodes.depth[pending])
