"""Compress a spectrum into the means of bands of neighbouring wavelengths."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import eye_array
lazy from sklearn.cluster import FeatureAgglomeration

from ensembleuq.ensemble.method import Prediction, Predictor
from ensembleuq.scaling import Scaling


@dataclass(frozen=True)
class SpectraConfig:
    max_uncompressed_inputs: int = 500
    max_inputs: int = 6000  # 5000 wavelengths, with room for other inputs
    band_count: int = 60
    min_neighbour_correlation: float = 0.3  # the median; below it, a band's mean loses the signal


CONFIG = SpectraConfig()


class BandCompression(NamedTuple):
    """`bands` numbers the band of each input."""

    scaling: Scaling
    bands: np.ndarray

    @classmethod
    def from_data(cls, X: np.ndarray) -> BandCompression:
        """Ward's clustering of neighbouring columns: narrow bands where the spectrum has detail."""
        scaling, neighbours = Scaling.from_data(X), eye_array(X.shape[1], k=1)
        clustering = FeatureAgglomeration(CONFIG.band_count, connectivity=neighbours)
        return cls(scaling, clustering.fit(scaling.standardise(X)).labels_)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.scaling.standardise(X) @ self._build_weights()

    def backpropagate(self, gradient: np.ndarray) -> np.ndarray:
        """Turn derivatives by the bands into derivatives by the inputs."""
        return gradient @ self._build_weights().T * self.scaling.gain

    def _build_weights(self) -> np.ndarray:
        sizes = np.bincount(self.bands)
        return np.eye(len(sizes))[self.bands] / sizes


class CompressedPredictor(NamedTuple):
    compression: BandCompression
    inner: Predictor

    @property
    def members(self) -> list[Any]:
        return self.inner.members

    def predict(self, X: np.ndarray) -> Prediction:
        return self.inner.predict(self.compression(X))

    def compute_gradient(self, X: np.ndarray) -> np.ndarray:
        return self.compression.backpropagate(self.inner.compute_gradient(self.compression(X)))


def needs_compression(X: np.ndarray) -> bool:
    """Whether `X` is too wide to fit as it is. Raises ValueError if it cannot be compressed."""
    input_count, limit = X.shape[1], CONFIG.max_uncompressed_inputs
    if input_count <= limit:
        return False
    if input_count <= CONFIG.max_inputs:
        Z = Scaling.from_data(X).standardise(X)
        correlations = np.vecdot(Z[:, 1:], Z[:, :-1], axis=0) / len(Z)
        if np.median(correlations) >= CONFIG.min_neighbour_correlation:
            return True
    raise ValueError(
        f"There are {input_count} inputs, and the limit is {limit}, or {CONFIG.max_inputs} for a "
        "spectrum, whose neighbouring columns are correlated."
    )
