"""Ensembles of small neural networks, and intervals for their predictions."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Loaded on first use, so that `ensembleuq --help` does not wait for torch.
_MODULE_OF = {
    "CascadeRegressor": "models.cascade",
    "CorrelationFilter": "models.selection",
    "EnsembleRegressor": "ensemble.regressor",
    "NetworkRegressor": "models.network",
    "PlantModel": "plant",
    "TransformedInputRegressor": "transforms",
    "anova": "diagnostics",
    "bootstrap_interval": "bootstrap",
    "coverage": "metrics",
    "fit_networks": "models.network",
    "interval_score": "metrics",
    "jackknife_variance": "jackknife",
    "load": "serialization.archive",
    "mean_width": "metrics",
    "predict_networks": "models.network",
    "read_table": "tables.reading",
    "save": "serialization.archive",
    "sensitivity": "derivatives",
    "standardised_residuals": "diagnostics",
    "verdict": "metrics",
    "vif": "diagnostics",
    "write_report": "plant.reporting.page",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
