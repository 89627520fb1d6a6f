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

    Each is the first row whose distance from the span of those chosen is at least `eagerness` times the
    largest such distance. So the eagerness 1 gives pivoted QR, and a lower one favours early rows. With
    `min_distance`, no row that is nearer than that is chosen, and fewer than `count` may be found.
    """
    if eagerness == 1 and min_distance is None:
        from scipy.linalg import qr

        return qr(rows.T, mode="r", pivoting=True, check_finite=False)[1][:count].astype(np.int64)

    chosen: list[int] = []
    directions = np.zeros((min(count, len(rows)), rows.shape[1]))
    squares = np.einsum("ij,ij->i", rows, rows)
    largest_when_fresh, floor = squares.max(initial=0), (min_distance or 0) ** 2
    while len(chosen) < len(directions):
        span = directions[: len(chosen)]
        if max(floor, eagerness**2 * squares.max()) < _MIN_SHARE_OF_SQUARE * largest_when_fresh:
            rows = _orthogonal_part(rows, span)
            squares = np.einsum("ij,ij->i", rows, rows)
            squares[chosen] = -1
            largest_when_fresh = squares.max()
        if squares.max() < floor and min_distance is not None:
            break
        index = int(np.argmax(squares >= max(floor, eagerness**2 * squares.max())))
        rest = _orthogonal_part(rows[index], span)
        directions[len(chosen)] = direction = rest / (np.sqrt(rest @ rest) or 1)
        chosen.append(index)
        squares = np.maximum(squares - (rows @ direction) ** 2, 0)
        squares[chosen] = -1
    return np.array(chosen, dtype=np.int64)


def _orthogonal_part(rows: Floats, span: Floats) -> Floats:
    """What is left of each row without its projection on the orthonormal rows of `span`."""
    return rows - (rows @ span.T) @ span
