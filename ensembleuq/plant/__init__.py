"""From a plant's table as it comes to predictions, intervals and verdicts."""

from ensembleuq.plant.model import PlantModel

__all__ = ["PlantModel"]
