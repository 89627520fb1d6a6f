"""A .POMDP file's rules, resolved into a system."""

import numpy as np

from exactpsr.algebra.sparse import ONE, Indices, SparseMatrix
from exactpsr.builders.assembly import all_ones, from_moves
from exactpsr.builders.numbers.printing import Role
from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.formats.cassandra.preamble import Preamble
from exactpsr.formats.cassandra.solver_task import original_task
from exactpsr.formats.cassandra.statements import ACTION_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS, STATE_AXIS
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
    if stated := PRECISION_COMMENT.search(source.content):
        source.policy.trust(read_precision(stated[1].decode(errors="replace").strip()))
    return source.judged(_system)


def _system(source: Source) -> LinearSystem:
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
    record = task_in_comments(source.content)
    return original_task(with_task(system, record), source.text) if record else system


class _MatrixBuilder:
    """Turns a file's rules into sparse matrices, whose rows the policy judges."""

    def __init__(self, preamble: Preamble, policy: RowPolicy, last_line: int) -> None:
        self._preamble, self._policy, self._last_line = preamble, policy, last_line
        self._states = len(preamble.states)

    def transitions(self, rules: Rules) -> list[SparseMatrix]:
        """The matrix T of each action."""
        rules = Rules(rules.patterns[:, :OBSERVATION_AXIS], rules.codes, rules.lines)
        actions = np.arange(len(self._preamble.actions))
        heights = [self._states] * len(actions)
        return self._matrices("T", rules, self._each_state(actions), heights, self._states)

    def dynamics(self, transitions: list[SparseMatrix], rules: Rules) -> tuple[Dynamics, ...]:
        """The dynamics of each action, from its T and the rules of the O and OO statements."""
        states, width = self._states, len(self._preamble.observations)
        if self._preamble.is_mdp:
            each = np.arange(states)
            identity = SparseMatrix((states, states), each, each, 0 * each, [ONE])
            return tuple(Dynamics.ordinary(matrix, identity) for matrix in transitions)
        # An action's observation may depend on the old state only if some OO statement names one.
        names_old_state = rules.patterns[:, STATE_AXIS] != ANY
        naming_actions = rules.patterns[names_old_state, ACTION_AXIS]
        is_by_move = np.full(len(transitions), ANY in naming_actions)
        is_by_move[naming_actions] = True
        found = {}

        actions, general = np.flatnonzero(~is_by_move), ~names_old_state
        patterns = rules.patterns[general][:, [ACTION_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS]]
        by_state = Rules(patterns, rules.codes[general], rules.lines[general])
        matrices = self._matrices("O", by_state, self._each_state(actions), [states] * len(actions), width)
        for action, emissions in zip(actions.tolist(), matrices, strict=True):
            found[action] = Dynamics.ordinary(transitions[action], emissions)

        if moves := {action: transitions[action] for action in np.flatnonzero(is_by_move).tolist()}:
            keys = [np.column_stack([np.full(len(T.rows), a), T.rows, T.columns]) for a, T in moves.items()]
            matrices = self._matrices("OO", rules, np.concatenate(keys), list(map(len, keys)), width)
            for action, emissions in zip(moves, matrices, strict=True):
                found[action] = from_moves(transitions[action], emissions)
        return tuple(found[action] for action in range(len(transitions)))

    def _each_state(self, actions: Indices) -> Indices:
        """A row (action, state) for each of these actions with each state."""
        states = np.arange(self._states)
        return np.column_stack([np.repeat(actions, len(states)), np.tile(states, len(actions))])

    def _matrices(
        self, keyword: str, rules: Rules, keys: Indices, heights: list[int], width: int
    ) -> list[SparseMatrix]:
        """The table's row for each row of `keys`, cut into matrices of these heights."""

        def describe(row: int) -> str:
            action, *states = keys[row].tolist()
            names = [self._preamble.actions.names[action], *(self._preamble.states.names[s] for s in states)]
            return f"the row '{keyword}: {' : '.join(names)}'"

        where = f"line {self._last_line}: the file ends, but "
        role: Role = "transitions" if keyword == "T" else "emissions"
        cells = rules.distributions(keys, width, self._policy, describe, where, role)
        firsts = np.cumsum([0, *heights]).tolist()
        values = self._policy.numbers.values
        return [
            cells.matrix(first, (rows, width), values) for first, rows in zip(firsts, heights, strict=False)
        ]
