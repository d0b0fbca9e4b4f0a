(* Section 1 of docs/certificate.md: JSON, numbers and tensors. *)

exception Unreadable of string
exception Malformed of string

(* A number is kept as it is written. *)
type value = Null | Boolean of bool | Number of string | Text of string | Items of value list | Members of (string * value) list

(* A value, and the keys that lead to it, last first. *)
type t = { value : value; path : string list }

let place node = String.concat "." (List.rev node.path)
let fail node message = raise (Malformed (place node ^ ": " ^ message))
let expect node condition message = if not condition then fail node message
let limit condition what = if not condition then raise (Unreadable ("past the limit on " ^ what))

(* These take lists of any length, on a stack of any size. *)
let map f l = List.rev (List.rev_map f l)
let mapi f l = Array.to_list (Array.mapi f (Array.of_list l))
let distinct l = List.compare_lengths (List.sort_uniq compare l) l = 0

(* Syntax. Yojson would also take comments, bare keys and bytes that are no UTF-8, and so differ from the other checker. *)

let parse text =
  let at = ref (if String.starts_with ~prefix:"\xef\xbb\xbf" text then 3 else 0) in
  let error () = raise (Unreadable (Printf.sprintf "not JSON in UTF-8, at byte %d" !at)) in
  let peek () = if !at < String.length text then text.[!at] else '\000' in
  let next () = let c = peek () in incr at; c in
  let skip characters = String.contains characters (peek ()) && (incr at; true) in
  let insist condition = if not condition then error () in
  let spaces () = while skip " \t\r\n" do () done in
  let symbol c = spaces (); skip c in
  let digits () = insist (skip "0123456789"); while skip "0123456789" do () done in
  let number () =
    let start = !at in
    ignore (skip "-");
    if not (skip "0") then digits ();
    if skip "." then digits ();
    if skip "eE" then (ignore (skip "+-"); digits ());
    Number (String.sub text start (!at - start))
  in
  let code_unit () =
    for _ = 1 to 4 do insist (skip "0123456789abcdefABCDEF") done;
    int_of_string ("0x" ^ String.sub text (!at - 4) 4)
  in
  let escape () =
    match next () with
    | ('"' | '\\' | '/') as c -> Char.code c
    | 'b' -> 8 | 't' -> 9 | 'n' -> 10 | 'f' -> 12 | 'r' -> 13
    | 'u' ->
        let high = code_unit () in
        let after = !at in
        let low = if high lsr 10 = 0x36 && skip "\\" && skip "u" then code_unit () else 0 in
        if low lsr 10 = 0x37 then 0x10000 + ((high land 1023) lsl 10) + (low land 1023) else (at := after; high)
    | _ -> error ()
  in
  let encoded lead =
    let more, least = if lead >= 0xf0 then (3, 0x10000) else if lead >= 0xe0 then (2, 0x800) else (1, 0x80) in
    let code = ref (lead land (0x7f lsr (more + 1))) in
    for _ = 1 to more do
      let byte = Char.code (next ()) in
      insist (byte lsr 6 = 2);
      code := (!code lsl 6) lor (byte land 63)
    done;
    insist (0xc0 <= lead && lead < 0xf8 && least <= !code && Uchar.is_valid !code);
    !code
  in
  let string () =
    insist (symbol "\"");
    let buffer = Buffer.create 16 in
    while peek () <> '"' do
      let code = match next () with '\\' -> escape () | c when c < ' ' -> error () | c when c < '\x80' -> Char.code c | c -> encoded (Char.code c) in
      Buffer.add_utf_8_uchar buffer (Uchar.unsafe_of_int code)
    done;
    incr at;
    Buffer.contents buffer
  in
  let keyword word value = String.iter (fun c -> insist (next () = c)) word; value in
  let sequence depth item closing =
    limit (depth < 200) "nesting";
    incr at;
    let rec rest items =
      let items = item () :: items in
      if symbol "," then rest items else (insist (symbol closing); List.rev items)
    in
    if symbol closing then [] else rest []
  in
  let rec value depth =
    spaces ();
    match peek () with
    | '[' -> Items (sequence depth (fun () -> value (depth + 1)) "]")
    | '{' -> Members (sequence depth (fun () -> let key = string () in insist (symbol ":"); (key, value (depth + 1))) "}")
    | '"' -> Text (string ())
    | 'n' -> keyword "null" Null
    | 't' -> keyword "true" (Boolean true)
    | 'f' -> keyword "false" (Boolean false)
    | _ -> number ()
  in
  let whole = value 0 in
  spaces ();
  insist (!at = String.length text);
  whole

let read path =
  let channel = open_in_bin path in
  limit (in_channel_length channel <= 128 lsl 20) "file size";
  { value = parse (really_input_string channel (in_channel_length channel)); path = [] }

(* Lists and objects *)

let is_null node = node.value = Null
let is_list node = match node.value with Items _ -> true | _ -> false
let is_object node = match node.value with Members _ -> true | _ -> false
let nullable read node = if is_null node then None else Some (read node)

let items node =
  match node.value with
  | Items items -> mapi (fun i value -> { value; path = string_of_int i :: node.path }) items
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
  | Members pairs ->
      expect node (distinct (map fst pairs)) "a key is repeated";
      map (fun (key, value) -> (key, { value; path = key :: node.path })) pairs
  | _ -> fail node "expected an object"

let only keys node = List.iter (fun (key, item) -> expect item (List.mem key keys) "unknown key") (members node)

let find key node =
  match node.value with
  | Members pairs -> Option.map (fun value -> { value; path = key :: node.path }) (List.assoc_opt key pairs)
  | _ -> None

let has key node = find key node <> None
let get key node = match find key node with Some item -> item | None -> fail node ("expected the key " ^ key)
let optional key read default node = match find key node with Some item -> read item | None -> default

(* Scalars *)

let boolean node = match node.value with Boolean b -> b | _ -> fail node "expected true or false"

let text node = match node.value with Text s -> s | _ -> fail node "expected a string"

let name node =
  expect node (text node <> "") "expected a name";
  text node

(* Of a text that [parse] has read. A byte after the first of a character adds six bits. *)
let code_points text =
  let add points c =
    match (Char.code c, points) with
    | byte, last :: earlier when byte lsr 6 = 2 -> ((last lsl 6) lor (byte land 63)) :: earlier
    | byte, _ -> (byte land if byte < 0x80 then 0x7f else if byte < 0xe0 then 0x1f else if byte < 0xf0 then 0xf else 7) :: points
  in
  List.rev (String.fold_left add [] text)

let natural node =
  match node.value with
  | Number s when (not (String.exists (String.contains ".eE") s)) && Z.sign (Z.of_string s) >= 0 ->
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
  match node.value with Number s -> parse_number node s | _ -> parse_number node (text node)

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
