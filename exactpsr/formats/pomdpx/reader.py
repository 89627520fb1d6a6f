"""A POMDPX file's sections, read into a system."""

from __future__ import annotations

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import Indices
from exactpsr.builders.assembly import all_ones
from exactpsr.builders.first_step import split_start
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.formats.pomdpx.document import Element, parse
from exactpsr.formats.pomdpx.factors import FactorReader
from exactpsr.formats.pomdpx.flattening import Flattener
from exactpsr.formats.pomdpx.variables import Axis, Variables, flat_names, joint_index
from exactpsr.formats.source import Source
from exactpsr.model.system import LinearSystem

_SECTIONS = ("Variable", "InitialStateBelief", "StateTransitionFunction", "ObsFunction", "RewardFunction")


def read_pomdpx(source: Source) -> LinearSystem:
    """The flat system of a POMDPX file. An error begins with its line."""
    return source.judged(_system)


def _system(source: Source) -> LinearSystem:
    root, policy = parse(source.content), source.policy
    if root.tag.lower() != "pomdpx":
        root.fail(f"this is XML, but its root is <{root.tag:.40}> and not <pomdpx>")
    root.only("Description", "Discount", *_SECTIONS)
    variables = Variables(root.one("Variable"))
    reader, flattener = FactorReader(variables, policy), Flattener(variables, policy)
    notes = list(variables.notes)
    is_mdp = variables.visible == variables.on[Axis.NEW_STATE]
    section = root.optional("InitialStateBelief") if is_mdp else root.one("InitialStateBelief")
    if section:
        start = flattener.start(reader.distributions(section, Axis.STATE, ()))
    else:
        start = flattener.uniform_start()
        notes.append("there is no <InitialStateBelief>, so the start is taken to be uniform")
    transitions = reader.distributions(
        root.one("StateTransitionFunction"), Axis.NEW_STATE, (Axis.ACTION, Axis.STATE)
    )
    section = root.one("ObsFunction") if variables.on[Axis.OBSERVATION] else root.optional("ObsFunction")
    observations = reader.distributions(section, Axis.OBSERVATION, tuple(Axis)) if section else []
    section = root.optional("RewardFunction")
    terms = reader.rewards(section) if section else []
    dynamics, rewards = flattener.tables(transitions, observations, terms)
    belief = start.vector(policy.numbers.values)
    visible, names = _visible_values(variables), flat_names(variables.visible)
    first_seen = split_start(belief, (names[value] for value in visible[list(belief)].tolist()))
    if first_seen:
        notes.append(
            "the fullyObs variables start at several values: a policy sees them in a free first step, "
            "which predictions leave out"
        )
    return LinearSystem(
        variables.states,
        variables.actions,
        variables.observations,
        belief,
        dynamics,
        all_ones(len(variables.states)),
        name=source.name,
        rewards=rewards,
        discount=_discount(root.optional("Discount")),
        notes=tuple(notes),
        first_seen=first_seen,
        visible_values=visible,
    )


def _visible_values(variables: Variables) -> Indices:
    """For each state, the values of the fullyObs variables as one number, in which the first is slowest."""
    states = np.arange(len(variables.states))
    return joint_index(variables.visible, (each.value_at(states) for each in variables.visible), len(states))


def _discount(element: Element | None) -> fmpq | None:
    if element is None:
        return None
    with element.at_line():
        return to_discount(" ".join(element.words()))
