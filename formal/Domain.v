(** What the rules need of an arithmetic. Intervals.v (section 5), Forms.v and Unbounded.v (section 10) each give one. *)
From Rncproof Require Export Rounding.

(** * Intervals whose ends may be absent *)

Definition span := (option Q * option Q)%type.
Definition region := list span.

Definition in_span (s : span) (x : R) : Prop :=
  match fst s with Some l => Q2R l <= x | None => True end /\
  match snd s with Some h => x <= Q2R h | None => True end.

Definition lies_in : region -> list R -> Prop := Forall2 in_span.
Definition span_of (i : interval) : span := (Some (fst i), Some (snd i)).
Definition finite (s : span) : option interval := match s with (Some l, Some h) => Some (l, h) | _ => None end.

Lemma finite_ok s i x : finite s = Some i -> in_span s x -> within i x.
Proof. now destruct s as [[l|] [h|]]; intros [= <-]. Qed.

Lemma lies_in_box b : forall xs, lies_in (map span_of b) xs -> inside b xs.
Proof. induction b as [|i b IH]; inversion 1; constructor; [assumption|now apply IH]. Qed.

(** * Domains *)

(** An [A] bounds one value, and a [Row] is a sum's weights, prepared once. An argument in [Z] is the number of symbols. *)
Record domain (A Row : Type) := {
  bounds : A -> span;
  enter : interval -> A;
  enter_span : span -> result A;
  widen : Q -> A -> A;
  tighten : A -> A;
  round : A -> A;
  (** Its numbers alone, without the sides towards which it is unbounded. *)
  bounded_part : A -> A;
  (** Of two whose numbers hold the same value: the second, with the interval and the unbounded sides of the first. *)
  confine : A -> A -> A;
  renew : Z -> list A -> Z * list A;
  (** The two parts of a state form, given a slice's coordinate, symbol and place. *)
  slice : Z -> nat -> nat -> Q -> list A -> result (list A * list A);
  prepare : list Q -> list Q -> Row;
  add_up : Z -> Row -> list A -> A;
  float_error : Row -> list A -> result Q;
  (** The sum of a unit: added up, widened by its float32 error, and tightened. *)
  unit_sum : Z -> Row -> list A -> result A;
  apply_curve : Z -> curve -> A -> result A;
  multiply : Z -> A -> A -> result A;
  blend : Z -> A -> A -> A -> result A;
  (** The tests of [range] and [float32] on an input or a state. *)
  test_source : A -> result unit }.

Arguments bounds {A Row}. Arguments enter {A Row}. Arguments widen {A Row}. Arguments tighten {A Row}.
Arguments round {A Row}. Arguments renew {A Row}. Arguments prepare {A Row}. Arguments add_up {A Row}.
Arguments float_error {A Row}. Arguments apply_curve {A Row}. Arguments multiply {A Row}. Arguments blend {A Row}.
Arguments confine {A Row}. Arguments slice {A Row}. Arguments test_source {A Row}.
Arguments enter_span {A Row}. Arguments unit_sum {A Row}. Arguments bounded_part {A Row}.

Definition symbols (m : Z) (eps : list R) : Prop := Z.of_nat (length eps) = m /\ Forall (fun e => -1 <= e <= 1) eps.

Definition row_terms (bias weights : list Q) (xs : list R) : list (Q * R) := map (fun b => (b, 1)) bias ++ combine weights xs.

(** [sum_error] of terms whose weights are not 0. *)
Definition terms_error (ts : list (Q * R)) : R :=
  Q2R (gamma (Z.of_nat (length ts) + 4)) * total (fun w s => Rabs w * Rabs s) ts
  + total (fun w s => Rabs w + Rabs s + 2) ts / 2 ^ 124.

(** [holds eps a x] says that [a] holds the value [x] for the symbols [eps]. *)
Record sound {A Row} (D : domain A Row) (mode : arithmetic) (holds : list R -> A -> R -> Prop) : Prop := {
  bounds_ok : forall eps a x, holds eps a x -> in_span (bounds D a) x;
  enter_ok : forall eps i x, within i x -> holds eps (enter D i) x;
  enter_span_ok : forall eps s a x, in_span s x -> enter_span D s = Ok a -> holds eps a x;
  widen_ok : forall eps d a x y, holds eps a x -> near (Q2R d) x y -> holds eps (widen D d a) y;
  tighten_ok : forall m eps a x, symbols m eps -> holds eps a x -> holds eps (tighten D a) x;
  round_ok : forall eps a x, holds eps a x -> holds eps (round D a) x;
  confine_ok : forall eps a x, holds eps a x ->
    exists x0, holds eps (bounded_part D a) x0 /\ forall b, holds eps b x0 -> holds eps (confine D a b) x;
  renew_ok : forall m eps l xs, symbols m eps -> Forall2 (holds eps) l xs ->
    exists eps', symbols (fst (renew D m l)) eps' /\ Forall2 (holds eps') (snd (renew D m l)) xs;
  slice_ok : forall m eps i j c l xs parts, symbols m eps -> Forall2 (holds eps) l xs -> slice D m i j c l = Ok parts ->
    exists eps', symbols m eps' /\ (Forall2 (holds eps') (fst parts) xs \/ Forall2 (holds eps') (snd parts) xs);
  add_up_ok : forall m eps bias weights l xs, symbols m eps -> Forall2 (holds eps) l xs ->
    holds eps (add_up D m (prepare D bias weights) l) (total Rmult (row_terms bias weights xs));
  float_error_ok : forall eps bias weights l xs d, length weights = length xs -> Forall2 (holds eps) l xs ->
    float_error D (prepare D bias weights) l = Ok d -> terms_error (row_terms bias weights xs) <= Q2R d;
  unit_sum_ok : forall m eps bias weights l xs a y, symbols m eps -> length weights = length xs -> Forall2 (holds eps) l xs ->
    unit_sum D m (prepare D bias weights) l = Ok a ->
    near (allowance mode (terms_error (row_terms bias weights xs))) (total Rmult (row_terms bias weights xs)) y -> holds eps a y;
  apply_curve_ok : forall m eps f a b x, symbols m eps -> holds eps a x -> apply_curve D m f a = Ok b ->
    (f = Rsqrt -> 0 < x) /\
    forall y, near (allowance mode (curve_error f (activate f x))) (activate f x) y -> holds eps b y;
  multiply_ok : forall m eps a b c x y r, symbols m eps -> holds eps a x -> holds eps b y -> multiply D m a b = Ok c ->
    near (allowance mode (product_error (Rabs x) (Rabs y))) (x * y) r -> holds eps c r;
  blend_ok : forall m eps z a b c t x y r, symbols m eps -> holds eps z t -> holds eps a x -> holds eps b y ->
    blend D m z a b = Ok c ->
    near (allowance mode (mix_error (Rabs t) (Rabs x) (Rabs y))) (t * x + (1 - t) * y) r -> holds eps c r }.

Definition is_float32 (mode : arithmetic) : bool := match mode with Float32 => true | _ => false end.

Lemma allowance_eq mode e : allowance mode e = if is_float32 mode then e else 0.
Proof. now destruct mode. Qed.

Lemma near_exactly x y : near 0 x y -> y = x.
Proof. unfold near. lra. Qed.

Lemma near_wider d d' x y : near d x y -> d <= d' -> near d' x y.
Proof. unfold near. lra. Qed.

Lemma total_app f ts ts' : total f (ts ++ ts') = total f ts + total f ts'.
Proof. induction ts as [|[w s] ts IH]; simpl; lra. Qed.

Lemma total_nonnegative f ts : (forall w s, 0 <= f w s) -> 0 <= total f ts.
Proof. intros F. induction ts as [|[w s] ts IH]; simpl; [|specialize (F (Q2R w) s)]; lra. Qed.

Lemma gamma_bounds k : (0 <= k <= 2 ^ 22)%Z -> 0 <= Q2R (gamma k) <= 1 / 2.
Proof.
  change (2 ^ 22)%Z with 4194304%Z. intros [L%IZR_le H%IZR_le]. unfold gamma. change (2 ^ 24)%Z with 16777216%Z.
  rewrite Q2R_div; [|intros E%Qeq_eqR; reals; lra]. reals. split; [apply le_div|apply div_le]; lra.
Qed.

Lemma terms_error_nonnegative ts : (Z.of_nat (length ts) + 4 <= 2 ^ 22)%Z -> 0 <= terms_error ts.
Proof.
  intros Few. apply Rplus_le_le_0_compat; apply Rmult_le_pos; try lra.
  - apply gamma_bounds. lia.
  - apply total_nonnegative. auto using Rmult_le_pos, Rabs_pos.
  - apply total_nonnegative. intros. by_cases.
Qed.

Definition sum_of (l : list Q) : Q := fold_right (fun q sum => add sum q) 0%Q l.

Lemma bias_total bias : total Rmult (map (fun b => (b, 1)) bias) = Q2R (sum_of bias).
Proof. induction bias; cbn [map total sum_of fold_right]; reals; [|fold (sum_of bias)]; lra. Qed.

Lemma bias_sizes bias : let ts := map (fun b => (b, 1)) bias in let size := Q2R (sum_of (map Qabs bias)) in
  total (fun w s => Rabs w * Rabs s) ts = size /\
  total (fun w s => Rabs w + Rabs s + 2) ts = size + 3 * IZR (Z.of_nat (length bias)).
Proof.
  cbv zeta. rewrite <- INR_IZR_INZ. unfold sum_of.
  induction bias; cbn [map total fold_right length]; rewrite ?S_INR, ?Rabs_R1; reals; simpl; lra.
Qed.

Lemma terms_error_bound bias weights xs k size flush : length weights = length xs ->
  k = Z.of_nat (length bias + length weights) ->
  let ts := combine weights xs in let bias_size := Q2R (sum_of (map Qabs bias)) in
  bias_size + total (fun w s => Rabs w * Rabs s) ts <= size ->
  bias_size + 3 * IZR (Z.of_nat (length bias)) + total (fun w s => Rabs w + Rabs s + 2) ts <= flush ->
  terms_error (row_terms bias weights xs) <= Rabs (Q2R (gamma (k + 4))) * size + flush / 2 ^ 124.
Proof.
  intros L K ts bias_size S F. unfold terms_error. replace (Z.of_nat (length (row_terms _ _ _))) with k.
  2: { unfold row_terms. rewrite app_length, map_length, combine_length. lia. }
  assert (0 <= total (fun w s => Rabs w * Rabs s) (row_terms bias weights xs)) as P.
  { induction (row_terms bias weights xs) as [|[w s] l IH]; simpl; [lra|]. pose proof (Rabs_pos (Q2R w)). pose proof (Rabs_pos s). nra. }
  unfold row_terms in *. rewrite !total_app in *. destruct (bias_sizes bias) as [E E']. rewrite E, ?E' in *.
  fold ts bias_size in P |- *. apply Rplus_le_compat; [|lra].
  pose proof (abs_bounds (Q2R (gamma (k + 4)))). pose proof (Rabs_pos (Q2R (gamma (k + 4)))). nra.
Qed.

Lemma product_error_bound x y a b : Rabs x <= a -> Rabs y <= b -> product_error (Rabs x) (Rabs y) <= product_error a b.
Proof. unfold product_error. pose proof (Rabs_pos x). pose proof (Rabs_pos y). nra. Qed.

Lemma mix_error_bound t x y z a b : Rabs t <= z -> Rabs x <= a -> Rabs y <= b ->
  mix_error (Rabs t) (Rabs x) (Rabs y) <= mix_error z a b.
Proof. unfold mix_error. pose proof (Rabs_pos t). pose proof (Rabs_pos x). pose proof (Rabs_pos y). nra. Qed.
