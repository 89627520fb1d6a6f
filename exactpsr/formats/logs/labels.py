"""Names of actions and observations in the cells of a log.

A *cell* is text as it stands in the log, and a *name* is what it stands for: the cells `1` and `1.0` are one
name. While a log is read, each name has a *number*, in order of first appearance. At the end the names are
put in their final order, and the numbers become *positions* in that.

Spreadsheets run a cell that looks like a formula and respell one that looks like a number. As they do, we
take a leading apostrophe to mean "the rest is text, exactly".
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import compress
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from exactpsr import limits
from exactpsr.algebra.sparse import Indices
from exactpsr.builders.hidden_markov import ONLY_ACTION
from exactpsr.builders.inputs import name_of
from exactpsr.errors import InputError
from exactpsr.model.alphabet import Alphabet, clean_name, excerpt, some
from exactpsr.model.logs import Episodes

_NUMERIC_LABEL = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]{1,30}([eE][-+]?[0-9]{1,2})?)?")
# How spreadsheets, pandas, R and databases write "no value".
MISSING = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!)|NaN|nan|NA|N/A|n/a|NULL")
_TEXT_SIGN = "'"
# Numbers that a spreadsheet saves again as they were.
_KEPT_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}|-?(?!0\.0000)(0|[1-9][0-9]{0,3})\.[0-9]{0,5}[1-9]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet takes for a number, a date, a time, a percentage, money or a truth value.
_RESPELLED = re.compile(
    rf"(?=.*\d)([-+.,/:%$€£¥()\d]|(?<=[\d.])[et](?=[-+\d])|(?<=\d)[ap]m$|(?>{_MONTH}))+|true|false",
    re.IGNORECASE,
)
# A note says so if most observations occur only once or twice. With up to this many, the log may be a toy.
_MAX_OBSERVATIONS_OF_A_TOY = 10


def plain_spelling(text: str, separator: str) -> str:
    """`1.0` as `1`, and `1,0` too where commas do not separate cells; accents in their composed form."""
    dotted = text if separator == "," else text.replace(",", ".")
    if "." in dotted and _NUMERIC_LABEL.fullmatch(dotted) and (value := Decimal(dotted)) == int(value):
        return str(int(value))
    return normalize("NFC", text)


def _without_slips(name: str) -> str:
    """What is left of a name without the differences that slips of typing make: `Go.` and `go` agree."""
    return normalize("NFKC", name).casefold().rstrip("._,;") or name


def cells_for(names: Sequence[str]) -> NDArray[np.object_]:
    """The cells that read back as exactly these names, and that no spreadsheet runs or respells."""
    spellings = Counter(map(_without_slips, names))

    def is_safe(name: str) -> bool:
        """Whether the name can stand in a cell with no apostrophe."""
        # Names such as `Go` and `go` would be refused as slips for each other.
        if spellings[_without_slips(name)] > 1:
            return False
        is_formula = name[0] in "=+-@"
        is_changed = _RESPELLED.fullmatch(name) or plain_spelling(name, ",") != name
        is_misread = name[0] == _TEXT_SIGN or MISSING.fullmatch(name)
        return bool(_KEPT_NUMBER.fullmatch(name)) or not (is_formula or is_changed or is_misread)

    return np.array([name if is_safe(name) else _TEXT_SIGN + name for name in names], dtype=object)


def is_label(value: object) -> bool:
    """Whether a Python value is one name or number, and not a collection of them."""
    return isinstance(value, str | bytes) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0


def cell_text(value: object) -> str:
    """A Python value as it would stand in a file. A missing one is empty."""
    if type(value) in (str, int):
        return str(value)
    if not is_label(value):
        raise InputError(f"{excerpt(str(value))} is not one name or number")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = str(value.item() if hasattr(value, "item") else value)
    return "" if text in ("None", "<NA>", "NaT") else text


class Labels(dict[str, int]):
    """Maps the cells of one `kind`, "action" or "observation", to the numbers of their names.

    A cell is interpreted when it is first looked up, and a faulty one raises an error then. If names are
    `declared`, no others are accepted. `most_names` limits how many more there may be.
    """

    def __init__(self, kind: str, declared: Sequence[str] | None, most_names: int) -> None:
        self.declared = tuple(declared or ())
        # What separates the cells of a row, and so cannot be a decimal sign.
        self.separator = ","
        self._numbers: dict[str, int] = {}
        self._kind, self._declared_set = kind, set(self.declared)
        self._most_names = most_names + len(self.declared)
        # The first spelling of each name, by its form without slips.
        self._spellings: dict[str, str] = {}
        # The cells behind each name that `joined` has made.
        self._parts: dict[str, list[str]] = {}

    def __missing__(self, cell: str) -> int:
        name = self._name(cell)
        if self.declared and name not in self._declared_set:
            raise InputError(
                f"{excerpt(cell.strip())} is not among the declared {self._kind}s ({some(self.declared)})"
            )
        self[cell] = self._number(name)
        return self[cell]

    def number_at_reset(self, cell: str) -> int:
        """The number of a cell that may hold the observation from before an episode's first action.

        That is part of no step, so it is accepted even if it is missing or not among the declared names.
        """
        try:
            return self[cell]
        except InputError:
            return self._number("" if self.is_missing(cell) else clean_name(cell))

    def names_of(self, numbers: Indices) -> NDArray[np.object_]:
        """The name behind each number. It is empty for a missing value, and for -1."""
        return np.array([*self._numbers, ""], dtype=object)[numbers]

    def joined(self, cells: Sequence[str]) -> str:
        """The cells of several columns as one name, such as `(2,left)`. It is missing if any of them is."""
        if any(map(self.is_missing, cells)):
            return ""
        parts = [plain_spelling(clean_name(cell), self.separator) for cell in cells]
        name = name_of(tuple(parts))
        if self._parts.setdefault(name, parts) != parts:
            raise InputError(
                f"different cells make the same {self._kind}, {excerpt(name)}: remove their commas"
            )
        return name

    def is_missing(self, cell: str) -> bool:
        """Whether the cell is empty, or stands for no value."""
        text = cell.strip()
        return not text or (bool(MISSING.fullmatch(text)) and text not in self._declared_set)

    def in_final_order(self, numbers: Indices) -> tuple[tuple[str, ...], Indices]:
        """The log's names, and the position among them of each of the `numbers`.

        The names are as declared, or else those in use: numbers by value, then the others alphabetically.
        """
        used = set(compress(self._numbers, np.bincount(numbers)))
        numerals = sorted(filter(_NUMERIC_LABEL.fullmatch, used), key=lambda name: (Decimal(name), name))
        names = self.declared or (*numerals, *sorted(used.difference(numerals)))
        positions = {name: position for position, name in enumerate(names)}
        return names, np.array([positions.get(name, -1) for name in self._numbers], np.int64)[numbers]

    def notes_on_gaps(self, names: Sequence[str]) -> list[str]:
        """A note if the names are small numbers with gaps, as 0, 1, 3: the log may never have shown 2."""
        if self.declared or not names or not all(re.fullmatch("[0-9]{1,3}", name) for name in names):
            return []
        numbers = set(map(int, names))
        gaps = sorted(set(range(min(numbers), max(numbers))) - numbers)
        advice = f"if the system has them, declare them with --{self._kind}s"
        return [f"the numbered {self._kind}s skip {some(gaps)}: {advice}"] if gaps else []

    def _number(self, name: str) -> int:
        """The name's number, which is the next free one if the name is new."""
        number = self._numbers.setdefault(name, len(self._numbers))
        advice = f"if they are measurements, bin them; if they are names, declare them with --{self._kind}s"
        limits.require(len(self._numbers), self._most_names, f"different {self._kind}s or more", advice)
        return number

    def _name(self, cell: str) -> str:
        """The name that a cell stands for. A missing value is refused, and so is a slip for another name."""
        text, advice = cell.strip(), f"declare the names with --{self._kind}s"
        if not text:
            raise InputError(f"the {self._kind} is missing")
        if "\n" in text or "\r" in text:
            raise InputError(
                f"the {self._kind} {excerpt(text)} runs over several lines: is a quote misplaced?"
            )
        name = clean_name(text)
        if name.startswith(_TEXT_SIGN) and name[1:] and (not self.declared or name[1:] in self._declared_set):
            return name[1:]
        if name in self._declared_set:
            return name
        if MISSING.fullmatch(name):
            raise InputError(
                f"the {self._kind} {name!r} looks like a missing value; if it is a name, {advice}"
            )
        name = plain_spelling(name, self.separator)
        if not self.declared and (other := self._spellings.setdefault(_without_slips(name), name)) != name:
            raise InputError(
                f"the {self._kind}s {excerpt(other)} and {excerpt(name)} look like one name; "
                f"spell them alike or, if they are different, {advice}"
            )
        return name


class LogLabels:
    """The actions and observations of one log while it is read, whatever its form.

    `actions` and `observations` declare the names and their order; otherwise the log's own are sorted.
    """

    def __init__(
        self,
        actions: Sequence[str] | None = None,
        observations: Sequence[str] | None = None,
        most_names: int = limits.LOG_NAMES,
    ) -> None:
        self.most_names = most_names
        self.actions = Labels("action", actions, most_names)
        self.observations = Labels("observation", observations, most_names)

    def episodes(
        self,
        actions: Indices | None,
        observations: Indices,
        lengths: Indices,
        notes: Iterable[str] = (),
        first_observations: Indices | None = None,
    ) -> Episodes:
        """The log whose steps have these numbers. With no `actions`, every step has the same action.

        `actions` and `observations` run through all the episodes, whose `lengths` say where each ends.
        `first_observations` has, for each episode, the number of what it showed before its first action. They
        are kept only if they vary, since they say nothing otherwise.
        """
        limits.require(len(observations), limits.LOG_STEPS, "steps")
        if actions is None:
            if len(self.actions.declared) > 1:
                raise InputError(f"the log has no actions, but {len(self.actions.declared)} are declared")
            (only_action,) = self.actions.declared or [ONLY_ACTION]
            actions = np.full(1, self.actions[only_action])  # broadcast over the steps below
        action_names, taken = self.actions.in_final_order(actions)
        names, seen = self.observations.in_final_order(observations)
        if not self.observations.declared and len(names) > max(_MAX_OBSERVATIONS_OF_A_TOY, len(seen) / 2):
            advice = "if each is a whole sequence, split it into symbols; if they are measurements, bin them"
            notes = (*notes, f"{len(seen):,} steps have {len(names):,} different observations: {advice}")
        notes = (*notes, *self.actions.notes_on_gaps(action_names), *self.observations.notes_on_gaps(names))
        shown = None
        if first_observations is not None and len(np.unique(first_observations)) > 1:
            shown = self.observations.names_of(first_observations)
            shown[shown == ""] = "unknown"
        return Episodes(Alphabet(action_names, names), taken * len(names) + seen, lengths, notes, shown)
