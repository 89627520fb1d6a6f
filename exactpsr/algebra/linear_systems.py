"""Exact solutions of large, sparse, square systems of equations.

A well-conditioned system with short coefficients is solved by refinement in floats (Z. Wan, "An algorithm to
solve integer linear systems exactly using numerical methods", 2006), which is several times faster than
elimination. That result is a guess, and the caller's certificate is what proves it.
"""

from __future__ import annotations

import graphlib
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from flint import fmpq, fmpz
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from exactpsr import limits
from exactpsr.algebra.exact import all_rational, express
from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    Scalar,
    SparseMatrix,
    Vector,
    common_denominator,
    dot,
    magnitude,
    rational,
)
from exactpsr.progress import announce

_REFINED_SIZES = range(50, 3_001)
# The bits gained by each round of refinement, and the largest row sum whose residuals fit in 64 bits.
_DIGIT_BITS, _LARGEST_ROW = 32, 2**61


def solve(rows: Sequence[Vector], right: Vector) -> tuple[Vector, fmpz]:
    """The `x` with `rows[i] · x = right[i]` for each i, as numerators and their common denominator.

    The numerators are whole unless there are parameters. Raises ZeroDivisionError if the system is singular.
    """
    if len(rows) in _REFINED_SIZES and all_rational([*rows, right]) and (solved := _refine(rows, right)):
        return solved
    return _made_whole(_solve_by_blocks(rows, right))


def _made_whole(vector: Vector) -> tuple[Vector, fmpz]:
    denominator = common_denominator(vector.values())
    return {index: value * fmpq(denominator) for index, value in vector.items()}, denominator


def _solve_by_blocks(rows: Sequence[Vector], right: Vector) -> Vector:
    """Unknowns that depend on each other are solved together, after those that they depend on."""
    pattern = SparseMatrix.from_rows(rows, len(rows))
    graph = csr_array((np.ones(len(pattern.rows)), (pattern.rows, pattern.columns)), shape=pattern.shape)
    labels = connected_components(graph, connection="strong")[1]
    limits.require(
        int(np.bincount(labels).max()), limits.COUPLED_UNKNOWNS, "unknowns that depend on each other"
    )
    members, order = defaultdict(list), graphlib.TopologicalSorter[int]()
    for index, label in enumerate(labels.tolist()):
        members[label].append(index)
        order.add(label, *set(labels[list(rows[index])].tolist()) - {label})
    solution: Vector = {}
    for label in order.static_order():
        block = members[label]
        announce(f"solving for {len(block):,} unknowns")
        places = {unknown: place for place, unknown in enumerate(block)}
        known: list[Scalar] = [right.get(i, ZERO) - dot(rows[i], solution) for i in block]
        square = [{places[j]: value for j, value in rows[i].items() if j in places} for i in block]
        columns = SparseMatrix.from_rows(square, len(block)).transposed.by_row
        try:
            (weights,) = express([{place: value for place, value in enumerate(known) if value}], columns)
        except KeyError:
            raise ZeroDivisionError("the system is singular") from None
        solution |= {block[place]: value for place, value in weights.items()}
    return solution


def _refine(rows: Sequence[Vector], right: Vector) -> tuple[Vector, fmpz] | None:
    """Each round finds the next binary digits of the solution in floats, and their residual exactly."""
    size = len(rows)
    whole = [_made_whole(row | {size: right.get(i, ZERO)})[0] for i, row in enumerate(rows)]
    sums = [int(sum(map(magnitude, row.values()), ONE)) for row in whole]
    if max(sums) > _LARGEST_ROW:
        return None
    table = SparseMatrix.from_rows(whole, size + 1)
    entries = np.array([int(rational(value)) for value in table.values], dtype=np.int64)[table.codes]
    augmented = csr_array((entries, (table.rows, table.columns)), shape=table.shape)
    matrix, residual, scales = (
        augmented[:, :size],
        augmented[:, [size]].toarray()[:, 0],
        np.array(sums, float),
    )
    try:
        inverse = np.linalg.inv(matrix.toarray() / scales[:, None]) * (2.0**_DIGIT_BITS / scales)
    except np.linalg.LinAlgError:
        return None
    digits: list[np.ndarray] = []
    # By Hadamard's bound on the determinant, this many digits are enough.
    most, next_try = 2 * sum(map(math.log2, sums)) / _DIGIT_BITS + 8, 8
    while len(digits) < most:
        digit = np.rint(inverse @ residual)
        if not np.abs(digit).max() < 2**52:
            return None
        digits.append(digit.astype(np.int64))
        # The terms overflow, but their difference is small, so it is right modulo 2^64.
        residual = (residual << _DIGIT_BITS) - matrix @ digits[-1]
        if len(digits) >= min(next_try, most):
            announce(f"{_DIGIT_BITS * len(digits):,} bits of the solution")
            if solved := _fractions(np.array(digits)):
                return solved
            next_try += next_try // 4
    return None


def _fractions(digits: np.ndarray) -> tuple[Vector, fmpz] | None:
    """The fractions with a short common denominator that are within one unit of each column of digits."""
    unit = fmpz(1) << (_DIGIT_BITS * len(digits))
    denominator, longest, scaled = fmpz(1), unit.isqrt() >> _DIGIT_BITS, []
    for column in digits.T:
        scaled.append(_joined(column))
        # Euclid's algorithm gives each multiplier that brings the value nearer to a whole number of units.
        (previous, remainder), (before, factor) = (unit, scaled[-1] * denominator % unit), (fmpz(0), fmpz(1))
        while remainder > 2 * abs(factor) * denominator:
            quotient, rest = divmod(previous, remainder)
            previous, remainder, before, factor = remainder, rest, factor, before - quotient * factor
        if (denominator := denominator * abs(factor)) > longest:
            return None
    numerators = ((value * denominator + unit // 2) // unit for value in scaled)
    return {index: fmpq(value) for index, value in enumerate(numerators) if value}, denominator


def _joined(digits: np.ndarray) -> fmpz:
    """The number with these digits, the most significant first. They may be of any sign, and overlap."""
    total = 0
    for sign, part in ((1, np.maximum(digits, 0)), (-1, np.maximum(-digits, 0))):
        low, high = (int.from_bytes(half.astype(">u4").tobytes()) for half in (part, part >> _DIGIT_BITS))
        total += sign * (low + (high << _DIGIT_BITS))
    return fmpz(total)
