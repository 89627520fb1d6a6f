import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from exactpsr import limits
from exactpsr.cli import main

# Tests run in parallel processes, which BLAS threads would only slow down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    if sys.platform == "darwin":
        # As in exactpsr/__init__.py, whose filter pytest replaces with its own.
        config.addinivalue_line("filterwarnings", "ignore:.* encountered in matmul:RuntimeWarning")


def pytest_addoption(parser):
    parser.addoption(
        "--data", type=Path, help="a folder of real models with answers.tsv (docs/reference/development.md)"
    )


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None:
        pytest.skip("needs --data=FOLDER")
    return folder.resolve()


@pytest.fixture
def set_limits(monkeypatch):
    """Change limits for one test, as in `set_limits(STATES=10)`. Each keeps its advice."""

    def change(**sizes):
        for name, size in sizes.items():
            old = getattr(limits, name)
            monkeypatch.setattr(
                limits, name, limits.Limit(size, old.advice) if hasattr(old, "advice") else size
            )

    return change


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command line in an empty folder. An exception that it lets escape fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
