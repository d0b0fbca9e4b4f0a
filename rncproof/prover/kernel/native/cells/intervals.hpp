// A program on boxes, in floats. Nothing here is trusted.
#pragma once

#include "../machine.hpp"

namespace cells {

inline double width_of(const double *bounds, int i) { return bounds[2 * i] + bounds[2 * i + 1]; }

inline double centre_of(const double *bounds, int i) {
  return (bounds[2 * i] - bounds[2 * i + 1]) / 2;
}

// As a box of no width.
inline Bounds centred(Bounds box) {
  for (std::size_t b = 0; b < box.size(); b += 2) {
    box[b] = centre_of(box.data(), b / 2);
    box[b + 1] = -box[b];
  }
  return box;
}

struct Interval {
  double high, minus_low;

  double size() const { return std::max(high, minus_low); }
  Interval widened(double by) const { return {high + by, minus_low + by}; }

  Interval times(double factor) const {
    return factor < 0 ? Interval{-factor * minus_low, -factor * high}
                      : Interval{factor * high, factor * minus_low};
  }

  Interval plus(Interval other) const { return {high + other.high, minus_low + other.minus_low}; }

  Interval hull(Interval other) const {
    return {std::max(high, other.high), std::max(minus_low, other.minus_low)};
  }
};

// Holds one box, and takes its image under one move after another.
class Intervals {
 public:
  // The bound of a curve whose argument may leave its domain. No proof survives it.
  static constexpr double UNBOUNDED = 1e30;

  // `work` counts roughly the microseconds that are spent.
  Intervals(const Program &program, bool follows_midpoints, double &work)
      : program_(program), follows_midpoints_(follows_midpoints), work_(work), tape_(program.tape),
        letters_(program.moves.size()) {}

  const Interval &operator[](int index) const { return tape_[index]; }

  void load(const double *bounds) {
    for (int i = 0; i < program_.size; i++) {
      tape_[i] = Interval{bounds[2 * i], bounds[2 * i + 1]}.widened(program_.unit);
    }
    run(program_.of_state);
  }

  void step(int move) {
    enter_letter(move);
    run(program_.of_both);
  }

  void write_image(double *bounds) const {
    for (int result : program_.results) {
      *bounds++ = tape_[result].high + program_.noise;
      *bounds++ = tape_[result].minus_low + program_.noise;
    }
  }

  Interval sum_of(const Sum &sum) {
    Interval total = {sum.bias, -sum.bias};
    double slack = sum.slack;
    for (const Weight &weight : sum.weights) {
      const Interval &source = tape_[weight.source];
      // Branches on the sign would often be mispredicted.
      double up = std::max(weight.value, 0.0), down = up - weight.value;
      total.high += up * source.high + down * source.minus_low;
      total.minus_low += up * source.minus_low + down * source.high;
      slack += weight.slack * source.size();
    }
    work_ += 0.001 + 0.001 * sum.weights.size();
    return total.widened(slack);
  }

 private:
  // The tables of the curves end here.
  static constexpr double LARGEST_ARGUMENT = 0x1p30;

  struct Moments {
    double centre, radius, size;
  };

  // What depends on one move alone is computed once.
  void enter_letter(int move) {
    const std::vector<double> &ends = program_.moves[move];
    for (std::size_t i = 0; i < ends.size(); i += 2) {
      double middle = (ends[i] + ends[i + 1]) / 2;
      Interval input = {ends[i + 1], -ends[i]};
      if (follows_midpoints_) input = {middle, -middle};
      tape_[program_.size + i / 2] = input.widened(program_.unit);
    }
    std::vector<Interval> &letter = letters_[move];
    if (letter.empty()) {
      run(program_.of_letter);
      for (const Operation &operation : program_.of_letter) {
        auto first = tape_.begin() + operation.first;
        letter.insert(letter.end(), first, first + operation.count);
      }
    }
    auto saved = letter.begin();
    for (const Operation &operation : program_.of_letter) {
      std::copy_n(saved, operation.count, tape_.begin() + operation.first);
      saved += operation.count;
    }
    work_ += 0.02 + 0.0005 * (ends.size() + letter.size());
  }

  VECTORISED void run(const std::vector<Operation> &operations) {
    for (const Operation &operation : operations) {
      Interval *out = &tape_[operation.first];
      auto operand = [&](int k, int i) { return tape_[operation.operands[k][i]]; };
      auto fill = [&](auto value) {
        for (int i = 0; i < operation.count; i++) out[i] = value(i);
      };
      if (operation.is_dense) {
        multiply(operation, out);
      } else if (operation.kind == SUM || operation.kind == PARTIAL_SUM) {
        fill([&](int i) { return sum_of(operation.sums[i]); });
      } else if (operation.kind == CURVE) {
        fill([&](int i) { return curved(program_.curves[operation.curve], operand(0, i)); });
      } else if (operation.kind == PRODUCT) {
        fill([&](int i) { return product(operand(0, i), operand(1, i)); });
      } else {
        fill([&](int i) { return mix(operand(0, i), operand(1, i), operand(2, i)); });
      }
      work_ += 0.01 + 0.003 * operation.count;
    }
  }

  void multiply(const Operation &operation, Interval *out) {
    sources_.resize(operation.matrix.sources.size());
    for (std::size_t k = 0; k < sources_.size(); k++) {
      Interval x = tape_[operation.matrix.sources[k]];
      sources_[k] = {(x.high - x.minus_low) / 2, (x.high + x.minus_low) / 2, x.size()};
    }
    const DenseMatrix::QuadWeights *weights = operation.matrix.quads.data();
    for (int first = 0; first < operation.count; first += QUAD) {
      Quad centres = {}, radii = {}, slacks = {};
#pragma GCC unroll 4
      for (const Moments &source : sources_) {
        centres += weights->values * source.centre;
        radii += weights->magnitudes * source.radius;
        slacks += weights->slacks * source.size;
        weights++;
      }
      for (int r = 0; r < std::min(QUAD, operation.count - first); r++) {
        const Sum &sum = operation.sums[first + r];
        double centre = centres[r] + sum.bias;
        out[first + r] = Interval{centre, -centre}.widened(radii[r] + slacks[r] + sum.slack);
      }
    }
    work_ += 0.0002 * operation.count * sources_.size();
  }

  Interval curved(const Curve &curve, Interval x) const {
    double low = -x.minus_low, high = x.high;
    if (curve.is_relu) return Interval{std::max(high, 0.0), std::min(-low, 0.0)};
    Interval y;
    if (curve.has_convex_line) {
      bool is_inside = curve.domain_low < low && high < curve.domain_high;
      if (!(is_inside && x.size() < LARGEST_ARGUMENT)) return {UNBOUNDED, UNBOUNDED};
      double lowest = std::max(low, std::min(high, curve.turn));
      y = around(curve, low).hull(around(curve, high)).hull(around(curve, lowest));
    } else {
      y = {around(curve, high).high, around(curve, low).minus_low};
    }
    return y.widened(curve.absolute + curve.relative * y.high);
  }

  // An exact 0 gets no room, since an unstable fixpoint would magnify it.
  Interval around(const Curve &curve, double x) const {
    const Segment &segment = curve.segment(x);
    double value = segment.value(std::abs(x));
    return Interval{value, -value}.widened(x != 0 || program_.unit ? segment.slack : 0);
  }

  Interval product(Interval a, Interval b) const {
    double rounding = 4 * program_.unit + program_.float32 * 0x1.01p-21 * a.size() * b.size();
    return b.times(a.high).hull(b.times(-a.minus_low)).widened(rounding);
  }

  // Once z is at one of its ends, a and b are independent.
  Interval mix(Interval z, Interval a, Interval b) const {
    auto at = [&](double end) { return a.times(end).plus(b.times(1 - end)); };
    double float32 = program_.float32 * 0x1.01p-20 * (1 + z.size()) * (a.size() + b.size());
    return at(z.high).hull(at(-z.minus_low)).widened(4 * program_.unit + float32);
  }

  const Program &program_;
  bool follows_midpoints_;
  double &work_;
  std::vector<Interval> tape_;
  std::vector<std::vector<Interval>> letters_;
  std::vector<Moments> sources_;
};

// By how much a box gives only allowed outputs, and the condition that sets that margin.
struct Margin {
  double value;
  int condition;
};

inline Margin margin_of(const double *box, int state, const Machine &machine, Intervals &readout) {
  if (!machine.states[state].reads_output) return {INFINITY, 0};
  readout.load(box);
  readout.step(0);
  Margin best = {-INFINITY, 0};
  for (const std::vector<int> &conditions : machine.states[state].requirement) {
    Margin least = {INFINITY, 0};
    for (int condition : conditions) {
      double value = -readout.sum_of(machine.conditions[condition]).high;
      if (!(value >= least.value)) least = {value, condition};
    }
    if (least.value > best.value) best = least;
  }
  return best;
}

}  // namespace cells
