(** Section 10, "Frames": the sums of a state form that lands in a box, and the state form that leaves one. *)
From Rncproof Require Export Programs.

(** The matrices P and G, as lists of rows. The rules are sound whatever they are. *)
Record frame := { directions : list (list Q); gains : list (list Q) }.

Definition weigh (xs : list R) (weights : list Q) : R := total Rmult (combine weights xs).

(** P x. *)
Definition project (F : frame) (xs : list R) : list R := map (weigh xs) (directions F).

Lemma weigh_opposite weights : forall xs, weigh xs (map Qopp weights) = - weigh xs weights.
Proof. unfold weigh. induction weights as [|w weights IH]; intros [|x xs]; simpl; rewrite ?IH, ?Q2R_opp; lra. Qed.

Lemma weigh_zeros n : forall weights, weigh (repeat 0 n) weights = 0.
Proof. unfold weigh. induction n as [|n IH]; intros [|w weights]; simpl; rewrite ?IH; lra. Qed.

Section Frames.
  Context {A Row : Type}.
  Variable D : domain A Row.

  (** The weights of P Y, of d = t - P x, and of y = x + G d. *)
  Record frame_rows := { sum_rows : list Row; d_rows : list Row; y_rows : list Row }.

  Definition rows_of (F : frame) : frame_rows :=
    {| sum_rows := map (prepare D []) (directions F);
       d_rows := map (fun p => prepare D [] (1%Q :: map Qopp p)) (directions F);
       y_rows := map (fun g => prepare D [] (1%Q :: g)) (gains F) |}.

  (** The sum is bounded only if each unbounded source has the weight 0. *)
  Definition tight_sum (m : Z) (row : Row) (sources : list A) : result A :=
    let a := tighten D (add_up D m row sources) in
    do _ <- present Range (finite (bounds D a));
    do _ <- test_source D a;
    Ok a.

  (** For each row and its own first source, the sum of that and the [shared] sources. *)
  Fixpoint adjust (m : Z) (rows : list Row) (own shared : list A) : result (list A) :=
    match rows, own with
    | [], [] => Ok []
    | row :: rows, a :: own => do b <- tight_sum m row (a :: shared); do rest <- adjust m rows own shared; Ok (b :: rest)
    | _, _ => Reject Shape []
    end.

  Definition sums_of (F : frame_rows) (Y : state_form) : result region :=
    collect (fun row => do a <- tight_sum (fst Y) row (snd Y); Ok (bounds D a)) (sum_rows F).

  Definition leave (F : frame_rows) (sums : box) (piece : region) : result state_form :=
    do entered <- collect (enter_span D) piece;
    let (m, all) := renew D 0 (entered ++ map (enter D) sums) in
    let (x, t) := (firstn (length piece) all, skipn (length piece) all) in
    do _ <- each (test_source D) all;
    do d <- adjust m (d_rows F) t x;
    do y <- adjust m (y_rows F) (map (bounded_part D) x) d;
    Ok (m, map (fun '(x, y) => confine D x y) (combine x y)).

  (** * Soundness *)

  Variables (opts : options) (coordinates : list name) (holds : list R -> A -> R -> Prop).
  Hypothesis laws : sound D (mode opts) holds.

  Section Symbols.
    Variables (m : Z) (eps : list R).
    Hypothesis E : symbols m eps.

    Lemma tight_sum_ok weights l xs a : tight_sum m (prepare D [] weights) l = Ok a -> Forall2 (holds eps) l xs ->
      holds eps a (weigh xs weights).
    Proof. unfold tight_sum. intros. passed. now apply (tighten_ok _ _ _ laws m), (add_up_ok _ _ _ laws m eps []). Qed.

    Lemma d_holds_zero x xs P : Forall2 (holds eps) x xs -> forall t d, Forall2 (holds eps) t (map (weigh xs) P) ->
      adjust m (map (fun p => prepare D [] (1%Q :: map Qopp p)) P) t x = Ok d -> Forall2 (holds eps) d (repeat 0 (length P)).
    Proof.
      intros X. induction P as [|p P IH]; intros t d T Run; inversion T; subst; cbn [map adjust] in Run; passed; constructor; eauto.
      replace 0 with (Q2R 1 * weigh xs p + weigh xs (map Qopp p)) by (rewrite weigh_opposite, Q2R_one; lra).
      apply (tight_sum_ok (1%Q :: _) _ (_ :: _) _ ltac:(eassumption)). now constructor.
    Qed.

    Lemma y_holds_state d k x xs : Forall2 (holds eps) d (repeat 0 k) -> Forall2 (holds eps) x xs -> forall G y,
      adjust m (map (fun g => prepare D [] (1%Q :: g)) G) (map (bounded_part D) x) d = Ok y ->
      Forall2 (holds eps) (map (fun '(x, y) => confine D x y) (combine x y)) xs.
    Proof.
      intros Zero. induction 1 as [|a v x xs V _ IH]; intros [|g G] y Run; cbn [map adjust] in Run; passed; constructor; eauto.
      destruct (confine_ok _ _ _ laws _ _ _ V) as (v0 & V0 & Confined). apply Confined.
      replace v0 with (Q2R 1 * v0 + weigh (repeat 0 k) g) by (rewrite weigh_zeros, Q2R_one; lra).
      apply (tight_sum_ok (1%Q :: _) _ (_ :: _) _ ltac:(eassumption)). now constructor.
    Qed.
  End Symbols.

  Theorem sums_of_ok F Y x found : sums_of (rows_of F) Y = Ok found -> represents coordinates holds Y x ->
    lies_in found (project F (map x coordinates)).
  Proof.
    unfold sums_of, project. cbn [rows_of sum_rows]. intros Run (eps & E & X). revert found Run.
    induction (directions F) as [|p P IH]; cbn [map collect]; intros; passed; constructor; [|now apply IH].
    eapply (bounds_ok _ _ _ laws), tight_sum_ok; eauto.
  Qed.

  Theorem leave_ok F sums piece Y x : leave (rows_of F) sums piece = Ok Y ->
    lies_in piece (map x coordinates) -> inside sums (project F (map x coordinates)) -> represents coordinates holds Y x.
  Proof.
    unfold leave. intros Run P S. destruct collect as [entered|] eqn:X0; [|easy]. apply (enter_spans D opts holds laws [] _ _ P) in X0.
    destruct (renew_ok _ _ _ laws 0%Z [] _ _ ltac:(now split) (Forall2_app X0 (enter_all D opts holds laws _ _ _ S))) as (eps & E & All).
    destruct renew as [m all]. rewrite (Forall2_length _ _ _ P) in Run. apply Forall2_split in All as [X T].
    passed. exists eps. split; auto. cbn [rows_of d_rows y_rows fst snd] in *. eauto using y_holds_state, d_holds_zero.
  Qed.
End Frames.
