from scipy.spatial.distance import cdist, pdist

from ensembleuq.studies.concrete import distinct_concrete
from ensembleuq.studies.sources import measured


def test_no_row_has_a_rounded_twin_and_every_dropped_row_had_one():
    whole = measured("modeldata", "concrete").drop(columns="compressive_strength")
    kept = distinct_concrete()[whole.columns]
    assert pdist(whole.drop_duplicates(), "chebyshev").min() <= 0.5
    assert pdist(kept, "chebyshev").min() > 1
    # Twins can chain, so a dropped row may lie two steps from the one that was kept.
    assert cdist(whole, kept, "chebyshev").min(axis=1).max() <= 2
