(** Section 6: when enclosures exclude an answer, meet an output, or show an answer. *)
From Rncproof Require Export Domain.

(** What the rules see of a readout: the enclosure of a name, and that of a difference of two. *)
Record view := { enclosure : name -> option interval; difference : name -> name -> option interval }.

Definition faithful (w : view) (v : values) : Prop :=
  (forall x i, enclosure w x = Some i -> within i (v x)) /\
  (forall x y i, difference w x y = Some i -> within i (v x - v y)).

Definition clearance_of (mode : arithmetic) (size : Q) : Q :=
  if is_float32 mode then add (halve 22 size) (halve 124 1) else 0.

Lemma clearance_of_ok mode size x : x <= Q2R size -> allowance mode (clearance x) <= Q2R (clearance_of mode size).
Proof. rewrite allowance_eq. unfold clearance_of, clearance. destruct is_float32; reals; lra. Qed.

Lemma clearance_nonnegative mode x : 0 <= x -> 0 <= allowance mode (clearance x).
Proof. rewrite allowance_eq. unfold clearance. destruct is_float32; lra. Qed.

Definition same_answer (a b : answer) : bool :=
  match a, b with Some l, Some l' => (l =? l')%string | None, None => true | _, _ => false end.

Lemma same_answer_spec a b : reflect (a = b) (same_answer a b).
Proof. destruct a as [l|], b as [l'|]; simpl; try destruct (String.eqb_spec l l'); constructor; congruence. Qed.

Lemma characters_injective l l' : list_ascii_of_string l = list_ascii_of_string l' -> l = l'.
Proof. intros H%(f_equal string_of_list_ascii). now rewrite !string_of_list_ascii_of_string in H. Qed.

Section Outputs.
  Variables (net : model) (opts : options) (w : view).
  Local Notation clear_by := (clearance_of (mode opts)).

  (** * Excluding answers *)

  Definition is_above (t : Q) (x : name) : bool :=
    match enclosure w x with Some i => below (add t (clear_by (Qabs t))) (fst i) | None => false end.

  Definition is_below (t : Q) (x : name) : bool :=
    match enclosure w x with Some i => below (snd i) (add t (- clear_by (Qabs t))) | None => false end.

  Definition outside (x : name) (low high : option Q) : bool :=
    match low with Some t => is_below t x | None => false end || match high with Some t => is_above t x | None => false end.

  Definition beats (y x : name) : bool :=
    match difference w y x, enclosure w y, enclosure w x with
    | Some d, Some i, Some j => below (clear_by (add (magnitude i) (magnitude j))) (fst d)
    | _, _, _ => false
    end.

  (** The head with the greatest lower end. It is tried first, as it usually beats the others. *)
  Definition favourite (heads : list (label * name)) : list (label * name) :=
    let lower head := match enclosure w (snd head) with Some i => fst i | None => 0%Q end in
    let best := fold_left Qmax (map lower heads) (hd 0%Q (map lower heads)) in
    filter (fun head => Qle_bool best (lower head)) heads.

  (** Each answer that is not [tolerated] is excluded. Not for [Bits], which have too many answers to list. *)
  Definition leaves_only (tolerated : answer -> bool) : bool :=
    match output_of net with
    | Thresholds x lowest above => forallb (fun '(low, high, a) => tolerated a || outside x low high) (bands None lowest above)
    | Argmax heads =>
        let rivals := favourite heads ++ heads in
        forallb (fun '(l, x) => tolerated (Some l) || existsb (fun rival => beats (snd rival) x) rivals) heads
    | Bits _ => false
    end.

  Definition shows_bit (x : name) (c : ascii) : bool :=
    ((c =? "?") || (c =? "1") && is_above 0 x || (c =? "0") && is_below 0 x)%char.

  Definition may_be_bit (x : name) (c : ascii) : bool :=
    ((c =? "?") || (c =? "1") && negb (is_below 0 x) || (c =? "0") && negb (is_above 0 x))%char.

  Definition meets (patterns : list label) : bool :=
    match output_of net with
    | Bits xs => existsb (fun pattern => all2 shows_bit xs (list_ascii_of_string pattern)) patterns
    | _ => leaves_only (fun a => existsb (fun pattern => same_answer (Some pattern) a) patterns)
    end.

  Definition excludes (pattern : label) : bool :=
    match output_of net with
    | Bits xs => negb (all2 may_be_bit xs (list_ascii_of_string pattern))
    | _ => leaves_only (fun a => negb (same_answer (Some pattern) a))
    end.

  Variable v : values.
  Hypothesis seen : faithful w v.

  Lemma is_above_ok t x : is_above t x = true -> Q2R t + allowance (mode opts) (clearance (Rabs (Q2R t))) < v x.
  Proof.
    unfold is_above. destruct enclosure as [i|] eqn:E; [|easy]. intros B%below_ok. destruct (proj1 seen _ _ E).
    pose proof (clearance_of_ok (mode opts) (Qabs t) (Rabs (Q2R t))). reals. lra.
  Qed.

  Lemma is_below_ok t x : is_below t x = true -> v x < Q2R t - allowance (mode opts) (clearance (Rabs (Q2R t))).
  Proof.
    unfold is_below. destruct enclosure as [i|] eqn:E; [|easy]. intros B%below_ok. destruct (proj1 seen _ _ E).
    pose proof (clearance_of_ok (mode opts) (Qabs t) (Rabs (Q2R t))). reals. lra.
  Qed.

  Lemma outside_ok x low high : outside x low high = true -> ~ in_band opts low high (v x).
  Proof.
    intros [O|O]%orb_prop [L H].
    - destruct low as [t|]; [|easy]. apply is_below_ok in O. specialize (L t eq_refl). lra.
    - destruct high as [t|]; [|easy]. apply is_above_ok in O. specialize (H t eq_refl). lra.
  Qed.

  Lemma beats_ok y x : beats y x = true -> allowance (mode opts) (clearance (Rabs (v y) + Rabs (v x))) < v y - v x.
  Proof.
    unfold beats. destruct difference as [d|] eqn:D, (enclosure w y) as [i|] eqn:Y, (enclosure w x) as [j|] eqn:X; try easy.
    intros B%below_ok. apply seen in D as [D _]. apply seen, within_magnitude in X, Y.
    pose proof (clearance_of_ok (mode opts) (add (magnitude i) (magnitude j)) (Rabs (v y) + Rabs (v x))) as C.
    rewrite Q2R_add in C. lra.
  Qed.

  Lemma leaves_only_ok tolerated a : leaves_only tolerated = true -> answers net opts v a -> tolerated a = true.
  Proof.
    unfold leaves_only, answers. destruct (output_of net) as [x lowest above|heads|]; [| |easy]; rewrite forallb_forall; intros All.
    - intros (low & high & [T|O%outside_ok]%All%orb_prop & B); tauto.
    - intros (l & x & -> & [T|B]%All%orb_prop & Greatest); auto.
      apply existsb_exists in B as ([l' y] & Rival & B%beats_ok).
      assert (In (l', y) heads) as G%Greatest by (apply in_app_or in Rival as [[]%filter_In|]; auto). simpl in B. lra.
  Qed.

  Lemma bit_cases x c : is_bit opts (v x) c -> c = "1"%char /\ is_below 0 x = false \/ c = "0"%char /\ is_above 0 x = false.
  Proof.
    intros [[-> B]|[-> B]]; [left|right]; split; auto; apply not_true_is_false;
      [intros H%is_below_ok|intros H%is_above_ok]; rewrite Q2R_zero, Rabs_R0 in H; lra.
  Qed.

  Lemma shows_bits_ok xs pattern : Forall2 (fun x p => shows_bit x p = true) xs pattern ->
    forall l, Forall2 (is_bit opts) (map v xs) l -> Forall2 (fun p c => p = "?"%char \/ p = c) pattern l.
  Proof.
    induction 1 as [|x p xs pattern S _ IH]; intros l L; inversion L as [|? c ? ? B]; constructor; auto. apply bit_cases in B.
    unfold shows_bit in S. rewrite !orb_true_iff, !andb_true_iff, !Ascii.eqb_eq in S. intuition congruence.
  Qed.

  Lemma may_be_bits_ok pattern l : Forall2 (fun p c => p = "?"%char \/ p = c) pattern l ->
    forall xs, Forall2 (is_bit opts) (map v xs) l -> all2 may_be_bit xs pattern = true.
  Proof.
    induction 1 as [|p c pattern l P _ IH]; intros [|x xs] L; inversion L as [|? ? ? ? B]; auto. apply bit_cases in B.
    cbn [all2]. rewrite IH by auto. unfold may_be_bit. now destruct P as [->| ->], B as [[-> ->]|[-> ->]].
  Qed.

  Lemma listed_meets_ok patterns a : answers net opts v a ->
    leaves_only (fun a => existsb (fun pattern => same_answer (Some pattern) a) patterns) = true ->
    exists pattern, In pattern patterns /\ exists l, a = Some l /\ pattern = l.
  Proof.
    intros A L. apply leaves_only_ok with (a := a), existsb_exists in L as (pattern & P & S); auto.
    destruct (same_answer_spec (Some pattern) a); [eauto|easy].
  Qed.

  Theorem meets_ok patterns a : meets patterns = true -> answers net opts v a ->
    exists pattern, In pattern patterns /\ matches net pattern a.
  Proof.
    intros M A. pose proof (listed_meets_ok patterns a A). unfold meets, matches, answers in *. destruct (output_of net); auto.
    apply existsb_exists in M as (pattern & P & S%all2_ok). destruct A as (l & -> & B). eauto 6 using shows_bits_ok.
  Qed.

  Theorem excludes_ok pattern a : answers net opts v a -> matches net pattern a -> excludes pattern = false.
  Proof.
    intros A (l & -> & M). apply not_true_is_false. intros E.
    pose proof (fun L => leaves_only_ok (fun a => negb (same_answer (Some pattern) a)) _ L A) as Listed.
    unfold excludes, answers in *. destruct (output_of net).
    1, 2: apply Listed in E; subst; simpl in E; now rewrite String.eqb_refl in E.
    destruct A as (? & [= <-] & B). now rewrite (may_be_bits_ok _ _ M _ B) in E.
  Qed.

  (** * Every run has an answer *)

  Lemma some_band y above : forall low l, (forall t, low = Some t -> Q2R t <= y) ->
    exists low' high a, In (low', high, a) (bands low l above) /\ in_band opts low' high y.
  Proof.
    pose proof (fun t => clearance_nonnegative (mode opts) _ (Rabs_pos (Q2R t))) as C.
    induction above as [|[t l'] above IH]; intros low l L.
    - exists low, None, (Some l). split; [now left|]. split; [|easy]. intros t T%L. specialize (C t). lra.
    - destruct (Rle_dec y (Q2R t)).
      + exists low, (Some t), (Some l). split; [now left|]. split; intros t'; specialize (C t'); [intros T%L|intros [= ->]]; lra.
      + destruct (IH (Some t) l') as (low' & high & a & I & B); [intros ? [= <-]; lra|].
        exists low', high, a. split; auto. right. apply in_or_app. auto.
  Qed.

  Lemma greatest_head (heads : list (label * name)) : heads <> [] ->
    exists l x, In (l, x) heads /\ forall l' y, In (l', y) heads -> v y <= v x.
  Proof.
    induction heads as [|[l x] [|head heads] IH]; [easy| |]; intros _.
    - exists l, x. split; [now left|]. intros ? ? [[= _ <-]|[]]. lra.
    - destruct IH as (l' & x' & I & G); [easy|]. destruct (Rle_dec (v x) (v x')); [exists l', x'|exists l, x];
        (split; [simpl in *; tauto|]); intros ? y [[= _ <-]|Y%G]; lra.
  Qed.

  Lemma head_answers heads l x : output_of net = Argmax heads -> In (l, x) heads ->
    (forall l' y, In (l', y) heads -> v y <= v x) -> answers net opts v (Some l).
  Proof.
    unfold answers. intros -> I G. exists l, x. repeat split; auto. intros l' y Y%G.
    eapply Rle_trans; [|apply clearance_nonnegative]; by_cases.
  Qed.

  (** The signs of the names, with [tie] for a 0. *)
  Definition sign (tie : bool) (y : R) : ascii := if Rlt_dec 0 y then "1" else if Rlt_dec y 0 then "0" else if tie then "1" else "0".

  Lemma signs_answer xs tie : output_of net = Bits xs ->
    answers net opts v (Some (string_of_list_ascii (map (fun x => sign tie (v x)) xs))).
  Proof.
    unfold answers. intros ->. eexists. split; [reflexivity|]. rewrite list_ascii_of_string_of_list_ascii.
    apply Forall2_maps. intros x _. pose proof (clearance_nonnegative (mode opts) 0 (Rle_refl 0)). unfold sign, is_bit.
    repeat destruct Rlt_dec; try destruct tie; solve [left; split; [easy|lra]|right; split; [easy|lra]].
  Qed.

  Theorem some_answer : output_of net <> Argmax [] -> exists a, answers net opts v a.
  Proof.
    intros NotEmpty. destruct (output_of net) as [x lowest above|heads|xs] eqn:O.
    - destruct (some_band (v x) above None lowest) as (low & high & a & B); [easy|]. exists a. unfold answers. rewrite O. eauto.
    - destruct (greatest_head heads) as (l & x & I & G); [congruence|]. eauto using head_answers.
    - eexists. apply (signs_answer xs true O).
  Qed.

  (** * Showing answers, for the rule [witness] *)

  Definition single (pattern : label) : bool :=
    match output_of net with Bits _ => forallb (fun c => negb (c =? "?")%char) (list_ascii_of_string pattern) | _ => true end.

  Definition candidates : list label :=
    match output_of net with
    | Thresholds _ lowest above => lowest :: map snd above
    | Argmax heads => map fst (favourite heads ++ heads)
    | Bits xs => [string_of_list_ascii (map (fun x => if is_above 0 x then "1" else "0")%char xs)]
    end.

  Definition decided : option label := find (fun l => single l && meets [l]) candidates.

  Definition is_exactly (q : Q) (i : option interval) : bool :=
    match i with Some (l, h) => Qle_bool q l && Qle_bool h q | None => false end.

  Definition touches (t : Q) (band : option Q * option Q * answer) : bool :=
    let '(low, high, _) := band in
    match low with Some l => Qle_bool l t | None => true end && match high with Some h => Qle_bool t h | None => true end.

  Definition leads (heads : list (label * name)) (x : name) : bool :=
    forallb (fun '(_, y) => match difference w x y with Some d => Qle_bool 0 (fst d) | None => false end) heads.

  (** The answers on a threshold that the value equals, or those of a greatest head and of each that equals it. *)
  Definition level : list answer :=
    match output_of net with
    | Thresholds x lowest above =>
        flat_map (fun '(t, _) => if is_exactly t (enclosure w x) then map snd (filter (touches t) (bands None lowest above)) else []) above
    | Argmax heads =>
        flat_map (fun '(_, x) =>
          if leads heads x then map (fun head => Some (fst head)) (filter (fun head => is_exactly 0 (difference w x (snd head))) heads)
          else []) heads
    | Bits _ => []
    end.

  Definition tied : bool :=
    match output_of net with
    | Bits xs => existsb (fun x => is_exactly 0 (enclosure w x)) xs
    | _ => let all := level in existsb (fun a => negb (same_answer (hd None all) a)) all
    end.

  Definition shown : list answer := match decided with Some l => [Some l] | None => if tied then level else [] end.

  Lemma single_ok pattern a : single pattern = true -> matches net pattern a -> a = Some pattern.
  Proof.
    unfold single. intros S (l & -> & M). f_equal. destruct (output_of net); auto. apply characters_injective.
    induction M as [|p c ? ? P _ IH]; auto. cbn [forallb] in S. passed. destruct P as [->| ->]; [easy|f_equal; auto].
  Qed.

  Theorem decided_ok l : decided = Some l -> forall a, answers net opts v a <-> a = Some l.
  Proof.
    intros [C D]%find_some. apply andb_prop in D as [S M]. assert (forall a, answers net opts v a -> a = Some l) as Only.
    { intros a (? & [<-|[]] & ?)%(meets_ok _ _ M). now apply single_ok. }
    destruct some_answer as [b B]; [intros E; unfold candidates in C; now rewrite E in C|].
    split; auto. intros ->. now rewrite <- (Only b B).
  Qed.

  Lemma is_exactly_ok q i x : is_exactly q i = true -> (forall j, i = Some j -> within j x) -> x = Q2R q.
  Proof. destruct i as [[l h]|]; [|easy]. intros [L%at_most_ok H%at_most_ok]%andb_prop W. destruct (W _ eq_refl). simpl in *. lra. Qed.

  Lemma level_ok a : In a level -> answers net opts v a.
  Proof.
    unfold level. destruct (output_of net) as [x lowest above|heads|] eqn:O; [| |easy]; rewrite in_flat_map.
    - intros ([t l] & _ & I). destruct is_exactly eqn:E; [|easy]. apply is_exactly_ok with (x := v x) in E; [|apply seen].
      apply in_map_iff in I as ([[low high] ?] & <- & [I [L H]%andb_prop]%filter_In). unfold answers. rewrite O.
      exists low, high. split; auto. split; intros t' ->; pose proof (clearance_nonnegative (mode opts) _ (Rabs_pos (Q2R t')));
        [apply at_most_ok in L|apply at_most_ok in H]; lra.
    - intros ([l x] & _ & I). destruct leads eqn:L; [|easy]. apply in_map_iff in I as ([l' x'] & <- & [I E]%filter_In).
      apply is_exactly_ok with (x := v x - v x') in E; [|apply seen]. apply (head_answers heads l' x'); auto. intros ? y Y.
      apply (proj1 (forallb_forall _ _) L) in Y. destruct (difference w x y) eqn:D; [|easy].
      apply seen in D as [D _]. apply at_most_ok in Y. lra.
  Qed.

  Theorem shown_ok a : In a shown -> answers net opts v a.
  Proof.
    unfold shown. destruct decided as [l|] eqn:D; [intros [<-|[]]; now apply (decided_ok l)|].
    destruct tied; [apply level_ok|easy].
  Qed.

  Lemma tied_two : tied = true -> exists a b, answers net opts v a /\ answers net opts v b /\ a <> b.
  Proof.
    assert (existsb (fun a => negb (same_answer (hd None level) a)) level = true ->
            exists a b, answers net opts v a /\ answers net opts v b /\ a <> b).
    { intros (b & B & N)%existsb_exists. exists (hd None level), b. destruct (same_answer_spec (hd None level) b); [easy|].
      repeat split; auto; apply level_ok; auto. destruct level; simpl; auto. }
    unfold tied. destruct (output_of net) as [| |xs] eqn:O; auto. intros (x & X & E)%existsb_exists.
    apply is_exactly_ok with (x := v x) in E; [|apply seen]. rewrite Q2R_zero in E.
    do 2 eexists. split; [apply (signs_answer xs true O)|]. split; [apply (signs_answer xs false O)|].
    intros [= S%(f_equal list_ascii_of_string)]. rewrite !list_ascii_of_string_of_list_ascii in S.
    apply ext_in_map with (a := x) in S; auto. unfold sign in S. repeat destruct Rlt_dec; try lra. easy.
  Qed.

  Theorem tied_ok l : tied = true -> exists a, answers net opts v a /\ a <> Some l.
  Proof.
    intros (a & b & A & B & N)%tied_two. destruct (same_answer_spec a (Some l)) as [->|]; eauto.
  Qed.
End Outputs.

Definition labelled (case : option label * list N) : bool := if fst case then true else false.

Definition is_match (net : model) (pattern : label) (a : answer) : bool :=
  match a, output_of net with
  | None, _ => false
  | Some l, Bits _ => all2 (fun p c => (p =? "?") || (p =? c))%char (list_ascii_of_string pattern) (list_ascii_of_string l)
  | Some l, _ => (pattern =? l)%string
  end.

Lemma is_match_ok net pattern a : is_match net pattern a = true <-> matches net pattern a.
Proof.
  unfold is_match, matches. split.
  - destruct a as [l|]; [|easy]. intros M. exists l. split; auto. destruct (output_of net); try now apply String.eqb_eq.
    apply all2_ok in M. induction M; constructor; auto. now rewrite <- !Ascii.eqb_eq, <- orb_true_iff.
  - intros (l & -> & M). destruct (output_of net); try now apply String.eqb_eq.
    induction M; auto. cbn [all2]. now rewrite IHM, andb_true_r, orb_true_iff, !Ascii.eqb_eq.
Qed.
