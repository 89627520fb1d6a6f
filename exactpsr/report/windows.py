"""The result of `window` as text and as JSON, its losses as a plot, and its predictive states as a picture.

A *window* is the last few actions and observations. Its `length` counts both, and its `steps` only the
observations. It *suffices* if nothing earlier changes any prediction. If none does, a *loop* shows why: some
steps after any number of which the past still matters. The *loss* at `k` is what a predictor loses by seeing
only the last `k` steps.

In some models, an action that is not available gives a special observation. If only histories of available
actions were counted, `proof.without` is the name of that observation, and otherwise it is None.
"""

from collections.abc import Iterator
from typing import Any

from exactpsr import limits
from exactpsr.algebra.sparse import ONE
from exactpsr.errors import LimitError
from exactpsr.experiment.window_losses import RUN_LENGTH
from exactpsr.experiment.windows import WindowResult
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import shown
from exactpsr.model.predictions import successors
from exactpsr.model.system import require_numbers
from exactpsr.report.drawing import BLUE, RED, add_panel, as_label, new_figure, save_figure
from exactpsr.report.graph import dot_label
from exactpsr.report.layout import (
    WIDTH,
    Fact,
    brief,
    clipped,
    condition_facts,
    condition_record,
    counted,
    model_heading,
    table,
)

_LOSS_TITLE = "excess log loss of the best predictor that sees the last k steps"
# The characters of a model's name that fit over the plot.
_TITLE_WIDTH = 40


def window_lines(result: WindowResult, full: bool = False) -> list[str]:
    """The text report: the facts, and the losses of windows up to the one that suffices."""
    lines = [model_heading(result.system), *table(list(_facts(result, full)))]
    if not result.losses or result.length == 0:
        return lines
    losses = result.losses if result.steps is None else result.losses[: result.steps + 1]
    rows = [("k", *map(str, range(len(losses)))), ("nats", *(f"{loss:.2g}" for loss in losses))]
    lines += ["", f"Estimated {_LOSS_TITLE}, on runs of {RUN_LENGTH} random actions:", *table(rows)]
    if result.rewards:
        lines.append("These losses are for observations only: 0 does not mean that the rewards are known.")
    return lines


def _facts(result: WindowResult, full: bool) -> Iterator[Fact]:
    """The shortest window, or the loop that shows there is none, and which histories were considered."""
    system, proof = result.system, result.proof
    proved = "certified, generic" if system.parameters else "certified"
    # For a rounded model: is the result about a nearby exact model, or about the numbers as they were read?
    if system.precision is not None:
        proved += " within rounding" if result.bound is not None else " as written"
    subject = " with rewards" if result.rewards else ""
    yield f"window{subject}", f"{_length_text(result)} ({proved})"
    if len(system.actions) == 1 and not result.rewards:
        yield "Markov order", "infinite" if result.steps is None else f"{result.steps:,}"
    if result.loop is not None:
        loop = clipped(shown(result.loop), None if full else 3 * WIDTH)
        yield "why", f"after '{loop}' repeated any number of times, the past still matters"
    count, too_many = result.predictive_states, f"more than {limits.PREDICTIVE_STATES:,}"
    yield "predictive states", too_many if count is None else f"{count:,} ({proved})"
    if proof.without is not None:
        yield "histories", "only those of available actions"
    elif system.unavailable in system.observations:
        yield "histories", "with unavailable actions too, since the history does not tell which those are"
    if result.bound is not None:
        yield "distance", f"at most {result.bound:g} up to horizon {result.certificate['horizon']}"
    yield from condition_facts(proof.holds_where, full)


def _length_text(result: WindowResult) -> str:
    """The window's length and what it holds, such as "length 3: the last 2 observations and 1 action"."""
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
    """The JSON record, whose keys docs/reference/json.md lists."""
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
    return record | {**condition_record(result.proof.holds_where), "notes": list(result.system.notes)}


def plot_losses(result: WindowResult, path: PathLike) -> None:
    """Draw the loss against the number of steps seen, and mark the window that suffices."""
    require_numbers(result.system, "plotting the losses")
    figure, losses = new_figure(path, (6.4, 3.8)), result.losses or []
    title = f"{as_label(clipped(result.system.name, _TITLE_WIDTH))}: what a short window loses"
    axes = add_panel(figure, title=title, xlabel="steps seen", ylabel="excess log loss (nats, estimated)")
    axes.plot(losses, "o-", color=BLUE, clip_on=False)
    if result.steps is not None and result.steps < len(losses):
        axes.axvline(result.steps, color=RED, linestyle="--", label="suffices (certified)")
        axes.legend(frameon=False)
    axes.set(xticks=range(len(losses)), ylim=(0, None))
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
    for state in range(len(automaton.states)):
        labels: dict[int, list[str]] = {}  # by successor
        for letter, row in successors(automaton, {state: ONE}).items():
            ((successor, chance),) = row.items()  # a step, numbered `letter`, leads to just one state
            _, observation = alphabet.pair(letter)
            if alphabet.observations[observation] != result.proof.without:
                labels.setdefault(successor, []).append(f"{alphabet.show((letter,))}: {brief(chance)}")
        lines += [f"  {state} -> {to} [label={dot_label(*steps)}];" for to, steps in labels.items()]
    return "\n".join([*lines, "}"])
