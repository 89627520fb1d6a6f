import Std.Data.HashMap.Basic
import Checker.Bases
import Checker.Rows

/-! Upper bounds: spaces that hold the futures of histories. These are Lemmas 2 and 3 of `soundness.md`. -/

/-- The span of some rows over the states. `pivots` is only a hint: it gives the row that is 1 at a state. -/
structure Space where
  rows : Array Row := #[]
  pivots : Std.HashMap Nat Nat := {}

namespace Space

/-- Basis row `i`, or zero past the last. -/
def row (A : Space) (i : Nat) : Row := A.rows.getD i []

/-- The number of basis rows. -/
def dimension (A : Space) : Nat := A.rows.size

/-- The coordinates of `x` in the basis, if it lies in the space. -/
def coordinates (A : Space) (x : Row) : Row := x.filterMap fun (s, entry) => A.pivots[s]?.map (·, entry)

/-- Whether `x` is the combination of basis rows that its entries at the pivots prescribe. -/
def holds (A : Space) (x : Row) : Bool := x.isEmpty || (subtract x (times (A.coordinates x) A.row)).isEmpty

theorem holds_sound {A : Space} {x} (holds : A.holds x) (u) :
    dot x u = dot (A.coordinates x) fun i => dot (A.row i) u := by
  simp only [Space.holds, Bool.or_eq_true, List.isEmpty_iff] at holds
  rcases holds with rfl | same
  · rfl
  · have := dot_subtract x (times (A.coordinates x) A.row) u
    rw [same, dot_times, dot] at this; grind

theorem all_rows {A : Space} {p : Row → Prop} (listed : ∀ x ∈ A.rows, p x) (zero : p []) (i) : p (A.row i) := by
  by_cases inRange : i < A.rows.size
  · simpa [row, inRange] using listed _ (Array.getElem_mem inRange)
  · rwa [row, getD_beyond (by omega)]

end Space

/-- `future`, a number for each test, is a combination of the futures of the basis rows of `A`. -/
def Within (M : Model) (A : Space) (future : Test → Rat) : Prop :=
  ∃ y : Row, ∀ t, future t = dot y fun i => M.future (A.row i) t

namespace Within
variable {M : Model} {A B : Space} {g : Test → Rat}

theorem zero (isZero : ∀ t, g t = 0) : Within M A g := ⟨[], isZero⟩

theorem congr {g'} (within : Within M A g) (same : ∀ t, g' t = g t) : Within M A g' :=
  funext same ▸ within

/-- A space holds the combinations of its members. -/
theorem combine {members : Nat → Test → Rat} (each : ∀ i, Within M A (members i)) (x : Row) :
    Within M A fun t => dot x (members · t) := by
  obtain ⟨coordinates, each⟩ := Classical.skolem.1 each
  exact ⟨times x coordinates, fun t => by simp only [dot_times, each]⟩

/-- If `A`'s basis rows lead into `B` when `change` is made to each test, so do all members of `A`. -/
theorem map (within : Within M A g) (change : Test → Test)
    (each : ∀ x ∈ A.rows, Within M B fun t => M.future x (change t)) : Within M B fun t => g (change t) := by
  obtain ⟨y, hy⟩ := within
  exact (combine (Space.all_rows each (zero fun _ => rfl)) y).congr fun t => hy (change t)

/-- A member of a space of dimension 1 at most is a multiple of its first row. -/
theorem multiple (within : Within M A g) (line : A.dimension ≤ 1) : ∃ c, ∀ t, g t = c * M.future (A.row 0) t := by
  obtain ⟨y, hy⟩ := within
  obtain ⟨weight, dense⟩ := dot_dense y 1
  refine ⟨weight 0, fun t => ?_⟩
  rw [hy, dense _ fun i beyond => by rw [Space.row, getD_beyond (Nat.le_trans line beyond)]; rfl]
  exact Rat.zero_add _

theorem of_zero_space (within : Within M {} g) (t) : g t = 0 := by
  obtain ⟨y, hy⟩ := within
  exact (hy t).trans (dot_zero fun _ => rfl)

/-- A member of a space is a combination with one weight for each basis row. -/
theorem dense (within : Within M A g) :
    ∃ weight : Nat → Rat, ∀ t, g t = sum A.dimension fun i => weight i * M.future (A.row i) t := by
  obtain ⟨y, hy⟩ := within
  obtain ⟨weight, dense⟩ := dot_dense y A.dimension
  exact ⟨weight, fun t => (hy t).trans (dense _ fun i beyond => by rw [Space.row, getD_beyond beyond]; rfl)⟩

end Within

/-- The dimension of a space is an upper bound on the rank of any futures that are within it. -/
theorem Within.factors {M A} {R : Type} {futures : R → Test → Rat} {rows : R → Prop}
    (within : ∀ r, rows r → Within M A (futures r)) : Factors futures rows (fun _ => True) A.dimension := by
  have : ∀ r, ∃ weight : Nat → Rat, rows r → ∀ t,
      futures r t = sum A.dimension fun i => weight i * M.future (A.row i) t :=
    fun r => open Classical in
      if member : rows r then (within r member).dense.imp fun _ dense _ => dense else ⟨fun _ => 0, (absurd · member)⟩
  obtain ⟨weight, dense⟩ := Classical.skolem.1 this
  exact ⟨weight, fun t i => M.future (A.row i) t, fun r member t _ => dense r member t⟩

/-- The future of every history of `H` is within `A`. -/
def Covers (M : Model) (A : Space) (H : History → Prop) : Prop := ∀ h, H h → Within M A (M.joint h)

theorem Covers.factors {M A H} (covers : Covers M A H) : Factors M.joint H (fun _ => True) A.dimension :=
  Within.factors covers

/-- For each state, a row over the pivots of the outcome space that has the same future. -/
structure Projection (M : Model) where
  matrix : Nat → Row
  sameFuture : ∀ t s, dot (matrix s) (M.outcome t) = M.outcome t s

/-- Whether a row gives 0 for the empty test and for each reward. -/
def Model.missesFinals (M : Model) (x : Row) : Bool :=
  M.future x .empty = 0 && allBelow M.actions fun a => M.future x (.reward a) = 0

/-- A family of rows has the future 0 if it misses the finals, and each step keeps that so. -/
theorem Model.future_zero (M : Model) {family : Row → Prop} (finals : ∀ x, family x → M.missesFinals x)
    (steps : ∀ t, (∀ x, family x → M.future x t = 0) → ∀ x, family x → ∀ step ∈ M.steps,
      M.future (M.advance x step) t = 0)
    (t) : ∀ x, family x → M.future x t = 0 := by
  simp only [missesFinals, Bool.and_eq_true, decide_eq_true_eq, allBelow_iff] at finals
  induction t with
  | empty => exact fun x member => (finals x member).1
  | reward a =>
    intro x member
    by_cases inRange : a < M.actions
    · exact (finals x member).2 a inRange
    · exact dot_zero (by simp [outcome, inRange])
  | step first rest ih =>
    intro x member
    by_cases isStep : first ∈ M.steps
    · rw [← future_advance]; exact steps rest ih x member first isStep
    · exact dot_zero (M.outcome_no_step isStep rest)

namespace Projection
variable {M : Model}

/-- Accepts the matrix if what it loses of each state misses the finals, and is sent to zero after each step. -/
def check (M : Model) (table : Array Row) : Option (Projection M) :=
  let matrix s := if s < M.states then table.getD s [] else []
  let lost s := subtract [(s, 1)] (matrix s)
  let steps := M.steps
  if closed : allBelow M.states fun s =>
      let x := lost s
      x.isEmpty || M.missesFinals x && steps.all fun step => (times (M.advance x step) matrix).isEmpty then
    some ⟨matrix, by
      simp only [allBelow_iff, Bool.or_eq_true, Bool.and_eq_true, List.all_eq_true, List.isEmpty_iff] at closed
      let family x := x ≠ [] ∧ ∃ s < M.states, x = lost s
      have same (t) (zero : ∀ x, family x → M.future x t = 0) (s) : dot (matrix s) (M.outcome t) = M.outcome t s := by
        by_cases inRange : s < M.states
        · have : dot (lost s) (M.outcome t) = 0 := by
            by_cases isEmpty : lost s = []
            · rw [isEmpty]; rfl
            · exact zero _ ⟨isEmpty, s, inRange, rfl⟩
          simp only [lost, dot_subtract, dot_unit] at this; grind
        · simp only [matrix, inRange, M.outcome_beyond (Nat.le_of_not_lt inRange)]; rfl
      refine fun t => same t (M.future_zero ?_ ?_ t)
      · rintro _ ⟨nonzero, s, inRange, rfl⟩; exact ((closed s inRange).resolve_left nonzero).1
      · rintro t zero _ ⟨nonzero, s, inRange, rfl⟩ step isStep
        have := dot_times (M.advance (lost s) step) matrix (M.outcome t)
        rw [((closed s inRange).resolve_left nonzero).2 step isStep] at this
        simpa only [same t zero, dot, Model.future] using this.symm⟩
  else none

/-- The projection that changes nothing. -/
def identity (M : Model) : Projection M := ⟨fun s => [(s, 1)], fun _ _ => dot_unit ..⟩

theorem future_times (P : Projection M) (x t) : M.future (times x P.matrix) t = M.future x t := by
  simp only [Model.future, dot_times, P.sameFuture]

/-- Whether `x` is seen as a member of `A`. -/
def sees (P : Projection M) (A : Space) (x : Row) : Bool := x.isEmpty || A.holds (times x P.matrix)

theorem sees_sound {P : Projection M} {A x} (sees : P.sees A x) : Within M A (M.future x) := by
  simp only [Projection.sees, Bool.or_eq_true, List.isEmpty_iff] at sees
  rcases sees with rfl | holds
  · exact .zero fun _ => rfl
  · exact ⟨_, fun t => (P.future_times x t).symm.trans (Space.holds_sound holds _)⟩

/-- Whether `A` steps into `B`. -/
def stepsInto (P : Projection M) (A : Space) (step : Step) (B : Space) : Bool :=
  A.rows.all fun x => P.sees B (M.advance x step)

theorem stepsInto_sound {P : Projection M} {A step B future} (steps : P.stepsInto A step B)
    (within : Within M A future) : Within M B fun t => future (.step step t) :=
  within.map (.step step) fun x member =>
    (sees_sound (Array.all_eq_true_iff_forall_mem.1 steps x member)).congr fun t => (M.future_advance x step t).symm

/-- Whether `A` holds the start, and with `anyStart` each state. -/
def seesStarts (P : Projection M) (anyStart : Bool) (A : Space) : Bool :=
  P.sees A M.start && (!anyStart || allBelow M.states fun s => P.sees A [(s, 1)])

theorem seesStarts_sound {P : Projection M} {anyStart A} (sees : P.seesStarts anyStart A) :
    Covers M A (ending anyStart [.start]) := by
  simp only [seesStarts, Bool.and_eq_true, Bool.or_eq_true, allBelow_iff] at sees
  intro h member
  cases h with
  | start => exact sees_sound sees.1
  | step => simp [ending, History.endsIn] at member
  | state s =>
    by_cases inRange : s < M.states
    · have : anyStart = true := member.1
      exact (sees_sound (sees.2.resolve_left (by simp [this]) s inRange)).congr fun t => (dot_unit ..).symm
    · exact .zero (M.outcome_beyond (Nat.le_of_not_lt inRange))

/-- A space that holds the starts and steps into itself covers all histories. -/
theorem covers_all {P : Projection M} {anyStart A} (starts : P.seesStarts anyStart A)
    (closed : ∀ step ∈ M.steps, P.stepsInto A step A) : Covers M A (ending anyStart [.empty]) := by
  rintro h ⟨counts, -⟩
  induction h with
  | start | state => exact seesStarts_sound starts _ ⟨counts, by simp [History.endsIn]⟩
  | step earlier last ih =>
    by_cases isStep : last ∈ M.steps
    · exact stepsInto_sound (closed last isStep) (ih counts)
    · exact .zero (M.joint_no_step isStep earlier)

/-- A space that holds every state covers all histories from anywhere. -/
theorem covers_anywhere {P : Projection M} {A} (starts : P.seesStarts true A) : Covers M A fun _ => True := by
  intro h _
  have states (s) : Within M A (M.outcome · s) := seesStarts_sound starts (.state s) ⟨rfl, by simp [History.endsIn]⟩
  exact (Within.combine states (M.vector h)).congr fun t => (M.future_vector h t).symm

end Projection
