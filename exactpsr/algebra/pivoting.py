"""Choose rows of a float matrix that are far from dependent. The choice only guides searches."""

import numpy as np

from exactpsr.algebra.sparse import Floats, Indices

# Squared distances are updated by subtraction, which leaves errors of 1e-16 times the largest. They are
# computed afresh once those that matter are below this share of it, so that they keep 8 digits.
_MIN_SHARE_OF_SQUARE = 1e-8


def pivot_rows(
    rows: Floats, count: int, *, eagerness: float = 1.0, min_distance: float | None = None
) -> Indices:
    """The indices of up to `count` rows that are far from dependent, in the order of their choice.

    A row's *distance* is that from the span of the rows chosen so far. Each choice is the first row whose
    distance is at least `eagerness` times the largest. So the eagerness 1 gives pivoted QR, and a lower one
    favours early rows. With `min_distance`, no nearer row is chosen, and fewer than `count` may be found.
    """
    if eagerness == 1 and min_distance is None:
        from scipy.linalg import qr

        return qr(rows.T, mode="r", pivoting=True, check_finite=False)[1][:count].astype(np.int64)

    chosen: list[int] = []
    directions = np.zeros((min(count, len(rows)), rows.shape[1]))  # orthonormal, one for each chosen row
    squares = squared_lengths(rows)  # each row's squared distance, or -inf once it is chosen
    largest_when_fresh = squares.max(initial=0)
    min_square = -1.0 if min_distance is None else min_distance**2
    while len(chosen) < len(directions):
        span = directions[: len(chosen)]
        enough = max(min_square, eagerness**2 * squares.max())
        if enough <= _MIN_SHARE_OF_SQUARE * largest_when_fresh:
            rows = orthogonal_part(rows, span)
            squares = squared_lengths(rows)
            squares[chosen] = -np.inf
            largest_when_fresh = squares.max()
            enough = max(min_square, eagerness**2 * largest_when_fresh)
        index = int((squares >= enough).argmax())
        if squares[index] < min_square:
            break
        rest = orthogonal_part(rows[index], span)
        directions[len(chosen)] = direction = rest / ((rest @ rest) ** 0.5 or 1)
        chosen.append(index)
        squares -= (rows @ direction) ** 2
        squares[index] = -np.inf
    return np.array(chosen, dtype=np.int64)


def orthogonal_part(rows: Floats, span: Floats) -> Floats:
    """What is left of each row without its projection on the orthonormal rows of `span`."""
    return rows - (rows @ span.T) @ span


def squared_lengths(rows: Floats) -> Floats:
    """The sum of squares of each row."""
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares
