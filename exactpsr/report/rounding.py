"""What the report of an analysis says about the rank, which for a rounded model takes several lines.

The *rank as written* takes every digit as meant. The rank *within rounding* is that of an exact model which
differs by no more than the rounding. The *rank at least* is a lower bound on the rank of every such model.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from exactpsr.report.layout import Fact
from exactpsr.rounding.analysis import RoundedAnalysis

if TYPE_CHECKING:
    from exactpsr.rounding.rounding import Rounding


def rank_facts(analysis: RoundedAnalysis) -> Iterator[Fact]:
    """The rank and, for a rounded model, what is proved beside it."""
    rank, least = analysis.rank, analysis.rank_at_least
    label = "generic rank" if analysis.system.parameters else "rank"
    certified = "(certified, from any start)" if analysis.any_start else "(certified)"
    if analysis.rounding is None:  # the numbers are exact
        yield label, f"{rank:,} {certified}"
    elif analysis.bound is not None:  # a model within rounding was found, and the analysis is of that
        distance = f"at most {analysis.bound:g} up to horizon {analysis.horizon}"
        yield label, f"{rank:,} within rounding {certified}"
        yield "distance", f"{distance}, to a model of that rank"
        yield "rank as written", f"{analysis.rank_as_written:,} (--literal analyses that)"
        yield "rank at least", f"{least:,}, for every model within the rounding"
    elif least == rank:
        yield label, f"{rank:,} {certified}"
        yield "rounding", "the whole rank is proved to survive it"
    else:
        yield (
            label,
            f"{rank:,} as written {certified}; the least within rounding is from {least:,} to {rank:,}",
        )
        yield "rounding", _why_not_lowered(analysis.rounding, least, rank)


def _why_not_lowered(rounding: Rounding, least: int, rank: int) -> str:
    """Why the rank stays as written, although only the rank `least` is proved to survive the rounding."""
    # `room` is the highest rank that the search for a lower one can try. It is 0 for too large a model.
    if not rounding.room:
        return "the model is too large to tell how much of the rank survives it"
    if not rounding.system.has_hidden_states:
        reason = "a model with signed entries is not searched for a lower one"
    elif not rounding.precision.is_fine:  # with few digits, a small difference may well have been meant
        reason = "it is too coarse to look for a lower one"
    else:
        extent = f" up to {rounding.room:,}" if rounding.room < rank - 1 else ""
        reason = f"no rank{extent} is proved to be the least that suffices"
    return f"a rank of at least {least:,} is proved to survive it; {reason}"
