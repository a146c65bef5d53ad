"""Linear, streamed and kernel projections of the irises."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA, IncrementalPCA, KernelPCA, TruncatedSVD

X, y = load_iris(return_X_y=True)
stream = IncrementalPCA(4)
for first in range(3):
    stream.partial_fit(X[first::3])
print(stream.explained_variance_ratio_.round(3))
methods = PCA(2), TruncatedSVD(2), KernelPCA(2, kernel="rbf")
for axes, method in zip(plt.subplots(1, 3)[1], methods, strict=True):
    points = method.fit(X).transform(X)
    print(method.get_feature_names_out(), points.std(axis=0).round(3))
    axes.scatter(*points.T, c=y)
