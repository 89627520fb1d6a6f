"""What the default learner found, as text and as JSON records."""

from collections.abc import Iterable
from typing import Any

from exactpsr.learners.default import LearningResult
from exactpsr.learners.findings import FoundMemory
from exactpsr.report.layout import NAME_WIDTH, WIDTH, clipped, counted, listed, table

# So many rows fit on a screen.
_MOST_LEARNED_MEMORIES = 30


def learned_record(learned: LearningResult) -> dict[str, Any]:
    """The JSON record, whose keys docs/reference/json.md lists."""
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
    """The text report: the sizes, the estimated rank and landmarks, and a table of the memories."""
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
            clipped(show_memory(found.memory), NAME_WIDTH),
            str(found.rank),
            listed(found.core_tests, found.rank, WIDTH // 2),
        ]
        for found in learned.memories[:_MOST_LEARNED_MEMORIES]
    ]
    lines += ["", *table([["memory", "rank", "core tests"], *rows], right=[1])]
    if unlisted := len(learned.memories) - len(rows):
        lines.append(f"… and {unlisted:,} more; --json lists them")
    return lines


def memory_records(memories: Iterable[FoundMemory]) -> list[dict[str, Any]]:
    """A JSON record for each memory that a learner found."""
    return [
        {
            "memory": found.memory,
            "rank": found.rank,
            "landmark": found.landmark,
            "core_tests": list(map(str, found.core_tests)),
        }
        for found in memories
    ]
