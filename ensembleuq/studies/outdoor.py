"""A simulated stand-in for the outdoor exposure of particleboard at eight Japanese sites.

Bond strength decays exponentially from the paper's initial value, at a rate that grows with
temperature and rain. Sunshine has no effect. The law is our choice; its three constants are a
least-squares fit to the paper's Eq. 7 at the five development sites, with rain in cm/yr.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ensembleuq.studies.own_table import check_table, require

# The Japan Meteorological Agency's normals, in °C, h/yr and mm/yr. The paper's own Table 1 was
# not available to us: the places and their numbering are inferred.
NORMALS = pd.DataFrame(
    [
        ("Asahikawa", 7.2, 1566.5, 1104.4),
        ("Morioka", 10.6, 1686.3, 1279.9),
        ("Noshiro", 11.5, 1572.5, 1494.4),
        ("Tsukuba", 14.3, 2014.5, 1326.0),
        ("Shizuoka", 16.9, 2151.5, 2327.3),
        ("Okayama", 15.8, 2033.7, 1143.1),
        ("Maniwa", 13.8, 1722.9, 1457.2),
        ("Miyakonojo", 16.8, 1934.5, 2694.2),
    ],
    columns=["place", "temperature", "sunshine", "precipitation"],
    index=pd.RangeIndex(1, 9, name="site"),
)

# From the paper.
INITIAL_BOND, INITIAL_SD = 0.83, 0.09
_YEARS, _BOARDS, _SPECIMENS = 6, 2, 13
_TEST_SITES = [3, 5, 6]

# Fitted to Eq. 7: the rate per year at 13 °C and 1500 mm/yr, and the slopes of its logarithm.
_RATE, _PER_DEGREE, _PER_MILLIMETRE = 0.363, 0.124, 0.000464

# Free choices: SDs from year to year (°C, then relative) and between boards (relative).
_TEMPERATURE_SD, _SUNSHINE_SD, _PRECIPITATION_SD, _BOARD_SD = 0.5, 0.07, 0.15, 0.10


def simulate_exposure(seed: int, site_sd: float = 0.10) -> pd.DataFrame:
    """Simulate six years at eight sites.

    Parameters
    ----------
    seed : int
    site_sd : float
        Relative SD of a lasting difference in each site's rate of decay, for all that the
        climate record leaves out. The default is a free choice.

    Returns
    -------
    DataFrame
        A row per ``site`` and ``year``, with that year's ``temperature`` (°C), ``sunshine`` (h)
        and ``precipitation`` (mm), and the mean ``bond`` (MPa) of 13 specimens from two boards.

    Examples
    --------
    >>> simulate_exposure(0).shape
    (48, 6)
    """
    rng = np.random.default_rng(seed)
    years, shape = np.arange(1, _YEARS + 1), (len(NORMALS), _YEARS)
    temperature = rng.normal(NORMALS[["temperature"]], _TEMPERATURE_SD, shape)
    sunshine = NORMALS[["sunshine"]].to_numpy() * rng.normal(1, _SUNSHINE_SD, shape)
    rain = NORMALS[["precipitation"]].to_numpy() * rng.normal(1, _PRECIPITATION_SD, shape)

    rate = _decay_rate(temperature.cumsum(axis=1) / years, rain.cumsum(axis=1) / years)
    rate *= rng.normal(1, site_sd, (len(NORMALS), 1))
    boards = rng.normal(1, _BOARD_SD, (*shape, _BOARDS))
    specimens = rng.normal(1, INITIAL_SD / INITIAL_BOND, (*shape, _SPECIMENS))
    scatter = np.mean(specimens * boards[..., np.arange(_SPECIMENS) % _BOARDS], axis=-1)
    return pd.DataFrame(
        {
            "site": NORMALS.index.repeat(_YEARS),
            "year": np.tile(years, len(NORMALS)),
            "temperature": temperature.ravel(),
            "sunshine": sunshine.ravel(),
            "precipitation": rain.ravel(),
            "bond": (INITIAL_BOND * np.exp(-rate * years) * scatter).ravel(),
        }
    )


def simulate_model_inputs(
    seed: int, site_sd: float = 0.10
) -> tuple[pd.DataFrame, pd.Series, pd.Series, pd.Series]:
    """Return a stand-in's inputs (Eqs. 1-3), bond, site, and mask of the development rows.

    Parameters
    ----------
    seed, site_sd
        As for `simulate_exposure`.
    """
    rows, climate = simulate_exposure(seed, site_sd), list(NORMALS.columns[1:])
    running_means = rows.groupby("site")[climate].cumsum().div(rows["year"], axis=0)
    development = ~rows["site"].isin(_TEST_SITES)
    return rows[["year"]].join(running_means), rows["bond"], rows["site"], development


def check_exposure(
    table: pd.DataFrame,
    site: str,
    time: str,
    target: str,
    initial: float,
    test_sites: Sequence,
    n_development: int,
) -> None:
    """Stop with a one-line message unless `table` is an exposure test that the chapters can use.

    Parameters
    ----------
    table : DataFrame
        A row per site and step of time.
    site, time, target : str
        Column names. The target may be blank at a step with no sampling.
    initial : float
        The target before exposure, from which it falls toward zero.
    test_sites : list
        The sites that are held out.
    n_development : int
        The fewest other sites that the chapter needs.
    """
    check_table(table, [time, target], [site], gaps=True)
    require(
        not table.duplicated([site, time]).any(),
        f"a {site!r} has two rows for one {time!r}. Average the specimens of each sampling.",
    )
    steps = table.groupby(site)[time].rank()
    require(
        table[time].min() > 0 and np.allclose(table[time], steps * table[time].min(), rtol=0.01),
        f"each site needs a row for every step of {time!r}, such as 1, 2, 3, and none for 0. "
        f"Leave {target!r} blank where it was not measured.",
    )
    n_samplings = table.groupby(site)[target].count()
    require(n_samplings.min() > 1, f"site {n_samplings.idxmin()} needs two values of {target!r}.")
    require(
        len(test_sites) and set(test_sites) <= set(n_samplings.index),
        f"choose TEST_SITES from {n_samplings.index.tolist()}.",
    )
    n_left = len(n_samplings) - len(set(test_sites))
    require(
        n_left >= n_development,
        f"it needs {n_development} sites besides TEST_SITES, and has {n_left}.",
    )
    require(
        table[target].min() >= 0 and table[target].median() < initial,
        f"{target!r} must fall from INITIAL ({initial}) toward zero. Set INITIAL, or rescale it.",
    )


class TrueDecay:
    """The stand-in's law without its noise, in the form of a fitted model.

    `X` has the column ``year`` and the running means of the climate columns.

    Examples
    --------
    >>> row = pd.DataFrame({"year": [0], "temperature": [13], "precipitation": [1500]})
    >>> TrueDecay().predict(row)
    array([0.83])
    """

    def predict(self, X: pd.DataFrame) -> NDArray:
        """Bond strength in MPa."""
        rate = _decay_rate(X["temperature"], X["precipitation"])
        return INITIAL_BOND * np.exp(-rate * X["year"].to_numpy())

    def predict_gradient(self, X: pd.DataFrame) -> NDArray:
        """Derivatives of `predict` with respect to each column of `X`."""
        per_year = -self.predict(X) * _decay_rate(X["temperature"], X["precipitation"])
        slopes = {
            "year": per_year,
            "temperature": per_year * X["year"] * _PER_DEGREE,
            "precipitation": per_year * X["year"] * _PER_MILLIMETRE,
        }
        return pd.DataFrame(slopes).reindex(columns=X.columns, fill_value=0).to_numpy()


def _decay_rate(temperature: NDArray, precipitation: NDArray) -> NDArray:
    exponent = _PER_DEGREE * (temperature - 13) + _PER_MILLIMETRE * (precipitation - 1500)
    return _RATE * np.exp(np.asarray(exponent))
