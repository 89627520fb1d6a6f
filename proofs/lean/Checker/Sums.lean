import Statements

/-! Facts about `sum` and `dot`, and the one theorem of linear algebra that the ranks rest on. -/

theorem sum_congr {n f g} (same : ∀ j < n, f j = g j) : sum n f = sum n g := by
  induction n <;> grind [sum]

theorem sum_zero {n f} (zero : ∀ j < n, f j = 0) : sum n f = 0 := by
  induction n <;> grind [sum]

/-- A sum is linear in its terms. -/
theorem sum_linear {n} (a b : Rat) (f g : Nat → Rat) {term} (split : ∀ j < n, term j = a * f j + b * g j) :
    sum n term = a * sum n f + b * sum n g := by
  induction n <;> grind [sum]

theorem sum_scale {n} (a : Rat) (f : Nat → Rat) {term} (split : ∀ j < n, term j = a * f j) :
    sum n term = a * sum n f := by
  induction n <;> grind [sum]

/-- A sum with one term that may not be zero. -/
theorem sum_single {n f} (i : Nat) (zero : ∀ j < n, j ≠ i → f j = 0) : sum n f = if i < n then f i else 0 := by
  induction n <;> grind [sum]

/-- The two sums of a bilinear form can be taken in either order. -/
theorem sum_swap (n k) (x y : Nat → Rat) (A : Nat → Nat → Rat) :
    sum n (fun i => x i * sum k fun j => y j * A i j) = sum k fun j => y j * sum n fun i => x i * A i j := by
  induction n with
  | zero => exact (sum_zero (by simp [sum])).symm
  | succ n ih =>
    rw [sum, ih]
    refine Eq.trans ?_ (sum_linear 1 (x n) (fun j => y j * sum n fun i => x i * A i j) (fun j => y j * A n j) ?_).symm
    · grind
    · intro j _; simp only [sum]; grind

theorem dot_zero {x u} (zero : ∀ i, u i = 0) : dot x u = 0 := by
  induction x <;> grind [dot]

theorem dot_congr {x : Row} {u v} (same : ∀ cell ∈ x, u cell.1 = v cell.1) : dot x u = dot x v := by
  induction x <;> grind [dot]

theorem dot_append (x y u) : dot (x ++ y) u = dot x u + dot y u := by
  induction x <;> grind [dot]

/-- A product is linear in its column. -/
theorem dot_linear {x} (a b : Rat) (u v : Nat → Rat) {w} (split : ∀ i, w i = a * u i + b * v i) :
    dot x w = a * dot x u + b * dot x v := by
  induction x <;> grind [dot]

@[simp] theorem dot_unit (s u) : dot [(s, 1)] u = u s := by grind [dot]

/-- A sparse row has a dense form, as far as the columns that end before `k` can tell. -/
theorem dot_dense (x : Row) (k) : ∃ entry : Nat → Rat,
    ∀ u : Nat → Rat, (∀ i, k ≤ i → u i = 0) → dot x u = sum k fun i => entry i * u i := by
  induction x with
  | nil => exact ⟨fun _ => 0, fun u _ => (sum_zero (by simp)).symm⟩
  | cons cell x ih =>
    obtain ⟨entry, dense⟩ := ih
    refine ⟨fun i => entry i + if i = cell.1 then cell.2 else 0, fun u short => ?_⟩
    rw [sum_linear 1 1 (fun i => entry i * u i) (fun i => if i = cell.1 then cell.2 * u i else 0) (by grind),
      ← dense u short, sum_single cell.1 (by grind)]
    have := short cell.1
    grind [dot]

/-- Fewer equations than unknowns have a solution other than zero. -/
theorem underdetermined : ∀ unknowns (rows : List (Nat → Rat)), rows.length < unknowns →
    ∃ c : Nat → Rat, (∃ j < unknowns, c j ≠ 0) ∧ ∀ r ∈ rows, sum unknowns (fun j => c j * r j) = 0
  | 0, _, fewer => by omega
  | m + 1, rows, fewer => by
    by_cases hasPivot : ∃ r ∈ rows, r m ≠ 0
    · -- Eliminate the last unknown with the row `p`, and solve for the others.
      obtain ⟨p, isRow, nonzero⟩ := hasPivot
      obtain ⟨above, below, rfl⟩ := List.append_of_mem isRow
      obtain ⟨c, ⟨j, inRange, hc⟩, solves⟩ := underdetermined m
        ((above ++ below).map fun r j => r j - r m / p m * p j) (by grind)
      refine ⟨fun j => if j = m then -sum m (fun j => c j * p j) / p m else c j, ⟨j, by grind⟩, ?_⟩
      intro r member
      rw [sum, sum_congr (g := fun j => c j * r j) (by grind)]
      by_cases isPivot : r = p
      · subst isPivot; simp; grind
      · have := solves _ (List.mem_map.2 ⟨r, by grind, rfl⟩)
        rw [sum_linear 1 (-(r m / p m)) (fun j => c j * r j) (fun j => c j * p j) (by grind)] at this
        simp; grind
    · refine ⟨fun j => if j = m then 1 else 0, ⟨m, by grind⟩, fun r member => ?_⟩
      rw [sum, sum_zero (by grind)]; grind
