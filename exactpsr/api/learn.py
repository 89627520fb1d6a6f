"""`learn`: a model from a log."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from exactpsr.api.float_model import FloatModel
from exactpsr.api.load import load
from exactpsr.api.log import DeclaredNames, Log, LogLike
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike
from exactpsr.learners.default import LearningResult, learn_from_log
from exactpsr.model.alphabet import ACTION, KINDS, OBSERVATION, some
from exactpsr.report.learning import learned_lines, learned_record


class Learned(Printable, LearningResult):
    """A learned model, with the ranks and landmarks that the log shows. They are estimates, not proofs.

    Attributes
    ----------
    model : FloatModel
        The model. Its dimension can be larger than `rank`.
    rank : int
        The number of independent predictions that the log confirms.
    core_tests : tuple of Steps
        As many tests, whose predictions seem to determine all others.
    memories : tuple of FoundMemory
        The same for the histories that end in each observation.
    landmarks : tuple of FoundMemory
        The memories of rank 1.
    steps, episodes : int
        The size of the log.
    test_log_loss : float or None
        The model's log loss on the `test` log, in nats for each step.
    notes : tuple of str
        What was assumed, and where the log was too short.

    Examples
    --------
    >>> import exactpsr
    >>> learn(exactpsr.simulate("tiger", 5000))
    <Learned: rank 2, dimension 2>
    """

    model: FloatModel

    def to_text(self, full: bool = False) -> str:
        return "\n".join(learned_lines(self))

    def to_record(self) -> dict[str, Any]:
        return learned_record(self)

    def save(self, path: PathLike) -> None:
        """Write the model as an `.npz` file, which `FloatModel.load`, `predict`, `verify` and `score` read.

        Parameters
        ----------
        path : str or path
            Where to write.

        Examples
        --------
        >>> learn(["a", "b"] * 50).save("alternating.npz")
        """
        self.model.save(path)


def learn(
    log: LogLike,
    *,
    test: LogLike | None = None,
    columns: str | Mapping[str, object] | None = None,
    actions: DeclaredNames | None = None,
    observations: DeclaredNames | None = None,
    names_from: System | PathLike | None = None,
    sequences: bool = False,
    end_symbol: str | None = None,
    seed: int = 0,
    effort: int = 1,
) -> Learned:
    """Learn a floating-point model from a log, without being told its rank.

    Each action must depend only on earlier actions and observations of its episode.

    Parameters
    ----------
    log : Log, path, data frame, list, array or tuple
        The episodes, in any form that `Log.load` reads.
    test : Log, path, data frame, list, array or tuple, optional
        Held-out episodes, on which the model's log loss is measured.
    columns, actions, observations, sequences, end_symbol : optional
        How to read the logs, as for `Log.load`.
    names_from : System or path, optional
        A model whose actions and observations are the log's.
    seed : int
        The same log and seed give the same model on one machine.
    effort : int
        Multiplies the work that the search may do.

    Returns
    -------
    Learned
        The model, with estimates of its ranks and landmarks.

    Notes
    -----
    Every episode must begin at a reset, in the same distribution of states. A log may be one long episode.
    The policy need not be random, fixed or known. But if it saw something that the log leaves out, such as
    the hidden state, the model will be wrong, and the log cannot show that. If the log has what each reset
    showed, a start is fitted for each, and the model starts from their mixture. The model is good only where
    the log went, and a note lists actions that were hardly ever taken. A test log is read with the same
    options, and may have no new names.

    The learner fits hidden states by maximum likelihood. Every entry is positive, so predictions are always a
    distribution, and the state recovers from a surprise. The search is local, and can miss structure in
    systems with tens of states. Episodes of up to 256 steps are fitted whole. Longer ones may be cut into
    pieces of 64 to 500 steps, which loses dependences that span a piece.

    Ranks are estimates, and on small models they usually err low: a direction that barely changes any
    prediction takes very many steps to show. For the same reason a rarely seen memory can pass for a
    landmark. Noise can also add to a rank: 1 on 4x3 at 1e5 steps, and up to 20 on the hallway benchmark.

    Work is counted, not timed. The allowance is about a minute up to a million steps, and grows in proportion
    beyond that. With over 32 observations, a log of under 300,000 steps may get as little as a third. Raise
    `effort` when a note says that the work ran out.

    Examples
    --------
    >>> import exactpsr
    >>> learn(exactpsr.simulate("tiger", 5000)).rank
    2
    >>> round(learn([["a", "b"]] * 200).model.predict("step b", history="step a"), 2)
    1.0
    """
    random = np.random.default_rng(whole_number(seed, "the seed", 0))
    effort = whole_number(effort, "the effort")
    if names_from is not None:
        if actions is not None or observations is not None:
            raise InputError("give --names-from, or --actions and --observations, not both")
        system = load(names_from)
        actions, observations = system.actions, system.observations
    read = functools.partial(
        Log.load,
        columns=columns,
        actions=actions,
        observations=observations,
        sequences=sequences,
        end_symbol=end_symbol,
    )
    episodes = read(log)
    # A faulty test log should not wait for the learning.
    held_out = None if test is None else _checked_test_log(read(test), episodes)
    result = learn_from_log(episodes, random, effort)
    model = FloatModel(**fields_of(result.model))
    if held_out is not None:
        notes = (*result.notes, *(f"test log: {note}" for note in held_out.notes if note not in result.notes))
        result = replace(result, test_log_loss=model.log_loss(held_out), notes=notes)
    return Learned(**fields_of(replace(result, model=model)))


def _checked_test_log(test: Log, training: Log) -> Log:
    """The test log, unless it has a name to which a model of the training log can give no probability."""
    for kind in (ACTION, OBSERVATION):
        if new := sorted(set(test.alphabet.names(kind)) - set(training.alphabet.names(kind))):
            raise InputError(
                f"the test log has {KINDS[kind]}s that the training log lacks ({some(new)}): "
                f"declare all of them with --{KINDS[kind]}s, or with --names-from"
            )
    return test
