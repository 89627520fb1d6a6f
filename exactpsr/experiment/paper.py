"""The paper's two learners, each given its own view of a known model: an oracle, or a simulator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactpsr.experiment.oracle import Oracle
from exactpsr.experiment.simulator import Simulator
from exactpsr.learners.discovery import Discovery, discover
from exactpsr.learners.findings import FoundMemory
from exactpsr.learners.sampling import Sampler
from exactpsr.model.floats import FloatSystem
from exactpsr.model.memory import Scheme
from exactpsr.model.system import LinearSystem
from exactpsr.structure.analysis import certified_analysis


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult:
    """What the paper's algorithm found. A PSR has one memory, `ε`."""

    discovery: Discovery
    model: FloatSystem | LinearSystem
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


def run_with_oracle(system: LinearSystem, memory: Any, exact: bool) -> PaperResult:
    """What the algorithm of the paper's section 4.1 finds from true predictions."""
    oracle = Oracle(system, exact)
    discovery = discover(oracle, Scheme.read(system.alphabet, memory))
    return _judged(system, discovery, oracle.queries)


def run_with_samples(system: LinearSystem, steps: int, memory: Any, seed: int) -> PaperResult:
    """What the learner of the paper's section 4.2 finds in at most `steps` steps."""
    random = np.random.default_rng(seed)
    sampler = Sampler(system.alphabet, Simulator(system, random), steps, random)
    discovery = discover(sampler, Scheme.read(system.alphabet, memory))
    return _judged(system, discovery, steps - sampler.steps_left)


def _judged(system: LinearSystem, discovery: Discovery, queries: int) -> PaperResult:
    analysis = certified_analysis(system, discovery.scheme)
    needed = sum(memory.rank for memory in analysis.memories + analysis.startup_memories)
    return PaperResult(discovery, discovery.to_model(), queries, len(discovery.final), needed)
