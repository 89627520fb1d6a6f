import Std.Data.DHashMap.Basic
import Checker.Bases
import Checker.Elimination
import Checker.Require

/-! Lower bounds: minors that are invertible modulo a prime. This is Lemma 1 of `soundness.md`. -/

/-- A model's operators modulo `prime`. -/
structure Modular (M : Model) where
  prime : Nat
  operator : Step → Array ModRow
  mirrors : ∀ step s, Mirrors prime (M.row step s) ((operator step).getD s [])

/-- Reduces each operator once. -/
def Modular.of (M : Model) (prime : Nat) : Check (Modular M) := do
  let ⟨has⟩ ← require (∀ step ∈ M.steps, allBelow M.states fun s => (M.row step s).all (hasResidue prime ·.2))
    "prime-divides"
  let table := tabulate M.actions fun a => tabulate M.observations fun o =>
    tabulate M.states fun s => ModRow.ofRow prime (M.row ⟨a, o⟩ s)
  return ⟨prime, fun step => (table.getD step.action #[]).getD step.observation #[], fun step s => by
    by_cases inRange : s < M.states ∧ step.action < M.actions ∧ step.observation < M.observations
    · simp only [table, getD_tabulate, inRange, if_true]
      exact .ofRow (allBelow_iff.1 (has step (M.mem_steps.2 inRange.2)) s inRange.1)
    · have : ((table.getD step.action #[]).getD step.observation #[]).getD s [] = [] := by
        simp only [table, getD_tabulate]
        split <;> try rfl
        rw [getD_tabulate]; split <;> try rfl
        rw [getD_tabulate, if_neg (by omega)]
      rw [this, Model.row, if_neg inRange]
      exact .ofRow (x := []) rfl⟩

namespace Modular
variable {M : Model} (N : Modular M)

/-- The residues of `x(h)`. -/
abbrev HistoryRow (h : History) := { y : ModRow // Mirrors N.prime (M.vector h) y }

/-- The residues of `u(t)`. -/
abbrev TestColumn (t : Test) := { v : Array Nat // ∀ s, Residue N.prime (M.outcome t s) (v.getD s 0) }

/-- The sequences that have been run, so that those with a common part share the work. -/
structure Walked where
  histories : Std.DHashMap History N.HistoryRow := {}
  tests : Std.DHashMap Test N.TestColumn := {}

/-- A check that remembers the sequences that it has run. -/
abbrev Walk := StateT N.Walked Check

/-- Computes a history's row, unless it is known. -/
def rememberHistory (h : History) (compute : N.Walk (N.HistoryRow h)) : N.Walk (N.HistoryRow h) := do
  if let some known := (← get).histories.get? h then return known
  let row ← compute
  modify fun walked => { walked with histories := walked.histories.insert h row }
  return row

/-- Computes a test's column, unless it is known. -/
def rememberTest (t : Test) (compute : N.Walk (N.TestColumn t)) : N.Walk (N.TestColumn t) := do
  if let some known := (← get).tests.get? t then return known
  let column ← compute
  modify fun walked => { walked with tests := walked.tests.insert t column }
  return column

/-- Runs a history. -/
def history : (h : History) → N.Walk (N.HistoryRow h)
  | .step earlier last => N.rememberHistory _ do
    let before ← history earlier
    return ⟨_, before.2.times (N.mirrors last)⟩
  | root => N.rememberHistory _ do
    let ⟨has⟩ ← require ((M.vector root).all (hasResidue N.prime ·.2)) "prime-divides"
    return ⟨_, .ofRow has⟩

/-- Runs a test. -/
def test : (t : Test) → N.Walk (N.TestColumn t)
  | .step first rest => N.rememberTest _ do
    let after ← test rest
    let operator := N.operator first
    return ⟨tabulate M.states fun s => (operator.getD s []).dot (after.1.getD · 0) % N.prime, fun s => by
      rw [getD_tabulate]; split
      · rw [M.outcome_step]; exact (N.mirrors first s _ _ after.2).mod
      · rw [M.outcome_beyond (by omega)]; exact .nat 0⟩
  | root => N.rememberTest _ do
    let ⟨has⟩ ← require (allBelow M.states fun s => hasResidue N.prime (M.outcome root s)) "prime-divides"
    return ⟨tabulate M.states fun s => residue N.prime (M.outcome root s), fun s => by
      rw [getD_tabulate]; split
      · exact residue_sound (allBelow_iff.1 has s ‹_›)
      · rw [M.outcome_beyond (by omega)]; exact .nat 0⟩

/-- The outcome vectors of some tests side by side, as one row for each state. -/
abbrev Outcomes (tests : List Test) := { rows : Array (Array Nat) //
  ∀ j < tests.length, ∀ s, Residue N.prime (M.outcome tests[j]! s) ((rows.getD s #[]).getD j 0) }

/-- Runs the tests, and transposes the result. -/
def outcomes (tests : List Test) : N.Walk (N.Outcomes tests) := do
  let columns := (← tests.mapM fun t => return (⟨t, ← N.test t⟩ : (t : Test) × N.TestColumn t)).toArray
  let ⟨inOrder⟩ ← require (columns.toList.map (·.1) = tests) "minor"
  return ⟨tabulate M.states fun s => columns.map (·.2.1.getD s 0), fun j inRange s => by
    subst inOrder
    rw [getD_tabulate]; split
    · have inRange : j < columns.size := by simpa using inRange
      simpa [inRange] using columns[j].2.2 s
    · rw [M.outcome_beyond (by omega)]; exact .nat 0⟩

/-- `total` plus a row times a dense matrix. -/
def addProduct {k} (total : Vector Nat k) (matrix : Array (Array Nat)) : ModRow → Vector Nat k
  | [] => total
  | (s, entry) :: rest => addProduct (total.plus entry (matrix.getD s #[])) matrix rest

theorem addProduct_get {k} (total : Vector Nat k) (matrix x j) (inRange : j < k) :
    (addProduct total matrix x)[j] = total[j] + x.dot fun s => (matrix.getD s #[]).getD j 0 := by
  induction x generalizing total with
  | nil => rfl
  | cons cell x ih => rw [addProduct, ih, Vector.plus_get, ModRow.dot, Nat.add_assoc]

end Modular

/-- The histories and the tests are equally many, and the matrix of their joint probabilities is invertible. -/
structure IsMinor (M : Model) (histories : List History) (tests : List Test) : Prop where
  square : histories.length = tests.length
  independent : Independent M.joint (· ∈ histories) tests

/-- Accepts histories and tests that form a minor. -/
def Modular.minor {M} (N : Modular M) (histories : List History) (tests : List Test) :
    N.Walk (Proof (IsMinor M histories tests)) := do
  let ⟨square⟩ ← require (histories.length = tests.length) "minor-square"
  let outcomes ← N.outcomes tests
  let rows ← histories.attach.mapM fun h =>
    return (⟨h, ← N.history h.1⟩ : (h : { h // h ∈ histories }) × N.HistoryRow h.1)
  let Solves weight := ∀ h, h ∈ histories → combination weight tests (M.joint h) = 0
  let ⟨full⟩ ← require (rule := "minor") <| hasFullRank (P := N.prime) (k := tests.length) (Solves := Solves) rows
    fun ⟨h, x⟩ => ⟨addProduct (.replicate _ 0) outcomes.1 x.1, fun weight solves =>
      ⟨fun j => M.joint h tests[j]!, solves h h.2, fun j inRange => by
        have := x.2 _ _ (outcomes.2 j inRange)
        rw [← Model.future, M.future_vector] at this
        simpa [inRange, addProduct_get] using this⟩⟩
  return ⟨square, fun _ solves => hasFullRank_sound full solves⟩
