"""The whole tree of the irises, drawn by SciPy."""

import numpy as np
from scipy.cluster.hierarchy import dendrogram
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_iris

model = AgglomerativeClustering(None, distance_threshold=0).fit(load_iris().data)
sizes = [1] * model.n_leaves_
for left, right in model.children_:
    sizes.append(sizes[left] + sizes[right])
tree = np.column_stack([model.children_, model.distances_, sizes[model.n_leaves_ :]])
dendrogram(tree, truncate_mode="level", p=3)
print(model.distances_[-3:].round(2))
