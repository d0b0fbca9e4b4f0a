// The rule by which an image lands in boxes, or else must be carried on.
#pragma once

#include <optional>
#include <utility>

#include "boxes.hpp"

// An image or a part of one, with the number of slices that lead to it. Its `point` is a state that
// the network really reaches if it `is_true`.
struct Node {
  const StateForm &forms;
  int symbols;
  bool is_true;
  int slices;
};

// A node of the box `source` after the moves of `path`, as it goes on from `state`.
struct Image : Node {
  int source, state;
  const std::vector<int> &path;
  double time;
  const Bounds &bounds;
  bool is_stalled, has_spread;
};

// What carrying would do to an image: a slow coordinate keeps its width, and hands it on.
struct Persistence {
  Weights is_slow;
  // For each coordinate, the share of its radius that is not due to slow ones.
  Weights transient;
};

class LandingRule {
 public:
  LandingRule(const Settings &settings, Boxes &boxes, Metric &metric, Frames &frames, double &work)
      : settings_(settings), boxes_(boxes), metric_(metric), frames_(frames), work_(work) {}

  // The boxes that hold the image's pieces, or none. If they `may_grow`, they are enlarged or
  // made for it, unless it is too large. `measure` gives its `Persistence`, which takes a while.
  template <class Measure>
  std::vector<Target> targets(const Image &image, bool may_grow, Measure measure) {
    pieces_.clear();
    measured_frame_ = NO_FRAME;
    cut(image.bounds, image.state);
    if (pieces_.size() > MOST_PIECES) return {};
    if (!metric_.knows(image.state)) metric_.sample(image.state, points_of(image.forms));
    const Weights &weights = metric_.weights(image.state);
    std::optional<Persistence> persistence;
    bool is_all_slow = false;
    for (Piece &piece : pieces_) {
      find_nearest(image, piece);
      if (piece.is_held) continue;
      double size = size_of(piece.bounds, weights), limit = largest_size(image, piece);
      if (!may_grow || boxes_.is_frozen() || size > piece.ceiling) return {};
      if (nears_a_wrong_anchor(image, piece)) return {};
      if (size <= limit) continue;
      if (settings_.remedy == SLICES) return {};
      if (image.has_spread && size <= settings_.spread_size * piece.scale) {
        is_all_slow = true;
        continue;
      }
      if (image.path.size() >= settings_.longest_path) {
        piece.box = NO_BOX;
        continue;
      }
      if (!persistence) persistence = measure();
      if (!(size_of(piece.bounds, weights, persistence->transient) <= limit)) return {};
    }
    std::vector<Target> targets;
    for (Piece &piece : pieces_) {
      if (piece.box == NO_BOX) piece.box = boxes_.add(new_box(image, piece));
      Box &box = boxes_[piece.box];
      targets.push_back({piece.box, box.generation});
      if (boxes_.is_frozen()) boxes_.note_arrival(piece.box, with_sums(image, piece, box.frame));
      if (piece.is_held) continue;
      boxes_.enlarge(piece.box, with_sums(image, piece, box.frame), image.source);
      if (is_all_slow) box.is_slow.assign(box.is_slow.size(), true);
      for (std::size_t i = 0; persistence && i < box.is_slow.size(); i++) {
        box.is_slow[i] |= persistence->is_slow[i] > 0;
      }
    }
    return targets;
  }

 private:
  static constexpr std::size_t MOST_PIECES = 64, CANDIDATES = 4;
  // A piece may go less than this share of the way from its true state to a wrong anchor.
  static constexpr double APPROACH = 0.3;

  // The part of an image that lies in one cell. It goes to `box`, or else to a new one.
  struct Piece {
    int cell;
    Bounds bounds;
    int box = NO_BOX;
    bool is_held = false;
    double scale = 0, ceiling = INFINITY, capacity = 0;

    double nearest_to(double value, int i) const {
      return std::min(std::max(value, -bounds[2 * i + 1]), bounds[2 * i]);
    }
  };

  // A squared distance, and a box.
  using Neighbour = std::pair<float, int>;

  void cut(const Bounds &bounds, int index) {
    const Cell &cell = boxes_.cell(index);
    if (pieces_.size() > MOST_PIECES) return;
    if (cell.low == NO_CELL) return pieces_.push_back({index, bounds});
    int high = 2 * cell.coordinate, low = high + 1;
    if (bounds[high] <= cell.wall) return cut(bounds, cell.low);
    if (-bounds[low] >= cell.wall) return cut(bounds, cell.low + 1);
    Bounds below = bounds, above = bounds;
    below[high] = cell.wall;
    above[low] = -cell.wall;
    cut(below, cell.low);
    cut(above, cell.low + 1);
  }

  // Growth wastes the tree of a settled box, and a new box needs room for more images.
  double largest_size(const Image &image, const Piece &piece) {
    bool is_growing = piece.box != NO_BOX && !boxes_[piece.box].is_settled;
    return (is_growing ? 0.85 : 0.6) * piece.scale * (image.is_stalled ? settings_.stalled_size : 1);
  }

  // Looks for a box that holds the piece among the nearest ones, and then for one to enlarge.
  void find_nearest(const Image &image, Piece &piece) {
    Neighbour in_time = scan(image, piece);
    for (auto [squares, index] : nearest_) {
      const Box &box = boxes_[index];
      if (box.time > image.time || !contains(box.bounds, piece.bounds)) continue;
      if (box.frame != NO_FRAME && !contains(box.bounds, with_sums(image, piece, box.frame))) continue;
      piece.box = index;
      piece.is_held = true;
      return;
    }
    piece.scale = boxes_.cell(piece.cell).scale;
    piece.capacity = settings_.first_capacity;
    if (nearest_.empty()) return;
    auto is_near = [&](int box) {
      return in_time.first <= square(settings_.nearness * boxes_[box].scale);
    };
    int model = is_near(nearest_[0].second) ? in_time.second : nearest_[0].second;
    if (is_near(model)) piece.box = model;
    // A box that had to be small says little about states that are far from it.
    const Box &like = boxes_[model];
    piece.scale = std::max(like.scale, std::min(0.3 * std::sqrt(nearest_[0].first), piece.scale));
    piece.ceiling = like.ceiling * piece.scale / like.scale;
    piece.capacity = like.capacity;
  }

  // Fills `nearest_`, and returns the nearest box that has the image's time.
  VECTORISED Neighbour scan(const Image &image, const Piece &piece) {
    const Cell &cell = boxes_.cell(piece.cell);
    const float *weights = metric_.weights(image.state).data();
    int size = image.forms.size();
    place_.resize(size);
    for (int i = 0; i < size; i++) place_[i] = squashed(piece.nearest_to(image.forms[i].point, i));
    Neighbour in_time = {INFINITY, NO_BOX};
    nearest_.clear();
    for (std::size_t k = 0; k < cell.boxes.size(); k++) {
      const float *anchor = &cell.places[k * size];
      float squares = 0;
      for (int i = 0; i < size; i++) squares += square(weights[i] * (anchor[i] - place_[i]));
      Neighbour found = {squares, cell.boxes[k]};
      if (found < in_time && boxes_[found.second].time == image.time) in_time = found;
      if (nearest_.size() == CANDIDATES && squares >= nearest_.back().first) continue;
      if (nearest_.size() == CANDIDATES) nearest_.pop_back();
      nearest_.insert(std::upper_bound(nearest_.begin(), nearest_.end(), found), found);
    }
    work_ += 0.5 + 0.03 * size + cell.boxes.size() * (0.005 + 0.0001 * size);
    return in_time;
  }

  // Boxes for such a piece would fail without end. Carried on, it fails the box that is to blame.
  VECTORISED bool nears_a_wrong_anchor(const Image &image, const Piece &piece) {
    const Weights &weights = metric_.weights(image.state);
    for (int index : boxes_.discarded(image.state)) {
      const Box &wrong = boxes_[index];
      double to_piece = 0, to_point = 0;
      for (std::size_t i = 0; i < weights.size(); i++) {
        to_piece += square(weights[i] * (wrong.anchor[i] - piece.nearest_to(wrong.anchor[i], i)));
        to_point += square(weights[i] * (wrong.anchor[i] - image.forms[i].point));
      }
      work_ += 0.001 * weights.size();
      // A point that is not true may be that anchor itself.
      if (!image.is_true) to_point = std::max(to_point, square(wrong.scale));
      if (to_piece < square(1 - APPROACH) * to_point) return true;
    }
    return false;
  }

  static bool contains(const Bounds &box, const Bounds &image) {
    return std::equal(image.begin(), image.end(), box.begin(), std::less_equal());
  }

  // The piece's bounds, and then those of the frame's sums over the whole image.
  Bounds with_sums(const Image &image, const Piece &piece, int frame) {
    if (frame == NO_FRAME) return piece.bounds;
    if (std::exchange(measured_frame_, frame) != frame) {
      sums_ = bounds_of(frames_[frame].measured(image.forms, image.symbols));
    }
    Bounds bounds = piece.bounds;
    bounds.insert(bounds.end(), sums_.begin(), sums_.end());
    return bounds;
  }

  Box new_box(const Image &image, const Piece &piece) {
    Box box;
    box.state = image.state;
    box.cell = piece.cell;
    box.origin = image.source;
    box.path = image.path;
    box.is_anchor_true = image.is_true;
    for (const Form &form : image.forms) {
      box.anchor.push_back(piece.nearest_to(form.point, box.anchor.size()));
      box.is_anchor_true &= std::abs(box.anchor.back() - form.point) < 1e-6;
    }
    box.frame = frames_.nearest(box.anchor);
    if (box.frame != NO_FRAME) {
      StateForm anchor;
      for (double value : box.anchor) anchor.push_back(Form::between(value, value, value));
      box.anchor_sums = points_of(frames_[box.frame].measured(anchor, 0));
    }
    box.time = image.time;
    box.scale = piece.scale;
    box.ceiling = piece.ceiling;
    box.capacity = piece.capacity;
    return box;
  }

  const Settings &settings_;
  Boxes &boxes_;
  Metric &metric_;
  Frames &frames_;
  double &work_;

  // Of the image that is landing.
  std::vector<Piece> pieces_;
  std::vector<float> place_;
  std::vector<Neighbour> nearest_;
  int measured_frame_ = NO_FRAME;
  Bounds sums_;
};
