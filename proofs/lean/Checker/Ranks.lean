import Checker.Evidence
import Checker.Suffixes

/-! Ranks and cores: a space gives the upper bound, and a minor of its dimension the lower. -/

/-- What every check of one analysis shares: its evidence, and a space that covers all histories. -/
structure Context (M : Model) (anyStart : Bool) where
  evidence : Evidence
  projection : Projection M
  modular : Modular M
  coversAll : Covers M evidence.histories (ending anyStart [.empty])

variable {M : Model} {anyStart : Bool}

/-- Checks that the outcome space and the history space are closed. -/
def Context.of (M : Model) (anyStart : Bool) (evidence : Evidence) : Check (Context M anyStart) := do
  let P ← evidence.outcomes.projection M
  let S := evidence.histories
  let ⟨starts⟩ ← require (P.seesStarts anyStart S) "cover"
  let ⟨closed⟩ ← require (∀ step ∈ M.steps, P.stepsInto S step S) "history-closure"
  return ⟨evidence, P, ← Modular.of M evidence.prime, P.covers_all starts closed⟩

/-- A minor whose size is the dimension of a space that covers its histories is a core. -/
theorem IsMinor.core {histories tests A H} (minor : IsMinor M histories tests) (among : ∀ h ∈ histories, H h)
    (covers : Covers M A H) (tight : A.dimension ≤ tests.length) : Core.Holds ⟨tests.length, tests, histories⟩ M H where
  tests := (minor.independent.mono among).isBasis (fun _ _ => trivial) covers.factors tight
  histories := (minor.independent.transpose minor.square).isBasis among covers.factors.transpose (minor.square ▸ tight)
  rank := ⟨rfl, minor.square⟩

theorem Core.Holds.hasRank {core : Core} {H} (holds : core.Holds M H) : M.HasRank H core.rank :=
  ⟨_, holds.tests, holds.rank.1⟩

/-- Accepts a core of the histories `H`, given a space that covers them. -/
def Modular.core (N : Modular M) (core : Core) {H} [DecidablePred H] (A : Space) (covers : Covers M A H) :
    N.Walk (Proof (core.Holds M H)) := do
  let ⟨among⟩ ← require (∀ h ∈ core.histories, H h) "memory-histories"
  let ⟨minor⟩ ← N.minor core.histories core.tests
  let ⟨tight⟩ ← require (A.dimension = core.tests.length) "core-count"
  let ⟨rank⟩ ← require (core.tests.length = core.rank) "rank"
  return ⟨by have := minor.core among covers (Nat.le_of_eq tight); rwa [rank] at this⟩

/-- A space that covers the histories from anywhere: the states at the pivots of the outcome space. -/
def Projection.anywhere (P : Projection M) (outcomes : Space) :
    Check (Proof (Covers M outcomes.atPivots fun _ => True)) := do
  let ⟨starts⟩ ← require (P.seesStarts true outcomes.atPivots) "closure"
  return ⟨P.covers_anywhere starts⟩

/-- Accepts a model whose probabilities sum to 1. -/
def Model.checkSums (M : Model) : Check (Proof M.SumsToOne) := do
  let ⟨start⟩ ← require (M.joint .start .empty = 1) "start-sum"
  let ⟨steps⟩ ← require (rule := "step-sum") <| allBelow M.actions fun a => allBelow M.states fun s =>
    sum M.observations (fun o => M.outcome (.step ⟨a, o⟩ .empty) s) = M.final s
  return ⟨start, by simpa using steps⟩

namespace Context
variable (C : Context M anyStart)

/-- The space that the evidence gives for a suffix, or else zero. -/
def given (suffix : Suffix) : Space :=
  if suffix = .empty then C.evidence.histories else C.evidence.bySuffix.getD suffix {}

/-- A check that remembers the sequences that it has run, and the suffixes whose spaces it has accepted. -/
abbrev Run :=
  StateT (Std.DHashMap Suffix fun suffix => Proof (Covers M (C.given suffix) (ending anyStart [suffix]))) C.modular.Walk

/-- Starts such a check with nothing remembered. -/
def run {α} (check : C.Run α) : Check α := (check.run' {}).run' {}

/-- Runs the check of a suffix's own space, unless that has been done. -/
def once (suffix : Suffix) (check : C.Run (Proof (Covers M (C.given suffix) (ending anyStart [suffix])))) :
    C.Run (Proof (Covers M (C.given suffix) (ending anyStart [suffix]))) := do
  if let some known := (← get).get? suffix then return known
  let proof ← check
  modify (·.insert suffix proof)
  return proof

/-- Accepts a space that covers the histories which end in a suffix. -/
def covers (B : Space) : (suffix : Suffix) → C.Run (Proof (Covers M B (ending anyStart [suffix])))
  | .empty => do
    let ⟨contains⟩ ← require (C.evidence.histories.rows.all (C.projection.sees B)) "cover"
    return ⟨fun h member => (C.coversAll h member).map id fun x isRow =>
      Projection.sees_sound (Array.all_eq_true_iff_forall_mem.1 contains x isRow)⟩
  | .start => do
    let ⟨starts⟩ ← require (C.projection.seesStarts anyStart B) "cover"
    return ⟨Projection.seesStarts_sound starts⟩
  | .observation o => do
    let ⟨steps⟩ ← require (allBelow M.actions fun a => C.projection.stepsInto C.evidence.histories ⟨a, o⟩ B) "cover"
    return ⟨fun h member => by
      obtain ⟨counts, ends⟩ := ending_one.1 member
      cases h <;> simp only [History.endsIn, Bool.false_eq_true, decide_eq_true_eq] at ends
      rename_i earlier last
      by_cases isStep : last ∈ M.steps
      · subst ends
        exact Projection.stepsInto_sound (allBelow_iff.1 steps _ (M.mem_steps.1 isStep).1)
          (C.coversAll earlier ⟨counts, by simp⟩)
      · exact .zero (M.joint_no_step isStep earlier)⟩
  | .step earlier last => do
    let ⟨before⟩ ← C.once earlier (covers (C.given earlier) earlier)
    let ⟨steps⟩ ← require (C.projection.stepsInto (C.given earlier) last B) "cover"
    return ⟨fun h member => by
      obtain ⟨h, rfl, ends⟩ := ending_step.1 member
      exact Projection.stepsInto_sound steps (before h ends)⟩

/-- Accepts the space that the evidence gives for a suffix. -/
def bound (suffix : Suffix) : C.Run (Proof (Covers M (C.given suffix) (ending anyStart [suffix]))) :=
  C.once suffix (C.covers _ suffix)

/-- Accepts a space that covers a memory. -/
def coversMemory (B : Space) (suffixes : List Suffix) : C.Run (Proof (Covers M B (ending anyStart suffixes))) := do
  let ⟨each⟩ ← checkAll suffixes (C.covers B)
  return ⟨fun h ⟨counts, suffix, member, ends⟩ => each suffix member h (ending_one.2 ⟨counts, ends⟩)⟩

end Context

/-- Accepts the claims about the whole model. -/
def checkRanks (A : Analysis) (C : Context M A.anyStart) : C.Run (Proof (A.RanksHold M)) := do
  let ⟨sums⟩ ← M.checkSums
  let ⟨core⟩ ← C.modular.core A.core _ C.coversAll
  insist (.empty ∈ A.core.tests) "empty-test"
  let ⟨parameters⟩ ← require (A.psrParameters = _) "psr-parameters"
  let ⟨anywhere⟩ ← C.projection.anywhere C.evidence.outcomes
  let ⟨anyStartRank⟩ : Proof (M.HasRank (fun _ => True) A.anyStartRank) ← match C.evidence.anyStartMinor with
    | some (histories, tests) => do
      let ⟨holds⟩ ← C.modular.core ⟨A.anyStartRank, tests, histories⟩ _ anywhere
      pure ⟨holds.hasRank⟩
    | none => do
      let ⟨tight⟩ ← require (C.evidence.outcomes.atPivots.dimension = A.core.tests.length) "any-start-count"
      let ⟨rank⟩ ← require (A.core.tests.length = A.anyStartRank) "any-start-rank"
      pure ⟨_, (Independent.mono core.tests.independent fun _ _ => trivial).isBasis (fun _ _ => trivial)
        anywhere.factors (Nat.le_of_eq tight), rank⟩
  return ⟨sums, core, anyStartRank, parameters⟩

/-- Accepts the rank with rewards, whose proof is that of the any-start rank with more final vectors. -/
def checkRewardRank (M : Model) (S : Source) (prime rank : Nat) :
    Lean.Json → Check (Proof (M.HasRank (fun _ => True) rank)) :=
  record do
    let outcomes ← key "space" (readSpace M.states)
    let (histories, tests) ← readMinor S S.intent
    let ⟨anywhere⟩ ← (← outcomes.projection M).anywhere outcomes
    let N ← Modular.of M prime
    let ⟨holds⟩ ← ((N.core ⟨rank, tests, histories⟩ _ anywhere).run' {} : Check _)
    return ⟨holds.hasRank⟩
