"""How near the main kernels come to this CPU's limits: ``python -m asv_bench.limits --write``."""

import sys
from collections.abc import Callable

import numpy as np

import fastunsup as fu
from fastunsup._base.timing import timed
from fastunsup._data.validation import check_rows
from fastunsup_kernels.blocks.distance.byte_codes import central_frame, encode_bytes
from fastunsup_kernels.blocks.distance.nearest import nearest_centers
from fastunsup_kernels.blocks.distance.placed import placed
from fastunsup_kernels.blocks.distance.scan import one_group, scan
from fastunsup_kernels.blocks.distance.shortlists import new_shortlists
from fastunsup_kernels.blocks.linear.moments import moments
from fastunsup_kernels.runtime import kernel, thread_count
from fastunsup_kernels.vector import dot_add, element, fma, lanes, splat, store
from fastunsup_kernels.vector.type import VECTOR_BYTES

from .results import replace_rows, show

HEADER = ["kernel", "data", "rate", "share of the limit"]
_LIMITS = "multiply-adds in registers", "byte multiply-adds in registers", "reading 512 MB"
_STEPS, _CHAINS = 10**7, 5


@kernel
def _multiply_add(block: int, out: np.ndarray) -> None:
    x = splat(out, out[block, 0])
    a, b, c, d, e = x + 1, x + 2, x + 3, x + 4, x + 5
    for _ in range(_STEPS):
        a, b, c, d, e = fma(x, x, a), fma(x, x, b), fma(x, x, c), fma(x, x, d), fma(x, x, e)
    store(out, block * lanes(out), a + b + c + d + e)


@kernel
def _multiply_bytes(block: int, out: np.ndarray) -> None:
    """One factor is loaded at each step, so that no product can be moved out of the loop."""
    x = splat(out, out[block, 0])
    a, b, c, d, e = x + 1, x + 2, x + 3, x + 4, x + 5
    for step in range(_STEPS):
        y = element(out, step & 7)
        a, b, c = dot_add(x, y, a), dot_add(x + 1, y, b), dot_add(x + 2, y, c)
        d, e = dot_add(x + 3, y, d), dot_add(x + 4, y, e)
    store(out, block * lanes(out), a + b + c + d + e)


@kernel
def _read(block: int, words: np.ndarray, out: np.ndarray) -> None:
    row, total = words[block], 0
    for at in range(len(row)):
        total |= row[at]
    out[block] = total


def _rate(amount: float, run: Callable[[], object]) -> float:
    return amount / min(timed(run) for _ in range(7)) / 1e9


def main() -> None:
    random, threads, none = np.random.default_rng(0), thread_count(), np.empty(0)
    sums, tall = np.zeros((threads, VECTOR_BYTES // 8)), random.random((2**21, 32))
    words, out = tall.view(np.int64).reshape(512, -1), np.empty((4000, 4000))
    limits = {
        "G multiply-adds/s": _rate(
            sums.size * _STEPS * _CHAINS, lambda: _multiply_add(threads, 1e7, sums)
        ),
        "G byte multiply-adds/s": _rate(
            sums.nbytes * _STEPS * _CHAINS,
            lambda: _multiply_bytes(threads, 1e7, np.ones_like(sums).view(np.uint32)),
        ),
        "GB/s": _rate(tall.nbytes, lambda: _read(512, 1e7, words, np.empty(512, np.int64))),
    }
    X, wide = random.random((4000, 96)), random.random((100_000, 96))
    pca, narrow = fu.PCA(48).fit(wide[:999]), fu.PCA(2).fit(tall[:999])
    mixture = fu.GaussianMixture(8, max_iter=0).fit(wide[:9999])
    operations, byte_operations, memory = limits
    noise = random.standard_normal((20_000, 768), np.float32)
    codes = encode_bytes(placed(noise), central_frame(noise[:99], 9.0))
    every = one_group(np.arange(len(noise), dtype=np.int32))
    cases = {
        "distances": (
            "4,000² x 96",
            operations,
            96 * out.size,
            lambda: fu.pairwise_distances(X, X[::-1], "sqeuclidean", out=out),
        ),
        "covariance": (
            "100k x 96",
            operations,
            wide.size * 97 / 2,
            lambda: moments(wide, none, True),
        ),
        "projection": ("100k x 96 to 48", operations, wide.size * 48, lambda: pca.transform(wide)),
        "Gaussian densities": (
            "100k x 96, k=8, full",
            operations,
            8 * wide.size * 97 / 2,
            lambda: mixture.score_samples(wide),
        ),
        "byte tile": (
            "20k x 768, each pair once",
            byte_operations,
            noise.size * len(noise) / 2,
            lambda: scan(
                new_shortlists(np.zeros(len(noise)), 1, 16, True, 0.0), codes, every, codes, None
            ),
        ),
        "exact graph": (
            "20k x 768, k=15",
            byte_operations,
            noise.size * len(noise) / 2,
            lambda: fu.kneighbors_graph(noise, 15),
        ),
        "input check": ("2M x 32", memory, tall.nbytes, lambda: check_rows(tall)),
        "column moments": ("2M x 32", memory, tall.nbytes, lambda: moments(tall, none, False)),
        "nearest centre": (
            "2M x 32, k=8",
            memory,
            tall.nbytes,
            lambda: nearest_centers(tall, tall[:8]),
        ),
        "check and projection": (
            "2M x 32 to 2, read twice",
            memory,
            2 * tall.nbytes,
            lambda: narrow.transform(tall),
        ),
    }
    rows = {
        name: show([name, "", f"{limits[unit]:.1f} {unit}", "the limit"])
        for name, unit in zip(_LIMITS, limits, strict=True)
    }
    for name, (data, unit, amount, run) in cases.items():
        rate = _rate(amount, run)
        rows[name] = show([name, data, f"{rate:.1f} {unit}", f"{rate / limits[unit]:.0%}"])
    if "--write" in sys.argv:
        replace_rows("limits", HEADER, rows.values(), rows)


if __name__ == "__main__":
    main()
