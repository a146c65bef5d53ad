"""Group documents by topic, name each topic by its words, and draw them."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
topics = "puck ice rink goalie", "oven flour dough yeast", "orbit rocket moon launch"
common = [f"word{number}" for number in range(60)]
texts = [
    " ".join([*random.choice(topic.split(), 6), *random.choice(common, 12)])
    for topic in topics * 200
]

vectorizer = TfidfVectorizer()
X = vectorizer.fit_transform(texts)
labels = fastunsup.KMeans(3, metric="cosine", n_init=10, random_state=0).fit_predict(X)
print(
    fastunsup.describe_clusters(
        X, labels, feature_names=vectorizer.get_feature_names_out(), n_traits=4
    )
)
points = fastunsup.UMAP(metric="cosine", random_state=0).fit_transform(X)
plot.scatter(points, labels).figure.savefig("documents.png")
