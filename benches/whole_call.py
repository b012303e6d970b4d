"""es.scree against the baseline pipeline, and its time by stage.

Usage: python benches/whole_call.py [workload ...]
By default it runs small, mid and tall. The baseline takes minutes on study and on mice.
"""

import sys
from contextlib import ExitStack

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    measure_best_time,
    print_heading,
    print_row,
    record_call_times,
    run_in_new_process,
)

import numpy as np

import entropic_scree as es
from entropic_scree import _pipeline
from entropic_scree._pairwise import LocalBackend
from entropic_scree._spectrum import FullSpectrum
from timed_calls import compute_answer, measure_once, read_spectrum, warm_up
from workloads import load_workload

STAGES = {
    "Preprocessing": (_pipeline, "preprocess_table"),
    "Counting": (LocalBackend, "compute_tiled_matrices"),
    "Calibration": (_pipeline, "calibrate"),
    "Counting again": (LocalBackend, "compute_dense_matrices"),
    "Eigenvalues": (FullSpectrum, "compute"),
    "Primary axes": (FullSpectrum, "compute_leading_vectors"),
}


def measure_stages(table, seconds=4, **options):
    """Return the fastest run's seconds for the answer, in total and by stage, and a result."""
    runs = []

    def run_call():
        stage_times = {stage: [] for stage in STAGES}
        with ExitStack() as patches:
            for stage, (owner, name) in STAGES.items():
                patches.enter_context(record_call_times(owner, name, stage_times[stage]))
            answer_seconds, result = measure_once(lambda: compute_answer(table, **options))
            total_seconds = answer_seconds + measure_once(lambda: read_spectrum(result))[0]
        times = {stage: sum(calls) for stage, calls in stage_times.items()}
        runs.append(times | {"answer": answer_seconds, "total": total_seconds})
        return result

    _, result = measure_best_time(run_call, seconds, 50)
    return min(runs, key=lambda times: times["total"]), result


def run_workload(name):
    read_spectrum(es.scree(load_workload(name)))


def compare_with_baseline(name):
    """Return the workload's row of each table."""
    import peers  # late, so that the processes that measure peak memory do not load Numba

    table = load_workload(name)
    times, result = measure_stages(table)
    all_vectors_seconds = times["total"] + measure_once(lambda: result.eigenvectors)[0]
    retained_count, result = len(result.retained_features), None

    values, runs = np.asfortranarray(table, float), []
    peers.run_baseline_pipeline(values[:50, :5])  # compiles fast-select
    baseline_seconds = measure_best_time(lambda: runs.append(peers.run_baseline_pipeline(values)))[
        0
    ]
    matrix, _, matrix_seconds = min(runs, key=lambda run: run[2])
    eigenvalue_seconds = matrix_seconds + measure_best_time(lambda: np.linalg.eigvalsh(matrix))[0]
    return (
        [
            f"{name}, {format_shape(table)}",
            *map(format_duration, (times["answer"], baseline_seconds)),
            format_ratio(baseline_seconds, times["answer"]),
            format_ratio(eigenvalue_seconds, times["total"] - times["Primary axes"]),
            format_ratio(baseline_seconds, all_vectors_seconds),
            f"{run_in_new_process(run_workload, name)[1]:.2f} GB",
        ],
        [name, f"{retained_count:,}", *(format_duration(times[stage]) for stage in STAGES)],
    )


def main(names):
    warm_up()
    baseline_rows, stage_rows = zip(*map(compare_with_baseline, names), strict=True)
    print_heading(
        "es.scree(table), groups() and print, which compute no spectrum. The like-for-like ratios "
        "add it: with eigvalsh in the baseline, and with every eigenvector on both sides",
        *("Workload", "Default call", "Baseline", "Ratio", "Ratio, every eigenvalue"),
        *("Ratio, every eigenvector", "Peak memory with the spectrum"),
    )
    for cells in baseline_rows:
        print_row(*cells)
    print_heading("By stage; the last three run on first use", "Workload", "Retained", *STAGES)
    for cells in stage_rows:
        print_row(*cells)


if __name__ == "__main__":
    main(sys.argv[1:] or ["small", "mid", "tall"])
