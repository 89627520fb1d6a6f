"""Having Storm explore a PRISM program, checking its work, and adding the rewards and the observations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.errors import LimitError, ModelError
from exactpsr.formats.prism.evaluation import Column, distinct_combinations, evaluate
from exactpsr.formats.prism.expressions import ExactValue, Expression, Undefined
from exactpsr.formats.prism.program import Program, resolve
from exactpsr.formats.prism.syntax import Branch, Command, parse
from exactpsr.formats.prism.tables import (
    StormTables,
    Texts,
    copy_choices,
    parameter_names,
    valuation_names,
    variables_in_states,
)
from exactpsr.formats.prism.translation import PREFIX, as_state_value, may_round, translate

# The advice for a program that is too large to build.
SMALLER_PROGRAM = "narrow the ranges of its variables, as by giving its constants smaller values with --set"


def build_program(path: Path, text: str, settings: Mapping[str, str]) -> StormTables:
    """The model of a PRISM program. Storm reads only files, so its translation is written to `path`."""
    import stormpy

    program = resolve(parse(text), settings)
    path.write_text(translate(program), encoding="utf-8")
    explored = _Explored(program, _explore(stormpy.parse_prism_program(path, simplify=False)))
    for command in program.commands:
        explored.check(command)
    state_rewards, choice_rewards = explored.rewards()
    parameters = {name.removeprefix(PREFIX) for name in parameter_names(explored.model)}
    parameters.update(*(item.amount.parameters for item in program.reward_items))
    actions = {command.action for command in program.commands}
    states = valuation_names(explored.variables) or ["0"]
    return StormTables(
        is_chain=program.model_type == "DTMC",
        states=states,
        starts=list(explored.model.initial_states),
        choices=explored.choices,
        observations=explored.observations() if program.model_type == "POMDP" else Texts.of(states),
        reward_names=program.reward_names,
        state_rewards=state_rewards,
        choice_rewards=choice_rewards,
        parameters=sorted(parameters),
        constants_set=program.constants_set,
        actions_never_enabled=sorted(actions - {"", *explored.choices.labels.distinct}),
    )


def _explore(storm_program: Any) -> Any:
    """Storm's model of the states that can be reached."""
    import stormpy

    number_type = stormpy.RationalFunction if storm_program.has_undefined_constants else stormpy.Rational
    options = stormpy.BuilderOptions()
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    # Without this state, a variable that leaves its range wraps round in silence.
    options.set_add_out_of_bounds_state(True)
    exploration = stormpy.developer.ExplicitModelBuilderOptions[number_type]()
    exploration.exploration_state_limit = limits.STATES + 1
    description = stormpy.io.SymbolicModelDescription(storm_program)
    model = stormpy.developer.build_sparse_model[number_type](description, options, exploration)
    if model.nr_states > limits.STATES:
        raise LimitError(
            f"more than {limits.STATES:,} states can be reached: that is the limit", SMALLER_PROGRAM
        )
    return model


def _without_prefix(texts: Texts) -> Texts:
    return Texts(texts.codes, [re.sub(rf"\b{PREFIX}", "", text) for text in texts.distinct])


class _Explored:
    """A program with the states and choices that Storm has found for it.

    Its methods evaluate the program's own expressions exactly in those states, to check Storm's work and to
    find the rewards and observations. `line` and `role` say where and what an expression is, for errors.
    """

    def __init__(self, program: Program, model: Any) -> None:
        self.program, self.model = program, model
        columns = variables_in_states(model)
        self.variables = {name: columns[PREFIX + name] for name in program.variables}
        # Storm sends an update that leaves a range to a state of its own, which `check` then explains.
        is_real = ~columns["_OutOfBoundsBit"]
        self.states, self.stays_in_range = np.flatnonzero(is_real), bool(is_real.all())
        choices = copy_choices(model)
        self.choices = choices._replace(
            labels=_without_prefix(choices.labels),
            entry_probabilities=_without_prefix(choices.entry_probabilities),
        )
        self.states_by_action: dict[str, Indices] = {}

    def choices_by_action(self) -> dict[str, Indices]:
        """The choices of each action. The loop that Storm gives a deadlock belongs to no command."""
        deadlocks = list(self.model.labeling.get_states("deadlock"))
        from_command = ~np.isin(self.choices.states, deadlocks)
        codes, labels = self.choices.labels
        return {label: np.flatnonzero((codes == code) & from_command) for code, label in enumerate(labels)}

    def rewards(self) -> tuple[Texts, Texts]:
        """The reward of each state, and of each choice."""
        by_state, by_choice = (
            np.zeros(size, dtype=object) for size in (len(self.states), self.model.nr_choices)
        )
        choices_by_action = self.choices_by_action()
        for action, guard, amount, line in self.program.reward_items:
            # An item with no action rewards states, and any other rewards that action's choices.
            if action is None:
                totals, earners, states = by_state, self.states, self.states
            else:
                totals, earners = by_choice, choices_by_action.get(action, self.states[:0])
                states = self.choices.states[earners]
            holds = self.holds(guard, states, line)
            totals[earners[holds]] += self.rational(amount, states[holds], "the reward", line).array()
        return Texts.of(by_state), Texts.of(by_choice)

    def observations(self) -> Texts:
        """Each state's observation, which is the values of all the observables."""
        if not self.program.observables:
            return Texts(np.zeros_like(self.states), ["0"])
        columns = {
            name: self.rational(body, self.states, f"the observable {name}", line)
            for name, body, line in self.program.observables
        }
        combination, examples = distinct_combinations([column.codes for column in columns.values()])
        # The observations are numbered in the order of the first states that show them.
        order = np.argsort(examples)
        shown = {
            name: Column(codes[examples[order]], values).array() for name, (codes, values) in columns.items()
        }
        return Texts(np.argsort(order)[combination], valuation_names(shown))

    def check(self, command: Command) -> None:
        """Refuse a command that has no exact meaning where it is taken, or that Storm computed wrongly."""
        action, guard, branches, line = command
        if not guard.is_integral:
            self.compare_with_storm(guard, self.states, "the guard", line)
        if self.stays_in_range and all(map(_is_beyond_doubt, branches)):
            return
        states = self.states_enabling(action)
        states = states[self.holds(guard, states, line)]
        can_happen = [self.check_branch(branch, states, line) for branch in branches]
        # Storm may drop a choice that leads nowhere.
        stuck = states[~np.any(can_happen, axis=0)]
        if len(stuck):
            raise ModelError(f"line {line}: the probabilities sum to 0 in the state {self.name(stuck[0])}")

    def states_enabling(self, action: str) -> Indices:
        """The states in which no module that has the action blocks it. Nothing blocks the empty action."""
        if action not in self.states_by_action:
            states = self.states
            for module in self.program.modules:
                if action and (commands := [command for command in module if command.action == action]):
                    states = states[
                        reduce(np.logical_or, (self.holds(c.guard, states, c.line) for c in commands))
                    ]
            self.states_by_action[action] = states
        return self.states_by_action[action]

    def check_branch(self, branch: Branch, states: Indices, line: int) -> NDArray[np.bool_]:
        """Check a branch in the states where its command is taken, and tell in which it can happen."""
        probability = self.rational(branch.probability, states, "a probability", line)
        # Storm adds up the branches that lead to one state, which could hide a negative one.
        self.require(probability, states, _may_be_probability, f"line {line}: a probability", "negative")
        for condition, deciding in self.conditions(branch.probability, states, line):
            if not condition.is_integral:
                self.compare_with_storm(condition, deciding, "a condition", line)
        can_happen = probability.test(lambda value: value != 0)
        states = states[can_happen]
        for name, expression in branch.assignments.items():
            variable = self.program.variables[name]
            self.require(
                evaluate(expression, self.variables, states),
                states,
                variable.can_hold,
                f"line {line}: the new value of {name}",
                f"no whole number from {variable.low} to {variable.high}",
            )
            if not expression.is_integral:
                self.compare_with_storm(expression, states, f"the new value of {name}", line)
        return can_happen

    def conditions(
        self, number: Expression, states: Indices, line: int
    ) -> Iterator[tuple[Expression, Indices]]:
        """The condition of each `?` in a number, with those of the states in which it is asked."""
        if number.operator == "?":
            condition, then, otherwise = number.operands
            holds = self.holds(condition, states, line)
            yield condition, states
            yield from self.conditions(then, states[holds], line)
            yield from self.conditions(otherwise, states[~holds], line)
        else:
            for operand in number.operands:
                yield from self.conditions(operand, states, line)

    def compare_with_storm(self, expression: Expression, states: Indices, role: str, line: int) -> None:
        """Refuse a truth value or whole number if, in one of the states, it is undefined or Storm errs."""
        exact = self.rational(expression, states, role, line)
        if not may_round(expression):
            return
        differs = np.flatnonzero(exact.array() != self.in_doubles(expression)[states])
        if len(differs):
            raise ModelError(
                f"line {line}: Storm computes {role} in doubles, and gets it wrong in the state "
                f"{self.name(states[differs[0]])}: use whole numbers, as in 10*x <= 3*N for x/N <= 0.3"
            )

    def in_doubles(self, expression: Expression) -> NDArray[Any]:
        """The value that Storm gives a truth value or a whole number in each state."""
        import stormpy

        valuations = self.model.state_valuations
        manager = valuations.manager
        parser = stormpy.expressions.ExpressionParser(manager)
        parser.set_identifier_mapping(
            {each.name: each.get_expression() for each in valuations.get_all_variables()}
        )
        declare = (
            manager.declare_boolean_variable if expression.is_boolean else manager.declare_integer_variable
        )
        result = declare(f"result{len(manager.get_variables())}")
        transformer = stormpy.models.ValuationTransformer(valuations)
        transformer.add_expression(result, parser.parse_from_string(as_state_value(expression)))
        return np.array(transformer.build(False).get_values_states(result))

    def holds(self, condition: Expression, states: Indices, line: int) -> NDArray[np.bool_]:
        return self.rational(condition, states, "a condition", line).test(bool)

    def rational(self, expression: Expression, states: Indices, role: str, line: int) -> Column:
        """The expression's values, which must be truth values, fractions or functions of parameters."""
        column = evaluate(expression, self.variables, states)
        self.require(column, states, _is_rational, f"line {line}: {role}", "no fraction")
        return column

    def require(
        self,
        column: Column,
        states: Indices,
        is_valid: Callable[[ExactValue], bool],
        subject: str,
        fault: str,
    ) -> None:
        """Refuse the first of the states whose value is not valid."""
        invalid = np.flatnonzero(~column.test(is_valid))
        if len(invalid):
            value, state = column.values[column.codes[invalid[0]]], self.name(states[invalid[0]])
            if isinstance(value, Undefined):
                raise ModelError(f"{subject} is undefined in the state {state}: {value.reason}")
            if isinstance(value, float):
                raise ModelError(f"{subject} divides by zero in the state {state}")
            raise ModelError(f"{subject} is {value!s:.60} in the state {state}, which is {fault}")

    def name(self, state: int) -> str:
        return "".join(valuation_names({name: values[[state]] for name, values in self.variables.items()}))


def _is_beyond_doubt(branch: Branch) -> bool:
    """Whether its probability is a positive constant, and Storm gets its new values right."""
    probability = branch.probability.value
    is_positive = isinstance(probability, int | Fraction) and probability > 0
    return is_positive and all(value.is_integral for value in branch.assignments.values())


def _may_be_probability(value: ExactValue) -> bool:
    return not isinstance(value, int | Fraction) or value >= 0


def _is_rational(value: ExactValue) -> bool:
    if not getattr(value, "free_symbols", None):
        return isinstance(value, int | Fraction)
    # Of a function of parameters, each part without any must be a fraction.
    import sympy

    return all(part.is_Rational for part in sympy.preorder_traversal(value) if not part.free_symbols)
