import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from ensembleuq.studies.outdoor import (
    NORMALS,
    TrueDecay,
    check_exposure,
    simulate_exposure,
    simulate_model_inputs,
)
from ensembleuq.studies.sources import printed

CLIMATE = ["temperature", "sunshine", "precipitation"]
DEVELOPMENT = [1, 2, 4, 7, 8]


def with_running_means(seeds, **options):
    rows = pd.concat(
        [simulate_exposure(seed, **options).assign(seed=seed) for seed in seeds], ignore_index=True
    )
    rows[CLIMATE] = rows.groupby(["seed", "site"])[CLIMATE].cumsum().div(rows.year, axis=0)
    return rows


@pytest.fixture(scope="module")
def many():
    return with_running_means(range(100))


def test_eight_sites_by_six_years_repeat_with_the_seed():
    table = simulate_exposure(0)
    assert pd.crosstab(table.site, table.year).to_numpy().tolist() == [[1] * 6] * 8
    assert table.equals(simulate_exposure(0))
    assert not table.equals(simulate_exposure(1))


def test_model_inputs_are_running_means_with_the_papers_split():
    X, y, sites, development = simulate_model_inputs(3)
    table = simulate_exposure(3)
    assert_allclose(X[CLIMATE], table.groupby("site")[CLIMATE].expanding().mean())
    assert y.equals(table.bond)
    assert sites[development].unique().tolist() == DEVELOPMENT


def test_climate_varies_round_the_normals(many):
    assert_allclose(many[many.year == 6].groupby("site")[CLIMATE].mean(), NORMALS[CLIMATE], 0.02)


def test_the_law_is_the_exponential_closest_to_equation_7():
    rows = NORMALS.loc[DEVELOPMENT].merge(pd.DataFrame({"year": range(1, 7)}), how="cross")
    terms = np.column_stack([np.ones(30), rows.year, rows.temperature, rows.precipitation / 10])
    equation_7 = terms @ printed("outdoor_eq7_coefficients").coefficient

    def law(constants):
        return 0.83 * np.exp(-rows.year.to_numpy() * np.exp(terms[:, [0, 2, 3]] @ constants))

    closest = least_squares(lambda constants: law(constants) - equation_7, np.zeros(3)).x
    assert_allclose(TrueDecay().predict(rows), law(closest), atol=1e-3)
    assert_allclose(TrueDecay().predict(rows.assign(year=0)), 0.83)


def test_scatter_is_that_of_13_specimens_from_two_boards():
    rows = with_running_means(range(100), site_sd=0)
    ratio = rows.bond / TrueDecay().predict(rows)
    assert ratio.mean() == pytest.approx(1, abs=0.005)
    assert ratio.std() == pytest.approx(np.hypot(0.09 / 0.83 / 13**0.5, 0.1 / 2**0.5), rel=0.03)


def test_sites_rank_as_the_paper_describes(many):
    strength = many.groupby("site").bond.mean().sort_values()
    assert set(strength.index[:2]) == {5, 8}
    assert strength.index[-1] == 1
    assert many.bond.min() > 0


def test_true_derivatives_match_finite_differences(many):
    X, truth = many.loc[100:147, ["year", *CLIMATE]], TrueDecay()
    slopes = [(truth.predict(X + h) - truth.predict(X - h)) / 2e-4 for h in 1e-4 * np.eye(4)]
    assert_allclose(truth.predict_gradient(X), np.transpose(slopes), rtol=1e-6)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: pd.concat([table, table[:1]]), "two rows for one 'year'"),
        (lambda table: table[table.year != 3], "a row for every step"),
        (lambda table: table.assign(year=table.year - 1), "none for 0"),
        (lambda table: table.assign(bond=table.bond.where(table.site != 2)), "site 2 needs two"),
        (lambda table: table[table.site != 3], r"choose TEST_SITES from \[1, 2, 4"),
        (lambda table: table[table.site != 1], "5 sites besides TEST_SITES, and has 4"),
        (lambda table: table.assign(bond=1000 * table.bond), "Set INITIAL"),
    ],
)
def test_an_exposure_test_that_cannot_work_is_named(edit, message):
    table = simulate_exposure(0)
    options = ("site", "year", "bond", 0.83, [3, 5, 6], 5)
    check_exposure(table.assign(bond=table.bond.where(table.year != 3))[::-1], *options)
    with pytest.raises(ValueError, match=message):
        check_exposure(edit(table), *options)
