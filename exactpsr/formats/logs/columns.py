"""Which column of a table of steps holds what: as the user says, or else by its heading."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from exactpsr.arguments import comma_separated
from exactpsr.errors import InputError
from exactpsr.model.alphabet import excerpt, some

_OBS = r"obs(?:ervation)?s?"
_NUMBER = r"(?:id|idx|index|number|num|nr|no)?"
# Matched against a heading's letters and digits, in lower case.
_HEADINGS = {
    "episode": rf"(?:episodes?|ep|trajectory|traj|rollout){_NUMBER}|seq(?:uence)?id",
    "action": r"(?:actions?|acts?)(?:id|t)?",
    "observation": rf"{_OBS}(?:id|t)?",
    "next_observation": rf"(?:next|nxt|new|post|successor|resulting){_OBS}(?:id)?"
    rf"|{_OBS}(?:next|new|after|prime|tp?1)",
    "previous_observation": rf"(?:prev|previous|last|old|pre){_OBS}|{_OBS}(?:prev|before|tm1)",
    "step": rf"t|(?:time|episode|ep)?steps?{_NUMBER}|step(?:inepisode|count)|time(?:index|idx)",
    "done": r"(?:is)?(?:dones?|terminals?|terminated|terminations?|truncated|truncations?|timeouts?)|islast",
    "time": rf"time(?:stamp)?|(?:tick|frame|globalstep){_NUMBER}",
    "reward": r"r|rew|rewards?",
}
_ROLES = ("episode", "action", "observation", "previous_observation", "next_observation", "step", "done")
_OBSERVATIONS = ("next_observation", "observation", "previous_observation")
# Columns that are surely neither the episode nor the action.
_BYSTANDERS = re.compile(
    r"|unnamed\d*|index|(?:next|hidden|true)?states?|returns?|info|notes?|comments?|remarks?"
)
# A plain heading wins over an abbreviation, so that `episode` beside `rollout` is not ambiguous.
_PLAIN = re.compile(rf"(?:episodes?|actions?|steps?|{_OBS})(?:id)?")
# Beside a plain observation, these suggest that it is the one before the action.
_TRANSITION = re.compile(rf"{_OBS}2|(?:prev|previous|last){_HEADINGS['action']}")
_PARALLEL = re.compile(rf"(?:env|environment|worker|agent|actor){_NUMBER}")

Choices = Mapping[str, str | None]


def read_choices(columns: str | Mapping[str, object] | None) -> Choices:
    """`episode=A,action=B`, or a mapping, as the heading chosen for each role. None means no column."""
    if isinstance(columns, str):
        items = [item.partition("=") for item in comma_separated(columns)]
        if not items or not all(sign for _, sign, _ in items):
            raise InputError(
                f"columns are named as in episode=A,action=B,observation=C, not {excerpt(columns)}"
            )
        columns = {role.strip(): heading for role, _, heading in items}
        if len(columns) < len(items):
            raise InputError("--columns gives one role twice")
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns must map roles to headings, and not be a {type(columns).__name__}")
    choices = {
        role: None if name is None else str(name).strip() or None for role, name in (columns or {}).items()
    }
    for role in choices:
        if role not in _ROLES:
            raise InputError(f"a column cannot be the {excerpt(str(role))}; the roles are {some(_ROLES)}")
    return choices


def _bare(heading: str) -> str:
    """A heading's letters and digits, in lower case, with a prime or a minus spelled out."""
    text = normalize("NFKC", heading).casefold().strip()
    text = re.sub(r"(?<=t)\s*[-−]\s*1", "m1", re.sub(r"^([^'’]*)['’′]$", r"\1prime", text))
    return re.sub(r"[\W_]+", "", text)


def find_roles(headings: Sequence[str], choices: Choices) -> dict[str, list[int]]:
    """The positions of the columns that could have each role. A role with none is left out."""
    bare, roles = list(map(_bare, headings)), {}
    for role, name in choices.items():
        if name is not None:
            exact = [at for at, heading in enumerate(headings) if heading.strip() == name]
            roles[role] = exact or [at for at, heading in enumerate(bare) if heading == _bare(name) != ""]
    taken = {at for positions in roles.values() for at in positions}
    # Whoever names one column of observations has said which to use.
    settled = {*choices, *(_OBSERVATIONS if any(map(choices.get, _OBSERVATIONS)) else ())}
    settled |= {"time"} if "step" in choices else set()
    for role, pattern in _HEADINGS.items():
        if role not in settled:
            found = [at for at, text in enumerate(bare) if at not in taken and re.fullmatch(pattern, text)]
            roles[role] = [at for at in found if _PLAIN.fullmatch(bare[at])] or found
    return {role: positions for role, positions in roles.items() if positions}


def has_observations(roles: Mapping[str, list[int]]) -> bool:
    return any(role in roles for role in _OBSERVATIONS)


@dataclass(frozen=True)
class Columns:
    """The position of each column that is read, or None if the table lacks it."""

    headings: Sequence[str]
    episode: int | None
    action: int | None
    # The observation that follows the row's action, and the one that came before it. One is never None.
    after: int | None
    before: int | None
    step: int | None
    # Whether `step` is only a guess from a heading such as "time", which could also be a duration.
    step_is_guess: bool
    # Columns whose truth ends an episode.
    done: tuple[int, ...]
    # Whether nothing but our convention says that `after` follows the action.
    order_is_assumed: bool
    # Whether there is reason to doubt that: it stands before the action, or an agent's outcomes are logged.
    order_is_doubtful: bool
    notes: tuple[str, ...]

    def heading(self, position: int | None) -> str:
        return excerpt("" if position is None else self.headings[position].strip())


def choose_columns(headings: Sequence[str], choices: Choices) -> Columns:
    """The columns to read. Headings that leave the table's meaning open are refused."""
    roles = find_roles(headings, choices)
    listed = f"the columns are {some([excerpt(heading.strip(), 30) for heading in headings], 20)}"
    for role, name in choices.items():
        if name is not None and role not in roles:
            raise InputError(f"no column is called {excerpt(name)}; {listed}")
    if not has_observations(roles):
        raise InputError(
            f"no column is called observation; {listed}. Name them, as in --columns "
            "episode=A,action=B,observation=C"
        )
    for role in _ROLES:
        if role != "done" and len(roles.get(role, ())) > 1:
            raise InputError(f"more than one column is called {role}, or the like; {listed}. Use --columns")
    at = {role: positions[0] for role, positions in roles.items()}
    if len(set(at.values())) < len(at):
        raise InputError("--columns gives one column two roles")

    if choices.get("done") and "episode" in at:
        raise InputError(
            "a done column is read only where no column gives the episode: add episode= to --columns"
        )

    if "next_observation" in at:
        after, before = at.get("next_observation"), at.get("observation", at.get("previous_observation"))
    else:
        after, before = at.get("observation"), at.get("previous_observation")
    is_alone = [role for role in _OBSERVATIONS if role in at] == ["observation"]
    assumed = is_alone and "observation" not in choices and "action" in at
    leads = assumed and at["observation"] < at["action"]
    columns = Columns(
        headings,
        at.get("episode"),
        at.get("action"),
        after,
        before,
        at.get("step", at.get("time")),
        "step" not in at,
        () if "episode" in at else tuple(roles.get("done", ())),
        assumed,
        leads or (assumed and ("reward" in at or "done" in at)),
        _notes_on_unused(headings, roles, choices),
    )
    # Observation, action, reward is the order in which an agent meets them.
    outcome = re.compile(rf"{_HEADINGS['reward']}|{_HEADINGS['done']}|(?:next|new|obs).*")
    if leads and any(outcome.fullmatch(_bare(heading)) for heading in headings[at["action"] + 1 :]):
        raise unclear_order(columns, "it stands before the action, and the action's outcome after it")
    for position, heading in enumerate(headings if assumed else ()):
        if _TRANSITION.fullmatch(_bare(heading)):
            raise unclear_order(columns, f"there is also {columns.heading(position)}")
    return columns


def unclear_order(columns: Columns, reason: str) -> InputError:
    name = columns.heading(columns.after)
    return InputError(
        f"it cannot be told whether {name} was seen before its row's action or after it: {reason}. "
        f"Give --columns observation={name} if after, or --columns previous_observation={name} if before"
    )


def _notes_on_unused(
    headings: Sequence[str], roles: dict[str, list[int]], choices: Choices
) -> tuple[str, ...]:
    """Notes on columns that may have been meant to be read. If the user chose none, they are refused."""
    used = {at for positions in roles.values() for at in positions}
    unused = {at: _bare(heading) for at, heading in enumerate(headings) if at not in used}
    notes = [
        f"{excerpt(headings[at])} is not read: {choices['observation']!r} is taken to follow the action"
        for at, text in unused.items()
        if choices.get("observation") and re.fullmatch(_HEADINGS["next_observation"], text)
    ]
    notes += (
        f"{excerpt(headings[at])} is not read: if several are mixed, give each episode its own name"
        for at, text in unused.items()
        if _PARALLEL.fullmatch(text)
    )
    unknown = [
        excerpt(headings[at].strip(), 30) for at, text in unused.items() if not _BYSTANDERS.fullmatch(text)
    ]
    for role in ("episode", "action"):
        if (
            unknown
            and role not in roles
            and role not in choices
            and not (role == "episode" and "done" in roles)
        ):
            problem = f"no column is called {role}, and it could be one of those left over: {some(unknown)}"
            if not choices:
                raise InputError(
                    f"{problem}. Give --columns {role}=NAME, or --columns {role}= if there is none"
                )
            notes.append(problem)
    return tuple(notes)
