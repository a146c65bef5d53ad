"""Methods on moments and products: NMF, topics, ICA, MDS, and robust and Bayesian Gaussians."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents, real
from .workload import Contender, Workload, beside_scikit_learn, fitting, resolve


def short_documents(n: int = 20_000, words: int = 5000, k: int = 20) -> tuple[Any]:
    """About 20 words each, from a few topics whose words follow Zipf's law."""
    random = np.random.default_rng(0)
    rows = np.arange(n).repeat(random.poisson(20, n))
    shares = random.dirichlet([0.1] * k, n).cumsum(axis=1)
    topics = (random.random((len(rows), 1)) > shares[rows, :-1]).sum(axis=1)
    ranks = (words ** random.random(len(rows))).astype(int) - 1
    columns = np.array([random.permutation(words) for _ in range(k)])[topics, ranks]
    return (resolve("scipy.sparse.csr_array")((np.ones(len(rows)), (rows, columns)), (n, words)),)


def mixed_signals(n: int, d: int) -> tuple[Any]:
    random = np.random.default_rng(0)
    return (random.laplace(size=(n, d)) @ random.normal(size=(d, d)),)


def contaminated(n: int, d: int) -> tuple[Any]:
    X = blobs(n, d, 1)
    X[::10] = blobs(len(X[::10]), d, 5, spread=3)
    return (X,)


def in_batches(path: str, size: int, **parameters: Any) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        def fit() -> Any:
            model = resolve(path)(**parameters)
            for top in range(0, len(data[0]), size):
                model.partial_fit(data[0][top : top + size])
            return model.components_

        return fit

    return prepare


def tightness(data: Any, model: Any) -> float:
    return float(np.linalg.det(np.cov(data[0][model.raw_support_].T)) ** (1 / data[0].shape[1]))


def workloads() -> Iterator[Workload]:
    divergence = {"solver": "mu", "beta_loss": "kullback-leibler"}
    for name, title, data, options, target in [
        ("mnist", "`mnist_5k`", lambda: (real("mnist_5k") / 255,), {}, 3),
        ("terms", "sparse terms", lambda: (documents(),), {}, 3),
        ("dense", "5k x 500, no zeros", lambda: (np.abs(blobs(5000, 500, 30)),), {}, 2),
        ("single", "the same, float32", lambda: (np.abs(blobs(5000, 500, 30), dtype="f4"),), {}, 2),
        ("divergence", "sparse terms, Kullback-Leibler", lambda: (documents(),), divergence, 2),
    ]:
        yield beside_scikit_learn(
            f"nmf-{name}",
            f"`NMF`, 20 components, {title}",
            data,
            partial(fitting, n_components=20, random_state=0, **options),
            "decomposition.NMF",
            lambda _, model: float(model.reconstruction_err_),
            tolerance=0.003,  # each finds its own local optimum
            better=-1,
            target=target,
        )
    for name, title, data, method, target in [
        ("short", "20k short documents", short_documents, "batch", 20),
        ("online", "5k short documents, online", partial(short_documents, 5000), "online", 2),
        ("posts", "`basehock_terms`", lambda: (real("basehock_terms") * 1.0,), "batch", 2),
    ]:
        yield beside_scikit_learn(
            f"lda-topics-{name}",
            f"`LatentDirichletAllocation`, 20 topics, {title}",
            data,
            partial(
                fitting,
                n_components=20,
                learning_method=method,
                random_state=0,
                n_jobs=None if method == "online" else -1,
            ),
            "decomposition.LatentDirichletAllocation",
            lambda _, model: float(model.bound_),
            tolerance=0.01,
            better=-1,
            target=target,
        )
    for n, d, target in (200_000, 10, 3), (20_000, 64, 2):
        yield beside_scikit_learn(
            f"ica-{d}d",
            f"`FastICA`, {n:,} x {d}",
            partial(mixed_signals, n, d),
            partial(fitting, random_state=0),
            "decomposition.FastICA",
            lambda _, model: float(np.abs(model.components_).sum()),
            target=target,
        )
    for name, n, d, size in (
        ("tall", 100_000, 64, 1000),
        ("wide", 10_000, 784, 500),
        ("wider", 3000, 4000, 200),
    ):
        yield beside_scikit_learn(
            f"incremental-pca-{name}",
            f"`IncrementalPCA`, {n:,} x {d:,} in batches of {size:,}",
            partial(lambda n, d: (blobs(n, d, 30),), n, d),
            partial(in_batches, size=size, n_components=20),
            "decomposition.IncrementalPCA",
            lambda data, axes: float((data[0] @ axes.T).var(axis=0).sum()),
            better=1,
        )
    for name, n, options, target in [
        ("2k", 2000, {"init": "random", "max_iter": 30}, 20),
        ("classical", 2000, {"init": "classical_mds"}, 20),
        ("ordinal", 500, {"init": "classical_mds", "metric_mds": False}, 2),
    ]:
        yield beside_scikit_learn(
            f"mds-{name}",
            f"`MDS`, {n:,} x 36, " + ", ".join(f"`{k}={v!r}`" for k, v in options.items()),
            partial(lambda n: (blobs(n, 36, 6),), n),
            partial(fitting, random_state=0, **options),
            "manifold.MDS",
            lambda _, model: float(model.stress_),
            target=target,
        )
    for n, d, target in (50_000, 10, 15), (3000, 40, 2), (300, 4, 2):
        yield beside_scikit_learn(
            f"envelope-{d}d",
            f"`EllipticEnvelope`, {n:,} x {d}",
            partial(contaminated, n, d),
            partial(fitting, random_state=0),
            "covariance.EllipticEnvelope",
            tightness,
            tolerance=0.001,
            better=-1,
            target=target,
        )
    for kind, target in ("full", 15), ("diag", 2):
        yield beside_scikit_learn(
            f"bayesian-{kind}",
            f"`BayesianGaussianMixture`, 50k x 12, k=16, {kind}, 40 iterations",
            lambda: (blobs(50_000, 12, 16),),
            partial(
                fitting, n_components=16, covariance_type=kind, max_iter=40, tol=0, random_state=0
            ),
            "mixture.BayesianGaussianMixture",
            lambda data, model: float(model.score(data[0])),
            tolerance=0.005,
            better=1,
            target=target,
        )
