// How much each coordinate matters, found from the derivatives along a few true runs.
#pragma once

#include <numeric>
#include <random>

#include "machine.hpp"

// One number for each coordinate.
using Weights = std::vector<float>;
// The upper end of each coordinate, and then its negated lower end: more is always wider.
using Bounds = std::vector<double>;

template <class T>
T square(T x) {
  return x * x;
}

// A cell state may count to thousands, but the further out it is, the less that matters.
inline double squashed(double x) { return x / (1 + std::abs(x) / 2); }
inline double unsquashed(double y) { return y / (1 - std::abs(y) / 2); }
inline double squashing_slope(double x) { return 1 / square(1 + std::abs(x) / 2); }

inline double squashed_radius(const Bounds &bounds, std::size_t i) {
  return (squashed(bounds[2 * i]) + squashed(bounds[2 * i + 1])) / 2;
}

// The length of a box's half diagonal. If there are `shares`, only those of its radii count.
VECTORISED inline double size_of(const Bounds &bounds, const Weights &weights,
                                 const Weights &shares = {}) {
  double squares = 0;
  for (std::size_t i = 0; i < weights.size(); i++) {
    squares += square(weights[i] * squashed_radius(bounds, i) * (shares.empty() ? 1 : shares[i]));
  }
  return std::sqrt(squares);
}

class Metric {
 public:
  static constexpr int STEPS = 4;

  Metric(const Program &step, const Machine &machine, int seed, double &work)
      : machine_(machine), size_(step.size), random_(seed), states_(machine.states.size()),
        effects_(size_), work_(work) {
    for (int k = 0; k < STEPS; k++) steps_.emplace_back(step, work);
  }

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
  static constexpr double NUDGE = 2e-3;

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

  // The generators of a tiny box are its derivatives.
  void follow(int state, const std::vector<double> &point, int letter, OfState &own) {
    StateForm forms;
    Weights nudges;
    for (double x : point) {
      double nudge = NUDGE * (1 + std::abs(x));
      forms.push_back(Form::between(x - nudge, x + nudge, x));
      nudges.push_back(nudge * squashing_slope(x));
    }
    for (int k = 0; k < STEPS; k++) {
      const std::vector<Offer> &offers = machine_.states[state].offers;
      Offer offer = offers[(letter == RANDOM_LETTERS ? random_() : letter) % offers.size()];
      steps_[k].load(forms, k ? size_ : 0, k == 0);
      steps_[k].step(offer.move);
      if (steps_[k].is_invalid) return;
      forms = steps_[k].image;
      add_effects(forms, nudges, own);
      const std::vector<Case> &cases = machine_.states[offer.arrival].cases;
      if (cases.empty()) continue;
      const std::vector<int> &states = cases[random_() % cases.size()].states;
      state = states[random_() % states.size()];
    }
    for (int i = 0; i < size_; i++) {
      float kept = std::abs(forms[i].generator(i)) * squashing_slope(forms[i].point) / nudges[i];
      own.retention[i] = std::clamp(kept, own.retention[i], 1.f);
    }
  }

  void add_effects(const StateForm &forms, const Weights &nudges, OfState &own) {
    Weights squares(size_);
    for (int j = 0; j < size_; j++) {
      if (!forms[j].row) continue;
      float factor = forms[j].scale * squashing_slope(forms[j].point), without_itself = squares[j];
      for (int i = 0; i < size_; i++) squares[i] += square(factor * forms[j].numbers()[i]);
      squares[j] = without_itself;
    }
    for (int i = 0; i < size_; i++) {
      own.effects[i] += std::sqrt(squares[i]) / nudges[i];
      effects_[i] += std::sqrt(squares[i]) / nudges[i];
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
  std::vector<Evaluator> steps_;
  double &work_;
};
