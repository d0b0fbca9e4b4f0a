// The cell search: boxes grow in the cells of a partition, which is refined where outputs fail.
#include <optional>

#include "merging.hpp"
#include "runs.hpp"
#include "walls.hpp"

namespace cells {

// A proof as the flat list of numbers that `proof.py` reads. It has only the boxes that the final
// images reach.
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

class Search {
 public:
  // The moves of a true run that the last refinement saw go wrong, if there was one.
  std::vector<double> wrong_word;

  explicit Search(Reader in) : problem_(read<Problem>(in)), partition_(read<Partition>(in)) {
    partition_.add_roots(problem_.machine.states.size());
  }

  void restart(int decimals) {
    problem_.decimals = decimals;
    growth_.restart();
  }

  Status grow(double budget) { return growth_.advance(budget, false); }

  // After a failed growth. Returns the fields of `Refinement` in `boxes/cells.py`.
  std::vector<double> refine() {
    Blame blame = blamer_.blame();
    wrong_word = runs_.explore(blame);
    std::vector<Halving> halvings =
        WallChooser(problem_, partition_, growth_.history, work_).choose(blame);
    std::vector<std::vector<int>> leaves = partition_.leaves();
    for (const Halving &halving : halvings)
      partition_.add_wall(leaves[halving.cell][0], halving.wall);
    auto widest = std::max_element(blame.moves.begin(), blame.moves.end());
    return {halvings.empty() ? 0 : halvings[0].gain, double(widest - blame.moves.begin()), *widest,
            blame.rounding * problem_.grid() / 2 / blame.failures};
  }

  // Only for boxes that have closed. Returns false when no pair is left to try.
  bool merge(double budget) {
    for (double limit = work_ + budget; work_ < limit;) {
      if (!merger().merge()) return false;
    }
    return true;
  }

  bool shorten(double budget) { return merger().shorten(budget); }

  // The fields of `Progress` in `boxes/cells.py`.
  std::vector<double> progress() const {
    return {work_, growth_.boxes, growth_.images, growth_.pieces};
  }

  std::vector<double> partition() const { return partition_.written(); }
  std::vector<double> proof() { return ProofWriter(problem_, partition_, work_).proof(); }

 private:
  template <class T>
  static T read(Reader &in) {
    T value;
    in(value);
    return value;
  }

  Merger &merger() {
    return merger_ ? *merger_ : merger_.emplace(problem_, partition_, growth_, work_);
  }

  double work_ = 0;
  Problem problem_;
  Partition partition_;
  Growth growth_{problem_, partition_, work_};
  Blamer blamer_{problem_, partition_, growth_.history, work_};
  Runs runs_{problem_, partition_, work_};
  std::optional<Merger> merger_;
};

// The interface that `boxes/cells.py` calls.
extern "C" {

Search *cells_new(const double *numbers) { return new Search(Reader{numbers}); }
void cells_delete(Search *search) { delete search; }

int cells_restart(Search *search, double decimals) {
  search->restart(decimals);
  return GROWING;
}

int cells_grow(Search *search, double budget) { return search->grow(budget); }
int cells_merge(Search *search, double budget) { return search->merge(budget); }
int cells_shorten(Search *search, double budget) { return search->shorten(budget); }

const double *cells_refine(Search *search) { return answer(search->refine()); }
const double *cells_wrong_word(Search *search) { return answer(search->wrong_word); }
const double *cells_progress(Search *search) { return answer(search->progress()); }
const double *cells_partition(Search *search) { return answer(search->partition()); }
const double *cells_proof(Search *search) { return answer(search->proof()); }
}

}  // namespace cells
