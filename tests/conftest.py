from functools import partial

import pytest

import ensembleuq


@pytest.fixture(scope="module")
def few_members():
    """Make each of a plant model's fits quick; its doctest and chapter run the full size."""
    quick = partial(ensembleuq.EnsembleRegressor, n_estimators=5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ensembleuq.plant.pipeline.EnsembleRegressor", quick)
        yield
