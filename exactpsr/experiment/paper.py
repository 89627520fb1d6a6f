"""The paper's two learners, each given its own view of a known model: an oracle, or a simulator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactpsr.analysis.analyzing import analyze
from exactpsr.experiment.arguments import read_count, read_steps
from exactpsr.experiment.oracle import Oracle
from exactpsr.experiment.simulator import Simulator
from exactpsr.formats.files import PathLike
from exactpsr.formats.loading import load
from exactpsr.learners.discovery import Discovery, discover
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.sampling import Sampler
from exactpsr.model.floats import FloatModel
from exactpsr.model.memory import Scheme
from exactpsr.model.system import System


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult:
    """What the paper's algorithm found. A PSR has one memory, `ε`."""

    discovery: Discovery
    model: FloatModel | System
    # Different predictions asked of the oracle, or steps run in the simulator.
    queries: int
    # The core tests found and those that the exact model has, over all memories, start-up ones included.
    found: int
    needed: int

    @property
    def memories(self) -> tuple[FoundMemory, ...]:
        return self.discovery.memories

    @property
    def stopped_early(self) -> bool:
        return self.found < self.needed

    def __repr__(self) -> str:
        return f"<PaperResult: {self.found} of {self.needed} core tests>"


def learn_from_oracle(model: System | PathLike, memory: Any = 0, *, exact: bool = False) -> PaperResult:
    """The algorithm of section 4.1 of James, Wolfe and Singh (2005). With `exact`, it uses no floats.

    >>> learn_from_oracle("cheese"), learn_from_oracle("lighthouse").stopped_early
    (<PaperResult: 11 of 11 core tests>, True)
    """
    system = load(model)
    oracle = Oracle(system, exact)
    discovery = discover(oracle, Scheme.read(system.alphabet, memory))
    return _judged(system, discovery, oracle.queries)


def learn_from_runs(model: System | PathLike, steps: int, memory: Any = 0, *, seed: int = 0) -> PaperResult:
    """The learner of section 4.2, which chooses action sequences and runs at most `steps` steps of them."""
    system, steps = load(model), read_steps(steps)
    random = np.random.default_rng(read_count(seed, "the seed", 0))
    sampler = Sampler(system.alphabet, Simulator(system, random), steps, random)
    discovery = discover(sampler, Scheme.read(system.alphabet, memory))
    return _judged(system, discovery, steps - sampler.steps_left)


def _judged(system: System, discovery: Discovery, queries: int) -> PaperResult:
    analysis = analyze(system, discovery.scheme)
    needed = sum(memory.rank for memory in analysis.memories + analysis.startup_memories)
    return PaperResult(discovery, discovery.to_model(), queries, len(discovery.final), needed)
