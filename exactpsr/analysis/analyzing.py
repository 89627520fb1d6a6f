"""`analyze`: ranks, core tests, memories and landmarks, with a certificate that has been checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ZERO, Scalar
from exactpsr.analysis.attempts import until_accepted
from exactpsr.analysis.dossier import Dossier
from exactpsr.analysis.rewards import reward_claim, reward_error
from exactpsr.certificate.encoding import Record
from exactpsr.formats.files import PathLike
from exactpsr.formats.loading import load
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.memory import Memory, Scheme, is_startup
from exactpsr.model.psr import MemoryPSR
from exactpsr.model.system import System
from exactpsr.rationals.symbolic import to_sympy

if TYPE_CHECKING:
    from exactpsr.analysis.genericity import Genericity, RankDrop
    from exactpsr.analysis.schemes.search import SearchReport


class MemoryResult:
    """One memory that can occur. `memory` is its name."""

    def __init__(self, dossier: Dossier, memory: Memory) -> None:
        self._dossier, self._key = dossier, memory
        self.memory = dossier.scheme.name(memory)
        self.rank = dossier.spans[memory].rank
        self.landmark = self.rank == 1 and not is_startup(memory)

    @cached_property
    def core_tests(self) -> list[Steps]:
        return list(map(self._dossier.system.alphabet.steps, self._dossier.psr.blocks[self._key].tests))

    @cached_property
    def core_histories(self) -> list[Steps]:
        return list(map(self._dossier.spaces.history, self._dossier.spans[self._key].paths))

    @property
    def exact_predictions(self) -> Mapping[Word, Scalar]:
        return self._dossier.predictions(self._dossier.psr.blocks[self._key].space)

    @cached_property
    def predictions(self) -> dict[Steps, Any] | None:
        """For a landmark, its constant prediction of each of the whole system's core tests."""
        return all_predictions(self._dossier, self.exact_predictions) if self.landmark else None

    def __repr__(self) -> str:
        return f"<memory {self.memory}: rank {self.rank}>"


def all_predictions(dossier: Dossier, nonzero: Mapping[Word, Scalar]) -> dict[Steps, Any]:
    return {dossier.system.alphabet.steps(t): to_sympy(nonzero.get(t, ZERO)) for t in dossier.core_tests}


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """What `analyze` found. Whatever `certificate` holds has passed the checker."""

    dossier: Dossier
    certificate: Record

    @property
    def search(self) -> SearchReport | None:
        """How far the search went, for `memory="auto"`."""
        return self.dossier.search

    @property
    def system(self) -> System:
        return self.dossier.system

    @property
    def any_start(self) -> bool:
        return self.dossier.spaces.any_start

    @property
    def rank(self) -> int:
        return self.dossier.spaces.rank

    @property
    def any_start_rank(self) -> int:
        return self.dossier.spaces.outcomes.rank

    @cached_property
    def core_tests(self) -> list[Steps]:
        return list(map(self.system.alphabet.steps, self.dossier.core_tests))

    @cached_property
    def core_histories(self) -> list[Steps]:
        return list(map(self.dossier.spaces.history, self.dossier.spaces.history_span.paths))

    @property
    def scheme(self) -> Scheme:
        return self.dossier.scheme

    @cached_property
    def memories(self) -> list[MemoryResult]:
        return [MemoryResult(self.dossier, memory) for memory in self.dossier.spans if not is_startup(memory)]

    @cached_property
    def startup_memories(self) -> list[MemoryResult]:
        return [MemoryResult(self.dossier, memory) for memory in self.dossier.spans if is_startup(memory)]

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
    def psr(self) -> MemoryPSR:
        """The exact model with these memories: the plain PSR if the memory length is 0."""
        return self.dossier.psr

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
        return reward_error(self.system.expected_rewards, self.dossier.spaces.outcomes)

    @property
    def reward_error(self) -> Any:
        """The largest entry of |R − U U⁺ R|. It is 0 exactly when the reward is linear in the tests."""
        return None if self.reward_rank is None else to_sympy(self.exact_reward_error)

    @cached_property
    def genericity(self) -> Genericity | None:
        if not self.system.parameters:
            return None
        from exactpsr.analysis.genericity import genericity

        return genericity(self.dossier)

    @property
    def condition(self) -> Any:
        """For a model with parameters, a SymPy condition under which `rank` is the rank."""
        return self.genericity and self.genericity.condition

    @property
    def rank_drops(self) -> list[RankDrop] | None:
        """For a model with one parameter, every value in its range where the rank is lower."""
        return self.genericity.drops if self.genericity else None

    def __str__(self) -> str:
        from exactpsr.report.analyses import analysis_lines

        return "\n".join(analysis_lines(self))

    def __repr__(self) -> str:
        return f"<Analysis of {self.system.name}: rank {self.rank}, {len(self.memories)} memories>"

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import analysis_html

        return analysis_html(self)


def analyze(
    model: System | PathLike,
    memory: Any = 1,
    *,
    any_start: bool = False,
    rewards: bool = False,
    effort: int = 1,
) -> Analysis:
    """Find and certify the ranks, core tests, memories and landmarks of a model.

    `memory` is a length, a scheme such as "{left, right}, up", or "auto" to search for the scheme with the
    fewest parameters; `effort` multiplies that search's budget. The method follows James, Wolfe and Singh,
    "Combining Memory and Landmarks with Predictive State Representations", IJCAI 2005.

    >>> analysis = analyze("cheese")
    >>> analysis.rank, sorted(memory.rank for memory in analysis.memories)
    (11, [1, 1, 1, 1, 2, 2, 3])
    """
    system = open_model(model, any_start)
    if rewards:
        system.require_numbers("analysing rewards")
        system.require_hidden_states("analysing rewards")

    def attempt(modulus: Modulus) -> Analysis:
        dossier = Dossier.of(system, modulus, any_start, memory, effort)
        certificate = (
            dossier.certificate("rewards", reward_claim(dossier)) if rewards else dossier.certificate()
        )
        return Analysis(dossier, certificate)

    return until_accepted(attempt, len(system.parameters))


def open_model(model: System | PathLike, any_start: bool = False) -> System:
    system = load(model)
    if any_start:
        system.require_hidden_states("--any-start")
    return system
