"""How well two labellings of the same rows agree, whatever their groups are called.

Labels can be numbers or text. Noise, labelled -1, counts as one group.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from fastunsup_kernels.methods.chance import expected_information

from .._base.warm_up import warmed_up
from ._contingency import count_pairs, read_table

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "max": max,
    "min": min,
}


def _average(method: str) -> Callable[[float, float], float]:
    if method not in _AVERAGES:
        raise ValueError(f"average_method must be one of {sorted(_AVERAGES)}, got {method!r}.")
    return _AVERAGES[method]


def _warm_up() -> None:
    adjusted_mutual_info_score([0, 0, 1, 1], [0, 1, 1, 1])


def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compare the pairs of rows that each labelling puts together: 1 if alike, about 0 by chance.

    Hubert and Arabie, "Comparing partitions", 1985.

    Returns
    -------
    score : float

    Examples
    --------
    >>> adjusted_rand_score([0, 0, 1, 1], [0, 1, 0, 1])
    -0.5
    """
    table = count_pairs(labels_true, labels_pred)
    if table.is_perfect:
        return 1.0
    n = int(table.row_sizes.sum())
    both, first, second = (int(counts @ counts) - n for counts in table)
    pairs = n * (n - 1)
    return 2 * (both * pairs - first * second) / ((first + second) * pairs - 2 * first * second)


def mutual_info_score(
    labels_true: ArrayLike | None, labels_pred: ArrayLike | None, *, contingency: Any = None
) -> float:
    """Return what one labelling tells of the other, in nats.

    With `contingency`, a dense or sparse table of counts, the labels are not read.

    Returns
    -------
    score : float

    Examples
    --------
    >>> round(mutual_info_score([0, 0, 1, 1], ["b", "b", "a", "a"]), 3)
    0.693
    """
    if contingency is not None:
        return read_table(contingency).entropies()[2]
    return count_pairs(labels_true, labels_pred).entropies()[2]


def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """Return the mutual information over an average of the two entropies: from 0 to 1.

    `average_method` is "arithmetic", "geometric", "max" or "min".

    Returns
    -------
    score : float

    Examples
    --------
    >>> normalized_mutual_info_score([0, 0, 1, 1], [0, 1, 2, 3], average_method="max")
    0.5
    """
    average = _average(average_method)
    table = count_pairs(labels_true, labels_pred)
    if table.is_perfect:
        return 1.0
    first, second, shared = table.entropies()
    return shared and shared / average(first, second)


@warmed_up(_warm_up)
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """As `normalized_mutual_info_score`, but about 0 by chance, however many groups there are.

    Vinh, Epps and Bailey, "Information theoretic measures for clusterings comparison", 2010.

    Returns
    -------
    score : float

    Examples
    --------
    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 1, 0, 1]), 9)
    -0.5
    """
    average = _average(average_method)
    table = count_pairs(labels_true, labels_pred)
    if table.is_perfect:
        return 1.0
    if {1, int(table.row_sizes.sum())} & {len(table.row_sizes), len(table.column_sizes)}:
        return 0.0  # every shuffle of the rows shares as much
    first, second, shared = table.entropies()
    expected = expected_information(table.row_sizes, table.column_sizes)
    return (shared - expected) / (average(first, second) - expected)


def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Return all three scores, from one table. Rosenberg and Hirschberg, "V-measure", 2007.

    Returns
    -------
    homogeneity, completeness, v_measure : float

    Examples
    --------
    >>> homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 0, 0])
    (0.0, 1.0, 0.0)
    """
    if not (isinstance(beta, Real) and 0 <= beta < math.inf):
        raise ValueError(f"beta must be a number of zero or more, got {beta!r}.")
    first, second, shared = count_pairs(labels_true, labels_pred).entropies()
    homogeneity = shared / first if first else 1.0
    completeness = shared / second if second else 1.0
    both = homogeneity * completeness
    v_measure = both and (1 + beta) * both / (beta * homogeneity + completeness)
    return homogeneity, completeness, float(v_measure)


def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Score from 0 to 1 how far each predicted cluster holds only one true class.

    Returns
    -------
    score : float

    Examples
    --------
    >>> homogeneity_score([0, 0, 1, 1], [0, 1, 2, 3])
    1.0
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred)[0]


def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Score from 0 to 1 how far each true class lies in only one predicted cluster.

    Returns
    -------
    score : float

    Examples
    --------
    >>> completeness_score([0, 0, 1, 1], [0, 1, 2, 3])
    0.5
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred)[1]


def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """Return the harmonic mean of homogeneity and of completeness, which weighs `beta` times more.

    Returns
    -------
    score : float

    Examples
    --------
    >>> round(v_measure_score([0, 0, 1, 1], [0, 1, 2, 3]), 3)
    0.667
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta)[2]
