"""Tables whose columns come in known blocks, one for each factor."""

import numpy as np
import pandas as pd

TRANSFORMS_BY_KIND = {
    "continuous": lambda x, rng: x,
    "binary": lambda x, rng: (x > rng.uniform(-0.8, 0.8)).astype(int),
    "rare": lambda x, rng: (x > rng.uniform(1.2, 1.8)).astype(int),
    "likert": lambda x, rng: np.digitize(x, [-1.2, -0.4, 0.4, 1.2]),
    "text": lambda x, rng: rng.permutation(list("abcd"))[np.digitize(x, [-0.7, 0, 0.7])],
    "folded": lambda x, rng: np.abs(x),
}
MIXED = ("continuous", "binary", "likert", "text")

FAMILIES = {
    "equal": {"sizes": [8] * 4, "noise": 40},
    "unequal": {"sizes": [60, 15, 5, 3], "noise": 20},
    "mixed types": {"sizes": [12] * 4, "kinds": MIXED, "noise": 20},
    "binary and continuous": {"sizes": [30, 10, 6], "kinds": ("continuous", "binary"), "noise": 20},
    "two": {"sizes": [20, 5], "kinds": MIXED, "noise": 10},
    "one and noise": {"sizes": [12], "kinds": MIXED, "noise": 30},
    "correlated": {"sizes": [10] * 4, "correlation": 0.5, "noise": 10},
    "correlated, unequal, mixed": {"sizes": [40, 12, 6], "correlation": 0.5, "kinds": MIXED},
    "uneven loadings": {"sizes": [15] * 5, "loadings": (0.4, 0.95), "kinds": MIXED, "noise": 20},
    "many small": {"sizes": [4] * 25, "noise": 30},
    "rare and continuous": {"sizes": [12] * 3, "kinds": ("rare", "continuous"), "noise": 20},
    "folded": {"sizes": [12] * 3, "kinds": ("folded", "continuous"), "loadings": (0.8, 0.95)},
    "few rows": {"sizes": [30] * 4, "kinds": MIXED, "rows": 150, "noise": 30},
}


def make_block_table(
    sizes, *, noise=0, kinds=("continuous",), correlation=0, loadings=(0.7, 0.85), rows=1000, seed=0
):
    """The table, with its columns shuffled, and each column's block from 1, or 0 for noise."""
    rng = np.random.default_rng(seed)
    factors = np.sqrt(1 - correlation) * rng.standard_normal((len(sizes) + 1, rows))
    factors += np.sqrt(correlation) * rng.standard_normal(rows)
    columns, blocks = {}, {}
    for block, size in enumerate([noise, *sizes]):
        for index in range(size):
            loading = rng.uniform(*loadings) if block else 0
            value = loading * factors[block] + np.sqrt(1 - loading**2) * rng.standard_normal(rows)
            columns[f"b{block}_{index}"] = TRANSFORMS_BY_KIND[kinds[index % len(kinds)]](value, rng)
            blocks[f"b{block}_{index}"] = block
    order = rng.permutation(list(columns))
    return pd.DataFrame(columns)[order], pd.Series(blocks)[order]
