"""A .POMDP file as a system: its rules are expanded into sparse matrices, and their rows are checked.

A *rule* gives one number to all the cells of a table that match a pattern, which may have wildcards. Numbers
are held as *codes*: indices into `policy.numbers`. Here `policy` is a `RowPolicy`, which makes each row of
probabilities sum to exactly 1 or refuses it.

An action is *ordinary* if its observation depends only on the new state. An OO statement lets it depend on
the old state too.
"""

from itertools import accumulate

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix
from exactpsr.builders.assembly import all_ones, from_moves
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.cassandra.preamble import Preamble
from exactpsr.formats.cassandra.solver_task import original_task
from exactpsr.formats.cassandra.statements import ACTION_AXIS, OBSERVATION_AXIS, STATE_AXIS
from exactpsr.formats.cassandra.tables import StatementTables
from exactpsr.formats.cassandra.tokens import Tokens
from exactpsr.formats.precision_text import PRECISION_COMMENT, read_precision
from exactpsr.formats.rules import Rules
from exactpsr.formats.source import Source
from exactpsr.formats.task_text import task_in_comments, with_task
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.rewards import ANY, Rewards
from exactpsr.model.system import LinearSystem


def read_cassandra(source: Source) -> LinearSystem:
    """The system in a .POMDP file. An error begins with its line."""
    # A file that exactpsr wrote may say in a comment how precise its numbers are.
    if stated := PRECISION_COMMENT.search(source.content):
        source.policy.trust(read_precision(stated[1].decode(errors="replace").strip()))
    return source.judged(_system)


def _system(source: Source) -> LinearSystem:
    """One reading of the file. The policy may ask for several, as it learns what rounded decimals mean."""
    tokens, policy = Tokens(source.text), source.policy
    preamble = Preamble(tokens)
    if preamble.is_mdp and len(stray := tokens.statements("O", "OO")):
        tokens.fail(int(tokens.heads[stray[0]]), "an O statement needs an 'observations:' line")
    tables = StatementTables(tokens, preamble, policy)
    moves, emissions, rewards = tables.rules("T"), tables.rules("O", "OO"), tables.rules("R")
    start, place = tables.start, f"line {tables.start_line}: the start"
    start = start._replace(codes=policy.settle(start.rows, start.codes, 1, lambda _: place, "start"))
    builder = _MatrixBuilder(preamble, policy, tokens.last_line)
    dynamics = builder.dynamics(builder.transitions(moves), emissions)
    codes, values = policy.numbers.compact(rewards.codes)
    values = [-value for value in values] if preamble.has_costs else values
    system = LinearSystem(
        preamble.states.names,
        preamble.actions.names,
        preamble.observations.names,
        start.vector(policy.numbers.values),
        dynamics,
        all_ones(len(preamble.states)),
        name=source.name,
        rewards=Rewards(rewards.patterns, codes, values) if values else None,
        discount=preamble.discount,
        parameters=preamble.parameters,
        notes=tokens.notes,
    )
    # A file that exactpsr wrote has comments on what the format cannot hold, such as unavailable actions.
    # `original_task` then undoes the changes that were made for solvers, such as scaling the rewards.
    record = task_in_comments(source.content)
    return original_task(with_task(system, record), source.text) if record else system


class _MatrixBuilder:
    """Turns a file's rules into sparse matrices, whose rows the policy judges."""

    def __init__(self, preamble: Preamble, policy: RowPolicy, last_line: int) -> None:
        self._preamble, self._policy, self._last_line = preamble, policy, last_line
        self._states = len(preamble.states)

    def transitions(self, rules: Rules) -> list[SparseMatrix]:
        """The matrix T of each action."""
        # A pattern's axes are the action, the state, the new state and the observation, which T does not use.
        rules = rules._replace(patterns=rules.patterns[:, :OBSERVATION_AXIS])
        keys = [self._each_state(action) for action in range(len(self._preamble.actions))]
        return self._matrices("T", rules, keys, self._states)

    def dynamics(self, transitions: list[SparseMatrix], rules: Rules) -> tuple[Dynamics, ...]:
        """The dynamics of each action, from its T and the rules of the O and OO statements."""
        states, width = self._states, len(self._preamble.observations)
        if self._preamble.is_mdp:
            # An MDP shows its new state.
            each = np.arange(states)
            identity = SparseMatrix((states, states), each, each, np.zeros_like(each), [ONE])
            return tuple(Dynamics.ordinary(T, identity) for T in transitions)
        # An action's observation may depend on the old state only if some OO statement names one.
        names_old_state = rules.patterns[:, STATE_AXIS] != ANY
        oo_actions = set(rules.patterns[names_old_state, ACTION_AXIS].tolist())
        by_move = {a: T for a, T in enumerate(transitions) if a in oo_actions or ANY in oo_actions}
        ordinary = {a: T for a, T in enumerate(transitions) if a not in by_move}
        dynamics = {}

        # An ordinary action needs a distribution of observations for each new state.
        general = rules.select(np.flatnonzero(~names_old_state))
        general = general._replace(patterns=np.delete(general.patterns, STATE_AXIS, axis=1))
        emissions = self._matrices("O", general, list(map(self._each_state, ordinary)), width)
        for (action, T), O in zip(ordinary.items(), emissions, strict=True):
            dynamics[action] = Dynamics.ordinary(T, O)

        # Any other needs one for each pair of an old and a new state that it links.
        keys = [np.column_stack([np.full(len(T.rows), a), T.rows, T.columns]) for a, T in by_move.items()]
        for (action, T), O in zip(by_move.items(), self._matrices("OO", rules, keys, width), strict=True):
            dynamics[action] = from_moves(T, O)
        return tuple(dynamics[action] for action in range(len(transitions)))

    def _each_state(self, action: int) -> Indices:
        """A pair (action, state) for each state."""
        return np.column_stack([np.full(self._states, action), np.arange(self._states)])

    def _matrices(self, keyword: str, rules: Rules, keys: list[Indices], width: int) -> list[SparseMatrix]:
        """A matrix of `width` columns for each array in `keys`.

        Such an array labels its matrix's rows: each as (action, state), or for OO (action, old, new state).
        The policy judges the rows of all the matrices together, as one table.
        """
        if not keys:
            return []
        all_keys = np.concatenate(keys)

        def describe(row: int) -> str:
            action, *states = all_keys[row].tolist()
            names = [self._preamble.actions.names[action], *(self._preamble.states.names[s] for s in states)]
            return f"the row '{keyword}: {' : '.join(names)}'"

        where = f"line {self._last_line}: the file ends, but "
        role: Role = "transitions" if keyword == "T" else "emissions"
        cells = rules.distributions(all_keys, width, self._policy, describe, where, role)
        heights, values = list(map(len, keys)), self._policy.numbers.values
        return [
            cells.matrix(end - height, (height, width), values)
            for end, height in zip(accumulate(heights), heights, strict=True)
        ]
