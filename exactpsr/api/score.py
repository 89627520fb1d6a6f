"""`score`: how far a predictor is from the best possible."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from exactpsr.api.candidates import Candidate
from exactpsr.api.log import LogLike, log_of_model
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.track import AnyModel, open_numeric, open_process
from exactpsr.arguments import whole_number
from exactpsr.errors import InputError
from exactpsr.experiment.arguments import read_confidence, read_steps
from exactpsr.experiment.episodes import in_alphabet
from exactpsr.experiment.predictors import function_predictor, model_predictor, takes_batches
from exactpsr.experiment.scoring import ScoreResult, score_episodes
from exactpsr.experiment.simulator import Policy, held_out_random, sample_episodes
from exactpsr.formats.files import PathLike
from exactpsr.model.system import LinearSystem
from exactpsr.report.scores import plot_score, score_html, score_lines, score_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The defaults: 1,000 episodes, which keep the intervals narrow, and are long enough for drift to show.
_STEPS, _EPISODE_LENGTH = 50_000, 50


class Score(Printable, ScoreResult):
    """How far a predictor is from the true one. It is an estimate from sampled histories, and proves nothing.

    Attributes
    ----------
    excess_log_loss : Estimate
        The predictor's log loss less the true predictor's, in nats for each step: the mean KL divergence
        from the true distribution. Each prediction is first cut off at 0 and scaled to sum to 1. It is
        infinite if the predictor gives 0 to something that can happen.
    mean_squared : Estimate
        The squared error of the probabilities as given, averaged over steps and observations.
    true_log_loss : Estimate
        The true predictor's own log loss, in nats for each step. No training curve can settle below it.
    finite_log_loss : float or None
        The mean excess log loss over the steps at which it is finite, if there are any.
    no_memory, last_step : Baseline
        The scores of the best predictor that sees only the action, and of the best that also sees the
        previous action and observation.
    worst : WorstHistory
        Where the excess log loss is largest.
    faults : Faults
        Counts of negative, zero and unnormalised predictions.
    model : str
        The true model's name.
    steps, episodes : int
        How many were scored.
    confidence : float
        The level of the intervals.
    notes : tuple of str
        Cautions on reading the figures.

    Examples
    --------
    >>> result = score("tiger", "tiger")
    >>> result.excess_log_loss == 0 < result.last_step.excess_log_loss < result.no_memory.excess_log_loss
    True
    """

    def plot(self, path: PathLike | None = None) -> Figure:
        """Draw both scores by step, with their intervals and the baselines. It needs the `plot` extra.

        Parameters
        ----------
        path : path, optional
            A `.png`, `.pdf` or `.svg` file to write.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = score("tiger", "tiger", steps=500).plot()
        >>> figure.axes[0].get_ylabel()
        'excess log loss (nats)'
        """
        return plot_score(self, path)

    def __repr__(self) -> str:
        return (
            f"<Score on {self.model}: excess log loss {self.excess_log_loss:.3g}, "
            f"mean squared error {self.mean_squared:.3g}{', with faults' if self.faults else ''}>"
        )

    def to_text(self, full: bool = False) -> str:
        return "\n".join(score_lines(self))

    def to_record(self) -> dict[str, Any]:
        return score_record(self)

    def __str__(self) -> str:
        return "\n".join([self.to_text(), *(f"note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        return score_html(self)


def score(
    model: AnyModel,
    candidate: Candidate | Callable[[Any, Any], Any],
    batch: bool = False,
    *,
    steps: int | None = None,
    episode_length: int | None = None,
    policy: Policy | None = None,
    log: LogLike | None = None,
    columns: str | Mapping[str, object] | None = None,
    seed: int | None = None,
    confidence: float = 0.95,
    indices: bool = False,
    by_position: bool = False,
) -> Score:
    """Estimate how far a candidate's one-step predictions are from the model's true ones.

    Parameters
    ----------
    model : System, MemoryPSR, FloatModel, path or bundled name
        The truth.
    candidate : model, learner's result or function
        Anything that `verify` takes, or a function `predict(history, action)`. That gets a tuple of
        (action, observation) names and an action's name, and returns the observations' probabilities, in
        their declared order or in a dict.
    batch : bool
        The function is `predict(actions, observations)`. It gets two integer arrays, episodes × steps, and
        returns episodes × steps × observations, where `[e, t]` is the distribution of `observations[e, t]`
        given `actions[e, t]` and all before it. A function with those two parameter names needs no flag,
        nor does a torch module whose `forward` has them.
    steps, episode_length : int, optional
        How many steps to sample in all (50,000), and how many between resets (50).
    policy : function or probabilities, optional
        `policy(history)` returns an action, or the actions' probabilities. Fixed probabilities, or one
        action, will do too. By default actions are uniformly random.
    log : Log, path or anything that `Log.load` reads, optional
        Score along these episodes, and sample none.
    columns : str or dict, optional
        The log's own column names, as for `learn`.
    seed : int, optional
        Fixes the sampled runs (0). They are not those of `simulate` with the same seed.
    confidence : float
        The level of the intervals.
    indices : bool
        Give `predict(history, action)` and the policy positions in place of names.
    by_position : bool
        Match a candidate model's actions and observations in their order, not by name.

    Returns
    -------
    Score

    Notes
    -----
    At each sampled history the loss is the whole KL divergence from the true distribution. So the observation
    that was drawn adds no noise, and a predictor that peeks at it cannot beat the true one.

    The intervals take episodes as independent samples, or 20 stretches of a lone episode. They are Student's,
    widened by Hall's correction for skewness. They cannot allow for a history that no episode reached, so a
    fault behind a rare or long sequence needs a `policy` that leads there.

    A function of the history is called along each episode in turn, and its dict may omit zeros. A batch
    predictor returns probabilities, not logits, as a NumPy, JAX or torch array. It gets about 2 million
    probabilities' worth of episodes at a time, with short ones filled with zeros. A torch module that cannot
    take NumPy arrays gets tensors. A candidate model is run in floats, and stays in its state if it gives the
    actual step the probability 0.

    The command's exit status is 0 whatever the score.

    Examples
    --------
    >>> score("tiger", lambda history, action: [0.5, 0.5], steps=10_000)
    <Score on tiger: excess log loss 0.0..., mean squared error 0.00...>
    """
    confidence = read_confidence(confidence)
    batch = batch or (callable(candidate) and takes_batches(candidate))
    if batch and not callable(candidate):
        raise InputError("--batch (batch=True) goes with a function, but the candidate is not one")
    if by_position and callable(candidate):
        raise InputError(
            "--by-position goes with a model: for a function, --indices (indices=True) gives positions"
        )
    takes_histories = callable(candidate) and not batch
    if indices and not (takes_histories or callable(policy)):
        raise InputError(
            "--indices (indices=True) goes with a function of the history: a batch predictor always gets "
            "positions, and for a model there is --by-position"
        )
    if columns is not None and log is None:
        raise InputError("--columns goes with a log")

    truth, notes = open_process(model), []
    if callable(candidate):
        predictor = function_predictor(candidate, batch, indices)
    else:
        other = open_numeric(candidate)
        predictor = model_predictor(truth.alphabet, other, by_position)
        if isinstance(other, LinearSystem) and not other.has_hidden_states:
            notes.append("the candidate was rounded to floating point: verify compares it exactly")

    if log is None:
        steps = read_steps(_STEPS if steps is None else steps)
        length = whole_number(
            _EPISODE_LENGTH if episode_length is None else episode_length, "the episode length"
        )
        random = held_out_random(whole_number(0 if seed is None else seed, "the seed", 0))
        runs = sample_episodes(truth, steps, length, random, policy, indices)
    elif any(option is not None for option in (steps, episode_length, policy, seed)):
        raise InputError(
            "a log already has its episodes: leave out the steps, episode length, policy and seed"
        )
    else:
        recorded = log_of_model(truth.alphabet, log, columns)
        runs = in_alphabet(truth.alphabet, recorded)
        notes += recorded.notes
    result = score_episodes(truth, predictor, runs, confidence)
    return Score(**fields_of(replace(result, notes=(*notes, *result.notes))))
