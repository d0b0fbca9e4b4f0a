(** Counterexamples to Lemma 3 and Proposition 2, which are not about networks. *)
From Coq Require Import Lra Lia.
From Rncproof Require Export Statements.

(** * Lemma 3: α clips to the interval from −1 to 1, and the state is cos (π √t) *)

Definition wandering (t : nat) : R := cos (PI * sqrt (INR t)).

Lemma cos_lipschitz a b : Rabs (cos b - cos a) <= Rabs (b - a).
Proof.
  destruct (MVT_abs cos (fun x => - sin x) a b) as (c & -> & _); [intros; apply derivable_pt_lim_cos|].
  pose proof (SIN_bound c). pose proof (Rabs_pos (b - a)). assert (Rabs (- sin c) <= 1) by (split_Rabs; lra). nra.
Qed.

Lemma wandering_slows : Un_cv (fun t => wandering (S t) - wandering t) 0.
Proof.
  intros eps E. pose proof PI_RGT_0. set (d := eps / PI). assert (D : 0 < d) by now apply Rdiv_lt_0_compat.
  destruct (archimed_cor1 (d * d)) as (T & small & ?%lt_0_INR); [nra|].
  assert (1 < INR T * (d * d)) by (rewrite <- (Rinv_r (INR T)) by lra; nra). clear small.
  exists T. intros t late%le_INR.
  unfold R_dist. rewrite Rminus_0_r. eapply Rle_lt_trans; [apply cos_lipschitz|]. rewrite S_INR.
  pose proof (pos_INR t). pose proof (sqrt_pos (INR t)). pose proof (sqrt_pos (INR t + 1)).
  pose proof (sqrt_sqrt (INR t) ltac:(lra)) as A. pose proof (sqrt_sqrt (INR t + 1) ltac:(lra)) as B.
  set (a := sqrt (INR t)) in *. set (b := sqrt (INR t + 1)) in *.
  assert (1 < (a * d) * (a * d)) by nra. assert (0 <= a * d) by nra. assert (1 < a * d) by nra.
  assert (a <= b) by nra. assert (b < a + d) by nra.
  replace eps with (PI * d) by (unfold d; field; lra). rewrite Rabs_pos_eq; nra.
Qed.

Lemma wandering_at_squares k : wandering (k * k) = (-1) ^ k.
Proof.
  unfold wandering. rewrite mult_INR, sqrt_square by apply pos_INR.
  induction k as [|k IH]; [simpl; now rewrite Rmult_0_r, cos_0|].
  rewrite S_INR, Rmult_plus_distr_l, Rmult_1_r, neg_cos, IH. simpl. ring.
Qed.

Theorem lemma_3_fails : Lemma_3_fails.
Proof.
  exists (fun a => Rmax (-1) (Rmin a 1)), 1, (fun t => wandering (S t) - wandering t), wandering.
  do 3 (split; [intros; unfold Rmax, Rmin; repeat destruct Rle_dec; try split_Rabs; lra|]).
  split; [lra|]. split; [apply wandering_slows|]. split.
  - intros t. assert (-1 <= wandering (S t) <= 1) by apply COS_bound. rewrite Rmin_left, Rmax_right; lra.
  - intros limit C. destruct (C 1 Rlt_0_1) as [T near].
    assert (even := near (2 * T * (2 * T))%nat ltac:(nia)). assert (odd := near (S (2 * T) * S (2 * T))%nat ltac:(nia)).
    rewrite wandering_at_squares in even, odd. rewrite pow_1_even in even. rewrite pow_1_odd in odd.
    clear near. unfold R_dist in *. split_Rabs; lra.
Qed.

(** * Proposition 2: the letters halve the state, clear it, and double it up to 1 *)

Definition halver (x : R) (a : sign) : R := match a with Minus => x / 2 | Zero => 0 | Plus => Rmin (2 * x) 1 end.
Definition half (k : nat) : R := (/ 2) ^ k.
Definition halves (x : R) : Prop := x = 0 \/ exists k, x = half k.

Lemma half_bounds k : 0 < half k <= 1.
Proof. unfold half. induction k; simpl; lra. Qed.

Lemma halve_half k : halver (half k) Minus = half (S k).
Proof. unfold half. simpl. lra. Qed.

Lemma double_half k : halver (half k) Plus = half (pred k).
Proof.
  pose proof (half_bounds (pred k)). unfold half in *.
  destruct k; simpl in *; [rewrite Rmin_right|rewrite Rmin_left]; lra.
Qed.

Lemma zero_stays word : fold_left halver word 0 = 0.
Proof.
  induction word as [|a word IH]; auto. cbn [fold_left]. replace (halver 0 a) with 0; auto.
  destruct a; simpl; rewrite ?Rmin_left; lra.
Qed.

Lemma halved j k : fold_left halver (repeat Minus j) (half k) = half (j + k).
Proof.
  revert k. induction j as [|j IH]; intros k; auto. cbn [repeat fold_left]. rewrite halve_half, IH. f_equal. lia.
Qed.

Lemma doubled j k : fold_left halver (repeat Plus j) (half k) = half (k - j).
Proof.
  revert k. induction j as [|j IH]; intros k; [now rewrite Nat.sub_0_r|].
  cbn [repeat fold_left]. rewrite double_half, IH. f_equal. lia.
Qed.

Lemma half_is_one k : half k = 1 <-> k = O.
Proof. split; [|now intros ->]. destruct k; auto. pose proof (half_bounds k). unfold half in *. simpl. lra. Qed.

Lemma halves_reachable x : halves x <-> exists word, fold_left halver word 1 = x.
Proof.
  change 1 with (half 0). split.
  - intros [->|[k ->]]; [now exists [Zero]|]. exists (repeat Minus k). now rewrite halved, Nat.add_0_r.
  - intros [word <-]. induction word as [|a word IH] using rev_ind; [right; now exists O|].
    rewrite fold_left_app. destruct IH as [->|[k ->]]; [left; apply zero_stays|]. unfold halves. cbn [fold_left].
    destruct a; [rewrite halve_half| |rewrite double_half]; eauto.
Qed.

Lemma halves_reduced x y :
  halves x -> halves y -> (forall word, fold_left halver word x = 1 <-> fold_left halver word y = 1) -> x = y.
Proof.
  intros [->|[j ->]] [->|[k ->]] same; auto.
  - specialize (same (repeat Plus k)). rewrite zero_stays, doubled, half_is_one, Nat.sub_diag in same. intuition lra.
  - specialize (same (repeat Plus j)). rewrite zero_stays, doubled, half_is_one, Nat.sub_diag in same. intuition lra.
  - pose proof (same (repeat Plus j)) as J. specialize (same (repeat Plus k)).
    rewrite !doubled, !half_is_one in J, same. f_equal. lia.
Qed.

Theorem proposition_2_fails : Proposition_2_fails.
Proof.
  exists halves, halver. split; [intros x y []; simpl; unfold Rmin; repeat destruct Rle_dec; split_Rabs; lra|].
  split. { intros x [->|[[|k] ->]]; [lra|now left|]. pose proof (half_bounds k). unfold half in *. simpl. lra. }
  split; [apply halves_reachable|]. split; [apply halves_reduced|]. intros (X' & psi & commutes & all & constant).
  assert (words : forall word x, X' x ->
    X' (fold_left halver word x) /\ psi (fold_left halver word x) = fold_left halver word (psi x)).
  { induction word as [|a word IH]; intros x X; auto. destruct (commutes x X) as (_ & _ & step).
    destruct (step a) as [? E]. cbn [fold_left]. rewrite <- E. auto. }
  (* Some state maps to 1. Clearing it shows that 0 maps to 0, and halving it leads near 0 without mapping to 0. *)
  destruct (all (half 0)) as (x & X & one); [right; now exists O|].
  destruct (words [Zero] x X) as [origin zero]. simpl in origin, zero.
  destruct (commutes x X) as ([->|[k ->]] & _); [pose proof (half_bounds 0); lra|].
  destruct (constant 0 origin) as (d & D & near).
  destruct (pow_lt_1_zero (/ 2) ltac:(split_Rabs; lra) d D) as [j small].
  destruct (words (repeat Minus j) _ X) as [Y image]. rewrite one in image. rewrite !halved in *.
  rewrite (near _ Y) in image by (rewrite Rminus_0_r; apply small; lia). pose proof (half_bounds (j + 0)). lra.
Qed.
