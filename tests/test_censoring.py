import numpy as np
import pandas as pd
import pytest

from ensembleuq import read_table
from ensembleuq.censoring import (
    BOUND_DIGITS,
    decode_censored_values,
    encode_censored_value,
    split_censored,
)


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_bound_and_its_direction_round_trip(direction):
    rng = np.random.default_rng(0)
    mantissas, exponents = rng.integers(-(10**8), 10**8, 2000), rng.integers(-28, 28, 2000)
    bounds = [
        0,
        1,
        -1,
        0.5,
        1000,
        1e-3,
        *(float(f"{m}e{e}") for m, e in zip(mantissas, exponents, strict=True)),
    ]
    values = encode_censored_value(bounds, direction)
    assert (np.sign(values - bounds) == direction).all()
    np.testing.assert_allclose(values, bounds, rtol=3e-10, atol=1e-29)
    decoded, directions = decode_censored_values(values)
    assert decoded.tolist() == bounds
    assert (directions == direction).all()


def test_a_long_bound_is_rounded_towards_the_censored_side():
    bounds, _ = decode_censored_values(encode_censored_value([1 / 3, 1 / 3, 0.1 + 0.2], [-1, 1, 1]))
    assert bounds.tolist() == [0.33333333, 0.33333334, 0.3]


def test_measured_and_missing_values_are_unchanged():
    values = [0.0, -0.0, 0.1, np.nan, np.inf, -np.inf, 5e-324, 1.7e308]
    np.testing.assert_array_equal(encode_censored_value(values, 0), values)
    bounds, directions = decode_censored_values(values)
    np.testing.assert_array_equal(bounds, values)
    assert not directions.any()


def test_the_false_positive_rate_is_one_in_80_million():
    decimals_per_decade, floats_per_decade = 9 * 10 ** (BOUND_DIGITS - 1), np.log2(10) * 2**52
    assert 2 * decimals_per_decade / floats_per_decade < 1 / 80e6
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 1000, (2, 200_000)).round(2)
    samples = [rng.normal(size=10**6), a, a + b, a - b, a * b, a + 1e6 - 1e6, a.astype("f4"), a / 3]
    assert not any(decode_censored_values(sample)[1].any() for sample in samples)


def test_censoring_survives_operations_that_drop_attrs(tmp_path):
    (tmp_path / "a.csv").write_text("lot,y\nA,<11.5\nB,11.5\n")
    (tmp_path / "b.csv").write_text("lot,y\nC,>20\nD,<0\n")
    table = pd.concat([read_table(tmp_path / name) for name in ("a.csv", "b.csv")])
    table = table.merge(pd.DataFrame({"lot": [*"ABCD"], "x": range(4)})).rename(columns={"y": "z"})
    for y in (table.z, table[["z"]], table.z.to_numpy(), table.z.tolist(), table.z.astype(object)):
        assert split_censored(y)[1].tolist() == [-1, 0, 1, -1]


def test_a_result_below_detection_is_censored_at_the_least_number():
    values, directions = split_censored(["<LOD", "0.4", "BDL", 0.25, "> 9"])
    assert directions.tolist() == [-1, 0, -1, 0, 1]
    assert decode_censored_values(values.astype(float))[0].tolist() == [0.25, 0.4, 0.25, 0.25, 9]
    assert split_censored(["<LOD", None])[1].tolist() == [0, 0]
