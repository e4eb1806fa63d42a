"""What each column of a table is, and the one conversion of a table to `Observations`.

An inference may only make the model more cautious: it never discards a plausible result, invents
a value or accepts a suspected leak. A declared setting overrides it.
"""

from ensembleuq.plant.schema.conversion import build_observations
from ensembleuq.plant.schema.definition import Schema, SchemaSettings
from ensembleuq.plant.schema.inference import infer_schema
from ensembleuq.plant.schema.rows import (
    Dependence,
    describe_fit_rows,
    detect_row_dependence,
    sort_by_time,
)

__all__ = [
    "Dependence",
    "Schema",
    "SchemaSettings",
    "build_observations",
    "describe_fit_rows",
    "detect_row_dependence",
    "infer_schema",
    "sort_by_time",
]
