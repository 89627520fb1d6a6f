import Checker.Graphs

/-! Predictive states: a closed graph of lines, each of which is reached and has its own predictions. -/

variable {M : Model} {without : Option Nat}

/-- A history that can occur, and is seen on a line, has that line's predictions. -/
theorem Within.prediction {A : Space} {h} (within : Within M A (M.joint h)) (line : A.dimension ≤ 1)
    (possible : M.Possible h) :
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
  let ⟨closed⟩ ← require (∀ i < count, ∀ step ∈ allowed, P.stepsInto (G.space i) step (G.space (G.target M i step)))
    "window-step"
  let arrivals : Std.HashMap Nat (Nat × Step) := .ofList <| (List.range count).flatMap fun i =>
      allowed.filterMap fun step =>
    if i < G.target M i step ∧ M.evaluate (x i) (.step step .empty) ≠ 0 then some (G.target M i step, i, step) else none
  let ⟨reached⟩ ← require (rule := "state-reached") <| ∀ j < count, 0 < j → ∃ arrival ∈ arrivals[j]?, arrival.1 < j ∧
    arrival.2 ∈ allowed ∧ G.target M arrival.1 arrival.2 = j ∧ M.evaluate (x arrival.1) (.step arrival.2 .empty) ≠ 0
  let values := tabulate count fun i => tests.map fun t => M.evaluate (x i) t / M.evaluate (x i) .empty
  let ⟨differ⟩ ← require (allBelow count fun i => allBelow i fun j => values.getD i [] ≠ values.getD j [])
    "states-differ"
  return ⟨by
    have line {i} (inRange : i < count) := Nat.le_of_eq (lines.2 i inRange)
    have samples (j) : ∃ h : History, j < count →
        h.avoids without ∧ M.Possible h ∧ Within M (G.space j) (M.joint h) := by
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
      · exact ⟨.start, fun _ =>
          ⟨rfl, by simp [Model.Possible, sums.1], (show 0 = j by omega) ▸ Projection.sees_sound start⟩⟩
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
    refine ⟨sample, fun i inRange => ⟨(samples i inRange).1, (samples i inRange).2.1⟩,
      fun i inRange j before same => ?_,
      fun h avoids possible => ?_⟩
    · have earlier := Nat.lt_trans before inRange
      rw [predicts inRange, predicts earlier] at same
      refine of_decide_eq_true (allBelow_iff.1 (allBelow_iff.1 differ i inRange) j before) ?_
      simp only [values, getD_tabulate, inRange, earlier, if_true, Model.evaluate_eq, x, same]
    · obtain ⟨i, within⟩ := covered h avoids
      have inRange : i < count := Classical.byContradiction fun past => possible (zeroPast past within _)
      exact ⟨i, inRange, (within.prediction (line inRange) possible).trans (predicts inRange).symm⟩⟩
