// A proof as the flat list of numbers that `proof.py` reads. It has only the boxes that the final
// images reach.
#pragma once

#include "images.hpp"
#include "partition.hpp"

namespace cells {

class ProofWriter {
 public:
  ProofWriter(const Problem &problem, const Partition &partition, double &work)
      : problem_(problem), partition_(partition), images_(problem, work),
        numbers_(partition.count(), NONE) {}

  std::vector<double> proof() {
    int initial = problem_.machine.initial;
    out_ = {1, double(initial)};
    if (problem_.ignores_empty) write_steps(initial);
    else write_target(initial, images_.of_start().data());
    std::size_t place_of_count = out_.size();
    out_.push_back(0);
    // The list grows while it is read.
    for (std::size_t k = 0; k < needed_.size(); k++) {
      int cell = needed_[k];
      out_.insert(out_.end(), {double(partition_.states[cell]), NONE});
      out_.insert(out_.end(), box(cell), box(cell + 1));
      write_steps(cell);
    }
    out_[place_of_count] = needed_.size();
    return out_;
  }

 private:
  const double *box(int cell) const { return partition_.boxes.data() + cell * problem_.bounds(); }

  void write_steps(int cell) {
    out_.push_back(CARRIED);
    images_.load(box(cell));
    for (Offer offer : problem_.machine.states[partition_.states[cell]].offers) {
      out_.insert(out_.end(), {1, double(offer.arrival)});
      write_target(offer.arrival, images_.under(offer.move).data());
    }
  }

  void write_target(int root, double *piece) {
    const Node &node = partition_.first_cut(root, piece);
    if (node.is_leaf()) return out_.push_back(number_of(node.link));
    std::size_t cut = out_.size(), last_side = 0;
    out_.insert(out_.end(), {CUT, double(node.coordinate), node.wall});
    Partition::for_each_side(node, piece, [&](int child) {
      last_side = out_.size();
      write_target(child, piece);
    });
    // Merged boxes may leave nothing for the wall to part.
    auto low = out_.begin() + cut + 3, high = out_.begin() + last_side;
    if (std::equal(low, high, high, out_.end())) out_.erase(out_.begin() + cut, high);
  }

  int number_of(int cell) {
    if (numbers_[cell] == NONE) {
      numbers_[cell] = needed_.size();
      needed_.push_back(cell);
    }
    return numbers_[cell];
  }

  const Problem &problem_;
  const Partition &partition_;
  Images images_;
  std::vector<int> numbers_, needed_;
  std::vector<double> out_;
};

}  // namespace cells
