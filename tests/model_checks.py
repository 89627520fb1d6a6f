"""Helpers for testing readers: plain tables to compare entry by entry, and damaged files."""

import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import strategies as st

from exactpsr import ExactPSRError, load
from exactpsr.algebra.sparse import ONE


def steps(system):
    """The probability of each (action, state, new state, observation) that can happen."""
    return {
        (action, state, target, observation): chance
        for action, dynamics in enumerate(system.dynamics)
        for state in range(len(system.states))
        for observation, row in dynamics.successors({state: ONE}).items()
        for target, chance in row.items()
    }


def payoffs(system):
    """The reward of each step that can happen and pays something, by trying every rule in turn."""
    paid = {}
    rules = zip(system.rewards.patterns.tolist(), system.rewards.codes, strict=True) if system.rewards else ()
    possible = steps(system)
    for pattern, code in rules:
        for step in possible:
            if all(wanted in (-1, index) for wanted, index in zip(pattern, step, strict=True)):
                paid[step] = system.rewards.values[code]
    return {step: reward for step, reward in paid.items() if reward}


def assert_same_tables(first, second):
    assert first.start == second.start
    assert steps(first) == steps(second)
    assert payoffs(first) == payoffs(second)
    assert first.discount == second.discount


def assert_same_model(first, second):
    assert_same_tables(first, second)
    for field in ("states", "actions", "observations", "parameters"):
        assert getattr(first, field) == getattr(second, field)


def read_text(text, **options):
    """Load a model from a file with this content, in whichever format that is."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.pomdp")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path, **options)


@st.composite
def damaged(draw, text):
    """The text with a few of its pieces dropped, repeated or replaced."""
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(draw(st.integers(1, 3))):
        others = st.sampled_from([*pieces, "", "*", "-", "1e400", "1/0", "99999999999", "é", ",", "("])
        pieces[draw(st.integers(0, len(pieces) - 1))] = draw(others)
    return "".join(pieces)


def assert_read_or_refused(text):
    try:
        system = read_text(text)
    except ExactPSRError as error:
        assert "model.pomdp" in str(error)
        return
    totals = Counter()
    for (action, state, _, _), chance in steps(system).items():
        totals[action, state] += chance
    assert list(totals.values()) == [1] * (len(system.actions) * len(system.states))
    assert sum(system.start.values()) == 1
