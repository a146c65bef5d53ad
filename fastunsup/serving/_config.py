"""How the library runs in this process."""

from importlib.metadata import version

from fastunsup_kernels.runtime.numba_internals import STORE, cpu_name
from fastunsup_kernels.runtime.threads import SERIAL, thread_count, threading_layer
from fastunsup_kernels.vector.type import REGISTER_BYTES

from .. import __version__


def show_config() -> None:
    """Print the versions, the vector width, the threading layer, the threads and the cache folder.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    fastunsup: ...
    vector width: ... bits
    threading layer: ...
    """
    folder = STORE.writable_folder()
    filled = (f for f in STORE.folders if f != folder and any(f.glob("*.nbc")))
    places = [f"{f} (read only)" for f in filled] + [str(folder)] * bool(folder)
    lines = {
        "fastunsup": __version__,
        **{name: version(name) for name in ("numba", "numpy", "scipy", "scikit-learn")},
        "compiled for": cpu_name(),
        "vector width": f"{8 * REGISTER_BYTES} bits",
        "threading layer": "none (FASTUNSUP_SERIAL)" if SERIAL else threading_layer(),
        "threads": thread_count(),
        "cache folder": ", ".join(places) or "none can be written, so each process compiles",
    }
    print("\n".join(f"{name}: {value}" for name, value in lines.items()))
