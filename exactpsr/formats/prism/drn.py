"""Having Storm read a DRN file, in exact numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from exactpsr import limits
from exactpsr.errors import ModelError
from exactpsr.formats.prism.tables import StormTables, require_kind, tabulate

# Storm reads only its own layout rightly: of `10: 1` it takes the target 1, and it takes rewards that follow
# a label for further labels. So these replacements are made, in order.
_LAYOUT_REPAIRS = (
    # `target : probability`
    (r"^[ \t]*+(?![0-9]+ : \S)([0-9]+)[ \t]*:[ \t]*", r"\1 : "),
    # One space on each side of a state's number or an action's name.
    (r"^[ \t]*(state|action)[ \t]+([^\s{\[]+)[ \t]*", r"\1 \2 "),
    # `state 0 {observation} [rewards] labels`
    (r'^(state \S+ )((?:"[^"\n]*"|[^"\n{])*)(\{[0-9]+\})[ \t]*', r"\1\3 \2"),
    (r'^(state \S+ (?:\{[0-9]+\} )?+)((?:"[^"\n]*"|[^"\n\[])+)(\[[^]\n]*\])', r"\1\3 \2"),
)


def build_drn(path: Path, text: str, settings: Mapping[str, str]) -> StormTables:
    """The model in a DRN file. Storm reads only files, so the text is written to `path`."""
    import stormpy

    for pattern, replacement in _LAYOUT_REPAIRS:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    header, marker, body = "\n".join(map(str.rstrip, text.split("\n"))).partition("\n@model")
    if kind := re.search(r"^@type: (\w[\w ]*)", header, re.MULTILINE):
        require_kind(kind[1])
    _require_count(header, body, "states", "state", limits.STATES)
    choices = _require_count(header, body, "choices", "action", limits.TABLE_ENTRIES)
    if cut_short := re.search(r"^[ \t]*[0-9]+ :$", body, re.MULTILINE):
        line = (header + marker + body[: cut_short.start()]).count("\n") + 1
        raise ModelError(f"line {line}: a transition has no probability")
    if not re.search(r"^state .*\binit\b", body, re.MULTILINE):
        raise ModelError("no state has the label init")
    reward_names = _reward_names(header, body)
    # Storm reads no labels without the count of choices, which older files lack.
    completed = re.sub(r"\n@(?:reward_models|nr_choices)$(?:\n[^@\n]*$)?", "", header, flags=re.MULTILINE)
    completed += f"\n@reward_models\n{' '.join(reward_names)}\n@nr_choices\n{choices}"
    path.write_text(completed + marker + body, encoding="utf-8")
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    is_parametric = _field(header, "parameters") or "\n@value_type: parametric" in header
    number_type = stormpy.RationalFunction if is_parametric else stormpy.Rational
    try:
        model = stormpy.build_model_from_drn[number_type](path, options=options)
    except RuntimeError as error:
        # Storm counts lines from @model.
        above = header.count("\n") + 2
        reason = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + above), str(error))
        raise RuntimeError(reason) from None
    return tabulate(model, settings, reward_names)


def _field(header: str, keyword: str) -> str:
    """The line after a keyword, or nothing."""
    found = re.search(rf"^@{keyword}\n([^@\n]*)", header, re.MULTILINE)
    return found[1] if found else ""


def _require_count(header: str, body: str, items: str, word: str, limit: limits.Limit) -> int:
    """How many lines begin with `word`. Storm would make up the rest of a file that was cut short."""
    count, declared = body.count(f"\n{word} "), _field(header, f"nr_{items}").strip()
    limits.require(count, limit, items)
    if declared and declared != str(count):
        raise ModelError(f"@nr_{items} is {declared:.20}, but {count:,} lines begin with {word!r}")
    return count


def _reward_names(header: str, body: str) -> list[str]:
    """A name for each number between the brackets of a line. One without a name is called by its position."""
    brackets = set(re.findall(r"^(?:state|action) \S+ (?:\{[0-9]+\} )?\[(.*?)\]", body, re.MULTILINE))
    count = max((text.count(",") + 1 for text in brackets), default=0)
    # Storm writes a space after each name, even an empty one.
    names = re.split(r"[ \t]", _field(header, "reward_models"))
    if len(names) > count:
        names = list(filter(None, names))
    names = (names + [""] * count)[:count]
    return [name or str(position) for position, name in enumerate(names, 1)]
