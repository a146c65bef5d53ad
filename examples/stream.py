"""Score a drifting stream of sensor readings, and keep the forest fresh, wholly in `@njit`."""

import numba
import numpy as np
from matplotlib import pyplot

from fastunsup_kernels import grow_forest, isolation_score, replace_tree

WINDOW, TREES, ROWS_PER_TREE = 1000, 100, 5


@numba.njit
def watch(readings, renew):
    """Each row's score, by trees that have seen only earlier rows."""
    forest = grow_forest(readings[:WINDOW], TREES)
    scores = np.full(len(readings), np.nan)
    for now in range(WINDOW, len(readings)):
        scores[now] = isolation_score(forest, readings[now])
        if renew and now % ROWS_PER_TREE == 0:
            oldest = now // ROWS_PER_TREE % TREES
            if replace_tree(forest, oldest, readings[now - WINDOW : now], now):
                raise ValueError("The window holds infinity.")
    return scores


random = np.random.default_rng(0)
readings = random.normal(size=(30_000, 4)) + np.linspace(0, 9, 30_000)[:, None]
faults = np.arange(3000, 30_000, 3000)
readings[faults] += [6, -6, 6, -6]

figure, panels = pyplot.subplots(2, sharex=True, sharey=True, layout="constrained")
for panel, name, renew in zip(panels, ("fixed", "renewed"), (False, True), strict=True):
    scores = watch(readings, renew)
    found = np.isin(scores.argsort()[: len(faults)], faults).sum()
    print(f"{name} forest: {found} of the {len(faults)} lowest scores are faults")
    panel.plot(scores, ".", markersize=1, color="grey")
    panel.plot(faults, scores[faults], "x", color="crimson", label="planted fault")
    panel.set(title=f"{name} forest", ylabel="score")
panels[0].legend()
panels[1].set_xlabel("reading")
figure.savefig("stream.png")
