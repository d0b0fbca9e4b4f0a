// Whether an image meets what the specification asks of it.
#pragma once

#include <set>

#include "../machine.hpp"
#include "forms.hpp"

// Whether a form meets what is asked, and then the live states that the run may go on from.
struct Verdict {
  bool holds = false, is_point_wrong = false;
  std::vector<int> states = {};
};

class Judge {
 public:
  Judge(const Machine &machine, double &work) : machine_(machine), readout_(machine.readout, work) {}

  // If it `is_strict`, the form may lead only to states to which its true value leads too.
  Verdict verdict(const StateForm &forms, int symbols, int state, bool is_strict) {
    const MachineState &at = machine_.states[state];
    if (at.reads_output) {
      readout_.load(forms, symbols, false);
      readout_.step(0);
      Margins required = margins(at.requirement);
      if (readout_.is_invalid || !(required.form > LEAST_MARGIN)) return {false, required.point <= 0};
    }
    std::set<int> possible, likely;
    for (const Case &one : at.cases) {
      Margins excluded = margins(one.exclusion);
      if (excluded.form > LEAST_MARGIN) continue;
      possible.insert(one.states.begin(), one.states.end());
      if (excluded.point < NEAR_TIE) likely.insert(one.states.begin(), one.states.end());
    }
    if (is_strict && possible != likely) return {};
    return {true, false, {possible.begin(), possible.end()}};
  }

 private:
  static constexpr double LEAST_MARGIN = 1e-5, NEAR_TIE = 0.01;

  // By how much a form passes a test, and by how much its true value does.
  struct Margins {
    double form, point;
  };

  Margins margins(const Test &test) {
    Margins best = {-INFINITY, -INFINITY};
    for (const std::vector<int> &conditions : test) {
      Margins least = {INFINITY, INFINITY};
      for (int condition : conditions) {
        Form sum = readout_.condition(machine_.conditions[condition], -LEAST_MARGIN);
        least = {std::min(least.form, -sum.high), std::min(least.point, -sum.point)};
      }
      best = {std::max(best.form, least.form), std::max(best.point, least.point)};
    }
    return best;
  }

  const Machine &machine_;
  Evaluator readout_;
};
