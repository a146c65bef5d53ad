"""A curved sheet, flattened in several ways."""

import matplotlib.pyplot as plt
from sklearn import datasets, manifold

X, color = datasets.make_s_curve(200, random_state=0)
methods = [
    manifold.Isomap(n_neighbors=10),
    manifold.SpectralEmbedding(n_neighbors=10, random_state=0),
    manifold.TSNE(max_iter=300, random_state=0),
    manifold.LocallyLinearEmbedding(n_neighbors=10, random_state=0),
]
for axes, method in zip(plt.subplots(1, 4)[1], methods, strict=True):
    points = method.fit_transform(X)
    print(type(method).__name__, manifold.trustworthiness(X, points) > 0.85)
    axes.scatter(*points.T, c=color)
