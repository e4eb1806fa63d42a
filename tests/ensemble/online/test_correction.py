import numpy as np
import pytest
from scipy.optimize import minimize

from ensembleuq.ensemble.calibration import Forecast
from ensembleuq.ensemble.online import correction
from ensembleuq.ensemble.online.buffer import ObservationBuffer
from ensembleuq.ensemble.online.correction import (
    CorrectionConfig,
    DynamicLinearModel,
    fit_correction,
)
from ensembleuq.ensemble.online.stacking import StackingConfig, fit_stacking_weights

N = 160


def correct_forecast(X, y, X_new, groups=None, horizon=1):
    """Round an ensemble that always says 0, with a scale of 1."""
    groups = np.arange(len(y)) if groups is None else groups
    zeros = np.zeros(len(y))
    fitted = fit_correction(ObservationBuffer(X, y, groups, zeros, zeros + 1, zeros), horizon)
    return fitted.apply(X_new, Forecast(np.zeros(len(X_new)), np.ones(len(X_new)), None))


def test_a_dynamic_linear_model_is_a_kalman_filter(monkeypatch):
    monkeypatch.setattr(
        correction, "CONFIG", CorrectionConfig(models=(DynamicLinearModel(True, 2, 30, 0, 1),))
    )
    monkeypatch.setattr(
        correction, "fit_stacking_weights", lambda columns, *_: np.ones(columns.shape[1])
    )
    y = np.random.default_rng(0).normal(size=N).cumsum()
    level, variance, decay = 0.0, 2.0, np.exp(-1 / 30)
    for result in y:
        gain = variance / (variance + 1)
        level = decay * (level + gain * (result - level))
        variance = decay**2 * (1 - gain) * variance + 2 * (1 - decay**2)
    assert correct_forecast(np.zeros((N, 1)), y, np.zeros((1, 1))).prediction == pytest.approx(
        level
    )


def test_stack_minimises_its_penalised_squares():
    rng = np.random.default_rng(0)
    columns, sample_weight = rng.normal(size=(2000, 3)), rng.uniform(size=2000)
    errors = columns @ [0.5, -0.3, 0.2] + rng.normal(0, 0.05, 2000)
    best = minimize(
        lambda w: sample_weight @ (errors - columns @ w) ** 2, [0, 0, 0], bounds=[(0, 1)] * 3
    )
    assert fit_stacking_weights(
        columns, errors, sample_weight, StackingConfig(0, 1, 1)
    ) == pytest.approx(best.x, abs=0.01)
    assert fit_stacking_weights(
        columns, errors, sample_weight, StackingConfig(0, 1, 0.35)
    ).sum() == pytest.approx(0.35)


def test_noise_is_left_alone():
    moves, scales = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        forecast = correct_forecast(
            rng.normal(size=(N, 3)), rng.normal(size=N), rng.normal(size=(50, 3))
        )
        moves.append(np.mean(forecast.prediction**2))
        scales.append(forecast.scale.mean())
    assert np.mean(moves) < 0.02
    assert np.mean(scales) == pytest.approx(np.sqrt(2 / np.pi), rel=0.06)


def test_a_new_slope_is_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 3))
    y = X[:, 1] * (np.arange(N) >= 100) + rng.normal(0, 0.2, N)
    assert correct_forecast(X, y, np.eye(3)).prediction == pytest.approx([0, 1, 0], abs=0.25)


def test_a_row_is_not_forecast_from_its_own_group():
    rng = np.random.default_rng(0)
    groups = np.arange(N) // 5
    X, y = np.zeros((N, 1)), rng.normal(size=N // 5)[groups] + rng.normal(0, 0.01, N)
    assert correct_forecast(X, y, X[:1], groups).scale > 0.5 > correct_forecast(X, y, X[:1]).scale
