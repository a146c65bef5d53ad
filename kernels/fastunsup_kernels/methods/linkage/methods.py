"""The distance from a merged cluster. Lance and Williams, 1967.

The methods from `WARD` on are *geometric*: they work on squared Euclidean distances, and a
cluster can stand as its centre.
"""

from ...runtime import Array, inline
from ...vector import maximum, minimum

METHODS = "single", "complete", "average", "weighted", "ward", "centroid", "median"
SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(len(METHODS))
GEOMETRIC = WARD, CENTROID, MEDIAN


@inline
def second_share(method: int, first_size: float, second_size: float) -> float:
    """How much of a merged cluster the second part counts for."""
    return (
        0.5
        if (method == WEIGHTED) | (method == MEDIAN)
        else second_size / (first_size + second_size)
    )


@inline
def merged_distance(
    method: int, to_a: float, to_b: float, between: float, sizes: tuple[float, float, float]
) -> float:
    """From a third cluster to the union of two. `sizes` are those of a, b and the third.

    Written as steps from one distance, so that equal distances stay exactly equal.
    """
    size_a, size_b, size = sizes
    if method <= COMPLETE:
        return minimum(to_a, to_b) if method == SINGLE else maximum(to_a, to_b)
    if method == WARD:
        beyond = (size + size_a) * (to_a - between) + (size + size_b) * (to_b - between)
        return between + beyond / (size + size_a + size_b)
    share = second_share(method, size_a, size_b)
    mean = to_a + share * (to_b - to_a)
    return mean if method < WARD else mean - share * (1 - share) * between


@inline
def move_center(centers: Array, to: int, toward: int, share: float, step: int, d: int) -> None:
    """`to` and `toward` are flat offsets of centres whose `d` features lie `step` apart."""
    for at in range(0, d * step, step):
        centers[to + at] += share * (centers[toward + at] - centers[to + at])


@inline
def inverse_size(size: float) -> float:
    """Ward's squared distance is that of the centres, divided by the sum of these."""
    return 0.5 / size
