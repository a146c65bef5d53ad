"""The mutual information that two random labellings are expected to have, given their sizes.

Vinh, Epps and Bailey, "Information theoretic measures for clusterings comparison", 2010. Each cell
is hypergeometric. Its chances follow by ratios from the likeliest count, as far as they matter.
"""

import math

import numpy as np

from ..runtime import Array, inline, kernel

_NEGLIGIBLE = 1e-20


@inline
def _mean_term(a: int, b: int, n: int, terms: Array) -> float:
    """The mean of ``m * log(m / mean)`` over the overlaps `m` of groups of sizes `a` and `b`."""
    mode = int((a + 1.0) * (b + 1.0) / (n + 2.0))
    rest = float(n - a - b)
    total = 1.0
    excess = 0.0
    chance = 1.0
    m = mode
    while chance > _NEGLIGIBLE and m < min(a, b):
        chance *= float(a - m) * (b - m) / ((m + 1.0) * (rest + m + 1))
        m += 1
        total += chance
        excess += chance * (terms[m] - terms[mode])
    chance = 1.0
    m = mode
    while chance > _NEGLIGIBLE and m > max(-rest, 0):
        chance *= m * (rest + m) / ((a - m + 1.0) * (b - m + 1.0))
        m -= 1
        total += chance
        excess += chance * (terms[m] - terms[mode])
    mean = float(a) * b / n
    return terms[mode] - mean * math.log(mean) + excess / total


@kernel
def _sum_cells(block: int, rows: Array, columns: Array, n: int, terms: Array, out: Array) -> None:
    """Reads the sizes `rows` (r,) and `columns` (c,), and `terms`. Writes a row of `out` (r, c)."""
    for c in range(len(columns)):
        out[block, c] = _mean_term(rows[block], columns[c], n, terms)


def expected_information(row_sizes: Array, column_sizes: Array) -> float:
    """Groups of one size are worked out once, and `n` rows have under ``sqrt(2 n)`` sizes."""
    n = int(row_sizes.sum())
    rows, row_counts = np.unique(row_sizes, return_counts=True)
    columns, column_counts = np.unique(column_sizes, return_counts=True)
    counts = np.arange(min(rows[-1], columns[-1]) + 1.0)
    terms = counts * np.log(np.maximum(counts, 1))
    out = np.empty((len(rows), len(columns)))
    cost = out.size * (60 + 60 * math.sqrt(rows.mean() * columns.mean() / n))
    _sum_cells(len(rows), cost, rows, columns, n, terms, out)
    return float(np.einsum("r,rc,c", row_counts, out, column_counts)) / n
