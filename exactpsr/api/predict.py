"""`predict`: one exact prediction."""

from typing import Any

from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike


def predict(model: System | PathLike, test: SequenceLike, history: SequenceLike = ()) -> Any:
    """The exact probability that `test` succeeds after `history`.

    >>> predict("float-reset", "reset 1", history="float 0")
    1/2
    """
    return load(model).predict(test, history)
