import Checker.Equations

/-! Shortest landmarks: each listed suffix is one, and the walk of the specification misses none. -/

variable {M : Model} {anyStart : Bool} {suffix shorter : Suffix}

/-- Tests that are independent at the histories which end in a suffix. -/
structure LowerBound (M : Model) (anyStart : Bool) (suffix : Suffix) where
  tests : List Test
  independent : Independent M.joint (ending anyStart [suffix]) tests

/-- Two independent tests rule out the rank 1. -/
theorem Independent.not_rank_one {H tests} (independent : Independent M.joint H tests) (two : 2 ≤ tests.length) :
    ¬ M.HasRank H 1 := fun ⟨_, isCore, one⟩ => by
  have := independent.length_le_basis (fun _ _ => trivial) isCore
  omega

/-- A reason why neither a suffix nor any extension of it is a shortest landmark. -/
inductive Stops (M : Model) (anyStart : Bool) (suffix : Suffix) : Prop
  /-- It cannot occur. -/
  | impossible (zero : ∀ h, ending anyStart [suffix] h → ∀ t, M.joint h t = 0)
  /-- A shorter end has rank 1 at most. -/
  | low (shorter : Suffix) (k : Nat) (isEnd : shorter ∈ suffix.shorterEnds) (small : k ≤ 1)
    (factors : Factors M.joint (ending anyStart [shorter]) (fun _ => True) k)
  /-- Tests that are proportional at the suffix are so at a shorter end too. -/
  | same (shorter : Suffix) (isEnd : shorter ∈ suffix.shorterEnds)
    (inherits : ∀ t t' c, (∀ h, ending anyStart [suffix] h → M.joint h t = c * M.joint h t') →
      ∀ h, ending anyStart [shorter] h → M.joint h t = c * M.joint h t')

theorem Stops.step (step : Step) : Stops M anyStart suffix → Stops M anyStart (suffix.step step)
  | .impossible zero => .impossible fun _ member t => by
    obtain ⟨h, rfl, before⟩ := ending_step.1 member
    exact zero h before _
  | .low _ k isEnd small ⟨left, right, product⟩ =>
    .low _ k (Suffix.step_mem_shorterEnds isEnd step) small
      ⟨fun | .step h _ => left h | h => left h, fun t => right (.step step t), fun _ member t _ => by
        obtain ⟨h, rfl, before⟩ := ending_step.1 member
        exact product h before _ trivial⟩
  | .same _ isEnd inherits => .same _ (Suffix.step_mem_shorterEnds isEnd step) fun t t' c proportional _ member => by
    obtain ⟨h, rfl, before⟩ := ending_step.1 member
    exact inherits (.step step t) (.step step t') c
      (fun h ends => proportional (.step h step) (ending_step.2 ⟨h, rfl, ends⟩))
      h before

theorem Stops.not_shortest (stops : Stops M anyStart suffix) : ¬ M.IsShortestLandmark anyStart suffix := by
  rintro ⟨⟨tests, isCore, one⟩, shortest⟩
  have independent {shorter} (isEnd : shorter ∈ suffix.shorterEnds) :=
    Independent.mono isCore.independent (ending_ends (anyStart := anyStart) (List.mem_cons_of_mem suffix isEnd))
  cases stops with
  | impossible zero =>
    have := isCore.independent (fun _ => 1) (fun h member => sum_zero (by simp [zero h member])) 0 (by omega)
    contradiction
  | low shorter k isEnd small factors =>
    exact shortest shorter isEnd ⟨tests, (independent isEnd).isBasis (fun _ _ => trivial) factors (by omega), one⟩
  | same shorter isEnd inherits =>
    refine shortest shorter isEnd ⟨tests, ⟨fun _ _ => trivial, fun t _ => ?_, independent isEnd⟩, one⟩
    obtain ⟨weight, multiple⟩ := isCore.spans t trivial
    simp only [combination, one, sum, Rat.zero_add] at multiple ⊢
    exact ⟨weight, inherits _ _ _ multiple⟩

/-- A suffix whose rank reaches an upper bound at a shorter end has the same relations between tests. -/
theorem LowerBound.stops (low : LowerBound M anyStart suffix) (isEnd : shorter ∈ suffix.shorterEnds) {B}
    (covers : Covers M B (ending anyStart [shorter])) (reached : B.dimension ≤ low.tests.length) :
    Stops M anyStart suffix := by
  have among := ending_ends (anyStart := anyStart) (List.mem_cons_of_mem suffix isEnd)
  have isCore := (low.independent.mono among).isBasis (fun _ _ => trivial) covers.factors reached
  refine .same shorter isEnd fun t t' c proportional => ?_
  obtain ⟨w, first⟩ := isCore.spans t trivial
  obtain ⟨w', second⟩ := isCore.spans t' trivial
  have difference (h) (member : ending anyStart [shorter] h) :
      combination (fun j => w j - c * w' j) low.tests (M.joint h) = 1 * M.joint h t + -c * M.joint h t' := by
    rw [first h member, second h member]
    exact sum_linear _ _ _ _ (by intro j _; grind)
  have zero := low.independent _ fun h member => by rw [difference h (among h member), proportional h member]; grind
  intro h member
  have := difference h member
  rw [combination, sum_zero fun j inRange => by rw [zero j inRange, Rat.zero_mul]] at this
  grind

/-- The suffix has at most `length` symbols. -/
abbrev Suffix.Fits (suffix : Suffix) (length : Nat) : Prop := suffix.length.any (· ≤ length)

/-- Every shortest landmark that extends the suffix, and fits, is listed. -/
def Settled (M : Model) (anyStart : Bool) (length : Nat) (listed : List Suffix) (suffix : Suffix) : Prop :=
  ∀ steps : List Step, (steps.foldl .step suffix).Fits length →
    M.IsShortestLandmark anyStart (steps.foldl .step suffix) → steps.foldl .step suffix ∈ listed

namespace Settled
variable {length : Nat} {listed : List Suffix}

theorem of_stops (stops : Stops M anyStart suffix) : Settled M anyStart length listed suffix := fun steps _ shortest =>
  absurd shortest (List.foldlRecOn steps _ stops fun _ stops step _ => stops.step step).not_shortest

theorem of_too_long (long : ¬ suffix.Fits length) : Settled M anyStart length listed suffix := fun steps fits =>
  absurd fits <| List.foldlRecOn (motive := fun (s : Suffix) => ¬ s.Fits length) steps _ long fun longer long _ _ => by
    cases known : longer.length <;> simp_all [Suffix.Fits, Suffix.length]; omega

theorem of_steps (here : M.IsShortestLandmark anyStart suffix → suffix ∈ listed)
    (onward : ∀ step ∈ M.steps, Settled M anyStart length listed (suffix.step step)) :
    Settled M anyStart length listed suffix
  | [], _, shortest => here shortest
  | step :: rest, fits, shortest => by
    by_cases isStep : step ∈ M.steps
    · exact onward step isStep rest fits shortest
    · refine of_stops (.impossible fun _ member => ?_) rest fits shortest
      obtain ⟨h, rfl, -⟩ := ending_step.1 member
      exact M.joint_no_step isStep h

/-- Every suffix that fits extends the empty one or an observation. -/
theorem complete (empty : Settled M anyStart length listed .empty)
    (observations : ∀ o ∈ List.range M.observations, Settled M anyStart length listed (.observation o)) (suffix) :
    Settled M anyStart length listed suffix := by
  induction suffix with
  | empty => exact empty
  | start => exact of_too_long (by simp [Suffix.Fits, Suffix.length])
  | step earlier last ih => exact fun steps => ih (last :: steps)
  | observation o =>
    by_cases inRange : o < M.observations
    · exact observations o (List.mem_range.2 inRange)
    · refine of_stops (.impossible fun h member => ?_)
      cases h <;> simp [ending, History.endsIn] at member
      exact M.joint_no_step (by grind [M.mem_steps]) _

end Settled

/-- The walk of the specification from one suffix. Its four lines are marked. `fuel` bounds the depth. -/
def settle (C : Context M anyStart) (lower : ∀ suffix, LowerBound M anyStart suffix) (length : Nat)
    (listed : List Suffix) :
    (fuel : Nat) → (suffix : Suffix) → C.Run (Proof (Settled M anyStart length listed suffix))
  | 0, _ => throw (.malformed "landmark-length")
  | fuel + 1, suffix => do
    if long : ¬ suffix.Fits length then return ⟨.of_too_long long⟩
    let low := lower suffix
    if line1 : ¬ (suffix.step ⟨0, 0⟩).Fits length ∧ 2 ≤ low.tests.length then
      return ⟨.of_steps (absurd ·.1 (low.independent.not_rank_one line1.2)) fun _ _ => .of_too_long line1.1⟩
    if line2 : low.tests.length = 0 ∧ (C.given suffix).dimension = 0 then
      let ⟨covers⟩ ← C.bound suffix
      return ⟨.of_stops (.impossible fun h member t => by
        obtain ⟨_, dense⟩ := (covers h member).dense
        rw [dense, line2.2, sum])⟩
    if let some ⟨shorter, isEnd⟩ := suffix.shorterEnds.attach.head? then
      let ⟨covers⟩ ← C.bound shorter
      if line3 : (C.given shorter).dimension ≤ 1 then return ⟨.of_stops (.low _ _ isEnd line3 covers.factors)⟩
      if line3 : (C.given shorter).dimension ≤ low.tests.length then return ⟨.of_stops (low.stops isEnd covers line3)⟩
    let ⟨covers⟩ ← C.bound suffix
    insist (low.tests.length = (C.given suffix).dimension) "suffix-rank"
    let ⟨line4⟩ ← require (2 ≤ low.tests.length ∨ suffix ∈ listed) "landmark-list"
    let ⟨onward⟩ ← checkAll M.steps fun step =>
      if never : (C.given suffix).rows.all fun x => (M.advance x step).isEmpty then
        pure ⟨.of_stops (.impossible fun _ member => by
          obtain ⟨h, rfl, before⟩ := ending_step.1 member
          have stops : C.projection.stepsInto (C.given suffix) step {} :=
            Array.all_eq_true_iff_forall_mem.2 fun x isRow => by
              simp only [Projection.sees, Array.all_eq_true_iff_forall_mem.1 never x isRow, Bool.true_or]
          exact (Projection.stepsInto_sound stops (covers h before)).of_zero_space)⟩
      else settle C lower length listed fuel (suffix.step step)
    return ⟨.of_steps (fun shortest => line4.resolve_left (low.independent.not_rank_one · shortest.1)) onward⟩

/-- Reads and checks the minors of suffixes. The empty suffix has the core tests, and an unlisted one has none. -/
def lowerBounds (A : Analysis) (C : Context M A.anyStart) (ranks : A.RanksHold M) (S : Source) (evidence : Lean.Json) :
    C.Run (∀ suffix, LowerBound M A.anyStart suffix) := do
  let mut known : Std.DHashMap Suffix (LowerBound M A.anyStart) := {}
  for (name, json) in ← object evidence do
    let suffix ← S.suffix name
    insist suffix.length.isSome "declared"
    let (histories, tests) ← record (readMinor S) json
    let ⟨among⟩ ← require (∀ h ∈ histories, ending A.anyStart [suffix] h) "suffix-histories"
    let ⟨minor⟩ ← C.modular.minor histories tests
    known := known.insert suffix ⟨tests, minor.independent.mono among⟩
  let all := known.insert .empty ⟨A.core.tests, ranks.core.tests.independent⟩
  return fun suffix => all.getD suffix ⟨[], fun _ _ _ inRange => nomatch inRange⟩

/-- Accepts one shortest landmark, with its predictions. -/
def checkLandmark (C : Context M anyStart) (lower : ∀ suffix, LowerBound M anyStart suffix) (tests : List Test)
    (suffix : Suffix) (predictions : Terms) :
    C.Run (Proof (M.IsShortestLandmark anyStart suffix ∧
      M.IsLandmark (ending anyStart [suffix]) tests predictions)) := do
  let ⟨covers⟩ ← C.bound suffix
  let ⟨one⟩ ← require ((lower suffix).tests.length = 1 ∧ (C.given suffix).dimension = 1) "suffix-rank"
  have rank : M.HasRank (ending anyStart [suffix]) 1 :=
    ⟨_, (lower suffix).independent.isBasis (fun _ _ => trivial) covers.factors (by omega), one.1⟩
  let next := suffix.shorterEnds.headD .empty
  let ⟨shortest⟩ ← require (∀ shorter ∈ suffix.shorterEnds, shorter ∈ next.ends ∧ 2 ≤ (lower next).tests.length)
    "shortest"
  let ⟨predicts⟩ ← checkPredictions covers rank tests predictions
  return ⟨⟨rank, fun shorter isEnd =>
    ((lower next).independent.mono (ending_ends (shortest shorter isEnd).1)).not_rank_one (shortest shorter isEnd).2⟩,
    predicts⟩

/-- Accepts a list of all shortest landmarks up to a length. -/
def checkLandmarks (A : Analysis) (C : Context M.withoutRewards A.anyStart) (ranks : A.RanksHold M.withoutRewards)
    (S : Source) (length : Nat) (listed : List (Suffix × Terms)) :
    C.Run (Proof ((Further.landmarks length listed).Holds A M)) := do
  expect (length ≤ 64) "landmark-length"
  let lower ← lowerBounds A C ranks S C.evidence.further
  let suffixes := listed.map (·.1)
  let ⟨once⟩ ← require (suffixes.Nodup ∧ ∀ suffix ∈ suffixes, suffix.Fits length) "landmark-list"
  let ⟨each⟩ ← checkAll listed fun pair => checkLandmark C lower A.core.tests pair.1 pair.2
  let ⟨complete⟩ : Proof (∀ suffix, suffix.Fits length → M.withoutRewards.IsShortestLandmark A.anyStart suffix →
      suffix ∈ suffixes) ←
    if one : A.core.rank = 1 then do
      let ⟨isListed⟩ ← require (.empty ∈ suffixes) "landmark-list"
      pure ⟨fun suffix _ shortest => by
        rcases List.mem_cons.1 suffix.empty_mem_ends with rfl | isEnd
        · exact isListed
        · exact absurd (one ▸ ranks.core.hasRank) (shortest.2 _ isEnd)⟩
    else do
      let ⟨empty⟩ ← settle C lower length suffixes (length + 2) .empty
      let ⟨observations⟩ ← checkAll (List.range M.observations) fun o =>
        settle C lower length suffixes (length + 2) (.observation o)
      pure ⟨fun suffix => Settled.complete empty observations suffix []⟩
  have fits (suffix : Suffix) : suffix.Fits length ↔ ∃ n ≤ length, suffix.length = some n := by
    cases known : suffix.length <;> simp [Suffix.Fits, known]
  return ⟨fun suffix => ⟨fun member => ⟨(fits _).1 (once.2 _ member), by
      obtain ⟨pair, isListed, rfl⟩ := List.mem_map.1 member
      exact (each pair isListed).1⟩, fun ⟨short, shortest⟩ => complete suffix ((fits _).2 short) shortest⟩,
    once.1, fun pair member => (each pair member).2⟩
