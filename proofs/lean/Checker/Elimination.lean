import Checker.Residues

/-!
Gaussian elimination modulo `P`. Its types let it make only rows that follow from the given ones, and its result is
checked to be triangular. So nothing need be proved about how it chooses pivots.
-/

/-- A square matrix whose residues have ones on the diagonal, and zeros above it, has independent columns. -/
theorem triangular_independent {P} (large : 1 < P) (c : Nat → Rat) (r : Nat → Nat → Nat) : ∀ k (A : Nat → Nat → Rat),
    (∀ i < k, ∀ j < k, Residue P (A i j) (r i j)) → (∀ i < k, r i i = 1 ∧ ∀ j, i < j → r i j = 0) →
    (∀ i < k, sum k (fun j => c j * A i j) = 0) → ∀ j < k, c j = 0
  | 0, _, _, _, _ => by omega
  | k + 1, A, residues, shape, solves => by
    have one : Residue P (A k k) 1 := (shape k (by omega)).1 ▸ residues k (by omega) k (by omega)
    have last := solves k (by omega)
    -- Clearing the last column with the last row leaves the other residues as they are.
    have earlier := triangular_independent large c r k (fun i j => A k k * A i j - A i k * A k j)
      (fun i hi j hj => by
        have kept := one.mul (residues i (by omega) j (by omega))
        have cleared := (residues i (by omega) k (by omega)).mul (residues k (by omega) j (by omega))
        rw [(shape i (by omega)).2 k hi, Nat.zero_mul] at cleared
        rw [Nat.one_mul] at kept
        exact kept.sub_zero cleared)
      (fun i hi => shape i (by omega))
      (fun i hi => by
        rw [sum_linear (A k k) (-A i k) (fun j => c j * A i j) (fun j => c j * A k j) (by grind)]
        have := solves i (by omega); simp only [sum] at this last; grind)
    rw [sum, sum_zero fun j hj => by simp [earlier j hj]] at last
    have := one.ne_zero large
    grind

/-- Adds `factor × row` to the first `count` entries of `total`, in place. The checker spends its time here. -/
def addMultiple {k} (factor : Nat) (row : Array Nat) (total : Vector Nat k) :
    (count : Nat) → count ≤ k ∧ count ≤ row.size → Vector Nat k
  | 0, _ => total
  | j + 1, _ => addMultiple factor row (total.set j (total[j] + factor * row[j])) j (by omega)

theorem addMultiple_get {k factor row} {total : Vector Nat k} {count fits} (j) (inRange : j < k) :
    (addMultiple factor row total count fits)[j] = total[j] + if j < count then factor * row.getD j 0 else 0 := by
  induction count generalizing total with
  | zero => rfl
  | succ i ih =>
    rw [addMultiple, ih]
    have : row.getD i 0 = row[i] := by simp [show i < row.size by omega]
    grind

/-- `total + factor × row`, where `row` is zero past its end. Entries are not reduced: they stay below 2^63. -/
def Vector.plus {k} (total : Vector Nat k) (factor : Nat) (row : Array Nat) : Vector Nat k :=
  addMultiple factor row total (Nat.min k row.size) (by grind)

theorem Vector.plus_get {k} (total : Vector Nat k) (factor row j) (inRange : j < k) :
    (total.plus factor row)[j] = total[j] + factor * row.getD j 0 := by
  rw [plus, addMultiple_get]
  split
  · rfl
  · rw [getD_beyond (by grind)]; rfl

variable {P k : Nat} {Solves : (Nat → Rat) → Prop}

/-- These are the residues of an equation in `k` unknowns that every solution satisfies. -/
def Implied (P k : Nat) (Solves : (Nat → Rat) → Prop) (row : Array Nat) : Prop :=
  ∀ c, Solves c → ∃ y : Nat → Rat, sum k (fun j => c j * y j) = 0 ∧ ∀ j < k, Residue P (y j) (row.getD j 0)

theorem Implied.zero : Implied P k Solves #[] :=
  fun _ _ => ⟨fun _ => 0, sum_zero (by simp), fun _ _ => Residue.nat 0⟩

/-- A combination of implied rows is implied, and so is any row that is congruent to one. -/
theorem Implied.combine {r s result} (first : Implied P k Solves r) (second : Implied P k Solves s) (a b : Nat)
    (congruent : ∀ j < k, result.getD j 0 % P = (a * r.getD j 0 + b * s.getD j 0) % P) :
    Implied P k Solves result := by
  intro c solves
  obtain ⟨y, zeroY, residuesY⟩ := first c solves
  obtain ⟨z, zeroZ, residuesZ⟩ := second c solves
  refine ⟨fun j => a * y j + b * z j, ?_, fun j hj => .of_mod ?_⟩
  · rw [sum_linear a b (fun j => c j * y j) (fun j => c j * z j) (by intro j _; grind), zeroY, zeroZ]; grind
  · rw [congruent j hj]
    exact (((Residue.nat a).mul (residuesY j hj)).add ((Residue.nat b).mul (residuesZ j hj))).mod

/-- A row that is being reduced. -/
abbrev Working (P k Solves) := { row : Vector Nat k // Implied P k Solves row.toArray }

/-- A reduced row, cut off after its pivot, which is 1. It is empty while its column has no pivot. -/
abbrev Pivot (P k Solves) := { row : Array Nat // Implied P k Solves row }

/-- The row scaled to 1 at `column`, if it is zero after that. -/
def Working.toPivot (row : Working P k Solves) (column : Nat) : Option (Pivot P k Solves) :=
  let entries := row.1.toArray
  let factor := inverse P (entries.getD column 0)
  if ends : allBelow k fun j => j ≤ column || entries.getD j 0 % P = 0 then
    some ⟨tabulate (column + 1) fun j => factor * (entries.getD j 0 % P) % P,
      row.2.combine .zero factor 0 fun j hj => by
        have := allBelow_iff.1 ends j hj
        simp only [getD_tabulate, Nat.zero_mul, Nat.add_zero]
        rw [← Nat.mul_mod_mod factor (row.1.toArray.getD j 0)]
        split
        · exact Nat.mod_mod ..
        · rw [show row.1.toArray.getD j 0 % P = 0 by grind]; rfl⟩
  else none

/-- Clears the first `count` entries of a row, from the right, until it meets a column with no pivot. -/
def Working.reduce (pivots : Array (Pivot P k Solves)) (row : Working P k Solves) :
    (count : Nat) → Option (Pivot P k Solves)
  | 0 => none
  | j + 1 =>
    let entry := row.1.toArray.getD j 0 % P
    if entry = 0 then reduce pivots row j else
    let pivot := pivots.getD j ⟨#[], .zero⟩
    if pivot.1.isEmpty then row.toPivot j else
    reduce pivots ⟨row.1.plus (P - entry) pivot.1, row.2.combine pivot.2 1 (P - entry) fun j hj => by
      simp [hj, Vector.plus_get]⟩ j

/-- Whether the equations that `row` makes of the items have full rank modulo `P`. -/
def hasFullRank {Item} (items : List Item) (row : Item → Working P k Solves) : Bool :=
  let pivots := items.foldl (init := Array.replicate k (⟨#[], .zero⟩ : Pivot P k Solves)) fun pivots item =>
    match (row item).reduce pivots k with
    | some pivot => pivots.setIfInBounds (pivot.1.size - 1) pivot
    | none => pivots
  1 < P && allBelow k fun i =>
    let pivot := (pivots.getD i ⟨#[], .zero⟩).1
    pivot.size = i + 1 && pivot.getD i 0 = 1

/-- Equations of full rank modulo `P` have only the solution zero over the fractions. -/
theorem hasFullRank_sound {Item} {items : List Item} {row : Item → Working P k Solves} (full : hasFullRank items row)
    {c} (solves : Solves c) : ∀ j < k, c j = 0 := by
  simp only [hasFullRank, Bool.and_eq_true, decide_eq_true_eq, allBelow_iff] at full
  generalize List.foldl _ _ items = pivots at full
  obtain ⟨A, equations⟩ := Classical.skolem.1 fun i => (pivots.getD i ⟨#[], .zero⟩).2 c solves
  refine triangular_independent full.1 c _ k A (fun i _ => (equations i).2) (fun i hi => ?_) fun i _ => (equations i).1
  exact ⟨(full.2 i hi).2, fun j later => getD_beyond (by have := (full.2 i hi).1; omega)⟩
