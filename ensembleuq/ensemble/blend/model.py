"""Blend the networks with a Gaussian process, and judge how hard each row is to predict."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from ensembleuq.ensemble.bags import assign_folds
from ensembleuq.ensemble.blend import networks, scale
from ensembleuq.ensemble.blend.gaussian_process import GaussianProcess, fit_gaussian_process
from ensembleuq.ensemble.blend.posterior import ProcessPrediction
from ensembleuq.ensemble.blend.scale import ErrorScale, fit_error_scale
from ensembleuq.ensemble.blend.selection import InputProjection, KernelChoice
from ensembleuq.ensemble.blend.transform import YeoJohnsonTransform
from ensembleuq.ensemble.members import MemberFit, compute_mean_gradient, predict_finite_members
from ensembleuq.ensemble.method import Prediction, Predictor
from ensembleuq.models.network import NetworkRegressor
from ensembleuq.scaling import Scaling


@dataclass(frozen=True)
class BlendConfig:
    weight_prior_rows: float = 10.0
    extrapolation_gain: float = 1.4
    max_slope_norm: float = 1.5  # beyond it, the slopes are of correlated inputs, and mostly cancel
    slope_rows: int = 200
    disagreement_floor: float = 0.1  # as a share of the errors' standard deviation


CONFIG = BlendConfig()


class Blend(NamedTuple):
    """The process sees a `projection` of the inputs, and the networks see them soft-clipped.

    Inside, the target is standardised. `blend_weight` is the process's part in the prediction, and
    `rms_slopes` the networks' typical slope along each input. A training row is left out by one
    member in `fold_count`.
    """

    members: list[NetworkRegressor]
    transform: YeoJohnsonTransform
    target_scaling: Scaling
    projection: InputProjection
    process: GaussianProcess
    blend_weight: float
    min_disagreement: float
    error_scale: ErrorScale
    rms_slopes: np.ndarray
    fold_count: int
    extrapolation_gain: float

    def predict(self, X: np.ndarray) -> Prediction:
        members = predict_finite_members(self.members, self.transform.soft_clip(X))
        standardised = self.target_scaling.standardise(members)
        process, network_mean = self.process.predict(self.projection(X)), standardised.mean(1)
        blended = network_mean + self.blend_weight * (process.mean - network_mean)
        # Consult as few members at a time as judged a training row.
        panels = [standardised[:, first :: self.fold_count] for first in range(self.fold_count)]
        covariates = _build_covariates(blended, panels, process, self.min_disagreement)
        size = self.error_scale.predict(covariates, self.transform(X))
        size *= process.relative_sd**self.blend_weight
        # No held-out error speaks for what lies beyond the training range. Part of the change
        # there is in doubt: a small part if the model is accurate.
        excess = np.arcsinh(self.transform.split_at_range(X)[1])
        change = np.linalg.norm(excess * self.rms_slopes, axis=1)
        size = np.hypot(size, self.extrapolation_gain * np.sqrt(size) * change)
        return Prediction(
            self.target_scaling.restore(blended),
            self.target_scaling.spread * size,
            members - members.mean(1, keepdims=True),
        )

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        by_projection = self.process.compute_gradient(self.projection(X))
        of_process = self.projection.backpropagate(X, by_projection) * self.target_scaling.spread
        of_networks = compute_mean_gradient(self.members, self.transform.soft_clip(X))
        of_networks *= self.transform.compute_clip_slope(X)
        return of_networks + self.blend_weight * (of_process - of_networks)


class BlendFit(NamedTuple):
    """A blend, with each training row's held-out prediction and expected error."""

    predictor: Predictor
    prediction: np.ndarray
    scale: np.ndarray


def fit_blend(
    X: np.ndarray,
    y: np.ndarray,
    member_fit: MemberFit,
    choice: KernelChoice,
    units: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> BlendFit:
    target_scaling, transform = Scaling.from_data(y[:, None]), choice.transform
    y, out_of_bag = target_scaling.standardise(y), target_scaling.standardise(member_fit.out_of_bag)
    projection, prior = choice.projection, choice.prior
    process, held_out = fit_gaussian_process(projection(X), y, prior, units, rng, n_jobs)
    network_mean = out_of_bag.mean(1).filled()
    weight = _fit_blend_weight(y - network_mean, y - held_out.mean)
    blended = network_mean + weight * (held_out.mean - network_mean)
    min_disagreement = CONFIG.disagreement_floor * float(np.std(y - blended)) + 1e-12
    covariates = _build_covariates(blended, [out_of_bag], held_out, min_disagreement)
    relative_sd = held_out.relative_sd**weight  # the process knows which rows are harder for it
    folds = assign_folds(units, scale.CONFIG.fold_count, rng)
    error_scale, size = fit_error_scale(
        covariates, transform(X), (y - blended) / relative_sd, units, folds
    )
    slopes = compute_mean_gradient(member_fit.members, X[:: ceil(len(y) / CONFIG.slope_rows)])
    slopes *= transform.input_scaling.spread * target_scaling.gain
    rms_slopes = np.sqrt(np.mean(slopes**2, axis=0))
    rms_slopes /= max(np.linalg.norm(rms_slopes) / CONFIG.max_slope_norm, 1)
    blend = Blend(
        member_fit.members, transform, target_scaling, projection, process, weight,
        min_disagreement, error_scale, rms_slopes, networks.CONFIG.fold_count,
        CONFIG.extrapolation_gain,
    )  # fmt: skip
    spread = target_scaling.spread.item() or 1.0
    return BlendFit(blend, target_scaling.restore(blended), spread * size * relative_sd)


def _fit_blend_weight(first: np.ndarray, second: np.ndarray) -> float:
    """The weight on the second of two predictors, from their errors, shrunk towards a half."""
    prior = CONFIG.weight_prior_rows * min(np.mean(first**2), np.mean(second**2)) + 1e-24
    difference = first - second
    weight = (first @ difference + prior) / (difference @ difference + 2 * prior)
    return float(np.clip(weight, 0, 1))


def _build_covariates(
    prediction: np.ndarray, panels: list[np.ndarray], process: ProcessPrediction, floor: float
) -> np.ndarray:
    """The prediction, how far networks and process disagree, and the row's remoteness."""
    spreads = [np.hypot(panel.std(1), (panel.mean(1) - process.mean) / 2) for panel in panels]
    disagreement = np.log(np.array(spreads) + floor).mean(0)
    return np.c_[prediction, disagreement, np.log(process.remoteness)]
