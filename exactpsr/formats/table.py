"""The table of model formats. A file is read by what it holds, and written by what its name ends in."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

from exactpsr.errors import InputError, ModelError
from exactpsr.formats.files import PathLike, plain_suffix
from exactpsr.formats.source import Source

if TYPE_CHECKING:
    from exactpsr.model.floats import FloatSystem
    from exactpsr.model.psr import PredictiveModel
    from exactpsr.model.system import LinearSystem

Reader: TypeAlias = "Callable[[Source], LinearSystem | FloatSystem]"
# Given a model, a path and whether fractions were asked for, it returns notes on the file.
Writer: TypeAlias = "Callable[[LinearSystem | PredictiveModel, PathLike, bool], tuple[str, ...]]"


class Format(NamedTuple):
    """A file is in the first format whose `opening`, a regular expression, matches at its start."""

    opening: bytes
    read: Reader
    suffix: str | None = None
    write: Writer | None = None


def _lazy(name: str) -> Callable[..., Any]:
    """A function in this package, imported when it is called, so that start-up pays for only one format."""
    module, _, function = name.rpartition(".")
    return lambda *arguments: getattr(import_module(f"{__package__}.{module}"), function)(*arguments)


def _refusal(kind: str, advice: str) -> Reader:
    def refuse(_: Source) -> NoReturn:
        raise ModelError(f"this is {kind}, which exactpsr does not read: {advice}")

    return refuse


_LEADING_SPACE = rb"(?:\xef\xbb\xbf)?\s*+"
_COMMENTS = _LEADING_SPACE + rb"(?:(?://|#)[^\r\n]*+\s*+)*+"
_PRISM_WORD = (
    rb"(?:[a-z]*(?:mdp|tmc|pta)|ma|smg|[a-z]+stic"
    rb"|const|rate|prob|formula|label|global|module|observables?|rewards|init)\b"
)
_END = rb".{0,9999}\n[^#\n]{0,999}\bendmodule\b"
# A program opens with a keyword, and has no # outside comments before a module. Others have a faulty opening.
_PRISM = rb"(?:(?=%b)(?>//[^\r\n]*|[^#])*?\bmodule\s+\w+\s*[\w/=\[]|%b)" % (_PRISM_WORD, _END)
_RDDL = rb"(?:domain|non-fluents|instance)\s+[\w-]+\s*\{"
_JANI = rb'\{(?!\s*"format").*"jani-version"'
# An XML parser finds the encoding itself, so UTF-16 needs only to be sent there.
_WIDE_XML = rb"\xff\xfe<\0|\xfe\xff\0<"
FORMATS = (
    Format(rb"PK[\x03\x05]|\x93NUMPY", _lazy("npz.read_candidate"), ".npz", _lazy("npz.save_rounded")),
    Format(_LEADING_SPACE + _JANI, _refusal("a JANI model", "have Storm export it as DRN")),
    Format(
        _LEADING_SPACE + rb"(?://[^\r\n]*+\s*+)*+\{",
        _lazy("exact_json.read_json"),
        ".json",
        _lazy("exact_json.save_json"),
    ),
    Format(_LEADING_SPACE + b"<|" + _WIDE_XML, _lazy("pomdpx.reader.read_pomdpx")),
    Format(_COMMENTS + rb"@(?:type|value_type|parameters)", _lazy("prism.reader.read_drn")),
    Format(_COMMENTS + _PRISM, _lazy("prism.reader.read_prism")),
    Format(_COMMENTS + _RDDL, _refusal("an RDDL file", "translate it to POMDPX")),
    Format(_COMMENTS + rb"agents\s*:", _refusal("a Dec-POMDP", "write the joint model as a POMDP")),
    Format(b"", _lazy("cassandra.reader.read_cassandra"), ".pomdp", _lazy("cassandra.writer.save_cassandra")),
)


def read_model(source: Source) -> LinearSystem | FloatSystem:
    """The model in a file. Only a candidate can be in floats."""
    if not source.content or source.content.isspace():
        raise ModelError("the file is empty")
    return next(kind for kind in FORMATS if re.match(kind.opening, source.content, re.DOTALL)).read(source)


def writer_for(path: PathLike) -> Writer:
    """The function that writes a file of this name."""
    writers = {kind.suffix: kind.write for kind in reversed(FORMATS) if kind.suffix and kind.write}
    if plain_suffix(path) not in writers:
        *others, last = writers
        raise InputError(
            f"{path}: the name must end in {', '.join(others)} or {last}, to which .gz may be added"
        )
    return writers[plain_suffix(path)]
