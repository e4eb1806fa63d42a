"""Screen new results against the kept ones, before the model learns from them."""

import numpy as np
from numpy.typing import NDArray

from ensembleuq.ensemble.online.buffer import OutlierConfig, detect_isolated_outliers
from ensembleuq.plant.results import FLAGGED, QUARANTINED, ScoredResults

MIN_OUTLIER_SPREADS = 5  # over six standard deviations of normal errors
TAIL_FACTOR = 1.5  # where the kept errors have a long tail, an outlier lies so far beyond it
UNIT_FACTOR = 1.8  # the ratio to the median from which a wrong unit is likelier than a change
MAX_STEP = 0.4  # of the kept results' span
MAX_SPANS = 3  # beyond the range of results that may be negative, and so have no ratio


def find_gross_results(values: NDArray, kept: NDArray) -> NDArray[np.bool_]:
    """Mark the values that look like another unit or a misplaced decimal point.

    Both arrays have a column for each target.

    Examples
    --------
    >>> find_gross_results(np.array([[0.05, 0.2, 0.8, 72]]).T, np.linspace([0.3], [0.7])).ravel()
    array([ True, False, False,  True])
    """
    low, middle, high = np.nanquantile(kept, [0.01, 0.5, 0.99], axis=0)
    span = high - low
    least = np.where(low > 0, np.minimum(low / 2, middle / UNIT_FACTOR), low - MAX_SPANS * span)
    most = np.where(
        low >= 0, np.maximum(high + span / 2, middle * UNIT_FACTOR), high + MAX_SPANS * span
    )
    return (values < least) | (values > most)


def _find_jumps(values: NDArray, is_suspect: NDArray, kept: NDArray) -> NDArray[np.bool_]:
    """The suspects that are far from the result before. A process can wander far in small steps."""
    kept, is_jump = kept[~np.isnan(kept)], np.zeros(len(values), bool)
    previous, max_step = kept[-1], MAX_STEP * np.ptp(np.quantile(kept, [0.01, 0.99]))
    for row, value in enumerate(values):
        is_jump[row] = is_suspect[row] and abs(value - previous) > max_step
        previous = previous if is_jump[row] else value
    return is_jump


def find_implausible_results(new: ScoredResults, kept: ScoredResults) -> NDArray[np.bool_]:
    """Mark the new results to quarantine, of shape (rows, targets).

    One is implausible if it is far from its forecast and either gross, or not borne out by the
    result before or after it. So a real step is learned from its second result on. A row that
    the model has no input for has no forecast to go by, and only a gross result counts there.
    """
    admitted = kept.select(kept.dispositions != QUARANTINED)
    learned = kept.select(kept.dispositions <= FLAGGED).standardised_residuals
    is_gross = find_gross_results(new.measured, admitted.measured)
    is_implausible = np.zeros(is_gross.shape, bool)
    for index, residuals in enumerate(new.standardised_residuals.T):
        earlier, rows = learned[~np.isnan(learned[:, index]), index], ~np.isnan(residuals)
        limit = max(MIN_OUTLIER_SPREADS, TAIL_FACTOR * np.quantile(abs(earlier), 0.99))
        is_suspect = is_gross[rows, index] & (abs(residuals[rows]) > limit)
        is_implausible[rows, index] = _find_jumps(
            new.measured[rows, index], is_suspect, admitted.measured[:, index]
        )
        rows &= ~is_implausible[:, index] & (new.dispositions <= FLAGGED)
        sequence = np.r_[earlier[-1], residuals[rows]] * OutlierConfig().threshold / limit
        is_implausible[rows, index] = detect_isolated_outliers(sequence)[1:]
    return is_implausible
