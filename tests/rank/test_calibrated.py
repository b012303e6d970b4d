import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import entropic_scree as es
from block_tables import FAMILIES, MIXED, make_block_table

REAL = Path(__file__).parents[3] / "shared" / "conformance" / "real"


def mask_values(values, missing_mask):
    return np.where(missing_mask, np.nan, values)


NOISE = {
    "continuous": lambda rng: rng.normal(size=(2000, 50)),
    "mixed": lambda rng: make_block_table([], noise=60, kinds=MIXED, seed=rng)[0],
    "rare binaries": lambda rng: rng.random((400, 150)) < 0.025,
    "many levels": lambda rng: np.char.mod("c%d", rng.integers(60, size=(400, 40))),
    "long tails": lambda rng: np.char.mod("c%d", rng.zipf(1.5, (400, 40))),
    "wide": lambda rng: rng.normal(size=(40, 400)),
    "three columns": lambda rng: rng.normal(size=(300, 3)),
    "scattered missing values": lambda rng: mask_values(
        rng.normal(size=(500, 60)), rng.random((500, 60)) < rng.uniform(0, 0.5, 60)
    ),
    # Shuffling the missing cells too would leave no pair enough rows to measure noise on.
    "rows mostly empty": lambda rng: mask_values(
        rng.normal(size=(1000, 40)), rng.random((1000, 1)) < 0.75
    ),
}


@pytest.mark.parametrize("family", NOISE)
def test_noise_has_no_factor(family):
    results = [es.scree(NOISE[family](np.random.default_rng(seed))) for seed in range(5)]
    empty = [result for result in results if result.n_factors == 0]
    assert len(empty) == 5
    for result in empty:
        assert (result.k_roots, result.k_extended, result.alternative_factor_counts) == (1, 1, ())
        assert not result.calibration.above_noise.any()
        assert result.calibration.gap_clarity == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_blocks_are_counted_and_noise_columns_are_excluded(family):
    design = FAMILIES[family]
    tables = [make_block_table(**design, seed=seed) for seed in range(5)]
    results = [es.scree(table) for table, _ in tables]
    assert sum(result.n_factors == len(design["sizes"]) for result in results) >= 4
    is_above_noise = np.concatenate([result.calibration.above_noise for result in results])
    blocks = np.concatenate(
        [
            truth[result.retained_features]
            for (_, truth), result in zip(tables, results, strict=True)
        ]
    )
    assert is_above_noise[blocks > 0].mean() > 0.97
    assert is_above_noise[blocks == 0].sum() <= 0.1 * (blocks == 0).sum()


@pytest.mark.parametrize("factor_count", [1, 2, 3, 5, 12])
@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_equal_blocks_raise_one_axis_fewer(factor_count, spectrum):
    result = es.scree(make_block_table([8] * factor_count, seed=factor_count)[0], spectrum=spectrum)
    assert (result.n_factors, result.alternative_factor_counts) == (factor_count, ())
    assert result.k_roots == result.k_extended == max(1, factor_count - 1)


@pytest.mark.parametrize("kinds", [("continuous",), MIXED])
def test_noise_columns_do_not_extend_the_signal(kinds):
    result = es.scree(make_block_table([8] * 4, noise=40, kinds=kinds)[0])
    assert result.n_factors == 4
    assert 3 <= result.k_roots <= result.k_extended < 8


@pytest.mark.parametrize("sizes", [[], [10], [8, 8, 8]])
@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_a_filled_column_and_its_indicator_are_no_factor(sizes, spectrum):
    table, _ = make_block_table(sizes, noise=70)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.2)
    result = es.scree(table, numeric_missing="median_indicator", spectrum=spectrum)
    assert result.n_factors == len(sizes)


def test_a_few_columns_with_many_levels_raise_the_edge():
    rng = np.random.default_rng(0)
    table = np.hstack([rng.integers(2, size=(1000, 400)), rng.integers(100, size=(1000, 2))])
    assert es.scree(table, categorical=["V401", "V402"]).n_factors == 0


def test_weak_blocks_are_found_in_a_tall_table():
    table, truth = make_block_table(
        [6] * 3, noise=40, kinds=MIXED, loadings=(0.3, 0.4), rows=50_000
    )
    result = es.scree(table)
    assert result.n_factors == 3
    assert result.calibration.above_noise[truth > 0].all()
    assert result.calibration.above_noise[truth == 0].mean() <= 0.1


def test_the_scatter_within_one_strong_block_is_no_second_factor():
    tables = (
        make_block_table([30], noise=100, kinds=("binary",), seed=seed)[0]
        for seed in (104, 105, 109)
    )
    assert [es.scree(table).n_factors for table in tables] == [1, 1, 1]


def test_one_large_mixed_block_is_one_factor():
    table, _ = make_block_table([300], kinds=MIXED, loadings=(0.3, 0.95), rows=3000)
    calibration = es.scree(table).calibration
    assert calibration.eigenvalues[1] > calibration.noise_edge
    assert calibration.n_factors == 1


@pytest.mark.parametrize("factor_count", [3, 4, 7])
def test_curves_of_one_factor_count_once(factor_count):
    rng = np.random.default_rng(factor_count)
    z = rng.normal(size=(2000, factor_count))
    signal = np.hstack([z, z**2, np.abs(z), np.sin(2 * z)] * 3)
    result = es.scree(signal / signal.std(axis=0) + rng.normal(scale=0.4, size=signal.shape))
    assert (result.calibration.eigenvalues > result.calibration.noise_edge).sum() > factor_count
    assert result.n_factors == factor_count


@pytest.mark.parametrize(("factor_count", "entanglement"), [(7, "orthogonal"), (10, "low")])
def test_a_small_study_is_counted(factor_count, entanglement):
    assert (
        es.scree(es.datasets.make_roots(3000, 800, factor_count, entanglement)).n_factors
        == factor_count
    )


def test_factor_count_exceeds_the_first_window():
    assert es.scree(make_block_table([5] * 70, rows=2000)[0]).n_factors == 70


@pytest.mark.parametrize("within_domain", [0.4, 0.55, 0.7])
@pytest.mark.parametrize("between_domains", [0, 0.2])
def test_narrow_scales_inside_broad_ones_give_both_counts(within_domain, between_domains):
    rng = np.random.default_rng(0)
    shares = np.diff([0, between_domains, within_domain, 1]) * 0.65
    levels = zip([1, 3, 9, 72], [*shares, 0.35], strict=True)
    table = sum(rng.normal(size=(3000, n)).repeat(72 // n, 1) * share**0.5 for n, share in levels)
    result = es.scree(table)
    counts = [result.n_factors, *result.alternative_factor_counts]
    assert counts[0] in (3, 9)
    assert 9 in counts
    assert 3 in counts or within_domain - between_domains < 0.3


def test_the_evidence_is_the_same_on_any_threads_and_in_either_spectrum():
    table, _ = make_block_table([30, 20, 10], noise=300, kinds=MIXED)
    first = es.scree(table, num_cores=1).calibration
    for options in {"num_cores": 2}, {"spectrum": "leading"}:
        other = es.scree(table, **options).calibration
        assert other.n_factors == first.n_factors == 3
        assert other.noise_edge == pytest.approx(first.noise_edge, rel=1e-6)
        np.testing.assert_allclose(other.eigenvalues, first.eigenvalues, atol=1e-4)
        np.testing.assert_array_equal(other.above_noise, first.above_noise)
    reseeded = es.scree(table, random_state=1).calibration
    assert reseeded.n_factors == 3
    assert reseeded.map_noise_edge != first.map_noise_edge


def test_the_published_values_stay_and_the_evidence_is_read_only():
    table, _ = make_block_table([8] * 3)
    result, published = es.scree(table), es.scree(table, rank_rule="published")
    assert (result.k_log_gap, result.k_triple_tap) == (published.k_log_gap, published.k_triple_tap)
    assert (published.n_factors, published.calibration) == (None, None)
    for calibration in result.calibration, pickle.loads(pickle.dumps(result.calibration)):
        assert calibration.vectors.shape == (24, 3)
        assert calibration.gap_clarity == calibration.gap_clarities[2] > 1.3
        with pytest.raises(ValueError, match="read-only"):
            calibration.eigenvalues[0] = 0


@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_minimal_tables(spectrum):
    def count_factors(table, **options):
        return es.scree(table, spectrum=spectrum, **options).n_factors

    assert count_factors(make_block_table([2])[0]) == 1
    assert count_factors(make_block_table([3])[0]) == 1
    assert count_factors(make_block_table([2], noise=1)[0]) == 1
    assert count_factors(np.array([[0, 0], [0, 1], [1, 1]])) == 0
    no_common_rows = np.kron(np.eye(3), np.ones((30, 1))) == 0
    assert (
        count_factors(mask_values(np.random.default_rng(0).normal(size=(90, 3)), no_common_rows))
        == 0
    )


@pytest.mark.skipif(not REAL.exists(), reason="needs the real tables")
def test_personality_questionnaires():
    def analyse(name):
        return es.scree(pd.read_csv(REAL / f"{name}.csv.gz"))

    assert analyse("bfi_complete").n_factors == analyse("bfi").n_factors == 5
    spi = analyse("spi")
    assert spi.n_factors == 27
    assert 5 in spi.alternative_factor_counts


def test_repeated_rows_raise_no_information_factor():
    table = np.random.default_rng(0).normal(size=(58, 1000))
    result = es.scree(np.vstack([table, table[:2]]))
    assert (result.n_factors, result.calibration.evidence) == (0, "correlation")


def test_nonmonotone_factors_are_found_in_repeated_rows():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(800, 3)).repeat(4, axis=1)
    table = np.hstack([factors, factors**2, np.abs(factors)]) + 0.2 * rng.normal(size=(800, 36))
    result = es.scree(table[rng.integers(800, size=2400)])
    assert result.n_factors == 3
    assert result.calibration.effective_rows <= 800


def test_strong_blocks_have_a_single_count():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        table = rng.normal(size=(500, 3)).repeat(5, axis=1) + 0.5 * rng.normal(size=(500, 15))
        assert es.scree(table).factor_count_range == (3, 3)
