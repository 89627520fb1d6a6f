import Checker.Sums

/-! Bases of the columns of any matrix `D`, from an upper bound (`Factors`) and a lower bound (`Independent`). -/

variable {R C : Type} {D : R → C → Rat} {rows : R → Prop} {columns : C → Prop} {k : Nat}

/-- The matrix is a product with the inner dimension `k`, so its rank is at most `k`. -/
def Factors (D : R → C → Rat) (rows : R → Prop) (columns : C → Prop) (k : Nat) : Prop :=
  ∃ (left : R → Nat → Rat) (right : C → Nat → Rat),
    ∀ r, rows r → ∀ c, columns c → D r c = sum k fun i => left r i * right c i

theorem Factors.transpose : Factors D rows columns k → Factors (fun c r => D r c) columns rows k
  | ⟨left, right, product⟩ =>
    ⟨right, left, fun c hc r hr => (product r hr c hc).trans (sum_congr fun _ _ => Rat.mul_comm ..)⟩

variable [Inhabited C] {core other : List C}

/-- No combination of these columns is zero on the given rows, except the trivial one. -/
def Independent (D : R → C → Rat) (rows : R → Prop) (core : List C) : Prop :=
  ∀ weight, (∀ r, rows r → combination weight core (D r) = 0) → ∀ j < core.length, weight j = 0

theorem Independent.mono {more : R → Prop} (independent : Independent D rows core) (among : ∀ r, rows r → more r) :
    Independent D more core :=
  fun weight zero => independent weight fun r hr => zero r (among r hr)

/-- Columns that are combinations of `core` have at most its length as their rank. -/
theorem Factors.of_spans (spans : ∀ c, columns c → ∃ weight, ∀ r, rows r → D r c = combination weight core (D r)) :
    Factors D rows columns core.length := by
  have : ∀ c, ∃ weight, columns c → ∀ r, rows r → D r c = combination weight core (D r) := fun c =>
    open Classical in if hc : columns c then (spans c hc).imp fun _ h _ => h else ⟨fun _ => 0, fun h => absurd h hc⟩
  obtain ⟨weight, spans⟩ := Classical.skolem.1 this
  exact ⟨fun r i => D r core[i]!, weight, fun r hr c hc =>
    (spans c hc r hr).trans (sum_congr fun _ _ => Rat.mul_comm ..)⟩

/-- Independent columns are no more than an upper bound on the rank. -/
theorem Independent.length_le (independent : Independent D rows core) (among : ∀ c ∈ core, columns c)
    (factors : Factors D rows columns k) : core.length ≤ k := by
  obtain ⟨left, right, product⟩ := factors
  refine Nat.le_of_not_lt fun more => ?_
  obtain ⟨weight, ⟨j, inRange, nonzero⟩, solves⟩ :=
    underdetermined core.length ((List.range k).map fun i j => right core[j]! i) (by simpa)
  refine nonzero (independent weight (fun r hr => ?_) j inRange)
  rw [combination, sum_congr fun j hj => by rw [product r hr core[j]! (among _ (by simp [hj]))], sum_swap]
  exact sum_zero fun i hi => by rw [solves _ (List.mem_map.2 ⟨i, by simpa, rfl⟩), Rat.mul_zero]

/-- Independent columns that reach an upper bound on the rank are a basis. -/
theorem Independent.isBasis (independent : Independent D rows core) (among : ∀ c ∈ core, columns c)
    (factors : Factors D rows columns k) (reached : k ≤ core.length) : IsBasis D rows columns core := by
  refine ⟨among, fun c hc => ?_, independent⟩
  have dependent : ¬ Independent D rows (core ++ [c]) := fun longer => by
    have := longer.length_le (by grind) factors
    grind
  simp only [Independent, Classical.not_forall] at dependent
  obtain ⟨weight, zero, j, inRange, nonzero⟩ := dependent
  have split (r) (hr : rows r) : combination weight core (D r) + weight core.length * D r c = 0 := by
    rw [← zero r hr, combination, combination, List.length_append, List.length_singleton, sum]
    congr 1
    · exact sum_congr (by grind)
    · simp
  have usesLast : weight core.length ≠ 0 := fun unused => by
    have := independent weight fun r hr => by have := split r hr; grind
    grind
  refine ⟨fun j => -weight j / weight core.length, fun r hr => ?_⟩
  have := split r hr
  rw [combination] at this ⊢
  rw [sum_scale (-1 / weight core.length) (fun j => weight j * D r core[j]!) (by grind)]
  grind

/-- Independent columns are no more than those of a basis. -/
theorem Independent.length_le_basis (independent : Independent D rows other) (among : ∀ c ∈ other, columns c)
    (basis : IsBasis D rows columns core) : other.length ≤ core.length :=
  independent.length_le among (.of_spans basis.spans)

/-- All bases have one length. -/
theorem IsBasis.length_eq (first : IsBasis D rows columns core) (second : IsBasis D rows columns other) :
    core.length = other.length :=
  Nat.le_antisymm (Independent.length_le_basis first.independent first.among second)
    (Independent.length_le_basis second.independent second.among first)

/-- A square matrix with independent columns has independent rows. -/
theorem Independent.transpose [Inhabited R] {listed : List R} (independent : Independent D (· ∈ listed) core)
    (square : listed.length = core.length) : Independent (fun c r => D r c) (fun _ => True) listed := by
  intro x zero i inRange
  refine Classical.byContradiction fun nonzero => ?_
  -- Some combination `y` of the columns is zero on all other rows. Since `x i ≠ 0`, it is zero on row `i` too.
  obtain ⟨y, ⟨j, hj, hy⟩, solves⟩ := underdetermined core.length
    (((List.range listed.length).erase i).map fun i j => D listed[i]! core[j]!) (by grind)
  have others (i') (h : i' < listed.length) (differs : i' ≠ i) : combination y core (D listed[i']!) = 0 :=
    solves _ (List.mem_map.2 ⟨i', (List.mem_erase_of_ne differs).2 (by simpa), rfl⟩)
  have total : sum listed.length (fun i => x i * combination y core (D listed[i]!)) = 0 := by
    simp only [combination]
    rw [sum_swap]
    exact sum_zero fun j _ => by rw [show sum _ _ = 0 from zero core[j]! trivial, Rat.mul_zero]
  rw [sum_single i fun i' h differs => by rw [others i' h differs, Rat.mul_zero], if_pos inRange] at total
  refine hy (independent y (fun r member => ?_) j hj)
  obtain ⟨i', h, rfl⟩ := List.getElem_of_mem member
  rw [← getElem!_pos listed i' h]
  by_cases same : i' = i
  · subst same; exact (Rat.mul_eq_zero.1 total).resolve_left nonzero
  · exact others i' h same
