// What a box's tree leads to, and what it will cost to check.
#pragma once

#include <map>

#include "walk.hpp"

// Depths are counted in letters from the box.
struct Summary {
  struct Edge {
    Target target;
    // The least depth of the leaves that land there, and their number.
    double depth;
    int leaves;
  };
  std::vector<Edge> edges;
  // The least depth of an image that has neither landed nor been carried on.
  double open_depth = 0;
  double images = 0, cost = 0;

  Summary() = default;

  Summary(const std::vector<Arrival> &tree, const Problem &problem) {
    open_depth = tree.empty() ? 0 : INFINITY;
    Edges found;
    add_tree(tree, 1, problem, found);
    for (auto &[key, edge] : found) edges.push_back(edge);
  }

 private:
  // By box and generation.
  using Edges = std::map<std::pair<int, int>, Edge>;

  void add_tree(const std::vector<Arrival> &tree, double depth, const Problem &problem,
                Edges &found) {
    for (const Arrival &arrival : tree) {
      images++;
      cost += problem.checking_cost(depth);
      for (const Landing &landing : arrival.landings) add_landing(landing, depth, problem, found);
    }
  }

  void add_landing(const Landing &landing, double depth, const Problem &problem, Edges &found) {
    add_tree(landing.next, depth + 1, problem, found);
    if (!landing.parts.empty()) cost += problem.slice_cost(depth);
    for (const Landing &part : landing.parts) add_landing(part, depth, problem, found);
    if (landing.is_leaf() && landing.targets.empty()) open_depth = std::min(open_depth, depth);
    for (Target target : landing.targets) {
      Edge first = {target, depth, 0};
      Edge &edge = found.try_emplace({target.box, target.generation}, first).first->second;
      edge.depth = std::min(edge.depth, depth);
      edge.leaves++;
    }
  }
};
