"""Time whole programs with and without `run`: ``python -m asv_bench.hosts``.

It needs the packages that `.ci/hosts` installs.
"""

import subprocess
import sys
from functools import partial
from time import perf_counter

import numpy as np

from .benchmarks.workloads.datasets import labelled_blobs, real, sentences
from .race import benchmark_environment


def bertopic() -> tuple[object, object]:
    from bertopic import BERTopic

    X, intents = sentences(), real("banking77_minilm", "y")
    texts = [f"intent{intent} word{i % 500}" for i, intent in enumerate(intents)]
    model = BERTopic(language=None, calculate_probabilities=True)
    topics = model.fit_transform(texts, X)[0]
    model.transform(texts[:1000], X[:1000])
    return intents, topics


def scanpy(transformer: str | None = None) -> tuple[object, object]:
    import scanpy as sc

    factors, kinds = labelled_blobs(30_000, 20, 12)
    random = np.random.default_rng(0)
    rates = np.exp(factors @ random.normal(0, 0.15, (20, 1000)) - 1)
    cells = sc.AnnData(np.log1p(random.poisson(rates)).astype(np.float32))
    sc.pp.pca(cells)
    sc.pp.neighbors(cells, transformer=transformer)
    sc.tl.leiden(cells, flavor="igraph", n_iterations=2)
    return kinds, cells.obs["leiden"]


PROGRAMS = {
    "BERTopic": bertopic,
    "scanpy": scanpy,
    'scanpy, `transformer="sklearn"`': partial(scanpy, "sklearn"),
}


def _run(name: str, *launcher: str) -> str:
    """The second of two runs, so that every cache is warm."""
    command = [sys.executable, *launcher, "-m", "asv_bench.hosts", name]
    for _ in range(2):
        began = perf_counter()
        score = subprocess.check_output(command, text=True, env=benchmark_environment())
    return f"{perf_counter() - began:.1f} s | {score.split()[-1]}"


if __name__ == "__main__":
    if sys.argv[1:]:
        from sklearn.metrics import adjusted_mutual_info_score

        print(f"{adjusted_mutual_info_score(*PROGRAMS[sys.argv[1]]()):.2f}")
    else:
        for name in PROGRAMS:
            print(f"| {name} | {_run(name)} | {_run(name, '-m', 'fastunsup', 'run')} |", flush=True)
