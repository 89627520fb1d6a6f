"""The text and JSON that a verdict on a floating-point candidate has, beyond those of every verdict.

The *distance* is the candidate's summed error over all sequences of one length, at the worst policy and
length up to the horizon. A *one-step error* is an error in the probability of the next observation.

Reading a model may adjust its numbers, as by scaling a row to sum to 1. If a verdict is about the numbers as
they were typed, its `as_read` is the verdict about the adjusted ones.
"""

from itertools import pairwise
from typing import Any

from exactpsr.builders.numbers.numerals import approximately
from exactpsr.certificate.judgement import Witness, error_of
from exactpsr.model.alphabet import shown
from exactpsr.report.layout import WIDTH, clipped, counted, exact, indented, table
from exactpsr.verification.bounds.figures import between
from exactpsr.verification.judgements import FloatJudgement

# One-step errors are shown for ranges of steps that end here. Each is about three times as long as the last,
# so that a few rows show whether the error grows.
_RANGE_ENDS = (1, 3, 10, 30, 100, 300, 1_000, 3_000)


def float_lines(verdict: FloatJudgement) -> list[str]:
    """Likely causes of a failure, the bounds on the distance, the worst sequence, and the one-step errors."""
    lines = [f"  diagnosis: {clipped(diagnosis.message, 4 * WIDTH)}" for diagnosis in verdict.diagnoses]
    if verdict.verdict != "undecided":
        lines.append(
            f"Distance up to horizon {verdict.horizon}: {between(verdict.lower_bound, verdict.bound)}"
        )
    if (as_read := verdict.as_read) is not None:
        lines.append(f"Distance to the adjusted numbers: {between(as_read.lower_bound, as_read.bound)}")
    worst = verdict.worst
    # The witness, the sequence that refutes the candidate, is not shown a second time.
    if worst is not verdict.witness and (error := error_of(worst)):
        lines.append(
            f"Worst sequence found ({counted(len(worst), 'step')}, off by {approximately(error, 3)}): "
            + clipped(shown(worst), WIDTH)
        )
    lines.append(f"One-step errors, estimated from {verdict.runs} runs of random actions:")
    return lines + indented(table(_one_step_rows(verdict), right=(1, 2)))


def _one_step_rows(verdict: FloatJudgement) -> list[tuple[str, str, str]]:
    """The table of one-step errors, with its heading as the first row."""
    ends = [end for end in _RANGE_ENDS if end < verdict.horizon]
    rows = [("steps", "mean squared", "largest")]
    for before, last in pairwise([0, *ends, verdict.horizon]):
        errors = verdict.one_step_errors[before:last]
        mean = sum(error.mean_squared for error in errors) / len(errors)
        steps = str(last) if last == before + 1 else f"{before + 1} to {last}"
        rows.append((steps, f"{mean:.1e}", f"{max(error.largest for error in errors):.1e}"))
    return rows


def float_record(verdict: FloatJudgement) -> dict[str, Any]:
    """The JSON keys that only a verdict on a floating-point candidate has."""
    as_read = verdict.as_read
    return {
        "bound": verdict.bound,
        "lower_bound": verdict.lower_bound,
        "horizon": verdict.horizon,
        "tolerance": verdict.tolerance,
        "reading": verdict.reading,
        "as_read": None if as_read is None else {"lower_bound": as_read.lower_bound, "bound": as_read.bound},
        "worst": {"sequence": str(verdict.worst)} | values_record(verdict.worst),
        "one_step_errors": [error._asdict() for error in verdict.one_step_errors],
        "diagnoses": [diagnosis._asdict() for diagnosis in verdict.diagnoses],
    }


def values_record(witness: Witness) -> dict[str, str]:
    """The true and the claimed value of a sequence, exactly, as JSON."""
    return {"true": exact(witness.raw_true), "claimed": exact(witness.raw_claimed)}
