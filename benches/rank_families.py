"""Families of simulated tables whose number of factors is known.

A family is a function of a random generator, which draws the table's size and strength too.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame
    n_factors: int
    options: dict = field(default_factory=dict)


# Each recorder turns a standard normal score into a recorded column.


def record_continuous(score, rng):
    return score


def record_skewed(score, rng):
    return np.exp(score * rng.uniform(0.5, 2))


def record_binary(score, rng):
    return score > special.ndtri(rng.uniform(0.2, 0.8))


def record_lopsided(score, rng):
    return score > special.ndtri(rng.uniform(0.7, 0.93))


def record_rare(score, rng):
    return score > special.ndtri(1 - rng.uniform(0.015, 0.08))


def record_likert(score, rng):
    return np.digitize(score + rng.normal(scale=0.4), [-1.3, -0.5, 0.4, 1.2])


def record_count(score, rng):
    rate = np.exp(rng.uniform(-1, 2))
    return np.searchsorted(stats.poisson.cdf(np.arange(40), rate), special.ndtr(score))


def _assign_levels(score, shares, rng):
    codes = np.digitize(special.ndtr(score), np.cumsum(shares)[:-1] / np.sum(shares))
    return pd.Categorical(rng.permutation(len(shares))[codes])


def record_nominal(score, rng):
    return _assign_levels(score, rng.dirichlet(np.full(rng.integers(3, 8), 5.0)), rng)


def record_many_levels(score, rng):
    return _assign_levels(score, np.arange(1.0, rng.integers(20, 80)) ** -rng.uniform(0, 1.3), rng)


MIXED = (record_continuous, record_binary, record_likert, record_count, record_nominal)
EVERY_TYPE = (*MIXED, record_rare, record_many_levels)

# Curves through which a column may see its factor.
CURVES = (
    lambda z: z,
    np.square,
    np.abs,
    lambda z: np.sin(2 * z),
    lambda z: np.cos(2 * z),
    lambda z: np.exp(-(z**2)),
    lambda z: z**3 - 2 * z,
)


def _standardise(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def draw_integer(rng, bounds):
    return int(rng.integers(bounds[0], bounds[1] + 1))


def _record_table(scores, n_factors, recorders, missing_mask, rng):
    columns = [record(score, rng) for record, score in zip(recorders, scores.T, strict=True)]
    table = pd.DataFrame({f"V{i}": columns[j] for i, j in enumerate(rng.permutation(len(columns)))})
    if missing_mask is None:
        return Case(table, n_factors)
    table = table.astype(dict.fromkeys(table.select_dtypes(bool), float))
    return Case(table.mask(missing_mask(table.shape, rng)), n_factors)


def draw_scattered_mask(shape, rng):
    return rng.random(shape) < rng.uniform(0, 0.45, shape[1])


def draw_shared_mask(shape, rng):
    """Groups of columns that the same rows skipped."""
    return draw_scattered_mask((shape[0], 4), rng)[:, rng.integers(4, size=shape[1])]


def make_noise_table(
    rng, rows=(200, 3000), columns=(10, 150), recorders=(record_continuous,), missing_mask=None
):
    scores = rng.normal(size=(draw_integer(rng, rows), draw_integer(rng, columns)))
    return _record_table(scores, 0, rng.choice(recorders, scores.shape[1]), missing_mask, rng)


def make_factor_table(
    rng,
    count=(1, 12),
    rows=(600, 3000),
    size=(6, 15),
    unequal=False,
    loading=(0.55, 0.85),
    correlation=(0, 0),
    domains=1,
    cross_share=0.0,
    noise_share=0.0,
    curves=CURVES[:1],
    recorders=(record_continuous,),
    is_type_by_factor=False,
    missing_mask=None,
):
    """Blocks of columns that each measure one factor; a share also measure a second, weakly.

    Factors correlate only with those of the same domain.
    """
    n_factors, row_count = draw_integer(rng, count), draw_integer(rng, rows)
    sizes = (
        [draw_integer(rng, size) for _ in range(n_factors)] if unequal else draw_integer(rng, size)
    )
    owners = np.repeat(np.arange(n_factors), sizes)
    shared = rng.uniform(*correlation, size=n_factors)
    latent = rng.normal(size=(row_count, n_factors)) * np.sqrt(1 - shared)
    latent += rng.normal(size=(row_count, domains))[:, np.arange(n_factors) % domains] * shared**0.5
    signal = np.column_stack([curves[rng.integers(len(curves))](latent[:, j]) for j in owners])
    second = latent[:, rng.integers(n_factors, size=len(owners))]
    signal = _standardise(signal + 0.45 * second * (rng.random(len(owners)) < cross_share))
    loadings = rng.uniform(*loading, size=len(owners))
    scores = signal * loadings * rng.choice([-1, 1], len(owners))
    scores += rng.normal(size=scores.shape) * np.sqrt(1 - loadings**2)
    noise_columns = rng.normal(size=(row_count, round(noise_share * len(owners))))
    drawn = rng.choice(recorders, len(owners) + noise_columns.shape[1])
    if is_type_by_factor:
        drawn[: len(owners)] = drawn[owners]
    return _record_table(np.hstack([scores, noise_columns]), n_factors, drawn, missing_mask, rng)


def _draw_blocks(rng, size):
    """Each column's factor, for 2 to 6 independent ones, and each column's sign."""
    n_factors = draw_integer(rng, (2, 6))
    latent = rng.normal(size=(draw_integer(rng, (500, 3000)), n_factors))
    latent = latent.repeat(draw_integer(rng, size), axis=1)
    return n_factors, latent, rng.choice([-1, 1], latent.shape[1])


def make_styled_answers(rng, spread):
    """Skewed Likert items, from people who differ in how extreme their answers are."""
    n_factors, latent, signs = _draw_blocks(rng, (5, 11))
    offsets = rng.uniform(0, 1.5, n_factors).repeat(len(signs) // n_factors)
    scores = 0.7 * (latent + rng.normal(size=latent.shape)) + offsets
    scores *= signs * rng.lognormal(sigma=spread, size=(len(latent), 1))
    return Case(pd.DataFrame(np.digitize(scores, [-1.6, -0.7, 0, 0.7, 1.6])), n_factors)


def make_uneven_counts(rng):
    """Counts that rise or fall with a factor, in rows that were not scaled to one depth."""
    n_factors, latent, signs = _draw_blocks(rng, (8, 24))
    depths = rng.normal(scale=0.4, size=(len(latent), 1))
    rates = np.exp(latent * signs + rng.uniform(-1, 2, len(signs)) + depths)
    return Case(pd.DataFrame(rng.poisson(rates)), n_factors)


Family = Callable[[np.random.Generator], Case]

WIDE = {"rows": (60, 200), "columns": (250, 900)}
NOISE: dict[str, Family] = {
    "continuous": make_noise_table,
    "mixed": partial(make_noise_table, recorders=MIXED),
    "rare binaries": partial(make_noise_table, recorders=(record_rare,)),
    "many levels": partial(make_noise_table, recorders=(record_many_levels,)),
    "every type": partial(make_noise_table, recorders=EVERY_TYPE),
    "2 to 8 columns": partial(make_noise_table, columns=(2, 8), recorders=MIXED),
    "20 to 60 rows": partial(make_noise_table, rows=(20, 60), columns=(5, 40), recorders=MIXED),
    "m > N, continuous": partial(make_noise_table, **WIDE),
    "m > N, every type": partial(make_noise_table, **WIDE, recorders=EVERY_TYPE),
    "m > N, rare binaries": partial(
        make_noise_table, rows=(150, 400), columns=(500, 1000), recorders=(record_rare,)
    ),
    "pairwise, mixed": partial(make_noise_table, recorders=MIXED, missing_mask=draw_scattered_mask),
    "pairwise, every type": partial(
        make_noise_table, recorders=EVERY_TYPE, missing_mask=draw_scattered_mask
    ),
    "pairwise, shared masks": partial(
        make_noise_table, recorders=EVERY_TYPE, missing_mask=draw_shared_mask
    ),
}

SHORT = {"rows": (120, 200), "count": (1, 8), "size": (30, 70)}
UNEQUAL = {"unequal": True, "size": (4, 30)}
LARGE = {"count": (2, 6), "size": (60, 150), "loading": (0.3, 0.95), "recorders": MIXED}
FACTORS: dict[str, Family] = {
    "equal blocks": make_factor_table,
    "one factor": partial(make_factor_table, count=(1, 1), size=(4, 80)),
    "one factor, mixed": partial(make_factor_table, count=(1, 1), size=(6, 80), recorders=MIXED),
    "one factor, binary, noise columns": partial(
        make_factor_table,
        count=(1, 1),
        size=(10, 60),
        loading=(0.7, 0.9),
        noise_share=2.0,
        recorders=(record_binary,),
    ),
    "two factors": partial(make_factor_table, count=(2, 2), size=(4, 30), correlation=(0, 0.4)),
    "unequal sizes": partial(make_factor_table, **UNEQUAL),
    "sizes 4 to 100": partial(make_factor_table, unequal=True, size=(4, 100), count=(2, 6)),
    "correlated 0.4": partial(make_factor_table, correlation=(0.4, 0.4)),
    "correlated, unequal": partial(make_factor_table, **UNEQUAL, correlation=(0.2, 0.4)),
    "correlated in groups": partial(make_factor_table, correlation=(0.3, 0.4), domains=3),
    "noise columns": partial(make_factor_table, noise_share=1.0),
    "mostly noise columns": partial(
        make_factor_table, count=(1, 4), noise_share=10.0, recorders=MIXED
    ),
    "binary": partial(make_factor_table, recorders=(record_binary,)),
    "Likert": partial(make_factor_table, recorders=(record_likert,)),
    "counts": partial(make_factor_table, recorders=(record_count,)),
    "nominal": partial(make_factor_table, recorders=(record_nominal,)),
    "mixed": partial(make_factor_table, recorders=MIXED),
    "a type for each factor": partial(make_factor_table, recorders=MIXED, is_type_by_factor=True),
    "a type for each, correlated": partial(
        make_factor_table,
        recorders=(record_continuous, record_binary, record_likert),
        is_type_by_factor=True,
        correlation=(0.3, 0.4),
    ),
    "lopsided binaries": partial(
        make_factor_table, recorders=(record_lopsided,), loading=(0.65, 0.9)
    ),
    "correlated, mixed": partial(make_factor_table, correlation=(0.4, 0.4), recorders=MIXED),
    "continuous and binary": partial(make_factor_table, recorders=(record_skewed, record_binary)),
    "m > N": partial(make_factor_table, **SHORT),
    "m > N, mixed": partial(make_factor_table, **SHORT, recorders=MIXED),
    "pairwise": partial(make_factor_table, recorders=MIXED, missing_mask=draw_scattered_mask),
    "strong loadings": partial(make_factor_table, loading=(0.85, 0.98), recorders=MIXED),
    "weak loadings": partial(make_factor_table, loading=(0.4, 0.6), rows=(1500, 4000)),
    "cross-loadings": partial(make_factor_table, cross_share=0.3, recorders=(record_likert,)),
    "many rows": partial(make_factor_table, rows=(10000, 30000), count=(1, 6), recorders=MIXED),
    "large blocks": partial(make_factor_table, **LARGE),
    "large blocks, correlated": partial(make_factor_table, **LARGE, correlation=(0.2, 0.4)),
    "large block, alone": partial(
        make_factor_table, **LARGE | {"count": (1, 1), "size": (100, 500)}
    ),
    "four columns a factor": partial(make_factor_table, size=(4, 4), loading=(0.65, 0.85)),
    "6 to 30 columns in all": partial(
        make_factor_table,
        count=(1, 3),
        size=(4, 6),
        rows=(300, 1000),
        noise_share=0.5,
        recorders=MIXED,
    ),
    "all at once": partial(
        make_factor_table,
        unequal=True,
        size=(6, 24),
        correlation=(0, 0.4),
        noise_share=0.3,
        recorders=MIXED,
    ),
}

CURVED = {"curves": CURVES, "loading": (0.75, 0.95), "size": (8, 20)}
NON_MONOTONE: dict[str, Family] = {
    "3 to 12 factors": partial(make_factor_table, **CURVED, count=(3, 12)),
    "3 to 5 factors": partial(make_factor_table, **CURVED, count=(3, 5)),
    "3 to 8, little noise": partial(
        make_factor_table, **CURVED | {"loading": (0.93, 0.98)}, count=(3, 8)
    ),
    "3 to 8, much noise": partial(
        make_factor_table, **CURVED | {"loading": (0.65, 0.8)}, count=(3, 8)
    ),
    "3 to 8, four curves": partial(
        make_factor_table, **CURVED | {"curves": CURVES[:4]}, count=(3, 8)
    ),
    "3 to 6, unequal sizes": partial(
        make_factor_table, **CURVED | UNEQUAL | {"size": (6, 60)}, count=(3, 6)
    ),
    "3 to 6, correlated 0.4": partial(
        make_factor_table, **CURVED, count=(3, 6), correlation=(0.4, 0.4)
    ),
    "3 to 5, large blocks": partial(
        make_factor_table, **CURVED | {"size": (40, 120)}, count=(3, 5)
    ),
}

# No target covers these; they show where the rule fails.
HARD: dict[str, Family] = {
    "one factor, non-monotone": partial(make_factor_table, **CURVED, count=(1, 1)),
    "two factors, non-monotone": partial(make_factor_table, **CURVED, count=(2, 2)),
    "non-monotone and binary": partial(
        make_factor_table, **CURVED, count=(3, 8), recorders=(record_continuous, record_binary)
    ),
    "non-monotone, correlated 0.6": partial(
        make_factor_table, **CURVED, count=(2, 6), correlation=(0.6, 0.6)
    ),
    "response style": partial(make_styled_answers, spread=0.4),
    "strong response style": partial(make_styled_answers, spread=0.7),
    "counts at uneven depths": make_uneven_counts,
    "correlated 0.6": partial(make_factor_table, correlation=(0.6, 0.6)),
    "correlated 0.4, sizes 4 to 80": partial(
        make_factor_table, count=(2, 6), unequal=True, size=(4, 80), correlation=(0.4, 0.4)
    ),
    "20 to 40 factors": partial(make_factor_table, count=(20, 40), size=(4, 8), noise_share=0.3),
    "three columns a factor": partial(make_factor_table, size=(3, 3)),
    "100 to 250 rows": partial(make_factor_table, rows=(100, 250), count=(1, 6), recorders=MIXED),
    "rare binaries": partial(make_factor_table, recorders=(record_rare,)),
    "every type": partial(make_factor_table, recorders=EVERY_TYPE),
    "every column cross-loads": partial(make_factor_table, cross_share=1.0),
}
