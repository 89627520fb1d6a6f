import Statements

/-! How the suffixes of one history are related. -/

/-- The suffix and each shorter end of it. -/
def Suffix.ends (suffix : Suffix) : List Suffix := suffix :: suffix.shorterEnds

@[simp] theorem History.endsIn_empty (h : History) : h.endsIn .empty = true := by cases h <;> rfl

theorem History.endsIn_step {h : History} {suffix step} :
    h.endsIn (.step suffix step) ↔ ∃ earlier, h = .step earlier step ∧ earlier.endsIn suffix := by
  cases h <;> simp [endsIn] <;> grind

theorem Suffix.empty_mem_ends (suffix : Suffix) : .empty ∈ suffix.ends := by
  cases suffix <;> simp [ends, shorterEnds]

theorem Suffix.step_mem_shorterEnds {shorter suffix : Suffix} (member : shorter ∈ suffix.shorterEnds) (step) :
    shorter.step step ∈ (suffix.step step).shorterEnds := by
  simp [shorterEnds, member]

/-- A history that ends in a suffix ends in each end of it. -/
theorem History.endsIn_ends {h : History} {suffix shorter} (ends : h.endsIn suffix) (member : shorter ∈ suffix.ends) :
    h.endsIn shorter := by
  induction suffix generalizing h shorter with
  | step earlier last ih =>
    obtain ⟨before, rfl, endsBefore⟩ := endsIn_step.1 ends
    simp only [Suffix.ends, Suffix.shorterEnds, List.mem_cons, List.mem_append, List.mem_map, List.not_mem_nil]
      at member ih
    rcases member with rfl | ⟨cut, member, rfl⟩ | rfl | rfl | impossible
    · assumption
    · simpa [endsIn] using ih endsBefore (.inr member)
    · simp [endsIn]
    · simp
    · contradiction
  | _ => simp [Suffix.ends, Suffix.shorterEnds] at member <;> grind [endsIn_empty]

/-- Of two suffixes of one history, one is an end of the other. -/
theorem History.suffixes_nested {h : History} {first second} (one : h.endsIn first) (two : h.endsIn second) :
    first = second ∨ first ∈ second.shorterEnds ∨ second ∈ first.shorterEnds := by
  induction h generalizing first second with
  | step earlier last ih =>
    cases first <;> cases second <;> simp_all [endsIn, Suffix.shorterEnds]
  | _ => cases first <;> cases second <;> simp_all [endsIn, Suffix.shorterEnds]

theorem ending_one {anyStart suffix h} : ending anyStart [suffix] h ↔ h.counts anyStart ∧ h.endsIn suffix := by
  simp [ending]

theorem ending_step {anyStart suffix step h} :
    ending anyStart [.step suffix step] h ↔ ∃ earlier, h = .step earlier step ∧ ending anyStart [suffix] earlier := by
  simp only [ending_one, History.endsIn_step]
  grind [History.counts]

theorem ending_ends {anyStart} {suffix shorter : Suffix} (member : shorter ∈ suffix.ends) (h)
    (ends : ending anyStart [suffix] h) : ending anyStart [shorter] h :=
  ending_one.2 ⟨ends.1, History.endsIn_ends (ending_one.1 ends).2 member⟩
