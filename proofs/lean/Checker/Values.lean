import Checker.Powers
import Checker.Ranks

/-! A controller's value: the pairs of a node and a state that the evidence lists form a chain with that value. -/

open Lean (Json)

variable (M : Model) (C : Controller)

/-- The number of a pair. -/
def Controller.code (n s : Nat) : Nat := n + C.nodes * s

/-- A column over the pairs' numbers, from a value for each node and state. -/
def Controller.column (value : Nat → Nat → Rat) (code : Nat) : Rat := value (code % C.nodes) (code / C.nodes)

/-- A row over the states, as a row over the pairs with the node `n`. -/
def Controller.atNode (n : Nat) (x : Row) : Row := x.map fun (s, entry) => (C.code n s, entry)

theorem Controller.dot_atNode {n} (inRange : n < C.nodes) (x value) :
    dot (C.atNode n x) (C.column value) = dot x (value n) := by
  induction x with
  | nil => rfl
  | cons cell x ih =>
    simp only [atNode, List.map, dot] at ih ⊢
    rw [ih, column, code, Nat.add_mul_mod_self_left, Nat.mod_eq_of_lt inRange, Nat.add_mul_div_left _ _ (by omega),
      Nat.div_eq_of_lt inRange, Nat.zero_add]

/-- The row of `P` at a pair. -/
def pairRow (n s : Nat) : Row :=
  times (C.choose n) fun a => (List.range M.observations).flatMap fun o =>
    let x := M.operator ⟨a, o⟩ s
    if x.isEmpty then [] else times (C.next n ⟨a, o⟩) (C.atNode · x)

/-- Each next node of the node `n` exists. -/
abbrev Controller.Closed (n : Nat) : Prop :=
  ∀ choice ∈ C.choose n, ∀ o < M.observations, ∀ next ∈ C.next n ⟨choice.1, o⟩, next.1 < C.nodes

theorem earned_pairRow {n} (closed : C.Closed M n) (γ T s) : M.earned C γ (T + 1) n s =
    dot (C.choose n) (M.reward · s) + γ * dot (pairRow M C n s) (C.column (M.earned C γ T)) := by
  have flatten (count) (rows : Nat → Row) (u) :
      dot ((List.range count).flatMap rows) u = sum count fun o => dot (rows o) u := by
    induction count with
    | zero => rfl
    | succ count ih => simp only [List.range_succ, List.flatMap_append, List.flatMap_singleton, dot_append, ih, sum]
  rw [pairRow, dot_times, ← Rat.one_mul (dot _ (M.reward · s)), ← dot_linear 1 γ _ _ fun _ => rfl, Model.earned]
  refine dot_congr fun choice isChoice => ?_
  rw [Rat.one_mul, flatten]
  congr 2
  refine sum_congr fun o inRange => ?_
  dsimp only; split
  · rename_i isEmpty; rw [List.isEmpty_iff.1 isEmpty]; exact dot_zero fun _ => rfl
  · rw [dot_times]
    exact dot_congr fun next isNext => (C.dot_atNode (closed choice isChoice o inRange next isNext) ..).symm

/-- A row over the pairs' numbers as a row over the listed pairs, which must have each pair at which it is not zero. -/
def overListed (codes : Array Nat) (places : Std.HashMap Nat Nat) (x : Row) : Row :=
  x.map fun (code, entry) => (places.getD code codes.size, entry)

/-- The chain of the listed pairs. Its rewards are multiplied by `unit`, and its start divided. -/
def chainOf (γ unit : Rat) (node : Nat) (codes : Array Nat) :
    Check { K : Chain // ∀ T, K.total T = dot M.start (M.earned C γ T node) } := do
  let places : Std.HashMap Nat Nat := .ofList codes.toList.zipIdx
  insist (places.size = codes.size) "pairs-distinct"
  let ⟨closed⟩ ← require (node < C.nodes ∧ ∀ n < C.nodes, C.Closed M n) "lottery"
  let ⟨positive⟩ ← require (0 < unit) "positive-denominator"
  let start := C.atNode node M.start
  let rows := tabulate codes.size fun i => pairRow M C (codes[i]! % C.nodes) (codes[i]! / C.nodes)
  let isListed (x : Row) := ∀ cell ∈ x, codes[places.getD cell.1 codes.size]? = some cell.1
  let ⟨listed⟩ ← require (isListed start ∧ allBelow codes.size fun i => isListed (rows.getD i [])) "pairs-closed"
  let K : Chain := {
    start := scale unit⁻¹ (overListed codes places start)
    rows := tabulate codes.size fun i => scale γ (overListed codes places (rows.getD i []))
    rewards := tabulate codes.size fun i =>
      unit * dot (C.choose (codes[i]! % C.nodes)) (M.reward · (codes[i]! / C.nodes))
    sameSize := by simp }
  return ⟨K, fun T => by
    have translate {x u v} (isListed : isListed x) (same : ∀ i < codes.size, u i = unit * v codes[i]!) :
        dot (overListed codes places x) u = unit * dot x v := by
      induction x with
      | nil => exact (Rat.mul_zero _).symm
      | cons cell x ih =>
        obtain ⟨inRange, isAt⟩ := Array.getElem?_eq_some_iff.1 (isListed cell (by simp))
        have rest := ih fun cell member => isListed cell (by simp [member])
        simp only [overListed, List.map, dot] at rest ⊢
        rw [rest, same _ inRange, getElem!_pos codes _ inRange, isAt, Rat.mul_add, ← Rat.mul_assoc, ← Rat.mul_assoc,
          Rat.mul_comm unit cell.2]
    have same (T) : ∀ i < codes.size, K.earned T i = unit * C.column (M.earned C γ T) codes[i]! := by
      induction T with
      | zero => exact fun _ _ => (Rat.mul_zero _).symm
      | succ T ih =>
        intro i inRange
        have row := translate (of_decide_eq_true (allBelow_iff.1 listed.2 i inRange)) ih
        rw [Controller.column, earned_pairRow M C (closed.2 _ (Nat.mod_lt _ (by omega))), Chain.earned]
        simp only [Chain.row, Array.entry]
        rw [getD_tabulate, getD_tabulate, if_pos inRange, if_pos inRange, dot_scale, row, getD_tabulate, if_pos inRange,
          Rat.mul_add, ← Rat.mul_assoc, ← Rat.mul_assoc, Rat.mul_comm γ unit]
    rw [Chain.total, dot_scale, translate listed.1 (same T), C.dot_atNode closed.1, ← Rat.mul_assoc,
      Rat.inv_mul_cancel _ (Rat.ne_of_gt positive), Rat.one_mul]⟩

/-- The evidence of a value. `more` is its `convergence`, or for an interval its `weights`. -/
structure ValueEvidence where
  codes : Array Nat
  numerators : Array Rat
  denominator : Rat
  more : Json

/-- Reads the evidence, in either layout. With a horizon, its vectors are empty. -/
def ValueEvidence.read (isExact hasHorizon : Bool) : Json → Check ValueEvidence := record do
  let denominator ← key "denominator" rational
  if isExact && ((← get).lookup "minor").isSome then
    let numerators ← key "numerators" (sized (if hasHorizon then 0 else C.nodes) (sized M.states rational))
    let codes := (Array.range C.nodes).flatMap fun n => (Array.range M.states).map (C.code n)
    return ⟨codes, numerators.flatten, denominator, ← key "minor" pure⟩
  let nodes := (← key "nodes" (list (index C.nodes))).toArray
  let codes := nodes.zipWith C.code (← key "states" (sized nodes.size (index M.states)))
  return ⟨codes, ← key "numerators" (sized (if hasHorizon then 0 else codes.size) rational), denominator,
    ← key (if isExact then "convergence" else "weights") pure⟩

/-- Shows that the tail of `V` tends to 0, by the form of evidence that `convergence` has. -/
def checkTail (S : Source) (γ : Rat) (K : Chain) (V : Array Rat) (convergence : Json) :
    Check (Proof (Vanishes (K.after · V.entry))) :=
  let has (name : String) := (convergence.getObjVal? name).isOk
  if has "squarings" then do
    let (squarings, bits) ← record (return (← key "squarings" (index 65), ← key "bits" (index 10001))) convergence
    K.vanishesByPowers V squarings bits
  else if has "weights" then do
    insist M.isPOMDP "converges"
    K.vanishesByWeights V (← record (key "weights" (sized K.size rational)) convergence)
  else do
    insist (γ < 1) "converges"
    unless convergence.isNull do
      let (prime, tests) ← record (return (← readPrime, ← key "tests" (sized M.states S.intent))) convergence
      let N ← Modular.of M prime
      discard <| (N.minor ((List.range M.states).map .state) tests.toList).run' {}
      unless M.isPOMDP do throw (.outOfScope "convergence by a minor, which holds only under a proviso")
    insist M.isPOMDP "converges"
    K.vanishesByWeights V (.replicate K.size 1)

/-- Accepts a controller's value, or an interval that holds it. -/
def checkValue (V : Value) (S : Source) (isExact : Bool) (json : Json) : Check (Proof (Claim.value M V).Holds) := do
  let ⟨sums⟩ ← M.checkSums
  insist (0 ≤ V.discount && V.discount ≤ 1 && V.horizon.all (· ≤ 1000000)) "discount"
  insist (isExact || M.isPOMDP) "pomdp"
  let E ← ValueEvidence.read M V.controller isExact V.horizon.isSome json
  insist (0 < E.denominator) "positive-denominator"
  let unit := if isExact && V.horizon.isSome then 1 else E.denominator
  let ⟨K, same⟩ ← chainOf M V.controller V.discount unit V.node E.codes
  let toHorizon (T : Nat) : Check (Proof (V.low ≤ K.total T ∧ K.total T ≤ V.high)) :=
    if isExact then do insist E.more.isNull "no-convergence"; K.checkHorizon E.denominator T V.low V.high
    else do discard (sized 0 rational E.more); K.checkRoundedHorizon T V.low V.high
  let forEver (_ : Unit) : Check (Proof (ConvergesWithin K.total V.low V.high)) :=
    if isExact then do
      let ⟨converges⟩ ← K.checkExact E.numerators V.low V.high
      let ⟨vanishes⟩ ← checkTail M S V.discount K E.numerators E.more
      return ⟨converges vanishes⟩
    else do K.checkInterval E.numerators (← sized K.size rational E.more) V.low V.high
  let ⟨holds⟩ ← show Check (Proof (V.Holds M)) from match known : V.horizon with
    | some T => do let ⟨within⟩ ← toHorizon T; return ⟨by simpa only [Value.Holds, known, same] using within⟩
    | none => do let ⟨within⟩ ← forEver (); return ⟨by simpa only [Value.Holds, known, funext same] using within⟩
  return ⟨sums, holds⟩
