"""Certificates in files, and the `check` function that users call."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.builders.numbers.python_values import to_discount
from exactpsr.certificate import checker, encoding, fast
from exactpsr.certificate.encoding import Record
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, read_bytes, write_text
from exactpsr.model.system import LinearSystem

# The reference checker or the fast one. It returns what a certificate proves, or raises `RefusedError`.
Checker = Callable[[Record], str]


@dataclass(frozen=True)
class Check:
    """What a checker said of a certificate. It is truthy if the certificate was accepted.

    Attributes
    ----------
    accepted : bool
        Whether the evidence proves every claim.
    summary : str
        What was proved, or why the certificate was refused.
    malformed : bool
        Whether the input was not a well-formed certificate at all.
    rule : str or None
        The name that proofs/specification.md gives the rule that was broken, if one was.
    matched : tuple of str
        Which of the certificate's systems, "model" and "candidate", are the model that was given.

    Examples
    --------
    >>> import exactpsr
    >>> result = exactpsr.check(exactpsr.analyze("tiger").certificate | {"rank": 1})
    >>> result.accepted, result.rule, result.summary
    (False, 'rank', 'rank should be 2, not 1')
    """

    accepted: bool
    summary: str
    malformed: bool = False
    rule: str | None = field(default=None, repr=False)
    matched: tuple[str, ...] = field(default=(), repr=False)

    def __bool__(self) -> bool:
        return self.accepted


def check(
    certificate: Record | PathLike, model: System | PathLike | None = None, *, reference: bool = False
) -> Check:
    """Check that a certificate's evidence proves its claims, with code that shares nothing with the search.

    Parameters
    ----------
    certificate : dict or path
        The `certificate` of a result, or a file that holds one.
    model : System, path or bundled name, optional
        Also check that the certificate is about this model: the same names, vectors and operators.
    reference : bool
        Use the reference checker. It gives the same verdict, in plain Python, and is slow on large models.

    Returns
    -------
    Check
        Truthy if the certificate is accepted.

    Notes
    -----
    A certificate about two models may match `model` on either side, and the result says which.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.check(exactpsr.analyze("tiger", memory=0).certificate, model="tiger").summary
    'rank 2, any-start rank 2'
    """
    run: Checker = checker.check if reference else fast.check
    system = None if model is None else load(model)
    try:
        with fast.without_collection():
            record: checker.Json = certificate
            if isinstance(certificate, str | os.PathLike):
                record = checker.parse(read_bytes(certificate))
        summary = run(record)
    except checker.RefusedError as refusal:
        is_malformed = isinstance(refusal, checker.MalformedError)
        return Check(False, _printable(str(refusal)), is_malformed, refusal.rule)
    return (
        Check(True, _printable(summary)) if system is None else _against_model(record, summary, system, run)
    )


def _against_model(record: Record, summary: str, system: System, run: Checker) -> Check:
    """The answer on a certificate that is accepted with this summary, if it must also be about `system`."""
    sides = [side for side in ("model", "candidate") if side in record]
    matched = tuple(side for side in sides if _describes(record[side], system, run))
    if not matched and _is_about_free_step(record, system, run):
        summary += f"; its model is {system.name} with the free first step, which is paid for in its rewards"
        matched = ("model",)
    if not matched:
        failure = "its model is not" if len(sides) == 1 else "neither its model nor its candidate is"
        return Check(False, f"the certificate is sound, but {failure} {system.name}")
    if len(sides) > 1:
        summary += f"; {system.name} is the certificate's {' and its '.join(matched)}"
    return Check(True, _printable(summary), matched=matched)


def save_certificate(certificate: Record | None, path: PathLike) -> None:
    """Write a certificate as JSON, with one line for each claim.

    Parameters
    ----------
    certificate : dict
        The `certificate` of a result.
    path : str or path
        The file to write. A name that ends in `.gz` is compressed.

    Examples
    --------
    >>> import exactpsr
    >>> exactpsr.save_certificate(exactpsr.analyze("tiger").certificate, "proof.json")
    >>> exactpsr.check("proof.json").accepted
    True
    """
    if certificate is None:
        raise InputError("this result has no certificate")
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}'
        for key, value in certificate.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _printable(text: str) -> str:
    """The text without control characters, which a certificate's names could bring to a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _is_about_free_step(record: Record, system: System, run: Checker) -> bool:
    """Whether the certificate is of a policy's value on `system`, if that has a *free step*.

    That is a first step which only shows an observation, and is not discounted. The checker discounts every
    step, so the certificate holds `system` with its rewards divided by the discount, and would not match it.
    """
    from exactpsr.policies.task import Task

    if not record["kind"].startswith("value") or not (system.first_seen or system.has_free_step):
        return False
    task = Task(system, to_discount(record["discount"]), horizon=None)
    return _describes(record["model"], task.without_free_step.model, run)


def _describes(record: Record, system: LinearSystem, run: Checker) -> bool:
    """Whether a model in a certificate is `system`, however its operators are factored.

    The names, the start, the final vector and every `G[a,o]` must agree, as must any rewards that it has.
    """
    own = encoding.model(system, rewards=system.rewards is not None and record.get("rewards") is not None)
    if own == record:
        return True
    if any(own[key] != record.get(key) for key in ("states", "actions", "observations", "parameters")):
        return False
    # The same operators may be factored otherwise, so the checker compares them. Evidence of equivalence is a
    # space of pairs (column of one model, column of the other) that the operators keep, and on which the
    # starts agree. The space of all pairs (v, v) passes just when the two agree entry by entry. Its basis is
    # [I | I], given as the pivots of the first half and the sparse matrix `rest`, whose entries are all "1".
    size = len(system.states)
    states = list(range(size))
    rest = {"numbers": ["1"], "rows": states, "columns": [size + s for s in states], "codes": [0] * size}
    claim = {
        "model": own,
        "candidate": record,
        "action_order": list(range(len(system.actions))),
        "observation_order": list(range(len(system.observations))),
        "verdict": "verified",
        "evidence": {"side": "tests", "space": {"pivots": states, "rest": rest}},
    }
    try:
        return bool(run(encoding.header("equivalence") | claim))
    except checker.RefusedError:
        return False
