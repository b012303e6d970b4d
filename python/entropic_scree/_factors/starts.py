"""Starting values for the latent grid, whose likelihood has many local maxima."""

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import take_evenly
from entropic_scree._tables import Indices

_MAX_COLUMN_STARTS = 8
_CLUSTER_COUNTS = (12, 16, 20, 26, 32)
_LLOYD_ITERATIONS = 8


def list_starts(features: FloatArray) -> list[FloatArray]:
    """Return candidates for the factor from `features`, of shape (columns, rows).

    A monotone column is one. Even without any, the rows lie near a curve, which the shortest path
    through their clusters follows.
    """
    singles = features[take_evenly(np.arange(len(features)), _MAX_COLUMN_STARTS)]
    return [*singles, *(_trace_curve(features.T, count) for count in _CLUSTER_COUNTS)]


def _trace_curve(points: FloatArray, cluster_count: int) -> FloatArray:
    """Return the position of each point's k-means cluster on a short path through the clusters."""
    centers = points[take_evenly(np.arange(len(points)), cluster_count)]
    for _ in range(_LLOYD_ITERATIONS):
        nearest = (points @ centers.T - (centers**2).sum(axis=1) / 2).round(9).argmax(axis=1)
        used, nearest = np.unique(nearest, return_inverse=True)
        is_member = nearest == np.arange(len(used))[:, None]
        centers = is_member @ points / is_member.sum(axis=1, keepdims=True)
    distances = ((centers[:, None] - centers) ** 2).sum(axis=2)
    return np.asarray(_find_short_path(distances.round(9)).argsort()[nearest], np.float64)


def _find_short_path(distances: FloatArray) -> Indices:
    """Return the shortest of the paths that 2-opt reaches from each nearest-neighbour path."""
    size = len(distances)
    # A node at distance 0 from all others turns the path into a cycle.
    distances = np.pad(distances, (0, 1))
    starts, paths = np.arange(size), np.full((size, size + 2), size)
    is_visited = np.eye(size, dtype=np.bool_)
    paths[:, 1] = starts
    for step in range(1, size):
        paths[:, step + 1] = np.where(is_visited, np.inf, distances[paths[:, step], :size]).argmin(
            1
        )
        is_visited[starts, paths[:, step + 1]] = True
    steps = np.arange(size + 2)
    for _ in range(size):
        tails, heads = paths[:, :-1], paths[:, 1:]
        lengths = distances[tails, heads]
        gains = lengths[:, :, None] + lengths[:, None]
        gains -= distances[tails[:, :, None], tails[:, None]]
        gains -= distances[heads[:, :, None], heads[:, None]]
        moves = np.triu(gains, 2).round(9).reshape(size, -1).argmax(axis=1)
        if not moves.any():
            break
        first, last = np.divmod(moves[:, None], size + 1)
        reversal = np.where((first < steps) & (steps <= last), first + 1 + last - steps, steps)
        paths = np.take_along_axis(paths, reversal, axis=1)
    totals = distances[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return np.asarray(paths[totals.round(9).argmin(), 1:-1])
