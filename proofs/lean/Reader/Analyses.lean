import Reader.Sequences

/-! The claims about one model. -/

open Lean (Json)

/-- Whether the verdict is `verified`, and not `refuted`. -/
def verdict (json : Json) : Check Bool := do
  let word ← text json
  insist (word = "verified" || word = "refuted") "verdict"
  return word = "verified"

/-- The name of a group: its one suffix, or `{first, second, …}`. -/
def groupName : List String → String
  | [only] => only
  | group => "{" ++ ", ".intercalate group ++ "}"

/-- The groups of a listed scheme, by their names. -/
abbrev Groups := List (String × List Suffix)

namespace Source
variable (S : Source) (version : Nat) (groups : Groups)

/-- A scheme, with its groups if it lists any. -/
def scheme (json : Json) : Check (Scheme × Groups) := do
  if let .ok length := json.getNat? then return (.last length, [])
  let groups ← (← list (list text) json).mapM fun group => return (groupName group, ← group.mapM S.suffix)
  return (.listed (groups.map (·.2)), groups)

/-- The suffixes that the name of a memory stands for. -/
def suffixes (json : Json) : Check (List Suffix) := do
  if let some group := groups.lookup (← text json) then return group
  return [← S.suffix (← text json)]

/-- A landmark's predictions: an object in version 1, and a list of pairs in version 2. -/
def predictions : Json → Check Terms := if version = 1 then S.terms else list (pair S.test rational)

/-- A rank, with its core tests and core histories. -/
def core : Fields Core :=
  return ⟨← key "rank" natural, ← key "core_tests" (list S.test), ← key "core_histories" (list S.history)⟩

/-- A start-up memory, whose keys every memory has. -/
def startup : Fields Memory := do
  let name ← key "memory" pure
  return ⟨← text name, ← S.suffixes groups name, ← S.core, none⟩

/-- A memory of the scheme. -/
def memory : Fields Memory := do
  let predictions ← key "predictions" (nullOr (S.predictions version))
  insist ((← key "landmark" boolean) = predictions.isSome) "landmark"
  return { ← S.startup groups with predictions }

/-- An analysis, with the trees and the groups that its sequences and memories are named by. -/
def analysis (anyStart : Bool) : Fields (Analysis × Source × Groups) := do
  let S ← if version = 1 then pure S else S.withTrees
  let (scheme, groups) ← key "scheme" S.scheme
  let A := {
    anyStart, scheme, core := ← S.core
    anyStartRank := ← key "any_start_rank" natural
    memories := ← key "memories" (list (record (S.memory version groups)))
    startups := ← key "startup_memories" (list (record (S.startup groups)))
    psrParameters := ← key "psr_parameters" natural
    mpsrParameters := ← key "mpsr_parameters" natural }
  return (A, S, groups)

/-- The claim of the kind `landmarks`. -/
def landmarks : Fields Further := do
  let landmark := record do
    return (← S.suffix (← key "suffix" text), ← key "predictions" (S.predictions version))
  return .landmarks (← key "length" natural) (← key "suffixes" (list landmark))

/-- The claim of the kind `equation`. -/
def equation : Fields Further :=
  return .equation (← key "memory" (S.suffixes groups)) (← key "left" S.terms) (← key "right" S.terms)
    (← key "verdict" verdict)

/-- The claim of the kind `core_set`. -/
def coreSet : Fields Further :=
  return .coreSet (← key "memory" (S.suffixes groups)) (← key "tests" (list fun t => do S.test (← text t)))
    (← key "completion" (list S.test)) (← key "verdict" verdict)

end Source
