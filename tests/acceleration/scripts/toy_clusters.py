"""Clustering methods side by side on two moons."""

import matplotlib.pyplot as plt
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

X, y = datasets.make_moons(300, noise=0.05, random_state=0)
links = kneighbors_graph(X, 10, include_self=False)
methods = [
    cluster.DBSCAN(0.2),
    cluster.HDBSCAN(15, copy=True),
    cluster.OPTICS(cluster_method="dbscan", eps=0.2),
    cluster.AgglomerativeClustering(linkage="single", connectivity=links + links.T),
    cluster.SpectralClustering(2, affinity="nearest_neighbors", random_state=0),
    cluster.MeanShift(bandwidth=cluster.estimate_bandwidth(X)),
    cluster.Birch(n_clusters=2),
]
for axes, method in zip(plt.subplots(1, len(methods))[1], methods, strict=True):
    labels = method.fit_predict(X)
    print(type(method).__name__, f"{adjusted_rand_score(y, labels):.2f}")
    axes.scatter(*X.T, c=labels)
