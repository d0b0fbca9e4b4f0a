// A proof as the flat list of numbers that `proof.py` reads.
#pragma once

#include "boxes.hpp"

class ProofWriter {
 public:
  // The first `starts` boxes hold the start. `distances` are the least letters that reach each.
  ProofWriter(Boxes &boxes, int starts, const std::vector<double> &distances, double length)
      : boxes_(boxes), numbers_(boxes.count(), NO_BOX) {
    std::vector<int> needed;
    for (int box = starts; box < boxes.count(); box++) {
      if (distances[box] >= length) continue;
      numbers_[box] = needed.size();
      needed.push_back(box);
    }
    out.push_back(starts);
    for (int box = 0; box < starts; box++) {
      out.push_back(boxes[box].state);
      write_tree(boxes[box].tree, length);
    }
    out.push_back(needed.size());
    for (int box : needed) {
      out.push_back(boxes[box].state);
      out.push_back(boxes[box].frame);
      out.insert(out.end(), boxes[box].walked.begin(), boxes[box].walked.end());
      write_tree(boxes[box].tree, length - distances[box]);
    }
  }

  std::vector<double> out;

 private:
  void write_tree(const std::vector<Arrival> &arrivals, double letters_left) {
    if (letters_left <= 0) return out.push_back(OPEN);
    out.push_back(CARRIED);
    for (const Arrival &arrival : arrivals) {
      out.push_back(arrival.landings.size());
      for (const Landing &landing : arrival.landings) {
        out.push_back(landing.state);
        write_landing(landing, letters_left - 1);
      }
    }
  }

  void write_landing(const Landing &landing, double letters_left) {
    if (!landing.parts.empty()) {
      auto [coordinate, symbol, at] = landing.slice;
      out.insert(out.end(), {SLICE, double(coordinate), double(symbol), at});
      for (const Landing &part : landing.parts) write_landing(part, letters_left);
      return;
    }
    std::vector<int> boxes;
    for (Target target : landing.targets) {
      if (numbers_[target.box] != NO_BOX) boxes.push_back(target.box);
    }
    if (boxes_.has_landed(landing) && boxes.size() == landing.targets.size()) {
      write_cuts(landing.state, boxes);
    } else {
      write_tree(landing.next, letters_left);
    }
  }

  // The walls that part these boxes, which all lie within the cell.
  void write_cuts(int index, const std::vector<int> &boxes) {
    if (boxes.size() == 1) return out.push_back(numbers_[boxes[0]]);
    const Cell &cell = boxes_.cell(index);
    std::vector<int> below, above;
    for (int box : boxes) {
      int part = boxes_[box].cell;
      while (boxes_.cell(part).parent != index) part = boxes_.cell(part).parent;
      (part == cell.low ? below : above).push_back(box);
    }
    if (!below.empty() && !above.empty()) {
      out.insert(out.end(), {CUT, double(cell.coordinate), cell.wall});
    }
    if (!below.empty()) write_cuts(cell.low, below);
    if (!above.empty()) write_cuts(cell.low + 1, above);
  }

  Boxes &boxes_;
  std::vector<int> numbers_;
};
