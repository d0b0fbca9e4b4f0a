// How much each coordinate matters, found from the derivatives along a few true runs.
#pragma once

#include <numeric>
#include <random>
#include <utility>

#include "judge.hpp"

// One number for each coordinate.
using Weights = std::vector<float>;

template <class T>
T square(T x) {
  return x * x;
}

// A cell state may count to thousands, but the further out it is, the less that matters.
inline double squashed(double x) { return x / (1 + std::abs(x) / 2); }
inline double unsquashed(double y) { return y / (1 - std::abs(y) / 2); }
inline double squashing_slope(double x) { return 1 / square(1 + std::abs(x) / 2); }

// To as few decimals as the room allows, which keeps the certificate small.
inline double rounded_up(double bound, double room) {
  double scale = 1;
  while (scale * room < 2) scale *= 10;
  return std::ceil(bound * scale) / scale;
}

// A place that divides the interval into parts that matter about equally.
inline double middle_of(double low, double high) {
  double middle = unsquashed((squashed(low) + squashed(high)) / 2);
  return rounded_up(middle, (high - middle) / 100);
}

// Half of squashed(high) − squashed(low), over one denominator, since a single division of floats
// is quickest. The terms that may cancel are added before it.
inline float squashed_radius(const Bounds &bounds, std::size_t i) {
  double high = bounds[2 * i], minus_low = bounds[2 * i + 1];
  double first = 2 + std::abs(high), second = 2 + std::abs(minus_low);
  return float(high * second + minus_low * first) / float(first * second);
}

// The length of a box's half diagonal.
VECTORISED inline double size_of(const Bounds &bounds, const Weights &weights) {
  float squares = 0;
  for (std::size_t i = 0; i < weights.size(); i++) {
    squares += square(weights[i] * squashed_radius(bounds, i));
  }
  return std::sqrt(squares);
}

// If there are `shares`, only those of its radii count.
inline double size_of(const Bounds &bounds, Weights weights, const Weights &shares) {
  for (std::size_t i = 0; i < shares.size(); i++) weights[i] *= shares[i];
  return size_of(bounds, weights);
}

// The derivatives of a true run by its first state. They are the generators of a tiny box.
class Derivatives {
 public:
  Derivatives(const Program &step, double &work) : steps_{{step, work}, {step, work}} {}

  void start(const std::vector<double> &point) {
    letters_ = 0;
    forms_.clear();
    nudges_.clear();
    for (double x : point) {
      double nudge = NUDGE * (1 + std::abs(x));
      forms_.push_back(Form::between(x - nudge, x + nudge, x));
      nudges_.push_back(nudge * squashing_slope(x));
    }
  }

  // Returns false if the run leaves the checker's range.
  bool step(int move) {
    Evaluator &step = steps_[letters_ % 2];
    step.load(forms_, letters_ ? forms_.size() : 0, letters_ == 0);
    step.step(move);
    letters_++;
    forms_ = step.image;
    return !step.is_invalid;
  }

  // Of coordinate j by each coordinate, with all of them squashed.
  void gradient(int j, float *out) const {
    const Form &form = forms_[j];
    float factor = form.scale * squashing_slope(form.point);
    for (std::size_t i = 0; i < nudges_.size(); i++) {
      out[i] = form.row ? factor * form.numbers()[i] / nudges_[i] : 0;
    }
  }

 private:
  static constexpr double NUDGE = 2e-3;

  Evaluator steps_[2];
  int letters_ = 0;
  StateForm forms_;
  Weights nudges_;
};

class Metric {
 public:
  static constexpr int STEPS = 4;

  Metric(const Program &step, const Machine &machine, int seed, double &work)
      : machine_(machine), size_(step.size), random_(seed), states_(machine.states.size()),
        effects_(size_), derivatives_(step, work), work_(work) {}

  bool knows(int state) const { return states_[state].samples > 0; }
  // In that state of the machine, how far a nudge of each coordinate moves the others.
  const Weights &weights(int state) const { return states_[state].weights; }
  // The largest share of a nudge that is left in its own coordinate after `STEPS` letters.
  const Weights &retention(int state) const { return states_[state].retention; }

  // Refines both by the runs from one more point.
  void sample(int state, const std::vector<double> &point) {
    OfState &own = states_[state];
    if (own.samples >= ENOUGH_SAMPLES && random_() % 8) return;
    for (Weights *list : {&own.effects, &own.weights, &own.retention}) list->resize(size_);
    // A unit is often slow under one letter only.
    follow(state, point, own.samples, own);
    follow(state, point, RANDOM_LETTERS, own);
    own.samples++;
    samples_++;
    for (int i = 0; i < size_; i++) {
      // A few samples may miss what a coordinate does, so none counts for nothing.
      own.weights[i] = own.effects[i] / own.samples + 0.2 * effects_[i] / samples_;
    }
    normalise(own.weights);
  }

 private:
  static constexpr int ENOUGH_SAMPLES = 24, RANDOM_LETTERS = -1;

  struct OfState {
    int samples = 0;
    Weights effects, weights, retention;
  };

  static void normalise(Weights &weights) {
    double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / weights.size();
    for (float &weight : weights) weight += 1e-3 * mean + 1e-9;
    double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
    for (float &weight : weights) weight /= std::sqrt(squares / weights.size());
  }

  void follow(int state, const std::vector<double> &point, int letter, OfState &own) {
    derivatives_.start(point);
    for (int k = 0; k < STEPS; k++) {
      const std::vector<Offer> &offers = machine_.states[state].offers;
      Offer offer = offers[(letter == RANDOM_LETTERS ? random_() : letter) % offers.size()];
      if (!derivatives_.step(offer.move)) return;
      add_effects(own, k == STEPS - 1);
      const std::vector<Case> &cases = machine_.states[offer.arrival].cases;
      if (cases.empty()) continue;
      const std::vector<int> &states = cases[random_() % cases.size()].states;
      state = states[random_() % states.size()];
    }
  }

  VECTORISED void add_effects(OfState &own, bool is_last_step) {
    Weights squares(size_), gradient(size_);
    for (int j = 0; j < size_; j++) {
      derivatives_.gradient(j, gradient.data());
      float kept = std::abs(std::exchange(gradient[j], 0));
      if (is_last_step) own.retention[j] = std::clamp(kept, own.retention[j], 1.f);
      for (int i = 0; i < size_; i++) squares[i] += square(gradient[i]);
    }
    for (int i = 0; i < size_; i++) {
      own.effects[i] += std::sqrt(squares[i]);
      effects_[i] += std::sqrt(squares[i]);
    }
    work_ += 0.0003 * size_ * size_;
  }

  const Machine &machine_;
  int size_;
  std::mt19937 random_;
  std::vector<OfState> states_;
  // Over all states.
  Weights effects_;
  int samples_ = 0;
  Derivatives derivatives_;
  double &work_;
};
