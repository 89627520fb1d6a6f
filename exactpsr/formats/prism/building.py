"""Having Storm build a PRISM program or a DRN file, in exact numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from exactpsr import limits
from exactpsr.errors import LimitError, ModelError
from exactpsr.formats.prism.tables import Tables, chosen_first, require_kind, tabulate

_OBSERVABLE = re.compile(r'\bobservable\s*"(\w+)"\s*=([^;]*);')


def build_drn(path: Path, text: str, settings: Mapping[str, str]) -> Tables:
    """The model in a DRN file. Storm reads only files, so the text is written to `path`."""
    import stormpy

    # Storm refuses spaces at the end of a line.
    text = "\n".join(map(str.rstrip, text.split("\n")))

    def header(keyword: str) -> list[str]:
        found = re.search(rf"^@{keyword}[ \t]*\n([^@\n]*)", text, re.MULTILINE)
        return found[1].split() if found else []

    def count(word: str) -> int:
        return len(re.findall(rf"^[ \t]*{word} ", text, re.MULTILINE))

    if kind := re.search(r"^@type: (\w[\w ]*)", text, re.MULTILINE):
        require_kind(kind[1])
    for items, word, limit in (
        ("states", "state", limits.STATES),
        ("choices", "action", limits.TABLE_ENTRIES),
    ):
        for size in filter(str.isdecimal, header(f"nr_{items}")):
            limits.require(int(size[:20]), limit, items)
            # Storm would make up the rest of a file that was cut short.
            if int(size[:20]) != count(word):
                raise ModelError(f"@nr_{items} is {size:.20}, but {count(word):,} lines begin with {word!r}")
    if not re.search(r"^[ \t]*state .*\binit\b", text, re.MULTILINE):
        raise ModelError("no state has the label init")
    above = text.partition("\n@model")[0].count("\n") + 2
    if not header("nr_choices"):
        # Older files lack this count, without which Storm reads no labels.
        text = text.replace("\n@model", f"\n@nr_choices\n{count('action')}\n@model", 1)
    path.write_text(text, encoding="utf-8")
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    is_parametric = header("parameters") or re.search(r"^@value_type: parametric", text, re.MULTILINE)
    number_type = stormpy.RationalFunction if is_parametric else stormpy.Rational
    try:
        model = stormpy.build_model_from_drn[number_type](path, options=options)
    except RuntimeError as error:
        # Storm counts lines from @model.
        reason = re.sub(r"(?<=line )\d+", lambda number: str(int(number[0]) + above), str(error))
        raise RuntimeError(reason) from None
    return tabulate(
        model, settings, [name for name in header("reward_models") if name in model.reward_models]
    )


def build_program(path: Path, text: str, settings: Mapping[str, str]) -> Tables:
    """The model of a PRISM program. Storm reads only files, so the text is written to `path`."""
    import stormpy

    def parse(source: str) -> Any:
        path.write_text(source, encoding="utf-8")
        return stormpy.parse_prism_program(path, prism_compatibility=True, simplify=False)

    if kind := re.match(r"(?:\s|//.*)*+(smg|p?o?pta)\b", text):
        # stormpy has no name for these types.
        require_kind(kind[1].upper())
    require_kind(parse(text).model_type.name)
    # Storm 2.0 reports wrong values for named observables and hides their expressions, so each one is
    # repeated in a label, whose expression it does show.
    observables = dict(_OBSERVABLE.findall(re.sub("//.*", "", text)))
    labels = (f'\nlabel "exactpsr_{name}" = ({body}) = ({body});' for name, body in observables.items())
    program = parse(text + "".join(labels))
    undefined = program.get_undefined_constants()
    constants = {c.name: _constant(c, settings[c.name]) for c in undefined if c.name in settings}
    program = stormpy.instantiate_constants(program, constants)[0]
    _require_constants(program)
    rewards = chosen_first([reward.name for reward in program.reward_models], settings)
    model = _explore(program, rewards[0] if rewards else "")
    if model.labeling.contains_label("out_of_bounds"):
        # Storm's checks name the update. They are not on from the start, as they also refuse rounded rows.
        _explore(stormpy.instantiate_constants(parse(text), constants)[0], checks=True)
        raise ModelError("an update takes a variable out of its range")
    expressions = {
        name: program.get_label_expression(f"exactpsr_{name}").get_operand(0) for name in observables
    }
    tables = tabulate(model, settings, rewards, expressions)
    return tables._replace(used=[*tables.used, *constants])


def _constant(constant: Any, value: str) -> Any:
    import stormpy

    is_truth = value in ("true", "false")
    if constant.type.is_boolean and is_truth:
        return value == "true"
    if constant.type.is_integer and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)
    if constant.type.is_rational and not is_truth:
        return stormpy.Rational(value)
    wanted = "a number" if constant.type.is_rational else "a whole number"
    raise ModelError(
        f"{constant.name} must be {'true or false' if constant.type.is_boolean else wanted}, not {value:.40}"
    )


def _require_constants(program: Any) -> None:
    """Only a probability or a reward may be left open, to become a parameter."""
    undefined = program.get_undefined_constants()
    needed = [constant for constant in undefined if not constant.type.is_rational]
    if not needed and not program.undefined_constants_are_graph_preserving:
        needed = undefined
    if needed:
        settings = ",".join(f"{constant.name}=…" for constant in needed)
        raise ModelError(f"these constants need values: use --set {settings} (values= in Python)")


def _explore(program: Any, reward: str = "", checks: bool = False) -> Any:
    """The model of the states that can be reached, with the reward of this name, or else with all."""
    import stormpy

    number_type = stormpy.RationalFunction if program.has_undefined_constants else stormpy.Rational
    options = stormpy.BuilderOptions(stormpy.parse_property(f'R{{"{reward}"}}=? [C]') if reward else None)
    options.set_build_choice_labels()
    options.set_build_state_valuations()
    options.set_build_observation_valuations()
    options.set_build_all_reward_models(not reward)
    # Without this state, a variable that leaves its range wraps round in silence.
    options.set_add_out_of_bounds_state(not checks)
    options.set_exploration_checks(checks)
    exploration = stormpy.developer.ExplicitModelBuilderOptions[number_type]()
    exploration.exploration_state_limit = limits.STATES + 1
    description = stormpy.io.SymbolicModelDescription(program)
    model = stormpy.developer.build_sparse_model[number_type](description, options, exploration)
    if model.nr_states > limits.STATES:
        raise LimitError(f"more than {limits.STATES:,} states can be reached: that is the limit")
    return model
