// True runs, one for each cell. The walls are closest where outputs nearly fail, so the runs
// explore those states most, and may find a wrong word that random ones miss.
#pragma once

#include "blame.hpp"

namespace cells {

class Runs {
 public:
  Runs(const Problem &problem, const Partition &partition, double &work)
      : problem_(problem), partition_(partition), work_(work), step_(problem.step, true, work),
        readout_(problem.machine.readout, false, work) {}

  // Each cell keeps the run that is furthest towards its blamed bounds, and those are continued.
  // Returns the moves of a run that seems wrong, or none.
  std::vector<double> explore(const Blame &blame) {
    directions_.resize(partition_.count());
    for (auto &[cell, share] : blame.cells) directions_[cell] = share.weights;
    std::vector<Run> earlier = std::exchange(runs_, std::vector<Run>(partition_.count()));
    if (earlier.empty()) earlier = {{problem_.machine.initial, NONE, start()}};
    waiting_.clear();
    for (Run &run : earlier) {
      if (run.state != NONE) offer(run);
    }
    for (int left = VISITS * partition_.count() + LEAST_VISITS; left > 0 && !waiting_.empty();
         left--) {
      Run &next = runs_[waiting_.front()];
      waiting_.pop_front();
      next.is_waiting = false;
      if (int step = continue_run(next); step != NONE) return word_to(step);
    }
    return {};
  }

 private:
  static constexpr int VISITS = 2, LEAST_VISITS = 200;

  // It is at `point`, a box of no width, after the last of its steps.
  struct Run {
    int state = NONE, last_step = NONE;
    Bounds point = {};
    bool is_waiting = false;
  };

  struct Step {
    int earlier, move;
  };

  Bounds start() { return centred(Images(problem_, work_).of_prefix()); }

  // Returns the last step of a run that seems wrong.
  int continue_run(const Run &run) {
    int state = run.state, earlier = run.last_step;
    Bounds image = run.point;
    step_.load(image.data());
    for (Offer one : problem_.machine.states[state].offers) {
      step_.step(one.move);
      step_.write_image(image.data());
      Run next = {one.arrival, int(steps_.size()), centred(image)};
      steps_.push_back({earlier, one.move});
      double margin = margin_of(next.point.data(), next.state, problem_.machine, readout_).value;
      if (margin < 0) return next.last_step;
      if (!(margin > 0 && offer(next))) steps_.pop_back();
    }
    return NONE;
  }

  // Returns whether the run's cell takes it.
  bool offer(Run &run) {
    int cell = partition_.first_cut(run.state, run.point.data()).link;
    const Weights &direction = directions_[cell];
    Run &held = runs_[cell];
    work_ += 0.2 + 0.002 * run.point.size();
    if (held.state != NONE) {
      double lead = 0;
      for (std::size_t b = 0; b < direction.size(); b++) {
        lead += direction[b] * (run.point[b] - held.point[b]);
      }
      if (!(lead > 1e-9)) return false;
    }
    if (!held.is_waiting) waiting_.push_back(cell);
    held = {run.state, run.last_step, std::move(run.point), true};
    return true;
  }

  std::vector<double> word_to(int step) const {
    std::vector<double> word;
    for (; step != NONE; step = steps_[step].earlier) word.push_back(steps_[step].move);
    return {word.rbegin(), word.rend()};
  }

  const Problem &problem_;
  const Partition &partition_;
  double &work_;
  Intervals step_, readout_;
  // For each cell: its run, and its latest weights.
  std::vector<Run> runs_;
  std::vector<Weights> directions_;
  std::vector<Step> steps_;
  std::deque<int> waiting_;
};

}  // namespace cells
