"""How often the calibrated rule and Horn's parallel analysis find the true number of factors.

python benches/rank.py                 every part: about half an hour
python benches/rank.py design families some of the parts, of which only "study" is slow
"""

import argparse
import functools
import itertools
import json
import sys
import zlib

from measuring import DATA_DIRECTORY, print_heading, print_row

import numpy as np
import pandas as pd
import scipy.linalg
from sklearn.metrics import adjusted_rand_score

import entropic_scree as es
import rank_designs as designs
import rank_families as families

GROUPS = {
    "Noise": families.NOISE,
    "1 to 12 factors": families.FACTORS,
    "Non-monotone": families.NON_MONOTONE,
    "Hard": families.HARD,
    "Misspecified": designs.MISSPECIFIED,
    "Single-cell counts": designs.CELLS,
    "Dependent rows, no factor": designs.DEPENDENT_NOISE,
    "Dependent rows, with factors": designs.DEPENDENT_FACTORS,
    "Missing values": designs.INCOMPLETE,
}
STUDY_SEEDS = {"orthogonal": 1, "low": 1, "high": 3}
RULES = "Calibrated", "Parallel analysis"


def compute_correlation_spectrum(values):
    scores = np.nan_to_num(values - np.nanmean(values, axis=0))
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-300)
    narrow = (scores if scores.shape[0] < scores.shape[1] else scores.T).astype(np.float32)
    return scipy.linalg.eigvalsh(narrow @ narrow.copy().T)[::-1]


@functools.cache
def compute_chance_spectrum(shape):
    """The mean of each eigenvalue. Large tables vary little, and get fewer draws."""
    rng = np.random.default_rng(0)
    draw_count = int(np.clip(1e6 / np.prod(shape), 1, 20))
    return np.mean(
        [compute_correlation_spectrum(rng.normal(size=shape)) for _ in range(draw_count)], axis=0
    )


def run_parallel_analysis(table):
    """Horn's count, with categories as their codes and missing values at the column's mean."""
    categories = table.select_dtypes("category").items()
    codes = {name: column.cat.codes.replace(-1, np.nan) for name, column in categories}
    values = table.assign(**codes).to_numpy(float)
    return int(
        np.cumprod(
            compute_correlation_spectrum(values) > compute_chance_spectrum(values.shape)
        ).sum()
    )


def count_factors(case):
    """The result, and each rule's count."""
    result = es.scree(case.table, **case.options)
    return result, np.array([result.n_factors, run_parallel_analysis(case.table)])


def print_shares(title, shares):
    print_row(title, *(f"{share:.1%}" for share in shares))


def run_design(arguments):
    rows = []
    for case in designs.generate_factorial_design(arguments.seed):
        result, counts = count_factors(case)
        lowest, highest = result.factor_count_range
        rows.append(
            [*(counts == case.n_factors), lowest <= case.n_factors <= highest, lowest == highest]
        )
    calibrated, parallel, is_in_range, is_single = np.transpose(rows)
    print_heading(f"Factorial design, {len(rows):,} tables", "Share", *RULES)
    print_shares("Exact count", [calibrated.mean(), parallel.mean()])
    print_shares("The range holds the true count", [is_in_range.mean()])
    print_shares("The range is one number", [is_single.mean()])
    print_shares("That number is right", [calibrated[is_single].mean()])


def run_questionnaires(arguments):
    directory = DATA_DIRECTORY / "questionnaires"
    if not directory.exists():
        print(f"Skipping the questionnaires: {directory} is absent.")
        return
    print_heading("Questionnaires", "Table", "Documented", *RULES, "Range", "ARI")
    outcomes, agreements = [], []
    for name, entry in json.loads((directory / "index.json").read_text()).items():
        documented, key = entry["acceptable_counts"], entry["key"]
        result, counts = count_factors(families.Case(pd.read_csv(directory / f"{name}.csv.gz"), 0))
        is_gross = (counts < min(documented) / 2) | (counts > 2 * max(documented))
        outcomes.append([np.isin(counts, documented), is_gross])
        if key:
            groups = result.groups().reindex(list(key))
            singletons = pd.Series(-np.arange(1, len(key) + 1), groups.index)
            agreements.append(adjusted_rand_score(list(key.values()), groups.fillna(singletons)))
        print_row(
            name,
            documented,
            *counts,
            result.factor_count_range,
            f"{agreements[-1]:.2f}" if key else "",
        )
    for title, totals in zip(
        ("Documented count", "Gross misses"), np.sum(outcomes, axis=0), strict=True
    ):
        print_row(title, "", *totals, "", "")
    print_row("Mean", "", "", "", "", f"{np.mean(agreements):.3f}")


def run_families(arguments):
    for group, members in GROUPS.items():
        print_heading(f"{group}: exact counts in {arguments.tables} tables each", "Family", *RULES)
        shares = []
        for name, make_case in members.items():
            seeds = (
                [arguments.seed + index, zlib.crc32(name.encode())]
                for index in range(arguments.tables)
            )
            cases = map(make_case, map(np.random.default_rng, seeds))
            shares.append(
                np.mean([count_factors(case)[1] == case.n_factors for case in cases], axis=0)
            )
            print_shares(name, shares[-1])
        print_shares("All", np.mean(shares, axis=0))


def run_study(arguments):
    """Parallel analysis finds tens to hundreds of components here, so it is left out."""
    print_heading("The method's own study", "Entanglement", "Exact", "Within one")
    for entanglement, seed_count in STUDY_SEEDS.items():
        errors = []
        for seed, root_count in itertools.product(range(seed_count), range(6, 27)):
            table = es.datasets.make_roots(
                5000, 10000, root_count, entanglement, 100 * seed + root_count
            )
            count = es.scree(table).n_factors
            print(f"{entanglement}, seed {seed}, {root_count} roots: {count}", file=sys.stderr)
            errors.append(abs(count - root_count))
        print_shares(
            f"{entanglement}, {len(errors)} tables",
            [np.mean(np.less_equal(errors, limit)) for limit in (0, 1)],
        )


if __name__ == "__main__":
    parts = {
        "design": run_design,
        "questionnaires": run_questionnaires,
        "families": run_families,
        "study": run_study,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument(
        "--tables", type=int, default=25, help="the number of tables in each family"
    )
    parser.add_argument("--seed", type=int, default=0, help="seeds the design and the families")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)
