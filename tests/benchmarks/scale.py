"""Large and awkward models, as whole processes with the certificate checked.

python tests/benchmarks/scale.py DATA [--only NAME ...] [--repeats N]

A unit is one `numpy.linalg.svd` of a 1000 × 1000 matrix in the same run. The PRISM models need the extra
`prism`. rocksample-11 and million take minutes and many gigabytes, so they run only when named.
"""

import argparse
import os
import random
import tempfile
from pathlib import Path

import numpy as np
from timing import COMMAND, heading, process, row, shown, svd_seconds

import exactpsr

NETWORK = "prism/network-priorities2.prism"
# The file and its constants.
LARGE = {
    "refuel-20": ("prism/refuel.prism", "N=20"),
    "crypt5": ("prism/crypt5.prism",),
    "rocksample-7": ("wild/appl-RockSample_7_8.pomdpx.gz",),
    "drone-8": ("prism/drone.prism", "N=8,R=2"),
    "network-20": (NETWORK, "K=20,T=8"),
    "crypt6": ("prism/crypt6.prism",),
    "samplerocks-60": ("prism/samplerocks.prism", "N=60"),
    "network-100": (NETWORK, "K=100,T=20"),
}
LARGEST = {"rocksample-11": ("wild/appl-RockSample_11_11.pomdpx.gz",), "million": (NETWORK, "K=400,T=20")}


def counter(states=3000):
    """It shows 1 once in each round, so its core tests are as long as its rank."""
    lines = [f"states: {states}", "actions: 1", "observations: 2", "start: 0", "O: 0 : * 1 0", "O: 0 : 0 0 1"]
    return lines + [f"T: 0 : {state} : {(state + 1) % states} 1" for state in range(states)]


def in_fractions(moves, emissions):
    """The tables' rows are whole numbers, each of which is divided by its row's sum."""
    actions, states, observations = emissions.shape
    lines = [f"states: {states}", f"actions: {actions}", f"observations: {observations}", "start: 0"]
    for action in range(actions):
        for name, table in (("T", moves[action]), ("O", emissions[action])):
            rows = zip(table, table.sum(axis=1), strict=True)
            lines += [f"{name}: {action}", *(" ".join(f"{x}/{total}" for x in line) for line, total in rows)]
    return [*lines, "R: * : 0 : * : * 1"]


def counts(total, *shape):
    chance = np.random.default_rng(shape)
    return 1 + chance.multinomial(total - shape[-1], chance.dirichlet(np.ones(shape[-1]), shape[:-1]))


def many_observations(states=5, observations=5000):
    return in_fractions(counts(10**6, 2, states, states), counts(10**6, 2, states, observations))


def long_fractions(states=200, rank=100, total=10**9 + 7):
    """Each state acts as a mixture of `rank` others."""
    moves = counts(total, states, rank).astype(object) @ counts(total, 2, rank, states).astype(object)
    return in_fractions(moves, counts(total, 2, states, 3))


def random_controller(system, nodes=20):
    chance = random.Random(0)
    choices = (len(system.actions), *[nodes] * len(system.observations))
    return [" ".join(map(str, [node, *map(chance.randrange, choices)])) for node in range(nodes)]


def whole_rule(name, *model):
    """The commands on a large model's exact memory-PSR. `verify` needs the file that `export` writes."""
    return {
        f"{name}-export": ["export", *model, "--memory", 1, "-o", f"{name}.json"],
        f"{name}-verify": ["verify", *model, f"{name}.json"],
        f"{name}-equations": ["equations", *model, "--memory", 1, "-o", f"{name}.txt"],
    }


def awkward(data):
    """The arguments of each command, once the files that they name have been written."""
    hallway, hallway2 = (data / f"corpus/{name}.POMDP" for name in ("hallway", "hallway2"))
    files = {
        "cycle.pomdp": counter(),
        "wide.pomdp": many_observations(),
        "fractions.pomdp": long_fractions(),
        "policy.pg": random_controller(exactpsr.load(hallway)),
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines))
    run = exactpsr.simulate(hallway2, 1000, episode_length=1000)
    history = " ".join(map(str, np.column_stack([run.actions[0], run.observations[0]]).ravel()))
    return {
        "many-landmarks": ["analyze", data / "faults/many-landmarks.pomdp"],
        "many-step-kinds": ["analyze", data / "faults/many-step-kinds.pomdpx"],
        "wide-auto": ["analyze", "wide.pomdp", "--memory", "auto"],
        "long-fractions-rewards": ["analyze", "fractions.pomdp", "--rewards"],
        "cycle": ["analyze", "cycle.pomdp"],
        "hallway2-equations": ["equations", hallway2],
        "hallway2-predict": ["predict", hallway2, "0 0", "--history", history],
        "hallway-value": ["value", hallway, "policy.pg"],
        "rocksample-7-landmarks": ["landmarks", data / LARGE["rocksample-7"][0]],
        **whole_rule("drone-4", data / "prism/drone.prism", "--set=N=4,R=1"),
        **whole_rule("network-20", data / NETWORK, "--set=K=20,T=8"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    unit = svd_seconds()
    print(f"One unit is {shown(unit)}.")

    def cost(*arguments):
        time, peak = process([*COMMAND, *arguments], options.repeats)
        return f"{shown(time)}, {time / unit:,.0f} units, {peak:,.0f} MB"

    heading("Model", "`--memory 0`", "`--memory 1`")
    for name, (file, *constants) in (LARGE | LARGEST).items():
        if name in (options.only or LARGE):
            command = ["analyze", options.data / file, *(f"--set={each}" for each in constants), "--memory"]
            row(name, cost(*command, 0), cost(*command, 1))
    heading("Work", "Cost")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, arguments in awkward(options.data).items():
            if name in (options.only or [name]):
                row(name, cost(*arguments))


if __name__ == "__main__":
    main()
