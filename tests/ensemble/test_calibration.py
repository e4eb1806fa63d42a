from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from scipy import stats

from ensembleuq import interval_score
from ensembleuq.ensemble.calibration import Calibration, conformal_quantile
from ensembleuq.ensemble.method import SamplingUnits


@pytest.mark.parametrize("percent", ["50", "80", "90", "95", "97.5", "99", "99.9"])
def test_the_rank_is_exact(percent):
    level = Fraction(percent) / 100
    for n in [*range(1, 250), 998, 999, 99_999]:
        rank, scores = ceil((n + 1) * level), np.arange(n, 0, -1)
        if rank <= n:
            assert conformal_quantile(scores, float(level)) == rank
        else:
            with pytest.raises(ValueError, match=f"at least {ceil(level / (1 - level))} rows"):
                conformal_quantile(scores, float(level))


def test_each_group_has_one_unit_of_rank():
    # Running ranks: 1/4, 1/2, 3/4, 1, 2, 3. With three groups, 50% needs rank 2.
    scores, groups = np.arange(1, 7), np.array([0, 0, 0, 0, 1, 2])
    assert conformal_quantile(scores, 0.5, groups) == 5
    assert conformal_quantile(scores, 0.125, groups) == 2
    with pytest.raises(ValueError, match="at least 9 groups .* there are 3"):
        conformal_quantile(scores, 0.9, groups)


def test_weights_multiply_the_ranks():
    # Running ranks: 1, 1.5, 1.5, 2.5, 3. With a total of 3, 50% needs rank 2.
    scores, weights = np.arange(1, 6), np.array([1, 0.5, 0, 1, 0.5])
    assert conformal_quantile(scores, 0.5, weights=weights) == 4
    assert conformal_quantile(scores, 0.3, weights=weights) == 2
    with pytest.raises(ValueError, match="at least 4 rows .* there are 3"):
        conformal_quantile(scores, 0.8, weights=weights)


@pytest.mark.parametrize("level", [0, 1, 95, -0.1, np.nan])
def test_a_level_outside_zero_to_one_is_refused(level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        conformal_quantile(np.arange(100), level)


def test_interval_offsets_by_hand():
    calibration = Calibration(np.array([-4.0, -1, 0, 2, 3]), None, follows_skew=False)
    assert calibration.get_interval_offsets(0.6, "both") == (-3, 3)
    assert calibration.get_interval_offsets(0.6, "lower") == (-1, np.inf)
    assert calibration.get_interval_offsets(0.6, "upper") == (-np.inf, 2)
    with pytest.raises(ValueError, match="side must be"):
        calibration.get_interval_offsets(0.6, "left")


@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(2, loc=-2)])
def test_following_the_skew_keeps_the_coverage(law):
    samples = law.rvs((3000, 49), random_state=0)
    ends = np.array(
        [Calibration(errors, None, True).get_interval_offsets(0.9, "both") for errors in samples]
    )
    covered = np.diff(law.cdf(ends))
    assert covered.mean() == pytest.approx(0.9, abs=0.005)


def test_following_the_skew_scores_better_on_skewed_errors():
    errors, new = stats.gamma(2, loc=-2).rvs((2, 5000), random_state=0)
    ends = [
        Calibration(errors, None, follows).get_interval_offsets(0.9, "both")
        for follows in (True, False)
    ]
    skewed, symmetric = (interval_score(new, np.tile(pair, (5000, 1)), 0.9) for pair in ends)
    assert skewed < symmetric


@pytest.mark.parametrize(("scale_ratio", "is_guarded"), [(2, True), (100, False)])
def test_a_second_mode_is_suspected_only_if_the_scale_varies_little(scale_ratio, is_guarded):
    rows, scale = np.arange(200), np.geomspace(1, scale_ratio, 200)
    errors = scale * (stats.norm.rvs(size=200, random_state=0) - 20 * (rows % 10 == 0))
    calibration = SamplingUnits(rows, rows, None).calibrate(errors, scale)
    assert np.isfinite(calibration.get_min_margin(0.95, "lower")) == is_guarded
