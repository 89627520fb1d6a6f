"""What the learners found, as text and as JSON records."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from exactpsr.report.layout import WIDTH, clipped, counted, listed, rank_list, table

if TYPE_CHECKING:
    from exactpsr.experiment.crosscheck import CrosscheckResult, Trial
    from exactpsr.learners.default import LearningResult

_LANDMARKS_WIDTH = 32
_MOST_MEMORIES = 30


def learned_record(learned: LearningResult) -> dict[str, Any]:
    return {
        "steps": learned.steps,
        "episodes": learned.episodes,
        "dimension": len(learned.model.final),
        "rank": learned.rank,
        "core_tests": list(map(str, learned.core_tests)),
        "memories": _memory_records(learned.memories),
        "landmarks": [memory.memory for memory in learned.landmarks],
        "notes": list(learned.notes),
    }


def learned_lines(learned: LearningResult) -> list[str]:
    rows = [
        [clipped(m.memory, 30), str(m.rank), listed(m.core_tests, m.rank, WIDTH // 2)]
        for m in learned.memories[:_MOST_MEMORIES]
    ]
    unlisted = len(learned.memories) - len(rows)
    return [
        f"Learned a model of dimension {len(learned.model.final)} from {counted(learned.steps, 'step')} "
        f"in {counted(learned.episodes, 'episode')}. Estimated, not proved:",
        f"rank {learned.rank}, core tests: {listed(learned.core_tests, learned.rank, WIDTH - 25)}",
        f"landmarks: {_names([memory.memory for memory in learned.landmarks], WIDTH - 25)}",
        "",
        *table([["memory", "rank", "core tests"], *rows], right=[1]),
        *([f"… and {unlisted:,} more; --json lists them"] if unlisted else []),
    ]


def crosscheck_records(check: CrosscheckResult) -> list[dict[str, Any]]:
    return [
        {
            "model": check.model,
            "learner": trial.learner,
            "steps": trial.steps,
            "seed": trial.seed,
            "error": trial.error,
            "rank": trial.rank,
            "exact_rank": check.rank,
            "core_tests": None if trial.core_tests is None else list(map(str, trial.core_tests)),
            "memories": None if trial.memories is None else _memory_records(trial.memories),
            "exact_memories": check.memory_ranks,
            "landmarks": trial.landmarks,
            "exact_landmarks": check.landmarks,
            "truly_core": trial.truly_core,
            "queries": trial.queries,
            "stopped_early": trial.stopped_early,
            "verdict": trial.verdict,
            "bound": trial.bound,
            "refusal": trial.refusal,
        }
        for trial in check.trials
    ]


def crosscheck_lines(check: CrosscheckResult) -> list[str]:
    landmarks = _names(check.landmarks, _LANDMARKS_WIDTH)
    rows = [
        ["learner", "steps", "seed", "rank", "memory ranks", "landmarks", "core", "error"],
        ["exact", "", "", str(check.rank), rank_list(list(check.memory_ranks.values())), landmarks, "", ""],
        *map(_row, check.trials),
    ]
    remarks = dict.fromkeys(filter(None, map(_remark, check.trials)))
    return [check.model, *table(rows, right=[1, 2, 3, 7]), *remarks]


def _row(trial: Trial) -> list[str]:
    return [
        trial.learner,
        "" if trial.steps is None else f"{trial.steps:,}",
        "" if trial.seed is None else str(trial.seed),
        "" if trial.rank is None else str(trial.rank),
        "" if trial.memories is None else rank_list([memory.rank for memory in trial.memories]),
        "" if trial.landmarks is None else _names(trial.landmarks, _LANDMARKS_WIDTH),
        {True: "yes", False: "no", None: ""}[trial.truly_core],
        "refused" if trial.error is None else f"{trial.error:.1e}",
    ]


def _remark(trial: Trial) -> str:
    # Imported here so that `learn` does not load the verifier.
    from exactpsr.verification.bounds.figures import at_most

    if trial.refusal:
        return f"{trial.learner} was refused: {trial.refusal}"
    if trial.verdict is None:
        return ""
    ending = (
        "stopped early, before it had every core test" if trial.stopped_early else "found every core test"
    )
    bound = f" within {at_most(trial.bound)}" if trial.verdict == "verified" and trial.bound else ""
    return f"{trial.learner} made {trial.queries:,} queries and {ending}; its model is {trial.verdict}{bound}"


def _names(names: Sequence[str], width: int) -> str:
    return listed(names, len(names), width) or "none"


def _memory_records(memories: Iterable[Any]) -> list[dict[str, Any]]:
    return [
        {
            "memory": m.memory,
            "rank": m.rank,
            "landmark": m.landmark,
            "core_tests": list(map(str, m.core_tests)),
        }
        for m in memories
    ]
