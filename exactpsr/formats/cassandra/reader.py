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
        naming = rules.patterns[rules.patterns[:, STATE_AXIS] != ANY, ACTION_AXIS]
        special = np.full(len(transitions), ANY in naming)
        special[naming] = True
        plain = np.flatnonzero(~special)
        general = rules.patterns[:, STATE_AXIS] == ANY
        patterns = rules.patterns[general][:, [ACTION_AXIS, NEW_STATE_AXIS, OBSERVATION_AXIS]]
        plain_rules = Rules(patterns, rules.codes[general], rules.lines[general])
        matrices = self._matrices("O", plain_rules, self._each_state(plain), [states] * len(plain), width)
        found = {
            a: Dynamics.ordinary(transitions[a], o) for a, o in zip(plain.tolist(), matrices, strict=True)
        }
        if chosen := {a: transitions[a] for a in np.flatnonzero(special).tolist()}:
            keys = [np.column_stack([np.full(len(t.rows), a), t.rows, t.columns]) for a, t in chosen.items()]
            matrices = self._matrices("OO", rules, np.concatenate(keys), list(map(len, keys)), width)
            found |= {a: from_moves(t, o) for (a, t), o in zip(chosen.items(), matrices, strict=True)}
        return tuple(found[action] for action in range(len(transitions)))

    def _each_state(self, actions: Indices) -> Indices:
        states = np.arange(self._states)
        return np.column_stack([np.repeat(actions, len(states)), np.tile(states, len(actions))])

    def _matrices(
        self, keyword: str, rules: Rules, keys: Indices, heights: list[int], width: int
    ) -> list[SparseMatrix]:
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
