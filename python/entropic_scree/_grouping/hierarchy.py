"""Average-linkage clustering of the retained columns, which follows chains as well as blocks."""

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._grouping.association import AssociationMatrix, split_rows
from entropic_scree._result import Fit
from entropic_scree._runtime import check_memory, create_execution_context
from entropic_scree._tables import Indices

_MAX_LANDMARKS = 1024
_MIN_GROUP_SIZES = (3, 2)


def compute_linkage(fit: Fit) -> FloatArray:
    size = fit.column_count
    # SciPy copies the condensed distances.
    check_memory(8 * size**2, f"The linkage of {size:,} columns", "Use groups(n) instead.")
    from scipy.cluster.hierarchy import linkage

    columns, distances, end = np.arange(size), np.empty(size * (size - 1) // 2), 0
    with create_execution_context(fit.options.num_cores) as context:
        associations = AssociationMatrix(fit, context.thread_count)
        for rows in split_rows(columns, size):
            for offset, row in enumerate(associations.compute_block(rows, columns[rows[0] :]), 1):
                distances[end : (end := end + len(row) - offset)] = 1 - row[offset:]
    return np.asarray(linkage(distances, "average"), np.float64)


def cluster_columns(
    fit: Fit, group_count: int, is_member: NDArray[np.bool_], subgroups: Indices
) -> tuple[Indices, FloatArray]:
    """Each column's group from 0, or -1, and its mean association with that group.

    The tree holds a sample of the columns. A column outside `is_member` gets a group only if it
    has a significant partner there. If `subgroups` has numbers other than -1, the groups are unions
    of those subgroups, and hold only members.
    """
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    with create_execution_context(fit.options.num_cores) as context:
        associations = AssociationMatrix(fit, context.thread_count)
        landmarks = _sample_landmarks(fit, group_count)
        matrix = associations.compute_block(landmarks, landmarks)
        is_core = subgroups[landmarks] >= 0
        if not (has_subgroups := is_core.any()):
            is_core = associations.find_significant(matrix, landmarks, landmarks).any(axis=1)
            if fit.calibration:
                is_core |= fit.calibration.above_noise[landmarks]
        # Noise columns would form groups of their own, so they join only if they are needed.
        if is_core.sum() < 2 * group_count:
            is_core |= is_member[landmarks]
        if is_core.sum() < group_count:
            is_core[:] = True
        core = landmarks[is_core]
        core_groups = np.zeros(len(core), np.intp)
        if group_count > 1:
            matrix = matrix[np.ix_(is_core, is_core)]
            matrix[_share_subgroup(subgroups[core], subgroups[core])] = 1
            distances = 1 - squareform(matrix, checks=False)
            core_groups = _cut_tree(linkage(distances, "average"), group_count)
        del matrix
        weights = np.equal.outer(core_groups, np.arange(group_count)).astype(np.float64)
        weights /= weights.sum(axis=0)

        groups, centralities = np.empty(fit.column_count, np.intp), np.empty(fit.column_count)
        fixed_groups = np.full(fit.column_count, -1)
        fixed_groups[core] = core_groups
        for rows in split_rows(np.arange(fit.column_count), len(core)):
            block = associations.compute_block(rows, core)
            means = block @ weights
            is_tied = _share_subgroup(subgroups[rows], subgroups[core]) @ weights > 0
            nearest = (means + is_tied).argmax(axis=1)
            nearest = np.where(fixed_groups[rows] < 0, nearest, fixed_groups[rows])
            is_grouped = is_member[rows] | (fixed_groups[rows] >= 0)
            if not (has_subgroups or is_grouped.all()):
                is_grouped |= associations.find_significant(block, rows, core).any(axis=1)
            groups[rows] = np.where(is_grouped, nearest, -1)
            centralities[rows] = means[np.arange(len(rows)), nearest]
    return groups, centralities


def _share_subgroup(left: Indices, right: Indices) -> NDArray[np.bool_]:
    return np.asarray((left[:, None] == right) & (right >= 0))


def _sample_landmarks(fit: Fit, group_count: int) -> Indices:
    """A sample in which each axis has equal weight, however few columns carry it."""
    sample_size = max(_MAX_LANDMARKS, 4 * group_count)
    if fit.column_count <= sample_size:
        return np.arange(fit.column_count)
    vectors = (
        fit.calibration.vectors
        if fit.calibration
        else fit.spectrum.compute_leading_vectors(group_count)
    )
    weights = np.square(vectors).sum(axis=1)
    weights += weights.mean() / 2 + 1e-12
    rng = np.random.default_rng(fit.options.random_state)
    return np.sort(
        rng.choice(fit.column_count, sample_size, replace=False, p=weights / weights.sum())
    )


def _cut_tree(tree: FloatArray, group_count: int) -> Indices:
    """The highest cut that leaves `group_count` clusters of several leaves; -1 for other leaves."""
    from scipy.cluster.hierarchy import leaves_list

    leaf_count = len(tree) + 1
    children = tree[:, :2].astype(np.intp)
    sizes = np.append(np.ones(leaf_count, np.intp), tree[:, 3].astype(np.intp))
    for min_size in _MIN_GROUP_SIZES:
        is_large = (sizes >= min_size).astype(np.intp)
        # The number of large clusters after each merge.
        large_counts = np.cumsum(is_large[leaf_count:] - is_large[children].sum(axis=1))
        if large_counts.max() >= group_count:
            break
    merge_count = 1 + int(np.flatnonzero(large_counts == min(group_count, large_counts.max()))[-1])
    roots = np.arange(leaf_count + merge_count)
    for node in reversed(range(merge_count)):
        roots[children[node]] = roots[leaf_count + node]
    order = leaves_list(tree)
    leaf_roots = roots[order]
    clusters: list[Indices] = np.split(order, 1 + np.flatnonzero(np.diff(leaf_roots)))
    if large_counts.max() >= group_count:
        clusters = [cluster for cluster in clusters if len(cluster) >= min_size]
    else:  # The tree grows one leaf at a time, so its clusters are halved in leaf order.
        starts = np.flatnonzero(
            np.diff(leaf_roots, prepend=-1).astype(bool) & (sizes[leaf_roots] >= min_size)
        )
        clusters = _split_evenly(np.split(order, starts[1:]), group_count)
    groups = np.full(leaf_count, -1)
    for group, cluster in enumerate(clusters):
        groups[cluster] = group
    return groups


def _split_evenly(clusters: list[Indices], group_count: int) -> list[Indices]:
    sizes, part_counts = (
        np.array([len(cluster) for cluster in clusters]),
        np.ones(len(clusters), np.intp),
    )
    for _ in range(group_count - len(clusters)):
        part_counts[np.argmax(sizes / (part_counts + 1))] += 1
    return [
        part
        for cluster, count in zip(clusters, part_counts, strict=True)
        for part in np.array_split(cluster, count)
    ]
