"""Whether a chain's rewards have a sum. A solution of `V = r + γ P V` may exist although they have none.

In a POMDP they always have one at a discount below 1. Two cases need an argument: a POMDP at the discount 1,
and a *signed* system, such as a PSR, whose entries are not probabilities.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, dot, rational
from exactpsr.certificate.encoding import Record
from exactpsr.certificate.fast.powers import rounded_power_norms
from exactpsr.errors import ExactPSRError, LimitError, ModelError
from exactpsr.model.system import LinearSystem
from exactpsr.policies.chain import ControlledChain
from exactpsr.progress import announce

# The precisions at which powers are tried. Each squaring loses about as many bits as the power's norm has.
# The first keeps the entries within one machine word.
_POWER_BITS = (52, 128, 512, 4096)
# The specification's limit. It suffices for a discount of 1 − 1e-17.
_MOST_SQUARINGS = 64
# Up to this many pairs, a characteristic polynomial takes at most seconds.
_MOST_DIAGNOSED_PAIRS = 100


def is_signed(system: LinearSystem) -> bool:
    """Whether a system is no POMDP as written: it has a negative entry, or a final entry other than 1."""
    tables = [table for dynamics in system.dynamics for table in (dynamics.transitions, dynamics.emissions)]
    entries = [*system.start.values(), *(entry for table in tables for entry in table.values)]
    has_ones = len(system.final) == len(system.states) and all(entry == 1 for entry in system.final.values())
    return not has_ones or any(isinstance(entry, fmpq) and entry < 0 for entry in entries)


def starts_with_a_total(chain: ControlledChain) -> list[int]:
    """At the discount 1 in a POMDP, the starts from which the rewards surely end.

    Rewards are endless in a *closed* component of the chain, which is one that is never left. A start that
    can reach endless negative rewards is left out, since it is not the best. The policy is refused if no
    start remains, or if any can reach endless rewards that are not known to be negative.
    """
    edges = chain.graph.tocoo()
    tails, heads = chain.components[edges.row], chain.components[edges.col]
    is_closed = ~np.isin(chain.components, tails[tails != heads])
    endless = {pair: reward for pair, reward in chain.rewards.items() if is_closed[pair]}
    losing = [pair for pair, reward in endless.items() if isinstance(reward, fmpq) and reward < 0]
    gaining = endless.keys() - set(losing)
    losers, gainers = chain.starts_that_reach(losing), chain.starts_that_reach(gaining)
    if not gainers and len(losers) < len(chain.starts):
        return [node for node in chain.starts if node not in losers]
    if chain.system.parameters or (gainers and gainers <= losers):
        cause = "the rewards have no sum that converges absolutely: they can have either sign"
    else:
        cause = "the sum of the rewards diverges"
    state = chain.system.states[chain.pairs[min(gaining or losing)][1]]
    raise ModelError(
        f"{cause}. The policy can return for ever to the state {state}, where the reward is not 0: "
        "give --horizon, or a --discount below 1"
    )


def vanishing_power(chain: ControlledChain) -> Record:
    """For a signed system, the evidence that some power of `γ P` has a norm below 1."""
    what, advice = "pairs of a node and a PSR's dimension", "give the POMDP, or --horizon"
    limits.require(chain.size, limits.COUPLED_UNKNOWNS, what, advice)
    announce("proving that the sum converges")
    step = {pair: chain.step_row(pair) for pair in range(chain.size)}
    for bits in _POWER_BITS:
        # The evidence says only how often to square, and with how many bits. So this does what the checker
        # will (the rule `powers` in proofs/specification.md): it squares `γ P` in whole multiples of
        # 1 / `unit`, and keeps a bound on the rounding `error`, until the norm is surely below 1.
        unit, error = 2**bits, chain.size
        for squarings, norm in enumerate(rounded_power_norms(step, chain.size, unit)):
            if norm + error < unit:
                return {"squarings": squarings, "bits": bits}
            if error >= unit or squarings == _MOST_SQUARINGS:
                break
            error = error * (2 * norm + error) // unit + 1 + chain.size
    raise no_sum(chain)


def no_sum(chain: ControlledChain) -> ExactPSRError:
    """Why a signed system whose powers do not vanish gets no value."""
    name, advice = chain.system.name, "--horizon, or a lower --discount"
    if not chain.system.parameters and chain.size <= _MOST_DIAGNOSED_PAIRS and _diverges(chain):
        return ModelError(f"the sum of the discounted rewards of {name} diverges: give {advice}")
    return LimitError(
        f"{name} is no POMDP, and the sum of its rewards cannot be shown to converge, because the powers of "
        f"its discounted step do not tend to 0",
        f"give the POMDP that it came from, or {advice}",
    )


def _diverges(chain: ControlledChain) -> bool:
    """Whether the sum of the rewards surely diverges from some start. False settles nothing.

    The series of zᵗ × the discounted reward at time t is a rational function of z. Its denominator divides
    det(I − z γ P), so its first terms fix its numerator. The sum is the series at z = 1, and diverges if the
    function in lowest terms has a pole with |z| < 1, or at ±1.
    """
    rows = map(chain.step_row, range(chain.size))
    step = fmpq_mat([[rational(row.get(pair, ZERO)) for pair in range(chain.size)] for row in rows])
    characteristic = fmpq_poly(step.charpoly().coeffs()[::-1])
    terms = [chain.rewards]
    while len(terms) < chain.size:
        terms.append(chain.ahead(terms[-1]))
    for start in chain.starts.values():
        series = fmpq_poly([rational(dot(start, term)) for term in terms])
        numerator = (series * characteristic).truncate(chain.size)
        poles = characteristic // characteristic.gcd(numerator)
        roots: Any = poles.complex_roots()  # as balls, each with its multiplicity
        if not poles(1) or not poles(-1) or any(abs(root) < 1 for root, _ in roots):
            return True
    return False
