"""`analyze` on large and awkward models, as whole processes with the certificate checked.

python tests/benchmarks/scale.py DATA [--only NAME ...] [--memory K ...] [--repeats N]

A unit is one `numpy.linalg.svd` of a 1000 × 1000 matrix in the same run. The PRISM models need the extra
`prism`. The goals are for `--memory 0`, and twice as high for `--memory 1`, unless a goal has its own.
rocksample-11 and million take minutes and many gigabytes, so they run only when named.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import COMMAND, heading, process, row, seconds, shown


class Goal(NamedTuple):
    model: str
    constants: str = ""
    units: int | None = None
    gigabytes: int | None = None
    memory: str | None = None


NETWORK = "prism/network-priorities2.prism"
GOALS = {
    "crypt5": Goal("prism/crypt5.prism", units=15),
    "refuel-20": Goal("prism/refuel.prism", "N=20", 30),
    "drone-8": Goal("prism/drone.prism", "N=8,R=2", 50),
    "network-20": Goal(NETWORK, "K=20,T=8", 25, 1),
    "crypt6": Goal("prism/crypt6.prism", "", 100, 2),
    "samplerocks-60": Goal("prism/samplerocks.prism", "N=60"),
    "network-100": Goal(NETWORK, "K=100,T=20", 600, 8),
    "rocksample-7": Goal("wild/appl-RockSample_7_8.pomdpx.gz", units=40, memory="1"),
    "many-landmarks": Goal("faults/many-landmarks.pomdp", units=10, memory="1"),
    "many-step-kinds": Goal("faults/many-step-kinds.pomdpx", "", 15, 1, "1"),
    "wide": Goal("wide.pomdp", units=30, memory="auto"),
    "cycle": Goal("cycle.pomdp", units=20, memory="1"),
    "rocksample-11": Goal("wild/appl-RockSample_11_11.pomdpx.gz", "", 3600, 16, "0"),
    "million": Goal(NETWORK, "K=400,T=20", memory="0"),
}


def counter(states=3000):
    """It shows 1 once in each round, so its core tests are as long as its rank."""
    lines = [f"states: {states}", "actions: 1", "observations: 2", "start: 0", "O: 0 : * 1 0", "O: 0 : 0 0 1"]
    return lines + [f"T: 0 : {state} : {(state + 1) % states} 1" for state in range(states)]


def many_observations(states=5, actions=2, observations=5000, total=10**6):
    chance = np.random.default_rng(0)
    lines = [f"states: {states}", f"actions: {actions}", f"observations: {observations}", "start: 0"]
    for action in range(actions):
        for table, width in (("T", states), ("O", observations)):
            counts = 1 + chance.multinomial(total - width, chance.dirichlet(np.ones(width), states))
            lines += [
                f"{table}: {action}",
                *(" ".join(f"{count}/{total}" for count in line) for line in counts),
            ]
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=GOALS, default=list(GOALS)[:-2], metavar="NAME")
    parser.add_argument("--memory", nargs="+", help="in place of each goal's own")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    square = np.random.default_rng(0).random((1000, 1000))
    unit = seconds(lambda: np.linalg.svd(square))
    print(f"One unit is {shown(unit)}.")
    heading("Model", "Memory", "Time", "Units", "Goal", "Peak", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("cycle.pomdp", counter()), ("wide.pomdp", many_observations())):
            Path(folder, name).write_text("\n".join(lines))
        for name in options.only:
            goal = GOALS[name]
            path = Path(options.data if "/" in goal.model else folder, goal.model)
            for memory in options.memory or ([goal.memory] if goal.memory else ["0", "1"]):
                settings = ["--set", goal.constants] if goal.constants else []
                time, peak = process(
                    [*COMMAND, "analyze", path, "--memory", memory, *settings], options.repeats
                )
                times = 1 if memory in ("0", goal.memory) else 2
                units = goal.units * times if goal.units else ""
                room = f"{goal.gigabytes * times} GB" if goal.gigabytes else ""
                row(name, memory, shown(time), f"{time / unit:.3g}", units, f"{peak:,.0f} MB", room)


if __name__ == "__main__":
    main()
