import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import norm

from ensembleuq.plots.diagnostics import plot_qq, plot_residuals, plot_sensitivity, plot_vif


@pytest.fixture
def ax():
    return Figure().subplots()


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_residuals_stand_over_their_fitted_values(ax):
    assert plot_residuals([1, 2], [0.5, -0.5], ax) is ax
    assert_allclose(ax.lines[-1].get_xydata(), [[1, 0.5], [2, -0.5]])


def test_qq_points_and_quartile_line_by_hand(ax):
    line, points = plot_qq([3, 100, np.nan, 1, 2, 4], ax).lines
    assert_allclose(points.get_xdata(), norm.ppf([0.1, 0.3, 0.5, 0.7, 0.9]))
    assert_allclose(points.get_ydata(), [1, 2, 3, 4, 100])
    assert_allclose([line.get_xy1(), line.get_xy2()], [[-0.6745, 2], [0.6745, 4]], atol=1e-4)


def test_vif_shows_infinite_factors_and_keeps_names_as_text(ax):
    plot_vif(pd.Series({"a": 1.0, r"$\nonsense$": np.inf, "c": 7.0}), ax)
    ax.figure.draw_without_rendering()
    assert names(ax) == [r"$\nonsense$", "c", "a"]
    assert [text.get_text() for text in ax.texts] == ["∞", "7.0", "1.0"]
    assert ax.patches[0].get_width() == pytest.approx(ax.get_xlim()[1])


def test_sensitivity_ranks_by_importance_and_marks_the_falling_inputs(ax):
    frame = pd.DataFrame({"mean": [5, -1], "importance": [1, 2]}, index=["up", "down"])
    plot_sensitivity(frame, ax)
    assert names(ax) == ["down", "up"]
    assert [(bar.get_width(), bool(bar.get_hatch())) for bar in ax.patches] == [
        (2, True),
        (1, False),
    ]


def test_a_wide_table_says_how_many_inputs_are_shown(ax):
    plot_vif(pd.Series(np.arange(1.0, 51)), ax)
    assert len(ax.patches) == 20
    assert ax.get_ylabel() == "Largest 20 of 50 inputs"
