import Reader.Analyses

/-!
# From a certificate's JSON to its claims

This file and the folder `Reader` are trusted. Every key of every claim is read: `record` fails if one is
left, and a value that is read and never used fails the build. The evidence is passed on as it is, since none
of it is trusted.
-/

open Lean (Json)

/-- One claim of a certificate. All the other fields only help to check it, or to word the verdict. -/
structure Part where
  claim : Claim
  evidence : Json
  /-- The names and the trees in which the evidence is written. -/
  source : Source
  /-- Those for the evidence of a further claim. -/
  furtherSource : Source := source
  /-- False if the evidence is that of an interval. -/
  isExact := true
  /-- Which model the claim is about, if the certificate has two. -/
  subject := ""

/-- The claims of a certificate, and the keys of those that this checker does not judge. -/
structure Reading where
  parts : List Part
  outOfScope : List String := []

/-- The keys that every certificate begins with. It gives the version and the kind. -/
def header : Fields (Nat × String) := do
  expect ((← key "format" text) = "exactpsr-certificate") "format"
  let version ← key "version" natural
  expect (version = 1 || version = 2) "version"
  return (version, ← key "kind" text)

/-- An analysis, and the claim that its kind adds. -/
def readAboutOneModel (version : Nat) (kind : String) : Fields Reading := do
  let bare ← key "model" source
  insist (bare.hasRewards = (kind ∈ ["rewards", "reward_memories"])) "rewards-given"
  let (A, S, groups) ← bare.analysis version (← key "any_start" boolean)
  let left ← leaveOut (if kind = "near_equation" then [kind] else [])
  let evidence ← key "evidence" fun json => do return .mkObj ((← object json).filter (·.1 ∉ left))
  let (further, furtherSource) : Further × Source ← match kind with
    | "analysis" | "near_equation" => pure (.nothing, S)
    | "rewards" => pure (.rewardRank (← key "reward_rank" natural), S)
    | "landmarks" => pure (← key kind (record (S.landmarks version)), S)
    | "equation" => pure (← key kind (record (S.equation groups)), S)
    | "core_set" => pure (← key kind (record (S.coreSet groups)), S)
    | "reward_memories" =>
      let (B, trees, _) ←
        key kind (record ({ bare with allowsRewardTests := true }.analysis version A.anyStart))
      pure (.rewardMemories B, trees)
    | _ => throw (.malformed "kind")
  return ⟨[{ claim := .analysis S.model A further, evidence, source := S, furtherSource }], left⟩

/-- Two models. The candidate's actions and observations are put in the order of the model's. -/
def readEquivalence : Fields Reading := do
  let (S, C) := (← key "model" source, ← key "candidate" source)
  insist (S.hasRewards = C.hasRewards) "same-rewards"
  let order (ours theirs : Nat) (json : Json) : Check (Array Nat) := do
    let order ← sized ours natural json
    insist (order.toList.mergeSort = List.range theirs) "order"
    return order
  let actions ← key "action_order" (order S.model.actions C.model.actions)
  let observations ← key "observation_order" (order S.model.observations C.model.observations)
  let candidate := { C.model with
    reward := fun a => C.model.reward actions[a]!
    operator := fun step => C.model.operator ⟨actions[step.action]!, observations[step.observation]!⟩ }
  let claim := .equivalence S.model candidate (← key "verdict" verdict)
  return { parts := [{ claim, evidence := ← key "evidence" pure, source := S }] }

/-- Chances that are positive and sum to 1, for distinct indices below `count`. -/
def lottery (count : Nat) (json : Json) : Check Row := do
  let chances ← list (pair (index count) rational) json
  insist ((chances.map (·.1)).Nodup && chances.all (0 < ·.2) && dot chances (fun _ => 1) = 1) "lottery"
  return chances

/-- A controller. An observation that is left out has no next node. -/
def controller (S : Source) (json : Json) : Check Controller := do
  let count := (← list pure json).length
  let byObservation (json : Json) : Check (Array Row) := do
    (← object json).foldlM (init := .replicate S.model.observations []) fun table (name, next) =>
      return table.set! (← S.observations.position name) (← lottery count next)
  let nodes ← flip (sized count) json <| record do
    let actions ← key "actions" (lottery S.model.actions)
    return (actions, (actions.map (·.1)).zip (← key "next" (sized actions.length byObservation)).toList)
  return {
    nodes := count, choose := fun n => nodes[n]!.1
    next := fun n step => (nodes[n]!.2.lookup step.action).elim [] (·[step.observation]!) }

/-- The kinds `value` and `value_bounds`. -/
def readValue (isExact : Bool) : Fields Reading := do
  let S ← key "model" source
  insist S.hasRewards "rewards-given"
  let C ← key "controller" (controller S)
  let low ← key (if isExact then "value" else "low") rational
  let V : Value := {
    controller := C, node := ← key "node" (index C.nodes), horizon := ← key "horizon" (nullOr natural)
    discount := ← key "discount" rational, low, high := ← if isExact then pure low else key "high" rational }
  return { parts := [{ claim := .value S.model V, evidence := ← key "evidence" pure, source := S, isExact }] }

/-- The kind `window`. -/
def readWindow : Fields Reading := do
  let S ← key "model" source
  let W : Window := {
    without := ← key "without" (nullOr (text >=> S.observations.position))
    length := ← key "length" (nullOr natural), predictiveStates := ← key "predictive_states" (nullOr natural)
    loop := ← key "loop" (nullOr fun json => do S.steps (words (← text json))) }
  return { parts := [{ claim := .window S.model W, evidence := ← key "evidence" pure, source := S }] }

/-- Reads a certificate of any kind but `rounding`. -/
def readKind (version : Nat) : (kind : String) → Fields Reading
  | "equivalence" => readEquivalence
  | "value" => readValue (isExact := true)
  | "value_bounds" => readValue (isExact := false)
  | "window" => readWindow
  | "distance" => throw (.outOfScope "the kind distance")
  | kind => readAboutOneModel version kind

/-- The exact parts of a certificate within rounding are the two certificates that it holds. -/
def readRounding : Fields Reading := do
  let inner := record do let (version, kind) ← header; readKind version kind
  let model ← key "model" pure
  let ⟨[written@{ claim := .analysis _ A .nothing, .. }], []⟩ ← key "written" fun json => do
      insist ((← object json).lookup "model").isNone "rounding-parts"
      inner (json.setObjVal! "model" model)
    | throw (.refused "rounding-parts")
  let ⟨[reduced], left⟩ ← key "reduced" inner | throw (.refused "rounding-parts")
  let (anyStart, rank) ← match reduced.claim with
    | .analysis _ B _ => pure (B.anyStart, some B.core.rank)
    | .window .. => pure (false, none)
    | _ => throw (.refused "rounding-parts")
  insist (A.anyStart = anyStart) "same-starts"
  insist ((← key "rank_as_written" natural) = A.core.rank) "written-rank"
  insist ((← key "rank" (nullOr natural)) = rank) "reduced-rank"
  return ⟨[{ written with subject := " of the model as written" },
      { reduced with subject := " of the reduced model" }],
    (← leaveOut ["horizon", "bound", "evidence"]) ++ left⟩

/-- Reads a whole certificate. -/
def readCertificate : Json → Check Reading := record do
  let (version, kind) ← header
  if kind = "rounding" then readRounding else readKind version kind
