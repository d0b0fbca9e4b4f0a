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

  double slope(double magnitude) const {
    double u = magnitude - start;
    return c1 + u * (2 * c2 + 3 * u * c3);
  }
};

// On an interval, the curve is within `error` of slope·x + offset, and lies in [low, high].
struct Line {
  double slope, offset, error, low, high;
};

// A curve that is convex or concave on each side of 0. Each octave of |x| has 32 segments.
struct Curve {
  bool has_convex_line;
  double domain_low, domain_high;
  // Under float32, a result v is widened by absolute + relative·v.
  double absolute, relative;
  std::vector<Segment> positive, negative;

  void read(Reader &in) {
    in(has_convex_line, domain_low, domain_high, absolute, relative, positive, negative);
  }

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
    if (low < 0 && high > 0) {
      include(0);
      least = std::min(least, value(0) - positive[0].slack);
    }
    if (has_convex_line) {
      include((low + high) / 2);
      double sag = (first + last) / 2 - value((low + high) / 2);
      double slack = std::max(low_slack, high_slack);
      return convex_line({slope, bottom, top - bottom, least, most}, sag, slack);
    }
    if (high > 0) include(tangent_point(positive, std::max(low, 0.0), high, slope));
    if (low < 0) include(-tangent_point(negative, std::max(-high, 0.0), -low, -slope));
    return {slope, (top + bottom) / 2, (top - bottom) / 2, least, most};
  }

 private:
  // The exponent and the first five bits of the mantissa, counted from 2⁻³⁰.
  int index(double magnitude) const {
    std::int64_t bits;
    std::memcpy(&bits, &magnitude, sizeof bits);
    return std::clamp<int>((bits >> 47) - (1023 - 30) * 32, 0, positive.size() - 1);
  }

  const Segment &segment(double x) const {
    return (x < 0 ? negative : positive)[index(std::abs(x))];
  }

  // Where in [near, far] this side of the curve has the slope, or else an end.
  double tangent_point(const std::vector<Segment> &side, double near, double far,
                       double slope) const {
    int first = index(near), last = index(far);
    bool starts_steeper = side[first].slope(near) > slope;
    if (starts_steeper == (side[last].slope(far) > slope)) return far;
    for (int count = last - first + 1; count > 1; count -= count / 2) {
      int middle = first + count / 2;
      first = (side[middle].c1 > slope) == starts_steeper ? middle : first;
    }
    near = std::max(near, side[first].start);
    if (first < last) far = side[first + 1].start;
    double before = side[first].slope(near) - slope, after = side[first].slope(far) - slope;
    return before * after < 0 ? near + (far - near) * before / (before - after) : near;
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
