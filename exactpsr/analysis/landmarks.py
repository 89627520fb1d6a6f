"""`landmarks`: every shortest suffix that settles the state.

Looking one symbol further back can only shrink a suffix's space. If it does not shrink it, or the shorter
suffix already has rank 1, then the same holds after any further steps, and that whole branch is skipped.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import Scalar
from exactpsr.analysis.analyzing import all_predictions, open_model
from exactpsr.analysis.attempts import until_accepted
from exactpsr.analysis.dossier import Dossier
from exactpsr.analysis.spaces import Spaces
from exactpsr.certificate.encoding import Record
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import Steps, Word
from exactpsr.model.memory import Suffix, in_order, spell_suffix
from exactpsr.model.system import System
from exactpsr.progress import announce

DEFAULT_LENGTH = 3


@dataclass(frozen=True)
class Landmark:
    """`memory` is the suffix by name, and `length` counts its actions and observations."""

    memory: str
    length: int
    exact_predictions: Mapping[Word, Scalar] = field(repr=False)
    _dossier: Dossier = field(repr=False)

    @cached_property
    def predictions(self) -> dict[Steps, Any]:
        """Its constant prediction of each of the whole system's core tests."""
        return all_predictions(self._dossier, self.exact_predictions)

    def __str__(self) -> str:
        return self.memory


@dataclass(frozen=True, eq=False)
class Landmarks(Sequence[Landmark]):
    """The landmarks up to `length`, shortest first. The certificate also proves that there are no others."""

    found: list[Landmark]
    length: int
    system: System = field(repr=False)
    certificate: Record = field(repr=False)

    @overload
    def __getitem__(self, index: int) -> Landmark: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Landmark]: ...
    def __getitem__(self, index: int | slice) -> Landmark | Sequence[Landmark]:
        return self.found[index]

    def __len__(self) -> int:
        return len(self.found)


def landmarks(
    model: System | PathLike, length: int = DEFAULT_LENGTH, *, any_start: bool = False
) -> Landmarks:
    """Every suffix of at most `length` symbols that is a landmark while none of its own ends is.

    >>> [landmark.memory for landmark in landmarks("tiger", 2)][:2]
    ['open-left tiger-left', 'open-left tiger-right']
    """
    system = open_model(model, any_start)
    if not isinstance(length, int) or length < 0:
        raise InputError(f"length is a whole number, 0 or more, not {length!r}")
    limits.require(length, limits.MEMORY_LENGTH, "symbols in a landmark")

    def attempt(modulus: Modulus) -> Landmarks:
        dossier = Dossier.of(system, modulus, any_start, 0)
        spaces, search = dossier.spaces, _Search(dossier.spaces, length)
        found = {suffix: spaces.exact(spaces.span(suffix)) for suffix in in_order(search.landmarks())}
        names = {suffix: spell_suffix(system.alphabet, suffix) for suffix in (*found, *search.minors)}
        records = [{"suffix": names[s], "predictions": dossier.encode_predictions(found[s])} for s in found]
        minors = {
            names[suffix]: {
                "histories": list(map(spaces.spell_history, span.paths)),
                "tests": list(map(spaces.spell, spaces.core_tests(span))),
            }
            for suffix, span in search.minors.items()
        }
        claim = ("landmarks", {"length": length, "suffixes": records}, minors)
        return Landmarks(
            [Landmark(names[s], len(s), dossier.predictions(space), dossier) for s, space in found.items()],
            length,
            system,
            dossier.certificate("landmarks", claim, list(filter(None, search.bounded))),
        )

    return until_accepted(attempt, len(system.parameters))


class _Search:
    """Records the suffixes whose rank the checker will need from below (`minors`) and above (`bounded`)."""

    def __init__(self, spaces: Spaces, length: int) -> None:
        self.spaces, self.length = spaces, length
        self.minors: dict[Suffix, Span] = {}
        self.bounded: dict[Suffix, None] = {}

    def landmarks(self) -> Iterator[Suffix]:
        spaces = self.spaces
        if spaces.rank == 1:
            yield ()
            return
        steps = self._extensions(())
        pending = [s for s in (*dict.fromkeys(step[1:] for step in steps), *steps) if len(s) <= self.length]
        for done, suffix in enumerate(pending):
            announce(f"suffix {done + 1:,} of {len(pending):,}")
            is_last = len(suffix) + 2 > self.length
            if is_last and (span := spaces.some_of(suffix, 2)).rank >= 2:
                self.minors.setdefault(suffix, span)
                continue
            self.bounded[suffix[1:]] = None
            shorter, span = spaces.span(suffix[1:]), spaces.span(suffix)
            self.minors[suffix] = span
            if span.rank == shorter.rank:
                continue
            self.bounded[suffix] = None
            if span.rank == 1:
                if suffix[1:]:
                    self.minors[suffix[1:]] = shorter
                yield suffix
            pending += [] if is_last else self._extensions(suffix)
            limits.require(
                len(pending), limits.LANDMARK_SUFFIXES, "or more suffixes to examine", "try a shorter length"
            )

    def _extensions(self, suffix: Suffix) -> list[Suffix]:
        return [
            suffix + self.spaces.system.alphabet.pair(step) for step in self.spaces.possible_letters(suffix)
        ]
