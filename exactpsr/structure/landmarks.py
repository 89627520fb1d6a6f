"""`landmarks`: every shortest suffix that settles the state.

Looking one symbol further back can only shrink a suffix's space. If it does not shrink it, or the shorter
suffix already has rank 1, then the same holds after any further steps, and that whole branch is skipped.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, overload

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.modular import Modulus
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Steps
from exactpsr.model.memory import Suffix, in_order, spell_suffix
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
        The suffix, as it is typed.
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
    """The landmarks of up to `length` symbols, with a checked certificate that there are no others."""
    limits.require(length, limits.MEMORY_LENGTH, "symbols in a landmark")

    def attempt(modulus: Modulus) -> LandmarksResult:
        decomposition = Decomposition.of(system, modulus, any_start, 0)
        decomposition = choose_core(decomposition) if choose_core else decomposition
        spaces, search = decomposition.spaces, _LandmarkSearch(decomposition.spaces, length)
        with limits.advising(lambda: "try a shorter length"):
            found = {suffix: spaces.exact(spaces.suffixes[suffix]) for suffix in in_order(search.landmarks())}
        names = {suffix: spell_suffix(system.alphabet, suffix) for suffix in (*found, *search.minors)}
        writer = CertificateWriter(decomposition)
        decomposition.prepare_predictions(found.values())
        records = [{"suffix": names[s], "predictions": writer.predictions(found[s])} for s in found]
        # For each suffix that needs a lower bound, its independent histories and as many tests.
        core_tests = spaces.core_tests(list(search.minors.values()))
        cores = {
            names[suffix]: (span.paths, tests)
            for (suffix, span), tests in zip(search.minors.items(), core_tests, strict=True)
        }
        evidence = {name: writer.minor(*core) for name, core in cores.items()}
        claim = {"length": length, "suffixes": records}
        extra = ExtraClaim("landmarks", "landmarks", claim, evidence, list(filter(None, search.bounded)))
        landmarks = [
            Landmark(names[suffix], len(suffix), decomposition.predictions(space), decomposition)
            for suffix, space in found.items()
        ]
        minors = [core_minor(decomposition)]
        minors += (Minor("each suffix's minor", decomposition, *core) for core in cores.values())
        certificate = writer.certificate(extra)
        spaces.free_caches()
        return LandmarksResult(landmarks, length, system, certificate, minors)

    return until_accepted(attempt, len(system.parameters))


class _LandmarkSearch:
    """Records the suffixes whose rank the checker will need from below (`minors`) and above (`bounded`)."""

    def __init__(self, spaces: Spaces, length: int) -> None:
        self.spaces, self.suffixes, self.length = spaces, spaces.suffixes, length
        self.minors: dict[Suffix, Span] = {}
        self.bounded: dict[Suffix, None] = {}
        self._examined = 0

    def landmarks(self) -> Iterator[Suffix]:
        """The shortest landmarks, breadth first."""
        if self.spaces.rank == 1:
            yield ()
            return
        steps = map(self.spaces.system.alphabet.pair, self.suffixes.possible_letters(()))
        observations = dict.fromkeys(step[1:] for step in steps) if self.length else {}
        level = [*observations, *self._open_extensions(())]
        while level:
            self.suffixes.prepare(level)
            next_level = []
            for done, suffix in enumerate(level):
                announce(f"suffix {done + 1:,} of {len(level):,}")
                if self._is_longest(suffix) and self._is_no_landmark(
                    suffix, self.suffixes.some_of(suffix, 2)
                ):
                    continue
                self.bounded[suffix[1:]] = None
                shorter, span = self.suffixes[suffix[1:]], self.suffixes[suffix]
                self.minors[suffix] = span
                if span.rank == shorter.rank:
                    continue
                self.bounded[suffix] = None
                if span.rank == 1:
                    if suffix[1:]:
                        self.minors[suffix[1:]] = shorter
                    yield suffix
                next_level += self._open_extensions(suffix)
            level = next_level

    def _is_longest(self, suffix: Suffix) -> bool:
        """Whether a further step would make it too long."""
        return len(suffix) + 2 > self.length

    def _is_no_landmark(self, suffix: Suffix, some_histories: Span | None) -> bool:
        """Whether these histories show that it is none. If so, they are recorded."""
        if some_histories is None or some_histories.rank < 2:
            return False
        self.minors.setdefault(suffix, some_histories)
        return True

    def _open_extensions(self, suffix: Suffix) -> list[Suffix]:
        """The suffixes that are one step longer, but for the longest that a few histories rule out."""
        if self._is_longest(suffix):
            return []
        pair = self.spaces.system.alphabet.pair
        longer = {letter: suffix + pair(letter) for letter in self.suffixes.possible_letters(suffix)}
        self._examined += len(longer)
        limits.require(self._examined, limits.LANDMARK_SUFFIXES, "or more suffixes to examine")
        if not all(map(self._is_longest, longer.values())):
            return list(longer.values())
        first = self.suffixes.first_extensions(suffix, _FIRST_HISTORIES)
        return [each for letter, each in longer.items() if not self._is_no_landmark(each, first.get(letter))]
