import numpy as np
import pytest

from ensembleuq.plant.schema.sentinels import detect_sentinels

RNG = np.random.default_rng(0)
PRESSURES, WHOLE_DEGREES = RNG.gamma(4, 50, 200).round(1), RNG.integers(0, 30, 200)
REJECTS = RNG.normal(2.5, 0.5, 200).round(1)


@pytest.mark.parametrize(
    ("readings", "values", "is_sentinel"),
    [
        ([12, 16], [-9999], True),
        ([-20, 30], [-999.25], True),
        ([0, 5000], [-99], True),
        ([0.4, 0.6], [999.9], True),
        ([1, 2], [3.4e38], True),
        ([185, 755], [999], False),
        ([998.1, 998.4], [999], False),
        ([-80, -20], [-99], False),
        ([2e30, 3e30], [1e30], False),
        (PRESSURES, [-200] * 2, True),
        (PRESSURES + 100, [-1] * 4, True),
        (PRESSURES, [8888] * 300, True),
        ([12, 16, 19], [-200] * 3, True),
        (REJECTS, [100] * 12, False),
        (REJECTS, [-4], False),
        (REJECTS, [-4.3] * 3, False),
        (WHOLE_DEGREES, [480] * 5, False),
        (WHOLE_DEGREES - 5, [-200] * 9, False),
        (PRESSURES + 5000, [0] * 9, False),
        (WHOLE_DEGREES, [-1] * 5, False),
        ([0, 1], [-1] * 9, False),
        ([23, 40], [-20] * 9, False),
        ([0, 0.1, 1, 10, 100], [1000] * 9, False),
    ],
)
def test_a_sentinel_is_told_from_a_reading(readings, values, is_sentinel):
    expected = {"c": [values[0]]} if is_sentinel else {}
    assert detect_sentinels({"c": np.array([*readings, *values], float)}) == expected


def test_a_loggers_code_also_applies_to_a_channel_that_can_be_negative():
    readings = {"a": PRESSURES, "b": REJECTS, "degrees": WHOLE_DEGREES - 5.0}
    columns = {name: np.r_[values, -200, -200] for name, values in readings.items()}
    assert detect_sentinels(columns) == {name: [-200] for name in columns}
    assert detect_sentinels(columns, conventional_only=["degrees"]).keys() == {"a", "b"}


@pytest.mark.parametrize("law", ["normal", "exponential", "lognormal", "poisson"])
def test_rounded_readings_have_no_sentinel(law):
    columns = getattr(np.random.default_rng(0), law)(2, size=(100, 150)).round(1)
    assert detect_sentinels(dict(enumerate(columns.astype(float)))) == {}
