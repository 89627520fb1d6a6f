import Checker.Graphs

/-! A window that suffices: every space of the graph shrinks to a line in time. -/

variable {M : Model} {without : Option Nat}

/-- The futures of the allowed histories that end in the suffix are multiples of one. -/
def OnOneLine (M : Model) (without : Option Nat) (suffix : Suffix) : Prop :=
  ∃ line : Test → Rat, ∀ h : History, h.avoids without ∧ h.endsIn suffix → ∃ c, ∀ t, M.joint h t = c * line t

theorem OnOneLine.settles {suffix} : OnOneLine M without suffix → M.Settles (·.avoids without) suffix
  | ⟨line, multiple⟩, h, h', member, member', t, t' => by
    obtain ⟨c, first⟩ := multiple h member
    obtain ⟨c', second⟩ := multiple h' member'
    rw [first, first, second, second]; clear first second multiple; grind

theorem OnOneLine.step {suffix} (step : Step) : OnOneLine M without suffix → OnOneLine M without (suffix.step step)
  | ⟨line, multiple⟩ => ⟨fun t => line (.step step t), fun _ ⟨avoids, ends⟩ => by
    obtain ⟨h, rfl, before⟩ := History.endsIn_step.1 ends
    exact (multiple h ⟨(M.allowed_or_zero avoids).1, before⟩).imp fun _ multiple t => multiple _⟩

theorem Covers.onOneLine {A suffix} (covers : Covers M A fun h => h.avoids without ∧ h.endsIn suffix)
    (line : A.dimension ≤ 1) : OnOneLine M without suffix := ⟨_, fun h member => (covers h member).multiple line⟩

/-- Accepts a space that covers all allowed histories. -/
def coversAllowed (P : Projection M) (without : Option Nat) (S : Space) :
    Check (Proof (Covers M S (·.avoids without))) := do
  let ⟨start⟩ ← require (P.sees S M.start) "window-start"
  let ⟨closed⟩ ← require (∀ step ∈ M.allowedSteps without, P.stepsInto S step S) "window-step"
  return ⟨fun h avoids => by
    induction h with
    | start => exact Projection.sees_sound start
    | state => contradiction
    | step earlier last ih =>
      obtain ⟨before, allowed | zero⟩ := M.allowed_or_zero avoids
      · exact Projection.stepsInto_sound (closed last allowed) (ih before)
      · exact .zero zero⟩

/-- Accepts a length that suffices. Space `i` shrinks to a line within `left i` steps. -/
def checkSuffices (P : Projection M) (without : Option Nat) (length : Nat) (S : Space) (G : Graph)
    (entries : Std.HashMap Suffix Nat) (left : Nat → Nat) : Check (Proof (M.Suffices (·.avoids without) length)) := do
  let ⟨all⟩ ← coversAllowed P without S
  let allowed := M.allowedSteps without
  let ⟨settles⟩ ← require (rule := "settles") <| allBelow G.spaces.size fun i =>
    (G.space i).dimension ≤ 1 ∨ 0 < left i ∧
    ∀ step ∈ allowed, left (G.target M i step) < left i ∧ P.stepsInto (G.space i) step (G.space (G.target M i step))
  if zero : length = 0 then
    let ⟨line⟩ ← require (S.dimension ≤ 1) "no-memory"
    return ⟨fun _ _ => (Covers.onOneLine (fun h member => all h member.1) line).settles⟩
  else
  let byObservation (o : Nat) := entries.getD (.observation o) G.spaces.size
  let entry (step : Step) :=
    if length % 2 = 1 ∨ .observation step.observation ∈ entries then byObservation step.observation
    else entries.getD (.step .empty step) G.spaces.size
  let ⟨enters⟩ ← require (rule := "window-length") <|
    ∀ step ∈ allowed, left (entry step) ≤ (length - 1) / 2 ∧ P.stepsInto S step (G.space (entry step))
  return ⟨by
    have settles (i) := if inRange : i < G.spaces.size then of_decide_eq_true (allBelow_iff.1 settles i inRange)
      else .inl (by rw [Graph.space, getD_beyond (by omega)]; exact Nat.zero_le _)
    -- A suffix with `k` steps still to come is on one line, or in a space that has at most `k` steps left.
    let Ready (suffix k) := OnOneLine M without suffix ∨
      ∃ i, left i ≤ k ∧ Covers M (G.space i) fun h => h.avoids without ∧ h.endsIn suffix
    have begins {suffix : Suffix} (i)
        (last : ∀ h : History, h.endsIn suffix → ∃ earlier step, h = .step earlier step ∧ entry step = i) :
        Ready suffix ((length - 1) / 2) := by
      by_cases used : ∃ step ∈ allowed, entry step = i
      · obtain ⟨some, isAllowed, isEntry⟩ := used
        refine .inr ⟨i, isEntry ▸ (enters some isAllowed).1, fun h ⟨avoids, ends⟩ => ?_⟩
        obtain ⟨earlier, step, rfl, same⟩ := last h ends
        obtain ⟨before, isAllowed | zero⟩ := M.allowed_or_zero avoids
        · exact same ▸ Projection.stepsInto_sound (enters step isAllowed).2 (all earlier before)
        · exact .zero zero
      · refine .inl ⟨fun _ => 0, fun h ⟨avoids, ends⟩ => ⟨0, fun t => ?_⟩⟩
        obtain ⟨earlier, step, rfl, same⟩ := last h ends
        rw [(M.allowed_or_zero avoids).2.resolve_left (fun isAllowed => used ⟨step, isAllowed, same⟩) t, Rat.mul_zero]
    have onward {suffix k} (step) : Ready suffix (k + 1) → Ready (suffix.step step) k := by
      rintro (line | ⟨i, few, covers⟩)
      · exact .inl (line.step step)
      rcases settles i with line | ⟨-, moves⟩
      · exact .inl ((covers.onOneLine line).step step)
      by_cases isAllowed : step ∈ allowed
      · refine .inr ⟨G.target M i step, by have := (moves step isAllowed).1; omega, fun _ ⟨avoids, ends⟩ => ?_⟩
        obtain ⟨h, rfl, before⟩ := History.endsIn_step.1 ends
        exact Projection.stepsInto_sound (moves step isAllowed).2 (covers h ⟨(M.allowed_or_zero avoids).1, before⟩)
      · refine .inl ⟨fun _ => 0, fun _ ⟨avoids, ends⟩ => ⟨0, fun t => ?_⟩⟩
        obtain ⟨h, rfl, -⟩ := History.endsIn_step.1 ends
        rw [(M.allowed_or_zero avoids).2.resolve_left isAllowed t, Rat.mul_zero]
    have ready (suffix : Suffix) : ∀ n k, suffix.length = some (n + 1) → n + 1 + 2 * k = length → Ready suffix k := by
      induction suffix with
      | empty | start => simp [Suffix.length]
      | observation o =>
        intro n k one total
        have : n = 0 := by simpa [Suffix.length] using one
        refine (show (length - 1) / 2 = k by omega) ▸ begins (byObservation o) fun h ends => ?_
        cases h <;> simp only [History.endsIn, Bool.false_eq_true, decide_eq_true_eq] at ends
        exact ⟨_, _, rfl, by rw [← ends]; exact if_pos (.inl (by omega))⟩
      | step earlier last ih =>
        intro n k known total
        obtain ⟨m, shorter, two⟩ := Option.map_eq_some_iff.1 known
        cases m with
        | succ m => exact onward last (ih m (k + 1) shorter (by omega))
        | zero =>
          refine (show (length - 1) / 2 = k by omega) ▸ begins (entry last) fun h ends => ?_
          obtain ⟨h, rfl, -⟩ := History.endsIn_step.1 ends
          exact ⟨_, _, rfl, rfl⟩
    intro suffix known
    rcases ready suffix (length - 1) 0 (by rw [known]; congr 1; omega) (by omega) with line | ⟨i, few, covers⟩
    · exact line.settles
    · exact (covers.onOneLine ((settles i).resolve_right fun ⟨positive, _⟩ => by omega)).settles⟩
