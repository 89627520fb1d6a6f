"""Linear models as Python users have them: arrays in a dict or a tuple, in floats or exact.

A *candidate* is a model that is given to be judged. It has three arrays, in one of two *forms*:

- linear: `initial`, `operators` and `final`, whose product is the probability of a sequence;
- as papers write a PSR: `M_ao`, `m_ao` and `initial`. See `FloatSystem.from_paper`.

It may add names, rewards and the other fields of a `FloatSystem`. Its *parts* are all of these, by key.
"""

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
_FIELDS = tuple(field.name for field in fields(FloatSystem))
KEYS = frozenset(_FIELDS + PAPER)


def as_candidate(candidate: Any) -> FloatSystem | LinearSystem:
    """A checked model from anything that `as_float_model` takes.

    It is exact if its arrays hold fractions (`Fraction`, SymPy's or FLINT's) and no floats. Arrays of
    integers alone count as floats.
    """
    parts = _parts(candidate)
    arrays = [parts[key] for key in _form(parts)]
    rewards = None if parts.get("rewards") is None else as_array(parts["rewards"], "rewards")
    has_fractions = any(array.dtype == object for array in arrays)
    if has_fractions and all(map(_is_exact, arrays)) and (rewards is None or _is_exact(rewards)):
        return _exact_model(parts, rewards)
    return _float_model(parts)


def _exact_model(parts: dict[str, Any], rewards: NDArray[Any] | None) -> LinearSystem:
    is_paper, arrays = _form(parts) == PAPER, [parts[key].astype(object) for key in _form(parts)]
    initial, operators, final = paper_to_linear(*arrays) if is_paper else arrays
    initial, final = as_vector(initial), as_vector(final)
    check_shapes(initial.shape, operators.shape, "operators")
    check_shape(final.shape, initial.shape, "final")
    size = len(initial)
    dynamics = tuple(
        Dynamics.from_operators([SparseMatrix.from_rows(list(map(_exact, rows)), size) for rows in action])
        for action in operators
    )
    names = step_names(parts.get("actions"), parts.get("observations"), operators.shape)
    if rewards is not None:
        # `paper_to_linear` has added a dimension, for which the user gives no reward.
        check_shape(rewards.shape, (len(operators), size - 1 if is_paper else size), "rewards")
    return LinearSystem(
        numbered(size),
        *names,
        _exact(initial),
        dynamics,
        _exact(final),
        name="candidate",
        rewards=None if rewards is None else Rewards.by_state(list(map(_exact, rewards))),
        discount=None if parts.get("discount") is None else to_discount(parts["discount"]),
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
    return FloatSystem.from_paper(**parts) if _form(parts) == PAPER else FloatSystem.from_arrays(**parts)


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
        # The first array tells the form: `initial` has one or two axes, and `M_ao` four, as a mapping too.
        first = candidate[0]
        axes = 4 if isinstance(first, Mapping) else as_array(first, "the first array").ndim
        if axes == 3:
            raise ModelError(
                "the first array has 3 axes: for (T, O, start), pass System.from_arrays(T, O, start)"
            )
        parts = dict(zip(PAPER if axes > 2 else LINEAR, candidate, strict=True))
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
    """`parts[key]`, a mapping from (action, observation) pairs, as nested lists `[action][observation]`.

    Integers among the keys are sorted. Names follow the list of them in `parts`, or else their own order.
    Where `parts` has no such list, it is given this one.
    """
    pairs = parts[key]
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise ModelError(f"the keys of {key} must be (action, observation) pairs")
    axes: list[Any] = []  # the actions in order, then the observations
    for kind, items in zip(("actions", "observations"), zip(*pairs, strict=True), strict=True):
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
    """An array of integers and fractions as a sparse vector."""
    return {i: fmpq(int(entry.numerator), int(entry.denominator)) for i, entry in enumerate(entries) if entry}
