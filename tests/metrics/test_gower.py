from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import homogeneity_score, silhouette_samples

import fastunsup
from fastunsup import KMedoids, pairwise_distances

from .. import naive
from ..optional import pl
from ..strategies import RANDOM

NAMES = ["age", "spend", "home", "member", "region"]


def customers(n, random):
    """Rows with gaps anywhere but in the first column. `region` is a category coded as a number."""
    choices = range(18, 25), [0.5, 7.25, 1e4], ["own", "rent", "1"], [True, False], [1, 2, 30]
    return [
        [
            None if j and random.random() < 0.2 else c[random.integers(len(c))]
            for j, c in enumerate(choices)
        ]
        for _ in range(n)
    ]


FORMS = {
    "list": lambda rows: rows,
    "object array": lambda rows: np.array(
        [[np.nan if v is None else v for v in row] for row in rows], object
    ),
    "pandas": lambda rows: pd.DataFrame(rows, columns=NAMES),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes().astype({2: "category"}),
    "polars": lambda rows: pl.DataFrame(rows, NAMES, orient="row"),
}


@pytest.mark.any_width
@pytest.mark.parametrize("form", FORMS)
@given(n=st.integers(1, 37), random=RANDOM, missing=st.sampled_from(["expected", "skip"]))
def test_any_form_of_table_gives_gowers_distance(form, n, random, missing):
    rows = customers(n, random)
    D = pairwise_distances(FORMS[form](rows), metric="gower", categorical=[4], missing=missing)
    np.testing.assert_allclose(D, naive.gower(rows, {2, 3, 4}, missing), atol=1e-14)


def test_new_rows_are_measured_on_the_ranges_and_categories_of_y():
    Y = [[0, "a", 5], [10, "b", 5], [None, None, 5]]
    X = [[5, "c", 5], [1e300, "a", 6], [0, None, None]]
    D = pairwise_distances(X, Y, "gower", missing="skip")
    np.testing.assert_allclose(D, [[0.5, 0.5, 0], [2 / 3, 1, 1], [0, 1, 1]])
    D = pairwise_distances(X, Y, "gower")
    np.testing.assert_allclose(3 * D, [[1.5, 1.5, 1], [2, 3, 2], [0.5, 1.5, 1]])


@pytest.mark.parametrize(("thin", "k"), [(6, 3), (120, 3), (6, 30)])
def test_rows_with_one_value_do_not_become_medoids(thin, k):
    random, y = np.random.default_rng(0), np.arange(600) % 3
    table = pd.DataFrame(random.normal(3 * y[:, None], size=(600, 4))).add_prefix("x")
    table["shop"] = random.choice(["a", "b", "c"], 600, p=[0.9, 0.05, 0.05])
    table.iloc[:thin, :4] = np.nan
    model = KMedoids(k, metric="gower", random_state=0).fit(table)
    assert model.medoid_indices_.min() >= thin
    assert homogeneity_score(y[thin:], model.labels_[thin:]) > 0.85


@pytest.mark.parametrize("missing", ["expected", "skip"])
def test_silhouettes_of_a_table_are_those_of_its_distances(missing):
    rows = [row[::-1] for row in customers(150, np.random.default_rng(0))]
    labels = np.arange(150) % 3
    np.testing.assert_allclose(
        fastunsup.silhouette_samples(rows, labels, metric="gower", missing=missing),
        silhouette_samples(naive.gower(rows, {1, 2}, missing), labels, metric="precomputed"),
        atol=1e-12,
    )


@pytest.mark.any_width
@settings(max_examples=25)
@given(
    st.integers(1, 37),
    RANDOM,
    st.sampled_from(["expected", "skip"]),
    st.lists(st.integers(0, 3), min_size=4, max_size=4),
)
def test_a_whole_weight_is_so_many_copies_of_the_column(n, random, missing, weights):
    rows, weights = customers(n, random), [2, *weights]
    copies = np.repeat(range(5), weights)
    expected = naive.gower(
        [[row[j] for j in copies] for row in rows], set(np.flatnonzero(copies > 1)), missing
    )
    named = {name: weight for name, weight in zip(NAMES, weights, strict=True) if weight != 1}
    for asked in 1e300 * np.array(weights), named, pd.Series(named):
        options = {"categorical": [4], "missing": missing, "weights": asked}
        D = pairwise_distances(FORMS["pandas"](rows), metric="gower", **options)
        np.testing.assert_allclose(D, expected, atol=1e-14)


def test_weights_reach_every_call_that_takes_a_table():
    rows, labels = customers(150, np.random.default_rng(0)), np.arange(150) % 3
    options = {"weights": [1, 5, 0.5, 0, 2]}
    D = pairwise_distances(rows, metric="gower", **options)
    np.testing.assert_array_equal(squareform(fastunsup.pdist(rows, "gower", **options)), D)
    for score in fastunsup.silhouette_samples, partial(fastunsup.dbcv_score, d=5):
        np.testing.assert_allclose(
            score(rows, labels, metric="gower", **options),
            score(D, labels, metric="precomputed"),
            atol=1e-12,
        )
    for size in None, 60:
        make = partial(KMedoids, 5, sample_size=size, random_state=0)
        model = make(metric="gower", metric_params=options).fit(rows)
        assert model.inertia_ == pytest.approx(make(metric="precomputed").fit(D).inertia_, rel=0.02)


SIZES = ["XS", "S", "M", "L", "XL"]
WORN = ["L", "S", None, "M", "S"]
RANKED = pd.DataFrame({"size": pd.Categorical(WORN, SIZES, ordered=True), "n": 0})


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (RANKED, {}),
        (pa.table(RANKED), {}),
        (pa.table(RANKED).to_pandas(types_mapper=pd.ArrowDtype), {}),
        (RANKED.assign(size=pd.cut([3, 1, np.nan, 2, 1], np.arange(6) - 0.5)), {}),
        (RANKED.assign(size=WORN), {"ordered": {"size": SIZES}}),
        ([[size, 0] for size in WORN], {"ordered": {0: SIZES}}),
        (
            pl.DataFrame({"size": WORN, "n": 0}).cast({"size": pl.Enum(SIZES)}),
            {"ordered": ["size"]},
        ),
    ],
)
def test_ordered_categories_count_as_their_ranks(table, options, tmp_path):
    ranks = [[3, 0], [1, 0], [None, 0], [2, 0], [1, 0]]
    expected = pairwise_distances(ranks, metric="gower")
    np.testing.assert_allclose(pairwise_distances(table, metric="gower", **options), expected)
    model = fastunsup.NearestNeighbors(metric="gower", metric_params=options).fit(table)
    fastunsup.save(model, tmp_path / "model.npz")
    found = fastunsup.load(tmp_path / "model.npz").kneighbors(table)[0]
    np.testing.assert_allclose(found[0], np.sort(expected[0]))


def test_new_ranks_lie_on_the_fitted_scale_and_order_can_be_declined():
    new = pd.DataFrame({"size": ["XS", "XXL"], "n": 0})
    D = pairwise_distances(new, RANKED.dropna(), "gower")
    np.testing.assert_allclose(2 * D, [[1, 0.5, 1, 0.5], [1, 1, 1, 1]])
    plain = pairwise_distances(RANKED.assign(size=WORN), metric="gower")
    np.testing.assert_array_equal(
        pairwise_distances(RANKED, metric="gower", categorical=["size"]), plain
    )
    enum = pl.DataFrame({"size": WORN, "n": 0}).cast({"size": pl.Enum(SIZES)})
    np.testing.assert_array_equal(pairwise_distances(enum, metric="gower"), plain)


@pytest.mark.filterwarnings("error")
def test_text_that_differs_in_every_row_is_named_once_as_a_likely_id():
    frame = pd.DataFrame({"n": range(20), "email": [f"{n}@x" for n in range(20)], "shop": "a"})
    with pytest.warns(UserWarning, match="'email'.*likely an id") as caught:
        fastunsup.NearestNeighbors(metric="gower").fit(frame).kneighbors(frame)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(
        pairwise_distances(frame, metric="gower", weights={"email": 0}),
        pairwise_distances(frame.drop(columns="email"), metric="gower"),
    )
    pairwise_distances(frame, metric="gower", categorical=["email"])
    pairwise_distances(frame[:5], metric="gower")
    pairwise_distances(pd.concat([frame, frame[:1]]), metric="gower")


def test_rounding_in_a_constant_column_is_no_range():
    table = np.c_[np.arange(3.0), 1 + np.arange(3) * 2.0**-52]
    np.testing.assert_allclose(pairwise_distances(table, metric="gower")[0], [0, 0.25, 0.5])


def test_dates_count_as_numbers():
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-05", None])
    for column in days, days.tz_localize("Asia/Tokyo"), days - days[0]:
        frame = pd.DataFrame({"when": column, "kind": "x"})
        for table in frame, pl.DataFrame({"when": days.to_numpy(), "kind": ["x"] * 4}):
            np.testing.assert_allclose(
                pairwise_distances(table, metric="gower", missing="skip")[0], [0, 0.125, 0.5, 0]
            )


@pytest.mark.parametrize("form", FORMS)
def test_k_medoids_on_a_table_is_k_medoids_on_its_distances(form):
    table = FORMS[form](customers(300, np.random.default_rng(0)))
    D = pairwise_distances(table, metric="gower", categorical=[4])
    model = KMedoids(5, metric="gower", metric_params={"categorical": [4]}, random_state=0).fit(
        table
    )
    given = KMedoids(5, metric="precomputed", random_state=0).fit(D)
    np.testing.assert_array_equal(model.medoid_indices_, given.medoid_indices_)
    np.testing.assert_array_equal(model.predict(table), given.labels_)
    np.testing.assert_array_equal(model.transform(model.cluster_centers_).diagonal(), 0)
    score = fastunsup.silhouette_score(table, model.labels_, metric="gower", categorical=[4])
    assert score == pytest.approx(
        fastunsup.silhouette_score(D, model.labels_, metric="precomputed")
    )


def test_hierarchies_take_a_table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": random.random(80), "b": random.random(80), "c": random.choice(["x", "y"], 80)}
    )
    condensed = fastunsup.pdist(table, "gower")
    np.testing.assert_array_equal(squareform(condensed), pairwise_distances(table, metric="gower"))
    model = fastunsup.AgglomerativeClustering(metric="gower", linkage="average").fit(table)
    for Z in model.linkage_matrix_, fastunsup.linkage(table, "average", "gower"):
        np.testing.assert_allclose(Z, hierarchy.linkage(condensed, "average"))


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ([[1], ["1,412"]], {}, "mixes numbers"),
        ([[1], [np.inf]], {}, "infinity"),
        ([[1], [None]], {}, "Row 1 has no values"),
        ([[1, 2], [3]], {}, "equal length"),
        (pd.DataFrame({"a": [1]}), {"categorical": ["b"]}, "'b'"),
        (pd.DataFrame({"a": []}), {}, "empty"),
        ([[1]], {"categorical": [True]}, "True"),
        ([[1]], {"w": [1]}, "takes `weights`, `ordered`, `categorical` and `missing`"),
        ([[1, 2]], {"weights": [1]}, "each of the 2 columns"),
        ([[1, 2]], {"weights": {0: "high"}}, "each of the 2 columns"),
        ([[1, 2]], {"weights": {"b": 1}}, "`weights` lists 'b'"),
        ([[1, 2]], {"weights": [1, -1]}, "zero or more"),
        ([[1, 2]], {"weights": [1, np.nan]}, "finite"),
        ([[1, 2]], {"weights": [0, 0]}, "not all zero"),
        ([[1, 2], [None, 2]], {"weights": [1, 0]}, "Row 1 has no values"),
        ([["a"]], {"ordered": [0]}, "needs its categories in order"),
        ([["a"]], {"ordered": {0: {"a", "b"}}}, "needs its categories in order"),
        ([["a"]], {"ordered": {0: ["A"]}}, "holds 'a'"),
        ([["a"]], {"ordered": {0: ["a", "a"]}}, "repeats"),
        ([["a"]], {"ordered": {0: ["a"]}, "categorical": [0]}, "both"),
        ([[1]], {"missing": "zero"}, "'expected' or 'skip'"),
        ([["a"]], {"Y": [[1]]}, "real numbers"),
        ([[1, 2]], {"Y": [[1]]}, "features"),
    ],
)
def test_bad_tables_name_their_cause(table, options, cause):
    with pytest.raises(ValueError, match=cause):
        pairwise_distances(table, metric="gower", **options)


def test_decimals_are_numbers_and_frames_are_matched_by_name():
    frame = pl.DataFrame({"price": [Decimal(n) for n in range(5)], "count": range(5)})
    np.testing.assert_allclose(pairwise_distances(frame, metric="gower")[0], np.arange(5) / 4)
    with pytest.raises(ValueError, match="same order"):
        pairwise_distances(frame, frame.select("count", "price"), metric="gower")
