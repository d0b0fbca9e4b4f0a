(** Running a model's programs in an arithmetic: images of states, and the readout. *)
From Rncproof Require Export Outputs Tables.

(** * Weights *)

Definition used (weights : list (name * Q)) : list (name * Q) := filter (fun t => nonzero (snd t)) weights.

Lemma nonzero_terms v bias weights :
  filter (fun t => nonzero (fst t)) (terms v bias weights) =
  row_terms (filter nonzero bias) (map snd (used weights)) (map v (map fst (used weights))).
Proof.
  unfold terms, row_terms, used. rewrite filter_app. f_equal.
  - induction bias as [|b bias IH]; simpl; auto. destruct (nonzero b); simpl; congruence.
  - induction weights as [|[n w] weights IH]; simpl; auto. destruct (nonzero w); simpl; congruence.
Qed.

Lemma total_nonzero ts : total Rmult (filter (fun t => nonzero (fst t)) ts) = total Rmult ts.
Proof.
  induction ts as [|[w s] ts IH]; simpl; auto. unfold nonzero at 1. destruct (Z.eqb_spec (Qnum w) 0) as [E|]; simpl; [|lra].
  unfold Q2R. rewrite E. lra.
Qed.

(** Takes the weight of [n] out of a list. Dense rows list their sources alike, so it is usually the first. *)
Fixpoint take (n : name) (weights : list (name * Q)) : Q * list (name * Q) :=
  match weights with
  | [] => (0%Q, [])
  | (n', w) :: rest => if (n =? n')%string then (w, rest) else let (found, rest) := take n rest in (found, (n', w) :: rest)
  end.

Fixpoint subtract (a b : list (name * Q)) : list (name * Q) :=
  match a with
  | [] => map (fun '(n, w) => (n, (- w)%Q)) b
  | (n, w) :: a => let (w', b) := take n b in (n, add w (- w')) :: subtract a b
  end.

Lemma take_ok v n b : total Rmult (terms v [] b) = Q2R (fst (take n b)) * v n + total Rmult (terms v [] (snd (take n b))).
Proof.
  unfold terms. induction b as [|[n' w] b IH]; simpl in *; [reals; lra|].
  destruct (String.eqb_spec n n') as [->|]; [|destruct take]; simpl in *; lra.
Qed.

Lemma subtract_ok v a : forall b,
  total Rmult (terms v [] (subtract a b)) = total Rmult (terms v [] a) - total Rmult (terms v [] b).
Proof.
  induction a as [|[n w] a IH]; intros b; cbn [subtract].
  - unfold terms. induction b as [|[n w] b IH]; simpl in *; reals; lra.
  - rewrite (take_ok v n b). destruct take as [w' b']. specialize (IH b'). unfold terms in *. cbn [map app total fst snd] in *. reals. lra.
Qed.

Lemma difference_total v bias bias' a b :
  total Rmult (terms v [add (sum_of bias) (- sum_of bias')] (subtract a b)) =
  total Rmult (terms v bias a) - total Rmult (terms v bias' b).
Proof.
  pose proof (subtract_ok v a b) as S. unfold terms in *. rewrite !total_app, (bias_total bias), (bias_total bias').
  cbn [map app total] in *. reals. lra.
Qed.

(** * What an output depends on *)

Definition names_read (op : operation) : list name :=
  match op with Sum _ _ weights => map fst (used weights) | Product a b => [a; b] | Mix z a b => [z; a; b] end.

Definition output_names (o : output) : list name :=
  match o with Thresholds x _ _ => [x] | Argmax heads => map snd heads | Bits xs => xs end.

(** For each of the names, whether the output or a readout unit reads it. *)
Definition observed_among (net : model) (ns : list name) : list bool :=
  let mark := fold_left (fun read n => put (name_key n) tt read) in
  let read := fold_left (fun read unit => mark (names_read (snd unit)) read) (readout_units net) Empty in
  let read := mark (output_names (output_of net)) read in
  map (fun n => if get (name_key n) read then true else false) ns.

Section Programs.
  Context {A Row : Type}.
  Variables (D : domain A Row) (opts : options) (net : model) (coordinates : list name).

  (** * Programs with their names resolved *)

  Inductive code := SumCode (f : curve) (sources : list key) (row : Row) | ProductCode (a b : key) | MixCode (z a b : key).

  Definition keys_of (d : directory) (weights : list (name * Q)) : list key := map (slot d) (map fst (used weights)).
  Definition row_of (bias : list Q) (weights : list (name * Q)) : Row := prepare D (filter nonzero bias) (map snd (used weights)).

  Definition code_of (d : directory) (op : operation) : code :=
    match op with
    | Sum f bias weights => SumCode f (keys_of d weights) (row_of bias weights)
    | Product a b => ProductCode (slot d a) (slot d b)
    | Mix z a b => MixCode (slot d z) (slot d a) (slot d b)
    end.

  Definition compile_units (d : directory) (units : program) : list (name * key * code) :=
    map (fun '(n, op) => (n, slot d n, code_of d op)) units.

  Record compiled := {
    slots : directory; state_keys : list key; next_keys : list key; input_keys : list key; observed : list bool;
    step_code : list (name * key * code); readout_code : list (name * key * code); readout_table : trie operation }.

  Definition compile : compiled :=
    let d := directory_of (coordinates ++ inputs net ++ map fst (step_units net ++ readout_units net)) in
    {| slots := d; state_keys := map (slot d) coordinates; next_keys := map (slot d) (map primed coordinates);
       input_keys := map (slot d) (inputs net); observed := observed_among net coordinates;
       step_code := compile_units d (step_units net);
       readout_code := compile_units d (readout_units net); readout_table := by_name (readout_units net) |}.

  (** * Units *)

  Definition fetch (store : trie A) (k : key) : result A := present Shape (get k store).

  Fixpoint load (keys : list key) (l : list A) (store : trie A) : result (trie A) :=
    match keys, l with
    | [], [] => Ok store
    | k :: keys, a :: l => do _ <- test_source D a; load keys l (put k a store)
    | _, _ => Reject Shape []
    end.

  Definition slack (row : Row) (sources : list A) : result Q := if is_float32 (mode opts) then float_error D row sources else Ok 0%Q.

  Definition evaluate (m : Z) (store : trie A) (c : code) : result A :=
    match c with
    | SumCode f keys row =>
        do sources <- collect (fetch store) keys;
        do sum <- unit_sum D m row sources;
        apply_curve D m f sum
    | ProductCode a b => do a <- fetch store a; do b <- fetch store b; multiply D m a b
    | MixCode z a b => do z <- fetch store z; do a <- fetch store a; do b <- fetch store b; blend D m z a b
    end.

  Fixpoint execute (m : Z) (units : list (name * key * code)) (store : trie A) : result (trie A) :=
    match units with
    | [] => Ok store
    | (n, k, c) :: units => do a <- located (AtUnit n) (evaluate m store c); execute m units (put k a store)
    end.

  (** * Images and readouts *)

  (** A state form: its number of symbols, and one [A] for each coordinate. *)
  Definition state_form := (Z * list A)%type.
  Definition of_box (b : box) : state_form := (0%Z, map (enter D) b).
  Definition of_region (r : region) : result state_form := do l <- collect (enter_span D) r; Ok (0%Z, l).
  Definition renewed (Y : state_form) : state_form := renew D (fst Y) (snd Y).
  Definition perturb (d : Q) (Y : state_form) : state_form := (fst Y, map (fun a => widen D d (round D a)) (snd Y)).

  Definition start_form : result state_form :=
    do cs <- collect (fun s => present Shape (lookup s (start net))) coordinates;
    Ok (of_box (map (fun c => spread (clearance_of (mode opts) (Qabs c)) (point c)) cs)).

  Section Compiled.
    Variable P : compiled.

    Definition advance (Y : state_form) (input : box) : result state_form :=
      do store <- load (state_keys P) (snd Y) Empty;
      do store <- load (input_keys P) (map (enter D) input) store;
      do store <- execute (fst Y) (step_code P) store;
      do l <- collect (fetch store) (next_keys P);
      Ok (fst Y, l).

    Definition image (Y : state_form) (input : box) : result state_form := do Y <- advance Y input; Ok (perturb (noise opts) Y).

    Fixpoint images (us : list (list Q)) (Y : state_form) : result state_form :=
      match us with [] => Ok Y | u :: us => do Y <- image Y (map point u); images us Y end.

    Definition linear_unit (n : name) : option (list Q * list (name * Q)) :=
      match get (name_key n) (readout_table P) with Some (Sum Linear bias weights) => Some (bias, weights) | _ => None end.

    Definition slack_of (store : trie A) bias weights : result Q :=
      if is_float32 (mode opts)
      then do sources <- collect (fetch store) (keys_of (slots P) weights); slack (row_of bias weights) sources
      else Ok 0%Q.

    Definition linear_bounds (m : Z) (store : trie A) (d : Q) bias weights : result interval :=
      do sources <- collect (fetch store) (keys_of (slots P) weights);
      present Range (finite (bounds D (tighten D (widen D d (add_up D m (row_of bias weights) sources))))).

    Definition difference_of (m : Z) (store : trie A) (x y : name) : result interval :=
      if (x =? y)%string then Ok (point 0) else
      match linear_unit x, linear_unit y with
      | Some (bias, a), Some (bias', b) =>
          do d <- slack_of store bias a;
          do d' <- slack_of store bias' b;
          linear_bounds m store (add d d') [add (sum_of bias) (- sum_of bias')] (subtract a b)
      | _, _ => linear_bounds m store 0 [] [(x, 1%Q); (y, (- (1))%Q)]
      end.

    Definition test_observed (Y : state_form) : result unit :=
      each (fun '(read, a) => if read : bool then do _ <- present Range (finite (bounds D a)); Ok tt else Ok tt)
        (combine (observed P) (snd Y)).

    Definition read_out (Y : state_form) : result view :=
      do _ <- test_observed Y;
      do store <- load (state_keys P) (snd Y) Empty;
      do store <- execute (fst Y) (readout_code P) store;
      Ok {| enclosure x := match get (slot (slots P) x) store with Some a => finite (bounds D a) | None => None end;
            difference x y := match difference_of (fst Y) store x y with Ok i => Some i | Reject _ _ => None end |}.

    Definition judge (Y : state_form) : result view := do Y <- images (suffix net) Y; read_out Y.
  End Compiled.

  (** * Soundness *)

  Variable holds : list R -> A -> R -> Prop.
  Hypothesis laws : sound D (mode opts) holds.

  Definition obeys (v : values) (units : program) : Prop := forall n op, In (n, op) units -> computes (mode opts) v op (v n).

  Lemma solves_obeys v units : solves (mode opts) v units -> obeys v units.
  Proof. intros S n op I. now apply S. Qed.

  Section Stores.
    Variables (d : directory) (m : Z) (eps : list R) (v : values).
    Hypothesis E : symbols m eps.

    Definition agrees (store : trie A) : Prop := forall n a, get (slot d n) store = Some a -> holds eps a (v n).

    Lemma empty_agrees : agrees Empty.
    Proof. intros n a. now rewrite get_empty. Qed.

    Lemma put_agrees store n a : agrees store -> holds eps a (v n) -> agrees (put (slot d n) a store).
    Proof.
      intros S H n' b. destruct (string_dec n' n) as [->|N]; [rewrite get_put_same; congruence|].
      rewrite get_put_other; eauto using slot_injective.
    Qed.

    Lemma load_agrees ns : forall l store store', agrees store -> Forall2 (holds eps) l (map v ns) ->
      load (map (slot d) ns) l store = Ok store' -> agrees store'.
    Proof.
      induction ns as [|n ns IH]; intros l store store' S F L; inversion F; subst; cbn [map load] in L; passed; auto.
      eapply IH; [|eassumption..]. now apply put_agrees.
    Qed.

    Lemma fetch_all store ns : agrees store -> forall l, collect (fetch store) (map (slot d) ns) = Ok l -> Forall2 (holds eps) l (map v ns).
    Proof. intros S. unfold fetch. induction ns; simpl; intros; passed; auto. Qed.

    Lemma slack_ok store bias weights sources e : agrees store -> collect (fetch store) (keys_of d weights) = Ok sources ->
      slack (row_of bias weights) sources = Ok e -> allowance (mode opts) (sum_error (terms v bias weights)) <= Q2R e.
    Proof.
      intros S F%fetch_all; auto. rewrite allowance_eq. unfold slack, sum_error. destruct is_float32; intros; passed; [|reals; lra].
      rewrite nonzero_terms. eapply (float_error_ok _ _ _ laws); eauto. now rewrite !map_length.
    Qed.

    Lemma sum_ok store bias weights sources e x : agrees store -> collect (fetch store) (keys_of d weights) = Ok sources ->
      near (Q2R e) (total Rmult (terms v bias weights)) x -> holds eps (tighten D (widen D e (add_up D m (row_of bias weights) sources))) x.
    Proof.
      intros S F%fetch_all N; auto. rewrite <- total_nonzero, nonzero_terms in N.
      eapply (tighten_ok _ _ _ laws), (widen_ok _ _ _ laws); eauto. now apply (add_up_ok _ _ _ laws).
    Qed.

    Lemma unit_sum_holds store bias weights sources a x : agrees store -> collect (fetch store) (keys_of d weights) = Ok sources ->
      unit_sum D m (row_of bias weights) sources = Ok a ->
      near (allowance (mode opts) (sum_error (terms v bias weights))) (total Rmult (terms v bias weights)) x -> holds eps a x.
    Proof.
      intros S F%fetch_all Run N; auto. unfold sum_error in N. rewrite <- total_nonzero, nonzero_terms in N.
      eapply (unit_sum_ok _ _ _ laws); [exact E| |exact F|exact Run|exact N]. now rewrite !map_length.
    Qed.

    Lemma evaluate_ok store op a y : agrees store -> computes (mode opts) v op y -> evaluate m store (code_of d op) = Ok a ->
      holds eps a y /\ (mode opts = Exact -> defined v op).
    Proof.
      intros S C Run. destruct op as [f bias weights| |]; cbn [code_of evaluate] in Run; passed.
      - destruct C as (x & X & Y). eapply (apply_curve_ok _ _ _ laws) with (x := x) in Run as [Positive H]; eauto using unit_sum_holds.
        split; auto. intros M. rewrite M in X. apply near_exactly in X as ->. destruct f; simpl; auto.
      - unfold fetch in *. passed. split; [|easy]. eapply (multiply_ok _ _ _ laws) in Run; eauto.
      - unfold fetch in *. passed. split; [|easy]. eapply (blend_ok _ _ _ laws) in Run; eauto.
    Qed.

    Lemma execute_ok units : obeys v units -> forall store store', agrees store ->
      execute m (compile_units d units) store = Ok store' -> agrees store' /\ solves (mode opts) v units.
    Proof.
      induction units as [|[n op] units IH]; intros O store store' S Run; cbn [compile_units map execute] in Run; passed; [easy|].
      pose proof (O n op (or_introl eq_refl)) as C. destruct (evaluate_ok store op a (v n)) as [H Defined]; auto.
      apply IH in Run as [S' Rest]; auto using put_agrees; [|intros ? ? ?; apply O; now right].
      split; auto. intros ? ? [[= <- <-]|]; auto.
    Qed.
  End Stores.

  Definition represents (Y : state_form) (x : values) : Prop :=
    exists eps, symbols (fst Y) eps /\ Forall2 (holds eps) (snd Y) (map x coordinates).

  Lemma enter_all eps b xs : inside b xs -> Forall2 (holds eps) (map (enter D) b) xs.
  Proof. intros I. apply (Forall2_map_l _ _ _ _ _ I), (enter_ok _ _ _ laws). Qed.

  Lemma of_box_ok b x : inside b (map x coordinates) -> represents (of_box b) x.
  Proof. exists []. split; [now split|now apply enter_all]. Qed.

  Lemma enter_spans eps r xs : lies_in r xs -> forall l, collect (enter_span D) r = Ok l -> Forall2 (holds eps) l xs.
  Proof. induction 1; cbn [collect]; intros; passed; constructor; auto. eapply (enter_span_ok _ _ _ laws); eauto. Qed.

  Lemma of_region_ok r Y x : of_region r = Ok Y -> lies_in r (map x coordinates) -> represents Y x.
  Proof. unfold of_region. intros. passed. exists []. split; [now split|eapply enter_spans; eauto]. Qed.

  Lemma bounds_inside Y x : represents Y x -> lies_in (map (bounds D) (snd Y)) (map x coordinates).
  Proof. intros (eps & _ & F). apply (Forall2_map_l _ _ _ _ _ F), (bounds_ok _ _ _ laws). Qed.

  Lemma renewed_ok Y x : represents Y x -> represents (renewed Y) x.
  Proof. intros (eps & E & F). apply (renew_ok _ _ _ laws _ _ _ _ E F). Qed.

  Lemma perturb_ok d Y x y : represents Y x -> (forall s, In s coordinates -> near (Q2R d) (x s) (y s)) -> represents (perturb d Y) y.
  Proof.
    intros (eps & E & F) N. exists eps. split; auto. cbn [perturb snd]. revert F N. generalize (snd Y).
    induction coordinates as [|s rest IH]; intros l F N; inversion F; simpl in *; constructor; auto.
    eapply (widen_ok _ _ _ laws); eauto. now apply (round_ok _ _ _ laws).
  Qed.

  Lemma start_form_ok Y x : start_form = Ok Y ->
    (forall s c, lookup s (start net) = Some c -> near (allowance (mode opts) (clearance (Rabs (Q2R c)))) (Q2R c) (x s)) ->
    represents Y x.
  Proof.
    unfold start_form. intros S N. destruct collect as [cs|] eqn:C; passed. apply collect_ok in C. apply of_box_ok.
    induction C; constructor; auto. passed. eapply within_spread, near_wider, clearance_of_ok; auto using within_point. reals. lra.
  Qed.

  Lemma coordinates_are_states Y : start_form = Ok Y -> incl coordinates (map fst (start net)).
  Proof.
    unfold start_form. intros S s I. destruct collect as [cs|] eqn:C; passed.
    destruct (Forall2_In _ _ _ _ (collect_ok _ _ _ C) I) as (c & _ & L%present_ok%lookup_In). apply (in_map fst _ _ L).
  Qed.

  Hypothesis known : incl coordinates (map fst (start net)).

  Lemma same_coordinates x v : same_state net x v -> map x coordinates = map v coordinates.
  Proof. intros S. apply map_ext_in. intros. symmetry. auto. Qed.

  Theorem advance_ok Y Y' input x v : represents Y x -> same_state net x v -> inside input (map v (inputs net)) ->
    obeys v (step_units net) -> advance compile Y input = Ok Y' ->
    represents Y' (fun s => v (primed s)) /\ solves (mode opts) v (step_units net).
  Proof.
    unfold advance. intros (eps & E & F) S I O Run. rewrite (same_coordinates _ _ S) in F.
    destruct (load _ (snd Y) _) as [s1|] eqn:L1; [|easy]. destruct (load _ _ s1) as [s2|] eqn:L2; [|easy].
    destruct execute as [s3|] eqn:Units; [|easy]. destruct collect as [l|] eqn:Next; passed.
    apply (load_agrees _ eps v) in L1, L2; auto using empty_agrees, enter_all.
    apply (execute_ok _ _ eps v) in Units as [S3 Solved]; auto. split; auto. exists eps. split; auto.
    rewrite <- map_map. eapply fetch_all; eauto.
  Qed.

  Theorem image_ok Y Y' input u x y : represents Y x -> inside input u -> step net opts u x y ->
    image compile Y input = Ok Y' -> represents Y' y.
  Proof.
    unfold image. intros X I (v & S & <- & O%solves_obeys & N) Run. passed. eapply perturb_ok; [eapply advance_ok; eauto|]. simpl. auto.
  Qed.

  Lemma images_ok us : forall Y Y' x y, represents Y x -> steps net opts us x y -> images compile us Y = Ok Y' -> represents Y' y.
  Proof.
    induction us as [|u us IH]; simpl; intros Y Y' x z X S Run; passed; [now subst|].
    destruct S as (y & S & Rest). eauto using image_ok, inside_points.
  Qed.

  Lemma linear_unit_ok store eps v x bias weights e : agrees (slots compile) eps v store -> obeys v (readout_units net) ->
    linear_unit compile x = Some (bias, weights) -> slack_of compile store bias weights = Ok e ->
    near (Q2R e) (total Rmult (terms v bias weights)) (v x).
  Proof.
    unfold linear_unit, slack_of. intros S O L Slack. change (readout_table compile) with (by_name (readout_units net)) in L.
    rewrite by_name_ok in L. destruct lookup as [[[]| |]|] eqn:Found; inversion L; subst.
    apply lookup_In, O in Found as (y & N & Y). replace (v x) with y.
    2: { symmetry. destruct (mode opts); now apply near_exactly, Y. }
    apply (near_wider _ _ _ _ N). destruct (is_float32 (mode opts)) eqn:F; passed; [eapply slack_ok; eauto|].
    rewrite allowance_eq, F, Q2R_zero. lra.
  Qed.

  Lemma difference_of_ok m eps v store x y i : symbols m eps -> agrees (slots compile) eps v store -> obeys v (readout_units net) ->
    difference_of compile m store x y = Ok i -> within i (v x - v y).
  Proof.
    intros E S O. assert (forall d bias weights, near (Q2R d) (total Rmult (terms v bias weights)) (v x - v y) ->
      linear_bounds compile m store d bias weights = Ok i -> within i (v x - v y)) as Linear.
    { unfold linear_bounds. intros. passed. eapply finite_ok, (bounds_ok _ _ _ laws), sum_ok; eauto. }
    unfold difference_of. destruct (String.eqb_spec x y) as [->|_]; [intros; passed; split; simpl; reals; lra|].
    destruct (linear_unit compile x) as [[bias a]|] eqn:X; [destruct (linear_unit compile y) as [[bias' b]|] eqn:Y|].
    2, 3: apply Linear; unfold near; cbn [terms map app total]; reals; lra.
    destruct (slack_of _ _ bias a) eqn:Sx; [|easy]. destruct (slack_of _ _ bias' b) eqn:Sy; [|easy]. apply Linear.
    eapply linear_unit_ok in Sx, Sy; eauto. rewrite difference_total, Q2R_add. unfold near in *. lra.
  Qed.

  Theorem read_out_ok Y w x v : represents Y x -> same_state net x v -> obeys v (readout_units net) ->
    read_out compile Y = Ok w -> faithful w v /\ solves (mode opts) v (readout_units net).
  Proof.
    unfold read_out. intros (eps & E & F) S O Run. rewrite (same_coordinates _ _ S) in F.
    destruct test_observed; [|easy]. destruct load as [s1|] eqn:L; [|easy]. destruct execute as [store|] eqn:Units; passed.
    apply (load_agrees _ eps v) in L; auto using empty_agrees. apply (execute_ok _ _ eps v) in Units as [Store Solved]; auto.
    split; auto. split; cbn [enclosure difference].
    - intros n i. destruct get eqn:G; [|easy]. intros Finite. eapply (finite_ok _ _ _ Finite), (bounds_ok _ _ _ laws), Store, G.
    - intros a b i. destruct difference_of eqn:G; intros [= <-]. eapply difference_of_ok; eauto.
  Qed.

  Theorem judge_ok Y w x v : represents Y x -> ends net opts x v -> judge compile Y = Ok w -> faithful w v.
  Proof.
    unfold judge. intros X (y & Steps & S & O%solves_obeys) Run. passed. eapply read_out_ok with (x := y); eauto using images_ok.
  Qed.
End Programs.
