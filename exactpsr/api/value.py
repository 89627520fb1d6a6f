"""`value`: what a policy earns, exactly."""

from __future__ import annotations

import os
from fractions import Fraction
from typing import Any

from exactpsr import limits
from exactpsr.algebra.sparse import ONE
from exactpsr.api.load import load
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import clean_name
from exactpsr.policies.controllers import Nodes, controller_from, uniform_controller
from exactpsr.policies.policy_graph import read_policy_graph
from exactpsr.policies.values import Valuation, certified_value
from exactpsr.report.layout import brief
from exactpsr.report.values import value_lines, value_record


class PolicyValue(Printable, Valuation):
    """The exact expected sum of a policy's discounted rewards, from the model's start.

    Attributes
    ----------
    value : sympy.Expr
        A fraction or, for a model with parameters, a rational function. Costs count as negative rewards.
    node : str
        The node in which the policy starts.
    is_best_node : bool
        Whether that node was chosen for having the highest value.
    discount : sympy.Rational
        The first reward counts in full, and each later one is multiplied by this once more.
    horizon : int or None
        How many rewards are counted, or None for all.
    condition : sympy.logic.boolalg.Boolean or None
        For a model with parameters, where the value's formula is defined.
    notes : tuple of str
        What reading the model changed.
    certificate : dict
        The proof of the value from that node, which the checker has accepted.
    raw_value, raw_discount, holds_where
        `value`, `discount` and `condition` in the engine's own form, which may change.

    Examples
    --------
    >>> value("tiger", "uniform", horizon=1)
    <PolicyValue -91/3>
    """

    def to_text(self, full: bool = False) -> str:
        return "\n".join(value_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return value_record(self)

    def __repr__(self) -> str:
        return f"<PolicyValue {brief(self.raw_value)}>"


def value(
    model: System | PathLike,
    policy: PathLike | Nodes,
    *,
    node: object = None,
    horizon: int | None = None,
    discount: float | str | Fraction | None = None,
) -> PolicyValue:
    """The exact value of a finite-state controller, on a POMDP or on a PSR with rewards.

    Parameters
    ----------
    model : System or path
        The model, its file, or the name of a bundled one.
    policy : path, "uniform", or a dict or list of nodes
        A `.pg` file of pomdp-solve; uniformly random actions; or for each node a pair `(action, next)`.
        `action` is a name, an index or `{action: probability}`. `next` is one node, a list with one for each
        observation, or a dict whose keys are observations or `(action, observation)` pairs. In a list or a
        dict, a next node may be `{node: probability}`, or be left out if its observation cannot occur.
    node : optional
        Where the policy starts. By default the first node or, for a `.pg` file, the one of highest value.
    horizon : int, optional
        Count only this many rewards.
    discount : number or str, optional
        Replaces the model's discount. With a horizon, a model that has none is not discounted.

    Returns
    -------
    PolicyValue
        Its `value` is exact and certified.

    Examples
    --------
    >>> listen_once = {
    ...     "listen": ("listen", {"tiger-left": "right", "tiger-right": "left"}),
    ...     "left": ("open-left", "listen"),
    ...     "right": ("open-right", "listen"),
    ... }
    >>> value("tiger", listen_once).value
    -2870/39
    """
    system = load(model)
    steps = None if horizon is None else whole_number(horizon, "the horizon", least=0)
    limits.require(steps or 0, limits.HORIZON, "steps in the horizon")
    factor = system.discount if discount is None else to_discount(discount)
    factor = ONE if factor is None else factor
    if factor == 1 and steps is None:
        raise InputError("without a discount below 1 the rewards have no sum: give --discount or --horizon")
    if isinstance(policy, str) and policy.lower() == "uniform":
        controller = uniform_controller(system)
    elif isinstance(policy, str | os.PathLike):
        controller = read_policy_graph(policy, system)
    else:
        controller = controller_from(system, policy)
    start = None if node is None else clean_name(node)
    return PolicyValue(**fields_of(certified_value(system, controller, start, factor, steps)))
