"""What a policy is valued or optimised for: a model, a discount and a horizon."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from flint import fmpq

from exactpsr.algebra.sparse import ONE
from exactpsr.builders.first_step import with_free_step
from exactpsr.model.system import LinearSystem, require_direction
from exactpsr.policies.controller import Controller
from exactpsr.policies.values import Valuation, certified_value


@dataclass(frozen=True)
class Task:
    """To earn the rewards of `model` over `horizon` steps, or for ever.

    Some models show an observation before the first action. That becomes a *free step* in front, which earns
    nothing, is not discounted and does not count towards the horizon.
    """

    model: LinearSystem
    discount: fmpq
    horizon: int | None
    # Neither the model nor the user gave a discount, so it is 1.
    is_discount_assumed: bool = False

    @cached_property
    def system(self) -> LinearSystem:
        """The process that a policy runs in: the model, with any first observation as a step in front."""
        return with_free_step(self.model)

    @cached_property
    def without_free_step(self) -> Task:
        """A task that gives every policy the same value, but treats the free step as an ordinary one.

        It has one more step, and its rewards are divided by the discount to undo the discounting of that
        step.
        """
        system = self.system
        if not system.has_free_step or system.rewards is None:
            return self
        discount, horizon = self.discount, self.horizon
        if discount == 0:
            # Only the first reward counts. A horizon of 1 says the same, and avoids dividing by 0.
            discount, horizon = ONE, 0 if horizon == 0 else 1
        paid = replace(system, rewards=system.rewards.times(1 / discount), has_free_step=False)
        return Task(paid, discount, None if horizon is None else horizon + 1)

    def as_maximized(self, purpose: str) -> Task:
        """A task with the same best policies and no free step, whose rewards are to be as high as possible.

        Costs are negated. `purpose` names what needs this, for the error if the model gives no direction.
        """
        require_direction(self.model, purpose)
        task = self.without_free_step
        if task.model.direction == "maximize" or task.model.rewards is None:
            return task
        negated = replace(task.model, rewards=task.model.rewards.times(-ONE), direction="maximize")
        return replace(task, model=negated)

    def value(self, controller: Controller, always_exact: bool = False) -> Valuation:
        """The controller's certified value, from the best of its start nodes.

        It may be an interval where the exact value would be slow to find. With `always_exact`, it is one only
        where the exact value would pass a limit.
        """
        # `certified_value` picks the start with the highest value, so costs are negated to find the best one.
        if len(controller.starts) > 1 and self.model.direction != "maximize":
            best = self.as_maximized("choosing the start node, without --node,").value(controller).node
            controller = replace(controller, starts=[controller.nodes.index(best)])
        task = self.without_free_step
        found = certified_value(task.model, controller, task.discount, task.horizon, always_exact)
        return replace(found, raw_discount=self.discount, horizon=self.horizon)
