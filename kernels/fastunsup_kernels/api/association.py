"""Counting itemsets."""

from ..blocks.status import OVERLAP, WRONG_SHAPE
from ..methods.association.support import count_given
from ..runtime import Array, borrowed, jit
from .argument_types import integers, public
from .arrays import contiguous, copy_into, fill, overlap


@jit
def _cut_up(items: Array, offsets: Array) -> bool:
    """Whether the offsets rise, and stay within the items."""
    last = 0
    for offset in offsets:
        if not last <= offset <= len(items):
            return False
        last = offset
    return len(offsets) > 0


@jit(allocates=True)
def _count(
    items: Array, offsets: Array, set_items: Array, set_offsets: Array, counts: Array
) -> None:
    baskets = contiguous(items), contiguous(offsets)
    copy_into(
        counts, count_given(baskets[0], baskets[1], contiguous(set_items), contiguous(set_offsets))
    )


@public(
    items=integers(),
    offsets=integers(),
    set_items=integers(),
    set_offsets=integers(),
    counts=integers(True),
)
def count_itemsets(
    items: Array, offsets: Array, set_items: Array, set_offsets: Array, counts: Array
) -> int:
    """Write the number of baskets that hold all the items of each set.

    Items are any whole numbers, in any order. One that is repeated counts once.

    Parameters
    ----------
    items, offsets : integer arrays, read
        Basket `i` is ``items[offsets[i] : offsets[i + 1]]``, as with the `indices` and `indptr` of
        a CSR matrix.
    set_items, set_offsets : integer arrays, read
        The itemsets, in the same form.
    counts : integer array of shape (len(set_offsets) - 1,), written

    Returns
    -------
    status : int
        Zero, or a `Status`, which `counts` then holds too.

    Examples
    --------
    >>> import numpy as np
    >>> baskets = np.array([7, 8, 7, 8, 9, 7]), np.array([0, 2, 5, 6])
    >>> counts = np.empty(2, np.int64)
    >>> count_itemsets(*baskets, np.array([7, 7, 8]), np.array([0, 1, 3]), counts), counts
    (0, array([3, 2]))
    """
    in_baskets = overlap(counts, items) or overlap(counts, offsets)
    if in_baskets or overlap(counts, set_items) or overlap(counts, set_offsets):
        return OVERLAP
    valid = _cut_up(items, offsets) and _cut_up(set_items, set_offsets)
    if not valid or len(counts) != len(set_offsets) - 1:
        fill(counts, WRONG_SHAPE)
        return WRONG_SHAPE
    _count(*borrowed((items, offsets, set_items, set_offsets, counts)))
    return 0
