"""The default learner beside a plain spectral learner, on the same logs.

    python tests/benchmarks/learning.py [MODEL...] [--steps 1e5 1e6] [--seeds 3] [--episode-length 20]

The default learner goes through files, as a user's log does: CSV in, .npz out, loaded again. The spectral
learner is told the exact rank, and its figure is the best of three window lengths, judged on the test run.
Errors are medians over the seeds. Times are processor seconds; learning includes reading the CSV.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import exactpsr
from exactpsr.experiment.crosscheck import Examiner
from exactpsr.formats.npz import read_npz
from exactpsr.learners.tracking import track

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


def measure(system, examiner, steps, seed, folder, options):
    """The default learner's error, the spectral learner's, the rank found, and two times."""
    started = time.process_time()
    log = exactpsr.simulate(system, steps, episode_length=options.episode_length, seed=seed)
    simulating = time.process_time() - started
    log.save(folder / "log.csv")
    started = time.process_time()
    learned = exactpsr.learn(folder / "log.csv", names_from=system)
    learned.save(folder / "model.npz")
    learning = time.process_time() - started
    error = examiner.error(track(read_npz(folder / "model.npz"), examiner.letters))
    rank = exactpsr.analyze(system, memory=0).rank
    predictions = (spectral_predictions(log, rank, window, examiner.letters) for window in options.windows)
    spectral = min(map(examiner.error, predictions), default=np.nan)
    return error, spectral, learned.rank, simulating, learning


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=TABLE_1)
    parser.add_argument("--steps", nargs="+", type=float, default=[1e6])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--episode-length", type=int, default=20)
    parser.add_argument("--windows", nargs="*", type=int, default=[1, 2, 3], help="none: no spectral learner")
    options = parser.parse_args()
    for steps in map(int, options.steps):
        print(f"{steps:,} steps")
        print(f"{'model':24} default    worst spectral  rank found  simulate  learn")
        medians = []
        for system in map(exactpsr.load, options.models):
            examiner = Examiner(system)
            with tempfile.TemporaryDirectory() as folder:
                runs = [
                    measure(system, examiner, steps, seed, Path(folder), options)
                    for seed in range(options.seeds)
                ]
            error, spectral, found, simulating, learning = map(median, zip(*runs, strict=True))
            medians.append((error, spectral))
            print(
                f"{system.name:24} {error:.1e}  {max(runs)[0]:.1e}  {spectral:.1e} "
                f"{exactpsr.analyze(system, memory=0).rank:5} {found:5g} {simulating:9.2f} {learning:6.1f}",
                flush=True,
            )
        error, spectral = np.exp(np.log(medians).mean(axis=0))
        print(f"{'geometric mean':24} {error:.1e}{spectral:18.1e}  ratio {spectral / error:.1f}")


if __name__ == "__main__":
    main()
