(** Fast look-up: tries for names and indices, and functions that remember their values. *)
From Rncproof Require Export Results.

(** * Tries *)

Definition key := list bool.
Inductive trie (A : Type) := Empty | Node (here : option A) (left right : trie A).
Arguments Empty {A}.
Arguments Node {A}.

Fixpoint get {A} (k : key) (t : trie A) : option A :=
  match t, k with
  | Empty, _ => None
  | Node here _ _, [] => here
  | Node _ l r, b :: k => get k (if b then r else l)
  end.

Fixpoint put {A} (k : key) (a : A) (t : trie A) : trie A :=
  let '(here, l, r) := match t with Empty => (None, Empty, Empty) | Node here l r => (here, l, r) end in
  match k with
  | [] => Node (Some a) l r
  | false :: k => Node here (put k a l) r
  | true :: k => Node here l (put k a r)
  end.

Lemma get_empty {A} k : get k (@Empty A) = None.
Proof. now destruct k. Qed.

Lemma get_put_same {A} k (a : A) : forall t, get k (put k a t) = Some a.
Proof. induction k as [|[] k IH]; intros []; simpl; auto. Qed.

Lemma get_put_other {A} k (a : A) : forall k' t, k' <> k -> get k' (put k a t) = get k' t.
Proof.
  induction k as [|[] k IH]; intros [|[] k'] [] H; simpl; rewrite ?IH, ?get_empty; congruence.
Qed.

(** * Lists, by index *)

Fixpoint positive_key (p : positive) : key :=
  match p with xH => [] | xO p => false :: positive_key p | xI p => true :: positive_key p end.

Lemma positive_key_injective p : forall q, positive_key p = positive_key q -> p = q.
Proof. induction p; intros [] H; inversion H; f_equal; auto. Qed.

Fixpoint number_from {A} (p : positive) (l : list A) : trie A :=
  match l with [] => Empty | a :: l => put (positive_key p) a (number_from (Pos.succ p) l) end.

Definition vector {A} (l : list A) : trie A := number_from 1 l.
Definition item {A} (t : trie A) (i : N) : option A := get (positive_key (N.succ_pos i)) t.

Lemma number_from_ok {A} (l : list A) : forall p q i,
  (Pos.to_nat q = Pos.to_nat p + i)%nat -> get (positive_key q) (number_from p l) = nth_error l i.
Proof.
  induction l as [|a l IH]; intros p q [|i] H; simpl; try apply get_empty.
  - replace q with p by lia. apply get_put_same.
  - rewrite get_put_other; [apply IH; lia|]. intros E%positive_key_injective. lia.
Qed.

Lemma item_vector {A} (l : list A) i : item (vector l) i = nth_error l (N.to_nat i).
Proof. apply number_from_ok. pose proof (N.succ_pos_spec i). lia. Qed.

Definition item_or {A} (default : A) (t : trie A) (i : N) : A :=
  match item t i with Some a => a | None => default end.

Lemma item_or_vector {A} (d : A) l i : item_or d (vector l) i = nth (N.to_nat i) l d.
Proof. unfold item_or. rewrite item_vector. apply nth_default_eq. Qed.

(** * Names *)

Fixpoint name_key (s : string) : key :=
  match s with
  | EmptyString => []
  | String (Ascii a b c d e f g h) s => a :: b :: c :: d :: e :: f :: g :: h :: name_key s
  end.

Lemma name_key_injective s : forall t, name_key s = name_key t -> s = t.
Proof. induction s as [|[] s IH]; intros [|[] t] H; inversion H; f_equal; auto. Qed.

Definition by_name {A} (table : list (string * A)) : trie A :=
  fold_right (fun '(n, a) => put (name_key n) a) Empty table.

Lemma by_name_ok {A} (table : list (string * A)) n : get (name_key n) (by_name table) = lookup n table.
Proof.
  induction table as [|[k a] table IH]; simpl; [apply get_empty|].
  destruct (String.eqb_spec n k) as [->|]; [apply get_put_same|]. rewrite get_put_other; auto using name_key_injective.
Qed.

Lemma lookup_In {A} (table : list (string * A)) n a : lookup n table = Some a -> In (n, a) table.
Proof. induction table as [|[k b] table IH]; simpl; [easy|]. destruct (String.eqb_spec n k); [left; congruence|auto]. Qed.

(** A directory gives each of its names a short key, made from its position. *)
Record directory := { positions : trie N; names : trie name }.

Definition directory_of (all : list name) : directory :=
  let add '(i, t) n := (N.succ i, put (name_key n) i t) in
  {| positions := snd (fold_left add all (0%N, Empty)); names := vector all |}.

(** The position is tested, so that distinct names get distinct keys from any directory. *)
Definition slot (d : directory) (n : name) : key :=
  let long := name_key n in
  match get long (positions d) with
  | Some i => if (item_or "" (names d) i =? n)%string then true :: positive_key (N.succ_pos i) else false :: long
  | None => false :: long
  end.

Lemma slot_cases d n :
  slot d n = false :: name_key n \/
  exists i, slot d n = true :: positive_key (N.succ_pos i) /\ item_or ""%string (names d) i = n.
Proof. unfold slot. destruct get as [i|]; auto. destruct (String.eqb_spec (item_or ""%string (names d) i) n); eauto. Qed.

Lemma slot_injective d n n' : slot d n = slot d n' -> n = n'.
Proof.
  destruct (slot_cases d n) as [->|(i & -> & <-)], (slot_cases d n') as [->|(j & -> & <-)]; intros [=H].
  - now apply name_key_injective.
  - unfold item_or, item. now rewrite H.
Qed.

(** * Functions on integers that remember their values *)

(** A lazy search tree: each value is computed when it is first asked for. *)
CoInductive memo (A : Type) := Known (at_ : Z) (a : A) | Fork (middle : Z) (below above : memo A).
Arguments Known {A}.
Arguments Fork {A}.

CoFixpoint tabulate {A} (f : Z -> A) (low high : Z) : memo A :=
  if (high <=? low + 1)%Z then Known low (f low)
  else let middle := ((low + high) / 2)%Z in Fork middle (tabulate f low middle) (tabulate f middle high).

Fixpoint descend {A} (depth : nat) (f : Z -> A) (t : memo A) (j : Z) : A :=
  match depth with
  | O => f j
  | S depth =>
      match t with
      | Known i a => if (i =? j)%Z then a else f j
      | Fork middle below above => descend depth f (if (j <? middle)%Z then below else above) j
      end
  end.

Lemma descend_ok {A} (f : Z -> A) j depth : forall low high, descend depth f (tabulate f low high) j = f j.
Proof.
  induction depth as [|depth IH]; intros; simpl; auto. destruct (high <=? low + 1)%Z.
  - destruct (Z.eqb_spec low j); congruence.
  - destruct (j <? _)%Z; apply IH.
Qed.

Record table (A : Type) := { entry_of : Z -> A; entries : memo A }.
Definition remember {A} (f : Z -> A) (low high : Z) : table A := {| entry_of := f; entries := tabulate f low high |}.
Definition recall {A} (t : table A) (j : Z) : A := descend 32 (entry_of A t) (entries A t) j.

Lemma recall_remember {A} (f : Z -> A) low high j : recall (remember f low high) j = f j.
Proof. apply descend_ok. Qed.
