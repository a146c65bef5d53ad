"""Association rules from the lattice. Moving an item to the consequent never raises confidence."""

from typing import NamedTuple

import numpy as np

from ...blocks.atomic import fetch_add
from ...runtime import Array, inline, kernel
from ...vector import element, empty, popcount
from .lattice import MAX_LENGTH, Lattice, child, find_subset, read_items

# The bits of `Criteria.sides`: the side on which an item is required.
LEFT = 1
RIGHT = 2
# The search for the best confidence raises its threshold until so few rules are left.
_MAX_LISTED = 2**20


class Criteria(NamedTuple):
    min_confidence: float
    min_lift: float
    sides: Array  # by item
    n_required: int
    max_consequents: int
    allowed: int  # counting gives up once it has found more than this


@inline
def lift(lattice: Lattice, count: int, antecedent: int, consequent: int) -> float:
    """One division of whole numbers, so a lift that equals a threshold rounds as that does."""
    counts = lattice.counts
    return (
        count
        * np.int64(counts[0])
        / (np.int64(element(counts, antecedent)) * element(counts, consequent))
    )


@inline
def _max_antecedent_count(count: int, min_confidence: float, n: int) -> int:
    most = int(min(count / min_confidence + 2, n))
    while count / most < min_confidence:
        most -= 1
    return most


@inline
def _rules_of(
    lattice: Lattice,
    node: int,
    criteria: Criteria,
    items: Array,
    stack: Array,
    out: Array,
    used: int,
) -> int:
    """Walk the consequents depth first, as masks of places. Writes only if `out` has room."""
    length = len(items)
    count = lattice.counts[node]
    left = 0
    right = 0
    read_items(lattice, node, length, items)
    for place in range(length):
        left |= (criteria.sides[items[place]] & LEFT != 0) << place
        right |= (criteria.sides[items[place]] & RIGHT != 0) << place
    if popcount(left) + popcount(right) < criteria.n_required:
        return used
    most = _max_antecedent_count(count, criteria.min_confidence, lattice.counts[0])
    whole = (1 << length) - 1
    mask = 0
    depth = 0
    place = 0
    stack[0, 0] = 0
    while True:
        passed_over = right & ~mask & ((1 << place) - 1)
        if place == length or passed_over or depth == min(length - 1, criteria.max_consequents):
            if depth == 0:
                return used
            mask = mask ^ (1 << stack[depth, 1])
            place = stack[depth, 1] + 1
            depth = depth - 1
            continue
        bit = 1 << place
        place = place + 1
        if left & bit:
            continue
        antecedent = find_subset(lattice, items, whole ^ mask ^ bit)
        if element(lattice.counts, antecedent) > most:
            continue
        consequent = child(lattice, stack[depth, 0], items[place - 1])
        mask = mask | bit
        depth = depth + 1
        stack[depth, 0] = consequent
        stack[depth, 1] = place - 1
        if not right & ~mask and lift(lattice, count, antecedent, consequent) >= criteria.min_lift:
            if len(out):
                out[used, 0] = antecedent
                out[used, 1] = consequent
                out[used, 2] = count
            used += 1


@kernel
def _generate(
    block: int,
    lattice: Lattice,
    cuts: Array,
    criteria: Criteria,
    total: Array,
    starts: Array,
    out: Array,
) -> None:
    """Count or write the rules of one block of nodes.

    Reads `lattice` and `cuts` (blocks + 1,). If `out` (rules, 3) is empty, writes the block's
    number of rules to `starts` (blocks,) and adds it to `total` (1,). Otherwise writes `out` from
    ``starts[block]`` on.
    """
    length = 0
    above = cuts[block]  # a block lies within one level
    while above:
        length = length + 1
        above = lattice.parents[above]
    items = empty((length,), np.int32)
    stack = empty((MAX_LENGTH, 2), np.intp)
    used = starts[block] if len(out) else 0
    for node in range(cuts[block], cuts[block + 1] if total[0] <= criteria.allowed else 0):
        used = _rules_of(lattice, node, criteria, items, stack, out, used)
    if not len(out):
        starts[block] = used
        fetch_add(total, 0, used)


def generate_rules(lattice: Lattice, levels: Array, criteria: Criteria) -> Array | None:
    """A row for each rule: its antecedent's node, its consequent's, and its count of baskets.

    Returns None if there are more than allowed.
    """
    # An itemset of length k can have 2**k rules, so longer ones go fewer to a block.
    steps = (
        np.arange(levels[k], levels[k + 1], min(max(2**17 >> k, 1), 512))
        for k in range(2, len(levels) - 1)
    )
    cuts = np.concatenate([*steps, levels[-1:]])
    blocks = len(cuts) - 1
    cost = 500 * int(levels[-1])
    sizes = np.zeros(blocks, np.intp)
    total = np.zeros(1, np.intp)
    _generate(blocks, cost, lattice, cuts, criteria, total, sizes, np.empty((0, 3), np.int32))
    if total[0] > criteria.allowed:
        return None
    out = np.empty((total[0], 3), np.int32)
    _generate(
        blocks if len(out) else 0,
        cost,
        lattice,
        cuts,
        criteria,
        total,
        np.cumsum(sizes) - sizes,
        out,
    )
    return out


def best_confidence(lattice: Lattice, levels: Array, criteria: Criteria) -> float | None:
    """Among the rules with the required items, whatever the thresholds. None if there are none."""
    shortest = max(int(np.count_nonzero(criteria.sides & RIGHT)), 1)
    criteria = criteria._replace(
        min_lift=0.0, max_consequents=min(shortest, criteria.max_consequents), allowed=_MAX_LISTED
    )
    low = trial = 0.0
    high = 1.0
    while high - low > 1e-12:  # or else too many rules tie for the best
        table = generate_rules(lattice, levels, criteria._replace(min_confidence=trial))
        if table is not None and len(table):
            return float((table[:, 2] / lattice.counts[table[:, 0]]).max())
        if table is not None and not trial:
            return None
        low, high = (trial, high) if table is None else (low, trial)
        trial = (low + high) / 2
    return high
