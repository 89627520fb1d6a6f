import Checker.Sums

/-! Exact arithmetic on sparse rows. No proof needs a row to be sorted: sorting only keeps it short. -/

/-- Whether `holds i` for each `i` below `count`. -/
def allBelow (count : Nat) (holds : Nat → Bool) : Bool := count.all fun i _ => holds i

@[simp] theorem allBelow_iff {count holds} : allBelow count holds = true ↔ ∀ i < count, holds i = true := by
  simp only [allBelow, Nat.all_eq_finRange_all, List.all_eq_true]
  exact ⟨fun all i hi => all ⟨i, hi⟩ (List.mem_finRange _), fun all i _ => all i i.2⟩

theorem getD_beyond {α} {items : Array α} {i default} (beyond : items.size ≤ i) : items.getD i default = default := by
  grind

/-- The product of two numbers, without the gcds where one is 1 or both are whole. -/
def multiply (a b : Rat) : Rat :=
  if a.den = 1 ∧ b.den = 1 then (a.num * b.num : Int) else if a = 1 then b else if b = 1 then a else a * b

/-- The sum of two numbers, without the gcds where both are whole. -/
def add (a b : Rat) : Rat := if a.den = 1 ∧ b.den = 1 then (a.num + b.num : Int) else a + b

theorem whole_eq {a : Rat} (whole : a.den = 1) : (a.num : Rat) = a := Rat.ext rfl whole.symm

@[simp] theorem multiply_eq (a b) : multiply a b = a * b := by
  rw [multiply]; split
  · rename_i whole; rw [Rat.intCast_mul, whole_eq whole.1, whole_eq whole.2]
  · grind

@[simp] theorem add_eq (a b) : add a b = a + b := by
  rw [add]; split
  · rename_i whole; rw [Rat.intCast_add, whole_eq whole.1, whole_eq whole.2]
  · rfl

/-- A multiple of a row. -/
def scale (factor : Rat) (x : Row) : Row := x.map fun (i, entry) => (i, multiply factor entry)

@[simp] theorem dot_scale (factor x u) : dot (scale factor x) u = factor * dot x u := by
  induction x with
  | nil => simp [scale, dot]
  | cons cell x ih => simp only [scale, List.map, dot, multiply_eq] at *; grind

/-- Adds up neighbouring entries at one position, drops zeros, and puts the result before `done`, reversed. -/
def gather : (x done : Row) → Row
  | [], done => done
  | [(i, a)], done => if a = 0 then done else (i, a) :: done
  | (i, a) :: (j, b) :: rest, done =>
    if i = j then gather ((i, add a b) :: rest) done
    else gather ((j, b) :: rest) (if a = 0 then done else (i, a) :: done)
termination_by x => x.length

theorem dot_gather (x done u) : dot (gather x done) u = dot x u + dot done u := by
  fun_induction gather x done <;> grind [dot, add_eq]

/-- The same row with one entry at each position, and no zeros. -/
def compact (x : Row) : Row := gather (x.mergeSort fun a b => b.1 ≤ a.1) []

@[simp] theorem dot_compact (x u) : dot (compact x) u = dot x u := by
  have reorder {x y : Row} (permuted : x.Perm y) : dot x u = dot y u := by
    induction permuted <;> grind [dot]
  rw [compact, dot_gather, reorder (List.mergeSort_perm ..), dot, Rat.add_zero]

/-- A row times a matrix, which is given by its rows. -/
def times (x : Row) (matrix : Nat → Row) : Row := compact (x.flatMap fun (i, entry) => scale entry (matrix i))

@[simp] theorem dot_times (x matrix u) : dot (times x matrix) u = dot x fun i => dot (matrix i) u := by
  rw [times, dot_compact]
  induction x with
  | nil => rfl
  | cons cell x ih => simp only [List.flatMap_cons, dot_append, dot_scale, ih, dot]

/-- The difference of two rows. -/
def subtract (x y : Row) : Row := compact (x ++ y.map fun (i, entry) => (i, -entry))

@[simp] theorem dot_subtract (x y u) : dot (subtract x y) u = dot x u - dot y u := by
  rw [subtract, dot_compact, dot_append]
  induction y <;> simp only [List.map, dot] <;> grind

namespace Model
variable (M : Model)

theorem mem_steps {step : Step} : step ∈ M.steps ↔ step.action < M.actions ∧ step.observation < M.observations := by
  cases step; simp [steps]

/-- Row `s` of `G[a,o]`, which is zero for a state or a step that the model lacks. -/
def row (step : Step) (s : Nat) : Row :=
  if s < M.states ∧ step.action < M.actions ∧ step.observation < M.observations then M.operator step s else []

theorem outcome_step (step t) : M.outcome (.step step t) = fun s => dot (M.row step s) (M.outcome t) := by
  funext s; rw [outcome, row]; split <;> rfl

theorem outcome_beyond {s} (beyond : M.states ≤ s) (t) : M.outcome t s = 0 := by
  cases t <;> grind [outcome]

theorem outcome_no_step {step} (lacked : step ∉ M.steps) (t s) : M.outcome (.step step t) s = 0 := by
  grind [outcome, mem_steps]

/-- The *future* of a row `x` over the states: `x u(t)` for each test `t`. -/
def future (x : Row) (t : Test) : Rat := dot x (M.outcome t)

/-- `x G[a,o]`. -/
def advance (x : Row) (step : Step) : Row := times x (M.row step)

theorem future_advance (x step t) : M.future (M.advance x step) t = M.future x (.step step t) := by
  simp only [future, advance, dot_times, outcome_step]

/-- The row vector `x(h)` of a history. -/
def vector : History → Row
  | .start => M.start
  | .state s => [(s, 1)]
  | .step earlier last => M.advance (vector earlier) last

theorem future_vector (h t) : M.future (M.vector h) t = M.joint h t := by
  induction h generalizing t with
  | start => rfl
  | state s => exact dot_unit ..
  | step earlier last ih => rw [vector, future_advance, ih, joint]

/-- `x u(t)`, computed from the left so that each step is taken once. -/
def evaluate (x : Row) : Test → Rat
  | .step first rest => if x.isEmpty then 0 else evaluate (M.advance x first) rest
  | last => M.future x last

@[simp] theorem evaluate_eq (x t) : M.evaluate x t = M.future x t := by
  fun_induction evaluate M x t with
  | case1 x _ _ isEmpty => rw [List.isEmpty_iff.1 isEmpty]; rfl
  | case2 _ _ _ _ ih => rw [ih, future_advance]
  | case3 => rfl

theorem joint_no_step {step} (lacked : step ∉ M.steps) (h t) : M.joint (.step h step) t = 0 := by
  rw [joint, ← future_vector]; exact dot_zero (M.outcome_no_step lacked t)

end Model
