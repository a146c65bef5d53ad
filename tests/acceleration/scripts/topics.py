"""The top words of topics, by NMF and by latent Dirichlet allocation."""

import numpy as np
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

random = np.random.RandomState(0)
subjects = [["goal", "match", "team"], ["oven", "salt", "flour"], ["vote", "party", "law"]]
texts = [" ".join([*random.choice(subjects[i % 3], 9), f"word{i}"]) for i in range(210)]
vectorizer = CountVectorizer()
counts = vectorizer.fit_transform(texts)
words = vectorizer.get_feature_names_out()
for model in NMF(3, init="nndsvda"), LatentDirichletAllocation(3, max_iter=4, random_state=0):
    tops = np.argsort(-model.fit(counts).components_)[:, :3]
    print(sorted(" ".join(sorted(words[top])) for top in tops))
