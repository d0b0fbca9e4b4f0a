(** The shapes of the curves, as in the table of section 2: odd, convex, increasing. *)
From Coquelicot Require Import Coquelicot.
From Rncproof Require Export Rounding Erf.

Lemma mean_between (f f' : R -> R) a b :
  (forall x, is_derive f x (f' x)) -> a <= b -> exists c, a <= c <= b /\ f b - f a = f' c * (b - a).
Proof. intros D H. pose proof (mean_value f f' a b D) as M. now rewrite Rmin_left, Rmax_right in M. Qed.

Definition increasing (f : R -> R) : Prop := forall x y, x <= y -> f x <= f y.

Lemma rising (f f' : R -> R) : (forall x, is_derive f x (f' x)) -> (forall x, 0 <= f' x) -> increasing f.
Proof. intros D P x y H. destruct (mean_between f f' x y D H) as (c & _ & E). specialize (P c). nra. Qed.

(** * Odd curves *)

Record odd_curve (limit : R) (f f' : R -> R) : Prop := {
  derivative : forall x, is_derive f x (f' x);
  odd : forall x, f (- x) = - f x;
  below_limit : forall x, f x <= limit;
  slope_nonnegative : forall x, 0 <= f' x;
  slope_falls : forall x y, Rabs x <= Rabs y -> f' y <= f' x }.

Lemma odd_increasing limit f f' : odd_curve limit f f' -> increasing f.
Proof. intros []. now apply (rising f f'). Qed.

Lemma odd_0 limit f f' : odd_curve limit f f' -> f 0 = 0.
Proof. intros [_ O]. specialize (O 0). rewrite Ropp_0 in O. lra. Qed.

Lemma below_tangent limit f f' x y : odd_curve limit f f' -> 0 <= x -> 0 <= y -> f y <= f x + f' x * (y - x).
Proof.
  intros [D _ _ _ F] X Y. destruct (Rle_dec x y) as [H|H].
  - destruct (mean_between f f' x y D H) as (c & C & E). assert (f' c <= f' x) by (apply F; by_cases). nra.
  - destruct (mean_between f f' y x D) as (c & C & E); [lra|]. assert (f' x <= f' c) by (apply F; by_cases). nra.
Qed.

Lemma odd_scaled u f f' : 0 < u -> odd_curve 1 f f' -> odd_curve u (fun x => f (x / u) * u) (fun x => f' (x / u)).
Proof.
  intros U [D O B N F]. split; intros; auto.
  - auto_derive; [eexists; apply D|]. rewrite (is_derive_unique _ _ _ (D _)). unfold Rdiv. field. lra.
  - rewrite Ropp_div, O. ring.
  - specialize (B (x / u)). nra.
  - apply F. unfold Rdiv. rewrite !Rabs_mult. auto using Rmult_le_compat_r, Rabs_pos.
Qed.

Lemma erf_shape : odd_curve 1 erf (fun x => peak * bell x).
Proof.
  pose proof peak_positive. split; auto using erf_derivative, erf_odd, erf_at_most_1.
  - intros. left. apply Rmult_lt_0_compat; auto. apply exp_pos.
  - intros x y L%Rsqr_le_abs_1. apply Rmult_le_compat_l; [lra|]. apply exp_monotone. unfold Rsqr in L. lra.
Qed.

Lemma tanh_exp x : tanh x * (1 + exp (- (x + x))) = 1 - exp (- (x + x)).
Proof.
  unfold tanh, sinh, cosh. rewrite !exp_Ropp, exp_plus. pose proof (exp_pos x). field. split; nra.
Qed.

Lemma tanh_range x : -1 <= tanh x <= 1.
Proof. pose proof (tanh_exp x). pose proof (exp_pos (- (x + x))). nra. Qed.

Lemma tanh_odd x : tanh (- x) = - tanh x.
Proof. unfold tanh, sinh, cosh. rewrite Ropp_involutive. pose proof (exp_pos x). pose proof (exp_pos (- x)). field. lra. Qed.

Lemma tanh_derivative x : is_derive tanh x (1 - tanh x * tanh x).
Proof.
  unfold tanh, sinh, cosh. pose proof (exp_pos x). pose proof (exp_pos (- x)). auto_derive; [lra|field; lra].
Qed.

Lemma tanh_increasing : increasing tanh.
Proof. apply (rising _ _ tanh_derivative). intros x. pose proof (tanh_range x). nra. Qed.

Lemma tanh_shape : odd_curve 1 tanh (fun x => 1 - tanh x * tanh x).
Proof.
  split; auto using tanh_derivative, tanh_odd.
  - apply tanh_range.
  - intros x. pose proof (tanh_range x). nra.
  - intros x y H. assert (- tanh (Rabs y) <= tanh x <= tanh (Rabs y)) as B.
    { rewrite <- tanh_odd. split; apply tanh_increasing; by_cases. }
    unfold Rabs in B. destruct Rcase_abs; rewrite ?tanh_odd in B; nra.
Qed.

(** * Convex curves *)

(** At each point of the domain, some line touches the curve from below. *)
Definition convex (domain : R -> Prop) (f : R -> R) : Prop :=
  forall x, domain x -> exists s, forall y, domain y -> f x + s * (y - x) <= f y.

Lemma convex_by_slope f f' : (forall x, is_derive f x (f' x)) -> increasing f' -> convex (fun _ => True) f.
Proof.
  intros D I x _. exists (f' x). intros y _. destruct (Rle_dec x y) as [H|H].
  - destruct (mean_between f f' x y D H) as (c & [C%I _] & E). nra.
  - destruct (mean_between f f' y x D) as (c & [_ C%I] & E); nra.
Qed.

Lemma convex_scaled u (domain : R -> Prop) f :
  0 < u -> convex domain f -> convex (fun x => domain (x / u)) (fun x => f (x / u) * u).
Proof.
  intros U C x X. destruct (C _ X) as [s S]. exists s. intros y Y%S.
  replace (y - x) with ((y / u - x / u) * u) by (field; lra). nra.
Qed.

Definition softplus (x : R) : R := ln (1 + exp x).

Lemma softplus_derivative x : is_derive softplus x (1 - / (1 + exp x)).
Proof. unfold softplus. pose proof (exp_pos x). auto_derive; [lra|field; lra]. Qed.

Lemma ln_bounds t : 0 <= t -> t - t * t <= ln (1 + t) <= t /\ 0 <= ln (1 + t).
Proof.
  intros T. pose proof (exp_ineq1_le (ln (1 + t))) as A. pose proof (exp_ineq1_le (- ln (1 + t))) as B.
  rewrite ?exp_Ropp, exp_ln in * by lra. assert (/ (1 + t) * (1 + t) = 1) by (field; lra).
  assert (0 < / (1 + t)) by (apply Rinv_0_lt_compat; lra). assert (/ (1 + t) <= 1) by nra.
  assert (1 - t <= / (1 + t)) by nra. nra.
Qed.

Lemma softplus_bounds x : 0 <= softplus x <= exp x.
Proof. pose proof (ln_bounds (exp x) (Rlt_le _ _ (exp_pos x))). unfold softplus. lra. Qed.

Lemma softplus_mirror x : softplus x = x + softplus (- x).
Proof.
  unfold softplus. pose proof (exp_pos x). pose proof (exp_pos (- x)).
  rewrite <- (ln_exp x) at 2. rewrite <- ln_mult, exp_Ropp by lra. f_equal. field. lra.
Qed.

Lemma softplus_increasing : increasing softplus.
Proof.
  apply (rising _ _ softplus_derivative). intros x. pose proof (exp_pos x).
  assert (/ (1 + exp x) <= / 1) by (apply Rinv_le_contravar; lra). lra.
Qed.

Lemma exp_convex : convex (fun _ => True) exp.
Proof. apply (convex_by_slope exp exp); [apply is_derive_exp|exact exp_monotone]. Qed.

Lemma softplus_convex : convex (fun _ => True) softplus.
Proof.
  apply (convex_by_slope _ _ softplus_derivative). intros x y H%exp_monotone. pose proof (exp_pos x).
  assert (/ (1 + exp y) <= / (1 + exp x)) by (apply Rinv_le_contravar; lra). lra.
Qed.

Lemma square_convex : convex (fun _ => True) (fun x => x * x).
Proof. intros x _. exists (2 * x). intros y _. pose proof (Rle_0_sqr (y - x)). unfold Rsqr in *. lra. Qed.

Lemma rsqrt_convex : convex (fun x => 0 < x) (fun x => / sqrt x).
Proof.
  intros x X. exists (- / (2 * sqrt x ^ 3)). intros y Y.
  replace (y - x) with (sqrt y * sqrt y - sqrt x * sqrt x) by (rewrite !sqrt_sqrt; lra).
  apply sqrt_lt_R0 in X, Y. set (a := sqrt x) in *. set (b := sqrt y) in *.
  enough (0 <= (b - a) ^ 2 * (b + 2 * a) / (2 * a ^ 3 * b)) as H.
  { apply Rminus_le_0. eapply Rle_trans; [apply H|]. right. field. lra. }
  apply Rdiv_le_0_compat; [apply Rmult_le_pos; [apply pow2_ge_0|lra]|]. pose proof (pow_lt a 3 X). nra.
Qed.

Lemma rsqrt_decreasing x y : 0 < x <= y -> / sqrt y <= / sqrt x.
Proof. intros []. apply Rinv_le_contravar; auto using sqrt_lt_R0, sqrt_le_1_alt. Qed.

Lemma rsqrt_scaled c x : 0 <= c -> 0 < x -> / sqrt x * c = sqrt (c * c / x).
Proof. intros. rewrite sqrt_div_alt, sqrt_square by lra. apply Rmult_comm. Qed.

(** * Gates are affine in each operand, so they are least and greatest at corners *)

Lemma affine_between l h x slope offset low high :
  l <= x <= h -> low <= slope * l + offset <= high -> low <= slope * h + offset <= high -> low <= slope * x + offset <= high.
Proof. destruct (Rle_dec 0 slope); nra. Qed.
