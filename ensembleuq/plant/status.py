"""Whether a model may release rows now, from its latest evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, stdtr

from ensembleuq.ensemble.alarm import CHANGES
from ensembleuq.plant.diagnostic import Diagnostic, make_diagnostic
from ensembleuq.plant.holdout import ENSEMBLE, MEAN
from ensembleuq.plant.monitoring import MonitorState, find_catch_up, run_monitor
from ensembleuq.plant.release import Release
from ensembleuq.plant.results import FLAGGED, MAX_RECENT_ROWS, QUARANTINED
from ensembleuq.plant.schema import Schema
from ensembleuq.plant.specification import Specification
from ensembleuq.plant.state import ModelState

SIGNIFICANCE = 0.01  # releasing nothing needs stronger evidence than a caution does
SKILL_ROWS = 200
MIN_ROWS_TO_GAIN_SKILL, MIN_ROWS_TO_LOSE_SKILL = 20, 100
# Each quarantined bad result stops releases until so many later results have been admitted.
CLEARING_ROWS, MAX_CLEARING_ROWS = 20, 100
MAX_QUARANTINED_RUN = 20


class Assessment:
    """A state's evidence, judged under one specification. Any of its `blockers` stops releases."""

    def __init__(self, schema: Schema, state: ModelState, specification: Specification | None):
        self.schema, self.state, self.specification = schema, state, specification
        self.release = specification and Release(state.evidence, specification)
        self.results = results = state.evidence.results
        is_recent = results.positions >= max(state.result_count - MAX_RECENT_ROWS, 0)
        self.is_recent, self.is_monitored = is_recent, is_recent & (results.dispositions <= FLAGGED)
        self.blockers = [
            *self._check_skill(),
            *self._check_quarantine(),
            *self._check_alarms(),
            *self._check_coverage(),
            *self._check_outcomes(),
        ]

    @property
    def may_release(self) -> bool:
        return not self.blockers

    def get_first_release(self) -> Release | None:
        """The rule as it stood after the first fit."""
        evidence = self.state.first_fit.evidence
        if self.specification is None or evidence is self.state.evidence:
            return self.release
        return Release(evidence, self.specification)

    def monitor_coverage(self, index: int, starts_failed: bool) -> tuple[MonitorState, NDArray]:
        """The monitor of one target's missed intervals, and the rows that it ran on."""
        covered = self.results.covered[:, index]
        rows = np.flatnonzero(self.is_monitored & ~np.isnan(covered))
        miss_rate = 1 - self.state.first_fit.checks[index].level
        return run_monitor(1 - covered[rows], miss_rate, self._is_remembered(starts_failed)), rows

    def monitor_outcomes(
        self, release: Release, starts_failed: bool
    ) -> tuple[MonitorState, NDArray]:
        """The monitor of bad rows against their probabilities, and the rows that it ran on."""
        rows = np.flatnonzero(self.is_monitored & release.is_ranked)
        chances = 1 - release.rule.probability(release.tested_scores[rows])
        is_bad = release.breaches[rows].any(axis=1)
        return run_monitor(is_bad, chances, self._is_remembered(starts_failed)), rows

    def has_skill(self, index: int) -> bool:
        """Whether one target's predictions beat its mean. Only clear evidence changes that."""
        results, had_skill = self.results, self.state.first_fit.checks[index].beats(ENSEMBLE, MEAN)
        measured = results.measured[:, index]
        is_usable = ~np.isnan(measured) & (results.dispositions <= FLAGGED)
        rows = np.flatnonzero(is_usable & self.is_monitored)[-SKILL_ROWS:]
        if len(rows) < (MIN_ROWS_TO_LOSE_SKILL if had_skill else MIN_ROWS_TO_GAIN_SKILL):
            return had_skill
        mean = np.average(measured[is_usable], weights=results.weights[is_usable])
        predicted = results.prediction[rows, index].clip(*self.state.evidence.bounds[index])
        gains = abs(measured[rows] - mean) - abs(measured[rows] - predicted)
        # A one-sided t test, without the half second that scipy.stats would add to each prediction.
        statistic = gains.mean() * np.sqrt(len(gains)) / (gains.std(ddof=1) or 1)
        chance = stdtr(len(gains) - 1, statistic if had_skill else -statistic)
        return bool(chance < SIGNIFICANCE) != had_skill

    def list_alarms(self) -> Iterator[Diagnostic]:
        """Each target's first alarm of each change, with the row at which the model caught up."""
        results = self.results
        for index, target in enumerate(self.schema.targets):
            scores, change_end = results.normal_scores[:, index], -1
            for row in np.flatnonzero(self.is_recent & (results.alarms[:, index] > 0)):
                if row <= change_end:
                    continue
                later = row + 1 + np.flatnonzero(~np.isnan(scores[row + 1 :]))
                settled = find_catch_up(scores[later])
                change_end = len(scores) if settled is None else int(later[settled])
                yield make_diagnostic(
                    "alarm",
                    target=target,
                    change=list(CHANGES)[results.alarms[row, index] - 1],
                    row=self.identify_row(row),
                    caught_up=None if settled is None else self.identify_row(later[settled]),
                )

    def identify_row(self, row: int | np.integer) -> dict[str, Any]:
        """The values with which a message names a result."""
        return {
            "serial": int(self.results.serials[row]),
            "sample_id": self.results.sample_ids[row],
            "time": float(self.results.times[row]),
            "is_dated": self.schema.is_dated,
        }

    def _is_remembered(self, has_failed_at_fit: bool) -> bool:
        return has_failed_at_fit and self.state.result_count <= MAX_RECENT_ROWS

    def _describe_failure(
        self, code: str, monitor: MonitorState, rows: NDArray, **values: Any
    ) -> Diagnostic:
        since = None if monitor.failed_at < 0 else self.identify_row(rows[monitor.failed_at])
        return make_diagnostic(code, since=since, **values)

    def _check_skill(self) -> Iterator[Diagnostic]:
        if not any(map(self.has_skill, range(len(self.schema.targets)))):
            yield make_diagnostic("no_skill")

    def _check_coverage(self) -> Iterator[Diagnostic]:
        for index, check in enumerate(self.state.first_fit.checks if not self.schema.good else []):
            monitor, rows = self.monitor_coverage(index, check.covers_too_little(SIGNIFICANCE))
            if monitor.is_failing:
                target = self.schema.targets[index]
                yield self._describe_failure("coverage_failed", monitor, rows, target=target)

    def _check_outcomes(self) -> Iterator[Diagnostic]:
        if self.release is None:
            return
        if not self.release.is_supported:
            yield make_diagnostic("unsupported_risk", risk=self.release.risk)
        starts_failed = self._is_remembered(True) and self._passed_too_many_at_fit()
        monitor, rows = self.monitor_outcomes(self.release, starts_failed)
        if monitor.is_failing:
            yield self._describe_failure("too_many_bad", monitor, rows)

    def _passed_too_many_at_fit(self) -> bool:
        """Whether more of the check's bad rows passed than the risk and chance allow."""
        if self.specification is None or (risk := self.specification.risk) is None:
            return False
        first_fit, release = self.state.first_fit, self.get_first_release()
        assert release is not None
        verdicts = release.judge_results(first_fit.checked, first_fit.level, risk)
        passed = verdicts[release.find_breaches(first_fit.checked).any(axis=1)] == "pass"
        return bool(passed.any() and bdtrc(passed.sum() - 1, len(passed), risk) < SIGNIFICANCE)

    def _check_alarms(self) -> Iterator[Diagnostic]:
        """An alarm towards a limit stops releases until the model has caught up."""
        if self.specification is None:
            return
        table = self.specification.limits
        for target, alarm in {each.values["target"]: each for each in self.list_alarms()}.items():
            limits = {"too low": table.lower, "too high": table.upper}
            limits["too scattered"] = np.minimum(abs(table.lower), abs(table.upper))
            is_adverse = np.isfinite(limits[alarm.values["change"]][table.targets == target]).any()
            if is_adverse and alarm.values["caught_up"] is None:
                yield make_diagnostic("unsettled_alarm", **alarm.values)

    def _check_quarantine(self) -> Iterator[Diagnostic]:
        is_quarantined = self.is_recent & (self.results.dispositions == QUARANTINED)
        if is_quarantined[-MAX_QUARANTINED_RUN:].all():
            yield make_diagnostic("no_admitted_results", count=MAX_QUARANTINED_RUN)
        if self.release is None:
            return
        adverse = np.flatnonzero(is_quarantined & self.release.breaches.any(axis=1))
        needed_count = min(CLEARING_ROWS * len(adverse), MAX_CLEARING_ROWS)
        if len(adverse) and self.is_monitored[adverse[-1] :].sum() < needed_count:
            yield make_diagnostic("adverse_quarantine", row=self.identify_row(adverse[-1]))
