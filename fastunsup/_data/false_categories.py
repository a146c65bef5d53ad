"""Naming columns of text that are probably not categories: ids, and numbers read as text."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from typing import Any

from .._base.warn import warn

# In fewer rows, real categories are often all different too.
_MIN_ROWS_FOR_ID = 10
# Names and titles repeat now and then: in an id, at most one row in this many does.
_ROWS_PER_REPEAT = 25
# Fewer distinct numbers than this may well be codes.
_MANY_VALUES = 20
_MAX_PARSED = 1000

_naming = ContextVar("naming", default=True)


@contextmanager
def without_naming() -> Iterator[None]:
    """For trial fits and pictures of a table, whose final fit names its columns once."""
    token = _naming.set(False)
    try:
        yield
    finally:
        _naming.reset(token)


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError):
        float(value)
        return True
    return False


def text_among_numbers(distinct: Collection[Any]) -> Any:
    """If they are many and nine tenths read as numbers, one that does not, or else the first."""
    some = list(islice(distinct, _MAX_PARSED))
    if len(some) < _MANY_VALUES or sum(map(_is_number, some)) <= 0.9 * len(some):
        return None
    return next((value for value in distinct if not _is_number(value)), some[0])


def name_false_categories(
    name: Any, distinct: Collection[Any], n_known: int, n_rows: int, *, typed: bool
) -> None:
    """Warn of a column with these `distinct` values. `typed` if its type is a categorical one."""
    if not (_naming.get() and all(isinstance(value, str | bytes) for value in distinct)):
        return
    filled = n_known >= max(_MIN_ROWS_FOR_ID, n_rows / 2)
    if not typed and (example := text_among_numbers(distinct)) is not None:
        warn(
            f"Column {name!r} holds numbers as text, such as {example!r}, so near values count as "
            "wholly different. Convert it to numbers; if they are codes, list it in `categorical`."
        )
    elif filled and n_known - len(distinct) <= n_known // _ROWS_PER_REPEAT:
        warn(
            f"Column {name!r} has {len(distinct):,} different texts in {n_known:,} rows, so it is "
            "likely an id, which makes all rows less alike. Drop it; to keep it, list it in "
            "`categorical`."
        )
