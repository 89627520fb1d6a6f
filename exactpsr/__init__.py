"""Proved core tests, memories and equations for predictive state representations.

Names load on first use, so that a command pays only for what it needs. Type checkers and editors read the
imports instead, and a test keeps the two lists alike.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Analysis": "api.analyze",
    "analyze": "api.analyze",
    "Check": "api.check",
    "check": "api.check",
    "save_certificate": "api.check",
    "Crosscheck": "api.crosscheck",
    "crosscheck": "api.crosscheck",
    "environment": "api.environment",
    "equations": "api.equations",
    "Export": "api.export",
    "export": "api.export",
    "FloatModel": "api.float_model",
    "landmarks": "api.landmarks",
    "Learned": "api.learn",
    "learn": "api.learn",
    "load": "api.load",
    "Log": "api.log",
    "DynamicsMatrix": "api.matrix",
    "matrix": "api.matrix",
    "PaperResult": "api.paper_learners",
    "learn_from_oracle": "api.paper_learners",
    "learn_from_runs": "api.paper_learners",
    "predict": "api.predict",
    "MemoryPSR": "api.psr",
    "State": "api.psr",
    "Score": "api.score",
    "score": "api.score",
    "simulate": "api.simulate",
    "soccer": "api.soccer",
    "Spectrum": "api.spectrum",
    "spectrum": "api.spectrum",
    "Equations": "api.sympy_equations",
    "System": "api.system",
    "Tracker": "api.track",
    "track": "api.track",
    "PolicyValue": "api.value",
    "value": "api.value",
    "CoreVerdict": "api.verdicts",
    "EquationVerdict": "api.verdicts",
    "FloatVerdict": "api.verdicts",
    "ModelVerdict": "api.verdicts",
    "Verdict": "api.verdicts",
    "verify": "api.verify",
    "Arrays": "builders.arrays",
    "Witness": "certificate.judgement",
    "ExactPSRError": "errors",
    "ImpossibleHistoryError": "errors",
    "InputError": "errors",
    "LimitError": "errors",
    "ModelError": "errors",
    "SequenceError": "errors",
    "Trial": "experiment.crosscheck",
    "Estimate": "experiment.estimates",
    "Baseline": "experiment.scoring",
    "Faults": "experiment.scoring",
    "WorstHistory": "experiment.scoring",
    "Tracked": "experiment.tracking",
    "problems": "formats.bundled",
    "FoundMemory": "learners.findings",
    "Steps": "model.alphabet",
    "Precision": "model.precision",
    "Uncertainty": "model.precision",
    "Dependency": "projection.claims",
    "plot_crosschecks": "report.plots",
    "MemoryResult": "structure.analysis",
    "Landmark": "structure.landmarks",
    "Landmarks": "structure.landmarks",
    "RankDrop": "structure.rank_drops",
    "SearchReport": "structure.schemes.search",
    "Diagnosis": "verification.judgements",
    "StepError": "verification.judgements",
}

if TYPE_CHECKING:
    from exactpsr.api.analyze import Analysis as Analysis
    from exactpsr.api.analyze import analyze as analyze
    from exactpsr.api.check import Check as Check
    from exactpsr.api.check import check as check
    from exactpsr.api.check import save_certificate as save_certificate
    from exactpsr.api.crosscheck import Crosscheck as Crosscheck
    from exactpsr.api.crosscheck import crosscheck as crosscheck
    from exactpsr.api.environment import environment as environment
    from exactpsr.api.equations import equations as equations
    from exactpsr.api.export import Export as Export
    from exactpsr.api.export import export as export
    from exactpsr.api.float_model import FloatModel as FloatModel
    from exactpsr.api.landmarks import landmarks as landmarks
    from exactpsr.api.learn import Learned as Learned
    from exactpsr.api.learn import learn as learn
    from exactpsr.api.load import load as load
    from exactpsr.api.log import Log as Log
    from exactpsr.api.matrix import DynamicsMatrix as DynamicsMatrix
    from exactpsr.api.matrix import matrix as matrix
    from exactpsr.api.paper_learners import PaperResult as PaperResult
    from exactpsr.api.paper_learners import learn_from_oracle as learn_from_oracle
    from exactpsr.api.paper_learners import learn_from_runs as learn_from_runs
    from exactpsr.api.predict import predict as predict
    from exactpsr.api.psr import MemoryPSR as MemoryPSR
    from exactpsr.api.psr import State as State
    from exactpsr.api.score import Score as Score
    from exactpsr.api.score import score as score
    from exactpsr.api.simulate import simulate as simulate
    from exactpsr.api.soccer import soccer as soccer
    from exactpsr.api.spectrum import Spectrum as Spectrum
    from exactpsr.api.spectrum import spectrum as spectrum
    from exactpsr.api.sympy_equations import Equations as Equations
    from exactpsr.api.system import System as System
    from exactpsr.api.track import Tracker as Tracker
    from exactpsr.api.track import track as track
    from exactpsr.api.value import PolicyValue as PolicyValue
    from exactpsr.api.value import value as value
    from exactpsr.api.verdicts import CoreVerdict as CoreVerdict
    from exactpsr.api.verdicts import EquationVerdict as EquationVerdict
    from exactpsr.api.verdicts import FloatVerdict as FloatVerdict
    from exactpsr.api.verdicts import ModelVerdict as ModelVerdict
    from exactpsr.api.verdicts import Verdict as Verdict
    from exactpsr.api.verify import verify as verify
    from exactpsr.builders.arrays import Arrays as Arrays
    from exactpsr.certificate.judgement import Witness as Witness
    from exactpsr.errors import ExactPSRError as ExactPSRError
    from exactpsr.errors import ImpossibleHistoryError as ImpossibleHistoryError
    from exactpsr.errors import InputError as InputError
    from exactpsr.errors import LimitError as LimitError
    from exactpsr.errors import ModelError as ModelError
    from exactpsr.errors import SequenceError as SequenceError
    from exactpsr.experiment.crosscheck import Trial as Trial
    from exactpsr.experiment.estimates import Estimate as Estimate
    from exactpsr.experiment.scoring import Baseline as Baseline
    from exactpsr.experiment.scoring import Faults as Faults
    from exactpsr.experiment.scoring import WorstHistory as WorstHistory
    from exactpsr.experiment.tracking import Tracked as Tracked
    from exactpsr.formats.bundled import problems as problems
    from exactpsr.learners.findings import FoundMemory as FoundMemory
    from exactpsr.model.alphabet import Steps as Steps
    from exactpsr.model.precision import Precision as Precision
    from exactpsr.model.precision import Uncertainty as Uncertainty
    from exactpsr.projection.claims import Dependency as Dependency
    from exactpsr.report.plots import plot_crosschecks as plot_crosschecks
    from exactpsr.structure.analysis import MemoryResult as MemoryResult
    from exactpsr.structure.landmarks import Landmark as Landmark
    from exactpsr.structure.landmarks import Landmarks as Landmarks
    from exactpsr.structure.rank_drops import RankDrop as RankDrop
    from exactpsr.structure.schemes.search import SearchReport as SearchReport
    from exactpsr.verification.judgements import Diagnosis as Diagnosis
    from exactpsr.verification.judgements import StepError as StepError
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'exactpsr' has no attribute {name!r}")
        return getattr(_import_module(f"exactpsr.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
