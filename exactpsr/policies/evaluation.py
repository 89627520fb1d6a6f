"""The value of each kind of policy that a user can give. Each is first made into a controller.

A *controller* is a policy whose whole memory is the *node* that it is in. A `Task` is the model with a
discount and a horizon. A controller is *legal* if it never takes an action where that is not available.
A *free step* only shows the first observation, and is neither discounted nor counted in the horizon.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import exact_value, rational
from exactpsr.errors import InputError, LimitError, located
from exactpsr.formats.cassandra.solver_form import DEFAULT_DISCOUNT
from exactpsr.formats.files import PathLike, plain_suffix, read_bytes
from exactpsr.model.alphabet import clean_name, excerpt, some
from exactpsr.policies.alpha_controller import controller_of
from exactpsr.policies.alpha_vectors import holds_alpha_vectors, read_alpha_vectors
from exactpsr.policies.controller import Controller
from exactpsr.policies.controllers import (
    Nodes,
    controller_from,
    is_memoryless,
    memoryless_controller,
    nodes_of,
    uniform_controller,
)
from exactpsr.policies.legality import with_legal_starts
from exactpsr.policies.optimum import optimal_controller
from exactpsr.policies.policy_graph import has_converged_vectors, read_policy_graph
from exactpsr.policies.task import Task
from exactpsr.policies.values import Valuation

# SARSOP prints six digits, so its entries may be off by this much of their size.
_CLAIM_PRECISION = fmpq(5, 10**6)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Valuation):
    """A certified value, with what it is the value of. `exactpsr.PolicyValue` describes the fields."""

    is_best_node: bool
    direction: str | None
    has_free_step: bool
    is_optimal: bool = False
    is_uniform: bool = False
    policy: list[tuple[str, dict[str, int]]] | None = None
    claimed: float | None = None
    is_read_as_loop: bool = False

    @property
    def is_confirmed(self) -> bool | None:
        """Whether the value is as good as the solver's claim, to six digits. None if there is no claim."""
        if self.claimed is None:
            return None
        claimed = exact_value(self.claimed)
        slack = abs(claimed) * _CLAIM_PRECISION
        if self.direction == "minimize":
            return rational(self.raw_high) <= claimed + slack
        return rational(self.raw_low) >= claimed - slack


def evaluate(
    task: Task, policy: PathLike | Nodes | Mapping[Any, Any], node: object, first_action: object
) -> Evaluation:
    """The value of a policy as `exactpsr.value` takes it. `node` and `first_action` may be None."""
    if first_action is not None and not is_memoryless(policy):
        raise InputError("first_action goes with a policy of the form {observation: action}")
    if is_memoryless(policy):
        _require_no_node(node, "a policy of the form {observation: action}")
        return _of_given(task, memoryless_controller(task.system, policy, first_action), None)
    if not isinstance(policy, str | os.PathLike):
        return _of_given(task, controller_from(task.system, policy), node)
    if isinstance(policy, str) and policy.lower() == "uniform":
        uniform = uniform_controller(task.system)
        if node is not None:
            return _of_given(task, uniform, node)
        return replace(_evaluation(task, uniform), is_uniform=True)
    if isinstance(policy, str) and policy.lower() == "optimal":
        _require_no_node(node, "'optimal'")
        return _of_optimum(task)
    return _of_file(task, policy, node)


def _of_file(task: Task, path: PathLike, node: object) -> Evaluation:
    """The value of a solver's alpha vectors or policy graph."""
    if not Path(path).suffix and not Path(path).expanduser().exists():
        raise InputError(f"the policy {str(path)!r} is not a file, nor 'uniform' or 'optimal'")
    content = read_bytes(path)
    if plain_suffix(path) in (".alpha", ".policy") or holds_alpha_vectors(content):
        _require_no_node(node, "alpha vectors")
        return _of_vectors(task, content, path)
    graph = read_policy_graph(content, path, task.system)
    # The graph is followed for ever, which is the solver's policy only if its run converged. An .alpha file
    # beside the graph can show that it did. Without one, the result says that this was assumed.
    is_converged = has_converged_vectors(task, graph, path)
    return replace(_of_given(task, graph, node), is_read_as_loop=not is_converged)


def _require_no_node(node: object, policy: str) -> None:
    if node is not None:
        raise InputError(f"--node chooses among the nodes of a controller, so it cannot go with {policy}")


def _of_given(task: Task, controller: Controller, node: object) -> Evaluation:
    """The value of a user's own controller, from `node` if that is given. An illegal one is refused."""
    if node is not None:
        if (name := clean_name(node)) not in controller.nodes:
            raise InputError(
                f"the policy has no node {excerpt(name)}; its nodes are {some(controller.nodes)}"
            )
        controller = replace(controller, starts=[controller.nodes.index(name)])
    return _evaluation(task, with_legal_starts(task.system, controller, task.without_free_step.horizon))


def _of_vectors(task: Task, content: bytes, path: PathLike) -> Evaluation:
    """The value that a solver's alpha vectors claim for the start, beside a certified value.

    With a horizon that is the optimum, if it is within reach. Otherwise it is the value of the controller
    that is made from the vectors.
    """
    if task.is_discount_assumed:
        raise InputError(
            f"{task.model.name} has no discount, so give the solver's: its export says "
            f"--discount {float(DEFAULT_DISCOUNT)}"
        )
    with located(path):
        vectors = read_alpha_vectors(content, task.model, task.discount)
    if task.horizon is not None:
        # If the optimum is too much work, the value of the vectors' own policy still bounds it.
        with suppress(LimitError):
            return replace(_of_optimum(task), claimed=vectors.claimed)
    controller = controller_of(vectors, float(task.discount))
    found = _evaluation(task, controller)
    return replace(found, policy=nodes_of(task.system, controller), claimed=vectors.claimed)


def _of_optimum(task: Task) -> Evaluation:
    """The exact optimum, or an interval that holds both the optimum and the value of the policy found."""
    # No policy beats the controller by more than `shortfall`, which is None if it is exactly optimal.
    controller, shortfall = optimal_controller(task)
    # If the optimum was found exactly, its fractions are known to be short enough for an exact value.
    found = _evaluation(task, controller, always_exact=shortfall is None)
    if shortfall and task.model.direction == "minimize":
        found = replace(found, raw_low=found.raw_low - shortfall)
    elif shortfall:
        found = replace(found, raw_high=found.raw_high + shortfall)
    return replace(found, is_optimal=True, policy=nodes_of(task.system, controller))


def _evaluation(task: Task, controller: Controller, always_exact: bool = False) -> Evaluation:
    """The value of a controller that is known to be legal."""
    found = task.value(controller, always_exact)
    return Evaluation(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        is_best_node=len(controller.starts) > 1,
        direction=task.model.direction,
        has_free_step=task.system.has_free_step,
    )
