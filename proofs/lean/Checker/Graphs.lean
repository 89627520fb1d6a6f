import Checker.Ranks

/-! The graphs of spaces in a window's evidence. They show that a length suffices, and count predictive states. -/

open Lean (Json)

variable {M : Model} {without : Option Nat}

/-- Spaces, and for each the space to which a step leads. -/
structure Graph where
  spaces : Array Space
  next : Array (Std.HashMap Suffix Nat)

/-- An object that maps suffixes to indices below `count`. Other keys have no effect. -/
def readEntries (S : Source) (count : Nat) (json : Json) : Check (Std.HashMap Suffix Nat) := do
  let entries ← (← object json).mapM fun (name, i) => return (name, ← index count i)
  return .ofList (entries.filterMap fun (name, i) => (S.suffix name).toOption.map (·, i))

namespace Graph

/-- Reads a graph whose spaces' columns stand for the states `pivots`. -/
def read (S : Source) (pivots : Array Nat) : Fields Graph := do
  let spaces := (← key "spaces" (list (readSpace pivots.size (pivots[·]!)))).toArray
  return ⟨spaces, ← key "next" (sized spaces.size (readEntries S spaces.size))⟩

/-- Space `i`. Past the last, it is the zero space. -/
def space (G : Graph) (i : Nat) : Space := G.spaces.getD i {}

/-- The index of the space to which a step leads from space `i`. -/
def target (G : Graph) (M : Model) (i : Nat) (step : Step) : Nat :=
  if (G.space i).canTake M step then (G.next.getD i {}).getD (.step .empty step) G.spaces.size else G.spaces.size

end Graph

/-- The steps that do not have the observation `without`. -/
def Model.allowedSteps (M : Model) (without : Option Nat) : List Step := M.steps.filter (without ≠ some ·.observation)

/-- A step of an allowed history is allowed, unless the model lacks it. -/
theorem Model.allowed_or_zero {h step} (avoids : (History.step h step).avoids without) :
    h.avoids without ∧ (step ∈ M.allowedSteps without ∨ ∀ t, M.joint (.step h step) t = 0) := by
  simp only [History.avoids, Bool.and_eq_true] at avoids
  by_cases isStep : step ∈ M.steps
  · exact ⟨avoids.2, .inl (List.mem_filter.2 ⟨isStep, avoids.1⟩)⟩
  · exact ⟨avoids.2, .inr (M.joint_no_step isStep h)⟩

/-! ## A length that suffices -/

/-- The futures of the allowed histories that end in the suffix are multiples of one. -/
def OnOneLine (M : Model) (without : Option Nat) (suffix : Suffix) : Prop :=
  ∃ line : Test → Rat, ∀ h : History, h.avoids without ∧ h.endsIn suffix → ∃ c, ∀ t, M.joint h t = c * line t

theorem OnOneLine.settles {suffix} : OnOneLine M without suffix → M.Settles (·.avoids without) suffix
  | ⟨line, multiple⟩, h, h', member, member', t, t' => by
    obtain ⟨c, first⟩ := multiple h member
    obtain ⟨c', second⟩ := multiple h' member'
    rw [first, first, second, second]; clear first second multiple; grind

theorem OnOneLine.step {suffix} (step : Step) : OnOneLine M without suffix → OnOneLine M without (suffix.step step)
  | ⟨line, multiple⟩ => ⟨fun t => line (.step step t), fun _ ⟨avoids, ends⟩ => by
    obtain ⟨h, rfl, before⟩ := History.endsIn_step.1 ends
    exact (multiple h ⟨(M.allowed_or_zero avoids).1, before⟩).imp fun _ multiple t => multiple _⟩

theorem Covers.onOneLine {A suffix} (covers : Covers M A fun h => h.avoids without ∧ h.endsIn suffix)
    (line : A.dimension ≤ 1) : OnOneLine M without suffix := ⟨_, fun h member => (covers h member).multiple line⟩

/-- Accepts a space that covers all allowed histories. -/
def coversAllowed (P : Projection M) (without : Option Nat) (S : Space) : Check (Proof (Covers M S (·.avoids without))) := do
  let ⟨start⟩ ← require (P.sees S M.start) "window-start"
  let ⟨closed⟩ ← require (∀ step ∈ M.allowedSteps without, P.stepsInto S step S) "window-step"
  return ⟨fun h avoids => by
    induction h with
    | start => exact Projection.sees_sound start
    | state => contradiction
    | step earlier last ih =>
      obtain ⟨before, allowed | zero⟩ := M.allowed_or_zero avoids
      · exact Projection.stepsInto_sound (closed last allowed) (ih before)
      · exact .zero zero⟩

/-- Accepts a length that suffices. Space `i` shrinks to a line within `left i` steps. -/
def checkSuffices (P : Projection M) (without : Option Nat) (length : Nat) (S : Space) (G : Graph)
    (entries : Std.HashMap Suffix Nat) (left : Nat → Nat) : Check (Proof (M.Suffices (·.avoids without) length)) := do
  let ⟨all⟩ ← coversAllowed P without S
  let allowed := M.allowedSteps without
  let ⟨settles⟩ ← require (rule := "settles") <| allBelow G.spaces.size fun i => (G.space i).dimension ≤ 1 ∨ 0 < left i ∧
    ∀ step ∈ allowed, left (G.target M i step) < left i ∧ P.stepsInto (G.space i) step (G.space (G.target M i step))
  if zero : length = 0 then
    let ⟨line⟩ ← require (S.dimension ≤ 1) "no-memory"
    return ⟨fun _ _ => (Covers.onOneLine (fun h member => all h member.1) line).settles⟩
  else
  let byObservation (o : Nat) := entries.getD (.observation o) G.spaces.size
  let entry (step : Step) := if length % 2 = 1 ∨ .observation step.observation ∈ entries then byObservation step.observation
    else entries.getD (.step .empty step) G.spaces.size
  let ⟨enters⟩ ← require (rule := "window-length") <|
    ∀ step ∈ allowed, left (entry step) ≤ (length - 1) / 2 ∧ P.stepsInto S step (G.space (entry step))
  return ⟨by
    have settles (i) := if inRange : i < G.spaces.size then of_decide_eq_true (allBelow_iff.1 settles i inRange)
      else .inl (by rw [Graph.space, getD_beyond (by omega)]; exact Nat.zero_le _)
    -- A suffix with `k` steps still to come is on one line, or in a space that has at most `k` steps left.
    let Ready (suffix k) := OnOneLine M without suffix ∨
      ∃ i, left i ≤ k ∧ Covers M (G.space i) fun h => h.avoids without ∧ h.endsIn suffix
    have begins {suffix : Suffix} (i) (last : ∀ h : History, h.endsIn suffix → ∃ earlier step, h = .step earlier step ∧ entry step = i) :
        Ready suffix ((length - 1) / 2) := by
      by_cases used : ∃ step ∈ allowed, entry step = i
      · obtain ⟨some, isAllowed, isEntry⟩ := used
        refine .inr ⟨i, isEntry ▸ (enters some isAllowed).1, fun h ⟨avoids, ends⟩ => ?_⟩
        obtain ⟨earlier, step, rfl, same⟩ := last h ends
        obtain ⟨before, isAllowed | zero⟩ := M.allowed_or_zero avoids
        · exact same ▸ Projection.stepsInto_sound (enters step isAllowed).2 (all earlier before)
        · exact .zero zero
      · refine .inl ⟨fun _ => 0, fun h ⟨avoids, ends⟩ => ⟨0, fun t => ?_⟩⟩
        obtain ⟨earlier, step, rfl, same⟩ := last h ends
        rw [(M.allowed_or_zero avoids).2.resolve_left (fun isAllowed => used ⟨step, isAllowed, same⟩) t, Rat.mul_zero]
    have onward {suffix k} (step) : Ready suffix (k + 1) → Ready (suffix.step step) k := by
      rintro (line | ⟨i, few, covers⟩)
      · exact .inl (line.step step)
      rcases settles i with line | ⟨-, moves⟩
      · exact .inl ((covers.onOneLine line).step step)
      by_cases isAllowed : step ∈ allowed
      · refine .inr ⟨G.target M i step, by have := (moves step isAllowed).1; omega, fun _ ⟨avoids, ends⟩ => ?_⟩
        obtain ⟨h, rfl, before⟩ := History.endsIn_step.1 ends
        exact Projection.stepsInto_sound (moves step isAllowed).2 (covers h ⟨(M.allowed_or_zero avoids).1, before⟩)
      · refine .inl ⟨fun _ => 0, fun _ ⟨avoids, ends⟩ => ⟨0, fun t => ?_⟩⟩
        obtain ⟨h, rfl, -⟩ := History.endsIn_step.1 ends
        rw [(M.allowed_or_zero avoids).2.resolve_left isAllowed t, Rat.mul_zero]
    have ready (suffix : Suffix) : ∀ n k, suffix.length = some (n + 1) → n + 1 + 2 * k = length → Ready suffix k := by
      induction suffix with
      | empty | start => simp [Suffix.length]
      | observation o =>
        intro n k one total
        have : n = 0 := by simpa [Suffix.length] using one
        refine (show (length - 1) / 2 = k by omega) ▸ begins (byObservation o) fun h ends => ?_
        cases h <;> simp only [History.endsIn, Bool.false_eq_true, decide_eq_true_eq] at ends
        exact ⟨_, _, rfl, by rw [← ends]; exact if_pos (.inl (by omega))⟩
      | step earlier last ih =>
        intro n k known total
        obtain ⟨m, shorter, two⟩ := Option.map_eq_some_iff.1 known
        cases m with
        | succ m => exact onward last (ih m (k + 1) shorter (by omega))
        | zero =>
          refine (show (length - 1) / 2 = k by omega) ▸ begins (entry last) fun h ends => ?_
          obtain ⟨h, rfl, -⟩ := History.endsIn_step.1 ends
          exact ⟨_, _, rfl, rfl⟩
    intro suffix known
    rcases ready suffix (length - 1) 0 (by rw [known]; congr 1; omega) (by omega) with line | ⟨i, few, covers⟩
    · exact line.settles
    · exact (covers.onOneLine ((settles i).resolve_right fun ⟨positive, _⟩ => by omega)).settles⟩

/-! ## Predictive states -/

/-- A history that can occur, and is seen on a line, has that line's predictions. -/
theorem Within.prediction {A : Space} {h} (within : Within M A (M.joint h)) (line : A.dimension ≤ 1) (possible : M.Possible h) :
    M.prediction h = fun t => M.future (A.row 0) t / M.future (A.row 0) .empty := by
  obtain ⟨c, multiple⟩ := within.multiple line
  funext t
  rw [Model.Possible, multiple] at possible
  rw [Model.prediction, multiple, multiple]; clear multiple; grind

/-- Accepts a graph of lines, one for each predictive state, which `tests` tell apart. -/
def checkPredictiveStates (P : Projection M) (sums : M.SumsToOne) (without : Option Nat) (count : Nat) (G : Graph)
    (tests : List Test) : Check (Proof (M.HasPredictiveStates (·.avoids without) count)) := do
  let ⟨size⟩ ← require (G.spaces.size = count) "predictive-states"
  let ⟨lines⟩ ← require (0 < count ∧ ∀ i < count, (G.space i).dimension = 1) "state-lines"
  let ⟨start⟩ ← require (P.sees (G.space 0) M.start) "window-start"
  let allowed := M.allowedSteps without
  let x (i : Nat) := (G.space i).row 0
  let ⟨closed⟩ ← require (∀ i < count, ∀ step ∈ allowed, P.stepsInto (G.space i) step (G.space (G.target M i step))) "window-step"
  let arrivals : Std.HashMap Nat (Nat × Step) := .ofList <| (List.range count).flatMap fun i => allowed.filterMap fun step =>
    if i < G.target M i step ∧ M.evaluate (x i) (.step step .empty) ≠ 0 then some (G.target M i step, i, step) else none
  let ⟨reached⟩ ← require (rule := "state-reached") <| ∀ j < count, 0 < j → ∃ arrival ∈ arrivals[j]?, arrival.1 < j ∧
    arrival.2 ∈ allowed ∧ G.target M arrival.1 arrival.2 = j ∧ M.evaluate (x arrival.1) (.step arrival.2 .empty) ≠ 0
  let values := tabulate count fun i => tests.map fun t => M.evaluate (x i) t / M.evaluate (x i) .empty
  let ⟨differ⟩ ← require (allBelow count fun i => allBelow i fun j => values.getD i [] ≠ values.getD j []) "states-differ"
  return ⟨by
    have line {i} (inRange : i < count) := Nat.le_of_eq (lines.2 i inRange)
    have samples (j) : ∃ h : History, j < count → h.avoids without ∧ M.Possible h ∧ Within M (G.space j) (M.joint h) := by
      induction j using Nat.strongRecOn with | _ j ih
      by_cases later : 0 < j ∧ j < count
      · obtain ⟨⟨i, step⟩, -, earlier, isAllowed, rfl, occurs⟩ := reached j later.2 later.1
        obtain ⟨h, sample⟩ := ih i earlier
        have inRange : i < count := Nat.lt_trans earlier later.2
        obtain ⟨avoids, possible, within⟩ := sample inRange
        refine ⟨.step h step, fun _ => ⟨?_, ?_, Projection.stepsInto_sound (closed i inRange step isAllowed) within⟩⟩
        · exact Bool.and_eq_true_iff.2 ⟨(List.mem_filter.1 isAllowed).2, avoids⟩
        · obtain ⟨c, multiple⟩ := within.multiple (line inRange)
          rw [Model.evaluate_eq] at occurs
          rw [Model.Possible, multiple] at possible
          rw [Model.Possible, Model.joint, multiple]
          exact fun zero => (Rat.mul_eq_zero.1 zero).elim (fun zero => possible (by rw [zero, Rat.zero_mul])) occurs
      · exact ⟨.start, fun _ => ⟨rfl, by simp [Model.Possible, sums.1], (show 0 = j by omega) ▸ Projection.sees_sound start⟩⟩
    obtain ⟨sample, samples⟩ := Classical.skolem.1 samples
    have predicts {i} (inRange : i < count) := (samples i inRange).2.2.prediction (line inRange) (samples i inRange).2.1
    have zeroPast {i future} (past : ¬ i < count) (within : Within M (G.space i) future) : ∀ t, future t = 0 := by
      rw [Graph.space, getD_beyond (by omega)] at within; exact within.of_zero_space
    have covered (h : History) (avoids : h.avoids without) : ∃ i, Within M (G.space i) (M.joint h) := by
      induction h with
      | start => exact ⟨0, Projection.sees_sound start⟩
      | state => contradiction
      | step earlier last ih =>
        obtain ⟨before, isAllowed | zero⟩ := M.allowed_or_zero avoids
        · obtain ⟨i, within⟩ := ih before
          by_cases inRange : i < count
          · exact ⟨_, Projection.stepsInto_sound (closed i inRange last isAllowed) within⟩
          · exact ⟨0, .zero fun _ => zeroPast inRange within _⟩
        · exact ⟨0, .zero zero⟩
    refine ⟨sample, fun i inRange => ⟨(samples i inRange).1, (samples i inRange).2.1⟩, fun i inRange j before same => ?_,
      fun h avoids possible => ?_⟩
    · have earlier := Nat.lt_trans before inRange
      rw [predicts inRange, predicts earlier] at same
      refine of_decide_eq_true (allBelow_iff.1 (allBelow_iff.1 differ i inRange) j before) ?_
      simp only [values, getD_tabulate, inRange, earlier, if_true, Model.evaluate_eq, x, same]
    · obtain ⟨i, within⟩ := covered h avoids
      have inRange : i < count := Classical.byContradiction fun past => possible (zeroPast past within _)
      exact ⟨i, inRange, (within.prediction (line inRange) possible).trans (predicts inRange).symm⟩⟩
