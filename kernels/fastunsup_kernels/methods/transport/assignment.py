"""The assignment step of k-means with bounded sizes, solved exactly as a transport problem.

Bradley, Bennett and Demiriz, "Constrained k-means clustering", 2000.
"""

import numpy as np

from ...blocks.distance.nearest import paired_squares
from ...k_means.sums import Moves, changes
from ...runtime import Array
from .exchanges import Offer, fill_exchanges, new_exchanges, new_offer
from .paths import Quotas, central_prices, read_prices, send_rows, set_quotas

# Where many rows would have to move, one row in this many first finds better prices. That changes
# the time, and never the cost of the result.
_SAMPLING = 8
# It pays once the paths outnumber this share of the rows, and are this many for each cluster.
_MIN_PATH_SHARE = 1 / 64
_MIN_PATHS_PER_CLUSTER = 24
# The final prices move at most this many typical squared distances to clear the borders. Any more,
# for the sake of a far cluster, would swallow the digits that tell the near ones apart.
_MAX_MARGIN = 1e6


class SizedAssignment:
    """The interface of `BoundedAssignment`. It keeps its prices from one update to the next.

    `X` is float64, and quickest in random order. The bounds must admit some assignment.
    """

    def __init__(self, X: Array, centers: Array, least: Array | int, most: Array | int) -> None:
        k = len(centers)
        self._centers = centers
        self._exchanges = new_exchanges(X, k)
        self._prices = np.zeros(k + 1)
        excess = np.empty(self._exchanges.tables.shape[2] + 1, np.int64)
        least, most, quotas = (np.full(k, value, np.int64) for value in (least, most, 0))
        self._state = Quotas(least, most, quotas, excess)
        self.labels = self._exchanges.labels
        self.labels[:] = 0

    def _offer(self) -> tuple[Offer, int]:
        """Label the rows by the prices. Also gives the number of paths that this leaves."""
        offer = new_offer(self._centers, self._prices)
        fill_exchanges(self._exchanges, offer)
        return offer, set_quotas(self.labels, offer.prices, self._state)

    def _reprice_by_sample(self) -> bool:
        """Ask of a sample the changes of size that all the rows need, in proportion.

        Its error then grows with the rows that must move, rather than with all of them.
        """
        least, most, quotas, excess = self._state
        k = len(quotas)
        count = len(self.labels) // _SAMPLING
        offsets = np.bincount(self.labels[:count], minlength=k) - (quotas + excess[:k]) / _SAMPLING
        low = np.maximum(np.floor(offsets + least / _SAMPLING), 0)
        high = np.maximum(np.ceil(offsets + most / _SAMPLING), low)
        if not low.sum() <= count <= high.sum():
            return False
        sample = SizedAssignment(self._exchanges.X[:count], self._centers, low, high)
        sample._prices = self._prices
        sample.solve()
        return True

    def solve(self) -> None:
        """Make `labels` the cheapest assignment to the centres as they now are."""
        offer, paths = self._offer()
        few = max(_MIN_PATH_SHARE * len(self.labels), _MIN_PATHS_PER_CLUSTER * len(self._centers))
        before = np.inf
        while few < paths < before / 2 and self._reprice_by_sample():
            before = paths
            offer, paths = self._offer()
        while paths and not send_rows(self._exchanges, offer, self._state):
            pass
        read_prices(offer, self._state, self._prices)

    def update(self, shifts: Array) -> Moves:
        old = self.labels.copy()
        self.solve()
        return changes(old, self.labels)

    def reassign(self, rows: Array, label: int) -> None:
        self.labels[rows] = label

    def prices(self) -> Array:
        """Under which each row's cheapest centre is its own. See `central_prices`."""
        squares = paired_squares(self._exchanges.X, self._centers, self.labels)
        typical = np.median(squares[squares > 0]) if squares.any() else 0.0
        return central_prices(self._exchanges, self._prices, self._state, _MAX_MARGIN * typical)
