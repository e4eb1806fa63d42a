import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from ensembleuq.studies.mixed_model import MixedModel


def simulate_groups(sizes, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    time = pd.Series(groups).groupby(groups).cumcount()
    X = pd.DataFrame({"time": time, "climate": rng.normal(size=len(sizes))[groups]})
    y = 0.2 * X.time + X.climate + 2 * rng.normal(size=len(sizes))[groups]
    return X, y + rng.normal(size=len(y)), groups


def test_variances_and_intervals_match_statsmodels():
    X, y, groups = simulate_groups([3, 8, 5, 6, 2, 9, 4])
    model, design = MixedModel.fit(X, y, groups), sm.add_constant(X)
    reference = sm.MixedLM(y, design, groups).fit(gtol=1e-9)
    between, within = reference.cov_re.iloc[0, 0], reference.scale
    assert_allclose([model.between_variance, model.within_variance], [between, within], rtol=1e-3)

    line = sm.GLS(y, design, between * (groups[:, None] == groups) + within * np.eye(len(y))).fit()
    new = line.get_prediction(design)
    half_width = stats.t.ppf(0.975, 6) * np.sqrt(new.se_mean**2 + between + within)
    expected = np.column_stack([new.predicted_mean - half_width, new.predicted_mean + half_width])
    assert_allclose(model.predict_interval(X), expected, atol=1e-2)
    assert_allclose(model.test_inputs()["uncorrected p"], line.pvalues[1:], rtol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_correction_gives_the_exact_tests_of_a_balanced_design(seed):
    X, y, groups = simulate_groups([6] * 5, seed)
    tests = MixedModel.fit(X, y, groups).test_inputs()
    between = stats.linregress(X.climate.groupby(groups).mean(), y.groupby(groups).mean())
    within = sm.OLS(y, pd.get_dummies(groups, dtype=float).assign(time=X.time)).fit()
    assert_allclose(tests["df"], [30 - 5 - 1, 5 - 2], rtol=1e-5)
    assert_allclose(tests["p"], [within.pvalues["time"], between.pvalue], rtol=1e-4)


def test_corrected_variance_matches_the_published_formula_when_unbalanced():
    X, y, groups = simulate_groups([2, 9, 3, 7, 2])
    X["climate"] += np.random.default_rng(1).normal(0, 0.3, len(X))
    model = MixedModel.fit(X, y, groups)
    design = sm.add_constant(X).to_numpy()
    G = [1.0 * (groups[:, None] == groups), np.eye(len(y))]
    precision = np.linalg.inv(model.between_variance * G[0] + model.within_variance * G[1])
    A = precision @ design
    phi = np.linalg.inv(design.T @ A)
    M = precision - A @ phi @ A.T
    W = np.linalg.inv([[np.trace(M @ a @ M @ b) / 2 for a in G] for b in G])
    P = [-A.T @ component @ A for component in G]
    total = sum(
        W[i, j] * (A.T @ G[i] @ precision @ G[j] @ A - P[i] @ phi @ P[j])
        for i, j in np.ndindex(2, 2)
    )
    ratios = (phi @ A.T @ y) ** 2 / np.diag(phi + 2 * phi @ total @ phi)
    tests = model.test_inputs()
    assert_allclose(tests["p"], stats.f.sf(ratios[1:], 1, tests["df"]))
