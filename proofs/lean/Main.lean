import Reader.Text
import Soundness

/-! The program: it reads files, and puts what `check` has proved into words. This file is trusted. -/

/-- A sentence on a model with a negative entry, or with another final vector than ones. -/
def Model.caveat (M : Model) (subject : String) : List String :=
  if M.isPOMDP then [] else [s!"the {subject} is no POMDP"]

/-- The claims of an analysis in words. -/
def Analysis.words (A : Analysis) : List String := [
  s!"rank {A.core.rank}" ++ (if A.anyStart then " from any start" else s!", any-start rank {A.anyStartRank}"),
  s!"memories: {A.memories.length}, landmarks: {A.memories.countP (·.predictions.isSome)}",
  s!"parameters: {A.psrParameters}, or {A.mpsrParameters} with the memories"]

/-- The words that name the memory with these suffixes, unless it is that of all histories. -/
def Analysis.scope (A : Analysis) (suffixes : List Suffix) : String :=
  if suffixes = [Suffix.empty] then ""
  else (A.listed.find? (·.suffixes = suffixes)).elim "" (s!" at the memory {·.name}")

/-- A further claim in words. -/
def Further.words (A : Analysis) : Further → List String
  | .nothing => []
  | .rewardRank rank => [s!"rank {rank} with rewards"]
  | .rewardMemories B => [s!"with rewards ({"; ".intercalate B.words})"]
  | .landmarks length listed => [s!"shortest landmarks up to length {length}: {listed.length}"]
  | .equation memory left right verified =>
    [s!"the file's equation of {left.length + right.length} terms is {verified}{A.scope memory}"]
  | .coreSet memory tests _ verified =>
    [s!"the file's list of {tests.length} is {if verified then "" else "not "}a core set{A.scope memory}"]

/-- A claim in words. -/
def Claim.words : Claim → List String
  | .analysis M A further => A.words ++ further.words A ++ M.caveat "model"
  | .equivalence M candidate verified =>
    let relation := if verified then "are the same" else "differ"
    [s!"the two models {relation} in their observations and any rewards, matched in the file's orders"] ++
    M.caveat "model" ++ candidate.caveat "candidate"
  | .value M V =>
    let shown (x : Rat) := if x.num.natAbs + x.den < 10 ^ 50 then toString x else "the number in the file"
    let amount := if V.low = V.high then shown V.low else s!"from {shown V.low} to {shown V.high}"
    let horizon := V.horizon.elim "" (s!" and horizon {·}")
    [s!"the value of the file's controller from node {V.node} is {amount}, at the discount {V.discount}" ++
      horizon, "rewards end wherever it has no next node"] ++ M.caveat "model"
  | .window M W =>
    [W.length.elim "no window suffices" (s!"the shortest window that suffices has length {·}")] ++
    W.predictiveStates.toList.map (s!"predictive states: {·}") ++
    W.without.toList.map (fun _ => "all at the histories that lack the file's observation `without`") ++
    M.caveat "model"

/-- The exit status and the line of the verdict. -/
def verdictOn (content : String) : UInt32 × String :=
  match parse (content.dropPrefix "\uFEFF").toString >>= check with
  | .error (.refused rule) => (1, s!"refused ({rule})")
  | .error (.malformed rule) => (2, s!"no certificate ({rule})")
  | .error (.outOfScope what) => (3, s!"out of scope: {what}")
  | .ok ⟨parts, left⟩ =>
    let sentence (part : Part) := s!"proved{part.subject}: " ++ "; ".intercalate part.claim.words
    let proved := ". ".intercalate (parts.map sentence)
    if left.isEmpty then (0, proved) else (3, s!"{proved}. out of scope: {", ".intercalate left}")

/-- The text of a file, which `gzip` unpacks if its name ends in `.gz`. -/
def contentOf (path : String) : IO String :=
  if path.endsWith ".gz" then IO.Process.run { cmd := "gzip", args := #["-dc", "--", path] }
  else IO.FS.readFile path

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
