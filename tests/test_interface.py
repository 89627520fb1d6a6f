"""The public names are typed and documented."""

import dataclasses
import inspect
import re
import subprocess
import sys
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import pytest

import exactpsr
import exactpsr.testing

ROOT = Path(__file__).parent.parent
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (exactpsr, exactpsr.testing)
    for name in module.__all__
}

SCRIPT = """
import exactpsr

system: exactpsr.System = exactpsr.load("tiger")
analysis = exactpsr.analyze(system, memory=1)
ranks: list[int] = [analysis.rank, analysis.rank_as_written, *(memory.rank for memory in analysis.memories)]
floats: exactpsr.FloatModel = analysis.psr.to_floats()
verdict = exactpsr.verify(system, floats, tolerance=1e-9)
print(verdict.bound, verdict.lower_bound, verdict.worst, [each.kind for each in verdict.diagnoses])
print(exactpsr.verify("tiger", "tiger.npz").one_step_errors, exactpsr.verify(system, core="ε").completion)
print(exactpsr.verify(system, equation="Pr(ε) = 1").in_every_state, exactpsr.equations(system)[0])
print(exactpsr.learn(exactpsr.simulate(system, 1000)).rank + 1, exactpsr.value(system, "uniform").value)
"""
MISTAKES = ['exactpsr.analyse("tiger")', 'exactpsr.analyze("tiger", memroy=1)', "analysis.rank.upper()"]


@pytest.mark.skipif(not find_spec("mypy"), reason="needs mypy")
def test_mypy_accepts_a_script_and_rejects_its_misspellings(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT + "\n".join(MISTAKES), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "script.py"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    lines = [
        int(line.split("script.py:")[1].split(":")[0])
        for line in result.stdout.splitlines()
        if "error:" in line
    ]
    first = SCRIPT.count("\n") + 1
    assert lines == list(range(first, first + len(MISTAKES))), result.stdout


def members(public_class):
    """The methods, properties and fields that exactpsr itself gives a class. A field's value is None."""
    found = {}
    for base in reversed(public_class.__mro__):
        if base.__module__.startswith("exactpsr"):
            found |= dict.fromkeys(inspect.get_annotations(base))
            found |= {name: value for name, value in vars(base).items() if is_code(value)}
    return {name: value for name, value in sorted(found.items()) if not name.startswith("_")}


def is_code(value):
    return inspect.isfunction(value) or isinstance(
        value, property | cached_property | staticmethod | classmethod
    )


def sections(docstring):
    """A NumPy-style docstring's parts by their titles. The opening text has the empty title."""
    opening, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return {"": opening.strip()} | {
        title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)
    }


def described(section):
    """The names that a section such as Parameters describes: each unindented line has some, and a type."""
    headings = re.findall(r"^\S.*", section, re.MULTILINE)
    return [name for heading in headings for name in re.findall(r"\w+", heading.partition(" : ")[0])]


def undocumented(name, function):
    """The parameters that the function's docstring does not describe, and its example if it has none."""
    parts = sections(inspect.getdoc(function) or "")
    headings = described(parts.get("Parameters", ""))
    return [
        f"{name}({each})"
        for each in inspect.signature(function).parameters
        if each not in ("self", *headings)
    ] + [f"an example of {name}"] * ("Examples" not in parts)


@pytest.mark.parametrize("name", PUBLIC)
def test_everything_public_is_documented(name):
    thing = PUBLIC[name]
    if not inspect.isclass(thing):
        assert not undocumented(name, thing)
        return
    missing = [] if "Examples" in sections(inspect.cleandoc(thing.__doc__)) else ["an example"]
    docstrings = [base.__doc__ or "" for base in thing.__mro__]
    attributes = (sections(inspect.cleandoc(text)).get("Attributes", "") for text in docstrings)
    listed = [name for text in attributes for name in described(text)]
    for key, member in members(thing).items():
        if key not in listed and (member is None or not inspect.getdoc(getattr(thing, key))):
            missing.append(key)
        elif member is not None and callable(getattr(thing, key)):
            missing += undocumented(key, getattr(thing, key))
    assert not missing


@pytest.mark.parametrize(
    "make",
    [
        lambda: exactpsr.verify("tiger", "tiger"),
        lambda: exactpsr.verify("tiger", exactpsr.analyze("tiger").psr.to_floats()),
        lambda: exactpsr.verify("tiger", equation="Pr(listen tiger-left) = 1/2"),
        lambda: exactpsr.verify("tiger", core="ε"),
        lambda: exactpsr.load("tiger"),
        lambda: exactpsr.analyze("tiger"),
        lambda: exactpsr.value("tiger", "uniform"),
        lambda: exactpsr.matrix("tiger"),
        lambda: exactpsr.spectrum("tiger"),
        lambda: exactpsr.simulate("tiger", 10),
        lambda: exactpsr.score("tiger", "tiger", steps=100),
    ],
)
def test_results_are_ordinary_dataclasses(make):
    result = make()
    copy = dataclasses.replace(result)
    assert type(copy) is type(result) is getattr(exactpsr, type(result).__name__)
    assert str(copy) == str(result)
    assert getattr(copy, "certificate", None) == getattr(result, "certificate", None)
