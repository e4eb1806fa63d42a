import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ensembleuq.plots.classification import plot_correlation, plot_scores


def test_heat_map_dots_strong_pairs_of_either_sign_and_keeps_names_as_text():
    names = ["a", r"$\cost$", "c"]
    matrix = pd.DataFrame([[1, -0.9, 0.85], [-0.9, 1, 0], [0.85, 0, 1]], names, names)
    ax = plot_correlation(matrix, 0.85, Figure().subplots())
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.images[0].get_array(), matrix)
    assert ax.images[0].get_clim() == (-1, 1)
    assert ax.collections[0].get_offsets().tolist() == [[1, 0], [0, 1]]
    assert [label.get_text() for label in ax.get_yticklabels()] == names


def test_scores_read_downwards_with_a_marker_for_each_column():
    scores = pd.DataFrame({"shuffled": [0.9, 0.8], "forward": [0.7, 0.75]}, ["forest", "line"])
    ax = plot_scores(scores, Figure().subplots())
    assert {line.get_label(): list(line.get_xdata()) for line in ax.lines} == scores.to_dict("list")
    assert ax.lines[0].get_marker() != ax.lines[1].get_marker()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["forest", "line"]
    assert ax.yaxis_inverted()
