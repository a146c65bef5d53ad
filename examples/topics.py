"""From embeddings to topics: drop near duplicates, cluster, describe and draw.

The embeddings are made up here. Real ones come from a sentence model.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
subjects = "card lost stolen block", "transfer pending delay sent", "rate exchange euro fee"
common = [f"word{number}" for number in range(60)]
texts = [
    " ".join([*random.choice(subject.split(), 5), *random.choice(common, 6)])
    for subject in subjects * 300
]
texts += texts[:100]
words = TfidfVectorizer()
counts = words.fit_transform(texts)
embeddings = counts @ random.normal(size=(counts.shape[1], 384))

kept = np.unique(fastunsup.find_duplicates(embeddings, 0.02, metric="cosine"))
topics = fastunsup.Leiden(0.3, metric="cosine", random_state=0).fit_predict(embeddings[kept])
report = fastunsup.describe_clusters(
    counts[kept], topics, feature_names=words.get_feature_names_out()
)
points = fastunsup.UMAP(metric="cosine", random_state=0).fit_transform(embeddings[kept])
plot.scatter(points, topics).figure.savefig("topics.png")

print(f"{len(kept)} of {len(texts)} texts are distinct, in {topics.max() + 1} topics.\n{report}")
