"""XML elements with their line numbers.

Expat runs without namespace processing, which lets it read the empty `xmlns:` prefix of Julia's exports.
It fetches nothing, and a file that declares an entity is refused, so none is ever expanded.
"""

from __future__ import annotations

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from exactpsr.errors import ModelError, located

# A POMDPX file is six elements deep. The rest is room for markup in its description.
_MAX_DEPTH = 200
_COMMENT_OR_CDATA = re.compile(rb"<!--(.*?)(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)", re.DOTALL)


@dataclass(slots=True)
class Element:
    """An XML element, whose methods refuse what does not fit. Tags and attributes match in any case."""

    tag: str
    line: int
    attributes: dict[str, str]
    children: list[Element] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    def words(self) -> list[str]:
        """The element's own text, split at white space."""
        return "".join(self.text).split()

    def all(self, tag: str) -> list[Element]:
        """The children with this tag."""
        return [child for child in self.children if child.tag.lower() == tag.lower()]

    def optional(self, *tags: str) -> Element | None:
        """The only child with one of these tags, or None."""
        found = [child for tag in tags for child in self.all(tag)]
        if len(found) > 1:
            found[1].fail(f"<{self.tag:.40}> takes only one <{'> or <'.join(tags)}>")
        return found[0] if found else None

    def one(self, *tags: str) -> Element:
        """The only child with one of these tags, which must be there."""
        return self.optional(*tags) or self.fail(f"<{self.tag:.40}> has no <{'> or <'.join(tags)}>")

    def only(self, *tags: str) -> None:
        """Refuse other children: one that is misspelt would silently drop part of the model."""
        allowed = [tag.lower() for tag in tags]
        for child in self.children:
            if child.tag.lower() not in allowed:
                child.fail(f"<{self.tag:.40}> holds <{'>, <'.join(tags)}>, but not <{child.tag:.40}>")

    def attribute(self, name: str, default: str | None = None) -> str:
        """An attribute's value. Without a default it must be there."""
        found = next(
            (value for key, value in self.attributes.items() if key.lower() == name.lower()), default
        )
        return self.fail(f"<{self.tag:.40}> needs the attribute {name}") if found is None else found.strip()

    def fail(self, reason: str) -> NoReturn:
        """Raise an error at this element's line."""
        raise ModelError(f"line {self.line}: {reason}")

    def at_line(self) -> AbstractContextManager[None]:
        """Give this element's line to any error in the block."""
        return located(f"line {self.line}")


def parse(content: bytes) -> Element:
    """The root element."""
    # The XML declaration must come first, but people leave empty lines above it.
    body = content.lstrip()
    # Expat's line numbers fall short by so many.
    skipped = content[: len(content) - len(body)].count(b"\n")
    parser = expat.ParserCreate()
    parser.buffer_text = True
    # From a stand-in for the document, down to the element that is being read.
    open_elements = [Element("", 0, {})]

    def begin(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag.rpartition(":")[2], parser.CurrentLineNumber + skipped, attributes)
        if len(open_elements) > _MAX_DEPTH:
            element.fail("the elements are nested too deeply for a POMDPX file")
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(*_: object) -> None:
        raise ModelError(f"line {parser.CurrentLineNumber + skipped}: XML entities are not read")

    parser.StartElementHandler = begin
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].text.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(_COMMENT_OR_CDATA.sub(_without_dashes, body), True)
    except expat.ExpatError as error:
        line = b"".join(body.splitlines()[error.lineno - 1 : error.lineno])
        advice = "; in text, & must be written &amp;" if b"&" in line else ""
        reason = f"the XML is broken: {expat.ErrorString(error.code)}{advice}"
        raise ModelError(f"line {error.lineno + skipped}: {reason}") from None
    except ModelError:
        raise
    except (LookupError, ValueError):
        raise ModelError("line 1: the declared encoding cannot be read; save the file as UTF-8") from None
    return open_elements[0].children[0]


def _without_dashes(found: re.Match[bytes]) -> bytes:
    """A comment with its dashes blanked. CDATA, which may look like a comment, is left as it is.

    XML forbids `--` inside a comment, but SARSOP reads it, so people rule lines with it.
    """
    if found[1] is None or not found[0].endswith(b"-->"):
        return found[0]
    return b"<!--" + found[1].replace(b"-", b" ") + b"-->"
