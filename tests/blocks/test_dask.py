"""On a cluster of worker processes, with uneven and empty chunks."""

import logging
import os
import pickle
from contextlib import contextmanager
from functools import partial

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.client import Future
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastunsup as fu
from fastunsup._base.progress import SILENT
from fastunsup._data.blocks import training_rows
from fastunsup._data.blocks.lazy_percentile import lazy_percentile
from fastunsup._data.draws import rows_with_replacement, weighted_rows
from fastunsup._kmeans.lloyd import lloyd

from ..cases import answers, groups
from ..catalog import CATALOG
from ..optional import FitCallback
from .cases import CASES, REPEATS, WEIGHTS, X, assert_same_fit

DISTRIBUTED = {
    "KMeans",
    "GaussianMixture",
    "BayesianGaussianMixture",
    "BinomialMixture",
    "PCA",
    "IncrementalPCA",
    "IsolationForest",
    "SelfOrganizingMap",
}


@contextmanager
def two_workers():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cluster():
    with two_workers() as client:
        yield client


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


def chunked(rows):
    n = len(rows)
    return da.from_array(rows, ((0, 1, n // 5, 0, n // 2, n - 1 - n // 5 - n // 2, 0), 4))


def framed(rows):
    """The filter empties a partition, and leaves every length unknown."""
    table = pd.DataFrame(np.vstack([rows, rows[: len(rows) // 2]])).add_prefix("x")
    frame = dd.from_pandas(table.assign(number=table.index), npartitions=5)
    return frame[frame.number < len(rows)][list(table)], table[: len(rows)]


def never_computed(rows):
    def fail(block):
        raise AssertionError("The rows were read.")

    return da.from_array(rows, 40).map_blocks(fail, meta=rows[:0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_distributed_fit_is_the_local_one_from_the_same_start(client, name, weighted):
    make, rows = CASES[name]
    if weighted and name == "forest":
        pytest.skip("its draws have another test")
    weights = WEIGHTS[-len(rows) :] if weighted else None
    model = make().fit(
        chunked(rows), sample_weight=da.from_array(weights, 777) if weighted else None
    )
    assert_same_fit(model, make().fit(rows, sample_weight=weights))


@pytest.mark.parametrize("name", ["k-means", "full", "PCA", "map"])
def test_a_frame_is_as_good_as_an_array_and_its_columns_are_checked(client, name):
    make, rows = CASES[name]
    frame, table = framed(rows)
    model = make().fit(frame, sample_weight=abs(frame["x0"]) + 1)
    expected = make().fit(table, sample_weight=abs(table["x0"]) + 1)
    assert model.feature_names_in_.tolist() == list(table)
    assert model.score(frame) == pytest.approx(expected.score(table), rel=1e-8)
    with pytest.raises(ValueError, match="same order"):
        model.score(frame[list(table)[::-1]])


@pytest.mark.parametrize("name", ["k-means", "binomial", "PCA, wide", "map"])
def test_sparse_chunks_work_on_the_local_scheduler(name):
    make, rows = CASES[name]
    assert_same_fit(
        make().fit(da.from_array(rows, 900).map_blocks(sparse.csr_array)), make().fit(rows)
    )


def test_scalable_seeding_finds_clusters_that_few_rows_stand_for(client):
    random = np.random.default_rng(0)
    truth = np.sort(np.append(random.integers(5, size=20_000), np.repeat(np.arange(5, 25), 4)))
    rows = 1000 * random.normal(size=(25, 6))[truth] + random.normal(size=(len(truth), 6))
    for seed in range(3):
        labels = fu.KMeans(25, random_state=seed).fit_predict(chunked(rows)).compute()
        assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 25
    mixture = fu.GaussianMixture(25, covariance_type="diag", random_state=0).fit(chunked(rows))
    np.testing.assert_allclose(np.sort(mixture.weights_), np.sort(np.bincount(truth)) / len(rows))
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        assert fu.KMeans(9).fit(chunked(REPEATS)).inertia_ == 0


def test_workers_keep_bounds_only_in_spare_memory_and_give_the_same_bits(client):
    def fit():
        blocks = training_rows(fu.KMeans(), chunked(X), None, reset=True)
        centers = lloyd(blocks, X[:20], 8, 0, SILENT).centers
        return centers, blocks.total(lambda points: len(points.memo))

    def set_limit(limit, dask_worker):
        dask_worker.memory_manager.memory_limit = limit

    def fit_within(share):
        """With the workers at about this share of their limit."""
        for worker, used in client.run(lambda: psutil.Process().memory_info().rss).items():
            client.run(set_limit, used / share, workers=[worker])
        return fit()

    limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    try:
        (roomy, kept), (tight, not_kept) = fit_within(0.05), fit_within(0.55)
    finally:
        client.run(set_limit, max(limits.values()))
    assert (kept, not_kept) == (4, 0)
    np.testing.assert_array_equal(roomy, tight)


def test_weighted_draws_follow_the_weights():
    weights = np.array([0, 1, 0, 2, 3, 0, 0, 4, 0, 0.0])
    blocks = training_rows(fu.PCA(), chunked(X[:10]), weights, reset=True)
    drawn = rows_with_replacement(blocks, (100, 200), 0)
    np.testing.assert_allclose(np.bincount(drawn[:50].ravel(), minlength=10) / 1e3, weights, 0.1)
    drawn = weighted_rows(blocks, list(range(3000)), 4)
    np.testing.assert_allclose(np.bincount(drawn[:, 0], minlength=10) / 300, weights, 0.15)
    assert (np.sort(drawn) == [1, 3, 4, 7]).all()


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_forest_draws_no_row_without_weight(bootstrap):
    rows = np.where(WEIGHTS[:, None] > 0, X, 1e6)
    forest = (
        fu.IsolationForest(bootstrap=bootstrap).fit(chunked(rows), sample_weight=WEIGHTS).forest_
    )
    assert 30 < forest.highs[np.isfinite(forest.highs)].max() < 100
    with pytest.raises(ValueError, match="max_samples must be a count"):
        fu.IsolationForest(max_samples=0.5).fit(chunked(X))


@pytest.mark.parametrize("percent", [0, 3.17, 50, 100])
def test_a_lazy_percentile_is_numpys(percent):
    values = np.append(REPEATS[:, 0] - 20, [0.0, 1e-300, -1e300])
    found = lazy_percentile(da.from_array(values, 1000), percent)
    assert found == pytest.approx(np.percentile(values, percent), rel=1e-15)


def baskets(n):
    random = np.random.default_rng(0)
    chances = np.geomspace(0.9, 0.01, 70)
    found = [
        [f"item {j}" for j in np.flatnonzero(random.random(70) < chances * (i % 3 > 0))]
        for i in range(n)
    ]
    return sorted(found, key=len)


@pytest.mark.parametrize(
    "options", [{"min_support": 0.05}, {"min_support": 1, "max_length": 3}, {"min_support": 1.0}]
)
def test_apriori_on_a_bag_is_exact(client, options):
    lists = baskets(900)
    parts = [[], lists[:301], lists[301:899], [], lists[899:]]
    bag = db.from_delayed([dask.delayed(part, traverse=False) for part in parts])
    model, expected = fu.Apriori(**options).fit(bag), fu.Apriori(**options).fit(lists)
    assert model.support(lists[:9], bag).tolist() == model.support(lists[:9], lists).tolist()
    assert list(model.itemsets_) == list(expected.itemsets_)
    assert list(model.rules(0.9)) == list(expected.rules(0.9))
    with pytest.raises(ValueError, match="max_itemsets=100 "):
        fu.Apriori(max_itemsets=100).fit(bag)


def bytes_received(client, monkeypatch, fit):
    sizes, gather = [], client.gather

    def measured(futures, *args, **kwargs):
        results = gather(futures, *args, **kwargs)
        sizes.append(len(pickle.dumps(results)))
        return results

    with monkeypatch.context() as patch:
        patch.setattr(client, "gather", measured)
        patch.setattr(Future, "result", None)
        fit()
    return max(sizes)


@pytest.mark.parametrize("name", [*sorted(DISTRIBUTED), "Apriori"])
def test_what_reaches_the_client_does_not_grow_with_the_rows(client, monkeypatch, name):
    options = {
        "KMeans": {"n_clusters": 3, "max_iter": 2},
        "BinomialMixture": {"n_components": 2, "n_trials": 40},
        "IsolationForest": {"n_estimators": 3, "max_samples": 50, "contamination": 0.1},
        "SelfOrganizingMap": {"max_iter": 2},
        "Apriori": {"min_support": 0.2},
    }.get(name, {"n_components": 2})
    model, sizes = getattr(fu, name)(**options), []
    for copies in 1, 50:
        if name == "Apriori":
            data = db.from_sequence(baskets(200), npartitions=4).map_partitions(
                partial(list.__mul__), copies
            )
        else:
            data = da.from_array(groups(2000), 500).map_blocks(
                np.tile, (copies, 1), chunks=(500 * copies, 4)
            )
        sizes.append(bytes_received(client, monkeypatch, partial(model.fit, data)))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("entry", CATALOG, ids=str)
def test_every_models_row_methods_are_lazy_and_give_the_local_answers(entry):
    rows = entry.suited(groups())
    model = entry.make().fit(rows)
    for name, expected in answers(model, rows).items():
        if name == "transform" and entry.graph:
            with pytest.raises(TypeError, match="cannot be distributed"):
                model.transform(never_computed(rows))
        elif name not in ("labels_", "embedding_"):
            pick = (lambda found: found[0]) if name == "kneighbors" else (lambda found: found)
            lazy = pick(getattr(model, name)(never_computed(rows)))
            assert (type(lazy), lazy.shape, lazy.dtype) == (
                da.Array,
                expected.shape,
                expected.dtype,
            )
            np.testing.assert_array_equal(
                pick(getattr(model, name)(X=chunked(rows))).compute(), expected
            )


def test_lazy_results_run_on_workers_and_outlive_a_new_fit(client):
    frame, table = framed(groups())
    model = fu.PseudoLabelClassifier().fit(table, np.array(list("abc"))[np.arange(150) % 3])
    lazy, expected = model.predict(frame), model.predict(table)
    model.fit(table, np.arange(150) % 2)
    np.testing.assert_array_equal(lazy.compute(), expected)
    model = fu.PCA(2)
    rebuilt = model.inverse_transform(model.fit_transform(chunked(X)))
    np.testing.assert_array_equal(rebuilt.compute(), model.inverse_transform(model.transform(X)))
    with pytest.raises(ValueError, match="would gather"):
        model.set_output(transform="pandas").transform(chunked(X))


def test_a_model_that_was_fitted_on_dask_is_stored_without_the_data(client, tmp_path):
    model = fu.KMeans(3).fit(chunked(X))
    fu.save(model, tmp_path / "model.npz")
    assert len(pickle.dumps(model)) < 2000
    np.testing.assert_array_equal(
        fu.load(tmp_path / "model.npz").predict(X), model.labels_.compute()
    )


REFUSING = {
    **{str(e): e.make().fit for e in CATALOG if e.name not in DISTRIBUTED},
    **{
        f.__name__: f
        for f in (fu.pdist, fu.linkage, fu.k_distances, fu.estimate_bandwidth, fu.Baskets)
    },
    "condensed": lambda X: fu.linkage(X[:6, 0]),
    "gower": partial(fu.pairwise_distances, metric="gower"),
    "silhouette": partial(fu.silhouette_score, labels=np.arange(150) % 2),
    "describe": partial(fu.describe_clusters, labels=np.arange(150) % 2),
    "choose_k": lambda X: fu.choose_k(fu.KMeans(), X, [2, 3]),
    "top_anomalies": lambda X: fu.top_anomalies(fu.IsolationForest().fit(groups()), X),
    "radius": lambda X: fu.NearestNeighbors().fit(groups()).radius_neighbors(X),
    "labels": lambda X: fu.PseudoLabelClassifier().fit(X, np.arange(150) % 2),
}


@pytest.mark.parametrize("name", REFUSING)
def test_what_cannot_be_distributed_says_so_without_reading_a_row(name):
    with pytest.raises(TypeError, match="cannot be distributed"):
        REFUSING[name](never_computed(groups()))


@pytest.mark.parametrize(
    ("rows", "weights", "cause"),
    [
        (
            np.where(np.arange(len(X))[:, None] == 603, np.nan, X),
            None,
            "block 4: .*NaN, first at row 2",
        ),
        (X, 0 * WEIGHTS, "non-zero"),
        (X, -WEIGHTS, "Negative"),
        (X, WEIGHTS[1:], "sample_weight.shape"),
        (X * 1e150, None, "rescale"),
    ],
)
def test_bad_data_names_its_cause_and_leaves_the_model(client, rows, weights, cause):
    model = fu.KMeans(2).fit(X)
    centers = model.cluster_centers_
    with pytest.raises(ValueError, match=cause):
        model.fit(chunked(rows), sample_weight=weights)
    assert model.cluster_centers_ is centers


def test_arrays_without_rows_or_columns_are_refused():
    for rows, cause in (da.zeros((0, 3)), "0 sample"), (da.zeros(9), "2D array"):
        with pytest.raises(ValueError, match=cause):
            fu.PCA().fit(rows)


class EndsAWorker(FitCallback):
    """In the second iteration, one that holds some of the rows."""

    def __init__(self, client):
        self.client, self.steps, self.victim = client, 0, None

    def setup(self, estimator, context): ...

    def teardown(self, estimator, context): ...

    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context):
        self.steps += context.task_name in ("iteration", "length")
        if self.steps == 2 and not self.victim:
            held = self.client.has_what()
            self.victim = max(held, key=lambda worker: len(held[worker]))
            (nanny,) = (
                n for n in self.client.cluster.workers.values() if n.worker_address == self.victim
            )
            nanny.close_gracefully()  # so that no new worker races the teardown
            os.kill(nanny.pid, 9)


@pytest.fixture
def ender():
    with two_workers() as client, dask.config.set(scheduler=client):
        yield EndsAWorker(client)


@pytest.mark.parametrize("name", ["k-means", "Apriori"])
def test_a_worker_ended_in_mid_fit_changes_nothing(ender, name):
    if name == "Apriori":
        model = (
            fu.Apriori(0.05).set_callbacks(ender).fit(db.from_sequence(baskets(900), npartitions=4))
        )
        assert list(model.itemsets_) == list(fu.Apriori(0.05).fit(baskets(900)).itemsets_)
    else:
        make, rows = CASES[name]
        assert_same_fit(make().set_callbacks(ender).fit(chunked(rows)), make().fit(rows))
    assert ender.steps > 2
    assert ender.victim not in ender.client.nthreads()
