"""Lay songs out on a map, and see what changes across it."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import fastunsup
from fastunsup import plot

random = np.random.default_rng(0)
styles = np.array([[70, 25, 35, 85], [125, 85, 80, 10], [165, 90, 40, 5], [100, 55, 65, 45]])
values = styles.repeat(500, axis=0) + random.normal(0, 8, (2000, 4))
songs = pd.DataFrame(values, columns=["tempo", "energy", "danceability", "acousticness"])

scaled = (songs - songs.mean()) / songs.std()
som = fastunsup.SelfOrganizingMap((12, 12), topology="hexagonal", final_sigma=1).fit(scaled)
print(f"topographic error {som.topographic_error(scaled):.3f}")
print("Songs like the first:", np.flatnonzero(som.labels_ == som.labels_[0])[:5])
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plot.u_matrix(som, scaled, ax=left)
plot.component_planes(som, ax=right)
figure.savefig("song_map.png")
