(** Two networks with no margin, which implement what the paper's theorems rule out. *)
From Coq Require Import Lra Lia FinFun ClassicalEpsilon.
From Coquelicot Require Import Coquelicot.
From Rncproof Require Export Cascade.

Lemma lipschitz_continuous k K (f : vector -> R) :
  0 < K -> (forall d x y, 0 < d -> close k d x y -> Rabs (f y - f x) < K * d) -> continuous_in k f.
Proof.
  intros P L x eps E. assert (0 < eps / K) by now apply Rdiv_lt_0_compat. exists (eps / K). split; auto.
  intros y C. replace eps with (K * (eps / K)) by (field; lra). auto.
Qed.

Lemma constant_continuous k c : continuous_in k (fun _ => c).
Proof. apply (lipschitz_continuous k 1); [lra|]. intros. split_Rabs; lra. Qed.

Lemma coordinate_continuous k i : (i < k)%nat -> continuous_in k (fun x => x i).
Proof. intros I x eps E. exists eps. auto. Qed.

Lemma tanh_half : tanh (1 / 4) < 1 / 2 < tanh (3 / 4).
Proof.
  pose proof (tanh_exp (1 / 4)). pose proof (tanh_exp (3 / 4)). pose proof (exp_pos (2 * (1 / 4))).
  assert (exp (2 * (1 / 4)) < 3) by (eapply Rlt_le_trans; [apply exp_increasing|apply exp_le_3]; lra).
  assert (3 < exp (2 * (3 / 4))) by (rewrite double, exp_plus; pose proof (exp_ineq1 (3 / 4)); nra). nra.
Qed.

Lemma integers_apart a b : Rabs (IZR a - IZR b) < 1 -> a = b.
Proof. rewrite <- minus_IZR, <- abs_IZR. intros L%lt_IZR. lia. Qed.

(** Infinitely many prefixes with different residuals. *)
Lemma not_regular {A B} (F : list A -> B) (prefix : nat -> list A) :
  (forall i j, (forall z, F (prefix i ++ z) = F (prefix j ++ z)) -> i = j) -> ~ regular F.
Proof.
  intros distinct (k & Q & states & delta & initial & theta & few & first & closed & correct).
  set (state i := fold_left delta (prefix i) initial).
  enough (length (map state (seq 0 (S k))) <= length states)%nat by (rewrite map_length, seq_length in *; lia).
  apply NoDup_incl_length.
  - apply Injective_map_NoDup; [|apply seq_NoDup]. intros i j E. apply distinct. intros z.
    rewrite <- !correct, !fold_left_app. unfold state in E. now rewrite E.
  - intros q (i & <- & _)%in_map_iff. unfold state. induction (prefix i) using rev_ind; auto. rewrite fold_left_app.
    now apply closed.
Qed.

(** * Letters as integers *)

Section Integers.
  Context {A : Type} (code : A -> Z) (some : inhabited A).
  Hypothesis injective : forall a b, code a = code b -> a = b.

  Definition integers : grounding A := {|
    dimension := 1; domain u := exists a, u O = IZR (code a); letter u := epsilon some (fun a => u O = IZR (code a)) |}.

  Lemma integers_spec u : domain integers u -> u O = IZR (code (letter integers u)).
  Proof. apply (epsilon_spec some (fun a => u O = IZR (code a))). Qed.

  Lemma integers_onto : onto integers.
  Proof.
    intros a. exists (fun _ => IZR (code a)). assert (D : domain integers (fun _ => IZR (code a))) by now exists a.
    split; auto. now apply integers_spec, eq_IZR, injective in D.
  Qed.

  Lemma integers_constant : locally_constant integers.
  Proof.
    intros u U. exists 1. split; [lra|]. intros v V C. apply injective, integers_apart.
    rewrite <- !integers_spec by auto. apply C, Nat.lt_0_1.
  Qed.
End Integers.

(** * The recorder *)

Lemma recorder_plus : rnc_plus recorder.
Proof. split; intros i I; split; simpl; auto using constant_continuous; lra. Qed.

Lemma tanh_inverse_continuous y eps :
  0 < eps -> exists d, 0 < d /\ forall y', Rabs (tanh y' - tanh y) < d -> Rabs (y' - y) < eps.
Proof.
  intros E. pose proof (tanh_lt y (y + eps)). pose proof (tanh_lt (y - eps) y).
  exists (Rmin (tanh (y + eps) - tanh y) (tanh y - tanh (y - eps))). split; [apply Rmin_pos; lra|].
  intros y' [? ?]%Rmin_Rgt. pose proof (tanh_le (y + eps) y'). pose proof (tanh_le y' (y - eps)). split_Rabs; lra.
Qed.

Section Recorder.
  Context {A B : Type} (code : A -> Z) (some : inhabited A) (F : list A -> B).
  Hypothesis injective : forall a b, code a = code b -> a = b.

  Definition record (word : list A) : R := fold_left (fun x a => tanh (1 / 4 * x + IZR (code a))) word (1 / 2).

  Lemma record_snoc word a : record (word ++ [a]) = tanh (1 / 4 * record word + IZR (code a)).
  Proof. apply fold_left_app. Qed.

  Lemma record_bounds word : -1 < record word < 1.
  Proof. destruct word using rev_ind; [cbv [record fold_left]; lra|]. rewrite record_snoc. apply tanh_bounds. Qed.

  Lemma never_back : exists d, 0 < d /\ forall word a, d <= Rabs (record (word ++ [a]) - record []).
  Proof.
    pose proof tanh_half. exists (Rmin (1 / 2 - tanh (1 / 4)) (tanh (3 / 4) - 1 / 2)). split; [apply Rmin_pos; lra|].
    intros word a. rewrite record_snoc. change (record []) with (1 / 2). pose proof (record_bounds word).
    set (y := 1 / 4 * record word + IZR (code a)). assert (y <= 1 / 4 \/ 3 / 4 <= y) as side.
    { unfold y. assert (code a <= 0 \/ 1 <= code a)%Z as [?%IZR_le|?%IZR_le] by lia; lra. }
    unfold Rmin. destruct side as [?%tanh_le|?%tanh_le], Rle_dec; split_Rabs; lra.
  Qed.

  Lemma record_isolated word : exists d, 0 < d /\ forall other, Rabs (record other - record word) < d -> other = word.
  Proof.
    destruct never_back as (gap & ? & far). induction word as [|a word (d & ? & IH)] using rev_ind.
    - exists gap. split; auto. intros other. destruct other as [|b other _] using rev_ind; auto.
      specialize (far other b). lra.
    - destruct (tanh_inverse_continuous (1 / 4 * record word + IZR (code a)) (Rmin (1 / 2) (d / 4))) as (e & ? & near);
        [apply Rmin_pos; lra|].
      exists (Rmin gap e). split; [now apply Rmin_pos|]. intros other [C C']%Rmin_Rgt.
      destruct other as [|b other _] using rev_ind; [specialize (far word a); rewrite Rabs_minus_sym in far; lra|].
      rewrite !record_snoc in C'. apply near, Rmin_Rgt in C' as [? ?]. clear C.
      pose proof (record_bounds word). pose proof (record_bounds other).
      assert (b = a) as -> by (apply injective, integers_apart; split_Rabs; lra).
      rewrite (IH other); auto. split_Rabs; lra.
  Qed.

  Definition decoder : grounding B := {|
    dimension := 1; domain y := exists word, y O = record word;
    letter y := F (epsilon (inhabits []) (fun word => y O = record word)) |}.

  Lemma decoder_spec y word : y O = record word -> letter decoder y = F word.
  Proof.
    intros E. simpl. f_equal. destruct (record_isolated word) as (d & ? & alone). apply alone.
    rewrite <- (epsilon_spec (inhabits []) (fun word => y O = record word)) by eauto. split_Rabs; lra.
  Qed.

  Lemma decoder_constant : locally_constant decoder.
  Proof.
    intros y [word E]. destruct (record_isolated word) as (d & ? & alone). exists d. split; auto.
    intros y' [other E'] C.
    rewrite (decoder_spec _ _ E), (decoder_spec _ _ E'). f_equal. apply alone. rewrite <- E, <- E'. apply C, Nat.lt_0_1.
  Qed.

  Let input := integers code some.

  Lemma recorder_step x u word :
    x O = record word -> domain input u -> step recorder x u O = record (word ++ [letter input u]).
  Proof. intros X U%integers_spec. rewrite record_snoc, <- X. unfold input. now rewrite <- U. Qed.

  Lemma recorder_implements : implements recorder input decoder F.
  Proof.
    split; [now apply integers_onto|]. intros us U.
    enough (E : run recorder us O = record (map (letter input) us)).
    { split; [eexists; exact E|now apply decoder_spec]. }
    induction us as [|u us IH] using rev_ind; auto. apply Forall_app in U as [? ?%Forall_inv].
    rewrite run_snoc, map_app. apply recorder_step; auto.
  Qed.

  Lemma recorder_conditions : (forall b, exists word, F word = b) -> side_conditions recorder input decoder.
  Proof.
    intros all. split; [intros; apply coordinate_continuous, Nat.lt_0_1|].
    split; [exact (coordinate_continuous 1)|]. split; [intros; simpl; lra|].
    split; [now apply integers_constant|]. split; [apply decoder_constant|]. split.
    - intros b. destruct (all b) as [word <-]. exists (fun _ => record word).
      split; [now exists word|now apply decoder_spec].
    - exists (fun _ c => exists word, c = record word). repeat split.
      + now exists [].
      + intros x u X U i ->%Nat.lt_1_r. destruct (X O) as [word ?]; eauto using recorder_step.
      + intros x X. apply X, Nat.lt_0_1.
  Qed.
End Recorder.

Theorem recorder_implements_all : Recorder_implements_all.
Proof.
  intros A B code F some ? ?. exists (integers code some), (decoder code F).
  auto using recorder_implements, recorder_conditions.
Qed.

Lemma sum_app x y : sum (x ++ y) = (sum x + sum y)%Z.
Proof. induction x; simpl; lia. Qed.

Theorem sum_without_margin : Sum_without_margin.
Proof.
  assert (irregular : ~ regular sum).
  { apply (not_regular sum (fun i => [Z.of_nat i])). intros i j E. specialize (E []). simpl in E. lia. }
  split; [apply recorder_plus|]. repeat split; auto.
  - apply (recorder_implements_all Z Z (fun z => z)); [exact (inhabits 0%Z)|auto|]. intros b. exists [b]. simpl. lia.
  - exists 0%Z. intros. now rewrite !sum_app.
  - intros n ?%cascade_automaton. apply irregular. eexists; eassumption.
Qed.

Theorem parity_without_margin : Parity_without_margin.
Proof.
  split; [apply recorder_plus|]. repeat split; auto using parity_identity, parity_periodic.
  - apply (recorder_implements_all _ _ Z.b2z); [exact (inhabits true)|apply Z.b2z_inj|]. intros b. exists [b].
    now destruct b.
  - exists 2%nat, bool, [true; false], xorb, false, (fun b => b). repeat split; [auto|simpl; auto| |].
    + intros [] []; simpl; auto.
    + intros word. apply fold_symmetric; intros; repeat match goal with b : bool |- _ => destruct b end; auto.
Qed.

(** * The counter *)

Lemma tanh_0 : tanh 0 = 0.
Proof. unfold tanh. rewrite sinh_0. lra. Qed.

Lemma tanh_cubic x : Rabs (tanh x - x) <= Rabs x ^ 3 / 3.
Proof.
  assert (square : forall c, 0 <= tanh c ^ 2 <= c ^ 2).
  { intros c. pose proof (tanh_lipschitz 0 c) as L. rewrite tanh_0 in L. split_Rabs; nra. }
  assert (slope : forall k a b, a < b -> exists c,
    (tanh b - b + k * b ^ 3) - (tanh a - a + k * a ^ 3) = (3 * k * c ^ 2 - tanh c ^ 2) * (b - a) /\ a < c < b).
  { intros k a b L. apply (mean_value (fun x => tanh x - x + k * x ^ 3) (fun c => 3 * k * c ^ 2 - tanh c ^ 2)); auto.
    intros c _. auto_derive; [eexists; apply tanh_derivative|].
    erewrite is_derive_unique by apply tanh_derivative. ring. }
  assert (growth : forall a b, a <= b -> 0 <= (b - tanh b) - (a - tanh a) <= (b ^ 3 - a ^ 3) / 3).
  { intros a b [L| ->]; [|lra]. destruct (slope 0 a b L) as (c & ? & _), (slope (1 / 3) a b L) as (c' & ? & _).
    pose proof (square c). pose proof (square c'). nra. }
  pose proof (growth 0 x). pose proof (growth x 0). rewrite tanh_0 in *. split_Rabs; nra.
Qed.

Lemma tanh_small y : 0 < y <= 1 / 8 -> 9 / 10 * y <= tanh y <= y.
Proof.
  intros Y. pose proof (tanh_cubic y) as C. pose proof (tanh_lipschitz 0 y) as L. rewrite tanh_0 in L.
  assert (y ^ 3 <= y / 64) by (assert (y * y <= 1 / 64); nra). rewrite (Rabs_pos_eq y) in C by lra. split_Rabs; lra.
Qed.

(** One step takes the ratio b/a from m − z to nearly m. *)
Lemma ratio_error m M y :
  0 < y <= 1 / 8 -> Rabs m <= M -> (M ^ 3 + M) * y <= 5 / 2 -> Rabs (tanh (m * y) / tanh y - m) <= y.
Proof.
  intros Y bound small. pose proof (tanh_small y Y). pose proof (Rabs_pos m).
  pose proof (tanh_cubic (m * y)) as C. pose proof (tanh_cubic y) as C'.
  rewrite Rabs_mult in C. rewrite Rabs_minus_sym in C'. rewrite (Rabs_pos_eq y) in C, C' by lra.
  replace (tanh (m * y) / tanh y - m) with ((tanh (m * y) - m * y + m * (y - tanh y)) / tanh y) by (field; lra).
  rewrite Rabs_div, (Rabs_pos_eq (tanh y)) by lra. apply Rle_div_l; [lra|].
  eapply Rle_trans; [apply Rabs_triang|]. rewrite Rabs_mult.
  assert (Rabs m ^ 3 <= M ^ 3) by now apply pow_incr. assert (small' : (Rabs m ^ 3 + Rabs m) * y <= 5 / 2) by nra.
  apply (Rmult_le_compat_l (y * y)) in small'; [|nra]. apply (Rmult_le_compat_l (Rabs m)) in C'; auto.
  assert (9 / 10 * y * y <= y * tanh y) by nra. assert (0 <= y * y) by nra. lra.
Qed.

Lemma cube_below_power t : (INR t + 2) ^ 3 + (INR t + 2) <= 20 * 2 ^ t.
Proof.
  destruct t as [|[|t]]; [simpl; lra..|]. induction t as [|t IH]; [simpl; lra|].
  rewrite !S_INR in *. pose proof (pos_INR t). simpl in *. nra.
Qed.

(** After [t] letters with the sum [s], the ratio has used up only part of an allowance of 1/4. *)
Definition tracks (t : nat) (s : Z) (a b : R) : Prop :=
  0 < a /\ a * 2 ^ t <= 1 / 4 /\ Rabs (IZR s) <= INR t /\ Rabs (b / a - IZR s) <= 1 / 4 - a.

Lemma tracks_step t s z a b : tracks t s a b -> -1 <= IZR z <= 1 ->
  tracks (S t) (s + z) (tanh (a / 2)) (tanh ((b / a + IZR z) * (a / 2))).
Proof.
  intros (positive & decays & short & near) Z. pose proof (pow_R1_Rle 2 t). pose proof (cube_below_power t).
  assert (Y : 0 < a / 2 <= 1 / 8) by nra. pose proof (tanh_small _ Y).
  assert (error := ratio_error (b / a + IZR z) (INR t + 2) _ Y).
  unfold tracks. rewrite plus_IZR, S_INR. repeat split; [lra|simpl; nra|clear error near; split_Rabs; lra|].
  specialize (error ltac:(clear error; split_Rabs; lra) ltac:(clear error; nra)). clear short. split_Rabs; lra.
Qed.

Definition increments : grounding sign := integers value (inhabits Zero).

Lemma value_injective a b : value a = value b -> a = b.
Proof. now destruct a, b. Qed.

Lemma counter_tracks us : Forall (domain increments) us ->
  tracks (length us) (sum (map value (map (letter increments) us))) (run counter us O) (run counter us 1%nat).
Proof.
  induction us as [|u us IH] using rev_ind.
  { intros _. unfold tracks, run. simpl. split_Rabs; lra. }
  intros [T%IH U%Forall_inv%integers_spec]%Forall_app. fold increments in U.
  rewrite run_snoc, !map_app, sum_app, app_length, Nat.add_1_r. cbn [map sum fold_right]. rewrite Z.add_0_r.
  set (x := run counter us) in *. assert (0 < x O <= 1 / 4) by (destruct T as (? & _ & _ & ?); split_Rabs; lra).
  replace (step counter x u O) with (tanh (x O / 2)) by (unfold step; simpl; f_equal; lra).
  replace (step counter x u 1%nat) with (tanh ((x 1%nat / x O + u O) * (x O / 2))).
  - rewrite U. apply tracks_step; auto. destruct (letter increments u); simpl; lra.
  - unfold step. simpl. f_equal. rewrite U. unfold Rmax.
    destruct (letter increments u); simpl; repeat destruct Rle_dec; try lra; field; lra.
Qed.

Lemma counter_implements : implements counter increments two_signs sign_of_sum.
Proof.
  split; [apply integers_onto, value_injective|]. intros us (? & _ & _ & near)%counter_tracks.
  unfold sign_of_sum. set (s := sum _) in *. set (x := run counter us) in *. simpl.
  apply Rabs_le_between in near. replace (x 1%nat) with (x 1%nat / x O * x O) by (field; lra).
  set (r := x 1%nat / x O) in *.
  destruct s as [|p|p];
    [|assert (1 <= IZR (Z.pos p)) by (apply IZR_le; lia)|assert (IZR (Z.neg p) <= -1) by (apply IZR_le; lia)];
    repeat destruct Rlt_dec; repeat split; nra.
Qed.

Lemma counter_plus : rnc_plus counter.
Proof.
  split; intros i I; split; simpl; auto; try lra. intros u. destruct i; [apply constant_continuous|].
  apply (lipschitz_continuous _ 1); [lra|]. intros d x y _ C. specialize (C O (Nat.lt_0_succ i)).
  apply Rabs_def2 in C. unfold Rmax. repeat destruct Rle_dec; apply Rabs_def1; lra.
Qed.

Lemma two_signs_constant : locally_constant two_signs.
Proof.
  intros y [? ?]. exists (Rmin (Rabs (y O)) (Rabs (y 1%nat))). split; [apply Rmin_pos; now apply Rabs_pos_lt|].
  intros y' _ C. assert (C0 := C O ltac:(simpl; lia)). assert (C1 := C 1%nat ltac:(simpl; lia)).
  apply Rmin_Rgt in C0 as [C0 _], C1 as [_ C1]. simpl. repeat destruct Rlt_dec; auto; exfalso; split_Rabs; lra.
Qed.

Lemma sum_repeat a k : sum (map value (repeat a k)) = (Z.of_nat k * value a)%Z.
Proof. induction k as [|k IH]; auto. cbn [repeat map sum fold_right]. unfold sum in IH. lia. Qed.

Theorem counter_without_margin : Counter_without_margin.
Proof.
  exists increments. split; [apply counter_plus|]. split; [apply counter_implements|].
  split; [apply integers_constant, value_injective|]. split; [apply two_signs_constant|]. split.
  - exists Zero. intros. unfold sign_of_sum. now rewrite !map_app, !sum_app.
  - apply (not_regular _ (repeat Plus)). intros i j E. specialize (E (repeat Minus i)). unfold sign_of_sum in E.
    rewrite !map_app, !sum_app, !sum_repeat in E. simpl value in E.
    destruct (Z.of_nat i * 1 + _)%Z eqn:?, (Z.of_nat j * 1 + _)%Z eqn:?; try discriminate; lia.
Qed.
