import Reader
import Checker.Minors
import Checker.Spaces

/-! Reads the spaces and the prime of a certificate's evidence. A fault here can only cause a wrong refusal. -/

open Lean (Json)

/-- A space of the given width, whose column `c` stands for the state `state c`. -/
def readSpace (width : Nat) (state : Nat → Nat := id) : Json → Check Space := record do
  let pivots := (← key "pivots" (list (index width))).map state
  let rest := (← key "rest" (matrix pivots.length width)).map (·.map fun (c, entry) => (state c, entry))
  let positions : Std.HashMap Nat Nat := .ofList pivots.zipIdx
  expect (positions.size = pivots.length && rest.all (·.all (·.1 ∉ positions))) "echelon"
  return ⟨pivots.toArray.zipWith (fun pivot row => (pivot, 1) :: row) rest, positions⟩

/-- The pivots of a space that `readSpace` has made, in the order of its rows. -/
def Space.pivotStates (V : Space) : Array Nat := V.rows.map (·.head!.1)

/-- The span of the states at a space's pivots. -/
def Space.atPivots (V : Space) : Space := { V with rows := V.pivotStates.map fun s => [(s, 1)] }

/-- Whether the step can follow some state at which a basis row is not zero. -/
def Space.canTake (A : Space) (M : Model) (step : Step) : Bool :=
  A.rows.any (·.any fun (s, _) => !(M.row step s).isEmpty)

/-- The projection along what a space of outcome vectors cannot see, if that space is closed for tests. -/
def Space.projection (V : Space) (M : Model) : Check (Projection M) :=
  let table := V.rows.foldl (init := Array.replicate M.states []) fun table row =>
    row.foldl (fun table (s, entry) => table.modify s ((row.head!.1, entry) :: ·)) table
  ((Projection.check M table).map pure).getD (throw (.refused "closure"))

/-- The prime. The proofs need only that it is above 1, but the specification asks for more. -/
def readPrime : Fields Nat := do
  let prime ← key "prime" natural
  expect (2 < prime && prime < 2 ^ 20) "prime-range"
  insist (allBelow 1025 fun d => d < 2 || d = prime || prime % d ≠ 0) "prime"
  discard <| key "point" (sized 0 text)
  return prime

/-- The histories and the tests of a minor. -/
def readMinor (S : Source) (test : Json → Check Test := S.test) : Fields (List History × List Test) :=
  return (← key "histories" (list S.history), ← key "tests" (list test))

/-- The evidence of a certificate about one model. `further` is that for the claim which its kind adds. -/
structure Evidence where
  prime : Nat
  (outcomes histories : Space)
  anyStartMinor : Option (List History × List Test)
  bySuffix : Std.HashMap Suffix Space
  byMemory : Std.HashMap String Space
  further : Json

/-- Reads the evidence of an analysis, whose kind adds the key `furtherKey`. A second analysis shares the prime. -/
def Evidence.read (S : Source) (prime : Fields Nat) (furtherKey : Option String) : Json → Check Evidence := record do
  let outcomes ← key "outcome_space" (readSpace S.model.states)
  let pivots := outcomes.pivotStates
  let spaces := (← key "spaces" (list (readSpace pivots.size (pivots[·]!)))).toArray
  let space (json : Json) : Check Space := return spaces.getD (← index spaces.size json) {}
  let named (json : Json) := do (← object json).mapM fun (name, json) => return (name, ← space json)
  let bySuffix := (← key "suffix_spaces" named).filterMap fun (name, space) => (S.suffix name).toOption.map (·, space)
  return {
    outcomes, prime := ← prime, histories := ← key "history_space" space
    anyStartMinor := ← key "any_start_minor" (nullOr (record (readMinor S)))
    bySuffix := .ofList bySuffix, byMemory := .ofList (← key "memory_spaces" named)
    further := ← (furtherKey.map (key · pure)).getD (pure .null) }
