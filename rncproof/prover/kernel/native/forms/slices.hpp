// Slices: an image is divided along a coordinate, and all that moves with that coordinate gets
// shorter too (docs/certificate.md, section 10).
#pragma once

#include <optional>

#include "frames.hpp"

struct Slice {
  int coordinate, symbol;
  double at;
};

// Holds one state form, and gives one of its parts after the other.
class Slicer {
 public:
  explicit Slicer(double &work) : work_(work) {}

  // Through the middle of the coordinate that is widest by its generators, unless the parts would
  // hardly be smaller. The slice is then loaded.
  std::optional<Slice> choose(const StateForm &forms, int symbols, const Weights &weights) {
    Bounds bounds = bounds_of(forms);
    Weights radii, shares;
    for (std::size_t i = 0; i < forms.size(); i++) {
      double linear = forms[i].radius / (forms[i].radius + forms[i].error + 1e-12);
      radii.push_back(weights[i] * squashed_radius(bounds, i) * linear);
    }
    int coordinate = std::max_element(radii.begin(), radii.end()) - radii.begin();
    const Form &widest = forms[coordinate];
    if (!(radii[coordinate] > LEAST_RADIUS)) return {};
    auto is_less = [](float a, float b) { return std::abs(a) < std::abs(b); };
    const float *row = widest.numbers();
    int symbol = std::max_element(row, row + symbols, is_less) - row;
    Slice slice = {coordinate, symbol, middle_of(widest.low, widest.high)};

    load(forms, symbols, slice);
    for (std::size_t i = 0; i < forms.size(); i++) {
      double moved = std::abs(ratios_[i]) * widest.half_width() / 2;
      double radius = rests_[i].radius + rests_[i].error + moved;
      shares.push_back(std::min(radius / (forms[i].half_width() + 1e-12), 1.0));
    }
    if (size_of(bounds, weights, shares) > LARGEST_PART * size_of(bounds, weights)) return {};
    return slice;
  }

  // Takes from each form what moves with the slice's coordinate.
  VECTORISED void load(const StateForm &forms, int symbols, Slice slice) {
    slice_ = slice;
    whole_ = forms[slice.coordinate];
    rests_ = forms;
    ratios_.resize(forms.size());
    chunks_ = (symbols + CHUNK - 1) / CHUNK;
    rows_.resize(forms.size() * chunks_);
    for (std::size_t i = 0; i < forms.size(); i++) {
      ratios_[i] = forms[i].generator(slice.symbol) / whole_.generator(slice.symbol);
      subtract(ratios_[i], rests_[i], &rows_[i * chunks_]);
      // The checker's ratio differs a little from ours.
      double slack = (symbols + 4) * UNIT + 2e-5 * forms[i].radius;
      rests_[i].error += std::abs(ratios_[i]) * whole_.error + slack;
    }
    rests_[slice.coordinate].error = 2 * UNIT;
    work_ += forms.size() * (0.05 + 0.003 * chunks_);
  }

  bool holds_point(bool is_high) const { return (whole_.point > slice_.at) == is_high; }

  // It stays valid until the next one. If it lacks the true state, its `point` is moved into it.
  const StateForm &part(bool is_high) {
    Form piece = is_high ? Form::between(slice_.at - UNIT, whole_.high, whole_.point)
                         : Form::between(whole_.low, slice_.at + UNIT, whole_.point);
    double move = holds_point(is_high) ? 0 : piece.centre - whole_.point;
    part_ = rests_;
    part_[slice_.coordinate].low = piece.low;
    part_[slice_.coordinate].high = piece.high;
    for (std::size_t i = 0; i < part_.size(); i++) {
      Form &form = part_[i];
      float generator = ratios_[i] * piece.error;
      reinterpret_cast<float *>(&rows_[i * chunks_])[slice_.symbol] = generator;
      form.radius += std::abs(generator);
      form.centre += ratios_[i] * (piece.centre - whole_.centre);
      // The checker's error is a little less than ours, so it stretches the interval further.
      double error = form.error - 1e-3 * form.reach();
      form.low = std::min(form.low, form.centre + error);
      form.high = std::max(form.high, form.centre - error);
      form.tighten();
      form.point = std::min(std::max(form.point + ratios_[i] * move, form.low), form.high);
    }
    work_ += 0.02 * part_.size();
    return part_;
  }

 private:
  // Below this radius, the checker's rounding would tell on the ratios.
  static constexpr double LEAST_RADIUS = 1e-4;
  // As a share of the whole image's size.
  static constexpr double LARGEST_PART = 0.8;

  // Writes the generators of form − ratio·whole to `row`. That of the slice's symbol is 0.
  void subtract(double ratio, Form &form, Chunk *row) const {
    const Chunk *own = form.row ? form.row : whole_.row;
    float kept = form.row ? form.scale : 0, taken = ratio * whole_.scale;
    Lanes radius = {};
    for (int c = 0; c < chunks_; c++) {
      row[c] = {kept * own[c].first - taken * whole_.row[c].first,
                kept * own[c].second - taken * whole_.row[c].second};
      radius += MAGNITUDES(row[c].first) + MAGNITUDES(row[c].second);
    }
    form.row = row;
    form.scale = 1;
    form.radius = total(radius);
  }

  double &work_;
  Slice slice_ = {};
  // The form of the slice's coordinate.
  Form whole_;
  std::vector<double> ratios_;
  StateForm rests_, part_;
  std::vector<Chunk> rows_;
  int chunks_ = 0;
};
