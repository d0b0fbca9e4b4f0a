(* Section 1 of docs/certificate.md: JSON, numbers and tensors. *)

exception Unreadable of string
exception Malformed of string

(* A value, and the keys that lead to it, last first. *)
type t = { value : Yojson.Raw.t; path : string list }

let place node = String.concat "." (List.rev node.path)
let fail node message = raise (Malformed (place node ^ ": " ^ message))
let expect node condition message = if not condition then fail node message
let limit condition what = if not condition then raise (Unreadable ("past the limit on " ^ what))

(* These take lists of any length, on a stack of any size. *)
let map f l = List.rev (List.rev_map f l)
let mapi f l = Array.to_list (Array.mapi f (Array.of_list l))
let distinct l = List.compare_lengths (List.sort_uniq compare l) l = 0

(* Yojson reads more than JSON. *)
let rec check_syntax depth : Yojson.Raw.t -> unit = function
  | `List items ->
      limit (depth < 200) "nesting";
      List.iter (check_syntax (depth + 1)) items
  | `Assoc pairs ->
      limit (depth < 200) "nesting";
      List.iter (fun (_, item) -> check_syntax (depth + 1) item) pairs
  | `Floatlit ("NaN" | "Infinity" | "-Infinity") | `Tuple _ | `Variant _ -> raise (Unreadable "not JSON")
  | _ -> ()

let read path =
  try
    let channel = open_in_bin path in
    limit (in_channel_length channel <= 128 lsl 20) "file size";
    let text = really_input_string channel (in_channel_length channel) in
    let skip = if String.starts_with ~prefix:"\xef\xbb\xbf" text then 3 else 0 in
    let value = Yojson.Raw.from_string (String.sub text skip (String.length text - skip)) in
    check_syntax 0 value;
    { value; path = [] }
  with
  | Sys_error reason -> raise (Unreadable reason)
  | Yojson.Json_error reason -> raise (Unreadable ("not JSON: " ^ String.escaped reason))
  | Stack_overflow -> raise (Unreadable "past the limit on nesting")

(* Lists and objects *)

let is_null node = node.value = `Null
let is_list node = match node.value with `List _ -> true | _ -> false
let is_object node = match node.value with `Assoc _ -> true | _ -> false
let nullable read node = if is_null node then None else Some (read node)

let items node =
  match node.value with
  | `List items -> mapi (fun i value -> { value; path = string_of_int i :: node.path }) items
  | _ -> fail node "expected a list"

let list read node = map read (items node)

let counted n node l =
  expect node (List.length l = n) (Printf.sprintf "expected %d entries" n);
  l

let sized n read node = map read (counted n node (items node))

let not_empty node l =
  expect node (l <> []) "expected at least one entry";
  l

let pair node = match sized 2 Fun.id node with [ a; b ] -> (a, b) | _ -> assert false

let members node =
  match node.value with
  | `Assoc pairs ->
      expect node (distinct (map fst pairs)) "a key is repeated";
      map (fun (key, value) -> (key, { value; path = key :: node.path })) pairs
  | _ -> fail node "expected an object"

let only keys node = List.iter (fun (key, item) -> expect item (List.mem key keys) "unknown key") (members node)

let find key node =
  match node.value with
  | `Assoc pairs -> Option.map (fun value -> { value; path = key :: node.path }) (List.assoc_opt key pairs)
  | _ -> None

let has key node = find key node <> None
let get key node = match find key node with Some item -> item | None -> fail node ("expected the key " ^ key)
let optional key read default node = match find key node with Some item -> read item | None -> default

(* Scalars *)

let boolean node = match node.value with `Bool b -> b | _ -> fail node "expected true or false"

let text node =
  match node.value with
  | `Stringlit s when not (String.contains s '\\') -> String.sub s 1 (String.length s - 2)
  | `Stringlit s -> (
      try Yojson.Safe.Util.to_string (Yojson.Safe.from_string s) with Yojson.Json_error _ -> fail node "not Unicode text")
  | _ -> fail node "expected a string"

let name node =
  expect node (text node <> "") "expected a name";
  text node

let natural node =
  match node.value with
  | `Intlit s when Z.sign (Z.of_string s) >= 0 ->
      limit (String.length s <= 2000) "characters in a number";
      Z.of_string s
  | _ -> fail node "expected a natural number"

let index length node =
  expect node (Z.lt (natural node) (Z.of_int length)) (Printf.sprintf "expected an index below %d" length);
  Z.to_int (natural node)

let parse_number node s =
  limit (String.length s <= 2000) "characters in a number";
  let digits s =
    expect node (s <> "" && String.for_all (fun c -> '0' <= c && c <= '9') s) "expected a number";
    Z.of_string_base 10 s
  in
  let signed read negate s =
    let rest () = String.sub s 1 (String.length s - 1) in
    if String.starts_with ~prefix:"-" s then negate (read (rest ()))
    else read (if String.starts_with ~prefix:"+" s then rest () else s)
  in
  let ten_to e = Q.of_bigint (Z.pow (Z.of_int 10) e) in
  let decimal s =
    match String.split_on_char '.' s with
    | [ whole; fraction ] -> Q.div (Q.of_bigint (digits (whole ^ fraction))) (ten_to (String.length fraction))
    | _ -> Q.of_bigint (digits s)
  in
  let unsigned s =
    match (String.split_on_char '/' s, String.split_on_char 'e' (String.lowercase_ascii s)) with
    | [ top; bottom ], _ ->
        expect node (Z.sign (digits bottom) > 0) "the denominator is 0";
        Q.make (digits top) (digits bottom)
    | _, [ mantissa; exponent ] ->
        let mantissa = decimal mantissa and e = signed digits Z.neg exponent in
        limit (Z.leq (Z.abs e) (Z.of_int 2000)) "exponents";
        (if Z.sign e < 0 then Q.div else Q.mul) mantissa (ten_to (abs (Z.to_int e)))
    | _ -> decimal s
  in
  signed unsigned Q.neg s

let number node =
  match node.value with `Intlit s | `Floatlit s -> parse_number node s | _ -> parse_number node (text node)

let interval node =
  let low, high = pair node in
  let low = number low and high = number high in
  expect node (Q.leq low high) "the ends are out of order";
  (low, high)

(* Tensors *)

let base64 node =
  let s = text node in
  let padding = if String.ends_with ~suffix:"==" s then 2 else if String.ends_with ~suffix:"=" s then 1 else 0 in
  expect node (String.length s mod 4 = 0) "expected base64";
  let bytes = Buffer.create (String.length s) and bits = ref 0 in
  for i = 0 to String.length s - padding - 1 do
    match String.index_opt "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" s.[i] with
    | None -> fail node "expected base64"
    | Some digit ->
        bits := ((!bits lsl 6) lor digit) land 0xffff;
        if i mod 4 > 0 then Buffer.add_uint8 bytes ((!bits lsr (6 - (2 * (i mod 4)))) land 0xff)
  done;
  Buffer.contents bytes

let float16 bits =
  let exponent = (bits lsr 10) land 31 and fraction = bits land 1023 in
  let size =
    if exponent = 31 then nan
    else if exponent = 0 then ldexp (float fraction) (-24)
    else ldexp (float (1024 + fraction)) (exponent - 25)
  in
  if bits lsr 15 = 1 then -.size else size

let tensor node =
  if is_list node then list number node
  else
    let width, decode, data =
      match members node with
      | [ ("float16", data) ] -> (2, (fun s i -> float16 (String.get_uint16_le s i)), data)
      | [ ("float32", data) ] -> (4, (fun s i -> Int32.float_of_bits (String.get_int32_le s i)), data)
      | [ ("float64", data) ] -> (8, (fun s i -> Int64.float_of_bits (String.get_int64_le s i)), data)
      | _ -> fail node "expected a tensor"
    in
    let bytes = base64 data in
    expect data (String.length bytes mod width = 0) "expected whole numbers";
    List.init (String.length bytes / width) (fun i ->
        let x = decode bytes (i * width) in
        expect data (Float.is_finite x) "a number is not finite";
        Q.of_float x)
