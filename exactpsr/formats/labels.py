"""Names of actions and observations in the cells of a log.

Spreadsheets run a cell that looks like a formula and respell one that looks like a number. As they do, we
take a leading apostrophe to mean "the rest is text, exactly".
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.errors import InputError
from exactpsr.model.alphabet import clean_name, excerpt, some

_NUMBER = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]{1,30}([eE][-+]?[0-9]{1,2})?)?")
MISSING = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!)|NaN|nan|NA|N/A|n/a|NULL")
_TEXT_SIGN = "'"


def plain_spelling(text: str, separator: str) -> str:
    """`1.0` as `1`, and `1,0` too where commas do not separate cells; accents in their composed form."""
    dotted = text if separator == "," else text.replace(",", ".")
    if "." in dotted and _NUMBER.fullmatch(dotted) and (value := Decimal(dotted)) == int(value):
        return str(int(value))
    return normalize("NFC", text)


def likeness(name: str) -> str:
    """What is left of a name without the differences that slips of typing make."""
    return normalize("NFKC", name).casefold().rstrip("._") or name


def cells_for(names: Sequence[str]) -> NDArray[np.object_]:
    """The cells that read back as exactly these names, and that no spreadsheet runs."""
    spellings = Counter(map(likeness, names))

    def is_safe(name: str) -> bool:
        runs = name[0] in "=+@" or (name[0] == "-" and not _NUMBER.fullmatch(name))
        changes = name[0] == _TEXT_SIGN or plain_spelling(name, ",") != name
        return not (runs or changes or MISSING.fullmatch(name) or spellings[likeness(name)] > 1)

    return np.array([name if is_safe(name) else _TEXT_SIGN + name for name in names], dtype=object)


class Labels:
    """The names that one column's cells stand for."""

    def __init__(self, kind: str, declared: Sequence[str] | None, separator: str) -> None:
        self._kind, self._separator = kind, separator
        self._declared = dict.fromkeys(declared or ())
        self._met: set[str] = set()
        self._spellings: dict[str, str] = {}

    def name(self, cell: str) -> str:
        text = cell.strip()
        if "\n" in text or "\r" in text:
            raise InputError(
                f"the {self._kind} {excerpt(text)} runs over several lines: is a quote misplaced?"
            )
        name = clean_name(text)
        if name.startswith(_TEXT_SIGN) and name[1:] and (not self._declared or name[1:] in self._declared):
            name = name[1:]
        elif name not in self._declared:
            name = self._interpret(name)
        if self._declared and name not in self._declared:
            raise InputError(
                f"{excerpt(text)} is not among the declared {self._kind}s ({some(list(self._declared))})"
            )
        self._met.add(name)
        limits.require(len(self._met), limits.LOG_NAMES, f"different {self._kind}s or more")
        return name

    def names(self) -> tuple[str, ...]:
        """As declared; otherwise numbers by value, and then names alphabetically."""
        numbers = sorted(filter(_NUMBER.fullmatch, self._met), key=lambda name: (Decimal(name), name))
        return tuple(self._declared) or (*numbers, *sorted(self._met.difference(numbers)))

    def notes(self) -> list[str]:
        if self._declared or not all(re.fullmatch("[0-9]{1,3}", name) for name in self._met):
            return []
        numbers = set(map(int, self._met))
        gaps = sorted(set(range(min(numbers), max(numbers))) - numbers)
        advice = f"if the system has them, declare them with --{self._kind}s"
        return [f"the numbered {self._kind}s skip {some(gaps)}: {advice}"] if gaps else []

    def _interpret(self, text: str) -> str:
        advice = f"declare the names with --{self._kind}s"
        if MISSING.fullmatch(text):
            raise InputError(
                f"the {self._kind} {text!r} looks like a missing value; if it is a name, {advice}"
            )
        name = plain_spelling(text, self._separator)
        if not self._declared and (other := self._spellings.setdefault(likeness(name), name)) != name:
            raise InputError(
                f"the {self._kind}s {excerpt(other)} and {excerpt(name)} look like one name; "
                f"spell them alike or, if they are different, {advice}"
            )
        return name
