import Std.Data.HashSet.Basic
import Checker.Equations

/-!
Memories. That the list is complete is proved by induction on the history: the start has a listed memory, and each
step leads from a listed memory to another, or else has the probability 0.
-/

variable {M : Model} {A : Analysis}

/-- Finds the listed memory of a suffix, and shows that no listed suffix is an end of another. -/
structure Directory (A : Analysis) where
  owner : Suffix → Option Memory
  isInner : Suffix → Bool
  owns : ∀ suffix m, owner suffix = some m → m ∈ A.listed ∧ suffix ∈ m.suffixes
  finds : ∀ m ∈ A.listed, ∀ suffix ∈ m.suffixes, (owner suffix).isSome ∧ ∀ shorter ∈ suffix.shorterEnds, isInner shorter
  disjoint : A.listed.Pairwise fun m m' => ∀ h : History, ¬ (m.suffixes.any h.endsIn ∧ m'.suffixes.any h.endsIn)

/-- Accepts a list in which no history has two memories. -/
def Directory.of (A : Analysis) : Check (Directory A) := do
  let listed := A.listed.toArray
  let places : Std.HashMap Suffix Nat := .ofList (A.listed.zipIdx.flatMap fun (m, i) => m.suffixes.map (·, i))
  let inner : Std.HashSet Suffix := .ofList (A.listed.flatMap (·.suffixes.flatMap (·.shorterEnds)))
  let ⟨placed⟩ ← require (rule := "memory-once") <| ∀ item ∈ A.listed.zipIdx, ∀ suffix ∈ item.1.suffixes,
    places[suffix]? = some item.2 ∧ inner.contains suffix = false ∧
      ∀ shorter ∈ suffix.shorterEnds, inner.contains shorter
  have placed (i) (inRange : i < A.listed.length) :=
    placed (A.listed[i], i) (List.mem_zipIdx_iff_getElem?.2 (List.getElem?_eq_getElem inRange))
  return {
    owner := fun suffix => (places[suffix]?.bind (listed[·]?)).filter (suffix ∈ ·.suffixes)
    isInner := inner.contains
    owns := fun suffix m found => by
      simp only [Option.filter_eq_some_iff, Option.bind_eq_some_iff, listed, List.getElem?_toArray] at found
      obtain ⟨⟨i, -, isAt⟩, member⟩ := found
      exact ⟨List.mem_of_getElem? isAt, of_decide_eq_true member⟩
    finds := fun m member suffix isOwn => by
      obtain ⟨i, inRange, rfl⟩ := List.getElem_of_mem member
      have := placed i inRange suffix isOwn
      exact ⟨by simpa [this.1, listed, inRange] using isOwn, this.2.2⟩
    disjoint := List.pairwise_iff_getElem.2 fun i j hi hj before h ⟨first, second⟩ => by
      obtain ⟨one, isOne, endsOne⟩ := List.any_eq_true.1 first
      obtain ⟨two, isTwo, endsTwo⟩ := List.any_eq_true.1 second
      have ⟨atOne, outerOne, innerOne⟩ := placed i hi one isOne
      have ⟨atTwo, outerTwo, innerTwo⟩ := placed j hj two isTwo
      rcases History.suffixes_nested endsOne endsTwo with rfl | shorter | shorter
      · have : i = j := Option.some.inj (atOne.symm.trans atTwo); omega
      · simp [innerTwo _ shorter] at outerOne
      · simp [innerOne _ shorter] at outerTwo }

namespace Directory
variable (D : Directory A)

/-- The listed memory that has an end of this suffix. -/
def find (suffix : Suffix) : Option Memory := suffix.ends.findSome? D.owner

/-- Its rank, or 0. -/
def rank (suffix : Suffix) : Nat := ((D.find suffix).map (·.core.rank)).getD 0

theorem find_sound {suffix m} {h : History} (found : D.find suffix = some m) (ends : h.endsIn suffix) :
    m ∈ A.listed ∧ m.suffixes.any h.endsIn := by
  obtain ⟨shorter, isEnd, owned⟩ := List.exists_of_findSome?_eq_some found
  exact ⟨(D.owns _ _ owned).1, List.any_eq_true.2 ⟨shorter, (D.owns _ _ owned).2, History.endsIn_ends ends isEnd⟩⟩

/-- A suffix that is no shorter end of a listed one tells the memory of the histories that end in it. -/
theorem rank_sound {suffix} {h : History} (outer : D.isInner suffix = false) (ends : h.endsIn suffix) :
    A.rankAt h = D.rank suffix := by
  suffices A.listed.find? (fun m => m.suffixes.any h.endsIn) = D.find suffix by rw [Analysis.rankAt, this, rank]
  cases found : D.find suffix with
  | some m =>
    obtain ⟨member, has⟩ := D.find_sound found ends
    obtain ⟨before, after, split⟩ := List.append_of_mem member
    have disjoint := (List.pairwise_append.1 (split ▸ D.disjoint)).2.2
    exact List.find?_eq_some_iff_append.2 ⟨has, before, after, split, fun other isEarlier => by
      have := disjoint other isEarlier m (by simp) h
      simpa only [has, and_true, Bool.not_eq_true, Bool.not_eq_true'] using this⟩
  | none =>
    refine List.find?_eq_none.2 fun m member has => ?_
    obtain ⟨own, isOwn, endsOwn⟩ := List.any_eq_true.1 has
    have ⟨owned, inner⟩ := D.finds m member own isOwn
    have unowned := List.findSome?_eq_none_iff.1 found own
    rcases History.suffixes_nested endsOwn ends with rfl | shorter | shorter
    · simp [unowned (by simp [Suffix.ends])] at owned
    · simp [unowned (by simp [Suffix.ends, shorter])] at owned
    · simp [inner _ shorter] at outer

end Directory

instance (scheme : Scheme) (suffixes : List Suffix) : Decidable (scheme.Has suffixes) :=
  match scheme, suffixes with
  | .listed groups, _ => inferInstanceAs (Decidable (_ ∈ groups))
  | .last length, [suffix] => decidable_of_iff (suffix.length = some length) (by simp [Scheme.Has])
  | .last _, [] | .last _, _ :: _ :: _ => isFalse (by simp [Scheme.Has])

/-- Whether a suffix is in some memory of the scheme. -/
def Scheme.uses : Scheme → Suffix → Bool
  | .last length, suffix => suffix.length = some length
  | .listed groups, suffix => groups.any (suffix ∈ ·)

theorem Scheme.uses_of_has {scheme : Scheme} {group suffix} (has : scheme.Has group) (member : suffix ∈ group) :
    scheme.uses suffix := by
  cases scheme <;> simp only [Has, uses] at * <;> grind

/-- The space that the evidence gives for a memory. -/
def Evidence.space (evidence : Evidence) (m : Memory) : Space := evidence.byMemory.getD m.name {}

/-- Accepts a list of memories that has every history that can occur. -/
def checkComplete (C : Context M A.anyStart) (D : Directory A)
    (covers : ∀ m ∈ A.listed, Covers M (C.evidence.space m) (ending A.anyStart m.suffixes)) :
    Check (Proof (∀ h, h.counts A.anyStart → M.Possible h → ∃ m ∈ A.listed, m.suffixes.any h.endsIn)) := do
  let steps := M.steps
  let ⟨start⟩ ← require (D.find .start).isSome "cover"
  let ⟨onward⟩ ← require (rule := "cover") <| ∀ m ∈ A.listed, ∀ suffix ∈ m.suffixes, ∀ step ∈ steps,
    (D.find (.step suffix step)).isSome || C.projection.stepsInto (C.evidence.space m) step {}
  return ⟨fun h counts possible => by
    suffices (∀ t, M.joint h t = 0) ∨ ∃ m ∈ A.listed, m.suffixes.any h.endsIn from this.resolve_left (possible <| · _)
    clear possible
    have listed {suffix} {h : History} (found : (D.find suffix).isSome) (ends : h.endsIn suffix) :
        ∃ m ∈ A.listed, m.suffixes.any h.endsIn := ⟨_, D.find_sound (Option.some_get found).symm ends⟩
    induction h with
    | start | state => exact .inr (listed start rfl)
    | step earlier last ih =>
      by_cases isStep : last ∈ M.steps
      case neg => exact .inl (M.joint_no_step isStep earlier)
      rcases ih counts with impossible | ⟨m, member, has⟩
      · exact .inl fun t => impossible _
      obtain ⟨suffix, isOwn, ends⟩ := List.any_eq_true.1 has
      rcases Bool.or_eq_true_iff.1 (onward m member suffix isOwn last isStep) with found | stops
      · exact .inr (listed found (History.endsIn_step.2 ⟨_, rfl, ends⟩))
      · exact .inl (Projection.stepsInto_sound stops
          (covers m member earlier ⟨counts, suffix, isOwn, ends⟩)).of_zero_space⟩

/-- Accepts the claims about memories. -/
def checkMemories (A : Analysis) (C : Context M A.anyStart) : C.Run (Proof (A.MemoriesHold M)) := do
  let D ← Directory.of A
  let ⟨covers⟩ ← checkAll A.listed fun m => C.coversMemory (C.evidence.space m) m.suffixes
  let ⟨cores⟩ ← checkAll A.listed.attach fun m => C.modular.core m.1.core _ (covers m m.2)
  have cores (m) (member : m ∈ A.listed) := cores ⟨m, member⟩ (List.mem_attach ..)
  let ⟨occur⟩ ← require (∀ m ∈ A.listed, 0 < m.core.rank) "memory-count"
  let ⟨complete⟩ ← checkComplete C D covers
  let ⟨ofScheme⟩ ← require (∀ m ∈ A.memories, A.scheme.Has m.suffixes) "memory-list"
  let ⟨startups⟩ ← require (rule := "memory-list") <| ∀ m ∈ A.startups, ∃ whole ∈ m.suffixes,
    m.suffixes = [whole] ∧ whole.length = none ∧ ∀ suffix ∈ whole.ends, ¬ A.scheme.uses suffix
  let ⟨landmarks⟩ ← checkAll (m := Check) A.memories.attach (p := fun m => match m.1.predictions with
      | some listed => M.IsLandmark (ending A.anyStart m.1.suffixes) A.core.tests listed
      | none => 2 ≤ m.1.core.rank) fun ⟨m, member⟩ => by
    have member : m ∈ A.listed := List.mem_append_left _ member
    dsimp only
    exact match m.predictions with
      | none => require _ "landmark"
      | some listed => do
        let ⟨one⟩ ← require (m.core.rank = 1) "landmark"
        checkPredictions (covers m member) (one ▸ (cores m member).hasRank) _ listed
  let steps := M.steps
  let nextRank (m : Memory) (step : Step) := D.rank (.step (m.suffixes.headD .empty) step)
  let ⟨fixed⟩ ← require (rule := "next-memory") <| ∀ m ∈ A.memories, ∀ step ∈ steps, ∀ suffix ∈ m.suffixes,
    D.isInner (.step suffix step) = false ∧ D.rank (.step suffix step) = nextRank m step
  let ⟨count⟩ ← require (rule := "mpsr-parameters") <|
    A.mpsrParameters = (A.memories.map fun m => (steps.map fun step => m.core.rank * (nextRank m step + 1)).sum).sum
  return ⟨{
    complete, ofScheme, disjoint := D.disjoint
    cores := fun m member => ⟨cores m member, occur m member⟩
    startups := fun m member => by
      obtain ⟨whole, -, only, anchored, short⟩ := startups m member
      exact ⟨whole, only, anchored, fun _ has suffix isEnd used => short suffix isEnd (Scheme.uses_of_has has used)⟩
    landmarks := fun m member => landmarks ⟨m, member⟩ (List.mem_attach ..)
    mpsrParameters := ⟨nextRank, fun m member step isStep h has => by
      obtain ⟨suffix, isOwn, ends⟩ := List.any_eq_true.1 has
      have ⟨outer, same⟩ := fixed m member step isStep suffix isOwn
      exact (D.rank_sound outer (History.endsIn_step.2 ⟨_, rfl, ends⟩)).trans same, count⟩ }⟩
