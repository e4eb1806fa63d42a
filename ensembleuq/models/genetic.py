"""A genetic algorithm that searches for the best subset of a list of candidates."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_POPULATION_PER_GENE = 3
_MIN_POPULATION = 30
_MAX_POPULATION = 100  # with _MAX_GENERATIONS, it bounds the time
_MAX_GENERATIONS = 200
_MAX_STALLED_GENERATIONS = 12  # without a new best subset


def evolve_subset(compute_loss: Callable[[NDArray], float], gene_count: int, seed: int) -> NDArray:
    """Return the non-empty boolean mask of the lowest loss found; on a tie, the smaller subset.

    Parents are chosen by tournaments of two. A child takes each gene from either parent (uniform
    crossover), and one of its genes is flipped on average (mutation). The best distinct subsets of
    parents and children form the next generation.
    """
    rng = np.random.default_rng(seed)
    size = int(np.clip(_POPULATION_PER_GENE * gene_count, _MIN_POPULATION, _MAX_POPULATION))
    shape = size, gene_count
    ranks: dict[bytes, tuple[float, int]] = {}

    def rank_population(children: NDArray) -> NDArray:
        for mask in children[children.any(axis=1)]:
            if (key := mask.tobytes()) not in ranks:
                ranks[key] = compute_loss(mask), int(mask.sum())
        survivors = sorted(ranks, key=ranks.__getitem__)[:size]
        return np.frombuffer(b"".join(survivors), dtype=bool).reshape(-1, gene_count)

    # The density differs by individual, so that small and large subsets are both present.
    population = rank_population(rng.random(shape) < np.linspace(0.1, 1, size)[:, None])
    stalled_count = 0
    for _ in range(_MAX_GENERATIONS):
        # The population is sorted by loss, so the lower index wins a tournament.
        first, second = population[rng.integers(len(population), size=(2, 2, size)).min(axis=0)]
        children = np.where(rng.random(shape) < 0.5, first, second)
        previous_best = population[0]
        population = rank_population(children ^ (rng.random(shape) < 1 / gene_count))
        stalled_count = stalled_count + 1 if np.array_equal(population[0], previous_best) else 0
        if stalled_count == _MAX_STALLED_GENERATIONS:
            break
    return population[0]
