"""On a CUDA device the trainer takes the same steps as on the CPU. Skipped without one."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from ensembleuq import EnsembleRegressor, NetworkRegressor, jackknife_variance

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def make_table(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, np.sin(X).sum(1) + rng.normal(0, 0.1, n_rows)


@pytest.mark.parametrize("n_rows", [150, 8000], ids=["small", "sketched"])
@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"solver": "br"}, 1e-5),
        ({"solver": "ard", "skip": True, "activation": "logistic"}, 1e-5),
        ({"solver": "lm", "early_stopping": True, "n_restarts": 2}, 1e-5),
        ({"dtype": "float32"}, 0.05),
    ],
)
def test_bagged_networks_agree_with_the_cpu(options, tolerance, n_rows):
    X, y = make_table(n_rows)
    networks = [
        NetworkRegressor((5, 2), max_iter=10, device=device, **options)
        for device in ("cpu", "cuda")
    ]
    cpu, gpu = (
        EnsembleRegressor(network, 8, random_state=0).fit(X, y).predict(X) for network in networks
    )
    assert np.sqrt(np.mean((cpu - gpu) ** 2)) < tolerance


def test_the_jackknife_agrees_with_the_cpu():
    networks = [
        NetworkRegressor((3,), max_iter=20, device=device, random_state=0)
        for device in ("cpu", "cuda")
    ]
    cpu, gpu = (jackknife_variance(network, *make_table(80)) for network in networks)
    np.testing.assert_allclose(gpu, cpu, rtol=1e-3)


def test_a_default_device_of_cuda_changes_nothing():
    X, y = make_table(100)
    model = EnsembleRegressor(n_jobs=1, random_state=0)
    expected = model.fit(X, y).predict_interval(X)
    with torch.device("cuda"):
        np.testing.assert_allclose(model.fit(X, y).predict_interval(X), expected)


def test_the_first_use_of_the_device_may_come_from_several_threads():
    code = (
        "import numpy as np; from ensembleuq import NetworkRegressor, fit_networks;"
        "networks = [NetworkRegressor((n,), max_iter=3, device='cuda') for n in range(1, 17)];"
        "fit_networks(networks, np.eye(9), np.arange(9), n_jobs=8)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
