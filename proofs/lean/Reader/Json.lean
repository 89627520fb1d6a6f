import Lean.Data.Json.Parser
import Failure

/-! The parts of a JSON file. `record` reads an object, and fails if a key is missing or left unread. -/

open Lean (Json)

/-- The value, if there is one. Otherwise the file is no certificate. -/
def orMalformed {α} (rule : String) (value : Option α) : Check α := value.elim (throw (.malformed rule)) pure

/-- A whole number, 0 or more. -/
def natural (json : Json) : Check Nat := orMalformed "shape" json.getNat?.toOption

/-- A whole number below `bound`. -/
def index (bound : Nat) (json : Json) : Check Nat :=
  orMalformed "index-range" (json.getNat?.toOption.filter (· < bound))

/-- `true` or `false`. -/
def boolean (json : Json) : Check Bool := orMalformed "shape" json.getBool?.toOption

/-- A string. -/
def text (json : Json) : Check String := orMalformed "shape" json.getStr?.toOption

/-- A string such as `"-17/20"`. -/
def rational (json : Json) : Check Rat := do
  let whole (digits : String) := if digits.all Char.isDigit then digits.toNat? else none
  let signed (digits : String) := if digits.startsWith "-"
    then (whole (digits.drop 1).toString).map Int.negOfNat else (whole digits).map Int.ofNat
  orMalformed "rational" <| match (← text json).splitOn "/" with
    | [above] => (signed above).map (mkRat · 1)
    | [above, below] => if below.startsWith "0" then none else return mkRat (← signed above) (← whole below)
    | _ => none

/-- `null`, or what `read` reads. -/
def nullOr {α} (read : Json → Check α) (json : Json) : Check (Option α) :=
  if json.isNull then pure none else read json

/-- A list of what `read` reads. -/
def list {α} (read : Json → Check α) (json : Json) : Check (List α) := do
  (← orMalformed "list-type" json.getArr?.toOption).toList.mapM read

/-- A list of exactly `size` items. -/
def sized {α} (size : Nat) (read : Json → Check α) (json : Json) : Check (Array α) := do
  let items ← list read json
  expect (items.length = size) "list-length"
  return items.toArray

/-- A list of two items. -/
def pair {α β} (first : Json → Check α) (second : Json → Check β) (json : Json) : Check (α × β) := do
  let items ← sized 2 pure json
  return (← first items[0]!, ← second items[1]!)

/-- The keys and values of an object. -/
def object (json : Json) : Check (List (String × Json)) :=
  orMalformed "shape" (json.getObj?.toOption.map (·.toList))

/-- A reader of an object, which keeps the keys that are still unread. -/
abbrev Fields := StateT (List (String × Json)) Check

/-- Reads one key. -/
def key {α} (name : String) (read : Json → Check α) : Fields α := do
  let value ← orMalformed "keys" ((← get).lookup name)
  modify (·.eraseP (·.1 = name))
  read value

/-- Passes over keys that are out of scope, and gives their names for the verdict. -/
def leaveOut (names : List String) : Fields (List String) :=
  names.mapM fun name => key name fun _ => pure name

/-- Reads every key of an object. -/
def record {α} (read : Fields α) (json : Json) : Check α := do
  let (result, unread) ← read.run (← object json)
  expect unread.isEmpty "keys"
  return result
