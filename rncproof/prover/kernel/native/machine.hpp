// The specification, and what it asks of an image that arrives in one of its states.
#pragma once

#include "program.hpp"

// It passes if all the conditions of one of its lists are negative.
using Test = std::vector<std::vector<int>>;

struct Offer {
  int move, arrival;

  void read(Reader &in) { in(move, arrival); }
};

// The run may go on from `states`, which are live, unless the output passes `exclusion`.
struct Case {
  Test exclusion;
  std::vector<int> states;

  void read(Reader &in) { in(exclusion, states); }
};

struct MachineState {
  bool reads_output, is_sink;
  Test requirement;
  std::vector<Case> cases;
  // Only the moves after which something may still be asked.
  std::vector<Offer> offers;

  void read(Reader &in) { in(reads_output, is_sink, requirement, cases, offers); }
};

struct Machine {
  int initial;
  std::vector<MachineState> states;
  // From the network's state to all that `conditions` read.
  Program readout;
  std::vector<Sum> conditions;

  void read(Reader &in) { in(initial, states, readout, conditions); }
};
