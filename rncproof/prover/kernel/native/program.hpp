// A step or a readout as a list of operations, laid out for the vector units.
#pragma once

#include "curves.hpp"

// The hot loops are compiled twice, and the loader picks what the processor can run.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define VECTORISED
#endif

// The upper end of each coordinate, and then its negated lower end: more is always wider.
using Bounds = std::vector<double>;

// The sum is widened by `slack` times the size of its source.
struct Weight {
  int source;
  double value, slack;

  void read(Reader &in) { in(source, value, slack); }
};

struct Sum {
  double bias, slack;
  std::vector<Weight> weights;

  void read(Reader &in) { in(bias, slack, weights); }
};

// The sums that are taken at once: so many for generators, which fills 12 vector registers, and
// so many for the other numbers of a form.
constexpr int TILE = 6, QUAD = 4;
using Quad = double __attribute__((vector_size(32)));

// The weights of sums that all read the same sources, twice over.
struct DenseMatrix {
  struct alignas(32) QuadWeights {
    Quad values, magnitudes, slacks;
  };

  std::vector<int> sources;
  // The axes are (tile, source, sum of the tile), and (quad, source).
  std::vector<float> tiles;
  std::vector<QuadWeights> quads;

  DenseMatrix() = default;

  explicit DenseMatrix(const std::vector<Sum> &sums) {
    for (const Weight &weight : sums[0].weights) sources.push_back(weight.source);
    std::size_t width = sources.size();
    tiles.resize((sums.size() + TILE - 1) / TILE * width * TILE);
    quads.resize((sums.size() + QUAD - 1) / QUAD * width);
    for (std::size_t i = 0; i < sums.size(); i++) {
      for (std::size_t k = 0; k < width; k++) {
        const Weight &weight = sums[i].weights[k];
        tiles[(i / TILE * width + k) * TILE + i % TILE] = weight.value;
        QuadWeights &quad = quads[i / QUAD * width + k];
        quad.values[i % QUAD] = weight.value;
        quad.magnitudes[i % QUAD] = std::abs(weight.value);
        quad.slacks[i % QUAD] = weight.slack;
      }
    }
  }
};

// A partial sum is a part of a unit's sum that several letters share. It is not tightened.
enum Kind { SUM, PARTIAL_SUM, CURVE, PRODUCT, MIX };

// Writes `count` forms to the tape, from `first` on.
struct Operation {
  int kind, first, count, curve = 0;
  // One list of tape indices for each operand of a curve, a product or a mix.
  std::vector<std::vector<int>> operands = {};
  std::vector<Sum> sums = {};
  bool is_dense = false;
  DenseMatrix matrix = {};

  void read(Reader &in) {
    in(kind, first, count, curve, operands, sums, is_dense);
    if (is_dense) matrix = DenseMatrix(sums);
  }
};

// The tape starts with the state, and then the inputs. The operations are grouped by what they
// depend on, so that those of the state or of the letter alone are not repeated.
struct Program {
  int size, tape;
  bool float32 = false;
  // `unit` is what one rounding of the checker may lose.
  double noise = 0, unit = 0;
  std::vector<Curve> curves = {};
  std::vector<Operation> of_state = {}, of_letter = {}, of_both = {};
  std::vector<int> results = {};
  // Each move has a lower and an upper end for each input.
  std::vector<std::vector<double>> moves = {{}};

  void read(Reader &in) {
    in(size, tape, float32, noise, unit, curves, of_state, of_letter, of_both, results, moves);
  }
};
