// The cell search: boxes grow in the cells of a partition, which is refined where outputs fail.
#include <optional>

#include "merging.hpp"
#include "runs.hpp"
#include "walls.hpp"
#include "writing.hpp"

namespace cells {

class Search {
 public:
  // The moves of a true run that the last refinement saw go wrong, if there was one.
  std::vector<double> wrong_word;

  explicit Search(Reader in) : problem_(read<Problem>(in)), partition_(read<Partition>(in)) {
    partition_.add_roots(problem_.machine.states.size());
  }

  Status restart(int decimals) {
    problem_.decimals = decimals;
    return growth_.restart();
  }

  Status grow(double budget) { return growth_.advance(budget, false); }

  // After a failed growth. Returns the fields of `Refinement` in `boxes/cells.py`.
  std::vector<double> refine() {
    Blame blame = blamer_.blame();
    wrong_word = runs_.explore(blame);
    std::vector<Halving> halvings =
        WallChooser(problem_, partition_, growth_.history, work_).choose(blame);
    std::vector<std::vector<int>> leaves = partition_.leaves();
    for (const Halving &halving : halvings) {
      partition_.add_wall(leaves[halving.cell][0], halving.wall);
    }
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

int cells_restart(Search *search, double decimals) { return search->restart(decimals); }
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
