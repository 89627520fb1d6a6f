"""The *spectrum* of a model: the singular values of its system-dynamics matrix, each in a proved interval.

An entry of that matrix is the joint probability of a history and a test, divided by the root of the number of
actions for each of their steps. That weight keeps the values bounded as the sequences grow longer.

The matrix may be cut down to the histories of one *memory*, which are those that end in certain suffixes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from exactpsr import limits
from exactpsr.arguments import whole_number
from exactpsr.compression.singular_values import singular_value_intervals
from exactpsr.errors import LimitError
from exactpsr.model.blocks import in_echelon_basis
from exactpsr.model.memory import Memory
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.projection.scope import Scope
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.decomposition import Decomposition

# By here the values of most models have settled, since long sequences are each unlikely.
_USUAL_LENGTH = 15
# The work grows with the cube of the number of states. Past this many, and this many times the rank, it saves
# time to build the exact PSR, which is smaller, and to use that.
_MAX_UNMERGED_STATES = 500
_MAX_UNMERGED_STATES_PER_DIMENSION = 4


@dataclass(frozen=True, repr=False)
class SpectrumResult:
    """The fields of a spectrum. `exactpsr.Spectrum` documents them."""

    model: str
    memory: str | None
    length: int
    rank: int
    is_rounded: bool
    shows_whole_rank: bool
    singular_values: list[tuple[float, float]]

    def visible(self, steps: int) -> int:
        """Estimate how many directions a learner can find in a log of random actions.

        Parameters
        ----------
        steps : int
            The number of steps in the log.

        Returns
        -------
        int
            How many singular values stand above the sampling noise, taken as the largest over `sqrt(steps)`.

        Examples
        --------
        >>> import exactpsr
        >>> exactpsr.spectrum("network").visible(1_000_000)
        4
        """
        noise = sampling_noise(self, whole_number(steps, "the number of steps"))
        return max(1, sum(low > noise for low, _ in self.singular_values))


def sampling_noise(spectrum: SpectrumResult, steps: int) -> float:
    """An estimate of the least singular value that so many steps of random actions can reveal."""
    return spectrum.singular_values[0][1] / math.sqrt(steps)


def proved_spectrum(scope: Scope, length: int | None = None) -> SpectrumResult:
    """The spectrum of all histories, or of those with the memory `scope.at`, up to `length` steps."""
    system = scope.system
    require_numbers(system, "a spectrum")
    limits.require(len(system.alphabet), limits.FLOAT_STEP_KINDS, "pairs of an action and an observation")
    decomposition = certified_analysis(system, scope.scheme).decomposition
    memory = decomposition.psr.find(scope.at)
    rank = len(decomposition.psr.blocks[memory].tests)
    length = (
        default_length(decomposition, memory) if length is None else whole_number(length, "the length", 0)
    )
    if len(system.states) > max(
        _MAX_UNMERGED_STATES, _MAX_UNMERGED_STATES_PER_DIMENSION * decomposition.rank
    ):
        # The matrix is that of the process, so a smaller system that gives the same process will do.
        system = in_echelon_basis(certified_analysis(system, 0).decomposition.psr)
    return SpectrumResult(
        model=system.name,
        memory=None if scope.at is None else decomposition.scheme.name(memory),
        length=length,
        rank=rank,
        is_rounded=scope.system.precision is not None,
        shows_whole_rank=length >= _needed_length(decomposition, memory),
        singular_values=singular_value_intervals(system, length, memory)[:rank],
    )


def default_length(decomposition: Decomposition, memory: Memory) -> int:
    """The most steps in a history or test: `_USUAL_LENGTH`, or more if the whole rank needs more."""
    return max(_needed_length(decomposition, memory), _USUAL_LENGTH)


def _needed_length(decomposition: Decomposition, memory: Memory) -> int:
    """A length at which the matrix holds the core histories and tests, and so has the whole rank."""
    tests, histories = decomposition.psr.blocks[memory].tests, decomposition.histories_of(memory)
    # A history's path has the index of its start before its steps.
    return max(*map(len, tests), *(len(path) - 1 for path in histories))


def visible_directions(system: LinearSystem) -> SpectrumResult | None:
    """The spectrum at the default length, for `SpectrumResult.visible`. None if the model is too large."""
    try:
        return proved_spectrum(Scope(system))
    except LimitError:
        return None
