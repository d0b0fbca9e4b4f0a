(** A well-formed program has a solution, whatever its states and inputs are. *)
From Rncproof Require Export Domain Tables.

Definition sources (op : operation) : list name :=
  match op with Sum _ _ weights => map fst weights | Product a b => [a; b] | Mix z a b => [z; a; b] end.

Definition has (known : trie unit) (n : name) : bool := if get (name_key n) known then true else false.
Definition declare (n : name) (known : trie unit) : trie unit := put (name_key n) tt known.

(** Each name is new, and each unit reads only earlier names. *)
Fixpoint units_ordered (known : trie unit) (units : program) : bool :=
  match units with
  | [] => true
  | (n, op) :: units => negb (has known n) && forallb (has known) (sources op) && units_ordered (declare n known) units
  end.

Fixpoint ordered (known : trie unit) (inputs : list name) (units : program) : bool :=
  match inputs with
  | [] => units_ordered known units
  | n :: inputs => negb (has known n) && ordered (declare n known) inputs units
  end.

Definition well_formed (net : model) : bool :=
  let states := fold_right declare Empty (map fst (start net)) in
  ordered states (inputs net) (step_units net) && ordered states [] (readout_units net).

Definition assign (v : values) (n : name) (y : R) : values := fun n' => if (n' =? n)%string then y else v n'.
Definition extends (known : trie unit) (v0 v : values) : Prop := forall n, has known n = true -> v n = v0 n.
Definition exact_on (v : values) (units : program) : Prop := forall n op, In (n, op) units -> v n = value v op.

Lemma has_declare n n' known : has (declare n known) n' = (n' =? n)%string || has known n'.
Proof.
  unfold has, declare. destruct (String.eqb_spec n' n) as [->|]; [now rewrite get_put_same|].
  rewrite get_put_other; auto using name_key_injective.
Qed.

Lemma extends_assign known n y v0 v :
  negb (has known n) = true -> extends (declare n known) (assign v0 n y) v -> extends known v0 v /\ v n = y.
Proof.
  intros New E. split; [intros n' H|]; rewrite E; unfold assign; rewrite ?has_declare, ?String.eqb_refl, ?H; auto using orb_true_r.
  destruct (String.eqb_spec n' n) as [->|]; auto. now rewrite H in New.
Qed.

Lemma value_reads v v' op : (forall n, In n (sources op) -> v n = v' n) -> value v op = value v' op.
Proof.
  intros S. destruct op as [f bias weights| |]; simpl in *; [|rewrite !S; auto..]. unfold terms. do 3 f_equal.
  apply map_ext_in. intros [n w] I. f_equal. apply S, (in_map fst _ _ I).
Qed.

Lemma units_solvable units : forall known v0, units_ordered known units = true -> exists v, extends known v0 v /\ exact_on v units.
Proof.
  induction units as [|[n op] units IH]; intros known v0 O; [now exists v0|].
  apply andb_prop in O as [[New Reads]%andb_prop O]. rewrite forallb_forall in Reads.
  destruct (IH _ (assign v0 n (value v0 op)) O) as (v & [E N]%(extends_assign _ _ _ _ _ New) & Rest).
  exists v. split; auto. intros ? ? [[= <- <-]|]; auto. rewrite N. symmetry. apply value_reads. auto.
Qed.

Lemma solvable units inputs : forall known v0 u, ordered known inputs units = true -> length u = length inputs ->
  exists v, extends known v0 v /\ map v inputs = u /\ exact_on v units.
Proof.
  induction inputs as [|n inputs IH]; intros known v0 [|y u] O L; try easy.
  - destruct (units_solvable _ _ v0 O) as (v & ? & ?). eauto.
  - apply andb_prop in O as [New O].
    destruct (IH _ (assign v0 n y) u O (eq_add_S _ _ L)) as (v & [E <-]%(extends_assign _ _ _ _ _ New) & <- & Rest). eauto.
Qed.

Lemma states_declared l n : In n l -> has (fold_right declare Empty l) n = true.
Proof.
  induction l; intros []; cbn [fold_right]; rewrite has_declare; [subst; now rewrite String.eqb_refl|].
  rewrite IHl; auto using orb_true_r.
Qed.

Lemma exact_computes mode v op : is_float32 mode = false -> computes mode v op (value v op).
Proof.
  intros M. assert (forall e x, near (allowance mode e) x x) by (intros; rewrite allowance_eq, M; unfold near; lra).
  destruct op; simpl; eauto.
Qed.

Theorem step_solvable net x u : well_formed net = true -> length u = length (inputs net) ->
  exists v, same_state net x v /\ map v (inputs net) = u /\ exact_on v (step_units net).
Proof.
  intros [O _]%andb_prop L. destruct (solvable _ _ _ x u O L) as (v & E & Rest). exists v. split; auto.
  intros s S. now apply E, states_declared.
Qed.

Theorem readout_solvable net x : well_formed net = true -> exists v, same_state net x v /\ exact_on v (readout_units net).
Proof.
  intros [_ O]%andb_prop. destruct (solvable _ _ _ x [] O eq_refl) as (v & E & _ & Rest). exists v. split; auto.
  intros s S. now apply E, states_declared.
Qed.
