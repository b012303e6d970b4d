"""How well `groups` recovers known groups. Usage: python benches/groups.py"""

import sys
from pathlib import Path

from measuring import DATA_DIRECTORY

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import entropic_scree as es

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from block_tables import FAMILIES, make_block_table


def run_simulated_blocks():
    rows = []
    for family, design in FAMILIES.items():
        n = len(design["sizes"])
        for seed in range(100, 110):
            table, truth = make_block_table(**design, seed=seed)
            result = es.scree(table)
            groups = result.groups(n).fillna(0)
            published = es.scree(table, rank_rule="published").groups(n)
            truth = truth[groups.index]
            signal = truth > 0
            rows.append(
                {
                    "family": family,
                    "n_factors right": result.n_factors == n,
                    "ARI": adjusted_rand_score(truth[signal], groups[signal]),
                    "signal grouped": (groups[signal] > 0).mean(),
                    "noise left out": (groups[~signal] == 0).astype(float).mean(),
                    "ARI, published": adjusted_rand_score(truth[signal], published[signal]),
                }
            )
    print(pd.DataFrame(rows).groupby("family", sort=False).mean().round(3).to_string())


def run_real_tables():
    real = DATA_DIRECTORY.parent / "conformance" / "real"
    groups = es.scree(pd.read_csv(real / "bfi_complete.csv.gz")).groups()
    matched_count = pd.crosstab(groups, groups.index.str[0]).max(axis=1).sum()
    print(f"bfi_complete: {matched_count} of {len(groups)} items with their scale")
    keys = pd.read_csv(DATA_DIRECTORY / "spi_keys.csv")
    scales = keys.groupby("scale").filter(lambda scale: len(scale) == 5).set_index("item")["scale"]
    for rule in "calibrated", "published":
        groups = es.scree(pd.read_csv(real / "spi.csv.gz"), rank_rule=rule).groups(27).fillna(0)
        print(f"spi, {rule}: ARI {adjusted_rand_score(scales[groups.index], groups):.3f}")
    chromosomes = pd.read_csv(DATA_DIRECTORY / "mice_map.csv.gz", index_col="snp_id")["chr"].astype(
        str
    )
    groups = (
        es.scree(pd.read_csv(DATA_DIRECTORY / "mice.csv.gz"))
        .groups(chromosomes.nunique())
        .fillna(0)
    )
    print(f"mice, by chromosome: ARI {adjusted_rand_score(chromosomes[groups.index], groups):.3f}")


if __name__ == "__main__":
    run_simulated_blocks()
    if DATA_DIRECTORY.exists():
        run_real_tables()
