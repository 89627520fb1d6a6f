"""The command value."""

from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import ModelLoader, json_option, reads_models, show, show_notes, showing_progress


@click.command()
@click.argument("model")
@click.argument("policy")
@click.option("--node", type=click.IntRange(0), metavar="N", help="Start in this node [the best one].")
@click.option("--horizon", metavar="T", help="Count only the first T rewards.")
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
    """Give the exact value of POLICY: a solver's .pg, .alpha or .policy file, 'uniform' or 'optimal'."""
    outputs.check_proof_output(proof, [model, policy])
    with showing_progress(model):
        found = exactpsr.value(read(model), policy, **settings)
        if proof is not None:
            exactpsr.save_certificate(found.certificate, proof)
    show_notes(found.notes)
    show(found, as_json, full)
