// The least boxes that a partition allows, with the history of their growth.
#pragma once

#include <deque>
#include <utility>

#include "images.hpp"
#include "partition.hpp"

namespace cells {

// A *version* is a box as it was when its images were taken.
struct History {
  struct Version {
    int cell, last_arrival;
  };

  // The image of `version` under `move` enlarged the box of `cell`, as the arrival `earlier` had.
  struct Arrival {
    int version, move, cell, earlier;
  };

  std::size_t width;
  std::vector<Version> versions = {};
  std::vector<Arrival> arrivals = {};
  // For each bound of each version: its value, and the arrival that last raised it. That is
  // complemented if the image was cut there, so that the bound is a wall.
  Bounds bounds = {};
  std::vector<int> causes = {};
  // The versions whose output is in doubt.
  std::vector<int> failures = {};

  const double *box(int version) const { return &bounds[version * width]; }
  bool is_wall(int version, int bound) const { return causes[version * width + bound] < 0; }

  const Arrival &cause(int version, int bound) const {
    int cause = causes[version * width + bound];
    return arrivals[cause < 0 ? ~cause : cause];
  }

  double bytes() const { return 12.0 * bounds.size() + 16.0 * (arrivals.size() + versions.size()); }

  // Keeps the memory.
  void clear() {
    versions.clear();
    arrivals.clear();
    bounds.clear();
    causes.clear();
    failures.clear();
  }
};

enum Status { GROWING, CLOSED, FAILED, HOPELESS };

class Growth {
 public:
  History history;
  // How many boxes have been reached, their images, and the pieces of the latest ones.
  double boxes = 0, images = 0, pieces = 0;

  Growth(const Problem &problem, Partition &partition, double &work)
      : history{std::size_t(problem.bounds())}, problem_(problem), partition_(partition),
        work_(work), images_(problem, work), readout_(problem.machine.readout, false, work) {}

  double *box(int cell) { return &partition_.boxes[cell * history.width]; }
  bool is_reached(int cell) { return *box(cell) > -INFINITY; }

  Margin margin(const double *box, int state) {
    return margin_of(box, state, problem_.machine, readout_);
  }

  // From no boxes but those of the start.
  Status restart() {
    partition_.boxes.assign(partition_.count() * history.width, -INFINITY);
    forget();
    const Bounds &start = images_.of_start();
    arrive(start, problem_.machine.initial, NONE, NONE);
    work_ += 0.001 * partition_.boxes.size();
    return runs_away(start.data()) ? HOPELESS : GROWING;
  }

  // Keeps the boxes, but not how they came about.
  void forget() {
    for (const History::Arrival &arrival : history.arrivals) cells_[arrival.cell] = {};
    cells_.resize(partition_.count());
    causes_.resize(partition_.boxes.size());
    history.clear();
    waiting_.clear();
    deferred_.clear();
    least_rise_ = FIRST_LEAST_RISE;
    boxes = images = pieces = 0;
  }

  // Its box has changed, so its images must be taken again.
  void note_rise(int index, int version = NONE, int move = NONE) {
    Cell &cell = cells_[index];
    if (cell.last_arrival == NONE) {
      boxes++;
      images += problem_.machine.states[partition_.states[index]].offers.size();
    }
    history.arrivals.push_back({version, move, index, cell.last_arrival});
    cell.last_arrival = history.arrivals.size() - 1;
    if (!std::exchange(cell.is_waiting, true)) waiting_.push_back(index);
  }

  // Grows the boxes until they hold all their images, or for a while after one has failed.
  VECTORISED Status advance(double budget, bool stops_at_once) {
    for (double limit = work_ + budget; work_ < limit;) {
      if (!history.failures.empty()) {
        // More failures show more of what is wrong, but what grows much later is mostly spurious.
        bool is_late = int(history.versions.size()) > 1.3 * history.failures.front() + 10;
        if (stops_at_once || is_late || waiting_.empty()) return FAILED;
      }
      if (history.bytes() > MOST_BYTES) return history.failures.empty() ? HOPELESS : FAILED;
      if (waiting_.empty() && deferred_.empty()) return CLOSED;
      waiting_.empty() ? take_up_deferred() : visit_next();
    }
    return GROWING;
  }

 private:
  static constexpr double MOST_BYTES = 3e8;
  // A box this large belongs to an unbounded neuron that is running away.
  static constexpr double RUNAWAY = 1e6;
  // A box that has risen by a small share of its width waits until no box has risen by more. Many
  // small rises are then handed on together.
  static constexpr double FIRST_LEAST_RISE = 0.2, LEAST_WIDTH = 0.02;

  struct Cell {
    int latest = NONE, last_arrival = NONE, pieces = 0;
    bool is_waiting = false, is_deferred = false;
  };

  void take_up_deferred() {
    least_rise_ /= 4;
    for (int index : deferred_) {
      if (!std::exchange(cells_[index].is_deferred, false)) continue;
      if (!std::exchange(cells_[index].is_waiting, true)) waiting_.push_back(index);
    }
    deferred_.clear();
  }

  bool has_risen_enough(int index) {
    if (cells_[index].latest == NONE) return true;
    const double *now = box(index), *before = history.box(cells_[index].latest);
    int count = 0;
    for (int i = 0; i < problem_.step.size; i++) {
      double rise = std::max(now[2 * i] - before[2 * i], now[2 * i + 1] - before[2 * i + 1]);
      count += rise >= least_rise_ * (width_of(before, i) + LEAST_WIDTH);
    }
    work_ += 0.02 + 0.001 * history.width;
    return count > 0;
  }

  void visit_next() {
    int index = waiting_.front(), state = partition_.states[index];
    waiting_.pop_front();
    Cell &cell = cells_[index];
    cell.is_waiting = false;
    if (!has_risen_enough(index)) {
      if (!std::exchange(cell.is_deferred, true)) deferred_.push_back(index);
      return;
    }
    cell.is_deferred = false;
    int version = cell.latest = add_version(index);
    if (fails(box(index), state)) {
      history.failures.push_back(version);
      cell.is_waiting = true;  // So it never enters the queue again.
      return;
    }
    images_.load(box(index));
    pieces -= std::exchange(cell.pieces, 0);
    for (Offer offer : problem_.machine.states[state].offers) {
      cell.pieces += arrive(images_.under(offer.move), offer.arrival, version, offer.move);
    }
    pieces += cell.pieces;
  }

  int add_version(int index) {
    history.versions.push_back({index, cells_[index].last_arrival});
    history.bounds.insert(history.bounds.end(), box(index), box(index) + history.width);
    auto causes = causes_.begin() + index * history.width;
    history.causes.insert(history.causes.end(), causes, causes + history.width);
    work_ += 0.05 + 0.002 * history.width;
    return history.versions.size() - 1;
  }

  bool runs_away(const double *box) const {
    return std::any_of(box, box + history.width, [](double x) { return x > RUNAWAY; });
  }

  bool fails(const double *box, int state) {
    return runs_away(box) || !(margin(box, state).value > problem_.least_margin);
  }

  // Returns the number of the image's pieces.
  int arrive(const Bounds &image, int state, int version, int move) {
    int count = 0;
    auto enlarge = [&](int index) {
      count++;
      if (raise(index, piece_.data(), image.data())) note_rise(index, version, move);
    };
    piece_ = image;
    partition_.route(state, piece_.data(), enlarge);
    work_ += count * (0.05 + 0.001 * history.width);
    return count;
  }

  VECTORISED bool raise(int index, const double *piece, const double *image) {
    double *bounds = box(index);
    int width = history.width, *causes = &causes_[index * history.width];
    long count = 0;
    for (int b = 0; b < width; b++) count += piece[b] > bounds[b];
    if (count == 0) return false;
    int arrival = history.arrivals.size();
    for (int b = 0; b < width; b++) {
      int cause = piece[b] < image[b] ? ~arrival : arrival;
      causes[b] = piece[b] > bounds[b] ? cause : causes[b];
      bounds[b] = std::max(bounds[b], piece[b]);
    }
    return true;
  }

  const Problem &problem_;
  Partition &partition_;
  double &work_;
  Images images_;
  Intervals readout_;
  Bounds piece_;
  std::vector<Cell> cells_;
  // As those of `history`, for the present boxes.
  std::vector<int> causes_;
  std::deque<int> waiting_;
  std::vector<int> deferred_;
  double least_rise_ = FIRST_LEAST_RISE;
};

}  // namespace cells
