import Checker.Loops
import Checker.PredictiveStates
import Checker.Settling

/-! The kind `window`: from its evidence to the checks of a length, a loop and the predictive states. -/

open Lean (Json)

/-- Accepts the claims about windows and predictive states. -/
def checkWindow (M : Model) (W : Window) (S : Source) : Json → Check (Proof (Claim.window M W).Holds) := record do
  let S := { S with allowsRewardTests := S.hasRewards }
  let ⟨sums⟩ ← M.checkSums
  let N ← Modular.of M (← readPrime)
  let outcomes ← key "outcome_space" (nullOr (readSpace M.states))
  let pivots := (outcomes.getD {}).pivotStates
  let projection ← (outcomes.mapM (·.projection M) : Check _)
  let seen : Check (Projection M) := (projection.map pure).getD (throw (.refused "window-start"))
  let (settling, minor, states) := (← key "settling" pure, ← key "minor" pure, ← key "predictive_states" pure)
  let twoHistories : Fields (History × History × List Test) := do
    let ([h, h'], tests) ← readMinor S | throw (.refused "told-apart")
    return (h, h', tests)
  let ⟨counted⟩ ← show
      Check (Proof (∀ count ∈ W.predictiveStates, M.HasPredictiveStates (·.avoids W.without) count)) from
    match W.predictiveStates with
    | none => do insist states.isNull "predictive-states"; return ⟨by simp⟩
    | some count => flip record states do
      let ⟨holds⟩ ← checkPredictiveStates (← seen) sums W.without count (← Graph.read S pivots)
        (← key "tests" (list S.test))
      return ⟨by simpa using holds⟩
  let ⟨holds⟩ ← show Check (Proof (W.Holds M)) from match length : W.length, isLoop : W.loop with
    | some L, none => do
      let ⟨enough⟩ ← flip record settling do
        let G ← Graph.read S pivots
        let left ← key "steps" (sized G.spaces.size natural)
        checkSuffices (← seen) W.without L (← key "history_space" (readSpace pivots.size (pivots[·]!))) G
          (← key "entries" (readEntries S G.spaces.size)) (left.getD · 0)
      let ⟨least⟩ ← show Check (Proof (∀ shorter < L, ¬ M.Suffices (·.avoids W.without) shorter)) from
        if zero : L = 0 then do insist minor.isNull "length-or-loop"; return ⟨by omega⟩
        else do let (h, h', tests) ← record twoHistories minor; checkNoShorter N L h h' tests
      return ⟨by rw [length]; exact ⟨enough, least⟩, by simp [isLoop], counted⟩
    | none, some loop => flip record minor do
      insist settling.isNull "length-or-loop"
      let ⟨nonempty⟩ ← require (loop ≠ []) "loop"
      let (h, h', tests) ← twoHistories
      let spaces := (← key "states" (list (list (index M.states)))).map Space.ofStates
      insist (spaces.length = loop.length) "loop-states"
      let ⟨never⟩ ← checkLoop N W.without loop h h' tests (spaces.headD {}) spaces.tail
      return ⟨by rw [length]; exact no_window nonempty never,
        fun _ same => Option.some.inj (isLoop.symm.trans same) ▸ never, counted⟩
    | _, _ => throw (.refused "length-or-loop")
  return ⟨sums, holds⟩
