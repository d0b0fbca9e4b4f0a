(** Enclosures of exp, tanh, erf and softplus at a rational point, to any number of bits. *)
From Coquelicot Require Import Coquelicot.
From Rncproof Require Export Curves.

(** * The tails of two alternating series are not negative *)

Definition term (k : nat) (y : R) : R := y ^ k / INR (fact k).

Fixpoint exp_tail (k : nat) (y : R) : R := match k with O => exp (- y) | S k => term k y - exp_tail k y end.

Fixpoint area_tail (k : nat) (x : R) : R :=
  match k with O => area x | S k => x * term k (x * x) / (2 * INR k + 1) - area_tail k x end.

Lemma term_0 y : term 0 y = 1.
Proof. unfold term. simpl. lra. Qed.

Lemma term_next k y : term (S k) y = term k y * y / (INR k + 1).
Proof.
  unfold term. rewrite fact_simpl, mult_INR, S_INR. simpl. pose proof (pos_INR k). field. split; [apply INR_fact_neq_0|lra].
Qed.

Lemma term_nonnegative k y : 0 <= y -> 0 <= term k y.
Proof. intros. apply Rdiv_le_0_compat; auto using pow_le, INR_fact_lt_0. Qed.

Lemma term_derivative k y : is_derive (term (S k)) y (term k y).
Proof.
  unfold term. rewrite fact_simpl, mult_INR. remember (S k) as n. auto_derive; auto.
  subst n. cbn [pred]. field. split; [apply INR_fact_neq_0|now apply not_0_INR].
Qed.

Lemma from_zero (f f' : R -> R) x :
  (forall x, is_derive f x (f' x)) -> f 0 = 0 -> (forall x, 0 <= x -> 0 <= f' x) -> 0 <= x -> 0 <= f x.
Proof. intros D Z P X. destruct (mean_between f f' 0 x D X) as (c & [C%P _] & E). nra. Qed.

Lemma exp_tail_derivative k y : is_derive (exp_tail (S k)) y (exp_tail k y).
Proof.
  induction k as [|k IH].
  - unfold exp_tail, term. auto_derive; auto. ring.
  - apply (is_derive_minus (term (S k)) (exp_tail (S k))); auto using term_derivative.
Qed.

Lemma exp_tail_0 k : exp_tail (S k) 0 = 0.
Proof.
  induction k as [|k IH]; cbn [exp_tail] in *; [rewrite term_0, Ropp_0, exp_0|rewrite term_next]; lra.
Qed.

Lemma exp_tail_nonnegative k : forall y, 0 <= y -> 0 <= exp_tail k y.
Proof.
  induction k as [|k IH]; intros; [left; apply exp_pos|].
  apply (from_zero _ _ _ (exp_tail_derivative k)); auto using exp_tail_0.
Qed.

Lemma area_tail_derivative k x : is_derive (area_tail k) x (exp_tail k (x * x)).
Proof.
  induction k as [|k IH]; [apply area_derivative|].
  apply (is_derive_minus (fun x => x * term k (x * x) / (2 * INR k + 1)) (area_tail k)); auto.
  unfold term. auto_derive; auto. pose proof (pos_INR k). pose proof (INR_fact_neq_0 k).
  destruct k; cbn [pred pow]; [simpl|]; field; lra.
Qed.

Lemma area_tail_nonnegative k x : 0 <= x -> 0 <= area_tail k x.
Proof.
  apply (from_zero _ _ _ (area_tail_derivative k)).
  - induction k; simpl; [apply area_0|lra].
  - intros. apply exp_tail_nonnegative. nra.
Qed.

Lemma exp_at_most n x : x <= INR n -> exp x <= 4 ^ n.
Proof.
  intros H%exp_monotone. eapply Rle_trans; [apply H|]. clear H. induction n; [simpl; rewrite exp_0; lra|].
  rewrite S_INR, exp_plus. simpl. pose proof exp_le_3. pose proof (exp_pos (INR n)). nra.
Qed.

Lemma peak_at_most_2 : peak <= 2.
Proof.
  assert (1 <= sqrt PI) by (rewrite <- sqrt_1; apply sqrt_le_1_alt; pose proof PI2_1; lra). apply div_le; lra.
Qed.

(** * Intervals that count units of 2^-p *)

Section Fixed.
  Variable p : N.
  Definition range := (Z * Z)%type.
  Local Notation W := (IZR (power p)).
  Definition encloses (a : range) (x : R) : Prop := IZR (fst a) <= x * W <= IZR (snd a).

  Local Open Scope Z_scope.
  Definition one : range := let w := power p in (w, w).
  Definition of_rational (q : Q) : range := (scale_down p q, scale_up p q).
  Definition to_interval (a : range) : interval := (dyadic p (fst a), dyadic p (snd a)).
  Definition plus (a b : range) : range := (fst a + fst b, snd a + snd b).
  Definition minus (a b : range) : range := (fst a - snd b, snd a - fst b).
  Definition over (a : range) (d : Z) : range := (fst a / d, div_up (snd a) d).

  (** The next four are for numbers that are not negative. *)
  Definition times (a b : range) : range :=
    (shift_down p (Z.max 0 (fst a) * Z.max 0 (fst b)), shift_up p (snd a * snd b)).
  Definition root (a : range) : range := (Z.sqrt (Z.max 0 (fst a) * power p), Z.sqrt (snd a * power p) + 1).
  Definition at_most (bound : Z) (a : range) : range := (Z.max 0 (fst a), Z.min (bound * power p) (snd a)).
  Definition quotient (bound : Z) (a b : range) : range :=
    if 0 <? fst b then at_most bound (Z.max 0 (fst a) * power p / snd b, div_up (snd a * power p) (fst b))
    else (0, bound * power p).

  (** The tail from the term k on of the sum of (-1)^k c y^k / k! / divisor k, where [t] encloses c y^k / k!. *)
  Fixpoint alternate (divisor : Z -> Z) (y : range) (fuel : nat) (k : Z) (t : range) : range :=
    let first := over t (divisor k) in
    match fuel with
    | O => (0, snd first)
    | S fuel =>
        if snd t <=? 1 then (0, snd first)
        else minus first (alternate divisor y fuel (k + 1) (over (times t y) (k + 1)))
    end.

  (** exp(-y) is the square of exp(-y / 2), and the series is quick for a small y. *)
  Fixpoint halving (k : nat) (y : range) : range :=
    match k with
    | O => alternate (fun _ => 1) y (N.to_nat p) 0 one
    | S k => let e := halving k (over y 2) in times e e
    end.

  Definition decay (y : range) : range :=
    at_most 1 (halving (Z.to_nat (Z.log2 (snd y) - Z.of_N p + Z.sqrt (Z.of_N p))) y).

  Definition tanh_range_of (x : range) : range := let e := decay (plus x x) in quotient 1 (minus one e) (plus one e).

  Definition area_range (x : range) : range := alternate (fun k => 2 * k + 1) (times x x) (N.to_nat (4 * p)) 0 x.
  Definition erf_far (x : range) : range := (fst (minus one (decay (times x x))), power p).

  (** 2 / sqrt pi is erf x / area x, for an x at which erf is nearly 1. *)
  Definition peak_range (far : range) : range := quotient 2 (erf_far far) (area_range far).

  (** ln z is twice ln (sqrt z), and ln (1 + t) is nearly t for a small t. *)
  Fixpoint logarithm (k : nat) (z : range) : range :=
    match k with
    | O => let t := minus z one in (fst (minus t (times t t)), snd t)
    | S k => let l := logarithm k (root z) in plus l l
    end.

  Local Open Scope R_scope.

  Lemma encloses_eq a x y : encloses a x -> x = y -> encloses a y.
  Proof. now intros ? <-. Qed.

  Lemma one_ok : encloses one 1.
  Proof. unfold encloses. cbn [one fst snd]. lra. Qed.

  Lemma of_rational_ok q : encloses (of_rational q) (Q2R q).
  Proof. split; [apply scale_down_bounds|apply scale_up_bounds]. Qed.

  Lemma to_interval_ok a x : encloses a x -> within (to_interval a) x.
  Proof.
    intros []. pose proof (power_positive p). split; cbn [to_interval fst snd]; reals; [apply div_le|apply le_div]; lra.
  Qed.

  Lemma plus_ok a b x y : encloses a x -> encloses b y -> encloses (plus a b) (x + y).
  Proof. unfold encloses. cbn [plus fst snd]. reals. lra. Qed.

  Lemma minus_ok a b x y : encloses a x -> encloses b y -> encloses (minus a b) (x - y).
  Proof. unfold encloses. cbn [minus fst snd]. reals. lra. Qed.

  Lemma over_ok a d x : 0 < IZR d -> encloses a x -> encloses (over a d) (x / IZR d).
  Proof.
    intros D [L%(div_le_div _ _ _ D) H%(div_le_div _ _ _ D)].
    pose proof (div_bounds (fst a) d D). pose proof (div_up_bounds (snd a) d D). split; cbn [over fst snd]; lra.
  Qed.

  Lemma nonnegative_ends a x : 0 <= x -> encloses a x -> 0 <= IZR (Z.max 0 (fst a)) <= x * W /\ x * W <= IZR (snd a).
  Proof. intros X []. pose proof (power_positive p). assert (0 <= x * W) by nra. reals. by_cases. Qed.

  Lemma times_ok a b x y : 0 <= x -> 0 <= y -> encloses a x -> encloses b y -> encloses (times a b) (x * y).
  Proof.
    intros X Y A%nonnegative_ends B%nonnegative_ends; auto. pose proof (power_positive p). split; cbn [times fst snd].
    - eapply Rle_trans; [apply shift_down_bounds|]. apply div_le; auto. rewrite mult_IZR.
      replace (x * y * W * W) with (x * W * (y * W)) by ring. apply Rmult_le_compat; lra.
    - eapply Rle_trans; [|apply shift_up_bounds]. apply le_div; auto. rewrite mult_IZR.
      replace (x * y * W * W) with (x * W * (y * W)) by ring. apply Rmult_le_compat; lra.
  Qed.

  Lemma root_ok a x : 0 <= x -> encloses a x -> encloses (root a) (sqrt x).
  Proof.
    intros X A%nonnegative_ends; auto. pose proof (power_positive p). unfold encloses. cbn [root fst snd].
    replace (sqrt x * W) with (sqrt (x * (W * W))) by (rewrite sqrt_mult_alt, sqrt_square; lra). rewrite plus_IZR.
    split; [eapply Rle_trans; [apply sqrt_bounds|]|eapply Rle_trans; [|apply sqrt_bounds]];
      try apply sqrt_le_1_alt; rewrite mult_IZR; nra.
  Qed.

  Lemma at_most_range bound a x : 0 <= x <= IZR bound -> encloses a x -> encloses (at_most bound a) x.
  Proof.
    intros X []. pose proof (power_positive p). split; cbn [at_most fst snd]; reals; [apply Rmax_lub|apply Rmin_glb]; nra.
  Qed.

  Lemma quotient_ok bound a b q y :
    0 <= q <= IZR bound -> encloses a (q * y) -> encloses b y -> encloses (quotient bound a b) q.
  Proof.
    intros Q A [L H]. pose proof (power_positive p) as P. unfold quotient. destruct (Z.ltb_spec 0 (fst b)) as [B%IZR_lt|_].
    2: { split; cbn [fst snd]; reals; nra. }
    assert (0 < y) by nra. assert (0 <= q * W) by nra. apply nonnegative_ends in A; [|nra].
    apply at_most_range; auto. split; cbn [fst snd].
    - eapply Rle_trans; [apply div_bounds; lra|]. apply div_le; [lra|]. rewrite mult_IZR. nra.
    - eapply Rle_trans; [|apply div_up_bounds; lra]. apply le_div; [lra|]. rewrite mult_IZR. nra.
  Qed.

  Lemma alternate_ok divisor (tail : nat -> R) c ys y :
    0 <= c -> 0 <= y -> encloses ys y -> (forall k, 0 <= tail k) -> (forall k, 0 < IZR (divisor (Z.of_nat k))) ->
    (forall k, tail (S k) = c * term k y / IZR (divisor (Z.of_nat k)) - tail k) ->
    forall fuel k t, encloses t (c * term k y) -> encloses (alternate divisor ys fuel (Z.of_nat k) t) (tail k).
  Proof.
    intros C Y Ys T D Next.
    assert (Stop : forall k t, encloses t (c * term k y) -> encloses (0%Z, snd (over t (divisor (Z.of_nat k)))) (tail k)).
    { intros k t [_ H]%(over_ok _ _ _ (D k)). pose proof (power_positive p).
      pose proof (T k). pose proof (T (S k)) as S. rewrite Next in S. split; cbn [fst snd]; nra. }
    induction fuel as [|fuel IH]; intros k t E; cbn [alternate]; auto. destruct (snd t <=? 1)%Z; auto.
    replace (Z.of_nat k + 1)%Z with (Z.of_nat (S k)) by lia.
    eapply encloses_eq; [apply minus_ok; [apply over_ok; eauto|apply IH]|rewrite Next; ring].
    pose proof (term_nonnegative k y Y). pose proof (pos_INR k).
    apply encloses_eq with (c * term k y * y / IZR (Z.of_nat (S k))); [apply over_ok, times_ok; auto|];
      rewrite <- ?INR_IZR_INZ, ?S_INR, ?term_next; nra.
  Qed.

  Lemma halving_ok k : forall a y, 0 <= y -> encloses a y -> encloses (halving k a) (exp (- y)).
  Proof.
    induction k as [|k IH]; intros a y Y A; cbn [halving].
    - apply (alternate_ok _ (fun k => exp_tail k y) 1 a y) with (k := O); auto using exp_tail_nonnegative;
        intros; cbn [exp_tail]; try lra. rewrite term_0, Rmult_1_l. apply one_ok.
    - replace (- y) with (- (y / 2) + - (y / 2)) by lra. rewrite exp_plus.
      apply times_ok; auto using Rlt_le, exp_pos; apply IH, over_ok; auto; lra.
  Qed.

  Lemma decay_ok a y : 0 <= y -> encloses a y -> encloses (decay a) (exp (- y)).
  Proof.
    intros. apply at_most_range; auto using halving_ok. split; [left; apply exp_pos|].
    rewrite <- exp_0. apply exp_monotone. lra.
  Qed.

  Lemma tanh_range_ok a x : 0 <= x -> encloses a x -> encloses (tanh_range_of a) (tanh x).
  Proof.
    intros X A. assert (encloses (decay (plus a a)) (exp (- (x + x)))) by (apply decay_ok; auto using plus_ok; lra).
    apply quotient_ok with (y := 1 + exp (- (x + x))); rewrite ?tanh_exp; auto using minus_ok, plus_ok, one_ok.
    split; [|apply tanh_range]. rewrite <- (odd_0 _ _ _ tanh_shape). now apply tanh_increasing.
  Qed.

  Lemma area_range_ok a x : 0 <= x -> encloses a x -> encloses (area_range a) (area x).
  Proof.
    intros X A. apply (alternate_ok _ (fun k => area_tail k x) x _ (x * x)) with (k := O);
      auto using area_tail_nonnegative, times_ok; try nra.
    - intros. apply IZR_lt. lia.
    - intros. reals. now rewrite <- INR_IZR_INZ.
    - now rewrite term_0, Rmult_1_r.
  Qed.

  Lemma bell_ok a x : 0 <= x -> encloses a x -> encloses (decay (times a a)) (bell x).
  Proof. intros. apply decay_ok; auto using times_ok. nra. Qed.

  Lemma erf_far_ok a x : 0 <= x -> encloses a x -> encloses (erf_far a) (erf x).
  Proof.
    intros X A. destruct (minus_ok _ _ _ _ one_ok (bell_ok a x X A)) as [L _].
    pose proof (erf_tail x X). pose proof (erf_at_most_1 x). pose proof (power_positive p). split; cbn [erf_far fst snd]; nra.
  Qed.

  Lemma peak_range_ok a x : 0 <= x -> encloses a x -> encloses (peak_range a) peak.
  Proof.
    intros. apply quotient_ok with (y := area x); auto using area_range_ok, Rlt_le, peak_positive, peak_at_most_2.
    now apply erf_far_ok.
  Qed.

  Lemma logarithm_ok k : forall a z, 1 <= z -> encloses a z -> encloses (logarithm k a) (ln z).
  Proof.
    induction k as [|k IH]; intros a z Z A; cbn [logarithm].
    - assert (0 <= z - 1) as T by lra. pose proof (minus_ok _ _ _ _ A one_ok) as E.
      destruct (minus_ok _ _ _ _ E (times_ok _ _ _ _ T T E E)) as [L _]. destruct E as [_ H].
      pose proof (ln_bounds _ T) as B. rewrite Rplus_minus in B. pose proof (power_positive p). split; cbn [fst snd]; nra.
    - assert (1 <= sqrt z) by (rewrite <- sqrt_1; now apply sqrt_le_1_alt).
      rewrite <- (sqrt_sqrt z), ln_mult by lra. apply plus_ok; apply IH, root_ok; auto; lra.
  Qed.
End Fixed.

(** * Enclosures that are good to well over p bits. The working precisions bear only on how tight they are. *)

Definition guarded (p : N) : N := p + 32 + Z.to_N (Z.sqrt (Z.of_N p)).

(** An odd function, from its enclosure for x >= 0. *)
Definition mirrored (f : Q -> interval) (x : Q) : interval :=
  if Qle_bool 0 x then f x else let i := f (- x)%Q in (- snd i, - fst i)%Q.

Definition tanh_at (p : N) : Q -> interval :=
  let p := guarded p in mirrored (fun x => to_interval p (tanh_range_of p (of_rational p x))).

(** Beyond [far p], erf is 1 to p bits. Before it, its series loses up to 1.5 x^2 bits. *)
Definition far (p : N) : Z := Z.sqrt (Z.of_N (guarded p) * 7 / 10) + 1.
Definition erf_bits (p : N) : N := guarded p + Z.to_N (far p * far p * 3 / 2).
Definition peak_at (p : N) : range := peak_range (erf_bits p) (of_rational (erf_bits p) (inject_Z (far p))).

Definition erf_at (p : N) : Q -> interval :=
  let w := erf_bits p in
  mirrored (fun x =>
    let a := of_rational w x in
    to_interval w (if Qle_bool (inject_Z (far p)) x then erf_far w a else at_most w 1 (times w (peak_at p) (area_range w a)))).

Definition exp_at (p : N) (x : Q) : interval :=
  if Qle_bool x 0 then let w := guarded p in to_interval w (decay w (of_rational w (- x)))
  else
    let n := Z.to_N (scale_up 0 x) in
    let w := (guarded p + 3 * n)%N in
    to_interval w (quotient w (power (2 * n)) (one w) (decay w (of_rational w x))).

Definition softplus_at (p : N) (x : Q) : interval :=
  let w := (2 * guarded p)%N in
  let small := logarithm w (N.to_nat (guarded p)) (plus (one w) (decay w (of_rational w (Qabs x)))) in
  let i := to_interval w (at_most w 1 small) in
  (add (Qmax x 0) (fst i), add (Qmax x 0) (snd i)).

(** The slopes of the odd curves. *)
Definition tanh_slope_at (p : N) (x : Q) : interval :=
  let w := guarded p in
  let t := tanh_range_of w (of_rational w (Qabs x)) in to_interval w (minus (one w) (times w t t)).

Definition erf_slope_at (p : N) (x : Q) : interval :=
  let w := erf_bits p in
  let a := of_rational w (Qabs x) in to_interval w (times w (peak_at p) (decay w (times w a a))).

Lemma mirrored_ok (g : R -> R) f x : (forall x, g (- x) = - g x) ->
  (forall x, 0 <= Q2R x -> within (f x) (g (Q2R x))) -> within (mirrored f x) (g (Q2R x)).
Proof.
  intros O F. unfold mirrored. destruct (at_most_spec 0 x); reals; auto.
  specialize (F (- x)%Q). unfold within in *. cbn [fst snd]. reals. rewrite O in F. lra.
Qed.

Lemma tanh_at_ok p x : within (tanh_at p x) (tanh (Q2R x)).
Proof. apply mirrored_ok; auto using tanh_odd, to_interval_ok, tanh_range_ok, of_rational_ok. Qed.

Lemma peak_at_ok p : encloses (erf_bits p) (peak_at p) peak.
Proof.
  eapply peak_range_ok, of_rational_ok. reals. apply IZR_le.
  pose proof (Z.sqrt_nonneg (Z.of_N (guarded p) * 7 / 10)). unfold far. lia.
Qed.

Lemma erf_at_ok p x : within (erf_at p x) (erf (Q2R x)).
Proof.
  apply mirrored_ok; [apply erf_odd|]. intros y Y. apply to_interval_ok.
  destruct Qle_bool; [apply erf_far_ok; auto using of_rational_ok|].
  apply at_most_range; [split; [now apply erf_tail|apply erf_at_most_1]|].
  apply times_ok; auto using peak_at_ok, area_range_ok, of_rational_ok, area_nonnegative. left. apply peak_positive.
Qed.

Lemma exp_at_ok p x : within (exp_at p x) (exp (Q2R x)).
Proof.
  unfold exp_at. destruct (at_most_spec x 0) as [X|X]; apply to_interval_ok; rewrite Q2R_zero in X.
  - rewrite <- (Ropp_involutive (Q2R x)). apply decay_ok; [lra|]. rewrite <- Q2R_opp. apply of_rational_ok.
  - apply quotient_ok with (y := exp (- Q2R x)).
    + split; [left; apply exp_pos|]. set (n := Z.to_N _).
      rewrite power_eq, N2Z.inj_mul, Z.pow_mul_r, <- (N_nat_Z n), <- pow_IZR by lia. apply exp_at_most.
      rewrite INR_IZR_INZ. pose proof (scale_up_bounds 0 x) as B. change (power 0) with 1%Z in B.
      apply Rle_trans with (IZR (scale_up 0 x)); [lra|apply IZR_le; lia].
    + rewrite <- exp_plus, Rplus_opp_r, exp_0. apply one_ok.
    + apply decay_ok; [lra|apply of_rational_ok].
Qed.

Lemma magnitude_ok p x : encloses p (of_rational p (Qabs x)) (Rabs (Q2R x)).
Proof. rewrite <- Q2R_abs. apply of_rational_ok. Qed.

Lemma softplus_at_ok p x : within (softplus_at p x) (softplus (Q2R x)).
Proof.
  unfold softplus_at. set (i := to_interval _ _). assert (within i (softplus (- Rabs (Q2R x)))) as I.
  { pose proof (exp_pos (- Rabs (Q2R x))). pose proof (softplus_bounds (- Rabs (Q2R x))).
    assert (exp (- Rabs (Q2R x)) <= exp 0) by (apply exp_monotone; by_cases). rewrite exp_0 in *.
    apply to_interval_ok, at_most_range, logarithm_ok; try lra.
    auto using plus_ok, one_ok, decay_ok, Rabs_pos, magnitude_ok. }
  clearbody i. unfold within in *. cbn [fst snd]. reals. pose proof (softplus_mirror (Q2R x)).
  unfold Rabs in I. destruct Rcase_abs; rewrite ?Ropp_involutive in I; by_cases.
Qed.

Lemma tanh_slope_at_ok p x : within (tanh_slope_at p x) (1 - tanh (Q2R x) * tanh (Q2R x)).
Proof.
  replace (tanh (Q2R x) * tanh (Q2R x)) with (tanh (Rabs (Q2R x)) * tanh (Rabs (Q2R x)))
    by (unfold Rabs; destruct Rcase_abs; rewrite ?tanh_odd; ring).
  assert (0 <= tanh (Rabs (Q2R x))) by (rewrite <- (odd_0 _ _ _ tanh_shape); apply tanh_increasing, Rabs_pos).
  apply to_interval_ok, minus_ok, times_ok; auto using one_ok, tanh_range_ok, Rabs_pos, magnitude_ok.
Qed.

Lemma erf_slope_at_ok p x : within (erf_slope_at p x) (peak * bell (Q2R x)).
Proof.
  replace (bell (Q2R x)) with (bell (Rabs (Q2R x))) by (unfold bell, Rabs; destruct Rcase_abs; f_equal; ring).
  apply to_interval_ok, times_ok; auto using peak_at_ok, bell_ok, Rabs_pos, magnitude_ok; left;
    [apply peak_positive|apply exp_pos].
Qed.
