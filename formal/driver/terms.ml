(* Coq's numbers and strings, to and from OCaml's. *)
module V = Verified

let rational (q : Q.t) : V.q = { qnum = Q.num q; qden = Q.den q }
let of_rational (q : V.q) = Q.make q.qnum q.qden
let interval (low, high) = (rational low, rational high)

(* An absent end is one of Zarith's infinities. *)
let span (low, high) =
  let end_of q = if Q.is_real q then Some (rational q) else None in
  (end_of low, end_of high)

let natural z = if Z.sign z = 0 then V.N0 else V.Npos z
let index i = natural (Z.of_int i)
let of_natural = function V.N0 -> Z.zero | V.Npos z -> z
let of_index n = Z.to_int (of_natural n)

(* Shared, since a layer names each source once for every unit. *)
let shared make =
  let table = Hashtbl.create 256 in
  fun key ->
    match Hashtbl.find_opt table key with
    | Some term -> term
    | None ->
        let term = make key in
        Hashtbl.add table key term;
        term

let unary = shared (fun i -> List.fold_left (fun n () -> V.S n) V.O (List.init i ignore))
let rec of_unary = function V.O -> 0 | V.S n -> 1 + of_unary n

let character =
  shared (fun c ->
      let bit i = (Char.code c lsr i) land 1 = 1 in
      V.Ascii (bit 0, bit 1, bit 2, bit 3, bit 4, bit 5, bit 6, bit 7))

let string = shared (fun s -> String.fold_right (fun c rest -> V.String (character c, rest)) s V.EmptyString)

let of_string s =
  let next = function
    | V.EmptyString -> None
    | V.String (V.Ascii (a, b, c, d, e, f, g, h), rest) ->
        Some (Char.chr (List.fold_right (fun bit code -> (2 * code) + Bool.to_int bit) [ a; b; c; d; e; f; g; h ] 0), rest)
  in
  String.of_seq (Seq.unfold next s)
