"""The commands simulate, learn, score and crosscheck."""

from __future__ import annotations

import functools
import sys
from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import show, show_json, show_notes, showing_progress
from exactpsr.cli.jobs import in_order
from exactpsr.cli.reading import ModelLoader, reads_models
from exactpsr.cli.user_code import function_or_text
from exactpsr.errors import LimitError

# The fewest seeds that have a median between their least and their largest error.
_PLOTTED_SEEDS = 3
_NAMES_HELP = "in order, with any that the log never shows; or their count, if they are numbered from 0."
_seed = click.option("--seed", default="0", metavar="N", help="Seed the random numbers [0].")
_policy = click.option(
    "--policy",
    metavar="ACTION|FILE.py:NAME",
    help="One action, or a function of the history [random actions].",
)
_batch = click.option(
    "--batch",
    is_flag=True,
    help="The function takes whole episodes as arrays: predict(actions, observations).",
)
_indices = click.option(
    "--indices",
    is_flag=True,
    help="Give your functions the positions of actions and observations, not their names.",
)


@click.command(epilog=options.example("simulate tiger --steps 5000 -o log.csv"))
@click.argument("model")
@click.option("--steps", required=True, metavar="N", help="How many steps in all, such as 1e6.")
@click.option("--episode-length", default="20", metavar="N", help="Reset after this many steps [20].")
@_policy
@_seed
@click.option("-o", "--output", required=True, metavar="LOG.csv", help="Gzipped if it ends in .gz.")
@options.as_json
@reads_models
def simulate(
    read: ModelLoader, model: str, output: str, policy: str | None, as_json: bool, **settings: Any
) -> None:
    """Write a log of sampled episodes.

    The log is a table with the columns episode, action and observation, which learn and score read.
    """
    from exactpsr.api.simulate import unseen_notes

    policy_file = policy and policy.rpartition(":")[0]
    outputs.check_output(output, [model, policy_file])
    with showing_progress("simulating"):
        log = exactpsr.simulate(read.unless_floats(model), policy=function_or_text(policy), **settings)
        log.save(output)
    show_notes(unseen_notes(log))
    if as_json:
        show_json({"output": output, "steps": len(log), "episodes": len(log.lengths), "unseen": log.unseen})


@click.command(epilog=options.example("learn log.csv -o learned.npz"))
@click.argument("log", metavar="LOG")
@click.option("-o", "--output", metavar="FILE.npz", help="Save the model.")
@click.option("--test", metavar="LOG", help="Give the model's log loss on this held-out log.")
@click.option("--columns", metavar="ROLE=NAME,…", help="Name the columns: episode=A+B,observation=C.")
@click.option("--sequences", is_flag=True, help="Each line is a sequence of observations, and nothing else.")
@click.option("--end-symbol", metavar="NAME", help="Make the end of an episode one more observation.")
@click.option("--actions", metavar="A,B,…", help=f"The actions {_NAMES_HELP}")
@click.option("--observations", metavar="A,B,…", help=f"The observations {_NAMES_HELP}")
@click.option("--names-from", metavar="MODEL", help="Take the actions and observations from a model.")
@click.option("--effort", default="1", metavar="N", help="Let the search work N times as long [1].")
@_seed
@options.as_json
def learn(log: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Learn a model from a log, and estimate ranks and landmarks.

    The log is a table with the columns episode, action and observation, or has one sequence on each line as
    in PAutomaC. A row's observation is the one that follows its action. Each episode begins at a reset, and
    each action must depend only on earlier actions and observations of its episode.
    """
    outputs.check_learned_output(output, [log, settings["test"], settings["names_from"]])
    with showing_progress("learning"):
        learned = exactpsr.learn(log, **settings)
    if output is not None:
        learned.save(output)
    show_notes(learned.notes)
    show(learned, as_json)


@click.command(epilog=options.example("score tiger learned.npz"))
@click.argument("model")
@click.argument("candidate")
@_batch
@click.option("--steps", metavar="N", help="How many steps to sample in all [50000].")
@click.option("--episode-length", metavar="N", help="Reset after this many steps [50].")
@_policy
@click.option("--log", metavar="LOG.csv", help="Score along these episodes, and sample none.")
@click.option("--columns", metavar="episode=A,…", help="The log's own column names, as for learn.")
@click.option("--seed", metavar="N", help="Seed the random numbers [0].")
@click.option("--confidence", default="0.95", metavar="X", help="The level of the intervals [0.95].")
@_indices
@options.by_position
@click.option("--plot", metavar="FILE", help="Draw the scores by step, as .png, .pdf or .svg.")
@options.as_json
@reads_models
def score(
    read: ModelLoader,
    model: str,
    candidate: str,
    policy: str | None,
    plot: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Estimate how far a predictor is from the true model.

    CANDIDATE is a model, or FILE.py:NAME for a function predict(history, action) in a Python file, which is
    then run. The history is a tuple of (action, observation) names, and the function returns each
    observation's probability. Excess log loss is its log loss minus that of MODEL's true predictions.
    """
    from exactpsr.api.load import is_float_file

    outputs.check_plot_output(plot)
    with showing_progress(model):
        other = function_or_text(candidate)
        if callable(other) or is_float_file(model):
            truth = read.unless_floats(model)
        else:
            truth, other, notes = read.pair(model, candidate)
            show_notes(notes)
        result = exactpsr.score(truth, other, policy=function_or_text(policy), **settings)
        if plot is not None:
            result.plot(plot)
    show_notes(result.notes)
    show(result, as_json)


@click.command(epilog=options.example("crosscheck tiger --steps 1e3,1e4 --learners psr,mpsr"))
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--steps", multiple=True, metavar="N,N,…", help="The sample sizes, in steps [1e4,1e5,1e6].")
@click.option(
    "--learners",
    multiple=True,
    metavar="A,B,…",
    help="Some of oracle-psr, oracle-mpsr, psr, mpsr, mpsr-landmarks and default [all], or FILE.py:NAME "
    "for a function of a log.",
)
@click.option("--seeds", metavar="N", help="How many seeds to run [1, or 3 with --plot].")
@click.option("--exact", is_flag=True, help="Run the oracle learners in fractions, not floats.")
@click.option(
    "--complete", is_flag=True, help="Give the oracle learners counterexamples until their models are exact."
)
@click.option(
    "--test-steps", default="100000", metavar="N", help="Measure each error over N random steps [100000]."
)
@click.option(
    "--episode-length",
    metavar="N",
    help="Steps in an episode of the logs for the default learner and your own [20].",
)
@_batch
@_indices
@click.option("--plot", metavar="FILE", help="Draw errors and singular values, as .png, .pdf or .svg.")
@options.jobs
@options.as_json
@reads_models
def crosscheck(
    read: ModelLoader, models: tuple[str, ...], plot: str | None, jobs: int, as_json: bool, **settings: Any
) -> None:
    """Compare learners on known models, at several sample sizes.

    psr, mpsr and mpsr-landmarks are the learners from samples of James, Wolfe and Singh (2005), without and
    with memory. The oracle learners are given true predictions instead. default is what learn runs.
    """
    from exactpsr.api.crosscheck import learner_names, require_sampling

    are_learners_named = bool(settings["learners"])
    settings["learners"] = learner_names(settings["learners"])
    settings["steps"] = ",".join(settings["steps"]) if settings["steps"] else None
    outputs.check_plot_output(plot, len(models))
    if plot is not None:
        require_sampling(settings["learners"])
        settings["seeds"] = settings["seeds"] or _PLOTTED_SEEDS
    # A bad name at the end of the list should not wait for the models before it.
    for model in models:
        show_notes(read(model).notes)
    checks: list[exactpsr.Crosscheck] = []
    work = [functools.partial(_crosscheck, read, model, settings) for model in models]
    for check in in_order(work, models, jobs):
        if as_json:
            for record in check.to_records():
                show_json(record)
        else:
            click.echo(f"\n{check}" if checks else check)
        checks.append(check)
    if plot is not None:
        exactpsr.plot_crosschecks(checks, plot)
    for check in checks:
        refusals = [trial.refusal for trial in check.trials]
        # Every learner that the user named must run. With none named, it is enough that some did.
        if any(refusals) if are_learners_named else all(refusals):
            sys.exit(LimitError.exit_status)


def _crosscheck(read: ModelLoader, model: str, settings: dict[str, Any]) -> exactpsr.Crosscheck:
    """The cross-check of one model. It may run in another process, so it loads the user's learners itself."""
    learners = []
    for text in settings["learners"]:
        learner = function_or_text(text)
        learners.append({text.rpartition(":")[2]: learner} if callable(learner) else text)
    settings = settings | {"learners": learners}
    return exactpsr.crosscheck(read(model), **settings)
