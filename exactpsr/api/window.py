"""`window`: how much of its past a system needs remembered."""

from functools import cached_property
from typing import Any

from exactpsr.api.load import load
from exactpsr.api.outputs import check_plot_output
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System, as_system
from exactpsr.experiment.windows import WindowResult, window_within_rounding
from exactpsr.formats.files import PathLike
from exactpsr.model.system import require_numbers
from exactpsr.report.windows import automaton_dot, plot_losses, window_lines, window_record


class Window(Printable, WindowResult):
    """The shortest window of the past that suffices, and what shorter ones lose. It prints as a report.

    A window *suffices* if, once its actions and observations are known, nothing earlier changes any
    prediction.

    Attributes
    ----------
    system : System
        The model.
    rewards : bool
        Whether the expected rewards count as predictions too.
    certificate : dict
        The proof, which the checker has accepted, of `length` or `loop` and of `predictive_states`.
    bound : float or None
        If the answer is that within rounding, the `bound` of the model's analysis. Otherwise None.
    proof
        What was found, in the engine's own form, which may change.

    Examples
    --------
    >>> result = window("lighthouse")
    >>> result.length, result.steps, result.predictive_states
    (9, 5, 6)
    """

    @cached_property
    def automaton(self) -> System | None:
        """A model, proved equivalent, whose states are the predictive states. Each step has one successor.

        It is None if `predictive_states` is None.
        """
        return None if self.proof.automaton is None else as_system(self.proof.automaton)

    def to_dot(self) -> str:
        """A picture of `automaton`, in the language of Graphviz.

        Examples
        --------
        >>> window("lighthouse").to_dot().splitlines()[0]
        'digraph predictive_states {'
        """
        return automaton_dot(self)

    def plot(self, path: PathLike) -> None:
        """Draw `losses` against the number of steps.

        Parameters
        ----------
        path : path
            A `.png`, `.pdf` or `.svg` file.

        Examples
        --------
        >>> window("lighthouse").plot("lighthouse.png")
        """
        plot_losses(self, path)

    def to_text(self, full: bool = False) -> str:
        return "\n".join(window_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return window_record(self)

    def __repr__(self) -> str:
        length = "none suffices" if self.length is None else f"length {self.length}"
        return f"<Window of {self.system.name}: {length}>"


def window(model: System | PathLike, *, rewards: bool = False, plot: PathLike | None = None) -> Window:
    """Find how many of the last steps must be remembered, or prove that no number suffices.

    It also counts the predictive states, and estimates what a window that is too short loses. For a hidden
    Markov model, the number of steps is its Markov order. Where the agent can tell which actions are
    available, only histories of available actions count.

    Parameters
    ----------
    model : System, path or bundled name
        A rounded model is taken as `analyze` takes it. With parameters, the answer is generic.
    rewards : bool
        The window must also fix the expected rewards, which is what an agent needs.
    plot : path, optional
        Also draw the losses in this `.png`, `.pdf` or `.svg` file.

    Returns
    -------
    Window

    Notes
    -----
    A loop is usually a shortest one. That there are more than 1,000 predictive states is found exactly, but
    has no certificate.

    The losses come from 40 to 1,000 seeded runs, fewer for larger models, so one that only rare runs show can
    be estimated as 0. Those of 0 steps and of 1 estimate the baselines of `score`. All are about the
    observations, even with `rewards=True`. A rounded model's rewards are taken as written.

    Examples
    --------
    >>> result = window("tiger")
    >>> result.length, result.loop
    (None, <listen tiger-left>)
    >>> window("cheese").predictive_states
    16
    """
    check_plot_output(plot)
    system = load(model)
    if plot is not None:
        require_numbers(system, "plotting the losses")
    result = Window(**fields_of(window_within_rounding(system, rewards)))
    if plot is not None:
        result.plot(plot)
    return result
