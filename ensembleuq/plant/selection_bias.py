"""Allow for a laboratory that tests released rows less often than undecided ones.

Its results then hold too few of the bad rows that pass, and a threshold ranked among them sinks.
Giving each undecided row the weight of the released rows' test rate makes them representative.
"""

from math import ceil

import numpy as np
from numpy.typing import NDArray

MAX_WINDOW_ROWS = 400
BAND_SHARE = 0.25  # of the reference rows, on each side of the threshold
RENEWAL_ROWS = 2000  # made, within which an audit should renew the risk's evidence
AUDIT_SHARES = (0.05, 0.5)


def estimate_test_rate(margins: NDArray, reference_margins: NDArray) -> float:
    """How often a released row is tested, relative to an undecided one; at most 1.

    It shows as a drop in the number of results at the threshold, where the margin is 0, against
    representative reference rows. Only a band on each side counts, since a process that has
    become better or worse changes the numbers further out.

    Examples
    --------
    >>> made = np.linspace(-1, 1, 200)
    >>> estimate_test_rate(made[(made < 0) | (np.arange(200) % 10 == 0)], made)
    0.1
    """
    margins = margins[np.isfinite(margins)][-MAX_WINDOW_ROWS:]
    band_rows, rates = ceil(BAND_SHARE * len(reference_margins)), []
    for is_released in (True, False):
        is_on_side = (reference_margins > 0) == is_released
        distances = abs(reference_margins[is_on_side])
        band = np.sort(distances)[:band_rows]
        if not len(band):
            return 1.0
        in_band = ((margins > 0) == is_released) & (abs(margins) <= band[-1])
        rates.append(in_band.sum() / len(band))
    return float(min(rates[0] / rates[1], 1)) if rates[1] else 1.0


def recommend_audit_share(bad_rate: float, risk: float) -> float:
    """The share of released rows to test, rounded up to a twentieth.

    Examples
    --------
    >>> recommend_audit_share(bad_rate=0.1, risk=0.05)
    0.1
    """
    share = (1 / risk - 1) / (RENEWAL_ROWS * max(bad_rate, 1e-9))
    return float(np.clip(ceil(20 * share) / 20, *AUDIT_SHARES))
