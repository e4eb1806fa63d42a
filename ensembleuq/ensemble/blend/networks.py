"""The networks of the recommended method, sized for the table."""

from dataclasses import dataclass
from typing import NamedTuple

from ensembleuq.models.network import NetworkRegressor


class NetworkSize(NamedTuple):
    """`first_layer_weights` is a maximum, so that a wide table gets fewer units."""

    min_rows: int
    shapes: tuple[tuple[int, ...], ...]
    max_steps: int
    first_layer_weights: int


@dataclass(frozen=True)
class NetworkConfig:
    fold_count: int = 5
    # Only a larger table repays larger networks and longer training.
    sizes: tuple[NetworkSize, ...] = (
        NetworkSize(0, ((5, 3), (6,)), 14, 80),
        NetworkSize(600, ((7, 4), (8,)), 18, 100),
        NetworkSize(3000, ((14, 6), (10, 6)), 30, 160),
    )


CONFIG = NetworkConfig()


def build_networks(row_count: int, input_count: int) -> list[NetworkRegressor]:
    """The members in the order of their bags: every fold is left out twice by each kind."""
    size = max(size for size in CONFIG.sizes if size.min_rows <= row_count)
    if max_width := size.first_layer_weights // input_count:
        shapes = [tuple(min(width, max_width) for width in shape) for shape in size.shapes]
        kinds = [
            NetworkRegressor(shape, "logistic", "ard", size.max_steps, skip=True)
            for shape in shapes
        ]
    else:  # one unit is nearly a line: "ard" suits a few strong inputs, and "br" many weak ones
        kinds = [NetworkRegressor((1,), "logistic", name, size.max_steps) for name in ("ard", "br")]
    return [kind for kind in 2 * kinds for _ in range(CONFIG.fold_count)]
