import Reader.Models

/-! Histories, tests and suffixes, in a model's names. -/

open Lean (Json)

/-- The names in a sequence. -/
def words (sequence : String) : List String := if sequence = "ε" then [] else sequence.splitOn " "

/-- The position of a name in square brackets. -/
def Names.root (declared : Names) (word : String) : Check Nat := do
  insist (word.startsWith "[" && word.endsWith "]") "root"
  declared.position ((word.drop 1).dropEnd 1).toString

/-- Whether a test ends in a reward. -/
def Test.hasReward : Test → Bool
  | .step _ rest => rest.hasReward
  | last => last ≠ .empty

namespace Source
variable (S : Source)

/-- Actions and observations in turn. -/
def steps : List String → Check (List Step)
  | [] => pure []
  | a :: o :: rest => return ⟨← S.actions.position a, ← S.observations.position o⟩ :: (← steps rest)
  | [_] => throw (.refused "declared")

/-- A history, as text or as an entry of the tree. -/
def history : Json → Check History
  | .str sequence => do
    let words := words sequence
    if words.length % 2 = 0 then return (← S.steps words).foldl .step .start
    return (← S.steps words.tail).foldl .step (.state (← S.states.root words.head!))
  | entry => return S.histories[← index S.histories.size entry]!

/-- A test that may end in a reward, as text or as an entry of the tree. -/
def intent : Json → Check Test
  | .str sequence => do
    let words := words sequence
    if words.length % 2 = 0 then return (← S.steps words).foldr .step .empty
    return (← S.steps words.dropLast).foldr .step (.reward (← S.actions.root words.getLast!))
  | entry => return S.tests[← index S.tests.size entry]!

/-- A test that ends in a reward only if this part of the certificate allows it. -/
def test (json : Json) : Check Test := do
  let t ← S.intent json
  insist (S.allowsRewardTests || !t.hasReward) "root-allowed"
  return t

/-- A suffix, or the name of a start-up memory. -/
def suffix (name : String) : Check Suffix := do
  match words name with
  | "(start)" :: rest => return (← S.steps rest).foldl .step .start
  | words =>
    if words.length % 2 = 0 then return (← S.steps words).foldl .step .empty
    return (← S.steps words.tail).foldl .step (.observation (← S.observations.position words.head!))

/-- The entries of a tree, each as its parent and its step. -/
def tree : Json → Check (List (Json × Step)) := record do
  let (parents, width) := (← key "parents" (list pure), S.observations.size)
  let steps ← key "steps" (sized parents.length (index (S.actions.size * width)))
  return parents.zip (steps.toList.map fun step => ⟨step / width, step % width⟩)

/-- Reads both trees. A parent can only be an entry that has been read before. -/
def withTrees : Fields Source := do
  let mut S := S
  for (parent, step) in ← key "histories" S.tree do
    let entry := (← S.history parent).step step
    S := { S with histories := S.histories.push entry }
  for (parent, step) in ← key "tests" S.tree do
    let entry := (← S.intent parent).step step
    S := { S with tests := S.tests.push entry }
  return S

/-- An object that maps tests to numbers. -/
def terms (json : Json) : Check Terms := do
  (← object json).mapM fun (t, c) => return (← S.test (.str t), ← rational c)

end Source
