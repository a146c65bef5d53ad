"""Frames whose rows come in another order each time that they are computed."""

import gc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastunsup as fu
from fastunsup._data.blocks import training_rows

from .test_dask import two_workers

N = 2000
_random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": 10.0 * (np.arange(N) % 2) + _random.random(N),
        "b": _random.random(N),
        "w": np.arange(N) % 2 * _random.integers(1, 4, N),
        "key": _random.integers(0, 50, N),
        "id": _random.permutation(N),
    }
)
FEATURES = ["a", "b"]
KEYS = pd.DataFrame({"key": range(50), "z": 1})
PLANS = {
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "shuffle": lambda frame: frame.shuffle("key"),
    "index with ties": lambda frame: frame.set_index("key"),
}


@pytest.fixture(scope="module", params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        yield {"scheduler": "threads", "num_workers": 4}
        return
    with two_workers() as client:
        yield {"scheduler": client, "dataframe.shuffle.method": "p2p"}


@pytest.fixture
def source(scheduler):
    with dask.config.set(scheduler):
        yield dd.from_pandas(TABLE, 5)


@pytest.fixture(params=PLANS)
def frame(request, source):
    return PLANS[request.param](source)


def test_weights_stay_with_their_rows(frame):
    expected = fu.PCA(1).fit(TABLE[FEATURES], sample_weight=TABLE.w)
    for weights in frame.w, (frame.w / 2).astype("Float64").repartition(npartitions=2):
        model = fu.PCA(1).fit(frame[FEATURES], sample_weight=weights)
        np.testing.assert_allclose(model.mean_, expected.mean_)
    mixture = fu.GaussianMixture().fit(TABLE[FEATURES], sample_weight=TABLE.w)
    assert mixture.bic(frame[FEATURES], frame.w) == pytest.approx(
        mixture.bic(TABLE[FEATURES], TABLE.w)
    )
    chained = fu.PCA(1).fit(expected.transform(frame[FEATURES]), sample_weight=frame.w)
    assert chained.mean_[0] == pytest.approx(0, abs=1e-9)


def test_weights_that_cannot_be_matched_are_refused(frame):
    X = frame[FEATURES]
    for rows, weights in [
        (X, TABLE.w.to_numpy()),
        (X, frame.w.to_dask_array()),
        (X.to_dask_array(), frame.w),
        (X.to_dask_array(), frame.w.to_dask_array()),
    ]:
        with pytest.raises(ValueError, match="no fixed order"):
            fu.PCA(1).fit(rows, sample_weight=weights)


def test_values_of_no_fixed_order_are_refused_beside_rows_in_memory(frame):
    X = frame[FEATURES].compute()
    model = fu.KMeans(2).fit(X)
    for call in (
        lambda: model.fit(X, sample_weight=frame.w),
        lambda: fu.silhouette_score(X, model.predict(frame[FEATURES])),
        lambda: fu.describe_clusters(X, frame.w),
    ):
        with pytest.raises(ValueError, match="no fixed order"):
            call()


def test_weights_match_by_position_where_the_order_is_fixed(source):
    expected = np.average(TABLE.a, weights=TABLE.w)
    in_order = TABLE.sort_values("id").w.to_numpy()
    array = source.shuffle("key")[["a", "b", "w"]].astype(float).to_dask_array()
    for rows, weights in [
        (source.sort_values("id")[FEATURES], in_order),
        (source.set_index("id")[FEATURES], in_order),
        (array[:, :2], array[:, 2]),
    ]:
        assert fu.PCA(1).fit(rows, sample_weight=weights).mean_[0] == pytest.approx(expected)


def test_lazy_answers_stay_with_their_rows(frame):
    X = frame[FEATURES]
    model = fu.KMeans(2, init=[[0, 0], [10, 0]]).fit(X)
    distances = model.transform(X)
    for for_predict in frame, X:
        table, labels, found = dask.compute(for_predict, model.labels_, distances)
        np.testing.assert_array_equal(labels, model.predict(table[FEATURES]), strict=True)
        np.testing.assert_array_equal(found, model.transform(table[FEATURES]), strict=True)
    frame["label"] = model.labels_
    frame = frame.assign(far=np.sqrt(distances[:, 0]) > 2, nearest=distances.argmin(axis=1))
    table = frame[["w", "label", "far", "nearest"]].compute()
    for name in "label", "far", "nearest":
        np.testing.assert_array_equal(table[name], table.w > 0)


def test_answers_for_a_shuffled_frame_are_still_dask_arrays(source):
    frame = source.shuffle("key")
    names = np.array(["even", "odd"])[np.arange(N) % 2]
    labels = fu.LinearDiscriminantAnalysis().fit(TABLE[FEATURES], names).predict(frame[FEATURES])
    assert (labels == "odd").sum().compute() == N // 2
    assert sorted(labels.persist().compute()) == sorted(names)
    with pytest.raises(ValueError, match="Persist the frame before"):
        dask.persist(frame, labels)
    table = frame.assign(name=labels.to_dask_dataframe("name", frame.index)).compute()
    np.testing.assert_array_equal(table["name"], names[table.index])
    with pytest.raises(ValueError, match="another Dask frame"):
        source.assign(label=labels)
    search = fu.NearestNeighbors(n_neighbors=1).fit(TABLE[FEATURES])
    table, (_, found) = dask.compute(frame, search.kneighbors(frame[FEATURES]))
    np.testing.assert_array_equal(found[:, 0], table.index)
    found = search.kneighbors(frame[FEATURES])[1][:, 0].compute_chunk_sizes()
    found[found > 0] = 1
    assert found.compute().sum() == N - 1
    forest = fu.IsolationForest(n_estimators=5, contamination=0.1).fit(frame[FEATURES])
    assert forest.offset_ == pytest.approx(np.percentile(forest.score_samples(TABLE[FEATURES]), 10))


@pytest.mark.parametrize("as_array", [False, True])
def test_every_pass_sees_the_rows_in_one_order(frame, as_array, tmp_path):
    X = frame[FEATURES].to_dask_array() if as_array else frame[FEATURES]
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        blocks = training_rows(fu.PCA(), X, None, reset=True)
    np.testing.assert_array_equal(blocks.take(np.arange(N)), blocks.take(np.arange(N)))
    del blocks
    gc.collect()
    assert not list(tmp_path.glob("fastunsup-*"))


def test_partitions_that_dask_joins_when_it_reads_few_columns(tmp_path):
    dd.from_pandas(TABLE, 8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = fu.KMeans(2, init=[[0, 0], [10, 0]]).fit(frame[FEATURES], sample_weight=frame.w + 1)
    np.testing.assert_array_equal(model.labels_.compute(), TABLE.w > 0)


def test_categories_that_dask_does_not_know_are_read_as_their_numbers():
    frame = dd.from_pandas(TABLE, 3)[["a", "key"]].astype({"key": "category"})
    model = fu.PCA(1).fit(frame)
    np.testing.assert_allclose(model.mean_, TABLE[["a", "key"]].mean())
    np.testing.assert_array_equal(
        model.transform(frame).compute(), model.transform(TABLE[["a", "key"]])
    )
