// Carries weights on a program's results back to the bounds of its state. This is reverse-mode
// differentiation, whose slopes are secants between the box and its centre.
#pragma once

#include <utility>

#include "intervals.hpp"

namespace cells {

// One number for each bound: how much a rise of that bound harms.
using Weights = std::vector<double>;

class Secants {
 public:
  Secants(const Program &program, double &work)
      : program_(program), work_(work), box_(program, false, work), centre_(program, true, work),
        weights_(2 * program.tape) {}

  void load(const double *box) {
    box_.load(box);
    centre_.load(centred({box, box + 2 * program_.size}).data());
  }

  // Returns the part of the weighted bounds that is due to the width of the move's input.
  double add_image(int move, const Weights &weights) {
    for (std::size_t b = 0; b < weights.size(); b++) {
      weights_[2 * program_.results[b / 2] + b % 2] += weights[b];
    }
    return go_back_through(move);
  }

  // Gives the weight 1 to the upper bound of a sum of a readout.
  void add_condition(const Sum &condition) {
    spread(condition, 1, 0);
    go_back_through(0);
  }

  // Of all that was added since `load`.
  Weights on_state() {
    go_back(program_.of_state);
    Weights weights(2 * program_.size);
    std::swap_ranges(weights.begin(), weights.end(), weights_.begin());
    return weights;
  }

 private:
  static double secant(double rise, double run) {
    return std::max(rise, 0.0) / std::max(run, 1e-13);
  }

  // How far a bound of the tape lies beyond that of the centre.
  double excess(int bound) const {
    const Interval &wide = box_[bound / 2], &narrow = centre_[bound / 2];
    return bound % 2 ? wide.minus_low - narrow.minus_low : wide.high - narrow.high;
  }

  double point(int index) const { return (centre_[index].high - centre_[index].minus_low) / 2; }

  double go_back_through(int move) {
    box_.step(move);
    centre_.step(move);
    go_back(program_.of_both);
    go_back(program_.of_letter);
    double of_input = 0;
    for (std::size_t k = 0; k < program_.moves[move].size(); k++) {
      int bound = 2 * program_.size + k;
      of_input += std::exchange(weights_[bound], 0) * excess(bound);
    }
    return of_input;
  }

  VECTORISED void go_back(const std::vector<Operation> &operations) {
    for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
      for (int i = 0; i < operation->count; i++) {
        int bound = 2 * (operation->first + i);
        double of_high = std::exchange(weights_[bound], 0);
        double of_low = std::exchange(weights_[bound + 1], 0);
        if (of_high == 0 && of_low == 0) continue;
        if (operation->kind == SUM || operation->kind == PARTIAL_SUM) {
          spread(operation->sums[i], of_high, of_low);
        } else if (operation->kind == CURVE) {
          go_back_through_curve(*operation, i, bound, of_high);
          go_back_through_curve(*operation, i, bound + 1, of_low);
        } else {
          go_back_through_gate(*operation, i, bound, of_high);
          go_back_through_gate(*operation, i, bound + 1, of_low);
        }
      }
      work_ += 0.004 * operation->count;
    }
  }

  void spread(const Sum &sum, double of_high, double of_low) {
    for (const Weight &weight : sum.weights) {
      int bound = 2 * weight.source + (weight.value < 0);
      weights_[bound] += std::abs(weight.value) * of_high;
      weights_[bound ^ 1] += std::abs(weight.value) * of_low;
    }
    work_ += 0.001 * sum.weights.size();
  }

  // Where the curve falls, each bound comes from the opposite one.
  void go_back_through_curve(const Operation &operation, int i, int bound, double weight) {
    int operand = operation.operands[0][i];
    bool falls = point(operand) < program_.curves[operation.curve].turn;
    int source = 2 * operand + (bound % 2 != falls);
    weights_[source] += weight * secant(excess(bound), excess(source));
  }

  // The operands share the excess by their derivatives at the centre. A factor whose centre is 0
  // would hide the other, so each derivative also gets the radius of what it is made of.
  void go_back_through_gate(const Operation &operation, int i, int bound, double weight) {
    int count = operation.operands.size();
    double x[3] = {}, radii[3] = {};
    for (int k = 0; k < count; k++) {
      int operand = operation.operands[k][i];
      x[k] = point(operand);
      radii[k] = (excess(2 * operand) + excess(2 * operand + 1)) / 2;
    }
    bool is_mix = operation.kind == MIX;
    double derivatives[3] = {is_mix ? x[1] - x[2] : x[1], x[0], 1 - x[0]};
    double doubts[3] = {radii[1] + radii[2], radii[0], radii[0]};
    double slopes[3], run = 0;
    int sources[3];
    for (int k = 0; k < count; k++) {
      sources[k] = 2 * operation.operands[k][i] + (bound % 2 != (derivatives[k] < 0));
      slopes[k] = std::abs(derivatives[k]) + doubts[k] / 2;
      run += slopes[k] * excess(sources[k]);
    }
    for (int k = 0; k < count; k++) {
      weights_[sources[k]] += weight * slopes[k] * secant(excess(bound), run);
    }
    work_ += 0.01;
  }

  const Program &program_;
  double &work_;
  Intervals box_, centre_;
  // On each bound of the tape. An operation takes back those of its results as it hands them on.
  Weights weights_;
};

}  // namespace cells
