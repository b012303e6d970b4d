"""Time `Cloud(points).principal_axes()` beside scikit-learn's and prince's exact PCA.

Usage: python benches/geometry.py [workload ...]
"""

import sys
from functools import partial

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    measure_best_time,
    print_heading,
    print_row,
)

import numpy as np
import pandas as pd
import prince
from sklearn.decomposition import PCA

import entropic_scree as es

TALL, WIDE = (1_000_000, 50), (500, 20_000)
# The shape, and the transformation of a table of independent centred columns.
WORKLOADS = {
    "tall": (TALL, lambda points: points),
    "offset": (TALL, lambda points: points + 100),
    "frame": (TALL, lambda points: pd.DataFrame(points + 100)),
    "dependent": (TALL, lambda points: np.c_[points[:, 1:], points[:, 1] + points[:, 2]]),
    "wide": (WIDE, lambda points: points),
    "wide-repeated": (WIDE, lambda points: points[np.arange(len(points)) // 2]),
}


def fit_cloud(points):
    axes = es.Cloud(points).principal_axes()
    return axes.variances.to_numpy(), axes.directions.to_numpy()


def make_scikit_learn_fit(solver):
    def fit(points):
        pca = PCA(svd_solver=solver).fit(points)
        return pca.explained_variance_ * (1 - 1 / len(points)), pca.components_

    return fit


def fit_prince(points):
    pca = prince.PCA(n_components=min(points.shape), rescale_with_std=False, engine="scipy")
    pca.fit(pd.DataFrame(points, copy=False))
    return pca.eigenvalues_, pca.svd_.V


def run_workload(name):
    (row_count, column_count), transform = WORKLOADS[name]
    rng = np.random.default_rng(0)
    points = transform(
        rng.standard_normal((row_count, column_count)) * np.linspace(1, 10, column_count)
    )
    peers = {"scikit-learn full": make_scikit_learn_fit("full"), "prince": fit_prince}
    # On a wide table this solver would decompose a 20,000 x 20,000 matrix.
    if row_count > column_count:
        peers = {"scikit-learn covariance_eigh": make_scikit_learn_fit("covariance_eigh"), **peers}

    seconds, (variances, directions) = measure_best_time(partial(fit_cloud, points))
    print_heading(
        f"{name}: {format_shape(points)}", "", "Time", "Ratio", "Variance error", "1 − cos"
    )
    print_row("entropic_scree", format_duration(seconds), "", "", "")
    for peer, fit in peers.items():
        peer_seconds, (peer_variances, peer_directions) = measure_best_time(partial(fit, points))
        error = np.abs(peer_variances[: len(variances)] / variances - 1).max()
        cosines = (peer_directions[: len(variances)] * directions).sum(axis=1)
        angle = np.abs(1 - np.abs(cosines)).max()
        print_row(
            peer,
            format_duration(peer_seconds),
            format_ratio(peer_seconds, seconds),
            f"{error:.0e}",
            f"{angle:.0e}",
        )


if __name__ == "__main__":
    for workload in sys.argv[1:] or WORKLOADS:
        run_workload(workload)
