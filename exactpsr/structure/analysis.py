"""`analyze`: ranks, core tests, memories and landmarks, with a certificate that has been checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ZERO, Scalar
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.memory import Memory, Scheme, is_startup
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.system import LinearSystem
from exactpsr.structure.decomposition import Decomposition
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.rewards import reward_claim, reward_error

if TYPE_CHECKING:
    from exactpsr.structure.genericity import Genericity, RankDrop
    from exactpsr.structure.schemes.search import SearchReport


class MemoryResult:
    """One memory that can occur. `memory` is its name."""

    def __init__(self, decomposition: Decomposition, memory: Memory) -> None:
        self._decomposition, self._key = decomposition, memory
        self.memory = decomposition.scheme.name(memory)
        self.rank = decomposition.spans[memory].rank
        self.landmark = self.rank == 1 and not is_startup(memory)

    @cached_property
    def core_tests(self) -> list[Steps]:
        return list(
            map(self._decomposition.system.alphabet.steps, self._decomposition.psr.blocks[self._key].tests)
        )

    @cached_property
    def core_histories(self) -> list[Steps]:
        return list(map(self._decomposition.spaces.history, self._decomposition.spans[self._key].paths))

    @property
    def exact_predictions(self) -> Mapping[Word, Scalar]:
        return self._decomposition.predictions(self._decomposition.psr.blocks[self._key].space)

    @cached_property
    def predictions(self) -> dict[Steps, Any] | None:
        """For a landmark, its constant prediction of each of the whole system's core tests."""
        return all_predictions(self._decomposition, self.exact_predictions) if self.landmark else None

    def __repr__(self) -> str:
        return f"<memory {self.memory}: rank {self.rank}>"


def all_predictions(decomposition: Decomposition, nonzero: Mapping[Word, Scalar]) -> dict[Steps, Any]:
    return {
        decomposition.system.alphabet.steps(t): to_sympy(nonzero.get(t, ZERO))
        for t in decomposition.core_tests
    }


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisResult:
    """What `analyze` found. Whatever `certificate` holds has passed the checker."""

    decomposition: Decomposition
    certificate: Record

    @property
    def search(self) -> SearchReport | None:
        """How far the search went, for `memory="auto"`."""
        return self.decomposition.search

    @property
    def system(self) -> LinearSystem:
        return self.decomposition.system

    @property
    def any_start(self) -> bool:
        return self.decomposition.spaces.any_start

    @property
    def rank(self) -> int:
        return self.decomposition.spaces.rank

    @property
    def any_start_rank(self) -> int:
        return self.decomposition.spaces.outcomes.rank

    @cached_property
    def core_tests(self) -> list[Steps]:
        return list(map(self.system.alphabet.steps, self.decomposition.core_tests))

    @cached_property
    def core_histories(self) -> list[Steps]:
        return list(map(self.decomposition.spaces.history, self.decomposition.spaces.history_span.paths))

    @property
    def scheme(self) -> Scheme:
        return self.decomposition.scheme

    @cached_property
    def memories(self) -> list[MemoryResult]:
        return [
            MemoryResult(self.decomposition, memory)
            for memory in self.decomposition.spans
            if not is_startup(memory)
        ]

    @cached_property
    def startup_memories(self) -> list[MemoryResult]:
        return [
            MemoryResult(self.decomposition, memory)
            for memory in self.decomposition.spans
            if is_startup(memory)
        ]

    @property
    def landmarks(self) -> list[MemoryResult]:
        return [memory for memory in self.memories if memory.landmark]

    @property
    def psr_parameters(self) -> int:
        return int(self.certificate["psr_parameters"])

    @property
    def mpsr_parameters(self) -> int:
        return int(self.certificate["mpsr_parameters"])

    @property
    def psr(self) -> PredictiveModel:
        """The exact model with these memories: the plain PSR if the memory length is 0."""
        return self.decomposition.psr

    @property
    def notes(self) -> tuple[str, ...]:
        return self.system.notes

    @property
    def reward_rank(self) -> int | None:
        return self.certificate.get("reward_rank")

    @cached_property
    def exact_reward_error(self) -> Scalar | None:
        if self.reward_rank is None:
            return None
        if self.reward_rank == self.any_start_rank:
            return ZERO
        return reward_error(self.system.expected_rewards, self.decomposition.spaces.outcomes)

    @property
    def reward_error(self) -> Any:
        """The largest entry of |R − U U⁺ R|. It is 0 exactly when the reward is linear in the tests."""
        return None if self.reward_rank is None else to_sympy(self.exact_reward_error)

    @cached_property
    def genericity(self) -> Genericity | None:
        if not self.system.parameters:
            return None
        from exactpsr.structure.genericity import genericity

        return genericity(self.decomposition)

    @property
    def condition(self) -> Any:
        """For a model with parameters, a SymPy condition under which `rank` is the rank."""
        return self.genericity and self.genericity.condition

    @property
    def rank_drops(self) -> list[RankDrop] | None:
        """For a model with one parameter, every value in its range where the rank is lower."""
        return self.genericity.drops if self.genericity else None

    def __repr__(self) -> str:
        return f"<Analysis of {self.system.name}: rank {self.rank}, {len(self.memories)} memories>"


def certified_analysis(
    system: LinearSystem, memory: Any = 1, *, any_start: bool = False, rewards: bool = False, effort: int = 1
) -> AnalysisResult:
    """The ranks, core tests and memories of a system, once the checker has accepted their certificate."""
    if rewards:
        system.require_numbers("analysing rewards")
        system.require_hidden_states("analysing rewards")

    def attempt(modulus: Modulus) -> AnalysisResult:
        decomposition = Decomposition.of(system, modulus, any_start, memory, effort)
        certificate = (
            decomposition.certificate("rewards", reward_claim(decomposition))
            if rewards
            else decomposition.certificate()
        )
        return AnalysisResult(decomposition, certificate)

    return until_accepted(attempt, len(system.parameters))
