// Chooses the cells to halve, and for each the coordinate that lowers its blamed bounds most.
#pragma once

#include "blame.hpp"

namespace cells {

struct Halving {
  double gain = 0;
  int cell = NONE;
  Node wall = {};
};

class WallChooser {
 public:
  WallChooser(const Problem &problem, const Partition &partition, const History &history,
              double &work)
      : problem_(problem), partition_(partition), history_(history), work_(work),
        images_(problem, work) {}

  // The few that have most of the gain, with the best first. The cells grow by a tenth at most.
  std::vector<Halving> choose(const Blame &blame) {
    std::size_t most = 1 + partition_.count() / 10;
    std::vector<Halving> halvings;
    for (auto &[cell, share] : blame.cells) {
      if (problem_.is_pinned(partition_.states[cell])) continue;
      halvings.push_back({weighted_radius(share.weights, history_.box(share.version)), cell});
    }
    // No wall gains more than the whole radius, which is quick to find.
    keep_best(halvings, 4 * most);
    for (Halving &halving : halvings) {
      halving = best_halving(halving.cell, blame.cells.at(halving.cell));
    }
    keep_best(halvings, halvings.size());
    double wanted = 0;
    for (const Halving &halving : halvings) wanted += WANTED_GAIN * halving.gain;
    std::size_t count = 0;
    while (count < std::min(most, halvings.size()) && wanted > 0) wanted -= halvings[count++].gain;
    halvings.resize(count);
    return halvings;
  }

 private:
  // Shares of the gain of all walls, and of a box's width.
  static constexpr double WANTED_GAIN = 0.9, LEEWAY = 0.2;
  static constexpr double TIE_BREAK = 0.03, COST_OF_CUTS = 5;
  static constexpr std::size_t MOST_ARRIVALS = 64;

  // An image that enlarged the box, and the weighted room that it leaves at each bound.
  struct Piece {
    Bounds bounds, room;
  };

  static void keep_best(std::vector<Halving> &halvings, std::size_t count) {
    auto is_useless = [](const Halving &halving) { return !(halving.gain > 1e-9); };
    halvings.erase(std::remove_if(halvings.begin(), halvings.end(), is_useless), halvings.end());
    std::stable_sort(halvings.begin(), halvings.end(),
                     [](auto &a, auto &b) { return a.gain > b.gain; });
    halvings.resize(std::min(count, halvings.size()));
  }

  VECTORISED Halving best_halving(int cell, const Blame::Share &share) {
    const double *box = history_.box(share.version);
    std::vector<Piece> pieces = pieces_of(share);
    double radius = weighted_radius(share.weights, box), least_width = 4 * problem_.grid();
    Halving best;
    for (int i = 0; i < problem_.step.size; i++) {
      double width = width_of(box, i);
      if (!(width > least_width)) continue;
      // Short decimals keep the certificate readable.
      double scale = 1;
      while (scale * width < 20) scale *= 10;
      Node wall = {i, NONE, std::rint(centre_of(box, i) * scale) / scale, LEEWAY * width};
      double gain = gain_of(wall, box, share.weights, pieces, radius) * problem_.preferences[i];
      if (gain > best.gain) best = {gain, cell, wall};
    }
    return best;
  }

  std::vector<Piece> pieces_of(const Blame::Share &share) {
    const double *box = history_.box(share.version);
    std::vector<Piece> pieces;
    int index = history_.versions[share.version].last_arrival;
    for (; index != NONE && pieces.size() < MOST_ARRIVALS;
         index = history_.arrivals[index].earlier) {
      const History::Arrival &arrival = history_.arrivals[index];
      if (arrival.version != NONE) images_.load(history_.box(arrival.version));
      const Bounds &image =
          arrival.version == NONE ? images_.of_start() : images_.under(arrival.move);
      Piece piece = {image, image};
      for (std::size_t b = 0; b < image.size(); b++) {
        piece.bounds[b] = std::min(image[b], box[b]);
        piece.room[b] = share.weights[b] * (box[b] - piece.bounds[b]);
      }
      pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  // Each half would be the hull of the pieces that reach it. This is the geometric mean of what the
  // two gain, plus a little of the weighted width, which breaks ties. A wall that cuts many pieces
  // counts for less, since both halves get all their other bounds, and the pieces multiply.
  double gain_of(const Node &wall, const double *box, const Weights &weights,
                 const std::vector<Piece> &pieces, double radius) {
    double product = 1, own = 0, cut = 0;
    for (int side : {0, 1}) {
      room_.assign(weights.size(), radius);
      for (const Piece &piece : pieces) {
        if ((side ? wall.above(piece.bounds.data()) : wall.below(piece.bounds.data())) <= 0) {
          continue;
        }
        for (std::size_t b = 0; b < room_.size(); b++) room_[b] = std::min(room_[b], piece.room[b]);
      }
      int bound = 2 * wall.coordinate + side;
      double cut_off = weights[bound] * (side ? wall.below(box) : wall.above(box));
      room_[bound] = std::max(room_[bound], cut_off);
      own += cut_off;
      product *= std::accumulate(room_.begin(), room_.end(), 0.0);
    }
    for (const Piece &piece : pieces) cut += wall.cuts(piece.bounds.data());
    work_ += 0.05 + (2 + pieces.size()) * (0.01 + 0.0003 * weights.size());
    return (std::min(std::sqrt(product), radius) + TIE_BREAK * own) /
           (1 + COST_OF_CUTS * cut / pieces.size());
  }

  const Problem &problem_;
  const Partition &partition_;
  const History &history_;
  double &work_;
  Images images_;
  Bounds room_;
};

}  // namespace cells
