"""The fitted steps from observations to one target's forecast and flags."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.calibration import Calibration, Forecast
from ensembleuq.ensemble.regressor import EnsembleRegressor
from ensembleuq.plant.columnar import concatenate_rows
from ensembleuq.plant.encoding import InputEncoder
from ensembleuq.plant.explainer import Explainer
from ensembleuq.plant.flags import MINOR_MISSING, Flag, TrainingDomain, detect_novelty_flags
from ensembleuq.plant.observations import Observations
from ensembleuq.plant.schema import Schema
from ensembleuq.plant.values import get_changed_mask

# What minor missing values may do, as a share of the error that four rows in five stay within.
MINOR_SHARE, MINOR_SHARE_OF_GRADE = 0.6, 0.3  # a grade has no interval that could widen for them


class PipelineConfig(NamedTuple):
    """`sources` gives the sensor behind each input that is made from a process log."""

    schema: Schema
    sources: Mapping[str, str]
    random_state: int | None
    bounds: Sequence[tuple[float, float] | None]


class EncodedRows(NamedTuple):
    """Rows as the ensemble takes them. `shifts` is what their minor missing values could do."""

    X: NDArray
    flags: list[Flag]
    shifts: NDArray


class Pipeline(NamedTuple):
    """Every step that learns from rows. The held-out check repeats them all.

    A minor missing value moves each end of an interval at `allowance_level` out by its shift.
    """

    domain: TrainingDomain
    ensemble: EnsembleRegressor
    explainer: Explainer
    allowance_level: float = 0.9

    @property
    def encoder(self) -> InputEncoder:
        return self.domain.encoder

    def forecast_rows(
        self, rows: Observations, preceding: Observations | None = None
    ) -> tuple[Forecast, list[Flag]]:
        """`preceding` rows can show that a sensor was already stuck."""
        X, flags, shifts = self.encode_rows(rows, preceding)
        if detector := self.ensemble.novelty_detector_:
            flags += detect_novelty_flags(detector, X, self.encoder.sources, flags)
        forecast = self.forecast_encoded(X)
        if shifts.any():
            unit = np.quantile(abs(forecast.calibration.errors), self.allowance_level)
            forecast = forecast._replace(scale=forecast.scale + shifts / unit)
        return forecast, flags

    def forecast_encoded(self, X: NDArray) -> Forecast:
        return self.ensemble.forecast(X)

    def predict_encoded(self, X: NDArray) -> NDArray:
        return self.forecast_encoded(X).bounded_prediction

    def encode_rows(self, rows: Observations, preceding: Observations | None = None) -> EncodedRows:
        """Where a row's missing values hardly matter, fill them to suit it, and flag them minor."""
        X = self.encoder.encode(rows)
        flags = self.domain.detect_flags(concatenate_rows([preceding, rows]) if preceding else rows)
        flags = [flag._replace(rows=flag.rows[len(flag.rows) - len(X) :]) for flag in flags]
        flags = [flag for flag in flags if flag.rows.any()]
        missing = {flag.inputs[0]: flag.rows for flag in flags if flag.code == "missing"}
        if not missing or not (detector := self.ensemble.novelty_detector_):
            return EncodedRows(X, flags, np.zeros(len(X)))
        filled = self.explainer.impute_missing(detector.leverage, X, missing)
        shifts = self.explainer.compute_max_shift(self.predict_encoded, filled, missing)
        is_minor = shifts < self.explainer.minor_reach
        flags = [part for flag in flags for part in _split_missing(flag, is_minor)]
        flags = [flag for flag in flags if flag.rows.any()]
        return EncodedRows(np.where(is_minor[:, None], filled, X), flags, shifts * is_minor)

    def apply_update(self, rows: Observations, index: int, groups: NDArray | None) -> Pipeline:
        """A pipeline that has learned these rows' results for the target at `index`."""
        X = self.encoder.encode(rows)
        results = rows.targets[:, index], groups, rows.censoring[:, index]
        ensemble, domain = copy(self.ensemble).update(X, *results), self.domain
        if (tracker := ensemble.tracker_) and not tracker.rows_since_fit:
            # An input may trend until it is far from the first fit's values.
            domain = replace(domain, encoder=self.encoder.extend_ranges(tracker.log.X))
        return self._replace(ensemble=ensemble, domain=domain)


def fit_pipeline(
    config: PipelineConfig, rows: Observations, index: int, **dependence: Any
) -> Pipeline:
    """Fit the target at `index`.

    A watched column that has changed among these rows becomes an input, unless it is mostly blank.
    """
    schema, y = config.schema, rows.targets[:, index]
    changed = [
        name
        for name, value in schema.constants.items()
        if value != "" and get_changed_mask(rows.inputs[name], value).any()
    ]
    names = [*schema.inputs, *changed, *config.sources]
    categories = [name for name in names if rows.inputs[name].dtype == object]
    numbers = [name for name in names if rows.inputs[name].dtype != object]
    encoder = InputEncoder.fit(rows, numbers, categories, schema.zero_if_blank)
    X = encoder.encode(rows)
    ensemble = EnsembleRegressor(random_state=config.random_state, bounds=config.bounds[index])
    ensemble.fit(X, y, censored=rows.censoring[:, index], **dependence)
    held_out, share = ensemble.oob_prediction_, MINOR_SHARE_OF_GRADE if schema.good else MINOR_SHARE
    # Missing values hardly matter if they do little beside the error, and beside all the inputs.
    max_minor_shift = float(min(share * np.quantile(abs(y - held_out), 0.8), held_out.std()))
    constants = {name: value for name, value in schema.constants.items() if name not in changed}
    domain = TrainingDomain.fit(rows, encoder, constants)
    return Pipeline(domain, ensemble, Explainer.fit(X, encoder, max_minor_shift, config.sources))


def get_calibrations(
    pipelines: Sequence[Pipeline],
) -> tuple[list[Calibration], list[tuple[float, float]]]:
    """Each target's calibration, and the bounds of its values."""
    ensembles = [pipeline.ensemble for pipeline in pipelines]
    return [each.calibration_ for each in ensembles], [each.bounds_ for each in ensembles]


def _split_missing(flag: Flag, is_minor: NDArray) -> list[Flag]:
    if flag.code != "missing":
        return [flag]
    minor = flag._replace(code=MINOR_MISSING, rows=flag.rows & is_minor)
    return [flag._replace(rows=flag.rows & ~is_minor), minor]
