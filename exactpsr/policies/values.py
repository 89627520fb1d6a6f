"""The exact value of a finite-state controller.

A node's value is linear in the state, so it is a vector. The vectors of all nodes, one after another, satisfy
`V = r + γ P V`, where `P` moves the controller and the system together by one step.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from flint import fmpq, fmpz

from exactpsr import limits
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.linear_systems import solve
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector, combine, common_denominator, dot, rational
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate import encoding
from exactpsr.certificate.encoding import Record
from exactpsr.errors import InputError, ModelError
from exactpsr.model.alphabet import excerpt, some
from exactpsr.model.system import LinearSystem
from exactpsr.policies.controller import Controller
from exactpsr.progress import announce
from exactpsr.structure.conditions import condition_for
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.reward_psr import certified_reward_psr, intent_space
from exactpsr.structure.sequence_space import ModularSystem

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, eq=False, repr=False)
class Valuation:
    """A controller's value from one node, with the certificate that the checker accepted."""

    raw_value: Scalar
    node: str
    # The node was chosen for having the highest value.
    is_best_node: bool
    raw_discount: fmpq
    horizon: int | None
    holds_where: Condition | None
    notes: tuple[str, ...]
    certificate: Record = field(repr=False)

    @property
    def value(self) -> sympy.Expr:
        """The expected sum of the discounted rewards."""
        return to_sympy(self.raw_value)

    @property
    def discount(self) -> sympy.Rational:
        """The discount that was used."""
        return to_sympy(self.raw_discount)

    @property
    def condition(self) -> sympy.logic.boolalg.Boolean | None:
        """For a model with parameters, where the value's formula is defined. Otherwise None."""
        return None if self.holds_where is None else self.holds_where.to_sympy()


class _Chain:
    """A system run by a controller. Unknown `node × states + state` is that node's value in that state."""

    def __init__(self, system: LinearSystem, controller: Controller, discount: fmpq) -> None:
        self.system, self.size = system, len(system.states)
        unknowns = len(controller.nodes) * self.size
        limits.require(unknowns, limits.VALUE_UNKNOWNS, "pairs of a node and a state")
        # The rows of γ P; the expected rewards; and the chance of an observation that has no next node.
        self.moves: list[Vector] = [{} for _ in range(unknowns)]
        self.rewards: Vector = {}
        self.losses: Vector = {}
        for node, choices in enumerate(controller.choices):
            first = node * self.size
            for action, (chance, following) in choices.items():
                dynamics, onward, lost = system.dynamics[action], [], {}
                for arrival, (state, emitted) in enumerate(
                    zip(dynamics.targets.tolist(), dynamics.emissions.by_row, strict=True)
                ):
                    nodes = combine((p, following[o]) for o, p in emitted.items() if o in following)
                    onward.append(
                        {other * self.size + state: discount * chance * p for other, p in nodes.items()}
                    )
                    if missed := sum((p for o, p in emitted.items() if o not in following), ZERO):
                        lost[arrival] = missed * system.final.get(state, ZERO)
                rewards = system.expected_rewards[action]
                for state, row in enumerate(dynamics.transitions.by_row):
                    terms = [(ONE, self.moves[first + state]), *((p, onward[j]) for j, p in row.items())]
                    self.moves[first + state] = combine(terms)
                    for totals, gain in ((self.rewards, rewards.get(state)), (self.losses, dot(row, lost))):
                        if gain:
                            totals[first + state] = totals.get(first + state, ZERO) + chance * gain

    def summed(self, gains: Vector, horizon: int | None) -> tuple[Vector, fmpz]:
        """The discounted sum of `gains` from each node and state, as numerators and their denominator."""
        if horizon is None:
            rows = [combine([(ONE, {index: ONE}), (-ONE, row)]) for index, row in enumerate(self.moves)]
            try:
                return solve(rows, gains)
            except ZeroDivisionError:
                raise ModelError(f"the discounted rewards of {self.system.name} have no sum") from None
        numerators, denominator, scale = Vector(), ONE, fmpq(self.scale(gains))
        for step in range(horizon):
            announce(f"step {step + 1:,} of {horizon:,}")
            totals = (
                dot(row, numerators) + gains.get(i, ZERO) * denominator for i, row in enumerate(self.moves)
            )
            numerators = {index: total * scale for index, total in enumerate(totals) if total}
            denominator *= scale
        return numerators, denominator.p

    def scale(self, gains: Vector) -> fmpz:
        """A factor for each step that keeps the sums whole."""
        return common_denominator(value for row in (gains, *self.moves) for value in row.values())

    def at_start(self, sums: tuple[Vector, fmpz], node: int) -> Scalar:
        start = {node * self.size + state: chance for state, chance in self.system.start.items()}
        return dot(start, sums[0]) / fmpq(sums[1])


def certified_value(
    system: LinearSystem, controller: Controller, node: str | None, discount: fmpq, horizon: int | None
) -> Valuation:
    """The value from `node`, or else from the controller's own start, or else from its best node."""
    if node is not None and node not in controller.nodes:
        raise InputError(f"the policy has no node {excerpt(node)}; its nodes are {some(controller.nodes)}")
    candidates = list(controller.starts) if node is None else [controller.nodes.index(node)]
    start = candidates[0] if len(candidates) == 1 else None
    if system.parameters and len(candidates) > 1:
        raise InputError("with parameters no node need be the best, so say where to start with --node")
    if horizon is None and not system.has_hidden_states:
        # Directions that no intent sees could make the equations singular, or hide a sum that diverges.
        reduced = certified_reward_psr(system).system
        system = min(system, reduced, key=lambda each: len(each.states))
    chain = _Chain(system, controller, discount)
    if chain.losses:
        # After the last step that is paid, no next node is needed.
        lost = chain.summed(chain.losses, horizon and horizon - 1)
        candidates = [each for each in candidates if not chain.at_start(lost, each)]
    if not candidates:
        where = "whichever node it starts in" if start is None else f"from node {controller.nodes[start]}"
        raise InputError(f"{where}, the policy can meet an observation for which it has no next node")
    sums = chain.summed(chain.rewards, horizon)
    values = {each: chain.at_start(sums, each) for each in candidates}
    best = max(candidates, key=lambda node: rational(values[node]))
    claims = {
        "controller": _encoded(system, controller),
        "node": best,
        "discount": str(discount),
        "horizon": horizon,
        "value": encoding.number(values[best]),
        "model": encoding.model(system, rewards=True),
    }
    unknowns = range(len(chain.moves) if horizon is None else 0)
    numerators = [encoding.number(sums[0].get(index, ZERO)) for index in unknowns]
    vectors = [numerators[first : first + chain.size] for first in unknowns[:: chain.size]]

    denominator = sums[1] if horizon is None else chain.scale(chain.rewards)

    def attempt(modulus: Modulus) -> Valuation:
        minor = None
        if horizon is None and not system.has_hidden_states:
            tests = list(map(system.alphabet.spell, intent_space(ModularSystem(system, modulus)).core))
            minor = {"prime": modulus.prime, "point": list(map(str, modulus.point)), "tests": tests}
        evidence = {"numerators": vectors, "denominator": str(denominator), "minor": minor}
        return Valuation(
            values[best],
            controller.nodes[best],
            start is None,
            discount,
            horizon,
            condition_for(system, defined=[values[best]]),
            system.notes,
            encoding.header("value") | claims | {"evidence": evidence},
        )

    return until_accepted(attempt, len(system.parameters))


def _encoded(system: LinearSystem, controller: Controller) -> list[Record]:
    """For each node, its actions' probabilities, and for each step the next nodes' probabilities."""

    def pairs(vector: Vector) -> list[list[object]]:
        return [[index, str(chance)] for index, chance in vector.items()]

    return [
        {
            "actions": pairs({action: choice.chance for action, choice in choices.items()}),
            "next": [
                {
                    system.observations[observation]: pairs(nodes)
                    for observation, nodes in choice.following.items()
                }
                for choice in choices.values()
            ],
        }
        for choices in controller.choices
    ]
