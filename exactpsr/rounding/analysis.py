"""Where each command chooses between the model as written and the one within rounding.

An exact model never loads the searches.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from exactpsr.algebra.sparse import Scalar, Vector
from exactpsr.errors import LimitError
from exactpsr.model.memory import SchemeLike
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import AnalysisResult, certified_analysis
from exactpsr.structure.landmarks import LandmarksResult, shortest_landmarks

if TYPE_CHECKING:
    from exactpsr.projection.scope import Scope
    from exactpsr.rounding.reduction import Reduction
    from exactpsr.rounding.rounded_claims import RoundedClaims
    from exactpsr.rounding.rounding import Rounding


def rounding_of(system: LinearSystem, any_start: bool) -> Rounding | None:
    """What can be proved about the rounding of a POMDP. None if it is exact or has parameters."""
    if system.precision is None or system.parameters or not system.has_hidden_states:
        return None
    from exactpsr.rounding.rounding import Rounding

    return Rounding(system, system.precision, any_start)


@dataclass(frozen=True, eq=False, repr=False)
class RoundedAnalysis(AnalysisResult):
    """An analysis that knows whether its model was rounded. Its decomposition may be of the reduced model."""

    rounding: Rounding | None = None

    @property
    def system(self) -> LinearSystem:
        """The model that was analysed."""
        return self.rounding.system if self.rounding else super().system

    @property
    def rank_as_written(self) -> int:
        """The rank with every number taken exactly as it was read. It is `rank` unless there is a `bound`."""
        return self.rounding.written.rank if self.rounding and self._reduction else self.rank

    @cached_property
    def rank_at_least(self) -> int:
        """A rank that every model within the rounding is proved to have. For an exact model it is `rank`."""
        return self.rounding.rank_at_least(self.rank) if self.rounding else self.rank

    @property
    def bound(self) -> float | None:
        """If `rank` is within rounding, the proved distance between `psr` and the model. Otherwise None.

        The distance is the largest sum, over the sequences of up to `horizon` steps that a policy can
        produce, of the differences between their two probabilities.
        """
        return self._reduction.bound if self._reduction else None

    @property
    def horizon(self) -> int | None:
        """The number of steps up to which `bound` holds, or None if there is none."""
        return self.rounding.horizon if self.rounding and self._reduction else None

    @property
    def any_start_rank(self) -> int:
        """The dimension of the tests' outcome vectors over all hidden states. It is at least `rank`."""
        if self.rounding and self.any_start_rank_is_as_written:
            return self.rounding.written.any_start_rank
        return super().any_start_rank

    @property
    def any_start_rank_is_as_written(self) -> bool:
        """Whether the reduction leaves out states that cannot be reached."""
        return self._reduction is not None and len(self._reduction.states) < len(self.system.states)

    @property
    def _outcomes_by_state(self) -> list[Vector]:
        return self._reduction.embedding().by_row if self._reduction else super()._outcomes_by_state

    @property
    def _reduction(self) -> Reduction | None:
        return self.rounding.reduction if self.rounding else None

    @cached_property
    def raw_reward_error(self) -> Scalar:
        """`reward_error` as a number of python-flint."""
        return self._reduction.reward_error() if self._reduction else super().raw_reward_error


def analysis_within_rounding(
    system: LinearSystem,
    memory: SchemeLike,
    *,
    any_start: bool = False,
    rewards: bool = False,
    effort: int = 1,
) -> RoundedAnalysis:
    """The certified analysis of the model within rounding if there is one, and else of the system itself."""
    rounding = rounding_of(system, any_start)
    if rounding is None or rounding.reduction is None:
        if rounding and not rewards and effort == 1 and str(memory) == "0":
            found = rounding.written  # which the search may have needed already
        else:
            found = certified_analysis(system, memory, any_start=any_start, rewards=rewards, effort=effort)
        return RoundedAnalysis(
            found.decomposition, found.certificate, found.reward_rank, rounding, intents=found.intents
        )
    found = certified_analysis(
        rounding.reduction.system,
        memory,
        any_start=any_start,
        effort=effort,
        choose_core=rounding.choose_core,
    )
    reward_rank = rounding.reward_rank() if rewards else None
    return RoundedAnalysis(
        found.decomposition, rounding.certificate(found.certificate), reward_rank, rounding
    )


def landmarks_within_rounding(system: LinearSystem, length: int, any_start: bool) -> LandmarksResult:
    """The certified landmarks of the same model as `analysis_within_rounding` describes."""
    rounding = rounding_of(system, any_start)
    if rounding is None or rounding.reduction is None:
        return shortest_landmarks(system, length, any_start)
    found = shortest_landmarks(rounding.reduction.system, length, any_start, rounding.choose_core)
    certificate = rounding.certificate(found.certificate)
    return replace(found, system=system, certificate=certificate, bound=rounding.reduction.bound)


def claims_within_rounding(scope: Scope) -> RoundedClaims | None:
    """What solves and judges equations for the scope's model, if its rank is within rounding."""
    rounding = rounding_of(scope.system, scope.any_start)
    if rounding is None or rounding.reduction is None:
        return None
    from exactpsr.rounding.rounded_claims import RoundedClaims

    return RoundedClaims(scope, rounding, rounding.reduction)


def reduction_of(system: LinearSystem) -> Reduction | None:
    """The model of lower rank that `analyze` describes, if there is one and it can be found."""
    rounding = rounding_of(system, any_start=False)
    try:
        return None if rounding is None else rounding.reduction
    except LimitError:
        return None
