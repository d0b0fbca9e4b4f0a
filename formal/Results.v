(** The outcome of a rule, and rules over lists. *)
From Coq Require Export Bool Lia Lra.
From Rncproof Require Export Spec.

(** The rules of section 6 that this checker applies, and the limit of section 8 on the size of an enclosure. *)
Inductive rule := Shape | Start | Step | Output | Domain | Overflow | Range | Length | Witness | Limit.

Inductive place := InBox (i : N) | OnLetter (a : letter) | AtUnit (n : name).

Inductive result (A : Type) := Ok (a : A) | Reject (broken : rule) (places : list place).
Arguments Ok {A}.
Arguments Reject {A}.

Notation "'do' x <- r ; rest" := (match r with Ok x => rest | Reject broken places => Reject broken places end)
  (at level 200, x name, r at level 100, rest at level 200).

Definition require (broken : rule) (condition : bool) : result unit :=
  if condition then Ok tt else Reject broken [].

Definition present {A} (broken : rule) (o : option A) : result A :=
  match o with Some a => Ok a | None => Reject broken [] end.

Definition located {A} (p : place) (r : result A) : result A :=
  match r with Ok a => Ok a | Reject broken places => Reject broken (p :: places) end.

Definition passes {A} (r : result A) : Prop := exists a, r = Ok a.

Lemma require_ok broken condition u : require broken condition = Ok u -> condition = true.
Proof. now destruct condition. Qed.

Lemma present_ok {A} broken o (a : A) : present broken o = Ok a -> o = Some a.
Proof. destruct o; simpl; congruence. Qed.

Lemma located_ok {A} p r (a : A) : located p r = Ok a -> r = Ok a.
Proof. destruct r; simpl; congruence. Qed.

Lemma Ok_injective {A} (a b : A) : Ok a = Ok b -> a = b.
Proof. congruence. Qed.

(** Takes apart each hypothesis that says that a sequence of rules passed. *)
Ltac passed :=
  repeat match goal with
  | u : unit |- _ => destruct u
  | H : Reject _ _ = Ok _ |- _ => discriminate H
  | H : Ok tt = Ok tt |- _ => clear H
  | H : Ok _ = Ok _ |- _ => apply Ok_injective in H; try subst
  | H : require _ _ = Ok _ |- _ => apply require_ok in H
  | H : present _ _ = Ok _ |- _ => apply present_ok in H
  | H : located _ _ = Ok _ |- _ => apply located_ok in H
  | H : _ && _ = true |- _ => apply andb_prop in H; destruct H
  | H : match ?r with Ok _ => _ | Reject _ _ => _ end = Ok _ |- _ => destruct r eqn:?; [|discriminate H]
  end.

Fixpoint each {A} (check : A -> result unit) (l : list A) : result unit :=
  match l with [] => Ok tt | a :: l => do _ <- check a; each check l end.

Lemma each_ok {A} check (l : list A) a : each check l = Ok tt -> In a l -> check a = Ok tt.
Proof. induction l; simpl; intros H []; passed; subst; auto. Qed.

Fixpoint collect {A B} (f : A -> result B) (l : list A) : result (list B) :=
  match l with [] => Ok [] | a :: l => do b <- f a; do bs <- collect f l; Ok (b :: bs) end.

Lemma collect_ok {A B} (f : A -> result B) l : forall bs, collect f l = Ok bs -> Forall2 (fun a b => f a = Ok b) l bs.
Proof. induction l; simpl; intros; passed; auto. Qed.

(** The lists are equally long, and each pair passes. *)
Fixpoint all2 {A B} (test : A -> B -> bool) (l : list A) (l' : list B) : bool :=
  match l, l' with
  | [], [] => true
  | a :: l, b :: l' => test a b && all2 test l l'
  | _, _ => false
  end.

Lemma all2_ok {A B} (test : A -> B -> bool) l : forall l', all2 test l l' = true -> Forall2 (fun a b => test a b = true) l l'.
Proof. induction l; intros [|b l'] H; simpl in H; try discriminate; passed; auto. Qed.

Lemma Forall2_map {A B C D} (P : C -> D -> Prop) (f : A -> C) (g : B -> D) (Q : A -> B -> Prop) l l' :
  Forall2 Q l l' -> (forall a b, Q a b -> P (f a) (g b)) -> Forall2 P (map f l) (map g l').
Proof. induction 1; simpl; auto. Qed.

Lemma Forall2_map_l {A B C} (P : C -> B -> Prop) (f : A -> C) (Q : A -> B -> Prop) l l' :
  Forall2 Q l l' -> (forall a b, Q a b -> P (f a) b) -> Forall2 P (map f l) l'.
Proof. induction 1; simpl; auto. Qed.

Lemma Forall2_maps {A B C} (P : B -> C -> Prop) (f : A -> B) (g : A -> C) l :
  (forall a, In a l -> P (f a) (g a)) -> Forall2 P (map f l) (map g l).
Proof. induction l; simpl; auto. Qed.

Lemma Forall2_nth {A B} (P : A -> B -> Prop) l l' a b : Forall2 P l l' -> P a b -> forall i, P (nth i l a) (nth i l' b).
Proof. induction 1; intros ? [|i]; simpl; auto. Qed.

Lemma Forall2_In {A B} (P : A -> B -> Prop) l l' a : Forall2 P l l' -> In a l -> exists b, In b l' /\ P a b.
Proof. induction 1 as [|? b ? ? ? ? IH]; simpl; intros []; subst; eauto. destruct IH as (c & ? & ?); eauto. Qed.

Lemma Forall2_length {A B} (P : A -> B -> Prop) l l' : Forall2 P l l' -> length l = length l'.
Proof. induction 1; simpl; auto. Qed.

Lemma Forall2_split {A B} (P : A -> B -> Prop) front back : forall l, Forall2 P l (front ++ back) ->
  Forall2 P (firstn (length front) l) front /\ Forall2 P (skipn (length front) l) back.
Proof. induction front as [|b front IH]; simpl; auto. inversion 1 as [|? ? rest]; subst. destruct (IH rest); auto. Qed.
