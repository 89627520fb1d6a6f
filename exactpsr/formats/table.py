"""The table of model formats. A file is read by what it holds, and written by what its name ends in."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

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


def _lazy(name: str) -> Callable[..., Any]:
    """A function in this package, imported when it is called, so that start-up pays for only one format."""
    module, _, function = name.rpartition(".")
    return lambda *arguments: getattr(import_module(f"{__package__}.{module}"), function)(*arguments)


def _refusal(kind: str, advice: str) -> Reader:
    """The reader of a format that is recognised only to say what to do with it."""

    def refuse(_: Source) -> NoReturn:
        raise ModelError(f"this is {kind}, which exactpsr does not read: {advice}")

    return refuse


# White space, after any byte-order mark. And that with any lines of comments.
_SPACE = rb"(?:\xef\xbb\xbf)?\s*+"
_COMMENTS = _SPACE + rb"(?:(?://|#)[^\r\n]*+\s*+)*+"
# A PRISM program begins with a model's type or another keyword. So may the title of a .POMDP file, and so a
# module must follow, before any # outside a comment.
_PRISM_KEYWORD = (
    rb"(?:[a-z]*(?:mdp|tmc|pta)|ma|smg|[a-z]+stic"
    rb"|const|rate|prob|formula|label|global|module|observables?|rewards|init)\b"
)
_PRISM = rb"(?=" + _PRISM_KEYWORD + rb")(?>//[^\r\n]*|[^#])*?\bmodule\s+\w+\s*[\w/=\[]"
# A program that begins wrongly is known by an early `endmodule`, so that its error is given in PRISM's terms.
_FAULTY_PRISM = rb".{0,9999}\n[^#\n]{0,999}\bendmodule\b"
# An XML parser finds the encoding itself, so UTF-16 needs only to be sent there.
_UTF16_XML = rb"\xff\xfe<\0|\xfe\xff\0<"
# A file goes to the first reader whose regular expression matches at its start.
_READERS: dict[bytes, Reader] = {
    rb"PK[\x03\x05]|\x93NUMPY": _lazy("npz.read_candidate"),
    _SPACE + rb'\{(?!\s*"format").*"jani-version"': _refusal("a JANI model", "have Storm export it as DRN"),
    _SPACE + rb"(?://[^\r\n]*+\s*+)*+\{": _lazy("exact_json.read_json"),
    _SPACE + b"<|" + _UTF16_XML: _lazy("pomdpx.reader.read_pomdpx"),
    _COMMENTS + rb"@(?:type|value_type|parameters)": _lazy("prism.reader.read_drn"),
    _COMMENTS + rb"(?:%b|%b)" % (_PRISM, _FAULTY_PRISM): _lazy("prism.reader.read_prism"),
    _COMMENTS + rb"(?:domain|non-fluents|instance)\s+[\w-]+\s*\{": _refusal(
        "an RDDL file", "translate it to POMDPX"
    ),
    _COMMENTS + rb"agents\s*:": _refusal("a Dec-POMDP", "write the joint model as a POMDP"),
    b"": _lazy("cassandra.reader.read_cassandra"),
}
_WRITERS: dict[str, Writer] = {
    ".pomdp": _lazy("cassandra.writer.save_cassandra"),
    ".json": _lazy("exact_json.save_json"),
    ".npz": _lazy("npz.save_rounded"),
}


def read_model(source: Source) -> LinearSystem | FloatSystem:
    """The model in a file. Only a candidate can be in floats."""
    if not source.content or source.content.isspace():
        raise ModelError("the file is empty")
    opening = next(opening for opening in _READERS if re.match(opening, source.content, re.DOTALL))
    return _READERS[opening](source)


def writer_for(path: PathLike) -> Writer:
    """The function that writes a file of this name."""
    if plain_suffix(path) not in _WRITERS:
        raise InputError(f"{path}: the name must end in .pomdp, .json or .npz, to which .gz may be added")
    return _WRITERS[plain_suffix(path)]
