"""What a plant model knows: its first fit, and its state after each batch of results."""

from typing import NamedTuple

from numpy.typing import NDArray

from ensembleuq.plant.diagnostic import Diagnostic
from ensembleuq.plant.holdout import HeldOut
from ensembleuq.plant.pipeline import Pipeline
from ensembleuq.plant.release import Evidence
from ensembleuq.plant.results import ScoredResults


class FirstFit(NamedTuple):
    """The held-out check of each target, and the release rule's evidence as it then was.

    `checked` holds the check's rows, scored by the check's own fits. `cautions` are those about
    the table; the check's are derived from it.
    """

    checks: list[HeldOut]
    checked: ScoredResults
    evidence: Evidence
    remarks: list[Diagnostic]
    cautions: list[Diagnostic]
    versions: dict[str, str]

    @property
    def level(self) -> float:
        """The highest confidence level that every target's check could support."""
        return min(check.level for check in self.checks)


class ModelState(NamedTuple):
    """A function of the ledger's entries up to the end of a batch.

    `result_count` counts the results since the first fit, and `novel_count` those that wait for a
    refit. `alarm_evidence` has `ControlChart.evidence` for each target.
    """

    first_fit: FirstFit
    pipelines: list[Pipeline]
    evidence: Evidence
    alarm_evidence: NDArray
    result_count: int = 0
    novel_count: int = 0
    refit_count: int = 0


class Checkpoint(NamedTuple):
    """The state after the ledger's first `entry_count` entries."""

    entry_count: int
    state: ModelState
