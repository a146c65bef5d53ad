"""Time against recall on real embeddings, for docs/neighbors.md.

``python -m asv_bench.recall curves`` draws the chart beside the peers, and ``scaling`` prints a
table of our own time and memory.
"""

import resource
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from matplotlib.figure import Figure

from .benchmarks.workloads import wide
from .benchmarks.workloads.datasets import patches, tokens
from .contender import MEMORY_CAP, with_peak
from .results import DOCS

_RECALLS = 0.8, 0.9, 0.95, 0.98
_PROBES = 16, 32, 64, 128, 192, 320


def _point(data: Any, run: Callable[[], Any]) -> tuple[float, float]:
    began = perf_counter()
    found = run()
    seconds = perf_counter() - began
    return wide.recall_of(data, found), seconds


def _draw(axes: Any, title: str, data: Any, contenders: dict[str, Any]) -> None:
    for name, runs in contenders.items():
        points = [_point(data, run) for run in runs]
        print(name, *(f"{recall:.3f}: {seconds:.2f} s" for recall, seconds in points), flush=True)
        axes.plot(*zip(*points, strict=True), "o-", label=name)
    axes.set(title=title, xlabel="share of the true neighbours found", ylabel="seconds")
    axes.set_ylim(bottom=0)
    axes.legend()


def curves() -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    data = wide.own_rows(tokens)
    for contender in wide.our_graph(0.8), wide.pynndescent(18):  # to compile
        contender((data[0][:40_000], None))()
    graphs = {
        "fastunsup": (wide.our_graph(recall)(data) for recall in _RECALLS),
        "pynndescent": (wide.pynndescent(n)(data) for n in (16, 24, 34, 52)),
    }
    _draw(left, "The graph of 250,000 rows", data, graphs)
    data = wide.with_new_rows(tokens)
    queries = {"fastunsup": (wide.our_queries(recall)(data) for recall in _RECALLS)}
    for name, build in ("rabitqlib", wide.rabitq_index), ("faiss", wide.faiss_index):
        search = partial(build(data[0]), data[1])
        queries[name] = [partial(search, probes) for probes in _PROBES]
    _draw(right, "10,000 new rows", data, queries)
    figure.savefig(DOCS / "images" / "recall.png", dpi=100)


def _measure(name: str, X: Any) -> str:
    found, run = [], wide.our_graph(0.95)((X, None))
    seconds, extra = with_peak(lambda: found.append(run()))
    sizes = " | ".join(f"{size / 1e6:,.0f} MB" for size in (X.nbytes, extra))
    recall = wide.recall_of((X, None), found[0])
    return f"| {name} | {len(X):,} x {X.shape[1]} | {seconds:.1f} s | {sizes} | {recall:.3f} |"


def scaling() -> None:
    print("| data | size | time | input | extra memory | recall |\n| --- |" + " ---: |" * 5)
    wide.our_graph(0.5)((patches(40_000), None))()
    for n in 100_000, 1_000_000:
        print(_measure("photo patches", patches(n)), flush=True)
    for n in 100_000, 250_000:
        print(_measure("tokens", tokens()[:n]), flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    {"curves": curves, "scaling": scaling}[sys.argv[1]]()
