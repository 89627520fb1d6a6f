"""Proved intervals for the singular values of the weighted system-dynamics matrix (proofs/spectrum.md).

Its entry is the probability of a history and then a test, divided by √actions for each of their steps. It is
`histories @ tests.T`, for two matrices that have a row for each sequence and a column for each state.

Those are too tall to hold, so each is a `Factor`: a few `rows`, where the matrix is `U @ rows + E`. The norm
of `E` is at most its `error`, and `U` changes lengths by at most the factor `stretch`. `up(x, n)` raises `x`
by enough to cover `n` roundings.
"""

from __future__ import annotations

import math

import numpy as np

from exactpsr import limits
from exactpsr.algebra.intervals import EPSILON, has_ieee_arithmetic, up
from exactpsr.compression.factors import Factor, gathered, norm, stretch_of
from exactpsr.compression.steps import WeightedStep, grown
from exactpsr.errors import InputError, LimitError
from exactpsr.model.memory import START, Memory, Suffix
from exactpsr.model.system import LinearSystem


def singular_value_intervals(system: LinearSystem, length: int, memory: Memory) -> list[tuple[float, float]]:
    """An interval for each leading singular value, the largest first.

    The matrix has a row for each history with this memory and a column for each test, all of up to `length`
    steps. A `memory` is the suffixes in which its histories may end.
    """
    limits.require(length, limits.HORIZON, "steps in the length")
    try:
        step = WeightedStep(system)
        start, final = (Factor.of_vector(vector, step.size) for vector in (system.start, system.final))
    except OverflowError:
        raise LimitError(
            f"{system.name} has an entry that is too large for a float", "give its POMDP"
        ) from None
    work_per_step = (1 + len(memory)) * step.work  # for the tests, and for the histories of each suffix
    advice = f"give a shorter --length, of at most {limits.SPECTRUM_WORK // work_per_step}"
    limits.require(
        length * work_per_step, limits.SPECTRUM_WORK, "multiplications for the singular values", advice
    )
    with np.errstate(all="ignore"):
        # `growth[k]` bounds how much k further steps can magnify an error.
        growth, histories = step.growth(length), []
        for suffix in memory:
            ending = _steps_of(system, suffix)
            if len(ending) <= length:
                # The most steps that may come before the suffix. One with `START` is a whole history.
                free_steps = 0 if START in suffix else length - len(ending)
                histories.append(grown(start, [step] * free_steps, ending, growth, forward=True))
        if not histories:
            raise InputError(f"no history of up to {length} steps has that memory: give a longer --length")
        tests = grown(final, [step] * length, [], growth, forward=False)
        return product_intervals(gathered(histories, step.size), tests)


def _steps_of(system: LinearSystem, suffix: Suffix) -> list[WeightedStep]:
    """The steps that a suffix names. One that begins with an observation may have any action before it."""
    symbols: list[int | None] = [symbol for symbol in suffix if symbol != START]
    if len(symbols) % 2:
        symbols.insert(0, None)
    return [WeightedStep(system, *pair) for pair in zip(symbols[::2], symbols[1::2], strict=True)]


def product_intervals(histories: Factor, tests: Factor) -> list[tuple[float, float]]:
    """Intervals for the leading singular values of `histories @ tests.T`. All later ones are exactly zero.

    They come from the SVD of the product of the two factors' rows. Each factor stands for `U @ rows + E`. By
    Weyl's inequality, the errors `E` move each value by at most the norm of what they add to the matrix. Each
    `U` multiplies or divides it by at most the factor's `stretch`.
    """
    if not has_ieee_arithmetic():
        raise LimitError(
            "nothing can be proved, because this process flushes tiny floats to zero",
            "run it in a process that has loaded no library built with -ffast-math",
        )
    history_norm, test_norm = (float(up(norm(side.rows) * side.stretch, 1)) for side in (histories, tests))
    if not math.isfinite(history_norm * test_norm + histories.error + tests.error):
        raise LimitError("the model's entries are too large for a spectrum in floats", "give its POMDP")
    product = histories.rows @ tests.rows.T
    left, values, right = np.linalg.svd(product, full_matrices=False)
    rows = values[:, None] * right
    # LAPACK's SVD is not trusted. Taking it as a change of basis gives a proved bound on its residual.
    # `diagonal` stands for the product, with the rows `diag(values) @ right`.
    diagonal = Factor(product).in_basis(left, rows)

    # The error has three sources: the two factors, the rounding of their product, and the SVD's residual.
    outer_stretch = histories.stretch * tests.stretch
    from_factors = histories.error * test_norm + tests.error * (history_norm + histories.error)
    from_product = (histories.rows.shape[1] + 1) * EPSILON * history_norm * test_norm
    from_svd = outer_stretch * (diagonal.error + diagonal.stretch * EPSILON * norm(rows))
    error = up(from_factors + from_product + from_svd, 12)
    stretch = up(outer_stretch * diagonal.stretch * stretch_of(right.T), 6)
    lows, highs = np.nextafter(values / stretch - error, 0), up(values * stretch + error, 2)
    return list(zip(np.maximum(lows, 0).tolist(), highs.tolist(), strict=True))
