import base64
import re
import sys
from html import unescape

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from matplotlib import pyplot

import entropic_scree as es
from block_tables import make_block_table
from entropic_scree._report.page import document


@pytest.fixture
def write_report(tmp_path, monkeypatch):
    """Return a function that gives a report's HTML. It skips the plots, which are slow."""
    monkeypatch.setattr(document, "render_figure", lambda draw, size: "")

    def write(result, *arguments, **options):
        result.to_html(path := tmp_path / "report.html", *arguments, **options)
        return path.read_text(encoding="utf-8")

    return write


def parse_table(html, title):
    """Return the rows of the table under this heading, each as a mapping from header to text."""
    rows = re.findall("<tr.*?</tr>", html.split(f"<h3>{title}</h3>")[1].split("</table>")[0])
    header, *cells = (
        [
            unescape(re.sub("<.*?>", "", cell)).strip()
            for cell in re.findall("<t[dh].*?</t[dh]>", row)
        ]
        for row in rows
    )
    return [dict(zip(header, row, strict=True)) for row in cells]


def test_report_is_one_self_contained_file_with_escaped_text(markup_result, markup_table, tmp_path):
    settings = dict(matplotlib.rcParams)
    labels = {"größe": '</script><img src=x> "$5"', "<script>": "<i>dropped</i>"}
    markup_result.to_html(tmp_path / "report.html", markup_table, labels)
    assert (pyplot.get_fignums(), dict(matplotlib.rcParams)) == ([], settings)
    (path,) = tmp_path.iterdir()
    html = path.read_text(encoding="utf-8")
    assert "<h1>2 factors</h1>" in html
    sources = re.findall(r'(?:src|href)="([^"]*)"', html)
    assert len(sources) == html.count("<img") >= 8
    for source in sources:
        assert base64.b64decode(source.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
    assert not re.search(r"<b>|<i>|url\(|https?:", html)
    assert html.count("<script") == html.count("</script") == 1
    texts = {row["Column"]: row["Text"] for row in parse_table(html, "Loadings")}
    assert {"<b>x</b>", "cost_$1_$2", r"a\nb"} <= texts.keys()
    assert labels.items() <= texts.items()


def test_report_leads_with_the_answer_and_ends_with_the_published_method(result, write_report):
    html = write_report(result)
    expected = [
        "<h1>3 factors",
        "count is clear",
        "<h3>Groups",
        "done to the table",
        "Volumes, out",
    ]
    assert re.search(".*".join(expected), html, re.DOTALL)
    assert "<h3>Loadings" not in html
    groups = {row["Column"]: int(row["Group"] or 0) for row in parse_table(html, "All columns")}
    assert groups == result.groups().fillna(0).to_dict()


def test_report_with_data_has_the_factor_model_and_no_cell_value(write_report):
    data = make_block_table([6, 6], loadings=(0.75, 0.85))[0]
    noise = np.random.default_rng(0).normal(size=(2, len(data)))
    data = data.assign(
        b1_0=-data["b1_0"],
        both=data.filter(like="b1").mean(axis=1)
        + data.filter(like="b2").mean(axis=1)
        + noise[0] / 2,
        copy=data["b2_0"] + noise[1] / 20,
        flat="SECRET",
    ).rename(index="PERSON{}".format)
    result = es.scree(data)
    model, html = result.fit_factors(data), write_report(result, data)
    rows = {row["Column"]: row for row in parse_table(html, "Loadings")}
    assert rows.keys() == set(data)
    for name, loadings in model.loadings.drop("flat").iterrows():
        assert [float(rows[name][f]) for f in ("F1", "F2")] == pytest.approx(
            list(loadings), abs=0.006
        )
    assert {name: row["Notes"] for name, row in rows.items() if row["Notes"]} == {
        "b1_0": "reverse-keyed",
        "both": "cross-loading",
        "flat": "dropped: constant",
    }
    first, second = parse_table(html, "Reliabilities and factor correlations")
    assert [first["Reliability"], second["Reliability"]] == [f"{r:.2f}" for r in model.reliability]
    assert first["r 2"] == f"{model.factor_correlations.iloc[0, 1]:z.2f}"
    pair = parse_table(html, "Most redundant pairs")[0]
    assert set(pair.values()) >= {"b2_0", "copy", "near-duplicate"}
    assert not re.search("SECRET|PERSON", html)


def test_report_follows_the_selected_count_and_reads_a_stream(result, table, write_report):
    html = write_report(result.update(n_factors=2), pa.table(table).to_reader())
    assert "<h1>2 factors</h1>" in html
    assert [row["Group"] for row in parse_table(html, "Groups")] == ["1", "2", "none"]
    assert len(parse_table(html, "Reliabilities and factor correlations")) == 2


def test_report_of_many_factors_shows_the_two_strongest_loadings(write_report):
    data = make_block_table([4] * 14, noise=2, rows=500, loadings=(0.8, 0.9))[0]
    result = es.scree(data)
    loadings = result.fit_factors(data).loadings
    rows = [row for row in parse_table(write_report(result, data), "Loadings") if row["Factor"]]
    assert len(rows) >= 56
    for row in rows:
        assert row["Loading"] == f"{loadings.loc[row['Column'], 'Factor_' + row['Factor']]:z.2f}"


def test_report_lists_the_indicators_that_define_a_factor(table, write_report):
    data, names = table.copy(), ["b1_0", "b1_1", "b2_0", "b3_0"]
    flips = np.random.default_rng(0).random((len(data), 4)) < 0.05
    data[names] = data[names].mask((np.arange(len(data)) % 3 == 0)[:, None] ^ flips)
    html = write_report(es.scree(data, numeric_missing="median_indicator"), data)
    members = {row["Column"] for row in parse_table(html, "Loadings") if row["Factor"] == "4"}
    assert members == {f"{name}__missing" for name in names}


def test_report_takes_covariates_that_are_not_in_the_table(table, write_report):
    data, covariate = table.drop(columns="b0_0"), table["b0_0"]
    html = write_report(es.scree(data, covariates=covariate), data, covariates=covariate)
    assert {row["Column"] for row in parse_table(html, "Loadings")} == set(data)
    assert "adjusted for covariates" in html


def test_report_without_factors_omits_the_model(results_by_kind, table, write_report):
    html = write_report(results_by_kind["published"], table)
    assert "<h3>Most redundant pairs" in html
    assert not re.search("<h3>Loadings|<h3>Groups|How clear", html)
    html = write_report(results_by_kind["noise"])
    assert "<h1>0 factors</h1>" in html
    assert "Positive pole" not in html


@pytest.mark.parametrize("kind", ["calibrated", "published"])
def test_invalid_arguments_leave_the_previous_report(results_by_kind, table, tmp_path, kind):
    (path := tmp_path / "report.html").write_text("previous")
    result = results_by_kind[kind]
    with pytest.raises(TypeError, match="labels must be a mapping"):
        result.to_html(path, labels=["a"])
    with pytest.raises(ValueError, match="No key of labels"):
        result.to_html(path, labels={"unknown": "text"})
    with pytest.raises(ValueError, match="b1_0"):
        result.to_html(path, table.drop(columns="b1_0"))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["previous"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_failed_write_leaves_the_previous_report(result, write_report, tmp_path):
    import resource

    expected, limits = write_report(result), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_report(result.update(n_factors=2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_text(encoding="utf-8") for each in tmp_path.iterdir()] == [expected]
