"""Which column of a table of steps holds what: as the user says, or else by its heading.

A column's *role* is what it holds, such as the action or the episode. The user's *choices*, from `--columns`,
give some roles a heading. The other roles go to the headings that match a pattern in `_HEADINGS`. Headings
are compared in their *bare* form, so that `Next Obs` and `next_obs` are both `nextobs`.

A *plain* observation, one that is called neither next nor previous, is taken to follow its row's action. But
many logs record it before the action, and reading those so would shift every step. So some tables are refused
as unclear, with the `--columns` that settles them. By the order of their columns, they are:

- `action, observation` beside `obs2` or `prev_action`, or with a reward or `done` if the observation depends
  far more on the action of the row above;
- `obs, action`, if a reward, `done` or another observation follows the action, or if `obs` depends far more
  on the action of the row above;
- one with no episode or no action, if an unknown column might be it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias
from unicodedata import normalize

from exactpsr.arguments import comma_separated
from exactpsr.errors import InputError
from exactpsr.model.alphabet import excerpt, some

# The heading that the user chose for each role, or several with `+` between them. None means no column.
Choices: TypeAlias = Mapping[str, str | None]
# Where the columns of one role are, counted from 0. It is empty if the table has none.
Positions: TypeAlias = tuple[int, ...]

_OBSERVATION_ROLES = ("next_observation", "observation", "previous_observation")
# The roles that a user can choose. `time` and `reward` are only recognised. `environment` tells parallel runs
# apart. `autoreset` is a `done` whose next row only resets, as in Gymnasium's vector environments.
_COLUMN_ROLES = (
    "episode",
    "action",
    *reversed(_OBSERVATION_ROLES),
    "step",
    "done",
    "environment",
    "autoreset",
)

# All patterns are matched against bare headings.
_OBS = r"obs(?:ervation)?s?"
_WORDS_FOR_NUMBER = r"(?:ids?|idx|index|number|num|nr|no)?"
_HEADINGS = {
    "environment": r"(?:(?:sub|vec|parallel)?env(?:ironment)?|worker|agent|actor|proc(?:ess)?|thread)"
    rf"(?:{_WORDS_FOR_NUMBER}|i|name|rank)",
    "episode": rf"(?:episodes?|ep|trajectory|traj|rollout){_WORDS_FOR_NUMBER}|(?:seq(?:uence)?|eps)id",
    "action": r"(?:actions?|acts?)(?:id|t)?",
    "observation": rf"{_OBS}(?:id|t)?",
    "next_observation": rf"(?:next|nxt|new|post|successor|resulting){_OBS}(?:id)?"
    rf"|{_OBS}(?:next|new|after|prime|tp?1)",
    "previous_observation": rf"(?:prev|previous|last|old|pre){_OBS}|{_OBS}(?:prev|before|tm1)",
    "step": rf"t|(?:time|episode|ep)?steps?{_WORDS_FOR_NUMBER}|step(?:inepisode|count)|time(?:index|idx)",
    "done": r"(?:is)?(?:dones?|terminals?|terminateds?|terminations?|truncateds?|truncations?|timeouts?)"
    r"|islast|term|trunc",
    "time": rf"time(?:stamp)?|(?:tick|frame|globalstep){_WORDS_FOR_NUMBER}",
    "reward": r"r|rew|rewards?",
}
# Ways to write "the next o", for the letter that is filled in: `next_o`, `o'`, `o2` and so on.
_NEXT_LETTER = r"(?:next|new){0}|{0}(?:p|prime|next|new|2|tp?1)"
# Textbook letters, for a table with no heading like "observation". A set counts only if all of it is there.
# `s` comes last, because beside `o` it is the hidden state.
_LETTER_HEADINGS = (
    {"observation": "ot?", "next_observation": _NEXT_LETTER.format("o")},
    {"observation": "ot?"},
    {"observation": "st?|states?", "next_observation": _NEXT_LETTER.format("(?:s|states?)")},
)
# A usual heading wins over another word for it, so that `episode` beside `rollout` is not ambiguous.
_PLAIN = re.compile(rf"(?:episodes?|actions?|steps?|{_OBS})(?:id)?")
# Columns that are surely neither the episode nor the action.
_IRRELEVANT = re.compile(
    r"|unnamed\d*|index|(?:next|hidden|true)?states?|returns?|info|notes?|comments?|remarks?"
)
# Beside a plain observation, these suggest that it is the one before the action.
_TRANSITION = re.compile(rf"{_OBS}2|(?:prev|previous|last){_HEADINGS['action']}")
# What an agent learns only once it has acted.
_OUTCOME = re.compile(rf"{_HEADINGS['reward']}|{_HEADINGS['done']}|(?:next|new|obs).*")


@dataclass(frozen=True)
class Columns:
    """The columns that are read, by role."""

    headings: Sequence[str]
    choices: Choices
    environment: Positions
    episode: Positions
    action: Positions
    # The observation that follows the row's action, and the one that came before it. One may be missing.
    after: Positions
    before: Positions
    # Columns whose truth ends an episode.
    done: Positions
    # Rows are sorted by `step`. A `time` could also be a duration, so it is only checked.
    step: Positions
    time: Positions
    reward: Positions
    # Whether nothing but our convention says that `after` follows the action.
    order_is_assumed: bool
    notes: tuple[str, ...]

    def heading(self, positions: Positions) -> str:
        """The headings of these columns, as `--columns` takes them, in quotes."""
        return excerpt("+".join(self.headings[at].strip() for at in positions))

    def unclear_order(self, reason: str) -> InputError:
        """The error for a table whose one observation could come before the action or after it."""
        name = self.heading(self.after)
        return InputError(
            f"it cannot be told whether {name} was seen before its row's action or after it: {reason}. "
            f"Give --columns observation={name} if after, or --columns previous_observation={name} if before"
        )


def read_choices(columns: str | Mapping[str, object] | None) -> Choices:
    """The choices in text such as `episode=A+B,action=C`, or in a mapping, whose values may be lists."""
    if isinstance(columns, str):
        items = [item.partition("=") for item in comma_separated(columns)]
        if not items or not all(sign for _, sign, _ in items):
            raise InputError(
                f"columns are named as in episode=A,action=B,observation=C, not {excerpt(columns)}"
            )
        columns = {role.strip(): heading for role, _, heading in items}
        if len(columns) < len(items):
            raise InputError("--columns gives one role twice; for two columns in a role, write episode=A+B")
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must map roles to headings, and not be a {type(columns).__name__}")
    choices = {}
    for role, chosen in (columns or {}).items():
        if role not in _COLUMN_ROLES:
            raise InputError(
                f"a column cannot be the {excerpt(str(role))}; the roles are {', '.join(_COLUMN_ROLES)}"
            )
        headings = chosen if isinstance(chosen, list | tuple) else [chosen]
        choices[role] = "+".join(str(each).strip() for each in headings if each is not None) or None
    return choices


def find_roles(headings: Sequence[str], choices: Choices) -> dict[str, Positions]:
    """The columns that could have each role. A role with none is left out."""
    roles = {role: _chosen_columns(headings, name) for role, name in choices.items() if name}
    taken = set(chain(*roles.values()))
    free = {at: _bare(heading) for at, heading in enumerate(headings) if at not in taken}
    # Whoever names one column of observations has said which to use.
    names_observation = any(map(choices.get, _OBSERVATION_ROLES))
    for role, pattern in _HEADINGS.items():
        if role not in choices and not (names_observation and role in _OBSERVATION_ROLES):
            roles[role] = _matching(free, pattern)
    # A time is only of use where there is no step.
    if "step" in choices or roles["step"]:
        del roles["time"]
    if not names_observation and not has_observations(roles):
        by_letter = _roles_by_letter(free, roles.get("action"))
        roles |= {role: positions for role, positions in by_letter.items() if role not in choices}
    return {role: positions for role, positions in roles.items() if positions}


def _matching(bare_headings: Mapping[int, str], pattern: str) -> Positions:
    """The positions of the headings that match. If some are usual ones (`_PLAIN`), only those count."""
    found = tuple(at for at, text in bare_headings.items() if re.fullmatch(pattern, text))
    return tuple(at for at in found if _PLAIN.fullmatch(bare_headings[at])) or found


def _roles_by_letter(bare_headings: Mapping[int, str], action: Positions | None) -> dict[str, Positions]:
    """The roles in a table headed `a, o` or `s, a, r, s'`, or none. The `action` may be known already."""
    action = action or _matching(bare_headings, "at?")
    for patterns in _LETTER_HEADINGS:
        found = {role: _matching(bare_headings, pattern) for role, pattern in patterns.items()}
        if action and all(found.values()):
            return found | {"action": action}
    return {}


def has_observations(roles: Mapping[str, Positions]) -> bool:
    """Whether some column holds observations, from before the action or after it."""
    return any(map(roles.get, _OBSERVATION_ROLES))


def choose_columns(headings: Sequence[str], choices: Choices) -> Columns:
    """The columns to read. Headings that leave the table's meaning open are refused."""
    roles = find_roles(headings, choices)
    _require_clear_roles(headings, roles, choices)
    # A plain observation follows the action, unless there is a next one.
    if "next_observation" in roles:
        after, before = roles["next_observation"], roles.get("observation", roles.get("previous_observation"))
    else:
        after, before = roles.get("observation", ()), roles.get("previous_observation")
    # In `episode=env_id+episode`, the first column is still the environment.
    naming = roles.get("episode", ())
    environment = tuple(at for at in naming if re.fullmatch(_HEADINGS["environment"], _bare(headings[at])))
    has_only_plain_observation = not before and "next_observation" not in roles
    columns = Columns(
        headings,
        choices,
        environment=roles.get("environment", ()) + environment,
        episode=tuple(at for at in naming if at not in environment),
        action=roles.get("action", ()),
        after=after,
        before=before or (),
        done=roles.get("done", ()) + roles.get("autoreset", ()),
        step=roles.get("step", ()),
        time=roles.get("time", ())[:1],
        reward=roles.get("reward", ())[:1],
        order_is_assumed=has_only_plain_observation and "observation" not in choices and "action" in roles,
        notes=_notes_on_unused(headings, roles, choices),
    )
    if columns.order_is_assumed:
        _refuse_signs_of_other_order(columns)
    return columns


def _refuse_signs_of_other_order(columns: Columns) -> None:
    """Refuse headings which suggest that the one observation was seen before the action."""
    for at, text in enumerate(map(_bare, columns.headings)):
        # Such as `obs, action, reward`, where the columns seem to be in the order of time.
        if columns.after < columns.action and at > max(columns.action) and _OUTCOME.fullmatch(text):
            raise columns.unclear_order("it stands before the action, and the action's outcome after it")
        if _TRANSITION.fullmatch(text):
            raise columns.unclear_order(f"there is also {columns.heading((at,))}")


def _bare(heading: str) -> str:
    """A heading's letters and digits in lower case, with a prime or a minus spelled out: `s'` is `sprime`."""
    text = normalize("NFKC", heading).casefold().strip()
    text = re.sub(r"^([^'’]*)['’′]$", r"\1prime", text)
    text = re.sub(r"(?<=t)\s*[-−]\s*1", "m1", text)
    return re.sub(r"[\W_]+", "", text)


def _chosen_columns(headings: Sequence[str], choice: str) -> Positions:
    """The columns that `A` or `A+B` stands for, or none if one is missing. `obs_t+1` can be one heading."""

    def called(name: str) -> list[int]:
        """The columns with this very heading, or else with the same bare one."""
        exact = [at for at, heading in enumerate(headings) if heading.strip() == name.strip()]
        return exact or [at for at, heading in enumerate(headings) if _bare(heading) == _bare(name) != ""]

    parts = list(map(called, choice.split("+")))
    if choice in map(str.strip, headings) or not all(parts):
        parts = [called(choice)]
    return tuple(chain(*parts))


def _require_clear_roles(headings: Sequence[str], roles: Mapping[str, Positions], choices: Choices) -> None:
    """Refuse a choice that fits no column, a table without observations, and roles that collide."""
    listed = f"the columns are {some([excerpt(heading.strip(), 30) for heading in headings], 20)}"
    for role, name in choices.items():
        if name is not None and role not in roles:
            raise InputError(f"no column is called {excerpt(name)}; {listed}")
    if not has_observations(roles):
        raise InputError(
            f"no column is called observation; {listed}. Name them, as in --columns "
            'episode=A,action=B,observation=C, or in Python columns="episode=A,action=B,observation=C"'
        )
    for role in ("episode", "action", *_OBSERVATION_ROLES, "step"):
        wanted = 1 + (choices.get(role) or "").count("+")
        if len(roles.get(role, ())) > wanted:
            raise InputError(f"more than one column is called {role}, or the like; {listed}. Use --columns")
    if len(roles.get("step", ())) > 1:
        raise InputError("the step is one column of numbers or dates, so it cannot be several")
    positions = list(chain(*roles.values()))
    if len(set(positions)) < len(positions):
        raise InputError("--columns gives one column two roles")


def _notes_on_unused(
    headings: Sequence[str], roles: Mapping[str, Positions], choices: Choices
) -> tuple[str, ...]:
    """Notes on unused columns that may have been meant to be read.

    If one could be the missing episode or action, and the user gave no `--columns`, the table is refused.
    """
    used = set(chain(*roles.values()))
    unused = {heading.strip(): _bare(heading) for at, heading in enumerate(headings) if at not in used}
    notes = [
        f"{excerpt(heading)} is not read: {choices['observation']!r} is taken to follow the action"
        for heading, text in unused.items()
        if choices.get("observation") and re.fullmatch(_HEADINGS["next_observation"], text)
    ]
    unknown = [excerpt(heading, 30) for heading, text in unused.items() if not _IRRELEVANT.fullmatch(text)]
    # The roles that need no column from among the unknown ones.
    known = {*roles, *choices}
    if roles.keys() & {"done", "autoreset"}:
        known.add("episode")
    for role in ("episode", "action"):
        if unknown and role not in known:
            problem = f"no column is called {role}, and it could be one of those left over: {some(unknown)}"
            if not choices:
                raise InputError(
                    f"{problem}. Give --columns {role}=NAME, or --columns {role}= if there is none"
                )
            notes.append(problem)
    return tuple(notes)
