"""A cross-check as text, HTML and JSON. A *trial* is a run of one learner, sample size and seed.

"The paper" is that of James, Wolfe and Singh (2005), whose learner tries new histories in rounds. A trial is
*thinned* if some round was too large, and tried only a sample of them.
"""

from typing import Any

from exactpsr.experiment.crosscheck import CrosscheckResult, Trial
from exactpsr.report.layout import clipped, counted, listed, rank_list, table
from exactpsr.report.learning import memory_records
from exactpsr.report.notebook import html_table
from exactpsr.report.scores import for_json
from exactpsr.verification.bounds.figures import at_most

# The characters in a cell that holds names. Two such cells leave room on a line for the numbers.
_NAMES_WIDTH = 32
_NUMERIC_COLUMNS = ("steps", "seed", "rank", "visible", "error")
# The fields of a trial that its JSON record has as they are.
_COPIED = (
    "truly_core",
    "thinned",
    "queries",
    "counterexamples",
    "stopped_early",
    "verdict",
    "bound",
    "refusal",
)


def crosscheck_records(check: CrosscheckResult) -> list[dict[str, Any]]:
    """One record for each trial, with the exact values beside those found."""
    return [
        {
            "model": check.model,
            "learner": trial.learner,
            "steps": trial.steps,
            "seed": trial.seed,
            "error": for_json(trial.error),
            "test_episode_length": check.test_episode_length,
            "rank": trial.rank,
            "visible": trial.visible,
            "exact_rank": check.rank,
            "core_tests": None if trial.core_tests is None else list(map(str, trial.core_tests)),
            "memories": None if trial.memories is None else memory_records(trial.memories),
            "exact_memories": check.memory_ranks,
            "landmarks": trial.landmarks,
            "exact_landmarks": check.landmarks,
            **{name: getattr(trial, name) for name in _COPIED},
        }
        for trial in check.trials
    ]


def crosscheck_lines(check: CrosscheckResult) -> list[str]:
    """A table of the trials under a row of exact values, and remarks."""
    rows = _rows(check)
    numeric = [place for place, heading in enumerate(rows[0]) if heading in _NUMERIC_COLUMNS]
    return [check.model, *table(rows, right=numeric), *_remarks(check)]


def crosscheck_html(check: CrosscheckResult) -> str:
    """The table of the trials and the remarks, for a notebook."""
    remarks = [("note", remark) for remark in _remarks(check)]
    return html_table(check.model, _rows(check), headed=True) + html_table("", remarks)


def _rows(check: CrosscheckResult) -> list[list[str]]:
    """The table's cells: the headings, the exact values, and a row for each trial."""
    ranks = rank_list(list(check.memory_ranks.values()))
    return [
        ["learner", "steps", "seed", "rank", "visible", "memory ranks", "landmarks", "core", "error"],
        ["exact", "", "", str(check.rank), "", ranks, _names(check.landmarks), "", ""],
        *map(_row, check.trials),
    ]


def _row(trial: Trial) -> list[str]:
    """One trial's cells. What does not apply to its learner is left empty."""
    return [
        clipped(trial.learner, _NAMES_WIDTH),
        "" if trial.steps is None else f"{trial.steps:,}",
        "" if trial.seed is None else str(trial.seed),
        "" if trial.rank is None else str(trial.rank),
        "" if trial.visible is None else str(trial.visible),
        "" if trial.memories is None else rank_list([memory.rank for memory in trial.memories]),
        "" if trial.landmarks is None else _names(trial.landmarks),
        {True: "yes", False: "no", None: ""}[trial.truly_core],
        "refused" if trial.error is None else f"{trial.error:.1e}",
    ]


def _remarks(check: CrosscheckResult) -> list[str]:
    """The lines under the table: each trial's remark once, then what the columns mean, and provisos."""
    remarks = list(dict.fromkeys(filter(None, map(_remark, check.trials))))
    remarks.append(
        "core says whether the tests found are core tests; error is the mean squared one-step error"
    )
    if any(trial.visible for trial in check.trials):
        remarks.append("visible is an estimate of the rank that so many steps of random actions can reveal")
    # A learner that takes counterexamples already departs from the paper, so its thinning needs no remark.
    papers_trials = (trial for trial in check.trials if trial.counterexamples is None)
    if thinned := dict.fromkeys(trial.learner for trial in papers_trials if trial.thinned):
        remarks.append(
            f"unlike the paper, {', '.join(thinned)} tried only a sample of the largest rounds' histories"
        )
    if check.test_episode_length:
        length = counted(check.test_episode_length, "step")
        remarks.append(f"a learner returned a function, so every error is measured on episodes of {length}")
    return remarks


def _remark(trial: Trial) -> str:
    """Why a learner was refused, or how an oracle learner fared. Empty for any other trial."""
    if trial.refusal:
        return f"{trial.learner} was refused: {trial.refusal}"
    if trial.verdict is None:
        return ""
    taken = (
        "" if trial.counterexamples is None else f", took {counted(trial.counterexamples, 'counterexample')}"
    )
    ending = (
        "stopped early, before it had every core test" if trial.stopped_early else "found every core test"
    )
    bound = f" within {at_most(trial.bound)}" if trial.verdict == "verified" and trial.bound else ""
    work = f"{trial.learner} made {trial.queries:,} queries{taken}"
    return f"{work} and {ending}; its model is {trial.verdict}{bound}"


def _names(names: list[str]) -> str:
    """The cell for some landmarks."""
    return listed(names, len(names), _NAMES_WIDTH) or "none"
