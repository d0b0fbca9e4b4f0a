// A program on affine forms. It follows docs/certificate.md, section 10, in floats and with a
// little more room, so that the checker's enclosures lie inside ours. Nothing here is trusted.
#pragma once

#include <functional>
#include <memory>

#include "unbounded.hpp"

// What a sum reads of a form, but for its generators; or the totals of that in one or four sums.
template <class T>
struct Numbers {
  T ends, width, centre, error, point, slack;

  void add(const T &weight, const T &magnitude, const T &share, const Numbers<double> &source) {
    ends += weight * source.ends;
    width += magnitude * source.width;
    centre += weight * source.centre;
    error += magnitude * source.error;
    point += weight * source.point;
    slack += share * source.slack;
  }
};

inline Numbers<double> numbers_of(const Form &x) {
  return {x.low + x.high, x.high - x.low, x.centre, x.error, x.point, x.size()};
}

inline Form form_of(const Sum &sum, const Numbers<double> &totals) {
  double middle = sum.bias + totals.ends / 2, slack = sum.slack + totals.slack;
  return {middle - totals.width / 2 - slack, middle + totals.width / 2 + slack,
          sum.bias + totals.centre, totals.error + slack, sum.bias + totals.point};
}

// Holds one state form, and takes its image under one move after another.
class Evaluator {
 public:
  StateForm image;
  int symbols = 0;
  // Whether the image, or a value on the way to it, is outside the checker's range or domains.
  bool is_invalid = false;

  // `work` counts roughly the microseconds that are spent.
  Evaluator(const Program &program, double &work)
      : image(program.results.size()), program_(program), work_(work), tape_(program.tape),
        letters_(program.moves.size()) {}

  // Without `renew`, the state's generators are not copied, and must stay where they are.
  void load(const StateForm &state, int old_symbols, bool renew) {
    make_room(old_symbols + renew * program_.size);
    std::copy(state.begin(), state.end(), tape_.begin());
    if (renew) {
      for (int i = 0; i < program_.size; i++) renew_form(tape_[i], old_symbols, old_symbols + i);
    }
    is_unbounded_ = std::any_of(state.begin(), state.end(), std::mem_fn(&Form::is_unbounded));
    is_invalid = false;
    run(program_.of_state);
    is_state_invalid_ = is_invalid;
    free_after_state_ = free_;
  }

  void step(int move) {
    free_ = free_after_state_;
    is_invalid = is_state_invalid_;
    enter_letter(move);
    run(program_.of_both);
    for (std::size_t i = 0; i < image.size(); i++) {
      image[i] = tape_[program_.results[i]];
      image[i].widen(program_.noise);
    }
  }

  // A sum of the tape's forms. Its generators are computed only if its interval reaches `limit`.
  VECTORISED Form condition(const Sum &sum, double limit) {
    Form form = sum_without_generators(sum);
    if (form.high < limit) return form;
    Chunk *free = free_;
    add_generators(sum, form);
    free_ = free;
    form.high = std::min(form.high, form.centre + form.reach() + (symbols + 2) * UNIT);
    return form;
  }

 private:
  struct Term {
    const Chunk *row;
    float factor;
  };

  // What depends on one move alone, with the roundings of this many symbols.
  struct Letter {
    int symbols = -1;
    bool is_invalid = false;
    std::vector<Form> forms;
  };

  void make_room(int new_symbols) {
    symbols = new_symbols;
    chunks_ = (symbols + CHUNK - 1) / CHUNK;
    // An odd stride spreads the rows over the sets of the cache.
    stride_ = chunks_ | 1;
    std::size_t wanted = std::size_t(program_.tape + TILE) * stride_;
    if (wanted > capacity_) rows_.reset(new Chunk[capacity_ = wanted]);
    free_ = rows_.get();
  }

  Chunk *new_rows(int count) {
    free_ += std::size_t(count) * stride_;
    return free_ - std::size_t(count) * stride_;
  }

  VECTORISED void renew_form(Form &form, int old_symbols, int own_symbol) {
    Chunk *row = new_rows(1);
    int kept = form.row ? (old_symbols + CHUNK - 1) / CHUNK : 0;
    float scale = form.scale;
    for (int c = 0; c < kept; c++) row[c] = {scale * form.row[c].first, scale * form.row[c].second};
    std::fill(row + kept, row + chunks_, Chunk{});
    reinterpret_cast<float *>(row)[own_symbol] = form.error;
    form.radius += form.error;
    form.error = 0;
    form.scale = 1;
    form.row = row;
    work_ += 0.01 + 0.0015 * chunks_;
  }

  void enter_letter(int move) {
    Letter &letter = letters_[move];
    const std::vector<double> &ends = program_.moves[move];
    for (std::size_t i = 0; i < ends.size(); i += 2) {
      double middle = (ends[i] + ends[i + 1]) / 2;
      tape_[program_.size + i / 2] = Form::between(ends[i] - UNIT, ends[i + 1] + UNIT, middle);
    }
    if (letter.symbols != symbols) {
      is_invalid = false;
      run(program_.of_letter);
      letter = {symbols, is_invalid, {}};
      for (const Operation &operation : program_.of_letter) {
        auto first = tape_.begin() + operation.first;
        letter.forms.insert(letter.forms.end(), first, first + operation.count);
      }
    }
    auto saved = letter.forms.begin();
    for (const Operation &operation : program_.of_letter) {
      std::copy_n(saved, operation.count, tape_.begin() + operation.first);
      saved += operation.count;
    }
    is_invalid = is_state_invalid_ || letter.is_invalid;
  }

  VECTORISED void run(const std::vector<Operation> &operations) {
    for (const Operation &operation : operations) {
      Form *out = &tape_[operation.first];
      if (operation.kind == SUM || operation.kind == PARTIAL_SUM) {
        apply_sums(operation, out);
      } else {
        apply_elementwise(operation, out);
      }
      if (is_unbounded_) is_invalid |= !amend_unbounded(program_, operation, symbols, tape_);
    }
  }

  void apply_elementwise(const Operation &operation, Form *out) {
    for (int i = 0; i < operation.count; i++) {
      auto operand = [&](int k) -> const Form & { return tape_[operation.operands[k][i]]; };
      out[i] = operation.kind == CURVE     ? curved(program_.curves[operation.curve], operand(0))
               : operation.kind == PRODUCT ? product(operand(0), operand(1))
                                           : mix(operand(0), operand(1), operand(2));
    }
    work_ += 0.04 * operation.count;
  }

  void apply_sums(const Operation &operation, Form *out) {
    if (operation.is_dense) {
      multiply_numbers(operation, out);
      if (symbols > 0) multiply_generators(operation, out);
    } else {
      for (int i = 0; i < operation.count; i++) {
        out[i] = sum_without_generators(operation.sums[i]);
        add_generators(operation.sums[i], out[i]);
      }
    }
    if (operation.kind == PARTIAL_SUM) return;
    for (int i = 0; i < operation.count; i++) {
      out[i].error += (symbols + 2) * UNIT;
      tighten(out[i]);
    }
  }

  Form sum_without_generators(const Sum &sum) {
    Numbers<double> totals = {};
    for (const Weight &weight : sum.weights) {
      const Form &source = tape_[weight.source];
      totals.add(weight.value, std::abs(weight.value), weight.slack, numbers_of(source));
    }
    work_ += 0.01 + 0.0018 * sum.weights.size();
    return form_of(sum, totals);
  }

  void multiply_numbers(const Operation &operation, Form *out) {
    const std::vector<int> &sources = operation.matrix.sources;
    numbers_.resize(sources.size());
    for (std::size_t k = 0; k < sources.size(); k++) numbers_[k] = numbers_of(tape_[sources[k]]);
    const DenseMatrix::QuadWeights *weights = operation.matrix.quads.data();
    for (int first = 0; first < operation.count; first += QUAD) {
      Numbers<Quad> totals = {};
      for (const Numbers<double> &source : numbers_) {
        totals.add(weights->values, weights->magnitudes, weights->slacks, source);
        weights++;
      }
      for (int r = 0; r < std::min(QUAD, operation.count - first); r++) {
        out[first + r] = form_of(operation.sums[first + r],
                                 {totals.ends[r], totals.width[r], totals.centre[r],
                                  totals.error[r], totals.point[r], totals.slack[r]});
      }
    }
    work_ += operation.count * (0.01 + 0.0005 * sources.size());
  }

  void add_generators(const Sum &sum, Form &out) {
    for (const Weight &weight : sum.weights) add_term(weight.value, tape_[weight.source], out);
    combine_terms(out);
  }

  // A single term needs no pass over its row, so `out` is made a multiple of it for now.
  void add_term(double factor, const Form &form, Form &out) {
    if (!form.row) return;
    terms_.push_back({form.row, float(factor * form.scale)});
    out.row = form.row;
    out.scale = factor * form.scale;
    out.radius = std::abs(factor) * form.radius;
  }

  void combine_terms(Form &out) {
    if (terms_.size() > 1) {
      Chunk *row = new_rows(1);
      Lanes radius = {};
      for (int c = 0; c < chunks_; c++) {
        Lanes first = {}, second = {};
        for (const Term &term : terms_) {
          first += term.factor * term.row[c].first;
          second += term.factor * term.row[c].second;
        }
        row[c] = {first, second};
        radius += MAGNITUDES(first) + MAGNITUDES(second);
      }
      out.row = row;
      out.scale = 1;
      out.radius = total(radius);
      work_ += 0.01 + 0.0012 * chunks_ * terms_.size();
    }
    terms_.clear();
  }

  // A product of matrices, one chunk of symbols at a time.
  void multiply_generators(const Operation &operation, Form *out) {
    const std::vector<int> &sources = operation.matrix.sources;
    for (int source : sources) terms_.push_back({tape_[source].row, float(tape_[source].scale)});
    panel_.resize(sources.size());
    offsets_.resize(sources.size());
    int tiles = (operation.count + TILE - 1) / TILE;
    Chunk *rows = new_rows(operation.count);
    radii_.assign(tiles * TILE, Chunk{});
    for (int c = 0; c < chunks_; c++) {
      int used = gather(c);
      for (int tile = 0; tile < tiles; tile++) {
        const float *weights = &operation.matrix.tiles[std::size_t(tile) * sources.size() * TILE];
        Lanes first[TILE] = {}, second[TILE] = {};
        for (int k = 0; k < used; k++) {
          const float *column = weights + offsets_[k];
#pragma GCC unroll 6
          for (int r = 0; r < TILE; r++) {
            first[r] += column[r] * panel_[k].first;
            second[r] += column[r] * panel_[k].second;
          }
        }
        // The last tile may run over into free rows.
#pragma GCC unroll 6
        for (int r = 0; r < TILE; r++) {
          rows[std::size_t(tile * TILE + r) * stride_ + c] = {first[r], second[r]};
          radii_[tile * TILE + r].first += MAGNITUDES(first[r]) + MAGNITUDES(second[r]);
        }
      }
      work_ += tiles * (0.008 + 0.0021 * used) + 0.0015 * sources.size();
    }
    terms_.clear();
    for (int i = 0; i < operation.count; i++) {
      out[i].row = rows + std::size_t(i) * stride_;
      out[i].scale = 1;
      out[i].radius = total(radii_[i].first);
    }
  }

  // Copies one chunk of each term to `panel_`. New symbols and saturated gates leave many
  // chunks at 0, or so far below UNIT that they can be left out.
  int gather(int c) {
    Chunk *panel = panel_.data();
    int *offsets = offsets_.data(), used = 0, offset = 0;
    for (auto [row, factor] : terms_) {
      if (row) {
        Lanes first = factor * row[c].first, second = factor * row[c].second;
        __builtin_prefetch(row + c + 1);
        panel[used] = {first, second};
        offsets[used] = offset;
        used += is_any_above(MAGNITUDES(first) + MAGNITUDES(second), UNIT / 256);
      }
      offset += TILE;
    }
    return used;
  }

  Form curved(const Curve &curve, const Form &x) {
    is_invalid |= !(curve.domain_low < x.low && x.high < curve.domain_high);
    Line line = curve.line(x.low, x.high);
    // The checker rounds the slope to a few units, which tells on a large argument.
    double tilt = curve.has_convex_line ? 2 * UNIT : std::min(5 * UNIT, std::abs(line.slope));
    double rounding = (symbols + 3) * UNIT + tilt * (x.radius + x.error + x.half_width());
    Form out = {line.low, line.high, line.slope * x.centre + line.offset,
                std::abs(line.slope) * x.error + line.error + rounding,
                curve.value(x.point), std::abs(line.slope) * x.radius, line.slope * x.scale, x.row};
    out.widen(curve.absolute + curve.relative * out.high);
    is_invalid |= !(std::abs(out.centre) + out.radius + out.error < RANGE);
    return out;
  }

  Form product(const Form &a, const Form &b) {
    double a0 = a.middle(), b0 = b.middle();
    auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    double error = std::abs(a0) * b.error + std::abs(b0) * a.error +
                   a.half_width() * b.half_width() + 2 * (symbols + 3) * UNIT;
    Form out = {low, high, a0 * b.centre + b0 * (a.centre - a0), error, a.point * b.point};
    add_term(b0, a, out);
    add_term(a0, b, out);
    combine_terms(out);
    out.widen(4 * UNIT + program_.float32 * 0x1.01p-21 * a.size() * b.size());
    tighten(out);
    return out;
  }

  Form mix(const Form &z, const Form &a, const Form &b) {
    auto value = [](double z, double a, double b) { return b + z * (a - b); };
    double z0 = z.middle(), gap = a.middle() - b.middle(), low = INFINITY, high = -INFINITY;
    for (double t : {z.low, z.high}) {
      double spread = std::abs(t) * a.half_width() + std::abs(1 - t) * b.half_width();
      low = std::min(low, value(t, a.middle(), b.middle()) - spread);
      high = std::max(high, value(t, a.middle(), b.middle()) + spread);
    }
    double centre = value(z0, a.centre, b.centre) + gap * (z.centre - z0);
    double error = std::abs(z0) * a.error + std::abs(1 - z0) * b.error + std::abs(gap) * z.error +
                   z.half_width() * (a.half_width() + b.half_width()) + 3 * (symbols + 3) * UNIT;
    Form out = {low, high, centre, error, value(z.point, a.point, b.point)};
    add_term(z0, a, out);
    add_term(1 - z0, b, out);
    add_term(gap, z, out);
    combine_terms(out);
    out.widen(4 * UNIT + program_.float32 * 0x1.01p-20 * (1 + z.size()) * (a.size() + b.size()));
    tighten(out);
    return out;
  }

  void tighten(Form &form) {
    is_invalid |= !(std::abs(form.centre) + form.reach() < RANGE);
    form.tighten();
  }

  const Program &program_;
  double &work_;
  std::vector<Form> tape_;
  std::vector<Letter> letters_;
  bool is_state_invalid_ = false, is_unbounded_ = false;

  // The rows of generators. Those after `free_after_state_` are used again for each move.
  std::unique_ptr<Chunk[]> rows_;
  std::size_t capacity_ = 0;
  Chunk *free_ = nullptr, *free_after_state_ = nullptr;
  int chunks_ = 0, stride_ = 1;

  std::vector<Numbers<double>> numbers_;
  std::vector<Term> terms_;
  std::vector<Chunk> panel_, radii_;
  std::vector<int> offsets_;
};
