"""Yeh's (1998) measured concrete strengths, without the repeats that leak across a split."""

import pandas as pd
from sklearn.cluster import DBSCAN

from ensembleuq.studies.sources import measured


def distinct_concrete() -> pd.DataFrame:
    """Read the concrete table, keep the first row of each mix and age, and number the mixes.

    Many tests appear twice, once with the recipe rounded to whole kilograms, so
    ``drop_duplicates`` misses them. Recipes within 1 kg/m³ in every ingredient count as one mix.

    Examples
    --------
    >>> list(distinct_concrete())[-3:]
    ['age', 'compressive_strength', 'mix']
    """
    table = measured("modeldata", "concrete")
    recipes = table.drop(columns=["age", "compressive_strength"])
    table["mix"] = DBSCAN(eps=1, min_samples=1, metric="chebyshev").fit_predict(recipes)
    return table.drop_duplicates(["mix", "age"], ignore_index=True)
