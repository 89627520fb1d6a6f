"""A system as .POMDP text that reads back as the same process: in fractions, or in the form for solvers.

Solvers need plain names, a discount and decimals. Comments then say which fraction each decimal stands for.
Matrices and rewards hold a *code* for each entry: an index into their `values`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_UP

import numpy as np

from exactpsr.algebra.sparse import ONE, Scalar, SparseMatrix, Vector
from exactpsr.builders.assembly import moves_of, select_rows
from exactpsr.builders.numbers.numerals import approximately, is_index
from exactpsr.errors import InputError, ModelError
from exactpsr.formats.cassandra.decimals import DecimalSpelling
from exactpsr.formats.cassandra.preamble import Items, listed_names
from exactpsr.formats.cassandra.solver_form import solver_form
from exactpsr.formats.files import PathLike, write_text
from exactpsr.formats.precision_text import precision_comment
from exactpsr.formats.task_text import task_comments, task_record
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.psr import PredictiveModel
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem, require_hidden_states

# A row of up to this many numbers fits a line, and is easier to read in full than cell by cell.
_WIDEST_FULL_ROW = 16
# With more states, actions or observations than this, statements refer to them by index, to be short.
_MOST_NAMED = 5_000
# A wider row is written in full too if one in so many of its cells is not zero, since that is shorter.
_MAX_CELLS_PER_ENTRY = 4
# A name with a colon or a #, or that would be read as a wildcard.
_UNWRITABLE = re.compile(r"[:#]|^\*(?:$|[-+.0-9])")


def save_cassandra(model: LinearSystem | PredictiveModel, path: PathLike, exact: bool) -> tuple[str, ...]:
    """Write a .pomdp file that solvers read, or with `exact` one in fractions. Returns notes on it."""
    if isinstance(model, PredictiveModel):
        raise InputError(f"{path}: a PSR is saved as .json (exact) or .npz (floats)")
    if exact or model.parameters:
        write_text(path, pomdp_text(model))
        return () if exact else ("solvers cannot read a file with parameters: --set gives them values",)
    require_hidden_states(model, "writing a .pomdp file")
    (system, comments, notes), spelling = solver_form(model), DecimalSpelling()
    # The statements are made first: `spelling` learns from them which numbers it has to round.
    statements = list(_PomdpWriter(system, spelling).lines(needs_rewards=True))
    write_text(path, "\n".join([*comments, *spelling.comments(), *statements, ""]))
    if spelling.largest_error:
        error = approximately(spelling.largest_error, 2, ROUND_UP)
        notes.append(
            f"solvers will read numbers that moved by at most {error}; "
            "exactpsr restores the fractions from the file's comments"
        )
    return tuple(notes)


def pomdp_text(system: LinearSystem) -> str:
    """The system with its own states and names, in fractions."""
    require_hidden_states(system, "writing a .pomdp file")
    return "\n".join([*_PomdpWriter(system, lambda value: str(value).replace(" ", "")).lines(), ""])


class _PomdpWriter:
    """Writes the statements of a system. `spell` gives the text of a number."""

    def __init__(self, system: LinearSystem, spell: Callable[[Scalar], str]) -> None:
        self._system, self._spell = system, spell
        names = {"state": system.states, "action": system.actions, "observation": system.observations}
        self._declarations = [f"{kind}s: {_declaration(kind, own)}" for kind, own in names.items()]
        # The word by which statements refer to each item.
        self._states, self._actions, self._observations = (_references(*each) for each in names.items())

    def lines(self, needs_rewards: bool = False) -> Iterator[str]:
        """The file's lines. All the lines of one table come as a single string.

        With `needs_rewards`, a model without rewards gets an R statement of zeros.
        """
        system = self._system
        if system.precision is not None:
            yield precision_comment(system.precision)
        # What policies need to know and the format cannot say, such as which actions are unavailable.
        yield from task_comments(task_record(system))
        if system.discount is not None:
            yield f"discount: {self._spell(system.discount)}"
        yield "values: reward"
        yield from self._declarations
        for name, low, high in system.parameters:
            yield f"parameters: {name} in [{low}, {high}]"
        yield self._start(system.start)
        # For each keyword, the table of each action. One that all actions share is written once, for `*`.
        by_keyword = zip(*map(self._tables, system.dynamics), strict=True)
        for keyword, tables in zip(("T", "O", "OO"), by_keyword, strict=True):
            is_shared = len(tables) > 1 and tables.count(tables[0]) == len(tables)
            for action, table in zip(["*"] if is_shared else self._actions, tables, strict=False):
                if table:
                    # Each line `a : b  0.5` becomes `T: go : a : b  0.5`, with an empty line above them all.
                    yield f"\n{table}".replace("\n", f"\n{keyword}: {action} : ")
        if system.rewards is not None and len(system.rewards.codes):
            yield self._rewards(system.rewards)
        elif system.rewards is not None or needs_rewards:
            yield "\nR: * : * : * : *  0"

    def _start(self, start: Vector) -> str:
        """The start statement, which lists states and no probabilities if those are all equal."""
        states = self._states
        if any(chance * len(start) != 1 for chance in start.values()):
            row = SparseMatrix.from_rows([start], len(states))
            return f"start: {self._full_rows(row)[0]}"
        # `start: uniform` would be ambiguous if a state had that name.
        if len(start) == len(states) and "uniform" not in self._system.states:
            return "start: uniform"
        return f"start include: {' '.join(states[state] for state in sorted(start))}"

    def _tables(self, dynamics: Dynamics) -> tuple[str, str, str]:
        """One action's T, O and OO statements, a line each, without their keyword and action.

        O gives the observations for a new state, and OO overrides it for a *move*: an old and a new state.
        Dynamics that are *ordinary*, in which the observation does not depend on the old state, need no OO.
        """
        states, observations = self._states, self._observations
        transitions, emissions, exceptions = dynamics.transitions, dynamics.emissions, {}
        # *Emissions* are a distribution of observations. O gives each new state its usual ones, those of the
        # first move into it, and OO gives the exceptions.
        # Readers want a row of O even for a state that no move reaches, so that gets the first observation.
        if not dynamics.is_ordinary or not np.bincount(emissions.rows, minlength=len(states)).all():
            moves: list[Vector] = [{} for _ in states]
            usual: dict[int, Vector] = {}
            for state, target, chance, seen in moves_of(dynamics):
                moves[state][target] = chance
                if seen != usual.setdefault(target, seen):
                    exceptions[f"{states[state]} : {states[target]}"] = seen
            transitions = SparseMatrix.from_rows(moves, len(states))
            rows = [usual.get(state, {0: ONE}) for state in range(len(states))]
            emissions = SparseMatrix.from_rows(rows, len(observations))
        others = SparseMatrix.from_rows(list(exceptions.values()), len(observations))
        return (
            self._table(transitions, states, states),
            self._table(emissions, states, observations),
            self._table(others, list(exceptions), observations, clears=True),
        )

    def _table(
        self, matrix: SparseMatrix, heads: Sequence[str], columns: Sequence[str], clears: bool = False
    ) -> str:
        """A matrix as lines: short or dense rows in full, and others cell by cell.

        `heads` and `columns` hold the references of the rows and columns. A row in full is `head  0.5 0.5 0`,
        and a cell is `head : column  0.5`. With `clears`, a row written cell by cell is first set to 0, as an
        OO needs in order to replace a row of O.
        """
        counts = np.bincount(matrix.rows, minlength=len(heads))
        # rl-parsers, another reader of this format, takes no row of a single number.
        is_full = (len(columns) <= np.maximum(_WIDEST_FULL_ROW, _MAX_CELLS_PER_ENTRY * counts)) & (
            len(columns) > 1
        )
        full, is_single_cell = np.flatnonzero(is_full), ~is_full[matrix.rows]
        texts = self._full_rows(select_rows(matrix, full))
        lines = [f"{heads[row]}  {text}" for row, text in zip(full.tolist(), texts, strict=True)]
        if clears:
            lines += (f"{heads[row]} : *  0" for row in np.flatnonzero(~is_full).tolist())
        numbers = list(map(self._spell, matrix.values))
        entries = zip(
            *(part[is_single_cell].tolist() for part in (matrix.rows, matrix.columns, matrix.codes)),
            strict=True,
        )
        lines += [f"{heads[row]} : {columns[column]}  {numbers[code]}" for row, column, code in entries]
        return "\n".join(lines)

    def _full_rows(self, matrix: SparseMatrix) -> list[str]:
        """The numbers of each row, with its zeros."""
        return list(map(" ".join, matrix.as_objects(self._spell).tolist()))

    def _rewards(self, rewards: Rewards) -> str:
        """An R statement for each of `rewards.patterns`, each after a line end."""
        # A pattern is an action, an old state, a new state and an observation. The index -1 stands for any,
        # so it picks the star.
        actions, states, observations = (
            [*names, "*"] for names in (self._actions, self._states, self._observations)
        )
        amounts = list(map(self._spell, rewards.values))
        return "".join(
            f"\nR: {actions[action]} : {states[old]} : {states[new]} : {observations[seen]}  {amounts[code]}"
            for action, old, new, seen, code in zip(
                *rewards.patterns.T.tolist(), rewards.codes.tolist(), strict=True
            )
        )


def _declaration(kind: str, names: Sequence[str]) -> str:
    """A count or a list of names. A name that would be read back as something else is refused."""
    if tuple(names) == numbered(len(names)):
        return str(len(names))
    alone = len(names) == 1
    for name in names:
        # The name is read back, alone or in a list as it will stand: `a,b` alone is two names, and a comma
        # at the end of any name is dropped. A number that stands alone would be read as a count.
        changed = listed_names([name] * (1 if alone else 2))[:1] != [name]
        if changed or _UNWRITABLE.search(name) or (alone and is_index(name)):
            raise ModelError(
                f"a .pomdp file cannot hold the {kind} name {excerpt(name)}: rename it, or save as .json"
            )
    return " ".join(names)


def _references(kind: str, names: Sequence[str]) -> Sequence[str]:
    """How statements refer to each item: each state, action or observation, as `kind` says.

    That is by name, unless the name is also another item's index. With `states: 1 0`, the first state is
    written `00`, which is its index and no state's name.
    """
    if not any(map(is_index, names)):
        return names if len(names) <= _MOST_NAMED else numbered(len(names))
    items = Items(kind, names)
    references = []
    for index, name in enumerate(names):
        if items.as_index(name) not in (None, index):
            name = str(index)
            while name in items.positions:
                name = "0" + name
        references.append(name)
    return references
