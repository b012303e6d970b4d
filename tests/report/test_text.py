import io
import re
from contextlib import redirect_stdout
from dataclasses import fields, replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import entropic_scree as es
from block_tables import make_block_table
from entropic_scree._names import compute_display_width


def extract_words(html):
    return unescape(re.sub(r"</?code[^>]*>", "", re.sub(r"<(?!/?code)[^>]+>", " ", html))).split()


def test_printout_gives_count_groups_changes_and_next_calls_in_order(table):
    result = es.scree(table.assign(flat=1, twin=table["b1_0"]))
    text = str(result)
    assert text == repr(result)
    assert text.startswith("3 factors in 21 columns and 800 rows\nThe count is clear.\n")
    leaders = result.representatives(per_group=2)
    expected = [
        *(f" {n} +{size}  {', '.join(leaders[n])}, " for n, size in {1: 7, 2: 6, 3: 5}.items()),
        r"none +3  b0_\d, b0_\d, b0_\d\n",
        "dropped: constant +flat\n +dropped: identical +twin",
        r"result.fit_factors\(data\)",
    ]
    assert re.search(".*".join(expected), text, re.DOTALL)
    assert not re.search("Shared signal|Gravity|pole|published", text)


def test_printout_does_not_compute_the_spectrum():
    result = es.scree(make_block_table([40] * 3, noise=1000, rows=200)[0])
    for each in result, result.update(n_factors=2):
        assert "Groups" in str(each)
        assert "Groups" in each._repr_html_()
    assert not result._fit.has_spectrum


def test_printout_of_100000_columns_reads_no_matrix(result):
    fit, repeats = result._fit, 100_000 // 21 + 1
    indices = np.tile(np.arange(21), repeats)[:100_000]
    fields_by_column = ("vectors", "loadings", "above_noise")
    arrays = {name: getattr(fit.calibration, name)[indices] for name in fields_by_column}
    wide_fit = replace(
        fit,
        labels=pd.RangeIndex(100_000),
        calibration=replace(fit.calibration, **arrays),
        bin_distributions=fit.bin_distributions.iloc[indices],
        codes=None,
        spectral_analysis=None,
    )
    wide = replace(result, _fit=wide_fit)
    assert str(wide).startswith("3 factors in 100,000 columns")
    assert len(str(wide).splitlines()) < 24
    assert len(wide._repr_html_()) < 20_000


def test_printout_names_the_covariates(table):
    text = str(es.scree(table, covariates=["b0_0", "b0_1"]))
    assert "Preprocessing\n  adjusted for covariates  b0_0, b0_1\n\n" in text


def test_printout_gives_the_range_of_an_unclear_count(result, replace_calibration):
    text = str(replace_calibration(result, factor_count_range=(2, 5)))
    assert text.startswith("2 to 5 factors in 21 columns")
    assert "no clear count. The best estimate is 3." in text
    assert "result.update(n_factors=5)" in text


def test_printout_follows_the_selected_count(result):
    text = str(result.update(n_factors=2))
    assert re.match("2 factors in .*\nYou chose this count. The estimate is 3.", text)
    assert re.findall(r"^ +(\d+) +\d+  b", text, re.M) == ["1", "2"]


def test_printout_of_noise_has_no_groups(results_by_kind):
    text = str(results_by_kind["noise"])
    assert text.startswith("0 factors in 8 columns and 400 rows\nNothing stands above the noise.")
    assert not re.search("Groups|fit_factors", text)


def test_published_printout_keeps_volumes_and_poles(results_by_kind):
    result = results_by_kind["published"]
    poles = result.bipolar_modules["Axis_2"]
    expected = [
        "by the published rule",
        f"Shared signal +{result.total_signal_volume:.2f}",
        f"2 +{result.fsig_final[1]:.2f}  {poles.positive_anchor.index[0]}, ",
        f"  {poles.negative_anchor.index[0]}, ",
    ]
    assert re.search(".*".join(expected), str(result), re.DOTALL)
    assert "Groups" not in str(result)
    assert "Groups" in str(results_by_kind["published with count"])


def test_printout_lists_each_kind_of_preprocessing_change(table):
    data = table.assign(
        site=["north", "North ", "south", "south"] * 200,
        b1_0=table["b1_0"].astype(str),
        b1_1=table["b1_1"].mask(table.index < 9, -99),
    ).reindex(range(802))
    text = str(es.scree(data, missing_values=[-99]))
    for expected in (
        "dropped: blank rows +2 of 802",
        "label spellings merged +site",
        "text read as numbers +b1_0",
        "code read as missing +b1_1",
        "missing values skipped +b1_1",
    ):
        assert re.search(f"  {expected}\n", text)


def test_printout_of_many_groups_and_long_names_fits_30_lines():
    data = make_block_table([4] * 30, noise=5, rows=600, loadings=(0.8, 0.9))[0].add_suffix(
        "漢字" * 60
    )
    result = es.scree(data.assign(flat=1, twin=data.iloc[:, 0], blank=np.nan))
    lines = str(result).splitlines()
    assert len(lines) <= 30
    assert max(map(compute_display_width, lines)) <= 80
    assert any(re.match(r" +\d+-30 ", line) for line in lines)


def test_text_is_ascii_and_at_most_80_columns_wide(results_by_kind):
    for result in results_by_kind.values():
        text = f"{result}\n{result.summary()}"
        assert text.isascii()
        assert max(map(len, text.splitlines())) <= 80


def test_html_has_the_same_words_as_the_text(result):
    summary = result.summary()
    assert str(summary) == repr(summary)
    assert extract_words(result._repr_html_()) == str(result).split()
    assert extract_words(summary._repr_html_()) == str(summary).split()


def test_summary_has_the_published_results_and_the_shuffled_volume(result):
    text = str(result.summary())
    assert f"2 axes (the published rule recommends {result.k_log_gap} " in text
    assert re.search(f"Shared signal +{result.total_signal_volume:.2f}", text)
    assert re.search(f"Shared if shuffled +{result._compute_shuffled_signal_volume():.2f}", text)
    assert "Positive pole" in text


def test_summary_states_the_caveats_of_each_kind_of_result(results_by_kind):
    texts = {kind: str(result.summary()) for kind, result in results_by_kind.items()}
    assert "21 axes chosen by you" in texts["every axis"]
    assert "not a true map" in texts["every axis"]
    assert "needs the full spectrum" in texts["leading"]
    assert "one axis is kept only" in texts["noise"]
    assert "pole" not in texts["no vectors"]


def test_summary_gives_every_diagnostic(result):
    text = str(result.summary())
    records = (
        result.rank_diagnostics,
        result.auxiliary_diagnostics,
        result.positive_axis_diagnostics,
    )
    expected = [(record, field.name) for record in records for field in fields(record)]
    expected += [(result, name) for name in ("r_eff", "aig", "nsmr", "k_triple_tap", "n_factors")]
    for owner, name in [*expected, (result.calibration, "noise_edge")]:
        printed, value = re.search(rf"^  {name} +(\S+)", text, re.M)[1], getattr(owner, name)
        if isinstance(value, float):
            assert float(printed) == pytest.approx(value, rel=1e-3)
        else:
            assert printed == str(value)


def test_summary_lists_sources_fills_and_indicators(table):
    data = table.assign(total=table["b1_0"] + table["b2_0"], partial=[np.nan, 1, 2, 4] * 200)
    text = str(es.scree(data, numeric_missing="median_indicator").summary())
    assert re.search(r"total +collinear +b[12]_0, b[12]_0", text)
    assert re.search(r"partial +200 +2\n", text)
    assert re.search(r"partial__missing +kept +partial", text)


def test_summary_of_a_leading_spectrum_shows_standard_errors():
    result = es.scree(make_block_table([30] * 3, noise=520, rows=200)[0], spectrum="leading")
    text = " ".join(str(result.summary()).split())
    assert f"r_eff {result.r_eff:.4g} +/- {result.standard_errors.r_eff:.2g} " in text
    assert f"+/- {result.standard_errors.total_signal_volume:.2g}" in text
    assert "k_log_gap None" in text
    assert "need every one, so they are None" in text


def test_names_are_escaped_in_html(markup_result):
    for html in markup_result._repr_html_(), markup_result.summary()._repr_html_():
        assert "<b>" not in html
        assert "<script>" not in html
        assert {"&lt;b&gt;x&lt;/b&gt;", "cost_$1_$2", r"a\nb"} <= set(re.split("[<>]", html))
    assert "<b>x</b>" in str(markup_result)


@pytest.mark.parametrize(("encoding", "name"), [("ascii", r"gr\xf6\xdfe"), ("cp1252", "größe")])
def test_names_are_escaped_for_the_stdout_encoding(markup_result, encoding, name):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        print(markup_result, markup_result.summary(), flush=True)
    assert name in stream.buffer.getvalue().decode(encoding)
