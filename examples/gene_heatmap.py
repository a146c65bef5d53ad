"""Order samples and genes by how they correlate, so that blocks show in the table."""

import numpy as np
import pandas as pd

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
levels = random.normal(size=(4, 6))[np.ix_(np.arange(40) % 4, random.integers(6, size=300))]
expression = pd.DataFrame(
    levels + random.normal(0, 0.6, levels.shape), index=[f"sample {n}" for n in range(40)]
)

model = fastunsup.AgglomerativeClustering(4, metric="correlation", linkage="average")
print("Samples in each group:", np.bincount(model.fit_predict(expression)))
plot.heatmap(expression, 4, metric="correlation").figure.savefig("gene_heatmap.png")
