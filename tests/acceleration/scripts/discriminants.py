"""The directions that best part the kinds of iris."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

X, y = load_iris(return_X_y=True)
model = LinearDiscriminantAnalysis().fit(X, y)
points = model.transform(X)
print(model.get_feature_names_out(), points.std(axis=0).round(3), model.score(X, y))
plt.scatter(*points.T, c=y)
