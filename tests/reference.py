"""Slow and obviously right: SymPy on the system-dynamics matrix itself, sharing no code with the engine."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import sympy
from hypothesis import strategies as st
from sympy.polys.matrices import DomainMatrix

from exactpsr import System

TABLE_1 = ["tiger", "paint", "cheese", "network", "bridge", "shuttle", "4x3", "float-reset"]


def exact(rows):
    return DomainMatrix.from_list(
        [[(int(x.numerator), int(x.denominator)) for x in row] for row in rows], sympy.QQ
    )


def rank(rows):
    return exact(rows).rank() if rows and rows[0] else 0


@dataclass
class Pomdp:
    """`O[a][s][s'][o]`, so the observation may depend on the old state."""

    T: list
    O: list
    start: list

    @cached_property
    def system(self):
        return System.from_arrays(self.T, self.O, self.start)

    @cached_property
    def operators(self):
        states = range(len(self.start))
        return {
            (a, o): [[self.T[a][s][t] * self.O[a][s][t][o] for t in states] for s in states]
            for a in range(len(self.T))
            for o in range(len(self.O[0][0][0]))
        }

    def words(self, longest):
        return [w for steps in range(longest + 1) for w in itertools.product(self.operators, repeat=steps)]

    def after(self, row, word):
        for step in word:
            row = [
                sum(x * line[t] for x, line in zip(row, self.operators[step], strict=True))
                for t in range(len(row))
            ]
        return row

    def probability(self, word):
        return sum(self.after(self.start, word))

    def predict(self, test, history=()):
        return sympy.Rational(self.probability((*history, *test))) / self.probability(history)

    def histories(self, longest):
        return [history for history in self.words(longest) if self.probability(history)]

    @cached_property
    def tests(self):
        """Enough to reach the rank."""
        return self.words(len(self.start) - 1)

    @cached_property
    def all_outcomes(self):
        return self.outcomes(self.tests)

    def outcomes(self, tests):
        size = len(self.start)
        return [
            [sum(self.after([int(s == t) for t in range(size)], test)) for test in tests] for s in range(size)
        ]

    def rows(self, histories, tests=None):
        """Rows of the dynamics matrix, each still multiplied by its history's probability."""
        if not histories:
            return []
        beliefs = exact([self.after(self.start, history) for history in histories])
        outcomes = self.all_outcomes if tests is None else self.outcomes(tests)
        return (beliefs * exact(outcomes)).to_list()

    def suffix_ranks(self, length):
        """The rank of the rows that end in each suffix of this many symbols, by the suffix's name."""
        groups = {}
        for history in self.histories(len(self.start) - 1 + (length + 1) // 2):
            symbols = [str(symbol) for step in history for symbol in step]
            if len(symbols) >= length:
                groups.setdefault(" ".join(symbols[len(symbols) - length :]) or "ε", []).append(history)
        return {name: rank(self.rows(histories)) for name, histories in groups.items()}


def indices(steps):
    """For a model whose names are numbers."""
    return tuple((int(action), int(observation)) for action, observation in steps)


def distributions(size):
    weights = st.lists(st.sampled_from([0, 0, 1, 1, 2, 3]), min_size=size, max_size=size).filter(any)
    return weights.map(lambda row: [Fraction(weight, sum(row)) for weight in row])


@st.composite
def pomdps(draw, most_states=3):
    states, actions = draw(st.integers(2, most_states)), draw(st.integers(1, 2))

    def table(rows, columns):
        return [draw(distributions(columns)) for _ in range(rows)]

    T = [table(states, states) for _ in range(actions)]
    if draw(st.booleans()):
        O = [[table(states, 2)] * states for _ in range(actions)]
    else:
        O = [[table(states, 2) for _ in range(states)] for _ in range(actions)]
    return Pomdp(T, O, draw(distributions(states)))


def chain(length, last=sympy.S.Half):
    """Silent until its final state, where a coin with the bias `last` is seen."""
    T = [[[int(t == min(s + 1, length)) for t in range(length + 1)] for s in range(length + 1)]]
    O = [[[1, 0]] * length + [[1 - last, last]]]
    return System.from_arrays(T, O, [1] + [0] * length)


def random_history(system, chance, length):
    history = []
    for _ in range(length):
        action = chance.choice(system.actions)
        possible = [o for o in system.observations if system.predict([(action, o)], history)]
        history.append((action, chance.choice(possible)))
    return history
