from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.datasets import longley
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import variance_inflation_factor

from ensembleuq import anova, standardised_residuals, vif

NIST = Path(__file__).parents[2] / "shared/data/nist_linear"


@pytest.fixture(scope="module")
def economy():
    return longley.load_pandas()


def random_table(seed, n_rows=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, 4))
    return pd.DataFrame(X, columns=list("abcd")), X[:, 0] + rng.normal(size=n_rows)


def test_vif_always_has_an_intercept():
    assert_allclose(vif([[10, 10], [10, 12], [12, 10], [12, 12]]), [1, 1])


def test_vif_of_two_columns_by_hand():
    # Their correlation is 0.8.
    assert_allclose(vif([[1, 1], [2, 3], [3, 2], [4, 4]]), 1 / (1 - 0.8**2))


def test_vif_matches_statsmodels_on_longley(economy):
    design = np.column_stack([np.ones(16), economy.exog])
    factors = vif(economy.exog)
    assert list(factors.index) == list(economy.exog)
    assert_allclose(factors, [variance_inflation_factor(design, j) for j in range(1, 7)], rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("extra", "infinite"),
    [
        (lambda X: 2 * X.a, "ae"),
        (lambda X: X.a - 0.1 * X.b + 7, "abe"),
        (lambda X: 0.1, "e"),
        (lambda X: 1e-9 * X.c, "ce"),
    ],
)
def test_vif_is_infinite_for_the_redundant_columns_only(seed, extra, infinite):
    X, _ = random_table(seed)
    factors = vif(X.assign(e=extra))
    assert "".join(factors.index[np.isinf(factors)]) == infinite
    assert factors["d"] == pytest.approx(vif(X)["d"])


def test_vif_with_one_column_or_more_columns_than_rows():
    X, _ = random_table(0)
    assert vif(X[["a"]]).item() == pytest.approx(1)
    assert np.isinf(vif(X[:3])).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    X, y = random_table(1)
    moved_X, moved_y = X.assign(a=X.a * scale + offset), y * scale + offset
    assert_allclose(vif(moved_X), vif(X), rtol=1e-5)
    assert_allclose(anova(moved_X, moved_y).F, anova(X, y).F, rtol=1e-4)
    assert_allclose(
        standardised_residuals(moved_X, moved_y), standardised_residuals(X, y), atol=1e-5
    )


def test_anova_and_residuals_match_statsmodels_on_longley(economy):
    fit = smf.ols("TOTEMP ~ " + " + ".join(economy.exog), economy.data).fit()
    assert_allclose(anova(economy.exog, economy.endog), anova_lm(fit, typ=2), rtol=1e-6)
    assert_allclose(
        standardised_residuals(economy.exog, economy.endog),
        fit.get_influence().resid_studentized_internal,
        rtol=1e-6,
    )


@pytest.mark.skipif(not NIST.exists(), reason="needs the NIST reference data")
@pytest.mark.parametrize(("name", "degree"), [("Longley", 1), ("Norris", 1), ("Pontius", 2)])
def test_anova_matches_certified_values(name, degree):
    path = NIST / f"{name}.dat"
    header = [line.split() for line in path.read_text().splitlines()[30:60] if line.strip()]
    slopes = np.array([row[1:] for row in header if row[0][0] == "B"][1:], dtype=float)
    residual = next(row for row in header if row[0] == "Residual" and len(row) == 4)
    data = np.loadtxt(path, skiprows=60)
    table = anova(np.hstack([data[:, 1:] ** (k + 1) for k in range(degree)]), data[:, 0])
    assert_allclose(table.F.iloc[:-1], (slopes[:, 0] / slopes[:, 1]) ** 2, rtol=1e-9)
    assert table.loc["Residual", "df"] == int(residual[1])
    assert table.loc["Residual", "sum_sq"] == pytest.approx(float(residual[2]), rel=1e-9)


@pytest.mark.skipif(not NIST.exists(), reason="needs the NIST reference data")
def test_an_ill_conditioned_polynomial_is_fitted_exactly():
    y, x = np.loadtxt(NIST / "Wampler1.dat", skiprows=60).T
    table = anova(x[:, None] ** np.arange(1, 6), y)
    assert table.loc["Residual", "sum_sq"] < 1e-12  # certified as zero


@pytest.mark.parametrize(
    "names", [["size-average", "Temp (°C)", "1B", "C"], ["y", "a:b", "1/0", "Residual"]]
)
def test_any_column_name_gives_the_same_anova(names):
    X, y = random_table(2)
    table = anova(X.set_axis(names, axis=1), y)
    assert list(table.index) == [*names, "Residual"]
    assert_allclose(table, anova(X, y))


def test_standardised_residuals_by_hand():
    # The fit is 0.5 + 0.5x, s² is 1.5 and the leverages are 5/6, 1/3 and 5/6.
    X = pd.DataFrame({"x": [0, 1, 2]}, index=[7, 8, 9])
    assert standardised_residuals(X, [0, 2, 1]).to_dict() == pytest.approx({7: -1, 8: 1, 9: -1})


def test_a_row_with_full_leverage_has_no_standardised_residual():
    residuals = standardised_residuals([[0], [0], [0], [1]], [1, 2, 4, 9])
    assert residuals.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize("diagnostic", [anova, standardised_residuals])
def test_an_impossible_regression_names_its_cause(diagnostic):
    X, y = random_table(3)
    with pytest.raises(ValueError, match=r"\['a', 'e'\] are constant or exact"):
        diagnostic(X.assign(e=2 * X.a), y)
    with pytest.raises(ValueError, match="at least 6 rows"):
        diagnostic(X[:5], y[:5])
    with pytest.raises(ValueError, match="target is constant"):
        diagnostic(X, np.ones(len(X)))
    with pytest.raises(ValueError, match="NaN"):
        diagnostic(X.assign(e=np.nan), y)
