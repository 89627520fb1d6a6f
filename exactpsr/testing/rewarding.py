"""Rewards and a discount for a system that Hypothesis has drawn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq
from hypothesis import strategies as st

from exactpsr.api.system import System
from exactpsr.model.rewards import ANY, Rewards

# Each list begins with what it shrinks towards. All discounts are below 1, so values need no horizon.
_DISCOUNTS = st.sampled_from([fmpq(1, 2), fmpq(9, 10), fmpq(19, 20), fmpq(999, 1000), fmpq(1, 3)])
_AMOUNTS = st.sampled_from([*map(fmpq, (1, -1, 0, 2, -2, 3, 5, -10, 100)), fmpq(1, 2), fmpq(-7, 3)])
# An index is taken modulo the size of its axis, so that a rule stays valid while the system shrinks.
_INDICES = st.integers(0, 255)
_WILDCARD, _INDEX_OR_WILDCARD = st.just(ANY), st.just(ANY) | _INDICES
# A rule pays its amount for the steps that match its *pattern*: (action, state, new state, observation).
# Half the rules pay for an action in a state, which is what makes it worth an agent's while to look ahead.
_PATTERNS = st.tuples(*[_INDEX_OR_WILDCARD] * 4) | st.tuples(_INDICES, _INDICES, _WILDCARD, _WILDCARD)
_RULES = st.lists(st.tuples(_PATTERNS, _AMOUNTS), min_size=1, max_size=12)


def with_rewards(draw: st.DrawFn, system: System) -> System:
    """The system with a discount and some reward rules, which have wildcards and override one another."""
    patterns, amounts = zip(*draw(_RULES), strict=True)
    sizes = [len(names) for names in (system.actions, system.states, system.states, system.observations)]
    indices = np.array(patterns, dtype=np.int64)  # [rule, the four parts of its pattern]
    rewards = Rewards(
        patterns=np.where(indices == ANY, ANY, indices % sizes),
        codes=np.arange(len(amounts)),  # each rule's place in `values`
        values=amounts,
    )
    return replace(system, rewards=rewards, discount=draw(_DISCOUNTS))
