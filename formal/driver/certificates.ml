(* Sections 4, 10 and 11 of docs/certificate.md: reading the evidence. *)
open Json
open Models
module V = Verified

exception Outside of string

(* What a tree is read against. [inputs] has the input box of each of the machine's letters. *)
type context = {
  version : int;
  carried : bool;
  bounded : bool;
  in_box : bool;
  slices : int; (* Those above the tree. *)
  coordinates : int;
  generators : int; (* For each letter of a carried path. *)
  frames : V.frame list;
  boxes : int;
  inputs : (Q.t * Q.t) list list;
  states : V.state array;
}

(* Frames *)

let frames n node =
  limit (List.length (items node) <= 1024) "frames";
  let k = List.length (tensor (get "sums" (List.hd (not_empty node (items node))))) / n in
  expect node (1 <= k && k <= n) (Printf.sprintf "expected from 1 to %d rows of %d numbers" n n);
  let matrix rows columns node =
    let entries = Array.of_list (counted (rows * columns) node (tensor node)) in
    List.init rows (fun i -> List.init columns (fun j -> Terms.rational entries.((i * columns) + j)))
  in
  let frame node =
    only [ "sums"; "gains" ] node;
    { V.directions = matrix k n (get "sums" node); gains = matrix n k (get "gains" node) }
  in
  list frame node

(* A box's keys [frame] and [sums]. *)
let framed c node =
  match c.frames with
  | [] -> None
  | first :: _ ->
      let sums = sized (List.length first.directions) interval (get "sums" node) in
      Some (Terms.index (index (List.length c.frames) (get "frame" node)), map Terms.interval sums)

let limit_generators c letters = limit ((letters + Bool.to_int (c.frames <> [])) * c.generators <= 1 lsl 26) "generators"

(* The symbols of an image after [depth] letters. *)
let symbols c depth =
  (depth * c.coordinates) + match c.frames with first :: _ when c.in_box -> List.length first.directions | _ -> 0

(* Trees *)

let rec target c node =
  if is_object node then (
    only [ "cut"; "at"; "low"; "high" ] node;
    let branch key = Option.value (nullable (target c) (get key node)) ~default:V.Nowhere in
    V.Cut (Terms.unary (index c.coordinates (get "cut" node)), rational (get "at" node), branch "low", branch "high"))
  else V.Into (Terms.index (index c.boxes node))

(* A node that divides [box]. [below] reads a branch, given its half. *)
let divide key box below node =
  only [ key; "at"; "low"; "high" ] node;
  let i = index (List.length box) (get key node) and at = number (get "at" node) in
  let low, high = List.nth box i in
  expect node (Q.lt low at && Q.lt at high) "the split is not strictly inside its piece";
  let half part = List.mapi (fun j whole -> if j = i then part else whole) box in
  (Terms.unary i, Terms.rational at, below (half (low, at)) (get "low" node), below (half (at, high)) (get "high" node))

(* A tree that may not split the state, or the input, has an empty box for it. *)
let rec tree leaf piece input node =
  if has "split" node then
    let i, at, low, high = divide "split" piece (fun half -> tree leaf half input) node in
    V.Split (i, at, low, high)
  else if has "split_input" node then
    let i, at, low, high = divide "split_input" input (tree leaf piece) node in
    V.SplitInput (i, at, low, high)
  else V.Leaf (leaf node)

(* The step trees for going on from the state [s]. [depth] counts the letters carried so far. *)
let rec step_trees c depth s piece node =
  let read (next, input) node =
    match next with
    | Some q -> tree (step_leaf c depth (Terms.of_index q)) piece input node
    | None ->
        expect node (is_null node) "the letter is not offered";
        V.Leaf V.Null
  in
  List.map2 read (List.combine c.states.(s).next c.inputs) (sized (List.length c.inputs) Fun.id node)

and step_leaf c depth q node =
  match node.value with
  | Text _ ->
      expect node (text node = "open" && c.bounded) "expected a landing";
      V.Open
  | _ ->
      if c.carried && not (is_null node) then limit_generators c (depth + 1);
      landing c (depth + 1) ~lists:c.carried ~targets:true q node

and landing c depth ~lists ~targets q node =
  let limit_nesting c = limit (depth - Bool.to_int c.in_box + c.slices < 64) "nested lists and slices" in
  let rec plain c s node =
    if is_null node then (needs 3 c.version node; V.Null)
    else if is_list node then (
      expect node lists "expected a target tree";
      limit_nesting c;
      V.Carry (step_trees c depth s [] node))
    else if has "slice" node then (
      needs 3 c.version node;
      expect node c.carried "a slice needs carried steps";
      only [ "slice"; "symbol"; "at"; "low"; "high" ] node;
      limit_nesting c;
      let i = index c.coordinates (get "slice" node) and j = index (symbols c depth) (get "symbol" node) in
      let part node =
        expect node (not (is_null node)) "expected a target tree, a list or a slice";
        plain { c with slices = c.slices + 1 } s node
      in
      V.Slice (Terms.unary i, Terms.unary j, rational (get "at" node), part (get "low" node), part (get "high" node)))
    else (
      expect node targets "expected a list";
      V.Land (target c node))
  in
  let named node =
    let s, l = pair node in
    let s = index (Array.length c.states) s in
    (Terms.index s, plain c s l)
  in
  if c.states.(q).cases = None || is_null node then plain c q node
  else (
    only [ "then" ] node;
    let all = list named (get "then" node) in
    expect node (distinct (map fst all)) "a state is repeated";
    V.Then all)

(* An interval of a box's [bounds], with an infinity for each absent end. *)
let span c node =
  let end_of infinity node =
    if is_null node then (
      needs 3 c.version node;
      expect node c.carried "an absent bound needs carried steps";
      infinity)
    else number node
  in
  let low, high = pair node in
  if is_null low || is_null high then (end_of Q.minus_inf low, end_of Q.inf high) else interval node

let entry c node =
  only ([ "label"; "bounds"; "next" ] @ if not c.carried then [ "output" ] else if c.frames <> [] then [ "frame"; "sums" ] else []) node;
  let owner = index (Array.length c.states) (get "label" node) in
  let box = sized c.coordinates (span c) (get "bounds" node) in
  let output_leaf node = expect node (is_null node) "expected null" in
  { V.owner = Terms.index owner;
    limits = map Terms.span box;
    framed = framed c node;
    step_trees = step_trees c 0 owner box (get "next" node);
    output_tree = optional "output" (tree output_leaf box []) (V.Leaf ()) node;
    distance = V.N0 }

let invariant c ignore_empty max_length (machine : V.machine) node =
  only ([ "kind"; "start"; "boxes" ] @ if c.carried && c.version >= 3 then [ "frames" ] else []) node;
  if c.carried then needs 2 c.version node else expect node (text (get "kind" node) = "boxes" && c.boxes > 0) "expected boxes";
  let c = { c with frames = optional "frames" (frames c.coordinates) [] node } in
  limit_generators c 0;
  let initial = Terms.of_index machine.initial and start = get "start" node in
  let first = landing c 0 ~lists:(c.carried || ignore_empty) ~targets:(not ignore_empty) initial start in
  let boxes = list (entry { c with in_box = true }) (get "boxes" node) in
  expect start (c.carried || first <> V.Null || c.states.(initial).asks = None) "the first state asks something";
  let boxes = match max_length with Some n -> Hints.with_distances n first boxes | None -> boxes in
  { V.carried = c.carried; frames = c.frames; first; boxes; live = Hints.live machine }

(* Words *)

let rec word alphabet coordinates node =
  let item node =
    let count = natural (get "count" node) in
    expect node (Z.sign count > 0) "the count is 0";
    let once =
      if has "group" node then (
        only [ "group"; "count" ] node;
        ignore (not_empty node (items (get "group" node)));
        word alphabet coordinates (get "group" node))
      else (
        only [ "letter"; "count"; "input"; "noise" ] node;
        let a = get "letter" node in
        expect a (Hashtbl.mem alphabet (name a)) "not a letter of the model";
        let inputs = List.length (Hashtbl.find alphabet (name a)) in
        let given key n = Option.map (sized n rational) (Option.bind (find key node) (nullable Fun.id)) in
        V.Letter (symbol a, given "input" inputs, Option.value (given "noise" coordinates) ~default:[]))
    in
    if Z.equal count Z.one then once else V.Repeat (Terms.natural count, once)
  in
  List.fold_left (fun rest w -> V.Concat (w, rest)) V.Nothing (List.rev_map item (items node))

let length word =
  let rec count total = function
    | V.Nothing -> total
    | V.Letter _ -> Z.succ total
    | V.Repeat (n, w) -> Z.add total (Z.mul (Terms.of_natural n) (count Z.zero w))
    | V.Concat (w, rest) -> count (count total w) rest
  in
  count Z.zero word

let largest_noise words =
  let rec largest so_far = function
    | V.Nothing -> so_far
    | V.Letter (_, _, shift) -> List.fold_left (fun so_far d -> Q.max so_far (Q.abs (Terms.of_rational d))) so_far shift
    | V.Repeat (_, w) -> largest so_far w
    | V.Concat (w, rest) -> largest (largest so_far w) rest
  in
  List.fold_left largest Q.zero words

let words_of = function V.Invariant _ -> [] | V.OneWord (_, w) -> [ w ] | V.TwoWords (_, w, w') -> [ w; w' ]

(* Certificates *)

(* What the file says beside the certificate that the checker gets. *)
type notes = { cascade : bool; assumes : bool; empty_word : bool }

let keys version =
  [ "format"; "verdict"; "model"; "automaton"; "identity"; "options"; "precision"; "coordinates"; "invariant"; "cascade"; "words" ]
  @ (if version >= 2 then [ "max_length"; "circuit" ] else [])
  @ if version >= 3 then [ "source"; "question" ] else []

let rec source keys node =
  only keys node;
  List.iter (fun key -> ignore (text (get key node))) [ "path"; "sha256" ];
  optional "others" (fun l -> ignore (list (source [ "path"; "sha256" ]) l)) () node

let question node =
  only [ "assume"; "require"; "env" ] node;
  List.iter (fun (_, item) -> ignore (nullable text item)) (members node);
  optional "assume" (fun item -> not (is_null item)) false node

let read root =
  let version = try version "certificate" 3 root with Malformed _ -> raise (Unreadable "not a certificate of a known format") in
  only (keys version) root;
  let given key = Option.bind (find key root) (nullable Fun.id) in
  let absent = List.iter (fun key -> expect root (given key = None) (key ^ " does not belong here")) in
  if given "circuit" <> None then raise (Outside "a certificate with a circuit");
  let network, alphabet = model version (get "model" root) in
  let options = get "options" root in
  only [ "noise"; "float32"; "ignore_empty" ] options;
  let noise = number (get "noise" options) and ignores_empty = boolean (get "ignore_empty" options) in
  let empty_word = optional "empty_word" boolean true (get "model" root) in
  expect options (Q.sign noise >= 0) "the noise is negative";
  expect options (empty_word || ignores_empty) "the model cannot run the empty word";
  let precision = natural (get "precision" root) in
  expect root (Z.sign precision > 0) "the precision is 0";
  limit (Z.leq precision (Z.of_int 8192)) "precision";
  let coordinates = list symbol (get "coordinates" root) in
  expect root (List.sort compare coordinates = List.sort compare (map fst network.start)) "the coordinates are not the states";
  let identity () =
    expect root (Hashtbl.mem alphabet (name (get "identity" root))) "the identity is not a letter";
    symbol (get "identity" root)
  in
  let machine () = machine version alphabet (get "automaton" root) in
  let proof () =
    let machine = machine () and node = get "invariant" root in
    let max_length = Option.map natural (given "max_length") and carried = text (get "kind" node) = "carried" in
    absent (if given "cascade" = None then [ "words"; "identity" ] else (ignore (identity ()); [ "words"; "max_length" ]));
    if is_machine (get "automaton" root) then (
      absent [ "cascade" ];
      expect node carried "a machine needs carried steps");
    let n = List.length coordinates in
    let values = n + List.length network.inputs + List.length network.step_units + List.length network.readout_units in
    let c =
      { version; carried; bounded = max_length <> None; in_box = false; slices = 0; coordinates = n; generators = n * values;
        frames = []; boxes = List.length (items (get "boxes" node)); states = Array.of_list machine.states;
        inputs = map (fun a -> Hashtbl.find alphabet (Terms.of_string a)) machine.letters }
    in
    V.Invariant (machine, Option.map Terms.natural max_length, invariant c ignores_empty max_length machine node)
  in
  let refutation () =
    absent [ "invariant"; "cascade"; "max_length" ];
    let words = list (word alphabet (List.length coordinates)) (get "words" root) in
    List.iter (fun w -> limit (Z.leq (length w) (Z.of_int 10_000_000)) "letters in a word") words;
    match words with
    | [ w ] -> absent [ "identity" ]; V.OneWord (machine (), w)
    | [ w; w' ] -> absent [ "automaton" ]; V.TwoWords (identity (), w, w')
    | _ -> fail root "expected one word or two"
  in
  let grounds =
    match text (get "verdict" root) with
    | "proved" -> proof ()
    | "refuted" -> refutation ()
    | _ -> fail root "unknown verdict"
  in
  Option.iter (source [ "path"; "sha256"; "others" ]) (given "source");
  (* Section 9: a refutation's theorem names the noise that its words use, which may be less than it declares. *)
  let noise = match words_of grounds with [] -> noise | words -> Q.min noise (largest_noise words) in
  ( { V.network; noise_bound = Terms.rational noise; float32 = boolean (get "float32" options); ignores_empty;
      precision = Terms.natural precision; coordinates; grounds },
    { cascade = given "cascade" <> None; assumes = Option.fold ~none:false ~some:question (given "question"); empty_word } )
