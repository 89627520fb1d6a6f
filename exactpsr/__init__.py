"""Proved core tests, memories and equations for predictive state representations.

Names load on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "ExactPSRError": "errors",
    "ImpossibleHistoryError": "errors",
    "InputError": "errors",
    "LimitError": "errors",
    "ModelError": "errors",
    "SequenceError": "errors",
    "System": "model.system",
    "FloatModel": "model.floats",
    "soccer": "model.soccer",
    "load": "formats.loading",
    "problems": "formats.bundled",
    "MemoryPSR": "model.psr",
    "Steps": "model.alphabet",
    "analyze": "analysis.analyzing",
    "Analysis": "analysis.analyzing",
    "landmarks": "analysis.landmarks",
    "check": "certificate.checking",
    "save_certificate": "certificate.checking",
    "predict": "analysis.predicting",
    "matrix": "analysis.predicting",
    "equations": "analysis.projecting",
    "verify": "analysis.verifying",
    "Verdict": "analysis.verdict",
    "export": "analysis.exporting",
    "simulate": "experiment.simulator",
    "learn": "experiment.learning",
    "learn_from_oracle": "experiment.paper",
    "learn_from_runs": "experiment.paper",
    "crosscheck": "experiment.crosschecking",
    "plot_crosschecks": "report.plots",
    "Log": "model.logs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'exactpsr' has no attribute {name!r}")
    return getattr(import_module(f"exactpsr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
