"""The recommended method: a blend, wider intervals for novel rows, and a fit for known groups."""

from typing import Any, NamedTuple

import numpy as np

from ensembleuq.ensemble.bags import assign_folds, draw_fold_bags
from ensembleuq.ensemble.blend import networks, power
from ensembleuq.ensemble.blend.model import BlendFit, fit_blend
from ensembleuq.ensemble.blend.power import LogTransform, SquareRootPredictor, square_prediction
from ensembleuq.ensemble.blend.selection import KernelChoice, sample_trial_rows, select_kernel
from ensembleuq.ensemble.blend.spectra import (
    BandCompression,
    CompressedPredictor,
    needs_compression,
)
from ensembleuq.ensemble.calibration import Calibration
from ensembleuq.ensemble.dependence import DetectedGroups, detect_dependence
from ensembleuq.ensemble.members import MemberTrainer
from ensembleuq.ensemble.method import Dependence, EnsembleFit, Prediction, Predictor, SamplingUnits
from ensembleuq.ensemble.novelty import NoveltyDetector, fit_novelty_detector


class BlendPredictor(NamedTuple):
    blend: Predictor
    novelty_detector: NoveltyDetector | None

    @property
    def members(self) -> list[Any]:
        return self.blend.members

    def predict(self, X: np.ndarray) -> Prediction:
        prediction = self.blend.predict(X)
        if self.novelty_detector is None:
            return prediction
        return prediction._replace(scale=self.novelty_detector.inflate_scale(X, prediction.scale))

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        return self.blend.compute_gradient(X)


class GroupRouter(NamedTuple):
    """A further row of a known group is easier to predict, so a fit held out by row serves it."""

    groups: DetectedGroups
    new_group_predictor: BlendPredictor
    new_group_calibration: Calibration
    known_group_predictor: BlendPredictor
    known_group_calibration: Calibration

    @property
    def members(self) -> list[Any]:
        return self.new_group_predictor.members

    @property
    def novelty_detector(self) -> NoveltyDetector | None:
        return self.new_group_predictor.novelty_detector

    def predict(self, X: np.ndarray) -> Prediction:
        result = self.new_group_predictor.predict(X)
        if (rows := self.groups.include(X)).any():
            known = self.known_group_predictor.predict(X[rows])
            # Their scale is restated for the other calibration, so that one serves all rows.
            ratio = self.known_group_calibration.half_width / self.new_group_calibration.half_width
            result.mean[rows], result.scale[rows] = known.mean, ratio * known.scale
            result.member_offsets[rows] = known.member_offsets
        return result

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        result = self.new_group_predictor.compute_gradient(X)
        if (rows := self.groups.include(X)).any():
            result[rows] = self.known_group_predictor.compute_gradient(X[rows])
        return result


class BlendMethod(NamedTuple):
    trainer: MemberTrainer
    random_state: Any

    def detect_dependence(self, X: np.ndarray, y: np.ndarray) -> Dependence:
        needs_compression(X)  # refuses a table that is too wide before any work
        detected_groups, groups, time_ordered = detect_dependence(X, y)
        return Dependence(groups, time_ordered, detected_groups)

    def fit(
        self, X: np.ndarray, y: np.ndarray, dependence: Dependence, rng: np.random.Generator
    ) -> EnsembleFit:
        predictor, fit = self._fit_predictor(X, y, dependence, rng)
        groups = dependence.detected_groups
        if groups is None or dependence.groups is None or dependence.time_ordered:
            return fit
        rng = np.random.default_rng(self.random_state)
        known_predictor, known_fit = self._fit_predictor(X, y, Dependence(), rng)
        router = GroupRouter(
            groups, predictor, fit.calibration, known_predictor, known_fit.calibration
        )
        return fit._replace(predictor=router)

    def _fit_predictor(
        self, X: np.ndarray, y: np.ndarray, dependence: Dependence, rng: np.random.Generator
    ) -> tuple[BlendPredictor, EnsembleFit]:
        units, fold_count = SamplingUnits.from_data(X, y, dependence), networks.CONFIG.fold_count
        if needs_compression(X):
            compression = BandCompression.from_data(X)
            blend, prediction, scale = self._fit_target_or_root(
                compression(X), y, units.held_out, rng
            )
            blend = CompressedPredictor(compression, blend)
        else:
            blend, prediction, scale = self._fit_target_or_root(X, y, units.held_out, rng)
        errors, folds = y - prediction, assign_folds(units.held_out, fold_count, rng)
        detector = fit_novelty_detector(X, y, errors, scale, units.clusters, folds)
        predictor = BlendPredictor(blend, detector)
        return predictor, EnsembleFit(predictor, prediction, scale, units.calibrate(errors, scale))

    def _fit_target_or_root(
        self, X: np.ndarray, y: np.ndarray, units: np.ndarray, rng: np.random.Generator
    ) -> BlendFit:
        """Fit the target or its square root, whichever has the more evidence."""
        rows, n_jobs = sample_trial_rows(X, y, rng), self.trainer.n_jobs
        choice = select_kernel(X, y, rows, n_jobs)
        if power.is_positive_quantity(y):
            log_transform = LogTransform.from_data(X)
            inputs, root = log_transform(X), np.sqrt(y)
            root_choice = select_kernel(inputs, root, rows, n_jobs)
            gain = root_choice.score + power.compute_log_jacobian(y)[rows].sum() - choice.score
            if gain > power.CONFIG.min_evidence_gain:
                blend, *held_out = self._fit_blend(inputs, root, root_choice, units, rng)
                predictor = SquareRootPredictor(log_transform, blend)
                return BlendFit(predictor, *square_prediction(*held_out))
        return self._fit_blend(X, y, choice, units, rng)

    def _fit_blend(
        self,
        X: np.ndarray,
        y: np.ndarray,
        choice: KernelChoice,
        units: np.ndarray,
        rng: np.random.Generator,
    ) -> BlendFit:
        kinds, fold_count = networks.build_networks(*X.shape), networks.CONFIG.fold_count
        members = self.trainer.build_members(kinds, len(kinds), fold_count, rng)
        counts = draw_fold_bags(units, len(members), fold_count, rng)
        member_fit = self.trainer.fit(members, X, y, counts)
        return fit_blend(X, y, member_fit, choice, units, rng, self.trainer.n_jobs)
