"""A window as text and as JSON, its losses as a plot, and its predictive states as a picture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from exactpsr import limits
from exactpsr.errors import LimitError
from exactpsr.experiment.window_losses import RUN_LENGTH
from exactpsr.experiment.windows import WindowResult
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import shown
from exactpsr.model.predictions import successors
from exactpsr.model.system import require_numbers
from exactpsr.report.analyses import sizes
from exactpsr.report.graph import dot_label
from exactpsr.report.layout import WIDTH, brief, clipped, condition_text, counted, table
from exactpsr.report.plots import require_plottable, save_figure

_LOSS_TITLE = "excess log loss of the best predictor that sees the last k steps"


def window_lines(result: WindowResult, full: bool = False) -> list[str]:
    lines = [f"{result.system.name}: {sizes(result.system)}", *table(list(_facts(result, full)))]
    if not result.losses or result.length == 0:
        return lines
    losses = result.losses if result.steps is None else result.losses[: result.steps + 1]
    rows = [("k", *map(str, range(len(losses)))), ("nats", *(f"{loss:.2g}" for loss in losses))]
    lines += ["", f"Estimated {_LOSS_TITLE}, on runs of {RUN_LENGTH} random actions:", *table(rows)]
    if result.rewards:
        lines.append("These losses are for observations only: 0 does not mean that the rewards are known.")
    return lines


def _facts(result: WindowResult, full: bool) -> Iterator[tuple[str, str]]:
    system, proof = result.system, result.proof
    proved = "certified, generic" if system.parameters else "certified"
    if system.precision is not None:
        proved += " within rounding" if result.bound is not None else " as written"
    subject = " with rewards" if result.rewards else ""
    yield f"window{subject}", f"{_length_text(result)} ({proved})"
    if len(system.actions) == 1 and not result.rewards:
        yield "Markov order", "infinite" if result.steps is None else f"{result.steps:,}"
    if result.loop is not None:
        loop = clipped(shown(result.loop), None if full else 3 * WIDTH)
        yield "why", f"after '{loop}' repeated any number of times, the past still matters"
    count = result.predictive_states
    yield (
        "predictive states",
        f"more than {limits.PREDICTIVE_STATES:,}" if count is None else f"{count:,} ({proved})",
    )
    if proof.without is not None:
        yield "histories", "only those of available actions"
    elif system.unavailable in system.observations:
        yield "histories", "with unavailable actions too, since the history does not tell which those are"
    if result.bound is not None:
        yield "distance", f"at most {result.bound:g} up to horizon {result.certificate['horizon']}"
    if proof.holds_where:
        yield "holds where", condition_text(proof.holds_where, full)


def _length_text(result: WindowResult) -> str:
    if result.length is None or result.steps is None:
        return "none suffices"
    if result.length == 0:
        return "length 0: the past never matters"
    if result.length == 2 and len(result.system.actions) > 1:
        return "length 2: the last action and observation"
    seen = "observation" if result.steps == 1 else f"{result.steps:,} observations"
    if len(result.system.actions) == 1 or result.length == 1:
        return f"length {result.length:,}: the last {seen}"
    return f"length {result.length:,}: the last {seen} and {counted(result.length // 2, 'action')}"


def window_record(result: WindowResult) -> dict[str, Any]:
    record = {
        "model": result.system.name,
        "rewards": result.rewards,
        "length": result.length,
        "steps": result.steps,
        "loop": None if result.loop is None else str(result.loop),
        "predictive_states": result.predictive_states,
        "losses": result.losses,
        "only_legal_histories": result.proof.without is not None,
    }
    if result.bound is not None:
        record |= {"bound": result.bound, "horizon": result.certificate["horizon"]}
    if result.proof.holds_where:
        record["condition"] = result.proof.holds_where.clauses("!=")
    return record | {"notes": list(result.system.notes)}


def plot_losses(result: WindowResult, path: PathLike) -> None:
    require_numbers(result.system, "plotting the losses")
    require_plottable(path)
    from matplotlib.figure import Figure

    losses = result.losses or []
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="steps seen", ylabel="excess log loss (nats, estimated)")
    # A file's name is not a formula.
    axes.set_title(f"{clipped(result.system.name, 40)}: what a short window loses", parse_math=False)
    axes.plot(losses, "o-", color="#0072B2", clip_on=False)
    if result.steps is not None and result.steps < len(losses):
        axes.axvline(result.steps, color="#D55E00", linestyle="--", label="suffices (certified)")
        axes.legend(frameon=False)
    axes.set(xticks=range(len(losses)), ylim=(0, None))
    axes.grid(color="0.92")
    save_figure(figure, path)


def automaton_dot(result: WindowResult) -> str:
    """A circle for each predictive state, and arrows that carry steps with their probabilities."""
    automaton = result.proof.automaton
    if automaton is None:
        most = f"more than {limits.PREDICTIVE_STATES:,} predictive states"
        raise LimitError(
            f"{result.system.name} has {most} to draw", "'analyze --format dot' draws its memories"
        )
    alphabet = automaton.alphabet
    lines = ["digraph predictive_states {", "  rankdir=LR;", "  node [shape=circle];", "  edge [fontsize=9];"]
    lines.append('  0 [label="start", peripheries=2];')
    for state, one in automaton.final.items():
        labels: dict[int, list[str]] = {}
        for letter, row in successors(automaton, {state: one}).items():
            ((successor, chance),) = row.items()
            if alphabet.observations[alphabet.pair(letter)[1]] != result.proof.without:
                labels.setdefault(successor, []).append(f"{alphabet.show((letter,))}: {brief(chance)}")
        lines += [f"  {state} -> {to} [label={dot_label(*steps)}];" for to, steps in labels.items()]
    return "\n".join([*lines, "}"])
