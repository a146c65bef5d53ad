"""Whole jobs on real data, each in a few lines after loading."""

import gzip

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer

import fastunsup
from asv_bench.benchmarks.workloads.datasets import documents, real, real_path
from fastunsup import plot


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_customer_segments():
    table = pd.read_csv(real_path("wholesale_customers.csv"))
    model = make_pipeline(PowerTransformer(), fastunsup.KMeans(random_state=0))
    choice = fastunsup.choose_k(model, table.drop(columns=["Channel", "Region"]))
    report = fastunsup.describe_clusters(table, choice.labels, categorical=["Channel", "Region"])
    assert {cluster.typical["Channel"] for cluster in report} == {1, 2}
    assert "Grocery is higher" in repr(report)


def test_topics_of_documents():
    X = documents()
    labels = fastunsup.KMeans(2, metric="cosine", n_init=10, random_state=0).fit_predict(X)
    first, second = fastunsup.describe_clusters(X, labels, n_traits=5)
    assert all(trait.inside > 1.3 * trait.overall for trait in first.traits[:2] + second.traits[:2])
    assert adjusted_rand_score(real("basehock_terms", "y"), labels) > 0.8


def test_a_heat_map_of_genes():
    X = real("khan_genes")
    ax = plot.heatmap(X - X.mean(axis=0), 4, metric="correlation")
    assert ax.child_axes[0].images[0].get_array().shape == X.shape


def test_a_map_of_cities():
    degrees = real("world_cities")
    labels = fastunsup.DBSCAN(25 / 6371.0088, min_samples=10, metric="haversine").fit_predict(
        np.radians(degrees)
    )
    assert plot.scatter(degrees[:, ::-1], labels).images[0].get_extent()[1] > 179


def test_recommending_groceries():
    with gzip.open(real_path("groceries.csv.gz"), "rt") as lines:
        baskets = [line.rstrip("\n").split(",") for line in lines]
    model = fastunsup.Apriori(0.01).fit(baskets)
    assert model.recommend(["curd", "yogurt"])[0][0] == "whole milk"
    assert len(plot.rules(model.rules(0.5)).patches) == 15


def test_anomalies_with_reasons():
    X, y = real("shuttle"), real("shuttle", "y")
    report = fastunsup.top_anomalies(fastunsup.IsolationForest(random_state=0).fit(X), X, 50)
    assert np.mean([y[item.row] for item in report]) > 0.9
    assert not report[0].reasons[0].usual_alone


def test_a_map_of_songs():
    songs = pd.read_csv(real_path("spotify_top2000.csv"), sep=";", thousands=",").iloc[:, 4:13]
    som = fastunsup.SelfOrganizingMap().fit((songs - songs.mean()) / songs.std())
    titles = [panel.get_title() for panel in plot.component_planes(som).child_axes]
    assert titles == list(songs)


def test_inventing_digits():
    X, y = real("mnist_5k"), real("mnist_5k", "y")
    model = fastunsup.Autoencoder(
        8, max_iter=10, variational=True, loss="cross_entropy", random_state=0
    )
    invented = model.fit(X).sample(300)
    assert len(set(y[fastunsup.pairwise_distances_argmin(invented, X)])) == 10
    assert 0 <= invented.min() < 200 < invented.max() <= 255
