// Frames: a box also bounds a few sums of the coordinates (docs/certificate.md, section 10).
#pragma once

#include "metric.hpp"

constexpr int NO_FRAME = -1;

struct Frame {
  // Squashed. A box takes the frame whose centre is nearest to its anchor.
  std::vector<float> centre;
  // From the coordinates to the sums, and from both to the coordinates with narrower forms.
  Program measuring, entering;

  void read(Reader &in) { in(centre, measuring, entering); }
};

inline Bounds bounds_of(const StateForm &forms) {
  Bounds bounds(2 * forms.size());
  for (std::size_t i = 0; i < forms.size(); i++) {
    bounds[2 * i] = forms[i].high;
    bounds[2 * i + 1] = -forms[i].low;
  }
  return bounds;
}

class Frames {
 public:
  Frames(const std::vector<Frame> &frames, double &work) : frames_(frames), work_(work) {
    for (const Frame &frame : frames) {
      measuring_.emplace_back(frame.measuring, work);
      entering_.emplace_back(frame.entering, work);
    }
  }

  int nearest(const std::vector<double> &point) {
    std::pair<float, int> best = {INFINITY, NO_FRAME};
    for (std::size_t f = 0; f < frames_.size(); f++) {
      float squares = 0;
      for (std::size_t i = 0; i < point.size(); i++) {
        squares += square(frames_[f].centre[i] - squashed(point[i]));
      }
      best = std::min(best, {squares, f});
    }
    work_ += 0.002 * frames_.size() * point.size();
    return best.second;
  }

  // The frame's sums of the forms. They stay valid until it measures again.
  const StateForm &measured(int frame, const StateForm &forms, int symbols) {
    measuring_[frame].load(forms, symbols, false);
    measuring_[frame].step(0);
    return measuring_[frame].image;
  }

  // `forms` are a box's coordinates and sums. The result is renewed, and stays valid likewise.
  StateForm entered(int frame, const StateForm &forms) {
    entering_[frame].load(forms, 0, true);
    entering_[frame].step(0);
    StateForm state = entering_[frame].image;
    for (std::size_t i = 0; i < state.size(); i++) {
      state[i].low = std::min(forms[i].low, state[i].centre - state[i].error);
      state[i].high = std::max(forms[i].high, state[i].centre + state[i].error);
      state[i].point = forms[i].point;
    }
    return state;
  }

 private:
  const std::vector<Frame> &frames_;
  double &work_;
  std::vector<Evaluator> measuring_, entering_;
};
