"""Find towns among addresses by great-circle distance, across the date line too."""

import numpy as np

import fastunsup
from fastunsup import plot

EARTH_KILOMETRES = 6371.0088
random = np.random.default_rng(0)
towns = np.column_stack([random.uniform(-20, -10, 12), np.linspace(174, 185, 12)])
homes = towns.repeat(5000, axis=0) + random.normal(0, 0.08, (60_000, 2))
degrees = np.vstack([homes, random.uniform([-21, 173], [-9, 186], (3000, 2))])

model = fastunsup.DBSCAN(eps=8 / EARTH_KILOMETRES, min_samples=30, metric="haversine")
labels = model.fit_predict(np.radians(degrees))
print(f"{labels.max() + 1} towns, and {np.sum(labels < 0):,} addresses in the country")
ax = plot.scatter(degrees[:, ::-1], labels)
ax.set(xlabel="degrees east", ylabel="degrees north")
ax.figure.savefig("places.png")
