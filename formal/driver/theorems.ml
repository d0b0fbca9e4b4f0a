(* A certificate as a Coq file, whose theorem Coq's kernel checks by running the checker. *)
open Printf
module V = Verified

let list show l = "[" ^ String.concat "; " (Json.map show l) ^ "]"
let lines show l = "[\n    " ^ String.concat ";\n    " (Json.map show l) ^ " ]"
let pair left right (a, b) = sprintf "(%s, %s)" (left a) (right b)
let option show = function Some a -> sprintf "(Some %s)" (show a) | None -> "None"
let string s = "\"" ^ String.concat "\"\"" (String.split_on_char '"' (Terms.of_string s)) ^ "\""
let natural n = Z.to_string (Terms.of_natural n) ^ "%N"
let rational (q : V.q) = sprintf "(%s # %s)" (Z.to_string q.qnum) (Z.to_string q.qden)
let box = list (pair rational rational)
let region = list (pair (option rational) (option rational))

let operation = function
  | V.Sum (f, bias, weights) ->
      let curve, _ = List.find (fun (_, (g, _)) -> g = f) Models.curves in
      sprintf "Sum %s %s %s" (String.capitalize_ascii curve) (list rational bias) (list (pair string rational) weights)
  | V.Product (a, b) -> sprintf "Product %s %s" (string a) (string b)
  | V.Mix (z, a, b) -> sprintf "Mix %s %s %s" (string z) (string a) (string b)

let output = function
  | V.Thresholds (x, lowest, above) -> sprintf "Thresholds %s %s %s" (string x) (string lowest) (list (pair rational string) above)
  | V.Argmax heads -> "Argmax " ^ list (pair string string) heads
  | V.Bits sources -> "Bits " ^ list string sources

let record fields = "{|\n  " ^ String.concat ";\n  " (List.map (fun (key, value) -> key ^ " := " ^ value) fields) ^ " |}"

let model (net : V.model) =
  record
    [ ("inputs", list string net.inputs);
      ("alphabet", lines (pair string box) net.alphabet);
      ("start", list (pair string rational) net.start);
      ("step_units", lines (pair string operation) net.step_units);
      ("readout_units", lines (pair string operation) net.readout_units);
      ("output_of", output net.output_of);
      ("prefix", list (list rational) net.prefix);
      ("suffix", list (list rational) net.suffix) ]

let machine (m : V.machine) =
  let state (q : V.state) =
    sprintf "{| next := %s; asks := %s; cases := %s |}" (list (option natural) q.next) (option (list string) q.asks)
      (option (list (pair (option string) (list natural))) q.cases)
  in
  record [ ("letters", list string m.letters); ("initial", natural m.initial); ("states", lines state m.states) ]

let fork kind branch (i, c, low, high) = sprintf "(%s %d %s %s %s)" kind (Terms.of_unary i) (rational c) (branch low) (branch high)

let rec target = function
  | V.Nowhere -> "Nowhere"
  | V.Into i -> sprintf "(Into %s)" (natural i)
  | V.Cut (i, c, low, high) -> fork "Cut" target (i, c, low, high)

let rec tree leaf = function
  | V.Leaf l -> sprintf "(Leaf %s)" (leaf l)
  | V.Split (i, c, low, high) -> fork "Split" (tree leaf) (i, c, low, high)
  | V.SplitInput (i, c, low, high) -> fork "SplitInput" (tree leaf) (i, c, low, high)

let rec landing = function
  | V.Null -> "Null"
  | V.Open -> "Open"
  | V.Land t -> sprintf "(Land %s)" (target t)
  | V.Carry trees -> sprintf "(Carry %s)" (list (tree landing) trees)
  | V.Slice (i, j, c, low, high) -> fork (sprintf "Slice %d" (Terms.of_unary i)) landing (j, c, low, high)
  | V.Then named -> sprintf "(Then %s)" (list (pair natural landing) named)

let invariant (inv : V.invariant) =
  let entry (b : V.entry) =
    sprintf "{| owner := %s; limits := %s; framed := %s; step_trees := %s; output_tree := %s; distance := %s |}" (natural b.owner)
      (region b.limits) (option (pair natural box) b.framed) (list (tree landing) b.step_trees)
      (tree (fun () -> "tt") b.output_tree) (natural b.distance)
  in
  let matrix = list (list rational) in
  let frame (f : V.frame) = sprintf "{| directions := %s; gains := %s |}" (matrix f.directions) (matrix f.gains) in
  record
    [ ("carried", string_of_bool inv.carried); ("frames", lines frame inv.frames); ("first", landing inv.first);
      ("boxes", lines entry inv.boxes); ("live", list string_of_bool inv.live) ]

let rec word = function
  | V.Nothing -> "Nothing"
  | V.Letter (a, input, shift) -> sprintf "(Letter %s %s %s)" (string a) (option (list rational) input) (list rational shift)
  | V.Repeat (n, w) -> sprintf "(Repeat %s %s)" (natural n) (word w)
  | V.Concat (w, rest) -> sprintf "(Concat %s %s)" (word w) (word rest)

let file (c : V.certificate) =
  let define name kind term = sprintf "Definition %s : %s := %s.\n\n" name kind term in
  let claim name mode =
    sprintf "%s net {| mode := %s; noise := %s; ignore_empty := %b |}" name mode (rational c.noise_bound) c.ignores_empty
  in
  let definitions, statement, grounds =
    match c.grounds with
    | V.Invariant (m, length, inv) ->
        let length = option natural length in
        ( define "specification" "machine" (machine m) ^ define "witness" "invariant" (invariant inv),
          sprintf "%s specification %s" (claim "follows" (if c.float32 then "Float32" else "Real")) length,
          sprintf "Invariant specification %s witness" length )
    | V.OneWord (m, w) ->
        ( define "specification" "machine" (machine m) ^ define "witness" "word" (word w),
          claim "breaks" "Exact" ^ " specification (spell witness)",
          "OneWord specification witness" )
    | V.TwoWords (e, w, w') ->
        ( define "witness" "word" (word w) ^ define "witness'" "word" (word w'),
          sprintf "%s %s (spell witness) (spell witness')" (claim "no_identity" "Exact") (string e),
          sprintf "TwoWords %s witness witness'" (string e) )
  in
  let certificate =
    record
      [ ("network", "net"); ("noise_bound", rational c.noise_bound); ("float32", string_of_bool c.float32);
        ("ignores_empty", string_of_bool c.ignores_empty); ("precision", natural c.precision);
        ("coordinates", list string c.coordinates); ("grounds", grounds) ]
  in
  String.concat ""
    [ "(** Written by rncproof-verified. Spec.v defines the terms of the theorem at the end. *)\n";
      "From Rncproof Require Import Checker.\nOpen Scope string_scope.\n\n";
      define "net" "model" (model c.network);
      definitions;
      define "stated_certificate" "certificate" certificate;
      sprintf "Theorem certified :\n  %s.\n" statement;
      "Proof. apply (check_sound stated_certificate). vm_cast_no_check (eq_refl (Ok tt)). Qed.\n" ]
