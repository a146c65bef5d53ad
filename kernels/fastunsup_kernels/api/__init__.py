"""The functions that users call from their own ``@njit`` code, or from Python.

They run on the calling thread, and return a `Status` or NaN where Python would raise: `prange` can
lose an exception. Each counts no references to its arguments, for which threads would contend,
and lends them to the functions that allocate.
"""
