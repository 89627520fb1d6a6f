"""`analyze`: ranks, core tests, memories and landmarks, with a certificate that has been checked.

A *memory* is the histories that end in certain suffixes, and a *scheme* divides all histories into memories.
A history that is too short for any of them has a *start-up* memory. A *landmark* is a memory of rank 1. An
*intent* is a test that may end in an action's expected reward.

The search runs modulo a prime and gives a `Decomposition`. The classes here present that to users.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from exactpsr import limits
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.paths import LazyList, Path
from exactpsr.algebra.sparse import ZERO, Scalar, Vector
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate.encoding import Record
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.memory import Memory, Scheme, SchemeLike, is_startup
from exactpsr.model.system import LinearSystem, require_hidden_states, require_numbers
from exactpsr.structure.certificates import CertificateWriter
from exactpsr.structure.conditions import analysis_minors, condition_for
from exactpsr.structure.decomposition import CoreChoice, Decomposition, Predictions, chosen_scheme
from exactpsr.structure.rank_drops import RankDrop, rank_drops
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.rewards import reward_claim, reward_error, reward_memories_claim, rewards_need_more
from exactpsr.structure.sequence_space import OutcomeSpace, outcome_space
from exactpsr.structure.spaces import Spaces

if TYPE_CHECKING:
    import sympy

    from exactpsr.structure.schemes.search import SearchReport


@dataclass(frozen=True, eq=False)
class Core:
    """Core tests and core histories. Spelled out they can outgrow the model, so each is named when read."""

    found: Decomposition
    # The tests, each as the numbers of its steps.
    words: Sequence[Word]
    # The histories, each as the index of its start and then the numbers of its steps.
    paths: Sequence[Path]

    @property
    def tests(self) -> Sequence[Steps]:
        return LazyList(self.found.system.alphabet.steps, self.words)

    @property
    def histories(self) -> Sequence[Steps]:
        return LazyList(self.found.history, self.paths)

    @cached_property
    def nodes(self) -> tuple[Sequence[int], Sequence[int]]:
        """The numbers of the tests and of the histories in the two prefix trees that store them."""
        return self.found.test_nodes(self.words), self.found.history_nodes(self.paths)

    def listed_tests(self) -> Sequence[Steps]:
        """`tests` as a plain list, unless they are too long to spell out."""
        return _listed(self.tests, self.found.spaces.tests.tree.steps(self.nodes[0]))

    def listed_histories(self) -> Sequence[Steps]:
        """`histories` as a plain list, unless they are too long to spell out."""
        return _listed(self.histories, self.found.spaces.histories.tree.steps(self.nodes[1]))


def _listed(sequences: Sequence[Steps], steps: int) -> Sequence[Steps]:
    """A plain list, unless the sequences have so many `steps` in all that they must stay lazy."""
    return list(sequences) if steps <= limits.BASIS_STEPS else sequences


class MemoryResult:
    """A memory that can occur: the histories that end in certain suffixes, with their own core tests.

    Attributes
    ----------
    memory : str
        Its name, which can be typed back.
    rank : int
        The rank of the system-dynamics matrix on its histories.
    landmark : bool
        Whether it settles the state, which is when its rank is 1. A start-up memory is never one.
    core : Core
        Its core tests and histories in the engine's own form, which may change.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.analyze("float-reset").memories
    [<memory 0: rank 5>, <memory 1: rank 1>]
    """

    def __init__(self, decomposition: Decomposition, memory: Memory) -> None:
        self._decomposition, self._block = decomposition, decomposition.psr.blocks[memory]
        self.core = Core(decomposition, self._block.tests, decomposition.histories_of(memory))
        self.memory = decomposition.scheme.name(memory)
        self.rank = len(self._block.tests)
        self.landmark = self.rank == 1 and not is_startup(memory)

    @cached_property
    def core_tests(self) -> Sequence[Steps]:
        """The first tests that are independent on its histories."""
        return self.core.listed_tests()

    @cached_property
    def core_histories(self) -> Sequence[Steps]:
        """As many of its histories as its rank, all independent."""
        return self.core.listed_histories()

    @cached_property
    def predictions(self) -> dict[Steps, sympy.Expr] | None:
        """For a landmark, its constant prediction of each of the whole system's core tests, else None."""
        return all_predictions(self._decomposition, self.raw_predictions) if self.landmark else None

    @property
    def raw_predictions(self) -> Predictions:
        """A landmark's non-zero `predictions`, as python-flint's numbers."""
        return self._decomposition.predictions(self._block.space)

    def __repr__(self) -> str:
        return f"<memory {self.memory}: rank {self.rank}>"


def all_predictions(decomposition: Decomposition, nonzero: Predictions) -> dict[Steps, sympy.Expr]:
    """A prediction for each core test, from those that are not zero."""
    steps, known = decomposition.system.alphabet.steps, dict(nonzero)
    return {steps(test): to_sympy(known.get(test, ZERO)) for test in decomposition.core_tests}


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisResult:
    """A decomposition whose certificate the checker has accepted, in the terms that users see."""

    decomposition: Decomposition
    certificate: Record
    reward_rank: int | None = None
    intents: OutcomeSpace | None = field(default=None, kw_only=True)
    # The memories with intents in place of tests, if rewards were asked about and tests do not predict them.
    with_rewards: Decomposition | None = field(default=None, kw_only=True)

    @property
    def system(self) -> LinearSystem:
        """The model that was analysed."""
        return self.decomposition.system

    @property
    def memory_source(self) -> Decomposition:
        """What `memories` describes, in the engine's own form, which may change."""
        return self.with_rewards or self.decomposition

    @property
    def any_start(self) -> bool:
        """Whether histories were allowed to begin in any hidden state."""
        return self.decomposition.any_start

    @property
    def rank(self) -> int:
        """The rank of the system-dynamics matrix: the number of core tests."""
        return self.decomposition.rank

    @property
    def any_start_rank(self) -> int:
        """The dimension of the tests' outcome vectors over all hidden states. It is at least `rank`."""
        return self.decomposition.any_start_rank

    @cached_property
    def core_tests(self) -> Sequence[Steps]:
        """The first independent tests, by length and then in the declared order."""
        return self.core.listed_tests()

    @cached_property
    def core_histories(self) -> Sequence[Steps]:
        """The first independent histories, by length and then in the declared order."""
        return self.core.listed_histories()

    @property
    def scheme(self) -> Scheme:
        """How the end of a history names its memory. It prints as it is typed."""
        return self.decomposition.scheme

    @property
    def search(self) -> SearchReport | None:
        """For `memory="auto"`, how far the search went. Otherwise None."""
        return self.memory_source.search

    @cached_property
    def memories(self) -> list[MemoryResult]:
        """The scheme's memories that can occur."""
        return self._memories(startup=False)

    @cached_property
    def startup_memories(self) -> list[MemoryResult]:
        """A memory for each possible history that is too short to have one of the scheme's."""
        return self._memories(startup=True)

    @property
    def landmarks(self) -> list[MemoryResult]:
        """The memories of rank 1."""
        return [memory for memory in self.memories if memory.landmark]

    @property
    def psr_parameters(self) -> int:
        """The number of parameters of the plain PSR."""
        return self.decomposition.psr_parameters

    @property
    def mpsr_parameters(self) -> int:
        """The number of parameters of the memory-PSR, without its start-up memories."""
        return self.memory_source.psr.parameters

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading the model changed or assumed."""
        return self.system.notes

    @cached_property
    def indistinguishable_states(self) -> list[list[str]] | None:
        """With `any_start`, the groups of hidden states that no test tells apart. Otherwise None."""
        if not self.any_start:
            return None
        groups: dict[str, list[str]] = {}
        for state, column in zip(self.system.states, self._outcomes_by_state, strict=True):
            groups.setdefault(str(column), []).append(state)
        return [group for group in groups.values() if len(group) > 1]

    @cached_property
    def core_intents(self) -> list[str] | None:
        """With `rewards=True`, the first independent tests that may end in `[a]`, the reward of `a`."""
        return None if self.intents is None else list(map(self.system.alphabet.spell, self.intents.core))

    @cached_property
    def rewards_need_more(self) -> bool:
        """Whether the model has rewards that the core tests' predictions do not fix. It is not certified."""
        return self.system.rewards is not None and rewards_need_more(self.decomposition)

    @property
    def reward_error(self) -> sympy.Rational | None:
        """The largest entry of `|R − U U⁺ R|`. It is 0 exactly when the reward is linear in the tests.

        `R` is states × actions, the expected rewards, and the columns of `U` span the tests' outcome vectors.
        None unless `rewards=True`.
        """
        return None if self.reward_rank is None else to_sympy(self.raw_reward_error)

    @property
    def condition(self) -> sympy.logic.boolalg.Boolean | None:
        """For a model with parameters, a condition under which all of these results hold. Otherwise None."""
        return None if self.holds_where is None else self.holds_where.to_sympy()

    @cached_property
    def rank_drops(self) -> list[RankDrop] | None:
        """For a model with one parameter, every value in its range where the rank is lower, else None."""
        return rank_drops(self.decomposition) if len(self.system.parameters) == 1 else None

    def _memories(self, *, startup: bool) -> list[MemoryResult]:
        found = self.memory_source
        return [MemoryResult(found, key) for key in found.psr.blocks if is_startup(key) == startup]

    @cached_property
    def core(self) -> Core:
        """The core tests and histories in the engine's own form, which may change."""
        return Core(self.decomposition, self.decomposition.core_tests, self.decomposition.core_histories)

    @property
    def _outcomes_by_state(self) -> list[Vector]:
        """For each of the user's states, its entries in a basis of the outcome vectors."""
        return self.decomposition.outcomes.basis.transposed.by_row

    @cached_property
    def raw_reward_error(self) -> Scalar:
        """`reward_error` as a number of python-flint."""
        if self.reward_rank == self.any_start_rank:
            return ZERO
        return reward_error(self.system.expected_rewards, self.decomposition.outcomes)

    @cached_property
    def holds_where(self) -> Condition | None:
        """`condition` in the engine's own form, which may change."""
        if not self.system.parameters:
            return None
        return condition_for(self.system, minors=analysis_minors(self.decomposition))

    def __repr__(self) -> str:
        return f"<Analysis of {self.system.name}: rank {self.rank}, {len(self.memories)} memories>"


def certified_analysis(
    system: LinearSystem,
    memory: SchemeLike = 1,
    *,
    any_start: bool = False,
    rewards: bool = False,
    effort: int = 1,
    choose_core: CoreChoice | None = None,
    earlier: Decomposition | None = None,
) -> AnalysisResult:
    """The ranks, core tests and memories of a system, once the checker has accepted their certificate.

    `choose_core` may replace the first independent core sequences by others. The work of an `earlier` search,
    of the same system and starts, is used if it had the same prime.
    """
    if rewards:
        require_numbers(system, "analysing rewards")
        require_hidden_states(system, "analysing rewards")
        if system.rewards is None:
            raise ModelError(f"{system.name} has no rewards")
    scheme = chosen_scheme(system, memory, effort)
    has_memories = scheme is None or scheme.length > 0  # None means that one is to be searched for

    def attempt(modulus: Modulus) -> AnalysisResult:
        is_known = earlier is not None and earlier.modulus.prime == modulus.prime
        spaces = earlier.spaces if earlier and is_known else Spaces(system, modulus, any_start)
        intents = outcome_space(spaces.modular, with_rewards=True) if rewards else None
        if intents and has_memories and intents.span.rank > spaces.test_span.rank:
            # The tests do not predict the rewards, so the memories, and a search for them, go by the intents.
            own_spaces = Spaces(system, modulus, any_start, with_rewards=True, closed_tests=intents)
            with_rewards = Decomposition.of_spaces(own_spaces, scheme, effort)
            found = Decomposition(spaces, with_rewards.scheme)
        else:
            with_rewards, found = None, Decomposition.of_spaces(spaces, scheme, effort)
        found = choose_core(found) if choose_core else found
        certificate = _certificate(found, intents, with_rewards)
        spaces.free_caches()
        reward_rank = intents.span.rank if intents else None
        return AnalysisResult(found, certificate, reward_rank, intents=intents, with_rewards=with_rewards)

    return until_accepted(attempt, len(system.parameters))


def _certificate(
    found: Decomposition, intents: OutcomeSpace | None, with_rewards: Decomposition | None
) -> Record:
    """The certificate of the ranks and memories, with the claim about rewards if they were asked about."""
    writer = CertificateWriter(found)
    if with_rewards:
        return writer.certificate(reward_memories_claim(with_rewards))
    return writer.certificate(reward_claim(writer, intents) if intents else None)


class _Uncertified(NamedTuple):
    """A result that `until_accepted` passes without a check."""

    found: Decomposition
    certificate: None = None


def uncertified_search(system: LinearSystem, any_start: bool) -> Decomposition:
    """The ranks and core sequences, without memories, modulo the first prime that suits the model.

    Nothing is checked, so the ranks are guesses. If wrong, they are too low.
    """
    return until_accepted(
        lambda modulus: _Uncertified(Decomposition.of(system, modulus, any_start, 0)), len(system.parameters)
    ).found
