"""Strategies for a system's histories and tests."""

from hypothesis import strategies as st

from exactpsr.api.system import System
from exactpsr.model.alphabet import Steps
from exactpsr.testing.arguments import require_range


def histories(system: System, *, min_length: int = 0, max_length: int = 8) -> st.SearchStrategy[Steps]:
    """Histories that can occur, unlikely ones as readily as likely ones.

    They shrink towards shorter ones, and towards the first actions and observations.
    """

    def follow(choices: list[int]) -> Steps:
        row, word = system.start, []
        for choice in choices:
            following = system.successors(row)
            word.append(list(following)[choice % len(following)])
            row = following[word[-1]]
        return system.alphabet.steps(tuple(word))

    system.require_hidden_states("drawing possible histories")
    return _letters(system, min_length, max_length).map(follow)


def tests(system: System, *, min_length: int = 0, max_length: int = 4) -> st.SearchStrategy[Steps]:
    """Any tests, whether or not they can succeed. They shrink as histories do."""
    return _letters(system, min_length, max_length).map(lambda word: system.alphabet.steps(tuple(word)))


# Pytest would otherwise collect it from every module that imports it.
tests.__test__ = False  # type: ignore[attr-defined]


def _letters(system: System, min_length: int, max_length: int) -> st.SearchStrategy[list[int]]:
    require_range("length", min_length, max_length, 0)
    return st.lists(st.integers(0, len(system.alphabet) - 1), min_size=min_length, max_size=max_length)
