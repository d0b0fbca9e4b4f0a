// How much each coordinate matters, found from the derivatives along a few true runs.
#pragma once

#include <random>

#include "machine.hpp"

using Weights = std::vector<float>;

template <class T>
T square(T x) {
  return x * x;
}

// A cell state may count to thousands, but the further out it is, the less that matters.
inline double squashed(double x) { return x / (1 + std::abs(x) / 2); }
inline double squashing_slope(double x) { return 1 / square(1 + std::abs(x) / 2); }

// The length of a box's half diagonal, of which only the given shares count, if any are given.
VECTORISED inline double size_of(const std::vector<double> &bounds, const Weights &weights,
                                 const Weights &shares = {}) {
  double squares = 0;
  for (std::size_t i = 0; i < weights.size(); i++) {
    double radius = (squashed(bounds[2 * i]) + squashed(bounds[2 * i + 1])) / 2;
    squares += square(weights[i] * radius * (shares.empty() ? 1 : shares[i]));
  }
  return std::sqrt(squares);
}

// For each coordinate, how far a nudge of it moves the others, and the largest share of the
// nudge that is left in itself after a few steps.
struct Sensitivity {
  Weights weights, retention;
};

class Metric {
 public:
  static constexpr int STEPS = 4;
  double local = 0, floor = 0.2;
  Metric(const Program &step, const Machine &machine, int seed, double &work)
      : machine_(machine), size_(step.size), random_(seed), states_(machine.states.size()),
        overall_(size_), work_(work) {
    for (int k = 0; k < STEPS; k++) steps_.emplace_back(step, work);
  }

  const Sensitivity &of_state(int state) const { return states_[state].mean; }

  // A state of the machine that has no sample yet takes its first ones at this true state.
  const Sensitivity &of_state(int state, const StateForm &forms) {
    if (!states_[state].samples) {
      std::vector<double> point;
      for (const Form &form : forms) point.push_back(form.point);
      sample(state, point);
    }
    return of_state(state);
  }

  // Refines the state's weights by the runs from one more true state.
  Sensitivity sample(int state, const std::vector<double> &point) {
    OfState &of_state = states_[state];
    Sensitivity found = {Weights(size_), Weights(size_)};
    if (local == 0 && of_state.samples >= 24 && random_() % 8) return {};
    // A unit is often slow under one letter only.
    follow(state, point, of_state.samples, found);
    follow(state, point, RANDOM_LETTERS, found);
    of_state.samples++;
    samples_++;
    of_state.sum.resize(size_);
    of_state.mean.retention.resize(size_);
    Weights &weights = of_state.mean.weights, &retention = of_state.mean.retention;
    weights.resize(size_);
    for (int i = 0; i < size_; i++) {
      of_state.sum[i] += found.weights[i];
      overall_[i] += found.weights[i];
      retention[i] = std::max(retention[i], found.retention[i]);
      // A few samples may miss what a coordinate does, so none counts for nothing.
      weights[i] = of_state.sum[i] / of_state.samples + floor * overall_[i] / samples_;
      found.weights[i] = local * found.weights[i] + (1 - local) * weights[i];
    }
    normalise(weights);
    normalise(found.weights);
    if (local == 0) found.weights.clear();
    return found;
  }

 private:
  static constexpr int RANDOM_LETTERS = -1;
  static constexpr double NUDGE = 2e-3;

  struct OfState {
    int samples = 0;
    Weights sum;
    Sensitivity mean;
  };

  static void normalise(Weights &weights) {
    double sum = 0, squares = 0;
    for (float weight : weights) sum += weight;
    for (float &weight : weights) squares += square(weight += 1e-3 * sum / weights.size() + 1e-9);
    for (float &weight : weights) weight /= std::sqrt(squares / weights.size());
  }

  void follow(int state, const std::vector<double> &point, int letter, Sensitivity &found) {
    StateForm forms;
    Weights nudges, own(size_);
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
      add_effects(forms, nudges, found.weights, own);
      const std::vector<Case> &cases = machine_.states[offer.arrival].cases;
      if (cases.empty()) continue;
      const std::vector<int> &states = cases[random_() % cases.size()].states;
      state = states[random_() % states.size()];
    }
    for (int i = 0; i < size_; i++) found.retention[i] = std::clamp(own[i], found.retention[i], 1.f);
  }

  VECTORISED void add_effects(const StateForm &forms, const Weights &nudges, Weights &effects,
                              Weights &own) {
    Weights squares(size_);
    for (int j = 0; j < size_; j++) {
      own[j] = 0;
      if (!forms[j].row) continue;
      const float *row = forms[j].numbers();
      float factor = forms[j].scale * squashing_slope(forms[j].point), before = squares[j];
      for (int i = 0; i < size_; i++) squares[i] += square(factor * row[i]);
      squares[j] = before;
      own[j] = std::abs(factor * row[j]) / nudges[j];
    }
    for (int i = 0; i < size_; i++) effects[i] += std::sqrt(squares[i]) / nudges[i];
    work_ += 0.0003 * size_ * size_;
  }

  const Machine &machine_;
  int size_;
  std::mt19937 random_;
  std::vector<OfState> states_;
  Weights overall_;
  int samples_ = 0;
  std::vector<Evaluator> steps_;
  double &work_;
};
