"""Whether a chain's rewards have a sum. A solution of `V = r + γ P V` may exist although they have none.

The chain is a system that is run by a policy with finitely many *nodes*. Its states are the *pairs* of a node
and a hidden state. `P` is its step, `r` has the pairs' rewards, and `γ` is the discount. A *start* is a node
in which the policy may begin.

In a POMDP the sum always exists at a discount below 1. Two cases need an argument: a POMDP at the discount 1,
and a *signed* system, such as a PSR, whose entries are not probabilities.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from exactpsr import limits
from exactpsr.algebra.sparse import ZERO, dot, magnitude, nearest_float, rational
from exactpsr.certificate.encoding import Record
from exactpsr.errors import ExactPSRError, LimitError, ModelError
from exactpsr.model.system import LinearSystem, start_and_step_values
from exactpsr.policies.chain import ControlledChain

# The most that proofs/specification.md allows. It suffices for a discount of 1 − 1e-17.
_MOST_SQUARINGS = 64
# The highest precision that is tried. It suffices for 64 squarings at a norm of 2⁶⁰.
_MOST_BITS = 4096
# Up to this many pairs, a characteristic polynomial takes at most seconds.
_MOST_DIAGNOSED_PAIRS = 100


def is_signed(system: LinearSystem) -> bool:
    """Whether a system is no POMDP as written: it has a negative entry, or a final entry other than 1."""
    entries = start_and_step_values(system)
    has_ones = len(system.final) == len(system.states) and all(entry == 1 for entry in system.final.values())
    return not has_ones or any(isinstance(entry, fmpq) and entry < 0 for entry in entries)


def starts_with_a_total(chain: ControlledChain) -> list[int]:
    """At the discount 1 in a POMDP, the starts from which the rewards surely end.

    Rewards are endless in a *closed* strong component of the chain, which is one that is never left. A
    start that can reach endless negative rewards is left out, since it is not the best. The policy is refused
    if no start remains, or if any can reach endless rewards that are not known to be negative.
    """
    # A component is closed if no edge leads from it to another.
    edges = chain.graph.tocoo()
    tails, heads = chain.components[edges.row], chain.components[edges.col]
    is_closed = ~np.isin(chain.components, tails[tails != heads])
    endless = {pair: reward for pair, reward in chain.rewards.items() if is_closed[pair]}
    # A reward that depends on parameters has no known sign, and counts as gaining.
    losing = [pair for pair, reward in endless.items() if isinstance(reward, fmpq) and reward < 0]
    gaining = endless.keys() - set(losing)
    losing_starts, gaining_starts = chain.starts_that_reach(losing), chain.starts_that_reach(gaining)
    if not gaining_starts and len(losing_starts) < len(chain.starts):
        return [node for node in chain.starts if node not in losing_starts]
    # Endless gains and losses from one start may cancel, so there the sum is not said to diverge.
    if chain.system.parameters or (gaining_starts and gaining_starts <= losing_starts):
        cause = "the rewards have no sum that converges absolutely: they can have either sign"
    else:
        cause = "the sum of the rewards diverges"
    state = chain.system.states[chain.pairs[min(gaining or losing)].state]
    raise ModelError(
        f"{cause}. The policy can return for ever to the state {state}, where the reward is not 0: "
        "give --horizon, or a --discount below 1"
    )


def power_evidence(chain: ControlledChain) -> Iterator[Record]:
    """Ever larger guesses at the evidence that a signed system's sum converges, for the checker to try.

    The checker squares `γ P` a given number of times, in fixed point with a given number of bits, and accepts
    if the norm is then surely below 1 (the rule `powers` in proofs/specification.md). Only the squaring
    itself could tell how much of each is needed, so the first guess assumes the PSR of a POMDP. There, the
    norm of `(γ P)ᵗ` is about that of `γ P` times `γᵗ`, and each squaring loses as many bits as twice the norm
    has.
    """
    what, advice = "pairs of a node and a PSR's dimension", "give the POMDP, or --horizon"
    limits.require(chain.size, limits.COUPLED_UNKNOWNS, what, advice)
    # The norm of γ P is its largest sum of absolute values in a row.
    norm = max(sum(map(magnitude, chain.step_row(pair).values()), ZERO) for pair in range(chain.size))
    norm_bits = int(norm.ceil().bit_length())
    # The norm has fallen to 1 after about log(norm) / (1 − γ) steps.
    steps = norm_bits * math.log(2) / max(nearest_float(1 - chain.discount), 2.0**-_MOST_SQUARINGS)
    squarings = max(1, int(steps).bit_length())
    bits = chain.size.bit_length() + (squarings + 1) * (norm_bits + 1)
    while squarings < _MOST_SQUARINGS or bits < _MOST_BITS:
        yield {"squarings": min(squarings, _MOST_SQUARINGS), "bits": min(bits, _MOST_BITS)}
        squarings, bits = 2 * squarings, 2 * bits
    yield {"squarings": _MOST_SQUARINGS, "bits": _MOST_BITS}


def no_sum_error(chain: ControlledChain) -> ExactPSRError:
    """The refusal of a signed system whose sum could not be shown to converge."""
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
    determinant = fmpq_poly(step.charpoly().coeffs()[::-1])  # of I − z γ P
    # For each time t, each pair's discounted reward t steps later.
    terms = [chain.rewards]
    while len(terms) < chain.size:
        terms.append(chain.ahead(terms[-1]))
    for start in chain.starts.values():
        series = fmpq_poly([rational(dot(start, term)) for term in terms])
        numerator = (series * determinant).truncate(chain.size)
        denominator = determinant // determinant.gcd(numerator)
        roots: Any = denominator.complex_roots()  # as balls, each with its multiplicity
        if not denominator(1) or not denominator(-1) or any(abs(root) < 1 for root, _ in roots):
            return True
    return False
