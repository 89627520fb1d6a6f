import Checker.Ranks

/-! That no shorter window suffices, or none at all: two histories that end alike have independent futures. -/

variable {M : Model} {H : History → Prop}

/-- The two futures are independent. -/
def Apart (first second : Test → Rat) : Prop := ∀ a b, (∀ t, a * first t + b * second t = 0) → a = 0 ∧ b = 0

theorem IsMinor.apart {h h' tests} (minor : IsMinor M [h, h'] tests) :
    Apart (M.joint h) (M.joint h') := fun a b zero => by
  have := minor.independent.transpose minor.square (fun j => if j = 0 then a else b) fun t _ => by
    simpa [combination, sum, Rat.zero_add] using zero t
  exact ⟨this 0 (by simp), this 1 (by simp)⟩

/-- A suffix in which two histories with independent futures end does not settle. -/
theorem Apart.not_settles {h h' suffix} (apart : Apart (M.joint h) (M.joint h')) (one : H h ∧ h.endsIn suffix)
    (two : H h' ∧ h'.endsIn suffix) : ¬ M.Settles H suffix := fun settles => by
  have zero (t) : M.joint h t = 0 := by
    have := (apart (M.joint h' t) (-M.joint h t) fun t' => by have := settles h h' one two t t'; clear settles; grind).2
    clear settles; grind
  have := (apart 1 0 fun t => by rw [zero]; clear zero settles; grind).1
  contradiction

/-- If a window suffices, every suffix that is as long or longer settles. -/
theorem Model.Suffices.settles {length n} {suffix : Suffix} (enough : M.Suffices H length)
    (known : suffix.length = some n)
    (long : length ≤ n) : M.Settles H suffix := by
  have cut (suffix : Suffix) : ∀ n length, suffix.length = some n → length ≤ n →
      ∃ last ∈ suffix.ends, last.length = some length := by
    clear known
    induction suffix with
    | step earlier step ih =>
      intro n length known long
      obtain ⟨m, shorter, rfl⟩ := Option.map_eq_some_iff.1 known
      match length with
      | 0 => exact ⟨_, Suffix.empty_mem_ends _, rfl⟩
      | 1 => exact ⟨.observation step.observation, by simp [Suffix.ends, Suffix.shorterEnds], rfl⟩
      | k + 2 =>
        obtain ⟨last, isEnd, size⟩ := ih m k shorter (by omega)
        refine ⟨last.step step, ?_, by simp [Suffix.length, size]⟩
        rcases List.mem_cons.1 isEnd with rfl | isEnd
        · exact List.mem_cons_self
        · exact List.mem_cons_of_mem _ (Suffix.step_mem_shorterEnds isEnd step)
    | _ => simp [Suffix.ends, Suffix.shorterEnds, Suffix.length] <;> omega
  obtain ⟨last, isEnd, size⟩ := cut suffix n length known long
  exact fun h h' one two =>
    enough last size h h' ⟨one.1, History.endsIn_ends one.2 isEnd⟩ ⟨two.1, History.endsIn_ends two.2 isEnd⟩

/-- The last `length` symbols of a history, if it has so many. -/
def History.last : History → (length : Nat) → Suffix
  | .step _ latest, 1 => .observation latest.observation
  | .step earlier latest, length + 2 => .step (earlier.last length) latest
  | _, _ => .empty

/-- Accepts two histories that show that no window below `length` suffices. -/
def checkNoShorter (N : Modular M) [DecidablePred H] (length : Nat) (h h' : History) (tests : List Test) :
    Check (Proof (∀ shorter < length, ¬ M.Suffices H shorter)) := do
  let suffix := h.last (length - 1)
  let ⟨ends⟩ ← require (suffix.length = some (length - 1) ∧ (H h ∧ h.endsIn suffix) ∧ H h' ∧ h'.endsIn suffix)
    "same-ending"
  let ⟨minor⟩ ← (N.minor [h, h'] tests).run' {}
  return ⟨fun shorter below enough => minor.apart.not_settles ends.2.1 ends.2.2 (enough.settles ends.1 (by omega))⟩

/-! ## Loops -/

/-- The loop `n` times. -/
def repeated (loop : List Step) (n : Nat) : List Step := (List.replicate n loop).flatten

/-- What is left of a future after some steps. -/
def shifted (future : Test → Rat) (steps : List Step) (t : Test) : Rat := future (steps.foldr .step t)

theorem shifted_add (future loop m n t) :
    shifted future (repeated loop (m + n)) t = shifted future (repeated loop m) ((repeated loop n).foldr .step t) := by
  simp only [shifted, repeated, ← List.replicate_append_replicate, List.flatten_append, List.foldr_append]

theorem Model.joint_foldl (M : Model) (h : History) (steps) :
    M.joint (steps.foldl .step h) = shifted (M.joint h) steps := by
  induction steps generalizing h with
  | nil => rfl
  | cons step rest ih => exact ih (.step h step)

/-- A future that stays in a space under a loop, and dies at all, dies within its dimension in rounds. -/
theorem dies_early {A : Space} {future loop} (stays : ∀ n, Within M A (shifted future (repeated loop n))) (m)
    (dies : ∀ t, shifted future (repeated loop m) t = 0) : ∀ t, shifted future (repeated loop A.dimension) t = 0 := by
  have stayDead {m n} (dies : ∀ t, shifted future (repeated loop m) t = 0) (later : m ≤ n) (t) :
      shifted future (repeated loop n) t = 0 := by
    rw [← Nat.add_sub_cancel' later, shifted_add, dies]
  induction m with
  | zero => exact stayDead dies (Nat.zero_le _)
  | succ m ih =>
    by_cases earlier : ∀ t, shifted future (repeated loop m) t = 0
    · exact ih earlier
    obtain ⟨t, alive⟩ := Classical.not_forall.1 earlier
    -- The futures after 0 to `m` rounds are independent: `m − j` more rounds kill all those after round `j`.
    have independent :
        Independent (fun t n => shifted future (repeated loop n) t) (fun _ => True) (List.range (m + 1)) := by
      intro weight zero j
      induction j using Nat.strongRecOn with | _ j before
      intro inRange
      have := zero ((repeated loop (m - j)).foldr .step t) trivial
      simp only [combination, ← shifted_add, List.length_range] at this inRange before
      rw [sum_single j fun i below differs => by
        rcases Nat.lt_or_gt_of_ne differs with less | more
        · rw [before i less below, Rat.zero_mul]
        · rw [stayDead dies (by simp [below]; omega), Rat.mul_zero]] at this
      rw [if_pos inRange, show (List.range (m + 1))[j]! + (m - j) = m by simp [inRange]; omega] at this
      exact (Rat.mul_eq_zero.1 this).resolve_right alive
    have := independent.length_le (fun _ _ => trivial)
      (Within.factors (rows := fun _ => True) fun n _ => stays n).transpose
    exact stayDead dies (by simpa using this)

/-- Accepts spaces through which the steps lead in turn, from `A` to `last`. -/
def leadsThrough (last : Space) : (A : Space) → (steps : List Step) → List Space →
    Check (Proof (∀ future, Within M A future → Within M last (shifted future steps)))
  | A, [step], [] => do
    let ⟨leads⟩ ← require ((Projection.identity M).stepsInto A step last) "loop-states"
    return ⟨fun _ within => Projection.stepsInto_sound leads within⟩
  | A, step :: rest, B :: later => do
    let ⟨leads⟩ ← require ((Projection.identity M).stepsInto A step B) "loop-states"
    let ⟨onward⟩ ← leadsThrough last B rest later
    return ⟨fun _ within => onward _ (Projection.stepsInto_sound leads within)⟩
  | _, _, _ => throw (.refused "loop")

/-- The span of some states. -/
def Space.ofStates (states : List Nat) : Space :=
  let distinct := (Std.HashMap.ofList (states.map (·, ()))).keys
  ⟨distinct.toArray.map fun s => [(s, 1)], .ofList distinct.zipIdx⟩

theorem History.foldl_ends {without suffix} {h : History} {steps : List Step}
    (member : h.avoids without ∧ h.endsIn suffix)
    (allowed : ∀ step ∈ steps, without ≠ some step.observation) :
    (steps.foldl History.step h).avoids without ∧ (steps.foldl History.step h).endsIn (steps.foldl .step suffix) := by
  induction steps generalizing h suffix with
  | nil => exact member
  | cons step rest ih =>
    exact ih (by simp [avoids, endsIn, member, allowed step]) fun other isLater => allowed other (by simp [isLater])

/-- Accepts a loop, no power of which settles. `A` and `later` are the spans of the states before each of its steps. -/
def checkLoop (N : Modular M) (without : Option Nat) (loop : List Step) (h h' : History) (tests : List Test)
    (A : Space) (later : List Space) :
    Check (Proof (∀ n, ¬ M.Settles (·.avoids without) ((repeated loop n).foldl .step .empty))) := do
  let ⟨allowed⟩ ← require (h.avoids without ∧ h'.avoids without ∧ ∀ step ∈ loop, without ≠ some step.observation)
    "allowed"
  let ⟨begin⟩ ← require (∀ g ∈ [h, h'], (Projection.identity M).sees A (M.vector g)) "loop-states"
  let ⟨returns⟩ ← leadsThrough (M := M) A A loop later
  let rounds := repeated loop A.dimension
  let ⟨minor⟩ ← (N.minor [rounds.foldl .step h, rounds.foldl .step h'] tests).run' {}
  return ⟨fun n => by
    have ends {g : History} (avoids : g.avoids without) :=
      have steps (n step) (member : step ∈ repeated loop n) := allowed.2.2 step (by simp [repeated] at member; grind)
      History.foldl_ends ⟨(History.foldl_ends ⟨avoids, g.endsIn_empty⟩ (steps A.dimension)).1, History.endsIn_empty _⟩
        (steps n)
    refine Apart.not_settles (fun a b zero => minor.apart a b ?_) (ends allowed.1) (ends allowed.2.1)
    let future (t : Test) := a * M.joint h t + b * M.joint h' t
    have first : Within M A future := by
      have each (i : Nat) : Within M A (M.future (M.vector (if i = 0 then h else h'))) :=
        Projection.sees_sound (begin _ (by split <;> simp))
      exact (Within.combine each [(0, a), (1, b)]).congr fun t => by simp [future, dot, M.future_vector, Rat.add_zero]
    have stays (n) : Within M A (shifted future (repeated loop n)) := by
      induction n with
      | zero => exact first
      | succ n ih => exact (returns _ ih).congr fun t => by rw [shifted_add]; simp [repeated, shifted]
    simp only [M.joint_foldl] at zero ⊢
    exact dies_early stays (A.dimension + n) fun t => (shifted_add ..).trans (zero t)⟩

/-- Powers of a loop that is not empty are longer than any window. -/
theorem no_window {loop : List Step} (nonempty : loop ≠ [])
    (never : ∀ n, ¬ M.Settles H ((repeated loop n).foldl .step .empty))
    (length) : ¬ M.Suffices H length := fun enough => by
  have size (steps : List Step) (suffix : Suffix) :
      (steps.foldl .step suffix).length = suffix.length.map (· + 2 * steps.length) := by
    induction steps generalizing suffix with
    | nil => simp
    | cons step rest ih => rw [List.foldl_cons, ih, Suffix.length, Option.map_map]; congr 1; funext n; simp; omega
  refine never length (enough.settles (size ..) ?_)
  have := Nat.le_mul_of_pos_right length (List.length_pos_iff.2 nonempty)
  simp [repeated]; omega
