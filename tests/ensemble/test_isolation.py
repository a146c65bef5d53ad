import numba
import numpy as np
import pytest
import sklearn.ensemble
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score

from asv_bench.benchmarks.workloads.datasets import blobs, real
from fastunsup import IsolationForest
from fastunsup_kernels import isolation_score
from fastunsup_kernels.blocks.streams import draw_rows, new_stream
from fastunsup_kernels.methods.forest.layout import FEATURE_STEP, INTERLEAVED
from fastunsup_kernels.runtime import jit

from ..cases import WEIGHT_CHECKS, Case
from ..process import python
from ..strategies import RANDOM, tables

CASES = [
    Case(
        IsolationForest,
        out_of_range=(
            {"n_estimators": 0},
            {"max_samples": 1.5},
            {"max_features": 5},
            {"max_features": 0},
            {"contamination": 0.6},
        ),
        expected_failed_checks=WEIGHT_CHECKS,
        refuses={},
        drawing=({"bootstrap": True, "max_features": 0.5},),
        for_saving={"n_estimators": 3},
    )
]
LONG_JOBS = [lambda X: IsolationForest(n_estimators=len(X) // 20).fit_predict(X)]


def forest(**parameters):
    return IsolationForest(**{"random_state": 0, **parameters})


def mean_depth(n):
    return n - 1 if n <= 2 else 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


def explained_slowly(trees, X):
    """Regrow each tree's node sizes from all of X, and credit each split by the definition."""
    keys = trees.thresholds
    thresholds = np.where(keys >> 63, keys ^ np.uint64(2**63), ~keys).view(float)
    credits, stack = np.zeros(X.shape), [(root, np.arange(len(X)), 0) for root in trees.roots]
    while stack:
        node, rows, depth = stack.pop()
        if trees.children[node] == node:
            alike = len(np.unique(np.nan_to_num(X[rows], nan=1e9) + 0.0, axis=0)) == 1
            assert alike or depth == max(np.ceil(np.log2(len(X))), 1)
            continue
        feature = trees.tests[node] // FEATURE_STEP
        x = X[rows, feature].astype(float)
        right = np.where(np.isnan(x), bool(trees.tests[node] & INTERLEAVED), x > thresholds[node])
        for side, part in enumerate([rows[~right], rows[right]]):
            assert len(part)
            credits[part, feature] += mean_depth(len(rows)) - 1 - mean_depth(len(part))
            stack.append((trees.children[node] + side, part, depth + 1))
    return credits / len(trees.roots) / mean_depth(len(X))


@given(tables(rows=(2, 150)), st.integers(1, 19), st.sampled_from([0, 0.2]), RANDOM)
def test_every_way_of_scoring_matches_the_definition(X, n_trees, missing, random):
    X[random.random(X.shape) < missing] = np.nan
    model = forest(n_estimators=n_trees).fit(X)
    credits, scores = explained_slowly(model.forest_, X), model.score_samples(X)
    assert_allclose(scores, -(2 ** (credits.sum(axis=1) - 1)), rtol=1e-12)
    assert_allclose(model.explain(X), credits, atol=1e-6 if X.dtype == np.float32 else 1e-12)
    assert_array_equal(model.score_samples(X[:3]), scores[:3])
    assert_array_equal(
        forest(n_estimators=n_trees).fit(sparse.csr_array(X)).score_samples(sparse.csr_array(X)),
        scores,
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_samples": 0.5},
        {"max_features": 2},
        {"contamination": 0.1},
        {"bootstrap": True, "max_samples": 50},
    ],
    ids=str,
)
@pytest.mark.parametrize("variant", ["plain", "weighted", "missing"])
def test_scores_are_scikit_learns_up_to_chance(parameters, variant):
    if variant == "weighted":
        pytest.importorskip("sklearn", "1.8")  # from which weights steer the draw of rows
    X = blobs(800, 4, 3, spread=2)
    weights = np.exp(X[:, 0] / 2) if variant == "weighted" else None
    if variant == "missing":
        pytest.importorskip("sklearn", "1.9")  # before which a NaN can hide its column from a tree
        X[::7, 1] = np.nan
    ours, peer = (
        kind(n_estimators=400, random_state=0, **parameters).fit(X, sample_weight=weights)
        for kind in (IsolationForest, sklearn.ensemble.IsolationForest)
    )
    assert (ours.max_samples_, ours.offset_) == (
        peer.max_samples_,
        pytest.approx(peer.offset_, abs=0.015),
    )
    assert np.abs(ours.decision_function(X) - peer.decision_function(X)).mean() < 0.012
    assert (ours.predict(X) == peer.predict(X)).mean() > 0.9


@pytest.mark.parametrize(
    ("name", "published"),
    [("http", 1.0), ("shuttle", 1.0), ("mammography", 0.86), ("annthyroid", 0.82)],
)
def test_the_published_auc_is_reached(name, published):
    X, y = real(name), real(name, "y")
    aucs = [
        roc_auc_score(y, -forest(random_state=seed).fit(X).score_samples(X)) for seed in range(6)
    ]
    assert np.mean(aucs) == pytest.approx(published, abs=0.02)


def test_explain_counts_the_chance_of_cutting_off_a_row_beyond_the_range():
    model = forest(n_estimators=1).fit([[0], [0], [0], [1]])
    inside, outside, far = model.explain([[0], [-3], [-1e300]]).ravel() * mean_depth(4)
    expected = [mean_depth(4) - 1 - mean_depth(3) * chance for chance in (1, 1 / 4, 0)]
    assert_allclose([inside, outside, far], expected)


@pytest.mark.parametrize("d", [3, 10, 30])
def test_explain_blames_the_feature_that_was_pushed_out(d):
    X, random = blobs(3000, d, 3) * np.logspace(0, 4, d), np.random.default_rng(1)
    rows, pushed = X[:500].copy(), random.integers(d, size=500)
    rows[np.arange(500), pushed] += random.choice([-10, 10], 500) * X.std(axis=0)[pushed]
    assert (forest().fit(X).explain(rows).argmax(axis=1) == pushed).mean() >= 0.9


@pytest.mark.parametrize(
    "parameters", [{}, {"contamination": 0.1}, {"bootstrap": True}, {"max_samples": 1}], ids=str
)
def test_equal_rows_all_score_one_half_and_none_is_flagged(parameters):
    X = np.full((300, 2), 0.1)
    model = forest(**parameters).fit(X)
    assert set(model.score_samples(X)) == {-0.5}
    assert set(model.predict(X)) == {1}


@pytest.mark.parametrize(
    ("usual", "odd"), [(1, np.nextafter(1, 2)), (-1.7e308, 1.7e308), (0, 5e-324), (1, np.nan)]
)
def test_any_two_distinct_float64_values_are_told_apart(usual, odd):
    X = np.array([usual] * 99 + [odd])[:, None]
    assert forest().fit_predict(X).tolist() == [1] * 99 + [-1]


def test_infinity_is_refused_even_beside_nan():
    with pytest.raises(ValueError, match="infinity, first at row 1, column 0"):
        forest().fit(np.eye(2)).score_samples([[np.nan, 0], [-np.inf, 0]])


def test_rows_without_weight_are_never_drawn():
    X = np.r_[np.zeros(50), np.arange(50)][:, None]
    for bootstrap in False, True:
        model = forest(bootstrap=bootstrap).fit(X, sample_weight=np.arange(100) < 50)
        assert set(model.score_samples(X)) == {-0.5}


def test_a_warm_start_ends_with_the_forest_of_one_fit():
    X, model = blobs(500, 3, 2), forest(n_estimators=30, warm_start=True)
    model.fit(X).set_params(n_estimators=100).fit(X)
    assert_array_equal(model.score_samples(X), forest().fit(X).score_samples(X))
    with pytest.warns(UserWarning, match="does not fit new trees"):
        model.fit(X)
    with pytest.raises(ValueError, match="at least the 100"):
        model.set_params(n_estimators=5).fit(X)
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.set_params(n_estimators=200).fit(X[:, :2])


def test_deep_trees_store_only_their_own_nodes():
    X = 2.0 ** np.random.default_rng(0).integers(500, size=(100_000, 1))
    trees = forest(n_estimators=3, max_samples=1.0).fit(X).forest_
    assert trees.depths.tolist() == [17] * 3
    assert len(trees.tests) < 1000


def test_wide_rows_score_as_narrow_ones_do():
    X = blobs(200, 300, 2)
    model = forest(n_estimators=5).fit(X)
    assert_allclose(
        model.score_samples(X), -(2 ** (explained_slowly(model.forest_, X).sum(axis=1) - 1))
    )


@jit(entry=True, allocates=True)
def drawn(seed, weights, ends, replace, rows):
    for task in range(len(rows)):
        draw_rows(new_stream(seed, task), 6, weights, ends, replace, rows[task])


@pytest.mark.parametrize("weights", [[], [1, 2, 0, 4, 1, 3], [1e6, 1, 0, 3, 1e6, 2]], ids=str)
@pytest.mark.parametrize("replace", [False, True])
def test_rows_are_drawn_as_numpy_draws_them(weights, replace):
    weights = np.array(weights, float)
    rows = np.empty((6000, 3), np.intp)
    random = np.random.default_rng(0)
    drawn(0, weights, weights.cumsum(), replace, rows)
    expected = [
        random.choice(6, 3, replace, weights / weights.sum() if len(weights) else None)
        for _ in rows
    ]
    assert_allclose(
        *(np.bincount(np.ravel(r), minlength=6) / len(rows) for r in (rows, expected)), atol=0.04
    )
    assert replace or (np.diff(np.sort(rows)) > 0).all()


@pytest.mark.compiles
def test_a_users_compiled_function_scores_rows():
    X, compiled = blobs(300, 5, 2), numba.njit(lambda trees, row: isolation_score(trees, row))
    model = forest().fit(X)
    assert [compiled(model.forest_, row) for row in X] == model.score_samples(X).tolist()
    for row in np.zeros(4), np.full(5, np.inf):
        assert np.isnan(compiled(model.forest_, row))


_COUNT_ALLOCATIONS = """
import numba, numpy as np, fastunsup
from fastunsup_kernels import isolation_score
from numba.core.runtime import rtsys

@numba.njit
def total(trees, X):
    result = 0.0
    for i in range(len(X)):
        result += isolation_score(trees, X[i])
    return result

X = np.eye(500, 4)
trees = fastunsup.IsolationForest().fit(X).forest_
for rows in X, X[:1], X:
    before = rtsys.get_allocation_stats().alloc
    total(trees, rows)
    print(rtsys.get_allocation_stats().alloc - before)
"""


def test_compiled_scoring_allocates_nothing_for_a_row():
    _, one_row, many_rows = python("-c", _COUNT_ALLOCATIONS, NUMBA_NRT_STATS="1").split()
    assert one_row == many_rows
