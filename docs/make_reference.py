"""Writes reference.md from the docstrings: `python docs/make_reference.py`. A test keeps it current."""

import inspect
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import exactpsr
import exactpsr.testing

PAGE = Path(__file__).with_name("reference.md")
_HEAD = """# Python reference

This page is made from the docstrings, which `help(exactpsr.analyze)` and editors show too.
Wherever a function takes a `model`, that is a `System`, a path, or the name of a bundled model.
"""
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def public_objects() -> Iterator[tuple[str, object]]:
    """Every public function and class, by its full name."""
    for module in (exactpsr, exactpsr.testing):
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            yield f"{module.__name__}.{name}", getattr(module, name)


def members(public_class: type) -> dict[str, object]:
    """The methods, properties and fields that exactpsr itself gives a class. A field's value is None."""
    found: dict[str, object] = {}
    for base in reversed(public_class.__mro__):
        if base.__module__.startswith("exactpsr"):
            found |= dict.fromkeys(inspect.get_annotations(base))
            found |= {name: value for name, value in vars(base).items() if is_code(value)}
    return {name: value for name, value in sorted(found.items()) if not name.startswith("_")}


def is_code(value: object) -> bool:
    return inspect.isfunction(value) or isinstance(
        value, property | cached_property | staticmethod | classmethod
    )


def sections(docstring: str) -> dict[str, str]:
    """A NumPy-style docstring's parts by their titles. The opening text has the empty title."""
    opening, *parts = _SECTION.split(docstring)
    return {"": opening.strip()} | {
        title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)
    }


def entries(section: str) -> dict[str, str]:
    """The items of a section such as Parameters: each heading line, and its description."""
    items = (item.partition("\n") for item in re.split(r"\n(?=\S)", section) if item)
    return {heading.strip(): " ".join(text.split()) for heading, _, text in items}


def _body(thing: object) -> Iterator[str]:
    for title, text in sections(inspect.getdoc(thing) or "").items():
        if title == "Examples":
            yield f"```pycon\n{text}\n```"
        elif title in ("Parameters", "Attributes", "Returns", "Raises"):
            items = (_item(heading, description) for heading, description in entries(text).items())
            yield "\n".join([f"{title}:\n", *items])
        else:
            yield f"{title}: {text}" if title else text


def _item(heading: str, description: str) -> str:
    name, _, kind = heading.partition(" : ")
    return f"- `{name}`{kind and f' ({kind})'}{description and f': {description}'}"


def _signature(name: str, function: object) -> str:
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    return f"`{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}`"


def _entry(name: str, thing: object) -> Iterator[str]:
    yield f"### {name.removeprefix('exactpsr.')}"
    if not inspect.isclass(thing):
        yield from (_signature(name, thing), *_body(thing))
        return
    yield from _body(thing)
    code = {key: value for key, value in members(thing).items() if value is not None}
    properties = {key: value for key, value in code.items() if isinstance(value, property | cached_property)}
    if lines := [
        _item(key, " ".join(sections(inspect.getdoc(value) or "")[""].split()))
        for key, value in properties.items()
        if value.__doc__
    ]:
        yield "\n".join(["Properties:\n", *lines])
    for key in sorted(code.keys() - properties.keys()):
        yield f"#### {thing.__name__}.{key}"
        yield from (_signature(key, getattr(thing, key)), *_body(getattr(thing, key)))


def page() -> str:
    def group(item: tuple[str, object]) -> str:
        return (
            "Testing kit"
            if ".testing." in item[0]
            else "Classes"
            if inspect.isclass(item[1])
            else "Functions"
        )

    parts = [_HEAD.strip()]
    for title, items in itertools.groupby(public_objects(), group):
        parts += [f"## {title}", *(part for item in items for part in _entry(*item))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
