from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import fastunsup
from fastunsup import KMedoids, pairwise_distances

from .. import naive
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
@given(n=st.integers(1, 37), random=RANDOM)
def test_any_form_of_table_gives_gowers_distance(form, n, random):
    rows = customers(n, random)
    D = pairwise_distances(FORMS[form](rows), metric="gower", categorical=[4])
    np.testing.assert_allclose(D, naive.gower(rows, {2, 3, 4}), atol=1e-14)


def test_new_rows_are_measured_on_the_ranges_and_categories_of_y():
    Y = [[0, "a", 5], [10, "b", 5], [None, None, 5]]
    D = pairwise_distances([[5, "c", 5], [1e300, "a", 6], [0, None, None]], Y, "gower")
    np.testing.assert_allclose(D, [[0.5, 0.5, 0], [2 / 3, 1, 1], [0, 1, 1]])


def test_dates_count_as_numbers():
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-05", None])
    for column in days, days.tz_localize("Asia/Tokyo"), days - days[0]:
        frame = pd.DataFrame({"when": column, "kind": "x"})
        for table in frame, pl.DataFrame({"when": days.to_numpy(), "kind": ["x"] * 4}):
            np.testing.assert_allclose(
                pairwise_distances(table, metric="gower")[0], [0, 0.125, 0.5, 0]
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
        ([[1]], {"w": [1]}, "one option"),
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
