import Checker.Limits
import Checker.Require
import Checker.Residues

/-! The sum of the rewards of a finite linear chain. This is the section on values of `soundness.md`. -/

/-- A column with one entry for each listed pair, and zeros after. -/
abbrev Array.entry (values : Array Rat) (i : Nat) : Rat := values.getD i 0

/-- The start `β`, the rows of `A = γ P` and the rewards `r`, over the listed pairs. -/
structure Chain where
  start : Row
  rows : Array Row
  rewards : Array Rat
  sameSize : rewards.size = rows.size

namespace Chain
variable (K : Chain)

/-- The number of pairs. -/
def size : Nat := K.rows.size

/-- Row `i` of `A`. -/
def row (i : Nat) : Row := K.rows.getD i []

/-- `Aᵀ v`, the `T`th power. -/
def power : (T : Nat) → (Nat → Rat) → Nat → Rat
  | 0, v => v
  | T + 1, v => fun i => dot (K.row i) (power T v)

/-- The sum of the first `T` rewards from each pair: `T` backups of zero. -/
def earned : (T : Nat) → Nat → Rat
  | 0 => fun _ => 0
  | T + 1 => fun i => K.rewards.entry i + dot (K.row i) (earned T)

/-- The sum of the first `T` rewards from the start. -/
def total (T : Nat) : Rat := dot K.start (K.earned T)

/-- `β Aᵀ v`. -/
def after (T : Nat) (v : Nat → Rat) : Rat := dot K.start (K.power T v)

/-- What holds of each listed pair, and of zeros, holds of every index. -/
theorem everywhere {p : Nat → Prop} (listed : ∀ i < K.size, p i)
    (beyond : ∀ i, K.size ≤ i → K.row i = [] → K.rewards.entry i = 0 → p i) (i) : p i :=
  if inRange : i < K.size then listed i inRange else
    have past := Nat.le_of_not_lt inRange
    beyond i past (getD_beyond past) (getD_beyond (K.sameSize ▸ past))

theorem power_add (T T' v) : K.power (T + T') v = K.power T (K.power T' v) := by
  induction T with
  | zero => rw [Nat.zero_add]; rfl
  | succ T ih => rw [Nat.add_right_comm, power, ih, power]

theorem power_linear (a b : Rat) (u v : Nat → Rat) {w} (split : ∀ i, w i = a * u i + b * v i) (T i) :
    K.power T w i = a * K.power T u i + b * K.power T v i := by
  induction T generalizing i with
  | zero => exact split i
  | succ T ih => exact dot_linear a b _ _ ih

theorem after_linear (a b : Rat) (u v : Nat → Rat) {w} (split : ∀ i, w i = a * u i + b * v i) (T) :
    K.after T w = a * K.after T u + b * K.after T v := dot_linear a b _ _ (K.power_linear a b u v split T)

/-- `v − A v`. For weights, this is their slack. -/
def slack (v : Nat → Rat) (i : Nat) : Rat := v i - dot (K.row i) v

theorem after_slack (T v) : K.after T (K.slack v) = K.after T v - K.after (T + 1) v := by
  rw [K.after_linear 1 (-1) v (K.power 1 v) (by intro i; simp only [slack, power]; grind),
    after, after, after, power_add]
  grind

/-- `B(V) − V`. -/
def residual (V : Nat → Rat) (i : Nat) : Rat := K.rewards.entry i - K.slack V i

/-- One step of the telescoping sum. -/
theorem telescope (V T) :
    K.total (T + 1) + K.after (T + 1) V - (K.total T + K.after T V) = K.after T (K.residual V) := by
  have latest (T i) : K.earned (T + 1) i = 1 * K.earned T i + 1 * K.power T K.rewards.entry i := by
    induction T generalizing i with
    | zero => simp only [earned, power, dot_zero fun _ => rfl]; grind
    | succ T ih =>
      show _ + dot _ (K.earned (T + 1)) = 1 * (_ + dot _ (K.earned T)) + 1 * dot _ (K.power T _)
      rw [dot_linear 1 1 _ _ ih]; clear ih; grind
  rw [K.after_linear 1 (-1) K.rewards.entry (K.slack V) (w := K.residual V) (by intro i; simp only [residual]; grind),
    after_slack, total, dot_linear 1 1 _ _ (latest T)]
  simp only [total, after]; grind

theorem total_zero : K.total 0 = 0 := dot_zero fun _ => rfl

theorem after_zero (T) : K.after T (fun _ => 0) = 0 := by
  rw [K.after_linear 0 0 (fun _ => 0) (fun _ => 0) (by grind)]; grind

/-- A solution of the Bellman equations gives the value, if its tail tends to 0. -/
def checkExact (V : Array Rat) (low high : Rat) :
    Check (Proof (Vanishes (K.after · V.entry) → ConvergesWithin K.total low high)) := do
  let ⟨solves⟩ ← require (V.size ≤ K.size ∧ allBelow K.size (K.residual V.entry · = 0)) "bellman"
  let ⟨value⟩ ← require (low ≤ dot K.start V.entry ∧ dot K.start V.entry ≤ high) "value"
  have zero : K.residual V.entry = fun _ => 0 := funext <| K.everywhere (by simpa using solves.2)
      fun i past row reward => by
    simp only [residual, slack, row, reward, dot, getD_beyond (Nat.le_trans solves.1 past)]; grind
  return ⟨fun vanishes => Falls.converges (w := fun _ => 0) (fun _ => by grind) vanishes
    (fun T => by rw [telescope, zero, after_zero]; grind) (by simp only [total_zero, after, power]; grind)⟩

/-- Neither `β` nor `A` has a negative entry, as in a POMDP. -/
structure Monotone : Prop where
  start : ∀ cell ∈ K.start, 0 ≤ cell.2
  rows : ∀ i, ∀ cell ∈ K.row i, 0 ≤ cell.2

/-- Accepts a chain with no negative entry. -/
def checkMonotone (rule : String) : Check (Proof K.Monotone) := do
  let ⟨positive⟩ ← require ((∀ cell ∈ K.start, 0 ≤ cell.2) ∧ allBelow K.size fun i => (K.row i).all (0 ≤ ·.2)) rule
  return ⟨positive.1, K.everywhere (fun i inRange cell member =>
    of_decide_eq_true (List.all_eq_true.1 (allBelow_iff.1 positive.2 i inRange) cell member))
    fun _ _ row _ => by simp [row]⟩

variable {K}

theorem Monotone.after_le (monotone : K.Monotone) {u v} (below : ∀ i, u i ≤ v i) (T) : K.after T u ≤ K.after T v := by
  refine dot_le monotone.start ?_
  induction T with
  | zero => exact below
  | succ T ih => exact fun i => dot_le (monotone.rows i) ih

/-- Weights that are not negative, and whose slack is at least the size of `v`. -/
def Dominates (K : Chain) (W v : Nat → Rat) : Prop := ∀ i, 0 ≤ W i ∧ AtMost (v i) (K.slack W i)

/-- Lemma 5: `β Aᵀ W` falls, and each drop is at least the size of `β Aᵀ v`. -/
theorem Monotone.drops (monotone : K.Monotone) {W v} (dominates : K.Dominates W v) :
    Falls (K.after · W) ∧ ∀ T, AtMost (K.after T v) (K.after T W - K.after (T + 1) W) := by
  have drops (T) : AtMost (K.after T v) (K.after T W - K.after (T + 1) W) := by
    have lower := monotone.after_le (fun i => (dominates i).2.1) T
    have upper := monotone.after_le (fun i => (dominates i).2.2) T
    rw [K.after_linear (-1) 0 (K.slack W) W (by intro i; grind)] at lower
    rw [← after_slack]; grind
  exact ⟨fun T => ⟨K.after_zero T ▸ monotone.after_le (fun i => (dominates i).1) T, by have := drops T; grind⟩, drops⟩

variable (K)

/-- Accepts weights that dominate a column. -/
def checkDominates (W : Array Rat) (v : Nat → Rat) (short : ∀ i, K.size ≤ i → v i = 0) (rule : String) :
    Check (Proof (K.Dominates W.entry v)) := do
  let ⟨listed⟩ ← require
    (W.size ≤ K.size ∧ allBelow K.size fun i => 0 ≤ W.entry i ∧ AtMost (v i) (K.slack W.entry i)) rule
  return ⟨K.everywhere (by simpa using listed.2) fun i past row _ => by
    simp only [slack, row, dot, short i past, getD_beyond (Nat.le_trans listed.1 past)]; grind⟩

/-- Shows by weights that the tail of `V` tends to 0. They are first raised to 0 or more, and scaled to dominate `V`. -/
def vanishesByWeights (V weights : Array Rat) : Check (Proof (Vanishes (K.after · V.entry))) := do
  let ⟨monotone⟩ ← K.checkMonotone "converges"
  let ⟨short⟩ ← require (V.size ≤ K.size) "list-length"
  let slack := tabulate K.size (K.slack weights.entry)
  insist (allBelow K.size fun i => 0 < slack.entry i || slack.entry i = 0 && V.entry i = 0) "weights"
  let lowest := weights.foldl min 0
  let factor := (V.zipWith (fun v d => (max v (-v) / d).ceil) slack).foldl max 0
  let ⟨dominates⟩ ← K.checkDominates (weights.map fun w => factor * (w - lowest)) V.entry
    (fun _ past => getD_beyond (Nat.le_trans short past)) "weights"
  return ⟨(monotone.drops dominates).1.vanishes (monotone.drops dominates).2⟩

/-- Accepts an interval around `β V`, given weights that dominate the residual. -/
def checkInterval (V W : Array Rat) (low high : Rat) : Check (Proof (ConvergesWithin K.total low high)) := do
  let ⟨monotone⟩ ← K.checkMonotone "pomdp"
  let ⟨vanishes⟩ ← K.vanishesByWeights V W
  let ⟨short⟩ ← require (V.size ≤ K.size) "list-length"
  let ⟨dominates⟩ ← K.checkDominates W (K.residual V.entry) (rule := "residuals") fun i past => by
    simp only [residual, slack, row, getD_beyond (items := K.rows) past,
      getD_beyond (K.sameSize ▸ past : K.rewards.size ≤ i),
      getD_beyond (Nat.le_trans short past), dot]; grind
  let ⟨bounds⟩ ← require (rule := "bounds") <|
    low ≤ dot K.start V.entry - dot K.start W.entry ∧ dot K.start V.entry + dot K.start W.entry ≤ high
  return ⟨(monotone.drops dominates).1.converges vanishes
    (fun T => K.telescope _ T ▸ (monotone.drops dominates).2 T) (by simp only [total_zero, after, power]; grind)⟩

/-! ## To a horizon -/

theorem dot_scale_column {x u v} {a : Rat} (multiple : ∀ i, u i = a * v i) : dot x u = a * dot x v := by
  rw [dot_linear a 0 v v (by grind)]; grind

/-- A row as a common denominator and a row of whole numbers. -/
def overDenominator (x : Row) : Rat × Row :=
  let denominator : Rat := (max (x.foldl (fun common cell => Nat.lcm common cell.2.den) 1) 1 : Nat)
  (denominator, scale denominator x)

/-- The product of a row with the column `V`. It is quick if `V` is whole. -/
def evaluateWhole (row : Rat × Row) (V : Array Rat) : Rat :=
  row.2.foldl (fun total (i, entry) => add total (multiply entry (V.entry i))) 0 / row.1

theorem evaluateWhole_eq (x V) : evaluateWhole (overDenominator x) V = dot x V.entry := by
  have folded (y : Row) (start) : y.foldl (fun total (i, entry) => add total (multiply entry (V.entry i))) start =
      start + dot y V.entry := by
    induction y generalizing start with
    | nil => exact (Rat.add_zero _).symm
    | cons cell y ih => rw [List.foldl_cons, ih, dot]; simp only [add_eq, multiply_eq, Rat.add_assoc]
  rw [evaluateWhole, folded, overDenominator, dot_scale, Rat.zero_add, Rat.mul_comm, Rat.mul_div_cancel]
  simp

/-- Repeats a step that keeps an invariant. -/
def iterate {α} {invariant : Nat → α → Prop} (step : ∀ T, Subtype (invariant T) → Subtype (invariant (T + 1)))
    (first : Subtype (invariant 0)) (horizon : Nat) : Subtype (invariant horizon) :=
  go horizon 0 first (Nat.zero_add _)
where
  go : (left T : Nat) → Subtype (invariant T) → T + left = horizon → Subtype (invariant horizon)
    | 0, _, state, done => ⟨state.1, done ▸ state.2⟩
    | left + 1, T, state, _ => go left (T + 1) (step T state) (by omega)

/-- The exact total to a horizon. Each backup is multiplied by `factor`, which keeps the numbers whole. -/
def checkHorizon (factor : Rat) (horizon : Nat) (low high : Rat) :
    Check (Proof (low ≤ K.total horizon ∧ K.total horizon ≤ high)) := do
  let scaled := K.rows.map fun x => overDenominator (scale factor x)
  let ⟨(unit, V), multiple⟩ := iterate (horizon := horizon)
    (invariant := fun T (state : Rat × Array Rat) => ∀ i, state.2.entry i = state.1 * K.earned T i)
    (first := ⟨(1, #[]), fun _ => by simp [earned]⟩) fun T ⟨(unit, V), multiple⟩ =>
    let next := unit * factor
    ⟨(next, tabulate K.size fun i => next * K.rewards.entry i + evaluateWhole scaled[i]! V),
      K.everywhere (fun i (inRange : i < K.rows.size) => by
        have : scaled[i]! = overDenominator (scale factor (K.row i)) := by simp [scaled, row, inRange]
        simp only [Array.entry, getD_tabulate, size, if_pos inRange, this, evaluateWhole_eq, dot_scale, earned]
        rw [dot_scale_column multiple]; clear multiple; grind)
      fun i past row reward => by
        simp only [earned, row, reward, dot]
        rw [Array.entry, getD_tabulate, if_neg (by omega)]; clear multiple; grind⟩
  let ⟨value⟩ ← require (unit ≠ 0 ∧ low ≤ dot K.start V.entry / unit ∧ dot K.start V.entry / unit ≤ high) "value"
  return ⟨by
    have : dot K.start V.entry / unit = K.total horizon := by
      have := value.1
      rw [dot_scale_column multiple, total]; clear value multiple; grind
    exact this ▸ value.2⟩

/-- An interval for the total to a horizon. Each backup is rounded down to whole numbers, which loses less than 1. -/
def checkRoundedHorizon (horizon : Nat) (low high : Rat) :
    Check (Proof (low ≤ K.total horizon ∧ K.total horizon ≤ high)) := do
  let ⟨monotone⟩ ← K.checkMonotone "pomdp"
  let ⟨contracts⟩ ← require (allBelow K.size fun i => dot (K.row i) (fun _ => 1) ≤ 1) "pomdp"
  let rows := K.rows.map overDenominator
  let ⟨V, near⟩ := iterate (horizon := horizon)
    (invariant := fun T (V : Array Rat) => ∀ i, V.entry i ≤ K.earned T i ∧ K.earned T i ≤ V.entry i + T)
    (first := ⟨#[], fun _ => by simp [earned, Rat.add_zero]⟩) fun T ⟨V, near⟩ =>
    ⟨tabulate K.size fun i => (K.rewards.entry i + evaluateWhole rows[i]! V).floor,
      K.everywhere (fun i inRange => by
        have lower := dot_le (monotone.rows i) fun j => (near j).1
        have upper := dot_le (monotone.rows i) fun j => (near j).2
        rw [dot_linear 1 T V.entry (fun _ => 1) (w := fun j => V.entry j + T) (by intro j; clear near; grind)] at upper
        have := Rat.mul_le_mul_of_nonneg_left (of_decide_eq_true (allBelow_iff.1 contracts i inRange))
          (Rat.natCast_nonneg (a := T))
        have := Rat.floor_le (K.rewards.entry i + dot (K.row i) V.entry)
        have floor := Rat.lt_floor_add_one (K.rewards.entry i + dot (K.row i) V.entry)
        rw [Rat.intCast_add] at floor
        have row : rows[i]! = overDenominator (K.row i) := by simp [rows, row, show i < K.rows.size from inRange]
        rw [Array.entry, getD_tabulate, if_pos inRange, Rat.natCast_add, row, evaluateWhole_eq]
        simp only [earned]; clear near contracts; grind)
      fun i past row reward => by
        simp only [earned, row, reward, dot]
        have := Rat.natCast_nonneg (a := T + 1)
        rw [Array.entry, getD_tabulate, if_neg (by omega)]; clear near contracts; grind⟩
  let ⟨bounds⟩ ← require (low ≤ dot K.start V.entry ∧ dot K.start (V.entry · + horizon) ≤ high) "bounds"
  return ⟨Rat.le_trans bounds.1 (dot_le monotone.start fun i => (near i).1),
    Rat.le_trans (dot_le monotone.start fun i => (near i).2) bounds.2⟩

end Chain
