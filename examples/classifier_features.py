"""Give a linear classifier curved features: distances to clusters, and an anomaly score."""

from sklearn.base import TransformerMixin
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import fastunsup
from fastunsup import plot


class AnomalyScore(TransformerMixin, fastunsup.IsolationForest):
    def transform(self, X):
        return self.score_samples(X)[:, None]


X, y = make_moons(3000, noise=0.2, random_state=0)
features = make_union(
    fastunsup.PCA(), fastunsup.KMeans(20, random_state=0), AnomalyScore(random_state=0)
)
model = make_pipeline(features, StandardScaler(), LogisticRegression(max_iter=1000))
print(f"Accuracy alone: {cross_val_score(LogisticRegression(), X, y).mean():.3f}")
print(f"with clusters and anomaly scores: {cross_val_score(model, X, y).mean():.3f}")
plot.scatter(X, model.fit(X, y).predict(X)).figure.savefig("classifier_features.png")
