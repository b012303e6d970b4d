"""The method's formulas, as a slow reference in plain Python. None is a missing value."""

import math
from collections import Counter


def compute_entropy(values):
    return -math.fsum(n / len(values) * math.log(n / len(values)) for n in Counter(values).values())


def compute_pair(x, y):
    """I(X; Y), I / H(X, Y), and whether too few rows have both values."""
    common = [(a, b) for a, b in zip(x, y, strict=True) if a is not None and b is not None]
    cell_count = len(set(x) - {None}) * len(set(y) - {None})
    if len(common) < len(x) / 2 and len(common) < 2 * cell_count:
        return 0.0, 0.0, True
    joint = compute_entropy(common)
    information = max(
        0.0,
        compute_entropy([a for a, _ in common]) + compute_entropy([b for _, b in common]) - joint,
    )
    return information, information / joint if joint > 0 else 0.0, False


def compute_matrices(columns):
    """The information and similarity matrices, and the number of sparse pairs."""
    column_count = len(columns)
    information = [[0.0] * column_count for _ in columns]
    similarity = [[1.0] * column_count for _ in columns]
    sparse_pairs = 0
    for i, x in enumerate(columns):
        information[i][i] = compute_entropy([value for value in x if value is not None])
        for j, y in enumerate(columns[:i]):
            information[i][j], similarity[i][j], is_sparse = compute_pair(x, y)
            information[j][i], similarity[j][i] = information[i][j], similarity[i][j]
            sparse_pairs += is_sparse
    return information, similarity, sparse_pairs


def compute_states(values, bins):
    """Each value's state under the equal-frequency rule, in order of value."""

    def compute_ranks(values):
        rank = {value: index for index, value in enumerate(sorted(set(values)))}
        return [rank[value] for value in values]

    def cut_values(values):
        ordered = sorted(values)
        step, remainder = divmod(len(values), bins)
        cuts = [ordered[i * step - (i > remainder)] for i in range(1, bins)]
        return compute_ranks([sum(cut < value for cut in cuts) for value in values])

    if len(set(values)) <= bins:
        return compute_ranks(values)
    states = cut_values(values)
    return (
        states
        if max(states) > 0
        else compute_ranks([-state for state in cut_values([-v for v in values])])
    )
