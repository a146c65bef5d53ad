"""Every benchmark workload, by name. asv, pytest-benchmark and the race all read these.

Each module here may have `workloads()`, and `FIRST_CALLS` for the start-up benchmark.
"""

from importlib import import_module
from pkgutil import iter_modules

from .workload import Workload

FAMILIES = [import_module(f".{module.name}", __name__) for module in iter_modules(__path__)]
WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for family in FAMILIES
    for workload in getattr(family, "workloads", list)()
}
