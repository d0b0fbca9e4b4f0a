// Frames: a box also bounds a few sums of the coordinates (docs/certificate.md, section 10).
#pragma once

#include <deque>

#include "fitting.hpp"

constexpr int NO_FRAME = -1;

class Frame {
 public:
  const Fit fit;

  Frame(Fit fit, double &work)
      : fit(std::move(fit)), measuring_(measuring(this->fit)), entering_(entering(this->fit)),
        measurer_(measuring_, work), enterer_(entering_, work) {}

  // The frame's sums of the forms. They stay valid until it measures again.
  const StateForm &measured(const StateForm &forms, int symbols) {
    measurer_.load(forms, symbols, false);
    measurer_.step(0);
    return measurer_.image;
  }

  // `forms` are a box's coordinates and sums. The result is renewed, and stays valid likewise.
  StateForm entered(const StateForm &forms) {
    enterer_.load(forms, 0, true);
    enterer_.step(0);
    StateForm state = enterer_.image;
    for (std::size_t i = 0; i < state.size(); i++) {
      state[i].low = std::min(forms[i].low, state[i].centre - state[i].error);
      state[i].high = std::max(forms[i].high, state[i].centre + state[i].error);
      state[i].point = forms[i].point;
    }
    return state;
  }

 private:
  // A float16 is a multiple of UNIT, so no weight needs slack.
  static Sum empty_sum() { return {0, 4 * UNIT, {}}; }

  // Its results are the program's from now on.
  static void append(Program &program, const std::vector<Sum> &sums, bool is_dense) {
    program.of_state.push_back({SUM, program.tape, int(sums.size()), 0, {}, sums, is_dense});
    if (is_dense) program.of_state.back().matrix = DenseMatrix(sums);
    program.results.resize(sums.size());
    for (int &result : program.results) result = program.tape++;
  }

  // P·x.
  static Program measuring(const Fit &fit) {
    int count = fit.sums.rows, size = fit.sums.columns;
    std::vector<Sum> sums(count, empty_sum());
    for (int k = 0; k < count; k++) {
      for (int i = 0; i < size; i++) sums[k].weights.push_back({i, fit.sums[k][i], 0});
    }
    Program program = {size, size};
    append(program, sums, true);
    return program;
  }

  // x + G·(t − P·x), from the state (x, t).
  static Program entering(const Fit &fit) {
    int count = fit.sums.rows, size = fit.sums.columns;
    std::vector<Sum> gaps(count, empty_sum()), state(size, empty_sum());
    for (int i = 0; i < size; i++) state[i].weights.push_back({i, 1, 0});
    for (int k = 0; k < count; k++) {
      for (int i = 0; i < size; i++) {
        gaps[k].weights.push_back({i, -fit.sums[k][i], 0});
        state[i].weights.push_back({size + count + k, fit.gains[k][i], 0});
      }
      for (int j = 0; j < count; j++) gaps[k].weights.push_back({size + j, double(j == k), 0});
    }
    Program program = {size + count, size + count};
    append(program, gaps, true);
    append(program, state, false);
    return program;
  }

  const Program measuring_, entering_;
  Evaluator measurer_, enterer_;
};

// One frame for each cluster of true states, which is fitted when a box first needs it.
class Frames {
 public:
  Frames(const std::vector<Matrix> &clusters, Fitter fitter, double &work)
      : clusters_(clusters), numbers_(clusters.size(), NO_FRAME), fitter_(std::move(fitter)),
        work_(work) {
    for (const Matrix &cluster : clusters) centres_.push_back(Fitter::squashed_mean(cluster));
  }

  Frame &operator[](int frame) { return frames_[frame]; }
  int count() const { return frames_.size(); }

  int nearest(const std::vector<double> &point) {
    if (clusters_.empty()) return NO_FRAME;
    int cluster = nearest_cluster(point);
    if (numbers_[cluster] == NO_FRAME) {
      numbers_[cluster] = count();
      frames_.emplace_back(fitter_.fit(clusters_[cluster]), work_);
    }
    return numbers_[cluster];
  }

 private:
  VECTORISED int nearest_cluster(const std::vector<double> &point) {
    Weights place;
    for (double value : point) place.push_back(squashed(value));
    std::pair<float, int> best = {INFINITY, 0};
    for (std::size_t c = 0; c < centres_.size(); c++) {
      float squares = 0;
      for (std::size_t i = 0; i < place.size(); i++) squares += square(centres_[c][i] - place[i]);
      best = std::min(best, {squares, c});
    }
    work_ += 0.0002 * centres_.size() * point.size();
    return best.second;
  }

  const std::vector<Matrix> &clusters_;
  std::vector<Weights> centres_;
  // The frame of each cluster.
  std::vector<int> numbers_;
  std::deque<Frame> frames_;
  Fitter fitter_;
  double &work_;
};
