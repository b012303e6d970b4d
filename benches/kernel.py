"""The time of `es.mutual_information`, beside its peers and an earlier release.

Usage: python benches/kernel.py [--release PYTHON] [workload ...]
"""

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest import mock

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    measure_best_time,
    print_heading,
    print_row,
    run_in_environment,
)

import numpy as np

import entropic_scree as es

# The row count, the column count, and the state counts that the columns take in turn.
WORKLOADS = {
    "continuous": (10_000, 600, [22]),
    "mixed": (5_000, 1_000, [18, 2]),
    "binary": (10_000, 2_000, [2]),
    "likert": (3_000, 1_500, [5]),
    "short": (200, 3_000, [6]),
    "tall": (60_000, 200, [40]),
}
# The sides of a ratio take turns, since a shared machine's speed changes within seconds.
ROUND_COUNT = 5


def create_table(name):
    row_count, column_count, state_counts = WORKLOADS[name]
    limits, shape = np.resize(state_counts, column_count), (row_count, column_count)
    return np.asfortranarray(np.random.default_rng(0).integers(0, limits, shape, np.int32))


def measure_workload(name, num_cores=None):
    """This also runs in the release's environment, so it uses only the public API."""
    table = create_table(name)
    seconds, matrix = measure_best_time(
        lambda: es.mutual_information(table, num_cores=num_cores).to_numpy(), 0.8, 40
    )
    return seconds, hashlib.sha256(matrix.tobytes()).digest()


def measure_line_rate():
    with tempfile.TemporaryDirectory() as directory:
        source, probe = Path(__file__).with_name("line_rate.rs"), Path(directory) / "probe"
        subprocess.run(["rustc", "-O", "-Ctarget-cpu=native", source, "-o", probe], check=True)
        return float(subprocess.check_output([probe]))


def count_minimum_lines(name):
    """The lines of one pass for each column: full panels, each pair once, and no modes."""
    row_count, column_count, state_counts = WORKLOADS[name]
    state_counts = np.sort(np.resize(state_counts, column_count))
    preceding_bits = np.cumsum(state_counts - 1) - (state_counts - 1)
    return (preceding_bits / 512 * row_count * (1 - 1 / state_counts)).sum()


def compare_workload(name, line_rate, release_python):
    """Print the workload's row, and return its speed-ups over the faster peer and the release."""
    import peers  # the release's environment imports this module, and lacks the peers
    from entropic_scree._native import list_instruction_sets
    from entropic_scree._pairwise.matrices import ISA_VARIABLE

    table = create_table(name)
    matrix, rounds = es.mutual_information(table).to_numpy(), defaultdict(list)
    expected_digest = hashlib.sha256(matrix.tobytes()).digest()

    def measure_side(side, python=sys.executable, num_cores=None):
        seconds, digest = run_in_environment(python, measure_workload, name, num_cores)
        assert digest == expected_digest, f"{name} differs for {side}"
        rounds[side].append(seconds)

    for _ in range(ROUND_COUNT):
        measure_side("serial", num_cores=1)
        measure_side("default")
        if release_python:
            measure_side("release", release_python)
        if "avx2" in list_instruction_sets()[1:]:
            with mock.patch.dict(os.environ, {ISA_VARIABLE: "avx2"}):
                measure_side("avx2")
    seconds, serial_seconds, release_seconds, avx2_seconds = (
        min(rounds[side], default=None) for side in ("default", "serial", "release", "avx2")
    )
    results = {
        "fast-select": measure_best_time(lambda: peers.compute_with_fast_select(table), 2),
        "numpy": measure_best_time(lambda: peers.compute_with_numpy(table), 2),
    } | ({"praznik": peers.measure_praznik(table)} if peers.has_praznik() else {})
    for peer, (_, actual) in results.items():
        # fast-select adds 1e-12 under its logarithms, and leaves its diagonal empty.
        np.testing.assert_allclose(np.triu(actual, 1), np.triu(matrix, 1), atol=1e-8, err_msg=peer)

    times = {peer: result[0] for peer, result in results.items()}
    peer_seconds = min(times["fast-select"], times.get("praznik", np.inf))
    others = release_seconds, times["fast-select"], times.get("praznik"), times["numpy"]
    print_row(
        f"{name}, {format_shape(table)}",
        format_duration(seconds),
        *(format_duration(other) if other else "" for other in others),
        format_ratio(release_seconds, seconds) if release_seconds else "",
        format_ratio(peer_seconds, seconds),
        format_ratio(times["numpy"], seconds),
        format_ratio(peer_seconds, avx2_seconds) if avx2_seconds else "",
        format_ratio(serial_seconds, seconds),
        f"{count_minimum_lines(name) / (line_rate * peers.THREAD_COUNT) / seconds:.0%}",
    )
    return peer_seconds / seconds, release_seconds and release_seconds / seconds


def main(release_python=None, names=()):
    import peers
    from entropic_scree._native import list_instruction_sets

    line_rate = measure_line_rate()
    peers.compute_with_fast_select(np.zeros((9, 3), np.int32, order="F"))  # compile it first
    print_heading(
        f"es.mutual_information on {peers.THREAD_COUNT} threads, {list_instruction_sets()[0]}; "
        f"one core reads {line_rate / 1e9:.2f} billion lines a second from L2",
        *("Workload", "Ours", "Release", "fast-select", "praznik", "NumPy", "Against the release"),
        *("Against the faster peer", "Against NumPy", "AVX2 against the peer"),
        *("Against one thread", "Share of limit"),
    )
    rows = [compare_workload(name, line_rate, release_python) for name in names or WORKLOADS]
    print()
    for other, ratios in zip(("faster peer", "release"), zip(*rows, strict=True), strict=True):
        if all(ratios):
            print(f"Geometric mean against the {other}: {statistics.geometric_mean(ratios):.3g}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", metavar="PYTHON", help="an interpreter that has the release")
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS)
    arguments = parser.parse_args()
    main(arguments.release, arguments.workloads)
