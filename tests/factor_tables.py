"""Simulated tables with known factors, for the factor model's tests and benchmark."""

import numpy as np
import pandas as pd

NON_MONOTONE_CURVES = (
    lambda z: z,
    lambda z: np.cos(1.5 * z),
    lambda z: np.abs(z - 0.3),
    lambda z: z**3 - z,
)


def draw_counts(latent, rng):
    return rng.poisson(np.exp(rng.uniform(-1, 1.5) + 0.8 * latent))


def draw_categories(latent, rng):
    return rng.permutation(list("abcd"))[np.digitize(latent, [-0.7, 0, 0.7])]


OBSERVERS = {
    "continuous": lambda latent, rng: latent,
    "skewed": lambda latent, rng: np.exp(latent),
    "likert": lambda latent, rng: (
        1 + np.digitize(latent + rng.uniform(-0.5, 0.5), [-1.2, -0.4, 0.4, 1.2])
    ),
    "binary": lambda latent, rng: (latent > rng.uniform(-1, 1)).astype(np.int64),
    "count": draw_counts,
    "nominal": draw_categories,
}
MIXED = ("continuous", "likert", "binary", "count", "nominal")


def make_factor_table(
    seed,
    row_count=1500,
    kinds=("continuous",),
    *,
    factor_count=4,
    size_range=(10, 14),
    loading_range=(0.5, 0.85),
    correlation=0.0,
    cross_loading=0.0,
    curves=(lambda z: z,),
    missing_fraction=0.0,
):
    """Return a table and its factors. Column `f2_5` is member 5 of the factor of index 2.

    Members cycle through `kinds` and `curves`. A quarter of them are reversed, and a quarter
    also load on the next factor by `cross_loading`.
    """
    rng = np.random.default_rng(seed)
    correlations = correlation + (1 - correlation) * np.eye(factor_count)
    factors = rng.normal(size=(row_count, factor_count)) @ np.linalg.cholesky(correlations).T
    columns = {}
    for factor in range(factor_count):
        for member in range(rng.integers(*size_range, endpoint=True)):
            curve = curves[member % len(curves)](factors[:, factor])
            signal = rng.uniform(*loading_range) * (curve - curve.mean()) / curve.std()
            if member % 4 == 1:
                signal += cross_loading * factors[:, (factor + 1) % factor_count]
            latent = signal + np.sqrt(max(1 - signal.var(), 0.05)) * rng.normal(size=row_count)
            latent *= -1 if member % 4 == 2 else 1
            columns[f"f{factor}_{member}"] = OBSERVERS[kinds[member % len(kinds)]](latent, rng)
    table = pd.DataFrame(columns)
    if missing_fraction:
        table = table.mask(rng.random(table.shape) < missing_fraction)
    return table, factors


def match_factors(scores, factors):
    """Return the index of the score that goes with each factor, and their rank correlations."""
    from scipy.optimize import linear_sum_assignment

    count = factors.shape[1]
    correlations = pd.DataFrame(np.c_[factors, scores]).corr("spearman").to_numpy()[:count, count:]
    rows, indices = linear_sum_assignment(-np.abs(correlations))
    return indices, correlations[rows, indices]


def score_with_scikit_learn(training_table, new_rows, factor_count):
    """Varimax `FactorAnalysis` on standardised one-hot columns, with mean imputation."""
    from sklearn.decomposition import FactorAnalysis

    numbers = pd.get_dummies(pd.concat([training_table, new_rows])).astype(float)
    training = numbers[: len(training_table)]
    numbers = ((numbers - training.mean()) / training.std()).fillna(0).to_numpy()
    model = FactorAnalysis(factor_count, rotation="varimax").fit(numbers[: len(training)])
    return model.transform(numbers[len(training) :])


def compute_oblique_loadings(table, factor_count):
    """Promax-rotated maximum likelihood loadings of the complete rows."""
    from sklearn.decomposition import FactorAnalysis

    complete = table.dropna()
    model = FactorAnalysis(factor_count, rotation="varimax", svd_method="lapack")
    varimax = model.fit((complete - complete.mean()) / complete.std()).components_.T
    return varimax @ np.linalg.lstsq(varimax, varimax**3)[0]


def compute_congruences(loadings, reference):
    """Tucker's congruence of each reference factor with the factor that matches it best."""
    left, right = (x / np.linalg.norm(x, axis=0) for x in (np.asarray(loadings), reference))
    return np.abs(left.T @ right).max(axis=0)


NON_MONOTONE = {"curves": NON_MONOTONE_CURVES, "loading_range": (0.8, 0.95)}
FAMILIES = {
    **{kind: {"kinds": (kind,)} for kind in OBSERVERS},
    "mixed": {"kinds": MIXED},
    "correlated": {"kinds": ("likert",), "correlation": 0.4},
    "cross-loadings": {"cross_loading": 0.3},
    "30% missing": {"kinds": MIXED, "correlation": 0.3, "missing_fraction": 0.3},
    "non-monotone": NON_MONOTONE,
}
