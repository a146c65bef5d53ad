"""Turning acceleration on and off, and saying what it did."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from ._modules import bound_too_early, switch_all
from ._names import REPLACEABLE
from ._state import STATE

# A warning names this many of the places that it came too late for.
_MAX_NAMED = 6


class Acceleration:
    """What `accelerate` returns. It prints as a list of what ran where, and why.

    As a context manager, it is undone on leaving.

    See Also
    --------
    accelerate : Makes one.
    """

    def calls(self) -> list[tuple[str, int, str | None]]:
        """List the fits and function calls so far, in this process and in joblib's workers.

        A model's other methods run where it was fitted.

        Returns
        -------
        calls : list of (name, count, reason)
            The reason is why the call ran on the original, or None if it ran on fastunsup.
        """
        found = [(name, count, reason) for (name, reason), count in STATE.tally.copy().items()]
        return sorted(found, key=lambda call: (call[2] is not None, call[0]))

    def undo(self) -> None:
        """Give the packages their own names back. Stand-ins that are held then fit as originals."""
        switch_all(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.undo()

    def __repr__(self) -> str:
        lines = [
            f"{count:6,}  {name}: " + (f"on the original. {reason}" if reason else "on fastunsup")
            for name, count, reason in self.calls()
        ]
        return "\n".join(lines) or "No call that fastunsup can take has been made."


def accelerate(*, exclude: Iterable[str] = ()) -> Acceleration:
    """Make `sklearn`, `umap` and `hdbscan` give fastunsup's code for what it offers.

    Call it before the imports that it should reach. A parameter or input that is not supported
    runs on the original. Calling it again replaces `exclude`, and returns the same tally.

    Parameters
    ----------
    exclude : iterable of str, default=()
        Classes and functions to leave alone, such as "IsolationForest".

    Returns
    -------
    Acceleration

    Examples
    --------
    >>> with accelerate() as acceleration:  # doctest: +SKIP
    ...     from sklearn.cluster import DBSCAN
    ...     labels = DBSCAN().fit_predict([[0], [1]])
    >>> acceleration  # doctest: +SKIP
         1  sklearn.DBSCAN.fit_predict: on fastunsup
    """
    excluded = frozenset([exclude] if isinstance(exclude, str) else exclude)
    if unknown := excluded.difference(*REPLACEABLE.values()):
        raise ValueError(f"exclude lists {sorted(unknown)}, which fastunsup does not replace.")
    again = STATE.active and excluded >= STATE.excluded
    if not STATE.active:
        STATE.tally = Counter()
    STATE.excluded = excluded
    switch_all(True)
    if not again and (late := bound_too_early()):
        from .._base.warn import warn  # whose package imports NumPy

        more = f" and {len(late) - _MAX_NAMED} more" if len(late) > _MAX_NAMED else ""
        warn(
            f"accelerate() came too late for {', '.join(late[:_MAX_NAMED])}{more}, which were "
            "imported already and stay as they are. Call it first, or use python -m fastunsup run."
        )
    return Acceleration()


def load_ipython_extension(shell: Any) -> None:
    accelerate()


def unload_ipython_extension(shell: Any) -> None:
    Acceleration().undo()
