import Checker.Rows

/-! Sizes and limits of sequences of fractions. No limit is ever taken, so the real numbers are not needed. -/

/-- `|x| ≤ bound`. -/
abbrev AtMost (x bound : Rat) : Prop := -bound ≤ x ∧ x ≤ bound

/-- The sum of the sizes of a row's entries. -/
def Row.norm : Row → Rat
  | [] => 0
  | (_, entry) :: rest => (if 0 ≤ entry then entry else -entry) + norm rest

theorem Row.norm_nonneg (x : Row) : 0 ≤ x.norm := by
  induction x <;> grind [Row.norm]

theorem dot_atMost {x : Row} {v size bound} (small : ∀ i, AtMost (v i) size) (norm : x.norm ≤ bound) :
    AtMost (dot x v) (bound * size) := by
  have : AtMost (dot x v) (x.norm * size) := by
    clear norm
    induction x with
    | nil => simp only [dot, Row.norm]; grind
    | cons cell x ih =>
      simp only [dot, Row.norm]
      split
      · have := Rat.mul_le_mul_of_nonneg_left (small cell.1).1 ‹0 ≤ cell.2›
        have := Rat.mul_le_mul_of_nonneg_left (small cell.1).2 ‹0 ≤ cell.2›
        clear small; grind
      · have negative : 0 ≤ -cell.2 := by grind
        have := Rat.mul_le_mul_of_nonneg_left (small cell.1).1 negative
        have := Rat.mul_le_mul_of_nonneg_left (small cell.1).2 negative
        clear small; grind
  have := Rat.mul_le_mul_of_nonneg_right norm (c := size) (by have := small 0; grind)
  clear small; grind

/-- A row with no negative entry keeps the order of columns. -/
theorem dot_le {x : Row} {u v} (positive : ∀ cell ∈ x, 0 ≤ cell.2) (below : ∀ i, u i ≤ v i) : dot x u ≤ dot x v := by
  induction x with
  | nil => exact Rat.le_refl
  | cons cell x ih =>
    have := Rat.mul_le_mul_of_nonneg_left (below cell.1) (positive cell (by simp))
    have := ih fun cell member => positive cell (by simp [member])
    simp only [dot]; clear ih positive below; grind

/-- The sequence tends to 0. -/
def Vanishes (x : Nat → Rat) : Prop := ∀ ε > 0, ∃ T₀, ∀ T ≥ T₀, AtMost (x T) ε

/-- The sequence never rises, and is never negative. -/
def Falls (w : Nat → Rat) : Prop := ∀ T, 0 ≤ w T ∧ w (T + 1) ≤ w T

theorem Falls.le {w} (falls : Falls w) {T T'} (later : T ≤ T') : w T' ≤ w T := by
  induction later with
  | refl => exact Rat.le_refl
  | step _ ih => exact Rat.le_trans (falls _).2 ih

/-- A falling sequence has in the end less than `ε` left to fall, or it would pass 0. -/
theorem Falls.levels {w} (falls : Falls w) {ε} (positive : 0 < ε) : ∃ T₀, ∀ T, w T₀ - w T ≤ ε := by
  refine Classical.byContradiction fun never => ?_
  simp only [not_exists, Classical.not_forall] at never
  have fallen (n : Nat) : ∃ T, w T ≤ w 0 - n * ε := by
    induction n with
    | zero => exact ⟨0, by grind⟩
    | succ n ih =>
      obtain ⟨T, low⟩ := ih
      obtain ⟨T', lower⟩ := never T
      exact ⟨T', by rw [Rat.natCast_add]; clear never; grind⟩
  obtain ⟨T, low⟩ := fallen ((w 0 / ε).floor + 1).toNat
  have above := (Rat.div_lt_iff positive).1 (Rat.lt_floor_add_one (w 0 / ε))
  have := Rat.mul_le_mul_of_nonneg_right (Rat.intCast_le_intCast.2 (Int.self_le_toNat ((w 0 / ε).floor + 1)))
    (Rat.le_of_lt positive)
  rw [Rat.intCast_natCast] at this
  have := (falls T).1
  clear never fallen; grind

/-- A sequence that is no larger than the drops of a falling one tends to 0. -/
theorem Falls.vanishes {w x : Nat → Rat} (falls : Falls w) (small : ∀ T, AtMost (x T) (w T - w (T + 1))) :
    Vanishes x := by
  intro ε positive
  obtain ⟨T₀, level⟩ := falls.levels positive
  refine ⟨T₀, fun T later => ?_⟩
  have := falls.le later; have := level (T + 1); have := small T
  clear level small; grind

/-- If `total + tail` moves by no more than `w` falls, and `tail` tends to 0, then `total` converges. -/
theorem Falls.converges {w total tail : Nat → Rat} {low high} (falls : Falls w) (vanishes : Vanishes tail)
    (moves : ∀ T, AtMost (total (T + 1) + tail (T + 1) - (total T + tail T)) (w T - w (T + 1)))
    (first : low ≤ total 0 + tail 0 - w 0 ∧ total 0 + tail 0 + w 0 ≤ high) : ConvergesWithin total low high := by
  have moved {T T'} (later : T ≤ T') : AtMost (total T' + tail T' - (total T + tail T)) (w T - w T') := by
    induction later with
    | refl => clear moves; grind
    | @step T' _ ih => have := moves T'; clear moves; grind
  intro ε positive
  obtain ⟨T₁, level⟩ := falls.levels (ε := ε / 4) (by grind)
  obtain ⟨T₂, small⟩ := vanishes (ε / 4) (by grind)
  refine ⟨T₁ + T₂, fun T later T' later' => ?_⟩
  have := @moved T₁ T (by omega); have := @moved T₁ T' (by omega); have := moved (Nat.zero_le T)
  have := small T (by omega); have := small T' (by omega); have := level T; have := level T'; have := (falls T).1
  clear moved moves level small; grind
