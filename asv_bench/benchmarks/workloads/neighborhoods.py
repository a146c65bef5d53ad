"""Methods on the neighbour index: outlier factors, densities, imputation, OPTICS and Isomap."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, real
from .workload import Contender, Workload, beside_scikit_learn, fitting, resolve, transforming


def scoring(path: str, **parameters: Any) -> Contender:
    """Fit to the first table, and score the second."""

    def prepare(data: Any) -> Callable[[], Any]:
        return lambda: resolve(path)(**parameters).fit(data[0]).score_samples(data[1])

    return prepare


def places() -> tuple[Any, Any]:
    rows = np.radians(np.random.default_rng(0).permutation(real("world_cities")))
    return rows[:30_000], rows[30_000:35_000]


def with_gaps(n: int, d: int) -> tuple[Any]:
    X = blobs(n, d, 10)
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    return (X,)


def table(*shape: int, spread: float = 1.0) -> Callable[[], tuple[Any]]:
    return lambda: (blobs(*shape, spread=spread),)


def workloads() -> Iterator[Workload]:
    intelex = {"intelex": fitting("sklearnex.neighbors.LocalOutlierFactor")}
    for name, title, data, target in [
        ("8d", "100k x 8", table(100_000, 8, 20, spread=3), 10),
        ("shuttle", "`shuttle`", lambda: (real("shuttle") + blobs(49_097, 9, 1) / 9,), 2),
        ("wide", "`mnist_5k`", lambda: (real("mnist_5k") / 255,), 2),
    ]:
        yield Workload(
            f"lof-{name}",
            f"`LocalOutlierFactor`, {title}",
            data,
            fitting("fastunsup.LocalOutlierFactor"),
            {"scikit-learn": fitting("sklearn.neighbors.LocalOutlierFactor", n_jobs=-1)}
            # Its scores of `shuttle` are not scikit-learn's.
            | ({} if name == "shuttle" else intelex),
            lambda _, model: float(model.negative_outlier_factor_.mean()),
            target=target,
        )
    for name, title, data, options, target in [
        (
            "places",
            "30k places, 5k queries",
            places,
            {"metric": "haversine", "bandwidth": 0.04},
            20,
        ),
        ("plane", "the same as a plane", places, {"bandwidth": 0.04}, 20),
        ("8d", "20k x 8, 2k queries", lambda: np.split(blobs(22_000, 8, 5), [20_000]), {}, 2),
        (
            "edge",
            "the places, Epanechnikov",
            places,
            {"bandwidth": 0.1, "kernel": "epanechnikov"},
            2,
        ),
    ]:
        yield beside_scikit_learn(
            f"density-{name}",
            f"`KernelDensity`, {title}",
            data,
            partial(scoring, **options),
            "neighbors.KernelDensity",
            lambda _, scores: float(np.exp(scores).mean()),
            target=target,
        )
    for name, n, d, target in ("6k", 6000, 36, 15), ("narrow", 20_000, 5, 2):
        yield beside_scikit_learn(
            f"imputer-{name}",
            f"`KNNImputer`, {n:,} x {d}, a tenth missing",
            partial(with_gaps, n, d),
            transforming,
            "impute.KNNImputer",
            lambda _, X: float(np.square(X).mean()),
            target=target,
        )
    for name, title, data, options, target in [
        ("2d", "10k x 2", table(10_000, 2, 20, spread=9), {}, 50),
        ("16d", "5k x 16", table(5000, 16, 20), {}, 2),
        ("manhattan", "5k x 4, Manhattan", table(5000, 4, 20), {"metric": "manhattan"}, 2),
    ]:
        yield beside_scikit_learn(
            f"optics-{name}",
            f"`OPTICS`, {title}",
            data,
            partial(fitting, **options),
            "cluster.OPTICS",
            lambda _, model: float(model.labels_.sum()),
            target=target,
        )
    for name, title, data, k, target in [
        ("mnist", "4k x 784", lambda: (real("mnist_5k")[np.arange(5000) % 5 > 0] / 255,), 5, 5),
        (
            "roll",
            "a roll of 5k",
            lambda: (resolve("sklearn.datasets.make_swiss_roll")(5000, random_state=0)[0],),
            10,
            2,
        ),
    ]:
        yield beside_scikit_learn(
            f"isomap-{name}",
            f"`Isomap`, {title}",
            data,
            partial(transforming, n_neighbors=k, n_jobs=-1),
            "manifold.Isomap",
            lambda _, Y: float(np.abs(Y).mean()),
            target=target,
        )
