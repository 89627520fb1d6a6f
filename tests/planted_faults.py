"""A plain planner and a plain file writer, as a user of the testing kit has them, and faults in each."""

import numpy as np
from model_checks import read_text

from exactpsr.testing import assert_equivalent, assert_value

HORIZON = 3


def joint_tables(system, floats=True):
    """The chance and the reward of each [action, state, new state, observation], and the other arrays."""
    arrays = system.to_arrays(floats=floats)
    O, R = arrays.O, arrays.rewards
    chances = arrays.T[..., None] * (O if O.ndim == 4 else O[:, None])
    return chances, np.broadcast_to(R.reshape(R.shape + (1,) * (4 - R.ndim)), chances.shape), arrays


def planned(system, horizon, floats=True, is_greedy=False):
    """The optimal value, by trying every action after every history."""
    chances, rewards, arrays = joint_tables(system, floats)
    expected = (chances * rewards).sum(axis=(2, 3))

    def best(row, steps):
        if not steps or not row.any():
            return 0
        actions = [np.argmax(expected @ row)] if is_greedy else range(len(expected))
        return max(
            expected[a] @ row
            + arrays.discount * sum(best(row @ step, steps - 1) for step in np.moveaxis(chances[a], 2, 0))
            for a in actions
        )

    return best(arrays.start, horizon)


def written(system, keeps_wildcards=True):
    """The text of a .pomdp file that refers to everything by its index."""
    chances, _, arrays = joint_tables(system, floats=False)
    actions, states, _, observations = chances.shape
    lines = [f"discount: {arrays.discount}", f"states: {states}", f"actions: {actions}"]
    lines += [f"observations: {observations}", f"start: {' '.join(map(str, arrays.start))}"]
    for a, s, t in np.argwhere(arrays.T != 0):
        lines.append(f"T: {a} : {s} : {t} {arrays.T[a, s, t]}")
        lines.append(f"OO: {a} : {s} : {t} {' '.join(map(str, chances[a, s, t] / arrays.T[a, s, t]))}")
    lines.append("R: * : * : * : * 0")
    for pattern, code in zip(system.rewards.patterns, system.rewards.codes, strict=True):
        if keeps_wildcards or pattern[0] >= 0:
            fields = " : ".join(str(index) if index >= 0 else "*" for index in pattern)
            lines.append(f"R: {fields} {system.rewards.values[code]}")
    return "\n".join(lines)


def discounted_first_reward(system):
    assert_value(system, float(system.discount) * planned(system, HORIZON), HORIZON)


def greedy_planner(system):
    assert_value(system, planned(system, HORIZON, is_greedy=True), HORIZON)


def dropped_wildcard_reward(system):
    copy = read_text(written(system, keeps_wildcards=False))
    assert_equivalent(system, copy, rewards=True, by_position=True)
