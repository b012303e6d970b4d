"""Other implementations of the MI matrix. Each takes column-major int32 states."""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from fast_select.mutual_information import calculate_mi_matrices

THREAD_COUNT = len(os.sched_getaffinity(0))
RSCRIPT = shutil.which("Rscript")

_PRAZNIK = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); m <- as.integer(a[3])
states <- matrix(readBin(a[1], "integer", n * m), n, m)
table <- data.frame(lapply(seq_len(m), function(j) factor(states[, j])))
seconds <- system.time(mi <- praznik::miMatrix(table, threads = as.integer(a[4])))[["elapsed"]]
writeBin(c(seconds, mi), a[1])
"""


def compute_with_fast_select(states):
    return calculate_mi_matrices(states, states[:, 0], backend="cpu", unit="nat")[1]


@functools.cache
def has_praznik():
    command = [RSCRIPT, "-e", "library(praznik)"]
    return bool(RSCRIPT) and subprocess.run(command, capture_output=True).returncode == 0


def measure_praznik(states):
    """Its own time, without starting R or making factors, and its matrix."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "states"
        states.T.tofile(path)
        arguments = map(str, (path, *states.shape, THREAD_COUNT))
        subprocess.run([RSCRIPT, "-e", _PRAZNIK, *arguments], check=True)
        output = np.fromfile(path)
    return output[0], output[1:].reshape(states.shape[1], -1)


def compute_with_numpy(states):
    """Products of float32 one-hot blocks with one state left out, then a table of n ln n."""
    row_count, column_count = states.shape
    n_log_n = np.arange(row_count + 1) * np.log(np.maximum(np.arange(row_count + 1), 1))
    depths = states.max(axis=0)
    blocks = []
    for depth in np.unique(depths):
        members = np.flatnonzero(depths == depth)
        for columns in np.array_split(members, -(-len(members) * depth // 2048)):
            one_hot = states.T[columns][None] == np.arange(depth)[:, None, None]
            blocks.append((columns, one_hot.reshape(-1, row_count).astype(np.float32)))

    sums = np.empty((column_count, column_count))
    margins = [one_hot.sum(axis=1).astype(np.intp).reshape(-1, len(c)) for c, one_hot in blocks]
    for i, (x, x_hot) in enumerate(blocks):
        for j, (y, y_hot) in enumerate(blocks[: i + 1]):
            cells = (x_hot @ y_hot.T).astype(np.intp).reshape(-1, len(x), len(margins[j]), len(y))
            last_of_y = margins[i][:, :, None] - cells.sum(axis=2)
            last_of_x = margins[j][None] - cells.sum(axis=0)
            corner = row_count - margins[i].sum(axis=0)[:, None] - last_of_x.sum(axis=1)
            total = n_log_n[cells].sum(axis=(0, 2)) + n_log_n[corner]
            total += n_log_n[last_of_y].sum(axis=0) + n_log_n[last_of_x].sum(axis=1)
            sums[np.ix_(x, y)], sums[np.ix_(y, x)] = total, total.T
    margin_sums = sums.diagonal()
    return (n_log_n[row_count] + sums - margin_sums[:, None] - margin_sums) / row_count


def run_baseline_pipeline(values):
    """Cut with NumPy, count with fast-select, normalise, centre, and call eigh.

    Returns the centred matrix, its eigenvalues, and the seconds that it took before eigh.
    """
    start = time.perf_counter()
    row_count, column_count = values.shape
    bins = max(2, int(np.ceil(row_count ** (1 / 3))))
    step, remainder = divmod(row_count, bins)
    cut_indices = [i * step - (i > remainder) for i in range(1, bins)]
    states, entropies = np.empty(values.shape, np.int32, order="F"), np.empty(column_count)
    for j, column in enumerate(values.T):
        ordered = np.sort(column)
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        states[:, j] = np.searchsorted(
            distinct if len(distinct) <= bins else ordered[cut_indices], column
        )
        frequencies = np.bincount(states[:, j]) / row_count
        entropies[j] = -frequencies[frequencies > 0] @ np.log(frequencies[frequencies > 0])
    matrix = compute_with_fast_select(states)
    matrix /= entropies[:, None] + entropies - matrix
    np.fill_diagonal(matrix, 1)
    means = matrix.mean(axis=0)
    matrix -= means[:, None] + (means - means.mean())
    end = time.perf_counter()
    eigenvalues = np.linalg.eigh(matrix).eigenvalues[::-1]
    return matrix, eigenvalues, end - start
