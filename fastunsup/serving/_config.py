"""How the library runs in this process."""

import os
from importlib.metadata import version

import numba

from fastunsup_kernels.runtime.limits import LIMITS, SERIAL, thread_count
from fastunsup_kernels.runtime.memory import in_units, least_allowance
from fastunsup_kernels.runtime.numba_internals import CPU_NAME, REGISTER_BYTES, STORE
from fastunsup_kernels.runtime.threads import threading_layer

from .. import __version__
from .._base.cpus import CPUS, OPENMP, count_cpus_again
from .._base.load import own_cpus


def _deciding_limit() -> str:
    """Of equal limits, one that was asked for is named before one that only repeats the CPUs."""
    count = thread_count()
    equal = [name for name, limit in LIMITS.items() if limit() == count]
    if asked := [name for name in equal if name not in ("Numba", OPENMP, CPUS)]:
        return asked[0]
    if OPENMP in equal:
        by_variable = os.environ.get("OMP_NUM_THREADS", "").split(",")[0] == str(count)
        return "OMP_NUM_THREADS" if by_variable else "threadpoolctl"
    if "Numba" in equal and count < numba.config.NUMBA_NUM_THREADS:
        return "numba.set_num_threads"
    if CPUS not in LIMITS:
        return "NUMBA_NUM_THREADS"
    if count == os.cpu_count():
        return "the machine's CPUs"
    if os.environ.get("LOKY_MAX_CPU_COUNT") == str(count):
        return "LOKY_MAX_CPU_COUNT"
    by_quota = CPUS in equal and count < len(own_cpus())
    return "the cgroup's CPU quota" if by_quota else "CPU affinity"


def show_config() -> None:
    """Print the versions, the vector width, the threads, the memory and the cache folder.

    For the threads and the memory, it names the limit that decides them in the calling thread.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    fastunsup: ...
    vector width: ... bits
    threading layer: ...
    """
    count_cpus_again()
    memory, memory_limit = least_allowance()
    folder = STORE.writable_folder()
    native = (f for f in (*STORE.own, *STORE.others) if f != folder and f not in STORE.shipped)
    places = [f"{f.parent} (only read)" for f in native if any(f.glob("*.nbc"))]
    places = [str(folder.parent), *places] if folder else places
    shipped = (f.name.rpartition("-")[0] for f in STORE.shipped if f.is_dir())
    lines = {
        "fastunsup": __version__,
        **{name: version(name) for name in ("numba", "numpy", "scipy", "scikit-learn")},
        "compiled for": CPU_NAME,
        "kernels in the wheel": next(shipped, "none for this machine"),
        "vector width": f"{8 * REGISTER_BYTES} bits",
        "threading layer": "none (FASTUNSUP_SERIAL)" if SERIAL else threading_layer(),
        "threads": thread_count(),
        "threads limited by": _deciding_limit(),
        "memory available": in_units(memory),
        "memory limited by": memory_limit,
        "cache folder": ", ".join(places) or "none can be written",
    }
    print("\n".join(f"{name}: {value}" for name, value in lines.items()))
