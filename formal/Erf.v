(** The error function: its derivative, and that it rises to 1, by way of the Gaussian integral. *)
From Coquelicot Require Import Coquelicot.
From Coq Require Import Lra.
From Rncproof Require Import Spec.

Definition bell (t : R) : R := exp (- (t * t)).
Definition area (x : R) : R := RInt bell 0 x.

Lemma smooth_integrable (f : R -> R) a b : (forall t, ex_derive f t) -> ex_RInt f a b.
Proof. intros D. apply (ex_RInt_continuous f). intros. apply (ex_derive_continuous f), D. Qed.

Lemma bell_smooth t : ex_derive bell t.
Proof. unfold bell. now auto_derive. Qed.

Lemma area_derivative x : is_derive area x (bell x).
Proof.
  apply (is_derive_RInt bell area 0).
  - apply filter_forall. intros. apply (RInt_correct bell), smooth_integrable, bell_smooth.
  - apply (ex_derive_continuous bell), bell_smooth.
Qed.

Lemma area_0 : area 0 = 0.
Proof. apply (RInt_point 0 bell). Qed.

Lemma mean_value (f f' : R -> R) a b :
  (forall x, is_derive f x (f' x)) -> exists c, Rmin a b <= c <= Rmax a b /\ f b - f a = f' c * (b - a).
Proof.
  intros D. apply (MVT_gen f a b f'); auto.
  intros. apply continuity_pt_filterlim, (ex_derive_continuous f). eexists. apply D.
Qed.

Lemma constant (f : R -> R) x : (forall x, is_derive f x 0) -> f x = f 0.
Proof. intros D. destruct (mean_value f (fun _ => 0) 0 x D) as (c & _ & E). lra. Qed.

Lemma area_odd x : area (- x) = - area x.
Proof.
  enough (area (- x) + area x = area (- 0) + area 0) by (rewrite Ropp_0, area_0 in *; lra).
  apply (constant (fun x => area (- x) + area x)). intros y.
  auto_derive; [repeat split; eexists; apply area_derivative|].
  rewrite !(is_derive_unique _ _ _ (area_derivative _)). unfold bell. rewrite Rmult_opp_opp. ring.
Qed.

Lemma area_nonnegative x : 0 <= x -> 0 <= area x.
Proof. intros. apply RInt_ge_0; auto using smooth_integrable, bell_smooth. intros. left. apply exp_pos. Qed.

(** * area(x)^2 + rest(x) is constant, and so is pi / 4 *)

Definition kernel (x t : R) : R := exp (- (x * x * (1 + t * t))) / (1 + t * t).
Definition rest (x : R) : R := RInt (kernel x) 0 1.

Lemma kernel_integrable x : ex_RInt (kernel x) 0 1.
Proof. apply smooth_integrable. intros. unfold kernel. auto_derive. nra. Qed.

Lemma kernel_derivative x t : is_derive (fun x => kernel x t) x (-2 * bell x * (x * bell (x * t + 0))).
Proof.
  unfold kernel, bell. auto_derive; auto.
  replace (- (x * x * (1 + t * t))) with (- (x * x) + - ((x * t + 0) * (x * t + 0))) by ring.
  rewrite exp_plus. field. nra.
Qed.

Lemma kernel_derivative_continuous x t : continuity_2d_pt (fun x t => Derive (fun x => kernel x t) x) x t.
Proof.
  eapply continuity_2d_pt_ext. { intros. symmetry. apply is_derive_unique, kernel_derivative. }
  assert (B : forall y, continuity_pt bell y).
  { intros. apply continuity_pt_filterlim, (ex_derive_continuous bell), bell_smooth. }
  repeat first [ apply continuity_2d_pt_const | apply continuity_2d_pt_id1 | apply continuity_2d_pt_id2
               | apply continuity_2d_pt_mult | apply continuity_2d_pt_plus | apply (continuity_1d_2d_pt_comp bell); [apply B|] ].
Qed.

Lemma rest_derivative x : is_derive rest x (-2 * bell x * area x).
Proof.
  replace (-2 * bell x * area x) with (RInt (fun t => Derive (fun x => kernel x t) x) 0 1).
  - apply (is_derive_RInt_param kernel); auto using kernel_derivative_continuous; apply filter_forall.
    + intros. eexists. apply kernel_derivative.
    + apply kernel_integrable.
  - erewrite RInt_ext by (intros; apply is_derive_unique, kernel_derivative).
    apply is_RInt_unique, (is_RInt_scal (fun t => x * bell (x * t + 0))), (is_RInt_comp_lin bell).
    rewrite Rmult_0_r, Rmult_1_r, !Rplus_0_r.
    apply (RInt_correct bell), smooth_integrable, bell_smooth.
Qed.

Lemma rest_0 : rest 0 = PI / 4.
Proof.
  replace (PI / 4) with (atan 1 - atan 0) by (rewrite atan_1, atan_0; ring).
  apply is_RInt_unique, (is_RInt_derive atan (kernel 0)); intros t _; unfold kernel.
  - rewrite !Rmult_0_l, Ropp_0, exp_0. auto_derive; auto. field. nra.
  - apply (ex_derive_continuous (kernel 0)). unfold kernel. auto_derive. nra.
Qed.

Lemma gaussian_integral x : area x * area x + rest x = PI / 4.
Proof.
  rewrite (constant (fun x => area x * area x + rest x)); [rewrite area_0, rest_0; ring|]. intros y.
  auto_derive; [repeat split; eexists; auto using area_derivative, rest_derivative|].
  rewrite (is_derive_unique _ _ _ (area_derivative _)), (is_derive_unique _ _ _ (rest_derivative _)). ring.
Qed.

Lemma exp_monotone x y : x <= y -> exp x <= exp y.
Proof. intros [H| ->]; [left; now apply exp_increasing|lra]. Qed.

Lemma rest_bounds x : 0 <= rest x <= bell x * (PI / 4).
Proof.
  assert (P : forall t, 0 < / (1 + t * t)) by (intros; apply Rinv_0_lt_compat; nra). split.
  - apply RInt_ge_0; [lra|apply kernel_integrable|]. intros t _. left. apply Rmult_lt_0_compat; auto using exp_pos.
  - rewrite <- rest_0. unfold rest. rewrite <- (RInt_scal (kernel 0) 0 1 (bell x) (kernel_integrable 0) : _ = _ * _).
    apply RInt_le; [lra|apply kernel_integrable|apply (ex_RInt_scal (kernel 0)), kernel_integrable|].
    intros t _. change (kernel x t <= bell x * kernel 0 t). unfold kernel, bell. rewrite !Rmult_0_l, Ropp_0, exp_0.
    assert (exp (- (x * x * (1 + t * t))) <= exp (- (x * x))) by (apply exp_monotone; nra). specialize (P t). nra.
Qed.

(** * erf *)

Definition peak : R := 2 / sqrt PI.

Lemma erf_area x : erf x = peak * area x.
Proof. reflexivity. Qed.

Lemma peak_positive : 0 < peak.
Proof. apply Rdiv_lt_0_compat; [lra|apply sqrt_lt_R0, PI_RGT_0]. Qed.

Lemma erf_derivative x : is_derive erf x (peak * bell x).
Proof. apply (is_derive_scal area), area_derivative. Qed.

Lemma erf_odd x : erf (- x) = - erf x.
Proof. rewrite !erf_area, area_odd. ring. Qed.

Lemma erf_square x : 1 - bell x <= erf x * erf x <= 1.
Proof.
  pose proof PI_RGT_0 as P. pose proof (rest_bounds x). pose proof (gaussian_integral x).
  enough (erf x * erf x * PI = 4 * (area x * area x)) by nra.
  rewrite <- (sqrt_sqrt PI), erf_area by lra. unfold peak. field. now apply Rgt_not_eq, sqrt_lt_R0.
Qed.

Lemma erf_at_most_1 x : erf x <= 1.
Proof. pose proof (erf_square x). nra. Qed.

Lemma erf_tail x : 0 <= x -> 0 <= erf x /\ 1 - bell x <= erf x.
Proof.
  intros X%area_nonnegative. pose proof (erf_square x). pose proof (erf_at_most_1 x). pose proof peak_positive.
  assert (0 <= erf x) by (rewrite erf_area; nra). nra.
Qed.
