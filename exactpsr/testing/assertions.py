"""Assertions whose failures show the shortest sequence, and the model as text that `exactpsr.load` reads."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from flint import fmpq

from exactpsr.algebra.sparse import ZERO, Vector, dot
from exactpsr.api.analyze import analyze
from exactpsr.api.candidates import open_candidate
from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.api.verify import verify
from exactpsr.builders.numbers.python_values import to_numeral
from exactpsr.builders.numbers.tolerances import read_horizon, read_tolerance
from exactpsr.errors import InputError, ModelError
from exactpsr.formats.cassandra.writer import pomdp_text
from exactpsr.formats.files import PathLike
from exactpsr.model.alphabet import OBSERVATION, Word
from exactpsr.model.floats import FloatSystem
from exactpsr.model.system import LinearSystem
from exactpsr.report.layout import brief
from exactpsr.verification.distance import is_quickly_verified

_LONGEST_TEXT = 20_000
_RANDOM_RUNS = 3


def assert_equivalent(
    model: System | PathLike,
    candidate: Any,
    *,
    horizon: int = 100,
    tolerance: Any = "1e-6",
    rewards: bool = False,
    by_position: bool = False,
) -> None:
    """Fail unless `exactpsr.verify` says "verified". A verdict of "undecided" fails too."""
    __tracebackhide__ = True
    system = load(model)
    try:
        other = open_candidate(candidate)
        # Most calls pass, and then the searches behind a full report would only eat into the deadline.
        if (
            isinstance(other, FloatSystem)
            and not rewards
            and is_quickly_verified(system, other, horizon, tolerance, by_position)
        ):
            return
        verdict = verify(
            system, other, horizon=horizon, tolerance=tolerance, rewards=rewards, by_position=by_position
        )
    except ModelError as error:
        error.add_note(_shown("model", system))
        raise
    if not verdict:
        texts = (
            [_shown("candidate", other)]
            if isinstance(other, LinearSystem) and other.has_hidden_states
            else []
        )
        raise AssertionError("\n\n".join([str(verdict), *texts, _shown("model", system)]))


def assert_core_tests(model: System | PathLike, tests: Any, *, any_start: bool = False) -> None:
    """Fail unless the tests are a core set: independent, and as many as the rank.

    With `any_start` they must be one for every hidden state, which is what a search on outcome vectors finds.
    """
    __tracebackhide__ = True
    system = load(model)
    verdict = verify(system, core=tests, any_start=any_start)
    if not verdict:
        raise AssertionError(f"{verdict}\n\n{_shown('model', system)}")


def assert_predictor(
    model: System | PathLike,
    predict: Callable[[Any, Any], Any],
    *,
    horizon: int = 12,
    tolerance: Any = "1e-6",
    exhaustive: int = 60,
    indices: bool = False,
) -> None:
    """Fail if `predict(history, action)` is ever further than `tolerance` from the truth.

    It gets a tuple of (action, observation) pairs and an action, by name or, with `indices`, by position. It
    returns the observations' probabilities in their declared order, or in a mapping that may omit zeros.

    A black box can only be tested. The histories are the first `exhaustive` possible ones, the core histories
    and their one-step extensions, and a few seeded runs of `horizon` steps, all tried shortest first.
    """
    __tracebackhide__ = True
    system = load(model)
    system.require_numbers("testing a predictor")
    horizon = read_horizon(horizon)
    alphabet, allowed = system.alphabet, read_tolerance(tolerance)
    rows = dict(_probes(system, horizon, exhaustive))
    for word in sorted(rows, key=lambda word: (len(word), word)):
        history = tuple(map(alphabet.pair, word)) if indices else alphabet.steps(word)
        chance = dot(rows[word], system.final)
        for action, name in enumerate(system.actions):
            following = system.dynamics[action].successors(rows[word])
            true = [dot(following.get(o, {}), system.final) / chance for o in range(len(system.observations))]
            try:
                answer = predict(history, action if indices else name)
            except Exception as error:
                error.add_note(f"{_question(system, word, action)}\n\n{_shown('model', system)}")
                raise
            if fault := _fault(system, answer, true, allowed):
                raise AssertionError(
                    f"{_question(system, word, action)}: {fault}\n\n{_shown('model', system)}"
                )


def _probes(system: System, horizon: int, exhaustive: int) -> Iterator[tuple[Word, Vector]]:
    def extensions(word: Word, row: Vector) -> list[tuple[Word, Vector]]:
        return [
            ((*word, letter), each)
            for letter, each in system.successors(row).items()
            if dot(each, system.final)
        ]

    queue: list[tuple[Word, Vector]] = [((), system.start)]
    for word, row in queue:
        if len(queue) < exhaustive and len(word) < horizon:
            queue += extensions(word, row)
    yield from queue[:exhaustive]
    for word in map(system.alphabet.word, analyze(system, memory=0).core_histories):
        row = system.forward(system.start, word)
        yield from itertools.chain([(word, row)], extensions(word, row))
    chooser = random.Random(0)
    for _ in range(_RANDOM_RUNS):
        word, row = queue[0]
        for _ in range(horizon):
            word, row = chooser.choice(extensions(word, row))
            yield word, row


def _question(system: System, word: Word, action: int) -> str:
    return f"after the history {system.alphabet.spell(word)}, for the action {system.actions[action]}"


def _fault(system: System, answer: Any, true: list[fmpq], allowed: fmpq) -> str | None:
    try:
        if isinstance(answer, Mapping):
            given = {system.alphabet.index(OBSERVATION, key): value for key, value in answer.items()}
            items = [given.get(observation, ZERO) for observation in range(len(true))]
        else:
            items = list(answer)
        claimed = [fmpq(to_numeral(item, binary=True).value) for item in items]
    except (InputError, TypeError) as error:
        return f"the predictor returned {answer!r:.200}, not a number for each observation ({error})"
    if len(claimed) != len(true):
        return f"the predictor returned {len(claimed)} numbers for {len(true)} observations"
    worst = max(range(len(true)), key=lambda observation: abs(true[observation] - claimed[observation]))
    if abs(true[worst] - claimed[worst]) <= allowed:
        return None
    name = system.observations[worst]
    return f"{name} has probability {brief(true[worst])}, but the predictor says {items[worst]}"


def _shown(role: str, system: LinearSystem) -> str:
    try:
        text = pomdp_text(system)
    except ModelError as error:
        return f"The {role} is {system!r}, which cannot be shown: {error}"
    if len(text) > _LONGEST_TEXT:
        return f"The {role} is {system!r}, too large to show: its save method writes it to a file"
    return f"# The {role}. Save from here to the end mark as {role}.pomdp.\n{text}# end of the {role}"
