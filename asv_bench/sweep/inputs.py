"""The inputs: each differs in one way from a call's usual rows, which have 7 features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..benchmarks.workloads.datasets import blobs, real
from ..benchmarks.workloads.workload import resolve


def _blobs(n: int, d: int) -> Any:
    return blobs(n, d, 12, 2.5, seed=77)


def _real(name: str) -> Callable[[int, int], Any]:
    def rows(n: int, _: int) -> Any:
        X = real(name)
        X = X[np.random.default_rng(5).permutation(len(X))[:n]].astype(float)
        return X / X.std(axis=0).mean()

    return rows


def _sparse(n: int, d: int) -> Any:
    X = _blobs(n, d)
    return resolve("scipy.sparse.csr_matrix")(np.where(X > 5, X, 0))


def _sorted(n: int, d: int) -> Any:
    X = _blobs(n, d)
    return X[X[:, 0].argsort()]


def _repeated(n: int, d: int) -> Any:
    random = np.random.default_rng(5)
    return _blobs(n // 20, d)[random.integers(n // 20, size=n)]


@dataclass(frozen=True)
class Input:
    make: Callable[[int, int], Any] = _blobs
    d: int = 7
    rows: Callable[[int], int] = int  # from the call's usual number
    k: int = 9
    # Only calls that have this trait take it.
    needs: str = ""
    threads: int | None = None


INPUTS = {
    "usual": Input(),
    "100 rows": Input(rows=lambda _: 100),
    "10x rows": Input(rows=lambda n: 10 * n),
    "10M rows": Input(rows=lambda _: 10**7, d=2, needs="linear"),
    "2 features": Input(d=2),
    "50 features": Input(d=50, rows=lambda n: n // 2),
    "1,000 features": Input(d=1000, rows=lambda n: min(max(n // 20, 300), n), needs="wide"),
    "2 clusters": Input(k=2, needs="k"),
    "200 clusters": Input(k=200, rows=lambda n: max(n // 4, 500), needs="k"),
    "float32": Input(lambda n, d: _blobs(n, d).astype(np.float32)),
    "Fortran order": Input(lambda n, d: np.asfortranarray(_blobs(n, d))),
    "frame": Input(lambda n, d: resolve("pandas.DataFrame")(_blobs(n, d)).add_prefix("x")),
    "sparse": Input(_sparse, 300, lambda n: max(n // 4, 300), needs="sparse"),
    "weights": Input(needs="weights"),
    "uniform": Input(lambda n, d: 8 * np.random.default_rng(5).random((n, d))),
    "skewed": Input(lambda n, d: np.exp(_blobs(n, d) / 2)),
    "sorted": Input(_sorted),
    "repeated": Input(_repeated),
    "letter": Input(_real("letter")),
    "shuttle": Input(_real("shuttle")),
    "http": Input(_real("http")),
    "one thread": Input(threads=1),
}
