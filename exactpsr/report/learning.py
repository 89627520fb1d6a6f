"""What the default learner found, as text and as JSON records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from exactpsr.report.layout import WIDTH, clipped, counted, listed, table

if TYPE_CHECKING:
    from exactpsr.learners.default import LearningResult

# So many rows fit on a screen.
_MOST_LEARNED_MEMORIES = 30


def learned_record(learned: LearningResult) -> dict[str, Any]:
    return {
        "steps": learned.steps,
        "episodes": learned.episodes,
        "dimension": len(learned.model.final),
        "rank": learned.rank,
        "core_tests": list(map(str, learned.core_tests)),
        "memories": memory_records(learned.memories),
        "landmarks": [memory.memory for memory in learned.landmarks],
        "test_log_loss": learned.test_log_loss,
        "notes": list(learned.notes),
    }


def learned_lines(learned: LearningResult) -> list[str]:
    show_memory, width = learned.model.alphabet.show_memory, WIDTH - len("rank 100, core tests:    ")
    landmarks = [show_memory(memory.memory) for memory in learned.landmarks]
    lines = [
        f"Learned a model of dimension {len(learned.model.final)} from {counted(learned.steps, 'step')} "
        f"in {counted(learned.episodes, 'episode')}. Estimated, not proved:",
        f"rank {learned.rank}, core tests: {listed(learned.core_tests, learned.rank, width)}",
        f"landmarks: {listed(landmarks, len(landmarks), width) or 'none'}",
    ]
    if learned.test_log_loss is not None:
        lines.append(f"test log loss: {learned.test_log_loss:.5g} nats for each step")
    rows = [
        [
            clipped(show_memory(found.memory), 30),
            str(found.rank),
            listed(found.core_tests, found.rank, WIDTH // 2),
        ]
        for found in learned.memories[:_MOST_LEARNED_MEMORIES]
    ]
    lines += ["", *table([["memory", "rank", "core tests"], *rows], right=[1])]
    if unlisted := len(learned.memories) - len(rows):
        lines.append(f"… and {unlisted:,} more; --json lists them")
    return lines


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
