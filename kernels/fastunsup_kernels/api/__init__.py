"""The functions that users call from their own ``@njit`` code, or from Python.

They run on the calling thread. Arrays must be C-contiguous, and floats must be float32 or float64.

Numba leaks the arguments of a function that counts references and raises. So errors come only from
functions that count none, and what allocates is kept apart.
"""
