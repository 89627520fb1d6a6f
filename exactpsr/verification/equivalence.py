"""Are two exact models the same process?

Side by side they form one *difference system*, which gives each sequence the model's probability less the
candidate's. They are the same process if that is always zero, so if the difference system's start has the
product 0 with every vector in the span of its tests' outcome vectors.
"""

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
from exactpsr.model.matching import matched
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
    question = _Equivalence(*_with_shared_parameters(model, candidate), rewards, by_position)
    verdict = until_accepted(question.attempt, len(question.model.parameters))
    if horizon is None or not verdict.witness or len(verdict.witness) <= horizon:
        return replace(verdict, horizon=horizon)
    beyond = f"they differ on a sequence of length {len(verdict.witness):,}"
    if not question.witness_is_shortest:
        summary = f"{beyond}; none within the horizon was found, but proving that there is none is too long"
        return ModelJudgement(verdict="undecided", summary=summary, horizon=horizon)
    summary = f"up to horizon {horizon}, {question.agreement}; {beyond}"
    return ModelJudgement(verdict="verified", summary=summary, bound=0.0, horizon=horizon)


class _Equivalence:
    """Whether two models agree on every sequence, as a question that `attempt` answers with one prime."""

    def __init__(
        self, model: LinearSystem, candidate: LinearSystem, rewards: bool, by_position: bool
    ) -> None:
        self.model = model
        self.difference = _side_by_side(model, matched(candidate, model.alphabet, by_position))
        actions, observations = matching_order(model.alphabet, candidate.alphabet, by_position)
        # The models agree if the difference system's state always has the product 0 with each of these:
        # the final vector and, if rewards are compared, each action's expected rewards.
        self.finals = [self.difference.final]
        if rewards:
            pairs = zip(model.expected_rewards, actions, strict=True)
            self.finals += [
                _joined(ours, candidate.expected_rewards[a], len(model.states)) for ours, a in pairs
            ]
        compared = "probability and expected rewards" if rewards else "probability"
        self.agreement = f"every sequence has the same {compared} in both models"
        self.witness_is_shortest = False
        self._claims = encoding.header("equivalence") | {
            "action_order": actions,
            "observation_order": observations,
        }
        self._models = {
            "model": encoding.model(model, rewards=rewards),
            "candidate": encoding.model(candidate, rewards=rewards),
        }

    def attempt(self, modulus: Modulus) -> ModelJudgement:
        """The verdict that this prime suggests, with a certificate that has yet to be checked.

        The span of the tests' outcome vectors is built modulo the prime, from short tests to long ones. A
        test to which the difference system's start gives a non-zero value refutes. If there is none, the
        span is turned back into fractions (*lifted*), and is the evidence. An unlucky prime can hide a
        difference, but the checker then refuses the certificate, and another prime is tried.
        """
        modular, size = ModularSystem(self.difference, modulus), len(self.difference.states)
        start = transpose(modulus.image(SparseMatrix.from_rows([self.difference.start], size)))
        side = SequenceSpace(modular, self.finals, forward=False)
        builder = side.seeded()
        # Each round gives the outcome vectors of the new tests of one length. `nodes` are the numbers under
        # which `side` keeps those tests, and `words` spells them out as tuples of steps.
        for vectors, nodes in builder.grow(side.operators, letter_first=True):
            if len(differing := used_rows(modulus.multiply(vectors, start))):
                return self._refuted(side.words(nodes)[differing[0]])
        span = builder.span()
        if lift_units(span.basis) is None:
            # The basis has entries other than 0 and ±1, which may be long fractions. The span of the
            # histories' rows proves the same, since it is orthogonal to `finals`, and is often far simpler.
            histories = SequenceSpace(modular, [self.difference.start], forward=True)
            other = histories.closure()
            if other.rank <= span.rank or lift_units(other.basis):
                side, span = histories, other
        evidence = {
            "side": "histories" if side.forward else "tests",
            "space": encoding.space(side.lift(span)),
        }
        return ModelJudgement(
            verdict="verified",
            holds_where=condition_for(self.model),
            bound=0.0,
            summary=self.agreement,
            proof=self._certificate("verified", evidence),
        )

    def _refuted(self, word: Word) -> ModelJudgement:
        """The verdict from a sequence on which the models differ, or from a shorter one."""
        model, start = self.model, self.difference.start
        shorter, self.witness_is_shortest = shorter_counterexample(
            self.difference, [start], self.finals, len(word)
        )
        word = word if shorter is None else shorter[1:]  # its first item only says which start it is from
        row, sequence = row_after(self.difference, start, word), model.alphabet.steps(word)
        index, final = next((index, final) for index, final in enumerate(self.finals) if dot(row, final))
        # The model's states come first in the difference system, so they alone give the true value.
        error = dot(row, final)
        true = dot({state: value for state, value in row.items() if state < len(model.states)}, final)
        witness, what = Witness(sequence, true, true - error), "the probability"
        if index > 0:  # the entries of `finals` after the first are the actions' rewards
            what = f"the expected reward of {model.actions[index - 1]}, times the probability,"
        return ModelJudgement(
            verdict="refuted",
            summary=f"{what} differs on a {'shortest ' if self.witness_is_shortest else ''}sequence",
            witness=witness,
            worst=witness,
            holds_where=condition_for(model, nonzero=[error]),
            proof=self._certificate("refuted", {"sequence": str(sequence)}),
        )

    def _certificate(self, verdict: str, evidence: encoding.Record) -> encoding.Record:
        return self._claims | {"verdict": verdict} | self._models | {"evidence": evidence}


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
    """`first`, followed from position `offset` by `sign` times `second`."""
    return first | {state + offset: value * sign for state, value in second.items()}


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
