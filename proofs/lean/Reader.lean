import Lean.Data.Json.Parser
import Std.Data.HashMap.Basic
import Failure
import Statements

/-!
# From a certificate's JSON to its claims

This file is trusted. Each object is read by `record`, which fails if a key is missing or is left unread, and a
value that is read and never used fails the build. The evidence is passed on as it is: nothing in it is trusted.
-/

open Lean (Json)

/-! ## JSON -/

def orMalformed {α} (rule : String) : Option α → Check α
  | some value => pure value
  | none => throw (.malformed rule)

def natural (json : Json) : Check Nat := orMalformed "shape" json.getNat?.toOption
def boolean (json : Json) : Check Bool := orMalformed "shape" json.getBool?.toOption
def text (json : Json) : Check String := orMalformed "shape" json.getStr?.toOption
def object (json : Json) : Check (List (String × Json)) := orMalformed "shape" (json.getObj?.toOption.map (·.toList))
def list {α} (read : Json → Check α) (json : Json) : Check (List α) := do
  (← orMalformed "list-type" json.getArr?.toOption).toList.mapM read
def nullOr {α} (read : Json → Check α) (json : Json) : Check (Option α) := if json.isNull then pure none else read json

/-- A list of exactly `size` items. -/
def sized {α} (size : Nat) (read : Json → Check α) (json : Json) : Check (Array α) := do
  let items ← list read json
  expect (items.length = size) "list-length"
  return items.toArray

/-- A whole number below `bound`. -/
def index (bound : Nat) (json : Json) : Check Nat := orMalformed "index-range" (json.getNat?.toOption.filter (· < bound))

/-- A list of two items. -/
def pair {α β} (first : Json → Check α) (second : Json → Check β) (json : Json) : Check (α × β) := do
  let items ← sized 2 pure json
  return (← first items[0]!, ← second items[1]!)

/-- A reader of an object, which keeps the keys that are still unread. -/
abbrev Fields := StateT (List (String × Json)) Check

/-- Reads one key. -/
def key {α} (name : String) (read : Json → Check α) : Fields α := do
  let value ← orMalformed "keys" ((← get).lookup name)
  modify (·.eraseP (·.1 = name))
  read value

/-- Reads every key of an object. -/
def record {α} (read : Fields α) (json : Json) : Check α := do
  let (result, unread) ← read.run (← object json)
  expect unread.isEmpty "keys"
  return result

/-! ## Numbers and models -/

/-- A string such as `"-17/20"`. -/
def rational (json : Json) : Check Rat := do
  let whole (digits : String) := if digits.all Char.isDigit then digits.toNat? else none
  let signed (digits : String) : Option Int :=
    if digits.startsWith "-" then (whole (digits.drop 1).toString).map Int.negOfNat else (whole digits).map Int.ofNat
  orMalformed "rational" <| match (← text json).splitOn "/" with
    | [above] => (signed above).map (mkRat · 1)
    | [above, below] => if below.startsWith "0" then none else return mkRat (← signed above) (← whole below)
    | _ => none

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

/-- The position of each of a model's names. -/
abbrev Positions := Std.HashMap String Nat

def positions (json : Json) : Check Positions := do
  let names ← list text json
  let found : Positions := .ofList names.zipIdx
  let isPlain name := name ∉ ["", "ε", "(start)"] && name.all fun c => ' ' < c && !('\x7f' ≤ c && c ≤ '\xa0')
  expect (!names.isEmpty && found.size = names.length && names.all isPlain) "names"
  return found

/-- A model with its names, and the sequences that the certificate's trees stand for. -/
structure Source where
  model : Model
  (states actions observations : Positions)
  hasRewards : Bool
  allowsRewardTests := false
  histories : Array History := #[]
  tests : Array Test := #[]

/-- For each observation `o`, the rows of `G[a,o][s,s'] = Σ T[s,j] O[j,o]`, over the `j` with `targets[j] = s'`. -/
def operators (states observations : Nat) : Json → Check (Array (Array Row)) := record do
  let targets := (← key "targets" (list (index states))).toArray
  let T ← key "transitions" (matrix states targets.size)
  let O ← key "emissions" (matrix targets.size observations)
  return (Array.range observations).map fun o => T.map fun moves =>
    moves.filterMap fun (j, chance) => (O[j]!.lookup o).map fun emitted => (targets[j]!, chance * emitted)

def source : Json → Check Source := record do
  unless (← key "parameters" (list text)).isEmpty do throw (.outOfScope "parameters")
  let (states, actions, observations) := (← key "states" positions, ← key "actions" positions, ← key "observations" positions)
  let vector := sized states.size rational
  let (start, final) := (← key "start" vector, ← key "final" vector)
  let rewards ← key "rewards" (nullOr (sized actions.size vector))
  let G ← key "dynamics" (sized actions.size (operators states.size observations.size))
  return { states, actions, observations, hasRewards := rewards.isSome, model := {
    states := states.size, actions := actions.size, observations := observations.size
    start := start.toList.zipIdx.filterMap fun (entry, s) => if entry = 0 then none else some (s, entry)
    final := fun s => final[s]!
    reward := fun a s => (rewards.map (·[a]![s]!)).getD 0
    operator := fun step s => G[step.action]![step.observation]![s]! } }

/-! ## Sequences -/

namespace Source
variable (S : Source)

def position (names : Positions) (name : String) : Check Nat := (names[name]?.map pure).getD (throw (.refused "declared"))

/-- The position of a name in square brackets. -/
def root (names : Positions) (word : String) : Check Nat := do
  insist (word.startsWith "[" && word.endsWith "]") "root"
  position names ((word.drop 1).dropEnd 1).toString

def steps : List String → Check (List Step)
  | [] => pure []
  | a :: o :: rest => return ⟨← position S.actions a, ← position S.observations o⟩ :: (← steps rest)
  | [_] => throw (.refused "declared")

def words (sequence : String) : List String := if sequence = "ε" then [] else sequence.splitOn " "

def history : Json → Check History
  | .str sequence => do
    let words := words sequence
    if words.length % 2 = 0 then return (← S.steps words).foldl .step .start
    return (← S.steps words.tail).foldl .step (.state (← root S.states words.head!))
  | entry => return S.histories[← index S.histories.size entry]!

/-- A test that may end in a reward. -/
def intent : Json → Check Test
  | .str sequence => do
    let words := words sequence
    if words.length % 2 = 0 then return (← S.steps words).foldr .step .empty
    return (← S.steps words.dropLast).foldr .step (.reward (← root S.actions words.getLast!))
  | entry => return S.tests[← index S.tests.size entry]!

def test (json : Json) : Check Test := do
  let rec isPlain : Test → Bool | .step _ rest => isPlain rest | last => last = .empty
  let t ← S.intent json
  insist (S.allowsRewardTests || isPlain t) "root-allowed"
  return t

def suffix (name : String) : Check Suffix := do
  match words name with
  | "(start)" :: rest => return (← S.steps rest).foldl .step .start
  | words =>
    if words.length % 2 = 0 then return (← S.steps words).foldl .step .empty
    return (← S.steps words.tail).foldl .step (.observation (← position S.observations words.head!))

/-- Reads a tree, whose entries `add` appends in turn. -/
def tree (add : Source → (parent : Json) → Step → Check Source) : Json → Check Source := record do
  let (parents, width) := (← key "parents" (list pure), S.observations.size)
  let steps ← key "steps" (sized parents.length (index (S.actions.size * width)))
  (parents.zip steps.toList).foldlM (init := S) fun S (parent, step) => add S parent ⟨step / width, step % width⟩

/-! ## Claims -/

/-- An object that maps tests to numbers. -/
def terms (json : Json) : Check Terms := do (← object json).mapM fun (t, c) => return (← S.test (.str t), ← rational c)

def predictions (version : Nat) : Json → Check Terms := if version = 1 then S.terms else list (pair S.test rational)

def core : Fields Core :=
  return ⟨← key "rank" natural, ← key "core_tests" (list S.test), ← key "core_histories" (list S.history)⟩

/-- The groups of a listed scheme, by their names. -/
def groups (json : Json) : Check (List (String × List Suffix)) := do
  (← list (list text) json).mapM fun group =>
    return (if let [only] := group then only else "{" ++ ", ".intercalate group ++ "}", ← group.mapM S.suffix)

end Source

def verdict (json : Json) : Check Bool := do
  let word ← text json
  insist (word = "verified" || word = "refuted") "verdict"
  return word = "verified"

/-- One claim of a certificate, with its evidence. `source` and `further` hold the names and trees that this uses. -/
structure Part where
  claim : Claim
  evidence : Json
  source : Source
  further : Source := source
  isExact := true
  subject := ""

/-- The claims of a certificate, and the keys of those that this checker does not judge. -/
structure Reading where
  parts : List Part
  outOfScope : List String := []

/-- Passes over keys, and gives their names for the verdict. -/
def leaveOut (names : List String) : Fields (List String) := names.mapM fun name => key name fun _ => pure name

/-- Reads the keys that every certificate begins with, and gives the version and the kind. -/
def header : Fields (Nat × String) := do
  expect ((← key "format" text) = "exactpsr-certificate") "format"
  let version ← key "version" natural
  expect (version = 1 || version = 2) "version"
  return (version, ← key "kind" text)

/-- Reads the trees and the claims of an analysis. It also gives the reader of its memories' names. -/
def readAnalysis (S : Source) (version : Nat) (anyStart : Bool) : Fields (Source × Analysis × (Json → Check (List Suffix))) := do
  let mut S := S
  if version = 2 then
    S ← key "histories" <| S.tree fun S parent step => do
      let entry := (← S.history parent).step step
      return { S with histories := S.histories.push entry }
    S ← key "tests" <| S.tree fun S parent step => do
      let entry := (← S.intent parent).step step
      return { S with tests := S.tests.push entry }
  let (scheme, groups) ← key "scheme" fun json => do
    if let .ok length := json.getNat? then return (Scheme.last length, [])
    let groups ← S.groups json
    return (.listed (groups.map (·.2)), groups)
  let suffixes (json : Json) : Check (List Suffix) := do
    if let some group := groups.lookup (← text json) then return group else return [← S.suffix (← text json)]
  let startup : Fields Memory := do
    let name ← key "memory" pure
    return ⟨← text name, ← suffixes name, ← S.core, none⟩
  let memory : Fields Memory := do
    let predictions ← key "predictions" (nullOr (S.predictions version))
    insist ((← key "landmark" boolean) = predictions.isSome) "landmark"
    return { ← startup with predictions }
  return (S, {
    anyStart, scheme, core := ← S.core, anyStartRank := ← key "any_start_rank" natural
    memories := ← key "memories" (list (record memory)), startups := ← key "startup_memories" (list (record startup))
    psrParameters := ← key "psr_parameters" natural, mpsrParameters := ← key "mpsr_parameters" natural }, suffixes)

/-- Reads an analysis and the claim that its kind adds. -/
def readAboutOneModel (version : Nat) (kind : String) : Fields Reading := do
  let model ← key "model" source
  insist (model.hasRewards = (kind ∈ ["rewards", "reward_memories"])) "rewards-given"
  let (S, A, memory) ← readAnalysis model version (← key "any_start" boolean)
  let left ← leaveOut (if kind = "near_equation" then [kind] else [])
  let evidence ← key "evidence" fun json => do return .mkObj ((← object json).filter (·.1 ∉ left))
  let part (further : Further) : Part := { claim := .analysis S.model A further, evidence, source := S }
  let landmark := record do return (← S.suffix (← key "suffix" text), ← key "predictions" (S.predictions version))
  (⟨[·], left⟩) <$> match kind with
  | "analysis" | "near_equation" => pure (part .nothing)
  | "rewards" => return part (.rewardRank (← key "reward_rank" natural))
  | "reward_memories" => key kind <| record do
    let (further, B, _) ← readAnalysis { model with allowsRewardTests := true } version A.anyStart
    return { part (.rewardMemories B) with further }
  | "landmarks" => key kind <| record do
    return part (.landmarks (← key "length" natural) (← key "suffixes" (list landmark)))
  | "equation" => key kind <| record do
    return part (.equation (← key "memory" memory) (← key "left" S.terms) (← key "right" S.terms) (← key "verdict" verdict))
  | "core_set" => key kind <| record do
    return part <| .coreSet (← key "memory" memory) (← key "tests" (list fun t => do S.test (← text t)))
      (← key "completion" (list S.test)) (← key "verdict" verdict)
  | _ => throw (.malformed "kind")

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

def controller (S : Source) (json : Json) : Check Controller := do
  let count := (← list pure json).length
  let byObservation (json : Json) : Check (Array Row) := do
    (← object json).foldlM (init := .replicate S.model.observations []) fun table (name, next) =>
      return table.set! (← Source.position S.observations name) (← lottery count next)
  let nodes ← flip (sized count) json <| record do
    let actions ← key "actions" (lottery S.model.actions)
    return (actions, (actions.map (·.1)).zip (← key "next" (sized actions.length byObservation)).toList)
  return ⟨count, fun n => nodes[n]!.1, fun n step => ((nodes[n]!.2.lookup step.action).map (·[step.observation]!)).getD []⟩

def readValue (isExact : Bool) : Fields Reading := do
  let S ← key "model" source
  insist S.hasRewards "rewards-given"
  let C ← key "controller" (controller S)
  let low ← key (if isExact then "value" else "low") rational
  let V : Value := {
    controller := C, node := ← key "node" (index C.nodes), horizon := ← key "horizon" (nullOr natural)
    discount := ← key "discount" rational, low, high := ← if isExact then pure low else key "high" rational }
  return { parts := [{ claim := .value S.model V, evidence := ← key "evidence" pure, source := S, isExact }] }

def readWindow : Fields Reading := do
  let S ← key "model" source
  let W : Window := {
    without := ← key "without" (nullOr (text >=> Source.position S.observations))
    length := ← key "length" (nullOr natural), predictiveStates := ← key "predictive_states" (nullOr natural)
    loop := ← key "loop" (nullOr fun json => do S.steps (Source.words (← text json))) }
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
  return ⟨[{ written with subject := " of the model as written" }, { reduced with subject := " of the reduced model" }],
    (← leaveOut ["horizon", "bound", "evidence"]) ++ left⟩

/-- Reads a whole certificate. -/
def readCertificate : Json → Check Reading := record do
  let (version, kind) ← header
  if kind = "rounding" then readRounding else readKind version kind
