import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import entropic_scree as es

CRITERIA = ["mim", "mrmr", "jmi", "cmim"]


def make_problem(state_count, class_count, row_count=400):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(row_count, 14)) + rng.normal(size=(row_count, 1))
    signal = values[:, 2] + values[:, 5] * values[:, 9]
    table = pd.DataFrame(values).apply(pd.qcut, q=state_count, labels=False)
    return table, pd.qcut(signal, class_count, labels=False)


def select_reference(table, y, count, criterion):
    def compute_score(x, chosen):
        relevance = mutual_info_score(x, y)
        if not chosen or criterion == "mim":
            return relevance
        if criterion == "mrmr":
            return relevance - np.mean([mutual_info_score(x, w) for w in chosen])
        joint = np.array([mutual_info_score(1000 * x + w, y) for w in chosen])
        if criterion == "jmi":
            return joint.sum()
        return min(relevance, *(joint - [mutual_info_score(w, y) for w in chosen]))

    columns, scores = {name: column.to_numpy() for name, column in table.items()}, {}
    for _ in range(count):
        chosen = [columns[name] for name in scores]
        candidates = {n: compute_score(x, chosen) for n, x in columns.items() if n not in scores}
        best = max(candidates, key=candidates.get)
        scores[best] = candidates[best]
    return pd.Series(scores, name="score")


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("state_count", "class_count"), [(3, 2), (9, 12)])
def test_choices_and_scores_match_the_reference(criterion, state_count, class_count):
    table, y = make_problem(state_count, class_count)
    actual = es.select_features(
        table, y, 4, criterion=criterion, bias_correction=False, num_bins=20
    )
    expected = select_reference(table, y, 4, criterion)
    pd.testing.assert_series_equal(actual["score"], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_longer_selection_extends_a_shorter_one(criterion):
    table, y = make_problem(4, 3)
    complete = es.select_features(table, y, 14, criterion=criterion)
    assert sorted(complete.index) == table.columns.tolist()
    actual = es.select_features(table, y, 5, criterion=criterion)
    pd.testing.assert_frame_equal(actual, complete.head(5))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_many_states_and_few_rows_are_no_advantage(criterion):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 2000))
    y = a + b + 2 * noise > 0
    table = {
        "identifier": [f"id{row % 1500}" for row in range(2000)],
        "mostly_missing": np.where(np.arange(2000) < 20, y, np.nan),
        "a": a,
        "b": b,
    }
    assert set(es.select_features(table, y, 2, criterion=criterion).index) == {"a", "b"}


@pytest.mark.parametrize("copy_count", [0, 15])
def test_cmim_on_a_wide_table_matches_the_reference(copy_count):
    table, y = make_problem(3, 2)
    noise = np.random.default_rng(1).integers(3, size=(len(y), 40))
    table = pd.DataFrame(np.c_[noise, table, table[[2] * copy_count]])
    actual = es.select_features(table, y, 3, criterion="cmim", bias_correction=False)
    expected = select_reference(table, y, 3, "cmim")
    pd.testing.assert_series_equal(actual["score"], expected, rtol=0, atol=1e-12)


def test_rows_without_a_target_are_dropped():
    table, y = make_problem(3, 2)
    actual = es.select_features(table.assign(y=pd.Series(y[:300])), "y", 5)
    np.testing.assert_allclose(actual, es.select_features(table[:300], y[:300], 5))


def test_integer_classes_are_not_merged():
    y = np.random.default_rng(0).integers(20, size=1000)
    actual = es.select_features({"parity": y % 2}, y, 1, bias_correction=False)
    assert actual["score"].item() == pytest.approx(mutual_info_score(y % 2, y))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_features": 15}, "data has 14 column"),
        ({"criterion": "best"}, "criterion must be one of"),
        ({"target": np.zeros(400)}, "target has 1 distinct"),
        ({"target": "absent"}, "no column 'absent'"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    table, y = make_problem(3, 2)
    with pytest.raises(ValueError, match=message):
        es.select_features(table, **{"target": y, "n_features": 2, **arguments})
