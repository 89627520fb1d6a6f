"""`predict`: one prediction."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from exactpsr.api.load import is_float_file, load
from exactpsr.api.system import System, as_system
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import SequenceLike
from exactpsr.model.predictions import typed_prediction
from exactpsr.report.layout import exact

if TYPE_CHECKING:
    from sympy import Expr

    from exactpsr.api.float_model import FloatModel
    from exactpsr.api.learn import Learned


def predict(
    model: System | FloatModel | Learned | PathLike, test: SequenceLike, history: SequenceLike = ()
) -> Expr | float:
    """The probability that a test succeeds: that its actions give its observations.

    Parameters
    ----------
    model : System, FloatModel, Learned, path or str
        A model, a file or a bundled name. An `.npz` file holds a float model.
    test : str or list of pairs
        Actions and observations in turn. With one action, the observations alone will do.
    history : str or list of pairs, optional
        What has happened before. It may begin with a state in square brackets, to start there.

    Returns
    -------
    sympy.Expr or float
        A rational number, or a rational function of the parameters. A float model gives a float.

    Examples
    --------
    >>> predict("float-reset", "reset 1", history="float 0")
    1/2
    """
    if isinstance(model, System) or (isinstance(model, str | os.PathLike) and not is_float_file(model)):
        return load(model).predict(test, history)
    # Imported here, so that a prediction of an exact model does not pay for them.
    from exactpsr.api.candidates import open_candidate
    from exactpsr.model.floats import FloatSystem

    opened = open_candidate(model)
    return (opened if isinstance(opened, FloatSystem) else as_system(opened)).predict(test, history)


def printed_prediction(system: System, test: str, history: str) -> str:
    """An exact model's prediction as text, which spares the command line the time of loading SymPy."""
    return exact(typed_prediction(system, test, history))
