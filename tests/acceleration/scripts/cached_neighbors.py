"""One neighbour graph for a classifier, and the nearest colours of a palette."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_sample_image
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, NearestNeighbors
from sklearn.pipeline import make_pipeline

X, y = load_breast_cancer(return_X_y=True)
model = make_pipeline(KNeighborsTransformer(), KNeighborsClassifier(metric="precomputed"))
print(f"{model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]):.3f}")
print(
    NearestNeighbors(n_neighbors=3).fit(X).kneighbors(X[:2])[1], cosine_similarity(X[:2]).round(4)
)
pixels = load_sample_image("flower.jpg")[::9, ::9].reshape(-1, 3) / 255
palette = np.random.RandomState(0).rand(8, 3)
print(np.bincount(pairwise_distances_argmin(pixels, palette)))
