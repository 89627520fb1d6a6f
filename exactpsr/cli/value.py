"""The command value."""

from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import ModelLoader, json_option, reads_models, show, show_notes, showing_progress


@click.command(epilog=options.example("value tiger optimal --horizon 10"))
@click.argument("model")
@click.argument("policy")
@click.option(
    "--node",
    type=click.IntRange(0),
    metavar="N",
    help="Start a .pg file's policy in this node [the best one].",
)
@click.option("--horizon", metavar="T", help="Count only the first T rewards [all].")
@click.option("--discount", metavar="X", help="Use this discount, not the model's.")
@options.minimize
@options.maximize
@options.proof
@options.full
@json_option
@reads_models
def value(
    read: ModelLoader, model: str, policy: str, proof: str | None, full: bool, as_json: bool, **settings: Any
) -> None:
    """Certify the expected discounted reward of a policy.

    POLICY is pomdp-solve's .pg or .alpha file, SARSOP's .policy file, 'uniform' for random actions, or
    'optimal'. The value is an exact fraction or, for a large model, a narrow interval.
    """
    outputs.check_proof_output(proof, [model, policy])
    with showing_progress(model):
        found = exactpsr.value(read(model), policy, **settings)
        if proof is not None:
            exactpsr.save_certificate(found.certificate, proof)
    show_notes(found.notes)
    show(found, as_json, full)
