(** Floors and ceilings of integers and rationals, and what they mean for real numbers. *)
From Coq Require Export Qround Qabs Qminmax.
From Rncproof Require Export Results.

(** * Real numbers *)

Lemma abs_bounds x : - Rabs x <= x <= Rabs x.
Proof. split_Rabs; lra. Qed.

Lemma product_bounds x y a b : - a <= x <= a -> - b <= y <= b -> - (a * b) <= x * y <= a * b.
Proof. nra. Qed.

Lemma div_le_div x y d : 0 < d -> x <= y -> x / d <= y / d.
Proof. intros D%Rinv_0_lt_compat H. nra. Qed.

Lemma le_div x y d : 0 < d -> x * d <= y -> x <= y / d.
Proof. intros. replace x with (x * d / d) by (field; lra). now apply div_le_div. Qed.

Lemma div_le x y d : 0 < d -> y <= x * d -> y / d <= x.
Proof. intros. replace x with (x * d / d) by (field; lra). now apply div_le_div. Qed.

(** * Integers *)

Lemma max_IZR a b : IZR (Z.max a b) = Rmax (IZR a) (IZR b).
Proof. apply Z.max_case_strong; intros H%IZR_le; [rewrite Rmax_left|rewrite Rmax_right]; auto. Qed.

Lemma min_IZR a b : IZR (Z.min a b) = Rmin (IZR a) (IZR b).
Proof. apply Z.min_case_strong; intros H%IZR_le; [rewrite Rmin_left|rewrite Rmin_right]; auto. Qed.

(** Moves [IZR] down to the leaves of each expression. *)
#[export] Hint Rewrite plus_IZR minus_IZR mult_IZR opp_IZR abs_IZR max_IZR min_IZR : reals.
Ltac reals := autorewrite with reals in *.

(** Linear arithmetic with maxima, minima and absolute values. *)
Ltac by_cases := unfold Rmax, Rmin, Rabs in *; repeat destruct Rle_dec; repeat destruct Rcase_abs; lra.

Definition div_up (a d : Z) : Z := - (- a / d).

Lemma div_bounds a d : 0 < IZR d -> IZR a / IZR d - 1 < IZR (a / d) <= IZR a / IZR d.
Proof.
  intros D. assert (a = d * (a / d) + a mod d /\ 0 <= a mod d < d)%Z as (E & L%IZR_le & H%IZR_lt).
  { apply lt_IZR in D. split; [apply Z.div_mod; lia|now apply Z.mod_pos_bound]. }
  apply (f_equal IZR) in E. reals. assert (IZR a / IZR d * IZR d = IZR a) by (field; lra). nra.
Qed.

Lemma div_up_bounds a d : 0 < IZR d -> IZR a / IZR d <= IZR (div_up a d) < IZR a / IZR d + 1.
Proof. intros D. pose proof (div_bounds (- a) d D). unfold div_up. reals. lra. Qed.

(** Division by 2^p. *)
Definition power (p : N) : Z := Z.shiftl 1 (Z.of_N p).
Definition shift_down (p : N) (a : Z) : Z := Z.shiftr a (Z.of_N p).
Definition shift_up (p : N) (a : Z) : Z := - shift_down p (- a).

Lemma power_eq p : power p = (2 ^ Z.of_N p)%Z.
Proof. apply Z.shiftl_1_l. Qed.

Lemma power_positive p : 0 < IZR (power p).
Proof. rewrite power_eq. apply IZR_lt, Z.pow_pos_nonneg; lia. Qed.

Lemma shift_down_bounds p a : IZR a / IZR (power p) - 1 < IZR (shift_down p a) <= IZR a / IZR (power p).
Proof. unfold shift_down. rewrite Z.shiftr_div_pow2, <- power_eq by lia. apply div_bounds, power_positive. Qed.

Lemma shift_up_bounds p a : IZR a / IZR (power p) <= IZR (shift_up p a) < IZR a / IZR (power p) + 1.
Proof. pose proof (shift_down_bounds p (- a)). unfold shift_up. reals. lra. Qed.

Lemma sqrt_bounds a : 0 <= IZR a -> IZR (Z.sqrt a) <= sqrt (IZR a) /\ sqrt (IZR a + 1) <= IZR (Z.sqrt a) + 1.
Proof.
  intros A%le_IZR. pose proof (IZR_le _ _ (Z.sqrt_nonneg a)). pose proof (Z.sqrt_spec a A) as S. cbv zeta in S.
  split; [rewrite <- (sqrt_square (IZR (Z.sqrt a)))|rewrite <- (sqrt_square (IZR (Z.sqrt a) + 1))]; try lra;
    apply sqrt_le_1_alt; rewrite <- ?plus_IZR, <- mult_IZR; apply IZR_le; lia.
Qed.

(** * Rationals *)

Lemma Q2R_inject z : Q2R (inject_Z z) = IZR z.
Proof. unfold Q2R. simpl. lra. Qed.

Lemma Q2R_make n d : Q2R (n # d) = IZR n / IZR (Zpos d).
Proof. reflexivity. Qed.

Lemma Q2R_abs q : Q2R (Qabs q) = Rabs (Q2R q).
Proof.
  apply Qabs_case; intros H%Qle_Rle; rewrite ?Q2R_opp, (Q2R_inject 0 : Q2R 0 = 0) in *; by_cases.
Qed.

Lemma Q2R_max a b : Q2R (Qmax a b) = Rmax (Q2R a) (Q2R b).
Proof. destruct (Q.max_spec_le a b) as [[H%Qle_Rle E%Qeq_eqR]|[H%Qle_Rle E%Qeq_eqR]]; by_cases. Qed.

Lemma Q2R_min a b : Q2R (Qmin a b) = Rmin (Q2R a) (Q2R b).
Proof. destruct (Q.min_spec_le a b) as [[H%Qle_Rle E%Qeq_eqR]|[H%Qle_Rle E%Qeq_eqR]]; by_cases. Qed.

Lemma denominator_positive d : 0 < IZR (Zpos d).
Proof. now apply IZR_lt. Qed.

(** Addition over the least common denominator, so that long sums stay small. *)
Definition add (a b : Q) : Q :=
  let '(d, d') := (Zpos (Qden a), Zpos (Qden b)) in
  let k := (d / d')%Z in
  if (k * d' =? d)%Z then (Qnum a + k * Qnum b) # Qden a
  else let g := Z.gcd d d' in (Qnum a * (d' / g) + Qnum b * (d / g)) # Z.to_pos (d * (d' / g)).

Lemma Q2R_add a b : Q2R (add a b) = Q2R a + Q2R b.
Proof.
  rewrite <- Q2R_plus. apply Qeq_eqR. destruct a as [n d], b as [n' d']. unfold add, Qeq, Qplus. cbn [Qnum Qden].
  destruct (Z.eqb_spec (Zpos d / Zpos d' * Zpos d') (Zpos d)) as [E|_]; cbn [Qnum Qden]; rewrite Pos2Z.inj_mul.
  - revert E. generalize (Zpos d / Zpos d')%Z. intros k <-. ring.
  - destruct (Z.gcd_divide_l (Zpos d) (Zpos d')) as [k K], (Z.gcd_divide_r (Zpos d) (Zpos d')) as [k' K'].
    pose proof (Z.gcd_nonneg (Zpos d) (Zpos d')). set (g := Z.gcd _ _) in *. clearbody g.
    assert (0 < g)%Z by (destruct g; lia). assert (0 < k)%Z by nia. assert (0 < k')%Z by nia.
    rewrite K, K', !Z.div_mul, Z2Pos.id by nia. ring.
Qed.

(** [dyadic p z] is z / 2^p. *)
Definition dyadic (p : N) (z : Z) : Q := z # Z.to_pos (power p).

Lemma Q2R_dyadic p z : Q2R (dyadic p z) = IZR z / IZR (power p).
Proof. unfold dyadic. rewrite Q2R_make, Z2Pos.id; auto using lt_IZR, power_positive. Qed.

Lemma Q2R_zero : Q2R 0 = 0.
Proof. apply (Q2R_inject 0). Qed.

Lemma Q2R_one : Q2R 1 = 1.
Proof. apply (Q2R_inject 1). Qed.

Lemma Q2R_two : Q2R 2 = 2.
Proof. apply (Q2R_inject 2). Qed.

(** [halve n q] is q / 2^n. *)
Definition halve (n : nat) (q : Q) : Q := q * dyadic (N.of_nat n) 1.

Lemma Q2R_halve n q : Q2R (halve n q) = Q2R q / 2 ^ n.
Proof. unfold halve. rewrite Q2R_mult, Q2R_dyadic, power_eq, nat_N_Z, <- pow_IZR. lra. Qed.

#[export] Hint Rewrite Q2R_halve Q2R_plus Q2R_minus Q2R_mult Q2R_opp Q2R_inject Q2R_abs Q2R_max Q2R_min Q2R_add
  Q2R_dyadic Q2R_zero Q2R_one Q2R_two : reals.

Definition below (a b : Q) : bool := negb (Qle_bool b a).

Lemma at_most_spec a b : reflect (Q2R a <= Q2R b) (Qle_bool a b).
Proof. apply iff_reflect. rewrite Qle_bool_iff. split; auto using Qle_Rle, Rle_Qle. Qed.

Lemma at_most_ok a b : Qle_bool a b = true -> Q2R a <= Q2R b.
Proof. now destruct (at_most_spec a b). Qed.

Lemma below_ok a b : below a b = true -> Q2R a < Q2R b.
Proof. unfold below. destruct (at_most_spec b a); [discriminate|lra]. Qed.

(** The floor and the ceiling of q * 2^p. *)
Definition scale_down (p : N) (q : Q) : Z := Qnum q * power p / Zpos (Qden q).
Definition scale_up (p : N) (q : Q) : Z := - scale_down p (- q).

Lemma scale_down_bounds p q : Q2R q * IZR (power p) - 1 < IZR (scale_down p q) <= Q2R q * IZR (power p).
Proof.
  pose proof (div_bounds (Qnum q * power p) _ (denominator_positive (Qden q))). unfold scale_down, Q2R. reals. lra.
Qed.

Lemma scale_up_bounds p q : Q2R q * IZR (power p) <= IZR (scale_up p q) < Q2R q * IZR (power p) + 1.
Proof. pose proof (scale_down_bounds p (- q)). unfold scale_up. reals. lra. Qed.

(** * Intervals *)

Definition interval := (Q * Q)%type.
Definition within (i : interval) (x : R) : Prop := Q2R (fst i) <= x <= Q2R (snd i).
Definition point (q : Q) : interval := (q, q).
Definition spread (d : Q) (i : interval) : interval := (add (fst i) (- d), add (snd i) d).
Definition magnitude (i : interval) : Q := Qmax (- fst i) (snd i).
Definition outward (p : N) (i : interval) : interval := (dyadic p (scale_down p (fst i)), dyadic p (scale_up p (snd i))).

Lemma within_point q : within (point q) (Q2R q).
Proof. split; simpl; lra. Qed.

Lemma within_spread d i x y : within i x -> near (Q2R d) x y -> within (spread d i) y.
Proof. unfold within, near, spread. cbn [fst snd]. reals. lra. Qed.

Lemma within_magnitude i x : within i x -> Rabs x <= Q2R (magnitude i).
Proof. unfold within, magnitude. reals. by_cases. Qed.

Lemma within_outward p i x : within i x -> within (outward p i) x.
Proof.
  intros []. pose proof (power_positive p). pose proof (scale_down_bounds p (fst i)). pose proof (scale_up_bounds p (snd i)).
  split; cbn [outward fst snd]; reals; [apply div_le|apply le_div]; nra.
Qed.

Lemma inside_points u : inside (map point u) (map Q2R u).
Proof. apply Forall2_maps. intros. apply within_point. Qed.
