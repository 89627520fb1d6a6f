"""The names that actions, observations and states get in a file for solvers."""

import re
from collections.abc import Sequence
from unicodedata import normalize

_LEGAL = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]+")
# The keywords of pomdp-solve, and the three that rl-parsers adds.
_RESERVED = {
    *("discount", "values", "states", "actions", "observations", "T", "O", "R", "uniform", "identity"),
    *("reward", "cost", "start", "include", "exclude", "reset", "OO", "rewards", "costs"),
}


def legal_names(names: Sequence[str], initial: str) -> tuple[str, ...]:
    """The names as solvers accept them: each a letter, then letters, digits, `_` or `-`, and no keyword.

    Legal names stay as they are, and so does a list that is just 0, 1, 2, …. In the others, each run of
    illegal signs becomes `_`, the letter `initial` goes before a digit, and a suffix keeps them distinct.
    With the initial `s`, the names `(1,2)`, `start` and `é` become `s1_2`, `start_` and `e`.
    """
    if all(name == str(index) for index, name in enumerate(names)):
        return tuple(names)
    kept = {name for name in names if _LEGAL.fullmatch(name)} - _RESERVED
    taken = kept | _RESERVED

    def mended(name: str, index: int) -> str:
        # Normalising separates a letter from its accent, so that the letter survives.
        name = _ILLEGAL.sub("_", normalize("NFKD", name)).strip("_")
        name = name if name[:1].isalpha() else initial + name
        while name in taken:
            name += "_" if name in _RESERVED else f"_{index}"
        taken.add(name)
        return name

    return tuple(name if name in kept else mended(name, index) for index, name in enumerate(names))
