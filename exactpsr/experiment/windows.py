"""A model's certified window, beside the estimated losses of shorter ones.

A *window* is the last few actions and observations. It *suffices* if it determines every prediction.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from exactpsr.certificate.encoding import Record
from exactpsr.experiment.window_losses import window_losses
from exactpsr.model.alphabet import Steps
from exactpsr.model.availability import is_availability_known
from exactpsr.model.system import LinearSystem
from exactpsr.rounding.analysis import AnalysedModel, analysed_model
from exactpsr.structure.windows.shortest import WindowProof, certified_window

if TYPE_CHECKING:
    import sympy

# Losses are given for windows of up to this many steps, which is more than agents usually stack.
_MOST_LOSS_STEPS = 10


@dataclass(frozen=True, eq=False, repr=False)
class WindowResult:
    """The fields of `exactpsr.Window`, which describes them."""

    system: LinearSystem
    rewards: bool
    proof: WindowProof
    certificate: Record
    bound: float | None

    @property
    def length(self) -> int | None:
        """The shortest window that suffices, counted in actions and observations. None if none does."""
        return self.proof.length

    @property
    def steps(self) -> int | None:
        """How many observations that window holds, which is half its length rounded up."""
        return None if self.length is None else (self.length + 1) // 2

    @property
    def loop(self) -> Steps | None:
        """If no window suffices, steps after any number of repeats of which the past still matters."""
        return None if self.proof.loop is None else self.system.alphabet.steps(self.proof.loop)

    @property
    def predictive_states(self) -> int | None:
        """How many distinct vectors of predictions the histories reach. None if more than 1,000."""
        return self.proof.predictive_states

    @cached_property
    def losses(self) -> list[float] | None:
        """For 0 to 10 steps, an estimate of the excess log loss of the best predictor that sees only those.

        It is in nats for each observation, on runs of 50 random actions. None for a model with parameters.
        """
        if self.system.parameters:
            return None
        # The windows of 0 to `too_short - 1` steps are estimated. Longer ones are proved to lose nothing.
        too_short = _MOST_LOSS_STEPS + 1 if self.steps is None else min(self.steps, _MOST_LOSS_STEPS + 1)
        # If the proof leaves out histories with unavailable actions, so do the runs.
        only_legal = self.proof.without is not None
        estimates = window_losses(self.system, too_short - 1, only_legal) if too_short else []
        return estimates + [0.0] * (_MOST_LOSS_STEPS + 1 - too_short)

    @property
    def condition(self) -> sympy.logic.boolalg.Boolean | None:
        """For a model with parameters, a condition under which these results hold. Otherwise None."""
        return None if self.proof.holds_where is None else self.proof.holds_where.to_sympy()


def window_within_rounding(system: LinearSystem, rewards: bool) -> WindowResult:
    """The window of the model that `analyze` describes, which for rounded numbers may be one nearby.

    With `rewards`, the window must determine the expected rewards too. It is then that of the model as
    written, since the bound on the distance to a nearby one says nothing of rewards.
    """
    # The observation of an unavailable action. A policy that can tell which those are never gets it, so
    # histories that have it are left out.
    without = system.unavailable if is_availability_known(system) else None
    model = AnalysedModel(system) if rewards else analysed_model(system, any_start=False)
    proof = certified_window(model.system, rewards, without)
    return WindowResult(system, rewards, proof, model.certificate(proof.certificate), model.bound)
