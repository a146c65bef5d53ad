import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special
from sklearn import neighbors

from fastunsup import KernelDensity, pairwise_distances

from ..cases import MAGNITUDES, Case
from ..strategies import RANDOM, fit_for, pairs

CASES = [
    Case(
        KernelDensity,
        {"bandwidth": 3.0},
        out_of_range=({"bandwidth": 0}, {"kernel": "box"}, {"metric": "precomputed"}),
        refuses=MAGNITUDES,
        most_rows=1500,
    )
]
LOG_HEIGHTS = {
    "gaussian": lambda x: -x * x / 2,
    "exponential": lambda x: -x,
    "tophat": lambda x: np.log(1.0 * (x < 1)),
    "epanechnikov": lambda x: np.log(np.maximum(1 - x * x, 0)),
    "linear": lambda x: np.log(np.maximum(1 - x, 0)),
    "cosine": lambda x: np.log(np.cos(np.pi / 2 * np.minimum(x, 1)) * (x < 1)),
}


@pytest.mark.any_width
@given(
    pairs(dtypes=st.just(float)),
    st.sampled_from(sorted(LOG_HEIGHTS)),
    st.sampled_from(["euclidean", "haversine", "cosine"]),
    st.sampled_from([0.011, 0.93, 7.1]),
    RANDOM,
)
def test_densities_are_sums_over_all_rows(pair, kernel, metric, bandwidth, random):
    Q, X = (fit_for(metric, rows) for rows in pair)
    weights = 10.0 ** random.integers(-30, 1, len(X))
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=bandwidth)
    peak = model.fit(X[:1] + 1e-3).score_samples(X[:1] + 1e-3)
    with np.errstate(divide="ignore"):
        heights = LOG_HEIGHTS[kernel](pairwise_distances(Q, X, metric) / bandwidth)
    expected = special.logsumexp(heights + np.log(weights / weights.sum()), axis=1) + peak
    found = model.fit(X, sample_weight=weights).score_samples(Q)
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("kernel", LOG_HEIGHTS)
@pytest.mark.parametrize("d", [1, 2, 5, 12])
def test_every_kernel_integrates_to_one(kernel, d):
    radii = np.linspace(0, 50 if kernel in ("gaussian", "exponential") else 0.5 - 1e-12, 5001)
    model = KernelDensity(kernel=kernel, bandwidth=0.5).fit(np.zeros((1, d)))
    densities = np.exp(model.score_samples(radii[:, None] * np.eye(1, d)))
    shells = 2 * np.pi ** (d / 2) / special.gamma(d / 2) * radii ** (d - 1)
    assert integrate.simpson(densities * shells, x=radii) == pytest.approx(1, 1e-6)


@pytest.mark.parametrize("bandwidth", [0.3, "scott", "silverman"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine"])
def test_scores_are_scikit_learns(metric, bandwidth):
    X = np.random.default_rng(0).random((500, 2))
    ours, theirs = (
        kind(metric=metric, bandwidth=bandwidth).fit(X).score_samples(X[:50] + 0.01)
        for kind in (KernelDensity, neighbors.KernelDensity)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize(("kernel", "variance"), [("gaussian", 4), ("tophat", 4 / 5)])
def test_samples_follow_the_weights_and_the_kernel(kernel, variance):
    X = np.array([[0, 0, 0], [100, 0, 0], [500, 0, 0]])
    drawn = KernelDensity(kernel=kernel, bandwidth=2).fit(X, None, [1, 3, 0]).sample(20_000, 0)
    assert drawn[:, 0].mean() == pytest.approx(75, abs=1)
    assert drawn[:, 1:].var(axis=0) == pytest.approx([variance] * 2, rel=0.04)
