"""How far dependence between rows inflates the information of independent columns.

A pair's information is a sum over components, one for each two contrasts of the columns' states.
Bartlett's factor τ, from the null model of the factor count, is the inflation of the linear one.
The other contrasts of a smooth series decorrelate faster, so the average component is inflated by
only about 1 + (τ − 1) c c′, where c is the ratio of a column's average and linear lag-1
autocorrelations.
"""

import math
from typing import NamedTuple

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._pairs.repeats import find_repeats
from entropic_scree._rank import estimate_row_dependence
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import Indices

# Below this lag-1 autocorrelation, c cannot be estimated and takes its largest value.
_MIN_AUTOCORRELATION = 0.2
# With fewer effective rows a table is sparser, which can raise the null mean by a sixth. This
# factor on c covers that.
_SPARSITY_FACTOR = math.sqrt(1.25)


class RowModel(NamedTuple):
    rows: Indices | None
    """The rows to count, or None for all."""
    persistence: FloatArray | None
    """None if those rows are exchangeable. Otherwise a row for each column: c, and then a vector
    whose dot product with another column's is τ."""


def fit_row_model(codes: Codes, unbinned_codes: Codes, context: ExecutionContext) -> RowModel:
    """Detect repeated and autocorrelated rows. `unbinned_codes` decides which rows are equal."""
    rows, is_clustered = None, np.zeros(len(codes), bool)
    if repeats := find_repeats(unbinned_codes, context.thread_count):
        # A column that labels the clusters does determine the others, so its tests stand.
        is_clustered = repeats.is_repeating & (codes.count_states() < len(repeats.rows))
        if is_clustered.all():
            rows, repeats = repeats.rows, None
            codes = codes.take_rows(rows, context.thread_count)
    spectra = estimate_row_dependence(codes, context).spectra
    if spectra is None and repeats is None:
        return RowModel(rows, None)
    if spectra is None:
        shares, spectra = np.ones(len(codes)), np.ones((len(codes), 1))
    else:
        shares = _estimate_shares(codes)
    if repeats is not None:
        shares[is_clustered] = 1
        spectra = np.column_stack([spectra, is_clustered * math.sqrt(repeats.design_effect - 1)])
    return RowModel(rows, np.column_stack([_SPARSITY_FACTOR * shares, spectra]))


def _estimate_shares(codes: Codes) -> FloatArray:
    shares = np.ones(len(codes))
    for index, state_count in enumerate(codes.count_states().tolist()):
        if state_count <= 2:
            continue
        states = codes.get_column(index)
        states = states[states < state_count]
        centred = states - states.mean()
        linear = abs(centred[1:] @ centred[:-1]) / (centred @ centred)
        if linear >= _MIN_AUTOCORRELATION:
            # The trace of the transition matrix, less its eigenvalue 1.
            repeated = states[1:][states[1:] == states[:-1]]
            trace = (1 / np.bincount(states)[repeated]).sum() - 1
            shares[index] = min(1, abs(trace) / (state_count - 1) / linear)
    return shares
