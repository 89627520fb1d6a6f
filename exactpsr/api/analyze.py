"""`analyze`: ranks, core tests, memories and landmarks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from exactpsr.api.load import open_model
from exactpsr.api.psr import MemoryPSR
from exactpsr.api.records import Printable, fields_of
from exactpsr.api.system import System, as_system
from exactpsr.formats.files import PathLike
from exactpsr.model.memory import SchemeLike
from exactpsr.report import comparison
from exactpsr.report.analyses import analysis_lines, analysis_record
from exactpsr.rounding.analysis import RoundedAnalysis, analysis_within_rounding
from exactpsr.structure.reward_psr import certified_reward_psr


class Analysis(Printable, RoundedAnalysis):
    """The ranks, core tests, memories and landmarks that `analyze` found. It prints as a short report.

    If `bound` is not None, the model's numbers were rounded, and all but `system`, `rank_as_written` and
    `rank_at_least` describe a model of lower rank within that rounding.

    Attributes
    ----------
    certificate : dict
        The model, the claims and their evidence. The checker has accepted it.
    reward_rank : int or None
        With `rewards=True`, the any-start rank once a test may end in an action's reward.
    decomposition, intents, with_rewards, rounding
        What was found, in the engine's own form, which may change.

    Examples
    --------
    >>> analysis = analyze("tiger")
    >>> analysis.rank, analysis.core_tests
    (2, [<ε>, <listen tiger-left>])
    """

    @cached_property
    def psr(self) -> MemoryPSR:
        """The exact model with these memories: the plain PSR if the memory length is 0."""
        return MemoryPSR(self.decomposition.psr)

    @property
    def system(self) -> System:
        """The model that was analysed."""
        return as_system(super().system)

    @cached_property
    def reward_psr(self) -> System | None:
        """With `rewards=True`, a PSR that is proved to give the model's observations and expected rewards."""
        return None if self.reward_rank is None else as_system(certified_reward_psr(self.system).system)

    def to_text(self, full: bool = False) -> str:
        return "\n".join(analysis_lines(self, full))

    def to_record(self) -> dict[str, Any]:
        return analysis_record(self)

    def _repr_html_(self) -> str:
        from exactpsr.report.notebook import analysis_html

        return analysis_html(self)


def analyze(
    model: System | PathLike,
    memory: SchemeLike = 1,
    *,
    any_start: bool = False,
    rewards: bool = False,
    effort: int = 1,
) -> Analysis:
    """Find and certify the ranks, core tests, memories and landmarks of a model.

    Core tests are tests whose predictions fix those of all others, and the rank is their number. The method
    for memories follows James, Wolfe and Singh, "Combining Memory and Landmarks with Predictive State
    Representations", IJCAI 2005.

    If a model's numbers were rounded and a clear gap shows a lower rank, the answer is that within rounding.
    Load the model with `literal=True` or `binary_floats=True` to take every digit as meant.

    Parameters
    ----------
    model
        A system, the path of a model file, or the name of a bundled problem.
    memory
        A length, a scheme such as "{left, right}, up", or "auto" to search for the scheme with the fewest
        parameters. 0 gives the plain PSR.
    any_start
        Let histories begin in any hidden state.
    rewards
        Also find whether the reward is linear in the tests, and the PSR that predicts it too. The memories'
        ranks, core tests and landmarks then count the rewards as predictions.
    effort
        Multiplies the budget of the search for a scheme.

    Returns
    -------
    Analysis

    Notes
    -----
    That the core tests form a core set is proved. That they are the shortest is almost surely so.

    With `memory="auto"`, the scheme never has more parameters than the plain PSR or the lengths 1 and 2. Its
    ranks are certified, but not that it is the smallest: longer suffixes may do better. The budget counts
    work and not time, so results repeat.

    Parameters are counted as in the paper, where an impossible step is charged to the memory that its suffix
    names. A landmark's own core test is just `ε`, so its predictions of the whole system's core tests are
    given, and certified.

    A PSR can predict every observation and still be unable to represent the reward, which ruins planning with
    it (Baisero and Amato, IJCAI 2021). In `reward_error`, `R` is the expected reward by state and action, and
    `U` holds the tests' outcome vectors, those of the reduced model if there is one. With `rewards=True`,
    `rank`, `core_tests` and `psr` stay those of the observations.

    For a model with parameters, `condition` says that some determinants of histories against tests are not
    zero: that of the core tests, that of each memory, and one for the any-start rank. They are printed in
    factors, or named if they are too long.

    On the command line, `--format dot` draws the memories with their ranks and possible steps, for Graphviz.
    Landmarks are gold, and start-up memories dashed. A notebook shows that picture without Graphviz.

    Examples
    --------
    >>> analysis = analyze("cheese")
    >>> analysis.rank, sorted(memory.rank for memory in analysis.memories)
    (11, [1, 1, 1, 1, 2, 2, 3])
    """
    system = open_model(model, any_start)
    found = analysis_within_rounding(system, memory, any_start=any_start, rewards=rewards, effort=effort)
    return Analysis(**fields_of(found))


def table_row(analysis: Analysis) -> comparison.TableRow:
    """What `analyses_table` shows of an analysis. Unlike the analysis, it is small, and can be pickled."""
    return comparison.table_row(analysis)


def analyses_table(rows: Sequence[comparison.TableRow], form: str) -> str:
    """Several analyses side by side, as "text", "csv" or "latex"."""
    return comparison.comparison(rows, form)
