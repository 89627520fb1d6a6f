"""Name the usual mistakes when they explain a failure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from flint import fmpq
from scipy.optimize import linear_sum_assignment

from exactpsr.algebra.sparse import Floats, SparseMatrix, exact_value
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.errors import SequenceError
from exactpsr.model.alphabet import Alphabet, Word, some
from exactpsr.model.floats import FloatSystem
from exactpsr.projection.claims import judge_core
from exactpsr.projection.scope import Scope
from exactpsr.verification.bounds.interval_model import IntervalModel
from exactpsr.verification.judgements import Diagnosis
from exactpsr.verification.search.alignment import Aligner
from exactpsr.verification.search.sampling import Sample
from exactpsr.verification.search.sequences import Exploration, Finding

_TRIAL_STEPS = 6
# A repair explains the failure if it divides the squared error by this much and leaves little.
_IMPROVEMENT = 100
_LITTLE = 1e-3
_ROUNDING = 1e-12
_ILL_CONDITIONED = 1e6


def _trial_error(model: IntervalModel, initial: Floats, operators: Floats, final: Floats) -> float:
    errors = Sample(model, IntervalModel.of_arrays(initial, operators, final), _TRIAL_STEPS).errors
    return float(np.mean([error.mean_squared for error in errors]))


def layout_mistakes(model: IntervalModel, candidate: FloatSystem) -> Iterator[Diagnosis]:
    """The rearrangement of the candidate's entries, if there is one, that makes its errors go away."""
    allowed = min(
        _trial_error(model, candidate.initial, candidate.operators, candidate.final) / _IMPROVEMENT, _LITTLE
    )
    for diagnosis, arrays in _repairs(model, candidate):
        if allowed > _ROUNDING**2 and _trial_error(model, *arrays) < allowed:
            yield diagnosis
            return


def _repairs(
    model: IntervalModel, candidate: FloatSystem
) -> Iterator[tuple[Diagnosis, tuple[Floats, Floats, Floats]]]:
    """Each usual mistake, with the candidate's arrays once it is undone."""
    initial, operators, final = candidate.initial, candidate.operators, candidate.final
    actions, observations, size, _ = operators.shape
    transposed = operators.swapaxes(2, 3)
    if candidate.in_paper_form:
        transposed = operators.copy()
        transposed[:, :, :-1, :-1] = operators[:, :, :-1, :-1].swapaxes(2, 3)
    message = "the operators look transposed: the state is a row, multiplied from the left"
    yield Diagnosis("transposed", message), (initial, transposed, final)
    message = "the operators look transposed, and the initial and final vectors swapped"
    yield Diagnosis("transposed", message), (final, transposed, initial)
    yield Diagnosis("swapped-ends", "the initial and final vectors look swapped"), (final, operators, initial)

    swapped = Diagnosis("swapped-axes", "the action and observation axes look swapped: actions come first")
    yield swapped, (initial, operators.reshape(observations, actions, size, size).swapaxes(0, 1), final)
    last = Diagnosis("swapped-axes", "the axes look swapped: they must be action, observation, row, column")
    for axes in ((2, 3, 0, 1), (0, 3, 1, 2), (0, 2, 1, 3)):
        if operators.transpose(axes).shape == operators.shape:
            yield last, (initial, operators.transpose(axes), final)

    # A step is known by its probability after random actions, which no renaming of the others changes.
    ours, theirs = (_profiles(side) for side in (model, IntervalModel.of_arrays(initial, operators, final)))
    for axis, kind in enumerate(("actions", "observations")):
        first, second = (np.moveaxis(each, axis, 0).reshape(each.shape[axis], -1) for each in (ours, theirs))
        costs = (second**2).sum(axis=1) - 2 * first @ second.T if len(first) <= 1_000 else np.array(np.inf)
        if np.isfinite(costs).all():
            order, names = linear_sum_assignment(costs)[1], candidate.alphabet.names(axis)
            moves = [f"its {names[old]} acts as {names[new]}" for new, old in enumerate(order) if new != old]
            if moves:
                diagnosis = Diagnosis("reordered", f"the candidate's {kind} look out of order: {some(moves)}")
                yield diagnosis, (initial, operators.take(order, axis), final)


def _profiles(side: IntervalModel) -> Floats:
    """By action and observation: the chance of that step, and of it twice, after 0, 1, 2 … random steps."""
    state, columns = side.start.middle, []
    for _ in range(_TRIAL_STEPS):
        following = side.after(state)[:, 0]
        columns += [following @ side.final.middle[:, 0], (following * side.step_vectors).sum(axis=1)]
        state = following.sum(axis=0, keepdims=True) / side.actions
    return np.column_stack(columns).reshape(side.actions, side.observations, -1)


def too_small(rank: int, candidate: IntervalModel) -> Iterator[Diagnosis]:
    """A diagnosis if the candidate has fewer dimensions than the model's rank."""
    size = candidate.size - candidate.in_paper_form
    if size < rank:
        message = f"too few dimensions: the candidate has {size}, and the model's rank is {rank}"
        yield Diagnosis("too-few-dimensions", message)


def poor_basis(aligner: Aligner, labels: Sequence[str], first_error: float) -> Iterator[Diagnosis]:
    """Faults in the choice of core tests, which are the `labels` if the candidate names them.

    `first_error` is the largest error in predicting the first step, which rounding alone must explain.
    """
    tests = []
    with suppress(SequenceError):  # the candidate may have other names for its steps
        tests = aligner.system.alphabet.words(list(labels))
    if not tests or aligner.analysis is None:
        condition, subject = aligner.condition_number(), "its first step is right, but its basis looks"
    elif not (verdict := judge_core(Scope(aligner.system), tests)):
        yield Diagnosis("not-core-tests", f"its core_tests are wrong: {verdict.summary}")
        return
    else:
        psr = aligner.analysis.decomposition.psr
        columns = [psr.column(psr.find(None), test) for test in tests]
        condition = float(np.linalg.cond(SparseMatrix.from_rows(columns, len(tests)).rounded()))
        subject = "its core tests are a core set, but they are"
    if condition >= _ILL_CONDITIONED and first_error <= _ROUNDING * condition:
        message = (
            f"{subject} too ill conditioned for floats (condition number about {min(condition, 1e16):.0e}); "
            "'exactpsr equations --core stable' gives better core tests"
        )
        yield Diagnosis("ill-conditioned", message)


def improper(
    alphabet: Alphabet, claimed: Callable[[Word], fmpq], search: Exploration, noticeable: float
) -> Iterator[Diagnosis]:
    """Ways in which the candidate is no probability distribution at all. Each is confirmed exactly."""
    noticeable = max(noticeable, _ROUNDING)
    least = exact_value(noticeable)

    def first(findings: list[Finding]) -> Finding | None:
        return next((finding for finding in findings if finding.size > noticeable), None)

    if (found := first(search.negatives)) and (value := claimed(search.word(found))) < -least:
        sequence = alphabet.show(search.word(found))
        yield Diagnosis("negative", f"a negative probability: {approximately(value, 3)} for {sequence}")
    if abs(excess := claimed(()) - 1) > least:
        message = f"probabilities do not sum to 1: the empty sequence gets {_near_one(excess + 1)}"
        yield Diagnosis("not-normalised", message)
    elif found := first(search.leaks):
        history, action = search.history(found), found.letter
        letters = (alphabet.letter(action, observation) for observation in range(len(alphabet.observations)))
        whole, parts = (
            claimed(history),
            sum(claimed((*history, each)) for each in letters),
        )
        if whole and abs(parts - whole) > least:
            place = f" after {alphabet.show(history)}" if history else " at the start"
            message = f"the observations of {alphabet.actions[action]} add up to {_near_one(parts / whole)}"
            yield Diagnosis("not-normalised", f"probabilities do not sum to 1: {message}{place}")


def _near_one(value: fmpq) -> str:
    if abs(value - 1) > fmpq(1, 10_000):
        return approximately(value, 6)
    return f"1 {'+' if value > 1 else '-'} {approximately(abs(value - 1), 3)}"
