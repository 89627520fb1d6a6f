"""Having the model checker Storm read a file in its own DRN format, in exact numbers.

DRN lists a model state by state. A header of keywords such as `@type` ends with `@model`, and the body is:

    state 0 {observation} [rewards] labels
        action go [rewards]
            1 : 0.5

Storm misreads some layouts, and makes up the rest of a file that is cut short. So the text is tidied and
checked first.
"""

from __future__ import annotations

import re
from pathlib import Path

from exactpsr import limits
from exactpsr.errors import ModelError
from exactpsr.formats.prism.tables import BuildRequest, StormTables, require_readable_type, tabulate

# Storm reads only its own layout rightly: of `10: 1` it takes the target 1, and it takes rewards that follow
# a label for further labels. So these replacements are made, in order.
_LAYOUT_REPAIRS = (
    # `target : probability`
    (r"^[ \t]*+(?![0-9]+ : \S)([0-9]+)[ \t]*:[ \t]*", r"\1 : "),
    # One space on each side of a state's number or an action's name.
    (r"^[ \t]*(state|action)[ \t]+([^\s{\[]+)[ \t]*", r"\1 \2 "),
    # The observation comes first on a state's line,
    (r'^(state \S+ )((?:"[^"\n]*"|[^"\n{])*)(\{[0-9]+\})[ \t]*', r"\1\3 \2"),
    # and then the rewards, before any label.
    (r'^(state \S+ (?:\{[0-9]+\} )?+)((?:"[^"\n]*"|[^"\n\[])+)(\[[^]\n]*\])', r"\1\3 \2"),
)


def build_drn(request: BuildRequest, path: Path) -> StormTables:
    """The model in a DRN file. The tidied text is written to `path`."""
    import stormpy

    text = request.text
    for pattern, replacement in _LAYOUT_REPAIRS:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    header, marker, body = "\n".join(map(str.rstrip, text.split("\n"))).partition("\n@model")
    # What to add to a line's number in the body, to get its number in the file.
    lines_above = header.count("\n") + 2
    if kind := re.search(r"^@type: (\w[\w ]*)", header, re.MULTILINE):
        require_readable_type(kind[1])
    _counted_lines(header, body, "states", "state", limits.STATES)
    choices = _counted_lines(header, body, "choices", "action", limits.TABLE_ENTRIES)
    if cut_short := re.search(r"^[ \t]*[0-9]+ :$", body, re.MULTILINE):
        line = lines_above + body.count("\n", 0, cut_short.start())
        raise ModelError(f"line {line}: a transition has no probability")
    if not re.search(r"^state .*\binit\b", body, re.MULTILINE):
        raise ModelError("no state has the label init")

    # These two fields are written afresh. Storm needs a name for each reward, and reads no actions' names
    # without the count of choices, which older files lack.
    reward_names = _reward_names(header, body)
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
        reason = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + lines_above), str(error))
        raise RuntimeError(reason) from None
    return tabulate(model, request.settings, reward_names)


def _field(header: str, keyword: str) -> str:
    """The line after a keyword of the header, or an empty text."""
    found = re.search(rf"^@{keyword}\n([^@\n]*)", header, re.MULTILINE)
    return found[1] if found else ""


def _counted_lines(header: str, body: str, items: str, word: str, limit: limits.Limit) -> int:
    """How many lines of the body begin with `word`, which must be as many `items` as the header declares."""
    count, declared = body.count(f"\n{word} "), _field(header, f"nr_{items}").strip()
    limits.require(count, limit, items)
    if declared and declared != str(count):
        raise ModelError(f"@nr_{items} is {declared:.20}, but {count:,} lines begin with {word!r}")
    return count


def _reward_names(header: str, body: str) -> list[str]:
    """A name for each number between the brackets of a line. One without a name is called by its position."""
    brackets = set(re.findall(r"^(?:state|action) \S+ (?:\{[0-9]+\} )?\[(.*?)\]", body, re.MULTILINE))
    count = max((text.count(",") + 1 for text in brackets), default=0)
    # Storm writes a space after each name, even an empty one. If that gives too many, spaces are only spaces.
    names = re.split(r"[ \t]", _field(header, "reward_models"))
    if len(names) > count:
        names = list(filter(None, names))
    names = (names + [""] * count)[:count]
    return [name or str(position) for position, name in enumerate(names, 1)]
