import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_info

from ensembleuq import CascadeRegressor, EnsembleRegressor
from ensembleuq.parallel import run_tasks
from ensembleuq.training import batches

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3))
Y = np.sin(X).sum(1) + RNG.normal(0, 0.1, 150)
ensemble = partial(EnsembleRegressor, n_estimators=10, random_state=0)


def fit_intervals(**options):
    return ensemble(**options).fit(X, Y).predict_interval(X)


@pytest.fixture(scope="module")
def serial():
    return fit_intervals(n_jobs=1)


def test_threads_give_the_serial_result_and_can_show_progress(serial, capsys):
    assert (fit_intervals(n_jobs=2, verbose=True) == serial).all()
    assert "Training" in capsys.readouterr().err


def test_concurrent_fits_leave_global_state_as_it_was():
    def get_state():
        threads = [pool["num_threads"] for pool in threadpool_info()]
        seeds = np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
        return threads, torch.get_num_threads(), seeds

    before = get_state()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n_jobs: fit_intervals(n_jobs=n_jobs), [1, 2, 2]))
    for model in (CascadeRegressor(1), EnsembleRegressor()):  # unseeded
        model.fit(np.eye(6), np.arange(6))
    assert get_state() == before


def test_a_task_has_one_thread():
    assert run_tasks(torch.get_num_threads, [()] * 3, n_jobs=2) == [1, 1, 1]


def test_an_interrupt_cancels_the_batches_still_running(monkeypatch):
    checks, both_running = [], threading.Barrier(2, timeout=60)

    def interrupt(jobs, columns, is_cancelled, should_stop):
        checks.append(is_cancelled)
        assert not is_cancelled()
        both_running.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(batches, "_train_batch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_intervals(n_jobs=2)
    assert checks[0]()


def test_importing_the_package_loads_neither_torch_nor_matplotlib():
    code = "import sys, ensembleuq; print({'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def test_dask_workers_do_the_work_and_give_the_serial_result(client, serial, monkeypatch):
    monkeypatch.setattr(batches, "train_networks", None)  # training in this process would now fail
    with joblib.parallel_config(backend="dask"):
        assert (fit_intervals() == serial).all()
        assert os.getpid() not in run_tasks(os.getpid, [()] * 4)


def test_a_study_that_fits_an_ensemble_in_each_task_runs_on_dask(client, serial, monkeypatch):
    monkeypatch.setattr(batches, "train_networks", None)
    with joblib.parallel_config(backend="dask"):
        models = joblib.Parallel()(joblib.delayed(ensemble().fit)(X, Y) for _ in range(3))
    assert all((model.predict_interval(X) == serial).all() for model in models)


def test_the_result_survives_the_death_of_a_worker(client, tmp_path):
    parent, marker = os.getpid(), tmp_path / "died"

    class Fragile(LinearRegression):
        def fit(self, X, y):
            if os.getpid() != parent and not marker.exists():
                marker.touch()
                os._exit(1)
            return super().fit(X, y)

    with joblib.parallel_config(backend="dask"):
        actual = fit_intervals(estimator=Fragile())
    assert marker.exists()
    assert (actual == fit_intervals(n_jobs=1, estimator=Fragile())).all()
