"""Logs with one sequence of observations on each line.

A line may read `a b a`, `a, b, a` or `['a', 'b', 'a']`. In the form of the PAutomaC and SPiCe competitions,
the file has *sizes*: its first line gives the numbers of sequences and of symbols, and each later line
begins with its own length. So these are the sequences `0 1` and `1`, over three symbols:

    2 3
    2 0 1
    1 1
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from exactpsr import limits
from exactpsr.errors import InputError, LimitError
from exactpsr.formats.logs.labels import LogLabels
from exactpsr.model.alphabet import excerpt, numbered
from exactpsr.model.logs import Episodes

# The first line in PAutomaC and SPiCe: how many sequences follow, and how many symbols there are.
SIZES = re.compile(r"\s*[0-9]{1,12}[ \t]+[0-9]{1,12}\s*")
_QUOTED = r"""'[^']*'|"[^"]*\""""
# One item of a printed list.
_ITEM = re.compile(rf"{_QUOTED}|[^\s,]+")
# A flat list or tuple, as Python, NumPy or JSON prints it. In `( a )` the brackets are symbols.
_LIST = re.compile(rf"[\[(]((?:{_QUOTED}|[^][()'\"])*+)(?<!\s)[\])],?")
# Symbols with a comma and a space between them. In `(0,1) (1,1)` the commas belong to the symbols.
_COMMAS = re.compile(r"(?:[^\s,]++,\s++)*+[^\s,]++")
# NumPy 2 prints the items of a list as `np.int64(3)`.
_NUMPY_SCALAR = re.compile(r"np\.\w{1,12}\(([^()]*)\)")
# What is left of a list that was split at its spaces: `['x',`, `[0` or `(0,`.
_PIECE_OF_LIST = re.compile(r"""\[['"]|\[[^][]+$|\([^()]+,$""")


def is_blank(line: str) -> bool:
    """Whether the line is empty or a comment."""
    return not line.strip() or line.startswith("# ")


def have_lengths(lines: list[str], is_whole_file: bool) -> bool:
    """Whether a first line of two numbers is followed by as many lines as it says, each with its length.

    If `lines` are only the top of the file, their number is not checked.
    """
    (promised, _), *others = map(str.split, lines)
    is_complete = len(others) == int(promised) > 1 or not is_whole_file
    return is_complete and all(words[0] == str(len(words) - 1) for words in others)


def splitter_for(sample: Sequence[str]) -> Callable[[str], list[str]]:
    """The function that splits a line into its symbols, going by a `sample` of the lines."""
    if all(_LIST.fullmatch(_unwrapped(line)) for line in sample):
        return _list_items
    if all(_COMMAS.fullmatch(line.strip()) for line in sample) and any("," in line for line in sample):
        return lambda line: line.replace(",", " ").split()
    return str.split


def refuse_pieces_of_lists(labels: LogLabels) -> None:
    """Refuse symbols that come from lists which `splitter_for` did not recognise."""
    for symbol in labels.observations:
        if not labels.observations.declared and _PIECE_OF_LIST.search(symbol):
            raise InputError(
                f"{excerpt(symbol)} looks like a piece of a list: put one flat list on each line and "
                "nothing else or, if it is a symbol, declare the names with --observations"
            )


def _unwrapped(line: str) -> str:
    """The line without the quotes that CSV puts around a list, or NumPy's types around its items."""
    text = line.strip()
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1].replace('""', '"')
    return _NUMPY_SCALAR.sub(r"\1", text)


def _list_items(line: str) -> list[str]:
    """The symbols in a printed list, without their quotes. One that NumPy cut short with `...` is refused."""
    match = _LIST.fullmatch(_unwrapped(line))
    items = _ITEM.findall(match[1]) if match else []
    if not match or "..." in items:
        raise InputError(f"{excerpt(line.strip())} is not a whole, flat list")
    return [item[1:-1] if item[0] in "'\"" else item for item in items]


def read_sequences(lines: Iterator[str], sample: list[str], labels: LogLabels, has_sizes: bool) -> Episodes:
    """One episode on each line. A `sample` of the lines that are not blank shows how to split them."""
    steps, lengths, split = array("i"), array("q"), splitter_for(sample)
    # The numbers of sequences and of symbols, once the first line has given them.
    sizes: list[int] = []
    for number, line in enumerate(lines, 1):
        try:
            limits.require(max(number, len(steps)), limits.LOG_STEPS, "steps or more")
            limits.require(
                len(line), limits.FILE_BYTES, "characters or more on a line", "write a table instead"
            )
            if is_blank(line):
                continue
            symbols = split(line)
            if has_sizes and not sizes:
                sizes = list(map(int, symbols))
                most_symbols = labels.most_names + len(labels.observations.declared)
                limits.require(sizes[1], most_symbols, "symbols", "declare them with --observations")
                continue
            if has_sizes and symbols.pop(0) != str(len(symbols)):
                raise InputError(
                    f"{excerpt(line.strip())} should begin with its length, {len(symbols)}; "
                    "if the lines have no lengths, give --sequences"
                )
            steps.extend(map(labels.observations.__getitem__, symbols))
            lengths.append(len(symbols))
        except (InputError, LimitError) as error:
            raise type(error)(f"line {number}: {error}") from None
    refuse_pieces_of_lists(labels)
    if has_sizes:
        _apply_sizes(sizes[0], sizes[1], len(lengths), labels)
    elif max(lengths, default=0) == 1:
        raise InputError(
            "every line holds one word: put spaces between the symbols of a sequence, or if the file is one "
            "sequence, give --columns observation=0 in place of --sequences"
        )
    return labels.episodes(None, np.array(steps, np.int64), np.array(lengths))


def _apply_sizes(sequences: int, symbols: int, found: int, labels: LogLabels) -> None:
    """Check the sizes that the first line promises. If the symbols are numbers, it declares all of them."""
    seen = labels.observations
    if sequences != found:
        raise InputError(f"the first line promises {sequences:,} sequences, but there are {found:,}")
    if len(seen) > symbols:
        raise InputError(f"the first line promises {symbols:,} symbols, but there are {len(seen):,}")
    if not seen.declared and seen.keys() <= set(numbered(symbols)):
        seen.declared = numbered(symbols)
