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
from itertools import chain

import numpy as np
from flint import fmpq, fmpz
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from exactpsr import limits
from exactpsr.algebra.exact import express
from exactpsr.algebra.exact_elimination import all_rational
from exactpsr.algebra.sparse import (
    ONE,
    ZERO,
    SparseMatrix,
    Vector,
    common_denominator,
    dot,
    magnitude,
    rational,
)
from exactpsr.progress import announce

# Smaller systems are quicker to eliminate, and larger ones have too large a dense inverse.
_REFINED_SIZES = range(50, 3_001)
# The bits gained by each round of refinement, and the largest row sum whose residuals fit in 64 bits.
_DIGIT_BITS, _LARGEST_ROW = 32, 2**61
# Digits beyond those that the fractions need, which pay for the margin by which `_fractions` tells them.
_SPARE_DIGITS = 8


class TooLongError(Exception):
    """The solution's fractions are longer than the caller wants to wait for."""


def solve(rows: Sequence[Vector], right: Vector, most_bits: float = math.inf) -> tuple[Vector, fmpz]:
    """The `x` with `rows[i] · x = right[i]` for each i, as numerators and their common denominator.

    The numerators are whole unless there are parameters. Raises ZeroDivisionError if the system is singular,
    and TooLongError as soon as the denominator has, or looks set to have, over `most_bits`.
    """
    is_refinable = len(rows) in _REFINED_SIZES and all_rational([*rows, right])
    if is_refinable and _determinant_bits(rows) <= most_bits and (solved := _refine(rows, right)):
        return solved
    return _made_whole(_solve_by_blocks(rows, right, most_bits), most_bits)


def _made_whole(vector: Vector, most_bits: float = math.inf) -> tuple[Vector, fmpz]:
    """The vector as whole numerators and their common denominator."""
    denominator = _short_denominator(vector, most_bits)
    return {index: value * fmpq(denominator) for index, value in vector.items()}, denominator


def _short_denominator(vector: Vector, most_bits: float) -> fmpz:
    """The common denominator of the entries. Raises TooLongError if it has over `most_bits`."""
    denominator = common_denominator(vector.values(), most_bits)
    if denominator.bit_length() > most_bits:
        raise TooLongError
    return denominator


def _determinant_bits(rows: Sequence[Vector]) -> float:
    """About the determinant's length once each row is made whole, if no entry is much above 1."""
    return sum(math.log2(int(common_denominator(row.values()))) for row in rows)


def _blocks(rows: Sequence[Vector]) -> list[list[int]]:
    """The *blocks* of unknowns that depend on each other, each after those that it depends on.

    Unknown `i` depends on the unknowns in `rows[i]`, as a state's value does on those of its successors.
    """
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    graph = csr_array(
        (np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows),) * 2
    )
    labels = connected_components(graph, connection="strong")[1].tolist()
    members, order = defaultdict(list), graphlib.TopologicalSorter[int]()
    for index, label in enumerate(labels):
        members[label].append(index)
        order.add(label, *{labels[other] for other in rows[index]} - {label})
    return [members[label] for label in order.static_order()]


def _solve_by_blocks(rows: Sequence[Vector], right: Vector, most_bits: float) -> Vector:
    """The solution by exact elimination, of one block of unknowns after another."""
    blocks = _blocks(rows)
    coupled = max(map(len, blocks), default=0)
    advice = "give --horizon, or use a model with fewer states"  # only policies' values are solved here
    limits.require(coupled, limits.COUPLED_UNKNOWNS, "unknowns that depend on each other", advice)
    announce(f"solving for {len(rows):,} unknowns")
    solution: Vector = {}
    for block in blocks:
        # The block's own equations, with the unknowns that are already solved moved to the right side.
        places = {unknown: place for place, unknown in enumerate(block)}
        known = {place: right.get(i, ZERO) - dot(rows[i], solution) for i, place in places.items()}
        square = [{places[j]: value for j, value in rows[i].items() if j in places} for i in block]
        if _determinant_bits(square) > most_bits:
            raise TooLongError
        solved = _solve_square(square, {place: value for place, value in known.items() if value})
        _short_denominator(solved, most_bits)  # to give up before later blocks build on long fractions
        solution |= {block[place]: value for place, value in solved.items()}
    return solution


def _solve_square(rows: Sequence[Vector], right: Vector) -> Vector:
    """The `x` with `rows[i] · x = right[i]`. One equation, as most blocks have, needs no elimination."""
    if len(rows) > 1:
        return express([right], SparseMatrix.from_rows(rows, len(rows)).transposed.by_row)[0]
    if not rows[0]:
        raise ZeroDivisionError("the system is singular")
    return {0: right[0] / rows[0][0]} if right else {}


def _refine(rows: Sequence[Vector], right: Vector) -> tuple[Vector, fmpz] | None:
    """The solution as numerators and their denominator, or None if the system does not suit floats.

    It is long division with vectors. Each round finds the next *digit*, of `_DIGIT_BITS` bits, of every
    unknown with a float inverse, and then the residual exactly. Enough digits determine the fractions.
    """
    size = len(rows)
    # Each equation in whole numbers, with its right side as one more column.
    whole = [_made_whole(row | {size: right.get(i, ZERO)})[0] for i, row in enumerate(rows)]
    row_norms = [int(sum(map(magnitude, row.values()), ONE)) for row in whole]
    if max(row_norms) > _LARGEST_ROW:
        return None
    table = SparseMatrix.from_rows(whole, size + 1)
    # `table` holds each distinct value once, and for each entry the index of its value, as `codes`.
    entries = np.array([int(rational(value)) for value in table.values], dtype=np.int64)[table.codes]
    augmented = csr_array((entries, (table.rows, table.columns)), shape=table.shape)
    matrix, residual = augmented[:, :size], augmented[:, [size]].toarray()[:, 0]
    scales = np.array(row_norms, float)
    try:
        # The inverse times one digit's base. The rows are scaled alike for the sake of its accuracy.
        inverse = np.linalg.inv(matrix.toarray() / scales[:, None]) * (2.0**_DIGIT_BITS / scales)
    except np.linalg.LinAlgError:
        return None
    digits: list[np.ndarray] = []
    # By Hadamard's bound, a numerator and the denominator each have at most as many bits as all the norms.
    enough_digits = 2 * sum(map(math.log2, row_norms)) / _DIGIT_BITS + _SPARE_DIGITS
    # Most solutions are far shorter, so fractions are sought whenever the digits have grown by a quarter.
    next_try = _SPARE_DIGITS
    while len(digits) < enough_digits:
        digit = np.rint(inverse @ residual)
        if not np.abs(digit).max() < 2**52:  # the rounds diverge, and floats no longer hold whole numbers
            return None
        digits.append(digit.astype(np.int64))
        # Both terms overflow, and wrap modulo 2^64. But the true difference is small, so it comes out right.
        residual = (residual << _DIGIT_BITS) - matrix @ digits[-1]
        if len(digits) >= min(next_try, enough_digits):
            announce(f"{_DIGIT_BITS * len(digits):,} bits of the solution")
            if solved := _fractions(np.array(digits)):
                return solved
            next_try += next_try // 4
    return None


def _fractions(digits: np.ndarray) -> tuple[Vector, fmpz] | None:
    """The fractions with a short common denominator that the digits approximate, or None if there are none.

    `digits` is rounds × unknowns, and an unknown is about d₁/2^32 + d₂/2^64 + …. The denominator starts at 1,
    and each unknown in turn multiplies it by whatever is still needed to make that unknown whole.
    """
    base = fmpz(1) << (_DIGIT_BITS * len(digits))
    # Any number is within 1/base of a fraction whose denominator is about √base, so such a match shows
    # nothing. Only a denominator that is a whole digit shorter counts.
    longest = base.isqrt() >> _DIGIT_BITS
    denominator, scaled = fmpz(1), []
    for column in digits.T:
        scaled.append(_from_digits(column))  # the unknown × base, to within 1
        denominator *= _missing_factor(scaled[-1] * denominator, base, denominator)
        if denominator > longest:
            return None
    numerators = ((value * denominator + base // 2) // base for value in scaled)
    return {index: fmpq(value) for index, value in enumerate(numerators) if value}, denominator


def _missing_factor(value: fmpz, base: fmpz, error: fmpz) -> fmpz:
    """The least factor that makes `value`, which is known to within `error`, a multiple of `base`.

    Euclid's algorithm gives, in turn, each factor that brings the value nearer to such a multiple.
    """
    previous, remainder = base, value % base
    before, factor = fmpz(0), fmpz(1)
    while remainder > 2 * abs(factor) * error:
        quotient, rest = divmod(previous, remainder)
        previous, remainder = remainder, rest
        before, factor = factor, before - quotient * factor
    return abs(factor)


def _from_digits(digits: np.ndarray) -> fmpz:
    """The whole number with these digits in base 2^32, highest first.

    Reading them as bytes takes linear time, where shifting and adding would be quadratic. But a digit may be
    negative, or longer than 32 bits, so each sign and each 32-bit half is read as a number of its own.
    """
    total = 0
    for sign, part in ((1, np.maximum(digits, 0)), (-1, np.maximum(-digits, 0))):
        low, high = (int.from_bytes(half.astype(">u4").tobytes()) for half in (part, part >> _DIGIT_BITS))
        total += sign * (low + (high << _DIGIT_BITS))
    return fmpz(total)
