import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastunsup
from fastunsup import KMeans, KPrototypes, choose_k
from fastunsup.selection import _fits, _sweep

from ..optional import pl

SHAPES = (20, 1), (20, 50), (60, 2), (300, 1), (300, 5), (1200, 2), (200, 50)


def verdict(X, estimator=None):
    return choose_k(estimator or KMeans(random_state=0), X, [2, 3, 4, 7], n_seeds=1).clustered


def mixed(n, shift=0, agreement=0):
    random = np.random.default_rng(0)
    y = np.arange(n) % 3
    table = {"a": random.normal(shift * y), "b": random.normal(1e3 * shift * y, 1e3)}
    table["b"][::7] = np.nan
    for name in "cde":
        kinds = np.where(random.random(n) < agreement, y, random.integers(4, size=n))
        table[name] = np.array(["x", "y", "z", None])[kinds].tolist()
    return table


def test_uniform_and_gaussian_tables_are_not_clustered():
    random = np.random.default_rng(0)
    verdicts = [
        verdict(draw((n, d)) @ mixing)
        for n, d in SHAPES
        for draw in (random.random, random.standard_normal)
        for mixing in (np.eye(d), np.diag(random.lognormal(size=d)), random.normal(size=(d, d)))
    ]
    assert np.mean(verdicts) <= 0.05


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize("k", [2, 3])
def test_planted_clusters_are(n, d, k):
    X = np.random.default_rng(0).normal(size=(n, d))
    X[:, 0] += np.arange(n) % k * (12 if n < 100 else 6)
    assert verdict(X)


def test_tails_steps_and_a_stray_are_no_clusters():
    random = np.random.default_rng(0)
    assert verdict(random.lognormal(size=(500, 3))) is False
    assert verdict(random.integers(1, 5, (2000, 2))) is False
    assert verdict(np.r_[random.normal(size=(300, 2)), [[300, 300]]]) is False


def test_the_printed_choice_gives_the_verdict():
    noise = np.random.default_rng(0).random((200, 2))
    assert "no clusters" in repr(choose_k(KMeans(random_state=0), noise))
    two = choose_k(KMeans(random_state=0), noise + np.arange(200)[:, None] % 2 * 50)
    assert (two.best_k, "no clusters" in repr(two), "form clusters" in repr(two)) == (
        2,
        False,
        True,
    )


def test_curved_clusters_are_clustered():
    model = fastunsup.AgglomerativeClustering(linkage="single")
    assert all(verdict(make_moons(400, noise=0.05, random_state=s)[0], model) for s in range(3))


def test_a_mixture_finds_long_clusters_side_by_side():
    X = np.random.default_rng(0).normal(size=(400, 2)) * [6, 1]
    model = fastunsup.GaussianMixture(random_state=0)
    assert verdict(X, model) is False
    assert verdict(X + np.outer(np.arange(400) % 2, [0, 8]), model)


@pytest.mark.parametrize("shift", [0, 8])
def test_distances_and_sparse_rows_get_the_rows_verdict(shift):
    X = np.random.default_rng(0).normal(size=(120, 2)) + np.arange(120)[:, None] % 3 * shift
    model = fastunsup.KMedoids(metric="precomputed", random_state=0)
    assert verdict(fastunsup.pairwise_distances(X), model) is bool(shift)
    assert verdict(sparse.csr_array(X)) is bool(shift)


def test_affinities_get_none():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = fastunsup.SpectralClustering(affinity="precomputed", random_state=0)
    assert verdict(np.exp(-fastunsup.pairwise_distances(X)), model) is None


@pytest.mark.parametrize("agreement", [0, 0.8])
def test_categories_are_clustered_only_if_they_go_together(agreement):
    frame = pd.DataFrame(mixed(240, agreement=agreement))
    expected = bool(agreement)
    assert verdict(frame, KPrototypes(random_state=0)) is expected
    assert verdict(frame, fastunsup.KMedoids(metric="gower", random_state=0)) is expected
    encoded = make_pipeline(OneHotEncoder(), KMeans(random_state=0))
    assert verdict(frame[["c", "d", "e"]], encoded) is expected


def test_numbers_are_clustered_beside_random_categories():
    assert verdict(pl.DataFrame(mixed(240, shift=8)), KPrototypes(random_state=0))


def test_k_prototypes_is_measured_by_its_own_cost_and_says_what_it_sampled(monkeypatch):
    for module in _fits, _sweep:
        monkeypatch.setattr(module, "MAX_WATCHED_ROWS", 400)
        monkeypatch.setattr(module, "MAX_PAIRED_ROWS", 200)
    frame = pd.DataFrame(mixed(900, 8, 0.9))
    choice = choose_k(KPrototypes(random_state=0), frame, range(2, 6))
    whole = choice.model._dissimilarities(frame)
    line = choice.to_frame().set_index("k").loc[3]
    assert (choice.best_k, choice.clustered, line["stability"] > 0.95) == (3, True, True)
    assert line["silhouette"] == pytest.approx(
        fastunsup.silhouette_score(whole, choice.labels, metric="precomputed"), abs=0.05
    )
    assert "400 random rows" in repr(choice)
    assert "200 random rows" in repr(choice)
