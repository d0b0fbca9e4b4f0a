// What becomes of an absent bound in a step (docs/certificate.md, section 10). Each function amends
// a result that was computed as if there were none, and says whether the checker allows it.
#pragma once

#include "form.hpp"

inline void make_unbounded_like(const Form &source, Form &out) {
  out.is_unbounded_below = source.is_unbounded_below;
  out.is_unbounded_above = source.is_unbounded_above;
}

inline bool amend_sum(const Sum &sum, const StateForm &tape, Form &out) {
  for (const Weight &weight : sum.weights) {
    if (weight.value == 0 || !tape[weight.source].is_unbounded()) continue;
    if (out.is_unbounded() || weight.value < UNIT || weight.value > 1) return false;
    make_unbounded_like(tape[weight.source], out);
  }
  return true;
}

inline bool amend_curve(const Curve &curve, const Form &x, int symbols, Form &out) {
  if (!x.is_unbounded()) return true;
  double room = curve.absolute + 3 * UNIT;
  double low = x.is_unbounded_below ? curve.value(-RANGE) - room : out.low;
  double high = x.is_unbounded_above ? curve.value(RANGE) + room : out.high;
  out = Form::between(low, high, out.point);
  out.error += (symbols + 3) * UNIT;
  return !curve.has_convex_line && !curve.is_relu;
}

inline bool amend_product(const Form &a, const Form &b, Form &out) {
  if (!a.is_unbounded() && !b.is_unbounded()) return true;
  const Form &gate = a.is_unbounded() ? b : a;
  make_unbounded_like(a.is_unbounded() ? a : b, out);
  // Our sigmoid has a few units more room than the checker's.
  return !gate.is_unbounded() && gate.low > 0 && gate.high < 1 + (256 + 8) * UNIT;
}

inline bool amend_unbounded(const Program &program, const Operation &operation, int symbols,
                            StateForm &tape) {
  bool is_allowed = true;
  for (int i = 0; i < operation.count; i++) {
    Form &out = tape[operation.first + i];
    auto operand = [&](int k) -> const Form & { return tape[operation.operands[k][i]]; };
    if (operation.kind == CURVE) {
      is_allowed &= amend_curve(program.curves[operation.curve], operand(0), symbols, out);
    } else if (operation.kind == PRODUCT) {
      is_allowed &= amend_product(operand(0), operand(1), out);
    } else if (operation.kind == MIX) {
      for (int k : {0, 1, 2}) is_allowed &= !operand(k).is_unbounded();
    } else {
      is_allowed &= amend_sum(operation.sums[i], tape, out);
    }
  }
  return is_allowed;
}
