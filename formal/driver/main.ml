(* The command rncproof-verified. Its exit codes are those of docs/commands.md. *)
open Printf
module V = Verified

let ignore_empty = ref false
let max_length = ref None
let as_stated = ref false
let theorem = ref None
let usage = "usage: rncproof-verified CERT [--ignore-empty] [--max-length N] [--as-stated] [--theorem FILE.v]"

let set_length text =
  if text = "" || not (String.for_all (fun c -> '0' <= c && c <= '9') text) then raise (Arg.Bad "--max-length needs a natural number");
  let length = Some (Z.of_string_base 10 text) in
  if !max_length <> None && !max_length <> length then raise (Arg.Bad "--max-length has two different values");
  max_length := length

let options =
  Arg.align
    [ ("--ignore-empty", Arg.Set ignore_empty, " ask nothing of the empty word");
      ("--max-length", Arg.String set_length, "N ask only about words of at most N letters");
      ("--as-stated", Arg.Set as_stated, " check the certificate's own claim, however narrow it is");
      ("--theorem", Arg.String (fun path -> theorem := Some path), "FILE.v write the claim as a theorem for Coq, to a new file") ]

let rule_name = function
  | V.Shape -> "shape" | V.Start -> "start" | V.Step -> "step" | V.Output -> "output" | V.Domain -> "domain"
  | V.Overflow -> "float32" | V.Range -> "range" | V.Length -> "length" | V.Witness -> "witness" | V.Limit -> "limit"

let place_name = function
  | V.InBox i -> sprintf ", box %d" (Terms.of_index i)
  | V.OnLetter a -> sprintf ", letter %S" (Terms.of_string a)
  | V.AtUnit n -> sprintf ", unit %S" (Terms.of_string n)

(* Section 7, for a user who supplies no model and no specification: why the claim is not the one asked for. *)
let mismatch (c : V.certificate) (notes : Certificates.notes) =
  let ignoring = !ignore_empty || not notes.empty_word and lengths = List.map Certificates.length (Certificates.words_of c.grounds) in
  match (c.grounds, !max_length) with
  | V.Invariant _, _ when c.ignores_empty && not ignoring -> Some "the proof leaves out the empty word; pass --ignore-empty"
  | V.Invariant _, _ when notes.assumes -> Some "the proof makes an assumption; pass --as-stated"
  | V.Invariant (_, Some _, _), None -> Some "the proof stops at a length; pass --max-length"
  | V.Invariant (_, Some n, _), Some asked when Z.lt (Terms.of_natural n) asked -> Some "the proof stops at a shorter length"
  | _, Some asked when List.exists (Z.lt asked) lengths -> Some "a word is too long"
  | _ when ignoring && List.exists (Z.equal Z.zero) lengths -> Some "a word is empty"
  | _ -> None

let asks_nothing (c : V.certificate) =
  match c.grounds with V.Invariant (m, length, _) -> not (Hints.asks_something m c.ignores_empty length) | _ -> false

let describe (c : V.certificate) (notes : Certificates.notes) =
  let only_if condition text = if condition then text else "" in
  let noise = only_if (Z.sign c.noise_bound.qnum > 0) (", with noise up to " ^ Q.to_string (Terms.of_rational c.noise_bound)) in
  match c.grounds with
  | V.Invariant (_, length, _) ->
      sprintf "PROVED  each answer is allowed on every %sword%s%s%s%s.%s" (only_if c.ignores_empty "non-empty ")
        (Option.fold ~none:"" ~some:(fun n -> sprintf " of at most %s letters" (Z.to_string (Terms.of_natural n))) length)
        (only_if notes.assumes " that meets its assumption") noise (only_if c.float32 ", in float32 too")
        (only_if notes.cascade "\n  Not checked: the cascade, which is no part of this claim.")
  | V.OneWord (_, w) -> sprintf "REFUTED  a word of %s letters gets an answer that is not allowed%s." (Z.to_string (Certificates.length w)) noise
  | V.TwoWords (e, _, _) -> sprintf "REFUTED  two words that differ only in %S get different outputs%s." (Terms.of_string e) noise

let write_new text path =
  let channel = open_out_gen [ Open_wronly; Open_creat; Open_excl; Open_binary ] 0o666 path in
  output_string channel text;
  close_out channel

let verdict path =
  let c, notes = Certificates.read (Json.read path) in
  match (V.check c, if !as_stated then None else mismatch c notes) with
  | V.Reject (V.Limit, _), _ -> (2, "error: past the limit on the size or the denominator of an enclosure")
  | V.Reject (rule, places), _ -> (4, "REJECTED  rule " ^ rule_name rule ^ String.concat "" (List.map place_name places))
  | V.Ok (), Some reason -> (4, "REJECTED  rule binding: " ^ reason)
  | V.Ok (), None when (not !as_stated) && asks_nothing c -> (2, "error: nothing is asked of any word, so the proof shows nothing")
  | V.Ok (), None ->
      Option.iter (fun path -> write_new (Theorems.file c) path) !theorem;
      ((match c.grounds with V.Invariant _ -> 0 | V.OneWord _ | V.TwoWords _ -> 1), describe c notes)

let command () =
  let paths = ref [] in
  Arg.parse_argv Sys.argv options (fun path -> paths := path :: !paths) usage;
  match !paths with
  | _ when !as_stated && (!ignore_empty || !max_length <> None) -> (2, "error: --as-stated cannot go with --ignore-empty or --max-length")
  | [ path ] -> verdict path
  | _ -> (2, usage)

let () =
  (* Generators live for about one image, so a large minor heap spares most copying. *)
  Gc.set { (Gc.get ()) with minor_heap_size = 1 lsl 20; space_overhead = 200 };
  let code, message =
    try command () with
    (* Only a proof may exit with 0, so --help does not. *)
    | Arg.Help text | Arg.Bad text -> (2, String.trim text)
    | Json.Unreadable reason | Sys_error reason -> (2, "error: " ^ reason)
    | Json.Malformed reason -> (4, "REJECTED  rule shape, at " ^ String.escaped reason)
    | Certificates.Outside what -> (3, "UNKNOWN  not checked: " ^ what ^ " is outside this checker.")
    | failure -> (70, "error: the checker failed, so nothing is known: " ^ Printexc.to_string failure)
  in
  (if code = 2 || code = 70 then prerr_endline else print_endline) message;
  exit code
