(** A network with an identity and a margin implements what a cascade does.

    The cascade's states are the fixpoints of two identity steps. It reads a letter by taking the letter's step and
    one identity step, and then going to the limit. An even number of steps keeps the order of a neuron's states,
    whatever the sign of its weight. *)
From Coq Require Import Lra Lia ClassicalEpsilon.
From Rncproof Require Export Convergence.

(** * Digits *)

Definition rank (P : R -> Prop) (c : R) : digit :=
  if excluded_middle_informative (exists a, a < c /\ P a)
  then if excluded_middle_informative (exists b, c < b /\ P b) then Two else Three
  else One.

Lemma rank_injective (P : R -> Prop) b c : at_most_three P -> P b -> P c -> rank P b = rank P c -> b = c.
Proof.
  intros three. assert (apart : forall b c, b < c -> P b -> P c -> rank P b <> rank P c).
  { clear b c. intros b c L B C. unfold rank.
    repeat destruct excluded_middle_informative as [(? & ? & ?)|]; try discriminate; intros _; eauto 6. }
  intros B C E. destruct (Rtotal_order b c) as [L|[|L]]; auto; destruct (apart _ _ L); auto.
Qed.

(** A monotone map on three points moves nothing after two rounds. *)
Lemma two_rounds (P : R -> Prop) (c : nat -> R) : at_most_three P -> (forall t, P (c t)) ->
  (forall s t, c s <= c t -> c (S s) <= c (S t)) -> c 2%nat = c 3%nat.
Proof.
  intros three all monotone.
  pose proof (monotone 0 1)%nat. pose proof (monotone 1 0)%nat. pose proof (monotone 1 2)%nat.
  pose proof (monotone 2 1)%nat.
  assert (~ (c 0%nat < c 1%nat < c 2%nat /\ c 2%nat < c 3%nat)).
  { intros [[A B] C]. now apply (three _ _ _ _ A B C). }
  assert (~ (c 3%nat < c 2%nat < c 1%nat /\ c 1%nat < c 0%nat)).
  { intros [[A B] C]. now apply (three _ _ _ _ A B C). }
  lra.
Qed.

(** * Lists *)

Lemma firstn_tabulated {X} (f : nat -> X) i n : (i <= n)%nat -> firstn i (map f (seq 0 n)) = map f (seq 0 i).
Proof.
  intros I. replace n with (i + (n - i))%nat by lia. rewrite firstn_map, seq_app, firstn_app, seq_length, Nat.sub_diag.
  now rewrite firstn_all2, app_nil_r by now rewrite seq_length.
Qed.

Lemma nth_tabulated {X} (f : nat -> X) i n d : (i < n)%nat -> nth i (map f (seq 0 n)) d = f i.
Proof. intros I. now rewrite (nth_indep _ d (f O)), map_nth, seq_nth by now rewrite ?map_length, ?seq_length. Qed.

Lemma fold_power {X A} (f : X -> A -> X) y k : forall x, fold_left f (power y k) x = Nat.iter k (fold_left f y) x.
Proof.
  induction k as [|k IH]; intros x; auto. unfold power in *. simpl. rewrite fold_left_app, IH.
  clear IH. induction k; simpl; congruence.
Qed.

Fixpoint tuples (n : nat) : list (list digit) :=
  match n with O => [[]] | S n => flat_map (fun d => map (cons d) (tuples n)) [One; Two; Three] end.

Lemma tuples_length n : length (tuples n) = (3 ^ n)%nat.
Proof. induction n as [|n IH]; simpl; auto. now rewrite !app_length, !map_length, IH. Qed.

Lemma in_tuples n : forall q, length q = n -> In q (tuples n).
Proof.
  induction n as [|n IH]; intros [|d q] [=]; [now left|]. apply in_flat_map. exists d.
  split; [destruct d; simpl; auto|auto using in_map].
Qed.

Lemma cascade_automaton {A B} (F : list A -> B) n : has_cascade F n -> has_automaton F (3 ^ n).
Proof.
  intros (delta & initial & theta & ? & ?). exists _, (tuples n), (cascade_step n delta), initial, theta.
  rewrite tuples_length. repeat split; auto using in_tuples.
  intros. apply in_tuples. unfold cascade_step. now rewrite map_length, seq_length.
Qed.

(** * The fixpoints of two identity steps *)

Section Fixpoints.
  Variables (N : network) (e : vector).
  Hypothesis RNC : rnc N.
  Let n := size N.

  (** The input [u], and then the identity. *)
  Definition block (u x : vector) : vector := step N (step N x u) e.
  Definition fixed (x : vector) : Prop := agree n (block e x) x.
  Definition limit (x : vector) : vector := epsilon (inhabits x) (converges n (fun t => Nat.iter t (block e) x)).

  Lemma block_at i u x y : (i < n)%nat -> agree i x y ->
    block u x i = neuron N i (beta N i e (step N y u)) (neuron N i (beta N i u y) (x i)).
  Proof.
    intros I A. unfold block. rewrite (step_at N RNC i e _ (step N y u)), (step_at N RNC i u x y); auto.
    apply step_agree; auto with arith.
  Qed.

  Lemma block_ordered u : ordered n (block u).
  Proof.
    intros i x y I A L. rewrite (block_at i u x y), (block_at i u y y) by easy.
    pose proof (squashing_le _ (activation_squashing N RNC i I)) as monotone. unfold neuron.
    apply monotone, Rplus_le_compat_r. destruct (Rle_dec 0 (weight N i)).
    - apply Rmult_le_compat_l, monotone; nra.
    - apply Rmult_le_compat_neg_l, monotone; nra.
  Qed.

  Lemma block_continuous u : continuous n (block u).
  Proof. apply (continuous_compose n (fun x => step N x u) (fun x => step N x e)); now apply step_continuous. Qed.

  (** The states of neuron [i] that are fixed, when the earlier neurons are at [x]. *)
  Definition fixed_after (x : vector) (i : nat) (c : R) : Prop :=
    neuron N i (beta N i e (step N x e)) (neuron N i (beta N i e x) c) = c.

  Lemma fixed_after_three x i : (i < n)%nat -> at_most_three (fixed_after x i).
  Proof. intros I. now apply squashing_twice, activation_squashing. Qed.

  Lemma fixed_coordinate i x y : (i < n)%nat -> fixed x -> agree i x y -> fixed_after y i (x i).
  Proof. intros I X A. unfold fixed_after. rewrite <- block_at; auto. Qed.

  Lemma limit_spec x : converges n (fun t => Nat.iter t (block e) x) (limit x).
  Proof.
    unfold limit. apply epsilon_spec, (orbit_converges n); auto using block_ordered, block_continuous.
    - intros. now apply step_bounded.
    - intros y i I a b L. destruct (three_no_interval _ (fixed_after_three y i I) a b L) as (c & ? & ?).
      exists c. now rewrite (block_at i e _ y I (set_agree y i c)), set_at.
  Qed.

  Lemma limit_is_fixed x : fixed (limit x).
  Proof. apply (limit_fixed n _ (block_continuous e) x), limit_spec. Qed.

  Lemma limit_ordered : ordered n limit.
  Proof.
    intros i x y I A L.
    eapply Rle_cv_lim; [|exact (converges_at _ _ _ i (limit_spec x) I)|exact (converges_at _ _ _ i (limit_spec y) I)].
    intros t. now apply (ordered_iter n _ t (block_ordered e)).
  Qed.

  Definition digit_of (x : vector) (i : nat) : digit := rank (fixed_after x i) (x i).
  Definition digits (k : nat) (x : vector) : list digit := map (digit_of x) (seq 0 k).

  Lemma digits_S k x : digits (S k) x = digits k x ++ [digit_of x k].
  Proof. unfold digits. now rewrite seq_S, map_app. Qed.

  Lemma digit_after i x y : (i < n)%nat -> agree i x y -> digit_of x i = rank (fixed_after y i) (x i).
  Proof.
    intros I A. unfold digit_of, fixed_after.
    rewrite (beta_agree N RNC i e x y), (beta_agree N RNC i e (step N x e) (step N y e)); auto.
    apply step_agree; auto with arith.
  Qed.

  Lemma digits_injective x y k : fixed x -> fixed y -> (k <= n)%nat -> digits k x = digits k y -> agree k x y.
  Proof.
    intros X Y. induction k as [|k IH]; intros K E; [intros i; lia|].
    rewrite !digits_S in E. apply app_inj_tail in E as [A%IH E]; [|lia]. refine (below_S _ _ A _).
    rewrite (digit_after k x y) in E by auto.
    apply rank_injective in E; auto using fixed_after_three; now apply fixed_coordinate.
  Qed.

  (** * Reading letters at the fixpoints *)

  Context {A : Type} (input_for : A -> vector).

  Definition next (x : vector) (a : A) : vector := limit (block (input_for a) x).
  Definition state (word : list A) : vector := fold_left next word (limit (start N)).

  Lemma word_fixed word : forall x, fixed x -> fixed (fold_left next word x).
  Proof. induction word as [|a word IH]; intros x X; [exact X|apply IH, limit_is_fixed]. Qed.

  Lemma state_fixed word : fixed (state word).
  Proof. apply word_fixed, limit_is_fixed. Qed.

  Lemma word_ordered word : ordered n (fold_left next word).
  Proof.
    induction word as [|a word IH]; [now intros i x y|].
    apply (ordered_compose n (fun x => next x a) (fold_left next word)); auto.
    apply ordered_compose; [apply block_ordered|apply limit_ordered].
  Qed.

  (** Any fixpoint with the given digits will do, as they determine its first coordinates. *)
  Definition transition (i : nat) (a : A) (earlier : list digit) (own : digit) : digit :=
    digit_of (next (epsilon (inhabits e) (fun x => fixed x /\ digits (S i) x = earlier ++ [own])) a) i.

  Lemma transition_digits x a : fixed x -> cascade_step n transition (digits n x) a = digits n (next x a).
  Proof.
    intros X. apply map_ext_in. intros i [_ I]%in_seq. simpl in I. unfold digits.
    rewrite firstn_tabulated, nth_tabulated by lia. fold (digits i x). unfold transition. rewrite <- digits_S.
    set (y := epsilon _ _). assert (fixed y /\ digits (S i) y = digits (S i) x) as [Y E] by (apply epsilon_spec; eauto).
    apply digits_injective, (ordered_agree n _ _ _ _ (word_ordered [a])) in E; auto. simpl in E.
    rewrite (digit_after i _ (next x a)), E; eauto using agree_less.
  Qed.

  Lemma cascade_digits word : forall x, fixed x ->
    fold_left (cascade_step n transition) word (digits n x) = digits n (fold_left next word x).
  Proof.
    induction word as [|a word IH]; intros x X; auto. simpl. rewrite transition_digits, IH; auto. apply limit_is_fixed.
  Qed.

  (** Once the earlier neurons are at rest, the next one takes two more rounds. *)
  Lemma rounds_settle T (xs : nat -> vector) k :
    ordered n T -> (forall t, fixed (xs t)) -> (forall t, xs (S t) = T (xs t)) ->
    (k <= n)%nat -> agree k (xs (2 * k)%nat) (xs (S (2 * k))).
  Proof.
    intros O all_fixed orbit. induction k as [|k IH]; intros K; [intros i; lia|].
    assert (rest : forall t, agree k (xs (t + 2 * k)%nat) (xs (2 * k)%nat)).
    { induction t as [|t IHt]; [easy|]. apply agree_trans with (xs (S (2 * k))); [|apply agree_sym, IH; lia].
      rewrite Nat.add_succ_l, !orbit. apply (ordered_agree n); auto with arith. }
    assert (same : forall s t, agree k (xs (s + 2 * k)%nat) (xs (t + 2 * k)%nat)) by eauto using agree_trans, agree_sym.
    replace (2 * S k)%nat with (2 + 2 * k)%nat by lia. refine (below_S _ _ (same 2 3)%nat _).
    apply (two_rounds (fixed_after (xs (2 * k)%nat) k) (fun t => xs (t + 2 * k)%nat k));
      auto using fixed_after_three, fixed_coordinate.
    intros s t L. rewrite !Nat.add_succ_l, !orbit. now apply O.
  Qed.

  Context {B : Type} (F : list A -> B).
  Hypothesis state_determines : forall x y, agree n (state x) (state y) -> F x = F y.

  Lemma fixpoints_cascade : has_cascade F n.
  Proof.
    exists transition, (digits n (state [])),
      (fun q => F (epsilon (inhabits []) (fun word => digits n (state word) = q))).
    split; [unfold digits; now rewrite map_length, seq_length|]. intros word.
    rewrite cascade_digits by apply state_fixed. apply state_determines, digits_injective; auto using state_fixed.
    apply (epsilon_spec _ (fun other => digits n (state other) = digits n (state word))). eauto.
  Qed.

  Lemma fixpoints_aperiodic : aperiodic_from F (2 * n).
  Proof.
    intros x y z. apply state_determines. unfold state. rewrite !fold_left_app. fold (state x).
    apply (ordered_agree n); auto using word_ordered.
    apply (rounds_settle (fold_left next y) (fun t => fold_left next (power y t) (state x)));
      auto using word_ordered, word_fixed, state_fixed.
    intros t. now rewrite !fold_power.
  Qed.
End Fixpoints.

(** * The fixpoints determine the output *)

Lemma run_snoc N us u : run N (us ++ [u]) = step N (run N us) u.
Proof. apply fold_left_app. Qed.

Section Margin.
  Context {A B : Type} (N : network) (input : grounding A) (output : grounding B) (F : list A -> B).
  Variables (input_for : A -> vector) (e : A).
  Hypothesis RNC : rnc N.
  Hypothesis grounded : forall a, domain input (input_for a) /\ letter input (input_for a) = a.
  Hypothesis identity : forall x y, F (x ++ y) = F (x ++ e :: y).

  (** [x] is a limit of states that are reached by words with the same residual as [word]. *)
  Definition stands_for (x : vector) (word : list A) : Prop :=
    forall eps, 0 < eps -> exists us, Forall (domain input) us /\ close (size N) eps x (run N us) /\
      forall z, F (map (letter input) us ++ z) = F (word ++ z).

  Lemma stands_for_step x word a : stands_for x word -> stands_for (step N x (input_for a)) (word ++ [a]).
  Proof.
    intros S eps E. destruct (step_continuous N RNC (input_for a) (size N) x eps) as (d & D & near); auto.
    destruct (S d D) as (us & ? & ? & residual), (grounded a) as [? spelt]. exists (us ++ [input_for a]).
    rewrite run_snoc, Forall_app. repeat split; auto.
    intros z. rewrite map_app, <- !app_assoc, residual. simpl. now rewrite spelt.
  Qed.

  Lemma stands_for_identity x word : stands_for x word -> stands_for (step N x (input_for e)) word.
  Proof.
    intros S eps E. destruct (stands_for_step x word e S eps E) as (us & ? & ? & residual). exists us.
    repeat split; auto. intros z. rewrite residual, <- app_assoc. symmetry. apply identity.
  Qed.

  Lemma stands_for_limit x word : stands_for x word -> stands_for (limit N (input_for e) x) word.
  Proof.
    intros S eps E. destruct (limit_spec N (input_for e) RNC x (eps / 2)) as [t near]; [lra|].
    assert (late : stands_for (Nat.iter t (block N (input_for e) (input_for e)) x) word).
    { clear near. induction t; auto. now apply stands_for_identity, stands_for_identity. }
    destruct (late (eps / 2)) as (us & ? & C & ?); [lra|]. exists us. repeat split; auto.
    intros i I. specialize (near t (le_n t) i I). specialize (C i I). split_Rabs; lra.
  Qed.

  Lemma state_stands_for word : stands_for (state N (input_for e) input_for word) word.
  Proof.
    unfold state. induction word using rev_ind.
    - apply stands_for_limit. intros eps E. exists []. repeat split; auto. now apply agree_close.
    - rewrite fold_left_app. now apply stands_for_limit, stands_for_identity, stands_for_step.
  Qed.

  Lemma margin_determines x y v w : implements N input output F -> margin N input output ->
    stands_for x v -> stands_for y w -> agree (size N) x y -> F v = F w.
  Proof.
    intros [_ correct] M X Y same. destruct (M x) as (d & D & constant).
    destruct (X d D) as (us & U & near_x & V), (Y d D) as (us' & U' & near_y & W).
    specialize (V []). specialize (W []). rewrite !app_nil_r in V, W.
    rewrite <- V, <- W, <- (proj2 (correct us U)), <- (proj2 (correct us' U')).
    apply constant; unfold reachable; eauto. intros i I. rewrite (same i I). auto.
  Qed.
End Margin.

(** * The theorems *)

Theorem any_weights : Any_weights.
Proof.
  intros A B N F RNC (input & output & I & M) [e identity]. destruct (choice _ (proj1 I)) as [input_for grounded].
  set (S := state N (input_for e) input_for).
  assert (determines : forall x y, agree (size N) (S x) (S y) -> F x = F y).
  { intros x y. apply (margin_determines N input output); auto; now apply state_stands_for. }
  pose proof (fixpoints_cascade _ _ RNC _ _ determines). pose proof (fixpoints_aperiodic _ _ RNC _ _ determines).
  auto using cascade_automaton.
Qed.

Theorem theorem_2 : Theorem_2.
Proof. intros A B N F [RNC _] I E. now apply any_weights. Qed.

Theorem corollary_1 : Corollary_1.
Proof. intros A B N F [RNC _] I E. now apply any_weights. Qed.

Theorem theorem_3 : Theorem_3.
Proof. intros A B N F plus I E. exists (3 ^ size N)%nat. now apply corollary_1. Qed.

Theorem theorem_4 : Theorem_4.
Proof.
  intros A B N F [RNC _] I E. destruct (any_weights A B N F RNC I E) as (_ & ? & ?). split; eexists; eassumption.
Qed.

Lemma parity_identity : has_identity parity.
Proof.
  exists false. intros x y. unfold parity. rewrite !fold_right_app. cbn [fold_right]. now rewrite Bool.xorb_false_l.
Qed.

Lemma parity_periodic : ~ aperiodic parity.
Proof. intros [k K]. specialize (K [] [true] []). unfold power in K. simpl in K. now destruct (parity _). Qed.

Theorem no_parity : No_parity.
Proof.
  intros N RNC I. apply parity_periodic. exists (2 * size N)%nat. now apply (any_weights _ _ N _ RNC I parity_identity).
Qed.

Theorem margin_if_apart : Margin_if_apart.
Proof.
  intros A B N input output (m & ? & apart) c. exists (m / 2). split; [lra|]. intros x y ? ? X Y.
  apply apart; auto. intros i I. specialize (X i I). specialize (Y i I). split_Rabs; lra.
Qed.

Theorem margin_if_closed : Margin_if_closed.
Proof.
  intros A B N input output F [_ correct] (closed & constant & readout_continuous) c.
  assert (in_domain : forall x, reachable N input x -> domain output (readout N x)).
  { intros x (us & ? & ->). now apply correct. }
  assert (near : forall eps, 0 < eps ->
    around (size N) c (fun x => close (dimension output) eps (readout N c) (readout N x))).
  { intros eps E. apply around_all. intros j J. now apply readout_continuous. }
  destruct (classic (domain output (readout N c))) as [(eps & E & same)%constant|outside].
  - destruct (near eps E) as (d & ? & ?). exists d. split; auto. intros x y ? ? ? ?. unfold same_output.
    rewrite (same (readout N x)), (same (readout N y)); auto.
  - apply NNPP. intros none. apply outside, closed. intros eps (d & ? & ?)%near. apply NNPP. intros far.
    apply none. exists d. split; auto. intros x y ? _ ? _. destruct far. eauto.
Qed.
