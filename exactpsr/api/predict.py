"""`predict`: one exact prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike
from exactpsr.model.predictions import typed_prediction
from exactpsr.report.layout import exact

if TYPE_CHECKING:
    from sympy import Expr


def predict(model: System | PathLike, test: SequenceLike, history: SequenceLike = ()) -> Expr:
    """The exact probability that a test succeeds: that its actions give its observations.

    Parameters
    ----------
    model : System, path or str
        A system, a file or a bundled name.
    test : str or list of pairs
        Actions and observations in turn. With one action, the observations alone will do.
    history : str or list of pairs, optional
        What has happened before. It may begin with a state in square brackets, to start there.

    Returns
    -------
    sympy.Expr
        A rational number, or a rational function of the parameters.

    Examples
    --------
    >>> predict("float-reset", "reset 1", history="float 0")
    1/2
    """
    return load(model).predict(test, history)


def printed_prediction(system: System, test: str, history: str) -> str:
    """The same probability as text, which spares the command line the time that SymPy takes to load."""
    return exact(typed_prediction(system, test, history))
