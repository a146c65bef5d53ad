import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs
from fastunsup import ConstrainedKMeans, KMeans
from fastunsup_kernels.methods.transport import assignment
from fastunsup_kernels.methods.transport.assignment import SizedAssignment

from ..cases import MAGNITUDES, ONE_ROW, Case, Recorder, quiet_about_duplicates
from ..saving import samples
from ..strategies import RANDOM, tables

CASES = [
    Case(
        ConstrainedKMeans,
        {"n_clusters": 3, "size_min": 1, "n_init": 2},
        out_of_range=({"n_clusters": 151}, {"size_min": 51}, {"size_max": 49}, {"size_min": 0.5}),
        refuses=MAGNITUDES | ONE_ROW,
    )
]
SAVED = {
    "ConstrainedKMeans-bound": (
        lambda: ConstrainedKMeans(4, size_min=5, size_max=7, random_state=0),
        samples.X,
        None,
    )
}
LONG_JOBS = [lambda X: ConstrainedKMeans(200, size_min=len(X) // 200).fit(X)]


def least_cost(squares, least, most):
    """By the Hungarian method, with a column for each place. Dummy rows take the spare ones."""
    n, k = squares.shape
    most = min(most, n - (k - 1) * least)
    dummies = np.tile(np.where(np.arange(most) < least, np.inf, 0), (k * most - n, k))
    costs = np.vstack([squares.repeat(most, axis=1), dummies])
    return costs[linear_sum_assignment(costs)].sum()


def can_be_cheaper(squares, labels, least, most):
    """Whether some cycle of moves gains, or some chain from a cluster to one that has room."""
    k = squares.shape[1]
    gains = squares - squares[np.arange(len(labels)), labels, None]
    paths = np.array([gains[labels == c].min(axis=0, initial=np.inf) for c in range(k)])
    for via in range(k):
        paths = np.minimum(paths, paths[:, [via]] + paths[via])
    sizes = np.bincount(labels, minlength=k)
    return (paths[np.outer(sizes > least, sizes < most) | np.eye(k, dtype=bool)] < -1e-9).any()


def assert_sizes(labels, k, least, most):
    sizes = np.bincount(labels, minlength=k)
    assert least <= sizes.min() <= sizes.max() <= most


def random_bounds(n, k, random):
    return max(n // k - random.geometric(0.5) + 1, 0), -(-n // k) + random.geometric(0.5) - 1


@pytest.mark.any_width
@given(tables(rows=(1, 90), dtypes=st.just(float)), st.integers(1, 19), RANDOM)
def test_each_assignment_is_the_cheapest_of_its_sizes(X, k, random):
    least, most = random_bounds(len(X), k, random)
    centers = X[random.integers(len(X), size=k)]
    solver = SizedAssignment(X, centers, least, most)
    for _ in range(3):  # the later ones start from the prices of the earlier
        solver.solve()
        squares = cdist(X, centers, "sqeuclidean")
        own = np.arange(len(X)), solver.labels
        assert_sizes(solver.labels, k, least, most)
        assert squares[own].sum() == pytest.approx(least_cost(squares, least, most), 1e-11, 1e-11)
        paid = squares + solver.prices()
        np.testing.assert_allclose(paid[own], paid.min(axis=1), 0, 1e-11 * (1 + squares.max()))
        centers += random.integers(-1, 2, centers.shape)


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize(("least", "most"), [(2000, 2000), (1800, 2300), (0, 2100), (1900, 14_000)])
def test_prices_from_a_sample_spare_moves_and_leave_the_result_exact(
    least, most, decimals, monkeypatch
):
    X = np.random.default_rng(0).exponential(size=(14_000, 3)).round(decimals)
    centers = np.arange(21.0).reshape(7, 3) / 5
    needed = []
    send = assignment.send_rows

    def counting(exchanges, offer, state):
        needed.append(state.excess.clip(0).sum())
        return send(exchanges, offer, state)

    monkeypatch.setattr(assignment, "send_rows", counting)
    solver = SizedAssignment(X, centers, least, most)
    solver.solve()
    squares = cdist(X, centers, "sqeuclidean")
    assert_sizes(solver.labels, 7, least, most)
    assert not can_be_cheaper(squares, solver.labels, least, most)
    assert can_be_cheaper(squares, np.arange(14_000) % 7, least, most)
    assert not decimals or sum(needed) < np.count_nonzero(solver.labels != squares.argmin(1)) / 3


@quiet_about_duplicates
@given(tables(rows=(1, 60)), st.integers(1, 9), st.integers(1, 4), RANDOM)
def test_sizes_hold_and_labels_suit_the_centers_whenever_the_fit_stops(X, k, max_iter, random):
    k = min(k, len(X))
    least, most = random_bounds(len(X), k, random)
    model = ConstrainedKMeans(
        k, size_min=least, size_max=most, n_init=2, max_iter=max_iter, random_state=0
    ).fit(X)
    squares = cdist(X, model.cluster_centers_, "sqeuclidean")
    assert_sizes(model.labels_, k, least, most)
    assert model.cluster_centers_.dtype == X.dtype
    assert model.inertia_ == pytest.approx(squares[np.arange(len(X)), model.labels_].sum())
    assert model.inertia_ == pytest.approx(least_cost(squares, least, most))


def test_it_finds_planted_groups_and_is_k_means_where_no_size_binds():
    X, planted = labelled_blobs(900, 5, 6, 6.0)
    model = ConstrainedKMeans(6, size_min=50, size_max=300, random_state=0).fit(X)
    assert adjusted_rand_score(planted, model.labels_) == 1
    plain = KMeans(6, init=model.cluster_centers_).fit(X)
    assert model.inertia_ == pytest.approx(plain.inertia_)
    new = blobs(500, 5, 1) * 9
    np.testing.assert_array_equal(model.predict(new), plain.predict(new))


@pytest.mark.parametrize(
    ("n", "d", "k", "least", "most"),
    [(3000, 2, 12, 240, 260), (600, 3, 150, 4, 4), (800, 1, 100, 8, 8), (500, 40, 7, 70, 500)],
)
def test_territories_give_the_fitted_rows_their_labels(n, d, k, least, most):
    X = np.random.default_rng(0).exponential(size=(n, d))
    model = ConstrainedKMeans(k, size_min=least, size_max=most, n_init=1, tol=0, random_state=0)
    labels = model.fit_predict(X)
    assert_sizes(labels, k, least, most)
    assert (labels != model.transform(X).argmin(axis=1)).any()
    np.testing.assert_array_equal(model.predict(X), labels)
    assert model.score(X) == pytest.approx(-model.inertia_)
    means = [X[labels == c].mean(axis=0) for c in range(k)]
    np.testing.assert_allclose(model.cluster_centers_, means)


@pytest.mark.parametrize("least", [0, 60, 100])
def test_a_far_outlier_does_not_blur_the_other_clusters(least):
    X = blobs(600, 2, 1)
    X[0] = 1e11
    model = ConstrainedKMeans(6, size_min=least, size_max=125, random_state=0).fit(X)
    assert_sizes(model.labels_, 6, least, 125)
    near = model.labels_ != model.labels_[0]
    kept, labels = np.unique(model.labels_[near], return_inverse=True)
    squares = cdist(X[near], model.cluster_centers_[kept], "sqeuclidean")
    assert not can_be_cheaper(squares, labels, least, 125)
    np.testing.assert_array_equal(model.predict(X[near]), model.labels_[near])


def test_copies_are_parted_only_where_the_sizes_ask_for_it():
    X = [[3], [3], [3], [8], [8]]
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        assert ConstrainedKMeans(4, random_state=0).fit(X).inertia_ == 0
    model = ConstrainedKMeans(5, size_min=100, size_max=100).fit(np.ones((500, 2)))
    assert_sizes(model.labels_, 5, 100, 100)
    assert model.inertia_ == 0


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"size_min": 4}, "need 12 rows, but n_samples=10: size_min can be at most 3"),
        ({"size_max": 3}, "hold 9 rows, but n_samples=10: size_max must be at least 4"),
        ({"size_min": 5, "size_max": 4}, "size_min=5 is more than size_max=4"),
    ],
)
def test_impossible_sizes_are_refused_with_the_nearest_possible_ones(sizes, cause):
    with pytest.raises(ValueError, match=cause):
        ConstrainedKMeans(3, **sizes).fit(np.arange(10)[:, None])


def test_a_fit_that_a_callback_stops_still_has_its_sizes():
    model = ConstrainedKMeans(5, size_min=58, size_max=62, random_state=0)
    model.set_callbacks(Recorder(stop=True)).fit(blobs(300, 2, 3))
    assert model.n_iter_ == 1
    assert_sizes(model.labels_, 5, 58, 62)
