"""Cases in which a job is refused with some advice, and then done as the advice says."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from exactpsr import ExactPSRError

# A command line, or a function that does the job in Python.
Job = str | Callable[[], object]


class Case(NamedTuple):
    refused: Job
    advice: str
    followed: Job
    # Commands that write the files which the jobs need.
    before: tuple[str, ...] = ()


def follow(run, case, files, status):
    """Check that the one job ends with this status and the advice, and that the other job succeeds."""
    refusal = _refusal(run, case.refused, files)
    assert refusal is not None and refusal[0] == status and case.advice in refusal[1], refusal
    assert _refusal(run, case.followed, files) is None


def prepare(run, case, files):
    for command in case.before:
        assert _refusal(run, command, files) is None


def _refusal(run, job, files):
    """The status and the message with which a job fails, or None. A command gets the files that it names."""
    if callable(job):
        try:
            job()
        except ExactPSRError as error:
            return error.exit_status, str(error)
        return None
    arguments = shlex.split(job)
    for name in {argument.partition(":")[0] for argument in arguments} & files.keys():
        if name.endswith(".prism"):
            pytest.importorskip("stormpy")
        Path(name).write_text(files[name], encoding="utf-8")
    result = run(*arguments)
    return (result.exit_code, result.output) if result.exit_code else None
