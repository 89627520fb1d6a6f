"""`track` and `score` beside Python loops over NumPy, and the coverage of the intervals.

The results are in docs/reference/performance.md.

python tests/benchmarks/scoring.py
"""

import time

import numpy as np
from timing import heading, row, shown

import exactpsr

STEPS = 10**6
# The loops take the same time for every step, so they run a tenth of the steps.
LOOP_STEPS = STEPS // 10


def processor_seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def track_by_loop(system, log):
    T, O, start = system.to_arrays(floats=True)
    probabilities, states = (
        np.empty((*log.actions.shape, O.shape[2])),
        np.empty((*log.actions.shape, len(start))),
    )
    for episode, (actions, observations) in enumerate(
        zip(log.actions.tolist(), log.observations.tolist(), strict=True)
    ):
        belief = start
        for step, (action, observation) in enumerate(zip(actions, observations, strict=True)):
            states[episode, step], arrived = belief, belief @ T[action]
            probabilities[episode, step] = chances = arrived @ O[action]
            belief = arrived * O[action, :, observation] / chances[observation]
    return probabilities, states


def score_by_loop(system, candidate, length):
    random, loss, error = np.random.default_rng(0), 0, 0
    truth = exactpsr.FloatModel.from_system(system)
    for step in range(LOOP_STEPS):
        if step % length == 0:
            belief, state = truth.initial, candidate.initial
        action = random.integers(len(system.actions))
        beliefs, states = belief @ truth.operators[action], state @ candidate.operators[action]
        true, claimed = beliefs @ truth.final, states @ candidate.final
        possible = true > 0
        loss += true[possible] @ np.log(true[possible] / claimed[possible])
        error += np.mean((true - claimed) ** 2)
        seen = np.searchsorted(true.cumsum(), random.random() * true.sum(), "right")
        belief, state = beliefs[seen] / true[seen], states[seen] / claimed[seen]
    return loss / LOOP_STEPS, error / LOOP_STEPS


def speed(length):
    system = exactpsr.load("cheese")
    truth = exactpsr.FloatModel.from_system(system)
    blurred = exactpsr.FloatModel.from_arrays(truth.initial, 0.99 * truth.operators + 0.01 / 77, truth.final)
    log = exactpsr.simulate(system, STEPS, episode_length=length)
    part = exactpsr.simulate(system, LOOP_STEPS, episode_length=length)
    tracking = processor_seconds(lambda: track_by_loop(system, part))
    scoring = processor_seconds(lambda: score_by_loop(system, blurred, length))
    for name, work, loop in (
        ("`track`", lambda: exactpsr.track(system, log.actions, log.observations), tracking),
        (
            "`track`, with `states`",
            lambda: exactpsr.track(system, log.actions, log.observations).states,
            tracking,
        ),
        ("`score`", lambda: exactpsr.score(system, blurred, steps=STEPS, episode_length=length), scoring),
    ):
        ours, theirs = processor_seconds(work), loop * STEPS / LOOP_STEPS
        row(name, f"{STEPS // length:,} × {length:,}", shown(ours), shown(theirs), f"{theirs / ours:.0f}×")


def coverage(name, episodes, seeds=1000):
    """Against a run of 400,000 episodes, for a candidate that blurs the true operators."""
    system = exactpsr.load(name)
    truth = exactpsr.FloatModel.from_system(system)
    operators = 0.9 * truth.operators + 0.1 / truth.operators[0, :, 0].size
    candidate = exactpsr.FloatModel.from_arrays(truth.initial, operators, truth.final)

    def estimates(episodes, seed):
        result = exactpsr.score(system, candidate, steps=10 * episodes, episode_length=10, seed=seed)
        return result.excess_log_loss, result.mean_squared

    true, covered = estimates(400_000, seeds), np.zeros(3)
    for seed in range(seeds):
        loss, error = estimates(episodes, seed)
        cases = (
            (loss.interval, true[0]),
            (error.interval, true[1]),
            (loss.by_step_interval[-1], true[0].by_step[-1]),
        )
        covered += [low <= value <= high for (low, high), value in cases]
    row(name, f"{episodes:,}", *(f"{count / seeds:.1%}" for count in covered))


if __name__ == "__main__":
    heading("Call", "Episodes × steps", "exactpsr", "Loop", "Faster by")
    for length in (100, STEPS):
        speed(length)
    heading("Model", "Episodes", "Excess log loss", "Mean squared error", "Excess log loss at step 10")
    for name in ("tiger", "cheese", "network"):
        for episodes in (50, 1000):
            coverage(name, episodes)
