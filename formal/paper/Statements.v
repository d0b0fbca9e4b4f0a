(** What is proved about the paper: its definitions, and one statement for each result.
    This file is all that must be read. The statement [Name] is proved as the theorem [name]. *)
From Coq Require Export Reals List.
From Rncproof Require Spec.
Export ListNotations.
Open Scope R_scope.

(** * One neuron (section 4.4) *)

Definition fixpoint (w v x : R) : Prop := tanh (w * x + v) = x.
Definition fixpoints_are (w v : R) (xs : list R) : Prop := forall x, fixpoint w v x <-> In x xs.

(** For w > 1, the pivots are p₊ = [pivot w] = −p₋, and v₋ = [tangency w] = −v₊. *)
Definition artanh (x : R) : R := ln ((1 + x) / (1 - x)) / 2.
Definition pivot (w : R) : R := sqrt (1 - 1 / w).
Definition tangency (w : R) : R := w * pivot w - artanh (pivot w).

(** The paper's g_v, and for w > 1 its local maximum p₋ᵛ and its local minimum p₊ᵛ. *)
Definition g (w v x : R) : R := x - tanh (w * x + v).
Definition peak (w v : R) : R := (- artanh (pivot w) - v) / w.
Definition trough (w v : R) : R := (artanh (pivot w) - v) / w.

Definition Proposition_8 := forall w v, w <= 1 -> exists x, fixpoints_are w v [x].

(** The limits at ±∞ follow from the first line. The function rises on each outer interval, not on their union. *)
Definition Proposition_9 := forall w v, 1 < w -> let a := peak w v in let b := trough w v in
  (forall x, x - 1 < g w v x < x + 1) /\
  a < b /\ (forall x, derivable_pt_lim (g w v) x 0 <-> x = a \/ x = b) /\
  (forall x y, x < y -> y <= a \/ b <= x -> g w v x < g w v y) /\
  (forall x y, x < y -> a <= x /\ y <= b -> g w v y < g w v x) /\
  (forall x, x <= a \/ b <= x -> exists slope, derivable_pt_lim (g w v) x slope /\ 0 <= slope <= 1).

Definition Proposition_10 := forall w u v x, w <> 0 -> let d := (u - v) / w in
  g w u x = g w v (x + d) - d /\
  (exists slope, derivable_pt_lim (g w u) x slope /\ derivable_pt_lim (g w v) (x + d) slope) /\
  peak w u = peak w v - d /\ trough w u = trough w v - d.

(** The last line says that the closed form [pivot] gives the paper's pivots. *)
Definition Proposition_11 := forall w, 1 < w ->
  0 < pivot w < 1 /\ - tangency w < tangency w /\
  (forall v, g w v (peak w v) = 0 <-> v = tangency w) /\ (forall v, g w v (trough w v) = 0 <-> v = - tangency w) /\
  peak w (tangency w) = - pivot w /\ trough w (- tangency w) = pivot w.

Definition Proposition_12 := forall w v, 1 < w -> let p := pivot w in
  (forall x, fixpoint w v x -> -1 < x < 1) /\
  (Rabs v > tangency w -> exists x1, fixpoints_are w v [x1] /\ (x1 < - p \/ p < x1)) /\
  (Rabs v = tangency w -> exists x1 x3, fixpoints_are w v [x1; x3] /\ (x1 = - p /\ p < x3 \/ x1 < - p /\ x3 = p)) /\
  (Rabs v < tangency w -> exists x1 x2 x3, fixpoints_are w v [x1; x2; x3] /\ x1 < - p < x2 /\ x2 < p < x3).

(** In the coordinate 2x − 1, a sigmoid neuron is a tanh neuron with a quarter of the weight. *)
Definition Sigmoid_is_tanh := forall w v x,
  Spec.activate Spec.Sigmoid (w * x + v) = 1 / (1 + exp (- (w * x + v))) /\
  2 * Spec.activate Spec.Sigmoid (w * x + v) - 1 = tanh (w / 4 * (2 * x - 1) + (w / 4 + v / 2)).

(** * Networks (sections 2.3 and 4.2) *)

(** A point of ℝⁿ is a sequence of which the coordinates 0 to n − 1 count. *)
Definition vector := nat -> R.
Definition close (n : nat) (d : R) (x y : vector) : Prop := forall i, (i < n)%nat -> Rabs (y i - x i) < d.

(** [f] is a continuous function of the first [n] coordinates, and so ignores the others. *)
Definition continuous_in (n : nat) (f : vector -> R) : Prop :=
  forall x eps, 0 < eps -> exists d, 0 < d /\ forall y, close n d x y -> Rabs (f y - f x) < eps.

Record network := {
  size : nat;
  activation : nat -> Spec.curve;
  weight : nat -> R;
  beta : nat -> vector -> vector -> R;  (** a neuron's input function, of the input and the state *)
  start : vector;
  readout : vector -> vector }.

Definition step (N : network) (x u : vector) : vector :=
  fun i => Spec.activate (activation N i) (weight N i * x i + beta N i u x).
Definition run (N : network) (us : list vector) : vector := fold_left (step N) us (start N).

(** Any continuous function of the earlier neurons may stand for the paper's feedforward network. *)
Definition rnc (N : network) : Prop := forall i, (i < size N)%nat ->
  (activation N i = Spec.Tanh \/ activation N i = Spec.Sigmoid) /\ forall u, continuous_in i (beta N i u).

Definition rnc_plus (N : network) : Prop :=
  rnc N /\ forall i, (i < size N)%nat -> activation N i = Spec.Tanh /\ 0 <= weight N i.

(** In place of Lemma 3: the maps [G t] are monotone, and tend to a map with no interval of fixpoints. *)
Definition Lemma_3_replacement := forall (G : nat -> R -> R) (H : R -> R) (x : nat -> R) low high,
  (forall t a b, a <= b -> G t a <= G t b) -> (forall c, Un_cv (fun t => G t c) (H c)) ->
  (forall a b, a < b -> exists c, a < c < b /\ H c <> c) ->
  (forall t, x (S t) = G t (x t)) -> (forall t, low <= x t <= high) -> exists limit, Un_cv x limit.

(** Lemma 3 itself holds for tanh, which is the case that the paper uses. *)
Definition Lemma_3_for_tanh := forall w (u x : nat -> R) u_limit, 0 <= w ->
  Un_cv u u_limit -> (forall t, x (S t) = tanh (w * x t + u t)) -> exists limit, Un_cv x limit.

(** The state [x] after [t] repetitions of the input [u], and its limit (Definitions 4 and 5). *)
Definition orbit (N : network) (u x : vector) (t : nat) : vector := Nat.iter t (fun y => step N y u) x.
Definition tends_to (N : network) (u x limit : vector) : Prop :=
  forall i, (i < size N)%nat -> Un_cv (fun t => orbit N u x t i) (limit i).

Definition Propositions_4_and_5 := forall N u x, rnc_plus N ->
  exists limit, tends_to N u x limit /\
    forall i, (i < size N)%nat -> fixpoint (weight N i) (beta N i u limit) (limit i).

(** * Functions on words (sections 2.2 to 2.5 and 3.3) *)

Inductive digit := One | Two | Three.

(** Component [i] sees the letter, the digits before it, and its own. *)
Definition cascade_step {A} (n : nat) (delta : nat -> A -> list digit -> digit -> digit) (q : list digit) (a : A) :=
  map (fun i => delta i a (firstn i q) (nth i q One)) (seq 0 n).

Section Functions.
  Context {A B : Type} (F : list A -> B).

  Definition has_identity : Prop := exists e, forall x y, F (x ++ y) = F (x ++ e :: y).

  (** An automaton whose semiautomaton is a cascade of [n] three-state semiautomata implements [F]. *)
  Definition has_cascade (n : nat) : Prop :=
    exists delta initial theta, length initial = n /\
      forall word, theta (fold_left (cascade_step n delta) word initial) = F word.

  (** An automaton with at most [k] states implements [F]. *)
  Definition has_automaton (k : nat) : Prop :=
    exists (Q : Type) (states : list Q) delta initial theta,
      (length states <= k)%nat /\ In initial states /\ (forall q a, In q states -> In (delta q a) states) /\
      forall word, theta (fold_left delta word initial) = F word.

  Definition regular : Prop := exists k, has_automaton k.

  Definition power (y : list A) (k : nat) : list A := concat (repeat y k).
  Definition aperiodic_from (k : nat) : Prop := forall x y z, F (x ++ power y k ++ z) = F (x ++ power y (S k) ++ z).
  Definition aperiodic : Prop := exists k, aperiodic_from k.
End Functions.

(** An odd number of [true]. Its identity is [false]. *)
Definition parity (word : list bool) : bool := fold_right xorb false word.

(** * Groundings (section 3.1), and the margin *)

Record grounding (A : Type) := { dimension : nat; domain : vector -> Prop; letter : vector -> A }.
Arguments dimension {A}.
Arguments domain {A}.
Arguments letter {A}.

Definition onto {A} (g : grounding A) : Prop := forall a, exists z, domain g z /\ letter g z = a.

(** Continuous on its domain, for a discrete alphabet. *)
Definition locally_constant {A} (g : grounding A) : Prop :=
  forall z, domain g z -> exists d, 0 < d /\
    forall z', domain g z' -> close (dimension g) d z z' -> letter g z' = letter g z.

Definition closed_domain {A} (g : grounding A) : Prop :=
  forall z, (forall d, 0 < d -> exists z', domain g z' /\ close (dimension g) d z z') -> domain g z.

Section Grounded.
  Context {A B : Type} (N : network) (input : grounding A) (output : grounding B).

  Definition implements (F : list A -> B) : Prop :=
    onto input /\ forall us, Forall (domain input) us ->
      domain output (readout N (run N us)) /\ letter output (readout N (run N us)) = F (map (letter input) us).

  Definition reachable (x : vector) : Prop := exists us, Forall (domain input) us /\ x = run N us.
  Definition same_output (x y : vector) : Prop := letter output (readout N x) = letter output (readout N y).

  (** The hypothesis that the paper lacks: near any point, the reachable states have one output letter. *)
  Definition margin : Prop :=
    forall c, exists d, 0 < d /\
      forall x y, reachable x -> reachable y -> close (size N) d c x -> close (size N) d c y -> same_output x y.

  (** Either of these two gives a margin. *)
  Definition outputs_apart : Prop :=
    exists m, 0 < m /\ forall x y, reachable x -> reachable y -> close (size N) m x y -> same_output x y.

  Definition readout_continuous : Prop :=
    forall j, (j < dimension output)%nat -> continuous_in (size N) (fun x => readout N x j).

  Definition outputs_closed : Prop := closed_domain output /\ locally_constant output /\ readout_continuous.

  (** The paper's other conditions. The theorems do without them, and the recorder below meets them.
      The first two also keep a network from using coordinates that its inputs and states do not have. *)
  Definition side_conditions : Prop :=
    (forall i x, (i < size N)%nat -> continuous_in (dimension input) (fun u => beta N i u x)) /\ readout_continuous /\
    (forall i, (i < size N)%nat -> 0 < weight N i) /\
    locally_constant input /\ locally_constant output /\ onto output /\
    exists factor : nat -> R -> Prop, let X x := forall i, (i < size N)%nat -> factor i (x i) in
      X (start N) /\ (forall x u, X x -> domain input u -> X (step N x u)) /\
      forall x, X x -> domain output (readout N x).
End Grounded.

Definition Margin_if_apart := forall A B N (input : grounding A) (output : grounding B),
  outputs_apart N input output -> margin N input output.

Definition Margin_if_closed := forall A B N (input : grounding A) (output : grounding B) F,
  implements N input output F -> outputs_closed N output -> margin N input output.

(** * The theorems, given a margin (sections 3.4 and 3.5). The alphabets may be infinite. *)

Definition implements_with_margin {A B} (N : network) (F : list A -> B) : Prop :=
  exists input output, implements N input output F /\ margin N input output.

Definition Theorem_2 := forall A B N (F : list A -> B),
  rnc_plus N -> implements_with_margin N F -> has_identity F -> has_cascade F (size N).

Definition Corollary_1 := forall A B N (F : list A -> B),
  rnc_plus N -> implements_with_margin N F -> has_identity F -> has_automaton F (3 ^ size N).

Definition Theorem_3 := forall A B N (F : list A -> B),
  rnc_plus N -> implements_with_margin N F -> has_identity F -> regular F.

(** For B = bool this is Theorem 5, with "aperiodic regular" for "star-free", as in section 2.5. *)
Definition Theorem_4 := forall A B N (F : list A -> B),
  rnc_plus N -> implements_with_margin N F -> has_identity F -> regular F /\ aperiodic F.

(** Beyond the paper: the same for weights of any sign, and for any mix of tanh and sigmoid neurons. *)
Definition Any_weights := forall A B N (F : list A -> B),
  rnc N -> implements_with_margin N F -> has_identity F ->
  has_cascade F (size N) /\ has_automaton F (3 ^ size N) /\ aperiodic_from F (2 * size N).

Definition No_parity := forall N, rnc N -> ~ implements_with_margin N parity.

(** * Homomorphisms from a closed set of states (sections 2.1, 4.1 and 4.3) *)

Section Homomorphism.
  Context {A Q : Type} (N : network) (input : grounding A) (target : Q -> A -> Q).

  (** The paper's ψ is [letter psi], and its X′ is [domain psi]. *)
  Definition homomorphism (psi : grounding Q) : Prop :=
    onto input /\ dimension psi = size N /\ onto psi /\ locally_constant psi /\
    forall x u, domain psi x -> domain input u ->
      domain psi (step N x u) /\ letter psi (step N x u) = target (letter psi x) (letter input u).

  Definition identity_input (u : vector) : Prop := domain input u /\ forall q, target q (letter input u) = q.

  (** The relation ~ of Definitions 6 and 7, on the states [X], for the identity input [e]. *)
  Inductive related (X : vector -> Prop) (e : vector) : vector -> vector -> Prop :=
    | same_limit x y limit : X x -> X y -> tends_to N e x limit -> tends_to N e y limit -> related X e x y
    | successors x y u v : related X e x y -> domain input u -> domain input v -> letter input u = letter input v ->
        related X e (step N x u) (step N y v)
    | symmetric x y : related X e x y -> related X e y x
    | transitive x y z : related X e x y -> related X e y z -> related X e x z.

  (** A cascade of [n] three-state semiautomata homomorphically represents the target. *)
  Definition cascade_represents (n : nat) : Prop :=
    exists delta (states : list digit -> Prop) (psi : list digit -> Q),
      (forall q, exists d, states d /\ psi d = q) /\
      forall d, states d -> length d = n /\
        forall a, states (cascade_step n delta d a) /\ psi (cascade_step n delta d a) = target (psi d) a.
End Homomorphism.

Definition Proposition_6 := forall A Q N input (target : Q -> A -> Q) psi e x limit,
  homomorphism N input target psi -> closed_domain psi -> identity_input input target e ->
  domain psi x -> tends_to N e x limit ->
  (forall t, letter psi (orbit N e x t) = letter psi x) /\ domain psi limit /\ letter psi limit = letter psi x.

Definition Proposition_7 := forall A Q N input (target : Q -> A -> Q) psi e x y,
  homomorphism N input target psi -> closed_domain psi -> identity_input input target e ->
  related N input (domain psi) e x y -> letter psi x = letter psi y.

(** For weights of any sign, and for sigmoids too. *)
Definition Lemma_1 := forall A Q N input (target : Q -> A -> Q) psi e,
  rnc N -> homomorphism N input target psi -> closed_domain psi -> identity_input input target e ->
  cascade_represents target (size N).

(** * The hypotheses can be met, here for the language of Example 1 *)

Definition once (word : list bool) : bool := existsb (fun b => b) word.

Definition Tanh_example := exists N input output,
  rnc_plus N /\ has_identity once /\ implements N input output once /\ side_conditions N input output /\
  outputs_apart N input output /\ outputs_closed N output /\ margin N input output.

Definition Homomorphism_example := exists N input psi e,
  rnc_plus N /\ homomorphism N input orb psi /\ closed_domain psi /\ identity_input input orb e.

Definition Sigmoid_example := exists N,
  rnc N /\ (forall i, activation N i = Spec.Sigmoid) /\ implements_with_margin N once.
Definition Negative_example := exists N,
  rnc N /\ (forall i, weight N i < 0) /\ implements_with_margin N once.

(** * Without a margin, the theorems are false *)

Definition implements_as_written {A B} (N : network) (F : list A -> B) : Prop :=
  exists input output, implements N input output F /\ side_conditions N input output.

(** x′ = tanh (x/4 + z) from 1/2, with the state as its output. *)
Definition recorder : network := {|
  size := 1; activation _ := Spec.Tanh; weight _ := 1 / 4; beta _ z _ := z O; start _ := 1 / 2; readout x := x |}.

Definition Recorder_implements_all := forall A B (code : A -> Z) (F : list A -> B),
  inhabited A -> (forall a b, code a = code b -> a = b) -> (forall b, exists word, F word = b) ->
  implements_as_written recorder F.

Definition sum (word : list Z) : Z := fold_right Z.add 0%Z word.

(** Against Theorems 2 and 3, Corollary 1 and Example 2. *)
Definition Sum_without_margin :=
  rnc_plus recorder /\ implements_as_written recorder sum /\ has_identity sum /\
  ~ regular sum /\ forall n, ~ has_cascade sum n.

(** Against Theorems 1, 4 and 5. *)
Definition Parity_without_margin :=
  rnc_plus recorder /\ implements_as_written recorder parity /\ has_identity parity /\
  regular parity /\ ~ aperiodic parity.

(** Against Lemma 1, and Propositions 6 and 7: two states have one limit, and ψ tells them apart. *)
Definition Homomorphism_without_margin := exists input psi e,
  rnc_plus recorder /\ homomorphism recorder input Z.add psi /\ identity_input input Z.add e /\
  (forall n, ~ cascade_represents Z.add n) /\
  exists x y limit, domain psi x /\ domain psi y /\ tends_to recorder e x limit /\ tends_to recorder e y limit /\
    letter psi x <> letter psi y.

(** The recorder's grounding does all the work. The counter needs only the signs of two linear outputs, b ∓ a/2, for
    F₅ of Example 5. It is not shown to meet the side condition on unreachable states.
    a′ = tanh (a/2) from 1/4, and b′ = tanh (b/2 + z a/2) from 0, with z a written in ReLUs. *)
Definition counter : network := {|
  size := 2; activation _ := Spec.Tanh; weight _ := 1 / 2;
  beta i z x := match i with O => 0 | _ => (Rmax (x O + z O - 1) 0 - Rmax (x O - z O - 1) 0) / 2 end;
  start i := match i with O => 1 / 4 | _ => 0 end;
  readout x j := match j with O => x 1%nat - x O / 2 | _ => x 1%nat + x O / 2 end |}.

Inductive sign := Minus | Zero | Plus.
Definition value (s : sign) : Z := match s with Minus => -1 | Zero => 0 | Plus => 1 end.
Definition sign_of_sum (word : list sign) : sign :=
  match sum (map value word) with Z.neg _ => Minus | Z0 => Zero | Z.pos _ => Plus end.

Definition two_signs : grounding sign := {|
  dimension := 2; domain y := y O <> 0 /\ y 1%nat <> 0;
  letter y := if Rlt_dec 0 (y O) then Plus else if Rlt_dec (y 1%nat) 0 then Minus else Zero |}.

Definition Counter_without_margin := exists input,
  rnc_plus counter /\ implements counter input two_signs sign_of_sum /\
  locally_constant input /\ locally_constant two_signs /\ has_identity sign_of_sum /\ ~ regular sign_of_sum.

(** * With a ReLU, Theorem 3 is false even given a margin *)

(** x′ = max (x + z, 0) from 0. Its function says whether a sum that never falls below 0 is positive. *)
Definition relu_counter : network := {|
  size := 1; activation _ := Spec.Relu; weight _ := 1; beta _ z _ := z O; start _ := 0; readout x := x |}.

Definition pending (word : list sign) : bool := (0 <? fold_left (fun n s => Z.max (n + value s) 0) word 0)%Z.

Definition Relu_counts := implements_with_margin relu_counter pending /\ has_identity pending /\ ~ regular pending.

(** * Two steps that no margin mends *)

(** All of the hypotheses of Lemma 3, with a rising α, and not its conclusion. *)
Definition Lemma_3_fails := exists (alpha : R -> R) w (u x : nat -> R),
  (forall a, -1 <= alpha a <= 1) /\ (forall a b, a <= b -> alpha a <= alpha b) /\
  (forall a b, Rabs (alpha b - alpha a) <= Rabs (b - a)) /\ 0 <= w /\ Un_cv u 0 /\
  (forall t, x (S t) = alpha (w * x t + u t)) /\ forall limit, ~ Un_cv x limit.

(** A system with the states [X], which starts at 1 and outputs whether its state is 1. With the metric of ℝ it is
    continuous. With the discrete metric it is an equivalent canonical system, which the first does not represent. *)
Definition Proposition_2_fails := exists (X : R -> Prop) (f : R -> sign -> R),
  (forall x y a, Rabs (f y a - f x a) <= 2 * Rabs (y - x)) /\ (forall x, X x -> x = 1 \/ x <= 1 / 2) /\
  (forall x, X x <-> exists word, fold_left f word 1 = x) /\
  (forall x y, X x -> X y -> (forall word, fold_left f word x = 1 <-> fold_left f word y = 1) -> x = y) /\
  ~ exists (X' : R -> Prop) (psi : R -> R),
    (forall x, X' x -> X x /\ X (psi x) /\ forall a, X' (f x a) /\ psi (f x a) = f (psi x) a) /\
    (forall y, X y -> exists x, X' x /\ psi x = y) /\
    (forall x, X' x -> exists d, 0 < d /\ forall y, X' y -> Rabs (y - x) < d -> psi y = psi x).
