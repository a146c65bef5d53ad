"""What a public function returns in place of an exception, which `prange` could lose."""

from enum import IntEnum


class Status(IntEnum):
    """`OK`, or why a call gave no answer. Failures are below -1, the label of noise.

    Attributes
    ----------
    NOT_FINITE
        The input holds NaN or infinity.
    OUT_OF_RANGE
        A parameter is out of range, a value is one that the model cannot take, or a result would
        overflow.
    WRONG_SHAPE
        The arrays' sizes do not suit one another, or the model.
    OVERLAP
        An array that is written shares memory with another argument.
    TOO_FEW_ROWS
        There are no rows, or fewer than the clusters or neighbours that were asked for.
    """

    OK = 0
    NOT_FINITE = -2
    OUT_OF_RANGE = -3
    WRONG_SHAPE = -4
    OVERLAP = -5
    TOO_FEW_ROWS = -6


_, NOT_FINITE, OUT_OF_RANGE, WRONG_SHAPE, OVERLAP, TOO_FEW_ROWS = map(int, Status)
