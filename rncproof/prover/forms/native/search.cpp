// The search for a carried invariant: boxes grow and shrink until every image has landed.
#include <cstdio>
#include <queue>

#include "walk.hpp"

enum Status { WORKING, REACHED_HORIZON, GAVE_UP };

// What a box's tree leads to. All lengths are counted from the box.
struct Summary {
  struct Edge {
    int box, generation, depth;

    bool operator<(const Edge &other) const {
      return std::tie(box, generation, depth) < std::tie(other.box, other.generation, other.depth);
    }
  };
  std::vector<Edge> edges;
  // Every word of at most `reach` letters ends at a judged arrival, or passes an edge.
  double reach = 0, cost = 0, leaves = 0;
};

class Search {
 public:
  double work = 0;
  // What the last survey found: the length that is proved, and the checker's work for that.
  double length = -1, cost = 0;

  explicit Search(Problem problem)
      : problem_(std::move(problem)), metric_(problem_.step, problem_.machine, problem_.seed, work),
        boxes_(problem_.settings, problem_.machine, metric_, work),
        walk_(problem_, boxes_, metric_, work) {
    metric_.local = problem_.settings.x[20];
    metric_.floor = problem_.settings.x[21];
    enter_start();
  }

  // Works for about `budget`, or until a true run seems wrong.
  Status advance(double budget, double horizon) {
    double limit = work + budget;
    walk_.wrong_word.clear();
    has_given_up_ = !start_.is_judged;
    // The horizon may have come closer.
    if (horizon < horizon_) waiting_.clear();
    horizon_ = horizon;
    while (!has_given_up_ && work < limit && walk_.wrong_word.empty()) {
      if (waiting_.empty()) {
        survey(horizon);
        if (waiting_.empty()) return REACHED_HORIZON;
      }
      int box = waiting_.front();
      waiting_.pop_front();
      visit(box, horizon, limit);
    }
    return has_given_up_ ? GAVE_UP : WORKING;
  }

  // Finds each box's distance from the start, and the boxes whose trees fall short of the horizon.
  void survey(double horizon) {
    summaries_.resize(boxes_.count());
    distances_.assign(boxes_.count(), INFINITY);
    using Entry = std::pair<double, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (int box = 0; box < int(start_.landings.size()); box++) queue.push({distances_[box] = 0, box});
    length = start_.is_judged ? INFINITY : -1, cost = 0;
    waiting_.clear();
    while (!queue.empty()) {
      auto [distance, box] = queue.top();
      queue.pop();
      if (distance > distances_[box]) continue;
      const Summary &summary = summaries_[box];
      double reach = boxes_[box].is_settled ? summary.reach : 0;
      for (auto [target, generation, depth] : summary.edges) {
        if (boxes_[target].generation != generation) {
          reach = std::min<double>(reach, depth);
        } else if (distance + depth < distances_[target]) {
          queue.push({distances_[target] = distance + depth, target});
        }
      }
      length = std::min(length, distance + reach);
      if (distance < horizon) cost += summary.cost;
      if (distance + reach < horizon) waiting_.push_back(box);
      work += 0.2 + 0.01 * summary.edges.size();
    }
    choose_waiting();
  }

  // A proof up to `length`: the trees of the start, and then the boxes with theirs.
  std::vector<double> proof() {
    int starts = start_.landings.size(), count = 0;
    numbers_.assign(boxes_.count(), NO_BOX);
    for (int box = starts; box < boxes_.count(); box++) {
      if (distances_[box] < length) numbers_[box] = count++;
    }
    std::vector<double> out = {double(starts)};
    for (int box = 0; box < starts; box++) {
      out.push_back(boxes_[box].state);
      write(boxes_[box].tree, length, out);
    }
    out.push_back(count);
    for (int box = starts; box < boxes_.count(); box++) {
      if (numbers_[box] == NO_BOX) continue;
      out.push_back(boxes_[box].state);
      out.insert(out.end(), boxes_[box].bounds.begin(), boxes_[box].bounds.end());
      write(boxes_[box].tree, length - distances_[box], out);
    }
    return out;
  }

  // For each box that words reach: its state, whether it is closed, its scale, and its bounds.
  std::vector<double> boxes() {
    std::vector<double> out;
    for (std::size_t box = 0; box < distances_.size(); box++) {
      if (distances_[box] == INFINITY || boxes_[box].is_start()) continue;
      const Box &one = boxes_[box];
      out.insert(out.end(), {double(one.state), double(is_closed(box)), one.scale, summaries_[box].leaves});
      out.insert(out.end(), one.bounds.begin(), one.bounds.end());
      for (float kept : metric_.of_state(one.state).retention) out.push_back(std::pow(kept, 1.0 / Metric::STEPS));
    }
    return out;
  }

  std::vector<double> progress() {
    double reached = std::count_if(distances_.begin(), distances_.end(),
                                   [](double distance) { return distance < INFINITY; });
    return {work, length, cost, reached, walk_.images, walks_, failures_[OUTPUT_IN_DOUBT],
            failures_[TREE_TOO_LARGE], failures_[OUT_OF_RANGE]};
  }

  std::vector<double> wrong_word() { return {walk_.wrong_word.begin(), walk_.wrong_word.end()}; }

 private:
  static constexpr double LEAST_SCALE = 1e-5;

  // The first boxes hold the start, one for each state that the run may go on from.
  void enter_start() {
    const Bounds &ends = problem_.start;
    for (std::size_t b = 0; b < ends.size(); b += 2) {
      start_forms_.push_back(Form::between(-ends[b + 1], ends[b], (ends[b] - ends[b + 1]) / 2));
    }
    Evaluator evaluator(problem_.step, work);
    for (int move : problem_.prefix) {
      evaluator.load(start_forms_, 0, false);
      evaluator.step(move);
      start_forms_ = evaluator.image;
      if (evaluator.is_invalid) return;
    }
    walk_.judge(start_forms_, 0, problem_.machine.initial, false, start_);
    for (const Landing &landing : start_.landings) {
      Box box;
      box.state = landing.state;
      for (const Form &form : start_forms_) box.anchor.push_back(form.point);
      box.scale = problem_.settings.first_scale;
      box.capacity = INFINITY;
      boxes_.add(box);
    }
  }

  bool is_closed(int box) {
    const Summary &summary = summaries_[box];
    auto holds = [&](Summary::Edge edge) { return boxes_[edge.box].generation == edge.generation; };
    return boxes_[box].is_settled && summary.reach == INFINITY &&
           std::all_of(summary.edges.begin(), summary.edges.end(), holds);
  }

  void choose_waiting() {
    if (problem_.settings.is_timed) {
      // Only earlier boxes can enlarge a box, so the earliest ones need just one walk.
      double first = INFINITY;
      for (int box : waiting_) first = std::min(first, boxes_[box].time);
      auto is_later = [&](int box) { return boxes_[box].time > first; };
      waiting_.erase(std::remove_if(waiting_.begin(), waiting_.end(), is_later), waiting_.end());
      return;
    }
    int mode = problem_.settings.x[22];
    if (mode == 1) {
      auto is_regrown = [&](int box) { return !boxes_[box].is_settled && !boxes_[box].walked.empty(); };
      auto fresh = std::count_if(waiting_.begin(), waiting_.end(), [&](int box) { return !is_regrown(box); });
      if (fresh > problem_.settings.x[23] * waiting_.size())
        waiting_.erase(std::remove_if(waiting_.begin(), waiting_.end(), is_regrown), waiting_.end());
    }
    if (mode == 2) std::sort(waiting_.begin(), waiting_.end());
    if (mode == 3) std::reverse(waiting_.begin(), waiting_.end());
  }

  void visit(int index, double horizon, double limit) {
    Box &box = boxes_[index];
    if (box.sensitivity.retention.empty()) {
      box.sensitivity = metric_.sample(box.state, box.anchor);
      box.sensitivity.retention.resize(1);
    }
    if (!box.is_settled) {
      if (!box.is_start()) boxes_.widen(index);
      box.walked = box.bounds;
      box.tree.clear();
      box.load = 0;
      box.is_settled = true;
    }
    boxes_.begin_walk();
    Failure failure = walk_.run(index, box.is_start() ? start_forms_ : forms_of(box), horizon, limit);
    walks_++;
    failures_[failure]++;
    if (problem_.settings.x[24] > 0 && walks_ > problem_.settings.x[24] && walks_ < problem_.settings.x[24] + 60) {
      const Weights &w = boxes_.weights_of(box);
      int top = 0; double most = 0;
      for (size_t i = 0; i < w.size(); i++) { double r = w[i] * (squashed(box.walked[2*i]) + squashed(box.walked[2*i+1])) / 2; if (r > most) most = r, top = i; }
      printf("box %d q%d gen %d scale %.3g size %.3g ceil %.3g load %.1f/%.0f fail %d top %d %.3g [%.4g %.4g] ret %.3f depth %d\n", index, box.state, box.generation, box.scale, size_of(box.walked, w), box.ceiling, box.load, box.capacity, failure, top, most, -box.walked[2*top+1], box.walked[2*top], metric_.of_state(box.state).retention[top], walk_.depth());
    }
    if (failure) {
      boxes_.undo_walk();
      if (failure == TREE_TOO_LARGE) box.capacity *= problem_.settings.relenting;
      boxes_.shrink(box);
      has_given_up_ = box.is_start() || box.scale < (problem_.settings.is_timed ? 1e-12 : LEAST_SCALE);
    }
    summaries_.resize(boxes_.count());
    summaries_[index] = summarised(box);
  }

  static StateForm forms_of(const Box &box) {
    StateForm forms;
    for (std::size_t i = 0; i < box.anchor.size(); i++) {
      double low = -box.walked[2 * i + 1] - UNIT, high = box.walked[2 * i] + UNIT;
      forms.push_back(Form::between(low, high, box.anchor[i]));
    }
    return forms;
  }

  Summary summarised(const Box &box) {
    Summary summary;
    summary.reach = box.tree.empty() ? 0 : INFINITY;
    add_to(summary, box.tree, 1);
    std::vector<Summary::Edge> &edges = summary.edges;
    std::sort(edges.begin(), edges.end());
    auto same = [](auto &a, auto &b) { return a.box == b.box && a.generation == b.generation; };
    edges.erase(std::unique(edges.begin(), edges.end(), same), edges.end());
    return summary;
  }

  void add_to(Summary &summary, const std::vector<Arrival> &arrivals, int depth) {
    summary.cost += problem_.form_cost + depth * problem_.form_cost_per_depth;
    for (const Arrival &arrival : arrivals) {
      summary.cost += problem_.image_cost + depth * problem_.image_cost_per_depth;
      for (const Landing &landing : arrival.landings) {
        if (!landing.next.empty()) {
          add_to(summary, landing.next, depth + 1);
          continue;
        }
        summary.leaves++;
        if (landing.box == NO_BOX) summary.reach = std::min<double>(summary.reach, depth);
        else summary.edges.push_back({landing.box, landing.generation, depth});
      }
    }
  }

  // A tree in prefix order. A landing is the number of a box, or one of these.
  static constexpr double CARRIED = -1, OPEN = -2;

  void write(const std::vector<Arrival> &arrivals, double letters_left, std::vector<double> &out) {
    out.push_back(letters_left > 0 ? CARRIED : OPEN);
    if (letters_left <= 0) return;
    for (const Arrival &arrival : arrivals) {
      out.push_back(arrival.landings.size());
      for (const Landing &landing : arrival.landings) {
        out.push_back(landing.state);
        bool lands = walk_.has_landed(landing) && numbers_[landing.box] != NO_BOX;
        if (lands) out.push_back(numbers_[landing.box]);
        else write(landing.next, letters_left - 1, out);
      }
    }
  }

  Problem problem_;
  Metric metric_;
  Boxes boxes_;
  Walk walk_;
  StateForm start_forms_;
  Arrival start_;
  std::vector<Summary> summaries_;
  std::vector<double> distances_;
  std::vector<int> numbers_;
  std::deque<int> waiting_;
  bool has_given_up_ = false;
  double horizon_ = 0, walks_ = 0, failures_[4] = {};
};

// The interface that `kernel.py` calls. An answer stays valid until the thread's next call.
namespace {

const double *answer(std::vector<double> numbers) {
  thread_local std::vector<double> kept;
  kept = std::move(numbers);
  kept.insert(kept.begin(), kept.size());
  return kept.data();
}

}  // namespace

extern "C" {

Search *search_new(const double *numbers) {
  Problem problem;
  Reader{numbers}(problem);
  return new Search(std::move(problem));
}

void search_delete(Search *search) { delete search; }

int search_advance(Search *search, double budget, double horizon) {
  return search->advance(budget, horizon);
}

const double *search_progress(Search *search) { return answer(search->progress()); }
const double *search_wrong_word(Search *search) { return answer(search->wrong_word()); }
const double *search_proof(Search *search) { return answer(search->proof()); }
const double *search_boxes(Search *search) { return answer(search->boxes()); }
}
