// The search for a carried invariant: boxes grow and shrink until every image has landed.
#include <queue>

#include "pruning.hpp"
#include "writing.hpp"

enum Status { WORKING, REACHED_HORIZON, GAVE_UP };

class Search {
 public:
  explicit Search(Problem problem)
      : problem_(std::move(problem)),
        metric_(problem_.step, problem_.machine, problem_.seed, work_),
        boxes_(problem_.settings, problem_.machine, metric_),
        frames_(problem_.clusters,
                {problem_.step, problem_.letters(), problem_.sums, problem_.settings.is_bounded,
                 problem_.seed, work_},
                work_),
        walk_(problem_, boxes_, metric_, frames_, work_),
        pruner_(problem_, boxes_, walk_, summaries_) {
    enter_start();
  }

  // Works on a proof up to `horizon` letters for about `budget`, or until a true run seems wrong.
  Status advance(double budget, double horizon) {
    if (!start_.holds) return GAVE_UP;
    if (std::exchange(horizon_, horizon) != horizon) waiting_.clear();
    walk_.wrong_word.clear();
    for (double limit = work_ + budget; work_ < limit && walk_.wrong_word.empty();) {
      if (waiting_.empty()) survey();
      if (waiting_.empty()) return REACHED_HORIZON;
      int box = waiting_.front();
      waiting_.pop_front();
      if (!visit(box, limit)) return GAVE_UP;
    }
    return WORKING;
  }

  // Makes a proof for all lengths smaller, for about `budget` or to the end of a round of passes.
  // The search cannot go on after it.
  Status prune(double budget) {
    boxes_.freeze();
    for (double limit = work_ + budget; work_ < limit;) {
      if (pruner_.is_between_passes()) {
        survey();
        if (!pruner_.begin_pass(distances_)) return REACHED_HORIZON;
      } else {
        pruner_.move();
      }
    }
    return WORKING;
  }

  // Only after `advance` has reached its horizon.
  std::vector<double> proof() {
    if (boxes_.is_frozen()) survey();  // Pruning may have stopped within a pass.
    return ProofWriter(boxes_, start_.states.size(), distances_, length_).out;
  }

  // P and Gᵀ of each frame.
  std::vector<double> frames() {
    std::vector<double> out;
    for (int frame = 0; frame < frames_.count(); frame++) {
      for (const Matrix &matrix : {frames_[frame].fit.sums, frames_[frame].fit.gains}) {
        out.insert(out.end(), matrix.entries.begin(), matrix.entries.end());
      }
    }
    return out;
  }

  // A row for each box that words reach, with the fields of `Boxes` in `forms/kernel.py`.
  std::vector<double> boxes() {
    std::vector<double> out;
    for (std::size_t index = start_.states.size(); index < distances_.size(); index++) {
      if (distances_[index] == INFINITY) continue;
      const Box &box = boxes_[index];
      out.insert(out.end(), {double(box.state), double(reach(index) == INFINITY), box.scale});
      out.insert(out.end(), box.bounds.begin(), box.bounds.begin() + 2 * box.anchor.size());
      for (float kept : metric_.retention(box.state)) {
        out.push_back(std::pow(kept, 1.0 / Metric::STEPS));
      }
    }
    return out;
  }

  // The fields of `Progress` in `forms/kernel.py`.
  std::vector<double> progress() const {
    double reached = distances_.size() - std::count(distances_.begin(), distances_.end(), INFINITY);
    double failed = std::accumulate(failures_ + NONE + 1, std::end(failures_), 0.0);
    return {work_, length_, cost_, reached, walk_.images, walk_.symbols, failed,
            failures_[OUTPUT_IN_DOUBT]};
  }

  std::vector<double> wrong_word() const {
    return {walk_.wrong_word.begin(), walk_.wrong_word.end()};
  }

 private:
  // The first boxes hold the start, one for each state that the run may go on from.
  void enter_start() {
    const Bounds &ends = problem_.start;
    StateForm &forms = walk_.start;
    for (std::size_t b = 0; b < ends.size(); b += 2) {
      forms.push_back(Form::between(-ends[b + 1], ends[b], (ends[b] - ends[b + 1]) / 2));
    }
    Evaluator evaluator(problem_.step, work_);
    for (int move : problem_.prefix) {
      evaluator.load(forms, 0, false);
      evaluator.step(move);
      if (evaluator.is_invalid) return;
      forms = evaluator.image;
    }
    start_ = Judge(problem_.machine, work_).verdict(forms, 0, problem_.machine.initial, false);
    for (int state : start_.states) {
      Box box;
      box.state = state;
      box.anchor = points_of(forms);
      box.scale = problem_.settings.first_scale;
      box.capacity = INFINITY;
      boxes_.add(box);
    }
  }

  // Every word of at most so many letters from the box is judged, or passes through other boxes.
  double reach(int box) {
    double depth = boxes_[box].is_settled ? summaries_[box].open_depth : 0;
    for (const Summary::Edge &edge : summaries_[box].edges) {
      if (!boxes_.holds(edge.target)) depth = std::min(depth, edge.depth);
    }
    return depth;
  }

  // Dijkstra's search for each box's distance from the start. It also finds the length that is
  // proved so far, and the boxes whose trees fall short of the horizon.
  void survey() {
    summaries_.resize(boxes_.count());
    distances_.assign(boxes_.count(), INFINITY);
    using Entry = std::pair<double, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (std::size_t box = 0; box < start_.states.size(); box++) queue.push({distances_[box] = 0, box});
    length_ = INFINITY;
    cost_ = 0;
    std::vector<int> short_boxes;
    while (!queue.empty()) {
      auto [distance, box] = queue.top();
      queue.pop();
      if (distance > distances_[box]) continue;
      for (auto [target, depth, leaves] : summaries_[box].edges) {
        if (!boxes_.holds(target) || distance + depth >= distances_[target.box]) continue;
        queue.push({distances_[target.box] = distance + depth, target.box});
      }
      double length = distance + reach(box);
      length_ = std::min(length_, length);
      if (length < horizon_) short_boxes.push_back(box);
      if (distance < horizon_) cost_ += summaries_[box].cost;
      work_ += 0.3 + 0.015 * summaries_[box].edges.size();
    }
    choose_among(short_boxes);
  }

  // A box that has only grown is likely to grow again, so it waits for those that are new or have
  // lost a target. In a proof up to a length only earlier boxes can enlarge a box.
  void choose_among(const std::vector<int> &boxes) {
    auto rank = [&](int index) {
      const Box &box = boxes_[index];
      return problem_.settings.is_timed ? box.time : !box.is_settled && !box.walked.empty();
    };
    double first = INFINITY;
    for (int box : boxes) first = std::min(first, rank(box));
    for (int box : boxes) {
      if (rank(box) == first) waiting_.push_back(box);
    }
  }

  // Walks the box's tree. Returns false if there is no hope.
  bool visit(int index, double limit) {
    Box &box = boxes_[index];
    if (box.walked.empty() && box.generation == 1) metric_.sample(box.state, box.anchor);
    if (!box.is_settled) {
      if (!box.is_start()) boxes_.widen(index);
      box.walked = box.bounds;
      box.tree.clear();
      box.load = 0;
      box.is_settled = true;
    }
    boxes_.begin_walk();
    Failure failure = walk_.run(index, horizon_, limit);
    failures_[failure]++;
    if (failure) {
      boxes_.undo_walk();
      // A smaller box may need as large a tree.
      if (failure == TREE_TOO_LARGE) box.capacity *= 1.2;
      if (failure == WRONG_ANCHOR) boxes_.discard(index);
      else boxes_.refine(box);
    }
    summaries_.resize(boxes_.count());
    summaries_[index] = Summary(box.tree, problem_);
    work_ += 2 + 0.1 * box.bounds.size();
    // Up to a length, a tree can do without boxes altogether.
    double least_scale = problem_.settings.is_timed ? 1e-12 : 1e-5;
    // An image that got a box whatever its size would only get another like it.
    bool may_shrink = !box.is_start() && problem_.settings.longest_path == INFINITY;
    return !failure || (may_shrink && box.scale > least_scale);
  }

  double work_ = 0;
  Problem problem_;
  Metric metric_;
  Boxes boxes_;
  Frames frames_;
  Walk walk_;
  Verdict start_;
  std::vector<Summary> summaries_;
  Pruner pruner_;
  std::deque<int> waiting_;
  double horizon_ = 0, failures_[OUT_OF_RANGE + 1] = {};

  // What the last survey found.
  std::vector<double> distances_;
  double length_ = -1, cost_ = 0;
};

// The interface that `forms/kernel.py` calls.
extern "C" {

Search *forms_new(const double *numbers) {
  Problem problem;
  Reader{numbers}(problem);
  return new Search(std::move(problem));
}

void forms_delete(Search *search) { delete search; }

int forms_advance(Search *search, double budget, double horizon) {
  return search->advance(budget, horizon);
}

int forms_prune(Search *search, double budget) { return search->prune(budget); }

const double *forms_progress(Search *search) { return answer(search->progress()); }
const double *forms_wrong_word(Search *search) { return answer(search->wrong_word()); }
const double *forms_proof(Search *search) { return answer(search->proof()); }
const double *forms_frames(Search *search) { return answer(search->frames()); }
const double *forms_boxes(Search *search) { return answer(search->boxes()); }
}
