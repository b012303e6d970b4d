"""Tables of independent columns, for the tests and the benchmark of the p-values."""

import numpy as np
import pandas as pd

COLUMN_TYPES = {
    "continuous": lambda rng, n: rng.standard_normal(n),
    "binary": lambda rng, n: rng.random(n) < rng.uniform(0.2, 0.8),
    "likert": lambda rng, n: rng.choice(5, n, p=rng.dirichlet([4] * 5)),
    "genotype": lambda rng, n: rng.binomial(2, rng.uniform(0.05, 0.5), n),
    "rare": lambda rng, n: rng.random(n) < rng.uniform(0.02, 0.1),
    "counts": lambda rng, n: rng.poisson(rng.gamma(0.3, 2, n)),
    "zipf": lambda rng, n: pd.Categorical(np.minimum(rng.zipf(1.8, n), 60)),
    "many levels": lambda rng, n: pd.Categorical(rng.integers(min(n // 4, 300), size=n)),
}


def make_null_table(row_count, column_count, column_types, missing_share=0.0, seed=0):
    """Return independent columns that cycle through `column_types`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            f"c{index}": COLUMN_TYPES[column_types[index % len(column_types)]](rng, row_count)
            for index in range(column_count)
        }
    )
    if missing_share:
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), float))
        table = table.mask(rng.random(table.shape) < missing_share)
    return table
