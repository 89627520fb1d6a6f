"""A POMDPX file's sections, read into a system.

POMDPX gives a state as the values of several variables, and each table as a product of *factors*. The *flat*
system has one state for each combination of values. A state variable that is marked `fullyObs` is *visible*:
its value is part of every observation.
"""

from __future__ import annotations

import numpy as np
from flint import fmpq

from exactpsr.algebra.sparse import ONE
from exactpsr.builders.assembly import all_ones
from exactpsr.builders.first_step import split_start
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.formats.pomdpx.document import Element, parse
from exactpsr.formats.pomdpx.factors import FactorReader
from exactpsr.formats.pomdpx.flattening import Flattener
from exactpsr.formats.pomdpx.variables import Axis, Variables, flat_names
from exactpsr.formats.source import Source
from exactpsr.model.system import LinearSystem

_SECTIONS = ("Variable", "InitialStateBelief", "StateTransitionFunction", "ObsFunction", "RewardFunction")


def read_pomdpx(source: Source) -> LinearSystem:
    """The flat system of a POMDPX file. An error begins with its line."""
    return source.judged(_system)


def _system(source: Source) -> LinearSystem:
    """One reading of the file, in which `source.policy` decides what each decimal stands for.

    `source.judged` may call this again, if a late row changes the meaning of an earlier decimal.
    """
    root = parse(source.content)
    if root.tag.lower() != "pomdpx":
        root.fail(f"this is XML, but its root is <{root.tag:.40}> and not <pomdpx>")
    root.only("Description", "Discount", *_SECTIONS)
    variables = Variables(root.one("Variable"))
    reader, flattener = FactorReader(variables, source.policy), Flattener(variables, source.policy)
    size, notes = len(variables.states), list(variables.notes)

    # Only a model in which everything is seen may leave out its start.
    is_mdp = variables.visible == variables.on[Axis.NEW_STATE]
    if section := root.optional("InitialStateBelief") if is_mdp else root.one("InitialStateBelief"):
        start = flattener.start(reader.distributions(section, Axis.STATE))
    else:
        start = dict.fromkeys(range(size), ONE / size)
        notes.append("there is no <InitialStateBelief>, so the start is taken to be uniform")
    # For each state, its visible values as one number; and the name of each such number.
    visible_of, visible_names = variables.visible_index(np.arange(size)), flat_names(variables.visible)
    # The start, divided by what the agent sees before it acts. It is empty if that never varies.
    first_seen = split_start(start, (visible_names[each] for each in visible_of[list(start)].tolist()))
    if first_seen:
        notes.append(
            "the fullyObs variables start at several values: a policy sees them in a free first step, "
            "which predictions leave out"
        )

    transitions = reader.distributions(root.one("StateTransitionFunction"), Axis.NEW_STATE)
    section = root.one("ObsFunction") if variables.on[Axis.OBSERVATION] else root.optional("ObsFunction")
    observations = reader.distributions(section, Axis.OBSERVATION) if section else []
    section = root.optional("RewardFunction")
    dynamics, rewards = flattener.tables(
        transitions, observations, reader.rewards(section) if section else []
    )
    return LinearSystem(
        variables.states,
        variables.actions,
        variables.observations,
        start,
        dynamics,
        all_ones(size),
        name=source.name,
        rewards=rewards,
        discount=_discount(root.optional("Discount")),
        notes=tuple(notes),
        first_seen=first_seen,
        visible_values=visible_of,
    )


def _discount(element: Element | None) -> fmpq | None:
    if element is None:
        return None
    with element.at_line():
        return to_discount(" ".join(element.words()))
