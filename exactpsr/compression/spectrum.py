"""The singular values of the weighted system-dynamics matrix, each in a proved interval."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from exactpsr import limits
from exactpsr.algebra.intervals import EPSILON, has_ieee_arithmetic, up
from exactpsr.algebra.sparse import Floats
from exactpsr.arguments import whole_number
from exactpsr.compression.factors import Factor, Step, gathered, grown, norm, stretch_of
from exactpsr.errors import InputError, LimitError
from exactpsr.model.blocks import in_echelon_basis
from exactpsr.model.memory import START, Memory, Suffix
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.projection.scope import Scope
from exactpsr.structure.analysis import certified_analysis
from exactpsr.structure.decomposition import Decomposition

# By here the values of most models have settled, since long sequences are each unlikely.
_USUAL_LENGTH = 15
_MANY_STATES = 500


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
    if len(system.states) > max(_MANY_STATES, 4 * decomposition.rank):
        # The matrix is that of the process, so a smaller system that gives the same process will do.
        system = in_echelon_basis(certified_analysis(system, 0).decomposition.psr)
    return SpectrumResult(
        model=system.name,
        memory=None if scope.at is None else decomposition.scheme.name(memory),
        length=length,
        rank=rank,
        is_rounded=scope.system.precision is not None,
        shows_whole_rank=length >= _needed_length(decomposition, memory),
        singular_values=_intervals(*_both_factors(system, length, memory))[:rank],
    )


def default_length(decomposition: Decomposition, memory: Memory) -> int:
    """The usual length, or a longer one that shows the whole rank."""
    return max(_needed_length(decomposition, memory), _USUAL_LENGTH)


def _needed_length(decomposition: Decomposition, memory: Memory) -> int:
    """A length at which the matrix holds the core histories and tests, and so has the whole rank."""
    tests, histories = decomposition.psr.blocks[memory].tests, decomposition.histories_of(memory)
    return max(*map(len, tests), *(len(path) - 1 for path in histories))


def _step_of(system: LinearSystem) -> Step:
    widest = max(len(system.states), *(len(dynamics.targets) for dynamics in system.dynamics))
    limits.require(widest, limits.FLOAT_DIMENSIONS, "dimensions for singular values")
    return Step(system)


def outcome_directions(system: LinearSystem, length: int) -> Floats:
    """Columns that stand for the weighted outcome vectors of all tests, with no bound on their error.

    The tests have up to `length` steps, or fewer where that would take long.
    """
    step = _step_of(system)
    limits.require(2 * step.work, limits.SPECTRUM_WORK, "multiplications for the leading directions")
    steps = [(step, True)] * min(length, max(2, limits.SPECTRUM_WORK // 4 // step.work))
    return grown(Factor.of_vector(system.final, step.size), steps, False, np.zeros(length + 1)).rows.T


def _both_factors(system: LinearSystem, length: int, memory: Memory) -> tuple[Factor, Factor]:
    """The factors of the histories that have this memory and of the tests, each of up to `length` steps."""
    limits.require(length, limits.HORIZON, "steps in the length")
    try:
        step = _step_of(system)
        start, final = (Factor.of_vector(vector, step.size) for vector in (system.start, system.final))
    except OverflowError:
        raise LimitError(f"{system.name} has an entry that is too large for a float") from None
    work, advice = (1 + len(memory)) * length * step.work, "give a shorter --length"
    limits.require(work, limits.SPECTRUM_WORK, "multiplications for the singular values", advice)
    with np.errstate(all="ignore"):
        growth = step.growth(length)
        routes = [route for suffix in memory if (route := _route(system, step, suffix, length)) is not None]
        if not routes:
            raise InputError(f"no history of up to {length} steps has that memory: give a longer --length")
        histories = gathered((grown(start, route, True, growth) for route in routes), step.size)
        return histories, grown(final, [(step, True)] * length, False, growth)


def _route(system: LinearSystem, step: Step, suffix: Suffix, length: int) -> list[tuple[Step, bool]] | None:
    """The steps that build the histories which end in `suffix`, or None if those are all too long."""
    is_whole = suffix[:1] == (START,)
    symbols = [None] * ((len(suffix) - is_whole) % 2) + list(suffix[is_whole:])
    ending = [(Step(system, *pair), False) for pair in zip(symbols[::2], symbols[1::2], strict=True)]
    if len(ending) > length:
        return None
    return ending if is_whole else [(step, True)] * (length - len(ending)) + ending


def _intervals(histories: Factor, tests: Factor) -> list[tuple[float, float]]:
    """Intervals for the leading singular values of the product. All the later ones are exactly zero."""
    if not has_ieee_arithmetic():
        raise LimitError("nothing can be proved, because this process flushes tiny floats to zero")
    first, second = (float(up(norm(side.rows) * side.stretch, 1)) for side in (histories, tests))
    if not math.isfinite(first * second + histories.error + tests.error):
        raise LimitError("the model's entries are too large for a spectrum in floats: give its POMDP")
    product = histories.rows @ tests.rows.T
    left, values, right = np.linalg.svd(product, full_matrices=False)
    rows = values[:, None] * right
    diagonal = Factor(product).in_basis(left, rows)
    outer = histories.stretch * tests.stretch
    error = outer * (diagonal.error + diagonal.stretch * EPSILON * norm(rows))
    error += (histories.rows.shape[1] + 1) * EPSILON * first * second
    error = float(up(error + histories.error * second + tests.error * (first + histories.error), 12))
    stretch = up(outer * diagonal.stretch * stretch_of(right.T), 6)
    lows, highs = np.nextafter(values / stretch - error, 0), up(values * stretch + error, 2)
    return list(zip(np.maximum(lows, 0).tolist(), highs.tolist(), strict=True))


def visible_directions(system: LinearSystem) -> SpectrumResult | None:
    """The spectrum at the usual length, for its estimates, or None if the model is too large."""
    try:
        return proved_spectrum(Scope(system))
    except LimitError:
        return None
