import Checker.Chains

/-! Convergence for a signed model: rounded squarings show that a power of `A` has a norm below 1. -/

/-- The norm of each row is at most `bound`. -/
def NormAtMost (rows : Array Row) (bound : Rat) : Prop := ∀ i, Row.norm (rows.getD i []) ≤ bound

/-- The largest norm of a row. -/
def largestNorm (rows : Array Row) : Subtype (NormAtMost rows) :=
  ⟨rows.toList.foldr (max ·.norm ·) 0, fun i => by
    obtain ⟨rows⟩ := rows
    induction rows generalizing i with
    | nil => exact Rat.le_refl
    | cons x rest ih =>
      have := ih (i - 1)
      cases i <;> simp at this ⊢ <;> grind⟩

/-- Rounds down `matrix / unit`, and bounds the norm of what is lost from `matrix`. -/
def roundDown (matrix : Array Row) (unit : Rat) : { result : Array Row × Rat // ∀ v size, (∀ i, AtMost (v i) size) →
    ∀ i, AtMost (dot (matrix.getD i []) v - unit * dot (result.1.getD i []) v) (result.2 * size) } :=
  let round (x : Row) : Row := x.map fun (j, entry) => (j, ((entry / unit).floor : Rat))
  let lost := largestNorm (matrix.map fun x => subtract x (scale unit (round x)))
  ⟨(matrix.map round, lost.1), fun v size small i => by
    have := dot_atMost small (lost.2 i)
    by_cases inRange : i < matrix.size
    · simpa [inRange] using this
    · rw [getD_beyond (by simp; omega)] at this
      rw [getD_beyond (by omega), getD_beyond (by simp; omega)]
      simp only [dot] at this ⊢; clear small; grind⟩

namespace Chain
variable (K : Chain)

/-- `matrix` is `unit` times a power of `A`, up to an error whose norm is at most `error`. -/
structure Approximation (unit : Rat) where
  matrix : Array Row
  error : Rat
  near : ∃ T, ∀ v size, (∀ i, AtMost (v i) size) →
    ∀ i, AtMost (unit * K.power (T + 1) v i - dot (matrix.getD i []) v) (error * size)

variable {K} {unit : Rat}

/-- The approximation of `A` itself. -/
def Approximation.first (K : Chain) (unit : Rat) : Check (K.Approximation unit) := do
  let ⟨(matrix, lost), near⟩ := roundDown (K.rows.map (scale unit)) 1
  let ⟨enough⟩ ← require (lost ≤ K.size) "powers"
  return ⟨matrix, K.size, 0, fun v size small i => by
    have rounded := near v size small i
    have : (K.rows.map (scale unit)).getD i [] = scale unit (K.row i) := by
      by_cases inRange : i < K.rows.size <;> simp [row, inRange, scale]
    rw [this, dot_scale] at rounded
    have := Rat.mul_le_mul_of_nonneg_right enough (c := size) (by have := small 0; grind)
    simp only [power]; clear near small; grind⟩

/-- The approximation of the square. -/
def Approximation.square (positive : 0 < unit) (X : K.Approximation unit) : Check (K.Approximation unit) := do
  let M (i : Nat) := X.matrix.getD i []
  let ⟨norm, isNorm⟩ := largestNorm X.matrix
  let ⟨(matrix, lost), near⟩ := roundDown (X.matrix.map (times · M)) unit
  let spread := X.error * (2 * norm + X.error)
  let error : Rat := (spread / unit).floor + 1 + K.size
  let ⟨enough⟩ ← require (spread + lost ≤ unit * error ∧ error < unit) "powers"
  return ⟨matrix, error, by
    obtain ⟨T, close⟩ := X.near
    refine ⟨T + 1 + T, fun v size small i => ?_⟩
    -- With `y = unit × Aᵀ v`, the error is that of `y`, plus `M` times that of `v`, plus the rounding.
    have ySmall (j) : AtMost (unit * K.power (T + 1) v j) ((norm + X.error) * size) := by
      have := close v size small j; have := dot_atMost small (isNorm j)
      clear close near small; grind
    have outer := close _ _ ySmall i
    rw [K.power_linear unit 0 (K.power (T + 1) v) v (by intro j; clear close near small ySmall; grind),
      ← power_add] at outer
    have inner := dot_atMost (close v size small) (isNorm i)
    rw [dot_linear 1 (-1) (fun j => unit * K.power (T + 1) v j) (fun j => dot (M j) v)
      (by intro j; simp only [M]; clear close near small ySmall; grind)] at inner
    have rounded := near v size small i
    have : (X.matrix.map (times · M)).getD i [] = times (X.matrix.getD i []) M := by
      by_cases inRange : i < X.matrix.size <;> simp [inRange, times, compact, gather]
    rw [this, dot_times] at rounded
    have := Rat.mul_le_mul_of_nonneg_right enough.1 (c := size) (by have := small 0; grind)
    simp only [spread] at this
    rw [Nat.add_assoc]
    generalize error = error at *
    constructor <;> refine Rat.le_of_mul_le_mul_left ?_ positive <;> clear close near small ySmall enough <;> grind⟩

/-- If a power of `A` shrinks every column, the tail of any column tends to 0. -/
theorem vanishes_of_shrinks {T : Nat} {ρ : Rat} (range : 0 ≤ ρ ∧ ρ < 1)
    (shrinks : ∀ v size, (∀ i, AtMost (v i) size) → ∀ i, AtMost (K.power (T + 1) v i) (ρ * size)) (V : Array Rat) :
    Vanishes (K.after · V.entry) := by
  have bounded (t) : ∃ size, ∀ i, AtMost (K.power t V.entry i) size := by
    induction t with
    | zero =>
      obtain ⟨norm, isNorm⟩ := largestNorm (V.map fun entry => [(0, entry)])
      refine ⟨norm, fun i => ?_⟩
      have := isNorm i
      by_cases inRange : i < V.size <;> simp [inRange, power, Row.norm] at this ⊢ <;> grind
    | succ t ih => exact ih.elim fun _ small => ⟨_, fun i => dot_atMost small ((largestNorm K.rows).2 i)⟩
  have early (count) : ∃ size, 0 ≤ size ∧ ∀ t < count, ∀ i, AtMost (K.power t V.entry i) size := by
    induction count with
    | zero => exact ⟨0, by simp⟩
    | succ count ih =>
      obtain ⟨size, positive, earlier⟩ := ih
      obtain ⟨size', last⟩ := bounded count
      refine ⟨max size size', by grind, fun t inRange i => ?_⟩
      have := fun before => earlier t before i; have := last i
      clear earlier last bounded shrinks; grind
  obtain ⟨size, positive, small⟩ := early (T + 1)
  have geometric (n t) (inRange : t < T + 1) : ∀ i, AtMost (K.power (n * (T + 1) + t) V.entry i) (ρ ^ n * size) := by
    induction n with
    | zero => simpa using small t inRange
    | succ n ih =>
      rw [show (n + 1) * (T + 1) + t = T + 1 + (n * (T + 1) + t) by grind, power_add, Rat.pow_succ,
        Rat.mul_comm _ ρ, Rat.mul_assoc]
      exact shrinks _ _ ih
  have scalePositive (n : Nat) : 0 ≤ K.start.norm * (ρ ^ n * size) :=
    Rat.mul_nonneg K.start.norm_nonneg (Rat.mul_nonneg (Rat.pow_nonneg range.1) positive)
  have falls : Falls fun n => K.start.norm * (ρ ^ n * size) := fun n => ⟨scalePositive n, by
    have := Rat.mul_le_mul_of_nonneg_left (Rat.le_of_lt range.2) (scalePositive n)
    simp only [Rat.pow_succ]; generalize ρ ^ n = z at this
    clear scalePositive geometric small early bounded shrinks; grind⟩
  intro ε isPositive
  obtain ⟨n, level⟩ := falls.levels (Rat.mul_pos (show 0 < 1 - ρ by grind) isPositive)
  refine ⟨n * (T + 1), fun t later => ?_⟩
  have atT := dot_atMost (x := K.start) (geometric (t / (T + 1)) _ (Nat.mod_lt t (by omega))) Rat.le_refl
  rw [Nat.div_add_mod'] at atT
  have fallen := falls.le ((Nat.le_div_iff_mul_le (by omega)).2 later)
  have tiny : K.start.norm * (ρ ^ n * size) ≤ ε := Rat.le_of_mul_le_mul_left (c := 1 - ρ) (by
    have := level (n + 1)
    simp only [Rat.pow_succ] at this; generalize ρ ^ n = z at this
    clear level scalePositive geometric small early bounded shrinks; grind) (by grind)
  exact ⟨Rat.le_trans (Rat.neg_le_neg (Rat.le_trans fallen tiny)) atT.1, Rat.le_trans atT.2 (Rat.le_trans fallen tiny)⟩

/-- Shows by squarings, with `bits` binary places, that the tail of `V` tends to 0. -/
def vanishesByPowers (K : Chain) (V : Array Rat) (squarings bits : Nat) :
    Check (Proof (Vanishes (K.after · V.entry))) := do
  let unit : Rat := (2 ^ bits : Nat)
  let ⟨positive⟩ ← require (0 < unit) "powers"
  let mut X ← Approximation.first K unit
  for _ in List.range squarings do X ← X.square positive
  let ⟨norm, isNorm⟩ := largestNorm X.matrix
  let ρ := (norm + X.error) / unit
  let ⟨range⟩ ← require (0 ≤ ρ ∧ ρ < 1) "powers"
  return ⟨X.near.elim fun T close => vanishes_of_shrinks (T := T) range (V := V) fun v size small i => by
    have := close v size small i; have := dot_atMost small (isNorm i)
    have : ρ * unit = norm + X.error := Rat.div_mul_cancel (by grind)
    have := congrArg (· * size) this
    generalize ρ = ρ at *
    constructor <;> refine Rat.le_of_mul_le_mul_left ?_ positive <;> clear close small <;> grind⟩

end Chain
