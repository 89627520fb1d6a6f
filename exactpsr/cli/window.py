"""The command window."""

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import ModelLoader, json_option, reads_models, show, show_notes, showing_progress


@click.command(epilog=options.example("window lighthouse"))
@click.argument("model")
@click.option("--rewards", is_flag=True, help="The window must fix the expected rewards too.")
@click.option("--plot", metavar="FILE", help="Also draw what short windows lose (.png, .pdf or .svg).")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "dot"], case_sensitive=False),
    default="text",
    help="dot gives a picture of the predictive states.",
)
@options.proof
@options.full
@json_option
@reads_models
def window(
    read: ModelLoader,
    model: str,
    rewards: bool,
    plot: str | None,
    style: str,
    proof: str | None,
    full: bool,
    as_json: bool,
) -> None:
    """Find how many of the last steps must be remembered.

    A window suffices if nothing before it changes any prediction. The shortest is certified, or that there is
    none. Its length counts both actions and observations. Its number of observations is how many frames to
    stack, or a hidden Markov model's Markov order. The loss from using a shorter window is estimated.
    """
    if style == "dot":
        options.refuse_given(["full", "as_json"], "has no effect with --format dot")
    outputs.check_proof_output(proof, [model])
    with showing_progress(model):
        result = exactpsr.window(read(model), rewards=rewards, plot=plot)
        if proof is not None:
            exactpsr.save_certificate(result.certificate, proof)
    show_notes(result.system.notes)
    if style == "dot":
        click.echo(result.to_dot())
    else:
        show(result, as_json, full)
