"""The shortest window and the number of predictive states, with a certificate that has been checked.

A *window* is the last few actions and observations of a history, and its length counts both. It *suffices* if
nothing earlier changes any prediction. If no window does, there is a *loop*: some steps after which, however
often they are repeated, the past still matters. In `tiger`, `listen tiger-left` is a loop. The *predictive
states* are the distinct vectors of predictions that histories reach.

The histories that end alike span a *space*, and each further step takes that space to another. A space has
*settled* once it has one dimension at most, since its histories then all predict alike. That a length
suffices is shown by spaces that settle within it. That no shorter one does, or none at all, is shown by a
*minor*: two histories that end alike, and two tests that tell them apart. proofs/specification.md gives the
layout of the evidence.

`spaces` holds the spans of a system's tests and histories modulo one prime, and gives their exact vectors on
request. A *letter* is the number of a step, and a `Word` is a tuple of letters. A `Span` keeps the histories
that span it, each as a *path* (the index of its start, then its letters) and as a *node* (that path's
number).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from exactpsr import limits
from exactpsr.algebra.closure import Span
from exactpsr.algebra.conditions import Condition
from exactpsr.algebra.exact import Subspace
from exactpsr.algebra.modular import Modulus, UnluckyPrimeError
from exactpsr.algebra.paths import Path
from exactpsr.algebra.sparse import Scalar, dot
from exactpsr.certificate import encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.model.alphabet import Word
from exactpsr.model.system import LinearSystem
from exactpsr.structure.conditions import condition_for
from exactpsr.structure.predictive_states import Move, PredictiveStates, automaton_of, has_more_states
from exactpsr.structure.retry import until_accepted
from exactpsr.structure.spaces import Spaces
from exactpsr.structure.windows.loops import lasting_span, loop_evidence, short_loop, span_after
from exactpsr.structure.windows.settling import LoopFoundError, Settled, Settling


@dataclass(frozen=True, eq=False)
class WindowProof:
    """What a window's certificate claims about a system. Either `length` or `loop` is None.

    Histories with the observation `without` are left out. `predictive_states` is None if there are more
    than the limit, and `outcomes` is the span of the outcome vectors that tell them apart.
    """

    system: LinearSystem
    with_rewards: bool
    without: str | None
    length: int | None
    loop: Word | None
    predictive_states: int | None
    holds_where: Condition | None
    outcomes: Subspace
    certificate: Record

    @cached_property
    def automaton(self) -> LinearSystem | None:
        """The model whose states are the predictive states, once the checker has found it equivalent."""
        states = PredictiveStates(self.system, self.outcomes)
        if self.predictive_states is None or (moves := states.all_moves(limits.PREDICTIVE_STATES)) is None:
            return None
        automaton, certificate = automaton_of(states, moves, self.with_rewards)
        fast.check(certificate)
        return automaton


class _Part(NamedTuple):
    """A part of the evidence, and for a model with parameters the numbers that it needs to be non-zero."""

    evidence: Record | None
    nonzero: Sequence[Scalar] = ()


def certified_window(system: LinearSystem, with_rewards: bool, without: str | None) -> WindowProof:
    """The shortest window or a loop, and the predictive states, once the checker has accepted them.

    Histories with the observation `without` are left out. `with_rewards`, expected rewards count among the
    predictions.
    """
    return until_accepted(partial(_attempt, system, with_rewards, without), len(system.parameters))


def _attempt(system: LinearSystem, with_rewards: bool, without: str | None, modulus: Modulus) -> WindowProof:
    """One search modulo a prime. Its result is a guess until the checker accepts the certificate."""
    spaces = Spaces(system, modulus, any_start=False, with_rewards=with_rewards, without=without)
    length, loop, settling = None, None, None
    try:
        length, settling, minor = _shortest_window(spaces)
    except LoopFoundError as found:
        loop, minor = found.loop, _loop_minor(spaces, found.loop)
    count, states = _counted_states(spaces)
    certificate = encoding.header("window") | {
        "without": without,
        "length": length,
        "loop": loop and system.alphabet.spell(loop),
        "predictive_states": count,
        "model": encoding.model(system, rewards=with_rewards),
        "evidence": {
            "prime": modulus.prime,
            "point": list(map(str, modulus.point)),
            "outcome_space": encoding.space(spaces.outcomes) if settling or count else None,
            "settling": settling,
            "minor": minor.evidence,
            "predictive_states": states.evidence,
        },
    }
    condition = condition_for(system, nonzero=[*minor.nonzero, *states.nonzero])
    return WindowProof(
        system, with_rewards, without, length, loop, count, condition, spaces.outcomes, certificate
    )


def _shortest_window(spaces: Spaces) -> tuple[int, Record, _Part]:
    """The shortest window's length, the evidence that it suffices, and the minor that no shorter one does.

    Raises `LoopFoundError` if there is no window.
    """
    if spaces.rank == 1:
        # All histories predict alike, so there is nothing to remember and nothing shorter to rule out.
        settled = Settled(length=0, entries={}, spaces=[], unsettled=())
        return 0, _settling_evidence(spaces, settled), _Part(None)
    if loop := short_loop(spaces):
        raise LoopFoundError(loop)
    settled = Settling(spaces).shortest_window()
    # The histories that end in a suffix which is one symbol too short, and so do not all predict alike.
    unsettled = span_after(spaces, settled.unsettled)
    return settled.length, _settling_evidence(spaces, settled), _minor(spaces, unsettled, unsettled.paths[:2])


def _settling_evidence(spaces: Spaces, settled: Settled) -> Record:
    """The evidence that a window suffices: a graph of spaces, with an edge for each step.

    "entries" gives the space of each of some suffixes. Every long history ends in one of those and then some
    more steps. "steps" gives, for each space, the most steps that it can take to settle.
    """
    alphabet = spaces.system.alphabet
    index_of = {node: index for index, node in enumerate(settled.spaces)}
    following = [{letter: index_of[to] for letter, to in node.following.items()} for node in settled.spaces]
    # A suffix of rank 0 cannot occur.
    entries = {suffix: node for suffix, node in settled.entries.items() if node.space.rank}
    return {
        "history_space": encoding.space(spaces.exact(spaces.history_span)),
        "entries": {alphabet.spell_symbols(suffix): index_of[node] for suffix, node in entries.items()},
        "steps": [int(node.steps) for node in settled.spaces],
        **_graph(spaces, [node.space for node in settled.spaces], following),
    }


def _graph(spaces: Spaces, nodes: Sequence[Subspace], following: Sequence[Mapping[int, int]]) -> Record:
    """The record of some spaces of histories, and of the space that each letter takes each one into."""
    spell = spaces.system.alphabet.spell
    return {
        "spaces": list(map(encoding.space, nodes)),
        "next": [{spell((letter,)): index for letter, index in own.items()} for own in following],
    }


def _loop_minor(spaces: Spaces, loop: Word) -> _Part:
    """The evidence that two histories can be told apart however often the loop follows them."""
    lasting = lasting_span(spaces, loop)
    assert lasting is not None
    # `states` has the hidden states that are possible before each step of the loop. `repeated` is the span of
    # the two `histories` after enough repeats that its rank can fall no further.
    histories, states, repeated = loop_evidence(spaces, loop, lasting)
    minor, nonzero = _minor(spaces, repeated, histories)
    assert minor is not None
    return _Part(minor | {"states": [each.tolist() for each in states]}, nonzero)


def _minor(spaces: Spaces, span: Span, listed: Sequence[Path]) -> _Part:
    """The evidence that a span's first two histories are independent: two tests that tell them apart.

    It names the histories as `listed`, which for a loop leaves out the repeats that the checker appends.
    With parameters, it holds where the determinant of the 2 × 2 joint probabilities is not zero.
    """
    pair, spell = spaces.histories.builder(), spaces.system.alphabet.spell
    pair.add(span.vectors[:2], span.nodes[:2])
    if pair.rank < 2:
        raise UnluckyPrimeError
    (tests,) = spaces.core_tests([pair.span()])
    # A path begins with the index of its start, which is not a step.
    evidence = {"histories": [spell(path[1:]) for path in listed], "tests": list(map(spell, tests))}
    if not spaces.system.parameters:
        return _Part(evidence)
    # The two rows of the minor.
    first, second = (
        [dot(spaces.histories.exact_at(node), spaces.tests.exact(spaces.tests.path(test))) for test in tests]
        for node in pair.nodes
    )
    return _Part(evidence, [first[0] * second[1] - first[1] * second[0]])


def _counted_states(spaces: Spaces) -> tuple[int | None, _Part]:
    """The number of predictive states with its evidence, or None if there are more than the limit.

    Each state is given as a space of one dimension, with the state that each step leads to. The core tests
    tell the states apart.
    """
    most = limits.PREDICTIVE_STATES
    # Two quick ways to tell that there are too many, before any state is computed exactly.
    if spaces.rank > most or has_more_states(spaces.histories, most):
        return None, _Part(None)
    states = PredictiveStates(spaces.histories.system, spaces.outcomes)
    if (moves := states.all_moves(most)) is None:
        return None, _Part(None)
    outcomes = spaces.outcomes
    (tests,) = spaces.core_tests([spaces.history_span])
    lines = [Subspace.spanned_by([outcomes.coordinates(belief)], outcomes.rank) for belief in states.beliefs]
    following = [{letter: move.successor for letter, move in own.items()} for own in moves]
    evidence = _graph(spaces, lines, following) | {"tests": list(map(spaces.system.alphabet.spell, tests))}
    nonzero = list(_nonzero_for_count(spaces, states, moves, tests)) if spaces.system.parameters else []
    return len(moves), _Part(evidence, nonzero)


def _nonzero_for_count(
    spaces: Spaces, states: PredictiveStates, moves: list[dict[int, Move]], tests: Sequence[Word]
) -> Iterator[Scalar]:
    """Functions of the parameters that must be non-zero for the count of predictive states to hold.

    They are each move's chance, so that every state is reached, and a difference in prediction for each pair
    of states, so that no two coincide. Any difference would do, and the shortest is the easiest to read.
    """
    yield from (move.chance for own in moves for move in own.values())
    outcomes = [spaces.tests.exact(spaces.tests.path(test)) for test in tests]
    predictions = [[dot(belief, outcome) for outcome in outcomes] for belief in states.beliefs]
    for first, second in itertools.combinations(predictions, 2):
        differences = (ours - theirs for ours, theirs in zip(first, second, strict=True) if ours != theirs)
        yield min(differences, key=lambda difference: len(str(difference)))
