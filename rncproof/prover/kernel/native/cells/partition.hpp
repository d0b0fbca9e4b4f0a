// Walls divide the network's states into cells: one k-d tree for each state of the machine.
#pragma once

#include "intervals.hpp"

namespace cells {

constexpr int NONE = -1;

// A leaf for the cell `link`, or else a wall whose children are `link` and the node after it. An
// image that reaches no more than `leeway` past a wall goes whole to one side, so pieces stay few.
struct Node {
  int coordinate, link;
  double wall = 0, leeway = 0;

  void read(Reader &in) { in(coordinate, link, wall, leeway); }

  bool is_leaf() const { return coordinate == NONE; }
  double above(const double *bounds) const { return bounds[2 * coordinate] - wall; }
  double below(const double *bounds) const { return bounds[2 * coordinate + 1] + wall; }
  bool cuts(const double *bounds) const { return std::min(above(bounds), below(bounds)) > leeway; }
  int child_for(const double *bounds) const { return link + (above(bounds) > below(bounds)); }
};

struct Partition {
  // The first are the roots.
  std::vector<Node> nodes;
  // For each cell: its state of the machine, and its box. A box that no image has reached is −∞.
  std::vector<int> states;
  Bounds boxes;

  void read(Reader &in) { in(nodes, states, boxes); }

  // As `read` takes it.
  std::vector<double> written() const {
    std::vector<double> out = {double(nodes.size())};
    for (const Node &node : nodes) {
      out.insert(out.end(), {double(node.coordinate), double(node.link), node.wall, node.leeway});
    }
    out.push_back(states.size());
    out.insert(out.end(), states.begin(), states.end());
    out.push_back(boxes.size());
    out.insert(out.end(), boxes.begin(), boxes.end());
    return out;
  }

  int count() const { return states.size(); }

  void add_roots(int count) {
    for (int state = states.size(); state < count; state++) {
      nodes.push_back({NONE, state});
      states.push_back(state);
    }
  }

  // The low side keeps the leaf's cell.
  void add_wall(int leaf, Node wall) {
    int cell = nodes[leaf].link;
    wall.link = nodes.size();
    nodes[leaf] = wall;
    nodes.insert(nodes.end(), {{NONE, cell}, {NONE, count()}});
    states.push_back(states[cell]);
  }

  // For each cell. It has several once boxes have been merged.
  std::vector<std::vector<int>> leaves() const {
    std::vector<std::vector<int>> found(count());
    for (std::size_t node = 0; node < nodes.size(); node++) {
      if (nodes[node].is_leaf()) found[nodes[node].link].push_back(node);
    }
    return found;
  }

  // The first wall below that node which cuts the piece, or else its leaf.
  const Node &first_cut(int index, const double *piece) const {
    while (!nodes[index].is_leaf() && !nodes[index].cuts(piece)) {
      index = nodes[index].child_for(piece);
    }
    return nodes[index];
  }

  // Calls `arrive` with each cell that the image reaches, while `piece` is its part in that cell.
  template <class Arrive>
  void route(int index, double *piece, Arrive &arrive) const {
    const Node &node = first_cut(index, piece);
    if (node.is_leaf()) return arrive(node.link);
    for_each_side(node, piece, [&](int child) { route(child, piece, arrive); });
  }

  template <class Visit>
  static void for_each_side(const Node &node, double *piece, Visit visit) {
    for (int side : {0, 1}) {
      double &bound = piece[2 * node.coordinate + side], whole = bound;
      bound = side ? -node.wall : node.wall;
      visit(node.link + side);
      bound = whole;
    }
  }
};

}  // namespace cells
