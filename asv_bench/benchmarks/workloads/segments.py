"""k-prototypes, and k-means with bounded sizes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, labelled_blobs
from .workload import Contender, Workload, fitting, resolve

_CLUSTERS = 8
_STARTS = 3
_LEVELS = 5


def labelled_customers(n: int, numbers: int, categories: int, seed: int = 0) -> tuple[Any, Any]:
    """Standardised numbers, and then text of which three values in five are the group's own."""
    X, labels = labelled_blobs(n, numbers, _CLUSTERS, 2.0, seed)
    random = np.random.default_rng(seed + 1)
    codes = random.integers(_LEVELS, size=(_CLUSTERS, categories))[labels]
    stray = random.random(codes.shape) < 0.4
    codes[stray] = random.integers(_LEVELS, size=stray.sum())
    columns = {f"x{j}": (x - x.mean()) / x.std() for j, x in enumerate(X.T)}
    columns |= {f"c{j}": np.array(list("abcde"))[c] for j, c in enumerate(codes.T)}
    return resolve("pandas.DataFrame")(columns), labels


def customers(n: int, numbers: int, categories: int) -> tuple[Any]:
    return labelled_customers(n, numbers, categories)[:1]


def _text_columns(frame: Any) -> list[int]:
    return [j for j, name in enumerate(frame.columns) if name.startswith("c")]


def _as_codes(frame: Any) -> Any:
    text = frame.columns[_text_columns(frame)]
    coded = frame.assign(**{name: frame[name].factorize()[0] for name in text})
    return np.ascontiguousarray(coded)


def prototypes_peer(path: str, coded: bool = False, **options: Any) -> Contender:
    """With `coded`, the peer takes only numbers, and coding the text is not timed."""

    def prepare(data: Any) -> Callable[[], Any]:
        X = _as_codes(data[0]) if coded else data[0]
        model = resolve(path)(_CLUSTERS, n_init=_STARTS, gamma=1.0, random_state=0, **options)

        def fit() -> Any:
            model.fit(X, categorical=_text_columns(data[0]))
            return model, X

        return fit

    return prepare


def fudge(data: Any) -> Callable[[], Any]:
    model = resolve("kluster_fudge.KModes")(_CLUSTERS, n_init=_STARTS, random_state=0)

    def fit() -> Any:
        model.fit(data[0])
        return model

    return fit


def _labels(result: Any) -> Any:
    model, X = result if isinstance(result, tuple) else (result, None)
    if hasattr(model, "labels_"):
        return model.labels_
    return model.labels if X is None else model.predict(X)


def prototype_cost(data: Any, result: Any) -> float:
    """Of the labels, about their own means and modes, where a mismatch costs 1."""
    frame, labels = data[0], np.asarray(_labels(result))
    cost = 0.0
    for name, column in frame.items():
        groups = column.groupby(labels)
        if name.startswith("c"):
            cost += len(column) - groups.value_counts().groupby(level=0).max().sum()
        else:
            cost += ((column - groups.transform("mean")) ** 2).sum()
    return float(cost)


def sized_cost(least: int, most: int, data: Any, model: Any) -> float:
    sizes = np.bincount(model.labels_)
    if not least <= sizes.min() <= sizes.max() <= most:
        return np.inf
    return float(((data[0] - model.cluster_centers_[model.labels_]) ** 2).sum())


def workloads() -> Iterator[Workload]:
    ours = fitting("fastunsup.KPrototypes", _CLUSTERS, n_init=_STARTS, random_state=0)
    faster = prototypes_peer("FasterKModes.FasterKPrototypes", coded=True, print_log=False)
    kmodes = prototypes_peer("kmodes.kprototypes.KPrototypes")
    modes = fitting("kmodes.kmodes.KModes", _CLUSTERS, init="Huang", n_init=_STARTS, random_state=0)
    for name, title, shape, peers, target in [
        ("5k", "5k x 12", (5000, 6, 6), {"kmodes": kmodes}, 200),
        ("5k-compiled", "5k x 12 beside C code", (5000, 6, 6), {"FasterKModes": faster}, 2),
        ("200k", "200k x 12", (200_000, 6, 6), {"FasterKModes": faster}, 2),
        (
            "modes",
            "5k x 12 categories",
            (5000, 0, 12),
            {"kmodes": modes, "kluster-fudge": fudge},
            2,
        ),
    ]:
        yield Workload(
            f"kprototypes-{name}",
            f"`KPrototypes`, {title}, k={_CLUSTERS}, {_STARTS} starts",
            partial(customers, *shape),
            ours,
            peers,
            prototype_cost,
            0.005,  # each finds its own local optimum
            better=-1,
            target=target,
        )
    for name, n, d, k, spread, least, most in [
        ("10k", 10_000, 8, 20, 3.0, 450, 550),
        ("teams", 1000, 4, 200, 0.0, 5, 5),
    ]:
        options = {"size_min": least, "size_max": most, "random_state": 0}
        yield Workload(
            f"constrained-{name}",
            f"`ConstrainedKMeans`, {n:,} x {d}, k={k}, sizes {least} to {most}",
            partial(lambda *shape: (blobs(*shape),), n, d, k, spread),
            fitting("fastunsup.ConstrainedKMeans", k, **options),
            {"k-means-constrained": fitting("k_means_constrained.KMeansConstrained", k, **options)},
            partial(sized_cost, least, most),
            0.005,
            better=-1,
            target=10,
        )


FIRST_CALLS = {
    "ConstrainedKMeans": "fastunsup.ConstrainedKMeans(3, size_max=len(X) // 3 + 1).fit(X)"
}
