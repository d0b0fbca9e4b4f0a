(** Networks that meet the theorems' hypotheses, one with a ReLU that does not, and the list of all results. *)
From Coq Require Import Lra Lia.
From Rncproof Require Import Homomorphisms Steps.

Definition bits : grounding bool := integers Z.b2z (inhabits false).

Definition one_sign : grounding bool := {|
  dimension := 1; domain y := 1 / 2 <= Rabs (y O); letter y := if Rlt_dec 0 (y O) then true else false |}.

Definition holds (b : bool) (x : R) : Prop := if b then 1 / 2 <= x <= 1 else -1 <= x <= - (1 / 2).

Lemma tanh_holds (b : bool) y : (if b then 1 <= y else y <= -1) -> holds b (tanh y).
Proof.
  pose proof (tanh_bounds y). pose proof tanh_half. pose proof (tanh_le (3 / 4) y). pose proof (tanh_le (3 / 4) (- y)).
  assert (tanh (- y) = - tanh y) by now rewrite <- (tanh_artanh (- tanh y)), artanh_odd, artanh_tanh by lra.
  destruct b; simpl; lra.
Qed.

Lemma one_sign_holds b y : holds b (y O) -> domain one_sign y /\ letter one_sign y = b.
Proof. simpl. destruct b, Rlt_dec; simpl; intros; split; auto; try lra; split_Rabs; lra. Qed.

Lemma one_sign_constant : locally_constant one_sign.
Proof.
  intros y Y. exists (1 / 2). split; [lra|]. intros y' _ C. specialize (C O Nat.lt_0_1). simpl in *.
  repeat destruct Rlt_dec; auto; split_Rabs; lra.
Qed.

Lemma one_sign_closed N : continuous_in (size N) (fun x => readout N x O) -> outputs_closed N one_sign.
Proof.
  intros C. repeat split; [|apply one_sign_constant|now intros j ->%Nat.lt_1_r].
  intros y near. apply Rnot_lt_le. intros L. destruct (near (1 / 2 - Rabs (y O))) as (y' & Y & D); [lra|].
  specialize (D O Nat.lt_0_1). simpl in Y. split_Rabs; lra.
Qed.

(** A network recognises the language if an invariant says whether the letter [true] has come. *)
Lemma implements_once N (seen : bool -> vector -> Prop) :
  seen false (start N) ->
  (forall b a x u, seen b x -> u O = IZR (Z.b2z a) -> seen (b || a)%bool (step N x u)) ->
  (forall b x, seen b x -> holds b (readout N x O)) -> implements N bits one_sign once.
Proof.
  intros first kept read. split; [apply integers_onto, Z.b2z_inj|]. intros us U. apply one_sign_holds, read.
  induction us as [|u us IH] using rev_ind; auto. apply Forall_app in U as [? U%Forall_inv%integers_spec].
  unfold once. rewrite run_snoc, map_app, existsb_app. cbn [map existsb]. rewrite Bool.orb_false_r. auto.
Qed.

Lemma with_margin N : implements N bits one_sign once -> continuous_in (size N) (fun x => readout N x O) ->
  implements_with_margin N once.
Proof. intros I C. exists bits, one_sign. split; auto. now apply (margin_if_closed _ _ _ _ _ _ I), one_sign_closed. Qed.

(** * x′ = tanh (2x + 3u) *)

Definition latch : network := {|
  size := 1; activation _ := Spec.Tanh; weight _ := 2; beta _ u _ := 3 * u O; start _ := -1; readout x := x |}.

Lemma latch_plus : rnc_plus latch.
Proof. split; intros i I; split; simpl; auto using constant_continuous; lra. Qed.

Lemma latch_step b a x : holds b x -> holds (b || a) (tanh (2 * x + 3 * IZR (Z.b2z a))).
Proof. intros X. apply tanh_holds. destruct b, a; simpl in *; lra. Qed.

Lemma latch_implements : implements latch bits one_sign once.
Proof.
  apply (implements_once latch (fun b x => holds b (x O))); auto; [simpl; lra|].
  intros b a x u X U. unfold step. simpl. rewrite U. now apply latch_step.
Qed.

Lemma latch_conditions : side_conditions latch bits one_sign.
Proof.
  split; [intros i x _; apply (lipschitz_continuous _ 3); [lra|]|].
  { intros d u v _ C. specialize (C O Nat.lt_0_1). simpl. split_Rabs; lra. }
  split; [exact (coordinate_continuous 1)|]. split; [intros; simpl; lra|].
  split; [apply integers_constant, Z.b2z_inj|]. split; [apply one_sign_constant|]. split.
  - intros b. exists (fun _ => if b then 1 else -1). apply one_sign_holds. destruct b; simpl; lra.
  - exists (fun _ c => exists b, holds b c). repeat split.
    + exists false. simpl. lra.
    + intros x u X [a U] i [b ?]%X. exists (b || a)%bool. unfold step. simpl. rewrite U. now apply latch_step.
    + intros x X. destruct (X O) as [b ?]; auto. now apply (one_sign_holds b).
Qed.

Lemma latch_apart : outputs_apart latch bits one_sign.
Proof.
  exists (1 / 2). split; [lra|]. intros x y (us & U & ->) _ C. specialize (C O Nat.lt_0_1).
  apply latch_implements in U as [X _]. unfold same_output. simpl in *. repeat destruct Rlt_dec; auto; split_Rabs; lra.
Qed.

Theorem tanh_example : Tanh_example.
Proof.
  exists latch, bits, one_sign. split; [apply latch_plus|].
  split; [exists false; intros; unfold once; now rewrite !existsb_app|].
  assert (outputs_closed latch one_sign).
  { apply one_sign_closed. intros x eps E. exists eps. split; auto. }
  auto 7 using latch_implements, latch_conditions, latch_apart, margin_if_apart.
Qed.

(** The sign of the latch's state, on the two closed intervals that it keeps to. *)
Definition latch_sign : grounding bool := {|
  dimension := 1; domain x := 1 / 2 <= Rabs (x O) <= 1; letter := letter one_sign |}.

Lemma latch_sign_holds b x : holds b (x O) <-> domain latch_sign x /\ letter latch_sign x = b.
Proof. simpl. destruct b, Rlt_dec; simpl; split_Rabs; intuition (discriminate || lra). Qed.

Theorem homomorphism_example : Homomorphism_example.
Proof.
  exists latch, bits, latch_sign, (fun _ => 0). split; [apply latch_plus|]. split; [|split].
  - split; [apply integers_onto, Z.b2z_inj|]. split; auto. split; [|split].
    + intros b. exists (fun _ => if b then 1 else -1). apply latch_sign_holds. destruct b; simpl; lra.
    + intros x [X _]. destruct (one_sign_constant x X) as (d & ? & near). exists d. split; auto.
      intros y [Y _]. now apply near.
    + intros x u X U%integers_spec. apply latch_sign_holds. unfold step. cbn [latch activation weight beta].
      rewrite U. now apply latch_step, latch_sign_holds.
  - intros x near. simpl. split; apply Rnot_lt_le; intros L;
      [destruct (near (1 / 2 - Rabs (x O))) as (y & Y & D)|destruct (near (Rabs (x O) - 1)) as (y & Y & D)]; try lra;
      specialize (D O Nat.lt_0_1); simpl in Y; split_Rabs; lra.
  - assert (U : domain bits (fun _ => 0)) by now exists false.
    split; auto. apply integers_spec, eq_IZR in U. fold bits in U. destruct (letter bits _); [discriminate|].
    apply Bool.orb_false_r.
Qed.

(** * The same neuron as a sigmoid *)

Definition sigmoid_latch : network := {|
  size := 1; activation _ := Spec.Sigmoid; weight _ := 8; beta _ u _ := 6 * u O - 4; start _ := 0;
  readout x _ := 2 * x O - 1 |}.

Theorem sigmoid_example : Sigmoid_example.
Proof.
  exists sigmoid_latch. split; [intros i I; split; simpl; auto using constant_continuous|]. split; auto.
  apply with_margin.
  - apply (implements_once _ (fun b x => holds b (2 * x O - 1))); auto; [simpl; lra|].
    intros b a x u X U. unfold step. rewrite sigmoid_rescaled. apply tanh_holds. simpl. rewrite U.
    destruct b, a; simpl in *; lra.
  - apply (lipschitz_continuous _ 2); [lra|]. intros d x y _ C. specialize (C O Nat.lt_0_1). simpl. split_Rabs; lra.
Qed.

(** * Two neurons that change sign at each step, and remember by having the same sign *)

Definition alternating : network := {|
  size := 2; activation _ := Spec.Tanh; weight _ := -2;
  beta i u x := match i with O => 0 | _ => -6 * u O * x O end;
  start i := match i with O => 1 | _ => -1 end;
  readout x _ := (Rabs (x O + x 1%nat) - Rabs (x O - x 1%nat)) / 2 |}.

Lemma alternating_rnc : rnc alternating.
Proof.
  intros i I. split; auto. intros u. destruct i; simpl; [apply constant_continuous|]. pose proof (Rabs_pos (-6 * u O)).
  apply (lipschitz_continuous _ (Rabs (-6 * u O) + 1)); [lra|]. intros d x y D C. specialize (C O (Nat.lt_0_succ i)).
  rewrite <- Rmult_minus_distr_l, Rabs_mult. nra.
Qed.

Theorem negative_example : Negative_example.
Proof.
  exists alternating. split; [apply alternating_rnc|]. split; [intros; simpl; lra|]. apply with_margin.
  - apply (implements_once _ (fun b x => exists phase, holds phase (x O) /\ holds (Bool.eqb b phase) (x 1%nat))).
    + exists true. simpl. lra.
    + intros b a x u (phase & ? & ?) U. exists (negb phase).
      split; apply tanh_holds; simpl; rewrite ?U; destruct b, a, phase; simpl in *; lra.
    + intros b x (phase & ? & ?). destruct b, phase; simpl in *; split_Rabs; lra.
  - apply (lipschitz_continuous _ 2); [lra|]. intros d x y _ C.
    assert (C0 := C O ltac:(simpl; lia)). assert (C1 := C 1%nat ltac:(simpl; lia)).
    apply Rabs_def2 in C0, C1. simpl. apply Rabs_def1; split_Rabs; lra.
Qed.

(** * A ReLU that counts *)

Definition height (word : list sign) (from : Z) : Z := fold_left (fun n s => Z.max (n + value s) 0) word from.

Lemma height_app x y from : height (x ++ y) from = height y (height x from).
Proof. apply fold_left_app. Qed.

Lemma height_nonnegative word : (0 <= height word 0)%Z.
Proof. destruct word using rev_ind; [easy|]. rewrite height_app. apply Z.le_max_r. Qed.

Lemma height_repeat s k :
  forall from, (0 <= from)%Z -> height (repeat s k) from = Z.max (from + Z.of_nat k * value s) 0.
Proof.
  induction k as [|k IH]; intros from ?; [simpl; lia|].
  change (height (repeat s (S k)) from) with (height (repeat s k) (Z.max (from + value s) 0)).
  rewrite IH by lia. destruct s; simpl value; lia.
Qed.

Lemma relu_height us :
  Forall (domain increments) us -> run relu_counter us O = IZR (height (map (letter increments) us) 0).
Proof.
  induction us as [|u us IH] using rev_ind; auto. intros [E%IH U%Forall_inv%integers_spec]%Forall_app.
  fold increments in U. rewrite run_snoc, map_app, height_app. unfold step.
  cbn [relu_counter activation weight beta Spec.activate]. rewrite E, U, Rmult_1_l, <- plus_IZR.
  set (n := height _ 0). cbn [map height fold_left].
  apply Z.max_case_strong; intros ?%IZR_le; [now apply Rmax_left|now apply Rmax_right].
Qed.

Definition above_half : grounding bool := {|
  dimension := 1; domain y := y O <= 0 \/ 1 <= y O; letter y := if Rlt_dec (1 / 2) (y O) then true else false |}.

Theorem relu_counts : Relu_counts.
Proof.
  assert (pending_height : forall word, pending word = (0 <? height word 0)%Z) by reflexivity.
  assert (I : implements relu_counter increments above_half pending).
  { split; [apply integers_onto, value_injective|]. intros us U. rewrite pending_height.
    cbn [above_half domain letter relu_counter readout]. rewrite (relu_height us U). set (n := height _ 0).
    destruct (Z.ltb_spec 0 n) as [L%Zlt_le_succ%IZR_le|L%IZR_le], Rlt_dec; simpl in L; split; auto; lra. }
  split; [|split].
  - exists increments, above_half. split; auto. apply margin_if_apart. exists 1. split; [lra|].
    intros x y (us & U & ->) (vs & V & ->) C. specialize (C O Nat.lt_0_1).
    apply I in U as [U _], V as [V _]. unfold same_output. simpl in *. repeat destruct Rlt_dec; auto; split_Rabs; lra.
  - exists Zero. intros x y. rewrite !pending_height, !height_app. pose proof (height_nonnegative x).
    unfold height at 3. cbn [fold_left value]. now rewrite Z.add_0_r, Z.max_l.
  - apply (not_regular _ (repeat Plus)). intros i j same.
    pose proof (same (repeat Minus i)) as E. specialize (same (repeat Minus j)).
    rewrite !pending_height, !height_app, !(height_repeat Plus), !height_repeat in E, same by lia.
    apply Bool.eq_iff_eq_true in E, same. rewrite !Z.ltb_lt in E, same. simpl value in *. lia.
Qed.

(** * Every statement of Statements.v, with its proof *)

Definition results := (
  proposition_8 : Proposition_8, proposition_9 : Proposition_9, proposition_10 : Proposition_10,
  proposition_11 : Proposition_11, proposition_12 : Proposition_12, sigmoid_is_tanh : Sigmoid_is_tanh,
  lemma_3_replacement : Lemma_3_replacement, lemma_3_for_tanh : Lemma_3_for_tanh,
  propositions_4_and_5 : Propositions_4_and_5,
  margin_if_apart : Margin_if_apart, margin_if_closed : Margin_if_closed,
  theorem_2 : Theorem_2, corollary_1 : Corollary_1, theorem_3 : Theorem_3, theorem_4 : Theorem_4,
  any_weights : Any_weights, no_parity : No_parity,
  proposition_6 : Proposition_6, proposition_7 : Proposition_7, lemma_1 : Lemma_1,
  tanh_example : Tanh_example, homomorphism_example : Homomorphism_example,
  sigmoid_example : Sigmoid_example, negative_example : Negative_example,
  recorder_implements_all : Recorder_implements_all, sum_without_margin : Sum_without_margin,
  parity_without_margin : Parity_without_margin, homomorphism_without_margin : Homomorphism_without_margin,
  counter_without_margin : Counter_without_margin, relu_counts : Relu_counts,
  lemma_3_fails : Lemma_3_fails, proposition_2_fails : Proposition_2_fails).

Print Assumptions results.
