"""Where each command chooses between the model as written and the one within rounding.

A model is *rounded* if its numbers look cut short, such as 0.341097, and that noise can raise its rank.
Answers *as written* take those numbers exactly. Answers *within rounding* are about the *reduced model*: a
nearby exact one, with lower ranks, that was probably meant. Not every rounded model has one.

The code that searches for it is imported late, so that an exact model never loads it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from exactpsr.algebra.sparse import Scalar, Vector
from exactpsr.certificate.encoding import Record
from exactpsr.errors import LimitError
from exactpsr.model.memory import SchemeLike
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import AnalysisResult, certified_analysis
from exactpsr.structure.decomposition import CoreChoice
from exactpsr.structure.landmarks import LandmarksResult, shortest_landmarks

if TYPE_CHECKING:
    from exactpsr.projection.scope import Scope
    from exactpsr.rounding.bounds.reduction import Reduction
    from exactpsr.rounding.rounded_claims import RoundedClaims
    from exactpsr.rounding.rounding import Rounding


@dataclass(frozen=True, eq=False)
class AnalysedModel:
    """The model that every command answers about: the one within rounding if there is one, or that given."""

    system: LinearSystem
    # None if the given model is exact or has parameters.
    rounding: Rounding | None = None

    @property
    def choose_core(self) -> CoreChoice | None:
        """A function that chooses core tests and histories whose independence is not just rounding noise."""
        return self.rounding.with_clear_core if self.rounding else None

    @property
    def reduction(self) -> Reduction | None:
        """The map from the given model to `system`, with their distance. None if they are the same."""
        return self.rounding.reduction if self.rounding else None

    @property
    def bound(self) -> float | None:
        """The proved distance between `system` and the given model. None if they are the same."""
        return self.reduction.bound if self.reduction else None

    def certificate(self, inner: Record) -> Record:
        """A checked certificate about the given model, from one about `system`."""
        return self.rounding.certificate(inner) if self.rounding else inner


def analysed_model(system: LinearSystem, any_start: bool) -> AnalysedModel:
    """The model that `analyze` answers about for this system."""
    rounding = _rounding_of(system, any_start)
    return AnalysedModel(rounding.reduction.system if rounding and rounding.reduction else system, rounding)


def _rounding_of(system: LinearSystem, any_start: bool) -> Rounding | None:
    """The facts about the system's rounding, or None if it is exact or has parameters."""
    if system.precision is None or system.parameters:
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
        return min(self.rank, self.rounding.rank_at_least) if self.rounding else self.rank

    @property
    def bound(self) -> float | None:
        """The proved distance between `psr` and the model, if the answers are within rounding. Else None.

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
        """Whether `any_start_rank` is as written, because the reduced model leaves out unreachable states."""
        return self._reduction is not None and len(self._reduction.states) < len(self.system.states)

    @property
    def _outcomes_by_state(self) -> list[Vector]:
        """For each state of the given model, its entries in a basis of the tests' outcome vectors."""
        return self._reduction.embedding().by_row if self._reduction else super()._outcomes_by_state

    @property
    def _reduction(self) -> Reduction | None:
        return self.rounding.reduction if self.rounding else None

    @cached_property
    def rewards_need_more(self) -> bool:
        """Whether the model has rewards that the core tests' predictions do not fix. It is not certified."""
        if self.system.rewards is None or self.rounding is None or self._reduction is None:
            return super().rewards_need_more
        return (self.rounding.reward_rank(self._reduction) or 0) > self.decomposition.any_start_rank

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
    model = analysed_model(system, any_start)
    rounding, reduction = model.rounding, model.reduction
    # For a reduced model the rank with rewards is only estimated, below. Without one, the search on the
    # numbers as written, which `rounding` needs too, is reused.
    found = certified_analysis(
        model.system,
        memory,
        any_start=any_start,
        rewards=rewards and not reduction,
        effort=effort,
        choose_core=model.choose_core,
        earlier=rounding.searched if rounding and not reduction else None,
    )
    reward_rank = rounding.reward_rank(reduction) if rewards and rounding and reduction else found.reward_rank
    return RoundedAnalysis(
        found.decomposition,
        model.certificate(found.certificate),
        reward_rank,
        rounding,
        intents=found.intents,
        with_rewards=found.with_rewards,
    )


def landmarks_within_rounding(system: LinearSystem, length: int, any_start: bool) -> LandmarksResult:
    """The certified landmarks of the model that `analyze` answers about."""
    model = analysed_model(system, any_start)
    found = shortest_landmarks(model.system, length, any_start, model.choose_core)
    return replace(found, system=system, certificate=model.certificate(found.certificate), bound=model.bound)


def claims_within_rounding(scope: Scope) -> RoundedClaims | None:
    """The solver and judge of equations and core sets at the histories in `scope`, allowing for rounding.

    None unless the model is rounded, and small enough to be searched.
    """
    rounding = _rounding_of(scope.system, scope.any_start)
    if rounding is None or not rounding.room:
        return None
    from exactpsr.rounding.rounded_claims import RoundedClaims

    return RoundedClaims(scope, rounding)


def reduction_of(system: LinearSystem) -> Reduction | None:
    """The model within rounding that `analyze` describes, if there is one and it can be found."""
    try:
        return analysed_model(system, any_start=False).reduction
    except LimitError:
        return None
