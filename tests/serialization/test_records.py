import pkgutil
from inspect import signature

import numpy as np
import pytest

from ensembleuq import NetworkRegressor, load, save
from ensembleuq.serialization import archive, migrations, records


@pytest.mark.parametrize("name", records.load_record_types())
def test_the_table_stores_every_parameter_of_each_class(name):
    entry = records.load_record_types()[name]
    parameters = signature(pkgutil.resolve_name(entry.class_path)).parameters
    assert set(entry.parameters.values()) == set(parameters)


def test_a_new_format_runs_only_its_own_migration_on_the_current_files(tmp_path, monkeypatch):
    def double_max_iter(record):
        return record._replace(fields=record.fields | {"max_iter": 2 * record.fields["max_iter"]})

    save(NetworkRegressor(max_iter=7), tmp_path / "model.npz")
    version = migrations.VERSION
    monkeypatch.setitem(migrations.MIGRATIONS, version, [double_max_iter])
    for module in (archive, migrations):
        monkeypatch.setattr(module, "VERSION", version + 1)
    assert load(tmp_path / "model.npz").max_iter == 14


def test_a_shared_object_is_stored_once_and_stays_shared(tmp_path):
    shared = NetworkRegressor(np.arange(1000))
    save(NetworkRegressor([shared, shared]), tmp_path / "model.npz")
    first, second = load(tmp_path / "model.npz").hidden
    assert first is second
    assert np.load(tmp_path / "model.npz")["int64"].size == 1000


@pytest.mark.parametrize("weights", ["text", None, np.zeros(2)])
def test_an_edited_model_with_a_valid_digest_is_refused_at_load(weights, tmp_path):
    model = NetworkRegressor(max_iter=2).fit([[0], [1], [2]], [0, 1, 4])
    model.weights_ = weights
    save(model, tmp_path / "model.npz")
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model.npz")
