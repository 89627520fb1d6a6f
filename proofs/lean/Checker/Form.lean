import Checker.Memories

/-!
The rules of the specification that no proof here needs. They only refuse more, so that this checker and the
Python ones accept the same certificates.
-/

/-- The rules on a listed scheme. It gives each long history one memory, which a step takes to one next memory. -/
def checkGroups (M : Model) (groups : List (List Suffix)) (memories : List Memory) : Check Unit := do
  let suffixes := groups.flatten
  let owners : Std.HashMap Suffix Nat := .ofList (groups.zipIdx.flatMap fun (group, i) => group.map (·, i))
  let lengths := suffixes.filterMap (·.length)
  insist (lengths.length = suffixes.length) "declared"
  expect (lengths.all (· ≤ 64)) "memory-length"
  insist (groups.all (!·.isEmpty) && owners.size = suffixes.length && suffixes.all (·.shorterEnds.all (· ∉ owners)))
    "scheme-disjoint"
  insist ((lengths.map fun n => mkRat 1 (M.actions ^ (n / 2) * M.observations ^ ((n + 1) / 2))).sum = 1)
    "scheme-complete"
  for m in memories do
    for step in M.steps do
      let next := m.suffixes.map fun suffix => (suffix.step step).ends.findSome? (owners[·]?)
      insist (next.all (·.isSome)) "next-memory"
      insist (next.all (· = next.head!)) "one-future"

/-- Checks the space of each suffix that the specification visits, to the given number of further steps. -/
def visit {M anyStart} (C : Context M anyStart) (goesOn : Suffix → Bool) : (steps : Nat) → Suffix → C.Run Unit
  | 0, _ => pure ()
  | steps + 1, suffix => if !goesOn suffix then pure () else do
    discard (C.bound suffix)
    for step in M.steps do
      if (C.given suffix).canTake M step then visit C goesOn steps (suffix.step step)

/-- The rules on the scheme, and on the spaces of suffixes and memories that are not listed. -/
def checkForm {M} (A : Analysis) (C : Context M A.anyStart) : C.Run Unit := do
  insist (C.evidence.byMemory.size = A.listed.length) "unlisted-memory"
  match A.scheme with
  | .listed groups =>
    checkGroups M groups A.memories
    for suffix in groups.flatten do
      if let .step earlier _ := suffix then discard (C.bound earlier)
  | .last length =>
    expect (length ≤ 64) "memory-length"
    for root in if length % 2 = 0 then [.empty] else (List.range M.observations).map Suffix.observation do
      visit C (fun _ => true) (length / 2) root
  let length := match A.scheme with
    | .last length => length
    | .listed groups => ((groups.flatten.filterMap (·.length)).max?).getD 0
  visit C (!·.ends.any A.scheme.uses) ((length - 1) / 2) .start
