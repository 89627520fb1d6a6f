"""Linear models as Python users have them: arrays in a dict or a tuple, in floats or exact."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Integral, Rational
from typing import Any

from flint import fmpq
from numpy.typing import NDArray

from exactpsr.algebra.sparse import SparseMatrix, Vector
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.errors import ModelError
from exactpsr.model.alphabet import excerpt, numbered, some
from exactpsr.model.dynamics import Dynamics
from exactpsr.model.float_arrays import as_array, as_vector, check_shape, check_shapes, step_names
from exactpsr.model.floats import FloatSystem, paper_to_linear
from exactpsr.model.rewards import Rewards
from exactpsr.model.system import LinearSystem

LINEAR = ("initial", "operators", "final")
PAPER = ("M_ao", "m_ao", "initial")
NAMES = ("actions", "observations")
_FIELDS = tuple(field.name for field in fields(FloatSystem))
KEYS = frozenset(_FIELDS + PAPER)


def as_candidate(candidate: Any) -> FloatSystem | LinearSystem:
    """Like `as_float_model`, but arrays of fractions (`Fraction`, SymPy or FLINT) give an exact system."""
    parts = _parts(candidate)
    arrays = [parts[key] for key in _form(parts)]
    rewards = [] if parts.get("rewards") is None else [as_array(parts["rewards"], "rewards")]
    if not any(array.dtype == object for array in arrays) or not all(map(_is_exact, arrays + rewards)):
        return _float_model(parts)
    if _form(parts) == PAPER:
        arrays = list(paper_to_linear(*(array.astype(object) for array in arrays)))
    initial, operators, final = as_vector(arrays[0]), arrays[1], as_vector(arrays[2])
    check_shapes(initial.shape, operators.shape, "operators")
    check_shape(final.shape, initial.shape, "final")
    size = len(initial)
    dynamics = tuple(
        Dynamics.from_operators([SparseMatrix.from_rows(list(map(_exact, rows)), size) for rows in action])
        for action in operators
    )
    names = step_names(parts.get("actions"), parts.get("observations"), operators.shape)
    if rewards:
        check_shape(rewards[0].shape, (len(operators), size - (_form(parts) == PAPER)), "rewards")
    return LinearSystem(
        numbered(size),
        *names,
        _exact(initial),
        dynamics,
        _exact(final),
        "candidate",
        Rewards.by_state(list(map(_exact, rewards[0]))) if rewards else None,
        None if parts.get("discount") is None else to_discount(parts["discount"]),
        has_hidden_states=False,
    )


def as_float_model(candidate: Any) -> FloatSystem:
    """A checked model from any of these:

    - a `FloatModel`;
    - a mapping, such as `numpy.load` gives, with `initial`, `operators` and `final`, or with `M_ao`, `m_ao`
      and `initial`, and optionally the names `actions` and `observations`;
    - a tuple of either three arrays, in that order.

    `operators`, `M_ao` and `m_ao` may themselves be mappings from (action, observation) pairs.
    """
    return _float_model(_parts(candidate))


def _float_model(parts: dict[str, Any]) -> FloatSystem:
    if _form(parts) == PAPER:
        return FloatSystem.from_paper(**parts)
    return FloatSystem.from_arrays(**parts)


def require_known(keys: Iterable[object]) -> None:
    """Refuse arrays that would have no effect: a misspelt name, or one form of the model beside the other."""
    given = list(keys)
    if unknown := [excerpt(str(key)) for key in given if key not in KEYS]:
        raise ModelError(
            f"the candidate has {some(unknown)}, which no model has: name its arrays {', '.join(LINEAR)} "
            f"(or {', '.join(PAPER)}), and add only {', '.join(sorted(KEYS - {*LINEAR, *PAPER}))}"
        )
    linear, paper = ([key for key in form if key in given and key != "initial"] for form in (LINEAR, PAPER))
    if linear and paper:
        raise ModelError(
            f"the candidate has {' and '.join(paper)} beside {' and '.join(linear)}, which are two forms of "
            f"a model: give {', '.join(LINEAR)}, or else {', '.join(PAPER)}"
        )


def _form(parts: Mapping[str, Any]) -> tuple[str, ...]:
    """The names of the three arrays of the form that the candidate is in."""
    return PAPER if "M_ao" in parts or "m_ao" in parts else LINEAR


def _parts(candidate: Any) -> dict[str, Any]:
    """The candidate's arrays and names by their keys, however it was given."""
    if isinstance(candidate, FloatSystem):
        parts = {key: getattr(candidate, key) for key in _FIELDS}
    elif isinstance(candidate, Mapping):
        require_known(candidate)
        try:
            parts = dict(candidate)
        except ValueError as error:
            raise ModelError(f"the candidate's arrays cannot be read ({error})") from None
    elif isinstance(candidate, tuple | list) and len(candidate) == 3:
        first = candidate[0]
        axes = None if isinstance(first, Mapping) else as_array(first, "the first array").ndim
        if axes == 3:
            raise ModelError(
                "the first array has 3 axes: for (T, O, start), pass System.from_arrays(T, O, start)"
            )
        is_paper = axes is None or axes > 2
        parts = dict(zip(PAPER if is_paper else LINEAR, candidate, strict=True))
    else:
        raise ModelError(
            f"a candidate is a model, a path, or the arrays ({', '.join(LINEAR)}) or ({', '.join(PAPER)}) "
            f"in a tuple or a dict, not this {type(candidate).__name__}"
            + (". To judge a function that predicts, use exactpsr.score" if callable(candidate) else "")
        )
    if missing := [key for key in _form(parts) if key not in parts]:
        raise ModelError(
            f"the candidate has no {some(missing)}: it needs {', '.join(LINEAR)}, or else {', '.join(PAPER)}"
        )
    for key in _form(parts):
        table = _tabulate(parts, key) if isinstance(parts[key], Mapping) else parts[key]
        parts[key] = as_array(table, key)
    return parts


def _tabulate(parts: dict[str, Any], key: str) -> list[list[Any]]:
    """A mapping from (action, observation) pairs as nested lists. Names that it brings go into `parts`."""
    pairs = parts[key]
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise ModelError(f"the keys of {key} must be (action, observation) pairs")
    axes: list[Any] = []
    for kind, items in zip(NAMES, zip(*pairs, strict=True), strict=True):
        distinct = list(dict.fromkeys(items))
        if all(isinstance(item, Integral) for item in distinct):
            axes.append(sorted(distinct))
            parts.setdefault(kind, axes[-1])
        else:
            axes.append(parts.setdefault(kind, distinct))
            if unknown := set(distinct) - set(axes[-1]):
                raise ModelError(f"{key} has {kind} that are not listed: {some(sorted(map(str, unknown)))}")
    try:
        return [[as_array(pairs[a, o], f"{key}[{a!r}, {o!r}]") for o in axes[1]] for a in axes[0]]
    except KeyError as error:
        raise ModelError(
            f"{key} has no entry for {error}: give zeros for a step that cannot happen"
        ) from None


def _is_exact(array: NDArray[Any]) -> bool:
    return all(isinstance(entry, Rational | fmpq) for entry in array.flat)


def _exact(entries: NDArray[Any]) -> Vector:
    return {i: fmpq(int(entry.numerator), int(entry.denominator)) for i, entry in enumerate(entries) if entry}
