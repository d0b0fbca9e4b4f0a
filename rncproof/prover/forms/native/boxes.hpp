// Boxes that grow round true states, their anchors, and the rule by which images land in them.
#pragma once

#include <deque>

#include "metric.hpp"

constexpr int NO_BOX = -1;

struct Arrival;

// Where an image goes on from one state of the machine: into a box, or through more letters.
struct Landing {
  int state, box = NO_BOX, generation = 0;
  std::vector<Arrival> next = {};
};

// The image under one move. Once its output is judged, it has a landing for each live state.
struct Arrival {
  bool is_judged = false;
  std::vector<Landing> landings;
};

// The upper end of each coordinate, and then the negated lower end: more is always wider.
using Bounds = std::vector<double>;

struct Box {
  int state;
  // The anchor is reached from that of the box `origin` by the moves of `path`.
  std::vector<double> anchor;
  int origin = NO_BOX;
  std::vector<int> path;
  // In a proof up to a length, no image lands here after fewer letters.
  double time = 0;

  // It takes in images that are about `scale` near and small, but none larger than `ceiling`.
  double scale, ceiling = INFINITY;
  // It fails when the nodes that its tree carries, its `load`, are more than its `capacity`.
  double capacity, load = 0;
  // How often it has failed, and so started again from its anchor.
  int generation = 0;
  Sensitivity sensitivity;

  // `tree` was computed for the bounds `walked`. It is current while the box is `settled`.
  Bounds bounds, walked;
  std::vector<Arrival> tree;
  bool is_settled = false;
  // For each bound, the box whose image last raised it, and how many walks followed a rise.
  std::vector<int> causes, rises;

  bool is_start() const { return origin == NO_BOX; }
};

// An image that is about to land, with its true state.
struct Image {
  int state, source;
  double time;
  const StateForm &forms;
  const std::vector<int> &path;
};

struct Settings {
  // Whether boxes are kept apart by the number of letters read, for a proof up to a length.
  bool is_timed;
  // A box that fails has its scale multiplied by `shrinking`, and, if its tree was too large,
  // its capacity by `relenting`.
  double capacity, relenting, shrinking;
  // A smaller box would do little for a node that is nearly linear in it, so that is a light load.
  double linear_load;
  double first_scale;
  // A box of a larger scale must exclude each case of the machine that its anchor excludes.
  double undecided_scale;
  std::vector<double> x;

  void read(Reader &in) {
    in(is_timed, capacity, relenting, shrinking, linear_load, first_scale, undecided_scale, x);
  }
};

class Boxes {
 public:
  Boxes(const Settings &settings, const Machine &machine, Metric &metric, double &work)
      : settings_(settings), machine_(machine), metric_(metric), work_(work),
        by_state_(machine.states.size()) {}

  Box &operator[](int box) { return boxes_[box]; }
  int count() const { return boxes_.size(); }

  int add(Box box) {
    std::vector<float> &places = by_state_[box.state].places;
    if (!box.is_start()) {
      for (double value : box.anchor) places.push_back(squashed(value));
      by_state_[box.state].boxes.push_back(count());
    }
    boxes_.push_back(std::move(box));
    reset(boxes_.back());
    return count() - 1;
  }

  // A box near the image that holds it already.
  VECTORISED int holder(const Image &image) {
    bounds_.clear();
    place_.clear();
    for (const Form &form : image.forms) {
      bounds_.insert(bounds_.end(), {form.high, -form.low});
      place_.push_back(squashed(form.point));
    }
    find_nearest(image);
    for (auto [distance, box] : nearest_) {
      if (boxes_[box].time <= image.time && holds(boxes_[box].bounds, bounds_)) return box;
    }
    return NO_BOX;
  }

  // After `holder` has found none: a box that is enlarged or made for the image, unless that is
  // too large. `transient` is the share of each radius that carrying would lessen.
  template <class Transient>
  int enlarged(const Image &image, Transient transient) {
    const std::vector<double> &x = settings_.x;
    const Weights &weights = metric_.of_state(image.state).weights;
    Box *like = nearest_.empty() ? nullptr : &boxes_[nearest_[0].second];
    auto is_within = [&](const Box &box) { return std::sqrt(least_in_time_) <= x[4] * box.scale; };
    if (like && is_within(*like)) like = &boxes_[nearest_in_time_];
    bool is_sink = machine_.states[image.state].is_sink, is_near = like && is_within(*like);
    double scale = like ? like->scale : settings_.first_scale * (is_sink ? 4 : 1);
    double limit = scale * (!is_near ? x[7] : like->is_settled ? x[6] : x[5]);
    double size = size_of(bounds_, weights);
    if (like && size > like->ceiling) return NO_BOX;
    if (!(size <= limit) && !(size_of(bounds_, weights, transient()) <= limit)) return NO_BOX;
    int box = is_near ? nearest_in_time_ : add(new_box(image, like, scale));
    grow(box, image.source);
    return box;
  }

  // The growth of a walk counts only if the walk succeeds.
  void begin_walk() {
    before_walk_.clear();
    count_before_walk_ = count();
    is_saved_.assign(count(), false);
  }

  void undo_walk() {
    for (Saved &saved : before_walk_) {
      boxes_[saved.box].bounds = std::move(saved.bounds);
      boxes_[saved.box].is_settled = saved.was_settled;
    }
    for (; count() > count_before_walk_; boxes_.pop_back()) {
      OfState &of_state = by_state_[boxes_.back().state];
      of_state.boxes.pop_back();
      of_state.places.resize(of_state.places.size() - place_.size());
    }
  }

  // The box starts again from its anchor, and will take in less.
  void shrink(Box &box) {
    double size = size_of(box.walked, weights_of(box));
    // A box far larger than its scale owes that to slow units, so only its ceiling can lessen it.
    bool is_oversized = size > 4 * box.scale && size < 2 * box.ceiling;
    if (!is_oversized) box.scale = settings_.shrinking * std::clamp(settings_.x[8] * size, box.scale / 2, box.scale);
    box.ceiling = std::max(0.7 * std::min(box.ceiling, size), 0.85 * box.scale);
    box.generation++;
    reset(box);
  }

  // Gives the bounds that have risen some room, so that they need not rise again by a little.
  void widen(int index) {
    const std::vector<double> &x = settings_.x;
    Box &box = boxes_[index];
    const Weights &weights = weights_of(box), &retention = metric_.of_state(box.state).retention;
    Bounds wider = box.bounds;
    for (std::size_t b = 0; b < wider.size(); b++) {
      double bound = box.bounds[b], rise = box.walked.empty() ? 0 : bound - box.walked[b];
      if (!box.walked.empty() && rise <= 0 && x[15] == 0) continue;
      // Room costs much, since the first steps from a box magnify its width.
      double radius = (bound + box.bounds[b ^ 1]) / 2, reach = box.scale / weights[b / 2];
      double room = x[9] * radius + x[10] * reach / std::sqrt(wider.size()) + x[16] * rise;
      // A slow unit would hand its room on from box to box, and add more each time.
      room = std::min(room * (1 - retention[b / 2]), 0.1) + 1e-7;
      if (rise > 0 && ++box.rises[b] > x[11] && is_on_cycle(index, b)) {
        double leap = std::ldexp(rise, std::min<int>(box.rises[b] - x[11], x[17]));
        room += std::min({leap, x[12] * reach / squashing_slope(bound), 1 + std::abs(bound)});
        box.causes[b] = NO_BOX;
      }
      wider[b] = rounded_up(bound + room, room);
      // Most activations end there.
      for (double end : {1, 0}) wider[b] = bound <= end ? std::min(wider[b], end) : wider[b];
    }
    box.bounds = wider;
    work_ += 0.05 * wider.size();
  }

  const Weights &weights_of(const Box &box) {
    const Weights &own = box.sensitivity.weights;
    return own.empty() ? metric_.of_state(box.state).weights : own;
  }

 private:
  struct OfState {
    std::vector<int> boxes;
    std::vector<float> places;
  };

  struct Saved {
    int box;
    Bounds bounds;
    bool was_settled;
  };

  static bool holds(const Bounds &box, const Bounds &image) {
    return std::equal(box.begin(), box.end(), image.begin(), std::greater_equal());
  }

  // To as few decimals as the room allows, which keeps the certificate small.
  static double rounded_up(double bound, double room) {
    double scale = 1;
    while (scale * room < 2) scale *= 10;
    return std::ceil(bound * scale) / scale;
  }

  static void reset(Box &box) {
    box.bounds.clear();
    for (double value : box.anchor) box.bounds.insert(box.bounds.end(), {value, -value});
    box.walked.clear();
    box.tree.clear();
    box.is_settled = false;
    box.causes.assign(box.bounds.size(), NO_BOX);
    box.rises.assign(box.bounds.size(), 0);
  }

  Box new_box(const Image &image, const Box *like, double scale) {
    Box box;
    box.state = image.state;
    for (const Form &form : image.forms) box.anchor.push_back(form.point);
    box.origin = image.source;
    box.path = image.path;
    box.time = image.time;
    box.scale = scale;
    box.ceiling = like ? like->ceiling : INFINITY;
    box.capacity = like ? like->capacity : settings_.capacity;
    if (like) box.sensitivity.weights = like->sensitivity.weights;
    return box;
  }

  void grow(int index, int source) {
    Box &box = boxes_[index];
    if (index < count_before_walk_ && !is_saved_[index]) {
      before_walk_.push_back({index, box.bounds, box.is_settled});
      is_saved_[index] = true;
    }
    for (std::size_t b = 0; b < bounds_.size(); b++) {
      if (bounds_[b] > box.bounds[b]) box.bounds[b] = bounds_[b], box.causes[b] = source;
    }
    box.is_settled = false;
  }

  // Whether the bound's rises feed on themselves. It may then leap ahead, but in one box of the
  // cycle only: if all leapt, each would drive the next one further.
  bool is_on_cycle(int index, int bound) const {
    int box = index;
    for (int hops = 0; hops < 32 && box != NO_BOX && box < count(); hops++) {
      box = boxes_[box].causes[bound];
      if (box == index) return true;
    }
    return false;
  }

  void find_nearest(const Image &image) {
    const OfState &of_state = by_state_[image.state];
    const float *weights = metric_.of_state(image.state, image.forms).weights.data();
    std::size_t size = place_.size(), most = settings_.x[13];
    least_in_time_ = INFINITY;
    nearest_.clear();
    nearest_in_time_ = NO_BOX;
    for (std::size_t k = 0; k < of_state.boxes.size(); k++) {
      const float *anchor = &of_state.places[k * size];
      float squares = 0;
      for (std::size_t i = 0; i < size; i++) squares += square(weights[i] * (anchor[i] - place_[i]));
      std::pair found = {squares, of_state.boxes[k]};
      if (squares < least_in_time_ && boxes_[found.second].time == image.time) {
        least_in_time_ = squares;
        nearest_in_time_ = found.second;
      }
      if (nearest_.size() == most && squares >= nearest_.back().first) continue;
      if (nearest_.size() == most) nearest_.pop_back();
      nearest_.insert(std::upper_bound(nearest_.begin(), nearest_.end(), found), found);
    }
    work_ += 0.5 + 0.02 * size + of_state.boxes.size() * (0.004 + 0.0001 * size);
  }

  const Settings &settings_;
  const Machine &machine_;
  Metric &metric_;
  double &work_;
  std::deque<Box> boxes_;
  std::vector<OfState> by_state_;

  // Of the image that is landing.
  Bounds bounds_, hull_;
  std::vector<float> place_;
  std::vector<std::pair<float, int>> nearest_;
  int nearest_in_time_ = NO_BOX;
  float least_in_time_ = INFINITY;

  std::vector<Saved> before_walk_;
  std::vector<bool> is_saved_;
  int count_before_walk_ = 0;
};
