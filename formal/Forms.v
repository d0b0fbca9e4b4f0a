(** Section 10, "Forms": the arithmetic of carried steps, in integers that count units of 1/U. *)
From Rncproof Require Export Domain Lines.

(** * Affine parts *)

(** A list of generators stands for itself with any number of zeros at its end. *)
Record affine := { centre : Z; generators : list Z; error : Z }.

Fixpoint dot (g : list Z) (eps : list R) : R :=
  match g, eps with x :: g, e :: eps => IZR x * e + dot g eps | _, _ => 0 end.

Definition tracks (eps : list R) (a : affine) (X : R) : Prop :=
  near (IZR (error a)) (IZR (centre a) + dot (generators a) eps) X.

Local Open Scope Z_scope.

(** w g + sum. *)
Fixpoint add_multiple (w : Z) (g sum : list Z) : list Z :=
  match g, sum with
  | [], _ => sum
  | x :: g, [] => w * x :: add_multiple w g []
  | x :: g, y :: sum => w * x + y :: add_multiple w g sum
  end.

Definition accumulate (w : Z) (a sum : affine) : affine :=
  {| centre := w * centre a + centre sum; generators := add_multiple w (generators a) (generators sum);
     error := Z.abs w * error a + error sum |}.

Definition zero : affine := {| centre := 0; generators := []; error := 0 |}.

(** The same for four terms in one pass, since the checker spends most of its time here. *)
Fixpoint add_four (w1 w2 w3 w4 : Z) (g1 g2 g3 g4 sum : list Z) : list Z :=
  match g1, g2, g3, g4, sum with
  | x1 :: g1, x2 :: g2, x3 :: g3, x4 :: g4, y :: sum =>
      w1 * x1 + (w2 * x2 + (w3 * x3 + (w4 * x4 + y))) :: add_four w1 w2 w3 w4 g1 g2 g3 g4 sum
  | _, _, _, _, _ => add_multiple w1 g1 (add_multiple w2 g2 (add_multiple w3 g3 (add_multiple w4 g4 sum)))
  end.

Fixpoint all_generators (terms : list (Z * affine)) : list Z :=
  match terms with
  | (w1, a1) :: (w2, a2) :: (w3, a3) :: (w4, a4) :: terms =>
      add_four w1 w2 w3 w4 (generators a1) (generators a2) (generators a3) (generators a4) (all_generators terms)
  | _ => fold_right (fun t => add_multiple (fst t) (generators (snd t))) [] terms
  end.

Definition combination (terms : list (Z * affine)) : affine :=
  {| centre := fold_right (fun t sum => fst t * centre (snd t) + sum) 0 terms;
     generators := all_generators terms;
     error := fold_right (fun t sum => Z.abs (fst t) * error (snd t) + sum) 0 terms |}.

Definition shift (c e : Z) (a : affine) : affine := {| centre := centre a + c; generators := generators a; error := error a + e |}.

(** Divides by U, with m + 1 floors. *)
Definition round_off (m : Z) (a : affine) : affine :=
  {| centre := floor_U (centre a); generators := map floor_U (generators a); error := ceil_U (error a) + m + 1 |}.

Definition scale (m s : Z) (a : affine) : affine := round_off m (accumulate s a zero).
Definition radius (a : affine) : Z := fold_left (fun r g => r + Z.abs g) (generators a) (error a).

Local Open Scope R_scope.

Lemma dot_add_multiple w g : forall sum eps, dot (add_multiple w g sum) eps = IZR w * dot g eps + dot sum eps.
Proof. induction g as [|x g IH]; intros [|y sum] [|e eps]; cbn [add_multiple dot]; rewrite ?IH; reals; simpl; lra. Qed.

Lemma accumulate_ok eps w a sum X Y : tracks eps a X -> tracks eps sum Y -> tracks eps (accumulate w a sum) (IZR w * X + Y).
Proof.
  unfold tracks, near. cbn [accumulate centre generators error]. rewrite dot_add_multiple. reals. split_Rabs; nra.
Qed.

Lemma add_four_eq w1 w2 w3 w4 g1 : forall g2 g3 g4 sum,
  add_four w1 w2 w3 w4 g1 g2 g3 g4 sum = add_multiple w1 g1 (add_multiple w2 g2 (add_multiple w3 g3 (add_multiple w4 g4 sum))).
Proof. induction g1 as [|x g1 IH]; intros [] [] [] []; auto. cbn [add_four add_multiple]. now rewrite IH. Qed.

Lemma all_generators_eq : forall terms,
  all_generators terms = fold_right (fun t => add_multiple (fst t) (generators (snd t))) [] terms.
Proof.
  fix IH 1. intros [|[] [|[] [|[] [|[] terms]]]]; try reflexivity. cbn [all_generators]. now rewrite add_four_eq, (IH terms).
Qed.

Lemma combination_cons w a terms : combination ((w, a) :: terms) = accumulate w a (combination terms).
Proof. unfold combination. now rewrite !all_generators_eq. Qed.

Lemma zero_ok eps : tracks eps zero 0.
Proof. unfold tracks, near. simpl. lra. Qed.

Lemma shift_ok eps c e a X Y : tracks eps a X -> near (IZR e) (X + IZR c) Y -> tracks eps (shift c e a) Y.
Proof. unfold tracks, near. cbn [shift centre generators error]. reals. lra. Qed.

Lemma dot_floors eps : Forall (fun e => -1 <= e <= 1) eps -> forall g, near (INR (length eps)) (dot g eps / u) (dot (map floor_U g) eps).
Proof.
  unfold near. induction 1 as [|e eps E _ IH]; intros [|x g]; cbn [map dot length]; rewrite ?S_INR; try (simpl; lra).
  - pose proof (pos_INR (length eps)). lra.
  - specialize (IH g). pose proof (floor_U_bounds x). nra.
Qed.

Lemma round_off_ok m eps a X : symbols m eps -> tracks eps a X -> tracks eps (round_off m a) (X / u).
Proof.
  intros [<- E] A. pose proof (dot_floors eps E (generators a)) as D. rewrite INR_IZR_INZ in D.
  unfold tracks, near in *. cbn [round_off centre generators error]. floors. lra.
Qed.

Lemma scale_ok m eps s a X : symbols m eps -> tracks eps a X -> tracks eps (scale m s a) (IZR s * X / u).
Proof. intros. rewrite <- (Rplus_0_r (_ * X)). apply round_off_ok, accumulate_ok, zero_ok; auto. Qed.

Lemma radius_ok m eps a X : symbols m eps -> tracks eps a X -> near (IZR (radius a)) (IZR (centre a)) X.
Proof.
  intros [_ E]. destruct a as [c g e]. unfold tracks, radius. cbn [centre generators error]. revert eps E e.
  induction g as [|x g IH]; intros eps E e A; cbn [fold_left]; [simpl in A; now rewrite Rplus_0_r in A|].
  destruct E as [|y eps Y E]; [apply (IH [])|apply (IH eps)]; auto; unfold near in *; cbn [dot] in A; reals.
  - replace (dot g []) with 0 by now destruct g. by_cases.
  - split_Rabs; nra.
Qed.

(** * Forms *)

Record form := { low : Z; high : Z; part : affine }.

Definition spans (eps : list R) (f : form) (X : R) : Prop := IZR (low f) <= X <= IZR (high f) /\ tracks eps (part f) X.
Definition holds (eps : list R) (f : form) (x : R) : Prop := spans eps f (x * u).

Local Open Scope Z_scope.

Definition mid (l h : Z) : Z := (l + h) / 2.
Definition rad (l h : Z) : Z := h - mid l h.
Definition size (f : form) : Z := Z.max (- low f) (high f).

Definition of_interval (i : interval) : form :=
  let (l, h) := (scale_down bits (fst i), scale_up bits (snd i)) in
  {| low := l; high := h; part := shift (mid l h) (rad l h) zero |}.

Definition widen_by (d : Z) (f : form) : form := {| low := low f - d; high := high f + d; part := shift 0 d (part f) |}.

Definition tighten_form (f : form) : form :=
  let (c, r) := (centre (part f), radius (part f)) in
  {| low := Z.max (low f) (c - r); high := Z.min (high f) (c + r); part := part f |}.

(** The interval takes in the centre, so that the form holds some value even if a box with a frame is empty. *)
Definition confine_form (x y : form) : form :=
  let c := centre (part y) in {| low := Z.min (low x) c; high := Z.max (high x) c; part := part y |}.

Fixpoint pad (m : nat) (g : list Z) : list Z :=
  match m with O => [] | S m => hd 0 g :: pad m (tl g) end.

(** Coordinate i takes its error as generator m + i. *)
Fixpoint renew_from (m i : nat) (fs : list form) : list form :=
  match fs with
  | [] => []
  | f :: fs =>
      let g := pad m (generators (part f)) ++ repeat 0 i ++ [error (part f)] in
      {| low := low f; high := high f; part := {| centre := centre (part f); generators := g; error := 0 |} |}
      :: renew_from m (S i) fs
  end.

Definition renew_forms (m : Z) (fs : list form) : Z * list form := (m + Z.of_nat (length fs), renew_from (Z.to_nat m) 0 fs).

Local Open Scope R_scope.

Lemma mid_rad l h X : IZR l <= X <= IZR h -> near (IZR (rad l h)) (IZR (mid l h)) X.
Proof. unfold near, rad, mid. floors. lra. Qed.

Lemma size_ok eps f X : spans eps f X -> Rabs X <= IZR (size f).
Proof. intros [? _]. unfold size. reals. by_cases. Qed.

Lemma size_holds eps f x : holds eps f x -> Rabs x <= IZR (size f) / u.
Proof. intros H%size_ok. by_cases. Qed.

Lemma of_interval_ok eps i x : within i x -> holds eps (of_interval i) x.
Proof.
  intros []. pose proof (scale_down_bounds bits (fst i)). pose proof (scale_up_bounds bits (snd i)).
  change (IZR (power bits)) with u in *. split; cbn [of_interval low high part]; [lra|].
  eapply shift_ok; [apply zero_ok|]. rewrite Rplus_0_l. apply mid_rad. lra.
Qed.

Lemma widen_by_ok eps d f X Y : spans eps f X -> near (IZR d) X Y -> spans eps (widen_by d f) Y.
Proof.
  intros [I A] N. split; cbn [widen_by low high part]; [|eapply shift_ok; eauto]; unfold near in *; reals; lra.
Qed.

Lemma tighten_form_ok m eps f X : symbols m eps -> spans eps f X -> spans eps (tighten_form f) X.
Proof.
  intros E [I A]. split; auto. apply (radius_ok m) in A; auto. unfold near in A. cbn [tighten_form low high]. reals. by_cases.
Qed.

Lemma confine_form_ok eps x y X : spans eps x X -> spans eps y X -> spans eps (confine_form x y) X.
Proof. intros [I _] [_ A]. split; auto. cbn [confine_form low high]. reals. by_cases. Qed.

Lemma dot_pad eps : forall g g' eps', dot (pad (length eps) g ++ g') (eps ++ eps') = dot g eps + dot g' eps'.
Proof. induction eps as [|e eps IH]; intros [|x g] ? ?; simpl; rewrite ?IH; simpl; lra. Qed.

Lemma dot_zeros eps g eps' : dot (repeat 0%Z (length eps) ++ g) (eps ++ eps') = dot g eps'.
Proof. induction eps; simpl; lra. Qed.

Lemma as_multiple e c x : near e c x -> exists t, -1 <= t <= 1 /\ x = c + e * t.
Proof.
  unfold near. intros N. destruct (Req_dec e 0); [exists 0; lra|]. exists ((x - c) / e).
  split; [split; [apply le_div|apply div_le]|field]; lra.
Qed.

Lemma renew_from_ok eps fs xs : Forall2 (holds eps) fs xs -> forall earlier, exists later,
  symbols (Z.of_nat (length fs)) later /\
  Forall2 (holds (eps ++ earlier ++ later)) (renew_from (length eps) (length earlier) fs) xs.
Proof.
  induction 1 as [|f x fs xs [I (t & T & X)%as_multiple] _ IH]; intros earlier; [exists []; repeat constructor|].
  destruct (IH (earlier ++ [t])) as (later & [L E] & Rest). rewrite <- app_assoc, last_length in Rest.
  exists (t :: later). split; [split; auto; cbn [length]; lia|]. constructor; auto. split; auto.
  unfold tracks, near. cbn [part centre generators error]. rewrite dot_pad, dot_zeros. simpl. lra.
Qed.

Lemma renew_forms_ok m eps fs xs : symbols m eps -> Forall2 (holds eps) fs xs ->
  exists eps', symbols (fst (renew_forms m fs)) eps' /\ Forall2 (holds eps') (snd (renew_forms m fs)) xs.
Proof.
  intros [<- E] F. destruct (renew_from_ok _ _ _ F []) as (later & [L E'] & H). exists (eps ++ later).
  cbn [renew_forms fst snd]. rewrite Nat2Z.id. split; auto. split; [rewrite app_length; lia|now apply Forall_app].
Qed.

(** * Slices *)

(** [l] with [a] at the position [j]. If [l] is too short, [filler] fills the gap. *)
Fixpoint set_item {A} (filler : A) (j : nat) (a : A) (l : list A) : list A :=
  match j with O => a :: tl l | S j => hd filler l :: set_item filler j a (tl l) end.

Local Open Scope Z_scope.

Definition generator (j : nat) (f : form) : Z := nth j (generators (part f)) 0.

(** The coordinate that is sliced, in the part [a, b]. *)
Definition sliced_form (j : nat) (a b : Z) : form :=
  {| low := a; high := b; part := {| centre := mid a b; generators := set_item 0 j (rad a b) []; error := 0 |} |}.

(** Another coordinate [p] in that part, where [x] is the form that the sliced coordinate had. *)
Definition following (m : Z) (j : nat) (a b ratio : Z) (x p : affine) : affine :=
  let rest := add_multiple (-1) (map floor_U (add_multiple ratio (generators x) [])) (generators p) in
  {| centre := centre p + ratio ⊗ (mid a b - centre x);
     generators := set_item 0 j (ratio ⊗ rad a b) rest;
     error := error p + Z.abs ratio ⊗⁺ error x + Z.abs (nth j rest 0) + m + 2 |}.

(** Coq's quotient is a floor for divisors of either sign, and 0 for the divisor 0, as the page's ratio is. *)
Definition following_form (m : Z) (j : nat) (a b : Z) (x p : form) : form :=
  let y := following m j a b (generator j p * U / generator j x) (part x) (part p) in
  tighten_form {| low := Z.min (low p) (centre y + error y); high := Z.max (high p) (centre y - error y); part := y |}.

Definition slice_forms (m : Z) (i j : nat) (c : Q) (fs : list form) : result (list form * list form) :=
  do x <- present Shape (nth_error fs i);
  do _ <- require Shape (Z.of_nat j <? m);
  let t := Z.min (Z.max (scale_down bits c) (low x)) (high x) in
  let between a b := set_item x i (sliced_form j a b) (map (following_form m j a b x) fs) in
  Ok (between (low x) t, between t (high x)).

Local Open Scope R_scope.

Lemma set_item_holds eps filler f x fs xs : Forall2 (holds eps) fs xs -> holds eps f x ->
  forall i, nth_error xs i = Some x -> Forall2 (holds eps) (set_item filler i f fs) xs.
Proof. intros All X. induction All; intros [|i] [=]; subst; constructor; auto. Qed.

Lemma set_item_symbols m eps j t : symbols m eps -> (j < length eps)%nat -> -1 <= t <= 1 -> symbols m (set_item 0 j t eps).
Proof.
  intros [<- E] J T. unfold symbols. revert j J. induction E as [|e eps ? E IH]; intros [|j] J; cbn [set_item hd tl length] in *; try lia; auto.
  destruct (IH j); [lia|]. split; auto. lia.
Qed.

Lemma dot_set_item v t j : forall g eps,
  dot (set_item 0%Z j v g) (set_item 0 j t eps) = dot g eps - IZR (nth j g 0%Z) * nth j eps 0 + IZR v * t.
Proof.
  assert (forall g, dot g [] = 0) as No by now intros [].
  induction j as [|j IH]; intros [|x g] [|e eps]; cbn [set_item hd tl dot nth]; rewrite ?IH, ?No; try destruct j; simpl; lra.
Qed.

Lemma symbol_bounds m eps j : symbols m eps -> -1 <= nth j eps 0 <= 1.
Proof. intros [_ E]. revert j. induction E; intros [|j]; simpl; auto; lra. Qed.

Section Part.
  (** The sliced coordinate has the value [X] in [a, b], and [t] is the new symbol [j], which gives it that value. *)
  Variables (m : Z) (eps : list R) (j : nat) (a b : Z) (X t : R).
  Hypotheses (E : symbols m eps) (J : (j < length eps)%nat) (T : -1 <= t <= 1) (Chosen : X = IZR (mid a b) + IZR (rad a b) * t).

  Lemma sliced_form_ok : IZR a <= X <= IZR b -> spans (set_item 0 j t eps) (sliced_form j a b) X.
  Proof.
    split; auto. unfold tracks, near. cbn [sliced_form part centre generators error]. rewrite dot_set_item. destruct j; simpl; lra.
  Qed.

  Lemma following_ok ratio x p P : tracks eps x X -> tracks eps p P -> tracks (set_item 0 j t eps) (following m j a b ratio x p) P.
  Proof.
    unfold tracks, near, following. cbn [centre generators error]. intros Old Other.
    rewrite dot_set_item, dot_add_multiple. set (leftover := nth j (add_multiple _ _ _) _).
    (* The four things that the error pays for, beside the floor of the centre. *)
    pose proof (dot_floors eps (proj2 E) (add_multiple ratio (generators x) [])) as Floors.
    pose proof (product_bounds _ _ _ 1 (abs_bounds (IZR leftover)) (symbol_bounds m eps j E)) as Leftover.
    assert (near (Rabs (IZR ratio) * IZR (error x)) 0 (IZR ratio * (X - IZR (centre x) - dot (generators x) eps))) as Scaled.
    { unfold near. clear - Old. split_Rabs; nra. }
    assert (near 1 (IZR ratio * IZR (rad a b) / u * t) (IZR (ratio ⊗ rad a b) * t)) as New.
    { unfold near. clear - T. floors. nra. }
    rewrite dot_add_multiple, INR_IZR_INZ, (proj1 E) in Floors. rewrite Chosen in Scaled. unfold near in *. cbn [dot] in Floors.
    revert New. floors. lra.
  Qed.

  Lemma following_form_ok x p P : spans eps x X -> spans eps p P -> spans (set_item 0 j t eps) (following_form m j a b x p) P.
  Proof.
    intros [_ Old] [I Other]. apply (tighten_form_ok m); [now apply set_item_symbols|]. split; [|now apply following_ok].
    cbn [low high]. rewrite min_IZR, max_IZR. clear - I. by_cases.
  Qed.
End Part.

Lemma part_ok m eps i j a b f fs x xs : symbols m eps -> (j < length eps)%nat -> Forall2 (holds eps) fs xs ->
  nth_error xs i = Some x -> holds eps f x -> IZR a <= x * u <= IZR b ->
  exists eps', symbols m eps' /\ Forall2 (holds eps') (set_item f i (sliced_form j a b) (map (following_form m j a b f) fs)) xs.
Proof.
  intros E J All Found X I. destruct (as_multiple _ _ _ (mid_rad _ _ _ I)) as (t & T & Chosen).
  exists (set_item 0 j t eps). split; [now apply set_item_symbols|]. apply set_item_holds with x; auto.
  - apply (Forall2_map_l _ _ _ _ _ All). intros p y. now apply following_form_ok with (X := x * u).
  - eapply sliced_form_ok; eauto.
Qed.

Lemma slice_forms_ok m eps i j c fs xs parts : symbols m eps -> Forall2 (holds eps) fs xs -> slice_forms m i j c fs = Ok parts ->
  exists eps', symbols m eps' /\ (Forall2 (holds eps') (fst parts) xs \/ Forall2 (holds eps') (snd parts) xs).
Proof.
  unfold slice_forms. intros E All Run. destruct (nth_error fs i) as [f|] eqn:F; [|easy]. cbn [present] in Run.
  destruct (Z.ltb_spec (Z.of_nat j) m); [|easy]. assert (j < length eps)%nat as J by (destruct E; lia).
  assert (exists x, nth_error xs i = Some x /\ holds eps f x) as (x & Found & X).
  { clear - All F. revert i F. induction All; intros [|i] [=]; subst; simpl; eauto. }
  set (t := Z.min _ _) in Run. clearbody t. injection Run as <-. pose proof (proj1 X). destruct (Rle_dec (x * u) (IZR t)).
  - destruct (part_ok m eps i j (low f) t f fs x xs) as (eps' & ? & ?); eauto. lra.
  - destruct (part_ok m eps i j t (high f) f fs x xs) as (eps' & ? & ?); eauto. lra.
Qed.

(** * Sums *)

Local Open Scope Z_scope.

(** A weight rounded to W, and whether that is exact. *)
Definition rounded (w : Q) : Z * bool := let W := scale_down bits (w + dyadic 29 1) in (W, Qeq_bool (dyadic bits W) w).

Record fixed_row := { bias_low : Z; bias_high : Z; fixed_weights : list (Z * bool); bias_size : Z; biases : Z; growth : Q }.

Definition fix_row (bias weights : list Q) : fixed_row :=
  {| bias_low := scale_down bits (sum_of bias); bias_high := scale_up bits (sum_of bias);
     fixed_weights := map rounded weights; bias_size := scale_up bits (sum_of (map Qabs bias));
     biases := Z.of_nat (length bias); growth := Qabs (gamma (Z.of_nat (length bias + length weights) + 4)) |}.

(** The ends and terms of the sum of W times each source, not yet divided by U. [inexact] adds up the sizes of the
    sources whose weight was rounded. *)
Record partial_sum := { sum_low : Z; sum_high : Z; sum_terms : list (Z * affine); inexact : Z }.

Fixpoint products (weights : list (Z * bool)) (sources : list form) : partial_sum :=
  match weights, sources with
  | (W, exact) :: weights, f :: sources =>
      let sum := products weights sources in
      let (l, h) := if 0 <=? W then (low f, high f) else (high f, low f) in
      {| sum_low := W * l + sum_low sum; sum_high := W * h + sum_high sum; sum_terms := (W, part f) :: sum_terms sum;
         inexact := if exact then inexact sum else inexact sum + size f |}
  | _, _ => {| sum_low := 0; sum_high := 0; sum_terms := []; inexact := 0 |}
  end.

Definition sum_form (m : Z) (row : fixed_row) (sources : list form) : form :=
  let sum := products (fixed_weights row) sources in
  widen_by (ceil_U (div_up (inexact sum) 2))
    {| low := bias_low row + floor_U (sum_low sum); high := bias_high row + ceil_U (sum_high sum);
       part := shift (bias_low row) 1 (round_off m (combination (sum_terms sum))) |}.

(** The sums of (|W| + 1) size and of |W| + 1 + size + 2 U. *)
Fixpoint form_sizes (weights : list (Z * bool)) (sources : list form) : Z * Z :=
  match weights, sources with
  | (W, _) :: weights, f :: sources =>
      let (total, flush) := form_sizes weights sources in
      (total + (Z.abs W + 1) * size f, flush + Z.abs W + 1 + size f + U + U)
  | _, _ => (0, 0)
  end.

(** Within [range] the term for flushing is always 1, as on the page. Computing it spares a proof of that. *)
Definition flushing (p : N) (amount : Z) : Z := Z.max 1 (shift_up p amount).

Definition sum_widening (row : fixed_row) (sources : list form) : Q :=
  let (total, flush) := form_sizes (fixed_weights row) sources in
  dyadic bits (scale_up 0 (growth row * inject_Z (ceil_U total + bias_size row))
               + flushing 124 (flush + bias_size row + 3 * U * biases row)).

Local Open Scope R_scope.

Lemma Q2R_units z : Q2R (dyadic bits z) = IZR z / u.
Proof. apply Q2R_dyadic. Qed.

Lemma units_down q : Q2R q * u - 1 < IZR (scale_down bits q) <= Q2R q * u.
Proof. apply (scale_down_bounds bits). Qed.

Lemma units_up q : Q2R q * u <= IZR (scale_up bits q) < Q2R q * u + 1.
Proof. apply (scale_up_bounds bits). Qed.

Lemma rounded_ok w : near (if snd (rounded w) then 0 else 1 / 2) (Q2R w * u) (IZR (fst (rounded w))).
Proof.
  unfold rounded, near. cbn [fst snd]. destruct Qeq_bool eqn:E.
  - apply Qeq_bool_eq, Qeq_eqR in E. rewrite Q2R_units in E. lra.
  - pose proof (units_down (w + dyadic 29 1)). reals. change (power 29) with 536870912%Z in *. lra.
Qed.

Lemma rounded_term eps w f x : holds eps f x ->
  near (if snd (rounded w) then 0 else IZR (size f) / 2) (IZR (fst (rounded w)) * (x * u)) (Q2R w * x * u * u).
Proof.
  intros S%size_ok. pose proof (abs_bounds (x * u)). pose proof (rounded_ok w). destruct (rounded w) as [W []]; cbn [fst snd] in *.
  - rewrite (near_exactly (Q2R w * u) (IZR W)) by auto. unfold near. lra.
  - pose proof (product_bounds (IZR W - Q2R w * u) (x * u) (1 / 2) (IZR (size f))). unfold near in *. lra.
Qed.

Definition adds_to (eps : list R) (sum : partial_sum) (y : R) : Prop :=
  exists Y, IZR (sum_low sum) <= Y <= IZR (sum_high sum) /\ tracks eps (combination (sum_terms sum)) Y /\
    near (IZR (inexact sum) / 2) Y (y * u * u).

Lemma products_ok eps sources xs : Forall2 (holds eps) sources xs -> forall weights,
  adds_to eps (products (map rounded weights) sources) (total Rmult (combine weights xs)).
Proof.
  assert (adds_to eps (products [] []) 0) by (exists 0; unfold tracks, near; simpl; lra).
  induction 1 as [|f x sources xs X _ IH]; intros [|w weights]; auto. cbn [map products combine total].
  pose proof (rounded_term _ w _ _ X) as Term. destruct (rounded w) as [W exact], (IH weights) as (Y & I & A & N), X as [I' A'].
  exists (IZR W * (x * u) + Y). destruct (Z.leb_spec 0 W) as [S%IZR_le|S%IZR_lt]; cbn [sum_low sum_high sum_terms inexact fst snd] in *.
  all: split; [rewrite !plus_IZR, !mult_IZR; clear - S I I'; nra|]; split; [rewrite combination_cons; now apply accumulate_ok|].
  all: unfold near in *; destruct exact; rewrite ?plus_IZR; lra.
Qed.

Lemma sum_form_ok m eps bias weights sources xs : symbols m eps -> Forall2 (holds eps) sources xs ->
  holds eps (sum_form m (fix_row bias weights) sources) (total Rmult (row_terms bias weights xs)).
Proof.
  intros E X. pose proof (products_ok _ _ _ X weights) as P. unfold sum_form, row_terms. rewrite total_app, bias_total.
  cbn [fix_row fixed_weights bias_low bias_high]. destruct P as (Y & I & A & N).
  pose proof (units_down (sum_of bias)). pose proof (units_up (sum_of bias)).
  apply widen_by_ok with (Q2R (sum_of bias) * u + Y / u); [split; cbn [low high part]|].
  - floors. lra.
  - eapply shift_ok; [apply round_off_ok; eauto|]. unfold near. lra.
  - unfold near in *. floors. lra.
Qed.

Lemma form_sizes_ok eps sources xs : Forall2 (holds eps) sources xs -> forall weights,
  let sizes := form_sizes (map rounded weights) sources in
  total (fun w s => Rabs w * Rabs s) (combine weights xs) * u * u <= IZR (fst sizes) /\
  total (fun w s => Rabs w + Rabs s + 2) (combine weights xs) * u <= IZR (snd sizes).
Proof.
  induction 1 as [|f x sources xs X%size_holds _ IH]; intros [|w weights]; cbn [map form_sizes combine total fst snd]; try lra;
    pose proof (rounded_ok w) as Rounding; destruct (rounded w) as [W exact]; cbn [fst snd] in *; try lra.
  specialize (IH weights). destruct form_sizes. cbn [fst snd] in *. unfold U. reals.
  assert (Rabs (Q2R w) * u <= Rabs (IZR W) + 1) by (clear - Rounding; unfold near in *; destruct exact; by_cases).
  pose proof (Rabs_pos (Q2R w)). pose proof (Rabs_pos x). clear Rounding. nra.
Qed.

Lemma shift_up_pow n a : IZR a / 2 ^ n <= IZR (shift_up (N.of_nat n) a).
Proof. rewrite pow_IZR, <- nat_N_Z, <- power_eq. apply shift_up_bounds. Qed.

Lemma flushing_ok n a : IZR a / 2 ^ n <= IZR (flushing (N.of_nat n) a).
Proof. unfold flushing. rewrite max_IZR. eapply Rle_trans; [apply shift_up_pow|apply Rmax_r]. Qed.

Lemma sum_widening_ok eps bias weights sources xs : length weights = length xs -> Forall2 (holds eps) sources xs ->
  terms_error (row_terms bias weights xs) <= Q2R (sum_widening (fix_row bias weights) sources).
Proof.
  intros L X. pose proof (form_sizes_ok _ _ _ X weights) as S. pose proof (units_up (sum_of (map Qabs bias))).
  unfold sum_widening. cbn [fix_row fixed_weights bias_size biases growth]. destruct form_sizes as [sum flush]. cbn [fst snd] in S.
  set (size := (ceil_U sum + _)%Z). set (lost := (flush + _ + _)%Z). set (k := Z.of_nat (_ + _)).
  eapply Rle_trans; [apply (terms_error_bound _ _ _ k (IZR size / u) (IZR lost / u)); auto|].
  - unfold size. floors. lra.
  - unfold lost. floors. lra.
  - pose proof (flushing_ok 124 lost : _ <= IZR (flushing 124 lost)).
    destruct (scale_up_bounds 0 (Qabs (gamma (k + 4)) * inject_Z size)) as [B _]. change (power 0) with 1%Z in B.
    rewrite Q2R_units, plus_IZR, Q2R_mult, Q2R_abs, Q2R_inject in *. lra.
Qed.

(** * Units *)

Section Units.
  Variable mode : arithmetic.
  Local Open Scope Z_scope.

  Definition ceiling : Z := power 58.
  Definition in_range (f : form) : result unit :=
    require Range ((size f <? ceiling) && (Z.abs (centre (part f)) + radius (part f) <? ceiling)).
  Definition ranged (f : form) : result form := do _ <- in_range f; Ok f.
  Definition float_widen (d : Z) (f : form) : form := if is_float32 mode then widen_by d f else f.

  Definition widened_sum (m : Z) (row : fixed_row) (sources : list form) : form :=
    let sum := sum_form m row sources in
    if is_float32 mode then widen_by (scale_up bits (sum_widening row sources)) sum else sum.

  Definition curve_widening (f : curve) (n : line) : Z :=
    match f with Linear | Relu => 0 | Tanh | Sigmoid | Erf => 256 | _ => 256 + shift_up 20 (greatest n) end.

  Definition along (m : Z) (n : line) (a : form) : form :=
    let (A, B) := (offset_low n, offset_high n) in
    {| low := least n; high := greatest n; part := shift (mid A B) (rad A B) (scale m (slope n) (part a)) |}.

  Definition curve_form (m : Z) (f : curve) (a : form) : result form :=
    do _ <- in_range a;
    match f with
    | Linear => Ok a
    | _ =>
        do _ <- require Domain match f with Rsqrt => 0 <? low a | Exp => high a <? limit | _ => true end;
        let n := line_of f (low a) (high a) in ranged (float_widen (curve_widening f n) (along m n a))
    end.

  Definition middle (f : form) : Z := mid (low f) (high f).
  Definition reach (f : form) : Z := rad (low f) (high f).
  Definition centred (f : form) : affine := shift (- middle f) 0 (part f).
  Definition least_at (f : form) (g : Z -> Z) : Z := Z.min (g (low f)) (g (high f)).
  Definition greatest_at (f : form) (g : Z -> Z) : Z := Z.max (g (low f)) (g (high f)).

  Definition product_form (m : Z) (a b : form) : form :=
    {| low := least_at a (fun x => least_at b (fun y => x ⊗ y));
       high := greatest_at a (fun x => greatest_at b (fun y => x ⊗⁺ y));
       part := shift 0 (reach a ⊗⁺ reach b) (accumulate 1 (scale m (middle a) (part b)) (scale m (middle b) (centred a))) |}.

  Definition mix_form (m : Z) (z a b : form) : form :=
    {| low := least_at z (fun t => least_at a (fun x => least_at b (fun y => y + t ⊗ (x - y))));
       high := greatest_at z (fun t => greatest_at a (fun x => greatest_at b (fun y => y + t ⊗⁺ (x - y))));
       part := shift 0 (reach z ⊗⁺ (reach a + reach b))
                 (accumulate 1 (scale m (middle z) (part a))
                    (accumulate 1 (scale m (U - middle z) (part b)) (scale m (middle a - middle b) (centred z)))) |}.

  Definition product_widening (a b : Z) : Z := shift_up 21 (a ⊗⁺ b) + flushing 124 (a + b + U + U).
  Definition mix_widening (z a b : Z) : Z := shift_up 20 ((U + z) ⊗⁺ (a + b)) + flushing 122 (z + a + b + U + U).

  Definition forms : domain form fixed_row := {|
    bounds f := span_of (dyadic bits (low f), dyadic bits (high f));
    enter := of_interval;
    enter_span s := do i <- present Shape (finite s); Ok (of_interval i);
    widen d := widen_by (scale_up bits d);
    tighten := tighten_form;
    round f := f;
    bounded_part f := f;
    confine := confine_form;
    renew := renew_forms;
    slice := slice_forms;
    prepare := fix_row;
    add_up := sum_form;
    float_error row sources := Ok (sum_widening row sources);
    unit_sum m row sources := Ok (tighten_form (widened_sum m row sources));
    apply_curve := curve_form;
    multiply m a b := ranged (tighten_form (float_widen (product_widening (size a) (size b)) (product_form m a b)));
    blend m z a b := ranged (tighten_form (float_widen (mix_widening (size z) (size a) (size b)) (mix_form m z a b)));
    test_source := in_range |}.

  Local Open Scope R_scope.

  Lemma float_widen_ok eps d e f x y :
    holds eps f x -> near (allowance mode e) x y -> e * u <= IZR d -> holds eps (float_widen d f) y.
  Proof.
    rewrite allowance_eq. unfold float_widen. destruct is_float32; intros X N E; [|now rewrite (near_exactly _ _ N)].
    apply widen_by_ok with (x * u); auto. unfold near in *. lra.
  Qed.

  Lemma widened_sum_ok m eps bias weights sources xs y : symbols m eps -> length weights = length xs -> Forall2 (holds eps) sources xs ->
    near (allowance mode (terms_error (row_terms bias weights xs))) (total Rmult (row_terms bias weights xs)) y ->
    holds eps (widened_sum m (fix_row bias weights) sources) y.
  Proof.
    intros E L X N. eapply float_widen_ok; [apply sum_form_ok; eauto|apply N|].
    pose proof (sum_widening_ok _ bias _ _ _ L X). pose proof (units_up (sum_widening (fix_row bias weights) sources)). lra.
  Qed.

  Lemma along_ok m eps F n a X : symbols m eps -> spans eps a X -> fits F X n -> spans eps (along m n a) (F X).
  Proof.
    intros E [_ A] [O%mid_rad I]. split; auto. eapply shift_ok; [apply scale_ok; eauto|]. unfold near in *. lra.
  Qed.

  Lemma curve_ok m eps f a x y : symbols m eps -> holds eps a x -> (f = Rsqrt -> 0 < IZR (low a)) ->
    near (allowance mode (curve_error f (activate f x))) (activate f x) y ->
    let n := line_of f (low a) (high a) in holds eps (float_widen (curve_widening f n) (along m n a)) y.
  Proof.
    intros E X D N n. pose proof (along_ok m eps _ n a _ E X (line_fits f _ _ _ D (proj1 X))) as A.
    unfold scaled in A. replace (x * u / u) with x in A by lra. apply (float_widen_ok _ _ _ _ _ _ A N).
    destruct A as [[_ H] _]. cbn [along high] in H. pose proof (shift_up_pow 20 (greatest n) : _ <= IZR (shift_up 20 _)).
    clearbody n. destruct f; cbn [curve_error curve_widening]; rewrite ?plus_IZR; lra.
  Qed.

  Lemma curve_form_ok m eps f a b x : symbols m eps -> holds eps a x -> curve_form m f a = Ok b ->
    (f = Rsqrt -> 0 < x) /\ forall y, near (allowance mode (curve_error f (activate f x))) (activate f x) y -> holds eps b y.
  Proof.
    unfold curve_form, ranged. intros E X C. assert (f = Rsqrt -> 0 < IZR (low a)) as D.
    { intros ->. passed. now apply IZR_lt, Z.ltb_lt. }
    split; [intros R%D; destruct X; lra|]. intros y N. destruct f; passed; try now apply (curve_ok m eps _ a x).
    destruct mode; now rewrite (near_exactly _ _ N).
  Qed.

  Lemma ends_ok f g g' (G : R -> R) X : IZR (low f) <= X <= IZR (high f) -> (forall z, IZR (g z) <= G (IZR z) <= IZR (g' z)) ->
    (forall Y, G Y = (G 1 - G 0) * Y + G 0) -> IZR (least_at f g) <= G X <= IZR (greatest_at f g').
  Proof.
    intros I B Affine. rewrite Affine. destruct (B (low f)), (B (high f)).
    apply (affine_between _ _ _ _ _ _ _ I); rewrite <- Affine; unfold least_at, greatest_at; reals; by_cases.
  Qed.

  Lemma centred_ok eps f X : spans eps f X ->
    tracks eps (centred f) (X - IZR (middle f)) /\ - IZR (reach f) <= X - IZR (middle f) <= IZR (reach f).
  Proof. intros [I%mid_rad A]. split; [eapply shift_ok; eauto|]; unfold near, middle, reach in *; rewrite ?opp_IZR; lra. Qed.

  Lemma product_form_ok m eps a b X Y : symbols m eps -> spans eps a X -> spans eps b Y -> spans eps (product_form m a b) (X * Y / u).
  Proof.
    intros E A B. destruct (centred_ok _ _ _ A) as [A' Ra], (centred_ok _ _ _ B) as [_ Rb], A, B.
    split; cbn [product_form low high part].
    - apply (ends_ok a _ _ (fun X => X * Y / u)); auto; intros x; [|lra].
      apply (ends_ok b _ _ (fun Y => IZR x * Y / u)); auto; intros y; [|lra]. floors. lra.
    - eapply shift_ok; [apply accumulate_ok; apply scale_ok; eauto|].
      pose proof (product_bounds _ _ _ _ Ra Rb). unfold near. floors. lra.
  Qed.

  Lemma mix_form_ok m eps z a b T X Y : symbols m eps -> spans eps z T -> spans eps a X -> spans eps b Y ->
    spans eps (mix_form m z a b) (Y + T * (X - Y) / u).
  Proof.
    intros E Z A B. destruct (centred_ok _ _ _ Z) as [Z' Rz], (centred_ok _ _ _ A) as [_ Ra], (centred_ok _ _ _ B) as [_ Rb], Z, A, B.
    split; cbn [mix_form low high part].
    - apply (ends_ok z _ _ (fun T => Y + T * (X - Y) / u)); auto; intros t; [|lra].
      apply (ends_ok a _ _ (fun X => Y + IZR t * (X - Y) / u)); auto; intros x; [|lra].
      apply (ends_ok b _ _ (fun Y => Y + IZR t * (IZR x - Y) / u)); auto; intros y; [|lra]. floors. lra.
    - eapply shift_ok; [apply accumulate_ok; [|apply accumulate_ok]; apply scale_ok; eauto|].
      assert (- (IZR (reach a) + IZR (reach b)) <= X - IZR (middle a) - (Y - IZR (middle b)) <= IZR (reach a) + IZR (reach b)) as Rd by lra.
      pose proof (product_bounds _ _ _ _ Rz Rd). unfold near. floors. lra.
  Qed.

  Lemma product_widening_ok a b : product_error (IZR a / u) (IZR b / u) * u <= IZR (product_widening a b).
  Proof.
    unfold product_error, product_widening. rewrite plus_IZR.
    eapply Rle_trans; [|apply Rplus_le_compat; [apply (shift_up_pow 21)|apply (flushing_ok 124)]]. floors. lra.
  Qed.

  Lemma mix_widening_ok z a b : mix_error (IZR z / u) (IZR a / u) (IZR b / u) * u <= IZR (mix_widening z a b).
  Proof.
    unfold mix_error, mix_widening. rewrite plus_IZR.
    eapply Rle_trans; [|apply Rplus_le_compat; [apply (shift_up_pow 20)|apply (flushing_ok 122)]]. floors. lra.
  Qed.

  Theorem forms_sound : sound forms mode holds.
  Proof.
    split; cbn [forms bounds enter enter_span widen tighten round bounded_part confine renew slice prepare add_up float_error unit_sum
                apply_curve multiply blend];
      unfold ranged.
    - intros eps f x [I _]. split; cbn [span_of fst snd]; rewrite Q2R_units; lra.
    - apply of_interval_ok.
    - intros. passed. eauto using of_interval_ok, finite_ok.
    - intros eps d f x y X N. apply (widen_by_ok _ _ _ _ _ X). pose proof (units_up d). unfold near in *. lra.
    - intros m eps f x. apply tighten_form_ok.
    - auto.
    - intros eps a x X. exists x. split; auto. intros b. now apply confine_form_ok.
    - apply renew_forms_ok.
    - apply slice_forms_ok.
    - apply sum_form_ok.
    - intros. passed. eauto using sum_widening_ok.
    - intros. passed. eapply tighten_form_ok, widened_sum_ok; eauto.
    - apply curve_form_ok.
    - intros m eps a b c x y r E X Y C N. passed. apply (tighten_form_ok m); auto. eapply float_widen_ok; [|apply N|].
      + unfold holds. replace (x * y * u) with (x * u * (y * u) / u) by lra. now apply product_form_ok.
      + eapply Rle_trans; [|apply product_widening_ok]. apply Rmult_le_compat_r, product_error_bound; eauto using size_holds. lra.
    - intros m eps z a b c t x y r E T X Y C N. passed. apply (tighten_form_ok m); auto. eapply float_widen_ok; [|apply N|].
      + unfold holds. replace (_ * u) with (y * u + t * u * (x * u - y * u) / u) by lra. now apply mix_form_ok.
      + eapply Rle_trans; [|apply mix_widening_ok]. apply Rmult_le_compat_r, mix_error_bound; eauto using size_holds. lra.
  Qed.
End Units.
