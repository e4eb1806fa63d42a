import numpy as np
import pytest

from ensembleuq.plant.process_log.windows import HeldSignal, Readings, Window, compress_window


def make_window(edges, weights=(1,)):
    return Window("glue", np.array(edges, float), np.array(weights, float))


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        (make_window([0, 1]), 64),
        (make_window([0, 2]), (64 + 32) / 2),
        (make_window([3, 6]), (8 + 4 + 2) / 3),
        (make_window([0, 1, 3], [0.25, 0.75]), 64 / 4 + 0.75 * (32 + 16) / 2),
    ],
)
def test_at_even_steps_a_window_averages_whole_readings(window, expected):
    signal = HeldSignal(Readings(10 * np.arange(8.0), 2 ** np.arange(8.0)), max_hold=30, step=10)
    assert signal.average(np.array([60.0]), window, 1 - 1e-9) == pytest.approx([expected])


def test_uneven_readings_count_for_as_long_as_they_held():
    readings = Readings(np.array([0.0, 1, 7, 8, 30]), np.array([5, 2, np.nan, 6, 100]))
    signal = HeldSignal(readings, max_hold=6, step=1)
    # From 0 to 20: 5 for 1, 2 for 6, a bad reading for 1, and 6 for `max_hold`.
    times, window = np.array([20.0]), make_window([1, 21])
    assert signal.average(times, window, 0.6) == pytest.approx([(5 + 12 + 36) / 13])
    assert np.isnan(signal.average(times, window, 0.7)).all()


def test_compression_keeps_a_window_s_delay_and_cuts_its_tail():
    weights = np.r_[np.full(40, 0.97 / 40), np.full(300, 0.03 / 300)]
    window = compress_window(make_window(np.arange(20, 361), weights))
    assert window.edges[-1] == 60
    assert window.compute_moments() == pytest.approx((40, 39), abs=0.5)
