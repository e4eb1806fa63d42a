"""Plain bagging: bootstrap samples, the members' mean, and intervals of one width."""

from typing import Any, NamedTuple

import numpy as np

from ensembleuq.ensemble.bags import draw_bootstrap_bags
from ensembleuq.ensemble.members import MemberTrainer, compute_mean_gradient, predict_finite_members
from ensembleuq.ensemble.method import Dependence, EnsembleFit, Prediction, SamplingUnits

DEFAULT_MEMBER_COUNT = 50


class BaggedPredictor(NamedTuple):
    members: list[Any]

    def predict(self, X: Any) -> Prediction:
        values = predict_finite_members(self.members, X)
        mean = values.mean(axis=1)
        return Prediction(mean, np.ones(len(mean)), values - mean[:, None])

    def compute_gradient(self, X: Any) -> np.ndarray:
        return compute_mean_gradient(self.members, X)


class BaggingMethod(NamedTuple):
    """`estimator` is a regressor, or a list of them that take turns."""

    estimator: Any
    trainer: MemberTrainer

    def detect_dependence(self, X: Any, y: np.ndarray) -> Dependence:
        """None: the members' table may hold text and missing values."""
        return Dependence()

    def fit(
        self, X: Any, y: np.ndarray, dependence: Dependence, rng: np.random.Generator
    ) -> EnsembleFit:
        kinds, default_count = [self.estimator], DEFAULT_MEMBER_COUNT
        if isinstance(self.estimator, list | tuple):
            kinds, default_count = list(self.estimator), len(self.estimator)
        members = self.trainer.build_members(kinds, default_count, 1, rng)
        units = SamplingUnits.from_data(X, y, dependence)
        counts = draw_bootstrap_bags(units.held_out, len(members), rng)
        members, out_of_bag = self.trainer.fit(members, X, y, counts)
        prediction = out_of_bag.mean(axis=1).filled(np.nan)
        calibration = units.calibrate(y - prediction)
        return EnsembleFit(BaggedPredictor(members), prediction, np.ones(len(y)), calibration)
