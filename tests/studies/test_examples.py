import pandas as pd

from ensembleuq.studies.examples import EXAMPLES, simulate_exports


def test_the_shipped_tables_are_what_the_generator_makes():
    for name, export in zip(["lab", "today"], simulate_exports(), strict=True):
        shipped = pd.read_csv(EXAMPLES / f"simulated_{name}.csv", dtype=str, na_filter=False)
        assert shipped.to_dict("list") == export.to_dict("list")
