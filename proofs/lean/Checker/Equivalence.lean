import Checker.Ranks

/-! Two models are equivalent exactly when their joint system gives every test the value 0. -/

variable {M N : Model}

/-- A row of one model, moved to the even (`side` 0) or the odd (`side` 1) states of the joint system. -/
def interleave (side : Nat) (x : Row) : Row := x.map fun (s, entry) => (2 * s + side, entry)

theorem dot_interleave (side x u) : dot (interleave side x) u = dot x fun s => u (2 * s + side) := by
  induction x with
  | nil => rfl
  | cons cell x ih => simp only [interleave, List.map, dot] at *; rw [ih]

/-- The model to which a state of the joint system belongs. -/
def Model.side (M N : Model) (s : Nat) : Model := if s % 2 = 0 then M else N

/-- The joint system: both models side by side, from the start `(b, −b')`. -/
def Model.beside (M N : Model) : Model where
  states := 2 * max M.states N.states
  actions := M.actions
  observations := M.observations
  start := interleave 0 M.start ++ scale (-1) (interleave 1 N.start)
  final s := (M.side N s).outcome .empty (s / 2)
  reward a s := (M.side N s).outcome (.reward a) (s / 2)
  operator step s := interleave (s % 2) ((M.side N s).row step (s / 2))

theorem Model.outcome_beside (alike : N.actions = M.actions ∧ N.observations = M.observations) (t s) :
    (M.beside N).outcome t s = (M.side N s).outcome t (s / 2) := by
  have sizes (s) : (M.side N s).actions = M.actions ∧ (M.side N s).observations = M.observations ∧
      (M.side N s).states ≤ max M.states N.states := by grind [side]
  induction t generalizing s with
  | empty | reward => have := sizes s; simp only [outcome, beside]; grind
  | step first rest ih =>
    rw [outcome]; split
    · rw [outcome_step, beside, dot_interleave]
      refine dot_congr fun cell _ => (ih _).trans ?_
      rw [show (2 * cell.1 + s % 2) / 2 = cell.1 by omega, side, show (2 * cell.1 + s % 2) % 2 = s % 2 by omega]; rfl
    · rename_i beyond
      have := sizes s
      rw [outcome, if_neg (by simp only [beside] at beyond; omega)]

theorem Model.equivalent_iff (alike : N.actions = M.actions ∧ N.observations = M.observations) :
    Equivalent M N ↔ ∀ t, (M.beside N).joint .start t = 0 := by
  refine forall_congr' fun t => ?_
  have even : (fun s => (M.beside N).outcome t (2 * s + 0)) = M.outcome t := by
    funext s; simp [outcome_beside alike, side]
  have odd : (fun s => (M.beside N).outcome t (2 * s + 1)) = N.outcome t := by
    funext s; simp [outcome_beside alike, side, show (2 * s + 1) / 2 = s by omega]
  show dot _ _ = dot _ _ ↔ dot (_ ++ _) _ = 0
  rw [dot_append, dot_scale, dot_interleave, dot_interleave, even, odd]
  grind

/-- Accepts a space that holds the start, is closed for histories, and misses the finals. -/
def vanishesByHistories (J : Model) (S : Space) : Check (Proof (∀ t, J.joint .start t = 0)) := do
  let ⟨seeds⟩ ← require (S.holds J.start) "seeds"
  let ⟨closed⟩ ← require (∀ step ∈ J.steps, ∀ x ∈ S.rows, S.holds (J.advance x step)) "closure"
  let ⟨agree⟩ ← require (∀ x ∈ S.rows, J.missesFinals x) "models-agree"
  have members {x t} (holds : S.holds x) (zero : ∀ x ∈ S.rows, J.future x t = 0) : J.future x t = 0 :=
    (Space.holds_sound holds _).trans (dot_zero (Space.all_rows (p := (J.future · t = 0)) zero rfl))
  return ⟨fun t => members seeds <|
    J.future_zero agree (fun _ zero x isRow step isStep => members (closed step isStep x isRow) zero) t⟩

/-- Accepts a space that holds the finals, is closed for tests, and misses the start. -/
def vanishesByTests (J : Model) (V : Space) : Check (Proof (∀ t, J.joint .start t = 0)) := do
  let P ← V.projection J
  let ⟨agree⟩ ← require (P.sees {} J.start) "models-agree"
  return ⟨(Projection.sees_sound agree).of_zero_space⟩

theorem Model.joint_zero (J : Model) (zero : ∀ t, J.joint .start t = 0) {h : History} (fromStart : h.counts false) (t) :
    J.joint h t = 0 := by
  induction h generalizing t with
  | start => exact zero t
  | state => contradiction
  | step earlier last ih => exact ih fromStart _

/-- Accepts a history from the start after which some final vector is not missed. -/
def differsAt (J : Model) (h : History) : Check (Proof (¬ ∀ t, J.joint .start t = 0)) := do
  let ⟨fromStart⟩ ← require (h.counts false) "root-allowed"
  let ⟨differs⟩ ← require (¬ J.missesFinals (J.vector h)) "models-differ"
  return ⟨fun zero => differs <| by
    simp [Model.missesFinals, J.future_vector, J.joint_zero zero fromStart]⟩

/-- Accepts the verdict on two models. -/
def checkEquivalence (M N : Model) (verified : Bool) (S : Source) :
    Lean.Json → Check (Proof (Claim.equivalence M N verified).Holds) := record do
  let ⟨sums⟩ ← M.checkSums
  let ⟨alike⟩ ← require (N.actions = M.actions ∧ N.observations = M.observations) "order"
  let J := M.beside N
  if verdict : verified then
    let side ← key "side" text
    expect (side = "histories" || side = "tests") "side"
    let space ← key "space" <|
      readSpace (M.states + N.states) fun c => if c < M.states then 2 * c else 2 * (c - M.states) + 1
    let ⟨zero⟩ ← (if side = "histories" then vanishesByHistories J space else vanishesByTests J space : Check _)
    return ⟨sums, iff_of_true verdict ((Model.equivalent_iff alike).2 zero)⟩
  else
    let ⟨differs⟩ ← differsAt J (← key "sequence" S.history)
    return ⟨sums, iff_of_false verdict (mt (Model.equivalent_iff alike).1 differs)⟩
