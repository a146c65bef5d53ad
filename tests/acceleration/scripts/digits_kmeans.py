"""Two starts of k-means on the digits, with the scores of each."""

import matplotlib.pyplot as plt
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = load_digits(return_X_y=True)
for start in (
    X[:10] / 8,
    PCA(10, svd_solver="full").fit(StandardScaler().fit_transform(X)).components_,
):
    pipeline = make_pipeline(StandardScaler(), KMeans(10, init=start, n_init=1)).fit(X)
    labels = pipeline[-1].labels_
    print(f"inertia {pipeline[-1].inertia_:.0f}, V {metrics.v_measure_score(y, labels):.3f}")
    print(f"silhouette {metrics.silhouette_score(X, labels):.3f}")
plt.scatter(*PCA(2).fit_transform(X).T, c=labels)
