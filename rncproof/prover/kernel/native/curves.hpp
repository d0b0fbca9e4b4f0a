// Curves as tables of cubics, and the lines that enclose them (docs/certificate.md, section 10).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "stream.hpp"

// The curve as a cubic in |x| − start. The checker's bounds on it are within `slack` of that.
struct Segment {
  double start, c0, c1, c2, c3, slack;

  void read(Reader &in) { in(start, c0, c1, c2, c3, slack); }

  double value(double magnitude) const {
    double u = magnitude - start;
    return c0 + u * (c1 + u * (c2 + u * c3));
  }
};

// The curve has a slope s at `place`, where s / (steepest − s) is `odds`. It moves at this `rate`.
struct Tangent {
  double odds, place, rate;

  void read(Reader &in) { in(odds, place, rate); }
};

// On an interval, the curve is within `error` of slope·x + offset, and lies in [low, high].
struct Line {
  double slope, offset, error, low, high;
};

// A curve that is convex or concave on each side of 0. Each octave of |x| has 32 segments.
struct Curve {
  bool has_convex_line, is_relu;
  // It falls up to `turn`, and rises after it.
  double turn, domain_low, domain_high;
  // Under float32, a result v is widened by absolute + relative·v.
  double absolute, relative;
  // For positive and for negative x.
  std::vector<Segment> sides[2];
  // The slope at 0, and where the curve has lesser ones, with 32 entries for each octave of odds.
  double steepest;
  std::vector<Tangent> tangents;

  void read(Reader &in) {
    in(has_convex_line, is_relu, turn, domain_low, domain_high, absolute, relative, sides[0],
       sides[1], steepest, tangents);
  }

  const Segment &segment(double x) const { return sides[std::signbit(x)][index(std::abs(x))]; }
  double value(double x) const { return segment(x).value(std::abs(x)); }

  Line line(double low, double high) const {
    double first = value(low), last = value(high);
    double slope = high - low > 1e-12 ? (last - first) / (high - low) : 0;
    double low_slack = segment(low).slack, high_slack = segment(high).slack;
    double least = std::min(first - low_slack, last - high_slack);
    double most = std::max(first + low_slack, last + high_slack);
    double bottom = first - slope * low - low_slack, top = first - slope * low + low_slack;
    auto include = [&](double x) {
      double rest = value(x) - slope * x, slack = segment(x).slack;
      bottom = std::min(bottom, rest - slack);
      top = std::max(top, rest + slack);
    };
    include(high);
    if (has_convex_line) {
      if (low < 0 && high > 0) {
        include(0);
        least = std::min(least, value(0) - segment(0).slack);
      }
      include((low + high) / 2);
      double sag = (first + last) / 2 - value((low + high) / 2);
      double slack = std::max(low_slack, high_slack);
      return convex_line({slope, bottom, top - bottom, least, most}, sag, slack);
    }
    double tangent = tangent_point(slope);
    // Branches on the sign would often be mispredicted.
    double side = std::copysign(1.0, low + high);
    include(std::min(std::max(side * tangent, low), high));
    if (low < -side * tangent && -side * tangent < high) include(-side * tangent);
    return {slope, (top + bottom) / 2, (top - bottom) / 2, least, most};
  }

 private:
  // The exponent and the first five bits of the mantissa, counted from 2⁻³⁰ up to 2³⁰.
  int index(double magnitude) const {
    std::int64_t bits;
    std::memcpy(&bits, &magnitude, sizeof bits);
    return std::clamp<int>((bits >> 47) - (1023 - 30) * 32, 0, 60 * 32 - 1);
  }

  // The x ≥ 0 at which an S-shaped curve has the slope. A small miss costs only its square.
  double tangent_point(double slope) const {
    double odds = std::max(slope, 0.0) / std::max(steepest - slope, 1e-12);
    const Tangent &tangent = tangents[index(odds)];
    return tangent.place + tangent.rate * (std::min(odds, 0x1p30) - tangent.odds);
  }

  // The checker takes a flat line if that is narrower. Its error for the other is between the
  // curve's `sag` and ours, so where it may decide either way, the result has room for both.
  static Line convex_line(Line sloped, double sag, double slack) {
    double middle = (sloped.low + sloped.high) / 2, flat_error = (sloped.high - sloped.low) / 2;
    if (sag > 1.001 * flat_error) return {0, middle, flat_error, sloped.low, sloped.high};
    if (sloped.error > 0.999 * flat_error - slack) sloped.error += 2 * flat_error;
    return sloped;
  }
};
