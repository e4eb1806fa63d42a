import numpy as np
from scipy import stats

from ensembleuq.ensemble.blend.transform import YeoJohnsonTransform


def test_it_is_yeo_johnson_of_the_standard_scores():
    rng = np.random.default_rng(0)
    X = np.c_[rng.gamma(8, size=500), -rng.lognormal(size=500), rng.normal(size=500)]
    transform = YeoJohnsonTransform.from_data(X)
    for scores, power, found in zip(
        stats.zscore(X).T, transform.power, transform(X).T, strict=True
    ):
        assert abs(power - np.clip(stats.yeojohnson_normmax(scores), 0, 2)) <= 0.15
        np.testing.assert_allclose(found, stats.zscore(stats.yeojohnson(scores, power)), atol=1e-9)


def test_the_slope_agrees_with_finite_differences_inside_and_beyond_the_range():
    X = np.random.default_rng(0).lognormal(size=(100, 2)) * [1, -1]
    transform, points = YeoJohnsonTransform.from_data(X), np.linspace(-30, 30, 41)[:, None] * [1, 1]
    expected = (transform(points + 1e-6) - transform(points - 1e-6)) / 2e-6
    np.testing.assert_allclose(transform.compute_slope(points), expected, rtol=1e-5)
