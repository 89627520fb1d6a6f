"""Having Storm explore a PRISM program, checking its work, and adding the rewards and the observations.

Storm finds the states and the choices of the program's translation. The program's own expressions are then
evaluated exactly in those states. That finds what PRISM would refuse, such as a negative probability, and
any place where Storm's doubles went wrong. If there is none in the states that Storm reached, it has reached
the right ones.

A PRISM *command* is `[action] guard -> p1 : update1 + p2 : update2`, and each term of that sum is a *branch*.
A *choice* is one thing that can be done in a state: a command, or several from different modules that
synchronise on one action. A `Column` has a value for each state or choice: item `i` has `values[codes[i]]`.
An expression `is_integral` if it passes only through truth values and whole numbers that doubles hold
exactly, so that Storm cannot get it wrong.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.functions import RationalFunction
from exactpsr.algebra.sparse import Indices
from exactpsr.builders.numbers.numerals import approximately
from exactpsr.errors import LimitError, ModelError
from exactpsr.formats.prism.evaluation import distinct_combinations, values_in_states
from exactpsr.formats.prism.expressions import (
    RATIONAL_TYPES,
    ExactValue,
    Expression,
    Undefined,
    as_scalar,
    operation,
)
from exactpsr.formats.prism.program import Program, resolve
from exactpsr.formats.prism.syntax import Branch, Command, parse
from exactpsr.formats.prism.tables import (
    SMALLER_PROGRAM,
    BuildRequest,
    ChoiceTable,
    Column,
    StormTables,
    copy_choices,
    observations_by_value,
    parameter_names,
    valuation_names,
    variables_in_states,
)
from exactpsr.formats.prism.translation import (
    PREFIX,
    as_state_value,
    is_table_in_probability,
    may_round,
    translate,
)

# A sum of probabilities that is this near 1 may have been rounded, as 0.33 + 0.33 + 0.33 is.
_MAX_MISS_BY_ROUNDING = Fraction(1, 50)


def build_program(request: BuildRequest, path: Path) -> StormTables:
    """The model of a PRISM program. Its translation is written to `path`."""
    program = resolve(parse(request.text), request.settings)
    path.write_text(translate(program), encoding="utf-8")
    model = _explore(path)
    reached = _ReachedStates(program, model)
    checker = _CommandChecker(program, reached, request.row_tolerance)
    for command in program.commands:
        checker.check(command)
    choices = copy_choices(model)
    choices = choices._replace(
        labels=choices.labels.map(_without_prefix),
        entry_probabilities=choices.entry_probabilities.map(_without_prefix),
    )
    state_rewards, choice_rewards = reached.rewards(choices, list(model.labeling.get_states("deadlock")))
    parameters = set(map(_without_prefix, parameter_names(model)))
    parameters.update(*(item.amount.parameters for item in program.reward_items))
    actions = {command.action for command in program.commands}
    # A program without variables has one state.
    states = valuation_names(reached.variables) or ["0"]
    return StormTables(
        is_chain=program.model_type == "DTMC",
        states=states,
        starts=list(model.initial_states),
        choices=choices,
        observations=reached.observations() if program.model_type == "POMDP" else Column.of(states),
        reward_names=program.reward_names,
        state_rewards=state_rewards,
        choice_rewards=choice_rewards,
        parameters=sorted(parameters),
        constants_set=program.constants_set,
        actions_never_enabled=sorted(actions - {"", *choices.labels.values}),
    )


def _explore(path: Path) -> Any:
    """Storm's model of the states that the program in this file can reach."""
    import stormpy

    program = stormpy.parse_prism_program(path, simplify=False)
    number_type = stormpy.RationalFunction if program.has_undefined_constants else stormpy.Rational
    options = stormpy.BuilderOptions()
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    # Without this state, a variable that leaves its range wraps round in silence.
    options.set_add_out_of_bounds_state(True)
    exploration = stormpy.developer.ExplicitModelBuilderOptions[number_type]()
    exploration.exploration_state_limit = limits.STATES + 1
    description = stormpy.io.SymbolicModelDescription(program)
    model = stormpy.developer.build_sparse_model[number_type](description, options, exploration)
    if model.nr_states > limits.STATES:
        raise LimitError(
            f"more than {limits.STATES:,} states can be reached: that is the limit", SMALLER_PROGRAM
        )
    return model


def _without_prefix(text: str) -> str:
    """A label or a probability from Storm, in the user's own names."""
    return re.sub(rf"\b{PREFIX}", "", text)


class _Subject(NamedTuple):
    """How an error names an expression, as in "line 7: the guard"."""

    line: int
    role: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.role}"


class _ReachedStates:
    """The states that Storm has found, in which the program's expressions are evaluated exactly."""

    def __init__(self, program: Program, model: Any) -> None:
        self.program, self.valuations = program, model.state_valuations
        columns = variables_in_states(model)
        self.variables = {name: columns[PREFIX + name] for name in program.variables}
        # Storm sends an update that leaves a range to a state of its own, which is left out here.
        self.states = np.flatnonzero(~columns["_OutOfBoundsBit"])
        self.leaves_a_range = len(self.states) < model.nr_states

    def name(self, state: int) -> str:
        """A state's name, such as `lit=true&x=2`."""
        return "".join(valuation_names({name: values[[state]] for name, values in self.variables.items()}))

    def values(
        self,
        expression: Expression,
        states: Indices,
        subject: _Subject,
        is_valid: Callable[[ExactValue], bool] = lambda _: True,
        fault: str = "",
    ) -> Column:
        """An expression's value in each of the `states`: a truth value, fraction or rational function.

        Any other value is refused, and so is one that is not valid. `fault` says what such a value is.
        """
        column = values_in_states(expression, self.variables, states)
        is_right = column.map(lambda value: isinstance(value, RATIONAL_TYPES) and is_valid(value))
        wrong = np.flatnonzero(~is_right.array(bool))
        if not len(wrong):
            return column
        value, state = column.values[column.codes[wrong[0]]], self.name(states[wrong[0]])
        if isinstance(value, Undefined):
            raise ModelError(f"{subject} is undefined in the state {state}: {value.reason}")
        if isinstance(value, float):
            raise ModelError(f"{subject} divides by zero in the state {state}")
        fault = fault if isinstance(value, RATIONAL_TYPES) else "no fraction"
        raise ModelError(f"{subject} is {value!s:.60} in the state {state}, which is {fault}")

    def holds(self, condition: Expression, states: Indices, line: int) -> NDArray[np.bool_]:
        """Whether a condition is true, in each of the `states`."""
        return self.values(condition, states, _Subject(line, "a condition")).array(bool)

    def rewards(self, choices: ChoiceTable, deadlocks: list[int]) -> tuple[Column, Column]:
        """The text of each state's reward, and of each choice's. All the items that apply are added up."""
        by_state = np.zeros(len(self.states), dtype=object)
        by_choice = np.zeros(len(choices.states), dtype=object)
        # Storm gives a deadlock a loop, which belongs to no command and so earns no action's reward.
        is_command = ~np.isin(choices.states, deadlocks)
        for action, guard, amount, line in self.program.reward_items:
            # The states or choices that the item is for, and the state of each.
            if action is None:
                totals, earners, states = by_state, self.states, self.states
            else:
                has_action = np.array([label == action for label in choices.labels.values])
                totals, earners = by_choice, np.flatnonzero(is_command & has_action[choices.labels.codes])
                states = choices.states[earners]
            holds = self.holds(guard, states, line)
            amounts = self.values(amount, states[holds], _Subject(line, "the reward"))
            totals[earners[holds]] += amounts.map(as_scalar).array()
        return Column.of_texts(by_state), Column.of_texts(by_choice)

    def observations(self) -> Column:
        """Each state's observation, which is the values of all the observables."""
        if not self.program.observables:
            return Column(np.zeros_like(self.states), ["0"])
        columns = {
            name: self.values(body, self.states, _Subject(line, f"the observable {name}"))
            for name, body, line in self.program.observables
        }
        combination_of, _ = distinct_combinations(list(columns.values()))
        return observations_by_value(combination_of, {name: each.array() for name, each in columns.items()})

    def in_doubles(self, expression: Expression) -> NDArray[Any]:
        """The value that Storm gives a truth value or a whole number, in each state."""
        import stormpy

        manager = self.valuations.manager
        parser = stormpy.expressions.ExpressionParser(manager)
        parser.set_identifier_mapping(
            {each.name: each.get_expression() for each in self.valuations.get_all_variables()}
        )
        # stormpy evaluates an expression only as the definition of a further variable, with a new name.
        declare = (
            manager.declare_boolean_variable if expression.is_boolean else manager.declare_integer_variable
        )
        result = declare(f"result{len(manager.get_variables())}")
        transformer = stormpy.models.ValuationTransformer(self.valuations)
        transformer.add_expression(result, parser.parse_from_string(as_state_value(expression)))
        return np.array(transformer.build(False).get_values_states(result))


class _CommandChecker:
    """Refuses a command that has no exact meaning where it is taken, or that Storm computed wrongly."""

    def __init__(self, program: Program, reached: _ReachedStates, row_tolerance: Fraction) -> None:
        self.program, self.reached, self.row_tolerance = program, reached, row_tolerance
        # The results of `states_without_block`. A command with no action waits for no other module.
        self.unblocked: dict[str, Indices] = {"": reached.states}

    def check(self, command: Command) -> None:
        action, guard, branches, line = command
        self.compare_with_storm(guard, self.reached.states, _Subject(line, "the guard"))
        probabilities = [branch.probability for branch in branches]
        total = reduce(lambda left, right: operation("+", [left, right], line), probabilities)
        # Most commands cannot go wrong in any state, and finding where they are taken is the costly part.
        if total.value == 1 and all(map(_is_beyond_doubt, branches)) and not self.reached.leaves_a_range:
            return
        states = self.states_without_block(action)
        states = states[self.reached.holds(guard, states, line)]
        for branch in branches:
            self.check_branch(branch, states, line)
        self.check_total(total, states, line)

    def states_without_block(self, action: str) -> Indices:
        """The states in which each module that has the action has a command for it whose guard holds.

        Modules synchronise on an action, so elsewhere no command with that action is taken.
        """
        if action not in self.unblocked:
            states = self.reached.states
            for module in self.program.modules:
                if commands := [command for command in module if command.action == action]:
                    guards = (self.reached.holds(each.guard, states, each.line) for each in commands)
                    states = states[reduce(np.logical_or, guards)]
            self.unblocked[action] = states
        return self.unblocked[action]

    def check_total(self, total: Expression, states: Indices, line: int) -> None:
        """Refuse a command whose probabilities do not sum to 1 in one of the states.

        The rows of the model would not always show it. They hold the products of synchronised commands, in
        which a sum of 1/2 and a sum of 2 cancel.
        """
        sums = self.reached.values(total, states, _Subject(line, "the sum of the probabilities"))
        misses = sums.map(lambda value: 1 if isinstance(value, RationalFunction) else abs(value - 1))
        wrong = np.flatnonzero(misses.map(lambda miss: miss > self.row_tolerance).array(bool))
        if len(wrong):
            code, state = sums.codes[wrong[0]], self.reached.name(states[wrong[0]])
            advice = "; if that is only rounding, a larger --row-tolerance (row_tolerance=) scales them"
            raise ModelError(
                f"line {line}: the probabilities sum to {approximately(as_scalar(sums.values[code]))} in the "
                f"state {state}, not 1{advice if misses.values[code] < _MAX_MISS_BY_ROUNDING else ''}"
            )

    def check_branch(self, branch: Branch, states: Indices, line: int) -> None:
        """Check a branch in the states where its command is taken."""
        subject = _Subject(line, "a probability")
        # Storm adds up the branches that lead to one state, which could hide a negative one.
        chances = self.reached.values(branch.probability, states, subject, _is_not_negative, "negative")
        self.check_parts(branch.probability, states, line)
        # A branch that cannot happen may assign anything.
        states = states[chances.array(bool)]
        for name, new_value in branch.assignments.items():
            variable, subject = self.program.variables[name], _Subject(line, f"the new value of {name}")
            fault = f"no whole number from {variable.low} to {variable.high}"
            self.reached.values(new_value, states, subject, variable.can_hold, fault)
            self.compare_with_storm(new_value, states, subject)

    def check_parts(self, probability: Expression, states: Indices, line: int) -> None:
        """Check that Storm had the right value for each part of a probability that it needed.

        Storm decides conditions in doubles. And for a part that is no fraction, such as `pow(2, 0.5)`, it
        gets only a nearby number, whose square is not 2. So such a part is refused even if the whole is a
        fraction.
        """
        if probability.operator == "?":
            condition, then, otherwise = probability.operands
            self.compare_with_storm(condition, states, _Subject(line, "a condition"))
            holds = self.reached.holds(condition, states, line)
            self.check_parts(then, states[holds], line)
            self.check_parts(otherwise, states[~holds], line)
        elif probability.operator == "literal" or is_table_in_probability(probability):
            self.reached.values(probability, states, _Subject(line, "a part of a probability"))
        else:
            for operand in probability.operands:
                self.check_parts(operand, states, line)

    def compare_with_storm(self, expression: Expression, states: Indices, subject: _Subject) -> None:
        """Refuse a truth value or whole number if, in one of the states, it is undefined or Storm errs."""
        if expression.is_integral:
            return
        exact = self.reached.values(expression, states, subject)
        if may_round(expression):
            differs = np.flatnonzero(exact.array() != self.reached.in_doubles(expression)[states])
            if len(differs):
                raise ModelError(
                    f"line {subject.line}: Storm computes {subject.role} in doubles, and gets it wrong in "
                    f"the state {self.reached.name(states[differs[0]])}: use whole numbers, as in "
                    "10*x <= 3*N for x/N <= 0.3"
                )


def _is_beyond_doubt(branch: Branch) -> bool:
    """Whether its probability is a positive constant, and Storm gets its new values right."""
    probability = branch.probability.value
    is_positive = isinstance(probability, int | Fraction) and probability > 0
    return is_positive and all(value.is_integral for value in branch.assignments.values())


def _is_not_negative(value: ExactValue) -> bool:
    return isinstance(value, RationalFunction) or value >= 0
