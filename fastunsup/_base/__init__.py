"""What every estimator is built on: its base class, progress, saved fields and warm-up."""

# These tell the kernels, and BLAS, of the process's limits and of its idle cores.
from . import allowance, blas, cpus, first_calls  # noqa: F401
