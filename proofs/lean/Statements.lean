/-!
# What the claims mean

This file is trusted, and holds only definitions. `Nat` is 0, 1, 2, … and `Rat` the exact fractions. `f x` is
f(x), `A → B` is a function or an implication, and `Prop` is a statement. A `structure` of statements holds if
all its lines do. States, actions and observations are numbered from 0.
-/

/-! ## Models and probabilities -/

/-- A sparse row vector, as pairs of a position and an entry. Entries at one position add up. -/
abbrev Row := List (Nat × Rat)

/-- The product of a row vector and a column vector. -/
def dot : Row → (Nat → Rat) → Rat
  | [], _ => 0
  | (position, entry) :: rest, column => entry * column position + dot rest column

/-- `term 0 + … + term (count - 1)`. -/
def sum : (count : Nat) → (term : Nat → Rat) → Rat
  | 0, _ => 0
  | count + 1, term => sum count term + term count

/-- An action, and the observation that follows it. -/
structure Step where
  (action observation : Nat)
  deriving DecidableEq, Hashable

/-- A history begins at the model's start or in a given state, and grows at its end. -/
inductive History | start | state (state : Nat) | step (earlier : History) (last : Step)
  deriving DecidableEq, Hashable, Inhabited

/-- A test grows at its front. It may end by asking for an action's reward. -/
inductive Test | empty | reward (action : Nat) | step (first : Step) (rest : Test)
  deriving DecidableEq, Hashable, Inhabited

/-- A linear system: a POMDP, an HMM or a PSR. `operator step s` is row `s` of the matrix `G[a,o]`. -/
structure Model where
  (states actions observations : Nat)
  start : Row
  final : Nat → Rat
  reward : (action state : Nat) → Rat
  operator : Step → (state : Nat) → Row

/-- The outcome vector `u(t) = G[t] f`, with `R[a]` for `f` after a reward. What the model lacks counts 0. -/
def Model.outcome (M : Model) : Test → (state : Nat) → Rat
  | .empty, s => if s < M.states then M.final s else 0
  | .reward a, s => if s < M.states ∧ a < M.actions then M.reward a s else 0
  | .step first rest, s =>
    if s < M.states ∧ first.action < M.actions ∧ first.observation < M.observations
    then dot (M.operator first s) (M.outcome rest) else 0

/-- `Pr(h t) = b G[h] G[t] f`: the probability of the observations of `h` and then `t`, given the actions. -/
def Model.joint (M : Model) : History → Test → Rat
  | .start, t => dot M.start (M.outcome t)
  | .state s, t => M.outcome t s
  | .step earlier last, t => M.joint earlier (.step last t)

/-- The history can occur. -/
def Model.Possible (M : Model) (h : History) : Prop := M.joint h .empty ≠ 0

/-- `Pr(t | h)`. -/
def Model.prediction (M : Model) (h : History) (t : Test) : Rat := M.joint h t / M.joint h .empty

/-- Probabilities sum to 1, at the start and over the observations that follow each action. -/
def Model.SumsToOne (M : Model) : Prop :=
  M.joint .start .empty = 1 ∧ ∀ a < M.actions, ∀ s < M.states,
    sum M.observations (fun o => M.outcome (.step ⟨a, o⟩ .empty) s) = M.final s

/-- Every step of the model. -/
def Model.steps (M : Model) : List Step :=
  (List.range M.actions).flatMap fun a => (List.range M.observations).map fun o => ⟨a, o⟩

/-- Whether no entry is negative and `f` is all ones. No claim assumes it, but a verdict says if it fails. -/
def Model.isPOMDP (M : Model) : Bool :=
  M.start.all (0 ≤ ·.2) && M.steps.all fun step =>
    (List.range M.states).all fun s => M.final s = 1 && (M.operator step s).all (0 ≤ ·.2)

/-- Both models give every sequence the same probability, and the same expected rewards after it. -/
def Equivalent (M N : Model) : Prop := ∀ t, M.joint .start t = N.joint .start t

/-! ## Sets of histories -/

/-- The end of a history. It may begin with an observation, or with the start if it is a whole history. -/
inductive Suffix | empty | start | observation (o : Nat) | step (earlier : Suffix) (last : Step)
  deriving DecidableEq, Hashable

/-- The number of actions and observations in a suffix, or nothing if it begins with the start. -/
def Suffix.length : Suffix → Option Nat
  | .empty => some 0
  | .start => none
  | .observation _ => some 1
  | .step earlier _ => earlier.length.map (· + 2)

/-- The suffixes that are left when one or more symbols are cut from the front, longest first. -/
def Suffix.shorterEnds : Suffix → List Suffix
  | .empty => []
  | .start | .observation _ => [.empty]
  | .step earlier last => earlier.shorterEnds.map (.step · last) ++ [.observation last.observation, .empty]

/-- Whether a history ends in a suffix. -/
def History.endsIn : History → Suffix → Bool
  | _, .empty | .start, .start | .state _, .start => true
  | .step _ last, .observation o => last.observation = o
  | .step earlier last, .step shorter last' => last = last' && earlier.endsIn shorter
  | _, _ => false

/-- Whether a history counts: it begins at the model's start, unless `anyStart` lets it begin anywhere. -/
def History.counts (anyStart : Bool) : History → Bool
  | .start => true
  | .state _ => anyStart
  | .step earlier _ => earlier.counts anyStart

/-- The histories that count and end in one of the suffixes. With `[.empty]`, that is all that count. -/
abbrev ending (anyStart : Bool) (suffixes : List Suffix) (h : History) : Prop :=
  h.counts anyStart ∧ ∃ suffix ∈ suffixes, h.endsIn suffix

/-! ## Core sets, ranks, landmarks and equations -/

/-- `weight 0 × value items[0] + weight 1 × value items[1] + …`. -/
def combination {Item} [Inhabited Item] (weight : Nat → Rat) (items : List Item) (value : Item → Rat) : Rat :=
  sum items.length fun j => weight j * value items[j]!

/-- `core` is a basis of the columns of the matrix `D`, cut down to the given rows and columns. -/
structure IsBasis {R C} [Inhabited C] (D : R → C → Rat) (rows : R → Prop) (columns : C → Prop)
    (core : List C) : Prop where
  among : ∀ c ∈ core, columns c
  spans : ∀ c, columns c → ∃ weight, ∀ r, rows r → D r c = combination weight core (D r)
  independent : ∀ weight, (∀ r, rows r → combination weight core (D r) = 0) → ∀ j < core.length, weight j = 0

/-- Core tests for the histories `H`: independent tests, of which every test is one fixed combination. -/
def Model.IsCoreSet (M : Model) (H : History → Prop) (tests : List Test) : Prop :=
  IsBasis M.joint H (fun _ => True) tests

/-- The rank of the system-dynamics matrix at the histories `H`: the size of a core set. -/
def Model.HasRank (M : Model) (H : History → Prop) (rank : Nat) : Prop :=
  ∃ tests, M.IsCoreSet H tests ∧ tests.length = rank

/-- A rank, with as many core tests and core histories. -/
structure Core where
  rank : Nat
  tests : List Test
  histories : List History

/-- The tests are a basis of the columns at the histories `H`, and the histories a basis of the rows. -/
structure Core.Holds (core : Core) (M : Model) (H : History → Prop) : Prop where
  tests : M.IsCoreSet H core.tests
  histories : IsBasis (fun t h => M.joint h t) (fun _ => True) H core.histories
  rank : core.tests.length = core.rank ∧ core.histories.length = core.rank

/-- A combination of tests, as pairs of a test and its coefficient. -/
abbrev Terms := List (Test × Rat)

/-- The equation `left = right` between predictions is true at every history of `H` that can occur. -/
def Model.Satisfies (M : Model) (H : History → Prop) (left right : Terms) : Prop :=
  ∀ h, H h → M.Possible h →
    (left.map fun (t, c) => c * M.prediction h t).sum = (right.map fun (t, c) => c * M.prediction h t).sum

/-- `H` is a landmark: it has rank 1, and fixes the predictions of `tests` as listed, or at 0 if unlisted. -/
structure Model.IsLandmark (M : Model) (H : History → Prop) (tests : List Test) (listed : Terms) : Prop where
  rank : M.HasRank H 1
  listedOnce : (listed.map (·.1)).Nodup ∧ ∀ pair ∈ listed, pair.1 ∈ tests
  predicts : ∀ h, H h → M.Possible h → ∀ t ∈ tests, M.prediction h t = (listed.lookup t).getD 0

/-- The suffix has rank 1, and no shorter end of it has. -/
def Model.IsShortestLandmark (M : Model) (anyStart : Bool) (suffix : Suffix) : Prop :=
  M.HasRank (ending anyStart [suffix]) 1 ∧
    ∀ shorter ∈ suffix.shorterEnds, ¬ M.HasRank (ending anyStart [shorter]) 1

/-! ## Analyses -/

/-- What is remembered of a history: its last `length` symbols, or the listed group in which it ends. -/
inductive Scheme | last (length : Nat) | listed (groups : List (List Suffix))

/-- These suffixes are one memory of the scheme. -/
def Scheme.Has : Scheme → List Suffix → Prop
  | .last length, suffixes => ∃ suffix, suffixes = [suffix] ∧ suffix.length = some length
  | .listed groups, suffixes => suffixes ∈ groups

/-- A memory, with its core. It has predictions if it is said to be a landmark. -/
structure Memory where
  name : String
  suffixes : List Suffix
  core : Core
  predictions : Option Terms

/-- The claims that every certificate about one model makes. -/
structure Analysis where
  anyStart : Bool
  core : Core
  scheme : Scheme
  (memories startups : List Memory)
  (anyStartRank psrParameters mpsrParameters : Nat)

/-- The memories of both kinds: those of the scheme, and the start-up memories of histories that have none. -/
def Analysis.listed (A : Analysis) : List Memory := A.memories ++ A.startups

/-- The rank of a history's memory, or 0 if that is not listed. -/
def Analysis.rankAt (A : Analysis) (h : History) : Nat :=
  ((A.listed.find? fun m => m.suffixes.any h.endsIn).map (·.core.rank)).getD 0

/-- The claims about the whole model. -/
structure Analysis.RanksHold (A : Analysis) (M : Model) : Prop where
  sumsToOne : M.SumsToOne
  core : A.core.Holds M (ending A.anyStart [.empty])
  anyStartRank : M.HasRank (fun _ => True) A.anyStartRank
  psrParameters : A.psrParameters = M.actions * M.observations * A.core.rank * (A.core.rank + 1)

/-- The claims about memories. Each has a positive rank, and the list misses none that can occur. -/
structure Analysis.MemoriesHold (A : Analysis) (M : Model) : Prop where
  cores : ∀ m ∈ A.listed, m.core.Holds M (ending A.anyStart m.suffixes) ∧ 0 < m.core.rank
  complete : ∀ h, h.counts A.anyStart → M.Possible h → ∃ m ∈ A.listed, m.suffixes.any h.endsIn
  disjoint : A.listed.Pairwise fun m m' => ∀ h : History,
    ¬ (m.suffixes.any h.endsIn ∧ m'.suffixes.any h.endsIn)
  ofScheme : ∀ m ∈ A.memories, A.scheme.Has m.suffixes
  startups : ∀ m ∈ A.startups, ∃ whole, m.suffixes = [whole] ∧ whole.length = none ∧
    ∀ group, A.scheme.Has group → ∀ suffix ∈ whole :: whole.shorterEnds, suffix ∉ group
  landmarks : ∀ m ∈ A.memories, match m.predictions with
    | some listed => M.IsLandmark (ending A.anyStart m.suffixes) A.core.tests listed
    | none => 2 ≤ m.core.rank
  mpsrParameters : ∃ nextRank : Memory → Step → Nat,
    (∀ m ∈ A.memories, ∀ step ∈ M.steps, ∀ h, m.suffixes.any h.endsIn →
      A.rankAt (.step h step) = nextRank m step) ∧
    A.mpsrParameters =
      (A.memories.map fun m => (M.steps.map fun step => m.core.rank * (nextRank m step + 1)).sum).sum

/-- The claim that a certificate may add to an analysis. `verified` is false for a refutation. -/
inductive Further
  | nothing
  | rewardRank (rank : Nat)
  | rewardMemories (withRewards : Analysis)
  | landmarks (length : Nat) (listed : List (Suffix × Terms))
  | equation (memory : List Suffix) (left right : Terms) (verified : Bool)
  | coreSet (memory : List Suffix) (tests completion : List Test) (verified : Bool)

/-- The same model with no rewards, so that only the tests of observations count. -/
def Model.withoutRewards (M : Model) : Model := { M with reward := fun _ _ => 0 }

/-- What each further claim means. Only in the first two may a test end in a reward. -/
def Further.Holds (A : Analysis) (withRewards : Model) : Further → Prop :=
  let M := withRewards.withoutRewards
  fun
  | .nothing => True
  | .rewardRank rank => withRewards.HasRank (fun _ => True) rank
  | .rewardMemories B => B.RanksHold withRewards ∧ B.MemoriesHold withRewards
  | .landmarks length listed =>
    (∀ suffix, suffix ∈ listed.map (·.1) ↔
      (∃ n ≤ length, suffix.length = some n) ∧ M.IsShortestLandmark A.anyStart suffix) ∧
    (listed.map (·.1)).Nodup ∧ ∀ pair ∈ listed, M.IsLandmark (ending A.anyStart [pair.1]) A.core.tests pair.2
  | .equation memory left right verified => verified ↔ M.Satisfies (ending A.anyStart memory) left right
  | .coreSet memory tests completion verified =>
    (verified ↔ M.IsCoreSet (ending A.anyStart memory) tests) ∧
    ∃ kept, kept.Sublist tests ∧ M.IsCoreSet (ending A.anyStart memory) (kept ++ completion)

/-! ## Values -/

/-- `choose n` has the chances of the actions at node `n`, and `next n step` those of the next nodes. -/
structure Controller where
  nodes : Nat
  choose : (node : Nat) → Row
  next : (node : Nat) → Step → Row

/-- The expected sum of the first `T` rewards from node `n` and state `s`, discounted by `γ`. -/
def Model.earned (M : Model) (C : Controller) (γ : Rat) : (T n s : Nat) → Rat
  | 0, _, _ => 0
  | T + 1, n, s => dot (C.choose n) fun a => M.reward a s +
      γ * sum M.observations fun o => dot (C.next n ⟨a, o⟩) fun n' =>
        dot (M.operator ⟨a, o⟩ s) (M.earned C γ T n')

/-- The sequence converges, by Cauchy's criterion, to a limit from `low` to `high`. -/
def ConvergesWithin (x : Nat → Rat) (low high : Rat) : Prop :=
  ∀ ε > 0, ∃ T₀, ∀ T ≥ T₀, ∀ T' ≥ T₀, x T - x T' ≤ ε ∧ low - ε ≤ x T ∧ x T ≤ high + ε

/-- A controller's value from one node lies from `low` to `high`. An exact value has them equal. -/
structure Value where
  controller : Controller
  node : Nat
  horizon : Option Nat
  (discount low high : Rat)

/-- The sum of the rewards to the horizon, or with no horizon their limit, lies in the interval. -/
def Value.Holds (V : Value) (M : Model) : Prop :=
  let total T := dot M.start (M.earned V.controller V.discount T V.node)
  match V.horizon with
  | some T => V.low ≤ total T ∧ total T ≤ V.high
  | none => ConvergesWithin total V.low V.high

/-! ## Windows -/

/-- Whether a history begins at the model's start and never has the observation `without`. -/
def History.avoids (without : Option Nat) : History → Bool
  | .start => true
  | .state _ => false
  | .step earlier last => without ≠ some last.observation && earlier.avoids without

/-- The histories of `H` that end in the suffix have rank 1 at most: every 2 × 2 minor is zero. -/
def Model.Settles (M : Model) (H : History → Prop) (suffix : Suffix) : Prop :=
  ∀ h h', H h ∧ h.endsIn suffix → H h' ∧ h'.endsIn suffix →
    ∀ t t', M.joint h t * M.joint h' t' = M.joint h t' * M.joint h' t

/-- A window of this many symbols suffices: each such suffix is a landmark, or cannot occur. -/
def Model.Suffices (M : Model) (H : History → Prop) (length : Nat) : Prop :=
  ∀ suffix, suffix.length = some length → M.Settles H suffix

/-- The histories of `H` that can occur have exactly `count` different vectors of predictions. -/
def Model.HasPredictiveStates (M : Model) (H : History → Prop) (count : Nat) : Prop :=
  ∃ sample : Nat → History, (∀ i < count, H (sample i) ∧ M.Possible (sample i)) ∧
    (∀ i < count, ∀ j < i, M.prediction (sample i) ≠ M.prediction (sample j)) ∧
    ∀ h, H h → M.Possible h → ∃ i < count, M.prediction h = M.prediction (sample i)

/-- The shortest window that suffices, or a loop that shows there is none, and the predictive states. -/
structure Window where
  (without length predictiveStates : Option Nat)
  loop : Option (List Step)

/-- The claims about windows, at the histories that avoid `without`. -/
structure Window.Holds (W : Window) (M : Model) : Prop where
  least : match W.length with
    | some length =>
      M.Suffices (·.avoids W.without) length ∧ ∀ shorter < length, ¬ M.Suffices (·.avoids W.without) shorter
    | none => ∀ length, ¬ M.Suffices (·.avoids W.without) length
  loop : ∀ loop ∈ W.loop, ∀ n,
    ¬ M.Settles (·.avoids W.without) ((List.replicate n loop).flatten.foldl .step .empty)
  predictiveStates : ∀ count ∈ W.predictiveStates, M.HasPredictiveStates (·.avoids W.without) count

/-! ## Certificates -/

/-- What a certificate claims, without its evidence. `verified` is false for a refutation. -/
inductive Claim
  | analysis (M : Model) (A : Analysis) (further : Further)
  | equivalence (M candidate : Model) (verified : Bool)
  | value (M : Model) (V : Value)
  | window (M : Model) (W : Window)

/-- The claim is true. -/
def Claim.Holds : Claim → Prop
  | .analysis M A further =>
    A.RanksHold M.withoutRewards ∧ A.MemoriesHold M.withoutRewards ∧ further.Holds A M
  | .equivalence M candidate verified => M.SumsToOne ∧ (verified ↔ Equivalent M candidate)
  | .value M V => M.SumsToOne ∧ V.Holds M
  | .window M W => M.SumsToOne ∧ W.Holds M
