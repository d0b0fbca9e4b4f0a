// Computes the tree of one box, depth first: each image lands if it can. If not, it is sliced or
// carried on.
#pragma once

#include "landing.hpp"

// All that a search is given.
struct Problem {
  Program step;
  Machine machine;
  // The start values, and the moves of the prefix.
  Bounds start;
  std::vector<int> prefix;
  int deepest, seed;
  // Roughly the checker's microseconds for an image, and how they rise with its depth.
  double image_cost, cost_per_depth;
  Settings settings;
  // Of true states, one for each frame; and the number of sums in a frame.
  std::vector<Matrix> clusters;
  int sums;

  void read(Reader &in) {
    in(step, machine, start, prefix, deepest, seed, image_cost, cost_per_depth, settings, clusters,
       sums);
  }

  int letters() const { return step.moves.size() - prefix.size(); }
  double checking_cost(double depth) const { return image_cost + depth * cost_per_depth; }
  double slice_cost(double depth) const { return 0.5 * checking_cost(depth); }
};

enum Failure { NONE, WRONG_ANCHOR, OUTPUT_IN_DOUBT, TREE_TOO_LARGE, OUT_OF_RANGE };

class Walk {
 public:
  // The state after the prefix, which the first boxes stand for.
  StateForm start;
  // The moves to a true state on which floats saw a wrong output, if there was one.
  std::vector<int> wrong_word;
  // How many images it has taken, and the symbols of all the forms that they were taken of.
  double images = 0, symbols = 0;
  // The checker's work for the nodes that the last run has added.
  double added_cost = 0;

  Walk(const Problem &problem, Boxes &boxes, Metric &metric, Frames &frames, double &work)
      : problem_(problem), boxes_(boxes), metric_(metric), work_(work),
        judge_(problem.machine, work), frames_(frames),
        rule_(problem.settings, boxes, metric, frames_, work), slicers_(MOST_SLICES, Slicer(work)),
        sizes_(problem.deepest + 1) {
    for (int depth = 0; depth < problem.deepest; depth++) levels_.emplace_back(problem.step, work);
  }

  // Computes what the box's tree lacks, up to `horizon` letters from the start. When the work
  // reaches `limit`, the rest is left for later. It fails if `added_cost` passes `most_cost`.
  Failure run(int box, double horizon, double limit, double most_cost = INFINITY) {
    index_ = box;
    box_ = &boxes_[box];
    forms_ = box_->is_start() ? start : forms_of(*box_);
    horizon_ = horizon;
    limit_ = limit;
    most_cost_ = most_cost;
    added_cost = 0;
    is_paused_ = false;
    path_.clear();
    bool is_framed = box_->frame != NO_FRAME;
    StateForm entered = is_framed ? frames_[box_->frame].entered(forms_) : forms_;
    Node root = {entered, is_framed ? int(forms_.size()) : 0, box_->is_anchor_true, 0};
    return carry(root, box_->state, box_->tree, true);
  }

 private:
  // A smaller box would do little for a node that is nearly linear in it, so that is a light load.
  static constexpr double LINEAR_LOAD = 0.07;
  // A coordinate is slow on a path if each step leaves this share of its own width, and if true
  // runs have shown this retention.
  static constexpr double SLOW = 0.8, LEAST_RETENTION = 0.5;
  // On a path, and of one image. If a box could be sliced as finely as its targets need, it would
  // never fail, and would keep them full of states that no word reaches.
  static constexpr int MOST_SLICES = 12, MOST_SLICES_AT_ONCE = 2;
  static constexpr double SLICE_LOAD = 0.1;

  static StateForm forms_of(const Box &box) {
    StateForm forms;
    for (std::size_t i = 0; i < box.walked.size() / 2; i++) {
      forms.push_back(Form::within(box.walked, i, i < box.anchor.size() ? box.anchor[i] : 0));
    }
    return forms;
  }

  bool has_needed_bounds(const StateForm &forms) const {
    for (std::size_t i = 0; i < forms.size(); i++) {
      if (forms[i].is_unbounded() && problem_.settings.is_bounded[i]) return false;
    }
    return true;
  }

  bool is_done(const Arrival &arrival, int depth) const {
    auto done = [&](const Landing &landing) { return is_done(landing, depth); };
    return arrival.is_judged && std::all_of(arrival.landings.begin(), arrival.landings.end(), done);
  }

  bool is_done(const Landing &landing, int depth) const {
    if (box_->time + depth >= horizon_) return true;
    if (landing.is_leaf()) return boxes_.has_landed(landing);
    auto done = [&](const Arrival &arrival) { return is_done(arrival, depth + 1); };
    auto part_done = [&](const Landing &part) { return is_done(part, depth); };
    return std::all_of(landing.next.begin(), landing.next.end(), done) &&
           std::all_of(landing.parts.begin(), landing.parts.end(), part_done);
  }

  Failure carry(const Node &node, int state, std::vector<Arrival> &arrivals, bool is_linear) {
    const std::vector<Offer> &offers = problem_.machine.states[state].offers;
    if (arrivals.empty()) added_cost += offers.size() * problem_.checking_cost(path_.size() + 1);
    if (added_cost > most_cost_) return TREE_TOO_LARGE;
    Evaluator &level = levels_[path_.size()];
    level.load(node.forms, node.symbols, !path_.empty() || box_->frame == NO_FRAME);
    symbols += level.symbols;
    arrivals.resize(offers.size());
    for (std::size_t k = 0; k < offers.size(); k++) {
      if (is_done(arrivals[k], path_.size() + 1)) continue;
      path_.push_back(offers[k].move);
      level.step(offers[k].move);
      images++;
      if (level.is_invalid || !has_needed_bounds(level.image)) return OUT_OF_RANGE;
      Node image = {level.image, level.symbols, node.is_true, node.slices};
      if (Failure failure = judge(image, offers[k].arrival, arrivals[k])) return failure;
      for (Landing &landing : arrivals[k].landings) {
        if (Failure failure = go_on(image, landing, is_linear, 0)) return failure;
      }
      path_.pop_back();
    }
    return NONE;
  }

  Failure judge(const Node &node, int state, Arrival &arrival) {
    if (arrival.is_judged) return NONE;
    bool is_strict = !box_->is_start() && box_->scale > problem_.settings.undecided_scale;
    Verdict verdict = judge_.verdict(node.forms, node.symbols, state, is_strict);
    if (verdict.is_point_wrong && !box_->is_anchor_true) return WRONG_ANCHOR;
    if (verdict.is_point_wrong && node.is_true) record_wrong_word();
    for (int next : verdict.states) arrival.landings.push_back({next});
    arrival.is_judged = verdict.holds;
    return verdict.holds ? NONE : OUTPUT_IN_DOUBT;
  }

  // `own_slices` have been made since the last letter.
  Failure go_on(const Node &node, Landing &landing, bool is_parent_linear, int own_slices) {
    int depth = path_.size();
    Bounds bounds = bounds_of(node.forms);
    sizes_[depth] = size_of(bounds, metric_.weights(box_->state));
    if (landing.is_leaf() && !boxes_.has_landed(landing)) land(node, bounds, landing);
    if (is_done(landing, depth)) return NONE;
    if (landing.is_leaf()) {
      if (is_paused_) return NONE;
      // Each walk carries at least one node, whatever its limit.
      is_paused_ = work_ > limit_;
      if (may_slice(node, own_slices)) try_slicing(node, landing);
      bool is_sliced = !landing.parts.empty();
      box_->load += is_sliced ? SLICE_LOAD : is_parent_linear ? LINEAR_LOAD : 1;
      if (box_->load > box_->capacity || depth == problem_.deepest) return TREE_TOO_LARGE;
    } else if (!landing.parts.empty()) {
      slicers_[node.slices].load(node.forms, node.symbols, landing.slice);
    }
    if (!landing.parts.empty()) return go_on_sliced(node, landing, is_parent_linear, own_slices);
    bool is_linear = linear_share(node.forms) >= problem_.settings.linear_share;
    return carry(node, landing.state, landing.next, is_linear);
  }

  // Not while the image shrinks by itself, nor while it still has the shape of its box.
  bool may_slice(const Node &node, int own_slices) const {
    int depth = path_.size();
    if (problem_.settings.remedy != SLICES || depth < 3) return false;
    if (node.slices == MOST_SLICES || own_slices == MOST_SLICES_AT_ONCE) return false;
    return own_slices > 0 || sizes_[depth] > 0.9 * sizes_[depth - 2];
  }

  void try_slicing(const Node &node, Landing &landing) {
    const Weights &weights = metric_.weights(landing.state);
    if (auto slice = slicers_[node.slices].choose(node.forms, node.symbols, weights)) {
      landing = {landing.state, {}, {}, {{landing.state}, {landing.state}}, *slice};
      added_cost += problem_.slice_cost(path_.size());
    }
  }

  Failure go_on_sliced(const Node &node, Landing &landing, bool is_parent_linear, int own_slices) {
    Slicer &slicer = slicers_[node.slices];
    for (bool is_high : {false, true}) {
      Landing &own = landing.parts[is_high];
      if (is_done(own, path_.size())) continue;
      bool is_true = node.is_true && slicer.holds_point(is_high);
      Node part = {slicer.part(is_high), node.symbols, is_true, node.slices + 1};
      if (Failure failure = go_on(part, own, is_parent_linear, own_slices + 1)) return failure;
    }
    return NONE;
  }

  void land(const Node &node, const Bounds &bounds, Landing &landing) {
    int depth = path_.size();
    double time = problem_.settings.is_timed ? box_->time + depth : 0;
    double change = depth < 6 ? 0 : sizes_[depth] / sizes_[depth - 3];
    bool is_stalled = 0.7 < change && change < 1.2;
    bool has_spread = depth >= 12 && sizes_[depth] > 0.99 * sizes_[depth - 2];
    Image image = {node, index_, landing.state, path_, time, bounds, is_stalled, has_spread};
    auto measure = [&] { return persistence(node, landing.state); };
    landing.targets = rule_.targets(image, time < horizon_, measure);
  }

  // The share of the image's weighted radius that its box explains. The rest is from curves.
  VECTORISED double linear_share(const StateForm &forms) const {
    const Weights &weights = metric_.weights(box_->state);
    double linear = 0, all = 1e-12;
    for (std::size_t i = 0; i < forms.size(); i++) {
      if (!forms[i].row) continue;
      float sum = 0, weight = weights[i] * squashing_slope(forms[i].point);
      for (std::size_t j = 0; j < forms_.size(); j++) sum += std::abs(forms[i].numbers()[j]);
      linear += weight * sum * std::abs(forms[i].scale);
      all += weight * (forms[i].radius + forms[i].error);
    }
    return linear / all;
  }

  VECTORISED Persistence persistence(const Node &node, int state) {
    const Weights &retention = metric_.retention(state);
    int size = node.forms.size();
    double kept = std::pow(SLOW, path_.size());
    Weights is_slow(node.symbols), transient;
    for (int i = 0; i < size; i++) {
      bool keeps_its_width = std::abs(node.forms[i].generator(i)) > kept * forms_[i].error;
      is_slow[i] = keeps_its_width && retention[i] >= LEAST_RETENTION;
      if (node.forms[i].is_unbounded()) is_slow[i] = true;
    }
    if (!std::count(is_slow.begin(), is_slow.begin() + size, 1)) return {is_slow, transient};
    // Each step has added one symbol for each coordinate.
    for (int j = forms_.size(); j < node.symbols; j++) {
      is_slow[j] = is_slow[(j - forms_.size()) % size];
    }
    for (int i = 0; i < size; i++) {
      const Form &form = node.forms[i];
      float sum = 0;
      if (form.row) {
        for (int j = 0; j < node.symbols; j++) sum += is_slow[j] * std::abs(form.numbers()[j]);
      }
      double lasting = sum * std::abs(form.scale) + is_slow[i] * form.error;
      double share = std::max(1 - lasting / (form.radius + form.error + 1e-30), 0.0);
      transient.push_back(form.is_unbounded() ? 0 : share);
    }
    work_ += 0.0001 * size * node.symbols;
    return {is_slow, transient};
  }

  void record_wrong_word() {
    wrong_word = path_;
    for (const Box *box = box_; !box->is_start(); box = &boxes_[box->origin]) {
      wrong_word.insert(wrong_word.begin(), box->path.begin(), box->path.end());
    }
  }

  const Problem &problem_;
  Boxes &boxes_;
  Metric &metric_;
  double &work_;
  Judge judge_;
  Frames &frames_;
  LandingRule rule_;
  // One for each depth, and for each slice of a path, so that a node's form stays while its
  // children are carried.
  std::vector<Evaluator> levels_;
  std::vector<Slicer> slicers_;

  // The box that is being walked, and the path to the present node, with the size at each depth.
  int index_ = NO_BOX;
  Box *box_ = nullptr;
  StateForm forms_;
  std::vector<int> path_;
  std::vector<double> sizes_;
  double horizon_ = INFINITY, limit_ = INFINITY, most_cost_ = INFINITY;
  bool is_paused_ = false;
};
