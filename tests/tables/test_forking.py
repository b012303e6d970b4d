"""Reading Polars and Arrow tables inside programs that fork."""

import multiprocessing
import sys

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from preparing import PAIRWISE, make_noise, preprocess_data


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("n_rows", [500, 150_000])
def test_forked_child_reads_every_type(n_rows, tmp_path):
    """A deadlock means that a read used Polars' thread pool."""
    rng = np.random.default_rng(0)

    def make_counts():
        return pl.Series(rng.integers(5, size=n_rows)).scatter(3, None)

    times = [pl.Date, pl.Time, pl.Duration("us"), pl.Datetime("us", "Europe/Paris")]
    columns = [
        *make_noise(n_rows, 8),
        *(make_counts().cast(dtype) for dtype in [pl.Int64, pl.Boolean, pl.Decimal(9, 2), *times]),
        *(
            make_counts().cast(str).cast(dtype)
            for dtype in [pl.Categorical, pl.Enum(list("43210"))]
        ),
        make_counts().cast(str),
        make_counts().cast(str).sort(),
    ]
    frame = pl.DataFrame({f"c{index}": column for index, column in enumerate(columns)})
    frame = pl.concat([frame[:100], frame[100:]], rechunk=False)
    tables = [frame, frame.to_arrow(), tmp_path / "table.parquet"]
    pq.write_table(*tables[1:])

    def compute_entropies():
        return [
            preprocess_data(table, **PAIRWISE).codes.compute_entropies().tolist()
            for table in tables
        ]

    expected = compute_entropies()
    assert expected == [expected[0]] * 3
    assert len(expected[0]) == len(columns)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(compute_entropies() != expected)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
