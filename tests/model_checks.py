"""Plain tables of a system, for comparing two of them entry by entry."""

from exactpsr.algebra.sparse import ONE


def steps(system):
    """The probability of each (action, state, new state, observation) that can happen."""
    return {
        (action, state, target, observation): chance
        for action, dynamics in enumerate(system.dynamics)
        for state in range(len(system.states))
        for observation, row in dynamics.successors({state: ONE}).items()
        for target, chance in row.items()
    }


def payoffs(system):
    """The reward of each step that can happen and pays something, by trying every rule in turn."""
    paid = {}
    rules = zip(system.rewards.patterns.tolist(), system.rewards.codes, strict=True) if system.rewards else ()
    possible = steps(system)
    for pattern, code in rules:
        for step in possible:
            if all(wanted in (-1, index) for wanted, index in zip(pattern, step, strict=True)):
                paid[step] = system.rewards.values[code]
    return {step: reward for step, reward in paid.items() if reward}


def assert_same_tables(first, second):
    assert first.start == second.start
    assert steps(first) == steps(second)
    assert payoffs(first) == payoffs(second)
    assert first.discount == second.discount


def assert_same_model(first, second):
    assert_same_tables(first, second)
    for field in ("states", "actions", "observations", "parameters"):
        assert getattr(first, field) == getattr(second, field)
