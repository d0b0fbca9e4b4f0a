(** The fixpoints of one neuron, over one step and over two. *)
From Coq Require Import Lra.
From Coquelicot Require Import Coquelicot.
From Rncproof Require Export Statements.

(** * Calculus *)

Lemma mean_value (f f' : R -> R) a b : a < b -> (forall x, a <= x <= b -> is_derive f x (f' x)) ->
  exists c, f b - f a = f' c * (b - a) /\ a < c < b.
Proof. intros L D. apply MVT_cor2; auto. intros. now apply is_derive_Reals, D. Qed.

Lemma rolle (f f' : R -> R) a b : a < b -> (forall x, a <= x <= b -> is_derive f x (f' x)) -> f a = f b ->
  exists c, f' c = 0 /\ a < c < b.
Proof. intros L D E. destruct (mean_value f f' a b L D) as (c & M & C). exists c. split; [nra|auto]. Qed.

Lemma tanh_exp x : tanh x * (exp (2 * x) + 1) = exp (2 * x) - 1.
Proof. unfold tanh, sinh, cosh. rewrite double, exp_Ropp, exp_plus. pose proof (exp_pos x). field. split; nra. Qed.

Lemma tanh_bounds x : -1 < tanh x < 1.
Proof. pose proof (tanh_exp x). pose proof (exp_pos (2 * x)). nra. Qed.

Lemma tanh_lt x y : x < y -> tanh x < tanh y.
Proof.
  intros L. pose proof (tanh_exp x). pose proof (tanh_exp y). pose proof (tanh_bounds y). pose proof (exp_pos (2 * x)).
  assert (exp (2 * x) < exp (2 * y)) by (apply exp_increasing; lra). nra.
Qed.

Lemma tanh_le x y : x <= y -> tanh x <= tanh y.
Proof. intros [L| ->]; [apply tanh_lt in L|]; lra. Qed.

Lemma tanh_derivative x : is_derive tanh x (1 - tanh x ^ 2).
Proof. unfold tanh, sinh, cosh. pose proof (exp_pos x). pose proof (exp_pos (- x)). auto_derive; [lra|field; lra]. Qed.

Lemma tanh_lipschitz x y : Rabs (tanh y - tanh x) <= Rabs (y - x).
Proof.
  rewrite <- (Rmult_1_l (Rabs (y - x))). apply (bounded_variation tanh (fun t => 1 - tanh t ^ 2)).
  intros t _. split; [apply tanh_derivative|]. pose proof (tanh_bounds t). apply Rabs_le. nra.
Qed.

Lemma tanh_artanh x : -1 < x < 1 -> tanh (artanh x) = x.
Proof.
  intros X. pose proof (tanh_exp (artanh x)) as E.
  replace (2 * artanh x) with (ln ((1 + x) / (1 - x))) in E by (unfold artanh; field).
  rewrite exp_ln in E by (apply Rdiv_lt_0_compat; lra).
  assert ((1 + x) / (1 - x) * (1 - x) = 1 + x) by (field; lra). nra.
Qed.

Lemma artanh_tanh x : artanh (tanh x) = x.
Proof.
  pose proof (tanh_artanh _ (tanh_bounds x)).
  destruct (Rtotal_order (artanh (tanh x)) x) as [L%tanh_lt|[E|L%tanh_lt]]; lra.
Qed.

Lemma artanh_derivative x : -1 < x < 1 -> is_derive artanh x (/ (1 - x ^ 2)).
Proof.
  intros X. unfold artanh. auto_derive; [|field; nra].
  repeat split; [lra|apply Rdiv_lt_0_compat; lra].
Qed.

Lemma artanh_odd x : -1 < x < 1 -> artanh (- x) = - artanh x.
Proof. intros X. unfold artanh. rewrite !ln_div by lra. replace (1 - - x) with (1 + x) by ring. unfold Rminus. lra. Qed.

Lemma neuron_derivative w v x : is_derive (fun x => tanh (w * x + v)) x (w * (1 - tanh (w * x + v) ^ 2)).
Proof. apply (is_derive_comp tanh (fun x => w * x + v)); [apply tanh_derivative|]. auto_derive; auto. ring. Qed.

(** * One step *)

Section Neuron.
  Variable w : R.

  (** The one input for which [x] is a fixpoint. *)
  Definition phi (x : R) : R := artanh x - w * x.

  Lemma fixpoint_phi v x : fixpoint w v x <-> -1 < x < 1 /\ phi x = v.
  Proof.
    unfold fixpoint, phi. split.
    - intros E. pose proof (tanh_bounds (w * x + v)). pose proof (artanh_tanh (w * x + v)). rewrite E in *. lra.
    - intros [X <-]. rewrite Rplus_minus. now apply tanh_artanh.
  Qed.

  Lemma phi_slope a b : -1 < a -> a < b -> b < 1 -> exists c, a < c < b /\
    (w * (1 - c ^ 2) < 1 -> phi a < phi b) /\ (1 < w * (1 - c ^ 2) -> phi b < phi a).
  Proof.
    intros A L B. destruct (mean_value phi (fun x => / (1 - x ^ 2) - w) a b L) as (c & E & C).
    - intros x X. apply (is_derive_minus artanh (fun x => w * x)); [apply artanh_derivative; lra|]. auto_derive; auto.
      ring.
    - exists c. assert (0 < 1 - c ^ 2) by nra.
      assert ((phi b - phi a) * (1 - c ^ 2) = (1 - w * (1 - c ^ 2)) * (b - a)) by (rewrite E; field; lra).
      split; [exact C|]. set (s := 1 - c ^ 2) in *. set (t := w * s) in *. clear E. split; nra.
  Qed.

  Lemma g_derivative v x : derivable_pt_lim (g w v) x (1 - w * (1 - tanh (w * x + v) ^ 2)).
  Proof. apply derivable_pt_lim_minus; [apply derivable_pt_lim_id|apply is_derive_Reals, neuron_derivative]. Qed.

  Lemma g_ends v : g w v (-1) < 0 < g w v 1.
  Proof. unfold g. pose proof (tanh_bounds (w * -1 + v)). pose proof (tanh_bounds (w * 1 + v)). lra. Qed.

  Lemma g_sign u v x : fixpoint w u x -> (u < v -> g w v x < 0) /\ (v < u -> 0 < g w v x).
  Proof.
    unfold fixpoint, g. pose proof (tanh_lt (w * x + u) (w * x + v)). pose proof (tanh_lt (w * x + v) (w * x + u)). lra.
  Qed.

  Lemma fixpoint_between v a b : a < b -> g w v a * g w v b < 0 -> exists x, fixpoint w v x /\ a < x < b.
  Proof.
    intros L S. destruct (IVT_cor (g w v) a b) as (x & X & Z); try lra.
    - intros x. apply derivable_continuous_pt. eexists. apply g_derivative.
    - exists x. split; [unfold g, fixpoint in *; lra|].
      assert (x <> a /\ x <> b) by (split; intros <-; rewrite Z in S; lra). lra.
  Qed.

  Lemma phi_rises a b : w <= 1 -> -1 < a -> a < b -> b < 1 -> phi a < phi b.
  Proof.
    intros W. assert (one_side : forall a b, -1 < a -> a < b -> b < 1 -> b <= 0 \/ 0 <= a -> phi a < phi b).
    { clear a b. intros a b A L B S. destruct (phi_slope a b A L B) as (c & C & rises & _).
      apply rises. assert (0 < 1 - c ^ 2 < 1) by (destruct S; nra). nra. }
    pose proof (one_side a b). pose proof (one_side a 0). pose proof (one_side 0 b). lra.
  Qed.

  Hypothesis W : 1 < w.
  Let p := pivot w.
  Let V := tangency w.

  Lemma pivot_spec : 0 < p < 1 /\ w * (1 - p ^ 2) = 1.
  Proof.
    assert (w * (1 / w) = 1) by (field; lra). assert (0 < 1 / w < 1) by nra.
    assert (0 < p) by (apply sqrt_lt_R0; lra). assert (p * p = 1 - 1 / w) by (apply sqrt_sqrt; lra). nra.
  Qed.

  Lemma pivots_fixed : fixpoint w V (- p) /\ fixpoint w (- V) p.
  Proof.
    destruct pivot_spec as [P _]. rewrite !fixpoint_phi. unfold V, tangency, phi. fold p. rewrite artanh_odd; lra.
  Qed.

  (** Fixpoints rise with the input outside the pivots, and fall with it between them. *)
  Lemma fixpoint_order {u v x y} : fixpoint w u x -> fixpoint w v y ->
    (x = y -> u = v) /\ (x < y -> (y <= - p \/ p <= x -> u < v) /\ (- p <= x /\ y <= p -> v < u)).
  Proof.
    intros [X <-]%fixpoint_phi [Y <-]%fixpoint_phi. split; [now intros ->|]. intros L. destruct pivot_spec as [P E].
    destruct (phi_slope x y) as (c & C & rises & falls); try lra. split; intros S.
    - apply rises. assert (p ^ 2 < c ^ 2) by (destruct S; nra). nra.
    - apply falls. assert (c ^ 2 < p ^ 2) by nra. nra.
  Qed.

  Lemma tangency_positive : 0 < V.
  Proof. destruct pivot_spec as [P _], pivots_fixed as [L R]. pose proof (fixpoint_order L R). lra. Qed.

  Lemma fixpoint_place {v x} : fixpoint w v x ->
    x < - p /\ v < V \/ x = - p /\ v = V \/ - p < x < p /\ - V < v < V \/ x = p /\ v = - V \/ p < x /\ - V < v.
  Proof.
    intros X. destruct pivot_spec as [P _], pivots_fixed as [L R].
    destruct (Rtotal_order x (- p)) as [?|[?|?]]; [pose proof (fixpoint_order X L); lra..|].
    destruct (Rtotal_order x p) as [?|[?|?]]; [|pose proof (fixpoint_order R X); lra..].
    pose proof (fixpoint_order L X). pose proof (fixpoint_order X R). lra.
  Qed.

  Lemma fixpoint_unique {v x y} : fixpoint w v x -> fixpoint w v y ->
    x < - p /\ y < - p \/ - p < x < p /\ - p < y < p \/ p < x /\ p < y -> x = y.
  Proof.
    intros X Y S. destruct (Rtotal_order x y) as [L|[E|L]]; [|exact E|].
    - pose proof (proj2 (fixpoint_order X Y) L). lra.
    - pose proof (proj2 (fixpoint_order Y X) L). lra.
  Qed.

  Lemma fixpoint_left v : v < V -> exists x, fixpoint w v x /\ -1 < x < - p.
  Proof.
    intros S. destruct pivot_spec as [P _]. apply (g_sign V v (- p)) in S; [|apply pivots_fixed].
    pose proof (g_ends v). apply fixpoint_between; nra.
  Qed.

  Lemma fixpoint_right v : - V < v -> exists x, fixpoint w v x /\ p < x < 1.
  Proof.
    intros S. destruct pivot_spec as [P _]. apply (g_sign (- V) v p) in S; [|apply pivots_fixed].
    pose proof (g_ends v). apply fixpoint_between; nra.
  Qed.

  Lemma fixpoint_middle v : - V < v < V -> exists x, fixpoint w v x /\ - p < x < p.
  Proof.
    intros [S T]. destruct pivot_spec as [P _].
    apply (g_sign (- V) v p) in S; [|apply pivots_fixed]. apply (g_sign V v (- p)) in T; [|apply pivots_fixed].
    apply fixpoint_between; nra.
  Qed.
End Neuron.

Lemma fixpoints_listed w v xs :
  List.Forall (fixpoint w v) xs -> (forall x, fixpoint w v x -> In x xs) -> fixpoints_are w v xs.
Proof. rewrite Forall_forall. split; auto. Qed.

Theorem proposition_8 : Proposition_8.
Proof.
  intros w v W. pose proof (g_ends w v). destruct (fixpoint_between w v (-1) 1) as (x & X & _); [lra|nra|].
  exists x. apply fixpoints_listed; auto. intros y Y. left. apply fixpoint_phi in X, Y.
  pose proof (phi_rises w x y W). pose proof (phi_rises w y x W). lra.
Qed.

Section Turns.
  Variables w v : R.
  Hypothesis W : 1 < w.

  Lemma tanh_at_turns : tanh (w * peak w v + v) = - pivot w /\ tanh (w * trough w v + v) = pivot w.
  Proof.
    destruct (pivot_spec w W) as [P _]. unfold peak, trough. rewrite <- artanh_odd by lra.
    assert (undo : forall y, w * ((y - v) / w) + v = y) by (intros; field; lra).
    rewrite !undo, !tanh_artanh; lra.
  Qed.

  Lemma step_lt x y : x < y -> tanh (w * x + v) < tanh (w * y + v).
  Proof. intros L. apply tanh_lt. nra. Qed.

  Lemma peak_before_trough : peak w v < trough w v.
  Proof.
    destruct (pivot_spec w W) as [P _], tanh_at_turns as [A B].
    destruct (Rtotal_order (peak w v) (trough w v)) as [?|[E|?%step_lt]]; [|rewrite E in A|]; lra.
  Qed.

  Lemma slope_sign x : let a := peak w v in let b := trough w v in let s := 1 - w * (1 - tanh (w * x + v) ^ 2) in
    (x < a \/ b < x) /\ 0 < s <= 1 \/ (x = a \/ x = b) /\ s = 0 \/ a < x < b /\ s < 0.
  Proof.
    destruct (pivot_spec w W) as [P E], tanh_at_turns as [A B]. pose proof (tanh_bounds (w * x + v)). cbv zeta.
    assert (outside : forall h, -1 < h < 1 -> h < - pivot w \/ pivot w < h -> 0 < 1 - w * (1 - h ^ 2) <= 1).
    { clear - W P E. intros h ? S. assert (pivot w ^ 2 < h ^ 2 < 1) by (destruct S; nra). clear S. nra. }
    destruct (Rtotal_order x (peak w v)) as [L|[->|L]]; [|right; left; rewrite A; lra|].
    { left. split; auto. apply step_lt in L. apply outside; lra. }
    destruct (Rtotal_order x (trough w v)) as [M|[->|M]]; [|right; left; rewrite B; lra|].
    - right. right. split; auto. apply step_lt in L, M. rewrite A, B in *. clear outside A B.
      assert (tanh (w * x + v) ^ 2 < pivot w ^ 2) by nra. nra.
    - left. split; auto. apply step_lt in M. apply outside; lra.
  Qed.
End Turns.

Theorem proposition_9 : Proposition_9.
Proof.
  intros w v W a b. subst a b. pose proof (peak_before_trough w v W) as AB. pose proof (slope_sign w v W) as sign.
  cbv zeta in sign. pose proof (g_derivative w v) as D.
  assert (mean := fun x y L => MVT_cor2 (g w v) _ x y L (fun c _ => D c)).
  split; [intros x; unfold g; pose proof (tanh_bounds (w * x + v)); lra|]. split; auto. split; [|repeat split].
  - intros x. specialize (sign x). split.
    + intros ?%(uniqueness_limite _ _ _ _ (D x)). lra.
    + intros turn. replace 0 with (1 - w * (1 - tanh (w * x + v) ^ 2)) by lra. apply D.
  - intros x y L S. destruct (mean x y L) as (c & E & C). specialize (sign c).
    set (s := 1 - _) in *. assert (0 < s) by lra. clear sign S. nra.
  - intros x y L S. destruct (mean x y L) as (c & E & C). specialize (sign c).
    set (s := 1 - _) in *. assert (s < 0) by lra. clear sign S. nra.
  - intros x S. eexists. split; [apply D|]. specialize (sign x). lra.
Qed.

Theorem proposition_10 : Proposition_10.
Proof.
  intros w u v x W d. assert (E : w * (x + d) + v = w * x + u) by (unfold d; now field).
  split; [unfold g; rewrite E; ring|]. split; [|unfold peak, trough, d; split; now field].
  eexists. split; [|apply g_derivative]. rewrite E. apply g_derivative.
Qed.

Theorem proposition_11 : Proposition_11.
Proof.
  intros w W. pose proof (tangency_positive w W). split; [now apply pivot_spec|]. split; [lra|].
  assert (heights : forall v, w * g w v (peak w v) = tangency w - v /\ w * g w v (trough w v) = - tangency w - v).
  { intros v. unfold g. destruct (tanh_at_turns w v W) as [-> ->]. unfold peak, trough, tangency. split; field; lra. }
  split; [intros v; destruct (heights v); split; nra|]. split; [intros v; destruct (heights v); split; nra|].
  unfold peak, trough, tangency. split; field; lra.
Qed.

Theorem proposition_12 : Proposition_12.
Proof.
  intros w v W p. subst p. pose proof (tangency_positive w W) as V. destruct (pivots_fixed w W) as [L R].
  pose proof (@fixpoint_place w W v) as place. pose proof (@fixpoint_unique w W v) as unique.
  split; [now intros x [X _]%fixpoint_phi|]. repeat split; intros S.
  - assert (exists x, fixpoint w v x /\ (x < - pivot w \/ pivot w < x)) as (x & X & side).
    { destruct (Rle_dec 0 v).
      - destruct (fixpoint_right w W v) as (x & ? & ?); [lra|]. exists x. tauto.
      - destruct (fixpoint_left w W v) as (x & ? & ?); [lra|]. exists x. tauto. }
    exists x. split; auto. apply fixpoints_listed; auto. intros y Y. left. apply unique; auto.
    apply place in X, Y. revert S. split_Rabs; lra.
  - assert (v = tangency w \/ v = - tangency w) as [E|E] by (split_Rabs; lra); rewrite <- E in *.
    + destruct (fixpoint_right w W v) as (x & X & side); [lra|]. exists (- pivot w), x. split; [|lra].
      apply fixpoints_listed; auto. intros y Y. specialize (unique x y X Y). apply place in Y. simpl. lra.
    + destruct (fixpoint_left w W v) as (x & X & side); [lra|]. exists x, (pivot w). split; [|lra].
      apply fixpoints_listed; auto. intros y Y. specialize (unique x y X Y). apply place in Y. simpl. lra.
  - apply Rabs_def2 in S. destruct (fixpoint_left w W v) as (x1 & X1 & ?); [lra|].
    destruct (fixpoint_middle w W v) as (x2 & X2 & ?); [lra|]. destruct (fixpoint_right w W v) as (x3 & X3 & ?); [lra|].
    exists x1, x2, x3. split; [|lra]. apply fixpoints_listed; auto. intros y Y.
    destruct (place y Y) as [?|[?|[?|[?|?]]]]; try lra; [left|right; left|right; right; left]; apply unique; auto; lra.
Qed.

(** * Two steps, for a weight of either sign *)

Definition at_most_three (P : R -> Prop) : Prop :=
  forall a b c d, a < b -> b < c -> c < d -> P a -> P b -> P c -> P d -> False.

(** The function is convex, and has no zero if w = 0. *)
Lemma at_most_two_zeros w v a b c : let q x := cosh (w * x + v) ^ 2 - w ^ 2 * (1 - x ^ 2) in
  a < b -> b < c -> q a = 0 -> q b = 0 -> q c = 0 -> False.
Proof.
  intros q AB BC A B C.
  set (q' x := 2 * w * cosh (w * x + v) * sinh (w * x + v) + 2 * w ^ 2 * x).
  set (q'' x := 2 * w ^ 2 * (cosh (w * x + v) ^ 2 + sinh (w * x + v) ^ 2 + 1)).
  assert (D : forall x, is_derive q x (q' x)) by (intros; unfold q, q', cosh, sinh; auto_derive; auto; field).
  assert (D' : forall x, is_derive q' x (q'' x)) by (intros; unfold q', q'', cosh, sinh; auto_derive; auto; field).
  destruct (rolle q q' a b) as (s & S & ?); auto; [lra|]. destruct (rolle q q' b c) as (t & T & ?); auto; [lra|].
  destruct (rolle q' q'' s t) as (r & Z & _); auto; try lra.
  apply Rmult_integral in Z as [Z|Z]; [|clear - Z; nra].
  assert (0 < cosh (w * a + v)).
  { unfold cosh. pose proof (exp_pos (w * a + v)). pose proof (exp_pos (- (w * a + v))). lra. }
  unfold q in A. replace (w ^ 2) with 0 in A by lra. nra.
Qed.

(** Between two fixpoints, artanh x − w tanh (w x + v) is stationary. *)
Lemma zero_between w v v' a b : let fixed x := tanh (w * tanh (w * x + v) + v') = x in
  a < b -> fixed a -> fixed b -> exists c, cosh (w * c + v) ^ 2 - w ^ 2 * (1 - c ^ 2) = 0 /\ a < c < b.
Proof.
  intros fixed L A B. set (f x := artanh x - w * tanh (w * x + v)).
  assert (level : forall x, fixed x -> -1 < x < 1 /\ f x = v').
  { intros x X. unfold f. pose proof (tanh_bounds (w * tanh (w * x + v) + v')).
    pose proof (artanh_tanh (w * tanh (w * x + v) + v')). rewrite X in *. lra. }
  apply level in A, B.
  destruct (rolle f (fun x => / (1 - x ^ 2) - w * (w * (1 - tanh (w * x + v) ^ 2))) a b L) as (c & Z & C); [|lra|].
  - intros x X. apply (is_derive_minus artanh (fun x => w * tanh (w * x + v)));
      [apply artanh_derivative; lra|apply is_derive_scal, neuron_derivative].
  - exists c. split; auto. rewrite <- (Rmult_0_l (cosh (w * c + v) ^ 2 * (1 - c ^ 2))), <- Z.
    unfold tanh, sinh, cosh. rewrite exp_Ropp. pose proof (exp_pos (w * c + v)). clear Z. field. repeat split; nra.
Qed.

Lemma tanh_twice w v v' : at_most_three (fun x => tanh (w * tanh (w * x + v) + v') = x).
Proof.
  intros a b c d AB BC CD A B C D. destruct (zero_between w v v' a b) as (r & ? & ?); auto.
  destruct (zero_between w v v' b c) as (s & ? & ?); auto. destruct (zero_between w v v' c d) as (t & ? & ?); auto.
  apply (at_most_two_zeros w v r s t); lra.
Qed.

(** * Sigmoids *)

Lemma sigmoid_rescaled w v x :
  2 * Spec.activate Spec.Sigmoid (w * x + v) - 1 = tanh (w / 4 * (2 * x - 1) + (w / 4 + v / 2)).
Proof. simpl. replace (w / 4 * (2 * x - 1) + (w / 4 + v / 2)) with ((w * x + v) / 2); field. Qed.

Theorem sigmoid_is_tanh : Sigmoid_is_tanh.
Proof.
  intros w v x. split; [|apply sigmoid_rescaled]. generalize (w * x + v). intros y. simpl.
  pose proof (tanh_exp (y / 2)) as E. replace (2 * (y / 2)) with y in E by field. pose proof (exp_pos y).
  replace (tanh (y / 2)) with ((exp y - 1) / (exp y + 1)) by (rewrite <- E; field; lra). rewrite exp_Ropp. field. lra.
Qed.

(** All that the theorems need of an activation. *)
Record squashing (f : R -> R) : Prop := {
  squashing_bounds : forall x, -1 <= f x <= 1;
  squashing_le : forall x y, x <= y -> f x <= f y;
  squashing_lipschitz : forall x y, Rabs (f y - f x) <= Rabs (y - x);
  squashing_twice : forall w v v', at_most_three (fun x => f (w * f (w * x + v) + v') = x) }.

Lemma tanh_squashing : squashing tanh.
Proof. split; auto using tanh_le, tanh_lipschitz, tanh_twice. intros x. pose proof (tanh_bounds x). lra. Qed.

Lemma sigmoid_squashing : squashing (Spec.activate Spec.Sigmoid).
Proof.
  split.
  - intros x. simpl. pose proof (tanh_bounds (x / 2)). lra.
  - intros x y L. simpl. pose proof (tanh_le (x / 2) (y / 2)). lra.
  - intros x y. simpl. pose proof (tanh_lipschitz (x / 2) (y / 2)). split_Rabs; lra.
  - intros w v v' a b c d AB BC CD A B C D.
    apply (tanh_twice (w / 4) (w / 4 + v / 2) (w / 4 + v' / 2) (2 * a - 1) (2 * b - 1) (2 * c - 1) (2 * d - 1));
      rewrite <- ?sigmoid_rescaled; lra.
Qed.
