// Makes closed boxes fewer and their numbers shorter, as long as they close with half the margin.
#pragma once

#include <set>

#include "growth.hpp"

namespace cells {

class Merger {
 public:
  Merger(Problem &problem, Partition &partition, Growth &growth, double &work)
      : problem_(problem), partition_(partition), growth_(growth), work_(work),
        leaves_(partition.leaves()), kept_(partition.boxes) {
    double margin = 1e20;
    for (int cell = 0; cell < partition.count(); cell++) {
      if (!growth.is_reached(cell)) continue;
      margin = std::min(margin, growth.margin(growth.box(cell), partition.states[cell]).value);
    }
    problem.least_margin = std::max(problem.least_margin, margin / 2);
  }

  // Tries one pair of boxes. Returns false if none is left.
  bool merge() {
    if (pairs_.empty()) find_pairs();
    if (pairs_.empty()) return false;
    Pair pair = pairs_.back();
    pairs_.pop_back();
    growth_.forget();
    double *kept = growth_.box(pair.one), *dropped = growth_.box(pair.other);
    for (int b = 0; b < problem_.bounds(); b++) kept[b] = std::max(kept[b], dropped[b]);
    link(leaves_[pair.other], pair.one);
    growth_.note_rise(pair.one);
    if (closes(MOST_WORK_FOR_A_PAIR)) {
      std::fill_n(dropped, problem_.bounds(), -INFINITY);
      std::vector<int> &leaves = leaves_[pair.one];
      leaves.insert(leaves.end(), leaves_[pair.other].begin(), leaves_[pair.other].end());
    } else {
      link(leaves_[pair.other], pair.other);
      refused_.insert({pair.one, pair.other});
    }
    return true;
  }

  // Tries one decimal less. Returns whether that closes within the budget.
  bool shorten(double budget) {
    problem_.decimals--;
    growth_.forget();
    problem_.round(partition_.boxes);
    for (int cell = 0; cell < partition_.count(); cell++) {
      if (growth_.is_reached(cell)) growth_.note_rise(cell);
    }
    if (closes(budget)) return true;
    problem_.decimals++;
    return false;
  }

 private:
  // A box is compared with so many of the next ones in its tree.
  static constexpr std::size_t NEIGHBOURS = 64, PARTNERS = 3;
  static constexpr double MOST_WORK_FOR_A_PAIR = 3000;

  struct Pair {
    // How much the box that is nearer to their hull must grow.
    double growth;
    int one, other;
  };

  static bool grows_less(const Pair &a, const Pair &b) { return a.growth < b.growth; }

  void link(const std::vector<int> &leaves, int cell) {
    for (int leaf : leaves) partition_.nodes[leaf].link = cell;
  }

  // If not, the boxes are put back.
  bool closes(double budget) {
    bool is_closed = growth_.advance(budget, true) == CLOSED;
    for (const History::Arrival &arrival : growth_.history.arrivals) {
      double *box = growth_.box(arrival.cell), *kept = &kept_[arrival.cell * growth_.history.width];
      std::copy_n(is_closed ? box : kept, problem_.bounds(), is_closed ? kept : box);
    }
    return is_closed;
  }

  // Disjoint pairs of near boxes, with the nearest last.
  void find_pairs() {
    std::vector<Pair> found;
    std::vector<bool> is_listed(partition_.count()), is_paired(partition_.count());
    for (std::size_t state = 0; state < problem_.machine.states.size(); state++) {
      std::vector<int> cells;
      if (!problem_.is_pinned(state)) list_cells(state, is_listed, cells);
      for (std::size_t k = 0; k < cells.size(); k++) add_partners(cells, k, found);
    }
    std::stable_sort(found.begin(), found.end(), grows_less);
    for (const Pair &pair : found) {
      if (is_paired[pair.one] || is_paired[pair.other] || refused_.count({pair.one, pair.other})) {
        continue;
      }
      is_paired[pair.one] = is_paired[pair.other] = true;
      pairs_.push_back(pair);
    }
    std::reverse(pairs_.begin(), pairs_.end());
  }

  void list_cells(int index, std::vector<bool> &is_listed, std::vector<int> &cells) {
    const Node &node = partition_.nodes[index];
    if (!node.is_leaf()) {
      for (int side : {0, 1}) list_cells(node.link + side, is_listed, cells);
    } else if (!is_listed[node.link] && growth_.is_reached(node.link)) {
      is_listed[node.link] = true;
      cells.push_back(node.link);
    }
  }

  VECTORISED void add_partners(const std::vector<int> &cells, std::size_t k,
                               std::vector<Pair> &found) {
    std::vector<Pair> pairs;
    for (std::size_t j = k + 1; j < std::min(k + 1 + NEIGHBOURS, cells.size()); j++) {
      const double *one = growth_.box(cells[k]), *other = growth_.box(cells[j]);
      double up = 0, down = 0;
      for (int b = 0; b < problem_.bounds(); b++) {
        up += std::max(other[b] - one[b], 0.0);
        down += std::max(one[b] - other[b], 0.0);
      }
      pairs.push_back({std::min(up, down), cells[k], cells[j]});
    }
    work_ += pairs.size() * (0.03 + 0.0005 * problem_.bounds());
    std::stable_sort(pairs.begin(), pairs.end(), grows_less);
    found.insert(found.end(), pairs.begin(), pairs.begin() + std::min(PARTNERS, pairs.size()));
  }

  Problem &problem_;
  Partition &partition_;
  Growth &growth_;
  double &work_;
  std::vector<std::vector<int>> leaves_;
  // The boxes as they last closed.
  Bounds kept_;
  std::vector<Pair> pairs_;
  std::set<std::pair<int, int>> refused_;
};

}  // namespace cells
