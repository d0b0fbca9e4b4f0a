(** Section 10, "Lines": a slope and two offsets for each curve on an interval. Numbers count units of 1/U. *)
From Coq Require Import PreOmega.
From Rncproof Require Export Series Tables.

Definition bits : N := 28.
Definition U : Z := 268435456.
Notation u := 268435456%R (only parsing).

Definition places : Z := 28.
Definition floor_U (a : Z) : Z := Z.shiftr a places.
Definition ceil_U (a : Z) : Z := - floor_U (- a).
Notation "a ⊗ b" := (floor_U (a * b)) (at level 40, left associativity).
Notation "a ⊗⁺ b" := (ceil_U (a * b)) (at level 40, left associativity).

Lemma floor_U_bounds a : IZR a / u - 1 < IZR (floor_U a) <= IZR a / u.
Proof. apply (shift_down_bounds bits). Qed.

Lemma ceil_U_bounds a : IZR a / u <= IZR (ceil_U a) < IZR a / u + 1.
Proof. apply (shift_up_bounds bits). Qed.

(** The distance between nodes, and the last node of an odd curve. *)
Definition gap : Z := 524288.
Definition J : Z := 5632.
Definition node (j : Z) : R := IZR j * 524288.

(** Replaces each floor and ceiling in the goal by a number with its bounds. *)
Ltac floors :=
  unfold U, gap;
  repeat match goal with
  | |- context [floor_U ?a] => generalize (floor_U_bounds a); generalize (floor_U a); intro
  | |- context [ceil_U ?a] => generalize (ceil_U_bounds a); generalize (ceil_U a); intro
  | |- context [(?a / Zpos ?d)%Z] => generalize (div_bounds a _ (denominator_positive d)); generalize (a / Zpos d)%Z; intro
  | |- context [div_up ?a (Zpos ?d)] =>
      generalize (div_up_bounds a _ (denominator_positive d)); generalize (div_up a (Zpos d)); intro
  end;
  autorewrite with reals; intros.

Record line := { slope : Z; offset_low : Z; offset_high : Z; least : Z; greatest : Z }.

Definition fits (F : R -> R) (x : R) (n : line) : Prop :=
  IZR (offset_low n) <= F x - IZR (slope n) * x / u <= IZR (offset_high n) /\ IZR (least n) <= F x <= IZR (greatest n).

Definition flat (a b : Z) : line := {| slope := 0; offset_low := a; offset_high := b; least := a; greatest := b |}.

Lemma flat_fits F x a b : IZR a <= F x <= IZR b -> fits F x (flat a b).
Proof. unfold fits. simpl. lra. Qed.

Definition scaled (f : R -> R) (x : R) : R := f (x / u) * u.
Definition brackets (r : range) (x : R) : Prop := IZR (fst r) <= x <= IZR (snd r).

(** * Tables *)

(** The floor T of U f at a node, and T + 1. An enclosure too wide to give the floor would give a wider pair. *)
Definition at_node (enclose : N -> Q -> interval) (j : Z) : range :=
  let i := enclose 48%N (j # 512) in
  let floor := scale_down bits (fst i) in (floor, Z.max (floor + 1) (scale_up bits (snd i))).

Lemma at_node_ok (f : R -> R) enclose low high j :
  (forall p x, within (enclose p x) (f (Q2R x))) -> brackets (recall (remember (at_node enclose) low high) j) (scaled f (node j)).
Proof.
  intros E. rewrite recall_remember. unfold at_node, scaled. specialize (E 48%N (j # 512)).
  replace (node j / u) with (Q2R (j # 512)) by (rewrite Q2R_make; unfold node; lra). set (i := enclose _ _) in *.
  pose proof (scale_down_bounds bits (fst i)). pose proof (scale_up_bounds bits (snd i)).
  change (IZR (power bits)) with u in *. destruct E. split; cbn [fst snd]; reals; by_cases.
Qed.

Definition tanh_values := remember (at_node tanh_at) 0 (J + 1).
Definition tanh_slopes := remember (at_node tanh_slope_at) 0 (J + 1).
Definition erf_values := remember (at_node erf_at) 0 (J + 1).
Definition erf_slopes := remember (at_node erf_slope_at) 0 (J + 1).
Definition exp_values := remember (at_node exp_at) (-10241) 10241.
Definition softplus_values := remember (at_node softplus_at) (-10241) 10241.

Lemma between_nodes X : node (X / gap) <= IZR X <= node (X / gap) + 524288.
Proof. unfold node. floors. lra. Qed.

Lemma node_next j : node (j + 1) = node j + 524288.
Proof. unfold node. reals. lra. Qed.

(** * Odd curves *)

Section Odd.
  Variables T S : Z -> range.
  Local Open Scope Z_scope.

  Definition down_right (X : Z) : Z :=
    let j := X / gap in
    if J <=? j then fst (T J) else fst (T j) + (fst (T (j + 1)) - fst (T j)) * (X - j * gap) / gap.

  Definition up_right (X : Z) : Z :=
    let j := X / gap in if J <=? j then U else Z.min U (snd (T j) + snd (S j) ⊗⁺ (X - j * gap)).

  Definition odd_down (X : Z) : Z := if 0 <=? X then down_right X else - up_right (- X).
  Definition odd_up (X : Z) : Z := if 0 <=? X then up_right X else - down_right (- X).
  Definition chord (X : Z) : Z := if 0 <=? X then down_right X else - down_right (- X).

  Definition odd_slope (l h : Z) : Z :=
    4 * (if l =? h then 0 else Z.min (fst (S 0)) ((chord h - chord l) * U / (h - l)) / 4).

  (** The greatest index whose slope is at least s, by bisection. *)
  Fixpoint last_steep (fuel : nat) (s low high : Z) : Z :=
    match fuel with
    | O => low
    | Datatypes.S fuel =>
        let j := (low + high) / 2 in if s <=? fst (S j) then last_steep fuel s j high else last_steep fuel s low j
    end.

  Definition top (s j l h : Z) : Z :=
    let ends := Z.max (odd_up l - s ⊗ l) (odd_up h - s ⊗ h) in
    if (0 <? s) && (l <=? (j + 1) * gap) && (j * gap <=? h)
    then Z.max ends (snd (T j) - s ⊗ (j * gap) + (snd (S j) - s) ⊗⁺ gap) else ends.

  (** The bisection is tested rather than proved. With exact tables the test always holds. *)
  Definition turns_at (s j : Z) : bool := (s <=? 0) || (0 <=? j) && (s <=? fst (S j)) && (snd (S (j + 1)) <=? s).

  Definition odd_line (l h : Z) : line :=
    let s := odd_slope l h in
    let j := last_steep 13 s 0 J in
    if turns_at s j
    then {| slope := s; offset_low := - top s j (- h) (- l); offset_high := top s j l h;
            least := odd_down l; greatest := odd_up h |}
    else flat (odd_down l) (odd_up h).

  Local Open Scope R_scope.
  Variables F F' : R -> R.
  Hypothesis shape : odd_curve u F F'.
  Hypothesis T_ok : forall j, brackets (T j) (F (node j)).
  Hypothesis S_ok : forall j, brackets (S j) (F' (node j) * u).

  Lemma node_nonnegative X : (0 <= X)%Z -> 0 <= node (X / gap).
  Proof. intros. apply Rmult_le_pos; [apply IZR_le, Z.div_pos; easy|lra]. Qed.

  Lemma down_right_ok X : (0 <= X)%Z -> IZR (down_right X) <= F (IZR X).
  Proof.
    intros N%node_nonnegative. pose proof (between_nodes X) as B. unfold down_right. set (j := (X / gap)%Z) in *. clearbody j.
    destruct (Z.leb_spec J j) as [H%IZR_le|_].
    - eapply Rle_trans; [apply T_ok|]. apply (odd_increasing _ _ _ shape). unfold node in *. lra.
    - destruct (T_ok j) as [A _], (T_ok (j + 1)) as [A' _]. rewrite node_next in A'.
      assert (forall y, 0 <= y -> F y <= F (IZR X) + F' (IZR X) * (y - IZR X)) as C
        by (intros; apply (below_tangent _ _ _ _ _ shape); lra).
      pose proof (C (node j) N). assert (0 <= node j + 524288) as ?%C by lra. clear C. floors. fold (node j) in *. nra.
  Qed.

  Lemma up_right_ok X : (0 <= X)%Z -> F (IZR X) <= IZR (up_right X).
  Proof.
    intros N%node_nonnegative. pose proof (between_nodes X) as B. unfold up_right. set (j := (X / gap)%Z) in *. clearbody j.
    pose proof (below_limit _ _ _ shape (IZR X)). destruct (J <=? j)%Z; auto. rewrite min_IZR. apply Rmin_glb; auto.
    destruct (T_ok j) as [_ A], (S_ok j) as [_ A']. assert (0 <= IZR X) as C%(below_tangent _ _ _ _ _ shape N) by lra.
    floors. fold (node j) in *. nra.
  Qed.

  Lemma odd_bounds X : IZR (odd_down X) <= F (IZR X) <= IZR (odd_up X).
  Proof.
    unfold odd_down, odd_up. destruct (Z.leb_spec 0 X); auto using down_right_ok, up_right_ok.
    assert (0 <= - X)%Z as N by lia. pose proof (down_right_ok _ N). pose proof (up_right_ok _ N).
    reals. rewrite (odd _ _ _ shape) in *. lra.
  Qed.

  (** What is left of the curve after taking away a line of slope [k]. *)
  Section Remainder.
    Variable k : R.
    Let phi x := F x - k * x.

    Lemma phi_rises x y z : x <= y -> Rabs x <= z -> Rabs y <= z -> k <= F' z -> phi x <= phi y.
    Proof.
      intros L X Y K. destruct (mean_between F F' x y (derivative _ _ _ shape) L) as (c & C & E).
      assert (F' z <= F' c) by (apply (slope_falls _ _ _ shape); by_cases). unfold phi. nra.
    Qed.

    Lemma phi_falls x y z : x <= y -> y <= - Rabs z \/ Rabs z <= x -> F' z <= k -> phi y <= phi x.
    Proof.
      intros L Z K. destruct (mean_between F F' x y (derivative _ _ _ shape) L) as (c & C & E).
      assert (F' c <= F' z) by (apply (slope_falls _ _ _ shape); by_cases). unfold phi. nra.
    Qed.

    (** It is greatest at an end, or between [a] and [b], where the curve has the slope [k]. *)
    Lemma phi_greatest a b l h x bound : 0 <= a <= b -> k <= F' a -> F' b <= k -> l <= x <= h ->
      phi l <= bound -> phi h <= bound -> (l <= b -> a <= h -> forall y, 0 <= y <= b -> phi y <= bound) -> phi x <= bound.
    Proof.
      intros AB A B X L H Peak. assert (forall y, 0 <= y -> l <= y <= h -> phi y <= bound) as Right.
      { intros y Y0 Y. destruct (Rle_dec a h), (Rle_dec l b), (Rle_dec y b); try (apply Peak; lra); try lra.
        - apply Rle_trans with (phi b); [apply (phi_falls b y b); by_cases|apply Peak; lra].
        - apply Rle_trans with (phi l); auto. apply (phi_falls l y b); by_cases.
        - apply Rle_trans with (phi h); auto. apply (phi_rises y h a); by_cases. }
      destruct (Rle_dec 0 x); auto. assert (F' (- x) <= F' x) by (apply (slope_falls _ _ _ shape); by_cases).
      destruct (Rle_dec k (F' (- x))); [destruct (Rle_dec 0 h)|].
      - apply Rle_trans with (phi 0); [apply (phi_rises x 0 (- x)); by_cases|apply Right; lra].
      - apply Rle_trans with (phi h); auto. apply (phi_rises x h (- x)); by_cases.
      - apply Rle_trans with (phi l); auto. apply (phi_falls l x (- x)); by_cases.
    Qed.
  End Remainder.

  Lemma end_ok s X : F (IZR X) - IZR s / u * IZR X <= IZR (odd_up X - s ⊗ X).
  Proof. pose proof (odd_bounds X). floors. lra. Qed.

  Lemma top_ok s j l h x : turns_at s j = true -> IZR l <= x <= IZR h -> F x - IZR s / u * x <= IZR (top s j l h).
  Proof.
    intros Turns X. pose proof (end_ok s l) as L. pose proof (end_ok s h) as H. unfold top, turns_at in *.
    set (ends := Z.max (odd_up l - _) _).
    assert (IZR (odd_up l - s ⊗ l) <= IZR ends /\ IZR (odd_up h - s ⊗ h) <= IZR ends) as [] by (split; apply IZR_le; lia).
    clearbody ends. destruct (Z.ltb_spec 0 s) as [Rising|Falling%IZR_le]; cbn [andb].
    2: { pose proof (odd_increasing _ _ _ shape x (IZR h) (proj2 X)). nra. }
    assert (0 <= j /\ s <= fst (S j) /\ snd (S (j + 1)) <= s)%Z as (N%IZR_le & A%IZR_le & B%IZR_le) by lia.
    destruct (S_ok j), (S_ok (j + 1)), (T_ok j). assert (0 <= node j) as N' by (unfold node; lra). rewrite node_next in *.
    apply (phi_greatest (IZR s / u) (node j) (node j + 524288) (IZR l) (IZR h)); try lra.
    1, 2: destruct (_ && (_ <=? h)%Z); [rewrite max_IZR; eapply Rle_trans; [|apply Rmax_l]|]; lra.
    intros Lb Ah y Y. rewrite !(proj2 (Z.leb_le _ _)) by (apply le_IZR; unfold node, gap in *; reals; lra).
    cbn [andb]. rewrite max_IZR. eapply Rle_trans; [|apply Rmax_r].
    pose proof (below_tangent _ _ _ _ y shape N' (proj1 Y)).
    assert ((F' (node j) - IZR s / u) * (y - node j) <= (F' (node j) - IZR s / u) * 524288) by (apply Rmult_le_compat_l; lra).
    floors. fold (node j) in *. lra.
  Qed.

  Theorem odd_line_fits l h x : IZR l <= x <= IZR h -> fits F x (odd_line l h).
  Proof.
    intros X. assert (IZR (odd_down l) <= F x <= IZR (odd_up h)).
    { pose proof (odd_bounds l). pose proof (odd_bounds h). destruct X as [?%(odd_increasing _ _ _ shape) ?%(odd_increasing _ _ _ shape)]. lra. }
    unfold odd_line. set (s := odd_slope l h). set (j := last_steep _ _ _ _).
    destruct (turns_at s j) eqn:Turns; [|now apply flat_fits]. split; auto. cbn [slope offset_low offset_high].
    pose proof (top_ok s j l h x Turns X). pose proof (top_ok s j (- h) (- l) (- x) Turns) as Mirror.
    rewrite !opp_IZR, (odd _ _ _ shape) in *. lra.
  Qed.

  Lemma odd_line_slope l h : exists k, slope (odd_line l h) = (k * 4)%Z.
  Proof. unfold odd_line. destruct turns_at; [eexists; apply Z.mul_comm|now exists 0%Z]. Qed.
End Odd.

Definition tanh_line : Z -> Z -> line := odd_line (recall tanh_values) (recall tanh_slopes).
Definition erf_line : Z -> Z -> line := odd_line (recall erf_values) (recall erf_slopes).

Lemma tanh_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled tanh) x (tanh_line l h).
Proof.
  eapply odd_line_fits; [apply odd_scaled, tanh_shape; lra| |]; intros.
  - apply at_node_ok, tanh_at_ok.
  - apply (at_node_ok (fun x => 1 - tanh x * tanh x)), tanh_slope_at_ok.
Qed.

Lemma erf_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled erf) x (erf_line l h).
Proof.
  eapply odd_line_fits; [apply odd_scaled, erf_shape; lra| |]; intros.
  - apply at_node_ok, erf_at_ok.
  - apply (at_node_ok (fun x => peak * bell x)), erf_slope_at_ok.
Qed.

(** * sigmoid and relu *)

Definition sigmoid_line (l h : Z) : line :=
  let t := tanh_line (l / 2) (div_up h 2) in
  {| slope := slope t / 4; offset_low := (U + offset_low t) / 2; offset_high := div_up (U + offset_high t) 2;
     least := (U + least t) / 2; greatest := div_up (U + greatest t) 2 |}.

Lemma sigmoid_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled (activate Sigmoid)) x (sigmoid_line l h).
Proof.
  intros X. assert (fits (scaled tanh) (x / 2) (tanh_line (l / 2) (div_up h 2))) as T by (apply tanh_line_fits; floors; lra).
  assert (exists k, slope (tanh_line (l / 2) (div_up h 2)) = (k * 4)%Z) as [k K] by apply odd_line_slope.
  unfold sigmoid_line. set (t := tanh_line _ _) in *. clearbody t. unfold fits, scaled, activate in *.
  cbn [slope offset_low offset_high least greatest]. rewrite K, Z.div_mul, mult_IZR in * by easy.
  replace (x / u / 2) with (x / 2 / u) by lra. floors. lra.
Qed.

Definition relu_slope (l h : Z) : Z := if (0 <=? l)%Z then U else if (h <=? 0)%Z then 0 else h * U / (h - l).

Definition relu_line (l h : Z) : line :=
  let s := relu_slope l h in
  {| slope := s; offset_low := 0; offset_high := Z.max (Z.max l 0 - s ⊗ l) (Z.max h 0 - s ⊗ h);
     least := Z.max l 0; greatest := Z.max h 0 |}.

Lemma relu_slope_bounds l h : (0 <= relu_slope l h <= U)%Z.
Proof.
  unfold relu_slope, U. destruct (Z.leb_spec 0 l), (Z.leb_spec h 0); try lia.
  split; [apply Z.div_pos|apply Z.div_le_upper_bound]; lia.
Qed.

Lemma relu_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled (activate Relu)) x (relu_line l h).
Proof.
  intros X. destruct (relu_slope_bounds l h) as [L%IZR_le H%IZR_le]. unfold relu_line, fits, U in *.
  replace (scaled (activate Relu) x) with (Rmax x 0) by (unfold scaled, activate; by_cases).
  cbn [slope offset_low offset_high least greatest]. set (s := relu_slope l h) in *. clearbody s. floors.
  split; [|by_cases]. unfold Rmax at 1 2. destruct Rle_dec; (split; [nra|]).
  - eapply Rle_trans; [|apply Rmax_l]. pose proof (Rmax_r (IZR l) 0). nra.
  - eapply Rle_trans; [|apply Rmax_r]. pose proof (Rmax_l (IZR h) 0). nra.
Qed.

(** * Convex curves *)

Lemma convex_ends domain F l h x k bound : convex domain F -> domain l -> domain h -> domain x -> l <= x <= h ->
  F l - k * l <= bound -> F h - k * h <= bound -> F x - k * x <= bound.
Proof. intros C L H [s S]%C. apply S in L, H. clear S. destruct (Rle_dec k s); nra. Qed.

Section Convex.
  Variables (down up : Z -> Z) (leftward : bool).

  (** [a] is the lower end of the unit's interval. *)
  Definition convex_line (a l h : Z) : line :=
    (let b := Z.max (up l) (up h) in
     let odd := h - l - (h - l) / 2 * 2 in
     let l' := if leftward then l - odd else l in
     let h' := if leftward then h else h + odd in
     let middle := (l' + h') / 2 in
     let s := if l =? h then 0 else (up h' - up l') * U / (h' - l') in
     let B := Z.max (up l' - s ⊗ l') (up h' - s ⊗ h') in
     let A := 2 * (down middle - s ⊗⁺ middle) - B in
     if (b - a <=? B - A) || (power 58 <=? Z.abs s) then flat a b
     else {| slope := s; offset_low := A; offset_high := B; least := a; greatest := b |})%Z.

  Variables (domain : R -> Prop) (F : R -> R).
  Hypothesis shape : convex domain F.
  Hypothesis bounds : forall X, domain (IZR X) -> IZR (down X) <= F (IZR X) <= IZR (up X).

  Lemma convex_offsets s l h middle x : (forall y, IZR l <= y -> domain y) -> (l + h = 2 * middle)%Z -> IZR l <= x <= IZR h ->
    let B := Z.max (up l - s ⊗ l) (up h - s ⊗ h) in
    IZR (2 * (down middle - s ⊗⁺ middle) - B) <= F x - IZR s * x / u <= IZR B.
  Proof.
    intros D M%(f_equal IZR) X B. rewrite plus_IZR, mult_IZR in M.
    assert (forall y, IZR l <= y <= IZR h -> F y - IZR s / u * y <= IZR B) as Top.
    { intros y Y. destruct (bounds l), (bounds h); try (apply D; lra).
      apply (convex_ends domain F (IZR l) (IZR h)); auto; try (apply D; lra); unfold B; floors; by_cases. }
    clearbody B. assert (domain (IZR middle)) as Middle by (apply D; lra).
    destruct (shape _ Middle) as [k K], (bounds _ Middle). set (mirror := 2 * IZR middle - x).
    assert (IZR l <= mirror <= IZR h) as X' by (unfold mirror; lra).
    pose proof (K _ (D _ (proj1 X))). pose proof (K _ (D _ (proj1 X'))). apply Top in X, X'. unfold mirror in *. floors. lra.
  Qed.

  Theorem convex_line_fits a l h x : (forall y, IZR (if leftward then l - 1 else l) <= y -> domain y) ->
    IZR l <= x <= IZR h -> IZR a <= F x -> fits F x (convex_line a l h).
  Proof.
    intros D X A. assert (forall y, IZR l <= y -> domain y) as D' by (intros; apply D; destruct leftward; reals; lra).
    assert (F x - 0 * x <= IZR (Z.max (up l) (up h))).
    { destruct (bounds l), (bounds h); try (apply D'; lra).
      apply (convex_ends domain F (IZR l) (IZR h)); auto; try (apply D'; lra); reals; by_cases. }
    unfold convex_line. set (odd := (h - l - _)%Z). destruct (_ || _); [apply flat_fits; lra|].
    split; [|cbn [least greatest]; lra].
    assert (0 <= odd <= 1)%Z as [O%IZR_le O'%IZR_le] by (unfold odd; Z.div_mod_to_equations; lia).
    apply convex_offsets; [intros; apply D| |]; destruct leftward; try (unfold odd; Z.div_mod_to_equations; lia); rewrite ?plus_IZR, ?minus_IZR in *; lra.
  Qed.
End Convex.

(** Bounds between the nodes of a table. *)
Definition table_down (T : Z -> range) (X : Z) : Z :=
  let j := (X / gap)%Z in Z.max 0 (fst (T j) + (fst (T j) - snd (T (j - 1))) * (X - j * gap) / gap)%Z.

Definition table_up (T : Z -> range) (X : Z) : Z :=
  let j := (X / gap)%Z in (snd (T j) + div_up ((snd (T (j + 1)) - snd (T j)) * (X - j * gap)) gap)%Z.

Lemma table_bounds T F X : convex (fun _ => True) F -> (forall j, brackets (T j) (F (node j))) -> 0 <= F (IZR X) ->
  IZR (table_down T X) <= F (IZR X) <= IZR (table_up T X).
Proof.
  intros C T_ok P. pose proof (between_nodes X). unfold table_down, table_up. set (j := (X / gap)%Z) in *. clearbody j.
  destruct (T_ok j) as [L H']. split.
  - rewrite max_IZR. apply Rmax_lub; auto. destruct (T_ok (j - 1)%Z) as [_ B], (C (node j) I) as [s S].
    replace (node (j - 1)) with (node j - 524288) in B by (unfold node; reals; lra).
    pose proof (S (IZR X) I). pose proof (S (node j - 524288) I). floors. fold (node j) in *. nra.
  - destruct (T_ok (j + 1)%Z) as [_ B], (C (IZR X) I) as [s S]. rewrite node_next in B.
    pose proof (S (node j) I). pose proof (S (node j + 524288) I). floors. fold (node j) in *. nra.
Qed.

Definition limit : Z := 20 * U.

Lemma exp_far x : x <= -20 -> exp x * u <= 1.
Proof.
  intros X%exp_monotone. destruct (exp_at_ok 1 (inject_Z (-20))) as [_ H]. rewrite Q2R_inject in H.
  assert (Qle_bool (snd (exp_at 1 (inject_Z (-20)))) (1 # 268435456) = true) as B%at_most_ok by now vm_compute.
  rewrite Q2R_make in B. lra.
Qed.

Local Open Scope Z_scope.
Definition exp_down (X : Z) : Z := if X <? - limit then 0 else table_down (recall exp_values) X.
Definition exp_up (X : Z) : Z := if X <? - limit then 1 else table_up (recall exp_values) X.
Definition softplus_down (X : Z) : Z := if X <? - limit then 0 else if limit <=? X then X else table_down (recall softplus_values) X.
Definition softplus_up (X : Z) : Z := if X <? - limit then 1 else if limit <=? X then X + 1 else table_up (recall softplus_values) X.
Definition rsqrt_down (X : Z) : Z := Z.sqrt (U * U * U / X).

Definition exp_line (l h : Z) : line := convex_line exp_down exp_up true (Z.min (exp_down l) (exp_down h)) l h.
Definition softplus_line (l h : Z) : line :=
  convex_line softplus_down softplus_up false (Z.min (softplus_down l) (softplus_down h)) l h.
Definition rsqrt_line (l h : Z) : line :=
  convex_line rsqrt_down (fun X => rsqrt_down X + 1) false (Z.min (rsqrt_down l) (rsqrt_down h)) l h.
Definition square_line (l h : Z) : line :=
  convex_line (fun X => X ⊗ X) (fun X => X ⊗⁺ X) false (if (l <? 0) && (0 <? h) then 0 else Z.min (l ⊗ l) (h ⊗ h)) l h.
Local Open Scope R_scope.

Lemma everywhere_convex f : convex (fun _ => True) f -> convex (fun _ => True) (scaled f).
Proof. apply (convex_scaled u (fun _ => True)). lra. Qed.

Lemma exp_bounds X : IZR (exp_down X) <= scaled exp (IZR X) <= IZR (exp_up X).
Proof.
  pose proof (exp_pos (IZR X / u)). unfold exp_down, exp_up. destruct (Z.ltb_spec X (- limit)) as [L%IZR_lt|_].
  - unfold limit, U, scaled in *. reals. split; [lra|apply exp_far; lra].
  - apply table_bounds; [apply everywhere_convex, exp_convex|intros; apply at_node_ok, exp_at_ok|unfold scaled; lra].
Qed.

Lemma softplus_table_bounds X : IZR (softplus_down X) <= scaled softplus (IZR X) <= IZR (softplus_up X).
Proof.
  pose proof (softplus_bounds (IZR X / u)). unfold softplus_down, softplus_up.
  destruct (Z.ltb_spec X (- limit)) as [L%IZR_lt|_]; [|destruct (Z.leb_spec limit X) as [L%IZR_le|_]].
  - unfold limit, U, scaled in *. reals. pose proof (exp_far (IZR X / u)). lra.
  - unfold limit, U, scaled in *. reals. rewrite softplus_mirror.
    pose proof (softplus_bounds (- (IZR X / u))). pose proof (exp_far (- (IZR X / u))). lra.
  - apply table_bounds; [apply everywhere_convex, softplus_convex|intros; apply at_node_ok, softplus_at_ok|unfold scaled; lra].
Qed.

Lemma rsqrt_bounds X : 0 < IZR X / u -> IZR (rsqrt_down X) <= scaled (activate Rsqrt) (IZR X) <= IZR (rsqrt_down X + 1).
Proof.
  intros P. assert (0 < IZR X) as P' by lra. unfold scaled, activate, rsqrt_down. rewrite rsqrt_scaled, plus_IZR by lra.
  replace (u * u / (IZR X / u)) with (IZR (U * U * U) / IZR X) by (unfold U; reals; field; lra).
  pose proof (div_bounds (U * U * U) X P').
  destruct (sqrt_bounds (U * U * U / X)) as [L H']; [apply IZR_le, Z.div_pos; [easy|now apply lt_IZR]|].
  split; [eapply Rle_trans; [apply L|]|eapply Rle_trans; [|apply H']]; apply sqrt_le_1_alt; lra.
Qed.

Lemma exp_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled exp) x (exp_line l h).
Proof.
  intros X. apply convex_line_fits with (domain := fun _ => True); auto using everywhere_convex, exp_convex, exp_bounds.
  pose proof (exp_bounds l). pose proof (exp_monotone (IZR l / u) (x / u)). unfold scaled in *. rewrite min_IZR. by_cases.
Qed.

Lemma softplus_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled softplus) x (softplus_line l h).
Proof.
  intros X. apply convex_line_fits with (domain := fun _ => True); auto using everywhere_convex, softplus_convex, softplus_table_bounds.
  pose proof (softplus_table_bounds l). pose proof (softplus_increasing (IZR l / u) (x / u)).
  unfold scaled in *. rewrite min_IZR. by_cases.
Qed.

Lemma rsqrt_line_fits l h x : 0 < IZR l -> IZR l <= x <= IZR h -> fits (scaled (activate Rsqrt)) x (rsqrt_line l h).
Proof.
  intros L X. apply convex_line_fits with (domain := fun x => 0 < x / u); auto using rsqrt_bounds; try (intros; lra).
  - apply (convex_scaled u (fun x => 0 < x) (activate Rsqrt)), rsqrt_convex. lra.
  - pose proof (rsqrt_bounds h). pose proof (rsqrt_decreasing (x / u) (IZR h / u)).
    unfold scaled, activate in *. rewrite min_IZR. by_cases.
Qed.

Lemma square_line_fits l h x : IZR l <= x <= IZR h -> fits (scaled (activate Square)) x (square_line l h).
Proof.
  intros X. apply convex_line_fits with (domain := fun _ => True); auto.
  - apply everywhere_convex, square_convex.
  - intros. unfold scaled, activate. floors. lra.
  - unfold scaled, activate. destruct (Z.ltb_spec l 0) as [_|L%IZR_le]; [destruct (Z.ltb_spec 0 h) as [_|H%IZR_le]|]; cbn [andb].
    + nra.
    + floors. eapply Rle_trans; [apply Rmin_r|nra].
    + floors. eapply Rle_trans; [apply Rmin_l|nra].
Qed.

(** * Every curve *)

Definition line_of (f : curve) (l h : Z) : line :=
  match f with
  | Linear => {| slope := U; offset_low := 0; offset_high := 0; least := l; greatest := h |}
  | Relu => relu_line l h
  | Tanh => tanh_line l h
  | Sigmoid => sigmoid_line l h
  | Erf => erf_line l h
  | Exp => exp_line l h
  | Softplus => softplus_line l h
  | Rsqrt => rsqrt_line l h
  | Square => square_line l h
  end.

Theorem line_fits f l h x : (f = Rsqrt -> 0 < IZR l) -> IZR l <= x <= IZR h -> fits (scaled (activate f)) x (line_of f l h).
Proof.
  intros D X. destruct f; cbn [line_of].
  - unfold fits, scaled, U. simpl. lra.
  - now apply relu_line_fits.
  - now apply tanh_line_fits.
  - now apply sigmoid_line_fits.
  - now apply erf_line_fits.
  - now apply exp_line_fits.
  - now apply softplus_line_fits.
  - apply rsqrt_line_fits; auto.
  - now apply square_line_fits.
Qed.
