import Failure

/-!
A check returns a proof of what it has checked. Proofs are erased when the program is compiled, so they cost no
time, and a check that could accept something false does not compile.
-/

/-- A proof of `p`, as a value that a check can return. -/
abbrev Proof (p : Prop) := PLift p

/-- Decides `p`, and returns its proof or refuses by `rule`. -/
def require (p : Prop) [Decidable p] (rule : String) : Check (Proof p) :=
  if holds : p then pure ⟨holds⟩ else throw (.refused rule)

/-- Checks each item of a list. -/
@[specialize] def checkAll {m : Type → Type} [Monad m] {Item : Type} {p : Item → Prop} :
    (items : List Item) → ((item : Item) → m (Proof (p item))) → m (Proof (∀ item ∈ items, p item))
  | [], _ => pure ⟨by simp⟩
  | first :: rest, check => do
    let ⟨one⟩ ← check first
    let ⟨others⟩ ← checkAll rest check
    return ⟨List.forall_mem_cons.2 ⟨one, others⟩⟩
