"""`learn`: a model from a log."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_count, read_names
from exactpsr.formats.files import PathLike
from exactpsr.formats.loading import load
from exactpsr.formats.logs import read_log
from exactpsr.learners.default import Learned, learn_from_log
from exactpsr.model.logs import Log
from exactpsr.model.system import System


def learn(
    log: Log | PathLike,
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
    random = np.random.default_rng(read_count(seed, "the seed", 0))
    effort = read_count(effort, "the effort")
    declared = [read_names(actions, "action"), read_names(observations, "observation")]
    if names_from is not None:
        if any(declared):
            raise InputError("give --names-from, or --actions and --observations, not both")
        system = load(names_from)
        declared = [system.actions, system.observations]
    if isinstance(log, str | os.PathLike):
        log = read_log(log, *declared)
    elif not isinstance(log, Log):
        raise InputError(f"a log is a path or what simulate returns, not this {type(log).__name__}")
    elif any(declared):
        raise InputError("a Log already has its actions and observations: declare them only for a file")
    return learn_from_log(log, random, effort)
