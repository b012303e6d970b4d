"""The factor model's accuracy and speed, beside scikit-learn's FactorAnalysis.

Usage: python benches/factors.py [--quick]
"""

import argparse
import sys
import tracemalloc
from functools import partial
from pathlib import Path

from measuring import (
    DATA_DIRECTORY,
    format_duration,
    format_ratio,
    format_shape,
    measure_best_time,
    print_heading,
    print_row,
)

import numpy as np
import pandas as pd
from sklearn.decomposition import FactorAnalysis

import entropic_scree as es

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from factor_tables import (
    FAMILIES,
    compute_congruences,
    compute_oblique_loadings,
    make_factor_table,
    match_factors,
    score_with_scikit_learn,
)

ROW_COUNT, FACTOR_COUNT = 1500, 4
QUESTIONNAIRES = {
    "bfi_complete": (DATA_DIRECTORY.parent / "conformance/real", 5),
    "ipip50": (DATA_DIRECTORY / "questionnaires", 5),
    "upps": (DATA_DIRECTORY / "questionnaires", 4),
}


def measure_accuracy(seed, options):
    table, factors = make_factor_table(seed, 4 * ROW_COUNT, **options)
    training, held_out, truth = table[:ROW_COUNT], table[ROW_COUNT:], factors[ROW_COUNT:]
    model = es.scree(training).fit_factors(training, FACTOR_COUNT)
    scores = model.transform(held_out).to_numpy()
    indices, correlations = match_factors(scores, truth)
    peer = match_factors(score_with_scikit_learn(training, held_out, FACTOR_COUNT), truth)[1]
    actual = np.corrcoef(scores[:, indices].T, truth.T).diagonal(FACTOR_COUNT)
    estimated = model.factor_correlations.iloc[indices, indices].to_numpy()
    errors = estimated * np.sign(np.outer(actual, actual)) - np.corrcoef(factors[:ROW_COUNT].T)
    reliability_error = np.abs(model.reliability.to_numpy()[indices] - actual**2).max()
    return np.abs(correlations).mean(), np.abs(peer).mean(), reliability_error, np.abs(errors).max()


def print_accuracy(seed_count):
    print_heading(
        "Rank correlation of held-out scores with the true factors, and the largest errors",
        *("Columns", "fit_factors", "FactorAnalysis", "reliability", "factor_correlations"),
    )
    for family, options in FAMILIES.items():
        results = [measure_accuracy(100 + seed, options) for seed in range(seed_count)]
        print_row(family, *(f"{value:.3f}" for value in np.mean(results, axis=0)))


def print_congruences():
    print_heading(
        "Loadings against a promax solution", "Table", "Lowest congruence", "Decreasing items"
    )
    for name, (directory, factor_count) in QUESTIONNAIRES.items():
        table = pd.read_csv(directory / f"{name}.csv.gz")
        model = es.scree(table).fit_factors(table, factor_count)
        reference = compute_oblique_loadings(table, factor_count)
        decreasing = table.columns[model.membership["direction"] == "decreasing"]
        congruence = compute_congruences(model.loadings, reference).min()
        print_row(name, f"{congruence:.3f}", " ".join(decreasing))


def print_speed(shapes):
    print_heading(
        "Speed",
        *("Table", "Factors", "fit_factors", "FactorAnalysis", "Ratio", "With scree", "transform"),
        *("Its peak memory / scores", "One row"),
    )
    for row_count, column_count, factor_count in shapes:
        rng = np.random.default_rng(0)
        table = rng.normal(size=(row_count, factor_count)).repeat(column_count // factor_count, 1)
        table *= rng.uniform(0.6, 1.4, column_count)
        table += rng.normal(size=table.shape)
        scree_seconds, result = measure_best_time(partial(es.scree, table))
        seconds, model = measure_best_time(partial(result.fit_factors, table, factor_count))
        peer_seconds, _ = measure_best_time(partial(FactorAnalysis(factor_count).fit, table))
        transform_seconds, scores = measure_best_time(partial(model.transform, table))
        tracemalloc.start()
        model.transform(table)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row = pd.DataFrame(table[:1], columns=model.loadings.index)
        print_row(
            format_shape(table),
            factor_count,
            *map(format_duration, (seconds, peer_seconds)),
            format_ratio(peer_seconds, seconds),
            *map(format_duration, (scree_seconds + seconds, transform_seconds)),
            format_ratio(peak_bytes, scores.to_numpy().nbytes),
            format_duration(measure_best_time(partial(model.transform, row))[0]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, and small tables")
    is_quick = parser.parse_args().quick
    print_accuracy(1 if is_quick else 10)
    if DATA_DIRECTORY.exists():
        print_congruences()
    print_speed([(20_000, 50, 5)] if is_quick else [(5000, 2000, 20), (1_000_000, 50, 5)])


if __name__ == "__main__":
    main()
