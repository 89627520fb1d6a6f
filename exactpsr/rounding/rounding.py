"""What survives the rounding of a model: a lower bound on its rank, and the nearby model that was meant.

That *reduced model* is found in three steps. The states are written as mixtures of a few of them, the
*representatives*. The beliefs over those are made exactly dependent wherever they nearly are, which gives an
exact model. It is kept if its ranks are lower than as written, and its distance from the rounded model is
proved to be small.

*As written* means with the rounded numbers taken as exact. Tests and histories are *clear* if they are
independent by more than their rounding errors. A *memory* is the histories that end in a certain suffix, and
has a rank of its own. With `any_start`, histories may begin in any state.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactpsr.algebra.paths import Path
from exactpsr.algebra.pivoting import orthogonal_part
from exactpsr.algebra.sparse import Indices
from exactpsr.certificate import encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.model.floats import rounded_vector
from exactpsr.model.memory import Suffix
from exactpsr.model.precision import Precision
from exactpsr.model.system import LinearSystem, reachable_states
from exactpsr.progress import announce
from exactpsr.rounding.bounds.enclosure import ModelEnclosure
from exactpsr.rounding.bounds.reduction import BOUND_HORIZON, Reduction, distance_bound
from exactpsr.rounding.search.beliefs import Beliefs
from exactpsr.rounding.search.clear_sequences import ClearSequences
from exactpsr.rounding.search.core_choice import with_clear_core
from exactpsr.rounding.search.exact_model import nearby_system
from exactpsr.rounding.search.mixtures import GAP
from exactpsr.rounding.search.outcome_search import fewest_representatives, spanning_mixtures
from exactpsr.rounding.search.sequences import extension_entries
from exactpsr.rounding.search.state_mixtures import NoisySteps, StateMixtures
from exactpsr.rounding.search.vectors import left_singular, orthonormal_columns, unit_rows
from exactpsr.structure.analysis import AnalysisResult, certified_analysis, uncertified_search
from exactpsr.structure.decomposition import Decomposition

# The searches stop at this many dimensions, where they take about a second.
_MAX_DIMENSIONS = 256
# They stop sooner if one of their arrays would pass this many entries, which take 160 MB.
_MAX_ENTRIES = 20_000_000
# With room for fewer dimensions than this, they would cost more than the exact analysis and find nothing.
_MIN_DIMENSIONS = 8


class Rounding:
    """The facts about one rounded model, each worked out when it is first asked for.

    `room` is the most dimensions that the searches can handle, or 0 if the model is too large for them.
    """

    horizon = BOUND_HORIZON

    def __init__(self, system: LinearSystem, precision: Precision, any_start: bool) -> None:
        self.system, self.precision, self.any_start = system, precision, any_start
        self.enclosure = ModelEnclosure(system, precision, any_start)
        start_entries = len(system.states) ** 2 if any_start else 0
        room = min(_MAX_DIMENSIONS, _MAX_ENTRIES // (extension_entries(system) + start_entries))
        self.room = room if room >= _MIN_DIMENSIONS else 0

    @cached_property
    def states(self) -> Indices:
        """The states that a history can end in."""
        return reachable_states(self.system, self.any_start)

    @cached_property
    def steps(self) -> NoisySteps:
        """The steps from those states, with their typical errors."""
        return NoisySteps(self.enclosure, self.states)

    @cached_property
    def searched(self) -> Decomposition:
        """The exact search on the numbers as written. Uncertified, it only guides other searches."""
        return uncertified_search(self.system, self.any_start)

    @cached_property
    def written(self) -> AnalysisResult:
        """The certified analysis of the numbers as written, without memories."""
        return certified_analysis(self.system, 0, any_start=self.any_start, earlier=self.searched)

    @cached_property
    def reduction(self) -> Reduction | None:
        """The exact model within rounding, if it or one of its memories has a lower rank than as written.

        Its rank is that as written, or else is proved to be the least within the precision.
        """
        # `is_fine` says that there are enough digits for the rounding not to hide an intended difference.
        if not (self.room and self.precision.is_fine and self.system.has_hidden_states):
            return None
        announce("looking for lower ranks within rounding")
        beliefs = self._beliefs()
        # The suffixes after which the rank seems lower than as written. Without one, there is nothing to
        # gain.
        suffixes = list(beliefs.lower_ranks(self.searched.rank_after)) if beliefs else []
        if beliefs is None or not suffixes:
            return None
        beliefs = self._for_every_state(beliefs) or beliefs
        system = nearby_system(beliefs)
        if system is None or not self._has_lower_ranks(uncertified_search(system, self.any_start), suffixes):
            return None
        return self._with_bound(system, beliefs.mixtures)

    @property
    def rank_at_least(self) -> int:
        """A rank that every model within the rounding is proved to have."""
        return self._clear.rank_at_least if self.room else 1

    def with_clear_core(self, found: Decomposition) -> Decomposition:
        """`found`, an analysis of the reduced model or else of the system, with clear core sequences."""
        if not 1 < found.rank <= found.any_start_rank <= self.room:
            return found
        clear = self._clear
        if self.reduction and self.any_start:  # the reduced model starts only in its own states
            clear = replace(clear, starts=clear.starts[self.reduction.representatives])
        return with_clear_core(found, clear)

    def original_history(self, history: Path) -> Path:
        """A history of the reduced model as one of the system.

        With `any_start`, a history's first item is its start state, which the two models number differently.
        """
        if self.reduction and self.any_start:
            return (int(self.reduction.representatives[history[0]]), *history[1:])
        return history

    def reward_rank(self, reduction: Reduction) -> int | None:
        """An estimate of the reduced model's reward rank: its dimension once a test may end in a reward.

        If the reduced model's outcome vectors miss parts of the rewards by more than noise, the search for
        representative states runs again, with tests that may end in those parts. If that search fails, the
        answer is the reward rank as written.
        """
        states, size = reduction.states, len(self.system.states)
        steps = NoisySteps(self.enclosure, states)
        rewards = np.array([rounded_vector(each, size)[states] for each in self.system.expected_rewards])
        # Actions × states: the part of each reward that the reduced model's outcome vectors do not span.
        outside = orthogonal_part(unit_rows(rewards), orthonormal_columns(reduction.weights.T).T)
        directions, strengths = left_singular(outside.T)
        missed = directions[:, strengths > GAP * steps.relative_noise]  # states × directions
        if not missed.size:
            return len(reduction.representatives)
        # What a test can end in, as columns: the final vector of ones, or a missed part of the rewards.
        finals = np.column_stack([np.ones(len(states)), missed])
        search = ClearSequences.of(self.enclosure, states, self.room).search
        outcomes = search.tests(steps.placed(finals), min(self.room, len(states))).rows
        if found := spanning_mixtures(steps, outcomes, finals, len(states) - 1):
            return len(found.representatives)
        return certified_analysis(self.system, 0, rewards=True).reward_rank

    def certificate(self, inner: Record) -> Record:
        """The checked certificate about the system.

        `inner` is about the reduced model, and is wrapped with the proof of the distance between the two. If
        there is no reduced model, `inner` is about the system already.
        """
        if self.reduction is None:
            return inner
        written = dict(self.written.certificate)
        certificate = encoding.header("rounding") | {
            "rank": inner.get("rank"),  # a window's certificate has none
            "rank_as_written": self.written.rank,
            "horizon": self.horizon,
            "bound": str(Fraction(repr(self.reduction.bound))),
            "model": written.pop("model"),
            "written": written,
            "reduced": inner,
            "evidence": self.reduction.evidence(),
        }
        announce("checking the bound")
        fast.check(certificate)
        return certificate

    @cached_property
    def _clear(self) -> ClearSequences:
        """The clear tests and histories, which the reduced model, the core and `rank_at_least` all use."""
        # Finding one more than there is room for shows at once that no model within the room will do.
        count = min(self.searched.any_start_rank, self.room + 1)
        return ClearSequences.of(self.enclosure, self.states, count)

    def _beliefs(self) -> Beliefs | None:
        """The beliefs over as few representatives as are found, if there is room for that many."""
        count, mixtures = len(self.states), None
        # If every state's dimension is proved to survive the rounding, no state is a mixture of others.
        if self.searched.rank < count or self.rank_at_least < count:
            mixtures = fewest_representatives(self.steps, self._clear.tests.rows, min(self.room, count - 1))
        if mixtures is None and count <= self.room:
            # No state is a mixture of others, but the beliefs may still have few dimensions.
            mixtures = StateMixtures(self.steps, np.arange(count), np.eye(count))
        return Beliefs.of(mixtures, self.states) if mixtures else None

    def _for_every_state(self, beliefs: Beliefs) -> Beliefs | None:
        """The same beliefs, over representatives that also stand for the states that cannot be reached.

        With those, the reduced model gives the any-start rank too. The result is None if every state can be
        reached, if no state was a mixture, or if this takes more representatives than `beliefs` has.
        """
        count, every_state = len(beliefs.mixtures.representatives), np.arange(len(self.system.states))
        if not count < len(self.states) < len(every_state):
            return None
        outcomes = ClearSequences.of(self.enclosure, every_state, count + 1).tests.rows
        mixtures = fewest_representatives(NoisySteps(self.enclosure, every_state), outcomes, count)
        return Beliefs.of(mixtures, self.states) if mixtures else None

    def _has_lower_ranks(self, nearby: Decomposition, suffixes: list[Suffix]) -> bool:
        """Whether a nearby model's ranks are a reason to answer about it in place of the model as written.

        They are if all of these hold:

        - after one of `suffixes`, its rank is lower than as written;
        - after no suffix of up to one step is it higher;
        - its whole rank is as written, or is proved to be the least within the precision.
        """
        written, pair = self.searched, self.system.alphabet.pair
        # Each possible step, as an action and an observation.
        steps = list(map(pair, self.enclosure.model.operators.letters.tolist()))
        short_suffixes = dict.fromkeys([(), *(step[1:] for step in steps), *steps])
        return (
            any(written.has_rank_after(suffix, nearby.rank_after(suffix) + 1) for suffix in suffixes)
            and all(written.has_rank_after(suffix, nearby.rank_after(suffix)) for suffix in short_suffixes)
            and (nearby.rank == written.rank or nearby.rank == self.rank_at_least)
        )

    def _with_bound(self, system: LinearSystem, mixtures: StateMixtures) -> Reduction | None:
        """`system` as the reduced model, with its distance from the rounded one. None if it is too far."""
        states = mixtures.steps.states
        bound = distance_bound(self.system, system, states, mixtures.weights)
        if bound is None:
            return None
        note = (
            f"this is a model within rounding of {self.system.name}: "
            f"in exact numbers, their distance is at most {bound:g} up to horizon {BOUND_HORIZON}"
        )
        noted = replace(system, notes=(*system.notes, note))
        return Reduction(
            noted, bound, states, states[mixtures.representatives], mixtures.weights, self.system
        )
