import Std.Data.HashMap.Basic
import Reader.Json
import Statements

/-! A certificate's model. -/

open Lean (Json)

/-- The rows of a matrix. -/
def matrix (height width : Nat) : Json → Check (Array Row) := record do
  let numbers := (← key "numbers" (list rational)).toArray
  let rows ← key "rows" (list (index height))
  let places := rows.zip (← key "columns" (sized rows.length (index width))).toList
  let codes ← key "codes" (sized rows.length (index numbers.size))
  expect (numbers.all (· ≠ 0)) "zero-cell"
  expect ((places.zip places.tail).all fun (p, q) => p.1 < q.1 || p.1 = q.1 && p.2 < q.2) "cell-order"
  return (places.zip codes.toList).foldr (init := .replicate height [])
    fun ((row, column), code) result => result.modify row ((column, numbers[code]!) :: ·)

/-- For each `o`, the rows of `G[a,o][s,s'] = Σ T[s,j] O[j,o]`, over the arrivals `j` whose target is `s'`. -/
def operators (states observations : Nat) : Json → Check (Array (Array Row)) := record do
  let targets := (← key "targets" (list (index states))).toArray
  let T ← key "transitions" (matrix states targets.size)
  let O ← key "emissions" (matrix targets.size observations)
  return (Array.range observations).map fun o => T.map fun moves =>
    moves.filterMap fun (j, chance) => (O[j]!.lookup o).map fun emitted => (targets[j]!, chance * emitted)

/-- The position of each name in a list. -/
abbrev Names := Std.HashMap String Nat

/-- The codes of controls, spaces and common invisible marks. Lean has no table of Unicode's others. -/
def unprintable :=
  [(0, 0x20), (0x7f, 0xa0), (0xad, 0xad), (0x2000, 0x200f), (0x2028, 0x202f), (0x205f, 0x206f)]

/-- A list of distinct names. -/
def names (json : Json) : Check Names := do
  let listed ← list text json
  let found : Names := .ofList listed.zipIdx
  let isPlain name := name ∉ ["", "ε", "(start)"] &&
    name.all fun c => unprintable.all fun (first, last) => c.toNat < first || last < c.toNat
  expect (!listed.isEmpty && found.size = listed.length && listed.all isPlain) "names"
  return found

/-- The position of a name that must be declared. -/
def Names.position (declared : Names) (name : String) : Check Nat :=
  declared[name]?.elim (throw (.refused "declared")) pure

/-- A model with its names, and the sequences that the certificate's trees stand for. -/
structure Source where
  model : Model
  (states actions observations : Names)
  hasRewards : Bool
  allowsRewardTests := false
  histories : Array History := #[]
  tests : Array Test := #[]

/-- A model. One with parameters is out of scope. -/
def source : Json → Check Source := record do
  unless (← key "parameters" (list text)).isEmpty do throw (.outOfScope "parameters")
  let states ← key "states" names
  let actions ← key "actions" names
  let observations ← key "observations" names
  let vector := sized states.size rational
  let (start, final) := (← key "start" vector, ← key "final" vector)
  let rewards ← key "rewards" (nullOr (sized actions.size vector))
  let G ← key "dynamics" (sized actions.size (operators states.size observations.size))
  return { states, actions, observations, hasRewards := rewards.isSome, model := {
    states := states.size, actions := actions.size, observations := observations.size
    start := start.toList.zipIdx.filterMap fun (entry, s) => if entry = 0 then none else some (s, entry)
    final := fun s => final[s]!
    reward := fun a s => rewards.elim 0 (·[a]![s]!)
    operator := fun step s => G[step.action]![step.observation]![s]! } }
