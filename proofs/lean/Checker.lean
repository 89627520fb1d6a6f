import Checker.Equivalence
import Checker.Form
import Checker.Landmarks
import Checker.Values
import Checker.Windows

/-! The checker: from a claim and its evidence to a proof of the claim, or a failure. -/

/-- The key under which a further claim has its evidence. -/
def Further.key : Further → Option String
  | .nothing => none
  | .rewardRank .. => "reward_rank"
  | .rewardMemories .. => "reward_memories"
  | .landmarks .. => "landmarks"
  | .equation .. => "equation"
  | .coreSet .. => "core_set"

/-- The listed memory that a claim is about, with a space that covers it. -/
def findScope {M} (A : Analysis) (C : Context M A.anyStart) (suffixes : List Suffix) :
    C.Run { m : Memory // Covers M (C.evidence.space m) (ending A.anyStart suffixes) } := do
  let some m := A.listed.find? (·.suffixes = suffixes) | throw (.refused "scope")
  let ⟨covers⟩ ← C.coversMemory (C.evidence.space m) suffixes
  return ⟨m, covers⟩

/-- Accepts the ranks and the memories. -/
def checkAnalysis {M} (A : Analysis) (C : Context M A.anyStart) : C.Run (Proof (A.RanksHold M ∧ A.MemoriesHold M)) := do
  let ⟨ranks⟩ ← checkRanks A C
  checkForm A C
  let ⟨memories⟩ ← checkMemories A C
  return ⟨ranks, memories⟩

/-- Accepts the claim that a certificate adds to its analysis. -/
def checkFurther (M : Model) (A : Analysis) (C : Context M.withoutRewards A.anyStart)
    (ranks : A.RanksHold M.withoutRewards) (S : Source) : (further : Further) → C.Run (Proof (further.Holds A M))
  | .nothing => pure ⟨trivial⟩
  | .rewardRank rank => (checkRewardRank M S C.evidence.prime rank C.evidence.further : Check _)
  | .rewardMemories B => do
    let second ← Context.of M B.anyStart (← Evidence.read S (pure C.evidence.prime) none C.evidence.further)
    second.run (checkAnalysis B second)
  | .landmarks length listed => checkLandmarks A C ranks S length listed
  | .equation memory left right verified => do
    let ⟨_, covers⟩ ← findScope A C memory
    (checkEquation covers left right verified (← nullOr S.history C.evidence.further) : Check _)
  | .coreSet memory tests completion verified => do
    let ⟨m, covers⟩ ← findScope A C memory
    let dependencies ← sized tests.length (nullOr S.terms) C.evidence.further
    (checkCoreSet C.modular covers m.core tests completion verified dependencies.toList : C.modular.Walk _)

/-- Accepts one claim of a certificate. -/
def checkPart : (part : Part) → Check (Proof part.claim.Holds)
  | { claim := .analysis M A further, evidence, source, furtherSource, .. } => do
    let C ← Context.of M.withoutRewards A.anyStart (← Evidence.read source readPrime further.key evidence)
    C.run do
      let ⟨ranks, memories⟩ ← checkAnalysis A C
      let ⟨further⟩ ← checkFurther M A C ranks furtherSource further
      return ⟨ranks, memories, further⟩
  | { claim := .equivalence M candidate verified, evidence, source, .. } =>
    checkEquivalence M candidate verified source evidence
  | { claim := .value M V, evidence, source, isExact, .. } => checkValue M V source isExact evidence
  | { claim := .window M W, evidence, source, .. } => checkWindow M W source evidence
