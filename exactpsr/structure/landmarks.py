"""The shortest landmarks: the endings of histories after which every prediction is a constant.

A *symbol* is one action or one observation. A *suffix* is the last few symbols of a history, and its *rank*
is that of all the histories that end in it. A *landmark* is a suffix of rank 1. A landmark is *shortest* if
dropping its first symbol leaves no landmark.

The search lengthens suffixes by a step at the end. If a suffix has the same rank without its first symbol,
the histories of the two span the same space, and still do after any further steps. None of those longer
suffixes is then a shortest landmark, and they are skipped. The checker repeats this search, so the
certificate bounds each rank that it used.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, overload

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.modular import Modulus
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Steps, in_order
from exactpsr.model.memory import Suffix, spell_suffix
from exactpsr.model.system import LinearSystem
from exactpsr.progress import announce
from exactpsr.structure.analysis import all_predictions
from exactpsr.structure.certificates import CertificateWriter, ExtraClaim
from exactpsr.structure.conditions import Minor, condition_for, core_minor
from exactpsr.structure.decomposition import CoreChoice, Decomposition, Predictions
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.spaces import Spaces

if TYPE_CHECKING:
    import sympy

# Among so many of a suffix's histories, two are nearly always independent if any are.
_FIRST_HISTORIES = 4


@dataclass(frozen=True)
class Landmark:
    """A suffix that settles the state: after any history that ends in it, every prediction is a constant.

    Attributes
    ----------
    memory : str
        The suffix, as a user would type it.
    length : int
        How many actions and observations it has.
    raw_predictions
        The non-zero `predictions`, as python-flint's numbers.

    Examples
    --------
    >>> import exactpsr
    >>> landmark = exactpsr.landmarks("tiger", 2)[0]
    >>> landmark.memory, landmark.predictions
    ('open-left tiger-left', {<ε>: 1, <listen tiger-left>: 1/2})
    """

    memory: str
    length: int
    raw_predictions: Predictions = field(repr=False)
    _decomposition: Decomposition = field(repr=False)

    @cached_property
    def predictions(self) -> dict[Steps, sympy.Expr]:
        """Its constant prediction of each of the whole system's core tests."""
        return all_predictions(self._decomposition, self.raw_predictions)

    def __str__(self) -> str:
        return self.memory


@dataclass(frozen=True, eq=False)
class LandmarksResult(Sequence[Landmark]):
    """The fields of `exactpsr.Landmarks`, which describes them."""

    found: list[Landmark]
    length: int
    system: LinearSystem = field(repr=False)
    certificate: Record = field(repr=False)
    # The minors that bound the suffixes' ranks from below.
    _minors: Sequence[Minor] = field(repr=False)
    bound: float | None = None

    @property
    def condition(self) -> sympy.logic.boolalg.Boolean | None:
        """For a model with parameters, a condition under which these are the landmarks. Otherwise None."""
        return None if self.holds_where is None else self.holds_where.to_sympy()

    @cached_property
    def holds_where(self) -> Condition | None:
        """`condition` in the engine's own form, which may change."""
        return condition_for(self.system, minors=self._minors)

    @overload
    def __getitem__(self, index: int) -> Landmark: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Landmark]: ...
    def __getitem__(self, index: int | slice) -> Landmark | Sequence[Landmark]:
        return self.found[index]

    def __len__(self) -> int:
        return len(self.found)


def shortest_landmarks(
    system: LinearSystem, length: int, any_start: bool, choose_core: CoreChoice | None = None
) -> LandmarksResult:
    """The landmarks of up to `length` symbols, with a checked certificate that there are no others.

    Their predictions are of the first core tests, unless `choose_core` picks others.
    """
    limits.require(length, limits.MEMORY_LENGTH, "symbols in a landmark")
    return until_accepted(partial(_attempt, system, length, any_start, choose_core), len(system.parameters))


def _attempt(
    system: LinearSystem, length: int, any_start: bool, choose_core: CoreChoice | None, modulus: Modulus
) -> LandmarksResult:
    """One search modulo a prime. Its result is a guess until the checker accepts the certificate."""
    # The 0 is the memory length: only the whole system's rank and core tests are needed.
    decomposition = Decomposition.of(system, modulus, any_start, 0)
    if choose_core:
        decomposition = choose_core(decomposition)
    spaces, name = decomposition.spaces, partial(spell_suffix, system.alphabet)
    search = _LandmarkSearch(spaces, length)
    with limits.advising(lambda: "try a shorter length"):
        # For each landmark, the line that its histories span, in exact numbers.
        space_of = {suffix: spaces.exact(spaces.suffixes[suffix]) for suffix in in_order(search.landmarks())}
    decomposition.prepare_predictions(space_of.values())
    landmarks = [
        Landmark(name(suffix), len(suffix), decomposition.predictions(space), decomposition)
        for suffix, space in space_of.items()
    ]

    # A rank is bounded from below by a minor: independent histories, and as many tests that tell them apart.
    all_tests = spaces.core_tests(list(search.bounded_below.values()))
    minors = {
        name(suffix): Minor("each suffix's minor", decomposition, span.paths, tests)
        for (suffix, span), tests in zip(search.bounded_below.items(), all_tests, strict=True)
    }
    writer = CertificateWriter(decomposition)
    records = [{"suffix": name(each), "predictions": writer.predictions(space_of[each])} for each in space_of]
    evidence = {suffix: writer.minor(minor.histories or (), minor.tests) for suffix, minor in minors.items()}
    # The empty suffix has the whole system's rank, which the certificate bounds anyway.
    bounded_above = [suffix for suffix in search.bounded_above if suffix]
    claim = {"length": length, "suffixes": records}
    certificate = writer.certificate(ExtraClaim("landmarks", "landmarks", claim, evidence, bounded_above))
    spaces.free_caches()
    return LandmarksResult(
        landmarks, length, system, certificate, [core_minor(decomposition), *minors.values()]
    )


class _LandmarkSearch:
    """The search for the shortest landmarks of up to `length` symbols. It notes what the checker needs."""

    def __init__(self, spaces: Spaces, length: int) -> None:
        self.spaces, self.suffixes, self.length = spaces, spaces.suffixes, length
        # The suffixes whose ranks must be bounded from below, each with enough independent histories.
        self.bounded_below: dict[Suffix, Span] = {}
        # Those whose ranks must be bounded from above, as a set that keeps its order.
        self.bounded_above: dict[Suffix, None] = {}
        self._examined = 0

    def landmarks(self) -> Iterator[Suffix]:
        """The shortest landmarks, breadth first. In a system of rank 1, that is just the empty suffix."""
        if self.spaces.rank == 1:
            yield ()
            return
        # Adding steps to the single observations and the single steps gives the suffixes of every length.
        steps = map(self.spaces.system.alphabet.pair, self.suffixes.possible_letters(()))
        observations = dict.fromkeys((observation,) for _, observation in steps) if self.length else {}
        level = [*observations, *self._extensions(())]
        while level:
            self.suffixes.prepare(level)
            next_level = []
            for done, suffix in enumerate(level):
                announce(f"suffix {done + 1:,} of {len(level):,}")
                if self._cannot_grow(suffix) and self._rule_out(suffix, self.suffixes.some_of(suffix, 2)):
                    continue
                if self._does_first_symbol_count(suffix):
                    if self.suffixes[suffix].rank == 1:
                        yield suffix
                    next_level += self._extensions(suffix)
            level = next_level

    def _does_first_symbol_count(self, suffix: Suffix) -> bool:
        """Whether a suffix has a lower rank than it has without its first symbol.

        It notes the bounds that the checker needs. The suffix's rank is never the higher, so to show the two
        equal takes a lower bound on it and an upper bound on the shorter one's. A suffix that is kept needs
        an upper bound too. A landmark is shortest only if a lower bound shows that the shorter one is no
        landmark.
        """
        shorter = suffix[1:]
        shorter_span, span = self.suffixes[shorter], self.suffixes[suffix]
        self.bounded_above[shorter] = None
        self.bounded_below[suffix] = span
        if span.rank == shorter_span.rank:
            return False
        self.bounded_above[suffix] = None
        if span.rank == 1 and shorter:
            self.bounded_below[shorter] = shorter_span
        return True

    def _cannot_grow(self, suffix: Suffix) -> bool:
        """Whether a further step, of two symbols, would pass `length`. Then only a rank of 1 matters."""
        return len(suffix) + 2 > self.length

    def _rule_out(self, suffix: Suffix, some_histories: Span | None) -> bool:
        """Whether two independent histories show that a suffix is no landmark. If so, they are noted."""
        if some_histories is None or some_histories.rank < 2:
            return False
        self.bounded_below.setdefault(suffix, some_histories)
        return True

    def _extensions(self, suffix: Suffix) -> list[Suffix]:
        """The suffixes that are one step longer, and still have to be examined.

        Most suffixes are too long to extend, and most of those are ruled out by their first few histories,
        which one elimination finds for all. On hallway that makes `landmarks` four times as fast.
        """
        if self._cannot_grow(suffix):
            return []
        # A *letter* is a step's number, and `pair` gives its action and observation.
        pair = self.spaces.system.alphabet.pair
        longer = {letter: suffix + pair(letter) for letter in self.suffixes.possible_letters(suffix)}
        self._examined += len(longer)
        limits.require(self._examined, limits.LANDMARK_SUFFIXES, "or more suffixes to examine")
        if not all(map(self._cannot_grow, longer.values())):
            return list(longer.values())
        first = self.suffixes.first_extensions(suffix, _FIRST_HISTORIES)
        return [each for letter, each in longer.items() if not self._rule_out(each, first.get(letter))]
