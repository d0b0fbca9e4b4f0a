// Finds the few sums of the coordinates on which the next steps from a cluster of true states
// depend most. A poor fit can only make a proof larger.
#pragma once

#include "metric.hpp"

struct Matrix {
  int rows = 0, columns = 0;
  std::vector<float> entries;

  Matrix() = default;
  Matrix(int rows, int columns) : rows(rows), columns(columns), entries(rows * columns) {}

  float *operator[](int row) { return &entries[row * columns]; }
  const float *operator[](int row) const { return &entries[row * columns]; }

  void read(Reader &in) { in(rows, columns, entries); }
};

inline float dot(const float *a, const float *b, int count) {
  return std::inner_product(a, a + count, b, 0.f);
}

inline float sum_of_magnitudes(const float *a, int count) {
  return std::accumulate(a, a + count, 0.f, [](float sum, float x) { return sum + std::abs(x); });
}

inline float sign(float x) { return std::copysign(1.f, x); }

// A·B, or Aᵀ·B.
VECTORISED inline Matrix product(const Matrix &a, const Matrix &b, bool transposes_a = false) {
  Matrix out(transposes_a ? a.columns : a.rows, b.columns);
  for (int i = 0; i < out.rows; i++) {
    for (int k = 0; k < b.rows; k++) {
      float factor = transposes_a ? a[k][i] : a[i][k], *__restrict row = out[i];
      for (int j = 0, count = b.columns; j < count; j++) row[j] += factor * b[k][j];
    }
  }
  return out;
}

// A·Bᵀ.
VECTORISED inline Matrix dots(const Matrix &a, const Matrix &b) {
  Matrix out(a.rows, b.rows);
  for (int i = 0; i < a.rows; i++) {
    for (int j = 0; j < b.rows; j++) out[i][j] = dot(a[i], b[j], a.columns);
  }
  return out;
}

// The certificate's P and Gᵀ.
struct Fit {
  Matrix sums, gains;
};

class Fitter {
 public:
  static constexpr int SUMS = 6;

  // The first `letters` moves of the step are the letters.
  Fitter(const Program &step, int letters, int seed, double &work)
      : size_(step.size), letters_(letters), random_(seed), derivatives_(step, work), work_(work) {}

  // `points` has a true state in each row.
  Fit fit(const Matrix &points) {
    Matrix correlations = covariances(points);
    Weights centre = squashed_mean(points), radii(size_), spreads(size_);
    for (int i = 0; i < size_; i++) {
      spreads[i] = std::sqrt(correlations[i][i]);
      radii[i] = spreads[i] / square(std::max(1 - std::abs(centre[i]) / 2, 0.1f));
    }
    for (int i = 0; i < size_; i++) {
      for (int j = 0; j < size_; j++) correlations[i][j] /= spreads[i] * spreads[j];
    }
    Fit fit = descended(gradients(points, radii), correlations);
    for (int k = 0; k < SUMS; k++) to_certificate(fit.sums[k], fit.gains[k], radii);
    return fit;
  }

  static Weights squashed_mean(const Matrix &points) {
    Weights mean(points.columns);
    for (int p = 0; p < points.rows; p++) {
      for (int i = 0; i < points.columns; i++) mean[i] += squashed(points[p][i]) / points.rows;
    }
    return mean;
  }

 private:
  // A frame is fitted to so many rows of the Jacobians of so many paths, of so many letters.
  static constexpr int ROWS = 192, PATHS = 12, LETTERS = 4, DESCENT_STEPS = 30;
  // An image's errors follow no tilt. They are about this share of its box.
  static constexpr float ERRORS = 0.12;

  // Of the squashed points, with a mean variance of about 1. A few points may lie by chance in
  // a plane, so each coordinate gets some variance of its own.
  Matrix covariances(Matrix points) {
    Weights mean = squashed_mean(points);
    for (int p = 0; p < points.rows; p++) {
      for (int i = 0; i < size_; i++) points[p][i] = squashed(points[p][i]) - mean[i];
    }
    Matrix out = product(points, points, true);
    float variance = 1e-12;
    for (int i = 0; i < size_; i++) variance += out[i][i] / size_;
    for (float &entry : out.entries) entry /= variance;
    for (int i = 0; i < size_; i++) out[i][i] += 0.15;
    work_ += 0.0001 * points.entries.size() * (size_ + 100);
    return out;
  }

  // Each column says how a coordinate, two or more letters on, depends on those of a point. It is
  // in units of `radii`, in which a box is a cube.
  Matrix gradients(const Matrix &points, const Weights &radii) {
    Matrix all(PATHS * (LETTERS - 1) * size_, size_);
    std::vector<double> odds;
    for (int path = 0; path < PATHS; path++) {
      const float *point = points[random_() % points.rows];
      derivatives_.start({point, point + size_});
      for (int k = 0; k < LETTERS && derivatives_.step(random_() % letters_); k++) {
        for (int j = 0; k > 0 && j < size_; j++) {
          float *row = all[odds.size()];
          derivatives_.gradient(j, row);
          for (int i = 0; i < size_; i++) row[i] *= radii[i] * squashing_slope(point[i]);
          // The paths that magnify most make the largest trees.
          odds.push_back(std::pow(sum_of_magnitudes(row, size_) + 1e-12, 1.5));
        }
      }
    }
    std::discrete_distribution<int> draw(odds.begin(), odds.end());
    Matrix chosen(size_, ROWS);
    for (int r = 0; r < ROWS; r++) {
      const float *row = all[draw(random_)];
      float length = sum_of_magnitudes(row, size_) + 1e-12;
      for (int i = 0; i < size_; i++) chosen[i][r] = row[i] / length;
    }
    work_ += 0.003 * all.entries.size();
    return chosen;
  }

  // The leading left singular vectors, by subspace iteration.
  Matrix leading_vectors(const Matrix &gradients) {
    Matrix vectors(SUMS, size_);
    for (float &entry : vectors.entries) entry = std::normal_distribution<float>()(random_);
    for (int round = 0; round < 8; round++) {
      vectors = dots(product(vectors, gradients), gradients);
      for (int k = 0; k < SUMS; k++) {
        for (int j = 0; j < k; j++) {
          float overlap = dot(vectors[k], vectors[j], size_);
          for (int i = 0; i < size_; i++) vectors[k][i] -= overlap * vectors[j][i];
        }
        float length = std::sqrt(dot(vectors[k], vectors[k], size_)) + 1e-12;
        for (int i = 0; i < size_; i++) vectors[k][i] /= length;
      }
    }
    return vectors;
  }

  // Adam lessens what is left of a box after the rows J: Σ|J·(I − G·P)| + Σ|J·G|·r, where r is the
  // radius of each sum.
  Fit descended(const Matrix &gradients, const Matrix &correlations) {
    Matrix leading = leading_vectors(gradients);
    Fit fit = {leading, leading};
    Adam of_sums(leading), of_gains(leading);
    for (int step = 0; step < DESCENT_STEPS; step++) {
      Fit slopes = slopes_of_width(fit, gradients, correlations);
      float rate = 0.2 * (1 - float(step) / DESCENT_STEPS) / std::sqrt(size_);
      of_sums.step(fit.sums, slopes.sums, rate);
      of_gains.step(fit.gains, slopes.gains, rate);
    }
    work_ += 0.0005 * DESCENT_STEPS * SUMS * size_ * ROWS;
    return fit;
  }

  VECTORISED Fit slopes_of_width(const Fit &fit, const Matrix &gradients,
                                 const Matrix &correlations) {
    Matrix effects = product(fit.gains, gradients), signs = product(fit.sums, effects, true);
    for (std::size_t e = 0; e < signs.entries.size(); e++) {
      signs.entries[e] = sign(gradients.entries[e] - signs.entries[e]);
    }
    Matrix covariances = product(fit.sums, correlations);
    Matrix of_sums = dots(effects, signs), of_effects = product(fit.sums, signs);
    for (int k = 0; k < SUMS; k++) {
      float spread = std::sqrt(std::abs(dot(covariances[k], fit.sums[k], size_))) + 1e-9;
      float radius = spread + ERRORS * sum_of_magnitudes(fit.sums[k], size_);
      float effect = sum_of_magnitudes(effects[k], ROWS);
      for (int i = 0; i < size_; i++) {
        float of_radius = covariances[k][i] / spread + ERRORS * sign(fit.sums[k][i]);
        of_sums[k][i] = effect * of_radius - of_sums[k][i];
      }
      for (int r = 0; r < ROWS; r++) {
        of_effects[k][r] = sign(effects[k][r]) * radius - of_effects[k][r];
      }
    }
    return {of_sums, dots(of_effects, gradients)};
  }

  struct Adam {
    Weights means, variances;

    explicit Adam(const Matrix &like) : means(like.entries.size()), variances(means) {}

    void step(Matrix &values, const Matrix &slopes, float rate) {
      for (std::size_t e = 0; e < means.size(); e++) {
        means[e] = 0.8f * means[e] + 0.2f * slopes.entries[e];
        variances[e] = 0.95f * variances[e] + 0.05f * square(slopes.entries[e]);
        values.entries[e] -= rate * means[e] / std::sqrt(variances[e] + 1e-12f);
      }
    }
  };

  // To the network's own units. Sums of few bits are quicker to check.
  void to_certificate(float *sum, float *gain, const Weights &radii) const {
    for (int i = 0; i < size_; i++) sum[i] /= radii[i];
    float length = std::sqrt(dot(sum, sum, size_)) + 1e-9;
    for (int i = 0; i < size_; i++) {
      sum[i] = as_float16(std::round(sum[i] / length * 0x1p12f) / 0x1p12f);
      gain[i] = as_float16(std::clamp(gain[i] * radii[i] * length, -100.f, 100.f));
    }
  }

  static float as_float16(float x) {
    float unit = std::ldexp(1.f, std::max(std::ilogb(x), -14) - 10);
    return std::round(x / unit) * unit;
  }

  int size_, letters_;
  std::mt19937 random_;
  Derivatives derivatives_;
  double &work_;
};
