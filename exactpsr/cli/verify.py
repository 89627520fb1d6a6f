"""Commands that judge a claim: check, verify and value."""

import sys
from typing import Any

import click

import exactpsr
from exactpsr.api import outputs
from exactpsr.cli import options
from exactpsr.cli.console import complain, show, show_json, show_notes, showing_progress
from exactpsr.cli.reading import READING_OPTIONS, ModelLoader, reads_models
from exactpsr.errors import ExactPSRError, InputError

# The exit status for each verdict.
_STATUS = {"verified": 0, "refuted": 1, "undecided": 3}


@click.command(epilog=options.example("check cheese.json --model cheese"))
@click.argument("proofs", nargs=-1, required=True, metavar="PROOF...")
@click.option("--model", metavar="MODEL", help="Also check that the certificate is about this model.")
@click.option("--reference", is_flag=True, help="Use the reference checker, which is plain and slow.")
@options.as_json
@reads_models
def check(
    read: ModelLoader, proofs: tuple[str, ...], model: str | None, reference: bool, as_json: bool
) -> None:
    """Run the independent checker on certificates.

    A PROOF is a file that --proof wrote. It holds the model as it was read, the claims and their evidence.
    """
    if model is None:
        options.refuse_given(READING_OPTIONS, "says how to read a model, so it needs --model")
    system = None if model is None else read(model)
    show_notes(() if system is None else system.notes)
    status = 0  # the highest that any certificate calls for
    for proof in proofs:
        try:
            with showing_progress(proof):
                result = exactpsr.check(proof, system, reference=reference)
        except ExactPSRError as error:
            complain(error)
            status = max(status, error.exit_status)
            continue
        if as_json:
            record = {"proof": proof, "accepted": result.accepted, "summary": result.summary}
            show_json(record | {"rule": result.rule, "matched": result.matched})
        elif not result.malformed:
            click.echo(f"{proof}: {'accepted' if result else 'refused'}: {result.summary}")
        if result.malformed:
            complain(f"{proof}: refused as malformed: {result.summary}")
            status = max(status, InputError.exit_status)
        elif not result:
            status = max(status, _STATUS["refuted"])
    sys.exit(status)


@click.command(epilog=options.example('verify soccer --equation "Pr(L6L5) = Pr(L6) - Pr(R8) + Pr(L5)"'))
@click.argument("model")
@click.argument("candidate", required=False)
@click.option("--equation", metavar="TEXT", help="A linear identity, such as 'Pr(R1R3) = Pr(R1) - 1/2'.")
@click.option(
    "--core", metavar="TESTS", help="Tests, separated by commas, that are claimed to be a core set."
)
@click.option(
    "--horizon",
    type=click.IntRange(1),
    metavar="T",
    help="Compare sequences of up to T steps [100 for floats, otherwise all].",
)
@click.option(
    "--tolerance",
    metavar="X",
    help="The largest distance, or difference of an equation's sides [1e-6 for floats, otherwise 0].",
)
@click.option("--rewards", is_flag=True, help="Compare expected rewards too.")
@options.by_position
@options.scheme_of_at
@options.at
@options.any_start
@options.proof
@options.full
@options.as_json
@reads_models
def verify(
    read: ModelLoader,
    model: str,
    candidate: str | None,
    proof: str | None,
    full: bool,
    as_json: bool,
    **claim: Any,
) -> None:
    """Prove or refute a second model, an equation or core tests.

    Give one of CANDIDATE, --equation and --core. CANDIDATE is another model, or an .npz file with the arrays
    initial, operators and final. Exact models must agree exactly. For floats, the distance must be within the
    tolerance: it is the sum of the errors in the probabilities of all sequences of one length, under the
    worst policy and at the worst length.
    """
    outputs.check_proof_output(proof, [model, candidate])
    with showing_progress(model):
        if candidate is None:
            system = read(model)
            notes = list(system.notes)
        else:
            system, claim["candidate"], notes = read.pair(model, candidate)
        verdict = exactpsr.verify(system, **claim)
        notes += verdict.notes
        if proof is not None and verdict.certificate is None:
            notes.append(f"there is no certificate for this verdict, so {proof} was not written")
        elif proof is not None:
            exactpsr.save_certificate(verdict.certificate, proof)
    show_notes(notes)
    show(verdict, as_json, full)
    sys.exit(_STATUS[verdict.verdict])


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
@options.as_json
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
