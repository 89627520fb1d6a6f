"""Every command and its Python call at three sizes, and how cost grows with ten times the input.

python tests/benchmarks/width.py DATA [--only commands growth]
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

from timing import COMMAND, find, heading, process, row, seconds, shown

import exactpsr

SIZES = ("marking", "learning.c4", "sunysb")


def jobs(model):
    """For each command: its arguments, and the same work in Python."""
    system = exactpsr.load(model)
    analysis = exactpsr.analyze(system)
    exactpsr.save_certificate(analysis.certificate, "proof.json")
    exactpsr.export(system, "copy.pomdp")
    exactpsr.export(system, "floats.npz")
    exactpsr.simulate(system, 100_000).save("log.csv")
    test, core = str(analysis.core_histories[-1]), ", ".join(map(str, analysis.core_tests))
    equation = " + ".join(f"Pr({system.actions[0]} {o})" for o in system.observations) + " = 1"
    on_model = {
        "analyze": ([], exactpsr.analyze, {}),
        "analyze --memory auto": ([], exactpsr.analyze, {"memory": "auto"}),
        "analyze --rewards": ([], exactpsr.analyze, {"rewards": True}),
        "landmarks": ([], exactpsr.landmarks, {}),
        "window": ([], lambda loaded: str(exactpsr.window(loaded)), {}),
        "predict": ([test], exactpsr.predict, {"test": test}),
        "matrix": ([], lambda loaded: exactpsr.matrix(loaded).entries, {}),
        "equations": ([test], exactpsr.equations, {"tests": test}),
        "verify --equation": ([equation], exactpsr.verify, {"equation": equation}),
        "verify --core": ([core], exactpsr.verify, {"core": core}),
        "verify copy.pomdp": ([], exactpsr.verify, {"candidate": "copy.pomdp"}),
        "verify floats.npz": ([], exactpsr.verify, {"candidate": "floats.npz"}),
        "export -o out.npz": ([], exactpsr.export, {"path": "out.npz"}),
        "export -o out.pomdp": ([], exactpsr.export, {"path": "out.pomdp"}),
        "export -o out.npz --rank 5": ([], exactpsr.export, {"path": "out.npz", "rank": 5}),
        "value uniform --discount 0.9": ([], exactpsr.value, {"policy": "uniform", "discount": "0.9"}),
        "value optimal --horizon 2": ([], exactpsr.value, {"policy": "optimal", "horizon": 2}),
        "spectrum": ([], exactpsr.spectrum, {}),
        "score floats.npz": ([], exactpsr.score, {"candidate": "floats.npz"}),
        "simulate --steps 100000 -o out.csv": (
            [],
            lambda m: exactpsr.simulate(m, 100_000).save("out.csv"),
            {},
        ),
    }
    for label, (extra, function, options) in on_model.items():
        command, *rest = label.split()
        yield (
            label,
            [command, model, *rest, *extra],
            lambda f=function, o=options: f(exactpsr.load(model), **o),
        )
    yield "check", ["check", "proof.json"], lambda: exactpsr.check("proof.json")
    yield "learn log.csv", ["learn", "log.csv", "-o", "out.npz"], lambda: exactpsr.learn("log.csv")


def commands(data):
    cells = {}
    for name in SIZES:
        for label, arguments, call in jobs(find(data, name)):
            print(name, label, file=sys.stderr, flush=True)
            try:
                in_python = shown(seconds(call, 2))
            except exactpsr.LimitError:
                cells.setdefault(label, []).append("over a limit")
            else:
                cells.setdefault(label, []).append(
                    f"{shown(process([*COMMAND, *arguments], 2)[0])} / {in_python}"
                )
    heading("Command line / Python", *SIZES)
    for label, times in cells.items():
        row(f"`{label}`", *times)


def moves(states, observations, target, seen):
    lines = [f"states: {states}", "actions: 3", f"observations: {observations}", "start: 0"]
    for state in range(states):
        for action in range(3):
            lines += [f"T: {action} : {state} : {new} {p}" for new, p in target(state, action).items()]
        lines += [f"O: * : {state} : {o} {p}" for o, p in seen(state).items()]
    return "\n".join(lines)


def lumped(states):
    """Any number of states that behave like twenty."""
    return moves(states, 4, lambda s, a: {(s + a + 1) % states: 0.7, s: 0.3}, lambda s: {min(s % 20, 3): 1})


def rooms(states):
    """Rooms of twenty hidden states each, where the room is seen."""
    chance = random.Random(0)

    def target(state, action):
        inside = state - state % 20 + (state + chance.randrange(1, 20)) % 20
        return {(7 * state + 20 * action + 20) % states: 1} if action else {inside: 0.6, state: 0.4}

    def seen(state):
        weight = chance.randrange(1, 100)
        return {state // 20 * 2: f"{weight}/100", state // 20 * 2 + 1: f"{100 - weight}/100"}

    return moves(states, states // 10, target, seen)


def tangled(states):
    """Random moves and five noisy observations: full rank, with nothing to exploit."""
    chance = random.Random(0)
    return moves(
        states,
        5,
        lambda s, a: dict(zip(chance.sample(range(states), 3), (0.5, 0.3, 0.2), strict=True)),
        lambda s: dict(zip(chance.sample(range(5), 3), (0.6, 0.3, 0.1), strict=True)),
    )


def growth(data):
    heading("Model", "States", "`analyze`", "Ten times the states", "Growth")
    for family, states in ((lumped, 8000), (rooms, 400), (tangled, 300)):
        costs = []
        for size in (states, 10 * states):
            Path("model.pomdp").write_text(family(size))
            costs.append(process([*COMMAND, "analyze", "model.pomdp"], 2))
        ratios = f"time {costs[1][0] / costs[0][0]:.2g}×, memory {costs[1][1] / costs[0][1]:.2g}×"
        row(
            family.__name__,
            f"{states:,}",
            *(f"{shown(time)}, {peak:,.0f} MB" for time, peak in costs),
            ratios,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=["commands", "growth"], default=["commands", "growth"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in options.only:
            {"commands": commands, "growth": growth}[part](options.data)
