"""Where given rows stand among all rows, by distance. Of equally near ones, the first is nearer."""

from ...runtime import Array, inline, kernel
from ...vector import bits, lanes, load, popcount


@inline
def _count_nearer(row: Array, target: int) -> int:
    distance = row[target]
    n = len(row)
    count = 0
    whole = n - n % lanes(row)
    for at in range(0, whole, lanes(row)):
        x = load(row, at)
        count += popcount(bits(x <= distance if at + lanes(row) <= target else x < distance))
    for at in range(whole, n):
        count += row[at] < distance
    for at in range(target - target % lanes(row), target):
        count += row[at] == distance
    return count


@kernel
def _rank(block: int, strip: Array, top: int, targets: Array, out: Array) -> None:
    """Reads a row of `strip` (rows, n) and of `targets` (n, k). Writes that row of `out` (n, k)."""
    row = strip[block]
    i = top + block
    for c in range(targets.shape[1]):
        target = targets[i, c]
        own = (row[i] < row[target]) | ((row[i] == row[target]) & (i < target))
        out[i, c] = _count_nearer(row, target) + 1 - own


def fill_ranks(strip: Array, top: int, targets: Array, out: Array) -> None:
    """Rank the targets, from 1, for the rows from `top`, whose distances are `strip`."""
    _rank(len(strip), 0.1 * strip.size * targets.shape[1], strip, top, targets, out)
