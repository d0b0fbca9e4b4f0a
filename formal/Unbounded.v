(** Section 10, "Absent bounds": forms that may be unbounded. Forms.v computes their numbers. *)
From Rncproof Require Export Forms.

(** * Sides *)

(** The directions in which a value may leave what its numbers hold. *)
Record sides := { downward : bool; upward : bool }.

Definition neither : sides := {| downward := false; upward := false |}.
Definition both : sides := {| downward := true; upward := true |}.

Definition excess (s : sides) (t : R) : Prop := (t < 0 -> downward s = true) /\ (0 < t -> upward s = true).

Lemma no_excess s t : t = 0 -> excess s t.
Proof. split; lra. Qed.

Lemma excess_sign s t t' : excess s t -> (t' < 0 -> t < 0) -> (0 < t' -> 0 < t) -> excess s t'.
Proof. unfold excess. tauto. Qed.

(** An error that grows by less than the excess does not change its sign. *)
Lemma excess_absorbs mode s t e e' x y : excess s t -> (is_float32 mode = true -> 0 <= e /\ e' <= e + Rabs t) ->
  near (allowance mode e') (x + t) y -> exists y0, near (allowance mode e) x y0 /\ excess s (y - y0).
Proof.
  rewrite !allowance_eq. unfold near. intros T Grows N. destruct is_float32.
  - destruct Grows as [E E']; auto. exists (Rmax (x - e) (Rmin y (x + e))).
    split; [|apply (excess_sign _ _ _ T); intros]; by_cases.
  - exists x. split; [|apply (excess_sign _ _ _ T)]; lra.
Qed.

(** * Wide forms *)

(** [of_sigmoid] marks the form of a [sigmoid] unit. Nothing that is made from it has the mark, and so no state does. *)
Record wide := { numbers : form; towards : sides; of_sigmoid : bool }.

Definition wide_holds (eps : list R) (a : wide) (x : R) : Prop :=
  exists x0, holds eps (numbers a) x0 /\ excess (towards a) (x - x0).

Definition bounded (a : wide) : bool := negb (downward (towards a) || upward (towards a)).
Definition extend (s : sides) (f : form) : wide := {| numbers := f; towards := s; of_sigmoid := false |}.
Definition plain : form -> wide := extend neither.
Definition like (a : wide) : form -> wide := extend (towards a).
Definition all_like (l : list wide) (fs : list form) : list wide := map (fun '(a, f) => like a f) (combine l fs).

Lemma numbers_ok eps a x : holds eps (numbers a) x -> wide_holds eps a x.
Proof. exists x. split; auto. apply no_excess. lra. Qed.

Lemma plain_ok eps f x : holds eps f x -> wide_holds eps (plain f) x.
Proof. apply (numbers_ok eps (plain f)). Qed.

Lemma bounded_ok eps a x : bounded a = true -> wide_holds eps a x -> holds eps (numbers a) x.
Proof.
  intros [Down Up]%negb_true_iff%orb_false_elim (x0 & X & Below & Above).
  destruct (Rtotal_order (x - x0) 0) as [?%Below|[?|?%Above]]; try congruence. now replace x with x0 by lra.
Qed.

Lemma all_bounded_ok eps l xs : forallb bounded l = true -> Forall2 (wide_holds eps) l xs -> Forall2 (holds eps) (map numbers l) xs.
Proof. intros B All. induction All; cbn [forallb map] in *; passed; auto using bounded_ok. Qed.

(** The numbers hold some values, and whatever else holds those may take their place. *)
Lemma all_like_ok eps l xs : Forall2 (wide_holds eps) l xs -> exists xs0, Forall2 (holds eps) (map numbers l) xs0 /\
  forall eps' fs, Forall2 (holds eps') fs xs0 -> Forall2 (wide_holds eps') (all_like l fs) xs.
Proof.
  induction 1 as [|a x l xs (x0 & X & T) _ (xs0 & All & Rest)]; [exists []; split; constructor|].
  exists (x0 :: xs0). split; [now constructor|]. inversion 1; constructor; [now exists x0|now apply Rest].
Qed.

(** * Intervals *)

Definition floor_of (q : Q) : Q := dyadic bits (scale_down bits q).
Definition ceiling_of (q : Q) : Q := dyadic bits (scale_up bits q).

Definition of_span (s : span) : wide :=
  match s with
  | (Some l, Some h) => plain (of_interval (l, h))
  | (Some l, None) => extend {| downward := false; upward := true |} (of_interval (point (floor_of l)))
  | (None, Some h) => extend {| downward := true; upward := false |} (of_interval (point (ceiling_of h)))
  | (None, None) => extend both (of_interval (point 0))
  end.

Definition to_span (a : wide) : span :=
  (if downward (towards a) then None else Some (dyadic bits (low (numbers a))),
   if upward (towards a) then None else Some (dyadic bits (high (numbers a)))).

Lemma of_span_ok eps s x : in_span s x -> wide_holds eps (of_span s) x.
Proof.
  destruct s as [[l|] [h|]]; intros [L H]; cbn [fst snd] in L, H; [now apply plain_ok, of_interval_ok|..].
  all: eexists; split; [apply of_interval_ok, within_point|split; auto].
  - unfold floor_of. rewrite Q2R_units. pose proof (units_down l). lra.
  - unfold ceiling_of. rewrite Q2R_units. pose proof (units_up h). lra.
Qed.

Lemma to_span_ok eps a x : wide_holds eps a x -> in_span (to_span a) x.
Proof.
  intros (x0 & [I _] & Below & Above). split; cbn [to_span fst snd].
  - destruct downward; auto. rewrite Q2R_units. apply Rnot_lt_le. intros ?. discriminate Below. lra.
  - destruct upward; auto. rewrite Q2R_units. apply Rnot_lt_le. intros ?. discriminate Above. lra.
Qed.

(** * Sums *)

(** At most one source is unbounded, and that has 0 < W <= U. *)
Fixpoint sum_sides (weights : list (Z * bool)) (sources : list wide) : result sides :=
  match weights, sources with
  | (W, _) :: weights, a :: sources =>
      if bounded a then sum_sides weights sources
      else do _ <- require Range ((0 <? W)%Z && (W <=? U)%Z && forallb bounded sources); Ok (towards a)
  | _, _ => Ok neither
  end.

(** The terms [ts] add up to [t] more than [ts0]. The two totals in their error are larger by at most these amounts. *)
Definition exceeds (t : R) (ts0 ts : list (Q * R)) : Prop :=
  total Rmult ts = total Rmult ts0 + t /\
  total (fun w s => Rabs w * Rabs s) ts <= total (fun w s => Rabs w * Rabs s) ts0 + Rabs t /\
  total (fun w s => Rabs w + Rabs s + 2) ts <= total (fun w s => Rabs w + Rabs s + 2) ts0 + 2 * u * Rabs t.

Lemma exceeds_app t front ts0 ts : exceeds t ts0 ts -> exceeds t (front ++ ts0) (front ++ ts).
Proof. unfold exceeds. rewrite !total_app. lra. Qed.

Lemma exceeds_first w x0 x ts : 1 / 2 <= Q2R w * u -> exceeds (Q2R w * (x - x0)) ((w, x0) :: ts) ((w, x) :: ts).
Proof.
  intros W. unfold exceeds. cbn [total]. rewrite Rabs_mult, (Rabs_pos_eq (Q2R w)) by lra.
  pose proof (Rabs_triang_inv x x0). pose proof (Rabs_pos (x - x0)). repeat split; nra.
Qed.

Lemma positive_weight w : (0 < fst (rounded w))%Z -> 1 / 2 <= Q2R w * u.
Proof.
  intros W. assert (1 <= IZR (fst (rounded w))) by (apply IZR_le; lia).
  pose proof (rounded_ok w) as N. unfold near in N. destruct (snd (rounded w)); lra.
Qed.

Lemma sum_sides_ok eps s l xs : Forall2 (wide_holds eps) l xs -> forall weights, length weights = length xs ->
  sum_sides (map rounded weights) l = Ok s ->
  exists xs0 t, Forall2 (holds eps) (map numbers l) xs0 /\ excess s t /\ exceeds t (combine weights xs0) (combine weights xs).
Proof.
  induction 1 as [|a x l xs X All IH]; intros [|w weights] [=] Run; cbn [map sum_sides] in Run.
  { exists [], 0. split; [constructor|]. split; [now apply no_excess|]. unfold exceeds. rewrite Rabs_R0. simpl. lra. }
  pose proof (positive_weight w) as Positive. destruct (rounded w) as [W exact], (bounded a) eqn:B.
  - destruct (IH weights) as (xs0 & t & Held & T & More); auto. exists (x :: xs0), t.
    split; [constructor; auto using bounded_ok|]. split; auto. now apply (exceeds_app t [(w, x)]).
  - passed. assert (1 / 2 <= Q2R w * u) by now apply Positive, Z.ltb_lt.
    destruct X as (x0 & X & T). exists (x0 :: xs), (Q2R w * (x - x0)).
    split; [constructor; auto using all_bounded_ok|]. split; [apply (excess_sign _ _ _ T); nra|now apply exceeds_first].
Qed.

Lemma exceeds_error t ts0 ts : exceeds t ts0 ts -> length ts = length ts0 -> (Z.of_nat (length ts0) + 4 <= 2 ^ 22)%Z ->
  terms_error ts <= terms_error ts0 + Rabs t.
Proof.
  intros (_ & Sizes & Flush) L Few. unfold terms_error. rewrite L.
  destruct (gamma_bounds (Z.of_nat (length ts0) + 4)) as [G G']; [lia|].
  apply (Rmult_le_compat_l _ _ _ G) in Sizes. pose proof (Rabs_pos t) as T. apply (Rmult_le_compat_r _ _ _ T) in G'. lra.
Qed.

(** For the sums of a frame: each unbounded source has the weight 0, and not merely W = 0. *)
Fixpoint skips_unbounded (weights : list (Z * bool)) (sources : list wide) : bool :=
  match weights, sources with
  | (W, exact) :: weights, a :: sources => (bounded a || (W =? 0)%Z && exact) && skips_unbounded weights sources
  | _, _ => true
  end.

Lemma skips_unbounded_ok eps l xs : Forall2 (wide_holds eps) l xs -> forall weights,
  exists xs0, Forall2 (holds eps) (map numbers l) xs0 /\
  (skips_unbounded (map rounded weights) l = true -> total Rmult (combine weights xs) = total Rmult (combine weights xs0)).
Proof.
  induction 1 as [|a x l xs X _ IH]; intros weights; [exists []; split; [constructor|easy]|].
  destruct (IH (tl weights)) as (xs0 & All & Same).
  assert (exists x0, holds eps (numbers a) x0 /\ (bounded a = true -> x0 = x)) as (x0 & X0 & Bounded).
  { destruct (bounded a) eqn:B; [eauto using bounded_ok|]. destruct X as (x0 & X0 & _). now exists x0. }
  exists (x0 :: xs0). split; [now constructor|]. destruct weights as [|w weights]; auto. cbn [map skips_unbounded combine total tl] in *.
  pose proof (rounded_ok w) as N. destruct (rounded w) as [W exact].
  intros [[->%Bounded|[->%Z.eqb_eq ->]%andb_prop]%orb_prop ->%Same]%andb_prop; auto.
  unfold near in N. cbn [fst snd] in N. replace (Q2R w) with 0; lra.
Qed.

(** The rule [float32] has asked for few terms already. Asking again keeps the proof within this file. *)
Record wide_row := { fixed : fixed_row; few : bool }.

Definition widen_row (bias weights : list Q) : wide_row :=
  {| fixed := fix_row bias weights; few := (Z.of_nat (length bias + length weights) + 4 <=? power 22)%Z |}.

Section Units.
  Variable mode : arithmetic.
  Local Notation F := (forms mode).
  Let laws := forms_sound mode.

  Definition wide_sum (m : Z) (row : wide_row) (sources : list wide) : result wide :=
    do _ <- require Overflow (negb (is_float32 mode) || few row);
    do s <- sum_sides (fixed_weights (fixed row)) sources;
    do f <- unit_sum F m (fixed row) (map numbers sources);
    Ok (extend s f).

  Lemma wide_sum_ok m eps bias weights l xs a y : symbols m eps -> length weights = length xs -> Forall2 (wide_holds eps) l xs ->
    wide_sum m (widen_row bias weights) l = Ok a ->
    near (allowance mode (terms_error (row_terms bias weights xs))) (total Rmult (row_terms bias weights xs)) y -> wide_holds eps a y.
  Proof.
    unfold wide_sum. intros E L All Run N. destruct (_ || _) eqn:Few; [|easy]. destruct sum_sides as [s|] eqn:Sides; passed.
    destruct (sum_sides_ok _ _ _ _ All _ L Sides) as (xs0 & t & Held & T & More).
    assert (length weights = length xs0) as L0.
    { now rewrite L, <- (Forall2_length _ _ _ All), <- (Forall2_length _ _ _ Held), map_length. }
    assert (exceeds t (row_terms bias weights xs0) (row_terms bias weights xs)) as Terms by now apply exceeds_app.
    rewrite (proj1 Terms) in N. apply (excess_absorbs _ s _ (terms_error (row_terms bias weights xs0))) in N as (y0 & N & T'); auto.
    - exists y0. split; auto. now apply (unit_sum_ok _ _ _ laws m eps bias weights (map numbers l) xs0).
    - intros Float. rewrite Float in Few. apply Z.leb_le in Few. rewrite power_eq in Few.
      split; [apply terms_error_nonnegative|apply exceeds_error; auto].
      all: unfold row_terms; rewrite !app_length, !combine_length, !map_length; lia.
  Qed.

  (** * Curves *)

  (** The lower limit of a curve that saturates. Its upper limit is U. *)
  Definition lower_limit (f : curve) : option Z := match f with Tanh | Erf => Some (- U)%Z | Sigmoid => Some 0%Z | _ => None end.

  Definition saturated_line (f : curve) (bottom : Z) (a : wide) : line :=
    let n := line_of f (low (numbers a)) (high (numbers a)) in
    flat (if downward (towards a) then bottom else least n) (if upward (towards a) then U else greatest n).

  Definition saturate (m : Z) (f : curve) (a : wide) : result form :=
    do bottom <- present Range (lower_limit f);
    do _ <- in_range (numbers a);
    ranged (float_widen mode 256 (along m (saturated_line f bottom a) (numbers a))).

  Definition wide_curve (m : Z) (f : curve) (a : wide) : result wide :=
    match f with
    | Linear => do _ <- in_range (numbers a); Ok a
    | _ => do b <- if bounded a then apply_curve F m f (numbers a) else saturate m f a;
           Ok {| numbers := b; towards := neither; of_sigmoid := match f with Sigmoid => true | _ => false end |}
    end.

  Lemma saturates f bottom : lower_limit f = Some bottom ->
    increasing (activate f) /\ forall x, IZR bottom <= activate f x * u <= u.
  Proof.
    destruct f; intros [= <-]; split; cbn [activate].
    - apply tanh_increasing.
    - intros x. pose proof (tanh_range x). lra.
    - intros x y L. pose proof (tanh_increasing (x / 2) (y / 2)). simpl. lra.
    - intros x. pose proof (tanh_range (x / 2)). lra.
    - apply (odd_increasing _ _ _ erf_shape).
    - intros x. pose proof (erf_at_most_1 x). pose proof (erf_at_most_1 (- x)) as Mirror. rewrite erf_odd in Mirror. lra.
  Qed.

  Lemma saturated_line_fits eps f bottom a x X : lower_limit f = Some bottom -> wide_holds eps a x ->
    fits (fun _ => activate f x * u) X (saturated_line f bottom a).
  Proof.
    intros Limit (x0 & [I _] & Below & Above). destruct (saturates _ _ Limit) as [Rises Limits].
    apply (line_fits f) in I as [_ [L H]]; [|now intros ->]. unfold scaled in L, H. replace (x0 * u / u) with x0 in * by lra.
    apply flat_fits. split.
    - destruct downward; [apply Limits|]. destruct (Rle_dec x0 x) as [?%Rises|]; [|discriminate Below]; lra.
    - destruct upward; [apply Limits|]. destruct (Rle_dec x x0) as [?%Rises|]; [|discriminate Above]; lra.
  Qed.

  Lemma saturate_ok m eps f a b x : symbols m eps -> wide_holds eps a x -> saturate m f a = Ok b ->
    f <> Rsqrt /\ forall y, near (allowance mode (curve_error f (activate f x))) (activate f x) y -> holds eps b y.
  Proof.
    unfold saturate, ranged. intros E X Run. destruct (lower_limit f) as [bottom|] eqn:Limit; [|easy]. cbn [present] in Run.
    passed. split; [now intros ->|]. intros y N. eapply float_widen_ok; [|apply N|].
    - pose proof X as (x0 & X0 & _). apply (along_ok m eps (fun _ => activate f x * u) _ _ _ E X0). eauto using saturated_line_fits.
    - destruct f; try discriminate; cbn [curve_error]; lra.
  Qed.

  Lemma wide_curve_ok m eps f a b x : symbols m eps -> wide_holds eps a x -> wide_curve m f a = Ok b ->
    (f = Rsqrt -> 0 < x) /\ forall y, near (allowance mode (curve_error f (activate f x))) (activate f x) y -> wide_holds eps b y.
  Proof.
    intros E X Run. assert (f = Linear /\ b = a \/
      (if bounded a then apply_curve F m f (numbers a) else saturate m f a) = Ok (numbers b))
      as [[-> ->]|C] by (destruct f; cbn [wide_curve] in Run; passed; auto).
    - split; [easy|]. intros y N. destruct mode; now rewrite (near_exactly _ _ N).
    - destruct (bounded a) eqn:B.
      + destruct (apply_curve_ok _ _ _ laws _ _ _ _ _ _ E (bounded_ok _ _ _ B X) C). auto using numbers_ok.
      + destruct (saturate_ok _ _ _ _ _ _ E X C). split; [tauto|auto using numbers_ok].
  Qed.

  (** * Products *)

  (** What an unbounded form may be multiplied by. *)
  Definition is_gate (a : wide) : bool := bounded a && (0 <? low (numbers a))%Z && (of_sigmoid a || (high (numbers a) <=? U)%Z).

  Definition product_sides (a b : wide) : result sides :=
    if bounded a && bounded b then Ok neither
    else if is_gate a then Ok (towards b)
    else if is_gate b then Ok (towards a)
    else Reject Range [].

  Definition wide_product (m : Z) (a b : wide) : result wide :=
    do s <- product_sides a b;
    do f <- multiply F m (numbers a) (numbers b);
    Ok (extend s f).

  Lemma gate_ok eps a x : is_gate a = true -> wide_holds eps a x -> holds eps (numbers a) x /\ 1 <= x * u.
  Proof.
    intros [[B L%Z.ltb_lt]%andb_prop _]%andb_prop X%(bounded_ok _ _ _ B). split; auto.
    assert (1 <= IZR (low (numbers a))) by (apply IZR_le; lia). destruct X. lra.
  Qed.

  Lemma gated s g y0 y r : 1 <= g * u -> excess s (y - y0) -> near (allowance mode (product_error (Rabs g) (Rabs y))) (g * y) r ->
    exists r0, near (allowance mode (product_error (Rabs g) (Rabs y0))) (g * y0) r0 /\ excess s (r - r0).
  Proof.
    intros G T N. replace (g * y) with (g * y0 + g * (y - y0)) in N by ring. revert N. apply excess_absorbs.
    - apply (excess_sign _ _ _ T); nra.
    - intros _. unfold product_error. rewrite Rabs_mult, (Rabs_pos_eq g) by lra.
      pose proof (Rabs_triang_inv y y0). pose proof (Rabs_pos (y - y0)). pose proof (Rabs_pos y0).
      assert (0 <= g * Rabs y0 /\ g * Rabs y <= g * Rabs y0 + g * Rabs (y - y0)) by (split; nra).
      assert (Rabs (y - y0) <= u * (g * Rabs (y - y0))) by nra. lra.
  Qed.

  Lemma product_error_comm x y : product_error x y = product_error y x.
  Proof. unfold product_error. lra. Qed.

  Lemma wide_product_ok m eps a b c x y r : symbols m eps -> wide_holds eps a x -> wide_holds eps b y -> wide_product m a b = Ok c ->
    near (allowance mode (product_error (Rabs x) (Rabs y))) (x * y) r -> wide_holds eps c r.
  Proof.
    unfold wide_product, product_sides. intros E X Y Run N.
    pose proof (multiply_ok _ _ _ laws m eps (numbers a) (numbers b)) as Product.
    destruct (_ && _) eqn:Bounded; [|destruct (is_gate a) eqn:A; [|destruct (is_gate b) eqn:B]]; passed.
    - eapply plain_ok, (Product _ x y); eauto using bounded_ok.
    - destruct (gate_ok _ _ _ A X) as [X' G], Y as (y0 & Y & T). destruct (gated _ _ _ _ _ G T N) as (r0 & N0 & T0).
      exists r0. split; auto. now apply (Product _ x y0).
    - destruct (gate_ok _ _ _ B Y) as [Y' G], X as (x0 & X & T). rewrite product_error_comm, Rmult_comm in N.
      destruct (gated _ _ _ _ _ G T N) as (r0 & N0 & T0). rewrite product_error_comm, Rmult_comm in N0.
      exists r0. split; auto. now apply (Product _ x0 y).
  Qed.

  (** * The domain *)

  Definition only_bounded (l : list wide) : result (list form) := do _ <- require Range (forallb bounded l); Ok (map numbers l).

  (** [add_up] serves frames and differences, which reject an unbounded sum. *)
  Definition wide_forms : domain wide wide_row := {|
    bounds := to_span;
    enter i := plain (of_interval i);
    enter_span s := Ok (of_span s);
    widen d a := like a (widen F d (numbers a));
    tighten a := like a (tighten F (numbers a));
    round a := a;
    bounded_part a := plain (numbers a);
    confine a b := if bounded b then like a (confine F (numbers a) (numbers b)) else a;
    renew m l := let next := renew F m (map numbers l) in (fst next, all_like l (snd next));
    slice m i j c l :=
      do fs <- only_bounded l;
      do parts <- slice F m i j c fs;
      Ok (map plain (fst parts), map plain (snd parts));
    prepare := widen_row;
    add_up m row l :=
      extend (if skips_unbounded (fixed_weights (fixed row)) l then neither else both) (add_up F m (fixed row) (map numbers l));
    float_error row l := do fs <- only_bounded l; float_error F (fixed row) fs;
    unit_sum := wide_sum;
    apply_curve := wide_curve;
    multiply := wide_product;
    blend m z a b :=
      do _ <- require Range (bounded z && bounded a && bounded b);
      do f <- blend F m (numbers z) (numbers a) (numbers b);
      Ok (plain f);
    test_source a := in_range (numbers a) |}.

  Theorem wide_forms_sound : sound wide_forms mode wide_holds.
  Proof.
    split; cbn [wide_forms bounds enter enter_span widen tighten round bounded_part confine renew slice prepare add_up float_error
                unit_sum apply_curve multiply blend];
      unfold only_bounded.
    - apply to_span_ok.
    - auto using plain_ok, of_interval_ok.
    - intros. passed. now apply of_span_ok.
    - intros eps d a x y (x0 & X & T) N. exists (x0 + (y - x)). split; [|apply (excess_sign _ _ _ T); lra].
      apply (widen_ok _ _ _ laws _ _ _ _ _ X). unfold near in *. lra.
    - intros m eps a x E (x0 & X & T). exists x0. split; auto. now apply (tighten_ok _ _ _ laws m).
    - auto.
    - intros eps a x (x0 & X & T). exists x0. split; [now apply plain_ok|]. intros b Y.
      destruct (bounded b) eqn:B; exists x0; split; auto. apply confine_form_ok; [exact X|now apply bounded_ok].
    - intros m eps l xs E (xs0 & All & Rest)%all_like_ok. destruct (renew_ok _ _ _ laws _ _ _ _ E All) as (eps' & E' & New).
      exists eps'. split; [exact E'|now apply Rest].
    - intros m eps i j c l xs parts E All Run. passed. apply all_bounded_ok in All; auto.
      destruct (slice_ok _ _ _ laws _ _ i j c _ _ _ E All ltac:(eassumption)) as (eps' & E' & Held). exists eps'. split; auto.
      destruct Held as [Held|Held]; [left|right]; apply (Forall2_map_l _ _ _ _ _ Held), plain_ok.
    - intros m eps bias weights l xs E All. destruct (skips_unbounded_ok _ _ _ All weights) as (xs0 & Held & Same).
      eexists. split; [apply (add_up_ok _ _ _ laws); eauto|]. cbn [extend towards widen_row fixed fix_row fixed_weights].
      destruct skips_unbounded; [apply no_excess|easy]. unfold row_terms. rewrite !total_app, Same; auto. lra.
    - intros. passed. eapply (float_error_ok _ _ _ laws); eauto using all_bounded_ok.
    - apply wide_sum_ok.
    - apply wide_curve_ok.
    - apply wide_product_ok.
    - intros m eps z a b c t x y r E T X Y Run N. passed.
      eapply plain_ok, (blend_ok _ _ _ laws m eps (numbers z) (numbers a) (numbers b) _ t x y); eauto using bounded_ok.
  Qed.
End Units.
