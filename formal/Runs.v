(** No proof holds for want of runs: a run never gets stuck, and each run over the reals is a float32 run too. *)
From Rncproof Require Export Programs Solutions.

(** * Runs over the reals never get stuck *)

(** A run can begin, read any letter of the alphabet in any state, and end there with an answer. *)
Definition never_stuck (net : model) (opts : options) : Prop :=
  (exists x, begins net opts x) /\
  (forall a b x, lookup a (alphabet net) = Some b -> exists y, reads net opts a x y) /\
  (forall x, exists v a, ends net opts x v /\ answers net opts v a).

Definition one_per_input {A} (net : model) (l : list A) : bool := (length l =? length (inputs net))%nat.
Definition inhabited_box (b : box) : bool := forallb (fun i => Qle_bool (fst i) (snd i)) b.

Definition runnable (net : model) (noise : Q) : bool :=
  well_formed net && Qle_bool 0 noise
  && forallb (fun letter => one_per_input net (snd letter) && inhabited_box (snd letter)) (alphabet net)
  && forallb (one_per_input net) (prefix net) && forallb (one_per_input net) (suffix net)
  && match output_of net with Argmax [] => false | _ => true end.

Lemma low_corner b : inhabited_box b = true -> inside b (map (fun i => Q2R (fst i)) b).
Proof. induction b; simpl; intros; passed; constructor; [split; [lra|now apply at_most_ok]|now apply IHb]. Qed.

Lemma greatest_head (v : values) (heads : list (label * name)) : heads <> [] ->
  exists l x, In (l, x) heads /\ forall l' y, In (l', y) heads -> v y <= v x.
Proof.
  induction heads as [|[l x] [|second heads] IH]; [easy| |]; intros _.
  - exists l, x. split; [now left|]. intros ? ? [[= _ <-]|[]]. lra.
  - destruct IH as (l' & x' & I & Greatest); [easy|]. destruct (Rle_dec (v x) (v x')); [exists l', x'|exists l, x].
    all: split; [now (left + right)|]; intros ? ? [[= _ <-]|?%Greatest]; lra.
Qed.

Section Runs.
  Variables (net : model) (bound : Q) (ignoring : bool).
  Let real := {| mode := Real; noise := bound; ignore_empty := ignoring |}.
  Let float := {| mode := Float32; noise := bound; ignore_empty := ignoring |}.

  Lemma exact_solves v units : exact_on v units -> solves Real v units.
  Proof. intros E n op ->%E. split; [now apply exact_computes|easy]. Qed.

  Lemma band_exists y above : forall low l, (forall t, low = Some t -> Q2R t <= y) ->
    exists low' high a, In (low', high, a) (bands low l above) /\ in_band real low' high y.
  Proof.
    unfold in_band. induction above as [|[t l'] above IH]; intros low l Low; simpl.
    - exists low, None, (Some l). repeat split; auto; [intros ? ?%Low; lra|easy].
    - destruct (Rle_dec y (Q2R t)).
      + exists low, (Some t), (Some l). repeat split; auto; [intros ? ?%Low|intros ? [= <-]]; lra.
      + destruct (IH (Some t) l') as (low' & high & a & ? & ?); [intros ? [= <-]; lra|]. exists low', high, a. auto using in_or_app.
  Qed.

  Lemma answer_exists v : output_of net <> Argmax [] -> exists a, answers net real v a.
  Proof.
    unfold answers. destruct (output_of net) as [x lowest above|heads|xs]; intros Heads.
    - destruct (band_exists (v x) above None lowest) as (low & high & a & ?); [easy|eauto].
    - destruct (greatest_head v heads) as (l & x & I & Greatest); [congruence|].
      exists (Some l), l, x. repeat split; auto. intros ? ? ?%Greatest. simpl. lra.
    - set (bit x := if Rle_dec 0 (v x) then "1"%char else "0"%char). eexists _, (string_of_list_ascii (map bit xs)). split; auto.
      rewrite list_ascii_of_string_of_list_ascii. apply Forall2_maps. intros x _. unfold is_bit, bit. simpl.
      destruct Rle_dec; [left|right]; split; auto; lra.
  Qed.

  Lemma step_exists u x : well_formed net = true -> 0 <= Q2R bound -> length u = length (inputs net) -> exists y, step net real u x y.
  Proof.
    intros Formed Bound L. destruct (step_solvable net x u Formed L) as (v & S & U & E%exact_solves).
    exists (fun s => v (primed s)), v. do 3 (split; auto). intros. unfold near. simpl. lra.
  Qed.

  Lemma steps_exist us : well_formed net = true -> 0 <= Q2R bound -> forallb (one_per_input net) us = true ->
    forall x, exists z, steps net real us x z.
  Proof.
    intros Formed Bound. induction us as [|u us IH]; simpl; intros Fit x; [eauto|]. apply andb_prop in Fit as [L%Nat.eqb_eq Fit].
    destruct (step_exists (map Q2R u) x) as (y & ?); rewrite ?map_length; auto. destruct (IH Fit y). eauto.
  Qed.

  Theorem runnable_ok : runnable net bound = true -> never_stuck net real.
  Proof.
    intros [[[[[Formed Bound%at_most_ok]%andb_prop Letters]%andb_prop Prefix]%andb_prop Suffix]%andb_prop Heads]%andb_prop.
    rewrite Q2R_zero in Bound. rewrite forallb_forall in Letters. repeat split.
    - set (x0 := fun s => match lookup s (start net) with Some c => Q2R c | None => 0 end).
      destruct (steps_exist _ Formed Bound Prefix x0) as (x & ?). exists x, x0. split; auto. unfold x0, near. intros s c ->. simpl. lra.
    - intros a b x Letter. destruct (andb_prop _ _ (Letters _ (lookup_In _ _ _ Letter))) as [L%Nat.eqb_eq I%low_corner].
      destruct (step_exists (map (fun i => Q2R (fst i)) b) x) as (y & ?); rewrite ?map_length; auto. exists y, b. eauto.
    - intros x. destruct (steps_exist _ Formed Bound Suffix x) as (y & ?), (readout_solvable net y Formed) as (v & ? & ?%exact_solves).
      destruct (answer_exists v) as (a & ?); [now destruct (output_of net) as [|[]|]|]. exists v, a. split; auto. exists y. auto.
  Qed.

  (** * A claim about float32 includes the claim about the reals *)

  (** The allowance of a sum of 2^24 terms would be negative. *)
  Definition few_terms (op : operation) : Prop :=
    match op with Sum _ bias weights => (Z.of_nat (length (filter nonzero bias) + length (used weights)) + 4 <= 2 ^ 22)%Z | _ => True end.

  Lemma sum_error_nonnegative v f bias weights : few_terms (Sum f bias weights) -> 0 <= sum_error (terms v bias weights).
  Proof.
    unfold few_terms, sum_error. rewrite nonzero_terms. intros Few. apply terms_error_nonnegative.
    unfold row_terms. rewrite app_length, combine_length, !map_length. lia.
  Qed.

  Lemma curve_error_nonnegative f x : (f = Rsqrt -> 0 < x) -> 0 <= curve_error f (activate f x).
  Proof.
    intros Positive. pose proof (exp_pos x). destruct f; cbn [curve_error activate]; try nra.
    - pose proof (ln_increasing 1 (1 + exp x)) as L. rewrite ln_1 in L. lra.
    - pose proof (Rinv_0_lt_compat _ (sqrt_lt_R0 _ (Positive eq_refl))). lra.
  Qed.

  Lemma computes_float v op y : few_terms op -> computes Real v op y -> computes Float32 v op y.
  Proof.
    destruct op as [f bias weights|a b|z a b]; intros Few; cbn [computes allowance].
    - intros (x & X & Y). exists x. split; eauto using near_wider, sum_error_nonnegative, curve_error_nonnegative.
    - intros N. eapply near_wider, Rle_trans, (product_error_bound 0 0); eauto; unfold product_error; rewrite Rabs_R0; auto using Rabs_pos. lra.
    - intros N. eapply near_wider, Rle_trans, (mix_error_bound 0 0 0); eauto; unfold mix_error; rewrite Rabs_R0; auto using Rabs_pos. lra.
  Qed.

  Hypothesis few : forall n op, In (n, op) (step_units net ++ readout_units net) -> few_terms op.

  Lemma solves_float v units : incl units (step_units net ++ readout_units net) -> solves Real v units -> solves Float32 v units.
  Proof. intros Units S n op I. split; [|easy]. apply computes_float; [eauto|now apply S]. Qed.

  Lemma step_float u x y : step net real u x y -> step net float u x y.
  Proof. intros (v & ? & ? & ?%solves_float & ?); [now exists v|apply incl_appl, incl_refl]. Qed.

  Lemma steps_float us : forall x z, steps net real us x z -> steps net float us x z.
  Proof. induction us; simpl; auto. intros x z (y & ? & ?). eauto using step_float. Qed.

  Lemma clearance_of_size x : 0 <= clearance (Rabs x).
  Proof. unfold clearance. by_cases. Qed.

  Lemma begins_float y : begins net real y -> begins net float y.
  Proof. intros (x & ?%steps_float & N). exists x. split; auto. intros s c ?%N. eapply near_wider, clearance_of_size. eauto. Qed.

  Lemma ends_float x v : ends net real x v -> ends net float x v.
  Proof. intros (y & ?%steps_float & ? & ?%solves_float); [now exists y|apply incl_appr, incl_refl]. Qed.

  Lemma answers_float v a : answers net real v a -> answers net float v a.
  Proof.
    unfold answers, in_band, is_bit. cbn [real float mode allowance]. destruct output_of.
    - intros (low & high & I & Low & High). exists low, high.
      repeat split; auto; [intros t ?%Low|intros t ?%High]; pose proof (clearance_of_size (Q2R t)); lra.
    - intros (l & x & ? & ? & Greatest). exists l, x. repeat split; auto. intros ? ? ?%Greatest. unfold clearance. by_cases.
    - intros (l & ? & Bits). exists l. split; auto. unfold clearance.
      induction Bits as [|? ? ? ? [[]|[]]]; constructor; auto; [left|right]; split; auto; lra.
  Qed.

  Lemma goes_on_float M w q x s : goes_on net real M w q x s -> goes_on net float M w q x s.
  Proof.
    unfold goes_on. destruct cases; auto. intros (guard & targets & ? & ? & Applies). exists guard, targets. repeat split; auto.
    intros pattern [|(v & a & ?%ends_float & ?%answers_float & ?)]%Applies; eauto 6.
  Qed.

  Lemma arrives_float M w q x : arrives net real M w q x -> arrives net float M w q x.
  Proof.
    induction 1 as [|w q x s a q' y _ IH G%goes_on_float O (b & u & ? & ? & ?%step_float)]; [now apply arrives_first, begins_float|].
    apply (arrives_next _ _ _ _ _ _ _ _ _ _ IH G O). now exists b, u.
  Qed.

  Theorem float32_includes_real M max_length : follows net float M max_length -> follows net real M max_length.
  Proof. intros F w q x v a Short Counts ?%arrives_float ?%ends_float ?%answers_float. eauto. Qed.
End Runs.
