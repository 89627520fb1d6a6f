import Checker.Ranks

/-! The graphs of spaces in a window's evidence. Their steps are those that avoid one observation. -/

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
