"""The examples in the manual and the docstrings run, and print what they show."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import exactpsr
from exactpsr import limits

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(exactpsr.__path__, "exactpsr.")]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples(page, run):
    text = page.read_text(encoding="utf-8")
    if re.search(r"file=\S+\.prism", text):
        pytest.importorskip("stormpy")
    namespace = {"__name__": "example"}
    for info, block in re.findall(r"^```(.+)\n((?s:.*?))^```$", text, re.MULTILINE):
        if saved := re.search(r"file=(\S+)", info):
            Path(saved[1]).write_text(block, encoding="utf-8")
        if info.startswith("python") and ">>>" in block:
            example = doctest.DocTestParser().get_doctest(block, namespace, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            namespace = example.globs
        elif info.startswith("python"):
            exec(block, namespace)
        elif info == "console":
            for command, shown in re.findall(r"^\$ exactpsr (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                result = run(*shlex.split(command))
                as_shown = doctest.OutputChecker().check_output(shown, result.output, FLAGS)
                assert as_shown if shown else result.exit_code == 0, result.output


def test_docstrings(run):
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in MODULES]
    assert not any(result.failed for result in results)
    assert sum(result.attempted for result in results) > 20


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("proofs/*.md"))], ids=name_of
)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_limit_is_documented():
    listed = re.findall(
        r"\| ([\d,]+) \| `(\w+)` \|", (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8")
    )
    actual = {name: value for name, value in vars(limits).items() if re.fullmatch("[A-Z][A-Z_]+", name)}
    assert {name: int(value.replace(",", "")) for value, name in listed} == actual
