(** What a certificate claims: sections 2 to 5 of docs/certificate.md, over the real numbers.
    This file is all that must be read to know what a kept theorem says. [claim] in Checker.v picks one of its three claims. *)
From Coq Require Export String Ascii QArith Qreals Reals List.
From Coquelicot Require Import Hierarchy RInt.
Export ListNotations.
Open Scope R_scope.

(** * Programs *)

Inductive curve := Linear | Relu | Tanh | Sigmoid | Erf | Exp | Softplus | Rsqrt | Square.

Definition erf (x : R) : R := 2 / sqrt PI * RInt (fun t => exp (- (t * t))) 0 x.

Definition activate (f : curve) (x : R) : R :=
  match f with
  | Linear => x
  | Relu => Rmax x 0
  | Tanh => tanh x
  | Sigmoid => (1 + tanh (x / 2)) / 2
  | Erf => erf x
  | Exp => exp x
  | Softplus => ln (1 + exp x)
  | Rsqrt => / sqrt x
  | Square => x * x
  end.

Definition name := string.
Definition values := name -> R.

Inductive operation :=
  | Sum (f : curve) (bias : list Q) (weights : list (name * Q))
  | Product (a b : name)
  | Mix (z a b : name).

Definition program := list (name * operation).

(** A term is a weight and the value of its source, which is 1 for a bias summand. *)
Definition terms (v : values) (bias : list Q) (weights : list (name * Q)) : list (Q * R) :=
  map (fun b => (b, 1)) bias ++ map (fun '(source, w) => (w, v source)) weights.

Fixpoint total (f : R -> R -> R) (ts : list (Q * R)) : R :=
  match ts with [] => 0 | (w, s) :: ts => f (Q2R w) s + total f ts end.

Definition value (v : values) (op : operation) : R :=
  match op with
  | Sum f bias weights => activate f (total Rmult (terms v bias weights))
  | Product a b => v a * v b
  | Mix z a b => v z * v a + (1 - v z) * v b
  end.

Definition defined (v : values) (op : operation) : Prop :=
  match op with Sum Rsqrt bias weights => 0 < total Rmult (terms v bias weights) | _ => True end.

(** * Float32: how far each result may be off. Overflow is not modelled. *)

Definition near (error x y : R) : Prop := x - error <= y <= x + error.
Definition nonzero (w : Q) : bool := negb (Qnum w =? 0)%Z.
Definition gamma (k : Z) : Q := inject_Z k / inject_Z (2 ^ 24 - k).

Definition sum_error (all : list (Q * R)) : R :=
  let ts := filter (fun t => nonzero (fst t)) all in
  Q2R (gamma (Z.of_nat (length ts) + 4)) * total (fun w s => Rabs w * Rabs s) ts
  + total (fun w s => Rabs w + Rabs s + 2) ts / 2 ^ 124.

Definition curve_error (f : curve) (y : R) : R :=
  match f with Linear | Relu => 0 | Tanh | Sigmoid | Erf => 1 / 2 ^ 20 | _ => (1 + y) / 2 ^ 20 end.

Definition product_error (a b : R) : R := a * b / 2 ^ 21 + (a + b + 2) / 2 ^ 124.
Definition mix_error (z a b : R) : R := (1 + z) * (a + b) / 2 ^ 20 + (z + a + b + 2) / 2 ^ 122.
Definition clearance (size : R) : R := size / 2 ^ 22 + 1 / 2 ^ 124.

(** * Units *)

(** Where a unit has no value, an [Exact] run ends, and the others go on with any number. So
    refutations are about [Exact] runs and proofs about the others: neither gains from the gap. *)
Inductive arithmetic := Exact | Real | Float32.

Definition allowance (mode : arithmetic) (error : R) : R :=
  match mode with Float32 => error | _ => 0 end.

Definition computes (mode : arithmetic) (v : values) (op : operation) (y : R) : Prop :=
  let within error := near (allowance mode error) in
  match op with
  | Sum f bias weights =>
      let ts := terms v bias weights in
      exists x, within (sum_error ts) (total Rmult ts) x /\
        ((f = Rsqrt -> 0 < x) -> within (curve_error f (activate f x)) (activate f x) y)
  | Product a b => within (product_error (Rabs (v a)) (Rabs (v b))) (value v op) y
  | Mix z a b => within (mix_error (Rabs (v z)) (Rabs (v a)) (Rabs (v b))) (value v op) y
  end.

(** [v] gives each unit its value. Runs.v shows that there is such a [v], so that runs exist. *)
Definition solves (mode : arithmetic) (v : values) (units : program) : Prop :=
  forall unit op, In (unit, op) units -> computes mode v op (v unit) /\ (mode = Exact -> defined v op).

(** * Models and machines *)

Definition letter := string.
Definition label := string.
Definition box := list (Q * Q).

Inductive output :=
  | Thresholds (source : name) (lowest : label) (above : list (Q * label))
  | Argmax (heads : list (label * name))
  | Bits (sources : list name).

Record model := {
  inputs : list name;
  alphabet : list (letter * box);
  start : list (name * Q);
  step_units : program;
  readout_units : program;
  output_of : output;
  prefix : list (list Q);
  suffix : list (list Q) }.

Record state := {
  next : list (option N);
  asks : option (list label);
  cases : option (list (option label * list N)) }.

Record machine := { letters : list letter; initial : N; states : list state }.

Record options := { mode : arithmetic; noise : Q; ignore_empty : bool }.

Fixpoint lookup {A} (key : string) (table : list (string * A)) : option A :=
  match table with [] => None | (k, a) :: rest => if (key =? k)%string then Some a else lookup key rest end.

(** A state that does not exist allows nothing. *)
Definition no_state := {| next := []; asks := Some []; cases := None |}.
Definition state_at (M : machine) (q : N) : state := nth (N.to_nat q) (states M) no_state.

(** * Runs *)

Definition inside (b : box) (xs : list R) : Prop := Forall2 (fun i x => Q2R (fst i) <= x <= Q2R (snd i)) b xs.
Definition primed (x : name) : name := (x ++ "'")%string.

(** An answer is a label, or [None] for "no label". A band is an answer between two thresholds. *)
Definition answer := option label.

Fixpoint bands (low : option Q) (l : label) (above : list (Q * label)) : list (option Q * option Q * answer) :=
  match above with
  | [] => [(low, None, Some l)]
  | (t, l') :: above =>
      (low, Some t, Some l) :: (if (l =? l')%string then [(Some t, Some t, None)] else []) ++ bands (Some t) l' above
  end.

Section Runs.
  Variables (net : model) (opts : options).
  Let margin size := allowance (mode opts) (clearance size).

  Definition same_state (x v : values) : Prop := forall s, In s (map fst (start net)) -> v s = x s.

  Definition step (u : list R) (x y : values) : Prop :=
    exists v, same_state x v /\ map v (inputs net) = u /\ solves (mode opts) v (step_units net) /\
      forall s, In s (map fst (start net)) -> near (Q2R (noise opts)) (v (primed s)) (y s).

  Fixpoint steps (us : list (list Q)) (x z : values) : Prop :=
    match us with [] => x = z | u :: us => exists y, step (map Q2R u) x y /\ steps us y z end.

  Definition begins (y : values) : Prop :=
    exists x, steps (prefix net) x y /\
      forall s c, lookup s (start net) = Some c -> near (margin (Rabs (Q2R c))) (Q2R c) (x s).

  Definition reads (a : letter) (x y : values) : Prop :=
    exists b u, lookup a (alphabet net) = Some b /\ inside b u /\ step u x y.

  Inductive run : list letter -> values -> Prop :=
    | run_begins x : begins x -> run [] x
    | run_reads w a x y : run w x -> reads a x y -> run (w ++ [a]) y.

  (** [v] has the values of the states and the readout after the suffix. *)
  Definition ends (x v : values) : Prop :=
    exists y, steps (suffix net) x y /\ same_state y v /\ solves (mode opts) v (readout_units net).

  Definition in_band (low high : option Q) (y : R) : Prop :=
    (forall t, low = Some t -> Q2R t - margin (Rabs (Q2R t)) <= y) /\
    (forall t, high = Some t -> y <= Q2R t + margin (Rabs (Q2R t))).

  Definition is_bit (y : R) (c : ascii) : Prop :=
    c = "1"%char /\ - margin 0 <= y \/ c = "0"%char /\ y <= margin 0.

  Definition answers (v : values) (a : answer) : Prop :=
    match output_of net with
    | Thresholds x lowest above =>
        exists low high, In (low, high, a) (bands None lowest above) /\ in_band low high (v x)
    | Argmax heads =>
        exists l x, a = Some l /\ In (l, x) heads /\
          forall l' y, In (l', y) heads -> v y - v x <= margin (Rabs (v y) + Rabs (v x))
    | Bits xs => exists l, a = Some l /\ Forall2 is_bit (map v xs) (list_ascii_of_string l)
    end.

  Definition matches (pattern : label) (a : answer) : Prop :=
    exists l, a = Some l /\
      match output_of net with
      | Bits _ => Forall2 (fun p c => p = "?"%char \/ p = c) (list_ascii_of_string pattern) (list_ascii_of_string l)
      | _ => pattern = l
      end.

  Definition allows (q : state) (a : answer) : Prop :=
    forall patterns, asks q = Some patterns -> exists pattern, In pattern patterns /\ matches pattern a.

  Variable M : machine.

  Definition ignored (w : list letter) : Prop := ignore_empty opts = true /\ w = [].

  (** After arriving at [q] with the word [w] and the network's state [x], they may go on from [s]. *)
  Definition goes_on (w : list letter) (q : N) (x : values) (s : N) : Prop :=
    match cases (state_at M q) with
    | None => s = q
    | Some all =>
        exists guard targets, In (guard, targets) all /\ In s targets /\
          forall pattern, guard = Some pattern ->
            ignored w \/ exists v a, ends x v /\ answers v a /\ matches pattern a
    end.

  Definition offers (s : N) (a : letter) (q : N) : Prop :=
    In (a, Some q) (combine (letters M) (next (state_at M s))).

  Inductive arrives : list letter -> N -> values -> Prop :=
    | arrives_first x : begins x -> arrives [] (initial M) x
    | arrives_next w q x s a q' y :
        arrives w q x -> goes_on w q x s -> offers s a q' -> reads a x y -> arrives (w ++ [a]) q' y.

  (** * Claims *)

  (** A refutation with one word: it can end in an arrival with an answer that is not allowed. *)
  Definition breaks (w : list letter) : Prop :=
    ~ ignored w /\ exists q x v a, arrives w q x /\ ends x v /\ answers v a /\ ~ allows (state_at M q) a.

  (** A proof: at every arrival, up to the length if there is one, each answer is allowed. *)
  Definition follows (max_length : option N) : Prop :=
    forall w q x v a, (forall n, max_length = Some n -> (length w <= N.to_nat n)%nat) -> ~ ignored w ->
      arrives w q x -> ends x v -> answers v a -> allows (state_at M q) a.

  (** A run on [w] has the one answer [l], and a run on [w'] has another. *)
  Definition differs (w w' : list letter) : Prop :=
    exists x v x' v' l a, run w x /\ ends x v /\ run w' x' /\ ends x' v' /\
      (forall b, answers v b <-> b = Some l) /\ answers v' a /\ a <> Some l.

  (** A refutation with two words: they differ only in the letter [e], and their outputs differ. *)
  Definition no_identity (e : letter) (w w' : list letter) : Prop :=
    ~ ignored w /\ ~ ignored w' /\ remove string_dec e w = remove string_dec e w' /\ (differs w w' \/ differs w' w).
End Runs.
