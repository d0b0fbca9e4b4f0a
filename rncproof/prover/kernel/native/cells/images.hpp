// What the cell search is given, and the images that it takes of a box.
#pragma once

#include "intervals.hpp"

namespace cells {

struct Problem {
  Program step;
  Machine machine;
  // The start values, and the moves of the prefix.
  Bounds start;
  std::vector<int> prefix;
  // No image exceeds these bounds.
  Bounds ceiling;
  // What a wall's gain is multiplied by, for each coordinate.
  std::vector<double> preferences;
  // Whether floats compute the images of boxes with short binary bounds without rounding.
  bool is_exact;
  // Whether the start has a state of its own, and its box is left out of the proof.
  bool ignores_empty;
  double least_margin;
  // Bounds are rounded up to this many decimals, which also makes growth end.
  int decimals;

  void read(Reader &in) {
    in(step, machine, start, prefix, ceiling, preferences, is_exact, ignores_empty, least_margin,
       decimals);
  }

  int bounds() const { return 2 * step.size; }
  int moves() const { return step.moves.size(); }
  double grid() const { return std::pow(10.0, -decimals); }
  bool is_pinned(int state) const { return ignores_empty && state == machine.initial; }

  void round(Bounds &bounds) const {
    double scale = 1;
    for (int k = 0; k < decimals; k++) scale *= 10;
    for (double &bound : bounds) {
      double nearest = std::rint(bound * scale);
      bound = (nearest + (nearest / scale < bound ? 1.0 : 0.0)) / scale;
    }
  }
};

// The images of one box, with room for the errors of floats, and rounded outward.
class Images {
 public:
  Images(const Problem &problem, double &work)
      : problem_(problem), step_(problem.step, false, work), image_(problem.bounds()), work_(work) {
  }

  void load(const double *box) {
    // With any room, a counter that goes up and down again would leave its own box.
    auto is_short = [](double bound) { return bound * 1024 == std::floor(bound * 1024); };
    room_ = problem_.is_exact && std::all_of(box, box + image_.size(), is_short) ? 0 : 1e-11;
    step_.load(box);
  }

  VECTORISED Bounds &under(int move) {
    step_.step(move);
    step_.write_image(image_.data());
    for (std::size_t b = 0; b < image_.size(); b++) {
      double bound = image_[b] + room_ * (std::abs(image_[b]) + (image_[b] != 0));
      image_[b] = std::min(finite(bound), problem_.ceiling[b]);
    }
    problem_.round(image_);
    work_ += 0.002 * image_.size();
    return image_;
  }

  Bounds &of_start() {
    problem_.round(of_prefix());
    return image_;
  }

  // It is not rounded.
  Bounds &of_prefix() {
    image_ = problem_.start;
    for (int move : problem_.prefix) {
      step_.load(image_.data());
      step_.step(move);
      step_.write_image(image_.data());
    }
    for (double &bound : image_) bound = finite(bound);
    return image_;
  }

 private:
  // A NaN would seem to lie in every box.
  static double finite(double bound) {
    return std::abs(bound) < Intervals::UNBOUNDED ? bound : Intervals::UNBOUNDED;
  }

  const Problem &problem_;
  Intervals step_;
  Bounds image_;
  double room_ = 0, &work_;
};

}  // namespace cells
