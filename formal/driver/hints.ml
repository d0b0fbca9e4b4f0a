(* Searches of the machine and the invariant. The checker tests the live states (section 3) and the
   distances (section 11) that it is given, so nothing here is trusted. *)
module V = Verified

let continuations (states : V.state array) q =
  match states.(Terms.of_index q).cases with None -> [ q ] | Some cases -> List.concat_map snd cases

let live (machine : V.machine) =
  let states = Array.of_list machine.states in
  let live = Array.map (fun _ -> false) states and changed = ref true in
  let matters q =
    states.(Terms.of_index q).asks <> None || List.exists (fun s -> live.(Terms.of_index s)) (continuations states q)
  in
  while !changed do
    changed := false;
    for s = Array.length states - 1 downto 0 do
      if (not live.(s)) && List.exists (Option.fold ~none:false ~some:matters) states.(s).next then (
        live.(s) <- true;
        changed := true)
    done
  done;
  Array.to_list live

(* Whether a word that the proof covers can arrive at a state that asks something. *)
let asks_something (machine : V.machine) ignore_empty max_length =
  let states = Array.of_list machine.states and seen = Hashtbl.create 64 in
  let asks q = states.(Terms.of_index q).asks <> None in
  let is_new q = (not (Hashtbl.mem seen q)) && (Hashtbl.add seen q (); true) in
  let successors q = List.concat_map (fun s -> List.filter_map Fun.id states.(Terms.of_index s).next) (continuations states q) in
  let rec after length arrivals =
    let next = List.filter is_new (List.concat_map successors arrivals) in
    max_length <> Some (Terms.index length) && next <> [] && (List.exists asks next || after (length + 1) next)
  in
  ((not ignore_empty) && asks machine.initial) || after 0 [ machine.initial ]

(* A box that is not reached within [length] letters gets the distance [length], so all its leaves are beyond it. *)
let with_distances length first (boxes : V.entry list) =
  let entries = Array.of_list boxes in
  let distances = Array.map (fun _ -> length) entries and pending = Queue.create () in
  let rec target k = function
    | V.Nowhere -> ()
    | V.Cut (_, _, low, high) -> List.iter (target k) [ low; high ]
    | V.Into i ->
        let i = Terms.of_index i in
        if Z.lt k distances.(i) then (
          distances.(i) <- k;
          Queue.add i pending)
  in
  let rec landing k = function
    | V.Null | V.Open -> ()
    | V.Land t -> target k t
    | V.Carry trees -> List.iter (tree (Z.succ k)) trees
    | V.Slice (_, _, _, low, high) -> List.iter (landing k) [ low; high ]
    | V.Then named -> List.iter (fun (_, l) -> landing k l) named
  and tree k = function
    | V.Leaf l -> landing k l
    | V.Split (_, _, low, high) | V.SplitInput (_, _, low, high) -> List.iter (tree k) [ low; high ]
  in
  landing Z.zero first;
  while not (Queue.is_empty pending) do
    let i = Queue.pop pending in
    landing distances.(i) (V.Carry entries.(i).step_trees)
  done;
  Json.mapi (fun i (box : V.entry) -> { box with distance = Terms.natural distances.(i) }) boxes
