"""Frames of every library and column type are read as their clean arrays are."""

import datetime as dt
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import fastunsup as fu
from fastunsup._data.frames import as_narwhals
from fastunsup._data.validation import check_rows

from .cases import groups
from .optional import pl

X = groups()
NAMES = list("abcd")
PANDAS_TYPES = [
    *[
        "bool",
        "boolean",
        "Int8",
        "UInt64",
        "Float32",
        "Float64",
        "float16",
        ">f8",
        "uint64",
        "object",
        "category",
    ],
    *(f"{name}[pyarrow]" for name in ["bool", "int16", "uint64", "float", "double"]),
    pd.SparseDtype(bool),
    pd.SparseDtype(float),
    pd.SparseDtype(int, 1),
]
LIBRARIES = {
    "pandas": pa.Table.to_pandas,
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "pyarrow": lambda table: pa.concat_tables([table[:3], table[3:]]),
    "batch": lambda table: table.to_batches()[0],
}
# On both sides of each size at which the way of reading changes.
sizes = pytest.mark.parametrize("n", [1, 300, 9000])


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def as_table(rows):
    return pa.table(list(np.ascontiguousarray(rows.T)), NAMES)


def as_sparse_frame(rows):
    return pd.DataFrame(rows).astype(pd.SparseDtype(float, 0))


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@sizes
@pytest.mark.parametrize("dtype", PANDAS_TYPES, ids=str)
def test_a_pandas_column_of_any_type_is_its_numbers(dtype, n):
    rows = np.c_[np.arange(n) % 2, np.arange(n) / 7]
    frame = pd.DataFrame({"a": pd.Series(rows[:, 0]).astype(int).astype(dtype), "b": rows[:, 1]})
    np.testing.assert_array_equal(check_rows(frame).X, rows, strict=True)
    np.testing.assert_array_equal(check_rows(frame[::-2]).X, rows[::-2], strict=True)


@sizes
@pytest.mark.parametrize(
    "kind", [pa.bool_(), pa.int8(), pa.float32(), pa.decimal128(22, 2)], ids=str
)
def test_nulls_are_nan(convert, kind, n):
    column = pa.array([None, *[1] * n]).cast(kind)
    for others in [], [np.ones(n + 1)]:
        frame = convert(pa.table([column, *others], NAMES[: 1 + len(others)]))
        np.testing.assert_array_equal(check_rows(frame, allow="nan").X[:, 0], [np.nan, *[1] * n])
        with pytest.raises(ValueError, match="NaN, first at row 0, column 0"):
            check_rows(frame)


@sizes
def test_float32_is_kept_only_if_it_holds_every_column(convert, n):
    single = np.ones(n, np.float32)
    assert check_rows(convert(pa.table({"a": single, "b": single > 0}))).X.dtype == np.float32
    rows = check_rows(convert(pa.table({"a": single, "b": np.full(n, 2**24 + 1, np.int32)}))).X
    assert rows[0].tolist() == [1, 2**24 + 1]


def test_mixed_columns_take_the_memory_of_one_array(convert):
    n = 50_000
    kinds = [bool, float, np.int32] * 13
    columns = [(np.arange(n) % (j + 2)).astype(kind) for j, kind in enumerate(kinds)]
    frame = convert(pa.table(columns, [f"x{j}" for j in range(len(kinds))]))
    np.testing.assert_array_equal(check_rows(frame).X, np.column_stack(columns), strict=True)
    assert peak_bytes(lambda: check_rows(frame)) < 1.5 * 8 * n * len(kinds)


@pytest.mark.parametrize(
    "value", [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1), dt.timedelta(1), dt.time(1)], ids=repr
)
def test_dates_are_refused_by_their_column(convert, value):
    with pytest.raises(ValueError, match="Column 'when' of X holds dates or durations"):
        fu.PCA(1).fit(convert(pa.table({"a": [1.0] * 5, "when": [value] * 5})))


def test_feature_names_are_the_columns(convert):
    frame, labels = convert(as_table(X)), np.arange(len(X)) % 2
    plain = as_table(X).to_pandas()
    detector = fu.IsolationForest(random_state=0).fit(frame)
    assert detector.feature_names_in_.tolist() == NAMES
    assert list(fu.top_anomalies(detector, frame, reference=plain)) == list(
        fu.top_anomalies(detector, plain)
    )
    with pytest.raises(ValueError, match="same order"):
        detector.predict(convert(as_table(X).select(list("bacd"))))
    assert list(fu.describe_clusters(frame, labels)) == list(fu.describe_clusters(plain, labels))
    y = np.where(np.arange(len(X)) < 20, labels, -1)
    np.testing.assert_array_equal(
        fu.PseudoLabelClassifier().fit(frame, y).predict(frame),
        fu.PseudoLabelClassifier().fit(X, y).predict(X),
    )


def test_dummies_stay_sparse_beside_a_dense_column():
    frame = pd.get_dummies(np.arange(40_000) % 1000, sparse=True, prefix="is")
    frame["age"] = np.arange(40_000) % 3
    rows = check_rows(frame, accept_sparse=True).X
    assert sparse.issparse(rows)
    np.testing.assert_array_equal(rows[:50].toarray(), frame[:50].to_numpy(float))
    ticks = frame.drop(columns="age")
    for call in (
        lambda: fu.KMeans(2, random_state=0).fit(frame),
        lambda: fu.NearestNeighbors().fit(frame),
        lambda: fu.Apriori(5).fit(ticks),
    ):
        assert peak_bytes(call) < 40e6  # a byte for each cell


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("jaccard", {}),
        ("chebyshev", {}),
        ("minkowski", {"p": 3}),
        ("euclidean", {"w": np.arange(1.0, 5)}),
        (lambda a, b: abs(a[0] - b[0]), {}),
    ],
)
def test_a_sparse_frame_serves_metrics_that_need_dense_rows(metric, options):
    rows = X[:40] * (X[:40] > 3)
    for call in (
        lambda X: fu.pairwise_distances(X, X[:5], metric, **options),
        lambda X: fu.k_distances(X, metric=metric, **options),
        lambda X: fu.linkage(X, "average", metric, **options),
        lambda X: fu.silhouette_score(X, np.arange(40) % 2, metric=metric, **options),
        lambda X: fu.DBSCAN(metric=metric, metric_params=options).fit_predict(X),
        lambda X: fu.KMedoids(2, metric=metric, metric_params=options, random_state=0).fit_predict(
            X
        ),
    ):
        np.testing.assert_array_equal(call(as_sparse_frame(rows)), call(rows))


def test_the_zeros_of_a_sparse_frame_of_distances_are_distances():
    distances = fu.pairwise_distances(np.array([[0.0], [0], [0], [5], [5], [9]]))
    for model in (
        fu.DBSCAN(min_samples=2, metric="precomputed"),
        fu.AgglomerativeClustering(3, metric="precomputed", linkage="average"),
    ):
        np.testing.assert_array_equal(
            model.fit_predict(as_sparse_frame(distances)), model.fit_predict(distances)
        )


def test_a_mapping_is_refused_as_a_table():
    row, y = dict(zip(NAMES, X[0], strict=True)), np.arange(len(X)) % 2
    for call in (
        fu.KMeans(2).fit(X).predict,
        fu.KMeans(2).fit(as_table(X)).predict,
        fu.PCA(2).fit(X).inverse_transform,
        fu.KMedoids(2, metric="gower").fit,
        fu.pairwise_distances,
        fu.PseudoLabelClassifier().fit(X, y).predict,
        lambda X: fu.PseudoLabelClassifier().fit(X, y),
        lambda X: fu.describe_clusters(X, y),
        lambda X: fu.choose_k(fu.KMeans(), X),
    ):
        with pytest.raises(TypeError, match="is a dict, but must be a table"):
            call(row)


_STEPS = np.array([0, 0, 1, 1, 2, 7, 8, 8, 9, 9])
ARROW_COLUMNS = {
    "float16": pa.array(_STEPS.astype(np.float16)),
    "seconds": pa.array(_STEPS.astype("M8[s]")),
    "zoned": pa.array(_STEPS * 10**9 + 1, pa.timestamp("ns", "Europe/Paris")),
    "days": pa.array(_STEPS.astype("M8[D]")),
    "duration": pa.array(_STEPS.astype("m8[s]")),
    "decimal": pa.array([Decimal(int(step)) / 4 for step in _STEPS]),
    "dictionary": pa.array(["low"] * 5 + ["high"] * 4 + [None]).dictionary_encode(),
    "text": pa.array(["low"] * 5 + ["high"] * 4 + [None]),
    "bool": pa.array([True] * 5 + [False] * 4 + [None]),
}
PANDAS_COLUMNS = {
    "sparse": pd.arrays.SparseArray(_STEPS * 1.0, fill_value=0.0),
    "sparse gaps": pd.arrays.SparseArray(np.where(_STEPS, _STEPS, np.nan)),
    "sparse bool": pd.arrays.SparseArray(_STEPS > 4),
    "mixed types": pd.Categorical(["a"] * 5 + [1] * 5),
    "tuples": pd.Series([("a", 1)] * 5 + [("b", 2)] * 5),
    "periods": pd.PeriodIndex.from_ordinals(_STEPS, freq="M"),
    "intervals": pd.cut(_STEPS, 2),
}


def check_mixed_table(frame, path):
    model = fu.KMedoids(2, metric="gower", random_state=0).fit(frame)
    assert adjusted_rand_score(model.labels_, _STEPS > 4) == 1
    fu.save(model, path)
    loaded = fu.load(path)
    np.testing.assert_array_equal(loaded.transform(frame), model.transform(frame))
    assert type(loaded.cluster_centers_) is type(model.cluster_centers_)
    if isinstance(frame, pd.DataFrame):
        pd.testing.assert_series_equal(loaded.cluster_centers_.dtypes, frame.dtypes)
    assert values_of(loaded.cluster_centers_) == values_of(model.cluster_centers_)
    report = fu.describe_clusters(frame, model.labels_)
    assert report.to_frame("polars").shape == report.to_frame().shape == (2, 6)


def values_of(frame):
    return repr([column.to_list() for column in as_narwhals(frame).iter_columns()])


@pytest.mark.parametrize("name", ARROW_COLUMNS)
def test_columns_of_any_type_are_clustered_saved_and_described(convert, name, tmp_path):
    table = pa.table({"a": ARROW_COLUMNS[name], "b": _STEPS})
    check_mixed_table(convert(table), tmp_path / "model")


@pytest.mark.parametrize("name", PANDAS_COLUMNS)
def test_pandas_own_column_types_are_clustered_saved_and_described(name, tmp_path):
    check_mixed_table(pd.DataFrame({"a": PANDAS_COLUMNS[name], "b": _STEPS}), tmp_path / "model")


@pytest.mark.parametrize(
    "items",
    [(1, "a"), (1, 2.5), (("size", 3), ("size", 4)), (1, 2**64), (frozenset("a"), frozenset("b"))],
    ids=repr,
)
def test_items_that_share_no_polars_type_stay_as_they_are(items):
    model = fu.Apriori(1).fit([items])
    for result, name in (model.itemsets_, "itemsets"), (model.rules(), "antecedents"):
        assert result.to_frame("polars")[name].to_list() == result.to_frame()[name].tolist()


def test_numpy_items_become_polars_lists():
    days = np.array([0, 86400], "M8[s]")
    frame = fu.Apriori(1).fit([days]).itemsets_.to_frame("polars")
    assert frame["itemsets"].to_list()[-1] == days.tolist()


def test_in_looks_for_a_cluster_by_its_label_and_will_not_guess_for_anomalies():
    report = fu.describe_clusters(X, np.arange(len(X)) % 2)
    assert (1 in report, report[1] in report, 2 in report) == (True, True, False)
    index = pd.MultiIndex.from_product([["a"], range(len(X))])
    frame = pd.DataFrame(X, index)
    anomalies = fu.top_anomalies(fu.IsolationForest().fit(frame), frame)
    assert anomalies[0] in anomalies
    assert anomalies.to_frame("polars")["label"][0] == anomalies[0].label
    with pytest.raises(TypeError, match="position or a label"):
        anomalies.__contains__(anomalies[0].row)
