(** Section 5: the enclosure of a unit, in rational intervals. *)
From Rncproof Require Export Domain Series.

(** Section 8 limits the size of an enclosure, and the denominator of a sum. *)
Definition too_large : Z := power 32768.

Section Intervals.
  Variables (mode : arithmetic) (p : N).
  Local Open Scope Q_scope.

  (** * Sums *)

  Record weights_row := { row_bias : Q; row_weights : list Q; row_bias_size : Q; row_biases : Z; row_gamma : Q }.

  Definition prepare_row (bias weights : list Q) : weights_row :=
    {| row_bias := sum_of bias; row_weights := weights; row_bias_size := sum_of (map Qabs bias);
       row_biases := Z.of_nat (length bias); row_gamma := Qabs (gamma (Z.of_nat (length bias + length weights) + 4)) |}.

  Fixpoint weighted (bias : Q) (weights : list Q) (sources : list interval) : interval :=
    match weights, sources with
    | w :: weights, (l, h) :: sources =>
        let (low, high) := weighted bias weights sources in
        if (0 <=? Qnum w)%Z then (add low (w * l), add high (w * h)) else (add low (w * h), add high (w * l))
    | _, _ => point bias
    end.

  (** The sums of |w| |s| and of |w| + |s| + 2. *)
  Fixpoint sizes (weights : list Q) (sources : list interval) : Q * Q :=
    match weights, sources with
    | w :: weights, i :: sources =>
        let (size, flush) := sizes weights sources in
        let (w, s) := (Qabs w, magnitude i) in (add size (w * s), add (add (add flush w) s) 2)
    | _, _ => (0, 0)
    end.

  Definition largest : Q := inject_Z (power 126).
  Definition no_overflow (size : Q) : result unit :=
    if below size largest then Ok tt
    else if is_float32 mode then Reject Overflow []
    else require Limit (below size (inject_Z too_large)).

  Definition round_up (q : Q) : Q := dyadic p (scale_up p q).

  Definition sum_allowance (row : weights_row) (sources : list interval) : result Q :=
    let (size, flush) := sizes (row_weights row) sources in
    let size := add size (row_bias_size row) in
    let flush := add (add flush (row_bias_size row)) (inject_Z (3 * row_biases row)) in
    do _ <- no_overflow size; Ok (round_up (row_gamma row * size + halve 124 flush)).

  Definition enclose_sum (row : weights_row) (sources : list interval) : result interval :=
    do d <- if is_float32 mode then sum_allowance row sources else Ok 0;
    Ok (spread d (weighted (row_bias row) (row_weights row) sources)).

  (** * Curves *)

  Definition at_ends (enclose : Q -> interval) (i : interval) : interval :=
    if Qeq_bool (fst i) (snd i) then enclose (fst i) else (fst (enclose (fst i)), snd (enclose (snd i))).

  Definition sigmoid_at (x : Q) : interval :=
    let t := tanh_at p (halve 1 x) in (halve 1 (1 + fst t), halve 1 (1 + snd t)).

  (** 2^p / sqrt x is the root of 4^p / x. *)
  Definition rsqrt_at (x : Q) : interval :=
    let y := inject_Z (power p) / x in
    let high := scale_up p y in
    let root := Z.sqrt high in
    (dyadic p (Z.sqrt (Z.max 0 (scale_down p y))), dyadic p (if (root * root =? high)%Z then root else root + 1)).

  Definition square_of (i : interval) : interval :=
    let nearest := Qmax 0 (Qmax (fst i) (- snd i)) in (nearest * nearest, magnitude i * magnitude i).

  Definition curve_of (f : curve) (i : interval) : interval :=
    match f with
    | Linear => i
    | Relu => (Qmax (fst i) 0, Qmax (snd i) 0)
    | Tanh => outward p (at_ends (tanh_at p) i)
    | Sigmoid => outward p (at_ends sigmoid_at i)
    | Erf => outward p (at_ends (erf_at p) i)
    | Exp => outward p (at_ends (exp_at p) i)
    | Softplus => outward p (at_ends (softplus_at p) i)
    | Rsqrt => (fst (rsqrt_at (snd i)), snd (rsqrt_at (fst i)))
    | Square => outward p (square_of i)
    end.

  Definition in_domain (f : curve) (i : interval) : bool :=
    match f with Rsqrt => below 0 (fst i) | Exp => below (snd i) 20 | _ => true end.

  Definition curve_allowance (f : curve) (i : interval) : Q :=
    match f with Linear | Relu => 0 | Tanh | Sigmoid | Erf => round_up (halve 20 1) | _ => round_up (halve 20 (1 + snd i)) end.

  Definition in_float32 (d : Q) (i : interval) : interval := if is_float32 mode then spread d i else i.

  Definition enclose_curve (f : curve) (i : interval) : result interval :=
    do _ <- require Domain (in_domain f i);
    do _ <- require Limit (Zpos (Qden (fst i)) <? too_large)%Z;
    let y := curve_of f i in
    do _ <- match f with Exp | Softplus | Rsqrt | Square => no_overflow (snd y) | _ => Ok tt end;
    Ok (in_float32 (curve_allowance f y) y).

  (** * Gates *)

  (** The least interval that holds [f] at both ends of [i]. *)
  Definition corners (i : interval) (f : Q -> interval) : interval :=
    let (a, b) := (f (fst i), f (snd i)) in (Qmin (fst a) (fst b), Qmax (snd a) (snd b)).

  Definition enclose_product (a b : interval) : result interval :=
    let (x, y) := (magnitude a, magnitude b) in
    do _ <- no_overflow (x * y);
    let exact := corners a (fun x => corners b (fun y => point (x * y))) in
    Ok (outward p (in_float32 (halve 21 (x * y) + halve 124 (x + y + 2)) exact)).

  Definition enclose_mix (z a b : interval) : result interval :=
    let '(t, x, y) := (magnitude z, magnitude a, magnitude b) in
    do _ <- no_overflow ((1 + t) * (1 + x + y));
    let exact := corners z (fun t => corners a (fun x => corners b (fun y => point (add (t * add x (- y)) y)))) in
    Ok (outward p (in_float32 (halve 20 ((1 + t) * (x + y)) + halve 122 (t + x + y + 2)) exact)).

  Definition intervals : domain interval weights_row := {|
    bounds := span_of;
    enter i := i;
    enter_span s := present Shape (finite s);
    widen := spread;
    tighten i := i;
    round := outward p;
    bounded_part i := i;
    confine i _ := i;
    renew m l := (m, l);
    slice _ _ _ _ _ := Reject Shape [];
    prepare := prepare_row;
    add_up _ row := weighted (row_bias row) (row_weights row);
    float_error := sum_allowance;
    unit_sum _ := enclose_sum;
    apply_curve _ := enclose_curve;
    multiply _ := enclose_product;
    blend _ := enclose_mix;
    test_source i := no_overflow (magnitude i) |}.

  Local Open Scope R_scope.

  Lemma weighted_ok bias sources xs : Forall2 within sources xs -> forall weights,
    within (weighted bias weights sources) (Q2R bias + total Rmult (combine weights xs)).
  Proof.
    induction 1 as [|[l h] x sources xs X _ IH]; intros [|w weights]; cbn [weighted combine total];
      try (rewrite Rplus_0_r; apply within_point).
    specialize (IH weights). destruct weighted as [low high]. unfold within in *.
    replace (0 <=? Qnum w)%Z with (Qle_bool 0 w) by (unfold Qle_bool; now rewrite Z.mul_1_r).
    destruct (at_most_spec 0 w); cbn [fst snd] in *; reals; nra.
  Qed.

  Lemma sizes_ok sources xs : Forall2 within sources xs -> forall weights,
    total (fun w s => Rabs w * Rabs s) (combine weights xs) <= Q2R (fst (sizes weights sources)) /\
    total (fun w s => Rabs w + Rabs s + 2) (combine weights xs) <= Q2R (snd (sizes weights sources)).
  Proof.
    induction 1 as [|i x sources xs X%within_magnitude _ IH]; intros [|w weights]; cbn [sizes combine total fst snd];
      try (rewrite Q2R_zero; lra).
    specialize (IH weights). destruct sizes. cbn [fst snd] in *. reals. pose proof (Rabs_pos (Q2R w)). nra.
  Qed.

  Lemma round_up_ok q : Q2R q <= Q2R (round_up q).
  Proof. apply (within_outward p _ _ (within_point q)). Qed.

  Lemma sum_allowance_ok bias weights sources xs d : length weights = length xs -> Forall2 within sources xs ->
    sum_allowance (prepare_row bias weights) sources = Ok d -> terms_error (row_terms bias weights xs) <= Q2R d.
  Proof.
    intros L X. pose proof (sizes_ok _ _ X weights) as S. unfold sum_allowance.
    cbn [prepare_row row_weights row_bias_size row_biases row_gamma]. destruct sizes. cbn [fst snd] in S.
    intros E. passed. eapply Rle_trans; [|apply round_up_ok]. reals. apply terms_error_bound; auto; lra.
  Qed.

  Lemma enclose_sum_ok bias weights sources xs i y : length weights = length xs -> Forall2 within sources xs ->
    enclose_sum (prepare_row bias weights) sources = Ok i ->
    near (allowance mode (terms_error (row_terms bias weights xs))) (total Rmult (row_terms bias weights xs)) y -> within i y.
  Proof.
    unfold enclose_sum. rewrite allowance_eq. intros L X Run N. passed. eapply within_spread; [|eapply near_wider; [apply N|]].
    - unfold row_terms. rewrite total_app, bias_total. now apply weighted_ok.
    - destruct is_float32; passed; [eauto using sum_allowance_ok|reals; lra].
  Qed.

  Lemma at_ends_ok f enclose i x :
    increasing f -> (forall q, within (enclose q) (f (Q2R q))) -> within i x -> within (outward p (at_ends enclose i)) (f x).
  Proof.
    intros I E [L H]. apply within_outward. unfold at_ends. destruct Qeq_bool eqn:Same.
    - apply Qeq_bool_eq, Qeq_eqR in Same. replace x with (Q2R (fst i)) by lra. apply E.
    - apply I in L, H. destruct (E (fst i)), (E (snd i)). split; cbn [fst snd]; lra.
  Qed.

  Lemma sigmoid_at_ok x : within (sigmoid_at x) (activate Sigmoid (Q2R x)).
  Proof.
    destruct (tanh_at_ok p (halve 1 x)). unfold sigmoid_at, within. cbn [fst snd activate]. reals. rewrite pow_1 in *. lra.
  Qed.

  Lemma rsqrt_at_ok x : 0 < Q2R x -> within (rsqrt_at x) (/ sqrt (Q2R x)).
  Proof.
    intros X. pose proof (power_positive p) as P. unfold rsqrt_at. set (y := (_ / x)%Q).
    assert (Q2R y * IZR (power p) = IZR (power p) * IZR (power p) / Q2R x) as Y.
    { unfold y. rewrite Q2R_div, Q2R_inject; [lra|]. intros Z%Qeq_eqR. reals. lra. }
    assert (0 <= Q2R y * IZR (power p)) by (rewrite Y; apply le_div; nra).
    apply (to_interval_ok p (_, _)). unfold encloses. rewrite rsqrt_scaled, <- Y by lra. cbn [fst snd].
    pose proof (scale_down_bounds p y). pose proof (scale_up_bounds p y). set (high := scale_up p y) in *. split.
    - eapply Rle_trans; [apply sqrt_bounds|apply sqrt_le_1_alt]; reals; by_cases.
    - destruct (Z.eqb_spec (Z.sqrt high * Z.sqrt high) high) as [E%(f_equal IZR)|_].
      + rewrite <- (sqrt_square (IZR (Z.sqrt high))) by apply IZR_le, Z.sqrt_nonneg. apply sqrt_le_1_alt. reals. lra.
      + rewrite plus_IZR. eapply Rle_trans; [|apply sqrt_bounds; lra]. apply sqrt_le_1_alt. lra.
  Qed.

  Lemma square_of_ok i x : within i x -> within (square_of i) (x * x).
  Proof.
    intros X. pose proof (within_magnitude i x X). unfold square_of. set (nearest := Qmax 0 _).
    assert (0 <= Q2R nearest <= Rabs x) by (destruct X; unfold nearest; reals; by_cases).
    replace (x * x) with (Rabs x * Rabs x) by by_cases. split; cbn [fst snd]; rewrite Q2R_mult; nra.
  Qed.

  Lemma curve_of_ok f i x : within i x -> in_domain f i = true -> within (curve_of f i) (activate f x).
  Proof.
    intros X D. destruct f; cbn [curve_of].
    - exact X.
    - destruct X. split; cbn [fst snd activate]; reals; by_cases.
    - apply (at_ends_ok tanh); auto using tanh_increasing, tanh_at_ok.
    - apply at_ends_ok; auto using sigmoid_at_ok. intros a b L. pose proof (tanh_increasing (a / 2) (b / 2)). simpl. lra.
    - apply (at_ends_ok erf); eauto using odd_increasing, erf_shape, erf_at_ok.
    - apply (at_ends_ok exp); auto using exp_at_ok. exact exp_monotone.
    - apply (at_ends_ok softplus); auto using softplus_increasing, softplus_at_ok.
    - apply below_ok in D. rewrite Q2R_zero in D. destruct X. split; cbn [fst snd activate].
      + eapply Rle_trans; [apply rsqrt_at_ok|apply rsqrt_decreasing]; lra.
      + eapply Rle_trans; [|apply rsqrt_at_ok]; [apply rsqrt_decreasing|]; lra.
    - now apply within_outward, square_of_ok.
  Qed.

  Lemma in_float32_ok d e i x y : within i x -> near (allowance mode e) x y -> e <= Q2R d -> within (in_float32 d i) y.
  Proof.
    rewrite allowance_eq. unfold in_float32. destruct is_float32; intros X N E; [|now rewrite (near_exactly _ _ N)].
    eauto using within_spread, near_wider.
  Qed.

  Lemma curve_allowance_ok f i y : within i y -> curve_error f y <= Q2R (curve_allowance f i).
  Proof.
    intros [_ H]. destruct f; cbn [curve_error curve_allowance]; try (eapply Rle_trans; [|apply round_up_ok]); reals; lra.
  Qed.

  Lemma enclose_curve_ok f i j x : within i x -> enclose_curve f i = Ok j ->
    (f = Rsqrt -> 0 < x) /\ forall y, near (allowance mode (curve_error f (activate f x))) (activate f x) y -> within j y.
  Proof.
    unfold enclose_curve. intros X E. destruct (in_domain f i) eqn:D; [|discriminate]. cbn [require] in E. passed. split.
    - intros ->. apply below_ok in D. destruct X. reals. lra.
    - eauto using in_float32_ok, curve_of_ok, curve_allowance_ok.
  Qed.

  Lemma corners_ok i f (g : R -> R) x : within i x -> (forall q, within (f q) (g (Q2R q))) ->
    (forall y, g y = (g 1 - g 0) * y + g 0) -> within (corners i f) (g x).
  Proof.
    intros X F G. rewrite G. destruct (F (fst i)), (F (snd i)).
    apply (affine_between _ _ _ _ _ _ _ X); rewrite <- G; cbn [corners fst snd]; reals; by_cases.
  Qed.

  Lemma enclose_product_ok a b c x y r : within a x -> within b y -> enclose_product a b = Ok c ->
    near (allowance mode (product_error (Rabs x) (Rabs y))) (x * y) r -> within c r.
  Proof.
    unfold enclose_product. intros X Y E N. passed. eapply within_outward, in_float32_ok; [|apply N|].
    - apply (corners_ok a _ (fun x => x * y)); auto; intros; [|ring].
      apply (corners_ok b _ (fun y => Q2R q * y)); auto; intros; [|ring]. rewrite <- Q2R_mult. apply within_point.
    - reals. apply product_error_bound; now apply within_magnitude.
  Qed.

  Lemma enclose_mix_ok z a b c t x y r : within z t -> within a x -> within b y -> enclose_mix z a b = Ok c ->
    near (allowance mode (mix_error (Rabs t) (Rabs x) (Rabs y))) (t * x + (1 - t) * y) r -> within c r.
  Proof.
    unfold enclose_mix. intros T X Y E N. passed. eapply within_outward, in_float32_ok; [|apply N|].
    - apply (corners_ok z _ (fun t => t * x + (1 - t) * y)); auto; intros t'; [|ring].
      apply (corners_ok a _ (fun x => Q2R t' * x + (1 - Q2R t') * y)); auto; intros x'; [|ring].
      apply (corners_ok b _ (fun y => Q2R t' * Q2R x' + (1 - Q2R t') * y)); auto; intros y'; [|ring].
      split; cbn [point fst snd]; reals; lra.
    - reals. apply mix_error_bound; now apply within_magnitude.
  Qed.

  Theorem intervals_sound : sound intervals mode (fun _ => within).
  Proof.
    split; cbn [intervals bounds enter enter_span widen tighten round bounded_part confine renew slice prepare add_up float_error unit_sum
                apply_curve multiply blend];
      eauto using within_spread, within_outward, sum_allowance_ok, enclose_sum_ok.
    - intros. passed. eauto using finite_ok.
    - discriminate.
    - intros. unfold row_terms. rewrite total_app, bias_total. now apply weighted_ok.
    - intros m eps f a b x _. apply enclose_curve_ok.
    - intros m eps a b c x y r _. apply enclose_product_ok.
    - intros m eps z a b c t x y r _. apply enclose_mix_ok.
  Qed.
End Intervals.
