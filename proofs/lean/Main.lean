import Soundness

/-! The program: it reads files, and puts what `check` has proved into words. This file is trusted. -/

/-- A sentence on a model with a negative entry, or with another final vector than ones. -/
def Model.caveat (M : Model) (subject : String) : List String :=
  if M.isPOMDP then [] else [s!"the {subject} is no POMDP"]

/-- A claim in words. -/
def Claim.words : Claim → List String
  | .analysis M A further =>
    let scope (suffixes : List Suffix) := match A.listed.find? (·.suffixes = suffixes) with
      | some m => if suffixes = [Suffix.empty] then "" else s!" at the memory {m.name}"
      | none => ""
    [s!"rank {A.core.rank}" ++ (if A.anyStart then " from any start" else s!", any-start rank {A.anyStartRank}"),
      s!"memories: {A.memories.length}, landmarks: {A.memories.countP (·.predictions.isSome)}",
      s!"parameters: {A.psrParameters}, or {A.mpsrParameters} with the memories"] ++ (match further with
      | .nothing => []
      | .rewardRank rank => [s!"rank {rank} with rewards"]
      | .rewardMemories B => [s!"with rewards, rank {B.core.rank} and memories: {B.memories.length}"]
      | .landmarks length listed => [s!"shortest landmarks up to length {length}: {listed.length}"]
      | .equation memory left right verified =>
        [s!"the file's equation of {left.length + right.length} terms is {verified}{scope memory}"]
      | .coreSet memory tests _ verified =>
        [s!"the file's list of {tests.length} is {if verified then "" else "not "}a core set{scope memory}"]) ++
    M.caveat "model"
  | .equivalence M candidate verified =>
    [s!"the two models are {if verified then "" else "not "}equivalent, with their steps matched in the file's orders"] ++
    M.caveat "model" ++ candidate.caveat "candidate"
  | .value M V =>
    let shown (x : Rat) := if x.num.natAbs + x.den < 10 ^ 50 then toString x else "the number in the file"
    let amount := if V.low = V.high then shown V.low else s!"from {shown V.low} to {shown V.high}"
    let horizon := (V.horizon.map (s!" and horizon {·}")).getD ""
    [s!"the value of the file's controller from node {V.node} is {amount}, at the discount {V.discount}{horizon}",
      "rewards end wherever it has no next node"] ++ M.caveat "model"
  | .window M W =>
    [(W.length.map (s!"the shortest window that suffices has length {·}")).getD "no window suffices"] ++
    W.predictiveStates.toList.map (s!"predictive states: {·}") ++
    W.without.toList.map (fun _ => "at the histories that lack the observation `without`") ++ M.caveat "model"

/-- The exit status and the line of the verdict. -/
def verdictOn (content : String) : UInt32 × String :=
  let result := do
    let json ← orMalformed "json" (Lean.Json.parse (content.dropPrefix "\uFEFF").toString).toOption
    checkText content json
    check json
  match result with
  | .error (.refused rule) => (1, s!"refused ({rule})")
  | .error (.malformed rule) => (2, s!"no certificate ({rule})")
  | .error (.outOfScope what) => (3, s!"out of scope: {what}")
  | .ok ⟨parts, left⟩ =>
    let proved := ". ".intercalate (parts.map fun part => s!"proved{part.subject}: " ++ "; ".intercalate part.claim.words)
    if left.isEmpty then (0, proved) else (3, s!"{proved}. out of scope: {", ".intercalate left}")

/-- The text of a file, which `gzip` unpacks if its name ends in `.gz`. -/
def contentOf (path : String) : IO String :=
  if path.endsWith ".gz" then IO.Process.run { cmd := "gzip", args := #["-dc", "--", path] } else IO.FS.readFile path

/-- Prints a line for each file. The status is 0 if all have 0, and otherwise the least of the others. -/
def main (paths : List String) : IO UInt32 := do
  if paths.isEmpty then IO.eprintln "usage: check CERTIFICATE..."; return 2
  let mut failures := []
  for path in paths do
    let (status, line) ← try verdictOn <$> contentOf path
      catch error => pure (2, s!"no certificate ({(toString error).replace "\n" " "})")
    IO.println s!"{path}: {line}"
    (← IO.getStdout).flush
    if status ≠ 0 then failures := status :: failures
  return failures.min?.getD 0
