import numpy as np
import pandas as pd
import pytest

from ensembleuq.plant.schema.cells import convert_labels
from ensembleuq.plant.schema.leaks import detect_leaks
from ensembleuq.plant.schema.thresholds import is_set_by_limits

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
MIX = pd.DataFrame(RNG.uniform(1, 3, (80, 2)).round(2), columns=["Zone 1", "Zone 2"])
STRENGTH = 30 + 6 * MIX["Zone 1"].to_numpy()
CUBES = pd.DataFrame(STRENGTH[:, None] + RNG.normal(size=(80, 3))).round(1)
CUBES.columns = ["Cube 1", "Cube 2", "Cube 3"]
POSITIONS = CUBES.set_axis(["left", "centre", "right"], axis=1)
WITH_BLANKS = CUBES.assign(**{"Cube 3": CUBES["Cube 3"].where(CUBES.index % 3 > 0)})
Y = CUBES.mean(axis=1).round(1).rename("y")
PIECES = pd.DataFrame(RNG.uniform(40, 60, (80, 2)).round(1), columns=["force", "area"])
ROW = np.arange(80)
PRODUCT = ROW % 2
OUTPUTS = ["IB prediction", "IB lower", "IB upper", "note"]


def find_leak_names(columns, y):
    arrays = {
        name: column.to_numpy(float) if column.dtype.kind in "iuf" else convert_labels(column)
        for name, column in MIX.assign(**columns).items()
    }
    return set(detect_leaks(arrays, y.to_numpy(float), str(y.name)))


@pytest.mark.parametrize(
    ("columns", "y"),
    [
        (CUBES, Y),
        (PIECES[["force"]], PIECES.force > 45),
        (PIECES[["force"]], PIECES.force.between(43, 57)),
        ({"verdict": "pass", "probability": RNG.random(80)}, Y),
        (pd.DataFrame(RNG.random((80, 4)), columns=OUTPUTS), Y),
        (POSITIONS, Y),
        (POSITIONS, POSITIONS.median(axis=1)),
        (CUBES, CUBES.min(axis=1)),
        (CUBES, CUBES.std(axis=1).round(2)),
        (WITH_BLANKS, WITH_BLANKS.mean(axis=1).round(1)),
        (CUBES, Y.mask(Y.index == 4, 400)),
        (CUBES.iloc[:, :2], Y.rename("Cube mean")),
        (CUBES.assign(lowest=CUBES.min(axis=1)), Y),
        (PIECES, PIECES.force - PIECES.area),
        (PIECES, (9.81 * PIECES.force / PIECES.area).round(2)),
        ({"again": (Y + RNG.normal(size=80)).where(ROW % 4 == 0)}, Y),
        ({"sent to": np.where(Y < 39, "rework", None)}, Y),
        ({"invoiced": Y - (ROW % 12 == 0) * 9}, Y),
        ({"reported": np.maximum(Y, 39)}, Y),
        ({"psi": (145.04 * Y).round().mask(ROW % 9 == 0, 0)}, Y),
        ({"log": np.log(Y - 30).round(3)}, Y),
        ({"rounded": Y.round()}, Y),
        ({"sent": np.where(Y > 39, "Ship", "Scrap")}, Y),
        ({"released": np.where(Y > 39, "Yes", "No")}, Y),
        ({"released": (Y > 39) * 1}, Y),
        ({"released": Y.between(39, 45)}, Y),
        ({"released": ((Y > 42) ^ np.isin(ROW, Y.argsort()[[3, 75]])) * 1}, Y),
        ({"class": pd.cut(Y, [0, 39, 42, 45, 99], labels=[*"DCBA"])}, Y),
        ({"sent": np.where((PIECES.area > 45) ^ (ROW == 5), "Kunde", "Müll")}, PIECES.area > 45),
    ],
)
def test_leaks_are_found_and_nothing_else(columns, y):
    assert find_leak_names(columns, y) == set(columns)


@pytest.mark.parametrize(
    ("columns", "y"),
    [
        ({"lower": MIX["Zone 1"] * 2, "upper": MIX["Zone 2"] * 3}, Y),
        ({"gauge": CUBES["Cube 1"], "setpoint": STRENGTH.round()}, Y),
        ({}, MIX.sum(axis=1) + RNG.normal(0, 0.02, 80)),
        ({}, MIX @ [0.7, 2.4]),
        ({"wax": np.where(Y > 46, 1, np.nan)}, Y + PIECES.area / 3 > 57),
        ({"product": PRODUCT}, Y + 20 * PRODUCT),
        ({"nominal": 8 + ROW % 30}, pd.Series(8 + ROW % 30 + RNG.normal(0, 0.1, 80)).round(1)),
        ({"nominal": 8 + ROW % 30}, pd.Series(8 + ROW % 30 + RNG.normal(0, 0.1, 80)).round(2)),
        ({"hours": ROW**2 / 7}, pd.Series(np.sqrt(ROW) + RNG.normal(0, 0.005, 80))),
        ({"last result": Y[::4].repeat(4).shift().to_numpy()}, Y[::4].repeat(4)),
        (
            PIECES.add_prefix("Zone ").set_axis(["Width 1", "Width 2"], axis=1),
            Y.rename("Width avg"),
        ),
    ],
)
def test_good_predictors_are_kept(columns, y):
    assert find_leak_names(columns, y) == set()


@pytest.mark.parametrize(
    ("distance", "is_skewed"), [(None, False), (None, True), (2, False), (4, False), (6, True)]
)
def test_verdicts_are_found_and_products_are_kept_in_nine_tables_of_ten(distance, is_skewed):
    rng, found = np.random.default_rng(1), []
    for _ in range(60):
        y = rng.normal(size=200)
        labels = y > -1 if distance is None else rng.random(200) < 0.5
        y += (distance or 0) * labels
        found.append(is_set_by_limits(labels, np.exp(0.4 * y) if is_skewed else y))
    assert np.mean(found) > 0.9 if distance is None else np.mean(found) < 0.1


def test_a_worded_verdict_is_found_although_its_limit_varies_by_product():
    columns = {
        "product": np.where(PRODUCT, "P2", "P5"),
        "check": np.where(PIECES.area > 45, "OK", "NOK"),
    }
    assert find_leak_names(columns, PIECES.area + 90 * PRODUCT) == {"check"}
