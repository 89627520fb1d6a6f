"""Certificates in files, and the `check` function that users call."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from exactpsr.api.load import load
from exactpsr.api.system import System
from exactpsr.certificate import checker, encoding
from exactpsr.errors import InputError
from exactpsr.formats.files import PathLike, read_bytes, write_text


@dataclass(frozen=True)
class Check:
    """Truthy if the checker accepted. `summary` says what was proved, or why not."""

    accepted: bool
    summary: str
    # The input was not a well-formed certificate at all.
    malformed: bool = False

    def __bool__(self) -> bool:
        return self.accepted


def check(certificate: encoding.Record | PathLike, model: System | PathLike | None = None) -> Check:
    """Run the independent checker on a certificate or its file, and with `model`, see that it is about it.

    >>> import exactpsr
    >>> exactpsr.check(exactpsr.analyze("tiger", memory=0).certificate, model="tiger").summary
    'rank 2, any-start rank 2'
    """
    try:
        record: Any = certificate
        if isinstance(certificate, str | os.PathLike):
            record = checker.parse(read_bytes(certificate))
        summary = checker.check(record)
    except checker.RefusedError as refusal:
        return Check(False, _printable(str(refusal)), isinstance(refusal, checker.MalformedError))
    if model is not None:
        system = load(model)
        if not any(_describes(record[side], system) for side in ("model", "candidate") if side in record):
            return Check(False, f"the certificate is sound, but its model is not {system.name}")
    return Check(True, _printable(summary))


def save_certificate(certificate: encoding.Record | None, path: PathLike) -> None:
    """Write a certificate as JSON, with one line for each claim. A name that ends in `.gz` is compressed."""
    if certificate is None:
        raise InputError("only exact results have a certificate")
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}'
        for key, value in certificate.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _describes(record: encoding.Record, system: System) -> bool:
    """Whether the names, the vectors and every `G[a,o]` agree, however the operators are factored."""
    has_rewards = system.rewards is not None and record["rewards"] is not None
    own = encoding.model(system, rewards=has_rewards)
    if own == record:
        return True
    if any(own[key] != record[key] for key in ("states", "actions", "observations", "parameters")):
        return False
    ours, theirs = (_entries(checker.Model(side)) for side in (own, record))
    return ours.keys() == theirs.keys() and all(checker.equal(ours[key], theirs[key]) for key in ours)


def _entries(model: checker.Model) -> dict[Any, Any]:
    vectors = [model.start, model.final, *model.rewards]
    entries: dict[Any, Any] = {
        (i, s): value for i, vector in enumerate(vectors) for s, value in vector.items()
    }
    operators, units = model.operators, {state: {state: checker.ONE} for state in range(model.size)}
    for action, emissions in enumerate(operators.emissions):
        entered = operators.enter(units, action, True)
        exits = operators.leave(entered, action, True)
        for observation in emissions.by_column:
            for state, row in operators.observe(entered, action, observation, exits).items():
                entries |= {(action, observation, state, target): value for target, value in row.items()}
    return entries
