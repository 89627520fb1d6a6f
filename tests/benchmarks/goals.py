"""The exact engine beside its peers and baselines. Prints the tables of docs/reference/performance.md.

python tests/benchmarks/goals.py DATA [--sage PYTHON] [--only PART ...]
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from timing import COMMAND, find, heading, process, row, seconds, shown, svd_seconds

import exactpsr
from exactpsr import analyze, equations, verify

SAGE_PATIENCE = 120


def float_search(operators):
    """The usual search: keep each extension whose outcome vector least squares cannot reproduce."""
    basis = [np.ones(operators.shape[-1])]
    for outcome in basis:
        for operator in operators.reshape(-1, *operators.shape[2:]):
            candidate, known = operator @ outcome, np.column_stack(basis)
            if not np.allclose(known @ np.linalg.lstsq(known, candidate)[0], candidate):
                basis.append(candidate)
    return len(basis)


def fresh(system):
    """A copy that has remembered nothing from earlier runs."""
    return replace(system, dynamics=tuple(d.map_values(lambda value: value) for d in system.dynamics))


def timed(system, work):
    copies = [fresh(system) for _ in range(5)]
    return seconds(lambda: work(copies.pop()))


def ranks_only(system):
    return analyze(system, memory=0)


def against_floats(options, load):
    heading("Model", "Rank", "exactpsr", "Float search", "Its rank", "Faster by")
    for name in ("tiger", "cheese", "iff", "tiger-grid", "hallway", "hallway2", "saci-s100", "mit"):
        system, found = load(name), []
        operators = exactpsr.FloatModel.from_system(system).operators
        ours, theirs = timed(system, ranks_only), seconds(lambda: found.append(float_search(operators)))  # noqa: B023
        row(name, ranks_only(system).rank, shown(ours), shown(theirs), found[0], f"{theirs / ours:.3g}×")


def against_sage(options, load):
    if not options.sage:
        return
    heading("Model", "exactpsr", "SageMath", "Faster by")
    for name in ("iff", "tiger-grid"):
        system = load(name)
        T, O, start = system.to_arrays()
        operators = [(T[a] * O[a, :, o]).astype(str).tolist() for a, o in np.ndindex(len(T), O.shape[-1])]
        model = json.dumps({"operators": operators, "start": start.astype(str).tolist()})
        command = [options.sage, Path(__file__).with_name("sage_minimize.py")]
        try:
            done = subprocess.run(
                command,
                input=model,
                text=True,
                stdout=subprocess.PIPE,
                timeout=SAGE_PATIENCE + 10,
                check=True,
            )
            (theirs, rank), over = json.loads(done.stdout), ""
            assert rank == ranks_only(system).rank
        except subprocess.TimeoutExpired:
            theirs, over = SAGE_PATIENCE, "over "
        ours = timed(system, ranks_only)
        row(name, shown(ours), over + shown(theirs), f"{over}{theirs / ours:,.0f}×")


def whole_processes(options, load):
    svd, sympy = svd_seconds(), process([sys.executable, "-c", "import sympy"])[0]
    heading("Command", "Time", "Memory", "Baseline", "Ratio")
    for name, *extra in (
        ["tiger"],
        ["fourth", "--memory", "0"],
        ["fourth"],
        ["auvnavigation", "--memory", "0"],
        ["baseball"],
    ):
        ours, peak = process([*COMMAND, "analyze", find(options.data, name), *extra])
        label, baseline = ("`import sympy`", sympy) if name == "tiger" else ("one SVD", svd)
        command = " ".join(["analyze", name, *extra])
        row(
            f"`{command}`",
            shown(ours),
            f"{peak:,.0f} MB",
            f"{label}, {shown(baseline)}",
            f"{ours / baseline:.3g}×",
        )
    corpus = [path for path in sorted(options.data.glob("corpus/*")) if not path.name.startswith("ejs7")]
    for jobs in (1, 2):
        ours, peak = process([*COMMAND, "analyze", *corpus, "--jobs", jobs], 1)
        row(
            f"`analyze` on {len(corpus)} corpus files, `--jobs {jobs}`",
            shown(ours),
            f"{peak:,.0f} MB",
            "",
            "",
        )


def against_analyze(options, load):
    heading("Work", "Time", "`analyze --memory 0`", "Ratio")
    hallway, cit = load("hallway"), load("cit")
    everything = " + ".join(f"Pr(0 {o} 1 2)" for o in cit.observations)
    true = equations(cit, "0 27 1 2, 0 26")[1]
    pieces = [
        ("one equation for hallway", hallway, lambda system: equations(system, "1 3 2 11 2 5")),
        ("proving an equation on cit", cit, lambda system: verify(system, equation=true)),
        ("refuting an equation on cit", cit, lambda system: verify(system, equation=f"{everything} = 1/2")),
    ]
    for name in ("tiger", "cheese", "hallway", "machine", "mit", "cit"):
        pieces.append((f"{name} against a copy", load(name), partial(verify, candidate=load(name))))
    folder = tempfile.TemporaryDirectory()
    smaller = partial(exactpsr.export, path=Path(folder.name, "minimal.json"), minimal=True)
    pieces += [(f"`--minimal` on {name}", load(name), smaller) for name in ("cheese", "hallway2", "mit")]
    for label, system, work in pieces:
        ours, baseline = timed(system, work), timed(system, ranks_only)
        row(label, shown(ours), shown(baseline), f"{ours / baseline:.2g}×")


def memory_search(options, load):
    heading("Model", "PSR", "Length 1", "Length 2", "`auto`", "Exhaustive", "Time", "Against length 1")
    for name in (
        "tiger",
        "float-reset",
        "shuttle",
        "4x3",
        "cheese",
        "saci-s12",
        "heavenhell",
        "tiger-grid",
        "hallway",
        "hallway2",
    ):
        system = load(name)
        found = [analyze(system, memory) for memory in (0, 1, 2, "auto")]
        ours, baseline = timed(system, partial(analyze, memory="auto")), timed(system, analyze)
        counts = (f"{analysis.mpsr_parameters:,}" for analysis in found)
        row(
            name,
            *counts,
            "yes" if found[-1].search.exhaustive else "no",
            shown(ours),
            f"{ours / baseline:.2g}×",
        )


def with_parameters(options, load):
    import sympy

    (p, q, r), chance = sympy.symbols("p q r"), random.Random(1)

    def model(target):
        T = [sympy.zeros(15, 15) for _ in range(2)]
        for (action, success), state in itertools.product(enumerate((p, q)), range(15)):
            T[action][state, target(state, action)] += success
            T[action][state, target(state, None)] += 1 - success
        O = [chance.choice([[r, 1 - r], [1 - r, r]]) for _ in range(15)]
        return exactpsr.System.from_arrays(T, [O, O], [1] + [0] * 14)

    heading("15 states, 3 parameters", "`analyze`, with the condition", "One equation")
    for name, system in (
        ("a slippery ring", model(lambda state, action: (state + {0: 1, 1: -1, None: 0}[action]) % 15)),
        ("random moves", model(lambda state, action: chance.randrange(15))),
    ):
        try:
            solving = shown(timed(system, lambda copy: equations(copy, "0 1 1 0 0 1 1 1")))
        except exactpsr.LimitError:
            solving = "over the limit"
        row(name, shown(timed(system, lambda copy: str(analyze(copy)))), solving)


def drawn_systems(options, load):
    from hypothesis import given, settings

    from exactpsr.testing import systems

    sizes = []

    @settings(max_examples=500, derandomize=True, database=None, deadline=None)
    @given(systems(max_states=6))
    def analyse(system):
        sizes.append(len(analyze(system).system.states))

    start = time.perf_counter()
    analyse()
    duration = shown(time.perf_counter() - start)
    print(f"\nDrawing and analysing {len(sizes)} systems of up to {max(sizes)} states: {duration}")


def large_values(options, load):
    heading("`value` of", "Pairs", "Time", "Units")
    hallway, pick, unit = load("hallway"), random.Random(0).randrange, svd_seconds()
    nodes = [(pick(len(hallway.actions)), [pick(200) for _ in hallway.observations]) for _ in range(200)]
    refuel = exactpsr.load(options.data / "prism/refuel.prism", values={"N": 20, "rewards": "costs"})
    for label, work in [
        ("200 random nodes on hallway", partial(exactpsr.value, hallway, nodes)),
        ("the same to horizon 100", partial(exactpsr.value, hallway, nodes, horizon=100)),
        ("`uniform` on refuel, N = 20, in total", partial(exactpsr.value, refuel, "uniform")),
    ]:
        pairs, duration = len(work().certificate["evidence"]["nodes"]), seconds(work)
        row(label, f"{pairs:,}", shown(duration), f"{duration / unit:.2g}")


PARTS = {
    "floats": against_floats,
    "sage": against_sage,
    "processes": whole_processes,
    "questions": against_analyze,
    "auto": memory_search,
    "parameters": with_parameters,
    "strategies": drawn_systems,
    "values": large_values,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sage", help="a Python with passagemath-combinat, -modules and -flint")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for part in arguments.only:
        PARTS[part](arguments, lambda name: exactpsr.load(find(arguments.data, name)))
