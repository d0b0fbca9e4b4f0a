(** The checker, and the theorem that what it accepts is true. *)
From Rncproof Require Export Unbounded Invariants Refutations Runs.

Inductive evidence :=
  | Invariant (M : machine) (max_length : option N) (inv : invariant)
  | OneWord (M : machine) (w : word)
  | TwoWords (identity : letter) (w w' : word).

Record certificate := {
  network : model;
  noise_bound : Q;
  float32 : bool;
  ignores_empty : bool;
  precision : N;
  coordinates : list name;
  grounds : evidence }.

Definition claim (c : certificate) : Prop :=
  let with_mode mode := {| mode := mode; noise := noise_bound c; ignore_empty := ignores_empty c |} in
  match grounds c with
  | Invariant M max_length _ => follows (network c) (with_mode (if float32 c then Float32 else Real)) M max_length
  | OneWord M w => breaks (network c) (with_mode Exact) M (spell w)
  | TwoWords e w w' => no_identity (network c) (with_mode Exact) e (spell w) (spell w')
  end.

(** * The parts of the rules [shape], [float32] and [range] that look only at the model and the frames *)

Definition smaller (p : N) (l : list Q) : bool := let bound := inject_Z (power p) in forallb (fun q => below (Qabs q) bound) l.

Definition check_unit (float32 carried : bool) (op : operation) : result unit :=
  match op with
  | Sum _ bias weights =>
      let k := (Z.of_nat (length (filter nonzero bias) + length (used weights)) + 4)%Z in
      do _ <- require Overflow (negb float32 || (k <=? power 22)%Z && smaller 126 (bias ++ map snd weights));
      require Range (negb carried || smaller 30 (bias ++ map snd weights))
  | _ => Ok tt
  end.

Definition check_model (net : model) (noise : Q) (float32 carried : bool) : result unit :=
  do _ <- require Shape (runnable net noise);
  do _ <- each (fun '(n, op) => located (AtUnit n) (check_unit float32 carried op)) (step_units net ++ readout_units net);
  require Overflow match output_of net with Thresholds _ _ above => negb float32 || smaller 126 (map fst above) | _ => true end.

Definition check_frame (F : frame) : result unit := require Range (forallb (smaller 30) (directions F ++ gains F)).

(** * The checker *)

(** Carried steps round each box outward, and each cut down, to a multiple of 1/U. *)
Definition round_span (s : span) : span := (option_map floor_of (fst s), option_map ceiling_of (snd s)).

Definition round_boxes (inv : invariant) : invariant :=
  let rounded b := {| owner := owner b; limits := map round_span (limits b);
                      framed := option_map (fun '(i, sums) => (i, map (outward bits) sums)) (framed b);
                      step_trees := step_trees b; output_tree := output_tree b; distance := distance b |} in
  {| carried := carried inv; frames := frames inv; first := first inv; boxes := map rounded (boxes inv); live := live inv |}.

Definition no_machine : machine := {| letters := []; initial := 0; states := [] |}.

Definition check (c : certificate) : result unit :=
  match grounds c with
  | Invariant M max_length inv =>
      let opts := {| mode := if float32 c then Float32 else Real; noise := noise_bound c; ignore_empty := ignores_empty c |} in
      do _ <- check_model (network c) (noise_bound c) (float32 c) (carried inv);
      do _ <- each check_frame (frames inv);
      if carried inv
      then check_invariant (wide_forms (mode opts)) opts (network c) (coordinates c) M max_length (round_boxes inv) floor_of
      else check_invariant (intervals (mode opts) (precision c)) opts (network c) (coordinates c) M max_length inv (fun c => c)
  | OneWord M w => check_word (network c) (noise_bound c) (ignores_empty c) (coordinates c) (precision c) M w
  | TwoWords e w w' => check_words (network c) (noise_bound c) (ignores_empty c) (coordinates c) (precision c) no_machine e w w'
  end.

Theorem check_sound c : check c = Ok tt -> claim c.
Proof.
  unfold check, claim. destruct (grounds c) as [M max_length inv| |]; [|apply check_word_sound|apply check_words_sound].
  destruct check_model; [|easy]. destruct each; [|easy].
  destruct (carried inv); eapply check_invariant_sound; [apply wide_forms_sound|apply intervals_sound].
Qed.

Lemma check_unit_few_terms carried op : check_unit true carried op = Ok tt -> few_terms op.
Proof. destruct op; cbn [check_unit few_terms negb orb]; auto. intros. passed. now apply Z.leb_le. Qed.

(** An accepted proof, with or without float32, holds over the reals, and there every word has a run and an answer. *)
Theorem check_not_vacuous c M max_length inv : grounds c = Invariant M max_length inv -> check c = Ok tt ->
  let real := {| mode := Real; noise := noise_bound c; ignore_empty := ignores_empty c |} in
  follows (network c) real M max_length /\ never_stuck (network c) real.
Proof.
  intros Grounds Run. pose proof (check_sound c Run) as Claim. unfold check, claim in *. rewrite Grounds in *.
  destruct check_model eqn:Model; [clear Run|easy]. unfold check_model in Model.
  destruct runnable eqn:Runnable; [|easy]. destruct each as [[]|] eqn:Units; [|easy]. split; [|now apply runnable_ok].
  destruct (float32 c); auto. apply float32_includes_real; auto.
  intros n op Passes%(each_ok _ _ _ Units)%located_ok. eauto using check_unit_few_terms.
Qed.

Print Assumptions check_sound.
Print Assumptions check_not_vacuous.
