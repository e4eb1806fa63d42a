"""Find the windows of the sensors' past that explain a target.

This is Bayesian variable selection by Gibbs sampling. Each sensor is out of the regression, or in
it with its mean over one window, as a line or a parabola. Its learned window is the posterior mean
of the candidates: sharp where the results pin it down, and broad where they do not.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth
from scipy.special import expit, logsumexp, softmax
lazy from scipy.signal import lfilter

from ensembleuq.plant.process_log.candidates import Candidates, winsorise
from ensembleuq.plant.process_log.windows import Window

type NoiseModel = tuple[float, float]  # the coefficients of an ARMA(1, 1) process


@dataclass(frozen=True)
class SearchConfig:
    """Tuning constants of the search."""

    parabola_prior: float = 0.25  # a plant often runs near an optimum, where a line sees nothing
    prior_rows: float = 2.0  # the weight of Zellner's g-prior on a coefficient
    min_inclusion: float = 0.5  # posterior probability; this gives the median probability model
    rows_per_term: int = 4  # at least, for each sensor and for each of the other inputs
    sweep_budget: int = 3000  # sweeps times rows: many rows leave little to sample
    sweep_range: tuple[int, int] = (4, 32)
    min_further_evidence: float = 8.0  # the log Bayes factor for one more window of a sensor
    max_further_windows: int = 6
    fold_count: int = 5


CONFIG = SearchConfig()
# White noise plus a drift, from none to slow.
_NOISE_MODELS = [(0.0, 0.0)] + [
    (memory, memory * ratio) for memory in (0.5, 0.8, 0.95) for ratio in (0.0, 0.3, 0.6, 0.8, 0.9)
]


class Finding(NamedTuple):
    """A sensor's `window`, and the one that it gets without each fold of the rows.

    `fold_ends` are the folds' last times, and `further_windows` those that the results call for
    besides. `gain` is the share by which the regression's held-out error falls when the window
    replaces the latest reading.
    """

    window: Window
    fold_windows: list[Window]
    fold_ends: list[float]
    further_windows: list[Window]
    gain: float


class _Term(NamedTuple):
    """A sensor's window, and how many powers of its mean enter the regression: 1 or 2."""

    window_index: int
    degree: int


type _State = dict[int, _Term]  # by the index of each sensor that is in the regression


class _Regression:
    """A whitened problem, with rows on the last axis of each array.

    A sensor's design holds its windows' means, and then their squares. `fixed` holds the columns
    that are always in the regression.
    """

    def __init__(
        self, candidates: list[Candidates], y: NDArray, fixed: NDArray, designs: dict[int, NDArray]
    ) -> None:
        self.candidates, self.y, self.fixed, self.designs = candidates, y, fixed, designs
        self.products = {
            index: np.array([np.vecdot(x, x), np.vecdot(x, x2), np.vecdot(x2, x2)], float)
            for index, (x, x2) in designs.items()
        }

    @classmethod
    def whiten(
        cls, candidates: list[Candidates], y: NDArray, fixed: NDArray, noise: NoiseModel
    ) -> _Regression:
        scores = (each.compute_scores() for each in candidates)
        designs = dict(enumerate(_whiten(np.array([x, x**2]), noise) for x in scores))
        return cls(candidates, _whiten(y, noise), _whiten(fixed, noise), designs)

    def take(self, rows: NDArray, sensors: Collection[int]) -> _Regression:
        designs = {index: self.designs[index].compress(rows, axis=-1) for index in sensors}
        return _Regression(self.candidates, self.y[rows], self.fixed[:, rows], designs)

    def get_columns(self, state: _State) -> NDArray:
        terms = (self.designs[i][: term.degree, term.window_index] for i, term in state.items())
        return np.concatenate([self.fixed, *terms])

    def score_windows(self, sensor_index: int, basis: NDArray) -> NDArray:
        """Log prior plus log Bayes factor by degree and window, given the columns of `basis`."""
        design, products = self.designs[sensor_index], self.products[sensor_index]
        residual = self.y - basis @ (basis.T @ self.y)
        residual /= np.linalg.norm(residual) + 1e-12
        projections = (design @ np.c_[residual, basis].astype(np.float32)).astype(float)
        (line_y, square_y), (line, square) = projections[..., 0], projections[..., 1:]
        floor = 1e-4 * products + 1e-12  # what float32 leaves of a column that `basis` spans
        line_norm = np.maximum(products[0] - np.vecdot(line, line), 0) + floor[0]
        slope = (products[1] - np.vecdot(line, square)) / line_norm
        square_norm = products[2] - np.vecdot(square, square) - slope**2 * line_norm
        line_fit = line_y**2 / line_norm
        square_fit = (square_y - slope * line_y) ** 2 / (np.maximum(square_norm, 0) + floor[2])
        r_squared = np.minimum([line_fit, line_fit + square_fit], 1)

        g, freedom = len(self.y) / CONFIG.prior_rows, len(self.y) - basis.shape[1]
        scores = (freedom - np.array([[1], [2]])) / 2 * np.log1p(g)
        scores = scores - freedom / 2 * np.log1p(g * (1 - r_squared))
        scores += np.log([[1 - CONFIG.parabola_prior], [CONFIG.parabola_prior]])
        return scores + self.candidates[sensor_index].log_prior

    def sample(
        self, state: _State, sweep_count: int, can_drop: bool = True
    ) -> tuple[_State, dict[int, NDArray]]:
        """Run the sampler. Return its last state, and each sensor's posterior by degree and window.

        A posterior sums to the probability that the sensor matters. Beforehand, each number of
        sensors is as likely as any other.
        """
        rng, state, burn_in = np.random.default_rng(0), dict(state), sweep_count // 4
        posteriors = {index: np.zeros(design.shape[:2]) for index, design in self.designs.items()}
        basis = None
        for sweep, index in product(range(sweep_count), self.designs):
            if state.pop(index, None) or basis is None:
                basis = _orthonormalise(self.get_columns(state))
            scores = self.score_windows(index, basis)
            weights = np.exp(scores - scores.max())
            prior_odds = (len(state) + 1) / (len(self.designs) - len(state))
            inclusion = expit(scores.max() + np.log(weights.sum() * prior_odds))
            inclusion *= len(state) < len(self.y) / CONFIG.rows_per_term
            if not can_drop or self.candidates[index].is_declared:
                inclusion = 1
            weights /= weights.sum()
            if sweep >= burn_in:
                posteriors[index] += inclusion * weights / (sweep_count - burn_in)
            if rng.random() < inclusion:
                state[index], basis = (
                    _get_term(rng.choice(weights.size, p=weights.ravel()), scores),
                    None,
                )
        return state, posteriors

    def find_further_windows(self, sensor_index: int, state: _State) -> Iterator[Window]:
        """Yield each next window of a sensor, while the evidence for one is strong."""
        columns, candidates = self.get_columns(state), self.candidates[sensor_index]
        for _ in range(0 if candidates.is_declared else CONFIG.max_further_windows):
            scores = self.score_windows(sensor_index, _orthonormalise(columns))
            if logsumexp(scores) < CONFIG.min_further_evidence:
                return
            yield candidates.make_window(softmax(scores).sum(axis=0))
            window_index, degree = _get_term(scores.argmax(), scores)
            columns = np.r_[columns, self.designs[sensor_index][:degree, window_index]]

    def compute_gains(
        self, state: _State, fold_posteriors: list[dict[int, NDArray]], held_out: NDArray
    ) -> dict[int, float]:
        """Each sensor's `Finding.gain`. A row's windows were learned without its fold."""
        learned = {}
        for index, term in state.items():
            folds = zip(fold_posteriors, held_out, strict=True)
            design = self.designs[index][: term.degree]
            learned[index] = sum(rows * (fold[index].sum(axis=0) @ design) for fold, rows in folds)

        def compute_error(columns: dict) -> float:
            basis = _orthonormalise(np.concatenate([self.fixed, *columns.values()]))
            residuals = self.y - basis @ (basis.T @ self.y)
            return float(np.linalg.norm(residuals / np.maximum(1 - np.vecdot(basis, basis), 0.1)))

        error = compute_error(learned)
        latest = {index: self.designs[index][: term.degree, 0] for index, term in state.items()}
        return {i: 1 - error / (compute_error(learned | {i: latest[i]}) or 1) for i in state}


def search_windows(
    candidates: list[Candidates], times: NDArray, y: NDArray, other_inputs: NDArray
) -> list[Finding]:
    """The windows that explain `y` beyond what `other_inputs` do.

    A drift in `y` would correlate with any long window. So the search runs on whitened rows, which
    must be oldest first: under the autocorrelation of `y`, and again under that of the first
    search's residuals.
    """
    sweep_count = int(np.clip(CONFIG.sweep_budget // len(y), *CONFIG.sweep_range))
    components = np.linalg.svd(winsorise(other_inputs.T), full_matrices=False)
    leading = (components.S[:, None] * components.Vh)[: len(y) // CONFIG.rows_per_term]
    y, fixed = winsorise(y), np.r_[np.ones((1, len(y))), leading]

    first_noise = _choose_noise_model(y, fixed)
    regression = _Regression.whiten(candidates, y, fixed, first_noise)
    state, _ = regression.sample({}, max(sweep_count // 4, 2))
    noise = _choose_noise_model(y, _whiten(regression.get_columns(state), first_noise[::-1]))
    if noise != first_noise:
        del regression  # hundreds of megabytes
        regression = _Regression.whiten(candidates, y, fixed, noise)
    _, posteriors = regression.sample(state, sweep_count)

    state = {
        index: _get_term(posterior.argmax(), posterior)
        for index, posterior in posteriors.items()
        if posterior.sum() > CONFIG.min_inclusion
    }
    fold_ends = [float(block[-1]) for block in np.array_split(times, CONFIG.fold_count)]
    held_out = np.searchsorted(fold_ends, times) == np.arange(CONFIG.fold_count)[:, None]
    folds = [
        regression.take(~rows, state).sample(state, max(sweep_count // 3, 2), can_drop=False)[1]
        for rows in held_out
    ]
    findings = []
    for index, gain in regression.compute_gains(state, folds, held_out).items():
        window, *fold_windows = (
            candidates[index].make_window(each[index].sum(axis=0)) for each in (posteriors, *folds)
        )
        further_windows = list(regression.find_further_windows(index, state))
        findings.append(Finding(window, fold_windows, fold_ends, further_windows, gain))
    return findings


def _get_term(flat_index: int | np.integer, scores: NDArray) -> _Term:
    degree_index, window_index = divmod(int(flat_index), scores.shape[1])
    return _Term(window_index, degree_index + 1)


def _orthonormalise(columns: NDArray) -> NDArray:
    return orth(columns.T, rcond=1e-6)


def _whiten(series: NDArray, noise: NoiseModel) -> NDArray:
    """Invert the noise's filter along the last axis. The reversed `noise` undoes this."""
    if not any(noise):
        return series
    numerator, denominator = (np.array([1, -value], series.dtype) for value in noise)
    return lfilter(numerator, denominator, series)


def _choose_noise_model(y: NDArray, columns: NDArray) -> NoiseModel:
    def compute_aic(noise: NoiseModel) -> float:
        white_y, basis = _whiten(y, noise), _orthonormalise(_whiten(columns, noise))
        residuals = white_y - basis @ (basis.T @ white_y)
        return len(y) * np.log(residuals @ residuals + 1e-12) + 4 * any(noise)

    return min(_NOISE_MODELS, key=compute_aic)
