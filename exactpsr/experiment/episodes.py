"""Episodes as users have them, in arrays, lists or a log, put in a model's own order of names.

Users give each action and observation by its *name*, or by its *position* in the model's list of those. A
`kind` is `ACTION` or `OBSERVATION`. In an array of episodes × steps, a short episode ends in `PADDING`, -1.

An `Alphabet` is the two lists of names. `Episodes` holds each step as a *letter*: the action's position × the
number of observations + the observation's position.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exactpsr.algebra.sparse import Indices
from exactpsr.arguments import as_array
from exactpsr.errors import SequenceError
from exactpsr.model.alphabet import ACTION, KINDS, OBSERVATION, Alphabet, numbered
from exactpsr.model.logs import PADDING, Episodes, NamedIndices


def read_episodes(
    alphabet: Alphabet, actions: ArrayLike | None, observations: ArrayLike
) -> tuple[Episodes, tuple[int, ...]]:
    """The episodes in two arrays of positions or names, and the arrays' shape once short rows are padded."""
    seen = _read_table(alphabet, OBSERVATION, observations)
    if actions is None and len(alphabet.actions) > 1:
        raise SequenceError(f"give the actions: the model has {len(alphabet.actions)}")
    # The only action is at position 0 in each step, and the padding stays as it is.
    taken = np.minimum(seen, 0) if actions is None else _read_table(alphabet, ACTION, actions)
    if taken.shape != seen.shape or seen.ndim not in (1, 2):
        raise SequenceError(
            f"actions has shape {taken.shape} and observations {seen.shape}, but both must be episodes × "
            "steps, or the steps of one episode. Leave out any observation that comes with a reset"
        )
    letters, is_step = np.atleast_2d(taken * len(alphabet.observations) + seen, seen != PADDING)
    lengths = is_step.sum(axis=1)
    is_before_end = np.arange(is_step.shape[1]) < lengths[:, None]
    misplaced = (is_step != (taken != PADDING)) | (is_step != is_before_end)
    if misplaced.any():
        episode = misplaced.any(axis=1).argmax()
        raise SequenceError(
            f"episode {episode} must have as many actions as observations, with {PADDING} only after its end"
        )
    return Episodes(alphabet, letters[is_step], lengths), seen.shape


def read_position(alphabet: Alphabet, kind: int, item: Any) -> int:
    """The position of one action or observation: a name, a position, or an array or tensor that holds one."""
    if holds_one_value(item):
        item = item.item()
        # Samples from a Bernoulli distribution come as truth values or floats.
        if isinstance(item, bool) or (isinstance(item, float) and item.is_integer()):
            item = int(item)
    return alphabet.index(kind, item)


def holds_one_value(item: Any) -> bool:
    """Whether it is an array or a tensor with a single entry."""
    return hasattr(item, "shape") and math.prod(item.shape) == 1


def in_alphabet(alphabet: Alphabet, log: Episodes, renumber: bool = True) -> Episodes:
    """The same episodes, spelled with the letters of `alphabet`.

    With `renumber`, a log whose names are 0 to 2 fits a model whose names are 1 to 3. Without `renumber`,
    that log is refused, since the model has no name 0.
    """
    actions = _positions(alphabet, ACTION, log.alphabet.actions, renumber)
    observations = _positions(alphabet, OBSERVATION, log.alphabet.observations, renumber)
    taken, seen = np.divmod(log.letters, len(observations))
    return Episodes(alphabet, actions[taken] * len(alphabet.observations) + observations[seen], log.lengths)


def _read_table(alphabet: Alphabet, kind: int, values: Any) -> Indices:
    """The positions of one episode's actions or observations, or of several episodes' in padded rows."""
    if isinstance(values, NamedIndices) and values.names not in ((), alphabet.names(kind)):
        # A log's own array, with other names than the model's. The index -1 picks the appended padding.
        return np.append(_positions(alphabet, kind, values.names), PADDING)[values]
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    # Only a list of lists can have rows of different lengths.
    if not (isinstance(values, list | tuple) and values and np.ndim(values[0])):
        return _read_entries(alphabet, kind, values)
    rows = [_read_table(alphabet, kind, row) for row in values]
    if any(row.ndim != 1 for row in rows):
        raise SequenceError(f"each episode of {KINDS[kind]}s must be a flat list of steps")
    table = np.full((len(rows), max(map(len, rows))), PADDING)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def _read_entries(alphabet: Alphabet, kind: int, values: Any) -> Indices:
    """The positions of the names or numbers in a list or an array, in the same shape."""
    try:
        array = np.asarray(values) if isinstance(values, list | tuple) else as_array(values)
    except ValueError:
        raise SequenceError(f"{KINDS[kind]}s must be a list of steps, or a list of such lists") from None
    if array.dtype.kind not in "biuf":
        # Through objects, since NumPy turns the integers of a mixed list into text.
        items = np.asarray(values, dtype=object)
        found = [
            PADDING if isinstance(item, Integral) and item == PADDING else read_position(alphabet, kind, item)
            for item in items.flat
        ]
        return np.array(found, dtype=np.int64).reshape(items.shape)
    count = len(alphabet.names(kind))
    wrong = (array < PADDING) | (array >= count)
    if array.dtype.kind == "f":
        wrong |= array != np.floor(array)
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), array.shape)
        raise SequenceError(
            f"{KINDS[kind]}s[{', '.join(map(str, place))}] is {array[place]}, but the model's {KINDS[kind]}s "
            f"have the positions 0 to {count - 1}"
        )
    return array.astype(np.int64, copy=False)


def _positions(alphabet: Alphabet, kind: int, names: Sequence[str], renumber: bool = True) -> Indices:
    """The position in `alphabet` of each of a log's `names`.

    If the model has all the log's names, they are matched as they are. Otherwise numbers are positions:

    - a log's `0, 2` are the first and the third of a model's `a, b, c`;
    - a log's `a, b, c` are a model's `0, 1, 2`, in that order.

    Where both have numbers, as a log's `0, 2` and a model's `1, 2, 3`, that is done only with `renumber`.
    """
    own = alphabet.names(kind)
    # An only action needs no matching name.
    if kind == ACTION and len(own) == len(names) == 1:
        return np.zeros(1, dtype=np.int64)
    both_have_numbers = any(map(str.isdecimal, own)) and any(map(str.isdecimal, names))
    if not set(names) <= set(own) and (renumber or not both_have_numbers):
        if set(names) <= set(numbered(len(own))):
            return np.array(list(map(int, names)))
        if own == numbered(len(names)):
            return np.arange(len(names))
    return np.array([alphabet.index(kind, name) for name in names])
