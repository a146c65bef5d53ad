import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from asv_bench.benchmarks.workloads.datasets import blobs, documents, embeddings, real
from fastunsup import KMeans, MiniBatchKMeans, kmeans_plusplus
from fastunsup_kernels.k_means.snapshots import suits_snapshots

from .. import naive
from ..cases import MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case, Recorder, quiet_about_duplicates
from ..saving import samples
from ..strategies import RANDOM, tables

dense_and_sparse = pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])

_BAD_CENTERS = {"n_clusters": 0}, {"n_clusters": 10**6}, {"tol": np.nan}, {"metric": "manhattan"}
CASES = [
    Case(
        KMeans,
        {"n_clusters": 3},
        out_of_range=_BAD_CENTERS,
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
        drawing=({"init": "random"},),
    ),
    Case(
        KMeans,
        {"n_clusters": 3, "metric": "cosine"},
        shift_invariant=False,
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=ONE_ROW | {"zero": "not all zeros"},
        drawing=({"init": "random"},),
    ),
    Case(
        MiniBatchKMeans,
        {"n_clusters": 3},
        out_of_range=_BAD_CENTERS,
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
    ),
]
SAVED = {
    "KMeans-float32": (
        lambda: KMeans(3, random_state=np.random.RandomState(1)),
        samples.X.astype("f4"),
        None,
    )
}
LONG_JOBS = [
    lambda X: KMeans(len(X) // 4, init=X[::4]).fit(X),
    lambda X: MiniBatchKMeans(len(X) // 40, init="random", max_no_improvement=None).fit(X),
]


def column(values, dtype=float):
    return np.array(values, dtype)[:, None]


@quiet_about_duplicates
@given(tables(rows=(60, 150)), st.integers(1, 60), st.integers(1, 6))
def test_the_result_is_plain_lloyds(X, k, iterations):
    model = KMeans(k, init=X[:k], max_iter=iterations, tol=0).fit(X)
    centers, labels = naive.lloyd(X, X[:k], iterations)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centers, rtol=2 * np.finfo(X.dtype).eps, atol=1e-14)
    assert model.cluster_centers_.dtype == X.dtype
    assert model.inertia_ == pytest.approx(
        naive.squares(X, model.cluster_centers_).min(axis=1).sum()
    )


@pytest.mark.any_width
@quiet_about_duplicates
@given(
    tables(rows=(9, 150), features=st.sampled_from([2, 3, 7, 9, 14])),
    st.integers(1, 9),
    st.sampled_from(["euclidean", "cosine"]),
    st.sampled_from([1, 1e-25, 1e17]),
    st.sampled_from([0, 0.01]),
    RANDOM,
)
def test_a_small_fit_has_the_bits_of_one_that_reports_each_step(X, k, metric, unit, tol, random):
    X[:k, 0] += 9
    X *= unit
    weights = np.append(np.ones(k), random.integers(3, size=len(X) - k))
    start = X[random.integers(k, size=k)]  # repeats leave clusters empty
    whole, stepwise = (
        KMeans(k, init=start, tol=tol, metric=metric, verbose=verbose).fit(X, sample_weight=weights)
        for verbose in (0, 1)
    )
    assert_array_equal(whole.cluster_centers_, stepwise.cluster_centers_)
    assert_array_equal(whole.labels_, stepwise.labels_)
    assert (whole.n_iter_, whole.inertia_) == (stepwise.n_iter_, stepwise.inertia_)


@pytest.mark.parametrize(("name", "k"), [("letter", 26), ("birch1", 100), ("mnist_5k", 10)])
def test_real_data_gets_scikit_learns_labels(name, k):
    X, random = real(name).astype(float), np.random.default_rng(0)
    start = (
        X[random.choice(len(X), k, replace=False)] + random.random((k, X.shape[1])) / 10
    )  # no ties
    ours, peer = KMeans(k, init=start).fit(X), sklearn.cluster.KMeans(k, init=start).fit(X)
    assert_array_equal(ours.labels_, peer.labels_)
    assert (ours.n_iter_, ours.inertia_) == (peer.n_iter_, pytest.approx(peer.inertia_))


def test_cosine_separates_baseball_from_hockey():
    model = KMeans(2, metric="cosine", n_init=10, random_state=0).fit(documents())
    assert adjusted_rand_score(real("basehock_terms", "y"), model.labels_) > 0.8


@dense_and_sparse
def test_weights_and_an_empty_cluster_are_handled_as_in_scikit_learn(convert):
    X, weights = convert(blobs(500, 5, 4)), np.random.default_rng(0).random(500)
    options = {"n_clusters": 4, "init": np.vstack([np.eye(3, 5), np.full(5, 99)]), "tol": 0}
    ours, peer = (
        c(**options).fit(X, sample_weight=weights) for c in (KMeans, sklearn.cluster.KMeans)
    )
    assert_allclose(ours.cluster_centers_, peer.cluster_centers_)
    assert_allclose(ours.transform(X), peer.transform(X))
    assert ours.score(X, sample_weight=weights) == pytest.approx(-peer.inertia_)


@quiet_about_duplicates
@given(tables(rows=(20, 60), dtypes=st.just(np.float64)), st.integers(1, 9), RANDOM)
def test_integer_weights_are_repeated_rows(X, k, random):
    weights = np.r_[np.ones(10, int), random.integers(4, size=len(X) - 10)]
    weighted = KMeans(k, init=X[-k:]).fit(X, sample_weight=weights)
    repeated = KMeans(k, init=X[-k:]).fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.labels_.repeat(weights), repeated.labels_)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-15)


@dense_and_sparse
@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_row_without_weight_attracts_no_center(convert, kind, init):
    for seed in range(5):
        model = kind(2, init=init, random_state=seed).fit(
            convert(column([0, 2, 900])), sample_weight=[1, 1, 0]
        )
        assert sorted(model.cluster_centers_.ravel()) == [0, 2]


@dense_and_sparse
def test_groups_far_from_the_origin_keep_their_inertia(convert):
    X = convert(column([-4096.25, -4095.75, 4095.75, 4096.25], np.float32))
    assert KMeans(2, random_state=0).fit(X).inertia_ == 0.25


@dense_and_sparse
def test_float64_is_not_narrowed(convert):
    labels = KMeans(2, random_state=0).fit_predict(convert(column([1, 1 + 1e-12] * 20)))
    assert adjusted_rand_score(labels, [0, 1] * 20) == 1


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float32, 1e-30), (np.float32, 1e30), (float, 1e-120), (float, 1e120)]
)
def test_the_scale_of_the_data_does_not_matter(dtype, scale):
    X = blobs(300, 9, 4, spread=5)
    plain, scaled = (KMeans(4, random_state=0).fit((X * s).astype(dtype)) for s in (1, scale))
    assert_array_equal(plain.labels_, scaled.labels_)
    assert scaled.inertia_ / scale**2 == pytest.approx(plain.inertia_, rel=1e-5)


@dense_and_sparse
@pytest.mark.parametrize("unit", [1, 0.1])
def test_more_clusters_than_distinct_rows_cost_nothing_and_warn(convert, unit):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KMeans(4, random_state=0).fit(convert(column([3, 3, 3, 8, 8]) * unit))
    assert model.inertia_ == 0
    assert np.isfinite(model.cluster_centers_).all()


@dense_and_sparse
def test_cosine_is_spherical_k_means_and_zero_rows_pull_on_nothing(convert):
    X = np.vstack([blobs(200, 6, 3), np.zeros((2, 6))])
    model = KMeans(3, metric="cosine", init=X[:3], tol=0).fit(
        convert(X * np.arange(1, 203)[:, None])
    )
    D = naive.distances(X, model.cluster_centers_, "cosine")
    assert_array_equal(model.labels_, D.argmin(axis=1))
    assert_allclose(model.transform(convert(X)), D, atol=1e-12)
    assert model.inertia_ == pytest.approx(D.min(axis=1).sum())
    unit = X[:200] / np.linalg.norm(X[:200], axis=1, keepdims=True)
    sums = np.eye(3)[model.labels_[:200]].T @ unit
    assert_allclose(model.cluster_centers_, sums / np.linalg.norm(sums, axis=1, keepdims=True))


def test_more_starts_keep_the_best():
    X, random = blobs(400, 2, 15, spread=8), np.random.RandomState(0)
    singles = [
        KMeans(15, init="random", n_init=1, random_state=random).fit(X).inertia_ for _ in range(10)
    ]
    assert KMeans(15, init="random", random_state=0).fit(X).inertia_ == min(singles) < max(singles)


@dense_and_sparse
def test_seeding_is_as_good_as_scikit_learns(convert):
    X = blobs(1500, 4, 20, spread=6)
    ours, peer, plain = (
        np.mean(
            [
                naive.squares(X, f(convert(X), 20, random_state=s, n_local_trials=t)[0])
                .min(axis=1)
                .sum()
                for s in range(20)
            ]
        )
        for f, t in [
            (kmeans_plusplus, None),
            (sklearn.cluster.kmeans_plusplus, None),
            (kmeans_plusplus, 1),
        ]
    )
    assert ours < 1.08 * peer < plain


@pytest.mark.parametrize(
    ("parameters", "weights", "cause"),
    [
        ({"init": np.ones((3, 2))}, None, "shape of the initial centers"),
        ({"init": [[np.nan] * 3] * 2}, None, "init contains NaN"),
        ({"init": np.zeros((2, 3)), "metric": "cosine"}, None, "all zeros"),
        ({}, [1, -1, 1], "Negative"),
        ({}, [0, 0, 0], "non-zero"),
        ({}, [1, 1e200, 1], "rescale the weights"),
    ],
)
def test_bad_starts_and_weights_are_refused(parameters, weights, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2, **parameters).fit(np.eye(3), sample_weight=weights)


def test_a_callback_can_stop_the_fit():
    model = KMeans(9, n_init=5, random_state=0).set_callbacks(Recorder(stop=True))
    assert model.fit(blobs(500, 3, 2)).n_iter_ == 1


def test_progress_is_shown_as_bars_and_as_lines(capsys):
    X = blobs(500, 3, 2)
    bar = pytest.importorskip("sklearn.callback").ProgressBar()
    make_pipeline(StandardScaler(), KMeans(3)).set_callbacks(bar).fit(X)
    assert "KMeans" in capsys.readouterr().out
    model = KMeans(3, verbose=1).fit(X)
    assert capsys.readouterr().out.count("Iteration") == model.n_iter_


@dense_and_sparse
def test_partial_fit_takes_scikit_learns_steps(convert):
    X, weights = blobs(600, 5, 4), np.random.default_rng(0).random(600)
    ours, peer = (
        c(4, init=X[:4], reassignment_ratio=0)
        for c in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    for rows in np.split(np.arange(600), [100, 101, 400]):
        for model in ours, peer:
            model.partial_fit(convert(X[rows]), sample_weight=weights[rows])
        assert_allclose(ours.cluster_centers_, peer.cluster_centers_)
        assert (ours.n_steps_, ours.inertia_) == (peer.n_steps_, pytest.approx(peer.inertia_))


def test_mini_batches_are_as_good_as_scikit_learns():
    X = blobs(20_000, 8, 12, spread=2)
    ours, peer = (
        np.mean([kind(12, random_state=seed).fit(X).inertia_ for seed in range(12)])
        for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert ours < 1.03 * peer
    estimate = MiniBatchKMeans(12, compute_labels=False, random_state=0).fit(X)
    assert estimate.inertia_ == pytest.approx(-estimate.score(X), rel=0.05)


def test_a_starved_center_is_moved_to_the_data():
    X = blobs(2000, 2, 3)
    model = MiniBatchKMeans(3, init=[[0, 0], [1, 1], [500, 500]], random_state=0).fit(X)
    assert np.abs(model.cluster_centers_).max() < np.abs(X).max()


def test_partial_fit_leaves_earlier_centers_alone():
    X = blobs(100, 2, 3)
    model = MiniBatchKMeans(3, random_state=0).partial_fit(X)
    held, copy = model.cluster_centers_, model.cluster_centers_.copy()
    model.partial_fit(X + 1)
    assert_array_equal(held, copy)


@pytest.mark.parametrize("compute_labels", [True, False])
def test_mini_batches_leave_no_cluster_empty_or_say_so(compute_labels):
    X = np.random.default_rng(1).normal(size=(30, 2)) * 50
    model = MiniBatchKMeans(25, random_state=0, compute_labels=compute_labels)
    assert len(set(model.fit_predict(X))) == 25
    with pytest.warns(ConvergenceWarning, match=r"clusters \(10\)"):
        model.fit(np.repeat(X[:10], 3, axis=0))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_many_centers_of_wide_rows_give_what_the_plain_routes_do(metric, monkeypatch):
    X = embeddings(5000, 130)
    X[:3] = 0
    model = KMeans(520, metric=metric, random_state=0).fit(X)
    assert suits_snapshots(X, X[:520])
    monkeypatch.setattr("fastunsup._kmeans.lloyd.suits_snapshots", lambda *_: False)
    monkeypatch.setattr("fastunsup._kmeans.seeding.suits_filter", lambda k, d: False)
    plain = KMeans(520, metric=metric, random_state=0).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert model.n_iter_ == plain.n_iter_ > 3
