// An affine form (docs/certificate.md, section 10), in floats.
#pragma once

#include "../program.hpp"

// The checker's numbers are multiples of UNIT, and smaller than RANGE.
constexpr double UNIT = 0x1p-28, RANGE = 0.99 * 0x1p30;
// Stands for an absent bound. Unlike infinity, it can be squashed.
constexpr double ABSENT = 1e15;

// Generators are nearly all of the work, and need few bits. They come in chunks of 16.
using Lanes = float __attribute__((vector_size(32)));
using LaneBits = std::int32_t __attribute__((vector_size(32)));
#define MAGNITUDES(lanes) ((Lanes)((LaneBits)(lanes) & 0x7fffffff))

struct alignas(64) Chunk {
  Lanes first, second;
};
constexpr int CHUNK = 16;

inline double total(const Lanes &lanes) {
  return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7];
}

inline bool is_any_above(const Lanes &lanes, float limit) {
  using Half = std::uint64_t __attribute__((vector_size(16)));
  LaneBits is_above = lanes > limit;
  Half halves[2];
  std::memcpy(halves, &is_above, sizeof halves);
  Half either = halves[0] | halves[1];
  return either[0] | either[1];
}

// A value lies in [low, high], and within `error` of centre + Σ scale·row[i]·εᵢ. `radius` is the
// sum of those generators' magnitudes. Beside the form runs one true value, `point`.
struct Form {
  double low = 0, high = 0, centre = 0, error = 0, point = 0, radius = 0, scale = 0;
  const Chunk *row = nullptr;
  // The value may also lie any distance beyond all that.
  bool is_unbounded_below = false, is_unbounded_above = false;

  static Form between(double low, double high, double point) {
    return {low, high, (low + high) / 2, (high - low) / 2, point};
  }

  static Form within(const Bounds &bounds, std::size_t i, double point) {
    double low = -bounds[2 * i + 1], high = bounds[2 * i];
    bool below = low <= -ABSENT, above = high >= ABSENT;
    if (below) low = above ? 0 : high;
    if (above) high = low;
    Form form = between(low - UNIT, high + UNIT, point);
    form.is_unbounded_below = below;
    form.is_unbounded_above = above;
    return form;
  }

  bool is_unbounded() const { return is_unbounded_below || is_unbounded_above; }
  double middle() const { return (low + high) / 2; }
  double half_width() const { return (high - low) / 2; }
  double size() const { return std::max(high, -low); }
  const float *numbers() const { return reinterpret_cast<const float *>(row); }
  double generator(int symbol) const { return row ? scale * numbers()[symbol] : 0; }

  void widen(double amount) {
    low -= amount;
    high += amount;
    error += amount;
  }

  // The checker's slopes differ a little from ours, and our generators have only 24 bits.
  double reach() const { return (radius + error) * (1 + 2e-5) + 1e-6; }

  void tighten() {
    low = std::max(low, centre - reach());
    high = std::min(high, centre + reach());
  }
};
using StateForm = std::vector<Form>;

inline Bounds bounds_of(const StateForm &forms) {
  Bounds bounds(2 * forms.size());
  for (std::size_t i = 0; i < forms.size(); i++) {
    bounds[2 * i] = forms[i].is_unbounded_above ? ABSENT : forms[i].high;
    bounds[2 * i + 1] = forms[i].is_unbounded_below ? ABSENT : -forms[i].low;
  }
  return bounds;
}

inline std::vector<double> points_of(const StateForm &forms) {
  std::vector<double> points;
  for (const Form &form : forms) points.push_back(form.point);
  return points;
}
