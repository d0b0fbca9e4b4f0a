(** The rule [witness]: words whose runs break the machine, or tell two words apart. *)
From Rncproof Require Export Programs Intervals Solutions.

(** [shift] is the noise after the step, by coordinate. It is empty if there is none. *)
Inductive word :=
  | Nothing
  | Letter (a : letter) (input : option (list Q)) (shift : list Q)
  | Repeat (n : N) (w : word)
  | Concat (w w' : word).

Fixpoint spell (w : word) : list letter :=
  match w with
  | Nothing => []
  | Letter a _ _ => [a]
  | Repeat n w => N.iter n (fun l => l ++ spell w) []
  | Concat w w' => spell w ++ spell w'
  end.

(** The letters other than [e], backwards, in front of [rest]. *)
Fixpoint kept (e : letter) (w : word) (rest : list letter) : list letter :=
  match w with
  | Nothing => rest
  | Letter a _ _ => if (e =? a)%string then rest else a :: rest
  | Repeat n w => N.iter n (kept e w) rest
  | Concat w w' => kept e w' (kept e w rest)
  end.

Lemma iter_succ {A} n (f : A -> A) a : N.iter (N.succ n) f a = f (N.iter n f a).
Proof. destruct n; [reflexivity|apply Pos.iter_succ]. Qed.

Lemma kept_ok e w : forall rest, kept e w rest = rev (remove string_dec e (spell w)) ++ rest.
Proof.
  induction w as [|a|n w IH|w IH w' IH']; intros rest; cbn [kept spell]; auto.
  - simpl. now destruct (String.eqb_spec e a), (string_dec e a).
  - induction n as [|n IHn] using N.peano_ind; auto. now rewrite !iter_succ, IH, IHn, remove_app, rev_app_distr, app_assoc.
  - now rewrite IH', IH, remove_app, rev_app_distr, app_assoc.
Qed.

Section Refutations.
  Variables (net : model) (bound : Q) (ignoring : bool) (coordinates : list name) (p : N) (M : machine).

  Definition stated : options := {| mode := Exact; noise := bound; ignore_empty := ignoring |}.
  Definition noiseless : options := {| mode := Exact; noise := 0; ignore_empty := ignoring |}.
  Local Notation D := (intervals Exact p).

  (** Where a run stands: an enclosure of its state, and machine states at which it can have arrived. *)
  Record position := { enclosed : @state_form interval; at_start : bool; current : list N }.

  Section Rules.
    Variables (P : @compiled weights_row) (machine_table : trie state).
    Local Notation state_of := (item_or no_state machine_table).

    Definition has_labelled_case (q : N) : bool :=
      match cases (state_of q) with Some all => existsb labelled all | None => false end.

    (** Which labels of cases apply. *)
    Definition applying (pos : position) : result (label -> bool) :=
      if ignoring && at_start pos then Ok (fun _ => true)
      else if existsb has_labelled_case (current pos)
      then do w <- judge D noiseless net P (enclosed pos);
           let all := shown net noiseless w in Ok (fun l => existsb (is_match net l) all)
      else Ok (fun _ => false).

    Definition taken (applies : label -> bool) (q : N) : list N :=
      match cases (state_of q) with
      | None => [q]
      | Some all => flat_map (fun '(guard, targets) => match guard with Some l => if applies l then targets else [] | None => targets end) all
      end.

    Definition successors (a : letter) (s : N) : list N :=
      flat_map (fun '(a', q) => match q with Some q => if (a' =? a)%string then [q] else [] | None => [] end)
        (combine (letters M) (next (state_of s))).

    Definition shift_of (shift : list Q) (s : name) : Q :=
      match lookup s (combine coordinates shift) with Some d => d | None => 0 end.

    Definition move (Y : @state_form interval) (ds : list Q) : state_form :=
      (fst Y, map (fun '(i, d) => (add (fst i) d, add (snd i) d)) (combine (snd Y) ds)).

    Definition read_letter (a : letter) (input : option (list Q)) (shift : list Q) (pos : position) : result position :=
      do b <- present Shape (lookup a (alphabet net));
      let u := match input with Some u => u | None => map (fun i => halve 1 (add (fst i) (snd i))) b end in
      do _ <- require Witness (all2 (fun i x => Qle_bool (fst i) x && Qle_bool x (snd i)) b u);
      do _ <- require Witness (forallb (fun d => Qle_bool (Qabs d) bound) shift);
      do applies <- applying pos;
      do Y <- image D noiseless P (enclosed pos) (map point u);
      Ok {| enclosed := move Y (map (shift_of shift) coordinates); at_start := false;
            current := nodup N.eq_dec (flat_map (successors a) (flat_map (taken applies) (current pos))) |}.

    Fixpoint read_word (w : word) (pos : position) : result position :=
      match w with
      | Nothing => Ok pos
      | Letter a input shift => located (OnLetter a) (read_letter a input shift pos)
      | Repeat n w => N.iter n (fun r => do pos <- r; read_word w pos) (Ok pos)
      | Concat w w' => do pos <- read_word w pos; read_word w' pos
      end.
  End Rules.

  (** The run's last position, and its readout. *)
  Definition follow (first : list N) (w : word) : result (position * view) :=
    let P := compile D net coordinates in
    do _ <- require Shape (well_formed net && Qle_bool 0 bound);
    do Y <- start_form D noiseless net coordinates;
    do Y <- images D noiseless P (prefix net) Y;
    do pos <- read_word P (vector (states M)) w {| enclosed := Y; at_start := true; current := first |};
    do _ <- require Witness (negb (ignoring && at_start pos));
    do seen <- judge D noiseless net P (enclosed pos);
    Ok (pos, seen).

  Definition forbids (seen : view) (q : state) : bool :=
    match asks q with
    | None => false
    | Some patterns =>
        existsb (fun a => negb (existsb (fun l => is_match net l a) patterns)) (shown net noiseless seen)
        || tied net seen && match patterns with [l] => single net l | _ => false end
    end.

  Definition check_word (w : word) : result unit :=
    do last <- follow [initial M] w;
    require Witness (existsb (fun q => forbids (snd last) (state_at M q)) (current (fst last))).

  Definition disagree (seen seen' : view) : bool :=
    match decided net noiseless seen with
    | Some l => tied net seen' || existsb (fun a => negb (same_answer a (Some l))) (shown net noiseless seen')
    | None => false
    end.

  Definition check_words (e : letter) (w w' : word) : result unit :=
    do last <- follow [] w;
    do last' <- follow [] w';
    require Witness (all2 String.eqb (kept e w []) (kept e w' []) && (disagree (snd last) (snd last') || disagree (snd last') (snd last))).

  (** * Why the rules imply the claims *)

  Local Notation P := (compile D net coordinates).
  Local Notation represents := (represents coordinates (fun _ => within)).
  Let laws : sound D (mode noiseless) (fun _ => within) := intervals_sound Exact p.

  Lemma exact_obeys v units : exact_on v units -> obeys noiseless v units.
  Proof. intros E n op ->%E. now apply exact_computes. Qed.

  Lemma load_length keys : forall l store store', load D keys l store = Ok store' -> length l = length keys.
  Proof. induction keys; intros [|i l] ? ? Run; cbn [load] in Run; passed; simpl; eauto. Qed.

  Section Runs.
    Hypothesis formed : well_formed net = true.
    Hypothesis bound_nonnegative : 0 <= Q2R bound.
    Hypothesis known : incl coordinates (map fst (start net)).

    (** The step exists, and so does each that adds noise to it. *)
    Lemma image_exists Y Y' u x : represents Y x -> image D noiseless P Y (map point u) = Ok Y' ->
      exists y, represents Y' y /\ forall z, (forall s, near (Q2R bound) (y s) (z s)) -> step net stated (map Q2R u) x z.
    Proof.
      unfold image. intros X Run. destruct advance as [Y1|] eqn:Advance; passed.
      destruct (step_solvable net x (map Q2R u) formed) as (v & S & U & O%exact_obeys).
      { unfold advance in Advance. destruct (load _ _ (snd Y) _); [|easy]. destruct load eqn:L; [|easy].
        apply load_length in L. cbn [compile input_keys] in L. now rewrite !map_length in *. }
      eapply (advance_ok D noiseless) in Advance as [R Solved]; eauto; [|rewrite U; apply inside_points].
      exists (fun s => v (primed s)). split; [|intros z N; exists v; auto].
      eapply (perturb_ok D noiseless); eauto. intros. unfold near. cbn [noiseless noise]. reals. lra.
    Qed.

    Lemma images_exist us : forall Y Y' x, represents Y x -> images D noiseless P us Y = Ok Y' ->
      exists y, represents Y' y /\ steps net stated us x y.
    Proof.
      induction us as [|u us IH]; cbn [images steps]; intros Y Y' x X Run; [passed; eauto|]. destruct image eqn:Image; [|easy].
      eapply image_exists in Image as (y & R & Step); eauto. eapply IH in Run as (z & ? & ?); eauto.
      exists z. split; auto. exists y. split; auto. apply Step. unfold near. intros. lra.
    Qed.

    Lemma judge_exists Y seen x : represents Y x -> judge D noiseless net P Y = Ok seen -> exists v, ends net stated x v /\ faithful seen v.
    Proof.
      unfold judge. intros X Run. destruct images eqn:Suffix; [|easy]. eapply images_exist in Suffix as (y & R & Steps); eauto.
      destruct (readout_solvable net y formed) as (v & S & O%exact_obeys).
      eapply (read_out_ok D noiseless) in Run as [F Solved]; eauto. exists v. split; auto. exists y. auto.
    Qed.

    Lemma move_ok Y x (d : name -> Q) : represents Y x -> represents (move Y (map d coordinates)) (fun s => x s + Q2R (d s)).
    Proof.
      intros (eps & E & F). exists eps. split; auto. cbn [move snd]. revert F. generalize (snd Y). clear.
      induction coordinates; intros ? F; inversion F as [|? ? ? ? []]; cbn [map combine]; constructor; auto.
      split; cbn [fst snd]; reals; lra.
    Qed.

    Lemma shift_of_ok shift s : forallb (fun d => Qle_bool (Qabs d) bound) shift = true -> Rabs (Q2R (shift_of shift s)) <= Q2R bound.
    Proof.
      rewrite forallb_forall. unfold shift_of. intros All. destruct lookup eqn:L; [|now rewrite Q2R_zero, Rabs_R0].
      apply lookup_In, in_combine_r, All, at_most_ok in L. now rewrite <- Q2R_abs.
    Qed.

    Definition reached (w : list letter) (pos : position) (x : values) : Prop :=
      represents (enclosed pos) x /\ run net stated w x /\ (at_start pos = true <-> w = []) /\
      forall q, In q (current pos) -> arrives net stated M w q x.

    Local Notation table := (vector (states M)).

    Lemma taken_ok w pos x applies q s : reached w pos x -> applying P table pos = Ok applies ->
      In s (taken table applies q) -> goes_on net stated M w q x s.
    Proof.
      intros (X & _ & Start & _) Run. unfold taken, goes_on. rewrite item_or_vector. fold (state_at M q).
      destruct cases as [all|]; [|now intros [|[]]]. intros ([guard targets] & I & S)%in_flat_map. exists guard, targets.
      destruct guard as [l|]; [|easy]. destruct (applies l) eqn:Applies; [|easy]. repeat split; auto. intros ? [= <-].
      unfold applying in Run. destruct (_ && _) eqn:Ignored; [apply andb_prop in Ignored; left; split; tauto|].
      destruct existsb; [|now passed]. destruct judge eqn:J; passed. eapply judge_exists in J as (v & V & F); eauto.
      apply existsb_exists in Applies as (answer & Shown%(shown_ok _ _ _ _ F) & Match%is_match_ok). right. exists v, answer. auto.
    Qed.

    Lemma successors_ok a s q : In q (successors table a s) -> offers M s a q.
    Proof.
      unfold successors. rewrite item_or_vector. intros ([a' [q'|]] & I & Q)%in_flat_map; [|easy].
      destruct (String.eqb_spec a' a) as [<-|]; [|easy]. now destruct Q as [<-|[]].
    Qed.

    Lemma read_letter_ok a input shift w pos pos' x : reached w pos x -> read_letter P table a input shift pos = Ok pos' ->
      exists y, reached (w ++ [a]) pos' y.
    Proof.
      unfold read_letter. intros Reached Run. pose proof Reached as (X & Runs & _ & Arrives).
      destruct (lookup a _) as [b|] eqn:Letter; [|easy]. cbn [present] in Run. set (u := match input with Some u => u | None => _ end) in *.
      destruct all2 eqn:Input; [|easy]. destruct forallb eqn:Noise; [|easy]. cbn [require] in Run.
      destruct applying as [applies|] eqn:Applies; [|easy]. destruct image eqn:Image; passed.
      eapply image_exists in Image as (y & R & Step); eauto. set (z := fun s => y s + Q2R (shift_of shift s)).
      assert (reads net stated a x z).
      { exists b, (map Q2R u). repeat split; auto.
        - apply all2_ok in Input. clear - Input. induction Input; constructor; auto. passed. auto using at_most_ok.
        - apply Step. intros s. pose proof (shift_of_ok shift s Noise). unfold near, z. by_cases. }
      exists z. split; [now apply move_ok|]. split; [eauto using run_reads|]. split; [split; [easy|now intros []%app_eq_nil]|].
      cbn [current]. intros q' (s & (q & Q & S)%in_flat_map & O%successors_ok)%nodup_In%in_flat_map. eauto using arrives_next, taken_ok.
    Qed.

    Lemma read_word_ok word : forall w pos pos' x, reached w pos x -> read_word P table word pos = Ok pos' ->
      exists y, reached (w ++ spell word) pos' y.
    Proof.
      induction word as [|a|n word IH|word IH word' IH']; cbn [read_word spell]; intros w pos pos' x Reached Run.
      - passed. rewrite app_nil_r. eauto.
      - passed. eauto using read_letter_ok.
      - revert pos' Run. induction n as [|n IHn] using N.peano_ind; intros pos' Run; [simpl in *; passed; rewrite app_nil_r; eauto|].
        rewrite iter_succ in Run. rewrite iter_succ. passed. destruct (IHn _ eq_refl). rewrite app_assoc. eauto.
      - destruct (read_word _ _ word pos) eqn:First; [|easy]. eapply IH in First as []; eauto. rewrite app_assoc. eauto.
    Qed.
  End Runs.

  Lemma follow_ok first w pos seen : incl first [initial M] -> follow first w = Ok (pos, seen) ->
    ~ ignored stated (spell w) /\ exists x v, reached (spell w) pos x /\ ends net stated x v /\ faithful seen v.
  Proof.
    unfold follow. intros First Run. destruct (_ && _) eqn:Shape; [|easy]. cbn [require] in Run.
    apply andb_prop in Shape as [Formed Bound%at_most_ok]. rewrite Q2R_zero in Bound.
    destruct start_form as [Y0|] eqn:S; [|easy]. destruct images as [Y|] eqn:Prefix; [|easy]. destruct read_word as [last|] eqn:Word; [|easy].
    destruct negb eqn:Counts; [|easy]. destruct judge eqn:J; [|easy]. injection Run as -> ->.
    pose proof (coordinates_are_states _ _ _ _ _ S) as Known.
    set (x0 := fun s => match lookup s (start net) with Some c => Q2R c | None => 0 end).
    assert (forall s c, lookup s (start net) = Some c -> near 0 (Q2R c) (x0 s)) as Start by (unfold x0, near; intros s c ->; lra).
    apply (start_form_ok D noiseless _ _ _ laws _ x0) in S; auto. eapply images_exist in Prefix as (x & X & Steps); eauto.
    assert (begins net stated x) by (exists x0; auto).
    apply read_word_ok with (w := []) (x := x) in Word as (y & Reached); auto.
    - pose proof Reached as (R & _ & AtStart & _). eapply judge_exists in J as (v & V & F); eauto. split; [|eauto].
      intros [Ignoring Empty%AtStart]. simpl in Ignoring. now rewrite Ignoring, Empty in Counts.
    - split; auto. split; [now constructor|]. split; [easy|]. intros q [<-|[]]%First. now constructor.
  Qed.

  Lemma forbids_ok seen v q : faithful seen v -> forbids seen q = true -> exists a, answers net stated v a /\ ~ allows net q a.
  Proof.
    unfold forbids, allows. intros F. destruct (asks q) as [patterns|]; [|easy].
    intros [(a & Shown%(shown_ok _ _ _ _ F) & None%negb_true_iff)%existsb_exists|[Tied Single]%andb_prop]%orb_prop.
    - exists a. split; auto. intros Allows. destruct (Allows _ eq_refl) as (l & L & Match%is_match_ok).
      apply not_true_iff_false in None. apply None, existsb_exists. eauto.
    - destruct patterns as [|l []]; try easy. destruct (tied_ok net stated _ _ F l Tied) as (a & Answer & Other).
      exists a. split; auto. intros Allows. destruct (Allows _ eq_refl) as (? & [<-|[]] & Match). eauto using single_ok.
  Qed.

  Theorem check_word_sound w : check_word w = Ok tt -> breaks net stated M (spell w).
  Proof.
    unfold check_word. destruct follow as [[pos seen]|] eqn:Run; [|easy]. intros (q & Q & Forbids)%require_ok%existsb_exists.
    apply follow_ok in Run as (Counts & x & v & (_ & _ & _ & Arrives) & V & F); [|apply incl_refl].
    destruct (forbids_ok _ _ _ F Forbids) as (a & ? & ?). split; auto. exists q, x, v, a. auto.
  Qed.

  Lemma disagree_ok w w' pos pos' seen seen' : follow [] w = Ok (pos, seen) -> follow [] w' = Ok (pos', seen') ->
    disagree seen seen' = true -> differs net stated (spell w) (spell w').
  Proof.
    intros (_ & x & v & (_ & Runs & _) & V & F)%follow_ok (_ & x' & v' & (_ & Runs' & _) & V' & F')%follow_ok; try easy.
    unfold disagree. destruct decided as [l|] eqn:Decided; [|easy]. pose proof (decided_ok _ _ _ _ F _ Decided). intros Other.
    assert (exists a, answers net stated v' a /\ a <> Some l) as (a & ? & ?); [|exists x, v, x', v', l, a; auto 8].
    apply orb_prop in Other as [Tied|(a & Shown%(shown_ok _ _ _ _ F') & N)%existsb_exists]; [now apply (tied_ok _ _ seen')|].
    exists a. now destruct (same_answer_spec a (Some l)).
  Qed.

  Theorem check_words_sound e w w' : check_words e w w' = Ok tt -> no_identity net stated e (spell w) (spell w').
  Proof.
    unfold check_words. destruct (follow [] w) as [[pos seen]|] eqn:Run, (follow [] w') as [[pos' seen']|] eqn:Run'; try easy.
    intros [Same%all2_ok Differ%orb_prop]%require_ok%andb_prop.
    split; [now apply follow_ok in Run|]. split; [now apply follow_ok in Run'|]. split; [|destruct Differ; eauto using disagree_ok].
    assert (kept e w [] = kept e w' []) as E by (induction Same; f_equal; auto; now apply String.eqb_eq).
    rewrite !kept_ok, !app_nil_r in E. apply (f_equal (@rev _)) in E. now rewrite !rev_involutive in E.
  Qed.
End Refutations.
