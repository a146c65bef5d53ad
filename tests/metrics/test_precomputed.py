"""Every reader of precomputed distances treats negative values alike."""

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import cosine_similarity

import fastunsup as fu

Y = np.arange(60) % 3
GIVEN = {"metric": "precomputed"}
READERS = {
    "agglomerative": lambda D: fu.AgglomerativeClustering(
        3, linkage="average", **GIVEN
    ).fit_predict(D),
    "dbscan": lambda D: fu.DBSCAN(0.1, **GIVEN).fit(D).predict(D),
    "hdbscan": lambda D: fu.HDBSCAN(**GIVEN).fit(D).predict(D),
    "k_distances": lambda D: fu.k_distances(D, **GIVEN),
    "medoids": lambda D: fu.KMedoids(3, random_state=0, **GIVEN).fit_transform(D),
    "neighbors": lambda D: fu.NearestNeighbors(**GIVEN).fit(D).kneighbors(D)[0],
    "linkage": lambda D: fu.linkage(D, "average", **GIVEN),
    "condensed": lambda D: fu.linkage(squareform(D, checks=False)),
    "silhouette": lambda D: fu.silhouette_samples(D, Y, **GIVEN),
    "tsne": lambda D: fu.TSNE(perplexity=5, init="random", random_state=0, **GIVEN).fit_transform(
        D
    ),
    "umap": lambda D: fu.UMAP(n_epochs=5, random_state=0, **GIVEN).fit_transform(D),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_below_zero_is_zero_and_a_real_negative_is_refused(reader, dtype):
    random = np.random.default_rng(0)
    X = 10 * random.normal(size=(3, 40))[Y] + random.normal(size=(60, 40))
    D = 1 - cosine_similarity(X.astype(dtype))
    D[0, 3] = D[3, 0] = -2 * np.finfo(dtype).eps
    np.testing.assert_array_equal(READERS[reader](D), READERS[reader](D.clip(0)))
    assert D.min() < 0
    D[0, 3] = D[3, 0] = -0.01
    with pytest.raises(ValueError, match="Negative values"):
        READERS[reader](D)
