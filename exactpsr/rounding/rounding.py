"""What can be proved of a rounded model: its rank as written, a lower bound, and a reduction."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from exactpsr.algebra.sparse import Indices
from exactpsr.certificate import encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.model.floats import rounded_vector
from exactpsr.model.precision import Precision
from exactpsr.model.system import LinearSystem, reachable_states
from exactpsr.progress import announce
from exactpsr.rounding.core_choice import with_clear_core
from exactpsr.rounding.float_pomdp import FloatPOMDP, float_entries
from exactpsr.rounding.lower_bound import rank_lower_bound
from exactpsr.rounding.mixtures import GAP, left_singular
from exactpsr.rounding.outcome_search import OutcomeSearch
from exactpsr.rounding.reduction import HORIZON, Reduction, find_beliefs, reduced_model
from exactpsr.rounding.sequences import unit_rows
from exactpsr.structure.analysis import AnalysisResult, certified_analysis
from exactpsr.structure.decomposition import CoreChoice

# The searches stop at this many dimensions, or sooner if their arrays would have more than so many entries.
MOST_DIMENSIONS = 256
_MOST_ENTRIES = 20_000_000
# With room for fewer, they would cost more than the exact analysis and find nothing.
_LEAST_DIMENSIONS = 8
# The lower bound tries this many dimensions more than a reduction has, which would refute it.
_SPARE_DIMENSIONS = 2
_LOWER_BOUND_WORK = 20_000_000


class Rounding:
    """The facts about one rounded POMDP, each worked out when it is first asked for."""

    horizon = HORIZON

    def __init__(self, system: LinearSystem, precision: Precision, any_start: bool) -> None:
        self.system, self.precision, self.any_start = system, precision, any_start
        entries = float_entries(system) + any_start * len(system.states) ** 2
        # The most dimensions that the searches have room for.
        room = min(MOST_DIMENSIONS, _MOST_ENTRIES // entries)
        self.room = room if room >= _LEAST_DIMENSIONS else 0

    @cached_property
    def model(self) -> FloatPOMDP:
        """The system in floats."""
        return FloatPOMDP.of(self.system)

    @cached_property
    def widened(self) -> FloatPOMDP:
        """It with every entry as large as its rounding allows."""
        return self.model.widened(self.precision)

    @cached_property
    def states(self) -> Indices:
        """The states that a history can end in."""
        return reachable_states(self.system, self.any_start)

    @cached_property
    def written(self) -> AnalysisResult:
        """The analysis of the numbers as they stand, without memories."""
        return certified_analysis(self.system, 0, any_start=self.any_start)

    @cached_property
    def reduction(self) -> Reduction | None:
        """The model within rounding that has a lower rank, if a clear gap shows one."""
        if not self.precision.is_fine or not self.room:
            return None
        announce("looking for a lower rank within rounding")
        beliefs = find_beliefs(self.model, self.states, self.room, self.any_start, self._is_lower)
        if beliefs is None or self.rank_at_least(beliefs.span + _SPARE_DIMENSIONS) > beliefs.span:
            return None
        return reduced_model(beliefs, self.written.rank)

    def _is_lower(self, rank: int) -> bool:
        return rank < len(self.states) and rank < self.written.rank

    @property
    def choose_core(self) -> CoreChoice | None:
        """How the reduced model's core tests and histories are chosen."""
        return None if self.reduction is None else partial(with_clear_core, self.reduction)

    def rank_at_least(self, most: int) -> int:
        """A rank of at most `most` that every model within the rounding is proved to have."""
        count = self.room and min(most, self.room, int((_LOWER_BOUND_WORK / len(self.states)) ** 0.5))
        if count <= 1:
            return 1
        return max(1, rank_lower_bound(self.model, self.widened, self.states, count, self.any_start))

    def reward_rank(self) -> int | None:
        """An estimate of the reduction's dimension once a test may end in a reward."""
        assert self.reduction is not None
        states, weights = self.reduction.states, self.reduction.weights
        search, basis = OutcomeSearch(self.model, states), np.linalg.qr(weights)[0]
        rewards = unit_rows(
            np.array([rounded_vector(each, self.model.size)[states] for each in self.system.expected_rewards])
        ).T
        directions, strengths = left_singular(rewards - basis @ (basis.T @ rewards))
        new = directions[:, strengths > GAP * search.relative_noise]
        if not new.size:
            return len(self.reduction.representatives)
        if found := search.mixtures(min(self.room, len(states) - 1), list(new.T)):
            return len(found.representatives)
        return certified_analysis(self.system, 0, rewards=True).reward_rank

    def certificate(self, reduced: Record) -> Record:
        """A checked certificate that joins one about the reduced model to the original."""
        assert self.reduction is not None
        written = dict(self.written.certificate)
        certificate = encoding.header("rounding") | {
            "rank": reduced["rank"],
            "rank_as_written": self.written.rank,
            "horizon": self.horizon,
            "bound": str(Fraction(repr(self.reduction.bound))),
            "model": written.pop("model"),
            "written": written,
            "reduced": reduced,
            "evidence": self.reduction.evidence(),
        }
        announce("checking the bound")
        fast.check(certificate)
        return certificate
