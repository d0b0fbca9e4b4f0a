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

// So many entries of a row stay in the vector registers.
constexpr int STRIP = 64;

// A·B, or Aᵀ·B.
VECTORISED inline Matrix product(const Matrix &a, const Matrix &b, bool transposes_a = false) {
  Matrix out(transposes_a ? a.columns : a.rows, b.columns);
  auto fill = [&](int i, int first, int count) {
    float totals[STRIP] = {};
    for (int k = 0; k < b.rows; k++) {
      float factor = transposes_a ? a[k][i] : a[i][k];
#pragma GCC unroll 8
      for (int j = 0; j < count; j++) totals[j] += factor * b[k][first + j];
    }
    std::copy_n(totals, count, out[i] + first);
  };
  for (int i = 0; i < out.rows; i++) {
    int first = 0;
    for (; first + STRIP <= b.columns; first += STRIP) fill(i, first, STRIP);
    if (first < b.columns) fill(i, first, b.columns - first);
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
  // The first `letters` moves of the step are the letters. Each frame gets so many `sums`,
  // which may read only the coordinates that are sure to be bounded.
  Fitter(const Program &step, int letters, int sums, std::vector<bool> is_bounded, int seed,
         double &work)
      : size_(step.size), letters_(letters), sums_(sums), depth_(depth_of_a_tree(letters)),
        is_bounded_(std::move(is_bounded)), random_(seed), derivatives_(step, work), work_(work) {}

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
    for (int k = 0; k < sums_; k++) to_certificate(fit.sums[k], fit.gains[k], radii);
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
  // Each step of the descent takes one batch of rows from the Jacobians of the paths.
  static constexpr int PATHS = 20, BATCHES = 24, ROWS = STRIP, DESCENT_STEPS = 160;
  // So many paths repeat one letter, since the deepest branches of a tree mostly do.
  static constexpr int REPEATING_PATHS = 8, LONGEST_PATH = 10;
  // An image's errors follow no tilt. They are about this share of its box.
  static constexpr float ERRORS = 0.1;

  // The trees that cost most have about 2¹⁰ images.
  static int depth_of_a_tree(int letters) {
    return std::max<int>(std::round(LONGEST_PATH / std::log2(std::max(letters, 2))), 3);
  }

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
    for (int i = 0; i < size_; i++) out[i][i] += 0.2;
    work_ += 0.0001 * points.entries.size() * (size_ + 100);
    return out;
  }

  // Each column of a batch says how a coordinate, some letters on, depends on those of a point. It
  // is in units of `radii`, in which a box is a cube.
  VECTORISED std::vector<Matrix> gradients(const Matrix &points, const Weights &radii) {
    Matrix all(PATHS * LONGEST_PATH * size_, size_);
    std::vector<double> lengths;
    int first_letter = random_() % letters_;
    for (int path = 0; path < PATHS; path++) {
      const float *point = points[random_() % points.rows];
      Weights units = radii;
      for (int i = 0; i < size_; i++) units[i] *= squashing_slope(point[i]);
      derivatives_.start({point, point + size_});
      bool repeats = path < REPEATING_PATHS;
      for (int k = 0; k < (repeats ? LONGEST_PATH : depth_); k++) {
        if (!derivatives_.step((repeats ? first_letter + path : random_()) % letters_)) break;
        // Hardly any image lands after the first letters.
        for (int j = 0; k >= depth_ / 5 && j < size_; j++) {
          float *row = all[lengths.size()];
          derivatives_.gradient(j, row);
          for (int i = 0; i < size_; i++) row[i] *= units[i];
          lengths.push_back(sum_of_magnitudes(row, size_) + 1e-12);
        }
      }
    }
    // If every path has left the range, the first row of zeros stands for them.
    if (lengths.empty()) lengths.push_back(1);
    // The paths that magnify most make the largest trees.
    std::discrete_distribution<int> draw(lengths.begin(), lengths.end());
    std::vector<Matrix> batches(BATCHES, Matrix(size_, ROWS));
    for (Matrix &batch : batches) {
      for (int r = 0; r < ROWS; r++) {
        int row = draw(random_);
        float factor = 1 / lengths[row];
        for (int i = 0; i < size_; i++) batch[i][r] = factor * all[row][i];
      }
    }
    work_ += 0.001 * all.entries.size() + 0.002 * BATCHES * ROWS * (size_ + 30);
    return batches;
  }

  // Roughly the leading left singular vectors, by subspace iteration.
  Matrix leading_vectors(const std::vector<Matrix> &batches) {
    Matrix vectors(sums_, size_);
    for (float &entry : vectors.entries) entry = std::normal_distribution<float>()(random_);
    for (int round = 0; round < 6; round++) {
      vectors = dots(product(vectors, batches[round]), batches[round]);
      for (int k = 0; k < sums_; k++) {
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
  Fit descended(const std::vector<Matrix> &batches, const Matrix &correlations) {
    Matrix leading = leading_vectors(batches);
    Fit fit = {leading, leading};
    Adam of_sums(leading), of_gains(leading);
    for (int step = 0; step < DESCENT_STEPS; step++) {
      Fit slopes = slopes_of_width(fit, batches[step % BATCHES], correlations);
      float rate = 0.3 * (1 - float(step) / DESCENT_STEPS) / std::sqrt(size_);
      of_sums.step(fit.sums, slopes.sums, rate);
      of_gains.step(fit.gains, slopes.gains, rate);
    }
    work_ += 0.0003 * DESCENT_STEPS * sums_ * size_ * ROWS;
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
    for (int k = 0; k < sums_; k++) {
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

    VECTORISED void step(Matrix &values, const Matrix &slopes, float rate) {
      for (std::size_t e = 0; e < means.size(); e++) {
        means[e] = 0.9f * means[e] + 0.1f * slopes.entries[e];
        variances[e] = 0.95f * variances[e] + 0.05f * square(slopes.entries[e]);
        values.entries[e] -= rate * means[e] / std::sqrt(variances[e] + 1e-12f);
      }
    }
  };

  // To the network's own units. Sums of few bits are quicker to check.
  void to_certificate(float *sum, float *gain, const Weights &radii) const {
    for (int i = 0; i < size_; i++) sum[i] = is_bounded_[i] ? sum[i] / radii[i] : 0;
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

  int size_, letters_, sums_, depth_;
  std::vector<bool> is_bounded_;
  std::mt19937 random_;
  Derivatives derivatives_;
  double &work_;
};
