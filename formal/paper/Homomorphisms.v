(** Lemma 1 and Propositions 6 and 7 hold if the domain of ψ is closed, and the recorder shows that it must be. *)
From Coq Require Import Lra Lia ClassicalEpsilon.
From Rncproof Require Export Counterexamples.

Lemma tends_to_converges N u x l : tends_to N u x l -> converges (size N) (orbit N u x) l.
Proof.
  unfold tends_to. induction (size N) as [|k IH]; intros each eps E; [exists O; intros t _ i; lia|].
  apply (eventually_both (IH (fun i I => each i (Nat.lt_lt_succ_r _ _ I)) eps E) (each k (le_n _) eps E)).
  intros t earlier last. exact (below_S _ _ earlier last).
Qed.

Section Closed.
  Context {A Q : Type} (N : network) (input : grounding A) (target : Q -> A -> Q) (psi : grounding Q) (e : vector).
  Hypothesis commutes : homomorphism N input target psi.
  Hypothesis closed : closed_domain psi.
  Hypothesis identity : identity_input input target e.

  Definition maps_to (x : vector) (q : Q) : Prop := domain psi x /\ letter psi x = q.

  Lemma maps_step x q u : maps_to x q -> domain input u -> maps_to (step N x u) (target q (letter input u)).
  Proof. intros [X <-] U. now apply commutes. Qed.

  Lemma maps_identity x q : maps_to x q -> maps_to (step N x e) q.
  Proof. intros X. rewrite <- (proj2 identity q). apply maps_step; [exact X|apply identity]. Qed.

  Lemma maps_orbit x q t : maps_to x q -> maps_to (orbit N e x t) q.
  Proof. intros X. induction t; [exact X|now apply maps_identity]. Qed.

  Lemma maps_limit xs l q : converges (size N) xs l -> (forall t, maps_to (xs t) q) -> maps_to l q.
  Proof.
    destruct commutes as (_ & <- & _ & constant & _). intros C all.
    assert (L : domain psi l) by (apply closed; intros d [t near]%C; exists (xs t); split; [apply all|auto]).
    split; auto. destruct (constant l L) as (d & [t near]%C & same), (all t) as [? <-]. symmetry. auto.
  Qed.

  Lemma maps_tends x l q : tends_to N e x l -> maps_to x q -> maps_to l q.
  Proof. intros C%tends_to_converges X. apply (maps_limit _ _ _ C). intros. now apply maps_orbit. Qed.

  Lemma maps_related x y : related N input (domain psi) e x y -> exists q, maps_to x q /\ maps_to y q.
  Proof.
    induction 1 as [x y l X Y to_x to_y|x y u v _ (q & X & Y) U V same|x y _ (q & X & Y)
      |x y z _ (q & X & _ & <-) _ (r & [_ <-] & Z)]; eauto.
    - destruct (maps_tends x l _ to_x (conj X eq_refl)), (maps_tends y l _ to_y (conj Y eq_refl)).
      exists (letter psi l). now repeat split.
    - exists (target q (letter input u)). split; [|rewrite same]; now apply maps_step.
  Qed.

  Hypothesis RNC : rnc N.

  Lemma maps_settled x q : maps_to x q -> maps_to (limit N e x) q.
  Proof.
    intros X. apply (maps_limit _ _ _ (limit_spec N e RNC x)).
    induction t; [exact X|now apply maps_identity, maps_identity].
  Qed.

  (** The digits [d] name a fixpoint that ψ maps to [q]. *)
  Definition names (d : list digit) (q : Q) : Prop :=
    exists x, fixed N e x /\ digits N e (size N) x = d /\ maps_to x q.

  Lemma names_unique d q r : names d q -> names d r -> q = r.
  Proof.
    intros (x & X & <- & inside & <-) (y & Y & same & ? & <-). destruct commutes as (_ & E & _ & constant & _).
    destruct (constant x inside) as (eps & ? & near). symmetry. apply near; auto.
    rewrite E. apply agree_close, (digits_injective N e RNC); auto.
  Qed.

  Lemma names_settled x q : maps_to x q -> names (digits N e (size N) (limit N e x)) q.
  Proof. intros X. exists (limit N e x). auto using limit_is_fixed, maps_settled. Qed.

  (** An empty target has no ψ on the digits, so some state must be given. *)
  Lemma closed_cascade (some : inhabited Q) : cascade_represents target (size N).
  Proof.
    destruct commutes as (letters & _ & states & _). destruct (choice _ letters) as [input_for grounded].
    assert (chosen : forall d q, names d q -> epsilon some (names d) = q).
    { intros d q D. apply (names_unique d); auto. apply epsilon_spec. eauto. }
    exists (transition N e input_for), (fun d => exists q, names d q), (fun d => epsilon some (names d)). split.
    - intros q. destruct (states q) as [x X%names_settled]. eauto.
    - intros d [q D]. rewrite (chosen d q D). destruct D as (x & X & <- & image).
      split; [unfold digits; now rewrite map_length, seq_length|]. intros a. rewrite transition_digits by auto.
      destruct (grounded a) as [U spelt]. pose proof (maps_step x q _ image U) as after. rewrite spelt in after.
      apply maps_identity, names_settled in after. eauto.
  Qed.
End Closed.

Theorem proposition_6 : Proposition_6.
Proof.
  intros A Q N input target psi e x l H C E X L. split.
  - intros t. now apply (maps_orbit N input target psi e H E x _ t).
  - now apply (maps_tends N input target psi e H C E x).
Qed.

Theorem proposition_7 : Proposition_7.
Proof.
  intros A Q N input target psi e x y H C E R.
  now destruct (maps_related N input target psi e H C E x y R) as (q & [_ ->] & [_ ->]).
Qed.

Theorem lemma_1 : Lemma_1.
Proof.
  intros A Q N input target psi e RNC H C E.
  exact (closed_cascade N input target psi e H C E RNC (inhabits (letter psi e))).
Qed.

(** * The recorder's reachable states are not closed *)

Lemma represents_sum n : cascade_represents Z.add n -> has_cascade sum n.
Proof.
  intros (delta & states & psi & all & commutes). destruct (all 0%Z) as (first & S & zero).
  exists delta, first, psi. split; [now apply commutes|]. intros word. rewrite <- (Z.add_0_l (sum word)), <- zero.
  clear zero. revert first S. induction word as [|a word IH]; intros d S; simpl; [lia|].
  destruct (proj2 (commutes d S) a) as [S' E]. rewrite (IH _ S'), E. lia.
Qed.

Lemma recorder_forgets x : tends_to recorder (fun _ => 0) x (fun _ => 0).
Proof.
  destruct (propositions_4_and_5 recorder (fun _ => 0) x recorder_plus) as (l & C & fixed).
  destruct (proposition_8 (1 / 4) 0) as [c only]; [lra|].
  assert (zero : fixpoint (1 / 4) 0 0) by (unfold fixpoint; now rewrite Rmult_0_r, Rplus_0_r, tanh_0).
  intros i I. apply only in zero as [->|[]]. destruct (proj1 (only _) (fixed i I)) as [E|[]].
  specialize (C i I). now rewrite <- E in C.
Qed.

Theorem homomorphism_without_margin : Homomorphism_without_margin.
Proof.
  set (code (z : Z) := z). assert (injective : forall a b, code a = code b -> a = b) by auto.
  set (input := integers code (inhabits 0%Z)). pose proof (decoder_spec code sum injective) as decoded.
  set (after word (_ : nat) := record code word).
  assert (reached : forall word, domain (decoder code sum) (after word)) by (intros word; now exists word).
  exists input, (decoder code sum), (fun _ => 0). split; [apply recorder_plus|]. split; [|split; [|split]].
  - split; [now apply integers_onto|]. split; auto. split; [|split; [now apply decoder_constant|]].
    + intros q. exists (after [q]). split; auto. rewrite (decoded _ [q]) by reflexivity. simpl. lia.
    + intros x u [word X] U. pose proof (recorder_step code (inhabits 0%Z) x u word X U) as E.
      split; [eexists; exact E|]. rewrite (decoded _ _ E), (decoded _ _ X), sum_app. cbn [sum fold_right].
      now rewrite Z.add_0_r.
  - assert (U : domain input (fun _ => 0)) by now exists 0%Z.
    split; auto. intros q. apply integers_spec, eq_IZR in U. fold input in U. unfold code in U. lia.
  - intros n ?%represents_sum. now apply sum_without_margin with n.
  - exists (after []), (after [1%Z]), (fun _ => 0). repeat split; auto using recorder_forgets.
    now rewrite (decoded (after []) []), (decoded (after [1%Z]) [1%Z]).
Qed.
