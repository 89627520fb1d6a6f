"""Every call to stormpy: building a model exactly, and copying it into plain lists.

A file is built in a process of its own. Storm logs to standard output, ignores Ctrl-C, and ends its
process on a division by zero; none of that then reaches the user's.
"""

from __future__ import annotations

import os
import pickle
import re
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from exactpsr import limits
from exactpsr.errors import ExactPSRError, InputError, LimitError, ModelError

# The setting that chooses among a model's rewards. It is a keyword of PRISM, so no constant has this name.
REWARDS = "rewards"
_KINDS = ("DTMC", "MDP", "POMDP")
_OBSERVABLE = re.compile(r'\bobservable\s*"(\w+)"\s*=([^;]*);')
_SYNTAX_ERROR = re.compile(r"Parsing error at (\d+):(\d+):\s*(.*?), here:.*", re.DOTALL)


class Tables(NamedTuple):
    """A Storm model. A *choice* is one action in one state, and a *code* is an index into `numbers`."""

    is_chain: bool
    states: list[str]
    starts: list[int]
    observations: list[str]
    observation_of_state: list[int]
    # A state's choices follow one another, and so do a choice's entries.
    choice_counts: list[int]
    choice_labels: list[str]
    entry_counts: list[int]
    entry_targets: list[int]
    entry_codes: list[int]
    # The reward that was read comes first. Each list of its codes is empty if the model has none.
    reward_names: list[str]
    state_rewards: list[int]
    choice_rewards: list[int]
    numbers: list[str]
    parameters: list[str]
    # The settings that the model had a use for.
    used: list[str]


def build(text: str, settings: Mapping[str, str], is_drn: bool) -> Tables:
    """The model in a PRISM program or a DRN file. A setting is `true`, `false`, a fraction or a name."""
    if find_spec("stormpy") is None:
        raise InputError("reading PRISM and DRN files needs stormpy: pip install 'exactpsr[prism]'")
    with TemporaryDirectory() as folder:
        child = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((Path(folder), text, dict(settings), is_drn, limits.STATES)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        if child.returncode == -signal.SIGFPE:
            raise ModelError("an expression divides by zero, in a state that can be reached")
        if child.returncode == -signal.SIGKILL:
            raise LimitError("Storm was killed while it built the model, most likely for lack of memory")
        if child.returncode:
            last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ModelError(f"Storm failed on this model: {last_words or f'status {child.returncode}'}")
        answer: Tables | ExactPSRError = pickle.loads(Path(folder, "answer").read_bytes())
    if isinstance(answer, ExactPSRError):
        raise answer
    return answer


def serve() -> None:
    """The other end of `build`."""
    folder, text, settings, is_drn, limits.STATES = pickle.load(sys.stdin.buffer)
    answer: Tables | ExactPSRError
    try:
        answer = (_build_drn if is_drn else _build_program)(folder / "model", text, settings)
    except ExactPSRError as error:
        answer = error
    except MemoryError:
        answer = LimitError("Storm ran out of memory while it built the model")
    except (RuntimeError, ValueError) as error:
        reason = re.sub(r"^\w+Exception: ", "", str(error)).replace(str(folder / "model"), "the file")
        reason = " ".join(_SYNTAX_ERROR.sub(r"line \1, column \2: \3", reason).split())
        answer = ModelError("".join(filter(str.isprintable, reason[:400])))
    (folder / "answer").write_bytes(pickle.dumps(answer))


def tabulate(model: Any, settings: Mapping[str, str], reward_names: Sequence[str] = ()) -> Tables:
    """Copy a sparse stormpy model. The first of `reward_names` is read, unless a setting names another."""
    if not getattr(model, "is_sparse_model", False) or model.supports_uncertainty:
        raise ModelError(
            "a stormpy model must be a sparse one, as from stormpy.build_model, without intervals"
        )
    if not (model.is_exact or model.supports_parameters):
        raise ModelError("this stormpy model holds floats: use stormpy.build_model[stormpy.Rational]")
    _require_kind(model.model_type)
    limits.require(model.nr_states, limits.STATES, "states")
    limits.require(model.nr_transitions, limits.TABLE_ENTRIES, "transitions")
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    matrix, targets, entry_codes = model.transition_matrix, [], []
    for entry in matrix:
        targets.append(entry.column)
        entry_codes.append(codes[str(entry.value)])
    rewards = _chosen_first(reward_names or sorted(model.reward_models), settings)
    state_rewards, choice_rewards = _rewards(model.reward_models[rewards[0]]) if rewards else ([], [])
    state_codes = [codes[str(reward)] for reward in state_rewards]
    choice_codes = [codes[str(reward)] for reward in choice_rewards]
    columns = _columns(model.state_valuations) if model.has_state_valuations() else {}
    states = _names(columns, range(model.nr_states))
    observations, seen = states, list(range(model.nr_states))
    if model.is_partially_observable:
        observations, seen = _observations(model, columns)
    return Tables(
        is_chain=not model.is_nondeterministic_model,
        states=states,
        starts=list(model.initial_states),
        observations=observations,
        observation_of_state=seen,
        choice_counts=list(map(model.get_nr_available_actions, range(model.nr_states)))
        if model.is_nondeterministic_model
        else [1] * model.nr_states,
        choice_labels=_choice_labels(model),
        entry_counts=[len(matrix.get_row(choice)) for choice in range(matrix.nr_rows)],
        entry_targets=targets,
        entry_codes=entry_codes,
        reward_names=rewards,
        state_rewards=state_codes,
        choice_rewards=choice_codes,
        numbers=list(codes),
        parameters=sorted(symbol.name for symbol in model.collect_all_parameters())
        if model.supports_parameters
        else [],
        used=[REWARDS] if rewards and REWARDS in settings else [],
    )


def _build_drn(path: Path, text: str, settings: Mapping[str, str]) -> Tables:
    import stormpy

    # Storm refuses spaces at the end of a line.
    text = "\n".join(map(str.rstrip, text.split("\n")))

    def header(keyword: str) -> list[str]:
        found = re.search(rf"^@{keyword}[ \t]*\n([^@\n]*)", text, re.MULTILINE)
        return found[1].split() if found else []

    for keyword, limit in (("states", limits.STATES), ("choices", limits.TABLE_ENTRIES)):
        for size in filter(str.isdecimal, header(f"nr_{keyword}")):
            limits.require(int(size[:20]), limit, keyword)
    path.write_text(text, encoding="utf-8")
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    is_parametric = header("parameters") or re.search(r"^@value_type: parametric", text, re.MULTILINE)
    number_type = stormpy.RationalFunction if is_parametric else stormpy.Rational
    model = stormpy.build_model_from_drn[number_type](path, options=options)
    return tabulate(
        model, settings, [name for name in header("reward_models") if name in model.reward_models]
    )


def _build_program(path: Path, text: str, settings: Mapping[str, str]) -> Tables:
    import stormpy

    def parse(source: str) -> Any:
        path.write_text(source, encoding="utf-8")
        return stormpy.parse_prism_program(path, prism_compatibility=True, simplify=False)

    _require_kind(parse(text).model_type)
    # Storm 2.0 reports wrong values for named observables and hides their expressions, so each one is
    # repeated in a label, whose expression it does show.
    observables = dict(_OBSERVABLE.findall(re.sub("//.*", "", text)))
    labels = (f'\nlabel "exactpsr_{name}" = ({body}) = ({body});' for name, body in observables.items())
    program = parse(text + "".join(labels))
    undefined = program.get_undefined_constants()
    constants = {c.name: _constant(c, settings[c.name]) for c in undefined if c.name in settings}
    program = stormpy.instantiate_constants(program, constants)[0]
    _require_constants(program)
    rewards = _chosen_first([reward.name for reward in program.reward_models], settings)
    model = _explore(program, rewards[0] if rewards else "")
    if model.labeling.contains_label("out_of_bounds"):
        # Storm's checks name the update. They are not on from the start, as they also refuse rounded rows.
        _explore(stormpy.instantiate_constants(parse(text), constants)[0], checks=True)
        raise ModelError("an update takes a variable out of its range")
    tables = tabulate(model, settings, rewards)
    if observables and model.is_partially_observable:
        expressions = {
            name: program.get_label_expression(f"exactpsr_{name}").get_operand(0) for name in observables
        }
        observations, seen = _observations(model, _columns(model.state_valuations), expressions)
        tables = tables._replace(observations=observations, observation_of_state=seen)
    return tables._replace(used=[*tables.used, *constants])


def _require_kind(kind: Any) -> None:
    if kind.name not in _KINDS:
        raise ModelError(f"the model's type is {kind.name}, but only {', '.join(_KINDS)} are read")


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


def _chosen_first(names: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    chosen = settings.get(REWARDS)
    if names and chosen is not None and chosen not in names:
        raise ModelError(f"there are no rewards called {chosen!r:.60}; they are {', '.join(names)}")
    return sorted(names, key=lambda name: name != chosen)


def _rewards(rewards: Any) -> tuple[list[Any], list[Any]]:
    """The reward of each state, and of each choice."""
    if rewards.has_transition_rewards:
        raise ModelError("rewards on transitions are not read: give them to states or to choices")
    return (
        rewards.state_rewards if rewards.has_state_rewards else [],
        rewards.state_action_rewards if rewards.has_state_action_rewards else [],
    )


def _choice_labels(model: Any) -> list[str]:
    labels = [""] * model.nr_choices
    if model.is_nondeterministic_model and model.has_choice_labeling():
        for label in sorted(model.choice_labeling.get_labels()):
            for choice in model.choice_labeling.get_choices(label):
                labels[choice] = f"{labels[choice]}+{label}" if labels[choice] else label
    return labels


def _observations(
    model: Any, columns: Mapping[str, Sequence[object]], expressions: Mapping[str, Any] | None = None
) -> tuple[list[str], list[int]]:
    """The names of a POMDP's observations, in the order of their values, and each state's observation.

    `columns` holds each variable's value in each state, and `expressions` the named observables.
    """
    import stormpy

    seen = model.observations
    example_of = dict(sorted({observation: state for state, observation in enumerate(seen)}.items()))
    examples = list(example_of.values())
    shown = model.observation_valuations.get_all_variables() if model.has_observation_valuations() else ()
    values = {v.name: [columns[v.name][state] for state in examples] for v in shown if v.name in columns}
    for name, expression in (expressions or {}).items():
        manager = expression.manager
        declare = (
            manager.declare_boolean_variable
            if expression.has_boolean_type()
            else manager.declare_integer_variable
        )
        variable = declare(f"exactpsr_{name}")
        evaluator = stormpy.models.ValuationTransformer(model.state_valuations.select_entities(examples))
        evaluator.add_expression(variable, expression)
        values[name] = evaluator.build(False).get_values_states(variable)
    names = _names(values, example_of)
    keys = list(zip(*(values[name] for name in sorted(values)), example_of, strict=True))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    position_of = {keys[index][-1]: position for position, index in enumerate(order)}
    return [names[index] for index in order], [position_of[observation] for observation in seen]


def _columns(valuations: Any) -> dict[str, Sequence[object]]:
    """Each variable's value in each state, but for the flag that Storm adds for `_explore`."""
    variables = (
        variable for variable in valuations.get_all_variables() if variable.name != "_OutOfBoundsBit"
    )
    return {variable.name: valuations.get_values_states(variable) for variable in variables}


def _names(columns: Mapping[str, Sequence[object]], numbers: Iterable[int]) -> list[str]:
    """Names such as `lit=true&x=2`, or Storm's numbers if the values do not tell the items apart."""
    parts = []
    for name in sorted(columns):
        spelling = {value: f"{name}={str(value).lower()}" for value in set(columns[name])}
        parts.append(map(spelling.__getitem__, columns[name]))
    names = list(map("&".join, zip(*parts, strict=True)))
    return names if names and len(set(names)) == len(names) else list(map(str, numbers))
