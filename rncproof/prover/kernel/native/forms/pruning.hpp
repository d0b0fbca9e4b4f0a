// Makes a finished proof quicker to check. After every move it is still a proof.
#pragma once

#include "summary.hpp"

class Pruner {
 public:
  Pruner(const Problem &problem, Boxes &boxes, Walk &walk, std::vector<Summary> &summaries)
      : problem_(problem), boxes_(boxes), walk_(walk), summaries_(summaries) {}

  bool is_between_passes() const { return waiting_.empty(); }

  // `distances` tell which boxes words still reach. Returns false at the end of a round.
  bool begin_pass(const std::vector<double> &distances) {
    if (++pass_ > TIGHTENING) pass_ = BETWEEN_ROUNDS;
    if (pass_ == BETWEEN_ROUNDS) return false;
    for (int box = 0; box < boxes_.count(); box++) {
      if (distances[box] < INFINITY) waiting_.push_back(box);
      else forget(box);
    }
    if (pass_ == REMOVAL) choose_little_used();
    for (int box = 0; box < boxes_.count(); box++) {
      if (pass_ == TIGHTENING) boxes_.tighten(box);
      boxes_[box].arrivals.clear();
    }
    return true;
  }

  void move() {
    int box = waiting_.front();
    waiting_.pop_front();
    pass_ == REMOVAL ? try_removing(box) : try_new_tree(box);
  }

 private:
  // The second pass computes every tree again, and so learns how tight the boxes may be.
  enum Pass { BETWEEN_ROUNDS, REMOVAL, NEW_TREES, TIGHTENING };
  // The leaves that land in a box, as a share of the images in its own tree.
  static constexpr double LITTLE_USE = 0.5;

  // Where each one is, and a copy of it.
  using Leaves = std::vector<std::pair<Landing *, Landing>>;

  // Computes what the box's tree lacks, unless checking that would cost more than `most_cost`.
  bool complete(int box, double most_cost) {
    boxes_[box].capacity = INFINITY;
    return walk_.run(box, INFINITY, INFINITY, most_cost) == NONE;
  }

  // A box that only a few images need costs more than carrying them on.
  void choose_little_used() {
    std::vector<double> use(boxes_.count());
    for (const Summary &summary : summaries_) {
      for (const Summary::Edge &edge : summary.edges) {
        use[edge.target.box] += edge.leaves / summaries_[edge.target.box].images;
      }
    }
    auto is_needed = [&](int box) { return boxes_[box].is_start() || use[box] > LITTLE_USE; };
    waiting_.erase(std::remove_if(waiting_.begin(), waiting_.end(), is_needed), waiting_.end());
    std::stable_sort(waiting_.begin(), waiting_.end(), [&](int a, int b) { return use[a] < use[b]; });
  }

  void try_removing(int removed) {
    double gain = summaries_[removed].cost;
    boxes_.leave_cell(removed);
    boxes_[removed].generation++;
    std::vector<int> sources;
    Leaves leaves;
    for (int box = 0; box < boxes_.count() && gain > 0; box++) {
      if (box == removed || !lands_in(box, removed)) continue;
      sources.push_back(box);
      add_lost_leaves(boxes_[box].tree, leaves);
      gain = complete(box, gain) ? gain - walk_.added_cost : 0;
    }
    if (gain > 0) {
      for (int box : sources) summaries_[box] = Summary(boxes_[box].tree, problem_);
      return forget(removed);
    }
    boxes_[removed].generation--;
    boxes_.enter_cell(removed);
    for (auto &[place, leaf] : leaves) *place = std::move(leaf);
  }

  void add_lost_leaves(std::vector<Arrival> &tree, Leaves &leaves) const {
    for (Arrival &arrival : tree) {
      for (Landing &landing : arrival.landings) add_lost_leaves(landing, leaves);
    }
  }

  void add_lost_leaves(Landing &landing, Leaves &leaves) const {
    add_lost_leaves(landing.next, leaves);
    for (Landing &part : landing.parts) add_lost_leaves(part, leaves);
    if (landing.is_leaf() && !boxes_.has_landed(landing)) leaves.push_back({&landing, landing});
  }

  // Its images may land sooner now, in boxes that came later, or because it has become tighter.
  void try_new_tree(int index) {
    Box &box = boxes_[index];
    std::vector<Arrival> tree = std::exchange(box.tree, {});
    Bounds walked = std::exchange(box.walked, box.bounds);
    // A tree of the same cost must not fail by rounding.
    if (complete(index, summaries_[index].cost + 1)) {
      summaries_[index] = Summary(box.tree, problem_);
      return;
    }
    box.tree = std::move(tree);
    box.walked = std::move(walked);
    // It is not known how much of its targets the old tree needs.
    for (const Summary::Edge &edge : summaries_[index].edges) {
      boxes_.note_arrival(edge.target.box, boxes_[edge.target.box].bounds);
    }
  }

  bool lands_in(int source, int box) const {
    const std::vector<Summary::Edge> &edges = summaries_[source].edges;
    return std::any_of(edges.begin(), edges.end(), [&](auto &edge) { return edge.target.box == box; });
  }

  void forget(int box) {
    boxes_.leave_cell(box);
    summaries_[box] = {};
  }

  const Problem &problem_;
  Boxes &boxes_;
  Walk &walk_;
  std::vector<Summary> &summaries_;
  int pass_ = BETWEEN_ROUNDS;
  std::deque<int> waiting_;
};
