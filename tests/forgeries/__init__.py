"""A forged certificate for each rule of proofs/specification.md, made by a function named for its fault.

The true certificates that they start from are written out by hand, so that they do not follow the search.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple


class Forgery(NamedTuple):
    make: Callable
    rule: str
    # Without `rule` the forgery is accepted, unless a later rule refuses it too.
    later_rule: str | None


FORGERIES = {}
GONE = object()


def forgery(rule, later_rule=None):
    """Register a function that returns a certificate, or a file's bytes, which breaks `rule`."""

    def register(make):
        assert make.__name__ not in FORGERIES
        FORGERIES[make.__name__] = Forgery(make, rule, later_rule)
        return make

    return register


def edited(certificate, changes):
    """A copy with new values at some paths, such as "memories/0/rank". The value GONE deletes."""
    certificate = copy.deepcopy(certificate)
    for path, value in changes.items():
        part, keys = certificate, path.split("/")
        for key in keys[:-1]:
            part = part[int(key) if isinstance(part, list) else key]
        key = int(keys[-1]) if isinstance(part, list) else keys[-1]
        if value is GONE:
            del part[key]
        else:
            part[key] = copy.deepcopy(value)
    return certificate


def matrix(*rows):
    """The record of a matrix, from rows of whole numbers, texts and quotients."""
    cells = [(i, j, x) for i, row in enumerate(rows) for j, x in enumerate(row) if x]
    return {
        "numbers": [x if isinstance(x, dict) else str(x) for _, _, x in cells],
        "rows": [i for i, _, _ in cells],
        "columns": [j for _, j, _ in cells],
        "codes": list(range(len(cells))),
    }


def space(pivots, *rest):
    return {"pivots": pivots, "rest": matrix(*rest)}


def coin(heads=("3/4", "1/4"), tails=("1/4", "3/4")):
    """`peek` hints at the side that is up, with these chances. `reset` turns heads up and says `done`."""
    peek = {"transitions": matrix([1, 0], [0, 1]), "emissions": matrix(heads, tails), "targets": [0, 1]}
    reset = {"transitions": matrix([1], [1]), "emissions": matrix([0, 0, 1]), "targets": [0]}
    return {
        "states": ["heads", "tails"],
        "actions": ["peek", "reset"],
        "observations": ["up", "down", "done"],
        "parameters": [],
        "start": ["1/2", "1/2"],
        "final": ["1", "1"],
        "dynamics": [peek, reset],
        "rewards": None,
    }


def memory(name, *histories, predictions=None):
    tests = ["ε", "peek up"][: len(histories)]
    record = {"memory": name, "rank": len(histories), "core_tests": tests, "core_histories": list(histories)}
    return record if "(start)" in name else record | {"landmark": len(tests) == 1, "predictions": predictions}


HEADER = {"format": "exactpsr-certificate", "version": 2}
WHOLE, HEADS, EVEN = 0, 1, 2  # the indices of the spaces
AT_HEADS = [["ε", "1"], ["peek up", "3/4"]]
# The coin, with no memory.
PLAIN = HEADER | {
    "kind": "analysis",
    "model": coin(),
    "histories": {"parents": ["ε", 0], "steps": [0, 0]},
    "tests": {"parents": ["ε"], "steps": [0]},
    "any_start": False,
    "rank": 2,
    "any_start_rank": 2,
    "core_tests": ["ε", 0],
    "core_histories": ["ε", 0],
    "scheme": 0,
    "memories": [memory("ε", "ε", "peek up")],
    "startup_memories": [],
    "psr_parameters": 36,
    "mpsr_parameters": 36,
    "evidence": {
        "prime": 101,
        "point": [],
        "outcome_space": space([0, 1]),
        "any_start_minor": None,
        "spaces": [space([0, 1]), space([0]), space([0], [0, 1])],
        "history_space": WHOLE,
        "suffix_spaces": {},
        "memory_spaces": {"ε": WHOLE},
    },
}
# The coin, with its last observation as the memory.
MEMORIES = edited(
    PLAIN,
    {
        "scheme": 1,
        "memories": [
            memory("up", 0, 1),
            memory("down", "peek down", "peek up peek down"),
            memory("done", "reset done", predictions=AT_HEADS),
        ],
        "startup_memories": [memory("(start)", "ε")],
        "mpsr_parameters": 80,
        "evidence/memory_spaces": {"up": WHOLE, "down": WHOLE, "done": HEADS, "(start)": EVEN},
    },
)
# A true certificate of each kind. Each must be accepted, or its forgeries would show nothing.
TRUE = [PLAIN, MEMORIES]
