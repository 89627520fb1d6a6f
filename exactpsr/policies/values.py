"""The certified value of a finite-state controller: exact, or a narrow interval where that is slow.

The value is the sum of the rewards in a Markov chain (`chain.py`), whose states are *pairs* of a controller's
node and a hidden state. A *signed* system, such as a PSR, has entries that are not probabilities. Intervals
prove nothing there, or with parameters, so those values are always exact. The certificates are of the kinds
`value` and `value_bounds` in proofs/specification.md.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from flint import fmpq, fmpz

from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.linear_systems import TooLongError
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError, primes
from exactpsr.algebra.sparse import ONE, ZERO, Scalar, Vector, rows_times
from exactpsr.algebra.symbolic import to_sympy
from exactpsr.certificate import checker, encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.errors import InputError, LimitError
from exactpsr.model.system import LinearSystem
from exactpsr.policies.chain import ControlledChain
from exactpsr.policies.controller import Controller
from exactpsr.policies.convergence import is_signed, no_sum_error, power_evidence, starts_with_a_total
from exactpsr.policies.enclosures import Enclosure, finite_enclosure, series_enclosure
from exactpsr.policies.exact_sums import PairValues, exact_sum, quick_sum, step_scale
from exactpsr.policies.float_solver import FloatSolver
from exactpsr.progress import announce
from exactpsr.structure.conditions import condition_for
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.reward_psr import certified_reward_psr
from exactpsr.structure.sequence_space import ModularSystem, outcome_space

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, eq=False, repr=False)
class Valuation:
    """A controller's value from one node, with the certificate that the checker accepted."""

    # The value lies between these. They are equal if it is known exactly.
    raw_low: Scalar
    raw_high: Scalar
    node: str
    raw_discount: fmpq
    horizon: int | None
    holds_where: Condition | None
    # What the checker has to assume, in its own words.
    proviso: str | None
    notes: tuple[str, ...]
    certificate: Record = field(repr=False)

    @property
    def raw_value(self) -> Scalar | None:
        """`value` in the package's own number types."""
        return self.raw_low if self.raw_low == self.raw_high else None

    @property
    def value(self) -> sympy.Expr | None:
        """The expected sum of the discounted rewards, or None if only `low` and `high` are known."""
        return None if self.raw_value is None else to_sympy(self.raw_value)

    @property
    def low(self) -> sympy.Expr:
        """An exact number that the value is at least."""
        return to_sympy(self.raw_low)

    @property
    def high(self) -> sympy.Expr:
        """An exact number that the value is at most."""
        return to_sympy(self.raw_high)

    @property
    def discount(self) -> sympy.Rational:
        """The discount that was used."""
        return to_sympy(self.raw_discount)

    @property
    def condition(self) -> sympy.logic.boolalg.Boolean | None:
        """For a model with parameters, where the value's formula is defined. Otherwise None."""
        return None if self.holds_where is None else self.holds_where.to_sympy()


def certified_value(
    system: LinearSystem, controller: Controller, discount: fmpq, horizon: int | None, always_exact: bool
) -> Valuation:
    """The value from the start node where it is highest.

    With `always_exact` it is exact however slow that is, and an interval only if the exact solve would pass
    one of the `limits`.
    """
    if system.parameters and len(controller.starts) > 1:
        raise InputError("with parameters no node need be the best, so say where to start with --node")
    if horizon is None and is_signed(system) and not _is_minimal(system):
        # Directions on which no prediction or reward depends could grow, although the sum converges.
        system = certified_reward_psr(system).system
    with fast.without_collection():  # pauses the garbage collector, for speed
        announce("following the policy")
        chain = ControlledChain(system, controller, controller.starts, discount)
        # Drop the starts that can meet a dead end and, with no discount, those whose rewards never end.
        chain = chain.restricted(_starts_without_dead_ends(chain, horizon))
        if horizon is None and discount == 1 and not is_signed(system):
            chain = chain.restricted(starts_with_a_total(chain))
        return _valuation(chain, horizon, always_exact)


def _is_minimal(system: LinearSystem) -> bool:
    """Whether predictions and rewards depend on every dimension.

    The rank is found modulo a prime, which can only lower it. So True is certain, and False only likely.
    """
    try:
        modular = ModularSystem(system, Modulus(next(primes()), len(system.parameters)))
        return outcome_space(modular, with_rewards=True).outcomes.rank == len(system.states)
    except UnluckyPrimeError:
        return False


def _starts_without_dead_ends(chain: ControlledChain, horizon: int | None) -> list[int]:
    """The starts that meet no *dead end*, an observation without a next node, before the last step."""
    if not chain.dead_ends or horizon in (0, 1):
        return list(chain.starts)
    steps = None if horizon is None else horizon - 1
    if is_signed(chain.system):
        # Entries can cancel, so a path in the graph is no proof that a dead end can occur. Its discounted
        # probability is found as a value: the gain at each pair is the chance of a dead end in one step.
        chances = _sum_or_refusal(chain, rows_times(chain.from_pairs, chain.dead_ends), steps)
        starts = [node for node, start in chain.starts.items() if not chances.at(start)]
    else:
        # Dead ends are at *stations*, halfway through a step. In the graph those come after the pairs.
        failing = chain.starts_that_reach([chain.size + station for station in chain.dead_ends], steps)
        starts = [node for node in chain.starts if node not in failing]
    if not starts:
        raise _dead_end_error(chain)
    return starts


def _dead_end_error(chain: ControlledChain) -> InputError:
    """The refusal of a controller that can meet a dead end from each of its start nodes."""
    system, first = chain.system, chain.controller.nodes[next(iter(chain.starts))]
    where = "whichever node it starts in" if len(chain.starts) > 1 else f"starting in node {first}"
    problem = f"{where}, the policy can meet an observation for which it has no next node or action"
    if is_signed(system):
        return InputError(problem)
    nearest = chain.stations[min(chain.dead_ends)]
    observation = min(o for o, nodes in chain.next_nodes(nearest).items() if not nodes)
    return InputError(
        f"{problem}, such as {system.observations[observation]!r} after the action "
        f"{system.actions[nearest.action]!r}. Give it an entry for that observation"
    )


def _sum_or_refusal(chain: ControlledChain, gains: Vector, horizon: int | None) -> PairValues:
    """`exact_sum` for a signed system or one with parameters, whose equations may be singular."""
    try:
        return exact_sum(chain, gains, horizon)
    except ZeroDivisionError:
        raise no_sum_error(chain) from None


def _valuation(chain: ControlledChain, horizon: int | None, always_exact: bool) -> Valuation:
    """The exact value if it is quick to find, or if no interval can be proved, and otherwise an interval."""
    if is_signed(chain.system) or chain.system.parameters:
        return _exact_valuation(chain, horizon, _sum_or_refusal(chain, chain.rewards, horizon))
    if not chain.starts_that_reach(chain.rewards, horizon):
        return _exact_valuation(chain, horizon, PairValues({}, fmpz(1)))  # nothing is ever paid
    # An exact sum that is too slow, or too large even for `always_exact`, gives way to an interval.
    with suppress(TooLongError, LimitError):
        values = exact_sum(chain, chain.rewards, horizon) if always_exact else quick_sum(chain, horizon)
        return _exact_valuation(chain, horizon, values)
    enclosure = series_enclosure(chain) if horizon is None else finite_enclosure(chain, horizon)
    if enclosure is None:  # no interval was found, so the exact sum is needed whatever it costs
        return _exact_valuation(chain, horizon, exact_sum(chain, chain.rewards, horizon))
    if enclosure.is_exact:
        return _exact_valuation(chain, horizon, enclosure.values)
    return _bounded_valuation(chain, horizon, enclosure)


def _exact_valuation(chain: ControlledChain, horizon: int | None, values: PairValues) -> Valuation:
    """The checked value from the best start, given the pairs' exact values.

    With no horizon, the certificate must also show that the sum converges. The evidence for that is:

    - in a POMDP, none at a discount below 1, and `_weights` at the discount 1;
    - in a signed system, a power of the chain's step whose norm is below 1;
    - in a signed system with parameters, at a discount below 1, the *core intents*: tests, which may end in a
      reward, whose predictions fix the state. The verdict then has a proviso.
    """
    system, node = chain.system, values.best_start(chain)
    value = values.at(chain.starts[node])
    if horizon is not None:
        # The checker computes the values itself, and needs only a denominator for each step.
        values = PairValues({}, step_scale(chain, chain.rewards))
    certificate = _certificate("value", chain, node, horizon, {"value": value}, values)

    def with_evidence(convergence: Record | None, defined: Sequence[Scalar] = ()) -> Valuation:
        """The unchecked result. With parameters, it holds where the value and `defined` have no pole."""
        evidence = certificate["evidence"] | {"convergence": convergence}
        found = _unchecked(chain, value, value, certificate | {"evidence": evidence})
        return replace(found, holds_where=condition_for(system, defined=[value, *defined]))

    def with_core_intents(modulus: Modulus) -> Valuation:
        """The evidence is tests and rewards whose predictions fix the state, and so keep it bounded."""
        intents = outcome_space(ModularSystem(system, modulus), with_rewards=True)
        tests = list(map(system.alphabet.spell, intents.core))
        return with_evidence({"prime": modulus.prime, "point": list(map(str, modulus.point)), "tests": tests})

    if horizon is not None or (chain.discount < 1 and not is_signed(system)):
        return _checked(with_evidence(None))
    if not is_signed(system):
        weights = _weights(chain)
        return _checked(with_evidence({"weights": _encoded_vector(chain, weights)}, list(weights.values())))
    if not system.parameters:
        return _first_that_converges(chain, map(with_evidence, power_evidence(chain)))
    if chain.discount == 1:
        raise no_sum_error(chain)
    return _checked(until_accepted(with_core_intents, len(system.parameters)))


def _first_that_converges(chain: ControlledChain, guesses: Iterable[Valuation]) -> Valuation:
    """The first guess whose evidence shows the checker that the powers of the chain's step tend to 0."""
    for guess in guesses:
        try:
            return _checked(guess)
        except checker.RefusedError as refusal:
            if refusal.rule != "powers":
                raise
    raise no_sum_error(chain)


def _weights(chain: ControlledChain) -> Vector:
    """Evidence that an undiscounted sum converges: a weight for each pair from which a reward lies ahead.

    Each step lowers the expected weight by 1 or more, so the rewards must end. The expected number of steps
    until they do is such a weight. It is solved for exactly, unless floats find whole numbers that serve.
    """
    if chain.rewards and not chain.system.parameters and (from_floats := FloatSolver(chain).weights):
        return from_floats
    steps = exact_sum(chain, dict.fromkeys(chain.leading_to(chain.rewards), ONE), None)
    return {pair: count / fmpq(steps.denominator) for pair, count in steps.numerators.items()}


def _bounded_valuation(chain: ControlledChain, horizon: int | None, enclosure: Enclosure) -> Valuation:
    """The checked interval, with its ends rounded outwards to short decimals."""
    low, high = enclosure.decimal_ends()
    claims: dict[str, Scalar] = {"low": low, "high": high}
    certificate = _certificate("value_bounds", chain, enclosure.node, horizon, claims, enclosure.values)
    certificate["evidence"]["weights"] = _encoded_vector(chain, enclosure.weights) if horizon is None else []
    return _checked(_unchecked(chain, low, high, certificate))


def _unchecked(chain: ControlledChain, low: Scalar, high: Scalar, certificate: Record) -> Valuation:
    """The result that a certificate claims. `_checked` must follow."""
    return Valuation(
        raw_low=low,
        raw_high=high,
        node=chain.controller.nodes[certificate["node"]],
        raw_discount=chain.discount,
        horizon=certificate["horizon"],
        holds_where=None,
        proviso=None,
        notes=chain.system.notes,
        certificate=certificate,
    )


def _checked(found: Valuation) -> Valuation:
    """The result with the checker's proviso. Raises `RefusedError` if the certificate is wrong."""
    announce("checking the certificate")
    return replace(found, proviso=checker.proviso_of(fast.check(found.certificate)))


def _certificate(
    kind: str,
    chain: ControlledChain,
    node: int,
    horizon: int | None,
    claims: dict[str, Scalar],
    values: PairValues,
) -> Record:
    """What the kinds `value` and `value_bounds` share. Each adds one key to the evidence."""
    return encoding.header(kind) | {
        "controller": [_encoded_node(chain, each) for each in range(len(chain.controller.nodes))],
        "node": node,
        "discount": str(chain.discount),
        "horizon": horizon,
        **{key: encoding.number(claim) for key, claim in claims.items()},
        "model": encoding.model(chain.system, rewards=True),
        "evidence": {
            "nodes": [pair.node for pair in chain.pairs],
            "states": [pair.state for pair in chain.pairs],
            "numerators": _encoded_vector(chain, values.numerators) if horizon is None else [],
            "denominator": str(values.denominator),
        },
    }


def _encoded_vector(chain: ControlledChain, vector: Vector) -> list[object]:
    return [encoding.number(vector.get(pair, ZERO)) for pair in range(chain.size)]


def _encoded_node(chain: ControlledChain, node: int) -> Record:
    """A node's chance of each action and, for each observation that it can meet, of each next node."""

    def lottery(chances: Vector) -> list[list[object]]:
        return [[index, str(chance)] for index, chance in chances.items()]

    choices, names = chain.controller.choices[node], chain.system.observations
    return {
        "actions": lottery({action: choice.chance for action, choice in choices.items()}),
        "next": [
            {names[o]: lottery(following[o]) for o in sorted(chain.observed[node, action]) if o in following}
            for action, (_, following) in choices.items()
        ],
    }
