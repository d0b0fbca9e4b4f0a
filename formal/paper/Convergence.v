(** The orbits of a map converge if it keeps the order of each neuron's states. *)
From Coq Require Import Lra Lia Classical.
From Rncproof Require Export Neuron.

(** * Sequences of numbers *)

Definition eventually (P : nat -> Prop) : Prop := exists T, forall t, (T <= t)%nat -> P t.

Lemma eventually_both {P Q S : nat -> Prop} :
  eventually P -> eventually Q -> (forall t, P t -> Q t -> S t) -> eventually S.
Proof. intros [a A] [b B] I. exists (a + b)%nat. intros. apply I; [apply A|apply B]; lia. Qed.

Lemma eventually_once {P Q : nat -> Prop} : eventually P -> eventually Q -> exists t, P t /\ Q t.
Proof. intros [a A] [b B]. exists (a + b)%nat. split; [apply A|apply B]; lia. Qed.

Lemma trapped (P : nat -> Prop) : eventually (fun t => P t -> P (S t)) -> eventually P \/ eventually (fun t => ~ P t).
Proof.
  intros [T stays]. destruct (classic (exists t, (T <= t)%nat /\ P t)) as [(t & late & now)|never].
  - left. exists t. induction 1; auto. apply stays; auto. lia.
  - right. exists T. intros t ? ?. eauto.
Qed.

Definition no_interval (P : R -> Prop) : Prop := forall a b, a < b -> exists c, a < c < b /\ ~ P c.

Lemma three_no_interval P : at_most_three P -> no_interval P.
Proof.
  intros three a b L. apply NNPP. intros none.
  assert (all : forall c, a < c < b -> P c) by (intros c C; apply NNPP; eauto).
  apply (three ((4 * a + b) / 5) ((3 * a + 2 * b) / 5) ((2 * a + 3 * b) / 5) ((a + 4 * b) / 5)); try apply all; lra.
Qed.

Section Lemma_3.
  Variables (G : nat -> R -> R) (H : R -> R) (x : nat -> R).
  Hypothesis monotone : forall t a b, a <= b -> G t a <= G t b.
  Hypothesis pointwise : forall c, Un_cv (fun t => G t c) (H c).
  Hypothesis recurrence : forall t, x (S t) = G t (x t).

  (** In the end, a point that is not fixed can be crossed in one direction only. *)
  Lemma one_side c : H c <> c -> eventually (fun t => c <= x t) \/ eventually (fun t => x t <= c).
  Proof.
    intros moved. destruct (pointwise c (Rabs (H c - c))) as [T near]; [split_Rabs; lra|]. unfold R_dist in near.
    destruct (Rlt_dec c (H c)).
    - destruct (trapped (fun t => c <= x t)) as [|[U never]]; auto.
      + exists T. intros t ?%near ?%(monotone t). rewrite recurrence. clear near. split_Rabs; lra.
      + right. exists U. intros t ?%never. lra.
    - destruct (trapped (fun t => x t <= c)) as [|[U never]]; auto.
      + exists T. intros t ?%near ?%(monotone t). rewrite recurrence. clear near. split_Rabs; lra.
      + left. exists U. intros t ?%never. lra.
  Qed.

  Lemma monotone_converges low high :
    no_interval (fun c => H c = c) -> eventually (fun t => low <= x t <= high) -> exists l, Un_cv x l.
  Proof.
    intros isolated bounded. destruct (completeness (fun c => eventually (fun t => c <= x t))) as (l & upper & least).
    - exists high. intros c C. destruct (eventually_once C bounded). lra.
    - exists low. apply (eventually_both bounded bounded). tauto.
    - exists l. intros eps E.
      assert (exists a, l - eps < a /\ eventually (fun t => a <= x t)) as (a & ? & above).
      { apply NNPP. intros none. enough (l <= l - eps) by lra. apply least. intros a ?. apply Rnot_lt_le. eauto. }
      destruct (isolated l (l + eps)) as (c & ? & [?%upper|below]%one_side); try lra.
      apply (eventually_both above below). intros. apply Rabs_def1; lra.
  Qed.
End Lemma_3.

Theorem lemma_3_replacement : Lemma_3_replacement.
Proof.
  intros G H x low high monotone pointwise isolated recurrence bounded.
  apply (monotone_converges G H x monotone pointwise recurrence low high isolated). now exists O.
Qed.

Theorem lemma_3_for_tanh : Lemma_3_for_tanh.
Proof.
  intros w u x v W U recurrence.
  apply (monotone_converges (fun t c => tanh (w * c + u t)) (fun c => tanh (w * c + v))) with (low := -1) (high := 1);
    auto.
  - intros t a b L. apply tanh_le. nra.
  - intros c eps [T near]%U. exists T. intros t ?%near. unfold R_dist in *.
    eapply Rle_lt_trans; [apply tanh_lipschitz|]. now replace (w * c + u t - (w * c + v)) with (u t - v) by ring.
  - intros a b L. destruct (three_no_interval _ (tanh_twice w v v) a b L) as (c & ? & moved).
    exists c. split; auto. intros E. apply moved. now rewrite !E.
  - exists 1%nat. intros [|t] ?; [lia|]. rewrite recurrence. pose proof (tanh_bounds (w * x t + u t)). lra.
Qed.

(** * Vectors *)

Definition agree (k : nat) (x y : vector) : Prop := forall i, (i < k)%nat -> x i = y i.
Definition set (x : vector) (i : nat) (c : R) : vector := fun j => if Nat.eq_dec j i then c else x j.
Definition converges (k : nat) (xs : nat -> vector) (l : vector) : Prop :=
  forall eps, 0 < eps -> eventually (fun t => close k eps l (xs t)).

Lemma below_S (P : nat -> Prop) k : (forall i, (i < k)%nat -> P i) -> P k -> forall i, (i < S k)%nat -> P i.
Proof. intros below at_k i I. destruct (Nat.eq_dec i k) as [->|]; auto. apply below. lia. Qed.

Lemma agree_less k j x y : agree k x y -> (j <= k)%nat -> agree j x y.
Proof. intros A L i I. apply A. lia. Qed.

Lemma agree_sym k x y : agree k x y -> agree k y x.
Proof. intros A i I. symmetry. auto. Qed.

Lemma agree_trans k x y z : agree k x y -> agree k y z -> agree k x z.
Proof. intros A B i I. now rewrite A, B. Qed.

Lemma set_at x i c : set x i c i = c.
Proof. unfold set. now destruct Nat.eq_dec. Qed.

Lemma set_agree x i c : agree i (set x i c) x.
Proof. intros j J. unfold set. destruct Nat.eq_dec; auto. lia. Qed.

Lemma agree_close k d x y : 0 < d -> agree k x y -> close k d x y.
Proof. intros D A i I. rewrite (A i I). split_Rabs; lra. Qed.

Lemma close_less k j d e x y : close k d x y -> (j <= k)%nat -> d <= e -> close j e x y.
Proof. intros C J D i I. apply Rlt_le_trans with d; auto. apply C. lia. Qed.

Lemma equal_if_near a b : (forall eps, 0 < eps -> Rabs (a - b) < eps) -> a = b.
Proof. intros near. specialize (near (Rabs (a - b))). split_Rabs; lra. Qed.

Lemma converges_at k xs l i : converges k xs l -> (i < k)%nat -> Un_cv (fun t => xs t i) (l i).
Proof. intros C I eps [T near]%C. exists T. intros. now apply near. Qed.

(** A property of all points close enough to [x]. *)
Definition around (k : nat) (x : vector) (P : vector -> Prop) : Prop :=
  exists d, 0 < d /\ forall y, close k d x y -> P y.

Lemma around_all k x m (P : nat -> vector -> Prop) :
  (forall i, (i < m)%nat -> around k x (P i)) -> around k x (fun y => forall i, (i < m)%nat -> P i y).
Proof.
  induction m as [|m IH]; intros each; [exists 1; split; [lra|lia]|].
  destruct IH as (d & ? & below), (each m) as (e & ? & at_m); auto.
  exists (Rmin d e). split; [now apply Rmin_pos|]. intros y C.
  apply below_S; [apply below|apply at_m]; eauto using close_less, Rmin_l, Rmin_r.
Qed.

Lemma continuous_agree k f x y : continuous_in k f -> agree k x y -> f x = f y.
Proof. intros C A. symmetry. apply equal_if_near. intros eps (d & ? & near)%(C x). auto using agree_close. Qed.

(** * Maps of the first [n] coordinates *)

Section Maps.
  Variable n : nat.

  Definition continuous (T : vector -> vector) : Prop :=
    forall k x eps, (k <= n)%nat -> 0 < eps -> around k x (fun y => close k eps (T x) (T y)).

  Definition ordered (T : vector -> vector) : Prop :=
    forall i x y, (i < n)%nat -> agree i x y -> x i <= y i -> T x i <= T y i.

  Lemma continuous_compose T U : continuous T -> continuous U -> continuous (fun x => U (T x)).
  Proof.
    intros CT CU k x eps K E. destruct (CU k (T x) eps K E) as (d & D & ?). destruct (CT k x d K D) as (e & ? & ?).
    exists e. auto.
  Qed.

  Lemma continuous_converges T k xs l :
    continuous T -> (k <= n)%nat -> converges k xs l -> converges k (fun t => T (xs t)) (T l).
  Proof. intros CT K C eps E. destruct (CT k l eps K E) as (d & [t ?]%C & ?). exists t. auto. Qed.

  Lemma ordered_agree T k x y : ordered T -> (k <= n)%nat -> agree k x y -> agree k (T x) (T y).
  Proof.
    intros O K A i I. assert (agree i x y) by (apply (agree_less k); [auto|lia]). pose proof (A i I).
    apply Rle_antisym; apply O; auto using agree_sym; lra || lia.
  Qed.

  Lemma ordered_compose T U : ordered T -> ordered U -> ordered (fun x => U (T x)).
  Proof. intros OT OU i x y I A L. apply OU; auto. apply ordered_agree; auto. lia. Qed.

  Lemma ordered_iter T t : ordered T -> ordered (Nat.iter t T).
  Proof. intros O. induction t; [now intros i x y|]. now apply (ordered_compose (Nat.iter t T) T). Qed.

  Variable T : vector -> vector.
  Hypothesis T_continuous : continuous T.
  Hypothesis T_ordered : ordered T.
  Hypothesis T_bounded : forall x i, (i < n)%nat -> -1 <= T x i <= 1.
  Hypothesis T_isolated : forall x i, (i < n)%nat -> no_interval (fun c => T (set x i c) i = c).

  Lemma next_coordinate x l i : (i < n)%nat -> converges i (fun t => Nat.iter t T x) l ->
    exists c, Un_cv (fun t => Nat.iter t T x i) c.
  Proof.
    intros I C.
    apply (monotone_converges (fun t c => T (set (Nat.iter t T x) i c) i) (fun c => T (set l i c) i))
      with (low := -1) (high := 1); auto.
    - intros t a b L. apply T_ordered; [auto| |now rewrite !set_at]. intros j J. now rewrite !set_agree.
    - intros c. apply (converges_at (S i) (fun t => T (set (Nat.iter t T x) i c))); auto.
      apply continuous_converges; auto. intros eps E. destruct (C eps E) as [t0 near]. exists t0. intros t late.
      refine (below_S _ _ _ _); [|rewrite !set_at; split_Rabs; lra]. intros j J. rewrite !set_agree by auto.
      now apply near.
    - intros t. apply (ordered_agree T (S i)); auto.
      refine (below_S _ _ _ _); [apply agree_sym, set_agree|now rewrite set_at].
    - exists 1%nat. intros [|t] ?; [lia|now apply T_bounded].
  Qed.

  Lemma orbit_converges x k : (k <= n)%nat -> exists l, converges k (fun t => Nat.iter t T x) l.
  Proof.
    induction k as [|k IH]; intros K; [exists x; exists O; intros t _ i; lia|].
    destruct IH as [l C]; [lia|]. destruct (next_coordinate x l k K C) as [c last].
    exists (set l k c). intros eps E. apply (eventually_both (C eps E) (last eps E)). intros t near ?.
    refine (below_S _ _ _ _); [|now rewrite set_at]. intros j J. rewrite set_agree; auto.
  Qed.

  Lemma limit_fixed x l : converges n (fun t => Nat.iter t T x) l -> agree n (T l) l.
  Proof.
    intros C i I. apply (UL_sequence (fun t => Nat.iter (S t) T x i)).
    - apply (converges_at n (fun t => T (Nat.iter t T x))); auto using continuous_converges.
    - intros eps [t0 near]%C. exists t0. intros. apply near; auto.
  Qed.
End Maps.

(** * The step of a network *)

Section Network.
  Variable N : network.
  Hypothesis RNC : rnc N.

  Definition neuron (i : nat) (v c : R) : R := Spec.activate (activation N i) (weight N i * c + v).

  Lemma activation_squashing i : (i < size N)%nat -> squashing (Spec.activate (activation N i)).
  Proof. intros [[-> | ->] _]%RNC; [apply tanh_squashing|apply sigmoid_squashing]. Qed.

  Lemma beta_agree i u x y : (i < size N)%nat -> agree i x y -> beta N i u x = beta N i u y.
  Proof. intros I. now apply continuous_agree, RNC. Qed.

  Lemma step_at i u x y : (i < size N)%nat -> agree i x y -> step N x u i = neuron i (beta N i u y) (x i).
  Proof. intros I A. now rewrite <- (beta_agree i u x y). Qed.

  Lemma step_agree k u x y : (k <= size N)%nat -> agree k x y -> agree k (step N x u) (step N y u).
  Proof. intros K A i I. rewrite (step_at i u x y), (A i I); [reflexivity|lia|]. apply (agree_less k); [auto|lia]. Qed.

  Lemma step_bounded x u i : (i < size N)%nat -> -1 <= step N x u i <= 1.
  Proof. intros I. now apply squashing_bounds, activation_squashing. Qed.

  Lemma step_continuous u : continuous (size N) (fun x => step N x u).
  Proof.
    intros k x eps K E. apply around_all. intros i I. assert (I' : (i < size N)%nat) by lia.
    pose proof (Rabs_pos (weight N i)). set (e := eps / (Rabs (weight N i) + 1)).
    assert (0 < e) by (apply Rdiv_lt_0_compat; lra).
    assert (e * (Rabs (weight N i) + 1) = eps) by (unfold e; field; lra).
    destruct (proj2 (RNC i I') u x e) as (d & ? & near); auto.
    exists (Rmin d e). split; [now apply Rmin_pos|]. intros y C.
    assert (Rabs (beta N i u y - beta N i u x) < e) by (apply near, (close_less k i _ d x y C); [lia|apply Rmin_l]).
    assert (Rabs (y i - x i) < e) by (apply (close_less k k _ e x y C); auto using Rmin_r).
    eapply Rle_lt_trans; [now apply squashing_lipschitz, activation_squashing|].
    replace (_ - _) with (weight N i * (y i - x i) + (beta N i u y - beta N i u x)) by ring.
    eapply Rle_lt_trans; [apply Rabs_triang|]. rewrite Rabs_mult. nra.
  Qed.
End Network.

Theorem propositions_4_and_5 : Propositions_4_and_5.
Proof.
  intros N u x [RNC plus]. set (T y := step N y u). pose proof (step_continuous N RNC u) as CT.
  destruct (orbit_converges (size N) T CT) with (x := x) (k := size N) as [l C]; auto.
  - intros i y z I A L. unfold T. rewrite (step_at N RNC i u y z I A). unfold neuron, step.
    apply squashing_le; [now apply activation_squashing|]. destruct (plus i I). nra.
  - intros. now apply step_bounded.
  - intros y i I a b L.
    pose proof (squashing_twice _ (activation_squashing N RNC i I) (weight N i) (beta N i u y) (beta N i u y)) as three.
    destruct (three_no_interval _ three a b L) as (c & between & moved).
    exists c. split; auto. unfold T. rewrite (step_at N RNC i u _ y I (set_agree y i c)), set_at.
    intros E. apply moved. unfold neuron in E. now rewrite !E.
  - exists l. split; intros i I; [exact (converges_at _ _ _ i C I)|].
    pose proof (limit_fixed _ T CT x l C i I) as E. unfold T, step in E. now rewrite (proj1 (plus i I)) in E.
Qed.
