"""`learn`: a model from a log."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np

from exactpsr.api._promotion import promote
from exactpsr.api.float_model import FloatModel
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_names
from exactpsr.formats.files import PathLike
from exactpsr.formats.logs import read_log
from exactpsr.learners.default import LearningResult, learn_from_log
from exactpsr.model.logs import Episodes


class Learned(LearningResult):
    """A learned model, with the ranks and landmarks that the log shows. They are estimates, not proofs."""

    model: FloatModel

    def save(self, path: PathLike) -> None:
        """Write the model as an `.npz` file."""
        self.model.save(path)


def learn(
    log: Episodes | PathLike,
    *,
    actions: Any = None,
    observations: Any = None,
    names_from: System | PathLike | None = None,
    seed: int = 0,
    effort: int = 1,
) -> Learned:
    """Learn a model from a CSV log, or from what `simulate` returns, without being told its rank.

    Each action must depend only on earlier actions and observations of its episode. A file's `actions` and
    `observations` can be declared, as names or as a count, or taken from the model `names_from`; that fixes
    their order and adds any that the log never shows. `effort` multiplies the work that the search may do.

    >>> import exactpsr
    >>> learn(exactpsr.simulate("tiger", 5000)).rank
    2
    """
    random = np.random.default_rng(whole_number(seed, "the seed", 0))
    effort = whole_number(effort, "the effort")
    declared = [read_names(actions, "action"), read_names(observations, "observation")]
    if names_from is not None:
        if any(declared):
            raise InputError("give --names-from, or --actions and --observations, not both")
        system = load(names_from)
        declared = [system.actions, system.observations]
    if isinstance(log, str | os.PathLike):
        log = read_log(log, *declared)
    elif not isinstance(log, Episodes):
        raise InputError(f"a log is a path or what simulate returns, not this {type(log).__name__}")
    elif any(declared):
        raise InputError("a Log already has its actions and observations: declare them only for a file")
    result = learn_from_log(log, random, effort)
    return promote(replace(result, model=promote(result.model, FloatModel)), Learned)
