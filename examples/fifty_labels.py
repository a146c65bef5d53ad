"""Train a classifier of digits from only fifty labels, on rows that the library picks."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import fastunsup
from fastunsup import plot

pixels, digits = load_digits(return_X_y=True)
X, X_test, truth, y_test = train_test_split(pixels / 16, digits, random_state=0)

asked = fastunsup.suggest_labels(X, 50, random_state=0)
y = np.full(len(X), -1)
y[asked] = truth[asked]  # the only labels that are looked at
model = fastunsup.PseudoLabelClassifier(LogisticRegression(max_iter=1000)).fit(X, y)

print(
    f"Accuracy from 50 random labels: "
    f"{LogisticRegression().fit(X[:50], truth[:50]).score(X_test, y_test):.3f}"
)
print(f"from 50 suggested ones, with pseudo-labels: {model.score(X_test, y_test):.3f}")
points = fastunsup.TSNE(random_state=0).fit_transform(X)
ax = plot.scatter(points, model.transduction_)
ax.plot(*points[asked].T, "k+")
ax.figure.savefig("fifty_labels.png")
