from matplotlib.figure import Figure

from ensembleuq.plots.intervals import plot_calibration, plot_fit


def test_plot_fit_separates_the_misses():
    ax = Figure().subplots()
    assert plot_fit([1, 4, 5], [1.5, 2, 5], [[0, 2], [1, 3], [5, 6]], ax=ax) is ax
    drawn = {artist.get_label(): artist for artist in ax.collections}
    assert drawn["inside"].get_offsets().tolist() == [[1.5, 1], [5, 5]]
    assert drawn["outside"].get_offsets().tolist() == [[2, 4]]
    assert drawn["interval"].get_segments()[1].tolist() == [[2, 1], [2, 3]]


def test_plot_fit_stays_zoomed_on_values_far_from_zero():
    ax = plot_fit([1000, 1004], [1001, 1003], ax=Figure().subplots())
    assert ax.collections[0].get_offsets().tolist() == [[1001, 1000], [1003, 1004]]
    assert min(ax.get_xlim() + ax.get_ylim()) > 990


def test_plot_calibration_tells_methods_apart_without_colour():
    ax = plot_calibration([0.5, 0.9], {"a": [0.1, 0.2], "b": [0.5, 0.8]}, ax=Figure().subplots())
    drawn = {line.get_label(): line for line in ax.lines}
    assert drawn["b"].get_xydata().tolist() == [[0.5, 0.5], [0.9, 0.8]]
    assert drawn["a"].get_marker() != drawn["b"].get_marker()
