import Checker.Rows

/-! Fractions modulo `P`. No proof needs `P` to be prime: an inverse is guessed, and then checked. -/

/-- `q` is `r` modulo `P`: it is a quotient of whole numbers that are `r` and 1 modulo `P`. -/
def Residue (P : Nat) (q : Rat) (r : Nat) : Prop := ∃ a b : Int, q * (1 + P * a) = r + P * b

namespace Residue
variable {P r r' : Nat} {q q' : Rat}
attribute [local simp] Rat.intCast_add Rat.intCast_sub Rat.intCast_mul Rat.intCast_neg Rat.intCast_natCast

theorem nat (r : Nat) : Residue P r r := ⟨0, 0, by simp [Rat.add_zero]⟩

theorem add : Residue P q r → Residue P q' r' → Residue P (q + q') (r + r')
  | ⟨a, b, _⟩, ⟨c, d, _⟩ => ⟨a + c + P * a * c, b + d + r * c + r' * a + P * (b * c + d * a), by simp; grind⟩

theorem mul : Residue P q r → Residue P q' r' → Residue P (q * q') (r * r')
  | ⟨a, b, _⟩, ⟨c, d, _⟩ => ⟨a + c + P * a * c, r * d + r' * b + P * b * d, by simp; grind⟩

theorem sub_zero : Residue P q r → Residue P q' 0 → Residue P (q - q') r
  | first, ⟨c, d, _⟩ => by
    rw [Rat.sub_eq_add_neg]
    exact first.add (r' := 0) ⟨c, -d, by simp only [Rat.intCast_neg]; grind⟩

theorem mod : Residue P q r → Residue P q (r % P)
  | ⟨a, b, _⟩ => ⟨a, b + (r / P : Nat), by
    have := congrArg (Nat.cast (R := Rat)) (Nat.mod_add_div r P)
    simp only [Rat.intCast_add, Rat.intCast_natCast, Rat.natCast_add, Rat.natCast_mul] at *; grind⟩

theorem of_mod : Residue P q (r % P) → Residue P q r
  | ⟨a, b, _⟩ => ⟨a, b - (r / P : Nat), by
    have := congrArg (Nat.cast (R := Rat)) (Nat.mod_add_div r P)
    simp only [Rat.intCast_sub, Rat.intCast_natCast, Rat.natCast_add, Rat.natCast_mul] at *; grind⟩

theorem ne_zero (large : 1 < P) : Residue P q 1 → q ≠ 0
  | ⟨a, b, _⟩, zero => by
    have : ((P * -b : Int) : Rat) = (1 : Int) := by
      simp only [Rat.intCast_mul, Rat.intCast_neg, Rat.intCast_natCast]; grind
    have := Int.le_of_dvd (by decide) ⟨_, (Rat.intCast_inj.1 this).symm⟩
    omega

end Residue

/-- `base ^ exponent` modulo `P`. -/
def power (P base exponent : Nat) : Nat :=
  if exponent = 0 then 1
  else (if exponent % 2 = 1 then base else 1) * power P (base * base % P) (exponent / 2) % P

/-- The inverse modulo a prime, by Fermat's little theorem. -/
def inverse (P x : Nat) : Nat := if x = 1 then 1 else power P (x % P) (P - 2)

/-- The residue of a fraction, if `hasResidue` says that it has one. -/
def residue (P : Nat) (q : Rat) : Nat := (q.num % P).toNat * inverse P q.den % P

/-- Whether the denominator has an inverse modulo `P`. -/
def hasResidue (P : Nat) (q : Rat) : Bool := q.den * inverse P q.den % P = 1 && 0 < P

theorem residue_sound {P q} (has : hasResidue P q) : Residue P q (residue P q) := by
  simp only [hasResidue, Bool.and_eq_true, decide_eq_true_eq] at has
  refine Residue.mod ⟨(q.den * inverse P q.den / P : Nat), q.num / P * inverse P q.den, ?_⟩
  have below := congrArg (Nat.cast (R := Rat)) (Nat.mod_add_div (q.den * inverse P q.den) P)
  have above := congrArg (Int.cast (R := Rat)) (Int.emod_add_mul_ediv q.num P)
  rw [has.1] at below
  rw [← Int.toNat_of_nonneg (Int.emod_nonneg q.num (b := P) (by omega))] at above
  have quotient : q * q.den = q.num := by
    have := Rat.mkRat_self q; rw [Rat.mkRat_eq_div] at this
    have : (q.den : Rat) ≠ 0 := by simp [q.den_nz]
    grind
  simp only [Rat.intCast_add, Rat.intCast_mul, Rat.intCast_natCast, Rat.natCast_add, Rat.natCast_mul] at *
  grind

/-- The values of a function below `count`. -/
@[inline] def tabulate {α} (count : Nat) (value : Nat → α) : Array α := Array.ofFn (n := count) (value ·)

@[simp] theorem size_tabulate {α} (count) (value : Nat → α) : (tabulate count value).size = count := Array.size_ofFn

theorem getD_tabulate {α} (count) (value : Nat → α) (i default) :
    (tabulate count value).getD i default = if i < count then value i else default := by
  by_cases inRange : i < count <;> simp [tabulate, inRange]

/-- A sparse row of residues. -/
abbrev ModRow := List (Nat × Nat)

namespace ModRow

/-- The product with a column, not yet reduced. -/
@[specialize] def dot : ModRow → (Nat → Nat) → Nat
  | [], _ => 0
  | (i, entry) :: rest, column => entry * column i + dot rest column

/-- Adds up neighbouring entries at one position, and puts the result before `done`, reversed. -/
def gather : (x done : ModRow) → ModRow
  | [], done => done
  | [cell] , done => cell :: done
  | (i, a) :: (j, b) :: rest, done =>
    if i = j then gather ((i, a + b) :: rest) done else gather ((j, b) :: rest) ((i, a) :: done)
termination_by x => x.length

/-- A row times a matrix, not yet reduced. -/
def times (x : ModRow) (matrix : Array ModRow) : ModRow :=
  let terms := x.flatMap fun (i, a) => (matrix.getD i []).map fun (j, b) => (j, a * b)
  gather (terms.mergeSort fun a b => b.1 ≤ a.1) []

theorem dot_times (x matrix u) : dot (times x matrix) u = dot x fun i => dot (matrix.getD i []) u := by
  have gathered (x done) : dot (gather x done) u = dot x u + dot done u := by
    fun_induction gather x done <;> grind [dot]
  have reorder {x y : ModRow} (permuted : x.Perm y) : dot x u = dot y u := by
    induction permuted <;> grind [dot]
  have scaled (a) (y rest : ModRow) : dot (y.map (fun (j, b) => (j, a * b)) ++ rest) u = a * dot y u + dot rest u := by
    clear gathered reorder
    induction y <;> simp only [List.map, List.cons_append, List.nil_append, dot] <;> grind
  rw [times, gathered, reorder (List.mergeSort_perm ..), dot, Nat.add_zero]
  induction x with
  | nil => rfl
  | cons cell x ih => rw [List.flatMap_cons, scaled, ih, dot]

/-- The row with each entry reduced. -/
def reduce (P : Nat) (x : ModRow) : ModRow := x.map fun (i, entry) => (i, entry % P)

theorem dot_reduce (P x u) : dot (reduce P x) u % P = dot x u % P := by
  induction x with
  | nil => rfl
  | cons cell x ih =>
    simp only [reduce, List.map, dot] at *
    rw [Nat.add_mod, ih, Nat.mod_mul_mod, ← Nat.add_mod]

/-- The residues of an exact row. -/
def ofRow (P : Nat) (x : Row) : ModRow := x.map fun (i, entry) => (i, residue P entry)

end ModRow

/-- The row `y` acts on residues as the exact row `x` acts on fractions. -/
def Mirrors (P : Nat) (x : Row) (y : ModRow) : Prop :=
  ∀ u v, (∀ i, Residue P (u i) (v i)) → Residue P (dot x u) (y.dot v)

theorem Mirrors.ofRow {P} {x : Row} (has : x.all (hasResidue P ·.2)) : Mirrors P x (.ofRow P x) := by
  intro u v entries
  induction x with
  | nil => exact Residue.nat 0
  | cons cell x ih =>
    rw [List.all_cons, Bool.and_eq_true] at has
    exact ((residue_sound has.1).mul (entries _)).add (ih has.2)

theorem Mirrors.times {P x y matrix} {table : Array ModRow} (mirrors : Mirrors P x y)
    (rows : ∀ i, Mirrors P (matrix i) (table.getD i [])) : Mirrors P (times x matrix) ((y.times table).reduce P) := by
  intro u v entries
  refine .of_mod ?_
  rw [ModRow.dot_reduce, ModRow.dot_times, dot_times]
  exact (mirrors _ _ fun i => rows i u v entries).mod
