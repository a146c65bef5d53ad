"""Keeping each row unless an earlier kept one lies near it."""

from ..runtime import Array, jit


@jit(entry=True)
def keep_greedily(starts: Array, neighbors: Array, out: Array) -> None:
    """Reads the CSR lists `starts` (n + 1,) and `neighbors`. Writes each row's keeper to `out`."""
    for i in range(len(out)):
        out[i] = i
        for j in neighbors[starts[i] : starts[i + 1]]:
            if j < out[i] and out[j] == j:
                out[i] = j
