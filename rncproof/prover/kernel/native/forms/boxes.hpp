// Boxes that grow round true states, their anchors, and what becomes of one that fails.
#pragma once

#include <deque>

#include "slices.hpp"

constexpr int NO_BOX = -1, NO_CELL = -1;

// Against a width that carrying does not lessen. A box that fails by it takes in only images below
// a ceiling, or is cut by a wall. Or such images are sliced before they land.
enum Remedy { CEILINGS, WALLS, SLICES };

struct Settings {
  // Whether boxes are kept apart by the number of letters read, for a proof up to a length.
  bool is_timed;
  // A `Remedy`.
  int remedy;
  double first_scale, first_capacity;
  // An image may enlarge a box whose anchor is within this share of its scale.
  double nearness;
  // A box that fails has its scale multiplied by this.
  double shrinking;
  // An image that carrying no longer shrinks may land at this many times the usual size.
  double stalled_size;
  // An image that has spread, and keeps its size, may land at this many times the scale.
  double spread_size;
  // A box of a larger scale must exclude each case of the machine that its anchor excludes.
  double undecided_scale;
  // The share of its radius by which a box is widened when it has grown.
  double room;
  // An image is nearly linear in its box if the box's own symbols give this share of its radius.
  double linear_share;
  // After so many letters, an image that is too large for any box gets one of its own.
  double longest_path;
  // For each coordinate: a bound that is beyond this and still leaps becomes absent.
  std::vector<double> last_bounds;
  std::vector<bool> is_bounded;

  void read(Reader &in) {
    in(is_timed, remedy, first_scale, first_capacity, nearness, shrinking, stalled_size,
       spread_size, undecided_scale, room, linear_share, longest_path, last_bounds);
    for (double bound : last_bounds) is_bounded.push_back(bound == INFINITY);
  }
};

struct Arrival;

struct Target {
  int box, generation;
};

// Where an image goes on from one state of the machine: into boxes, one for each of its pieces
// between the walls; through more letters; or as the two `parts` of a slice.
struct Landing {
  int state;
  std::vector<Target> targets = {};
  std::vector<Arrival> next = {};
  std::vector<Landing> parts = {};
  Slice slice = {};

  bool is_leaf() const { return next.empty() && parts.empty(); }
};

// The image under one move. Once its output is judged, it has a landing for each live state.
struct Arrival {
  bool is_judged = false;
  std::vector<Landing> landings;
};

// Walls divide the network's states, for each state of the machine, into a tree of cells.
struct Cell {
  int parent;
  // That of its first box.
  double scale;
  // A cell with a wall has two parts: `low`, and the one after it.
  int low = NO_CELL, coordinate = 0;
  double wall = 0;
  // Otherwise it has boxes, whose squashed anchors are the rows of `places`.
  std::vector<int> boxes = {};
  std::vector<float> places = {};
};

struct Box {
  int state, cell = NO_CELL, frame = NO_FRAME;
  // The moves of `path` lead to the anchor from that of the box `origin`, unless a wall or a
  // slice has moved it or an earlier one.
  std::vector<double> anchor, anchor_sums;
  int origin = NO_BOX;
  std::vector<int> path;
  bool is_anchor_true = true;
  // In a proof up to a length, no image lands here after fewer letters.
  double time = 0;

  // It takes in images that are about `scale` near and small, but none larger than `ceiling`.
  double scale, ceiling = INFINITY;
  // It fails when the nodes that its tree carries, its `load`, are more than its `capacity`.
  double capacity, load = 0;
  // How often it has started again from its anchor.
  int generation = 0;

  // `tree` was computed for the bounds `walked`. It is current while the box is `settled`.
  Bounds bounds, walked;
  std::vector<Arrival> tree;
  bool is_settled = false;
  // Once the boxes are frozen, the hull of the images that have landed here.
  Bounds arrivals;
  // For each bound, the box whose image last raised it, and how many walks followed a rise.
  std::vector<int> causes, rises;
  // The causes of `walked`. The latest ones would lead only round the boxes that were just walked.
  std::vector<int> walked_causes;
  // The coordinates that were slow in an image which would otherwise have been too large.
  std::vector<int> is_slow;

  bool is_start() const { return origin == NO_BOX; }
  // The bounds of a frame's sums follow those of the coordinates.
  bool bounds_a_sum(std::size_t b) const { return b / 2 >= anchor.size(); }

  void restart() {
    generation++;
    bounds.clear();
    for (double value : anchor) bounds.insert(bounds.end(), {value, -value});
    for (double value : anchor_sums) bounds.insert(bounds.end(), {value, -value});
    walked.clear();
    tree.clear();
    is_settled = false;
    causes.assign(bounds.size(), NO_BOX);
    walked_causes = causes;
    rises.assign(bounds.size(), 0);
    is_slow.assign(anchor.size(), false);
  }
};

class Boxes {
 public:
  Boxes(const Settings &settings, const Machine &machine, const Metric &metric)
      : settings_(settings), metric_(metric), discarded_(machine.states.size()) {
    for (const MachineState &state : machine.states) {
      // In a state that no letter leaves, one huge box often gives the right output.
      bool is_huge = state.is_sink && settings.remedy != SLICES;
      cells_.push_back({NO_CELL, settings.first_scale * (is_huge ? 4 : 1)});
    }
  }

  Box &operator[](int box) { return boxes_[box]; }
  int count() const { return boxes_.size(); }
  // The first cells are the roots, one for each state of the machine.
  const Cell &cell(int cell) const { return cells_[cell]; }

  const std::vector<int> &discarded(int state) const { return discarded_[state]; }

  bool holds(Target target) const { return boxes_[target.box].generation == target.generation; }

  bool has_landed(const Landing &landing) const {
    const std::vector<Target> &targets = landing.targets;
    return !targets.empty() &&
           std::all_of(targets.begin(), targets.end(), [&](Target one) { return holds(one); });
  }

  int add(Box box) {
    box.restart();
    boxes_.push_back(std::move(box));
    if (!boxes_.back().is_start()) enter_cell(count() - 1);
    return count() - 1;
  }

  // Images land only in the boxes of their cell.
  void enter_cell(int box) {
    Cell &cell = cells_[boxes_[box].cell];
    cell.boxes.push_back(box);
    for (double value : boxes_[box].anchor) cell.places.push_back(squashed(value));
  }

  void leave_cell(int box) {
    Cell &cell = cells_[boxes_[box].cell];
    auto entry = std::find(cell.boxes.begin(), cell.boxes.end(), box);
    if (entry == cell.boxes.end()) return;
    std::size_t size = boxes_[box].anchor.size();
    auto place = cell.places.begin() + (entry - cell.boxes.begin()) * size;
    cell.places.erase(place, place + size);
    cell.boxes.erase(entry);
  }

  void enlarge(int index, const Bounds &image, int source) {
    Box &box = boxes_[index];
    if (index < count_before_walk_ && !is_saved_[index]) {
      before_walk_.push_back({index, box.bounds, box.is_settled});
      is_saved_[index] = true;
    }
    for (std::size_t b = 0; b < image.size(); b++) {
      if (image[b] <= box.bounds[b]) continue;
      box.bounds[b] = image[b];
      box.causes[b] = source;
    }
    box.is_settled = false;
  }

  // What a walk adds and enlarges counts only if the walk succeeds.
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
      Cell &cell = cells_[boxes_.back().cell];
      cell.boxes.pop_back();
      cell.places.resize(cell.places.size() - boxes_.back().anchor.size());
    }
  }

  // Its anchor, which has been moved, leads to a wrong output. So no smaller box would do.
  void discard(int index) {
    leave_cell(index);
    discarded_[boxes_[index].state].push_back(index);
    boxes_[index].restart();
  }

  // The box has failed. It starts again from its anchor, and will take in less.
  void refine(Box &box) {
    const Weights &weights = metric_.weights(box.state);
    Weights slow(box.is_slow.begin(), box.is_slow.end());
    if (settings_.remedy == WALLS && size_of(box.walked, weights, slow) > TOO_WIDE * box.scale) {
      return add_wall(box, widest_slow_coordinate(box));
    }
    double size = size_of(box.walked, weights);
    bool has_ceiling = settings_.remedy == CEILINGS;
    // A box far larger than its scale owes that to slow units, so only its ceiling can lessen it.
    bool is_oversized = size > 4 * box.scale && size < 2 * box.ceiling;
    // If neither could fall, the box would fail in the same way for ever.
    bool is_ceiling_lowest = box.ceiling <= LOWEST_CEILING * box.scale;
    if (!has_ceiling || !is_oversized || is_ceiling_lowest) {
      box.scale = settings_.shrinking * std::clamp(1.3 * size, box.scale / 2, box.scale);
    }
    if (has_ceiling) {
      box.ceiling = std::max(0.7 * std::min(box.ceiling, size), LOWEST_CEILING * box.scale);
    }
    box.restart();
  }

  // Gives the bounds that have risen some room, so that they need not rise again by a little.
  void widen(int index) {
    Box &box = boxes_[index];
    Bounds wider = box.bounds;
    for (std::size_t b = 0; b < wider.size(); b++) {
      double bound = box.bounds[b];
      if (!box.walked.empty() && bound <= box.walked[b]) continue;
      double ahead = leap(index, b), room = usual_room(box, b) + ahead;
      wider[b] = rounded_up(bound + room, room);
      if (box.bounds_a_sum(b)) continue;
      bool is_endless = ahead > 0 && bound > settings_.last_bounds[b / 2];
      if (is_endless || bound == ABSENT) wider[b] = ABSENT;
      // Most activations end there.
      for (double end : {1, 0}) wider[b] = bound <= end ? std::min(wider[b], end) : wider[b];
    }
    for (int part = box.cell; cells_[part].parent != NO_CELL; part = cells_[part].parent) {
      const Cell &whole = cells_[cells_[part].parent];
      double &bound = wider[2 * whole.coordinate + (part != whole.low)];
      bound = std::min(bound, part == whole.low ? whole.wall : -whole.wall);
    }
    box.bounds = wider;
    box.walked_causes = box.causes;
  }

  // From now on, no box is added or enlarged.
  void freeze() { is_frozen_ = true; }
  bool is_frozen() const { return is_frozen_; }

  void note_arrival(int box, const Bounds &image) {
    Bounds &hull = boxes_[box].arrivals;
    hull.resize(image.size(), -INFINITY);
    for (std::size_t b = 0; b < hull.size(); b++) hull[b] = std::max(hull[b], image[b]);
  }

  // Takes back what it has grown for images that have since gone elsewhere, and most of its room.
  // Some must stay, since other slopes can put the checker's image outside ours by about 10⁻⁵.
  void tighten(int index) {
    Box &box = boxes_[index];
    const Bounds &hull = box.arrivals;
    for (std::size_t b = 0; b < hull.size(); b++) {
      double room = 0.002 * (hull[b] + hull[b ^ 1]) + 1e-4;
      box.bounds[b] = std::min(box.bounds[b], rounded_up(hull[b] + room, room));
    }
  }

 private:
  // Times the scale: the slow part of a box that calls for a wall, and the least ceiling.
  static constexpr double TOO_WIDE = 1.5, LOWEST_CEILING = 3;
  static constexpr int RISES_BEFORE_A_LEAP = 2, LONGEST_CYCLE = 32;

  struct Saved {
    int box;
    Bounds bounds;
    bool was_settled;
  };

  // In the units of one bound.
  double scale_of(const Box &box, std::size_t b) const {
    return box.scale / (box.bounds_a_sum(b) ? 1 : metric_.weights(box.state)[b / 2]);
  }

  // Room costs much, since the first steps from a box magnify its width.
  double usual_room(const Box &box, int b) const {
    double radius = (box.bounds[b] + box.bounds[b ^ 1]) / 2;
    double room = settings_.room * radius + 0.015 * scale_of(box, b) / std::sqrt(box.bounds.size());
    if (box.bounds_a_sum(b)) return room + 1e-7;
    // A slow unit would hand its room on from box to box, and add more each time. Slices take
    // that back, and need some room for the checker's rounding.
    double least = settings_.remedy == SLICES ? 0.2 : 0;
    return std::min(room * std::max(1.0 - metric_.retention(box.state)[b / 2], least), 0.1) + 1e-7;
  }

  // A bound whose rises feed on themselves leaps ahead, but in one box of the cycle only. If all
  // leapt, each would drive the next one further.
  double leap(int index, int b) {
    Box &box = boxes_[index];
    if (box.walked.empty() || ++box.rises[b] <= RISES_BEFORE_A_LEAP) return 0;
    int cause = box.causes[b];
    for (int hops = 0; cause != index; hops++) {
      if (cause == NO_BOX || cause >= count() || hops == LONGEST_CYCLE) return 0;
      cause = boxes_[cause].is_start() ? NO_BOX : boxes_[cause].walked_causes[b];
    }
    box.causes[b] = NO_BOX;
    double bound = box.bounds[b], scale = scale_of(box, b);
    int doublings = std::min(box.rises[b] - RISES_BEFORE_A_LEAP, 6);
    double wanted = std::ldexp(bound - box.walked[b], doublings);
    return std::min({wanted, 0.2 * scale / squashing_slope(bound), 1 + std::abs(bound)});
  }

  int widest_slow_coordinate(const Box &box) const {
    const Weights &weights = metric_.weights(box.state);
    Weights radii;
    for (std::size_t i = 0; i < weights.size(); i++) {
      radii.push_back(box.is_slow[i] * weights[i] * squashed_radius(box.walked, i));
    }
    return std::max_element(radii.begin(), radii.end()) - radii.begin();
  }

  // Divides the box's cell through the middle of the box. All that reach over the wall restart.
  void add_wall(const Box &failed, int i) {
    double wall = middle_of(-failed.walked[2 * i + 1], failed.walked[2 * i]);
    int whole = failed.cell, first_part = cells_.size();
    cells_.insert(cells_.end(), 2, {whole, failed.scale});
    std::vector<int> boxes = std::move(cells_[whole].boxes);
    cells_[whole] = {cells_[whole].parent, 0, first_part, i, wall};
    for (int index : boxes) {
      Box &box = boxes_[index];
      if (box.bounds[2 * i] > wall && -box.bounds[2 * i + 1] < wall) box.restart();
      box.cell = first_part + (box.bounds[2 * i] > wall);
      enter_cell(index);
    }
  }

  const Settings &settings_;
  const Metric &metric_;
  std::deque<Box> boxes_;
  std::vector<Cell> cells_;
  std::vector<std::vector<int>> discarded_;
  bool is_frozen_ = false;

  std::vector<Saved> before_walk_;
  std::vector<bool> is_saved_;
  int count_before_walk_ = 0;
};
