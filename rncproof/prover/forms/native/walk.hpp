// Computes the tree of one box: each image lands if it can, and is carried on if not.
#pragma once

#include "boxes.hpp"

// All that a search is given.
struct Problem {
  Program step;
  Machine machine;
  // The ends of the start values, and the moves of the prefix.
  Bounds start;
  std::vector<int> prefix;
  int deepest, seed;
  // Roughly the checker's microseconds: for a form and for an image, and for each at each depth.
  double form_cost, image_cost, form_cost_per_depth, image_cost_per_depth;
  Settings settings;

  void read(Reader &in) {
    in(step, machine, start, prefix, deepest, seed);
    in(form_cost, image_cost, form_cost_per_depth, image_cost_per_depth, settings);
  }
};

enum Failure { NONE, OUTPUT_IN_DOUBT, TREE_TOO_LARGE, OUT_OF_RANGE };

class Walk {
 public:
  // The moves to the first true state on which floats saw a wrong output, if there was one.
  std::vector<int> wrong_word;
  double images = 0;

  Walk(const Problem &problem, Boxes &boxes, Metric &metric, double &work)
      : problem_(problem), machine_(problem.machine), boxes_(boxes), metric_(metric), work_(work),
        judge_(machine_, work) {
    for (int depth = 0; depth < problem.deepest; depth++) levels_.emplace_back(problem.step, work);
  }

  // Computes what the box's tree lacks, up to `horizon` letters from the start. When the work
  // reaches `limit`, the rest is left for later.
  Failure run(int box, const StateForm &forms, double horizon, double limit) {
    index_ = box, box_ = &boxes_[box], horizon_ = horizon, limit_ = limit;
    is_paused_ = false;
    path_.clear();
    radii_.clear();
    for (const Form &form : forms) radii_.push_back(form.error);
    return carry(forms, 0, box_->state, box_->tree, true);
  }

  // Gives the arrival a landing for each live state that the run may go on from.
  Failure judge(const StateForm &forms, int symbols, int state, bool is_strict, Arrival &arrival) {
    const MachineState &at = machine_.states[state];
    if (at.reads_output) {
      judge_.load(forms, symbols);
      Margins margins = judge_.margins(at.requirement);
      if (margins.point <= 0 && box_ && wrong_word.empty()) record_wrong_word();
      if (!(margins.form > Judge::LEAST_MARGIN)) return OUTPUT_IN_DOUBT;
    }
    std::vector<int> possible, certain;
    for (const Case &one : at.cases) {
      Margins margins = judge_.margins(one.exclusion);
      if (!one.exclusion.empty() && margins.form > Judge::LEAST_MARGIN) continue;
      possible.insert(possible.end(), one.states.begin(), one.states.end());
      if (margins.point < 0.01) certain.insert(certain.end(), one.states.begin(), one.states.end());
    }
    std::sort(possible.begin(), possible.end());
    possible.erase(std::unique(possible.begin(), possible.end()), possible.end());
    for (int next : possible) {
      if (is_strict && !std::count(certain.begin(), certain.end(), next)) return OUTPUT_IN_DOUBT;
      arrival.landings.push_back({next});
    }
    arrival.is_judged = true;
    return NONE;
  }

  int depth() const { return path_.size(); }

  bool has_landed(const Landing &landing) {
    return landing.box != NO_BOX && boxes_[landing.box].generation == landing.generation;
  }

 private:
  bool is_done(const Arrival &arrival, int depth) {
    auto done = [&](const Landing &landing) { return is_done(landing, depth); };
    return arrival.is_judged && std::all_of(arrival.landings.begin(), arrival.landings.end(), done);
  }

  bool is_done(const Landing &landing, int depth) {
    if (box_->time + depth >= horizon_) return true;
    if (landing.next.empty()) return has_landed(landing);
    auto done = [&](const Arrival &arrival) { return is_done(arrival, depth + 1); };
    return std::all_of(landing.next.begin(), landing.next.end(), done);
  }

  Failure carry(const StateForm &forms, int symbols, int state, std::vector<Arrival> &arrivals,
                bool is_linear) {
    const std::vector<Offer> &offers = machine_.states[state].offers;
    Evaluator &level = levels_[path_.size()];
    level.load(forms, symbols, true);
    arrivals.resize(offers.size());
    for (std::size_t k = 0; k < offers.size(); k++) {
      path_.push_back(offers[k].move);
      if (!is_done(arrivals[k], path_.size())) {
        level.step(offers[k].move);
        images++;
        if (Failure failure = arrive(level, offers[k].arrival, arrivals[k], is_linear)) return failure;
      }
      path_.pop_back();
    }
    return NONE;
  }

  Failure arrive(const Evaluator &level, int state, Arrival &arrival, bool parent_is_linear) {
    if (level.is_invalid) return OUT_OF_RANGE;
    if (!arrival.is_judged) {
      bool is_strict = !box_->is_start() && box_->scale > problem_.settings.undecided_scale;
      if (Failure failure = judge(level.image, level.symbols, state, is_strict, arrival)) return failure;
    }
    int depth = path_.size();
    for (Landing &landing : arrival.landings) {
      if (landing.next.empty() && !has_landed(landing)) land(level, landing);
      // Whatever the limit, each walk goes down to one new leaf.
      if (is_done(landing, depth) || (is_paused_ && landing.next.empty())) continue;
      if (landing.next.empty()) {
        is_paused_ = work_ > limit_;
        box_->load += parent_is_linear ? problem_.settings.linear_load : 1;
        if (box_->load > box_->capacity || depth == problem_.deepest) return TREE_TOO_LARGE;
      }
      bool is_linear = linear_share(level.image) >= problem_.settings.x[18];
      if (Failure failure = carry(level.image, level.symbols, landing.state, landing.next, is_linear)) {
        return failure;
      }
    }
    return NONE;
  }

  void land(const Evaluator &level, Landing &landing) {
    double time = problem_.settings.is_timed ? box_->time + path_.size() : 0;
    Image image = {landing.state, index_, time, level.image, path_};
    landing.box = boxes_.holder(image);
    if (landing.box == NO_BOX && time < horizon_) {
      landing.box = boxes_.enlarged(image, [&] { return transient_shares(level, landing.state); });
    }
    if (landing.box != NO_BOX) landing.generation = boxes_[landing.box].generation;
  }

  // The share of the image's weighted radius that its box explains. The rest is from curves.
  VECTORISED double linear_share(const StateForm &forms) {
    const Weights &weights = boxes_.weights_of(*box_);
    double linear = 0, all = 1e-12;
    for (std::size_t i = 0; i < forms.size(); i++) {
      float sum = 0, weight = weights[i] * squashing_slope(forms[i].point);
      if (!forms[i].row) continue;
      for (std::size_t j = 0; j < forms.size(); j++) sum += std::abs(forms[i].numbers()[j]);
      linear += weight * sum * std::abs(forms[i].scale);
      all += weight * (forms[i].radius + forms[i].error);
    }
    return linear / all;
  }

  // A slow coordinate keeps its width, however far it is carried. For each coordinate of the
  // image, this gives the share of its radius that is not due to slow ones.
  VECTORISED Weights transient_shares(const Evaluator &level, int state) {
    const Weights &retention = metric_.of_state(state).retention;
    int size = level.image.size();
    double kept = std::pow(problem_.settings.x[19], path_.size());
    Weights is_slow(level.symbols), shares;
    for (int i = 0; i < size; i++) {
      is_slow[i] = retention[i] >= 0.5 && std::abs(level.image[i].generator(i)) > kept * radii_[i];
    }
    if (!std::count(is_slow.begin(), is_slow.begin() + size, 1)) return shares;
    for (int j = size; j < level.symbols; j++) is_slow[j] = is_slow[j - size];
    for (int i = 0; i < size; i++) {
      const Form &form = level.image[i];
      float sum = 0;
      for (int j = 0; j < (form.row ? level.symbols : 0); j++) {
        sum += is_slow[j] * std::abs(form.numbers()[j]);
      }
      double lasting = sum * std::abs(form.scale) + is_slow[i] * form.error;
      shares.push_back(std::max(1 - lasting / (form.radius + form.error + 1e-30), 0.0));
    }
    work_ += 0.0001 * size * level.symbols;
    return shares;
  }

  void record_wrong_word() {
    wrong_word = path_;
    for (const Box *box = box_; !box->is_start(); box = &boxes_[box->origin]) {
      wrong_word.insert(wrong_word.begin(), box->path.begin(), box->path.end());
    }
  }

  const Problem &problem_;
  const Machine &machine_;
  Boxes &boxes_;
  Metric &metric_;
  double &work_;
  Judge judge_;
  // One for each depth, so that a node's form stays while its children are carried.
  std::vector<Evaluator> levels_;

  int index_ = NO_BOX;
  Box *box_ = nullptr;
  double horizon_ = INFINITY, limit_ = INFINITY;
  bool is_paused_ = false;
  std::vector<int> path_;
  std::vector<double> radii_;
};
