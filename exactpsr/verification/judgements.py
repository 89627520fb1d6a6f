"""What comparing a candidate with a model takes and returns. These records load without SciPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from flint import fmpq

from exactpsr.algebra.sparse import Floats, Indices
from exactpsr.certificate.judgement import Judgement, Witness
from exactpsr.model.system import LinearSystem


@dataclass(frozen=True, eq=False)
class ReducedModel:
    """An exact `system` whose distance from a rounded model is at most `bound`.

    The system keeps a few of the rounded model's states: its state `j` is that model's `representatives[j]`.
    The rounded model's state `states[i]` acts as the mixture of them that has the weights `weights[i]`.
    """

    system: LinearSystem
    bound: float
    states: Indices
    representatives: Indices
    weights: Floats


# Looks for a model's `ReducedModel`, which is worth the work only for some candidates.
FindReduced = Callable[[], ReducedModel | None]


class Question(NamedTuple):
    """Is a candidate's distance from a model, up to `horizon` steps, at most `tolerance`?"""

    horizon: int
    tolerance: fmpq
    # Steps are matched in order, not by name.
    by_position: bool = False
    find_reduced: FindReduced = lambda: None


class StepError(NamedTuple):
    """An estimate of a candidate's error in predicting one observation, given the history and the action.

    It is taken over every action and observation, after each of some sampled histories.

    Attributes
    ----------
    step : int
        Which observation of a run is predicted, counted from 1.
    mean_squared : float
        The mean of the squared errors.
    largest : float
        The largest absolute error.

    Examples
    --------
    >>> import exactpsr
    >>> model = exactpsr.analyze("tiger", memory=0).psr.to_floats()
    >>> first = exactpsr.verify("tiger", model).one_step_errors[0]
    >>> first.step, first.largest < 1e-12
    (1, True)
    """

    step: int
    mean_squared: float
    largest: float


class Diagnosis(NamedTuple):
    """A likely cause of a candidate's failure.

    Attributes
    ----------
    kind : str
        A fixed name for programs, such as "transposed".
    message : str
        The explanation for people.

    Examples
    --------
    >>> import exactpsr
    >>> model = exactpsr.analyze("tiger", memory=0).psr.to_floats()
    >>> transposed = model.initial, model.operators.swapaxes(2, 3), model.final
    >>> exactpsr.verify("tiger", transposed).diagnoses[0].kind
    'transposed'
    """

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, kw_only=True)
class ModelJudgement(Judgement):
    """The fields of a verdict on any candidate model. `exactpsr.ModelVerdict` documents them."""

    horizon: int | None = None
    tolerance: float = 0.0
    lower_bound: float = 0.0
    worst: Witness | None = None
    one_step_errors: tuple[StepError, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    reading: Literal["as read", "as typed"] = "as read"
    as_read: FloatJudgement | None = None


@dataclass(frozen=True, kw_only=True)
class FloatJudgement(ModelJudgement):
    """The fields of a verdict that rests on bounds. `exactpsr.FloatVerdict` documents them."""

    horizon: int
    worst: Witness
    runs: int
