"""Sums over the whole spectrum: exact, or estimated by stochastic Lanczos quadrature.

The mean of zᵀ f(A) z over random sign vectors z is the sum of f over the eigenvalues, and a few
Lanczos steps give each zᵀ f(A) z as a weighted sum over Ritz values. Three things reduce the
variance:

- The leading pairs are summed exactly and projected out.
- So is the straight line that fits f best, since the count and the trace of the remaining
  eigenvalues are known.
- The first few steps account for most of the variation between probes, and later steps mostly
  remove a bias that they share. So only the first batch of probes runs to convergence, and the
  others refine its value after those few steps (a two-level Monte Carlo estimate).
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg.lanczos import KrylovBasis, SymmetricOperator
from entropic_scree._native import FLOOR

_MAX_EXACT_SIZE = 512
_PROBES_PER_BATCH = 16
_MAX_BATCH_COUNT = 8
_MIN_STEP_COUNT, _MAX_STEP_COUNT = 5, 40
_COARSE_STEP_COUNT = 3
# Sampling ends at these standard errors, relative to r_eff and to m - r_eff.
_R_EFF_TOLERANCE, _REDUNDANT_VOLUME_TOLERANCE = 2.5e-4, 5e-3


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error, which is 0 if the value is exact."""

    value: float
    standard_error: float


@dataclass(frozen=True)
class SpectralSums:
    """The effective rank, the sum of max(λ, 1e-9), and the negative spectral mass ratio."""

    r_eff: Estimate
    working_sum: Estimate
    nsmr: Estimate


def compute_exact_sums(eigenvalues: FloatArray) -> SpectralSums:
    totals = _compute_terms(eigenvalues).sum(axis=0)
    return _summarize_samples(np.array([totals, totals]))


def estimate_spectral_sums(
    operator: SymmetricOperator,
    trace: float,
    values: FloatArray,
    vectors: FloatArray,
    seed: int = 0,
) -> SpectralSums:
    """Estimate the sums of a double-centred matrix from its trace and its leading eigenpairs."""
    size = operator.size
    if size <= max(_MAX_EXACT_SIZE, len(values) + _PROBES_PER_BATCH):
        return compute_exact_sums(np.linalg.eigvalsh(operator @ np.eye(size)).astype(np.float64))

    values, vectors = _append_null_pair(values, vectors)
    known_totals = _compute_terms(values).sum(axis=0)
    moments = np.array([size - len(values), trace - values.sum()])
    rng = np.random.default_rng([seed, size])  # independent of the stream that gave the vectors

    steps: list[FloatArray] = []
    for samples in _iterate_samples(operator, vectors, moments, rng):
        steps.append(samples)
        if len(steps) == _MAX_STEP_COUNT or _has_converged(steps, size):
            break
    coarse_batches = [steps[:_COARSE_STEP_COUNT][-1]]
    corrections = known_totals + steps[-1] - coarse_batches[0]
    while True:
        sums = _summarize_samples(corrections + np.mean(coarse_batches, axis=0))
        r_eff = sums.r_eff.value
        tolerance = min(_R_EFF_TOLERANCE * r_eff, _REDUNDANT_VOLUME_TOLERANCE * (size - r_eff))
        if sums.r_eff.standard_error <= tolerance or len(coarse_batches) == _MAX_BATCH_COUNT:
            return sums
        batch = _iterate_samples(operator, vectors, moments, rng)
        coarse_batches.append(list(itertools.islice(batch, _COARSE_STEP_COUNT))[-1])


def _compute_terms(values: FloatArray) -> FloatArray:
    """Return each eigenvalue's terms in the sums of η, η ln η, positive mass and negative mass."""
    working = np.maximum(values, FLOOR)
    return np.column_stack(
        [working, working * np.log(working), np.maximum(values, 0), np.maximum(-values, 0)]
    )


def _summarize_samples(samples: FloatArray) -> SpectralSums:
    """Convert samples of the four totals to estimates, with jackknife standard errors."""
    count = len(samples)
    mean = samples.mean(axis=0)
    working, weighted_logs, positive, negative = np.vstack(
        [mean, mean + (mean - samples) / (count - 1)]
    ).T
    r_eff = working * np.exp(-weighted_logs / working)
    nsmr = np.maximum(negative, 0) / np.maximum(positive, np.finfo(np.float64).tiny)
    return SpectralSums(
        *(
            Estimate(float(series[0]), float(series[1:].std() * np.sqrt(count - 1)))
            for series in (r_eff, working, nsmr)
        )
    )


def _append_null_pair(values: FloatArray, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Append the constant eigenvector that centring creates, unless `vectors` nearly spans it."""
    ones = np.full(len(vectors), len(vectors) ** -0.5)
    ones -= vectors @ (ones @ vectors)
    norm = np.linalg.norm(ones)
    if norm < 0.5:
        return values, vectors
    return np.append(values, 0.0), np.column_stack([vectors, ones / norm])


def _iterate_samples(
    operator: SymmetricOperator, excluded: FloatArray, moments: FloatArray, rng: np.random.Generator
) -> Iterator[FloatArray]:
    """For a new batch of probes, yield each probe's totals after each Lanczos step.

    The totals are over the eigenvalues outside `excluded`, whose count and sum are `moments`.
    """
    probes = rng.choice([-1.0, 1.0], (_PROBES_PER_BATCH, operator.size))
    basis = KrylovBasis(operator, probes, excluded, rng)
    while not basis.is_complete:
        basis.extend()
        nodes, coordinates, _ = basis.compute_ritz_pairs()
        weights = (basis.start_coordinates.T @ coordinates[: len(basis.start_coordinates)]) ** 2
        terms, design = _compute_terms(nodes), np.column_stack([np.ones_like(nodes), nodes])
        scales = np.sqrt(weights.sum(axis=0))[:, None]
        line = np.linalg.lstsq(design * scales, terms * scales, rcond=1e-10)[0]
        yield moments @ line + weights @ (terms - design @ line)


def _has_converged(steps: list[FloatArray], size: int) -> bool:
    """Return whether the last steps changed the totals by far less than the probes' variation."""
    tolerance = steps[-1].std(axis=0) / _PROBES_PER_BATCH + FLOOR * size
    changes = np.ptp(np.mean(steps[-3:], axis=1), axis=0)
    return len(steps) >= _MIN_STEP_COUNT and bool((changes <= tolerance).all())
