// Follows failed outputs back through the growth, to find how much each bound added to them.
#pragma once

#include <map>
#include <numeric>

#include "growth.hpp"
#include "secants.hpp"

namespace cells {

// The part of the weighted bounds that is due to the box's width.
inline double weighted_radius(const Weights &weights, const double *box) {
  double total = 0;
  for (std::size_t b = 0; b < weights.size(); b++) total += weights[b] * width_of(box, b / 2) / 2;
  return total;
}

// Each failure counts 1, shared among its causes.
struct Blame {
  // Of a cell: its latest version that has a share, and the weights on all its versions.
  struct Share {
    int version;
    Weights weights;
  };

  std::map<int, Share> cells;
  // What each move's own width costs, and what rounding to decimals costs.
  std::vector<double> moves;
  double rounding = 0, failures = 0;
};

class Blamer {
 public:
  Blamer(const Problem &problem, const Partition &partition, const History &history, double &work)
      : problem_(problem), partition_(partition), history_(history), work_(work),
        step_(problem.step, work), output_(problem.machine.readout, work),
        points_(problem.step, true, work), readout_(problem.machine.readout, false, work) {}

  Blame blame() {
    Blame blame = {{}, std::vector<double>(problem_.moves())};
    std::size_t stride = 1 + history_.failures.size() / MOST_FAILURES;
    for (std::size_t k = 0; k < history_.failures.size(); k += stride) {
      add_failure(history_.failures[k]);
    }
    blame.failures = pending_.size();
    // A version owes only to earlier ones.
    for (; !pending_.empty(); pending_.erase(std::prev(pending_.end()))) {
      auto &[version, pending] = *pending_.rbegin();
      Weights weights = on_box(version, pending, blame);
      int cell = history_.versions[version].cell;
      auto [share, is_new] = blame.cells.try_emplace(cell, Blame::Share{version, weights});
      if (!is_new) add(share->second.weights, weights);
      hand_back(version, weights, blame);
    }
    return blame;
  }

 private:
  static constexpr double NEGLIGIBLE = 1e-3;
  static constexpr int MOST_FAILURES = 100;
  // A failure is followed back through so many boxes, and so many in a row that are not to blame.
  static constexpr int LONGEST_CHAIN = 60, MOST_MISSES = 6;

  // The weights on a version's own bounds, and on those of its image under each move.
  struct Pending {
    Weights own;
    std::map<int, Weights> images;
  };

  static void add(Weights &total, const Weights &weights) {
    total.resize(weights.size());
    for (std::size_t b = 0; b < weights.size(); b++) total[b] += weights[b];
  }

  Weights on_box(int version, const Pending &pending, Blame &blame) {
    step_.load(history_.box(version));
    for (auto &[move, weights] : pending.images) {
      blame.moves[move] += step_.add_image(move, weights);
    }
    Weights weights = step_.on_state();
    if (!pending.own.empty()) add(weights, pending.own);
    return weights;
  }

  void hand_back(int version, const Weights &weights, Blame &blame) {
    for (std::size_t b = 0; b < weights.size(); b++) {
      if (history_.is_wall(version, b)) continue;
      blame.rounding += weights[b];
      if (!(weights[b] * width_of(history_.box(version), b / 2) > NEGLIGIBLE)) continue;
      const History::Arrival &cause = history_.cause(version, b);
      if (cause.version == NONE) continue;
      Weights &of_image = pending_[cause.version].images[cause.move];
      of_image.resize(weights.size());
      of_image[b] += weights[b];
    }
    work_ += 0.5 + 0.03 * weights.size();
  }

  // If a corner of an earlier box really leads to a wrong output, no wall in a later one can help.
  // So the failure is charged to the earliest such box on the chain of its main causes.
  void add_failure(int version) {
    int state = partition_.states[history_.versions[version].cell], charged = version;
    Margin margin = margin_of(history_.box(version), state, problem_.machine, readout_);
    output_.load(history_.box(version));
    output_.add_condition(problem_.machine.conditions[margin.condition]);
    Weights weights = output_.on_state(), charge = weights;
    std::deque<int> word;
    for (int misses = 0; misses <= MOST_MISSES && word.size() < LONGEST_CHAIN; misses++) {
      const History::Arrival &cause = main_cause(version, weights);
      if ((version = cause.version) == NONE) break;
      word.push_front(cause.move);
      step_.load(history_.box(version));
      step_.add_image(cause.move, weights);
      weights = step_.on_state();
      if (!goes_wrong(history_.box(version), weights, word, state)) continue;
      charged = version;
      charge = weights;
      misses = -1;
    }
    double radius = weighted_radius(charge, history_.box(charged));
    double total = std::accumulate(charge.begin(), charge.end(), 0.0);
    for (double &weight : charge) weight /= radius + 1e-12 * total + 1e-300;
    pending_[charged].own = charge;
  }

  const History::Arrival &main_cause(int version, const Weights &weights) {
    std::map<const History::Arrival *, double> shares;
    for (std::size_t b = 0; b < weights.size(); b++) {
      shares[&history_.cause(version, b)] += weights[b] * width_of(history_.box(version), b / 2);
    }
    work_ += 0.01 * weights.size();
    auto is_less = [](auto &a, auto &b) { return a.second < b.second; };
    return *std::max_element(shares.begin(), shares.end(), is_less)->first;
  }

  // Of the corner that the weights favour, after the word, which ends in `state`.
  bool goes_wrong(const double *box, const Weights &weights, const std::deque<int> &word,
                  int state) {
    Bounds point(weights.size());
    for (std::size_t b = 0; b < point.size(); b += 2) {
      point[b] = weights[b] > weights[b + 1] ? box[b] : -box[b + 1];
      point[b + 1] = -point[b];
    }
    for (int move : word) {
      points_.load(point.data());
      points_.step(move);
      points_.write_image(point.data());
    }
    return margin_of(point.data(), state, problem_.machine, readout_).value <= 0;
  }

  const Problem &problem_;
  const Partition &partition_;
  const History &history_;
  double &work_;
  Secants step_, output_;
  Intervals points_, readout_;
  std::map<int, Pending> pending_;
};

}  // namespace cells
