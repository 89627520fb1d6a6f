"""`learn_from_oracle` and `learn_from_runs`: the learners of James, Wolfe and Singh (2005)."""

from dataclasses import replace
from typing import Any

from exactpsr.api._promotion import promote
from exactpsr.api.float_model import FloatModel
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.experiment.arguments import read_steps
from exactpsr.experiment.paper import PaperResult, run_with_oracle, run_with_samples
from exactpsr.formats.files import PathLike
from exactpsr.model.floats import FloatSystem


def learn_from_oracle(model: System | PathLike, memory: Any = 0, *, exact: bool = False) -> PaperResult:
    """The algorithm of section 4.1 of James, Wolfe and Singh (2005). With `exact`, it uses no floats.

    >>> learn_from_oracle("cheese"), learn_from_oracle("lighthouse").stopped_early
    (<PaperResult: 11 of 11 core tests>, True)
    """
    return _with_public_model(run_with_oracle(load(model), memory, exact))


def learn_from_runs(model: System | PathLike, steps: int, memory: Any = 0, *, seed: int = 0) -> PaperResult:
    """The learner of section 4.2, which chooses action sequences and runs at most `steps` steps of them."""
    steps, seed = read_steps(steps), whole_number(seed, "the seed", 0)
    return _with_public_model(run_with_samples(load(model), steps, memory, seed))


def _with_public_model(result: PaperResult) -> PaperResult:
    model = result.model
    return replace(
        result, model=promote(model, FloatModel) if isinstance(model, FloatSystem) else promote(model, System)
    )
