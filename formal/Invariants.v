(** Box and carried invariants (sections 4, 6, 10 and 11): their rules, and the induction that makes them a proof. *)
From Rncproof Require Export Frames.

(** * Trees *)

Inductive target := Nowhere | Into (i : N) | Cut (i : nat) (c : Q) (low high : target).

Inductive tree (L : Type) :=
  | Leaf (l : L)
  | Split (i : nat) (c : Q) (low high : tree L)
  | SplitInput (i : nat) (c : Q) (low high : tree L).
Arguments Leaf {L}. Arguments Split {L}. Arguments SplitInput {L}.

Inductive landing :=
  | Null
  | Open
  | Land (t : target)
  | Carry (trees : list (tree landing))
  | Slice (i j : nat) (c : Q) (low high : landing)
  | Then (named : list (N * landing)).

(** [distance] and [live] are not in the file. The reader supplies them as hints, and the rules test them.
    [framed] has a box's [frame] and [sums]. *)
Record entry := {
  owner : N; limits : region; framed : option (N * box); step_trees : list (tree landing); output_tree : tree unit; distance : N }.
Record invariant := { carried : bool; frames : list frame; first : landing; boxes : list entry; live : list bool }.

Fixpoint change {I} (i : nat) (f : I -> I) (b : list I) : list I :=
  match b, i with [], _ => [] | x :: b, O => f x :: b | x :: b, S i => x :: change i f b end.

(** The halves of a box or of a region. *)
Definition lower_half {End} (i : nat) (c : End) : list (End * End) -> list (End * End) := change i (fun x => (fst x, c)).
Definition upper_half {End} (i : nat) (c : End) : list (End * End) -> list (End * End) := change i (fun x => (c, snd x)).

Lemma halves {End} (has : End * End -> R -> Prop) c b xs : (forall j x, has j x -> has (fst j, c) x \/ has (c, snd j) x) ->
  Forall2 has b xs -> forall i, Forall2 has (lower_half i c b) xs \/ Forall2 has (upper_half i c b) xs.
Proof.
  intros Divides. induction 1 as [|j x b xs X B IH]; intros [|i]; try (left; constructor; fail).
  - destruct (Divides j x X); [left|right]; now constructor.
  - destruct (IH i); [left|right]; now constructor.
Qed.

Lemma box_halves c b xs : inside b xs -> forall i, inside (lower_half i c b) xs \/ inside (upper_half i c b) xs.
Proof. apply halves. simpl. intros. lra. Qed.

Lemma region_halves c r xs : lies_in r xs -> forall i, lies_in (lower_half i (Some c) r) xs \/ lies_in (upper_half i (Some c) r) xs.
Proof. apply halves. intros s x []. destruct (Rle_dec x (Q2R c)); [left|right]; split; auto; simpl; lra. Qed.

Fixpoint leaves {L} (check : region -> box -> L -> result unit) (piece : region) (input : box) (t : tree L) : result unit :=
  match t with
  | Leaf l => check piece input l
  | Split i c low high =>
      do _ <- leaves check (lower_half i (Some c) piece) input low; leaves check (upper_half i (Some c) piece) input high
  | SplitInput i c low high => do _ <- leaves check piece (lower_half i c input) low; leaves check piece (upper_half i c input) high
  end.

Lemma leaves_ok {L} check xs u (t : tree L) : forall piece input, leaves check piece input t = Ok tt -> lies_in piece xs -> inside input u ->
  exists piece input l, check piece input l = Ok tt /\ lies_in piece xs /\ inside input u.
Proof.
  induction t as [l|i c|i c]; cbn [leaves]; intros piece input Run P I; passed;
    [eauto 6|destruct (region_halves c _ _ P i); eauto|destruct (box_halves c _ _ I i); eauto].
Qed.

Definition at_least (c : Q) (s : span) : bool := match fst s with Some l => Qle_bool c l | None => false end.
Definition at_most (c : Q) (s : span) : bool := match snd s with Some h => Qle_bool h c | None => false end.

Definition includes (outer inner : span) : bool :=
  match fst outer with Some l => at_least l inner | None => true end &&
  match snd outer with Some h => at_most h inner | None => true end.

Lemma includes_ok outer inner x : includes outer inner = true -> in_span inner x -> in_span outer x.
Proof.
  unfold includes, at_least, at_most, in_span. intros [L H]%andb_prop []. split.
  - destruct (fst outer), (fst inner); try easy. apply at_most_ok in L. lra.
  - destruct (snd outer), (snd inner); try easy. apply at_most_ok in H. lra.
Qed.

Definition contains : region -> region -> bool := all2 includes.

Lemma contains_ok outer inner : contains outer inner = true -> forall xs, lies_in inner xs -> lies_in outer xs.
Proof.
  intros C%all2_ok. induction C as [|o i ? ? ? _ IH]; intros xs I; inversion I; constructor; [eauto using includes_ok|now apply IH].
Qed.

Section Invariants.
  Context {A Row : Type}.
  Variables (D : domain A Row) (opts : options) (net : model) (coordinates : list name) (M : machine).
  Variables (max_length : option N) (inv : invariant).

  (** Carried steps round the place of a cut. Any place is sound. *)
  Variable place_of_cut : Q -> Q.

  (** What is worked out once, before any rule. *)
  Record tables := {
    code_ : @compiled Row; state_table : trie state; live_table : trie bool; box_table : trie entry; letter_table : trie box;
    frame_table : trie (@frame_rows Row) }.

  Definition tables_of : tables :=
    {| code_ := compile D net coordinates; state_table := vector (states M); live_table := vector (live inv);
       box_table := vector (boxes inv); letter_table := by_name (alphabet net); frame_table := vector (map (rows_of D) (frames inv)) |}.

  Section Rules.
    Variable T : tables.

    Definition state_of (q : N) : state := item_or no_state (state_table T) q.
    Definition is_live (s : N) : bool := item_or true (live_table T) s.

    (** The states that a run may go on from after arriving at [q], unless a case's label is [excluded]. *)
    Definition continuations (excluded : label -> bool) (q : N) : list N :=
      match cases (state_of q) with
      | None => [q]
      | Some all => flat_map (fun '(guard, targets) => match guard with Some l => if excluded l then [] else targets | None => targets end) all
      end.

    (** [q] asks nothing, and has no live continuation. *)
    Definition idle (q : N) : bool :=
      if asks (state_of q) then false else forallb (fun s => negb (is_live s)) (continuations (fun _ => false) q).

    Definition liveness_closed : bool :=
      all2 (fun (alive : bool) s => alive || forallb (fun q => match q with Some q => idle q | None => true end) (next s)) (live inv) (states M).

    (** "Landing" and "Leaving" of "Frames" in section 10. *)
    Definition check_sums (broken : rule) (b : entry) (Y : state_form) : result unit :=
      match framed b with
      | None => Ok tt
      | Some (i, sums) =>
          do F <- present Shape (item (frame_table T) i);
          do found <- sums_of D F Y;
          require broken (contains (map span_of sums) found)
      end.

    Definition leaving (b : entry) (piece : region) : result state_form :=
      match framed b with
      | None => do Y <- of_region D piece; Ok (renewed D Y)
      | Some (i, sums) => do F <- present Shape (item (frame_table T) i); leave D F sums piece
      end.

    (** [k] is the distance of the tree, and [Y] is what the cuts above it leave of the intervals of [whole]. *)
    Fixpoint cover (broken : rule) (k s : N) (whole : state_form) (Y : region) (t : target) : result unit :=
      match t with
      | Nowhere => Reject broken []
      | Into i =>
          do b <- present Shape (item (box_table T) i);
          do _ <- require broken ((owner b =? s)%N && contains (limits b) Y);
          do _ <- check_sums broken b whole;
          require Length (distance b <=? k)%N
      | Cut i c low high =>
          let c := place_of_cut c in
          do x <- present Shape (nth_error Y i);
          if at_most c x then cover broken k s whole Y low
          else if at_least c x then cover broken k s whole Y high
          else do _ <- cover broken k s whole (lower_half i (Some c) Y) low; cover broken k s whole (upper_half i (Some c) Y) high
      end.

    Definition beyond (k : N) : bool := match max_length with Some n => (n <? k)%N | None => false end.

    Section Arrivals.
      (** [accepts k q Y l]: the landing [l], at the distance [k], accepts [Y] arriving at [q]. *)
      Variable accepts : N -> N -> @state_form A -> landing -> result unit.

      Definition step_leaf (k q : N) (source : region -> result state_form) (piece : region) (input : box) (l : landing) : result unit :=
        if match l with Open => beyond k | Null => idle q | _ => false end then Ok tt
        else do X <- source piece; do Y <- image D opts (code_ T) X input; accepts k q Y l.

      Fixpoint each_letter (k : N) source (piece : region) (moves : list (letter * option N)) (trees : list (tree landing)) : result unit :=
        match moves, trees with
        | [], _ => Ok tt
        | _, [] => Reject Shape []
        | (a, None) :: moves, _ :: trees => each_letter k source piece moves trees
        | (a, Some q) :: moves, t :: trees =>
            do input <- present Shape (get (name_key a) (letter_table T));
            do _ <- located (OnLetter a) (leaves (step_leaf (N.succ k) q source) piece input t);
            each_letter k source piece moves trees
        end.

      Definition go_on (k s : N) source (piece : region) (trees : list (tree landing)) : result unit :=
        each_letter k source piece (combine (letters M) (next (state_of s))) trees.

      (** Part 3 of "Rules" in section 10. *)
      Fixpoint settle (broken : rule) (k s : N) (Y : state_form) (l : landing) : result unit :=
        match l with
        | Land t => cover broken k s Y (map (bounds D) (snd Y)) t
        | Carry trees => let Y := renewed D Y in go_on k s (fun _ => Ok Y) [] trees
        | Slice i j c low high =>
            do parts <- slice D (fst Y) i j c (snd Y);
            do _ <- each (test_source D) (fst parts ++ snd parts);
            do _ <- settle broken k s (fst Y, fst parts) low;
            settle broken k s (fst Y, snd parts) high
        | _ => Reject Shape []
        end.
    End Arrivals.

    Definition meets_output (q : N) (w : view) : result unit :=
      require Output match asks (state_of q) with Some patterns => meets net opts w patterns | None => true end.

    Definition needs_judging (q : state) : bool :=
      match asks q, cases q with
      | Some _, _ => true
      | None, Some all => existsb labelled all
      | None, None => false
      end.

    (** Part 1. It gives the labels that are excluded. *)
    Definition judged (q : N) (Y : state_form) : result (label -> bool) :=
      if needs_judging (state_of q)
      then do w <- judge D opts net (code_ T) Y; do _ <- meets_output q w; Ok (excludes net opts w)
      else Ok (fun _ => false).

    Definition named_by (q : N) (l : landing) : list (N * landing) :=
      filter (fun pair => match snd pair with Null => false | _ => true end) match l with Then named => named | _ => [(q, l)] end.

    (** Part 2, and part 3 for each state that is named. *)
    Definition branches accepts (broken : rule) (excluded : label -> bool) (k q : N) (Y : state_form) (l : landing) : result unit :=
      let named := named_by q l in
      do _ <- require broken (forallb (fun s => negb (is_live s) || existsb (fun pair => (fst pair =? s)%N) named) (continuations excluded q));
      each (fun '(s, l) => settle accepts broken k s Y l) named.

    (** A box invariant judges its boxes, and so an image need only land in one. *)
    Fixpoint accept (broken : rule) (depth : nat) (k q : N) (Y : state_form) (l : landing) : result unit :=
      match depth, l with
      | O, _ => Reject Shape []
      | _, Open => Reject Length []
      | S depth, _ =>
          if carried inv then do excluded <- judged q Y; branches (accept Step depth) broken excluded k q Y l
          else match l, cases (state_of q) with
               | Land t, None => cover broken k q Y (map (bounds D) (snd Y)) t
               | Null, _ => require broken (idle q)
               | _, _ => Reject Shape []
               end
      end.

    (** More than the lists that a landing may nest. *)
    Definition deepest : nat := 100.

    Definition check_start : result unit :=
      do Y <- start_form D opts net coordinates;
      do Y <- images D opts (code_ T) (prefix net) Y;
      if ignore_empty opts then branches (accept Step deepest) Start (fun _ => false) 0 (initial M) Y (first inv)
      else accept Start deepest 0 (initial M) Y (first inv).

    Definition check_steps (b : entry) : result unit :=
      go_on (accept Step deepest) (distance b) (owner b) (leaving b) (limits b) (step_trees b).

    Definition check_output (b : entry) : result unit :=
      if negb (carried inv) && needs_judging (state_of (owner b))
      then leaves (fun piece _ _ => do Y <- of_region D piece; do _ <- judged (owner b) Y; Ok tt) (limits b) [] (output_tree b)
      else Ok tt.

    Fixpoint each_box (check : entry -> result unit) (i : N) (l : list entry) : result unit :=
      match l with [] => Ok tt | b :: l => do _ <- located (InBox i) (check b); each_box check (N.succ i) l end.
  End Rules.

  Definition check_invariant : result unit :=
    let T := tables_of in
    do _ <- require Shape (liveness_closed T);
    do _ <- check_start T;
    do _ <- each_box (check_steps T) 0 (boxes inv);
    each_box (check_output T) 0 (boxes inv).

  (** * Why the rules imply the claim *)

  Variable holds : list R -> A -> R -> Prop.
  Hypothesis laws : sound D (mode opts) holds.
  Local Opaque deepest.
  Local Notation T := tables_of.
  Local Notation represents := (represents coordinates holds).

  Lemma state_of_eq q : state_of T q = state_at M q.
  Proof. apply item_or_vector. Qed.

  Lemma each_box_ok check b l : forall i, each_box check i l = Ok tt -> In b l -> check b = Ok tt.
  Proof. induction l; simpl; intros i H []; passed; subst; eauto. Qed.

  Lemma continuations_ok excluded w q x s : goes_on net opts M w q x s ->
    (forall l, ignored opts w \/ (exists v a, ends net opts x v /\ answers net opts v a /\ matches net l a) -> excluded l = false) ->
    In s (continuations T excluded q).
  Proof.
    unfold goes_on, continuations. rewrite state_of_eq. destruct cases as [all|]; [|simpl; auto].
    intros (guard & targets & I & S & G) E. apply in_flat_map. exists (guard, targets). split; auto.
    destruct guard as [l|]; auto. rewrite E; auto.
  Qed.

  Lemma idle_stays w q x s : idle T q = true -> goes_on net opts M w q x s -> is_live T s = false.
  Proof.
    unfold idle. destruct asks; [easy|]. rewrite forallb_forall. intros I G. apply negb_true_iff, I. eapply continuations_ok; eauto.
  Qed.

  Lemma not_live_stays s a q : liveness_closed T = true -> is_live T s = false -> offers M s a q -> idle T q = true.
  Proof.
    intros C%all2_ok L O%in_combine_r. apply Forall2_nth with (a := true) (b := no_state) (i := N.to_nat s) in C; auto.
    unfold is_live in L. cbn [T live_table] in L. rewrite item_or_vector in L. rewrite L in C.
    apply (proj1 (forallb_forall _ _) C _ O).
  Qed.

  (** The state [x] has its sums in those of the box [b], if that has any. *)
  Definition has_sums (b : entry) (x : values) : Prop :=
    forall i sums F, framed b = Some (i, sums) -> nth_error (frames inv) (N.to_nat i) = Some F -> inside sums (project F (map x coordinates)).

  Lemma frame_table_eq i : item (frame_table T) i = option_map (rows_of D) (nth_error (frames inv) (N.to_nat i)).
  Proof. cbn [T frame_table]. rewrite item_vector. apply nth_error_map. Qed.

  Lemma check_sums_ok broken b Y x : check_sums T broken b Y = Ok tt -> represents Y x -> has_sums b x.
  Proof.
    unfold check_sums. intros Run X i sums F B Found. rewrite B, frame_table_eq, Found in Run. cbn [option_map present] in Run.
    passed. eapply lies_in_box, contains_ok, sums_of_ok; eauto.
  Qed.

  Lemma leaving_ok b piece Y x : leaving T b piece = Ok Y -> lies_in piece (map x coordinates) -> has_sums b x -> represents Y x.
  Proof.
    unfold leaving, has_sums. intros Run P S. destruct (framed b) as [[i sums]|]; [|passed; eapply renewed_ok, of_region_ok; eauto].
    rewrite frame_table_eq in Run. destruct nth_error eqn:Found; [|easy]. cbn [option_map present] in Run.
    eapply leave_ok; eauto.
  Qed.

  Lemma cover_ok broken k s whole x t : represents whole x -> forall Y, cover T broken k s whole Y t = Ok tt -> lies_in Y (map x coordinates) ->
    exists b, In b (boxes inv) /\ owner b = s /\ (distance b <= k)%N /\ lies_in (limits b) (map x coordinates) /\ has_sums b x.
  Proof.
    intros X. induction t as [|i|i c low Low high High]; cbn [cover]; intros Y Run I; [easy| |].
    - destruct (item _ i) as [b|] eqn:B; [|easy]. cbn [present] in Run. passed. exists b.
      cbn [T box_table] in B. rewrite item_vector in B. rewrite <- N.eqb_eq, <- N.leb_le. eauto 8 using nth_error_In, contains_ok, check_sums_ok.
    - destruct nth_error; [|easy]. cbn [present] in Run. destruct at_most; [eauto|]. destruct at_least; [eauto|].
      passed. destruct (region_halves (place_of_cut c) _ _ I i); eauto.
  Qed.

  Lemma each_letter_ok accepts k source piece a q input moves : forall trees,
    each_letter T accepts k source piece moves trees = Ok tt -> In (a, Some q) moves -> lookup a (alphabet net) = Some input ->
    exists t, leaves (step_leaf T accepts (N.succ k) q source) piece input t = Ok tt.
  Proof.
    rewrite <- by_name_ok. induction moves as [|[a' [q'|]] moves IH]; intros [|t trees] Run I L; cbn [each_letter] in Run;
      try easy; destruct I as [I|I]; try easy; passed; eauto.
    injection I as -> ->. exists t. cbn [T letter_table] in *. congruence.
  Qed.

  Hypothesis known : incl coordinates (map fst (start net)).
  Hypothesis closed : liveness_closed T = true.
  Hypothesis steps_pass : forall b, In b (boxes inv) -> check_steps T b = Ok tt.
  Hypothesis outputs_pass : forall b, In b (boxes inv) -> check_output T b = Ok tt.

  (** After [n] letters, going on from [s] with the network's state [x] is covered by some step trees. *)
  Inductive ready (n : nat) (s : N) (x : values) : Prop :=
    | not_live : is_live T s = false -> ready n s x
    | has_trees depth k source piece xs trees : (N.to_nat k <= n)%nat ->
        go_on T (accept T Step depth) k s source piece trees = Ok tt -> lies_in piece xs ->
        (forall piece Y, lies_in piece xs -> source piece = Ok Y -> represents Y x) -> ready n s x.

  (** An arrival is safe if its answers are allowed, and it is ready wherever it may go on from. *)
  Definition safe (w : list letter) (q : N) (x : values) : Prop :=
    (~ ignored opts w -> forall v a, ends net opts x v -> answers net opts v a -> allows net (state_at M q) a) /\
    forall s, goes_on net opts M w q x s -> ready (length w) s x.

  Lemma idle_safe w q x : idle T q = true -> safe w q x.
  Proof.
    intros I. split; [|eauto using not_live, idle_stays]. intros _ v a _ _ patterns Asks.
    unfold idle in I. now rewrite state_of_eq, Asks in I.
  Qed.

  Lemma box_ready n b x : In b (boxes inv) -> (N.to_nat (distance b) <= n)%nat -> lies_in (limits b) (map x coordinates) -> has_sums b x ->
    ready n (owner b) x.
  Proof. intros B%steps_pass K I S. eapply has_trees; eauto using leaving_ok. Qed.

  Lemma settle_ready depth broken n k s Y l x : settle T (accept T Step depth) broken k s Y l = Ok tt ->
    (N.to_nat k <= n)%nat -> represents Y x -> ready n s x.
  Proof.
    intros Run K. revert Y Run. induction l as [| |t|trees|i j c low Low high High|]; intros Y Run X; try easy; cbn [settle] in Run.
    - eapply cover_ok in Run as (b & B & <- & K' & I & S); [|eassumption|eapply bounds_inside; eauto]. apply box_ready; auto. lia.
    - eapply has_trees with (xs := []); eauto; [constructor|]. intros ? ? _ [= <-]. eapply renewed_ok; eauto.
    - destruct slice as [parts|] eqn:Parts; passed. destruct X as (eps & E & X).
      destruct (slice_ok _ _ _ laws _ _ _ _ _ _ _ _ E X Parts) as (eps' & E' & [Held|Held]); [eapply Low|eapply High]; eauto; now exists eps'.
  Qed.

  Lemma branches_ready depth broken excluded n k q Y l x s : branches T (accept T Step depth) broken excluded k q Y l = Ok tt ->
    (N.to_nat k <= n)%nat -> represents Y x -> In s (continuations T excluded q) -> ready n s x.
  Proof.
    unfold branches. intros Run K X S. destruct forallb eqn:Named; [|easy]. rewrite forallb_forall in Named.
    apply Named, orb_prop in S as [L%negb_true_iff|([s' l'] & I & E%N.eqb_eq)%existsb_exists]; [now apply not_live|].
    simpl in E. subst s'. apply (each_ok _ _ _ Run) in I. apply (settle_ready _ _ _ _ _ _ _ _ I K X).
  Qed.

  Lemma judged_ok q Y x excluded v a : judged T q Y = Ok excluded -> represents Y x -> ends net opts x v -> answers net opts v a ->
    allows net (state_at M q) a /\ forall l, matches net l a -> excluded l = false.
  Proof.
    unfold judged, meets_output, allows. rewrite state_of_eq. intros Run X V Answer. destruct needs_judging eqn:Needs; passed.
    - assert (faithful a0 v) by (eapply judge_ok; eauto). split; [|eauto using excludes_ok].
      intros patterns Asks. rewrite Asks in *. eauto using meets_ok.
    - split; auto. intros patterns Asks. unfold needs_judging in Needs. now rewrite Asks in Needs.
  Qed.

  Lemma box_allows b x v a : carried inv = false -> In b (boxes inv) -> lies_in (limits b) (map x coordinates) ->
    ends net opts x v -> answers net opts v a -> allows net (state_at M (owner b)) a.
  Proof.
    intros Kind B%outputs_pass I V Answer. unfold check_output in B. rewrite Kind, state_of_eq in B.
    destruct needs_judging eqn:Needs; cbn [negb andb] in B.
    - eapply leaves_ok in B as (piece & _ & _ & Run & P & _); eauto; [|constructor]. passed.
      eapply judged_ok; eauto. eapply of_region_ok; eauto.
    - intros patterns Asks. unfold needs_judging in Needs. now rewrite Asks in Needs.
  Qed.

  Lemma accept_safe broken depth k q Y l w x : accept T broken depth k q Y l = Ok tt ->
    (N.to_nat k <= length w)%nat -> ~ ignored opts w -> represents Y x -> safe w q x.
  Proof.
    intros Run K Counts X. destruct depth as [|depth]; [easy|]. cbn [accept] in Run. destruct (carried inv) eqn:Kind.
    - assert (exists excluded, judged T q Y = Ok excluded /\ branches T (accept T Step depth) broken excluded k q Y l = Ok tt)
        as (excluded & J & B) by (destruct l; passed; eauto).
      split; [intros; eapply judged_ok; eauto|]. intros s G. eapply branches_ready, continuations_ok; eauto.
      intros pattern [|(v & a & V & Answer & Match)]; [easy|]. eapply judged_ok; eauto.
    - destruct l; try easy; [passed; now apply idle_safe|]. destruct cases eqn:Cases; [easy|]. rewrite state_of_eq in Cases.
      eapply cover_ok in Run as (b & B & <- & K' & I & S); [|eassumption|eapply bounds_inside; eauto]. split; [eauto using box_allows|].
      unfold goes_on. rewrite Cases. intros s ->. apply box_ready; auto. lia.
  Qed.

  Lemma start_safe x : check_start T = Ok tt -> begins net opts x -> safe [] (initial M) x.
  Proof.
    unfold check_start. intros Run (x0 & Prefix & Start). destruct start_form as [Y0|] eqn:S; [|easy]. destruct images as [Y|] eqn:P; [|easy].
    assert (represents Y x) by (eapply images_ok; eauto; eapply start_form_ok; eauto). destruct (ignore_empty opts) eqn:Ignore.
    - split; [unfold ignored; tauto|]. intros s G. eapply branches_ready, continuations_ok; eauto.
    - eapply accept_safe; eauto. intros []. congruence.
  Qed.

  Definition short (w : list letter) : Prop := forall n, max_length = Some n -> (length w <= N.to_nat n)%nat.

  Lemma step_safe w s x a q y : ready (length w) s x -> offers M s a q -> reads net opts a x y -> short (w ++ [a]) -> safe (w ++ [a]) q y.
  Proof.
    intros [L|depth k source piece xs trees K Run P Source] O (input & u & Letter & I & Step) Short; [eauto using idle_safe, not_live_stays|].
    unfold go_on in Run. rewrite state_of_eq in Run. eapply each_letter_ok in Run as (t & Run); eauto.
    eapply leaves_ok in Run as (piece' & input' & l & Run & P' & I'); eauto. unfold step_leaf in Run.
    destruct (match l with Open => _ | _ => _ end) eqn:Exempt.
    - destruct l; try easy; [now apply idle_safe|]. unfold beyond, short in *. destruct max_length as [n|]; [|easy].
      specialize (Short n eq_refl). rewrite last_length in Short. apply N.ltb_lt in Exempt. lia.
    - passed. eapply accept_safe; eauto; [rewrite last_length; lia|now intros [_ []%app_eq_nil]|]. eapply image_ok; eauto.
  Qed.

  Lemma all_safe w q x : check_start T = Ok tt -> arrives net opts M w q x -> short w -> safe w q x.
  Proof.
    intros Start. induction 1 as [|w q x s a q' y _ IH G O Reads]; intros Short; [now apply start_safe|].
    eapply step_safe; eauto. apply IH; auto. intros n N%Short. rewrite last_length in N. lia.
  Qed.
End Invariants.

Theorem check_invariant_sound {A Row} (D : domain A Row) holds opts net coordinates M max_length inv place_of_cut :
  sound D (mode opts) holds -> check_invariant D opts net coordinates M max_length inv place_of_cut = Ok tt ->
  follows net opts M max_length.
Proof.
  unfold check_invariant. intros Laws Run w q x v a Short Counts Arrives. passed.
  assert (incl coordinates (map fst (start net))).
  { unfold check_start in *. destruct (start_form D opts net coordinates) eqn:S; [|easy]. eauto using coordinates_are_states. }
  eapply all_safe in Arrives as [Allowed _]; eauto using each_box_ok.
Qed.
