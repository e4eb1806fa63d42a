import hashlib
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.linear_model import LinearRegression

from ensembleuq import (
    CascadeRegressor,
    CorrelationFilter,
    EnsembleRegressor,
    NetworkRegressor,
    load,
    save,
)
from ensembleuq.serialization import archive
from ensembleuq.transforms import TransformedInputRegressor

VERSION_1 = Path(__file__).with_name("model_v1")
SOUND = (VERSION_1 / "model.npz").read_bytes()
QUICK = settings(derandomize=True, max_examples=100, deadline=None)
X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "温度"])
Y = np.sin(X.a) + X.b


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model"


def refusal(path):
    with pytest.raises(ValueError, match="model") as caught:
        load(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def write_as_documented(path, tree, version=2, **pools):
    members = {"model": np.frombuffer(json.dumps(tree).encode(), np.uint8), **pools}
    digest = hashlib.sha256(b"".join(members[name].tobytes() for name in sorted(members)))
    header = {"format": "ensembleuq model", "version": version, "sha256": digest.hexdigest()}
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **members)


@pytest.mark.parametrize(
    "model",
    [
        NetworkRegressor((4, 2), max_iter=5),
        NetworkRegressor(solver="lm", dtype="float32", early_stopping=True, max_iter=5),
        CascadeRegressor(max_units=2),
        TransformedInputRegressor(CascadeRegressor(n_units=1)),
        EnsembleRegressor(),
        EnsembleRegressor(
            [NetworkRegressor(max_iter=3), CascadeRegressor(n_units=1)] * 6, n_jobs=1
        ),
        CorrelationFilter(0.1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_gives_identical_results(model, path):
    save(model.fit(X, Y), path)
    loaded = load(path)
    assert repr(loaded) == repr(model)
    assert vars(loaded).keys() == vars(model).keys()
    methods = ["predict", "predict_members", "predict_interval", "predict_gradient", "transform"]
    for name in filter(lambda name: hasattr(model, name), methods):
        np.testing.assert_array_equal(
            getattr(loaded, name)(X), getattr(model, name)(X), strict=True
        )
        with pytest.raises(ValueError, match="feature names"):
            getattr(loaded, name)(X.iloc[:, ::-1])
    assert len(zipfile.ZipFile(path).namelist()) < 8


def test_a_version_1_file_still_gives_its_output():
    expected = pd.read_csv(VERSION_1 / "expected.csv").fillna({"note": ""})
    result = load(VERSION_1 / "model.npz").predict(expected, lower_limit=0.46)
    columns = expected.columns[2:]
    pd.testing.assert_frame_equal(result[columns], expected[columns], rtol=1e-9, check_dtype=False)


def test_a_file_written_from_the_documentation_loads(path):
    first, second = ({"array": "float64", "shape": s, "order": "F"} for s in ([1], [2, 2]))
    state = {"max_iter": first, "hidden": {"tuple": [second, {"float": "inf"}]}}
    write_as_documented(path, {"class": "NetworkRegressor", "state": state}, float64=np.arange(5.0))
    model = load(path)
    np.testing.assert_equal([model.max_iter, model.hidden], [[0], ([[1, 3], [2, 4]], np.inf)])


NUMBERS = arrays.boolean_dtypes() | arrays.integer_dtypes(endianness="=")
NUMBERS |= arrays.floating_dtypes(endianness="=")
ARRAYS = arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
STATES = st.recursive(
    PLAIN | ARRAYS | ARRAYS.map(np.transpose) | NUMBERS.flatmap(arrays.from_dtype),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@QUICK
@given(state=STATES)
def test_any_allowed_state_comes_back_with_its_types(state, path):
    save(NetworkRegressor(hidden=state), path)
    np.testing.assert_equal(load(path).hidden, state)
    assert repr(load(path).hidden) == repr(state)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (LinearRegression(), "the model, a LinearRegression"),
        (EnsembleRegressor(LinearRegression()), "EnsembleRegressor.estimator, a LinearRegression"),
        (NetworkRegressor(random_state=np.random.RandomState(0)), "random_state, a RandomState"),
        (NetworkRegressor(np.array([print])), "hidden, a ndarray"),
        (type("NetworkRegressor", (NetworkRegressor,), {})(), "the model"),
    ],
)
def test_anything_else_is_refused_and_the_earlier_file_kept(model, words, path):
    path.write_text("earlier")
    with pytest.raises(TypeError, match=words):
        save(model, path)
    assert path.read_text() == "earlier"


@QUICK
@given(length=st.integers(0, len(SOUND) - 1), junk=st.binary(max_size=30))
def test_a_truncated_file_is_refused(length, junk, path):
    path.write_bytes(SOUND[: max(0, length - len(junk) - 22)] + junk)
    assert "damaged" in refusal(path)


@QUICK
@given(place=st.integers(-400, 400) | st.integers(0, len(SOUND) - 1), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_changes_nothing(place, bit, path):
    damaged = bytearray(SOUND)
    damaged[place] ^= 1 << bit
    path.write_bytes(damaged)
    try:
        save(load(path), path)
    except ValueError:
        refusal(path)
    else:
        header = np.load(path)["header"].tobytes()
        save(load(VERSION_1 / "model.npz"), path)
        assert header == np.load(path)["header"].tobytes()


WORDS = st.sampled_from(
    [
        "class",
        "state",
        "array",
        "shape",
        "order",
        "scalar",
        "tuple",
        "dict",
        "float",
        "text",
        "float64",
        "C",
        "Scaling",
        "Roles",
    ]
)
TREES = st.recursive(
    WORDS | st.integers() | st.floats() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(WORDS, inner, max_size=3)
        | st.fixed_dictionaries({"array": st.just("float64"), "shape": inner, "order": WORDS})
    ),
    max_leaves=8,
)


@QUICK
@given(tree=TREES)
def test_any_tree_is_loaded_as_data_or_refused(tree, path):
    root = {"class": "CorrelationFilter", "state": {"threshold": tree}}
    write_as_documented(path, root, float64=np.zeros(4))
    try:
        assert type(load(path)).__name__ == "CorrelationFilter"
    except ValueError:
        refusal(path)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_files_are_refused_and_no_pickle_is_run(path):
    marker = path.with_name("marker")
    path.write_bytes(pickle.dumps(Touches(marker)))
    refusal(path)
    for member in ("header", "weights"):
        with path.open("wb") as file:
            np.savez(file, **{member: np.array([Touches(marker)])})
        refusal(path)
    write_as_documented(path, {"class": "Path", "state": {}})
    refusal(path)
    assert not marker.exists()


def test_an_edited_file_is_refused(path):
    members = dict(np.load(io.BytesIO(SOUND)))
    members["float64"][0] += 1
    with path.open("wb") as file:
        np.savez(file, **members)
    assert "damaged" in refusal(path)


def test_a_newer_format_says_so(path):
    write_as_documented(path, {}, version=5)
    assert "format 5, and this ensembleuq reads up to 4" in refusal(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_JSON_BYTES"])
def test_the_size_limits_hold_for_saving_and_loading(limit, path, monkeypatch):
    path.write_bytes(SOUND)
    model = load(path)
    monkeypatch.setattr(archive, limit, 1000)
    assert "past the limit" in refusal(path)
    with pytest.raises(ValueError, match="past the limit"):
        save(model, path)
    assert path.read_bytes() == SOUND
