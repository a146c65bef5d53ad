"""Segment songs by their sound and genre. Then lay them on a map, and see what changes across it.

It reads Kaggle's Spotify Top 2000s table if that is in the current folder, or else makes one up.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot

import fastunsup
from fastunsup import plot

TABLE = Path("spotify_top2000.csv")
SOUND = ["Energy", "Danceability", "Valence", "Acousticness"]


def made_up() -> pd.DataFrame:
    random = np.random.default_rng(0)
    styles = np.array([[25, 35, 20, 85], [85, 80, 85, 10], [90, 40, 35, 5], [55, 65, 60, 45]])
    table = pd.DataFrame(random.normal(styles.repeat(500, axis=0), 8), columns=SOUND)
    table["Top Genre"] = np.repeat(["folk", "disco", "metal", "pop"], 500)
    return table.assign(Title=[f"Song {number}" for number in range(2000)])


songs = (pd.read_csv(TABLE, sep=";", thousands=",") if TABLE.exists() else made_up()).set_index(
    "Title"
)
choice = fastunsup.choose_k(fastunsup.KPrototypes(random_state=0), songs[[*SOUND, "Top Genre"]])
print(choice, fastunsup.describe_clusters(songs, choice.labels), sep="\n\n")
plot.scatter(songs[SOUND], choice.labels).figure.savefig("song_segments.png")

scaled = (songs[SOUND] - songs[SOUND].mean()) / songs[SOUND].std()
som = fastunsup.SelfOrganizingMap((12, 12), topology="hexagonal", final_sigma=1).fit(scaled)
print(f"\ntopographic error {som.topographic_error(scaled):.3f}")
print("Songs like the first:", songs.index[som.labels_ == som.labels_[0]][1:4].tolist())
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plot.u_matrix(som, scaled, ax=left)
plot.component_planes(som, ax=right)
figure.savefig("song_map.png")
