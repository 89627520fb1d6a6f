"""The manual as a site. From the checkout's root: `sphinx-build -W -c docs . site`.

The source is the whole checkout, so that a link between pages is the same on the site as in plain Markdown.
"""

import re
from pathlib import Path

from sphinx.application import Sphinx

import exactpsr

ROOT = Path(__file__).parent.parent

project = "exactpsr"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "proofs/*.md"]
exclude_patterns = [".*", "**/.*", "site"]
html_theme = "furo"
html_title = project
html_show_copyright = False

myst_heading_anchors = 3
smartquotes = False  # It would turn the two hyphens of an option into a dash.
nitpick_ignore = [("myst", "lean")]  # A folder has no page.

default_role = "code"
highlight_language = "pycon"
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_member_order = "bysource"
exactpsr.__all__.sort(key=lambda name: name[0].isupper())  # Functions come before classes.
autodoc_default_options = {
    "members": True,
    "inherited-members": "object, float, tuple, list, Sequence, BaseException",
}
napoleon_custom_sections = [("Attributes", "params_style")]  # An entry may name several attributes.
napoleon_use_param = False
napoleon_use_rtype = False


def pages(pattern: str, listed_in: str) -> list[str]:
    """The pages that match a pattern, in the order in which another page first links to them."""
    listing = ROOT / listed_in
    text = listing.read_text(encoding="utf-8")
    paths = sorted(
        ROOT.glob(pattern), key=lambda path: text.find(path.relative_to(listing.parent).as_posix())
    )
    return [f"/{path.relative_to(ROOT).as_posix()}" for path in paths]


def add_sidebar(app: Sphinx, page: str, source: list[str]) -> None:
    """Add the tables of contents to the index here, since plain Markdown would show them as code."""
    if page != root_doc:
        return
    sections = {
        "Guides": ["Overview </README.md>", *pages("docs/guides/*.md", "README.md")],
        "Reference": [*pages("docs/reference/*.md", "docs/index.md"), "/CHANGELOG.md"],
        "Proofs": pages("proofs/*.md", "proofs/README.md"),
    }
    for caption, entries in sections.items():
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""])


def is_for_reports(name: str, description: str) -> bool:
    """Whether a member is public only so that other layers can read it, and is of no use to users."""
    return name.startswith("raw_") or "the engine's own" in " ".join(description.split())


def skip_members(app: Sphinx, kind: str, name: str, member: object, *_: object) -> bool | None:
    """Leave out the members that are for reports, and named tuples' fields, which their classes describe."""
    description = str(member.__doc__)
    is_hidden = kind == "class" and is_for_reports(name, description)
    return True if is_hidden or description.startswith("Alias for field") else None


def skip_attributes(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Leave out the entries under "Attributes" that are for reports: a line of names, and indented lines."""
    if kind == "class":
        entry = re.compile(r"^(\w.*)\n((?: +.+\n)+)", re.MULTILINE)
        text = entry.sub(lambda found: "" if is_for_reports(*found.groups()) else found[0], "\n".join(lines))
        lines[:] = text.replace("Attributes\n----------\n\n", "").split("\n")


def skip_constructors(app: Sphinx, kind: str, name: str, *_: object) -> tuple[str, None] | None:
    """Users construct only a `Tracker`. The other classes' constructors take the engine's own values."""
    return ("", None) if kind == "class" and name != "exactpsr.Tracker" else None


def keep_colons(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Napoleon takes what precedes a colon in a property's first line for a type. A comment goes first."""
    if kind == "property":
        lines[:0] = ["..", ""]


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
    app.connect("autodoc-process-signature", skip_constructors)
    app.connect("autodoc-skip-member", skip_members)
    app.connect("autodoc-process-docstring", skip_attributes, priority=0)
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
