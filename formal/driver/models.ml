(* Sections 2 and 3 of docs/certificate.md: reading models, automata and machines. *)
open Json
module V = Verified

let version family newest node =
  let format = get "format" node in
  match List.find_opt (fun v -> text format = Printf.sprintf "rncproof-%s/%d" family v) (List.init newest succ) with
  | Some v -> v
  | None -> fail format ("expected a format of the kind " ^ family)

let needs least version node = expect node (version >= least) (Printf.sprintf "needs version %d of the format" least)
let symbol node = Terms.string (name node)
let label node = Terms.string (text node)
let rational node = Terms.rational (number node)

let unique node names =
  expect node (distinct names) "a name is repeated";
  names

(* Past this limit, merely adding the numbers could take hours. *)
let limit_denominator numbers =
  let common multiple (q : V.q) =
    let multiple = Z.lcm multiple q.qden in
    limit (Z.numbits multiple <= 32768) "denominators";
    multiple
  in
  ignore (List.fold_left common Z.one numbers)

(* Units. The checker itself tests that their names are distinct, and that they read only earlier ones. *)

let curves =
  V.[ ("linear", (Linear, 1)); ("relu", (Relu, 1)); ("tanh", (Tanh, 1)); ("sigmoid", (Sigmoid, 1)); ("erf", (Erf, 3));
      ("exp", (Exp, 3)); ("softplus", (Softplus, 3)); ("rsqrt", (Rsqrt, 3)); ("square", (Square, 3)) ]

let curve version node =
  match List.assoc_opt (text node) curves with
  | Some (f, least) -> needs least version node; f
  | None -> fail node "unknown curve"

let gate_kind node = if has "product" node then Some ("product", 2) else if has "mix" node then Some ("mix", 3) else None
let gate = function [ a; b ] -> V.Product (a, b) | [ z; a; b ] -> V.Mix (z, a, b) | _ -> assert false

let single_unit version node =
  let operation =
    match gate_kind node with
    | Some (kind, arity) ->
        needs 2 version node;
        only [ "name"; kind ] node;
        gate (sized arity symbol (get kind node))
    | None ->
        only [ "name"; "activation"; "bias"; "weights" ] node;
        let bias node = if is_list node then list rational node else [ rational node ] in
        let weights node = map (fun (source, w) -> (Terms.string source, rational w)) (members node) in
        V.Sum (optional "activation" (curve version) V.Linear node, optional "bias" bias [] node, optional "weights" weights [] node)
  in
  (symbol (get "name" node), operation)

(* The written entries of a matrix, as positions and numbers. *)
let matrix size node =
  if has "at" node then (
    only [ "at"; "values" ] node;
    let at = list (index size) (get "at" node) in
    expect node (List.sort_uniq compare at = at) "the positions do not increase";
    (Array.of_list at, Array.of_list (counted (List.length at) node (tensor (get "values" node)))))
  else
    let values = Array.of_list (counted size node (tensor node)) in
    (Array.init size Fun.id, values)

let layer_weights = ref 0

let layer version node =
  needs 3 version node;
  let names = not_empty node (list name (get "names" node)) in
  let k = List.length names in
  let column i = List.map (fun entries -> entries.(i)) in
  let outside read node =
    expect node (not (List.mem (name node) names)) "a layer reads its own unit";
    read node
  in
  let operation =
    match gate_kind node with
    | Some (kind, arity) ->
        only [ "names"; kind ] node;
        let operands = sized arity (fun l -> Array.of_list (sized k (outside symbol) l)) (get kind node) in
        fun i -> gate (column i operands)
    | None ->
        only [ "names"; "activation"; "sources"; "weights"; "bias" ] node;
        let sources = Array.of_list (map Terms.string (unique node (list (outside name) (get "sources" node)))) in
        let n = Array.length sources in
        let at, values = matrix (k * n) (get "weights" node) in
        layer_weights := !layer_weights + Array.length at;
        limit (!layer_weights <= 1 lsl 24) "weights";
        let rows = Array.make k [] in
        Array.iteri (fun e p -> rows.(p / n) <- (sources.(p mod n), Terms.rational values.(e)) :: rows.(p / n)) at;
        (* A source that a sparse matrix leaves out must still be a name that the layer may read. *)
        if Array.length at < k * n then (
          let written = Array.make n false in
          Array.iter (fun p -> written.(p mod n) <- true) at;
          Array.iteri (fun j s -> if not written.(j) then rows.(0) <- (s, Terms.rational Q.zero) :: rows.(0)) sources);
        let summand t = Array.of_list (map Terms.rational (counted k t (tensor t))) in
        let bias = optional "bias" (list summand) [] node and f = optional "activation" (curve version) V.Linear node in
        fun i -> V.Sum (f, column i bias, List.rev rows.(i))
  in
  mapi (fun i n -> (Terms.string n, operation i)) names

let program version node =
  let read entry = if has "names" entry then layer version entry else [ single_unit version entry ] in
  let units = List.concat_map read (items node) in
  List.iter (function _, V.Sum (_, bias, _) -> limit_denominator bias | _ -> ()) units;
  units

(* Models *)

let output readable node =
  let source node =
    expect node (List.mem (symbol node) readable) "expected a state or a readout unit";
    symbol node
  in
  if has "value" node then (
    only [ "value"; "thresholds"; "labels" ] node;
    let thresholds = list number (get "thresholds" node) in
    expect node (List.equal Q.equal (List.sort_uniq Q.compare thresholds) thresholds) "the thresholds do not increase";
    let labels = sized (List.length thresholds + 1) label (get "labels" node) in
    V.Thresholds (source (get "value" node), List.hd labels, List.combine (map Terms.rational thresholds) (List.tl labels)))
  else if has "argmax" node then (
    only [ "argmax" ] node;
    V.Argmax (map (fun (l, n) -> (Terms.string l, source n)) (not_empty node (members (get "argmax" node)))))
  else (
    only [ "bits" ] node;
    V.Bits (not_empty node (list source (get "bits" node))))

let input_box version n node =
  let point x = (x, x) in
  if is_list node then sized n (fun x -> if is_list x then interval x else point (number x)) node
  else (
    needs 3 version node;
    map point (counted n node (tensor node)))

(* Section 12: the letters of a model with signals are their sets. *)
let sets_of signals =
  limit (List.length signals <= 16) "signals whose letters are listed";
  let letter mask =
    let present i = (mask lsr i) land 1 = 1 in
    let spelling = String.concat "," (List.sort compare (List.filteri (fun i _ -> present i) signals)) in
    ("{" ^ spelling ^ "}", List.mapi (fun i _ -> if present i then (Q.one, Q.one) else (Q.zero, Q.zero)) signals)
  in
  List.init (1 lsl List.length signals) letter

(* The code points that no signal's name has: a comma, the braces and white space. *)
let separators =
  [ (0x9, 0xd); (0x1c, 0x20); (0x2c, 0x2c); (0x7b, 0x7b); (0x7d, 0x7d); (0x85, 0x85); (0xa0, 0xa0); (0x1680, 0x1680);
    (0x2000, 0x200a); (0x2028, 0x2029); (0x202f, 0x202f); (0x205f, 0x205f); (0x3000, 0x3000) ]

let signal node =
  let characters = code_points (name node) in
  limit (List.length characters <= 256) "characters in a signal's name";
  let separates c = List.exists (fun (low, high) -> low <= c && c <= high) separators in
  expect node (not (List.exists separates characters)) "not a signal's name";
  name node

(* The model, and its input boxes by letter. *)
let model newest node =
  let version = version "model" newest node in
  let letters = if version >= 2 && has "signals" node then "signals" else "alphabet" in
  let later = if version >= 3 then [ "empty_word"; "rounding" ] else [] in
  only ([ "format"; "inputs"; letters; "state"; "step"; "readout"; "output"; "prefix"; "suffix"; "assumptions" ] @ later) node;
  optional "assumptions" (fun l -> ignore (list text l)) () node;
  optional "rounding" (fun r -> expect r (List.mem (text r) [ "float32"; "coarser" ]) "unknown rounding") () node;
  let inputs, alphabet =
    if letters = "signals" then
      let signals = unique node (list signal (get "signals" node)) in
      (optional "inputs" (sized (List.length signals) name) signals node, sets_of signals)
    else
      let inputs = list name (get "inputs" node) in
      let boxes = not_empty node (members (get "alphabet" node)) in
      (inputs, map (fun (a, box) -> (a, input_box version (List.length inputs) box)) boxes)
  in
  let start = not_empty node (members (get "state" node)) in
  expect node (not (List.mem_assoc "" start || List.mem_assoc "" alphabet)) "a name is empty";
  let step_units = program version (get "step" node) and readout_units = optional "readout" (program version) [] node in
  let names units = map (fun (n, _) -> Terms.of_string n) units in
  let step_names = names step_units in
  ignore (unique node (List.concat_map Fun.id [ inputs; map fst start; step_names; names readout_units ]));
  let start_value (x, node) =
    let value = rational node in
    expect node (List.mem (x ^ "'") step_names) "no step unit gives its next value";
    (Terms.string x, value)
  in
  let start = map start_value start in
  let vectors key = optional key (list (sized (List.length inputs) rational)) [] node in
  ( { V.inputs = map Terms.string inputs;
      alphabet = map (fun (a, box) -> (Terms.string a, map Terms.interval box)) alphabet;
      start;
      step_units;
      readout_units;
      output_of = output (map fst start @ map fst readout_units) (get "output" node);
      prefix = vectors "prefix";
      suffix = vectors "suffix" },
    Hashtbl.of_seq (List.to_seq alphabet) )

(* Automata and machines *)

let is_machine node = text (get "format" node) = "rncproof-machine/1"

let machine certificate_version alphabet node =
  let machine = is_machine node in
  let lists = machine || version "automaton" 2 node = 2 in
  if lists then needs 3 certificate_version node;
  only ([ "format"; "letters"; "initial"; "next"; "output" ] @ if machine then [ "then"; "names" ] else []) node;
  let letters = unique node (sized (Hashtbl.length alphabet) name (get "letters" node)) in
  expect node (List.for_all (Hashtbl.mem alphabet) letters) "the letters are not the model's";
  let n = List.length (items (get "next" node)) in
  let state node = Terms.index (index n node) in
  let row = sized (List.length letters) (fun q -> if machine then nullable state q else Some (state q)) in
  let allowed node =
    if not (lists && is_list node) then [ label node ] else if machine then list label node else not_empty node (list label node)
  in
  let case node =
    let guard, targets = pair node in
    (nullable label guard, list state targets)
  in
  let column key read = Array.of_list (sized n read (get key node)) in
  let next = column "next" row and asks = column "output" (nullable allowed) in
  let cases = if machine then column "then" (nullable (list case)) else Array.make n None in
  optional "names" (fun l -> ignore (sized n text l)) () node;
  { V.letters = map Terms.string letters;
    initial = state (get "initial" node);
    states = List.init n (fun q -> { V.next = next.(q); asks = asks.(q); cases = cases.(q) }) }
