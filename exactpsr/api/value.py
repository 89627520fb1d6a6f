"""`value`: what a policy earns, exactly."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from exactpsr import limits
from exactpsr.algebra.sparse import ONE
from exactpsr.api.load import load
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System
from exactpsr.arguments import whole_number
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.formats.files import PathLike
from exactpsr.model.system import with_direction
from exactpsr.policies.controllers import Nodes
from exactpsr.policies.evaluation import Evaluation, evaluate
from exactpsr.policies.task import Task
from exactpsr.report.values import value_lines, value_record, value_text


class PolicyValue(Printable, Evaluation):
    """The certified expected sum of a policy's discounted rewards, from the model's start.

    Attributes
    ----------
    value : sympy.Expr or None
        A fraction or, for a model with parameters, a rational function. Costs count as negative rewards.
        It is None where the fraction would be slow to find, and only `low` and `high` are known.
    low, high : sympy.Expr
        The value lies between these exact numbers. They equal `value`, or else agree to nine digits.
    proviso : str or None
        For a model with parameters, what the checker has to assume.
    node : str
        The node in which the policy starts.
    is_best_node : bool
        Whether that node was chosen for having the best value.
    discount : sympy.Rational
        The first reward counts in full, and each later one is multiplied by this once more.
    horizon : int or None
        How many rewards are counted, or None for all.
    condition : sympy.logic.boolalg.Boolean or None
        For a model with parameters, where the value's formula is defined.
    is_optimal : bool
        Whether the best value of any policy is `value` or, if that is None, lies between `low` and `high`.
        That is computed exactly, but the certificate proves only this policy's value.
    is_uniform : bool
        Whether the policy is "uniform".
    policy : list or None
        For "optimal" and for alpha vectors, the controller that has this value, in the form that `value`
        takes: for each node an action, and a dict from observations to next nodes.
    claimed : float or None
        For alpha vectors, what the solver claims that the start is worth.
    is_confirmed : bool or None
        Whether the value is as good as that claim, to the six digits that SARSOP prints.
    is_read_as_loop : bool
        True for a `.pg` file with no `.alpha` file to show that it is the policy of a converged run.
    direction : "maximize", "minimize" or None
        Whether a higher or a lower value is better. None if neither the model nor the caller said.
    has_free_step : bool
        Whether the policy's first step only shows the first observation, and was left out of the count.
    notes : tuple of str
        What reading the model changed.
    certificate : dict
        The proof of the value from that node, which the checker has accepted.
    raw_value, raw_low, raw_high, raw_discount, holds_where
        `value`, `low`, `high`, `discount` and `condition` in the engine's own form, which may change.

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
        return f"<PolicyValue {value_text(self)}>"


def value(
    model: System | PathLike,
    policy: PathLike | Nodes | Mapping[Any, Any],
    *,
    node: object = None,
    horizon: int | None = None,
    discount: float | str | Fraction | None = None,
    first_action: object = None,
    minimize: bool = False,
    maximize: bool = False,
) -> PolicyValue:
    """The certified value of a policy, or of the best one, on a POMDP or on a PSR with rewards.

    Parameters
    ----------
    model : System or path
        The model, its file, or the name of a bundled one.
    policy : path, "uniform", "optimal", dict or list
        A solver's `.pg`, `.alpha` or `.policy` file; a random choice among the available actions; the best
        policy; `{observation: action}`; or a dict or list with a pair `(action, next)` for each node.
        `action` is a name, an index or `{action: probability}`. `next` is one node, a list with one for each
        observation, or a dict whose keys are observations or `(action, observation)` pairs. In a list or a
        dict, a next node may be `{node: probability}`, or be left out if its observation cannot occur.
    node : optional
        Where the policy starts. By default the first node or, for a `.pg` file, the one of best value.
    horizon : int, optional
        Count only this many rewards.
    discount : number or str, optional
        Replaces the model's discount. A model that has none is not discounted, and its value is the total.
    first_action : optional
        What an `{observation: action}` policy does before it has seen anything.
    minimize, maximize : bool
        Whether the rewards of a PRISM or DRN model are costs. The value keeps the model's sign.

    Returns
    -------
    PolicyValue
        Its `low` and `high` are certified, and so is its exact `value` unless that is None.

    Notes
    -----
    Probabilities in floats that miss a sum of 1 by at most 1e-6 are scaled. In `{observation: action}`, an
    action may be `{action: probability}`.

    Some models begin with a *free step*, which only shows the first observation. `first_action` is then
    taken only if the policy has no entry for that observation. The certificate counts that step like any
    other, so its rewards are divided by the discount, and its horizon is 1 longer.

    docs/reference/policies.md has the rules for solvers' files, convergence and unavailable actions.

    Examples
    --------
    >>> listen_once = {
    ...     "listen": ("listen", {"tiger-left": "right", "tiger-right": "left"}),
    ...     "left": ("open-left", "listen"),
    ...     "right": ("open-right", "listen"),
    ... }
    >>> value("tiger", listen_once).value
    -2870/39
    >>> value("tiger", "optimal", horizon=3).value
    11549/5000
    """
    system = with_direction(load(model), minimize, maximize)
    steps = None if horizon is None else whole_number(horizon, "the horizon", least=0)
    limits.require(steps or 0, limits.HORIZON, "steps in the horizon")
    if discount is not None:
        factor = to_discount(discount)
    else:
        factor = ONE if system.discount is None else system.discount
    task = Task(system, factor, steps, is_discount_assumed=discount is None and system.discount is None)
    return PolicyValue(**fields_of(evaluate(task, policy, node, first_action)))
