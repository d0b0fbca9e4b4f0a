(** The checker as OCaml. Every directive here is trusted: each says that a function of Zarith, under the
    name [Big], computes what Coq's definition does. [ExtrOcamlBasic] maps Booleans, options, pairs and lists. *)
From Coq Require Import Extraction ExtrOcamlBasic.
From Rncproof Require Import Checker.

Extract Inductive positive => "Big.t"
  [ "(fun p -> Big.succ (Big.add p p))" "(fun p -> Big.add p p)" "Big.one" ]
  "(fun odd even one p ->
      if Big.equal p Big.one then one ()
      else if Big.is_odd p then odd (Big.shift_right p 1) else even (Big.shift_right p 1))".

Extract Inductive Z => "Big.t"
  [ "Big.zero" "" "Big.neg" ]
  "(fun zero positive negative z ->
      let sign = Big.sign z in if sign = 0 then zero () else if sign > 0 then positive z else negative (Big.neg z))".

Extract Inlined Constant Pos.succ => "Big.succ".
Extract Inlined Constant Pos.mul => "Big.mul".
Extract Inlined Constant Z.add => "Big.add".
Extract Inlined Constant Z.sub => "Big.sub".
Extract Inlined Constant Z.mul => "Big.mul".
Extract Inlined Constant Z.opp => "Big.neg".
Extract Inlined Constant Z.abs => "Big.abs".
Extract Inlined Constant Z.gcd => "Big.gcd".
Extract Inlined Constant Z.eqb => "Big.equal".

Extract Constant Z.compare => "fun a b -> let c = Big.compare a b in if c = 0 then Eq else if c < 0 then Lt else Gt".
Extract Constant Z.div => "fun a b -> if Big.sign b = 0 then Big.zero else Big.fdiv a b".
Extract Constant Z.sqrt => "fun a -> if Big.sign a < 0 then Big.zero else Big.sqrt a".

(** A shift by a negative number raises an exception, which ends the check with no verdict. *)
Extract Constant Z.shiftl => "fun a n -> Big.shift_left a (Big.to_int n)".
Extract Constant Z.shiftr => "fun a n -> Big.shift_right a (Big.to_int n)".

Extraction "verified.ml" check.
