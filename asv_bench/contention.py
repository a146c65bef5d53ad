"""Fits on busy cores, and single rows beside busy threads: ``python -m asv_bench.contention``.

Each figure comes from a new process with default settings. ``--write`` updates docs/results.
"""

import json
import multiprocessing
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

import joblib
import numpy as np

from .benchmarks.workloads.workload import resolve
from .contender import OURS
from .race import benchmark_environment
from .results import format_seconds, replace_rows, show

PEER = "sklearn"
CPUS = joblib.cpu_count()
SECONDS = 2.0

# Each is a class, its parameters, and the shape of its rows.
FITS = {
    "k-means, 5k × 16": ("cluster.KMeans", {"n_clusters": 32, "random_state": 0}, (5000, 16)),
    "k-means, 100k × 16": ("cluster.KMeans", {"n_clusters": 32, "random_state": 0}, (100_000, 16)),
    "mixture, 20k × 8": (
        "mixture.GaussianMixture",
        {"n_components": 8, "random_state": 0},
        (20_000, 8),
    ),
    "DBSCAN, 20k × 3": ("cluster.DBSCAN", {"eps": 0.3, "n_jobs": -1}, (20_000, 3)),
    "PCA, 10k × 768": ("decomposition.PCA", {}, (10_000, 768)),
}


def _rows(n: int, d: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return random.normal(size=(n, d)) + 4 * random.normal(size=(8, d))[np.arange(n) % 8]


def _latencies(call: Callable[[], Any], seconds: float = SECONDS) -> list[float]:
    times = [perf_counter()]
    while times[-1] < times[0] + seconds:
        call()
        times.append(perf_counter())
    return np.diff(times).tolist()


def _mean_fit(package: str, fit: str, seconds: float = SECONDS) -> float:
    path, parameters, shape = FITS[fit]
    call = partial(resolve(f"{package}.{path}")(**parameters).fit, _rows(*shape))
    call()
    return float(np.mean(_latencies(call, seconds)))


def _beside_processes(measure: Callable[..., float]) -> float:
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CPUS)]
    try:
        return measure()
    finally:
        for other in others:
            other.kill()


def _in_joblib_workers(measure: Callable[..., float]) -> float:
    with joblib.Parallel(CPUS) as parallel:
        parallel(joblib.delayed(measure)(0.1) for _ in range(CPUS))
        return float(np.mean(parallel(joblib.delayed(measure)() for _ in range(CPUS))))


def _in_workers(method: str, measure: Callable[..., float]) -> float:
    with multiprocessing.get_context(method).Pool(CPUS) as pool:
        pool.map(measure, [0.1] * CPUS, 1)
        return float(np.mean(pool.map(measure, [SECONDS] * CPUS, 1)))


CROWDS = {
    "idle": lambda measure: measure(),
    "busy processes": _beside_processes,
    "joblib workers": _in_joblib_workers,
    "forked workers": partial(_in_workers, "fork"),
    "separate workers": partial(_in_workers, "spawn"),
}


def _beside_a_thread(call: Callable[[], Any]) -> list[float]:
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            sum(range(100))

    threading.Thread(target=spin).start()
    try:
        return _latencies(call, 0.5)
    finally:
        done.set()


def _from_threads(count: int, call: Callable[[], Any]) -> list[float]:
    with ThreadPoolExecutor(count) as pool:
        return np.concatenate(list(pool.map(_latencies, [call] * count, [0.5] * count))).tolist()


CALLERS = {
    "1 thread": partial(_from_threads, 1),
    "4 threads": partial(_from_threads, 4),
    "beside a busy thread": _beside_a_thread,
}
_OPTIONS = {
    "BinomialMixture": {"n_trials": 100},
    "DBSCAN": {"eps": 4},
    "LocalOutlierFactor": {"novelty": True},
    "NMF": {"n_components": 4},
    "PCA": {"n_components": 4},
}


def _row_calls() -> dict[str, Callable[[], Any]]:
    """For each estimator that answers for a new row, the first such method that it has."""
    import fastunsup

    X = np.abs(_rows(2000, 16)).round()
    calls = {}
    for name in fastunsup.__all__:
        kind = getattr(fastunsup, name)
        methods = [m for m in ("predict", "transform", "kneighbors") if hasattr(kind, m)]
        if methods:
            model = kind(**_OPTIONS.get(name, {})).fit(X, np.arange(len(X)) % 8)
            calls[f"{name}.{methods[0]}"] = partial(getattr(model, methods[0]), X[:1] + 1)
    return calls


def row_lines() -> list[list[str]]:
    lines = []
    for name, call in _row_calls().items():
        call()
        cells = [1e6 * np.percentile(caller(call), [50, 99]) for caller in CALLERS.values()]
        lines.append(show([name, *(f"{p50:,.0f} / {p99:,.0f}" for p50, p99 in cells)]))
    return lines


def _in_new_process(*arguments: str) -> float:
    command = [sys.executable, "-m", __spec__.name, *arguments]
    environment = {k: v for k, v in benchmark_environment().items() if not k.startswith("OMP_")}
    environment["PYTHONWARNINGS"] = "ignore"  # in workers too
    return json.loads(subprocess.check_output(command, env=environment, timeout=600))


def fit_lines() -> list[list[str]]:
    lines = []
    for fit in FITS:
        for package, label in (OURS, OURS), (PEER, "scikit-learn"):
            idle, *others = (_in_new_process(package, fit, crowd) for crowd in CROWDS)
            cells = [format_seconds(idle), *(f"{seconds / idle:.1f}×" for seconds in others)]
            lines.append(show([f"{fit}, {label}", *cells]))
    return lines


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore")
    if len(arguments) == 3:
        package, fit, crowd = arguments
        print(CROWDS[crowd](partial(_mean_fit, package, fit)))
        return
    tables = {"fits": ("fit", CROWDS, fit_lines), "rows": ("call", CALLERS, row_lines)}
    for name in [name for name in tables if name in arguments] or tables:
        first, columns, measure = tables[name]
        header = show([first, *columns])
        lines = measure()
        if "--write" in arguments:
            replace_rows(f"busy-{name}", header, lines, [line[0] for line in lines])


if __name__ == "__main__":
    main(sys.argv[1:])
