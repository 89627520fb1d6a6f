"""What the default learner found, as text and as JSON records."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from exactpsr.report.layout import WIDTH, clipped, counted, listed, table

if TYPE_CHECKING:
    from exactpsr.learners.default import LearningResult

_MOST_MEMORIES = 30


def learned_record(learned: LearningResult) -> dict[str, Any]:
    return {
        "steps": learned.steps,
        "episodes": learned.episodes,
        "dimension": len(learned.model.final),
        "rank": learned.rank,
        "core_tests": list(map(str, learned.core_tests)),
        "memories": memory_records(learned.memories),
        "landmarks": [memory.memory for memory in learned.landmarks],
        "notes": list(learned.notes),
    }


def learned_lines(learned: LearningResult) -> list[str]:
    rows = [
        [
            clipped(learned.model.alphabet.show_memory(m.memory), 30),
            str(m.rank),
            listed(m.core_tests, m.rank, WIDTH // 2),
        ]
        for m in learned.memories[:_MOST_MEMORIES]
    ]
    unlisted = len(learned.memories) - len(rows)
    landmarks = [learned.model.alphabet.show_memory(memory.memory) for memory in learned.landmarks]
    return [
        f"Learned a model of dimension {len(learned.model.final)} from {counted(learned.steps, 'step')} "
        f"in {counted(learned.episodes, 'episode')}. Estimated, not proved:",
        f"rank {learned.rank}, core tests: {listed(learned.core_tests, learned.rank, WIDTH - 25)}",
        f"landmarks: {_names(landmarks, WIDTH - 25)}",
        "",
        *table([["memory", "rank", "core tests"], *rows], right=[1]),
        *([f"… and {unlisted:,} more; --json lists them"] if unlisted else []),
    ]


def _names(names: Sequence[str], width: int) -> str:
    return listed(names, len(names), width) or "none"


def memory_records(memories: Iterable[Any]) -> list[dict[str, Any]]:
    return [
        {
            "memory": m.memory,
            "rank": m.rank,
            "landmark": m.landmark,
            "core_tests": list(map(str, m.core_tests)),
        }
        for m in memories
    ]
