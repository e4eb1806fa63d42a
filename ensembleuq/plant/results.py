"""The one buffer of scored rows, from which the release rule, the status and the chart are made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.ensemble.decision import PLATT_PRIOR, SIGNIFICANCE, SOFTNESS
from ensembleuq.ensemble.imputation import GOLDEN_RATIO, draw_censored
from ensembleuq.plant.columnar import take_rows
from ensembleuq.plant.observations import Observations

# What became of a row. Only a counted one could have passed, so only those rank in the rule.
COUNTED = 0
FLAGGED = 1  # learned, but undecided for a note
NOVEL = 2  # not learned until a refit gives the model an input for it
INCOMPLETE = 3  # not learned: an input is missing or stuck
QUARANTINED = 4  # not learned until it is corrected or confirmed

MAX_RECENT_ROWS = 1000
MAX_OLDER_ROWS = 1000


class ScoringConfig(NamedTuple):
    """The settings behind a model's probabilities. They are saved with it.

    A row's spread is the error that the share `spread_quantile` of such forecasts stay within.
    Unlike a forecast's scale, it keeps its meaning when the calibration changes.
    """

    spread_quantile: float = 0.8
    softness: float = SOFTNESS
    prior: tuple[float, float] = PLATT_PRIOR
    significance: float = SIGNIFICANCE

    def compute_unit(self, errors: NDArray) -> float:
        """The factor from a scale to a spread, given the standardised `errors`."""
        return float(np.quantile(abs(errors), self.spread_quantile)) or 1.0

    def compute_spread(self, forecast: Forecast) -> NDArray:
        return self.compute_unit(forecast.calibration.errors) * forecast.scale


@dataclass(frozen=True)
class ScoredResults:
    """Measured rows, oldest first, each with the forecast of a model that had not seen it.

    Attributes
    ----------
    measured, prediction, spread : ndarray of shape (rows, targets)
        `measured` is NaN where a property was not tested.
    imputed : ndarray of shape (rows, targets)
        `measured`, with a draw from the forecast for a result that is censored or at a bound.
    covered, normal_scores : ndarray of shape (rows, targets)
        1 or 0 for a result inside or outside its interval, and its value on the control chart.
        Both are NaN unless the row was scored in an update.
    alarms : ndarray of shape (rows, targets)
        As `ControlChart.alarms`.
    dispositions : ndarray
        `COUNTED`, `FLAGGED` and so on.
    groups, follows : ndarray
        A number shared by the rows of one group, and whether a row came next in time.
    weights : ndarray
        Below 1 for a row that was tested because it had not been released.
    margins : ndarray
        The row's score less the threshold that it faced; NaN if it faced none.
    positions : ndarray
        Counts from 0 at the first result after the fit, so the fit's own rows are negative.
    serials, times, sample_ids : ndarray
        Identify the row in the ledger and in messages.
    product_inputs : dict
        The inputs that can say which product the row is.
    """

    measured: NDArray
    imputed: NDArray
    prediction: NDArray
    spread: NDArray
    covered: NDArray
    normal_scores: NDArray
    alarms: NDArray
    dispositions: NDArray
    groups: NDArray
    follows: NDArray
    weights: NDArray
    margins: NDArray
    positions: NDArray
    serials: NDArray
    times: NDArray
    sample_ids: NDArray
    product_inputs: dict[str, NDArray]

    @classmethod
    def from_forecasts(
        cls,
        rows: Observations,
        serials: NDArray,
        forecasts: Sequence[Forecast],
        scoring: ScoringConfig,
        product_inputs: Iterable[str],
        first_position: int,
    ) -> ScoredResults:
        """Independent rows that all count in full, and are not yet on the control chart."""
        count, unscored = len(rows), np.full(rows.targets.shape, np.nan)
        imputed = [
            draw_censored(np.nan_to_num(y), censoring, forecast, first_position)
            for y, censoring, forecast in zip(
                rows.targets.T, rows.censoring.T, forecasts, strict=True
            )
        ]
        return cls(
            measured=rows.targets,
            imputed=np.where(np.isnan(rows.targets), np.nan, np.column_stack(imputed)),
            prediction=np.column_stack([forecast.prediction for forecast in forecasts]),
            spread=np.column_stack([scoring.compute_spread(forecast) for forecast in forecasts]),
            covered=unscored,
            normal_scores=unscored,
            alarms=np.zeros(rows.targets.shape, int),
            dispositions=np.full(count, COUNTED),
            groups=np.arange(count),
            follows=np.zeros(count, bool),
            weights=np.ones(count),
            margins=np.full(count, np.nan),
            positions=first_position + np.arange(count),
            serials=serials,
            times=rows.times,
            sample_ids=rows.sample_ids,
            product_inputs={name: rows.inputs[name] for name in product_inputs},
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def standardised_residuals(self) -> NDArray:
        """Errors in units of their spread."""
        return (self.imputed - self.prediction) / np.maximum(self.spread, 1e-100)

    def select(self, rows: NDArray) -> ScoredResults:
        """The rows of a mask. One that follows a dropped row no longer continues a run."""
        kept = take_rows(self, rows)
        return replace(kept, follows=kept.follows & np.r_[True, rows[:-1]][rows])


def trim_results(results: ScoredResults, is_needed: NDArray) -> ScoredResults:
    """Bound the buffer, but keep the rows that the risk `is_needed` to rest on.

    Older rows are thinned by their weights, so a flood of undecided rows' results cannot push
    out the representative ones.
    """
    if len(results) <= MAX_RECENT_ROWS + MAX_OLDER_ROWS:
        return results
    is_recent = np.arange(len(results)) >= len(results) - MAX_RECENT_ROWS
    is_sampled = results.positions * GOLDEN_RATIO % 1 < results.weights
    is_older = ~is_recent & is_sampled & (results.dispositions == COUNTED)
    is_older &= np.cumsum(is_older[::-1])[::-1] <= MAX_OLDER_ROWS
    results = replace(results, weights=np.where(is_older, 1.0, results.weights))
    return results.select(is_recent | is_older | is_needed)
