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
    """Names that are legal stay as they are, and so do the numbers from 0. Others may get `initial`."""
    if all(name == str(index) for index, name in enumerate(names)):
        return tuple(names)
    kept = {name for name in names if _LEGAL.fullmatch(name)} - _RESERVED
    taken = kept | _RESERVED
    legal = []
    for index, name in enumerate(names):
        if name not in kept:
            name = _ILLEGAL.sub("_", normalize("NFKD", name)).strip("_")
            name = name if name[:1].isalpha() else initial + name
            while name in taken:
                name += "_" if name in _RESERVED else f"_{index}"
            taken.add(name)
        legal.append(name)
    return tuple(legal)
