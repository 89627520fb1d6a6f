"""The default learner beside a spectral learner, plain EM and a GRU, on the same logs.

    python tests/benchmarks/learning.py [MODEL...] [--steps 1e5 1e6] [--rivals spectral em gru] [--effort 4]

The error is that of `crosscheck`: the mean squared error of one-step predictions along one long run. Times
are processor seconds. The spectral learner is told the exact rank, and gets the best of three window lengths,
judged on the test run. EM is told the number of states, and gets the likeliest of three random starts. The
GRU needs JAX, and gets the best of its checkpoints, judged on the test run.
"""

import argparse
import time

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import exactpsr
from exactpsr.learners.hidden import expect, sample_batches
from exactpsr.learners.proposals import random_model

TABLE_1 = ["tiger", "paint", "cheese", "network", "bridge", "shuttle", "4x3", "float-reset"]


def indicators(windows, letters, scale):
    """For each row of `windows`, which of the words that occur are its beginnings, the empty one first."""
    codes, columns = np.zeros(len(windows), dtype=np.int64), [np.zeros(len(windows), dtype=np.int64)]
    for step in windows.T:
        codes = np.unique(codes * letters + step, return_inverse=True)[1]
        columns.append(codes + columns[-1].max() + 1)
    values = np.tile(float(scale) ** np.arange(len(columns)), len(windows))
    return csr_array((values, np.stack(columns, axis=1).ravel(), np.arange(len(windows) + 1) * len(columns)))


def spectral_predictions(log, rank, window, run):
    """The method of Boots, Siddiqi and Gordon: project joint probabilities on their top singular vectors."""
    actions, letters = len(log.alphabet.actions), len(log.alphabet)
    left = np.repeat(np.cumsum(log.lengths), log.lengths) - np.arange(len(log))
    spans = log.letters[np.flatnonzero(left > 2 * window)[:, None] + np.arange(2 * window + 1)]
    pasts = indicators(spans[:, window - 1 :: -1], letters, 1)
    both = indicators(np.vstack([spans[:, window:-1], spans[:, window + 1 :]]), letters, actions)
    futures, next_futures = both[: len(spans)], both[len(spans) :]
    joint = pasts.T @ futures
    left_vectors, values, right_vectors = svds(joint, min(rank, min(joint.shape) - 1), random_state=0)
    kept = values > 1e-10 * values.max()
    left_vectors, projection = left_vectors[:, kept] / values[kept], right_vectors[kept].T
    operators = np.zeros((letters, kept.sum(), kept.sum()))
    for letter in range(letters):
        rows = np.flatnonzero(spans[:, window] == letter)
        operators[letter] = actions * (pasts[rows] @ left_vectors).T @ (next_futures[rows] @ projection)
    average, final = futures.mean(axis=0) @ projection, pasts.sum(axis=0) @ left_vectors
    chances = (operators @ final).reshape(actions, -1, len(final))

    state, predictions = average, np.empty((len(run), chances.shape[1]))
    for step, letter in enumerate(run.tolist()):
        predictions[step] = chances[letter // chances.shape[1]] @ state
        state = state @ operators[letter]
        chance = state @ final
        state = state / chance if chance > 1e-9 else average
    predictions = np.maximum(predictions, 1e-12)
    return predictions / predictions.sum(axis=1, keepdims=True)


def predictions_of(model, run):
    return exactpsr.track(model, run.actions, run.observations).probabilities[0]


def spectral(system, log, run):
    rank = exactpsr.analyze(system, memory=0).rank
    return [spectral_predictions(log, rank, window, run.letters) for window in (1, 2, 3)]


def em(system, log, run, passes=100):
    random, fits = np.random.default_rng(0), []
    batches = sample_batches(log, len(log), len(log), random)
    for _ in range(3):
        model = random_model(log, len(system.states), "pomdp", random)
        for _ in range(passes):
            likelihood, counts = expect(model, batches)
            model = counts.normalized(0.01)
        fits.append((likelihood, model))
    model = max(fits, key=lambda fit: fit[0])[1]
    arrays = model.starts[0], model.operators(), np.ones(model.states)
    return [predictions_of(exactpsr.FloatModel(*arrays, system.actions, system.observations), run)]


def gru(system, log, run, units=64, updates=4000, episodes=128):
    import jax
    import jax.numpy as jnp
    from jax.example_libraries.optimizers import adam

    random, actions, observations = np.random.default_rng(0), len(system.actions), len(system.observations)
    shapes = (len(log.alphabet), 3 * units), (units, 3 * units), (units + 1, actions, observations), (units,)
    weights = [random.normal(0, units**-0.5, shape).astype(np.float32) for shape in shapes]

    def log_probabilities(weights, letters):
        """As steps × episodes × observations, from letters as steps × episodes."""
        inputs, recurrent, outputs, start = weights

        def step(state, letter):
            seen, kept = jnp.split(inputs[letter], 3, -1), jnp.split(state @ recurrent, 3, -1)
            reset, update = (jax.nn.sigmoid(seen[gate] + kept[gate]) for gate in (0, 1))
            return update * state + (1 - update) * jnp.tanh(seen[2] + reset * kept[2]), state

        states = jax.lax.scan(step, jnp.tile(start, (letters.shape[1], 1)), letters)[1]
        logits = jnp.tensordot(states, outputs[:-1], 1) + outputs[-1]
        return jax.nn.log_softmax(
            jnp.take_along_axis(logits, (letters // observations)[..., None, None], 2)[:, :, 0]
        )

    def loss(weights, letters):
        seen = (letters % observations)[..., None]
        return -jnp.take_along_axis(log_probabilities(weights, letters), seen, 2).mean()

    begin, move, current = adam(lambda update: 0.005 * (1 + jnp.cos(np.pi * update / updates)))
    train = jax.jit(
        lambda update, state, letters: move(update, jax.grad(loss)(current(state), letters), state)
    )
    table, state, checkpoints = log.letters.reshape(len(log.lengths), -1), begin(weights), []
    for update in range(updates):
        state = train(update, state, table[random.integers(len(table), size=episodes)].T)
        if (update + 1) % (updates // 8) == 0:
            checkpoints.append(np.exp(jax.jit(log_probabilities)(current(state), run.letters[:, None]))[:, 0])
    return checkpoints


RIVALS = {"spectral": spectral, "em": em, "gru": gru}


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=TABLE_1)
    parser.add_argument("--steps", nargs="+", type=float, default=[1e6])
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=[])
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for system in map(exactpsr.load, options.models):
        run = exactpsr.simulate(system, 100_000, episode_length=100_000, seed=options.seed + 1)
        truth, rank = predictions_of(system, run), exactpsr.analyze(system, memory=0).rank
        for steps in map(int, options.steps):
            log = exactpsr.simulate(system, steps, seed=options.seed)
            learned, seconds = timed(exactpsr.learn, log, seed=options.seed, effort=options.effort)
            results = {"default": ([predictions_of(learned.model, run)], seconds)}
            results |= {name: timed(RIVALS[name], system, log, run) for name in options.rivals}
            figures = (
                f"{name} {min(np.mean((each - truth) ** 2) for each in tries):.1e} in {seconds:.1f} s"
                for name, (tries, seconds) in results.items()
            )
            print(
                f"{system.name:16} {steps:.0e} steps, rank {learned.rank} of {rank}:",
                ", ".join(figures),
                flush=True,
            )


if __name__ == "__main__":
    main()
