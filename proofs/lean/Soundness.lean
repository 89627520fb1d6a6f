import Checker

/-!
# The checker, and why it can be believed

`check` is what the program runs. `check_sound` says that whatever it accepts is true, in the sense of
`Statements.lean`, and the theorems after it spell that out for each kind of claim.
-/

/-- Reads a certificate, and checks each claim that is in scope. -/
def check (certificate : Lean.Json) : Check Reading := do
  let reading ← readCertificate certificate
  let _ ← checkAll reading.parts checkPart
  return reading

variable {certificate : Lean.Json} {reading : Reading}

/-- If the checker accepts, it gives the claims that the reader finds in the file, and each of them holds. -/
theorem check_sound (accepted : check certificate = .ok reading) :
    readCertificate certificate = .ok reading ∧ ∀ part ∈ reading.parts, part.claim.Holds := by
  simp only [check, bind, Except.bind] at accepted
  split at accepted <;> try contradiction
  split at accepted <;> cases accepted
  rename_i proof _
  exact ⟨‹_›, proof.down⟩

/-- The checker accepts some certificate that makes this claim. -/
def Accepted (claim : Claim) : Prop :=
  ∃ certificate reading, check certificate = .ok reading ∧ ∃ part ∈ reading.parts, part.claim = claim

theorem Accepted.holds {claim} : Accepted claim → claim.Holds
  | ⟨_, _, accepted, part, member, same⟩ => same ▸ (check_sound accepted).2 part member

variable {M : Model} {A : Analysis}

/-- A set of histories has only one rank, so "the rank" means something. -/
theorem rank_unique {H first second} : M.HasRank H first → M.HasRank H second → first = second
  | ⟨_, one, size⟩, ⟨_, other, size'⟩ => size ▸ size' ▸ IsBasis.length_eq one other

/-- The rank from the start and from any state, the core tests and histories, and the size of the PSR. -/
theorem ranks_sound {further} (accepted : Accepted (.analysis M A further)) : A.RanksHold M.withoutRewards :=
  accepted.holds.1

/-- The memories: their cores, that their list is complete, their landmarks, and the memory PSR's size. -/
theorem memories_sound {further} (accepted : Accepted (.analysis M A further)) :
    A.MemoriesHold M.withoutRewards :=
  accepted.holds.2.1

/-- The rank with rewards. -/
theorem reward_rank_sound {rank} (accepted : Accepted (.analysis M A (.rewardRank rank))) :
    M.HasRank (fun _ => True) rank :=
  accepted.holds.2.2

/-- The ranks and the memories when tests may end in rewards. -/
theorem reward_memories_sound {B} (accepted : Accepted (.analysis M A (.rewardMemories B))) :
    B.RanksHold M ∧ B.MemoriesHold M :=
  accepted.holds.2.2

/-- The listed suffixes are exactly the shortest landmarks up to the length. -/
theorem landmarks_sound {length listed} (accepted : Accepted (.analysis M A (.landmarks length listed)))
    (suffix) :
    suffix ∈ listed.map (·.1) ↔
      (∃ n ≤ length, suffix.length = some n) ∧ M.withoutRewards.IsShortestLandmark A.anyStart suffix :=
  accepted.holds.2.2.1 suffix

/-- An equation that is verified is true, and one that is refuted is false. -/
theorem equation_sound {memory left right verified}
    (accepted : Accepted (.analysis M A (.equation memory left right verified))) :
    verified ↔ M.withoutRewards.Satisfies (ending A.anyStart memory) left right :=
  accepted.holds.2.2

/-- A list that is verified is a core set, and one that is refuted is none. -/
theorem core_set_sound {memory tests completion verified}
    (accepted : Accepted (.analysis M A (.coreSet memory tests completion verified))) :
    verified ↔ M.withoutRewards.IsCoreSet (ending A.anyStart memory) tests :=
  accepted.holds.2.2.1

/-- Models that are verified are equivalent, and those that are refuted are not. -/
theorem equivalence_sound {candidate verified} (accepted : Accepted (.equivalence M candidate verified)) :
    verified ↔ Equivalent M candidate :=
  accepted.holds.2

/-- A controller's value, exact or in an interval. With no horizon, its series also converges. -/
theorem value_sound {V} (accepted : Accepted (.value M V)) : V.Holds M :=
  accepted.holds.2

/-- The shortest window that suffices, or that none does, and the number of predictive states. -/
theorem window_sound {W} (accepted : Accepted (.window M W)) : W.Holds M :=
  accepted.holds.2
