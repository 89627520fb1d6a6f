"""Are two exact models the same process? Close their difference system and see whether it is zero."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from exactpsr.algebra.lifting import lift_units
from exactpsr.algebra.matrices import transpose, used_rows
from exactpsr.algebra.modular import Modulus
from exactpsr.algebra.sparse import ONE, Scalar, SparseMatrix, Vector, dot
from exactpsr.certificate import encoding
from exactpsr.certificate.judgement import Witness
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import Word, matching_order, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.predictions import row_after
from exactpsr.model.system import LinearSystem
from exactpsr.structure.conditions import condition_for
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.sequence_space import ModularSystem, SequenceSpace
from exactpsr.structure.shortest import shorter_counterexample
from exactpsr.verification.judgements import ModelJudgement


def verify_exact(
    model: LinearSystem,
    candidate: LinearSystem,
    *,
    rewards: bool,
    by_position: bool,
    horizon: int | None = None,
) -> ModelJudgement:
    """The certified verdict on whether all sequences, or those up to `horizon`, agree exactly."""
    model, candidate = _with_shared_parameters(model, candidate)
    actions, observations = matching_order(model.alphabet, candidate.alphabet, by_position)
    both = _side_by_side(model, in_order(candidate, model, actions, observations))
    size = len(model.states)
    finals = [both.final]
    if rewards:
        theirs = [candidate.expected_rewards[action] for action in actions]
        finals += [_joined(*pair, size) for pair in zip(model.expected_rewards, theirs, strict=True)]
    claims = encoding.header("equivalence") | {"action_order": actions, "observation_order": observations}
    models = {
        "model": encoding.model(model, rewards=rewards),
        "candidate": encoding.model(candidate, rewards=rewards),
    }

    compared = "probability and expected rewards" if rewards else "probability"
    proved_shortest = False

    def refuted(word: Word) -> ModelJudgement:
        nonlocal proved_shortest
        shorter, proved_shortest = shorter_counterexample(both, [both.start], finals, len(word))
        word = word if shorter is None else shorter[1:]
        row, sequence = row_after(both, both.start, word), model.alphabet.steps(word)
        final = next(index for index, each in enumerate(finals) if dot(row, each))
        true = dot({state: value for state, value in row.items() if state < size}, finals[final])
        what = (
            f"the expected reward of {model.actions[final - 1]}, times the probability,"
            if final
            else "the probability"
        )
        witness = Witness(sequence, true, true - dot(row, finals[final]))
        return ModelJudgement(
            verdict="refuted",
            summary=f"{what} differs on a {'shortest ' if proved_shortest else ''}sequence",
            witness=witness,
            worst=witness,
            holds_where=condition_for(model, nonzero=[dot(row, finals[final])]),
            proof=claims | {"verdict": "refuted"} | models | {"evidence": {"sequence": str(sequence)}},
        )

    def attempt(modulus: Modulus) -> ModelJudgement:
        modular = ModularSystem(both, modulus)
        side = SequenceSpace(modular, finals, forward=False)
        builder, start = (
            side.seeded(),
            transpose(modulus.image(SparseMatrix.from_rows([both.start], len(both.states)))),
        )
        for vectors, nodes in builder.grow(side.operators, letter_first=True):
            for index in used_rows(modulus.multiply(vectors, start)):
                return refuted(side.words(nodes)[index])
        span = builder.span()
        if lift_units(span.basis) is None:
            # Either side proves it, and one is often far simpler than the other.
            histories = SequenceSpace(modular, [both.start], forward=True)
            other = histories.closure()
            if other.rank <= span.rank or lift_units(other.basis):
                side, span = histories, other
        evidence = {
            "side": "histories" if side.forward else "tests",
            "space": encoding.space(side.lift(span)),
        }
        return ModelJudgement(
            verdict="verified",
            holds_where=condition_for(model),
            bound=0.0,
            summary=f"every sequence has the same {compared} in both models",
            proof=claims | {"verdict": "verified"} | models | {"evidence": evidence},
        )

    verdict = until_accepted(attempt, len(model.parameters))
    if horizon is None or not verdict.witness or len(verdict.witness) <= horizon:
        return replace(verdict, horizon=horizon)
    beyond = f"they differ on a sequence of length {len(verdict.witness):,}"
    if not proved_shortest:
        summary = f"{beyond}; none within the horizon was found, but proving that there is none is too long"
        return ModelJudgement(verdict="undecided", summary=summary, horizon=horizon)
    summary = f"up to horizon {horizon}, every sequence has the same {compared} in both models; {beyond}"
    return ModelJudgement(verdict="verified", summary=summary, bound=0.0, horizon=horizon)


def _with_shared_parameters(
    model: LinearSystem, candidate: LinearSystem
) -> tuple[LinearSystem, LinearSystem]:
    """Both models with the parameters that one of them declares."""
    ours, theirs = ([parameter.name for parameter in side.parameters] for side in (model, candidate))
    if ours and theirs and ours != theirs:
        raise ModelError(
            f"the model declares the parameters {', '.join(ours)}, but the candidate {', '.join(theirs)}: "
            "declare the same ones in the same order"
        )
    if ours == theirs:
        return model, candidate
    parameters = model.parameters or candidate.parameters
    return replace(model, parameters=parameters), replace(candidate, parameters=parameters)


def _joined(first: Vector, second: Vector, offset: int, sign: Scalar = ONE) -> Vector:
    return first | {state + offset: value * sign for state, value in second.items()}


def in_order(
    candidate: LinearSystem, model: LinearSystem, actions: list[int], observations: list[int]
) -> LinearSystem:
    """The candidate with the model's names, and its steps in the order that `matching_order` gave."""
    renamed = np.argsort(observations)

    def moved(dynamics: Dynamics) -> Dynamics:
        old = dynamics.emissions
        new = SparseMatrix.from_codes(old.shape, old.rows, renamed[old.columns], old.codes, old.values)
        return replace(dynamics, emissions=new)

    dynamics = tuple(moved(candidate.dynamics[action]) for action in actions)
    return replace(candidate, actions=model.actions, observations=model.observations, dynamics=dynamics)


def _side_by_side(model: LinearSystem, candidate: LinearSystem) -> LinearSystem:
    """The system whose "probabilities" are the model's less the candidate's."""
    size, dynamics = len(model.states), []
    for ours, theirs in zip(model.dynamics, candidate.dynamics, strict=True):
        targets = np.concatenate([ours.targets, theirs.targets + size])
        transitions = _stacked(ours.transitions, theirs.transitions, len(ours.targets))
        emissions = _stacked(ours.emissions, theirs.emissions, 0)
        dynamics.append(Dynamics(transitions, emissions, targets))
    return replace(
        model,
        states=numbered(size + len(candidate.states)),
        start=_joined(model.start, candidate.start, size, -ONE),
        dynamics=tuple(dynamics),
        final=_joined(model.final, candidate.final, size),
    )


def _stacked(upper: SparseMatrix, lower: SparseMatrix, shift: int) -> SparseMatrix:
    """One matrix above the other, with the lower one moved `shift` columns to the right."""
    return SparseMatrix.from_codes(
        (upper.shape[0] + lower.shape[0], lower.shape[1] + shift),
        np.concatenate([upper.rows, lower.rows + upper.shape[0]]),
        np.concatenate([upper.columns, lower.columns + shift]),
        np.concatenate([upper.codes, lower.codes + len(upper.values)]),
        [*upper.values, *lower.values],
    )
