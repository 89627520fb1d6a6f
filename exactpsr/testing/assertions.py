"""Assertions whose failures show the shortest sequence, and the model as text that `exactpsr.load` reads."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq
from hypothesis import currently_in_test_context, note

from exactpsr.algebra.sparse import ONE, ZERO, Vector, dot, rational
from exactpsr.api.candidates import Candidate, open_candidate
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.api.value import value
from exactpsr.api.verify import verify
from exactpsr.arguments import as_array, whole_number
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.builders.numbers.python_values import NumberLike, to_numeral
from exactpsr.builders.numbers.tolerances import read_horizon, read_tolerance
from exactpsr.errors import InputError, ModelError
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import OBSERVATION, SequenceLike, Word, in_order
from exactpsr.model.floats import FloatSystem, rounded_vector
from exactpsr.model.predictions import row_after, successors
from exactpsr.model.system import LinearSystem, require_numbers
from exactpsr.report.layout import brief
from exactpsr.structure.analysis import certified_analysis
from exactpsr.testing.reports import model_as_file
from exactpsr.testing.short_faults import short_fault
from exactpsr.verification.comparison import float_limits, is_quickly_verified

# Runs of random steps show an error that builds up over time, which it does on nearly any run.
_RANDOM_RUNS = 3


def assert_equivalent(
    model: System | PathLike,
    candidate: Candidate,
    *,
    horizon: int | None = None,
    tolerance: NumberLike | None = None,
    rewards: bool = False,
    by_position: bool = False,
) -> None:
    """Fail unless `exactpsr.verify` says "verified". A verdict of "undecided" fails too.

    A candidate that was read from floats or rounded decimals is judged as a floating-point one, so that a
    model may be written to a file in doubles and read back.

    Parameters
    ----------
    model : System, path or bundled name
        The truth.
    candidate : model, arrays or path
        Anything that `verify` takes as a candidate.
    horizon, tolerance, rewards, by_position
        As for `verify`.

    Examples
    --------
    >>> from exactpsr import analyze
    >>> assert_equivalent("tiger", analyze("tiger").psr.to_floats())
    """
    __tracebackhide__ = True  # pytest then shows the user's line, and not ours
    system = load(model)
    try:
        given = open_candidate(candidate)
        fault = _difference(system, given, horizon, tolerance, rewards, by_position)
    except ModelError as error:
        error.add_note(model_as_file(system))
        raise
    if fault:
        if isinstance(given, LinearSystem) and given.has_hidden_states:
            fault += f"\n\n{model_as_file(given, 'candidate')}"
        raise AssertionError(f"{fault}\n\n{model_as_file(system)}")


def _difference(
    system: System,
    candidate: LinearSystem | FloatSystem,
    horizon: int | None,
    tolerance: NumberLike | None,
    rewards: bool,
    by_position: bool,
) -> str | None:
    """Why the candidate is not verified, or None if it is."""
    judge = functools.partial(
        verify, system, horizon=horizon, tolerance=tolerance, rewards=rewards, by_position=by_position
    )
    if tolerance is None and isinstance(candidate, LinearSystem) and _counts_as_floats(system, candidate):
        if judge(candidate):  # reading may have recovered the exact numbers
            return None
        candidate = _in_floats(candidate, rewards)
    # Hypothesis makes hundreds of calls and shows one. So before the slow, full verdict come a quick look for
    # a fault, and a quick proof that there is none.
    if isinstance(candidate, FloatSystem) and not rewards:
        if currently_in_test_context():
            steps, allowed = float_limits(horizon, tolerance)
            if fault := short_fault(system, candidate, steps, float(allowed), by_position):
                note(_FullReport(functools.partial(judge, candidate)))
                return fault
        if is_quickly_verified(system, candidate, horizon, tolerance, by_position):
            return None
    verdict = judge(candidate)
    return None if verdict else str(verdict)


def _counts_as_floats(system: LinearSystem, candidate: LinearSystem) -> bool:
    """Whether an exact candidate is to be judged as floats, since it was read from rounded numbers.

    That bounds a distance, which needs a POMDP for the model, and no parameters on either side.
    """
    # Its numbers look cut short, or reading has adjusted them.
    was_rounded = candidate.precision is not None or candidate.as_typed is not None
    return was_rounded and system.has_hidden_states and not (system.parameters or candidate.parameters)


def _in_floats(candidate: LinearSystem, with_rewards: bool) -> FloatSystem:
    """The candidate in floats, with each action's expected reward in each state if those are to be judged."""
    floats, size = FloatSystem.from_system(candidate), len(candidate.states)
    if not with_rewards:
        return floats
    return replace(
        floats, rewards=np.array([rounded_vector(each, size) for each in candidate.expected_rewards])
    )


class _FullReport:
    """A verdict that is worked out only if Hypothesis prints it, which it does for the smallest failure."""

    def __init__(self, judge: Callable[[], object]) -> None:
        self._judge = judge

    def __repr__(self) -> str:
        return str(self._judge())


def assert_core_tests(
    model: System | PathLike, tests: str | Iterable[SequenceLike], *, any_start: bool = False
) -> None:
    """Fail unless the tests are a core set: independent, and as many as the rank.

    Parameters
    ----------
    model : System, path or bundled name
        The truth.
    tests : str or list
        As text with commas, or as sequences of (action, observation) pairs, by name or position.
    any_start : bool
        They must be a core set from every hidden state, which is what a search on outcome vectors finds.

    Examples
    --------
    >>> assert_core_tests("tiger", "listen tiger-left, listen tiger-right")
    """
    __tracebackhide__ = True
    system = load(model)
    verdict = verify(system, core=tests, any_start=any_start)
    if not verdict:
        raise AssertionError(f"{verdict}\n\n{model_as_file(system)}")


def assert_value(
    model: System | PathLike,
    claimed: NumberLike,
    horizon: int | None = None,
    tolerance: NumberLike = "1e-6",
    *,
    discount: float | str | Fraction | None = None,
    minimize: bool = False,
    maximize: bool = False,
) -> None:
    """Fail unless `claimed` is within `tolerance` of the best policy's exact value, from the model's start.

    The first reward counts in full, and each later one is multiplied by the discount once more.

    Parameters
    ----------
    model : System, path or bundled name
        The truth. It must have rewards.
    claimed : number
        What a planner says that the start is worth.
    horizon : int, optional
        How many rewards count. Without it all do, which needs finitely many predictive states: most drawn
        systems have infinitely many, and raise `LimitError`.
    tolerance : number or str
        The largest difference allowed, either way.
    discount, minimize, maximize
        As for `value`.

    Examples
    --------
    >>> assert_value("tiger", 2.3098, horizon=3)
    """
    __tracebackhide__ = True
    system, allowed = load(model), read_tolerance(tolerance)
    best = value(system, "optimal", horizon=horizon, discount=discount, minimize=minimize, maximize=maximize)
    optimum = rational(best.raw_low)
    try:
        error = to_numeral(claimed).number - optimum
    except InputError as refusal:
        fault = f"the claim cannot be read: {refusal}"
    else:
        if abs(error) <= allowed:
            return
        side = "high" if error > 0 else "low"
        fault = f"the claim is {claimed}, which is {approximately(abs(error), 3)} too {side}"
    span = "" if horizon is None else f" to the horizon {horizon}"
    raise AssertionError(
        f"the optimal value{span} is {brief(optimum)}, but {fault}\n\n{model_as_file(system)}"
    )


def assert_predictor(
    model: System | PathLike,
    predict: Callable[[Any, Any], Any],
    *,
    horizon: int = 12,
    tolerance: NumberLike = "1e-6",
    exhaustive: int = 60,
    indices: bool = False,
) -> None:
    """Fail if `predict(history, action)` is ever further than `tolerance` from the truth.

    A black box can only be tested. The histories are the first possible ones, the core histories and their
    one-step extensions, and a few seeded runs, all tried shortest first. For a predictor that is only
    approximate, `exactpsr.score` says how far off it is. The predictor may agree with the model as read, or
    as typed: before reading took 0.333333 for 1/3 and scaled rows to sum to 1.

    Parameters
    ----------
    model : System, path or bundled name
        The truth.
    predict : function
        Gets a tuple of (action, observation) pairs and an action. Returns the observations' probabilities in
        their declared order, or in a mapping that may omit zeros.
    horizon : int
        The length of the seeded runs.
    tolerance : number or str
        The largest error allowed in any probability.
    exhaustive : int
        How many of the first possible histories to try.
    indices : bool
        Give the predictor positions in place of names.

    Examples
    --------
    >>> tiger = load("tiger")
    >>> assert_predictor(tiger, lambda past, action: [tiger.predict([(action, o)], past) for o in (0, 1)])
    """
    __tracebackhide__ = True
    system = load(model)
    require_numbers(system, "testing a predictor")
    rows = dict(_probes(system, read_horizon(horizon), whole_number(exhaustive, "exhaustive", 0)))
    allowed = read_tolerance(tolerance)
    fault = _first_fault(system, rows, predict, allowed, indices)
    # The predictor may have been made from the numbers as typed, and not from those that reading mended.
    if fault and (typed := system.as_typed) is not None:
        typed_rows = {word: row_after(typed, typed.start, word) for word in rows}
        if not _first_fault(typed, typed_rows, predict, allowed, indices):
            return
    if fault:
        raise AssertionError(f"{fault}\n\n{model_as_file(system)}")


def _first_fault(
    system: System, rows: dict[Word, Vector], predict: Callable[[Any, Any], Any], allowed: fmpq, indices: bool
) -> str | None:
    """What is wrong with the predictor at the shortest history where anything is, or None.

    `rows` holds the histories to try, each with its joint probability with every state.
    """
    __tracebackhide__ = True
    alphabet = system.alphabet
    for word in in_order(rows):
        history = tuple(map(alphabet.pair, word)) if indices else alphabet.steps(word)
        chance = dot(rows[word], system.final)
        for action, name in enumerate(system.actions):
            following = system.dynamics[action].successors(rows[word])
            joint = [dot(following.get(o, {}), system.final) for o in range(len(system.observations))]
            # The right answer is `joint` over the history's `chance`. If rows as typed do not sum to 1, it is
            # as right to scale the answer to sum to 1, or to leave the start unscaled. Any of these passes.
            scales = dict.fromkeys([chance, sum(joint), chance if word else ONE])
            try:
                answer = predict(history, action if indices else name)
            except Exception as error:
                error.add_note(f"{_question(system, word, action)}\n\n{model_as_file(system)}")
                raise
            faults = [
                _fault(system, answer, [rational(each / scale) for each in joint], allowed)
                for scale in scales
                if scale
            ]
            if all(faults):
                return f"{_question(system, word, action)}: {faults[0]}"
    return None


def _probes(system: System, horizon: int, exhaustive: int) -> Iterator[tuple[Word, Vector]]:
    """The histories on which a predictor is tried, each with its row: the belief times its probability."""

    def extensions(word: Word, row: Vector) -> list[tuple[Word, Vector]]:
        """The histories that are one step longer, and can occur."""
        return [
            ((*word, letter), each)
            for letter, each in successors(system, row).items()
            if dot(each, system.final)
        ]

    # The first histories, in order of length.
    queue: list[tuple[Word, Vector]] = [((), system.start)]
    for word, row in queue:  # the list grows as it is walked
        if len(queue) < exhaustive and len(word) < horizon:
            queue += extensions(word, row)
    yield from queue[:exhaustive]
    # The core histories span all beliefs, so they reach parts of the model that only long histories do.
    for word in map(system.alphabet.word, certified_analysis(system, 0).core_histories):
        row = row_after(system, system.start, word)
        yield from [(word, row), *extensions(word, row)]
    chooser = random.Random(0)
    for _ in range(_RANDOM_RUNS):
        word, row = queue[0]
        for _ in range(horizon):
            word, row = chooser.choice(extensions(word, row))
            yield word, row


def _question(system: System, word: Word, action: int) -> str:
    return f"after the history {system.alphabet.spell(word)}, for the action {system.actions[action]}"


def _fault(system: System, answer: Any, true: list[fmpq], allowed: fmpq) -> str | None:
    """What is wrong with one answer of a predictor, if anything is. `true` is by observation."""
    try:
        if hasattr(answer, "items"):
            given = {system.alphabet.index(OBSERVATION, key): chance for key, chance in answer.items()}
            items = [given.get(observation, ZERO) for observation in range(len(true))]
        else:
            items = list(as_array(answer) if hasattr(answer, "dtype") else answer)
        claimed = [to_numeral(item, binary=True).number for item in items]
    except (InputError, TypeError) as error:
        return f"the predictor returned {answer!r:.200}, not a number for each observation ({error})"
    if len(claimed) != len(true):
        return f"the predictor returned {len(claimed)} numbers for {len(true)} observations"
    worst = max(range(len(true)), key=lambda observation: abs(true[observation] - claimed[observation]))
    if abs(true[worst] - claimed[worst]) <= allowed:
        return None
    name = system.observations[worst]
    return f"{name} has probability {brief(true[worst])}, but the predictor says {items[worst]}"
