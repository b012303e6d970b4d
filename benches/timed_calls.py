"""The measurements of speed.py, which run under this version and under the release.

Each takes the path of a pickled table or builds its own input, and returns seconds by name.
"""

import os

from measuring import measure_best_time

import numpy as np
import pandas as pd

import entropic_scree as es

EXTRA_AXIS_COUNT = 30


def measure_once(call):
    return measure_best_time(call, repeats=1)


def warm_up():
    """Load the modules that a first call imports."""
    compute_answer(es.datasets.make_roots(100, 520, 3)).summary()


def compute_answer(table, **options):
    result = es.scree(table, **options)
    result.groups()
    str(result)
    return result


def read_spectrum(result):
    """Read all that the release computes during the call."""
    return result.raw_eigenvalues, result.total_signal_volume, result.measurement_loadings


def measure_call(path, options, includes_later_uses=False):
    """Time the answer, and the answer followed by the spectrum."""
    table, runs = pd.read_pickle(path), []
    warm_up()

    def run_call():
        answer_seconds, result = measure_once(lambda: compute_answer(table, **options))
        runs.append((answer_seconds, measure_once(lambda: read_spectrum(result))[0]))
        return result

    _, result = measure_best_time(run_call, seconds=3)
    times = {"answer": min(answer for answer, _ in runs), "spectrum": min(map(sum, runs))}
    if includes_later_uses:
        k_roots = result.k_roots + EXTRA_AXIS_COUNT
        ranks = k_roots, max(k_roots, result.k_extended)
        times["update"] = measure_once(lambda: result.update(*ranks).measurement_loadings)[0]
        times["inflation"] = measure_once(lambda: es.dimensional_inflation(table, result))[0]
    return times


def measure_published_call(path):
    table = pd.read_pickle(path)
    warm_up()
    return measure_once(lambda: read_spectrum(es.scree(table, rank_rule="published")))[0]


def measure_stability(path):
    table = pd.read_pickle(path)
    warm_up()
    return measure_once(lambda: es.stability(table))[0]


def measure_eigenvalues(size, solver):
    """Time every eigenvalue of a random symmetric matrix, with "numpy", "release" or "band"."""
    matrix = np.random.default_rng(0).normal(size=(size, size))
    matrix = matrix + matrix.T
    warm_up()
    if solver == "numpy":
        return measure_once(lambda: np.linalg.eigvalsh(matrix))[0]
    if solver == "release":
        thread_count = os.process_cpu_count()
        return measure_once(lambda: es._native.symmetric_eigenvalues(matrix, thread_count))[0]
    from entropic_scree._linalg.band import BandReduction

    return measure_once(lambda: BandReduction.compute(matrix, float).compute_eigenvalues())[0]


def measure_factor_count(path):
    table = pd.read_pickle(path)
    seconds, result = measure_once(lambda: compute_answer(table))
    return seconds, result.n_factors
