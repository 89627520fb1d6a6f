import Checker.Ranks

/-! Equations between predictions, the predictions of landmarks, and core sets. -/

variable {M : Model} {A : Space} {H : History → Prop}

/-- The value of a combination of tests. -/
def Terms.value (terms : Terms) (future : Test → Rat) : Rat := (terms.map fun (t, c) => c * future t).sum

theorem Terms.value_dot (terms : Terms) (y : Row) (futures : Nat → Test → Rat) :
    terms.value (fun t => dot y (futures · t)) = dot y fun i => terms.value (futures i) := by
  induction terms with
  | nil => exact (dot_zero fun _ => rfl).symm
  | cons term rest ih =>
    simp only [value, List.map, List.sum_cons] at ih ⊢
    rw [ih, dot_linear term.2 1 (futures · term.1) (fun i => (rest.map fun (t, c) => c * futures i t).sum)
      (w := fun _ => _ + _) (by grind), Rat.one_mul]

theorem Terms.value_div (terms : Terms) (future : Test → Rat) (c : Rat) :
    terms.value (future · / c) = terms.value future / c := by
  induction terms <;> simp only [value, List.map, List.sum_cons, List.sum_nil] at * <;> grind

/-- A combination whose tests are all in a list has a weight for each place in that list. -/
theorem Terms.combination (terms : Terms) {tests : List Test} (among : ∀ term ∈ terms, term.1 ∈ tests) :
    ∃ weight, ∀ future, terms.value future = combination weight tests future := by
  induction terms with
  | nil => exact ⟨fun _ => 0, fun _ => (sum_zero (by simp)).symm⟩
  | cons term rest ih =>
    obtain ⟨weight, others⟩ := ih fun term member => among term (by simp [member])
    obtain ⟨i, inRange, isAt⟩ := List.getElem_of_mem (among term (by simp))
    refine ⟨fun j => weight j + if j = i then term.2 else 0, fun future => ?_⟩
    rw [_root_.combination, sum_linear 1 1 (fun j => if j = i then term.2 * future tests[j]! else 0)
      (fun j => weight j * future tests[j]!) (by intro j _; split <;> grind), ← _root_.combination, ← others,
      sum_single i (by intro j _ differs; simp [differs])]
    simp [value, inRange, isAt]

/-- Accepts two combinations that agree on each basis row of a space, and so at each history that it covers. -/
def Covers.agree (covers : Covers M A H) (left right : Terms) (rule : String) :
    Check (Proof (∀ h, H h → left.value (M.joint h) = right.value (M.joint h))) := do
  let ⟨rows⟩ ← require (A.rows.all fun x => left.value (M.evaluate x) = right.value (M.evaluate x)) rule
  return ⟨fun h member => by
    obtain ⟨y, within⟩ := covers h member
    rw [funext within, Terms.value_dot, Terms.value_dot]
    refine dot_congr fun cell _ => Space.all_rows (p := fun x => left.value (M.future x) = right.value (M.future x))
      (fun x isRow => ?_) ((Terms.value_dot left [] fun _ _ => 0).trans (Terms.value_dot right [] fun _ _ => 0).symm) _
    rw [← funext (M.evaluate_eq x)]
    exact of_decide_eq_true (Array.all_eq_true_iff_forall_mem.1 rows x isRow)⟩

/-- An equation between predictions is one between joint probabilities. -/
theorem Model.satisfies_iff {left right : Terms} :
    M.Satisfies H left right ↔ ∀ h, H h → M.Possible h → left.value (M.joint h) = right.value (M.joint h) := by
  refine forall_congr' fun h => imp_congr_right fun _ => imp_congr_right fun (possible : _ ≠ _) => ?_
  show left.value (M.joint h · / _) = right.value (M.joint h · / _) ↔ _
  rw [Terms.value_div, Terms.value_div]
  grind

/-- Accepts the verdict on an equation. The evidence of a refutation is a history at which the sides differ. -/
def checkEquation [DecidablePred H] (covers : Covers M A H) (left right : Terms) (verified : Bool) :
    (witness : Option History) → Check (Proof (verified ↔ M.Satisfies H left right))
  | none => do
    let ⟨agree⟩ ← covers.agree left right "equation-holds"
    let ⟨verdict⟩ ← require verified "equation-verdict"
    return ⟨iff_of_true verdict (Model.satisfies_iff.2 fun h member _ => agree h member)⟩
  | some h => do
    let x := M.vector h
    let ⟨occurs⟩ ← require (H h ∧ M.evaluate x .empty ≠ 0) "witness-occurs"
    let ⟨differ⟩ ← require (left.value (M.evaluate x) ≠ right.value (M.evaluate x)) "witness-refutes"
    let ⟨verdict⟩ ← require (¬ verified) "equation-verdict"
    return ⟨iff_of_false verdict fun satisfies => by
      rw [show M.evaluate x = M.joint h from funext fun t => by simp [x, M.future_vector]] at occurs differ
      exact differ (Model.satisfies_iff.1 satisfies h occurs.1 occurs.2)⟩

/-- Accepts the predictions of histories of rank 1, from the one basis row of a space that covers them. -/
def checkPredictions (covers : Covers M A H) (rank : M.HasRank H 1) (tests : List Test) (listed : Terms) :
    Check (Proof (M.IsLandmark H tests listed)) := do
  let ⟨line⟩ ← require (A.dimension = 1) "landmark"
  let ⟨once⟩ ← require ((listed.map (·.1)).Nodup ∧ ∀ pair ∈ listed, pair.1 ∈ tests) "predictions"
  let x := A.row 0
  let total := M.future x .empty
  insist (total ≠ 0 && listed.all (·.2 ≠ 0)) "predictions"
  let ⟨right⟩ ← require (∀ t ∈ tests, M.evaluate x t = (listed.lookup t).getD 0 * total) "predictions"
  return ⟨rank, once, fun h member (possible : _ ≠ _) t isCore => by
    obtain ⟨weight, multiple⟩ := (covers h member).dense
    have := right t isCore
    simp only [line, sum] at multiple
    simp only [Model.evaluate_eq, total, x] at this
    rw [multiple] at possible
    rw [Model.prediction, multiple, multiple, this]
    generalize (listed.lookup t).getD 0 = value
    clear multiple right once this
    grind⟩

/-- Accepts the verdict on a core set. Each test is kept, or comes with its combination of kept tests. -/
def checkCoreSet [DecidablePred H] (N : Modular M) (covers : Covers M A H) (core : Core)
    (tests completion : List Test) (verified : Bool) (dependencies : List (Option Terms)) :
    N.Walk (Proof ((verified ↔ M.IsCoreSet H tests) ∧
      ∃ kept, kept.Sublist tests ∧ M.IsCoreSet H (kept ++ completion))) := do
  let given := tests.zip dependencies
  let kept := (given.filter (·.2.isNone)).map (·.1)
  let ⟨sublist⟩ ← require (kept.Sublist tests ∧ given.map (·.1) = tests) "dependency-kept"
  let ⟨completed⟩ ← N.core { core with tests := kept ++ completion } A covers
  let ⟨spans⟩ ← checkAll (m := Check) given
      (p := fun item => ∃ weight, ∀ h, H h → M.joint h item.1 = combination weight kept (M.joint h))
      fun (t, dependency) => do
    let terms := dependency.getD [(t, 1)]
    let ⟨among⟩ ← require (∀ term ∈ terms, term.1 ∈ kept) "dependency-kept"
    let ⟨agree⟩ ← if same : terms = [(t, 1)] then pure ⟨by simp [same]⟩ else covers.agree [(t, 1)] terms "dependency"
    return ⟨(terms.combination among).imp fun _ value h member => by
      rw [← value, ← agree h member]; simp [Terms.value, Rat.add_zero]⟩
  let ⟨verdict⟩ ← require (verified ↔ kept = tests ∧ completion = []) "core-verdict"
  return ⟨verdict.trans ⟨fun ⟨all, nothing⟩ => by simpa [all, nothing] using completed.tests, fun isCore => by
    have few : tests.length ≤ kept.length :=
      Independent.length_le (columns := (· ∈ tests)) isCore.independent (fun _ => id) <| .of_spans fun t member => by
        obtain ⟨item, isGiven, rfl⟩ := List.mem_map.1 (sublist.2.symm ▸ member)
        exact spans item isGiven
    have := IsBasis.length_eq completed.tests isCore
    simp only [List.length_append] at this
    exact ⟨sublist.1.eq_of_length_le few, List.eq_nil_of_length_eq_zero (by omega)⟩⟩, kept, sublist.1, completed.tests⟩
