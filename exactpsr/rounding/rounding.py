"""What survives the rounding of a model: a lower bound on its rank, and the nearby model that was meant."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Indices
from exactpsr.certificate import encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.model.floats import rounded_vector
from exactpsr.model.memory import Suffix
from exactpsr.model.precision import Precision
from exactpsr.model.system import LinearSystem, reachable_states
from exactpsr.progress import announce
from exactpsr.rounding.bounds.enclosure import ModelEnclosure, starts
from exactpsr.rounding.bounds.lower_bound import proved_rank
from exactpsr.rounding.bounds.reduction import BOUND_HORIZON, Reduction, distance_bound
from exactpsr.rounding.search.beliefs import find_beliefs, with_every_state
from exactpsr.rounding.search.core_choice import CoreChooser
from exactpsr.rounding.search.exact_model import nearby_system
from exactpsr.rounding.search.mixtures import GAP, left_singular
from exactpsr.rounding.search.outcome_search import OutcomeSearch, StateMixtures
from exactpsr.rounding.search.sequences import extension_entries, unit_rows
from exactpsr.structure.analysis import AnalysisResult, certified_analysis, uncertified_search
from exactpsr.structure.decomposition import Decomposition

# The searches stop at this many dimensions, where they take seconds, or sooner if one of their arrays would
# pass 160 MB. With room for fewer than 8, they would cost more than the exact analysis and find nothing.
_MAX_DIMENSIONS = 256
_MAX_ENTRIES = 20_000_000
_MIN_DIMENSIONS = 8
# The lower bound tries this many dimensions more than are expected. One more would refute a reduction.
_SPARE_DIMENSIONS = 2


class Rounding:
    """The facts about one rounded model, each worked out when it is first asked for."""

    horizon = BOUND_HORIZON

    def __init__(self, system: LinearSystem, precision: Precision, any_start: bool) -> None:
        self.system, self.precision, self.any_start = system, precision, any_start
        self.enclosure = ModelEnclosure(system, precision, any_start)
        start_entries = len(system.states) ** 2 if any_start else 0
        entries = extension_entries(system) + start_entries
        room = min(_MAX_DIMENSIONS, _MAX_ENTRIES // entries)
        # The most dimensions that the searches have room for, or 0 if the model is too large for them.
        self.room = room if room >= _MIN_DIMENSIONS else 0

    @cached_property
    def states(self) -> Indices:
        """The states that a history can end in."""
        return reachable_states(self.system, self.any_start)

    @cached_property
    def noise(self) -> float:
        """The typical relative error of one step's probability."""
        return OutcomeSearch(self.enclosure, self.states).relative_noise

    @cached_property
    def searched(self) -> Decomposition:
        """The exact search on the numbers as written. Uncertified, it only guides other searches."""
        return uncertified_search(self.system, self.any_start)

    @cached_property
    def written(self) -> AnalysisResult:
        """The analysis of the numbers as written, without memories."""
        return certified_analysis(self.system, 0, any_start=self.any_start, earlier=self.searched)

    @cached_property
    def reduction(self) -> Reduction | None:
        """The exact model within rounding, if it or one of its memories has a lower rank than as written.

        Its rank is that as written, or else is proved to be the least within the precision.
        """
        if not (self.room and self.precision.is_fine and self.system.has_hidden_states):
            return None
        announce("looking for lower ranks within rounding")
        beliefs = find_beliefs(self.enclosure, self.states, self.room)
        suffixes = list(beliefs.lower_ranks(self.searched.rank_after)) if beliefs else []
        if beliefs is None or not suffixes:
            return None
        beliefs = with_every_state(beliefs)
        system = nearby_system(beliefs)
        if system is None or not self._has_lower_ranks(uncertified_search(system, self.any_start), suffixes):
            return None
        return self._with_bound(system, beliefs.mixtures)

    def rank_at_least(self, expected: int) -> int:
        """A rank that every model within the rounding is proved to have. It may pass `expected` a little."""
        most = expected + _SPARE_DIMENSIONS
        # The proof takes about states × count² multiplications.
        count = min(most, self.room, int((_MAX_ENTRIES / len(self.states)) ** 0.5))
        if count <= 1:
            return 1
        chooser = CoreChooser(self.enclosure, self.states, starts(self.enclosure.model, self.any_start))
        return max(1, proved_rank(self.enclosure, *chooser.for_lower_bound(count), count))

    def with_clear_core(self, found: Decomposition) -> Decomposition:
        """A decomposition of the reduced model, or else of the system, with core sequences that survive."""
        if not 1 < found.rank <= found.any_start_rank <= self.room:
            return found
        start_vectors = starts(self.enclosure.model, self.any_start)
        if self.reduction and self.any_start:
            start_vectors = start_vectors[self.reduction.representatives]
        return CoreChooser(self.enclosure, self.states, start_vectors).with_clear_core(found)

    def original_history(self, history: Path) -> Path:
        """A history of the reduced model, whose states are numbered otherwise, as one of the system."""
        if self.reduction and self.any_start:
            return (int(self.reduction.representatives[history[0]]), *history[1:])
        return history

    def reward_rank(self, reduction: Reduction) -> int | None:
        """An estimate of the reduced model's reward rank: its dimension once a test may end in a reward.

        The parts of the rewards that the reduced model's outcome vectors miss by more than noise are added to
        those vectors, and the search for representative states runs again. If it finds none, the answer is
        the reward rank as written.
        """
        states, size = reduction.states, len(self.system.states)
        search, basis = OutcomeSearch(self.enclosure, states), np.linalg.qr(reduction.weights)[0]
        by_action = np.array([rounded_vector(each, size)[states] for each in self.system.expected_rewards])
        rewards = unit_rows(by_action).T
        directions, strengths = left_singular(rewards - basis @ (basis.T @ rewards))
        missed = directions[:, strengths > GAP * search.relative_noise]
        if not missed.size:
            return len(reduction.representatives)
        if found := search.mixtures(min(self.room, len(states) - 1), list(missed.T)):
            return len(found.representatives)
        return certified_analysis(self.system, 0, rewards=True).reward_rank

    def certificate(self, inner: Record) -> Record:
        """A checked certificate about the system, from one about its reduced model or about itself."""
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

    def _has_lower_ranks(self, nearby: Decomposition, suffixes: list[Suffix]) -> bool:
        """Whether a nearby model's ranks are a reason to answer about it in place of the model as written.

        Its rank must be lower after one of `suffixes`, and must not be higher after any suffix of up to one
        step. If its whole rank is lower, that must be proved to be the least within the precision.
        """
        written, pair = self.searched, self.system.alphabet.pair
        steps = list(map(pair, self.enclosure.model.operators.letters.tolist()))
        last_steps = dict.fromkeys([(), *(step[1:] for step in steps), *steps])
        return (
            any(written.has_rank_after(suffix, nearby.rank_after(suffix) + 1) for suffix in suffixes)
            and all(written.has_rank_after(suffix, nearby.rank_after(suffix)) for suffix in last_steps)
            and nearby.rank in (written.rank, self.rank_at_least(nearby.rank))
        )

    def _with_bound(self, system: LinearSystem, mixtures: StateMixtures) -> Reduction | None:
        """`system` as the reduced model, with its distance from the rounded one. None if it is too far."""
        states = mixtures.search.states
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
